"""The `Metric` record, and summaries of scores over several runs."""

import importlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import TypedDict

import numpy as np

SIGNIFICANT_DIGITS = 4
MAX_DECIMALS = 12


def format_number(value: float, reference: float | None = None) -> str:
    """Return `value` without an exponent, with the decimals that `reference`, by default `value`, needs."""
    magnitude = abs(reference or value)
    exponent = math.floor(math.log10(magnitude)) if 0 < magnitude < math.inf else 0
    decimals = max(SIGNIFICANT_DIGITS - 1 - exponent, 0)
    return f"{value:z,.{decimals}f}" if decimals <= MAX_DECIMALS else f"{value:.{SIGNIFICANT_DIGITS}g}"


def import_sklearn_metrics() -> ModuleType:
    """Return `sklearn.metrics`. It takes a second to import, which `--help` and input errors avoid."""
    return importlib.import_module("sklearn.metrics")


@dataclass(frozen=True)
class Metric:
    """An evaluation metric.

    Args:
        name: The value of the `metric` setting, and the key in logs.
        display_name: The name in reports.
        function: Maps `(targets, predictions)` to a score.
        greater_is_better: Whether the score is maximized.
        is_percentage: Whether reports multiply the score by 100.
        scores_decisions: Whether it scores the predicted classes, and so depends on decision thresholds.
        surrogate_loss: The smooth loss that fits an ensemble's weights: "squared", "absolute" or "log".
    """

    name: str
    display_name: str
    function: Callable[[np.ndarray, np.ndarray], float]
    greater_is_better: bool = True
    is_percentage: bool = True
    scores_decisions: bool = False
    surrogate_loss: str = "squared"

    def compute_score(self, targets: np.ndarray, predictions: np.ndarray) -> float:
        """Return the score, or NaN if there are no predictions or one is not finite."""
        if not (len(predictions) and np.isfinite(predictions).all()):
            return math.nan
        return float(self.function(targets, predictions))

    def get_sort_key(self, score: float) -> float:
        """Return a number that is larger for a better `score`, and smallest for NaN."""
        if math.isnan(score):
            return -math.inf
        return score if self.greater_is_better else -score

    def format_score(self, score: float | None, reference: float | None = None) -> str:
        """Return `score` as a percentage, or else as `format_number(score, reference)`."""
        if score is None:
            return "-"
        return f"{100 * score:z.1f}" if self.is_percentage else format_number(score, reference)


class ScoreSummary(TypedDict):
    """The scores of several runs. `mean` and `std` are `None` if `runs` is empty."""

    mean: float | None
    std: float | None
    runs: list[float]


def summarize_scores(scores: Sequence[float]) -> ScoreSummary:
    """Return the mean and standard deviation of `scores`."""
    if not scores:
        return {"mean": None, "std": None, "runs": []}
    return {"mean": float(np.mean(scores)), "std": float(np.std(scores)), "runs": list(scores)}
