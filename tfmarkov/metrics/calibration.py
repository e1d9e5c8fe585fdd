"""Measurement and correction of the calibration of class probabilities."""

from typing import NamedTuple

import numpy as np
import scipy

from tfmarkov.data.labels import to_multi_hot
from tfmarkov.metrics.classification import check_predictions

NUM_BINS = 10
MAX_LOG_TEMPERATURE = 3
MAX_BIAS = 30
MIN_PROBABILITY = 1e-30


class ReliabilityCurve(NamedTuple):
    """One entry for each non-empty bin of predicted probability."""

    probability: np.ndarray  # the mean predicted probability
    frequency: np.ndarray  # the observed frequency
    share: np.ndarray  # the share of all predictions


class Calibration(NamedTuple):
    """The map from logits to calibrated logits: `logits / temperature + bias`."""

    temperature: float
    bias: np.ndarray

    def apply_to(self, probabilities: np.ndarray, multi_label: bool) -> np.ndarray:
        """Return the calibrated `(n, C)` probabilities."""
        logits = _compute_logits(probabilities, multi_label) / self.temperature + self.bias
        return scipy.special.expit(logits) if multi_label else scipy.special.softmax(logits, axis=1)


def compute_reliability_curve(targets: np.ndarray, probabilities: np.ndarray) -> ReliabilityCurve:
    """Bin the probability of the positive class or, with more than two classes, of the predicted class."""
    if targets.ndim == 2:
        predicted, outcomes = probabilities.ravel(), targets.ravel() > 0
    elif probabilities.shape[1] == 2:
        predicted, outcomes = probabilities[:, 1], targets == 1
    else:
        predicted, outcomes = probabilities.max(axis=1), check_predictions(targets, probabilities)
    _, bins, counts = np.unique(
        np.minimum((predicted * NUM_BINS).astype(int), NUM_BINS - 1), return_inverse=True, return_counts=True
    )
    return ReliabilityCurve(
        np.bincount(bins, predicted) / counts, np.bincount(bins, outcomes) / counts, counts / len(bins)
    )


def compute_calibration_error(targets: np.ndarray, probabilities: np.ndarray) -> float:
    """Return the expected calibration error over the bins of `compute_reliability_curve`."""
    curve = compute_reliability_curve(targets, probabilities)
    return float(curve.share @ np.abs(curve.probability - curve.frequency))


def fit_calibration(
    targets: np.ndarray, probabilities: np.ndarray, fit_temperature: bool = True, fit_bias: bool = False
) -> Calibration:
    """Return the calibration that minimizes the cross-entropy of `targets`.

    Args:
        targets: `(n,)` class indices or `(n, C)` indicators.
        probabilities: `(n, C)` uncalibrated probabilities.
        fit_temperature: Whether to fit the temperature. Otherwise it is 1.
        fit_bias: Whether to fit a bias per class, which corrects a shifted class prior. Otherwise it is 0.
    """
    multi_label = targets.ndim == 2
    count, num_classes = probabilities.shape
    logits = _compute_logits(probabilities, multi_label)
    # One uniform pseudo-example keeps the temperature positive when all predictions are correct.
    uniform = 1 / 2 if multi_label else 1 / num_classes
    smoothed = (to_multi_hot(targets, num_classes) * count + uniform) / (count + 1)

    def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        scaled = logits / np.exp(parameters[0])
        shifted = scaled + parameters[1:]
        if multi_label:
            normalizer = np.logaddexp(0, shifted)
        else:
            normalizer = scipy.special.logsumexp(shifted, axis=1, keepdims=True)
        error = np.exp(shifted - normalizer) - smoothed
        loss = normalizer.sum() - (smoothed * shifted).sum()
        return loss, np.append(-(error * scaled).sum(), error.sum(axis=0))

    limits = np.append(MAX_LOG_TEMPERATURE * fit_temperature, np.full(num_classes, MAX_BIAS * fit_bias))
    parameters = scipy.optimize.minimize(
        compute_loss_and_gradient,
        np.zeros(1 + num_classes),
        jac=True,
        method="L-BFGS-B",
        bounds=scipy.optimize.Bounds(-limits, limits),
    ).x
    return Calibration(float(np.exp(parameters[0])), parameters[1:])


def _compute_logits(probabilities: np.ndarray, multi_label: bool) -> np.ndarray:
    probabilities = probabilities.astype(np.float64)
    logits = np.log(np.maximum(probabilities, MIN_PROBABILITY))
    return logits - np.log(np.maximum(1 - probabilities, MIN_PROBABILITY)) if multi_label else logits
