"""The monotone piecewise-linear map from skewed numbers to the normal scores of their ranks."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

MAX_SKEWNESS = 2.0
SKEWNESS_STANDARD_ERRORS = 3  # the skewness of a small sample must also be statistically significant
MAX_MEDIAN_DEVIATIONS = 20  # about 13 standard deviations of a normal distribution
SMALL_SAMPLE_SIZE = 10  # the median deviation of fewer distinct values is often small by chance
MAX_SMALL_SAMPLE_MEDIAN_DEVIATIONS = 10_000
QUANTILE_COUNT = 33


def is_skewed(values: np.ndarray) -> bool:
    """Return whether `values` are skewed or have outliers. With two distinct values, they are neither."""
    if len(distinct := np.unique(values)) <= 2:
        return False
    magnitude = np.abs(distinct).max()  # dividing by it avoids overflow
    deviations = np.abs(distinct / magnitude - np.median(distinct / magnitude))
    is_small = len(distinct) < SMALL_SAMPLE_SIZE
    max_ratio = MAX_SMALL_SAMPLE_MEDIAN_DEVIATIONS if is_small else MAX_MEDIAN_DEVIATIONS
    if deviations.max() > max_ratio * np.median(deviations):
        return True
    centered = values / magnitude - (values / magnitude).mean()
    squared = np.square(centered)
    skewness = (squared * centered).mean() / squared.mean() ** 1.5
    return bool(abs(skewness) > max(MAX_SKEWNESS, SKEWNESS_STANDARD_ERRORS * np.sqrt(6 / len(values))))


def fit_knots(values: np.ndarray) -> tuple[list[float], list[float]]:
    """Return increasing quantiles of `values`, which include both extremes, and their normal scores."""
    distinct, counts = np.unique(values, return_counts=True)
    scores = ndtri((np.cumsum(counts) - counts / 2) / len(values))
    quantiles = np.unique(np.searchsorted(scores, np.linspace(scores[0], scores[-1], QUANTILE_COUNT)))
    indices = set(quantiles.tolist())
    # A gap that spans most of a segment would flatten the other values in it, so its ends are knots too.
    gaps = np.diff(distinct / 2)
    for start, stop in itertools.pairwise(quantiles.tolist()):
        widest = start + int(gaps[start:stop].argmax())
        if gaps[widest] > gaps[start:stop].sum() / 2:
            indices |= {widest, widest + 1}
    return distinct[sorted(indices)].tolist(), scores[sorted(indices)].tolist()


def interpolate_knots(values: np.ndarray, knots: Sequence[float], scores: Sequence[float]) -> np.ndarray:
    """Return the scores of `values`, which are linear between `knots` and logarithmic outside them."""
    halved = values / 2  # differences of halves do not overflow
    halved_knots = np.array(knots) / 2
    result = np.interp(halved, halved_knots, scores)
    median = np.interp(0, scores, halved_knots)
    for sign, extreme in ((-1, halved_knots[0]), (1, halved_knots[-1])):
        is_outside = sign * halved > sign * extreme
        extreme_distance = max(abs(extreme - median), np.spacing(abs(extreme)))
        log_excess = np.log(np.abs(halved[is_outside] - extreme)) - np.log(extreme_distance)
        result[is_outside] += sign * np.logaddexp(0, log_excess)
    return result
