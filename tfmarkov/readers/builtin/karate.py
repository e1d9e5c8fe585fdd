"""Zachary's karate club (1977), with the four clusters of greatest modularity as classes."""

import numpy as np

from tfmarkov.data import Graph, Split

LOUVAIN_SEED_COUNT = 20


def make_karate_graph() -> Graph:
    """Return the graph. The training nodes are the highest-degree member of each class."""
    import networkx as nx

    club = nx.karate_club_graph()
    partitions = (
        nx.community.louvain_communities(club, weight=None, seed=seed) for seed in range(LOUVAIN_SEED_COUNT)
    )
    best_partition = max(partitions, key=lambda parts: nx.community.modularity(club, parts, weight=None))
    clusters = sorted(best_partition, key=min)
    labels = np.empty(len(club), np.int64)
    for index, members in enumerate(clusters):
        labels[list(members)] = index
    train = sorted(max(sorted(members), key=club.degree) for members in clusters)
    return Graph(
        list(club.edges),
        labels=labels,
        classes=[str(index) for index in range(len(clusters))],
        splits=[Split(train, (), np.setdiff1d(list(club), train))],
    )
