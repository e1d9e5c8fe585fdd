"""Regression metrics. `targets` and `predictions` have shape `(n,)`."""

import numpy as np

from tfmarkov.metrics.base import Metric, import_sklearn_metrics


def compute_r2(targets: np.ndarray, predictions: np.ndarray) -> float:
    """Return the coefficient of determination, or 0 for a single example, where it is undefined."""
    return import_sklearn_metrics().r2_score(targets, predictions) if len(targets) > 1 else 0.0


def compute_mae(targets: np.ndarray, predictions: np.ndarray) -> float:
    """Return the mean absolute error."""
    return import_sklearn_metrics().mean_absolute_error(targets, predictions)


def compute_rmse(targets: np.ndarray, predictions: np.ndarray) -> float:
    """Return the root mean squared error."""
    return import_sklearn_metrics().root_mean_squared_error(targets, predictions)


METRICS = (
    Metric("r2", "R²", compute_r2, is_percentage=False),
    Metric(
        "mae", "MAE", compute_mae, greater_is_better=False, is_percentage=False, surrogate_loss="absolute"
    ),
    Metric("rmse", "RMSE", compute_rmse, greater_is_better=False, is_percentage=False),
)
