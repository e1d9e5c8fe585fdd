"""Node labels, which are either class indices or numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tfmarkov.errors import InputError

MAX_INTEGER_CLASSES = 20  # integer labels with more distinct values are numbers, unless they are class codes
MIN_CODE_COVERAGE = 0.9  # class codes use at least this share of the integers up to the largest code
MIN_NODES_PER_CODE = 20
MAX_CLASSES = 10_000


class Labels(NamedTuple):
    """The values of the `Graph` fields `labels`, `classes` and `numeric_labels`."""

    labels: np.ndarray | None
    classes: tuple[str, ...]
    numeric_labels: bool


def is_regression_target(values: np.ndarray) -> bool:
    """Return whether the finite numbers `values` are quantities rather than class codes.

    They are if any is not an integer, or if they have more than `MAX_INTEGER_CLASSES` distinct values.
    The exception is integers that count up from 0 or 1 with few gaps and many nodes for each value.
    """
    distinct = np.unique(values)
    if (distinct != np.round(distinct)).any():
        return True
    if len(distinct) <= MAX_INTEGER_CLASSES:
        return False
    is_contiguous = distinct[0] in (0, 1) and len(distinct) >= MIN_CODE_COVERAGE * distinct[-1]
    return not (is_contiguous and len(values) >= MIN_NODES_PER_CODE * len(distinct))


def validate_labels(
    labels: ArrayLike | None, classes: Sequence[str], numeric_labels: bool | None, num_nodes: int
) -> Labels:
    """Validate the label arguments of `Graph`, and infer `numeric_labels` if it is `None`."""
    class_names = tuple(map(str, classes))
    if labels is None:
        return Labels(None, class_names, bool(numeric_labels))
    array = np.asarray(labels)
    if array.ndim not in (1, 2) or len(array) != num_nodes:
        raise InputError(
            f"`labels` must have shape ({num_nodes},) or ({num_nodes}, C). Received: shape={array.shape}."
        )
    if array.dtype.kind not in "iubf":
        raise InputError(
            "`labels` must be class indices or numbers. Put class names in `classes`. "
            f"Received: dtype={array.dtype}."
        )
    if numeric_labels is None and array.ndim == 1 and not class_names:
        if array.dtype.kind == "i" and array.min() == -1:
            array = np.where(array == -1, np.nan, array)
        numeric_labels = is_regression_target(array[np.isfinite(array)])
    if numeric_labels:
        return Labels(_validate_numbers(array, class_names), (), True)
    return _validate_class_indices(array, class_names)


def convert_to_numbers(labels: np.ndarray, classes: Sequence[str]) -> Labels:
    """Replace each class index with the number that is its class name.

    Raises:
        InputError: If a node can have several classes, or a class name is not a number.
    """
    if labels.ndim == 2:
        raise InputError("Regression needs one number per node, but the graph has several labels per node.")
    try:
        class_values = np.array(classes, np.float64)
    except ValueError as error:
        raise InputError(f"Regression needs labels that are numbers: {error}.") from error
    return Labels(np.where(labels >= 0, class_values[labels], np.nan), (), True)


def convert_to_classes(values: np.ndarray) -> Labels:
    """Make each distinct number a class. Non-negative integers are their own class indices."""
    is_labeled = np.isfinite(values)
    class_values = np.unique(values[is_labeled])
    if class_values.size and np.isin(class_values, np.arange(MAX_CLASSES)).all():
        class_values = np.arange(class_values[-1] + 1)
    if len(class_values) > MAX_CLASSES:
        raise InputError(
            f"The labels have {len(class_values):,} distinct values, more than the limit of "
            f"{MAX_CLASSES:,} classes. Use task='regress'."
        )
    indices = np.where(is_labeled, np.searchsorted(class_values, values), -1)
    return Labels(
        indices, tuple(np.format_float_positional(value, trim="-") for value in class_values), False
    )


def to_multi_hot(labels: np.ndarray, num_classes: int) -> np.ndarray:
    """Return class indices of shape `(n,)`, or indicator rows, as booleans of shape `(n, num_classes)`."""
    if labels.ndim == 2:
        return labels > 0
    return labels[:, None] == np.arange(num_classes)


def count_class_sizes(labels: np.ndarray, num_classes: int) -> np.ndarray:
    """Return the number of nodes in each class. `labels` must not contain unlabeled nodes."""
    return np.bincount(labels, minlength=num_classes) if labels.ndim == 1 else labels.sum(axis=0)


def _validate_numbers(array: np.ndarray, class_names: tuple[str, ...]) -> np.ndarray:
    if array.ndim != 1 or class_names:
        raise InputError("`numeric_labels=True` needs `labels` of shape (N,) and no `classes`.")
    if np.isinf(array).any():
        raise InputError("`labels` must be finite. Mark a node without a label with NaN.")
    return array.astype(np.float64)


def _validate_class_indices(array: np.ndarray, class_names: tuple[str, ...]) -> Labels:
    array = np.where(np.isnan(array), -1, array)
    if np.isinf(array).any() or (array != np.round(array)).any():
        raise InputError("`labels` must be integer class indices, with -1 for a node without a label.")
    array = array.astype(np.int64)
    if array.ndim == 2:
        num_classes = array.shape[1]
        max_label = 1
    else:
        num_classes = len(class_names) or array.max() + 1
        max_label = num_classes - 1
    if class_names and len(class_names) != num_classes:
        raise InputError(f"`labels` has {num_classes} columns, but {len(class_names)} classes are named.")
    if array.min() < -1 or array.max() > max_label:
        raise InputError(f"`labels` run from {array.min()} to {array.max()}, out of range -1..{max_label}.")
    return Labels(array, class_names or tuple(map(str, range(num_classes))), False)
