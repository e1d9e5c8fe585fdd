"""Public helpers for inspecting and converting a `Graph`. Importing this module does not import pandas."""

from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from tfmarkov.data import Graph
from tfmarkov.data.labels import to_multi_hot
from tfmarkov.data.splitters import make_folds
from tfmarkov.preprocessing import columns
from tfmarkov.preprocessing.summary import describe_graph

if TYPE_CHECKING:
    import spektral.data

__all__ = ["describe_graph", "feature_names", "make_folds", "to_spektral"]


def feature_names(graph: Graph) -> list[str]:
    """Return the name of each column of `graph.features`.

    Args:
        graph: A `Graph`.

    Returns:
        `graph.num_features` names, such as "age" and "city=oslo". Column i of an array is "feature i".
    """
    return columns.get_feature_names(graph)


def to_spektral(graph: Graph) -> spektral.data.Graph:
    """Convert a `Graph` to a Spektral graph.

    Args:
        graph: A `Graph`.

    Returns:
        A `spektral.data.Graph` in which `x` is dense, `a[i, j]` is the edge j -> i, and `y` is one-hot, or
        of shape `(N, 1)` for numeric labels. With relations, `e` has a row for each entry of `a` and a
        column for each relation. `mask_tr`, `mask_va` and `mask_te` hold the first split, and `ids`,
        `classes` and `relations` hold the names.
    """
    import spektral.data

    from tfmarkov.readers.spektral_graph import MASK_NAMES

    adjacency = sp.csr_matrix(graph.adjacency())
    attributes: dict[str, object] = {"ids": graph.ids, "classes": graph.classes, "relations": graph.relations}
    if graph.relations:
        edges = graph.get_directed_edges()
        entries = np.unique(edges.target * graph.num_nodes + edges.source, return_inverse=True)[1]
        shape = (adjacency.nnz, graph.num_relations)
        attributes["e"] = sp.coo_array((edges.weight, (entries, edges.relation)), shape).toarray()
    if graph.labels is not None and graph.numeric_labels:
        attributes["y"] = graph.labels[:, None]
    elif graph.labels is not None:
        attributes["y"] = to_multi_hot(graph.labels, len(graph.classes)).astype(np.float32)
    if graph.splits:
        for name, nodes in zip(MASK_NAMES, graph.split.get_parts(), strict=True):
            attributes[name] = np.isin(np.arange(graph.num_nodes), nodes)
    features = graph.features.toarray() if isinstance(graph.features, sp.csr_array) else graph.features
    return spektral.data.Graph(x=features, a=adjacency, **attributes)
