"""A training graph that is held in a SavedModel's variables, and to which a request appends nodes."""

import tensorflow as tf

from tfmarkov.data import Graph
from tfmarkov.ops.edges import EdgeList
from tfmarkov.ops.indexing import count_rows
from tfmarkov.sampling.graph_tensors import GraphTensors, convert_graph
from tfmarkov.tasks.heads.serving_ops import make_constant_variable

_ENTRY_FIELDS = ("target", "source", "relation", "weight")


class StoredGraph(tf.Module):
    """The edges and features of `graph`, in the form that `convert_graph` gives them."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        tensors = convert_graph(graph)
        self.num_nodes = graph.num_nodes
        self.num_features = graph.num_features
        self.edge_entries = _store_entries(tensors.edges)
        self.feature_entries = self.dense_features = None
        if isinstance(tensors.features, EdgeList):
            self.feature_entries = _store_entries(tensors.features)
        elif tensors.features is not None:
            self.dense_features = make_constant_variable(tensors.features)

    def get_tensor_specs(self) -> GraphTensors:
        """Return the specs of a graph of any size that has this graph's form of features."""
        indices = tf.TensorSpec([None], tf.int64)
        size = tf.TensorSpec([], tf.int64)
        entries = EdgeList(indices, indices, indices, tf.TensorSpec([None], tf.float32), size, size)
        if self.dense_features is not None:
            return GraphTensors(entries, tf.TensorSpec([None, self.num_features], tf.float32), indices)
        return GraphTensors(entries, None if self.feature_entries is None else entries, indices)

    def convert_features(self, features: tf.Tensor | None) -> tf.Tensor | EdgeList | None:
        """Return the dense `features` as their non-zero entries if this graph's features are sparse."""
        return features if self.feature_entries is None else _extract_entries(features)

    def append_nodes(self, edges: EdgeList, features: tf.Tensor | None) -> GraphTensors:
        """Return this graph followed by new nodes.

        Args:
            edges: The new edges, whose indices and sizes refer to the resulting graph.
            features: The dense features of the new nodes.
        """
        if self.feature_entries is not None:
            entries = _extract_entries(features)
            entries = entries._replace(target=entries.target + self.num_nodes, num_targets=edges.num_targets)
            features = _prepend_entries(self.feature_entries, entries)
        elif self.dense_features is not None:
            features = tf.concat([self.dense_features, features], 0)
        nodes = tf.range(edges.num_targets)
        training_graph_index = tf.where(nodes < self.num_nodes, nodes, -1)
        return GraphTensors(_prepend_entries(self.edge_entries, edges), features, training_graph_index)


def _store_entries(entries: EdgeList) -> dict[str, tf.Variable]:
    return {name: make_constant_variable(getattr(entries, name)) for name in _ENTRY_FIELDS}


def _prepend_entries(variables: dict[str, tf.Variable], entries: EdgeList) -> EdgeList:
    return entries._replace(**variables).add_edges(entries)


def _extract_entries(matrix: tf.Tensor) -> EdgeList:
    indices = tf.where(matrix != 0)
    rows, columns = tf.unstack(indices, axis=1)
    num_columns = tf.constant(matrix.shape[1], tf.int64)
    return EdgeList(
        rows, columns, tf.zeros_like(rows), tf.gather_nd(matrix, indices), count_rows(matrix), num_columns
    )
