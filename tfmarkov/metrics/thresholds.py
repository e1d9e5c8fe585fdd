"""Decision thresholds, which let a rare class be predicted although it is not the most probable one."""

from typing import Any

import numpy as np

from tfmarkov.data.labels import to_multi_hot
from tfmarkov.metrics.classification import DECISION_THRESHOLD, compute_macro_f1, find_positive_class


def apply_thresholds(probabilities: Any, thresholds: Any) -> Any:
    """Return scores from which `decide_classes` makes the decisions that the `(C,)` `thresholds` imply.

    The arguments are NumPy arrays or tensors.
    """
    return probabilities * (DECISION_THRESHOLD / thresholds)


def fit_thresholds(targets: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return a threshold per class for calibrated `probabilities`, or 0.5 each if that has no lower macro F1.

    The threshold that maximizes F1 is half the maximum (Lipton et al. 2014). That estimate varies much less
    than the position of the maximum on few examples.
    """
    count, num_classes = probabilities.shape
    default = np.full(num_classes, DECISION_THRESHOLD)
    indicators = to_multi_hot(targets, num_classes)
    hits = np.take_along_axis(indicators, np.argsort(-probabilities, axis=0), axis=0).cumsum(axis=0)
    best_f1 = (2 * hits / (np.arange(1, count + 1)[:, None] + hits[-1])).max(axis=0)
    thresholds = np.where(best_f1 > 0, best_f1 / 2, default)
    if targets.ndim == 1 and num_classes == 2:
        positive = find_positive_class(targets)
        thresholds[1 - positive] = 1 - thresholds[positive]
    f1_scores = [compute_macro_f1(targets, apply_thresholds(probabilities, t)) for t in (default, thresholds)]
    return thresholds if f1_scores[1] > f1_scores[0] else default
