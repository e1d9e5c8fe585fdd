"""The base class of layers that take node features and an adjacency matrix."""

from collections.abc import Sequence
from typing import ClassVar, Unpack

import tensorflow as tf

from tfmarkov.errors import InputError
from tfmarkov.layers.adjacency_input import AdjacencyInputLayer, validate_node_counts
from tfmarkov.layers.base import LayerArguments, Shape, validate_optional_count
from tfmarkov.ops.adjacency import PreparedAdjacency, build_adjacency
from tfmarkov.ops.edges import EdgeList, count_relations
from tfmarkov.ops.sparse import SparseMatrix, build_sparse_matrix

_ADJACENCY_SHAPES = {2: "(N, N)", 3: "(R, N, N)"}


class GraphLayer[Prepared](AdjacencyInputLayer):
    """A layer called as `layer([x, a])`, or as `layer([x, a, i])` on a disjoint batch.

    `call` runs `prepare_adjacency` and then `compute_output`. A model whose graph is fixed can run the
    first once, and only the second in each step.

    Args:
        units: Number of output channels, or `None` to keep the number of input channels.
        num_relations: Number of relations R, or `None` to take it from the shape of `a`.
        normalize: Whether the layer preprocesses `a`.

    Attributes:
        adjacency_ranks: The ranks of `a` that the layer accepts.
        channels: Number of input channels, set by `build`.
    """

    adjacency_ranks: ClassVar[tuple[int, ...]] = (2, 3)

    def __init__(
        self, units: int | None, num_relations: int | None, normalize: bool, **kwargs: Unpack[LayerArguments]
    ) -> None:
        super().__init__(**kwargs)
        self.units = validate_optional_count("units", units)
        self.num_relations = validate_optional_count("num_relations", num_relations)
        self.normalize = normalize

    @property
    def output_channels(self) -> int:
        """Number of output channels of the built layer."""
        return self.units or self.channels

    @property
    def num_kernels(self) -> int | None:
        """Number of relations that have their own kernel, or `None` if all edges share one."""
        return count_relations(self.num_relations) if self.num_relations else None

    @property
    def supports_sparse_features(self) -> bool:
        """Whether `compute_output` accepts a `SparseMatrix`, because it first multiplies `x` by a kernel."""
        return self.units is not None

    def build(self, input_shape: Sequence[Shape]) -> None:
        """Validate the shapes of `[x, a]` or `[x, a, i]`, and create the weights.

        Raises:
            InputError: If the shapes do not fit the layer or each other.
        """
        layer_type = type(self).__name__
        if len(input_shape) not in (2, 3) or not all(isinstance(shape, Sequence) for shape in input_shape):
            raise InputError(
                f"`inputs` of {layer_type} must be [x, a] or [x, a, i]. Received: input_shape={input_shape}."
            )
        x_shape = input_shape[0]
        a_shape = input_shape[1]
        if len(x_shape) != 2 or x_shape[1] is None:
            raise InputError(
                f"`x` of {layer_type} must have shape (N, channels), with a known number of channels. "
                f"Received: x.shape={x_shape}."
            )
        ranks = (3,) if self.num_relations else self.adjacency_ranks
        if len(a_shape) not in ranks:
            expected = " or ".join(_ADJACENCY_SHAPES[rank] for rank in ranks)
            raise InputError(f"`a` of {layer_type} must have shape {expected}. Received: a.shape={a_shape}.")
        validate_node_counts(a_shape, x_shape)
        if len(a_shape) == 3 and self.num_relations is None:
            if a_shape[0] is None:
                raise InputError(
                    f"`num_relations` of {layer_type} must be given if the first dimension of `a` is "
                    f"unknown. Received: num_relations=None, a.shape={a_shape}."
                )
            self.num_relations = a_shape[0]
        self.channels: int = x_shape[1]
        self._create_weights()

    def call(self, inputs: Sequence[tf.Tensor | tf.SparseTensor], training: bool = False) -> tf.Tensor:
        """Return the output for `[x, a]` or `[x, a, i]`, of shape `(N, output_channels)`."""
        edges = self._read_edges(inputs[1], inputs[0], training)
        if self.num_relations:
            message = f"`a` must have at most the {self.num_relations} relations of layer {self.name!r}."
            tf.debugging.Assert(tf.reduce_all(edges.relation < self.num_relations), [message])
        adjacency = self.prepare_adjacency(edges)
        x = self._convert_features(inputs[0])
        graph_index = inputs[2] if len(inputs) == 3 else None
        output = self.compute_output(x, adjacency, graph_index=graph_index, training=training)
        return tf.cast(output, self.compute_dtype)

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        """Return `(N, output_channels)`."""
        num_nodes, channels = input_shape[0]
        return num_nodes, self.units or channels

    def prepare_adjacency(
        self, edges: EdgeList, *, chunked: bool = False, constant_degrees: bool = False
    ) -> Prepared:
        """Normalize a graph and prepare it for `compute_output`. The layer must be built.

        Args:
            edges: The graph's edges, without added self-loops or inverse relations.
            chunked: Whether to split a large graph into ranges of targets, for inference.
            constant_degrees: Whether to stop the gradient through the normalizing degrees.

        Returns:
            A nested structure of tensors that does not depend on the layer's weights.
        """
        raise NotImplementedError

    def compute_output(
        self,
        x: tf.Tensor | SparseMatrix,
        adjacency: Prepared,
        *,
        graph_index: tf.Tensor | None = None,
        training: bool = False,
        inference_only: bool = False,
    ) -> tf.Tensor:
        """Apply the layer to a prepared graph.

        Args:
            x: Node features in the variable dtype, of shape `(N, channels)`.
            adjacency: The result of `prepare_adjacency`.
            graph_index: The graph of each node in a disjoint batch, of shape `(N,)`.
            training: Whether this is a training step.
            inference_only: Whether to omit custom gradients, losses and metric updates.

        Returns:
            The output in the variable dtype, of shape `(num_targets, output_channels)`.
        """
        raise NotImplementedError

    def _create_weights(self) -> None:
        raise NotImplementedError

    def _build_adjacency(self, normalized_edges: EdgeList, chunked: bool) -> PreparedAdjacency:
        width = self.channels if self.num_kernels else self.output_channels
        return build_adjacency(normalized_edges, width, self.num_kernels, chunked=chunked)

    def _convert_features(self, x: tf.Tensor | tf.SparseTensor) -> tf.Tensor | SparseMatrix:
        x = tf.cast(x, self.variable_dtype)
        if not isinstance(x, tf.SparseTensor):
            return x
        if not self.supports_sparse_features:
            return tf.ensure_shape(tf.sparse.to_dense(tf.sparse.reorder(x)), [None, self.channels])
        shape = (x.dense_shape[0], self.channels)
        return build_sparse_matrix(x.indices, x.values, shape, self.output_channels)
