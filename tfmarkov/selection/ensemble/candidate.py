"""A cross-validated candidate, and the member of an ensemble that it can become."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from tfmarkov.files import JSONObject
from tfmarkov.learners.activations import apply_activation
from tfmarkov.selection.ensemble.folds import Folds


class MemberData(NamedTuple):
    """What `EnsembleEncoder` needs of a member: its spec, its arrays, and its network's weights by key."""

    spec: JSONObject
    arrays: dict[str, np.ndarray]
    network_weights: dict[str, np.ndarray] | None = None


@dataclass(eq=False)
class Candidate:
    """A model with held-out predictions.

    Attributes:
        name: The name in the leaderboard.
        predictions: Calibrated held-out predictions in the form of `Folds.targets`; NaN where there are none.
        scale: The calibrating factor on the member's logits.
        bias: The calibrating term.
        build_member: Returns the final model. It may train, so it is called for selected candidates only.
        reads_labels: Whether other nodes' labels are among its inputs.
        seconds: The time that its cross-validation took.
    """

    name: str
    predictions: np.ndarray
    scale: float
    bias: np.ndarray
    build_member: Callable[[], MemberData]
    reads_labels: bool = False
    seconds: float = 0.0

    @classmethod
    def from_logits(
        cls,
        name: str,
        folds: Folds,
        logits: np.ndarray,
        build_member: Callable[[], MemberData],
        reads_labels: bool,
    ) -> Self:
        """Calibrate held-out `logits`, which have a row for each row of `folds`."""
        rows = folds.scored_rows[np.isfinite(logits[folds.scored_rows, 0])]
        scale, bias = folds.fit_logit_scaling(logits[rows], rows)
        predictions = apply_activation(folds.activation, logits * scale + bias).astype(np.float32)
        return cls(name, predictions, scale, bias, build_member, reads_labels)

    def find_predicted_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return those of `rows` that have a held-out prediction."""
        return rows[np.isfinite(self.predictions[rows, 0])]

    def build_weighted_member(self, weight: float) -> MemberData:
        """Return the final model with its calibration, which follows the member's own `scale` and `bias`."""
        member = self.build_member()
        arrays = {
            "weight": weight,
            "scale": member.arrays.get("scale", 1.0) * self.scale,
            "bias": member.arrays.get("bias", 0.0) * self.scale + self.bias,
        }
        return member._replace(
            arrays=member.arrays | {name: np.asarray(value, np.float32) for name, value in arrays.items()}
        )
