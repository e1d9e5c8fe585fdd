"""Converting the text of labels to class indices or regression targets."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tfmarkov.data.labels import convert_to_classes, convert_to_numbers, is_regression_target
from tfmarkov.errors import InputError
from tfmarkov.readers.arrays import infer_numeric_labels
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.indexing import factorize_sorted
from tfmarkov.readers.limits import check_limit
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.raw_dataset import RawDataset
from tfmarkov.readers.rdf.terms import get_lexical_forms
from tfmarkov.readers.tabular.missing_values import find_missing_markers
from tfmarkov.readers.tabular.numbers import parse_numbers
from tfmarkov.readers.tabular.spelling import merge_spellings

MIN_NUMERIC_SHARE = 0.9  # among so many numbers, any other label is an error


class LabelColumn(NamedTuple):
    """The labels from one table or predicate.

    Attributes:
        ids: The node id of each label.
        text: The labels, indexed by row number. NaN marks a labeled node that is in no class.
        location: The source of the labels, for error messages.
        decimal: The decimal separator of the source, if it is known.
    """

    ids: pd.Series
    text: pd.Series
    location: str
    decimal: str | None = None


def get_predicate_labels(dataset: RawDataset, predicate: str) -> LabelColumn:
    """Return the objects of one relation as the labels of its subjects."""
    subjects, objects = dataset.edges[dataset.edge_types == dataset.relations.index(predicate)].T
    text = pd.Series(dataset.ids[objects], dtype=str)
    if dataset.is_rdf:
        if text.str.startswith("_:").any():
            raise InputError(f"Some objects of `label_predicate` {predicate} are blank nodes, not classes.")
        text = get_lexical_forms(text)
    return LabelColumn(pd.Series(dataset.ids[subjects], dtype=str), text, f"The objects of {predicate}", ".")


def set_labels(
    dataset: RawDataset, columns: Sequence[LabelColumn], options: ReadOptions, context: ReadContext
) -> None:
    """Set the labels of `dataset`, and clear its splits.

    Raises:
        InputError: If no labeled id is in the graph, a node has conflicting labels, or a label that must be
            a number is not.
    """
    columns = [_drop_missing_labels(column, options, context) for column in columns]
    ids = pd.concat([column.ids for column in columns], ignore_index=True)
    text = pd.concat([column.text for column in columns], ignore_index=True)
    nodes = dataset.get_node_indices(ids)
    is_known = nodes >= 0
    context.missing = sorted(set(ids[~is_known]))
    if not is_known.any():
        if context.like is not None and text.empty:
            return
        raise InputError("No id that has a label is in the graph. Check --id-column and --label-column.")
    if context.missing:
        context.notes.append(
            f"{len(context.missing)} labeled ids are not in the graph, such as {context.missing[0]!r}."
        )
    nodes = nodes[is_known]
    dataset.splits = ()

    numbers = _parse_numeric_labels(columns, options)
    dataset.numeric_labels = numbers is not None and infer_numeric_labels(
        numbers[is_known], options, context.notes
    )
    if numbers is not None and dataset.numeric_labels:
        _check_one_label(ids[is_known], numbers[is_known], "Keep one.")
        dataset.labels = np.full(dataset.num_nodes, np.nan)
        dataset.labels[nodes] = numbers[is_known]
        dataset.classes = ()
        return

    text = text[is_known]
    has_class = text.notna().to_numpy()
    names = text[has_class]
    if names.str.fullmatch(r"-?\d+(\.0+)?").all():
        names = names.str.replace(r"\.0+$", "", regex=True)
    names = merge_spellings(names, context.like.classes if context.like else (), context.notes)
    codes, classes = factorize_sorted(names)
    check_limit(len(classes), "classes", "The label column")
    dataset.classes = list(classes)
    if options.multi_label:
        dataset.labels = np.full((dataset.num_nodes, len(classes)), -1, np.int8)
        dataset.labels[nodes] = 0
        dataset.labels[nodes[has_class], codes] = 1
    else:
        _check_one_label(
            ids[is_known], names.to_numpy(object), "Keep one, or allow several with --multi-label."
        )
        dataset.labels = np.full(dataset.num_nodes, -1)
        dataset.labels[nodes] = codes


def convert_label_kind(dataset: RawDataset, numeric_labels: bool | None) -> None:
    """Convert classes to numbers or numbers to classes, if `numeric_labels` asks for the other kind."""
    if dataset.labels is None or numeric_labels in (None, dataset.numeric_labels):
        return
    if numeric_labels:
        labels = convert_to_numbers(dataset.labels, dataset.classes)
    else:
        labels = convert_to_classes(dataset.labels)
    dataset.labels, dataset.classes, dataset.numeric_labels = labels


def _drop_missing_labels(column: LabelColumn, options: ReadOptions, context: ReadContext) -> LabelColumn:
    names = column.text.dropna().drop_duplicates()
    kept_names = {*options.keep, *(context.like.classes if context.like else ())}
    markers = find_missing_markers(names, kept_names)
    if not markers:
        return column
    is_missing = column.text.isin(markers).to_numpy()
    context.notes.append(
        f"{is_missing.sum():,} nodes have no label, marked by {', '.join(markers)}. "
        "--keep makes such a value a class."
    )
    return column._replace(ids=column.ids[~is_missing], text=column.text[~is_missing])


def _parse_numeric_labels(columns: Sequence[LabelColumn], options: ReadOptions) -> np.ndarray | None:
    """Return the labels as numbers, or `None` if they are names or codes with leading zeros."""
    if options.multi_label or options.numeric_labels is False:
        return None
    parsed = []
    for column in columns:
        has_digits = column.text.str.contains(r"\p{Nd}").mean() >= MIN_NUMERIC_SHARE
        if not options.numeric_labels and (not has_digits or column.text.str.fullmatch(r"0\d+").any()):
            return None
        parsed.append(parse_numbers(column.text, column.decimal, column.location))
    numbers = np.concatenate(parsed)
    is_valid = np.isfinite(numbers)
    if is_valid.all():
        return numbers
    if options.numeric_labels or (
        is_valid.mean() >= MIN_NUMERIC_SHARE and is_regression_target(numbers[is_valid])
    ):
        column, values = next(pair for pair in zip(columns, parsed, strict=True) if np.isnan(pair[1]).any())
        invalid = column.text[np.isnan(values)]
        raise InputError(
            f"{column.location}, row {invalid.index[0]}: the label {invalid.iloc[0]!r} is not a number, "
            "which regression needs. Correct it, or use --task classify."
        )
    return None


def _check_one_label(ids: pd.Series, labels: np.ndarray, remedy: str) -> None:
    pairs = pd.DataFrame({"id": ids.array, "label": labels}).drop_duplicates()
    repeated_ids = pairs["id"][pairs["id"].duplicated()]
    if len(repeated_ids):
        first, second, *_ = sorted(pairs["label"][pairs["id"] == repeated_ids.min()])
        raise InputError(f"{repeated_ids.min()!r} has two labels, {first!r} and {second!r}. {remedy}")
