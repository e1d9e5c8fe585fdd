"""Ridge regression whose penalty is selected by exact leave-one-out cross-validation."""

from typing import NamedTuple

import numpy as np

RELATIVE_PENALTIES = np.logspace(-2.5, 3, 12)  # times the mean squared norm of a centered row
MIN_RELATIVE_EIGENVALUE = 1e-6  # smaller ones are rounding errors of float32


class RidgeFit(NamedTuple):
    """The model `x @ kernel + bias`, and each training row's prediction by the model of all other rows."""

    kernel: np.ndarray
    bias: np.ndarray
    held_out_predictions: np.ndarray


def fit_ridge(x: np.ndarray, targets: np.ndarray) -> RidgeFit:
    """Regress `(n, C)` targets on `(n, d)` float32 columns."""
    row_count = len(x)
    column_means = x.mean(axis=0, dtype=np.float64)
    centered = (x - column_means).astype(np.float32)
    target_means = targets.mean(axis=0)
    centered_targets = (targets - target_means).astype(np.float32)

    # The left singular vectors, from the smaller of the two Gram matrices.
    is_wide = x.shape[1] > row_count
    eigenvalues, vectors = np.linalg.eigh(centered @ centered.T if is_wide else centered.T @ centered)
    is_significant = eigenvalues > MIN_RELATIVE_EIGENVALUE * eigenvalues.max(initial=0)
    eigenvalues, vectors = eigenvalues[is_significant], vectors[:, is_significant]
    if not is_wide:
        vectors = centered @ (vectors / np.sqrt(eigenvalues))
    projected = vectors.T @ centered_targets
    squared_vectors = np.square(vectors)

    def compute_errors(penalty: float) -> np.ndarray:
        shrinkage = (eigenvalues / (eigenvalues + penalty)).astype(np.float32)
        leverage = squared_vectors @ shrinkage + 1 / row_count
        residuals = centered_targets - vectors @ (shrinkage[:, None] * projected)
        return residuals / np.maximum(1 - leverage, 1e-6)[:, None]

    penalties = RELATIVE_PENALTIES * eigenvalues.sum() / row_count
    penalty = min(penalties, key=lambda value: np.square(compute_errors(value)).sum())
    dual = vectors @ (projected / (eigenvalues + penalty)[:, None]).astype(np.float32)
    kernel = centered.T @ dual
    return RidgeFit(kernel, target_means - column_means @ kernel, targets - compute_errors(penalty))


def fit_ridge_path(
    x: np.ndarray, targets: np.ndarray, weights: np.ndarray, max_columns: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return a kernel and a bias for each of `RELATIVE_PENALTIES`, for rows that are not independent.

    Args:
        x: The `(n, d)` float32 columns.
        targets: Of shape `(n, C)`.
        weights: The weight of each row.
        max_columns: Only so many columns are used: those that correlate most with `targets`.
    """
    column_means, target_means = (weights @ values / weights.sum() for values in (x, targets))
    roots = np.sqrt(weights, dtype=np.float32)[:, None]
    centered = (x - column_means.astype(np.float32)) * roots
    covariances = centered.T @ ((targets - target_means).astype(np.float32) * roots)
    strengths = np.square(covariances).sum(axis=1) / (np.square(centered).sum(axis=0) + 1e-12)
    columns = np.argsort(-strengths, kind="stable")[:max_columns]
    centered = centered[:, columns]
    eigenvalues, vectors = np.linalg.eigh((centered.T @ centered).astype(np.float64))
    penalties = RELATIVE_PENALTIES * max(eigenvalues.sum() / weights.sum(), 1e-12)
    kernels = np.zeros((len(penalties), *covariances.shape))
    shrinkage = 1 / (eigenvalues.clip(0) + penalties[:, None])
    kernels[:, columns] = vectors @ (shrinkage[:, :, None] * (vectors.T @ covariances[columns]))
    return kernels, target_means - column_means @ kernels
