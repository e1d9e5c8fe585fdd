"""The properties of a graph that default settings depend on. None of them reads a test label."""

import functools

import numpy as np

from tfmarkov.data.arrays import has_low_density
from tfmarkov.data.graph import Graph
from tfmarkov.data.labels import to_multi_hot

MIN_HOMOPHILY_EDGES = 20
LARGE_TRAINING_SET_SIZE = 500


class GraphStatistics:
    """Statistics of `graph`, each computed on first use."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    @property
    def training_nodes(self) -> np.ndarray:
        """The training nodes of the first split, or all labeled nodes if there is no split."""
        return self.graph.split.train if self.graph.splits else self.graph.labeled_nodes

    @property
    def visible_nodes(self) -> np.ndarray:
        """The nodes whose labels may inform a setting: those of the training and validation parts."""
        if not self.graph.splits:
            return self.graph.labeled_nodes
        return np.concatenate([self.graph.split.train, self.graph.split.validation])

    @functools.cached_property
    def has_sparse_features(self) -> bool:
        """Whether the graph has features that are multiplied as a sparse matrix."""
        return self.graph.features is not None and has_low_density(self.graph.features)

    @functools.cached_property
    def homophily(self) -> float | None:
        """The assortativity of the labels along edges: 1 if neighbors always agree, and 0 at chance.

        For classes it is the adjusted homophily of Platonov et al. (2023), and for numbers the Pearson
        correlation between endpoints. It is `None` if too few edges join `visible_nodes`.
        """
        graph = self.graph
        is_visible = np.zeros(graph.num_nodes, bool)
        is_visible[self.visible_nodes] = True
        edges = graph.edges[is_visible[graph.edges].all(axis=1) & (graph.edges[:, 0] != graph.edges[:, 1])]
        if len(edges) < MIN_HOMOPHILY_EDGES:
            return None
        endpoint_labels = graph.get_labels()[edges.T]
        if graph.numeric_labels:
            source, target = (endpoint_labels - endpoint_labels.mean())[:, :, None]
        else:
            source, target = (
                to_multi_hot(labels, len(graph.classes)).astype(np.int8) for labels in endpoint_labels
            )
        observed = (source * target).sum(axis=1).mean()
        chance = np.square((source + target).mean(axis=0) / 2).sum()
        maximum = (np.square(source) + np.square(target)).sum(axis=1).mean() / 2
        return float((observed - chance) / (maximum - chance)) if maximum > chance else None

    @functools.cached_property
    def has_labeled_neighbors(self) -> bool:
        """Whether the training set is large, and most other nodes have a neighbor in it."""
        is_training = np.zeros(self.graph.num_nodes, bool)
        is_training[self.training_nodes] = True
        if is_training.sum() < LARGE_TRAINING_SET_SIZE or is_training.all():
            return False
        has_training_neighbor = (self.graph.adjacency() @ is_training) > 0
        return bool(has_training_neighbor[~is_training].mean() > 0.5)

    def compute_receptive_share(self, depth: int) -> float:
        """Return the share of edge endpoints that lie within `depth - 1` hops of a labeled node."""
        edges = self.graph.edges
        is_reached = np.zeros(self.graph.num_nodes, bool)
        is_reached[self.graph.labeled_nodes] = True
        for _ in range(depth - 1):
            is_reached[edges[is_reached[edges].any(axis=1)]] = True
        return float(is_reached[edges].sum() / max(edges.size, 1))
