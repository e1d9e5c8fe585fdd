"""Tests of whether two parts of a split are random samples of the same nodes. They read no label.

Parts that are divided by time or by region are not, and random folds then overstate a model's score.
"""

import numpy as np
import scipy.sparse as sp

from tfmarkov.data.graph import Graph

Z_SCORE = 4.0
MAX_COMPARED_NODES = 20_000
MIN_FEATURE_SHIFT = 0.5  # of a column's mean, in standard deviations


def estimate_coverage_ratio(graph: Graph, known: np.ndarray, others: np.ndarray) -> float:
    """Return an upper confidence bound on how close `others` are to `known`, relative to `known` themselves.

    A node's coverage is the share of its random walks of one and two steps that end at another known node.
    """
    adjacency = graph.adjacency()
    adjacency = adjacency + adjacency.T
    transitions = sp.diags_array(1 / np.maximum(adjacency.sum(axis=1), 1e-30)) @ adjacency
    is_known = np.isin(np.arange(graph.num_nodes), known)
    one_step = transitions @ is_known
    returns = transitions.diagonal() + transitions.multiply(transitions.T).sum(axis=1)
    coverage = one_step + transitions @ one_step - returns * is_known
    if not len(others) or coverage[known].mean() < 1e-4:
        return np.inf
    margin = Z_SCORE * coverage[known].std() * np.sqrt(1 / len(known) + 1 / len(others))
    return float((coverage[others].mean() + margin) / coverage[known].mean())


def has_feature_shift(graph: Graph, first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether the mean of a feature differs between two sets of nodes by `MIN_FEATURE_SHIFT`."""
    if graph.features is None:
        return False
    first, second = (nodes[:: 1 + len(nodes) // MAX_COMPARED_NODES] for nodes in (first, second))

    def compute_moments(nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = graph.features[nodes].astype(np.float64)  # type: ignore[index]
        return rows.mean(axis=0), (rows * rows).mean(axis=0)

    mean, mean_square = compute_moments(np.concatenate([first, second]))
    deviations = np.sqrt(np.maximum(mean_square - mean**2, 1e-12 * mean_square))
    limit = MIN_FEATURE_SHIFT + Z_SCORE * np.sqrt(1 / len(first) + 1 / len(second))
    return bool((np.abs(compute_moments(first)[0] - compute_moments(second)[0]) > limit * deviations).any())
