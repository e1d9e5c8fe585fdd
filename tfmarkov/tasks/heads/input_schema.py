"""What a server needs to convert a new node's raw values to the inputs of a SavedModel."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from tfmarkov.data import Graph
from tfmarkov.files import JSONObject


@dataclass(frozen=True)
class InputSchema:
    """The columns and relations of a training graph. A SavedModel stores the field names as JSON keys.

    Attributes:
        encoders: The configs of the column encoders. Empty if the features are an array, or absent.
        formats: The fields of `ValueFormats`.
        num_features: The width of the encoded features.
        relations: The names of the edge types.
        removed: The columns, relations and nodes that preprocessing left out.
        is_weighted: Whether edges have weights.
        is_rdf: Whether node ids are RDF terms.
        literal_suffixes: The most frequent datatype or language tag of each predicate that has literals,
            as N-Triples writes it after the closing quotation mark.
        classes: The names of the classes.
    """

    encoders: list[JSONObject]
    formats: JSONObject
    num_features: int
    relations: list[str]
    removed: list[str]
    is_weighted: bool
    is_rdf: bool
    literal_suffixes: dict[str, str]
    classes: list[str]

    @classmethod
    def from_graph(cls, graph: Graph) -> Self:
        """Return the schema of `graph`."""
        is_rdf = bool(graph.source.get("rdf"))
        return cls(
            encoders=list(graph.encoders),
            formats={name: _find_format(graph, name) for name in ("decimal", "day_first")},
            num_features=graph.num_features,
            relations=list(graph.relations),
            removed=list(graph.source.get("removed", ())),
            is_weighted=graph.weights is not None,
            is_rdf=is_rdf,
            literal_suffixes=_find_literal_suffixes(graph) if is_rdf else {},
            classes=list(graph.classes),
        )

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Return the schema that `to_json` wrote as `text`."""
        return cls(**json.loads(text))

    def to_json(self) -> str:
        """Return the fields as a JSON object."""
        return json.dumps(vars(self))


def _find_format(graph: Graph, name: str) -> str | bool | None:
    """Return the read option `name`, or else the value on which the feature tables agree, or `None`."""
    tables = graph.source.get("formats", {})
    values = {formats.get(name) for key, formats in tables.items() if key.startswith("features")} - {None}
    return graph.source.get("options", {}).get(name, values.pop() if len(values) == 1 else None)


def _find_literal_suffixes(graph: Graph) -> dict[str, str]:
    is_literal = np.array([node_id.startswith('"') for node_id in graph.ids])
    triples = graph.get_triples()[is_literal[graph.edges[:, 1]]]
    suffixes = (literal.rpartition('"')[2] for literal in graph.ids[triples[:, 2]])
    counts = Counter(zip(triples[:, 1].tolist(), suffixes, strict=True))
    # In ascending order of count, so that a relation's most frequent suffix is assigned last.
    return {graph.relations[relation]: suffix for (relation, suffix), _ in reversed(counts.most_common())}
