"""Removal of relations, columns and edges, and of the nodes that only they refer to."""

from collections.abc import Collection

import numpy as np
import scipy.sparse as sp

from tfmarkov.preprocessing.columns.encoding import get_array_column_name
from tfmarkov.readers.raw_dataset import RawDataset
from tfmarkov.readers.rdf.blank_nodes import name_blank_nodes

NODE_PREFIX = "node "


def get_node_removal_name(node_id: str) -> str:
    """Return the name by which `remove_by_name` removes all edges of a node."""
    return NODE_PREFIX + node_id


def remove_by_name(dataset: RawDataset, names: Collection[str]) -> None:
    """Remove the relations, columns and nodes in `names`. A column of a feature array is set to zero."""
    names = set(names)
    was_linked = _find_linked_nodes(dataset)
    dataset.remove_relations(names)
    node_ids = [name.removeprefix(NODE_PREFIX) for name in names if name.startswith(NODE_PREFIX)]
    if node_ids:
        dataset.select_edges(~np.isin(dataset.edges, dataset.get_node_indices(node_ids)).any(axis=1))
    dataset.columns = {name: column for name, column in dataset.columns.items() if name not in names}
    is_kept = np.array([get_array_column_name(index) not in names for index in range(dataset.num_features)])
    if not is_kept.all():
        dataset.features = dataset.features @ sp.diags_array(is_kept.astype(np.float32))
    _remove_orphaned_nodes(dataset, was_linked)


def _remove_orphaned_nodes(dataset: RawDataset, was_linked: np.ndarray) -> None:
    """Remove the nodes that have lost their edges and have no label or value."""
    if dataset.has_fixed_order:
        return
    is_kept = _find_linked_nodes(dataset) | ~was_linked | (dataset.features is not None)
    is_kept[dataset.find_labeled_nodes()] = True
    for column in dataset.columns.values():
        is_kept[column.nodes] = True
    if not is_kept.all():
        dataset.select_nodes(np.flatnonzero(is_kept))
    if dataset.is_rdf:
        # The names are hashes of the triples, so they must not depend on a removed triple.
        name_blank_nodes(dataset)


def _find_linked_nodes(dataset: RawDataset) -> np.ndarray:
    is_linked = np.zeros(dataset.num_nodes, bool)
    is_linked[dataset.edges] = True
    return is_linked
