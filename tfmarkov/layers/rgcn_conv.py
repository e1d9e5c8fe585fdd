"""The relational graph convolution of Schlichtkrull et al. (2018)."""

from typing import Unpack

import tensorflow as tf

from tfmarkov.errors import InputError
from tfmarkov.layers.base import Activation, register_serializable, validate_optional_count
from tfmarkov.layers.convolution import Convolution, ConvolutionArguments
from tfmarkov.ops.adjacency import PreparedAdjacency
from tfmarkov.ops.edges import EdgeList, add_inverse_and_self_relations, count_relations
from tfmarkov.ops.normalization import normalize_per_relation


@register_serializable
class RGCNConv(Convolution):
    """The relational graph convolution of Schlichtkrull et al. (2018).

    Computes `activation(sum_r A_r X W_r + b)`, where the rows of each `A_r` sum to 1. The kernels are
    ordered as the R relations, their inverses, and the self relation.

    Args:
        units: Number of output channels.
        activation: A Keras activation, or `None`.
        num_relations: R. Required only if the first dimension of `a` is unknown.
        inverse: Whether to add the inverse of each relation.
        self_loops: Whether to add the self relation.
        num_bases: If given, each kernel is a linear combination of this many shared matrices.
        num_blocks: If given, each kernel is block-diagonal with this many blocks. It must divide `units`
            and the number of input channels, and excludes `num_bases`.
        **kwargs: The other arguments of `GCNConv`.

    Input shape:
        `[x, a]` or `[x, a, i]`. `x` has shape `(N, channels)`. `a` is sparse, of shape `(R, N, N)`, and
        `a[r, i, j]` is the weight of the edge from j to i in relation r. `i` is each node's graph index.

    Output shape:
        `(N, units)`.

    Raises:
        InputError: If an argument or an input shape is invalid.
    """

    adjacency_ranks = (3,)
    config_keys = (
        *Convolution.config_keys,
        "num_relations",
        "inverse",
        "self_loops",
        "num_bases",
        "num_blocks",
    )

    def __init__(
        self,
        units: int,
        activation: Activation = None,
        *,
        num_relations: int | None = None,
        inverse: bool = True,
        self_loops: bool = True,
        num_bases: int | None = None,
        num_blocks: int | None = None,
        **kwargs: Unpack[ConvolutionArguments],
    ) -> None:
        super().__init__(units, activation, **kwargs)
        if num_bases and num_blocks:
            raise InputError(
                "`num_bases` or `num_blocks` must be None: they are alternative decompositions. "
                f"Received: num_bases={num_bases}, num_blocks={num_blocks}."
            )
        self.num_relations = validate_optional_count("num_relations", num_relations)
        self.inverse = inverse
        self.self_loops = self_loops
        self.num_bases = validate_optional_count("num_bases", num_bases)
        self.num_blocks = validate_optional_count("num_blocks", num_blocks)

    @property
    def num_kernels(self) -> int:
        """Number of relations of the built layer, including the inverse and self relations."""
        return count_relations(self.num_relations or 0, self.inverse, self.self_loops)

    def prepare_adjacency(
        self, edges: EdgeList, *, chunked: bool = False, constant_degrees: bool = False
    ) -> PreparedAdjacency:
        """Add relations, then normalize and prepare a graph. See `GraphLayer.prepare_adjacency`."""
        edges = add_inverse_and_self_relations(edges, self.num_relations or 0, self.inverse, self.self_loops)
        if self.normalize:
            edges = normalize_per_relation(edges, constant_degrees=constant_degrees)
        return self._build_adjacency(edges, chunked)

    def compute_kernels(self) -> tf.Tensor:
        """Return the kernel of each relation, of shape `(num_kernels, channels, units)`."""
        kernel = super().compute_kernels()
        if self.num_bases:
            return tf.tensordot(tf.convert_to_tensor(self.coefficients), kernel, 1)
        if self.num_blocks:
            rows_per_block = self.channels // self.num_blocks
            block_mask = tf.repeat(tf.eye(self.num_blocks, dtype=kernel.dtype), rows_per_block, 0)
            blocks = kernel[:, :, None, :] * block_mask[:, :, None]
            return tf.reshape(blocks, (self.num_kernels, self.channels, self.units))
        return kernel

    def _create_kernels(self) -> None:
        num_blocks = self.num_blocks or 1
        if self.channels % num_blocks or self.output_channels % num_blocks:
            raise InputError(
                "`num_blocks` must divide `units` and the number of input channels. "
                f"Received: num_blocks={num_blocks}, units={self.units}, channels={self.channels}."
            )
        # The blocks of a block-diagonal kernel are stacked along its rows.
        num_matrices = self.num_bases or self.num_kernels
        self._add_kernel((num_matrices, self.channels, self.output_channels // num_blocks))
        if self.num_bases:
            self.coefficients = self.add_weight(
                name="coefficients", shape=(self.num_kernels, self.num_bases), initializer="glorot_uniform"
            )
