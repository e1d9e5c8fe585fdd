"""GCN (Kipf and Welling 2017) and R-GCN (Schlichtkrull et al. 2018)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, override

from tfmarkov import constraints
from tfmarkov.architectures.base import DEPTH_DIMENSION, Architecture, EncoderSpec, define_depth
from tfmarkov.config import Dimension, Tracing, define_setting
from tfmarkov.data.schema import GraphSchema
from tfmarkov.sampling.config import NeighborSamplingConfig

if TYPE_CHECKING:
    from tfmarkov.architectures.encoders.base import Encoder


@dataclass(frozen=True, kw_only=True)
class ConvolutionStack(Architecture):
    """`depth` graph convolutions. With `depth=0`, each node is encoded from its own inputs only."""

    name: ClassVar[str] = "none"
    display_name: ClassVar[str] = "plain"
    supports_sampling: ClassVar[bool] = True

    depth: int = define_depth(2, Tracing.CONSTANT)
    share_weights: bool = define_setting(
        False, constraints.BOOLEAN, "share one kernel among the hidden layers"
    )

    @property
    @override
    def min_depth(self) -> int:
        return 1 if self.identity == "pairs" else 0

    @property
    @override
    def prunes_graph(self) -> bool:
        return True

    @property
    @override
    def num_stored_layers(self) -> int:
        return max(self.depth, 1)

    @override
    def build_encoder(self, schema: GraphSchema, spec: EncoderSpec) -> Encoder:
        from tfmarkov.architectures.encoders.convolution_stack import StackEncoder

        return StackEncoder(self, schema, spec)

    @override
    def get_sampling_config(self, fanout: int) -> NeighborSamplingConfig:
        return NeighborSamplingConfig(fanout, self.depth, self.is_relational, self.degree_inputs)

    @classmethod
    @override
    def get_search_space(cls) -> list[Dimension]:
        return [DEPTH_DIMENSION, *super().get_search_space()]
