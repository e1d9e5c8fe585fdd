"""Validation of array arguments."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, DTypeLike

from tfmarkov.errors import InputError

type Matrix = np.ndarray | sp.csr_array

MAX_SPARSE_DENSITY = (
    0.1  # features with a smaller share of non-zero entries are multiplied as sparse matrices
)


def validate_indices(values: ArrayLike, size: int, name: str) -> np.ndarray:
    """Return `values` as int64, or raise `InputError` unless all are integers from 0 to `size - 1`."""
    array = np.asarray(values)
    if not array.size:
        return array.astype(np.int64)
    if array.dtype.kind not in "iu":
        raise InputError(f"{name} must hold integer indices. Received: dtype={array.dtype}.")
    invalid = array[(array < 0) | (array >= size)]
    if invalid.size:
        raise InputError(f"{name} holds the index {invalid[0]}, which is out of range 0..{size - 1}.")
    return array.astype(np.int64)


def validate_vector(
    values: ArrayLike, size: int, name: str, unit: str, dtype: DTypeLike | None = None
) -> np.ndarray:
    """Return a copy of `values`, or raise `InputError` unless it has `size` entries, one per `unit`."""
    try:
        array = np.array(values, dtype=dtype)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` cannot be converted to an array of {dtype}: {error}.") from error
    if array.shape != (size,):
        raise InputError(
            f"`{name}` must have one entry per {unit}, shape ({size},). Received: shape={array.shape}."
        )
    return array


def make_read_only(array: np.ndarray) -> np.ndarray:
    """Clear the `writeable` flag of `array` and return it."""
    array.flags.writeable = False
    return array


def has_low_density(matrix: Matrix) -> bool:
    """Return whether fewer than `MAX_SPARSE_DENSITY` of the entries of `matrix` are non-zero."""
    nonzero_count = np.count_nonzero(matrix) if isinstance(matrix, np.ndarray) else matrix.nnz
    return bool(nonzero_count < MAX_SPARSE_DENSITY * np.prod(matrix.shape))
