"""The settings that the Markov chain and the Markov equilibrium share."""

from abc import ABC
from dataclasses import dataclass
from typing import override

from tfmarkov import constraints
from tfmarkov.architectures.base import BETA_DIMENSION, Architecture, define_beta
from tfmarkov.config import Dimension, Tracing, define_setting


@dataclass(frozen=True, kw_only=True)
class MarkovProcessNetwork(Architecture, ABC):
    """An architecture that iterates `Z <- activation(beta P Z M + (1 - beta) H)`."""

    beta: float = define_beta()
    activation: str = define_setting("none", constraints.ACTIVATION, "activation of each Markov step")
    floor: float = define_setting(
        0.1, constraints.NON_NEGATIVE_NUMBER, "minimum output of positive_relu", Tracing.VARIABLE
    )

    @classmethod
    @override
    def get_search_space(cls) -> list[Dimension]:
        return [
            BETA_DIMENSION,
            Dimension("activation", constraints.ACTIVATION.values),
            Dimension("floor", low=0.0, high=0.3, condition=("activation", "positive_relu")),
            *super().get_search_space(),
        ]

    @override
    def get_inactive_settings(self) -> set[str]:
        inactive = super().get_inactive_settings()
        return inactive if self.activation == "positive_relu" else inactive | {"floor"}
