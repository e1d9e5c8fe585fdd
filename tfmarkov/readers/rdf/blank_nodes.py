"""Canonical ids for blank nodes by color refinement, so that their labels in a file do not matter."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.sparse import csgraph

from tfmarkov.readers.indexing import make_id_index
from tfmarkov.readers.raw_dataset import RawDataset

# Ties are broken for one node per round, then for one group per round, and finally for all nodes at once.
SINGLE_NODE_ROUNDS = 4
SINGLE_GROUP_ROUNDS = 16


class BlankEdges(NamedTuple):
    """The edges between blank nodes in both directions, with a hash of their predicate and direction."""

    nodes: np.ndarray
    neighbors: np.ndarray
    hashes: np.ndarray

    def select_rows(self, mask: np.ndarray) -> BlankEdges:
        """Return the edges for which `mask` is true."""
        return BlankEdges._make(column[mask] for column in self)


def name_blank_nodes(dataset: RawDataset) -> None:
    """Name each blank node after a hash of the triples of its component of blank nodes, and sort them."""
    blank_nodes = np.flatnonzero(pd.Series(dataset.ids, dtype=str).str.startswith("_:"))
    blank_count = len(blank_nodes)
    if not blank_count:
        return
    blank_index = np.full(dataset.num_nodes, -1)
    blank_index[blank_nodes] = np.arange(blank_count)
    is_incident = (blank_index[dataset.edges] >= 0).any(axis=1)
    subjects, objects = dataset.edges[is_incident].T
    predicate_hashes = _hash_strings(dataset.relations)[dataset.get_edge_types()[is_incident]]
    neighbors = np.concatenate([objects, subjects])
    edges = BlankEdges(
        blank_index[np.concatenate([subjects, objects])],
        blank_index[neighbors],
        np.concatenate([predicate_hashes, _mix_bits(predicate_hashes)]),
    )
    has_named_neighbor = (edges.nodes >= 0) & (edges.neighbors < 0)
    neighbor_hashes = (
        _hash_strings(dataset.ids[neighbors[has_named_neighbor]]) ^ edges.hashes[has_named_neighbor]
    )
    colors = _hash_multisets(edges.nodes[has_named_neighbor], neighbor_hashes, blank_count)

    is_nested = (blank_index[subjects] >= 0) & (blank_index[objects] >= 0)
    parents = blank_index[subjects[is_nested]]
    children = blank_index[objects[is_nested]]
    nesting = sp.csr_array((np.ones(len(children)), (parents, children)), (blank_count, blank_count))
    component_count, components = csgraph.connected_components(nesting, directed=False)
    # Depth distinguishes the cells of an RDF list in one step. Refinement would need one round per cell.
    roots = np.setdiff1d(np.arange(blank_count), children)
    depths = csgraph.dijkstra(nesting, indices=roots, unweighted=True, min_only=True)
    colors += _mix_bits(np.nan_to_num(depths, posinf=0).astype(np.uint64))

    # Labels only break ties between nodes that are otherwise indistinguishable.
    labels = np.zeros(blank_count, np.int64)
    if dataset.labels is not None:
        labels = np.unique(np.nan_to_num(dataset.labels[blank_nodes]), axis=0, return_inverse=True)[1].ravel()
    _break_ties(colors, components, edges.select_rows((edges.nodes >= 0) & (edges.neighbors >= 0)), labels)
    component_hashes = _hash_multisets(components, colors, component_count)
    labeled_hashes = _hash_multisets(components, colors + labels.astype(np.uint64), component_count)
    copy_ranks = _rank_within_groups(component_hashes, labeled_hashes)
    component_hashes = _mix_bits(
        component_hashes + _mix_bits(_mix_bits(_count_equal(component_hashes)) + copy_ranks)
    )
    hashes = _mix_bits(colors ^ component_hashes[components])

    ids = dataset.ids.to_numpy(copy=True)
    ids[blank_nodes] = [f"_:b{value:016x}" for value in hashes.tolist()]
    order = np.arange(dataset.num_nodes)
    order[blank_nodes] = blank_nodes[np.argsort(hashes)]
    dataset.ids = make_id_index(ids)
    dataset.select_nodes(order)


def _hash_strings(strings: ArrayLike) -> np.ndarray:
    return pd.util.hash_array(np.asarray(strings, object), categorize=False)


def _mix_bits(values: np.ndarray) -> np.ndarray:
    """Apply the finalizer of SplitMix64."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> 27)) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> 31)


def _hash_multisets(groups: np.ndarray, values: np.ndarray, group_count: int) -> np.ndarray:
    """Return a hash of each group's values that is independent of their order."""
    sums = np.zeros(group_count, np.uint64)
    np.add.at(sums, groups, _mix_bits(values))
    return sums


def _count_equal(keys: np.ndarray) -> np.ndarray:
    """Return how often each entry's value occurs in `keys`."""
    codes = pd.factorize(keys)[0]
    return np.bincount(codes)[codes].astype(np.uint64)


def _rank_within_groups(groups: np.ndarray, sort_keys: np.ndarray) -> np.ndarray:
    order = np.lexsort((sort_keys, groups))
    ranks = np.empty(len(groups), np.uint64)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _break_ties(colors: np.ndarray, components: np.ndarray, edges: BlankEdges, labels: np.ndarray) -> None:
    """Change `colors` in place until no two nodes of a component have the same color."""
    salts = _mix_bits(~_mix_bits(components.astype(np.uint64)))
    for round_index in range(SINGLE_GROUP_ROUNDS + 1):
        _refine_colors(colors, components, salts, edges)
        group_sizes = _count_equal(colors ^ salts)
        tied = np.flatnonzero(group_sizes > 1)
        if not len(tied):
            return
        if round_index < SINGLE_GROUP_ROUNDS:
            # The smallest group is nearest the root, where any order of its members gives the same graph.
            tied = tied[np.lexsort((colors[tied], group_sizes[tied], components[tied]))]
            first_in_component = tied[np.searchsorted(components[tied], components[tied])]
            tied = tied[colors[tied] == colors[first_in_component]]
        ranks = _rank_within_groups(colors[tied] ^ salts[tied], labels[tied])
        colors[tied] = _mix_bits(
            colors[tied] + (ranks.clip(max=1) if round_index < SINGLE_NODE_ROUNDS else ranks)
        )
        edges = edges.select_rows(np.isin(components[edges.nodes], components[tied]))


def _refine_colors(colors: np.ndarray, components: np.ndarray, salts: np.ndarray, edges: BlankEdges) -> None:
    """Hash the neighbors' colors into `colors`, in each component until its partition is stable."""
    while len(edges.nodes):
        codes, nodes = pd.factorize(edges.nodes)
        previous_sizes = _count_equal(colors[nodes] ^ salts[nodes])
        neighborhoods = _hash_multisets(codes, colors[edges.neighbors] ^ edges.hashes, len(nodes))
        colors[nodes] = _mix_bits(colors[nodes]) + neighborhoods
        split_nodes = nodes[_count_equal(colors[nodes] ^ salts[nodes]) != previous_sizes]
        edges = edges.select_rows(np.isin(components[edges.nodes], components[split_nodes]))
