"""Generating, completing and inheriting the split of the labeled nodes."""

import numpy as np

from tfmarkov.data import Graph, Split
from tfmarkov.data.labels import count_class_sizes
from tfmarkov.data.link_splitter import (
    MAX_HELD_OUT_PAIRS,
    TEST,
    TRAIN,
    VALIDATION,
    VALIDATION_SHARE,
    DatedPairs,
)
from tfmarkov.data.links import compute_pair_keys
from tfmarkov.data.split import PART_NAMES
from tfmarkov.data.splitters import assign_stratified_parts, make_split, split_into_folds
from tfmarkov.errors import InputError
from tfmarkov.preprocessing.leakage import find_duplicate_representatives
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.raw_dataset import RawDataset

FOLD_COUNT = 5
MAX_TRAINING_SHARE = 0.85  # a generated split exceeds it if most classes have one node


def split_nodes(dataset: RawDataset, seed: int, context: ReadContext) -> None:
    """Set `dataset.splits`: inherit those of `context.like`, complete the given ones, or generate one."""
    if context.like is not None and any(get_ids_by_part(context.like).values()):
        _inherit_splits(dataset, context.like, seed, context)
        return
    nodes = dataset.find_labeled_nodes()
    labels = dataset.get_labels()
    if labels.ndim == 1 and len(np.unique(labels[nodes])) < 2:
        label = labels[nodes[0]].item() if dataset.numeric_labels else dataset.classes[labels[nodes[0]]]
        raise InputError(f"Every labeled node has the label {label!r}. Add a second class or value.")
    if seed and dataset.splits and len(dataset.splits[0].validation):
        context.notes.append(
            "The split of the nodes is given, so `split_seed` applies only to a split of links."
        )
    if not dataset.splits:
        parts = np.full(dataset.num_nodes, -1)
        _assign_new_parts(dataset, parts, seed, context)
        dataset.splits = [make_split(parts)]
        if len(dataset.splits[0].train) > MAX_TRAINING_SHARE * len(nodes):
            raise InputError(
                f"The {len(nodes):,} labeled nodes are too few to split into {len(dataset.classes):,} "
                "classes with test nodes. Check --label-column, merge classes, or give a --split-column."
            )
    split = dataset.splits[0]
    if not len(split.train):
        raise InputError("No labeled node is in the training split. Mark some of them 'train'.")

    can_make_folds = len(split.train) >= FOLD_COUNT
    if not dataset.numeric_labels:
        training_sizes = count_class_sizes(labels[split.train], len(dataset.classes))
        can_make_folds &= training_sizes.max() > 1
        is_untrained = (count_class_sizes(labels[nodes], len(dataset.classes)) > 0) & (training_sizes == 0)
        if is_untrained.any():
            names = ", ".join(repr(dataset.classes[index]) for index in np.flatnonzero(is_untrained)[:10])
            context.notes.append(f"No training node has the class {names}.")
    if len(dataset.splits) == 1 and not len(split.validation) and can_make_folds:
        dataset.splits = split_into_folds(split, labels, FOLD_COUNT, seed)


def get_ids_by_part(graph: Graph, split_index: int = 0) -> dict[str, list[str]]:
    """Return the ids in each part of a split, including those that only earlier graphs had labels for."""
    split = graph.splits[split_index] if graph.splits else Split(())
    absent_ids = graph.source.get("absent", {})
    return {
        name: [*graph.ids[nodes], *absent_ids.get(name, ())]
        for name, nodes in zip(PART_NAMES, split.get_parts(), strict=True)
    }


def complete_link_split(dataset: RawDataset, seed: int) -> None:
    """If a given split of the links has no validation part, take the latest or random training pairs."""
    parts = dataset.edge_parts
    if parts is None or (parts == VALIDATION).any():
        return
    links = np.insert(dataset.edges, 1, 0, axis=1)
    training_rows = np.flatnonzero(parts == TRAIN)
    if history := dataset.get_history():
        pairs = DatedPairs(links[training_rows], history.get_microseconds()[training_rows], dataset.num_nodes)
        if pairs.has_distinct_times and len(pairs.candidates) > 1:
            dataset.edge_parts = parts.copy()
            dataset.edge_parts[training_rows] = pairs.assign_rows(pairs.select_latest(seed, test_share=0))
            return
    pair_keys = compute_pair_keys(links, dataset.num_nodes)
    candidates = np.random.default_rng(seed).permutation(training_rows)
    count = min(max(round(VALIDATION_SHARE * len(candidates)), 1), MAX_HELD_OUT_PAIRS)
    is_validation = (parts == TRAIN) & np.isin(pair_keys, pair_keys[candidates[-count:]])
    dataset.edge_parts = np.where(is_validation, VALIDATION, parts)


def _assign_new_parts(dataset: RawDataset, parts: np.ndarray, seed: int, context: ReadContext) -> None:
    """Fill in `parts` for the labeled nodes that have -1. All copies of a record get the same part."""
    nodes = dataset.find_labeled_nodes()
    nodes = nodes[np.argsort(parts[nodes] < 0, kind="stable")]  # a copy that has a part comes first
    representatives = nodes[find_duplicate_representatives(dataset, nodes)]
    is_copy = representatives != nodes
    context.duplicates = dict(
        zip(dataset.ids[nodes[is_copy]], dataset.ids[representatives[is_copy]], strict=True)
    )
    is_new = parts[nodes] < 0
    originals = nodes[is_new & (representatives == nodes)]
    parts[originals] = assign_stratified_parts(dataset.get_labels()[originals], seed)
    parts[nodes[is_new]] = parts[representatives[is_new]]
    if copy_count := is_new.sum() - len(originals):
        context.notes.append(
            f"{copy_count:,} labeled nodes duplicate another node, and are in the same part of the split."
        )


def _inherit_splits(dataset: RawDataset, like: Graph, seed: int, context: ReadContext) -> None:
    """Keep each id in the part that it had in `like`, and split only the other labeled nodes."""
    nodes = dataset.find_labeled_nodes()
    inherited = [_get_inherited_parts(dataset, like, index) for index in range(max(len(like.splits), 1))]
    new_parts = np.full(dataset.num_nodes, -1)
    if dataset.splits:
        for part, members in enumerate(dataset.splits[0].get_parts()):
            new_parts[members] = part
        is_moved = (new_parts == TRAIN) & (inherited[0] == TEST) | (new_parts == TEST) & (
            inherited[0] == TRAIN
        )
        if is_moved.any():
            context.notes.append(f"{is_moved.sum()} ids keep their earlier split, not the one given now.")
    else:
        new_parts = inherited[0].copy()
        _assign_new_parts(dataset, new_parts, seed, context)
    is_labeled = np.isin(np.arange(dataset.num_nodes), nodes)
    has_new_validation = (new_parts[inherited[0] < 0] == VALIDATION).any()
    borrowed = bool(like.splits) and like.split.borrowed and not has_new_validation
    dataset.splits = [
        make_split(np.where(is_labeled, np.where(parts < 0, new_parts, parts), -1), borrowed)
        for parts in inherited
    ]


def _get_inherited_parts(dataset: RawDataset, like: Graph, split_index: int) -> np.ndarray:
    parts = np.full(dataset.num_nodes, -1)
    for part, ids in enumerate(get_ids_by_part(like, split_index).values()):
        nodes = dataset.get_node_indices(ids)
        parts[nodes[nodes >= 0]] = part
    return parts
