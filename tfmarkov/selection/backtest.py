"""The test scores of a model of dated examples, period by period."""

import math
import warnings

import numpy as np

from tfmarkov.data import Examples
from tfmarkov.data.times import format_time
from tfmarkov.files import JSONObject
from tfmarkov.metrics import Metric

MAX_PERIODS = 8
MIN_PERIOD_EXAMPLES = 50


def compute_backtest(
    metric: Metric, test: Examples, model: np.ndarray, baseline: np.ndarray
) -> list[JSONObject]:
    """Return the `backtest` entry of `metrics.json`: periods of about equal size, each with two scores.

    `model` and `baseline` are predictions for `test`. A score is `None` where the metric is undefined.
    """
    times = np.asarray(test.times)
    period_count = int(np.clip(len(times) // MIN_PERIOD_EXAMPLES, 1, MAX_PERIODS))
    starts = np.unique(np.sort(times)[np.arange(period_count) * len(times) // period_count])
    periods = np.searchsorted(starts, times, side="right") - 1
    entries = []
    for period in range(len(starts)):
        rows = np.flatnonzero(periods == period)
        entry: JSONObject = {
            "start": format_time(starts[period]),
            "end": format_time(times[rows].max()),
            "examples": len(rows),
        }
        for name, predictions in (("model", model), ("baseline", baseline)):
            with warnings.catch_warnings(action="ignore"):  # scikit-learn warns about a period with one class
                score = metric.compute_score(test.targets[rows], predictions[rows])
            entry[name] = None if math.isnan(score) else score
        entries.append(entry)
    return entries
