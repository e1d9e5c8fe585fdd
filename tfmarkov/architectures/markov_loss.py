"""A three-layer network that is regularized with the Markov loss (Petkov 2020, section 4.1)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, override

from tfmarkov import constraints
from tfmarkov.architectures.base import (
    BETA_DIMENSION,
    DEPTH_DIMENSION,
    Architecture,
    EncoderSpec,
    define_beta,
    define_depth,
)
from tfmarkov.config import Dimension, SettingValues, Tracing, define_setting
from tfmarkov.data.schema import GraphSchema
from tfmarkov.data.statistics import LARGE_TRAINING_SET_SIZE, GraphStatistics

if TYPE_CHECKING:
    from tfmarkov.architectures.encoders.base import Encoder

# For an R-GCN with fewer than `LARGE_TRAINING_SET_SIZE` training labels.
SMALL_TRAINING_SET_DEFAULTS: SettingValues = {
    "degree_inputs": True,  # unlike pair embeddings, their kernel is shared by all nodes
    "l2": 0.01,
    "dropout": 0.2,
    "input_dropout": 0.0,
    "epochs": 80,
    "patience": 0,  # a small validation set is too noisy to select an epoch
}


@dataclass(frozen=True, kw_only=True)
class MarkovLossNetwork(Architecture):
    """Three graph convolutions. The Markov loss compares step 1 with step `depth` of the second one."""

    name: ClassVar[str] = "loss"
    display_name: ClassVar[str] = "Markov loss"
    depth_affects_predictions: ClassVar[bool] = False

    depth: int = define_depth(3, Tracing.SWITCH)
    beta: float = define_beta()
    gamma: float = define_setting(
        0.95,
        constraints.UNIT_INTERVAL,
        "weight of the task loss; the Markov loss gets 1 - gamma",
        Tracing.VARIABLE,
    )

    @property
    @override
    def min_depth(self) -> int:
        return 2

    @property
    @override
    def num_stored_layers(self) -> int:
        return 3

    @override
    def build_encoder(self, schema: GraphSchema, spec: EncoderSpec) -> Encoder:
        from tfmarkov.architectures.encoders.markov_loss import MarkovLossEncoder

        return MarkovLossEncoder(self, schema, spec)

    @classmethod
    @override
    def get_node_defaults(cls, statistics: GraphStatistics, overrides: SettingValues) -> SettingValues:
        defaults = super().get_node_defaults(statistics, overrides)
        if defaults["model"] == "rgcn" and len(statistics.training_nodes) < LARGE_TRAINING_SET_SIZE:
            return defaults | SMALL_TRAINING_SET_DEFAULTS
        return defaults

    @classmethod
    @override
    def get_search_space(cls) -> list[Dimension]:
        gamma = Dimension("gamma", low=0.5, high=0.999)
        return [gamma, DEPTH_DIMENSION, BETA_DIMENSION, *super().get_search_space()]
