"""Seeded synthetic knowledge graphs: heavy-tailed degrees, skewed relations, and a signal two hops away."""

import numpy as np

from tfmarkov import Graph, Split

AM_SIZES = {"num_nodes": 1_670_000, "num_triples": 6_000_000, "num_relations": 133}
NUM_CLASSES = 11
MARKERS_PER_CLASS = 5


def sample_power_law(rng: np.random.Generator, num_values: int, size: int, exponent: float) -> np.ndarray:
    """Return `size` integers below `num_values`. The k-th most probable has the weight `k ** -exponent`."""
    cumulative_weights = np.cumsum(np.arange(1, num_values + 1) ** -exponent)
    value_by_rank = rng.permutation(num_values)
    ranks = np.searchsorted(cumulative_weights, rng.random(size) * cumulative_weights[-1])
    return value_by_rank[ranks]


def make_knowledge_graph(
    num_nodes: int, num_triples: int, num_relations: int, num_labeled: int = 5000, seed: int = 0
) -> Graph:
    """Return a graph in which the class of a labeled node is determined by a node two hops away.

    Each labeled node has an edge to its own intermediate node, which has an edge to a marker node of the
    class. All other triples are noise over the same nodes and relations, so the one-hop neighborhood of a
    labeled node is independent of its class.

    Args:
        num_nodes: The number of nodes.
        num_triples: The number of edges, before repeated edges are merged.
        num_relations: The number of edge types.
        num_labeled: The number of labeled nodes. They come first, and are split 60/20/20.
        seed: The random seed.
    """
    rng = np.random.default_rng(seed)
    labeled_nodes = np.arange(num_labeled)
    intermediate_nodes = num_labeled + labeled_nodes
    labels = sample_power_law(rng, NUM_CLASSES, num_labeled, 0.5)
    marker_offsets = labels * MARKERS_PER_CLASS + rng.integers(MARKERS_PER_CLASS, size=num_labeled)
    marker_nodes = 2 * num_labeled + marker_offsets

    noise_count = num_triples - 2 * num_labeled
    noise_sources = sample_power_law(rng, num_nodes, noise_count, 0.5)
    noise_targets = sample_power_law(rng, num_nodes, noise_count, 0.9)
    noise_types = sample_power_law(rng, num_relations, noise_count, 1.0)

    sources = np.concatenate([labeled_nodes, intermediate_nodes, noise_sources])
    targets = np.concatenate([intermediate_nodes, marker_nodes, noise_targets])
    return Graph(
        np.stack([sources, targets], axis=1),
        edge_types=np.concatenate([np.repeat([0, 1], num_labeled), noise_types]),
        relations=[f"r{index}" for index in range(num_relations)],
        labels=np.concatenate([labels, np.full(num_nodes - num_labeled, -1)]),
        numeric_labels=False,
        splits=[Split(*np.split(labeled_nodes, [num_labeled * 6 // 10, num_labeled * 8 // 10]))],
    )
