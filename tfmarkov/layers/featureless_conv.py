"""The first layer for a graph without node features."""

import base64
import zlib
from typing import NamedTuple, Self, Unpack

import keras
import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from tfmarkov.constraints import POSITIVE_INTEGER
from tfmarkov.errors import InputError
from tfmarkov.layers.adjacency_input import AdjacencyInputLayer, convert_scipy_matrix
from tfmarkov.layers.base import (
    Activation,
    LayerArguments,
    Regularizer,
    Shape,
    register_serializable,
    validate_optional_count,
)
from tfmarkov.ops.edges import (
    EdgeList,
    compute_pair_keys,
    count_relations,
    drop_unused_sources,
    extract_edges,
)
from tfmarkov.ops.indexing import gather_rows
from tfmarkov.ops.normalization import normalize_for_convolution
from tfmarkov.ops.sparse import SparseMatrix, matmul


class PairMatrix(NamedTuple):
    """Edges whose sources are replaced by the `(relation, source)` pairs of a `FeaturelessConv`.

    Attributes:
        matrix: The normalized weights, with a row for each target and a column for each pair.
        pair_indices: The pair of each column, or `None` if there is a column for every pair.
    """

    matrix: SparseMatrix
    pair_indices: tf.Tensor | None


@register_serializable
class FeaturelessConv(AdjacencyInputLayer):
    """`GCNConv` or `RGCNConv` on one-hot node features.

    The layer stores one embedding for each `(relation, source node)` pair that occurs in a graph. Create it
    with `FeaturelessConv.for_graph(a, units)`, and call it as `layer(a)`. Edges whose pair did not occur in
    that graph contribute nothing.

    Args:
        units: Number of output channels.
        num_nodes: Number of nodes. Set by `for_graph`.
        num_pairs: Number of pairs. Set by `for_graph`.
        num_relations: Number of relations R, or `None` for GCN. Set by `for_graph`.
        num_bases: If given, each node has this many embeddings, and the embedding of a pair combines them
            with the coefficients of its relation. Requires relations.
        activation: A Keras activation, or `None`.
        use_bias: Whether to add a bias.
        kernel_regularizer: Regularizer of the embeddings.

    Input shape:
        A sparse adjacency matrix, of shape `(N, N)` or `(R, N, N)`.

    Output shape:
        `(N, units)`.

    Raises:
        InputError: If an argument is invalid.
    """

    config_keys = (
        "units",
        "num_nodes",
        "num_pairs",
        "num_relations",
        "num_bases",
        "activation",
        "use_bias",
        "kernel_regularizer",
    )
    format_1_variable_names = ("kernel", "coefficients", "bias", "keys")

    def __init__(
        self,
        units: int,
        *,
        num_nodes: int,
        num_pairs: int,
        num_relations: int | None = None,
        num_bases: int | None = None,
        activation: Activation = None,
        use_bias: bool = True,
        kernel_regularizer: Regularizer = None,
        **kwargs: Unpack[LayerArguments],
    ) -> None:
        super().__init__(**kwargs)
        if num_bases and not num_relations:
            raise InputError(
                "`num_bases` must be None without relations, which need an adjacency of shape (R, N, N). "
                f"Received: num_bases={num_bases}, num_relations={num_relations}."
            )
        self.units = POSITIVE_INTEGER.validate_value("units", units)
        self.num_nodes = num_nodes
        self.num_pairs = num_pairs
        self.num_relations = num_relations
        self.num_bases = validate_optional_count("num_bases", num_bases)
        self.activation = keras.activations.get(activation)
        self.use_bias = use_bias
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        # The shapes are known, and `keys` must exist before the first call.
        self.build(())

    @classmethod
    def for_graph(cls, a: tf.SparseTensor | sp.sparray, units: int, **kwargs: object) -> Self:
        """Create a layer with an embedding for each pair of a graph.

        Args:
            a: The adjacency matrix, of shape `(N, N)` or `(R, N, N)`.
            units: Number of output channels.
            **kwargs: Other constructor arguments.

        Returns:
            The built layer.
        """
        if sp.issparse(a):
            a = convert_scipy_matrix(a)
        num_relations = a.shape[0] if a.shape.rank == 3 else None
        keys = compute_pair_keys(normalize_for_convolution(extract_edges(a, "float32"), num_relations))
        sizes = {"num_nodes": a.shape[-1], "num_pairs": len(keys), "num_relations": num_relations}
        layer = cls(units, **sizes, **kwargs)  # type: ignore[arg-type]
        layer.keys.assign(keys)
        return layer

    def build(self, input_shape: Shape) -> None:
        """Create the weights. `keys` holds the sorted pairs, each as `relation * num_nodes + source`."""
        self.keys = self.add_weight(
            name="keys", shape=(self.num_pairs,), initializer="zeros", dtype="int64", trainable=False
        )
        leading_shape = (self.num_nodes, self.num_bases) if self.num_bases else (self.num_pairs,)
        self.kernel = self.add_weight(
            name="kernel",
            shape=(*leading_shape, self.units),
            initializer=keras.initializers.RandomUniform(-0.01, 0.01),
            regularizer=self.kernel_regularizer,
        )
        if self.num_bases:
            shape = (count_relations(self.num_relations or 0), self.num_bases)
            self.coefficients = self.add_weight(
                name="coefficients", shape=shape, initializer="glorot_uniform"
            )
        if self.use_bias:
            self.bias = self.add_weight(name="bias", shape=(self.units,), initializer="zeros")

    def call(self, a: tf.SparseTensor, training: bool = False) -> tf.Tensor:
        """Return the output for the adjacency matrix `a`, of shape `(N, units)`."""
        edges = normalize_for_convolution(self._read_edges(a, None, training), self.num_relations)
        return tf.cast(self.compute_output(*self.build_pair_matrix(edges)), self.compute_dtype)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        """Return `(N, units)`."""
        return input_shape[-2], self.units

    def get_l2_weights(self) -> list[keras.Variable]:
        """Return `[kernel]`."""
        return [self.kernel]

    def build_pair_matrix(self, edges: EdgeList, *, drop_unused_pairs: bool = False) -> PairMatrix:
        """Prepare a graph for `compute_output`.

        Args:
            edges: Normalized edges. A source is a node of the layer's graph, or -1 for any other node.
            drop_unused_pairs: Whether to keep only the columns of the pairs in `edges`. Use it for a
                small sample of the graph: without `num_bases`, the kernel's gradient is then sparse.

        Returns:
            The arguments of `compute_output`.
        """
        keys = tf.convert_to_tensor(self.keys)
        edge_keys = edges.relation * self.num_nodes + edges.source
        pair_of_edge = tf.minimum(tf.searchsorted(keys, edge_keys, out_type=tf.int64), self.num_pairs - 1)
        is_known_source = (edges.source >= 0) & (edges.source < self.num_nodes)
        is_known_pair = (tf.gather(keys, pair_of_edge) == edge_keys) & is_known_source
        edges = edges._replace(source=pair_of_edge, num_sources=self.num_pairs).filter_by_mask(is_known_pair)
        pair_indices = None
        if drop_unused_pairs:
            edges, pair_indices = drop_unused_sources(edges)
        return PairMatrix(edges.to_sparse_matrix(self.units), pair_indices)

    def compute_embeddings(self, pair_indices: tf.Tensor | None = None) -> tf.Tensor:
        """Return the embeddings of `pair_indices`, or of all pairs, as rows of `units` channels."""

        def select_pairs(table: keras.Variable) -> tf.Tensor:
            if pair_indices is None:
                return tf.convert_to_tensor(table)
            return tf.gather(table.value, pair_indices)

        if not self.num_bases:
            return select_pairs(self.kernel)
        keys = select_pairs(self.keys)
        coefficients = gather_rows(tf.convert_to_tensor(self.coefficients), keys // self.num_nodes)
        bases = gather_rows(tf.convert_to_tensor(self.kernel), keys % self.num_nodes)
        return tf.reduce_sum(coefficients[:, :, None] * bases, axis=1)

    def compute_output(
        self, matrix: SparseMatrix, pair_indices: tf.Tensor | None, *, inference_only: bool = False
    ) -> tf.Tensor:
        """Apply the layer to a prepared graph.

        Args:
            matrix: `PairMatrix.matrix`.
            pair_indices: `PairMatrix.pair_indices`.
            inference_only: Whether to omit custom gradients.

        Returns:
            The output in the variable dtype, of shape `(num_targets, units)`.
        """
        output = matmul(matrix, self.compute_embeddings(pair_indices), inference_only=inference_only)
        if self.use_bias:
            output = output + self.bias
        return self.activation(output)

    def get_config(self) -> dict[str, object]:
        """Return the constructor arguments and `encoded_keys`, since a clone copies only the config."""
        return {**super().get_config(), "encoded_keys": _encode_keys(self.keys.numpy())}

    @classmethod
    def from_config(cls, config: dict[str, object]) -> Self:
        """Create a layer from the result of `get_config`. Format 1 has the keys in its weights only."""
        arguments = dict(config)
        encoded_keys = arguments.pop("encoded_keys", None)
        layer = super().from_config(arguments)
        if isinstance(encoded_keys, str):
            layer.keys.assign(_decode_keys(encoded_keys))
        return layer


def _encode_keys(keys: np.ndarray) -> str:
    """Return sorted keys as Base64 text of their compressed differences."""
    differences = np.diff(keys, prepend=0).astype("<i8")
    return base64.b64encode(zlib.compress(differences.tobytes())).decode("ascii")


def _decode_keys(text: str) -> np.ndarray:
    return np.cumsum(np.frombuffer(zlib.decompress(base64.b64decode(text)), "<i8"))
