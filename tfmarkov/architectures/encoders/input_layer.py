"""An encoder's first linear map: from features, embeddings, degrees and known labels to node states."""

import keras
import tensorflow as tf

from tfmarkov.architectures.base import Architecture, EncoderSpec
from tfmarkov.architectures.encoders.batch import GraphBatch, InputRows, Mode
from tfmarkov.architectures.encoders.components import VariableRateDropout
from tfmarkov.data import Graph
from tfmarkov.data.schema import GraphSchema
from tfmarkov.layers import FeaturelessConv
from tfmarkov.layers.base import Layer
from tfmarkov.ops import edges as edge_ops
from tfmarkov.ops.edges import EdgeList
from tfmarkov.ops.indexing import count_rows
from tfmarkov.ops.sparse import SparseMatrix, matmul
from tfmarkov.sampling.graph_tensors import GraphTensors, convert_graph

NORM_ORDERS = {"sum": 1.0, "length": 2.0}  # by the value of `feature_scaling`


def compute_embedding_keys(graph: Graph, architecture: Architecture, labeled_nodes_only: bool) -> tf.Tensor:
    """Return the sorted keys of the nodes or `(relation, node)` pairs that get a learned embedding."""
    if architecture.identity != "pairs":
        return tf.range(graph.num_nodes if architecture.identity == "nodes" else 0, dtype=tf.int64)
    edges = edge_ops.add_inverse_and_self_relations(convert_graph(graph).edges, graph.num_relations)
    if not (architecture.prunes_graph and labeled_nodes_only):
        return edge_ops.compute_pair_keys(edges)
    # A pair that is more than `depth` hops from every labeled node would never receive a gradient.
    targets = tf.constant(graph.labeled_nodes)
    for _ in range((architecture.depth or 1) - 1):
        targets = tf.unique(edge_ops.filter_by_target(edges, targets).source).y
    return edge_ops.compute_pair_keys(edge_ops.filter_by_target(edges, targets))


