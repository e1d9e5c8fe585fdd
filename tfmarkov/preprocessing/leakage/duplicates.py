"""Records that occur under several ids, and would leak a label from one part of a split to another."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from tfmarkov.preprocessing.leakage.scoring import MIN_CLASS_SKILL, MIN_EVIDENCE_BITS
from tfmarkov.readers.raw_dataset import RawDataset

MAX_COPIES = 5  # a record that more nodes have is a common value, not a duplicate
MIN_DISTINCT_SHARE = 0.2
MIN_NEIGHBOR_COUNT = 3  # for nodes that only their neighbors identify
MIN_NEIGHBORHOOD_DUPLICATE_SHARE = 0.2


def find_duplicate_representatives(dataset: RawDataset, nodes: np.ndarray) -> np.ndarray:
    """Return, for each of the labeled `nodes`, the position in `nodes` of the first copy of its record.

    Copies have equal features, or if features do not identify nodes, equal features and neighbors. They
    count only if their labels agree far more often than by chance.
    """
    positions = np.arange(len(nodes))
    hashes = _hash_features(dataset)[nodes]
    min_share = 0.0
    if len(np.unique(hashes)) < max(MIN_DISTINCT_SHARE * len(nodes), 2):
        neighborhood_hashes = _hash_neighborhoods(dataset)[nodes]
        hashes = np.where(neighborhood_hashes == 0, 0, hashes + neighborhood_hashes)
        min_share = MIN_NEIGHBORHOOD_DUPLICATE_SHARE
    _, first_positions, groups, sizes = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    is_copy = (hashes != 0) & (sizes[groups] <= MAX_COPIES) & (first_positions[groups] != positions)
    if is_copy.mean() <= min_share:
        return positions
    classes = np.unique(dataset.get_labels()[nodes], axis=0, return_inverse=True)[1].ravel()
    chance = (np.bincount(classes) / len(nodes))[classes[first_positions[groups]]][is_copy]
    agrees = (classes == classes[first_positions[groups]])[is_copy]
    is_accurate = (~agrees).sum() <= 2 * (1 - MIN_CLASS_SKILL) * (1 - chance).sum()
    if is_accurate and -np.log2(chance[agrees]).sum() >= MIN_EVIDENCE_BITS:
        return np.where(is_copy, first_positions[groups], positions)
    return positions


def _hash_features(dataset: RawDataset) -> np.ndarray:
    """Return a hash of each node's values, or 0 if it has none."""
    hashes = np.zeros(dataset.num_nodes, np.uint64)
    for index, column in enumerate(dataset.columns.values()):
        value_hashes = pd.util.hash_array(pd.factorize(column.values)[0] * len(dataset.columns) + index + 1)
        np.add.at(hashes, column.nodes, value_hashes)
    if dataset.features is not None:
        weights = np.random.default_rng(0).random(dataset.num_features)
        # The sparse product sums equal rows in the same order, so their projections are equal.
        hashes += (sp.csr_array(dataset.features) @ weights).view(np.uint64)
    return hashes


def _hash_neighborhoods(dataset: RawDataset) -> np.ndarray:
    """Return a hash of each node's neighbors, or 0 if it has fewer than `MIN_NEIGHBOR_COUNT`."""
    hashes = np.zeros(dataset.num_nodes, np.uint64)
    neighbor_hashes = pd.util.hash_array(np.arange(1, dataset.num_nodes + 1))
    np.add.at(hashes, dataset.edges.ravel(), neighbor_hashes[dataset.edges[:, ::-1].ravel()])
    hashes[np.bincount(dataset.edges.ravel(), minlength=dataset.num_nodes) < MIN_NEIGHBOR_COUNT] = 0
    return hashes
