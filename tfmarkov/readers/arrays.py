"""Conversion of feature, label, mask and adjacency arrays. Only class names need pandas."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from tfmarkov.data import Graph, Split
from tfmarkov.data.arrays import Matrix, has_low_density
from tfmarkov.data.labels import Labels, is_regression_target, to_multi_hot
from tfmarkov.errors import InputError
from tfmarkov.readers.limits import check_limit
from tfmarkov.readers.options import ReadOptions


def to_feature_matrix(features: ArrayLike | sp.sparray) -> Matrix:
    """Return `features` as a matrix that is sparse if its density is low, and dense otherwise."""
    matrix: Matrix = sp.csr_array(features) if sp.issparse(features) else np.asarray(features)
    if matrix.ndim == 1:
        matrix = matrix[:, None]
    if matrix.dtype.kind not in "biuf" or matrix.ndim != 2:
        raise InputError(
            "An array of features must be a matrix of numbers. Give other values as a table. "
            f"Received: dtype={matrix.dtype}, shape={matrix.shape}."
        )
    if has_low_density(matrix):
        return sp.csr_array(matrix)
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def infer_numeric_labels(values: np.ndarray, options: ReadOptions, notes: list[str]) -> bool:
    """Return whether the finite numbers `values` are regression targets, and note an inferred answer."""
    if options.numeric_labels is not None or options.multi_label:
        return bool(options.numeric_labels)
    distinct_count = len(np.unique(values))
    is_numeric = is_regression_target(values)
    prefix = f"The labels are numbers with {distinct_count:,} distinct values, and were read as"
    if is_numeric:
        notes.append(f"{prefix} regression targets. --task classify reads them as classes.")
    elif distinct_count > 2:
        notes.append(f"{prefix} classes. --task regress reads them as regression targets.")
    return is_numeric


def convert_label_array(values: ArrayLike | sp.sparray, options: ReadOptions, notes: list[str]) -> Labels:
    """Convert numbers, class indices, class names, or indicator rows to the label arguments of `Graph`."""
    array = sp.csr_array(values).toarray() if sp.issparse(values) else np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim == 1 and array.dtype.kind == "O" and not any(isinstance(item, str) for item in array):
        array = np.array([np.nan if item is None else item for item in array])
    if array.ndim == 1 and array.dtype.kind in "iuf":
        numbers = np.where(np.isfinite(array), array, np.nan)
        if array.dtype.kind == "i" and array.min(initial=0) == -1:
            numbers[array == -1] = np.nan
        if infer_numeric_labels(numbers[np.isfinite(numbers)], options, notes):
            return Labels(numbers, (), True)
        if (np.nan_to_num(numbers) % 1).any():
            array = np.where(np.isnan(numbers), "", numbers.astype(str))
        else:
            array = np.nan_to_num(numbers, nan=-1)
    elif options.numeric_labels:
        raise InputError(
            "Regression needs one number per node. "
            f"Received: labels with dtype={array.dtype}, shape={array.shape}."
        )

    if array.ndim == 1 and array.dtype.kind in "OU":
        labels, classes = _encode_class_names(array, options, notes)
    else:
        labels, classes = _validate_class_indices(array)
    if labels.ndim == 1 and options.multi_label:
        labels = to_indicator_rows(labels, len(classes))
    elif labels.ndim == 2 and not options.multi_label and labels.clip(0).sum(axis=1).max(initial=0) <= 1:
        labels = np.where(labels.max(axis=1) > 0, labels.argmax(axis=1), -1)
    return Labels(labels, classes, False)


def to_indicator_rows(labels: np.ndarray, num_classes: int) -> np.ndarray:
    """Return class indices as rows of zeros and ones. The row of a node without a label is all -1."""
    return np.where(labels[:, None] < 0, -1, to_multi_hot(labels, num_classes))


def convert_masks(
    train: ArrayLike | None, validation: ArrayLike | None, test: ArrayLike | None
) -> list[Split]:
    """Return one split for masks of shape `(N,)`, or S splits for masks of shape `(S, N)`."""
    if train is None:
        return []
    masks = [
        np.atleast_2d(np.zeros_like(train) if mask is None else mask) for mask in (train, validation, test)
    ]
    if any(mask.shape != masks[0].shape or not np.isin(mask, (0, 1)).all() for mask in masks):
        raise InputError("The masks of a split must be boolean arrays of equal shape.")
    return [
        Split(np.flatnonzero(train_row), np.flatnonzero(validation_row), np.flatnonzero(test_row))
        for train_row, validation_row, test_row in zip(*masks, strict=True)
    ]


def convert_adjacency(adjacency: np.ndarray | sp.sparray, directed: bool | None) -> Graph:
    """Return the graph whose edge j -> i is `adjacency[i, j]`. By default it is directed if asymmetric."""
    if adjacency.ndim != 2 or adjacency.shape[0] != adjacency.shape[1]:
        raise InputError(f"An adjacency matrix must be square. Received: shape={adjacency.shape}.")
    matrix = sp.csr_array(adjacency, dtype=np.float32)
    entries = sp.coo_array(matrix, copy=True)
    entries.eliminate_zeros()
    return Graph(
        np.column_stack([entries.col, entries.row]),
        num_nodes=matrix.shape[0],
        weights=None if (entries.data == 1).all() else entries.data,
        directed=bool((matrix != matrix.T).nnz) if directed is None else directed,
    )


def _encode_class_names(
    array: np.ndarray, options: ReadOptions, notes: list[str]
) -> tuple[np.ndarray, tuple[str, ...]]:
    import pandas as pd

    from tfmarkov.readers.tabular.missing_values import find_missing_markers
    from tfmarkov.readers.tabular.spelling import merge_spellings

    names = pd.Series(array, dtype=object).dropna().astype(str)
    names = names[~names.isin(find_missing_markers(names.drop_duplicates(), options.keep))]
    labels = np.full(len(array), -1)
    labels[names.index], classes = pd.factorize(merge_spellings(names, (), notes), sort=True)
    check_limit(len(classes), "classes", "The array of labels")
    return labels, tuple(classes)


def _validate_class_indices(array: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    if array.dtype.kind == "f":
        array = np.nan_to_num(array, nan=-1)
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or (array % 1 != 0).any():
        raise InputError(
            "An array of labels must hold numbers, class indices, class names, or rows of 0 and 1. "
            f"Received: dtype={array.dtype}, shape={array.shape}."
        )
    labels = array.astype(np.int64)
    num_classes = labels.shape[1] if labels.ndim == 2 else int(labels.max(initial=-1)) + 1
    check_limit(num_classes, "classes", "The array of labels")
    return labels, tuple(map(str, range(num_classes)))
