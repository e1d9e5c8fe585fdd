"""A graph as a table with a row per node, from which the linear models and trees of an ensemble read.

The base columns are the features, then the log degree in each directed relation, and then an indicator for
each `(relation, neighbor)` pair that several nodes share. A block is some of them, or the known labels,
averaged along one path.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import tensorflow as tf

from tfmarkov.architectures.encoders.input_layer import to_dense
from tfmarkov.ops.edges import EdgeList, add_inverse_and_self_relations
from tfmarkov.ops.indexing import count_rows, find_positions, stack_columns
from tfmarkov.ops.paths import Path, build_step_matrices, propagate_along
from tfmarkov.ops.sparse import SparseMatrix
from tfmarkov.sampling.graph_tensors import GraphTensors

MIN_LABEL_MASS = 1e-6  # shrinks the mean label toward the prior at nodes that almost no label reaches

type Arrays = Mapping[str, tf.Tensor]


class ColumnLayout(NamedTuple):
    """The sizes of the training graph that define the base columns."""

    num_nodes: int
    num_relations: int
    directed: bool
    num_features: int
    has_dense_features: bool

    @property
    def num_directed_relations(self) -> int:
        """The number of relations, with their inverses if edges are directed."""
        return self.num_relations * (2 if self.directed else 1)

    @property
    def first_pair_column(self) -> int:
        """The index of the first base column that indicates a pair."""
        return self.num_features + self.num_directed_relations

    def add_inverse_edges(self, edges: EdgeList) -> EdgeList:
        """Return the edges of all directed relations."""
        return add_inverse_and_self_relations(edges, self.num_relations, self.directed, self_loops=False)


class GraphColumns(NamedTuple):
    """The prepared tensors of one graph. Create them with `prepare_columns`.

    Attributes:
        dense_features: The centered features, if those of the training graph are dense.
        entries: All other base columns, as edges from columns to nodes.
        matrices: The step matrices of the paths.
        label_rows: Each node's row among the labeled nodes, counted from 1, or 0 if it has no label.
        node_mask: A factor on each node's features and label, for explanations.
    """

    dense_features: tf.Tensor | None
    entries: EdgeList
    matrices: dict[int, SparseMatrix]
    label_rows: tf.Tensor
    node_mask: tf.Tensor | None

    def select_columns(self, columns: tf.Tensor) -> tf.Tensor:
        """Return the distinct base columns `columns` as a dense matrix."""
        entries = self.entries
        positions = tf.gather(find_positions(columns, entries.num_sources), entries.source)
        entries = entries._replace(source=positions).filter_by_mask(positions >= 0)
        shape = tf.stack([entries.num_targets, count_rows(columns)])
        x = tf.scatter_nd(stack_columns(entries.target, entries.source), entries.weight, shape)
        if self.dense_features is not None:
            last_feature = self.dense_features.shape[1] - 1
            features = tf.gather(self.dense_features, tf.minimum(columns, last_feature), axis=1)
            x = tf.where(columns <= last_feature, features, x)
        return x

    def scatter_labeled(self, values: tf.Tensor) -> tf.Tensor:
        """Return a row per node: that of `values` for a labeled node, and zeros for any other."""
        x = tf.gather(tf.pad(values, [[1, 0], [0, 0]]), self.label_rows)
        return x if self.node_mask is None else x * self.node_mask[:, None]

    def compute_label_block(self, path: Path, labels: tf.Tensor, inference_only: bool) -> tf.Tensor:
        """Return `normalize_label_sums` along `path`, for the centered `labels` of all labeled nodes."""
        x = self.scatter_labeled(tf.pad(labels, [[0, 0], [0, 1]], constant_values=1))
        sums = propagate_along(self.matrices, path, x, accelerate=False, inference_only=inference_only)
        return normalize_label_sums(sums)


def normalize_label_sums(sums: tf.Tensor) -> tf.Tensor:
    """Divide propagated labels by the last column, their propagated mass. That becomes its square root."""
    # An explanation attributes the mean to the labels in it, and not to the normalization.
    mass = tf.stop_gradient(sums[:, -1:])
    return tf.concat([sums[:, :-1] / (mass + MIN_LABEL_MASS), tf.sqrt(mass)], axis=1)


def prepare_columns(
    graph: GraphTensors,
    layout: ColumnLayout,
    arrays: Arrays,
    paths: Iterable[Path],
    constant_degrees: bool = False,
) -> GraphColumns:
    """Prepare the training graph or another one. Runs eagerly or traced.

    Args:
        graph: The graph.
        layout: The layout of the training graph.
        arrays: `feature_centers`; the sorted `pair_keys`, `relation * layout.num_nodes + neighbor`; and
            `labeled_nodes`.
        paths: The paths along which blocks will be computed.
        constant_degrees: Whether to stop the gradient through the normalizing degrees.
    """
    edges = layout.add_inverse_edges(graph.edges)
    training_indices = tf.ensure_shape(graph.training_graph_index, [None])
    pair_keys = arrays["pair_keys"]
    table = edges._replace(num_sources=layout.first_pair_column + count_rows(pair_keys))

    width = layout.num_directed_relations
    keys, key_of_edge = tf.unique(edges.target * width + edges.relation, tf.int64)
    degrees = tf.math.unsorted_segment_sum(edges.weight, key_of_edge, count_rows(keys))
    entries = table._replace(
        target=keys // width,
        source=layout.num_features + keys % width,
        relation=keys,
        weight=tf.math.log1p(degrees),
    )

    neighbors = tf.gather(training_indices, edges.source)
    keys = edges.relation * layout.num_nodes + neighbors
    positions = tf.searchsorted(pair_keys, keys, out_type=tf.int64)
    is_shared = (tf.gather(tf.pad(pair_keys, [[0, 1]], constant_values=-1), positions) == keys) & (
        neighbors >= 0
    )
    weights = edges.weight
    if graph.node_mask is not None:
        weights *= tf.gather(graph.node_mask, edges.source)
    pairs = table._replace(source=layout.first_pair_column + positions, weight=weights)
    entries = entries.add_edges(pairs.filter_by_mask(is_shared))

    dense_features = None
    if layout.has_dense_features:
        dense_features = tf.ensure_shape(to_dense(graph.features), [None, layout.num_features])
        dense_features -= arrays["feature_centers"]
        if graph.node_mask is not None:
            dense_features *= graph.node_mask[:, None]
    elif layout.num_features:
        features = _to_entries(graph.features)
        if graph.node_mask is not None:
            features = features._replace(weight=features.weight * tf.gather(graph.node_mask, features.target))
        entries = entries.add_edges(features)

    # Row 0 is for the index -1 of a node that the training graph lacks.
    label_rows = find_positions(arrays["labeled_nodes"] + 1, tf.constant(layout.num_nodes + 1, tf.int64)) + 1
    return GraphColumns(
        dense_features,
        entries,
        build_step_matrices(edges, paths, constant_degrees),
        tf.gather(label_rows, training_indices + 1),
        graph.node_mask,
    )


def _to_entries(features: EdgeList | tf.Tensor) -> EdgeList:
    if isinstance(features, EdgeList):
        return features
    indices = tf.where(features != 0)
    rows, columns = indices[:, 0], indices[:, 1]
    num_rows, num_columns = tf.unstack(tf.shape(features, tf.int64))
    return EdgeList(rows, columns, columns, tf.gather_nd(features, indices), num_rows, num_columns)
