"""RDF literals, each of which is both a node and a value in the column of its predicate."""

import dataclasses
import json

import pandas as pd
import pyoxigraph as ox

from tfmarkov.readers.rdf.terms import get_lexical_forms
from tfmarkov.serving.new_nodes.request import NewEdge, NewNode, Scalar, list_elements


def is_literal(node_id: str) -> bool:
    """Returns whether the id of an RDF term is that of a literal."""
    return node_id.startswith('"')


def add_literals(
    nodes: list[NewNode], edges: list[NewEdge], suffixes: dict[str, str]
) -> tuple[list[NewNode], list[NewEdge]]:
    """Returns the nodes and edges with every literal given in both ways: as a value and as an edge.

    Args:
        nodes: the new nodes.
        edges: the new edges. A target may be a literal in N-Triples syntax.
        suffixes: `InputSchema.literal_suffixes`.
    """
    value_edges = [
        NewEdge(node.node_id, _format_literal(value) + suffixes[name], name)
        for node in nodes
        for name in node.cells
        if name in suffixes
        for value in list_elements(node.cells[name])
    ]
    edges = list(dict.fromkeys(edges + value_edges))
    literal_edges = [edge for edge in edges if is_literal(edge.target)]
    lexical_forms = get_lexical_forms(pd.Series([edge.target for edge in literal_edges], dtype=str))
    literals: dict[str, dict[str, list]] = {}
    for edge, text in zip(literal_edges, lexical_forms, strict=True):
        literals.setdefault(edge.source, {}).setdefault(edge.relation, []).append(text)
    return [
        dataclasses.replace(node, cells=node.cells | literals.get(node.node_id, {})) for node in nodes
    ], edges


def _format_literal(value: Scalar) -> str:
    return str(ox.Literal(value if isinstance(value, str) else json.dumps(value)))
