"""Paths from the labeled nodes that end in a node that stands for their class."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import scipy.sparse as sp

from tfmarkov.data.labels import to_multi_hot
from tfmarkov.preprocessing.leakage.scoring import MIN_CLASS_SKILL, MIN_EVIDENCE_BITS
from tfmarkov.preprocessing.removal import get_node_removal_name
from tfmarkov.readers.indexing import iterate_groups
from tfmarkov.readers.raw_dataset import RawDataset
from tfmarkov.readers.rdf.terms import get_lexical_forms

MAX_PATH_LENGTH = 4
MIN_PATH_COVERAGE = 0.85  # the share of training nodes that paths of two or more edges must reach
MIN_HUB_RECALL = 0.95
MIN_HUB_PRECISION = 0.9
MAX_HUBS_PER_CLASS = 2


def find_class_paths(dataset: RawDataset) -> list[str]:
    """Return the last relation of each path that leads training nodes to the node of their own class.

    A class node is an unlabeled node that is named after a class, or a hub of exactly one class. If the
    relation is the only one, or also links labeled nodes, the result names the class nodes instead.
    """
    if dataset.numeric_labels or len(dataset.find_labeled_nodes()) == dataset.num_nodes:
        return []
    train = dataset.splits[0].train
    indicators = to_multi_hot(dataset.get_labels()[train], len(dataset.classes))
    is_unlabeled = np.ones(dataset.num_nodes, bool)
    is_unlabeled[dataset.find_labeled_nodes()] = False
    adjacency = _build_adjacency(dataset.edges, dataset.num_nodes)
    node_classes = _find_hub_classes(dataset, adjacency, indicators, is_unlabeled)
    node_classes = np.where(node_classes >= 0, node_classes, _find_named_classes(dataset))
    class_nodes = np.flatnonzero(is_unlabeled & (node_classes >= 0))
    if not len(class_nodes):
        return []
    shape = (dataset.num_nodes, len(dataset.classes))
    origins = sp.csr_array((np.ones(len(class_nodes)), (class_nodes, node_classes[class_nodes])), shape)

    # A path does not pass through a labeled node or another class node.
    is_intermediate = is_unlabeled & (node_classes < 0)
    incident_edges = np.flatnonzero(np.isin(dataset.edges, class_nodes).any(axis=1))
    names: list[str] = []
    for relation, indices in iterate_groups(dataset.get_edge_types()[incident_edges]):
        first_hop = _build_adjacency(dataset.edges[incident_edges[indices]], dataset.num_nodes) @ origins
        for length, path_counts in enumerate(_iterate_path_counts(first_hop, adjacency, is_intermediate), 1):
            if _leads_to_own_class(path_counts[train], indicators, MIN_PATH_COVERAGE if length > 1 else 0):
                links_labeled_nodes = (
                    (~is_unlabeled[dataset.edges[dataset.get_edge_types() == relation]]).all(axis=1).any()
                )
                if len(dataset.relations) <= 1 or links_labeled_nodes:
                    names += map(get_node_removal_name, dataset.ids[class_nodes])
                else:
                    names.append(dataset.relations[relation])
                break
    return list(dict.fromkeys(names))


def _build_adjacency(edges: np.ndarray, num_nodes: int) -> sp.csr_array:
    matrix = sp.csr_array((np.ones(len(edges), np.float32), tuple(edges.T)), (num_nodes, num_nodes))
    return sp.csr_array(matrix + matrix.T).sign()


def _find_named_classes(dataset: RawDataset) -> np.ndarray:
    """Return the class that each node is named after, or -1. Numbers and booleans are not names."""

    def get_local_names(names: pd.Series) -> pd.Series:
        is_literal = names.str.startswith('"')
        local_names = names.str.replace(r"^.*[#/:]", "", regex=True)
        return local_names.mask(is_literal, get_lexical_forms(names[is_literal])).str.lower()

    class_names = get_local_names(pd.Series(dataset.classes, dtype=str))
    class_names = class_names[~class_names.str.fullmatch(r"[-\d.]*|true|false")].drop_duplicates(keep=False)
    if class_names.empty:
        return np.full(dataset.num_nodes, -1)
    positions = pd.Index(class_names).get_indexer(get_local_names(pd.Series(dataset.ids, dtype=str)))
    return np.append(class_names.index, -1)[positions]


def _find_hub_classes(
    dataset: RawDataset, adjacency: sp.csr_array, indicators: np.ndarray, is_unlabeled: np.ndarray
) -> np.ndarray:
    """Return the class of each hub, or -1. A hub is linked to all training nodes of one class and no others.

    The link is an edge, or two edges through a node that belongs to a single labeled node.
    """
    direct_links = adjacency[dataset.splits[0].train]
    private_nodes = np.flatnonzero(is_unlabeled & (adjacency @ ~is_unlabeled == 1))
    private_links = sp.csr_array(direct_links[:, private_nodes] @ adjacency[private_nodes])
    links = (direct_links + private_links).sign()
    pairs = sp.coo_array(links.T @ sp.csr_array(indicators, dtype=np.float32))
    class_sizes = indicators.sum(axis=0)
    is_hub = (
        is_unlabeled[pairs.row]
        & (pairs.data >= MIN_HUB_RECALL * class_sizes[pairs.col])
        & (pairs.data >= MIN_HUB_PRECISION * links.sum(axis=0)[pairs.row])
        & (
            links.sum(axis=0)[pairs.row] - pairs.data
            <= (1 - MIN_HUB_RECALL) * (len(indicators) - class_sizes[pairs.col])
        )
    )
    is_hub[is_hub] = [not node_id.startswith('"') for node_id in dataset.ids[pairs.row[is_hub]]]
    hubs = pairs.row[is_hub]
    hub_counts = np.bincount(pairs.col[is_hub], minlength=len(class_sizes))[class_sizes > 0]
    node_classes = np.full(dataset.num_nodes, -1)
    has_hub_per_class = hub_counts.max() <= MAX_HUBS_PER_CLASS and (hub_counts > 0).mean() > 0.5
    # If the hubs are the only neighbors of the labeled nodes, they are the graph and not an addition to it.
    if has_hub_per_class and direct_links[:, hubs].nnz < MIN_HUB_RECALL * direct_links.nnz:
        node_classes[hubs] = pairs.col[is_hub]
    return node_classes


def _iterate_path_counts(
    path_counts: sp.csr_array, adjacency: sp.csr_array, is_intermediate: np.ndarray
) -> Iterator[sp.csr_array]:
    """Yield the `(N, C)` weights of the paths from each node to each class, for each path length."""
    is_unvisited = is_intermediate.copy()
    for _ in range(MAX_PATH_LENGTH):
        yield path_counts
        totals = path_counts.sum(axis=1)
        is_frontier = is_unvisited & (totals > 0)
        if not is_frontier.any():
            return
        is_unvisited &= ~is_frontier
        path_counts = adjacency @ (sp.diags_array(is_frontier / totals.clip(1e-30)) @ path_counts)


def _leads_to_own_class(path_counts: sp.csr_array, indicators: np.ndarray, min_coverage: float) -> bool:
    """Return whether the class with most paths to a reached row is almost always a class of that row."""
    rows = np.flatnonzero(path_counts.sum(axis=1) > 0)
    if len(rows) < max(min_coverage * len(indicators), 1):
        return False
    predictions = path_counts[rows].argmax(axis=1)
    chance = indicators.mean(axis=0)[predictions]
    is_correct = indicators[rows, predictions]
    is_accurate = (~is_correct).sum() <= (1 - MIN_CLASS_SKILL) * (1 - chance).sum()
    is_exact = is_correct.all() and len(rows) == len(indicators) > len(np.unique(predictions)) + 1 > 2
    return bool(is_exact or (is_accurate and -np.log2(chance[is_correct]).sum() >= MIN_EVIDENCE_BITS))
