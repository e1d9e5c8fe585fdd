"""Lookup of the nodes, relations, columns and classes that a user refers to by name."""

import re
from collections.abc import Sequence

import numpy as np

from tfmarkov.data.database import UNDATED_EXAMPLE_TIME
from tfmarkov.data.graph import Graph
from tfmarkov.errors import InputError, suggest_name


def find_name(name: str, known_names: Sequence[str]) -> str | None:
    """Return the entry of `known_names` that `name` refers to, or `None`.

    An exact match is preferred, then a match in any letter case, then the local name of an IRI.

    Raises:
        InputError: If several entries match.
    """
    if name not in known_names:
        name = name.strip().removeprefix("<").removesuffix(">")
    folded = name.casefold()
    local_name = folded if "/" in folded else folded.rpartition(":")[2]
    matches = (
        [known for known in known_names if known == name]
        or [known for known in known_names if known.casefold() == folded]
        or [known for known in known_names if re.split("[#/:]", known.casefold())[-1] == local_name]
    )
    if len(matches) > 1:
        raise InputError(f"{name!r} could be {' or '.join(matches[:5])}. Give the full name.")
    return matches[0] if matches else None


def resolve_name(name: str, known_names: Sequence[str], kind: str) -> str:
    """Return `find_name(name, known_names)`, or raise an `InputError` that calls the name a `kind`."""
    match = find_name(name, known_names)
    if match is None:
        raise InputError(f"There is no {kind} {name!r}. {suggest_name(name, known_names)}")
    return match


def get_node_index(graph: Graph, node_id: object) -> int:
    """Return the index of a node. Ids match exactly; an IRI also matches by its local name."""
    index = int(graph.get_node_indices([str(node_id)])[0])
    if index < 0 and graph.source.get("rdf") and (iri := find_name(str(node_id), graph.ids.tolist())):
        index = int(graph.get_node_indices([iri])[0])
    if index < 0:
        raise InputError(f"The graph has no node {str(node_id)!r}. Its ids look like {graph.ids[0]!r}.")
    return index


def get_relation_index(graph: Graph, name: str) -> int:
    """Return the index of the relation `name`."""
    if not graph.relations:
        raise InputError(f"This graph's edges have no types. Leave out the relation {name!r}.")
    return graph.relations.index(resolve_name(name, graph.relations, "relation"))


def get_class_index(graph: Graph, name: object) -> int:
    """Return the index of the class `name`."""
    return graph.classes.index(resolve_name(str(name), graph.classes, "class"))


def match_relations(graph: Graph, training_graph: Graph) -> np.ndarray:
    """Return the index in `training_graph` of each relation of `graph`, or -1 for a new relation."""
    if not training_graph.relations:
        return np.zeros(graph.num_relations, np.int64)
    if not graph.relations:
        raise InputError("The model was trained on typed edges, and this graph's edges have no types.")
    index_by_name = {name: index for index, name in enumerate(training_graph.relations)}
    return np.array([index_by_name.get(name, -1) for name in graph.relations])


def find_resource_nodes(graph: Graph) -> np.ndarray:
    """Return the indices of all nodes except RDF literals and triple terms."""
    if not graph.source.get("rdf"):
        return np.arange(graph.num_nodes)
    return np.flatnonzero([not node_id.startswith(('"', "<<(")) for node_id in graph.ids])


def get_key_columns(graph: Graph, nodes: np.ndarray) -> dict[str, np.ndarray]:
    """Return the columns that identify `nodes` in a table: `id`, and for dated examples also `time`."""
    if graph.relational is None:
        return {"id": graph.ids[nodes]}
    times = np.asarray(graph.node_times)
    columns = {"id": graph.relational.get_entity_ids()[nodes]}
    return columns if (times == UNDATED_EXAMPLE_TIME).all() else columns | {"time": times[nodes]}


def match_labeled_types(graph: Graph, training_graph: Graph) -> np.ndarray:
    """Return whether the type of each node of `graph` has labeled nodes in `training_graph`."""
    if graph.node_types is None or training_graph.node_types is None:
        return np.ones(graph.num_nodes, bool)
    labeled_types = np.unique(training_graph.node_types[training_graph.labeled_nodes])
    labeled_type_names = {training_graph.node_type_names[index] for index in labeled_types}
    return np.array([name in labeled_type_names for name in graph.node_type_names])[graph.node_types]
