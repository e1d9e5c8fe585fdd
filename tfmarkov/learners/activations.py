"""The maps between logits and predictions."""

import numpy as np
import scipy

MIN_PROBABILITY = 1e-7


def apply_activation(name: str, logits: np.ndarray) -> np.ndarray:
    """Return the predictions for `(n, C)` logits."""
    if name == "linear":
        return logits
    return scipy.special.expit(logits) if name == "sigmoid" else scipy.special.softmax(logits, axis=1)


def invert_activation(name: str, predictions: np.ndarray) -> np.ndarray:
    """Return finite logits for `(n, C)` predictions."""
    if name == "linear":
        return predictions
    clipped = np.clip(predictions.astype(np.float64), MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    return scipy.special.logit(clipped) if name == "sigmoid" else np.log(clipped)
