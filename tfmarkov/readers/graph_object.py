"""The reader of `Graph` objects."""

import dataclasses

import numpy as np

from tfmarkov.data import Graph
from tfmarkov.data.links import get_known_links
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.indexing import make_id_index
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.raw_dataset import RawDataset


class GraphReader:
    """Reads a `Graph`, so that options such as `labels` and `drop` apply to it."""

    format_name = "graph"
    suffixes = ()
    option_names = ()

    def can_read(self, source: object) -> bool:
        return isinstance(source, Graph)

    def read_dataset(self, source: Graph, options: ReadOptions, context: ReadContext) -> RawDataset:
        context.notes += source.source.get("notes", [])
        context.checksums |= source.source.get("checksums", {})
        context.paths += source.source.get("paths", [])
        context.removed += source.source.get("removed", [])
        return convert_graph(source, options.directed)


def convert_graph(graph: Graph, directed: bool | None) -> RawDataset:
    """Return `graph` as a `RawDataset`. If `directed`, each undirected edge becomes two directed edges."""
    dataset = RawDataset(
        make_id_index(graph.ids),
        **graph.get_edge_columns()._asdict(),
        relations=graph.relations,
        directed=graph.directed,
        node_types=graph.node_types,
        node_type_names=graph.node_type_names,
        node_times=graph.node_times,
        features=graph.features,
        encoders=graph.encoders,
        labels=graph.labels,
        classes=graph.classes,
        numeric_labels=graph.numeric_labels,
        splits=graph.splits,
        has_fixed_order=True,
        has_fixed_direction=True,
        is_rdf=bool(graph.source.get("rdf")),
    )
    if graph.edge_history is not None:
        dataset = dataclasses.replace(dataset, **graph.edge_history._asdict())
    elif graph.links is not None:
        links = get_known_links(graph)
        padding = (0, len(links) - len(graph.edges))
        dataset.edges = links[:, ::2]
        dataset.edge_parts = np.repeat(range(3), [len(part) for part in graph.links.get_parts()])
        if graph.edge_types is not None:
            dataset.edge_types = links[:, 1]
        if graph.weights is not None:
            held_out_weights = (
                np.ones(padding[1]) if graph.held_out_weights is None else graph.held_out_weights
            )
            dataset.weights = np.concatenate([graph.weights, held_out_weights])
        if graph.edge_times is not None:
            dataset.edge_times = np.pad(graph.edge_times, padding, constant_values=np.datetime64("NaT", "us"))
    if directed and not graph.directed:
        dataset.add_reverse_edges()
    return dataset
