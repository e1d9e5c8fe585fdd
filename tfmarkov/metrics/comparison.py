"""A paired bootstrap interval for the difference between two models' scores."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np
import scipy.sparse as sp

from tfmarkov.metrics.base import Metric

CONFIDENCE_LEVEL = 0.95
NUM_RESAMPLES = 400
MAX_RESAMPLED_EXAMPLES = 10_000  # a larger test set is subsampled, and the deviations are rescaled


class PairedPredictions(NamedTuple):
    """The targets of one run's test examples, and two models' predictions for them.

    Examples with equal `groups`, such as those of one entity, are dependent and are resampled together.
    """

    targets: np.ndarray
    model: np.ndarray
    reference: np.ndarray
    groups: np.ndarray | None = None


class Gain(TypedDict):
    """By how much a model's score is better than a reference's, and the interval of that difference."""

    gain: float
    lower: float
    upper: float


def estimate_gain(metric: Metric, runs: Sequence[PairedPredictions]) -> Gain:
    """Return the mean gain over `runs`, with a `CONFIDENCE_LEVEL` interval.

    Each resample draws from the examples of one run. Runs share examples, so more runs do not narrow the
    interval, and the differences between runs widen it.
    """
    sign = 1 if metric.greater_is_better else -1

    def compute_gain(run: PairedPredictions, rows: np.ndarray | slice) -> float:
        model, reference = (
            metric.compute_score(run.targets[rows], values[rows]) for values in (run.model, run.reference)
        )
        return sign * (model - reference)

    gains = [compute_gain(run, slice(None)) for run in runs]
    members = [_group_examples(run) for run in runs]
    rng = np.random.default_rng(0)
    resampled = []
    for index in (resample % len(runs) for resample in range(NUM_RESAMPLES)):
        count = members[index].shape[0]
        size = min(count, math.ceil(MAX_RESAMPLED_EXAMPLES * count / len(runs[index].targets)))
        rows = members[index][rng.integers(count, size=size)].indices
        deviation = compute_gain(runs[index], rows) - gains[index]
        resampled.append(gains[index] + deviation * np.sqrt(size / count))
    lower, upper = np.quantile(resampled, [(1 - CONFIDENCE_LEVEL) / 2, (1 + CONFIDENCE_LEVEL) / 2])
    return {"gain": float(np.mean(gains)), "lower": float(lower), "upper": float(upper)}


def _group_examples(run: PairedPredictions) -> sp.csr_array:
    """Return the matrix whose row g has an entry for each example of group g."""
    rows = np.arange(len(run.targets))
    groups = rows if run.groups is None else np.unique(run.groups, return_inverse=True)[1]
    return sp.csr_array((np.ones(len(rows), bool), (groups, rows)))
