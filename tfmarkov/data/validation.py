"""Validation and normalization of the node and edge arguments of `Graph`."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from tfmarkov.data.arrays import Matrix, make_read_only, validate_indices, validate_vector
from tfmarkov.data.database import EARLIEST_TIME
from tfmarkov.errors import InputError

TIME_DTYPE = "datetime64[us]"
STATIC_TIME = np.datetime64(EARLIEST_TIME, "us")  # the time of the edges of a table without dates


class EdgeColumns(NamedTuple):
    """The values of the `Graph` fields that have one row per edge."""

    edges: np.ndarray
    edge_types: np.ndarray | None
    weights: np.ndarray | None
    edge_times: np.ndarray | None

    def get_triples(self) -> np.ndarray:
        """Return the edges as `(E, 3)` rows of source, relation and target."""
        return np.insert(self.edges, 1, 0 if self.edge_types is None else self.edge_types, axis=1)

    def take_rows(self, rows: np.ndarray) -> EdgeColumns:
        """Return the edges selected by the index array or mask `rows`."""
        return EdgeColumns._make(None if column is None else column[rows] for column in self)


def validate_edge_shape(edges: ArrayLike) -> np.ndarray:
    """Return `edges` as an array of shape `(E, 2)`."""
    array = np.asarray(edges) if np.size(edges) else np.empty((0, 2), np.int64)
    if array.shape[1:] != (2,):
        raise InputError(f"`edges` must have shape (E, 2): source and target. Received: shape={array.shape}.")
    return array


def infer_num_nodes(edges: np.ndarray, node_arguments: Iterable[object]) -> int:
    """Return the length of the first of `node_arguments` that is given, or else the largest index plus 1."""
    for argument in node_arguments:
        if argument is not None:
            return argument.shape[0] if sp.issparse(argument) else len(argument)  # type: ignore[attr-defined, arg-type]
    return int(edges.max(initial=-1)) + 1 if edges.dtype.kind in "iu" else 1


def validate_ids(ids: Iterable[object] | None, num_nodes: int) -> np.ndarray:
    """Return `num_nodes` distinct strings in an object array. The default ids are the node indices."""
    if num_nodes < 1:
        raise InputError("The graph is empty. It needs at least one node.")
    names = [str(name) for name in (range(num_nodes) if ids is None else ids)]
    if len(set(names)) < len(names):
        raise InputError("Two nodes have the same id. `ids` must be distinct.")
    return validate_vector(names, num_nodes, "ids", "node", object)


def validate_types(
    types: ArrayLike | None, type_names: Sequence[str], size: int, unit: str
) -> tuple[np.ndarray | None, tuple[str, ...]]:
    """Return the type index of each of `size` nodes or edges (`unit`), and the names of the types."""
    names = tuple(map(str, type_names))
    parameter = f"{unit}_types"
    if types is None:
        if names:
            raise InputError(f"Types are named, but `{parameter}` is missing. Give each {unit} its type.")
        return None, ()
    vector = validate_vector(types, size, parameter, unit)
    indices = validate_indices(vector, len(names) or np.iinfo(np.int32).max, f"`{parameter}`")
    return indices, names or tuple(map(str, range(indices.max(initial=0) + 1)))


def validate_times(times: ArrayLike | None, size: int, unit: str) -> np.ndarray | None:
    """Return the time of each of `size` nodes or edges (`unit`) as `TIME_DTYPE`."""
    return None if times is None else validate_vector(times, size, f"{unit}_times", unit, TIME_DTYPE)


def validate_weights(weights: ArrayLike | None, edges: np.ndarray, ids: np.ndarray) -> np.ndarray | None:
    """Return one finite, non-negative float32 per edge."""
    if weights is None:
        return None
    array = validate_vector(weights, len(edges), "weights", "edge", np.float32)
    invalid = np.flatnonzero(~np.isfinite(array) | (array < 0))
    if invalid.size:
        source, target = ids[edges[invalid[0]]]
        raise InputError(
            f"The edge from {source!r} to {target!r} has the weight {array[invalid[0]]}. "
            "Edge weights must be finite and not negative."
        )
    return array


def validate_features(features: ArrayLike | sp.sparray | None, ids: np.ndarray) -> Matrix | None:
    """Return a finite float32 copy of `features` with one row per id, or `None` if it has no columns."""
    if features is None:
        return None
    matrix: Matrix
    if sp.issparse(features):
        matrix = sp.csr_array(features, dtype=np.float32, copy=True)
        matrix.sum_duplicates()
        values = make_read_only(matrix.data)
    else:
        values = matrix = np.array(features, dtype=np.float32)
    if matrix.ndim != 2 or matrix.shape[0] != len(ids):
        raise InputError(
            f"`features` must have one row per node, shape ({len(ids)}, F). Received: shape={matrix.shape}."
        )
    if not np.isfinite(values).all():
        entries = sp.coo_array(matrix)
        first = np.flatnonzero(~np.isfinite(entries.data))[0]
        raise InputError(
            f"Feature {entries.col[first]} of node {ids[entries.row[first]]!r} is NaN or infinite. "
            "Fill in or drop such values."
        )
    return matrix if matrix.shape[1] else None


def coalesce_edges(
    columns: EdgeColumns, num_nodes: int, directed: bool, *, merges_times: bool = False
) -> EdgeColumns:
    """Sort edges by type, source, target and time, and merge those that are equal in all four.

    Repeated edges add their weights. If not `directed`, each edge is stored with the smaller index first,
    and an edge that is listed in both directions keeps the larger weight. With `merges_times`, edges that
    differ only in time are merged too, and keep their first time.
    """
    columns = _merge_repeated_edges(columns, num_nodes, np.add, merges_times)
    if directed:
        return columns
    columns = columns._replace(edges=np.sort(columns.edges))
    return _merge_repeated_edges(columns, num_nodes, np.maximum, merges_times)


def _merge_repeated_edges(
    columns: EdgeColumns, num_nodes: int, reduction: np.ufunc, merges_times: bool
) -> EdgeColumns:
    if not len(columns.edges):
        return columns
    types = np.zeros(1, np.int64) if columns.edge_types is None else columns.edge_types
    keys = np.ravel_multi_index((types, *columns.edges.T), (types.max() + 1, num_nodes, num_nodes))
    if (keys[1:] > keys[:-1]).all():
        return columns
    times = columns.edge_times
    sort_keys = [keys] if times is None or merges_times else [times.view(np.int64), keys]
    order = np.lexsort(sort_keys)
    is_first = np.zeros(len(order), bool)
    is_first[0] = True
    for sort_key in sort_keys:
        sorted_key = sort_key[order]
        is_first[1:] |= sorted_key[1:] != sorted_key[:-1]
    starts = np.flatnonzero(is_first)
    merged = columns.take_rows(order[starts])
    if times is not None and merges_times:
        merged = merged._replace(edge_times=np.fmin.reduceat(times[order], starts))
    if columns.weights is None:
        return merged
    return merged._replace(weights=reduction.reduceat(columns.weights[order], starts))
