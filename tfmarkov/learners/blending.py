"""Non-negative weights for a sum of predictions, guarded against few rows by fitting on random halves."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from tfmarkov.learners.activations import MIN_PROBABILITY

MAX_REPEATS = 10
MAX_FITTED_VALUES = 100_000  # targets times repeats; many rows need no repeats
HUBER_WIDTH = 0.02  # of the smoothed absolute error, in standard deviations of the targets

# Maps `(n, C)` targets and predictions to the loss of each entry, and its derivative by the prediction.
type Loss = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


class Blend(NamedTuple):
    """The `(M,)` weights of M terms, and `(n, C)` sums whose weights were fitted without the same row."""

    weights: np.ndarray
    held_out_sums: np.ndarray


def compute_squared_loss(targets: np.ndarray, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The squared error, which for class indicators is the Brier score."""
    errors = predictions - targets
    return np.square(errors), 2 * errors


def compute_absolute_loss(targets: np.ndarray, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The absolute error, smoothed near 0."""
    errors = predictions - targets
    losses = np.hypot(errors, HUBER_WIDTH)
    return losses, errors / losses


def compute_log_loss(targets: np.ndarray, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The binary cross-entropy of each class."""
    likelihoods = np.maximum(np.where(targets > 0, predictions, 1 - predictions), MIN_PROBABILITY)
    return -np.log(likelihoods), np.where(targets > 0, -1, 1) / likelihoods


LOSSES: dict[str, Loss] = {
    "squared": compute_squared_loss,
    "absolute": compute_absolute_loss,
    "log": compute_log_loss,
}


def fit_blend(terms: np.ndarray, targets: np.ndarray, loss: Loss, is_convex: bool = True) -> Blend:
    """Return the mean of the weights that minimize `loss` on each of several random halves of the rows.

    Args:
        terms: M predictions, of shape `(M, n, C)`, with n at least 2.
        targets: Of shape `(n, C)`.
        loss: The loss.
        is_convex: Whether the weights sum to 1.
    """
    repeats = int(np.clip(MAX_FITTED_VALUES // targets.size, 1, MAX_REPEATS))
    rng = np.random.default_rng(0)
    weights = np.zeros(len(terms))
    sums = np.zeros(targets.shape)
    for _ in range(repeats):
        halves = np.array_split(rng.permutation(len(targets)), 2)
        for fitted, held_out in (halves, halves[::-1]):
            half_weights = _minimize_loss(terms[:, fitted], targets[fitted], loss, is_convex)
            weights += half_weights / (2 * repeats)
            sums[held_out] += np.tensordot(half_weights, terms[:, held_out], 1) / repeats
    return Blend(weights, sums)


def _minimize_loss(terms: np.ndarray, targets: np.ndarray, loss: Loss, is_convex: bool) -> np.ndarray:
    flat_terms = terms.reshape(len(terms), -1).astype(np.float64)
    flat_targets = targets.ravel()
    initial = np.full(len(terms), 1 / len(terms) if is_convex else 0.0)
    scale = loss(flat_targets, initial @ flat_terms)[0].sum() + 1e-12  # makes the tolerance relative

    def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        losses, derivatives = loss(flat_targets, weights @ flat_terms)
        return losses.sum() / scale, flat_terms @ derivatives / scale

    weights = scipy.optimize.minimize(
        compute_loss_and_gradient,
        initial,
        jac=True,
        method="SLSQP",
        bounds=scipy.optimize.Bounds(0, np.inf),
        constraints=[scipy.optimize.LinearConstraint(np.ones(len(terms)), 1, 1)] if is_convex else [],
    ).x.clip(0)
    return weights / weights.sum() if is_convex else weights
