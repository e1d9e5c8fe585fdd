"""Sums and broadcasts over the graphs of a disjoint batch."""

from typing import NamedTuple

import tensorflow as tf


class GraphSegments(NamedTuple):
    """The assignment of nodes to the graphs of a disjoint batch.

    Attributes:
        graph_index: The graph of each node, of shape `(N,)`.
        node_counts: Number of nodes of each graph, as floats of shape `(num_graphs,)`.
    """

    graph_index: tf.Tensor
    node_counts: tf.Tensor

    def sum_per_graph(self, node_values: tf.Tensor) -> tf.Tensor:
        """Sum `node_values` from shape `(N,)` to `(num_graphs,)`."""
        return tf.math.unsorted_segment_sum(node_values, self.graph_index, tf.shape(self.node_counts)[0])

    def broadcast_to_nodes(self, graph_values: tf.Tensor) -> tf.Tensor:
        """Gather `graph_values` from shape `(num_graphs,)` to `(N, 1)`."""
        return tf.gather(graph_values, self.graph_index)[:, None]


def build_graph_segments(x: tf.Tensor, graph_index: tf.Tensor | None) -> GraphSegments:
    """Return the segments of the rows of `x`. If `graph_index` is `None`, all rows form one graph."""
    if graph_index is None:
        graph_index = tf.zeros(tf.shape(x)[:1], tf.int64)
    else:
        graph_index = tf.reshape(tf.cast(graph_index, tf.int64), [-1])
    num_graphs = tf.maximum(tf.reduce_max(graph_index), 0) + 1
    node_counts = tf.math.unsorted_segment_sum(tf.ones_like(graph_index, x.dtype), graph_index, num_graphs)
    return GraphSegments(graph_index, node_counts)
