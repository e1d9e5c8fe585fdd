"""Normalizations of edge weights.

With `constant_degrees=True`, no gradient flows through the degrees, so the gradient of an edge weight is
that of its message alone. Otherwise normalization cancels the gradient of a node's only edge.
"""

import tensorflow as tf

from tfmarkov.ops.edges import EdgeList, add_inverse_and_self_relations, make_self_loops
from tfmarkov.ops.indexing import count_rows


def normalize_symmetric(edges: EdgeList, *, constant_degrees: bool = False) -> tuple[EdgeList, tf.Tensor]:
    """Apply GCN's normalization, `D^-1/2 (A + I) D^-1/2`, where `D` holds the in-degrees of `A + I`.

    Args:
        edges: The edges of `A`.
        constant_degrees: Whether to stop the gradient through `D`.

    Returns:
        The normalized edges with self-loops, and the square roots of the degrees, of shape `(N,)`. These
        are an eigenvector of the normalized matrix, with eigenvalue 1.
    """
    edges = edges.add_edges(make_self_loops(edges))
    sqrt_degrees = tf.sqrt(_stop_gradient_if(constant_degrees, edges.compute_in_degrees()))
    divisors = tf.gather(sqrt_degrees, edges.target) * tf.gather(sqrt_degrees, edges.source)
    return edges._replace(weight=edges.weight / divisors), sqrt_degrees


def normalize_per_relation(edges: EdgeList, *, constant_degrees: bool = False) -> EdgeList:
    """Apply R-GCN's normalization: the weights into each node sum to 1 within each relation."""
    pair_keys, pair_of_edge = tf.unique(edges.relation * edges.num_targets + edges.target, tf.int64)
    degrees = tf.math.unsorted_segment_sum(edges.weight, pair_of_edge, count_rows(pair_keys))
    degrees = _stop_gradient_if(constant_degrees, degrees)
    return edges._replace(weight=tf.math.divide_no_nan(edges.weight, tf.gather(degrees, pair_of_edge)))


def normalize_across_relations(edges: EdgeList, *, constant_degrees: bool = False) -> EdgeList:
    """Scale the weights into each node to sum to 1, in equal parts for the relations that reach it."""
    edges = normalize_per_relation(edges, constant_degrees=constant_degrees)
    degrees = _stop_gradient_if(constant_degrees, edges.compute_in_degrees())
    return edges._replace(weight=tf.math.divide_no_nan(edges.weight, tf.gather(degrees, edges.target)))


def normalize_for_convolution(
    edges: EdgeList, num_relations: int | None, *, constant_degrees: bool = False
) -> EdgeList:
    """Apply the default preprocessing of GCN or R-GCN.

    Args:
        edges: The edges of the graph.
        num_relations: Number of relations for R-GCN, or `None` for GCN.
        constant_degrees: Whether to stop the gradient through the degrees.

    Returns:
        The normalized edges, with self-loops and, for R-GCN, inverse relations.
    """
    if not num_relations:
        return normalize_symmetric(edges, constant_degrees=constant_degrees)[0]
    edges = add_inverse_and_self_relations(edges, num_relations)
    return normalize_per_relation(edges, constant_degrees=constant_degrees)


def _stop_gradient_if(condition: bool, tensor: tf.Tensor) -> tf.Tensor:
    return tf.stop_gradient(tensor) if condition else tensor
