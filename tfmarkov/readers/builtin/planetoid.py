"""The Planetoid files (Yang et al. 2016): Python 2 pickles, which are read without executing code."""

import collections
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from tfmarkov.data import Graph, Split
from tfmarkov.data.arrays import Matrix
from tfmarkov.readers.inputs import open_input

FILE_SUFFIXES = ("y", "allx", "ally", "tx", "ty", "graph", "test.index")
VALIDATION_NODE_COUNT = 500


class PickledObject:
    """Replaces a NumPy or SciPy class during unpickling, and only records its arguments and state."""

    state: Any  # a dict of attributes for a sparse matrix, and a tuple for an array or a dtype

    def __init__(self, *arguments: object) -> None:
        self.arguments = arguments

    def __setstate__(self, state: object) -> None:
        self.state = state

    def to_array(self) -> Matrix:
        """Return the array or sparse matrix that the recorded state describes."""
        if isinstance(self.state, dict):
            arrays = tuple(self.state[name].to_array() for name in ("data", "indices", "indptr"))
            matrix = sp.csr_array(arrays, shape=self.state["_shape"])
            matrix.check_format()
            return matrix
        _, shape, dtype, is_fortran, data = self.state
        values = np.frombuffer(data.encode("latin1"), dtype.state[1] + dtype.arguments[0])
        return values.reshape(shape, order="F" if is_fortran else "C")


class RestrictedUnpickler(pickle.Unpickler):
    """Loads lists, dicts, arrays and CSR matrices, and refuses every other global."""

    def find_class(self, module: str, name: str) -> type:
        if name in ("_reconstruct", "ndarray", "dtype", "csr_matrix"):
            return PickledObject
        if name in ("defaultdict", "list"):
            return list if name == "list" else collections.defaultdict
        raise pickle.UnpicklingError(f"it refers to {module}.{name}, which is not data")


def read_planetoid(paths: Sequence[Path], add_identity_features: bool = False) -> Graph:
    """Read a data set with its public split.

    Args:
        paths: The files, in the order of `FILE_SUFFIXES`.
        add_identity_features: Whether each node without features gets a one-hot column, as for NELL.
    """
    train_y, other_x, other_y, test_x, test_y, neighbors_by_node = map(_load_pickle, paths[:-1])
    with open_input(paths[-1], ValueError) as stream:
        test_nodes = np.array(stream.read().split(), np.int64)
        if len(test_nodes) != len(test_y):
            raise ValueError(f"it lists {len(test_nodes)} of {len(test_y)} test nodes")
    edges = np.array([(node, other) for node, neighbors in neighbors_by_node.items() for other in neighbors])
    row_nodes = np.concatenate([np.arange(len(other_y)), test_nodes])
    num_nodes = max(row_nodes.max(), edges.max()) + 1

    entries = sp.vstack([other_x, test_x]).tocoo()
    features = sp.csr_array(
        (entries.data, (row_nodes[entries.row], entries.col)), (num_nodes, entries.shape[1])
    )
    if add_identity_features:
        featureless_nodes = np.setdiff1d(np.arange(num_nodes), row_nodes)
        features = sp.hstack([features, sp.eye_array(num_nodes, format="csc")[:, featureless_nodes]])
    one_hot = np.vstack([other_y, test_y])
    labels = np.full(num_nodes, -1)
    labels[row_nodes] = np.where(one_hot.any(axis=1), one_hot.argmax(axis=1), -1)
    validation_nodes = np.arange(len(train_y), min(len(train_y) + VALIDATION_NODE_COUNT, len(other_y)))
    parts = (np.arange(len(train_y)), validation_nodes, np.sort(test_nodes))
    train, validation, test = (nodes[labels[nodes] >= 0] for nodes in parts)
    return Graph(
        edges[edges[:, 0] != edges[:, 1]],
        features=features,
        labels=labels,
        classes=[str(index) for index in range(one_hot.shape[1])],
        splits=[Split(train, validation, test)],
    )


def _load_pickle(path: Path) -> Any:
    """Return an array, a sparse matrix or a dict of lists, depending on the file."""
    parser_errors = (pickle.UnpicklingError, ValueError, TypeError, LookupError, AttributeError)
    with open_input(path, *parser_errors) as stream:
        content = RestrictedUnpickler(stream, encoding="latin1").load()
        return content.to_array() if isinstance(content, PickledObject) else content
