"""Edge lists: construction, added relations and pruning. Every function runs eagerly or traced."""

from typing import NamedTuple

import tensorflow as tf

from tfmarkov.ops.indexing import count_rows, find_positions, stack_columns
from tfmarkov.ops.sparse import SparseMatrix, build_sparse_matrix


class EdgeList(NamedTuple):
    """Weighted, typed edges from `num_sources` nodes to `num_targets` nodes.

    As a matrix, targets are rows and sources are columns. Indices and counts are `int64`.

    Attributes:
        target: The node that receives each edge's message, of shape `(E,)`.
        source: The node that sends it, of shape `(E,)`.
        relation: The relation of each edge, of shape `(E,)`. All 0 in a graph without relations.
        weight: The weight of each edge, of shape `(E,)`.
        num_targets: Number of target nodes, a scalar.
        num_sources: Number of source nodes, a scalar.
    """

    target: tf.Tensor
    source: tf.Tensor
    relation: tf.Tensor
    weight: tf.Tensor
    num_targets: tf.Tensor
    num_sources: tf.Tensor

    def filter_by_mask(self, mask: tf.Tensor) -> EdgeList:
        """Return the edges for which the boolean `mask`, of shape `(E,)`, is true."""
        selected = tf.where(mask)[:, 0]
        return self._replace(
            target=tf.gather(self.target, selected),
            source=tf.gather(self.source, selected),
            relation=tf.gather(self.relation, selected),
            weight=tf.gather(self.weight, selected),
        )

    def add_edges(self, other: EdgeList) -> EdgeList:
        """Return these edges followed by those of `other`, which has the same nodes."""
        return self._replace(
            target=tf.concat([self.target, other.target], 0),
            source=tf.concat([self.source, other.source], 0),
            relation=tf.concat([self.relation, other.relation], 0),
            weight=tf.concat([self.weight, other.weight], 0),
        )

    def reverse_edges(self) -> EdgeList:
        """Return the edges with sources and targets exchanged."""
        return self._replace(
            target=self.source, source=self.target, num_targets=self.num_sources, num_sources=self.num_targets
        )

    def compute_in_degrees(self) -> tf.Tensor:
        """Return the sum of each target's edge weights, of shape `(num_targets,)`."""
        return tf.math.unsorted_segment_sum(self.weight, self.target, self.num_targets)

    def to_sparse_matrix(self, width: int) -> SparseMatrix:
        """Return the `(num_targets, num_sources)` matrix of weights, for products with `width` columns."""
        indices = stack_columns(self.target, self.source)
        return build_sparse_matrix(indices, self.weight, (self.num_targets, self.num_sources), width)


def extract_edges(a: tf.SparseTensor | tf.Tensor, dtype: str) -> EdgeList:
    """Convert an adjacency matrix to an edge list.

    Args:
        a: Sparse or dense, of shape `(N, N)` or `(R, N, N)`. `a[..., i, j]` is the edge from j to i.
        dtype: The dtype of the returned weights.

    Returns:
        One edge for each stored entry of `a`.

    Raises:
        tf.errors.InvalidArgumentError: If a weight is negative or NaN.
    """
    if not isinstance(a, tf.SparseTensor):
        a = tf.sparse.from_dense(a)
    target = a.indices[:, -2]
    source = a.indices[:, -1]
    relation = a.indices[:, 0] if a.shape.rank == 3 else tf.zeros_like(target)
    weight = tf.cast(a.values, dtype)
    tf.debugging.Assert(tf.reduce_all(weight >= 0), ["The edge weights in `a` must not be negative or NaN."])
    return EdgeList(target, source, relation, weight, a.dense_shape[-2], a.dense_shape[-1])


def make_self_loops(edges: EdgeList, relation: int = 0) -> EdgeList:
    """Return one self-loop of weight 1 and the given `relation` for each node of `edges`."""
    nodes = tf.range(edges.num_targets)
    return edges._replace(
        target=nodes,
        source=nodes,
        relation=tf.zeros_like(nodes) + relation,
        weight=tf.ones_like(nodes, edges.weight.dtype),
    )


def count_relations(num_relations: int, inverse: bool = True, self_loops: bool = True) -> int:
    """Return the number of relations after `add_inverse_and_self_relations` with the same arguments."""
    count = 2 * num_relations if inverse else num_relations
    return count + 1 if self_loops else count


def add_inverse_and_self_relations(
    edges: EdgeList, num_relations: int, inverse: bool = True, self_loops: bool = True
) -> EdgeList:
    """Add the relations that R-GCN adds to a graph.

    Args:
        edges: Edges whose relations are below `num_relations`.
        num_relations: Number of relations of `edges`.
        inverse: Whether to add the reversed edges of relation `r` as relation `num_relations + r`.
        self_loops: Whether to add self-loops as the last relation.

    Returns:
        The original edges, followed by the inverse edges and the self-loops.
    """
    if inverse:
        edges = edges.add_edges(edges.reverse_edges()._replace(relation=edges.relation + num_relations))
    if self_loops:
        edges = edges.add_edges(make_self_loops(edges, count_relations(num_relations, inverse) - 1))
    return edges


def compute_log_degrees(edges: EdgeList, num_relations: int) -> EdgeList:
    """Compute `log(1 + degree)` for each node, relation and direction, which mean aggregation discards.

    Args:
        edges: Edges whose relations are below `num_relations`.
        num_relations: Number of relations of `edges`.

    Returns:
        The non-zero entries of a `(num_targets, 2 * num_relations)` matrix: in-degrees, then out-degrees.
    """
    num_columns = 2 * num_relations
    edges = add_inverse_and_self_relations(edges, num_relations, self_loops=False)
    entry_keys, entry_of_edge = tf.unique(edges.target * num_columns + edges.relation, tf.int64)
    degrees = tf.math.unsorted_segment_sum(edges.weight, entry_of_edge, tf.size(entry_keys))
    columns = entry_keys % num_columns
    return edges._replace(
        target=entry_keys // num_columns,
        source=columns,
        relation=columns,
        weight=tf.math.log1p(degrees),
        num_sources=tf.constant(num_columns, tf.int64),
    )


def compute_pair_keys(edges: EdgeList) -> tf.Tensor:
    """Return the distinct `(relation, source)` pairs as sorted keys `relation * num_sources + source`."""
    return tf.sort(tf.unique(edges.relation * edges.num_sources + edges.source).y)


def filter_by_target(edges: EdgeList, targets: tf.Tensor) -> EdgeList:
    """Return the edges into the distinct nodes `targets`, with targets reindexed by position in `targets`."""
    positions = tf.gather(find_positions(targets, edges.num_targets), edges.target)
    reindexed = edges._replace(target=positions, num_targets=count_rows(targets))
    return reindexed.filter_by_mask(positions >= 0)


def drop_unused_sources(edges: EdgeList) -> tuple[EdgeList, tf.Tensor]:
    """Reindex the sources that occur. Return the edges, and the original index of each new source."""
    used_sources, positions = tf.unique(edges.source, tf.int64)
    return edges._replace(source=positions, num_sources=count_rows(used_sources)), used_sources
