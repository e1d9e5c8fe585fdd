"""Selection of nodes from a graph of a database's examples, which has no edges."""

import dataclasses

import numpy as np

from tfmarkov.data.graph import Graph


def take_example_nodes(graph: Graph, nodes: np.ndarray) -> Graph:
    """Return the graph of the distinct examples `nodes`, without a split."""
    assert graph.relational is not None
    arrays = {name: getattr(graph, name) for name in ("node_times", "features", "labels")}
    return graph.replace(
        num_nodes=len(nodes),
        ids=graph.ids[nodes],
        splits=(),
        relational=dataclasses.replace(graph.relational, rows=graph.relational.rows[nodes]),
        **{name: array[nodes] for name, array in arrays.items() if array is not None},
    )
