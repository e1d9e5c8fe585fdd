"""A network whose hidden layers are the steps of one Markov chain (Petkov 2020, section 4.2)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, override

from tfmarkov import constraints
from tfmarkov.architectures.base import DEPTH_DIMENSION, EncoderSpec, define_depth
from tfmarkov.architectures.markov_process import MarkovProcessNetwork
from tfmarkov.config import Dimension, SettingValues, Tracing, define_setting
from tfmarkov.data.schema import GraphSchema

if TYPE_CHECKING:
    from tfmarkov.architectures.encoders.base import Encoder


@dataclass(frozen=True, kw_only=True)
class MarkovChainNetwork(MarkovProcessNetwork):
    """An input layer, `depth` steps of a `MarkovChain`, and an output convolution."""

    name: ClassVar[str] = "chain"
    display_name: ClassVar[str] = "Markov chain"
    base_defaults: ClassVar[SettingValues] = {
        "activation": "positive_relu",
        "width": 32,
        "dropout": 0.7,
        "input_dropout": 0.8,
    }

    depth: int = define_depth(8, Tracing.SWITCH)
    published: bool = define_setting(
        False,
        constraints.BOOLEAN,
        "use uniform teleportation and an unscaled state, as in Petkov (2020); for reproduction only, "
        "because the output does not depend on the input",
    )

    @property
    @override
    def num_stored_layers(self) -> int:
        return self.depth

    @override
    def build_encoder(self, schema: GraphSchema, spec: EncoderSpec) -> Encoder:
        from tfmarkov.architectures.encoders.markov_chain import ChainEncoder

        return ChainEncoder(self, schema, spec)

    @classmethod
    @override
    def get_search_space(cls) -> list[Dimension]:
        return [DEPTH_DIMENSION, *super().get_search_space()]
