"""The sizes that determine the shapes of a model's weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from tfmarkov.data.graph import Graph
from tfmarkov.files import JSONObject


@dataclass(frozen=True)
class GraphSchema:
    """The sizes of a graph. Keras builds a stored model from these before it loads the graph itself."""

    num_nodes: int
    num_relations: int
    num_features: int
    num_classes: int
    multi_label: bool
    num_embeddings: int = 0  # rows of the table of learned node or (relation, node) embeddings
    members: Sequence[JSONObject] = ()  # the specs of the members of an ensemble
    num_row_features: int = 0  # the features of the rows of a database, in all its tables

    @classmethod
    def from_graph(cls, graph: Graph, num_embeddings: int = 0) -> Self:
        """Return the schema of `graph`."""
        return cls(
            num_nodes=graph.num_nodes,
            num_relations=graph.num_relations,
            num_features=graph.num_features,
            num_classes=len(graph.classes),
            multi_label=graph.multi_label,
            num_embeddings=num_embeddings,
            num_row_features=0 if graph.relational is None else graph.relational.num_row_features,
        )
