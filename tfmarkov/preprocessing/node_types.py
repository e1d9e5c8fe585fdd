"""Node types, which restrict predictions to the labeled type and links to the types of their relation.

A slot is one end of one relation, such as the targets of `hosted_by`.
"""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse import csgraph

from tfmarkov.data import Graph
from tfmarkov.readers.raw_dataset import RawDataset
from tfmarkov.readers.rdf.terms import RDF_TYPE, RDFS_SUBCLASS_OF, get_datatypes

MIN_RELATION_EDGES = 10  # the endpoints of a smaller relation can be disjoint by chance
GENERIC_CLASS_PATTERN = r"http://www\.w3\.org/.*#(Thing|NamedIndividual|Resource)"


def assign_node_types(dataset: RawDataset, like: Graph | None) -> None:
    """Set `node_types` and `node_type_names`, unless all nodes have the same type."""
    if dataset.node_types is not None:
        names = pd.Series(dataset.node_type_names).reindex(dataset.node_types).reset_index(drop=True)
    elif dataset.id_prefixes:
        prefixes = pd.Series(dataset.ids, dtype=str).str.replace("(?s):.*", "", regex=True)
        names = prefixes.where(prefixes.isin(dataset.id_prefixes), "node")
    elif dataset.has_fixed_order or (like is not None and like.node_types is None):
        return
    else:
        names = _infer_rdf_types(dataset) if dataset.is_rdf else _infer_slot_types(dataset)
        if like is not None:
            names = _inherit_type_names(names, dataset, like)
    if names.nunique() < 2 and dataset.node_types is None:
        return
    if names.isna().any():
        # A node without edges gets the labeled type, so that it has a row in the predictions.
        candidates = names.iloc[dataset.find_labeled_nodes()].dropna()
        names = names.fillna((candidates if len(candidates) else names).mode()[0])
    dataset.node_types, type_names = pd.factorize(names, sort=True)
    dataset.node_type_names = list(type_names)


def _build_slot_matrix(dataset: RawDataset) -> sp.csr_array:
    """Return the `(N, 2 * R)` matrix that counts each node's edges in each slot."""
    slots = 2 * dataset.get_edge_types()[:, None] + np.arange(2)
    shape = (dataset.num_nodes, 2 * max(len(dataset.relations), 1))
    return sp.csr_array((np.ones(slots.size, np.float32), (dataset.edges.ravel(), slots.ravel())), shape)


def _name_components(membership: sp.csr_array, links: sp.sparray, column_names: np.ndarray) -> pd.Series:
    """Merge linked columns of `membership`, and name each node after the largest column of its component."""
    _, components = csgraph.connected_components(links, directed=False)
    order = np.argsort(-membership.count_nonzero(axis=0), kind="stable")
    largest_columns = order[np.unique(components[order], return_index=True)[1]]
    has_column = np.diff(membership.indptr) > 0
    first_columns = membership.indices[membership.indptr[:-1][has_column]]
    names = pd.Series(column_names[largest_columns], dtype=str).iloc[components[first_columns]]
    return names.set_axis(np.flatnonzero(has_column)).reindex(range(membership.shape[0]))


def _infer_slot_types(dataset: RawDataset) -> pd.Series:
    """Return each node's type name. Slots that share a node have the same type."""
    slots = _build_slot_matrix(dataset)
    sources = 2 * np.flatnonzero(slots.sum(axis=0)[::2] < MIN_RELATION_EDGES)
    small_relations = sp.coo_array((np.ones(len(sources)), (sources, sources + 1)), (slots.shape[1],) * 2)
    names = list(dataset.endpoint_names)
    if len(dataset.relations) > 1:
        names = [f"{relation} {end}" for relation in dataset.relations for end in ("source", "target")]
    return _name_components(slots, slots.T @ slots + small_relations, np.array(names, object))


def _infer_rdf_types(dataset: RawDataset) -> pd.Series:
    """Return each literal's datatype and each resource's class. Overlapping classes are merged."""
    ids = pd.Series(dataset.ids, dtype=str)
    datatypes = get_datatypes(ids)
    if RDF_TYPE not in dataset.relations:
        return datatypes.fillna("resource")
    type_edges, subclass_edges = (
        _get_class_edges(dataset, ids, name) for name in (RDF_TYPE, RDFS_SUBCLASS_OF)
    )
    class_nodes = np.union1d(type_edges[:, 1], subclass_edges)
    coordinates = (type_edges[:, 0], np.searchsorted(class_nodes, type_edges[:, 1]))
    instances = sp.csr_array((np.ones(len(type_edges)), coordinates), (dataset.num_nodes, len(class_nodes)))
    coordinates = tuple(np.searchsorted(class_nodes, subclass_edges.T))
    hierarchy = sp.csr_array(
        (np.ones(len(subclass_edges)), coordinates), (len(class_nodes), len(class_nodes))
    )
    names = _name_components(
        instances, instances.T @ instances + hierarchy, ids.iloc[class_nodes].to_numpy(object)
    )

    # A resource without a class takes the class that is most common in its slots.
    codes, distinct_names = pd.factorize(names)
    typed_nodes = np.flatnonzero(codes >= 0)
    untyped_nodes = np.flatnonzero((codes < 0) & datatypes.isna())
    if len(typed_nodes) and len(untyped_nodes):
        slots = _build_slot_matrix(dataset).sign()
        one_hot = sp.eye_array(len(distinct_names), format="csr")[codes[typed_nodes]]
        slot_counts = sp.csr_array(slots[typed_nodes].T @ one_hot)
        votes = slots[untyped_nodes] @ sp.diags_array(1 / slot_counts.sum(axis=1).clip(1)) @ slot_counts
        has_vote = votes.sum(axis=1) > 0
        names.iloc[untyped_nodes[has_vote]] = distinct_names[votes.argmax(axis=1)[has_vote]]
    return datatypes.fillna(names).fillna("resource")


def _get_class_edges(dataset: RawDataset, ids: pd.Series, predicate: str) -> np.ndarray:
    """Return the edges of `predicate`, except those to a class that contains everything."""
    if predicate not in dataset.relations:
        return np.empty((0, 2), np.int64)
    edges = dataset.edges[dataset.edge_types == dataset.relations.index(predicate)]
    return edges[~ids.iloc[edges[:, 1]].str.fullmatch(GENERIC_CLASS_PATTERN).to_numpy(bool)]


def _inherit_type_names(names: pd.Series, dataset: RawDataset, like: Graph) -> pd.Series:
    """Give known nodes their type in `like`, and new nodes the type of the known nodes in their group."""
    earlier_nodes = like.get_node_indices(dataset.ids)
    earlier_names = pd.Series(like.node_type_names, dtype=str).iloc[like.node_types]
    inherited = earlier_names.reset_index(drop=True).reindex(earlier_nodes).reset_index(drop=True)
    majority = inherited.dropna().groupby(names).agg(lambda group: group.mode()[0])
    return inherited.fillna(names.map(majority)).fillna(names)
