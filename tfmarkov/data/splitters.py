"""Seeded, stratified splits of labeled nodes or examples."""

import numpy as np

from tfmarkov.data.graph import Graph
from tfmarkov.data.split import Split
from tfmarkov.errors import InputError

# Assigning the members of a stratum to parts in this cycle gives a 60/20/20 split, and fills
# all three parts from three members on.
PART_CYCLE = np.array([0, 2, 1, 0, 0])
NUMERIC_STRATUM_SIZE = 4 * len(PART_CYCLE)


def make_folds(graph: Graph, k: int = 5, seed: int = 0) -> tuple[Split, ...]:
    """Return `k` stratified cross-validation folds of the training and validation nodes of `graph.split`.

    Args:
        graph: A `Graph` with labels and a split.
        k: The number of folds.
        seed: The seed of the assignment to folds.

    Returns:
        `k` splits of node indices, for `graph.replace(splits=...)`. Each keeps the original test nodes.

    Raises:
        InputError: If `k` is below 2 or above the number of nodes.
    """
    return split_into_folds(graph.split, graph.get_labels(), k, seed)


def split_into_folds(split: Split, labels: np.ndarray, k: int, seed: int) -> tuple[Split, ...]:
    """Return `k` stratified folds of the training and validation parts of `split`, which index `labels`."""
    members = np.union1d(split.train, split.validation)
    if not 2 <= k <= len(members):
        raise InputError(
            f"`k` must be from 2 to the number of labeled nodes, {len(members)}. Received: k={k}."
        )
    fold = assign_folds(labels[members], k, seed)
    return tuple(
        Split(members[fold != index], members[fold == index], split.test, borrowed=True) for index in range(k)
    )


def assign_folds(labels: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Return one of `k` stratified folds for each row of `labels`. Float labels are numbers."""
    fold = np.empty(len(labels), np.int64)
    fold[_shuffle_within_strata(_compute_strata(labels), seed)] = np.arange(len(labels)) % k
    return fold


def assign_stratified_parts(labels: np.ndarray, seed: int) -> np.ndarray:
    """Return 0 (train), 1 (validation) or 2 (test) for each row of `labels`. Float labels are numbers."""
    strata = _compute_strata(labels)
    order = _shuffle_within_strata(strata, seed)
    rank_in_stratum = np.arange(len(order)) - np.searchsorted(strata[order], strata[order])
    parts = np.empty(len(order), np.int64)
    parts[order] = PART_CYCLE[rank_in_stratum % len(PART_CYCLE)]
    return parts


def make_split(parts: np.ndarray, borrowed: bool = False) -> Split:
    """Return the split in which index i is in part `parts[i]`: 0, 1, 2, or -1 for none."""
    train, validation, test = (np.flatnonzero(parts == part) for part in range(3))
    return Split(train, validation, test, borrowed)


def _compute_strata(labels: np.ndarray) -> np.ndarray:
    """Return the class of each row, its rarest class (-1 for none), or the quantile bin of its number."""
    if labels.ndim == 2:
        class_sizes = np.where(labels > 0, labels.sum(axis=0), np.inf)
        return np.where(labels.any(axis=1), class_sizes.argmin(axis=1), -1)
    if labels.dtype.kind == "f":
        return np.argsort(np.argsort(labels, kind="stable")) // NUMERIC_STRATUM_SIZE
    return labels


def _shuffle_within_strata(strata: np.ndarray, seed: int) -> np.ndarray:
    """Return the permutation that sorts by stratum, in random order within each."""
    return np.lexsort((np.random.default_rng(seed).random(len(strata)), strata))