class InputLayer(Layer):
    """The sum of one linear map for each kind of input that the architecture and the task use."""

    format_1_variable_names = (
        "kernel",
        "degree_kernel",
        "label_kernel",
        "column_mean",
        "column_scale",
        "known_labels",
    )

    def __init__(
        self, architecture: Architecture, schema: GraphSchema, spec: EncoderSpec, units: int
    ) -> None:
        super().__init__(dtype="float32", name="inputs")
        self.units = units
        self.num_relations = schema.num_relations
        self.feature_scaling = architecture.feature_scaling
        self.embeds_pairs = architecture.identity == "pairs"
        self.dropout = VariableRateDropout(architecture.input_dropout, "input_dropout")
        self.kernel: keras.Variable | None = None
        self.row_kernel: keras.Variable | None = None
        self.embeddings: FeaturelessConv | None = None
        self.degree_kernel: keras.Variable | None = None
        self.known_labels: keras.Variable | None = None
        if schema.num_features:
            shape = (schema.num_features,)
            self.kernel = self._add_kernel("kernel", schema.num_features)
            self.column_mean = self.add_weight(
                name="column_mean", shape=shape, initializer="zeros", trainable=False
            )
            self.column_scale = self.add_weight(
                name="column_scale", shape=shape, initializer="ones", trainable=False
            )
        if schema.num_row_features:
            self.row_kernel = self._add_kernel("row_kernel", schema.num_row_features)
        if schema.num_embeddings:
            self.embeddings = FeaturelessConv(
                units,
                num_nodes=schema.num_nodes,
                num_pairs=schema.num_embeddings,
                num_relations=schema.num_relations,
                num_bases=(architecture.bases or None) if self.embeds_pairs else None,
                use_bias=False,
                dtype="float32",
                name="embeddings",
            )
        if architecture.degree_inputs:
            self.degree_kernel = self._add_kernel("degree_kernel", 2 * schema.num_relations)
        if spec.label_dim:
            self.known_labels = self.add_weight(
                name="known_labels",
                shape=(schema.num_nodes, spec.label_dim),
                initializer="zeros",
                trainable=False,
            )
            self.label_kernel = self._add_kernel("label_kernel", spec.label_dim)
        self.built = True

    def get_l2_weights(self) -> list[keras.Variable]:
        """Return the kernels of the features and the degrees."""
        return [kernel for kernel in (self.kernel, self.row_kernel, self.degree_kernel) if kernel is not None]

    def adapt_to_graph(self, graph: GraphTensors, embedding_keys: tf.Tensor) -> None:
        """Store the embedding keys and the column statistics of the training graph."""
        if self.embeddings is not None:
            self.embeddings.keys.assign(embedding_keys)
        if self.kernel is not None and self.feature_scaling == "columns":
            mean, variance = tf.nn.moments(tf.cast(to_dense(graph.features), tf.float64), axes=[0])
            self.column_mean.assign(tf.cast(mean, tf.float32))
            self.column_scale.assign(tf.cast(tf.math.reciprocal_no_nan(tf.sqrt(variance)), tf.float32))

    def prepare_rows(
        self, graph: GraphTensors, normalized_edges: EdgeList, nodes: tf.Tensor | None
    ) -> InputRows:
        """Return the inputs of the distinct `nodes`, or of all nodes."""

        def select_rows(matrix: EdgeList | tf.Tensor) -> EdgeList | tf.Tensor:
            if nodes is None:
                return matrix
            return (
                edge_ops.filter_by_target(matrix, nodes)
                if isinstance(matrix, EdgeList)
                else tf.gather(matrix, nodes)
            )

        features = pairs = log_degrees = row_features = example_rows = None
        if graph.row_features is not None:
            features = self._scale_features(graph.features)
            row_features = select_rows(graph.row_features).to_sparse_matrix(self.units)
            indices = tf.range(graph.edges.num_targets) if nodes is None else nodes
            example_rows = tf.where(indices < count_rows(graph.training_graph_index), indices + 1, 0)
        elif self.kernel is not None:
            features = self._scale_features(select_rows(graph.features))
        if self.embeddings is not None:
            edges = select_rows(
                normalized_edges if self.embeds_pairs else edge_ops.make_self_loops(graph.edges)
            )
            if graph.node_mask is not None:
                edges = edges._replace(weight=edges.weight * tf.gather(graph.node_mask, edges.source))
            edges = edges._replace(source=tf.gather(graph.training_graph_index, edges.source))
            pairs = self.embeddings.build_pair_matrix(edges, drop_unused_pairs=graph.is_subgraph)
        if self.degree_kernel is not None:
            entries = graph.log_degrees or edge_ops.compute_log_degrees(graph.edges, self.num_relations)
            log_degrees = select_rows(entries).to_sparse_matrix(self.units)
        return InputRows(
            features,
            pairs,
            log_degrees,
            None if self.known_labels is None else select_rows(graph.training_graph_index),
            None if graph.node_mask is None else select_rows(graph.node_mask),
            row_features,
            example_rows,
        )

    def compute_output(self, batch: GraphBatch, mode: Mode) -> tf.Tensor:
        """Return the states of the nodes in `batch.inputs`, with `units` columns."""
        rows = batch.inputs
        terms = []
        if rows.features is not None:
            features = self.dropout.drop_entries(rows.features, mode.training)
            terms.append(
                matmul(features, tf.convert_to_tensor(self.kernel), inference_only=mode.inference_only)
            )
        if rows.row_features is not None:
            kernel = tf.convert_to_tensor(self.row_kernel)
            terms = [
                tf.gather(tf.pad(terms[0], [[1, 0], [0, 0]]), rows.example_rows),
                matmul(rows.row_features, kernel, inference_only=mode.inference_only),
            ]
        if rows.training_graph_index is not None:
            terms.append(tf.matmul(self._gather_known_labels(batch), self.label_kernel))
        if rows.node_mask is not None:
            terms = [term * rows.node_mask[:, None] for term in terms]
        if rows.log_degrees is not None:  # not masked: an explanation attributes a degree to its edges
            kernel = tf.convert_to_tensor(self.degree_kernel)
            terms.append(matmul(rows.log_degrees, kernel, inference_only=mode.inference_only))
        if rows.pairs is not None and self.embeddings is not None:
            matrix = self.dropout.drop_entries(rows.pairs.matrix, mode.training)
            terms.append(
                self.embeddings.compute_output(
                    matrix, rows.pairs.pair_indices, inference_only=mode.inference_only
                )
            )
        return tf.ensure_shape(tf.add_n(terms), [None, self.units])

    def _add_kernel(self, name: str, input_dim: int) -> keras.Variable:
        return self.add_weight(name=name, shape=(input_dim, self.units), initializer="glorot_uniform")

    def _gather_known_labels(self, batch: GraphBatch) -> tf.Tensor:
        indices = batch.inputs.training_graph_index
        valid_indices = tf.maximum(indices, 0)
        if batch.label_input_mask is None:
            mask = tf.cast(tf.greater_equal(indices, 0), tf.float32)  # a new node has no known label
        else:
            mask = tf.gather(batch.label_input_mask, valid_indices)
        return tf.gather(tf.convert_to_tensor(self.known_labels), valid_indices) * mask[:, None]

    def _scale_features(self, features: EdgeList | tf.Tensor) -> SparseMatrix | tf.Tensor:
        if self.feature_scaling == "columns":
            return (to_dense(features) - self.column_mean) * self.column_scale
        order = NORM_ORDERS.get(self.feature_scaling)
        if not isinstance(features, EdgeList):
            return (
                tf.math.divide_no_nan(features, tf.norm(features, order, axis=1, keepdims=True))
                if order
                else features
            )
        if order:
            norms = features._replace(weight=tf.abs(features.weight) ** order).compute_in_degrees() ** (
                1 / order
            )
            features = features._replace(
                weight=tf.math.divide_no_nan(features.weight, tf.gather(norms, features.target))
            )
        return features.to_sparse_matrix(self.units)


def to_dense(features: EdgeList | tf.Tensor) -> tf.Tensor:
    """Return the `features` of `GraphTensors` as a dense matrix."""
    if not isinstance(features, EdgeList):
        return features
    indices = tf.stack([features.target, features.source], axis=1)
    return tf.scatter_nd(indices, features.weight, tf.stack([features.num_targets, features.num_sources]))
