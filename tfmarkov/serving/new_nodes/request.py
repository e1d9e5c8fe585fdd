"""Parses the JSON request for new nodes, and resolves its column and relation names."""

import math
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfmarkov.data.names import resolve_name
from tfmarkov.errors import InputError, suggest_name
from tfmarkov.preprocessing.removal import get_node_removal_name
from tfmarkov.serving.json_body import JsonObject, get_optional, parse_object, require_type
from tfmarkov.serving.signatures import TensorSpec
from tfmarkov.serving.tensors import decode_array, reshape_array
from tfmarkov.tasks.heads.input_schema import InputSchema

type Scalar = str | bool | int | float
type Cell = Scalar | list[Scalar | None]


@dataclass(frozen=True)
class NewNode:
    """A node of a request.

    Attributes:
        node_id: its id.
        cells: its non-empty values, by the full name of their column or RDF predicate.
        features: its row of a feature array, if the request gives one.
    """

    node_id: str
    cells: dict[str, Cell]
    features: np.ndarray | None = None


@dataclass(frozen=True)
class NewEdge:
    """An edge of a request. `relation` is empty if the graph's edges have no types."""

    source: str
    target: str
    relation: str
    weight: float = 1.0


def parse_request(
    body: bytes | bytearray, schema: InputSchema, column_names: Sequence[str]
) -> tuple[list[NewNode], list[NewEdge]]:
    """Returns the nodes and edges of a request, without what preprocessing removed from the training graph.

    Raises:
        InputError: if a field, column or relation is unknown, or a field has the wrong type.
    """
    document = _require_fields(parse_object(body), ("nodes", "edges"), "The request body")
    node_items = require_type(document.get("nodes"), list, "nodes")
    if not node_items:
        raise InputError("nodes must have at least one node; received an empty array.")
    nodes = [
        _parse_node(item, f"nodes[{index}]", schema, column_names) for index, item in enumerate(node_items)
    ]
    edge_items = get_optional(document, "edges", list)
    edges = [_parse_edge(item, f"edges[{index}]", schema) for index, item in enumerate(edge_items)]
    return nodes, [edge for edge in edges if not _is_removed(edge, schema)]


def list_elements(cell: Cell) -> list[Scalar]:
    """Returns the non-empty values of a cell, which is one value or an array."""
    elements = cell if isinstance(cell, list) else [cell]
    return [element for element in elements if element is not None and not _is_empty(element)]


def _is_empty(value: object) -> bool:
    """Returns whether a JSON value stands for an empty cell: null, NaN or a blank string."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def _parse_node(item: object, location: str, schema: InputSchema, column_names: Sequence[str]) -> NewNode:
    has_array = schema.num_features > 0 and not schema.encoders
    node = _require_fields(item, ("id", "values", *(["features"] if has_array else [])), location)
    node_id = _parse_id(node.get("id"), f"{location}.id")
    cells = {}
    known_names = list(dict.fromkeys([*column_names, *schema.removed]))
    for given_name, value in get_optional(node, "values", dict).items():
        if not column_names and given_name not in schema.removed:
            remedy = f"Give {schema.num_features} numbers in features." if has_array else "Remove values."
            raise InputError(f"There is no column {given_name!r}: the model has no named columns. {remedy}")
        name = resolve_name(given_name, known_names, "column")
        if any(
            isinstance(element, dict | list) for element in (value if isinstance(value, list) else [value])
        ):
            raise InputError(
                f"{location}.values[{given_name!r}] must be a string, number, boolean or null, or an array "
                f"of those; received {reprlib.repr(value)}."
            )
        if name in cells:
            raise InputError(f"{location}.values has the column {name!r} more than once.")
        if name not in schema.removed and not _is_empty(value):
            cells[name] = value
    if node.get("features") is None:
        return NewNode(node_id, cells)
    return NewNode(
        node_id, cells, _parse_numbers(node["features"], f"{location}.features", (schema.num_features,))
    )


def _parse_edge(item: object, location: str, schema: InputSchema) -> NewEdge:
    field_names = ["source", "target"]
    if schema.relations:
        field_names.append("relation")
    if schema.is_weighted:
        field_names.append("weight")
    edge = _require_fields(item, field_names, location)
    source = _parse_id(edge.get("source"), f"{location}.source")
    target = _parse_id(edge.get("target"), f"{location}.target")
    if edge.get("relation") is None and len(schema.relations) <= 1:
        relation = next(iter(schema.relations), "")
    else:
        name = _parse_id(edge.get("relation"), f"{location}.relation")
        relation = resolve_name(name, list(dict.fromkeys(schema.relations + schema.removed)), "relation")
    if edge.get("weight") is None:
        return NewEdge(source, target, relation)
    return NewEdge(source, target, relation, float(_parse_numbers(edge["weight"], f"{location}.weight", ())))


def _is_removed(edge: NewEdge, schema: InputSchema) -> bool:
    names = (edge.relation, get_node_removal_name(edge.source), get_node_removal_name(edge.target))
    return any(name in schema.removed for name in names)


def _require_fields(value: object, field_names: Sequence[str], location: str) -> JsonObject:
    document = require_type(value, dict, location)
    for name in document:
        if name not in field_names:
            raise InputError(
                f"{location} has the field {name!r}, which this model does not accept. "
                f"{suggest_name(name, field_names)}"
            )
    return document


def _parse_id(value: object, location: str) -> str:
    text = str(value) if type(value) is int else require_type(value, str, location)
    if _is_empty(text):
        raise InputError(f"{location} must not be blank; received {text!r}.")
    return text


def _parse_numbers(value: object, location: str, shape: tuple[int, ...]) -> np.ndarray:
    spec = TensorSpec(location, np.dtype(np.float32), shape)
    array = decode_array(value, spec)
    return reshape_array(array, array.shape, spec)
