"""Columns and relations of the labeled nodes that predict the training labels almost perfectly."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from tfmarkov.data.labels import to_multi_hot
from tfmarkov.preprocessing.columns.encoding import get_array_column_name
from tfmarkov.preprocessing.columns.registry import select_encoder
from tfmarkov.preprocessing.leakage.scoring import (
    MIN_CLASS_SKILL,
    MIN_EVIDENCE_BITS,
    MIN_NUMBER_SKILL,
    Score,
    score_codes,
    score_numbers,
    score_regression,
)
from tfmarkov.readers.indexing import iterate_groups
from tfmarkov.readers.raw_dataset import RawDataset

MAX_TRAINING_NODES = 20_000
MIN_COVERAGE = 0.5  # the share of training nodes that an attribute with many values must predict
MAX_CODES_PER_CLASS = 2  # an attribute with so few values is a copy of the label, whatever its coverage
MIN_MARKER_PRECISION = 0.9
MIN_NEIGHBOR_SKILL = 0.3


class Attribute(NamedTuple):
    """The values of a column, or the neighbors through one end of a relation, for some rows.

    Attributes:
        name: The name of the column or relation.
        rows: The row of each value. A row can have any number of values.
        values: Numbers if the dtype is floating, and otherwise integer codes, or -1 for an opaque value.
        is_relation: Whether the codes are node indices.
    """

    name: str
    rows: np.ndarray
    values: np.ndarray
    is_relation: bool = False


def find_leaking_attributes(
    dataset: RawDataset, categorical: tuple[str, ...], include_relations: bool
) -> list[str]:
    """Return the names of the columns and relations that leak the labels.

    A relation to nodes whose own attributes predict the label is not a leak.
    """
    nodes = dataset.splits[0].train
    if len(nodes) > MAX_TRAINING_NODES:
        nodes = np.sort(np.random.default_rng(0).choice(nodes, MAX_TRAINING_NODES, replace=False))
    labels = dataset.get_labels()[nodes]
    attributes = [
        *_iterate_columns(dataset, nodes, categorical),
        *_iterate_array_columns(dataset, nodes, labels),
    ]
    if include_relations:
        attributes += _iterate_relations(dataset, nodes)
    test = LeakTest(labels, dataset.numeric_labels, len(attributes))
    return find_leaks(
        attributes,
        test,
        lambda attribute: (
            attribute.is_relation and _has_predictive_neighbors(dataset, attribute, test, categorical)
        ),
    )


def find_leaks(
    attributes: Sequence[Attribute], test: LeakTest, is_exempt: Callable[[Attribute], bool] = lambda _: False
) -> list[str]:
    """Return the names of the `attributes` that leak. One that `is_exempt` may predict by its values."""
    leaks = set()
    flagged_classes = {}
    for attribute in attributes:
        if test.is_presence_leak(attribute):
            leaks.add(attribute.name)
        elif test.is_value_leak(attribute):
            if not is_exempt(attribute):
                leaks.add(attribute.name)
        elif not attribute.is_relation and (flagged := test.find_flagged_class(attribute)) is not None:
            flagged_classes[attribute.name] = flagged
    # Flags such as is_a and is_b are a leak if together they determine the class.
    if test.is_multi_label or len(set(flagged_classes.values())) >= test.class_count - 1:
        leaks.update(flagged_classes)
    return sorted(leaks)


class LeakTest:
    """Tests attributes against the labels of the rows.

    Args:
        labels: The label of each row.
        is_numeric: Whether `labels` are regression targets.
        attribute_count: The number of attributes that are tested, which raises the evidence required.
    """

    def __init__(self, labels: np.ndarray, is_numeric: bool, attribute_count: int) -> None:
        self.labels = labels
        self.is_numeric = is_numeric
        self.is_multi_label = labels.ndim == 2
        self.min_bits = MIN_EVIDENCE_BITS + np.log2(max(attribute_count, 1)) / 2
        # With several labels per row, each distinct set of labels is a class.
        self.classes = np.unique(labels, axis=0, return_inverse=True)[1].ravel()
        self.class_count = self.classes.max() + 1
        if self.is_multi_label:
            self.indicators = sp.csc_array(labels, dtype=np.float64)
        else:
            self.indicators = sp.csc_array((np.ones(len(labels)), (np.arange(len(labels)), self.classes)))

    def is_presence_leak(self, attribute: Attribute) -> bool:
        """Return whether having any value at all identifies a class, or a range of numeric labels."""
        is_present = np.zeros(len(self.labels), np.int64)
        is_present[attribute.rows] = 1
        if is_present.all():
            return False
        if self.is_numeric:
            return self._is_convincing(score_numbers(self.labels, is_present))
        return self._find_matching_class(is_present) is not None

    def is_value_leak(self, attribute: Attribute) -> bool:
        """Return whether the values predict the labels of the rows that have a value."""
        rows, values = self.reduce_to_one_value(attribute)
        if len(rows) < 3:
            return False
        distinct, codes = np.unique(values, return_inverse=True)
        is_number = values.dtype.kind == "f"
        if self.is_numeric:
            if 1 < len(distinct) <= len(rows) / 2 and self._is_convincing(
                score_numbers(self.labels[rows], codes)
            ):
                return True  # the attribute was cut from the label
            score = score_regression(values, self.labels[rows]) if is_number else Score()
            return self._is_convincing(score, MIN_NUMBER_SKILL)
        classes = self.classes[rows]
        if is_number and self._is_convincing(score_numbers(values, classes)):
            return True
        score = score_codes(codes, classes)
        class_count = len(np.unique(classes))
        if len(distinct) > MAX_CODES_PER_CLASS * class_count:
            return self._is_convincing(score) and score.row_count >= MIN_COVERAGE * len(self.labels)
        # An exact copy of the label is a leak even in a graph that is too small for statistical evidence.
        is_bijection = len(distinct) == class_count == len(np.unique(codes * self.class_count + classes))
        is_copy = is_bijection and 1 < class_count <= len(rows) - 2 and len(rows) == len(self.labels)
        return is_copy or self._is_convincing(score)

    def find_flagged_class(self, attribute: Attribute) -> int | None:
        """Return the class that an attribute with two values identifies, if there is one."""
        if self.is_numeric or not len(attribute.values):
            return None
        is_maximum = attribute.values == attribute.values.max()
        if not (is_maximum | (attribute.values == attribute.values.min())).all():
            return None
        flags = np.zeros(len(self.labels), np.int64)
        flags[attribute.rows[is_maximum]] = 1
        return self._find_matching_class(flags)

    def reduce_to_one_value(self, attribute: Attribute) -> tuple[np.ndarray, np.ndarray]:
        """Return the distinct rows of `attribute` and one value for each.

        Of several numbers it is the mean. Of several codes, such as words, it is the most frequent one
        that significantly marks a class, or with several labels per row, the set of such codes.
        """
        is_transparent = (attribute.values >= 0) | (attribute.values.dtype.kind == "f")
        values = attribute.values[is_transparent]
        rows, row_indices = np.unique(attribute.rows[is_transparent], return_inverse=True)
        if len(rows) == len(values):
            return attribute.rows[is_transparent], values
        if values.dtype.kind == "f":
            return rows, np.bincount(row_indices, values) / np.bincount(row_indices)
        codes = pd.factorize(values)[0]
        tokens = sp.csr_array((np.ones(len(codes)), (row_indices, codes))).sign()
        supports = tokens.sum(axis=0)
        pairs = sp.coo_array(tokens.T @ self.indicators.tocsr()[rows])
        class_shares = self.indicators.mean(axis=0)[pairs.col]
        is_precise = pairs.data >= MIN_MARKER_PRECISION * supports[pairs.row]
        surprise_bits = -np.log2(class_shares) * (2 * pairs.data - supports[pairs.row])
        is_marker = is_precise & (surprise_bits >= np.log2(len(supports)) + 1)
        priorities = np.zeros(len(supports), np.int64)
        priorities[pairs.row[is_marker]] = (supports * len(supports) + np.arange(len(supports)))[
            pairs.row[is_marker]
        ]
        marked = tokens @ sp.diags_array(priorities, dtype=np.float64)
        if self.is_multi_label:
            return rows, pd.factorize(marked.power(0.5).sum(axis=1).round(6))[0]
        return rows, marked.max(axis=1).toarray().astype(np.int64)

    def _find_matching_class(self, flags: np.ndarray) -> int | None:
        """Return the class whose members are, almost perfectly, the rows with a flag or those without."""
        mismatch_counts = flags.sum() + self.indicators.sum(axis=0) - 2 * (flags @ self.indicators)
        best = int(np.minimum(mismatch_counts, len(flags) - mismatch_counts).argmin())
        is_member = self.indicators[:, [best]].toarray().ravel().astype(np.int64)
        return best if self._is_convincing(score_codes(flags, is_member)) else None

    def _is_convincing(self, score: Score, min_skill: float = MIN_CLASS_SKILL) -> bool:
        return bool(score.skill >= min_skill and score.evidence_bits >= self.min_bits)


def _iterate_columns(
    dataset: RawDataset, nodes: np.ndarray, categorical: tuple[str, ...]
) -> Iterator[Attribute]:
    """Yield the columns of `nodes`, whose positions in `nodes` are the rows."""
    node_rows = _map_nodes_to_rows(dataset, nodes)
    for name, column in dataset.columns.items():
        if (node_rows[column.nodes] >= 0).any():
            parsed = select_encoder(name, column, name in categorical).parse_column(column)
            is_selected = node_rows[parsed.nodes] >= 0
            values = parsed.values[is_selected]
            numbers = values.to_numpy() if values.dtype.kind == "f" else pd.factorize(values, sort=True)[0]
            yield Attribute(name, node_rows[parsed.nodes[is_selected]], numbers)


def _iterate_array_columns(dataset: RawDataset, nodes: np.ndarray, labels: np.ndarray) -> Iterator[Attribute]:
    """Yield the columns of a feature array, except those that are too often zero to identify any class."""
    if dataset.features is None:
        return
    matrix = sp.csc_array(dataset.features[nodes])
    if dataset.numeric_labels:
        is_candidate = np.diff(matrix.indptr) >= MIN_COVERAGE * len(nodes)
    else:
        indicators = sp.csr_array(to_multi_hot(labels, len(dataset.classes)), dtype=np.float64)
        recalls = (matrix != 0).T @ indicators @ sp.diags_array(1 / indicators.sum(axis=0).clip(1))
        is_candidate = recalls.max(axis=1).toarray() >= MIN_MARKER_PRECISION
    for index in np.flatnonzero(is_candidate).tolist():
        values = matrix[:, [index]].toarray().ravel().astype(np.float64)
        yield Attribute(get_array_column_name(index), np.arange(len(nodes)), values)


def _iterate_relations(dataset: RawDataset, nodes: np.ndarray) -> Iterator[Attribute]:
    """Yield each relation from each end. A neighbor that is a peer of the rows is opaque: it is homophily."""
    node_rows = _map_nodes_to_rows(dataset, nodes)
    labeled_nodes = dataset.find_labeled_nodes()
    is_incident = (node_rows[dataset.edges] >= 0).any(axis=1)
    used_relations = np.unique(dataset.get_edge_types()[is_incident])
    used_edges = np.flatnonzero(np.isin(dataset.get_edge_types(), used_relations))
    for relation, indices in iterate_groups(dataset.get_edge_types()[used_edges]):
        edges = dataset.edges[used_edges[indices]]
        for sources, targets in (edges.T, edges.T[::-1]):
            is_selected = node_rows[sources] >= 0
            neighbors = targets[is_selected]
            if len(neighbors):
                is_peer = np.isin(neighbors, labeled_nodes) | np.isin(neighbors, sources)
                values = (
                    np.full(len(neighbors), -1) if is_peer.mean() > 0.5 else np.where(is_peer, -1, neighbors)
                )
                yield Attribute(dataset.relations[relation], node_rows[sources[is_selected]], values, True)


def _map_nodes_to_rows(dataset: RawDataset, nodes: np.ndarray) -> np.ndarray:
    node_rows = np.full(dataset.num_nodes, -1)
    node_rows[nodes] = np.arange(len(nodes))
    return node_rows


def _has_predictive_neighbors(
    dataset: RawDataset, relation: Attribute, test: LeakTest, categorical: tuple[str, ...]
) -> bool:
    """Return whether an attribute of a relation's neighbors predicts the label that each neighbor implies."""
    is_transparent = relation.values >= 0
    neighbors, first_indices = np.unique(relation.values[is_transparent], return_index=True)
    if len(neighbors) <= test.class_count and not test.is_numeric:
        return False  # one neighbor per class: the neighbors are the classes
    neighbor_test = LeakTest(test.labels[relation.rows[is_transparent][first_indices]], test.is_numeric, 1)
    for attribute in (
        *_iterate_array_columns(dataset, neighbors, neighbor_test.labels),
        *_iterate_columns(dataset, neighbors, categorical),
        *_iterate_relations(dataset, neighbors),
    ):
        rows, values = neighbor_test.reduce_to_one_value(attribute)
        if attribute.name == relation.name or len(rows) < MIN_COVERAGE * len(neighbors):
            continue
        if test.is_numeric:
            score = score_regression(values, neighbor_test.labels[rows])
        elif values.dtype.kind == "f":
            score = score_numbers(values, neighbor_test.classes[rows])
        else:
            score = score_codes(pd.factorize(values)[0], neighbor_test.classes[rows])
        # The bound exceeds the skill of an unrelated attribute by about two standard deviations.
        if score.skill >= min(max(MIN_NEIGHBOR_SKILL, 2 / np.sqrt(max(score.row_count, 1))), MIN_CLASS_SKILL):
            return True
    return False
