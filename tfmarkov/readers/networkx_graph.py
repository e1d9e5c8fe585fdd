"""The reader of NetworkX graphs, and of the file formats that NetworkX parses."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tfmarkov.errors import InputError, suggest_name
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.indexing import factorize_sorted, make_id_index
from tfmarkov.readers.inputs import get_format_suffix, is_from_package, open_input
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.raw_dataset import NodeTableSpec, RawDataset
from tfmarkov.readers.tabular.edge_columns import ROLE_KEYS

if TYPE_CHECKING:
    import networkx as nx


class NetworkXReader:
    """Reads a NetworkX graph or a GraphML, GML or GEXF file. Node attributes become a feature table."""

    format_name = "networkx"
    suffixes = (".graphml", ".gml", ".gexf")
    option_names = ("type_column", "weight_column")

    def can_read(self, source: object) -> bool:
        is_graph = is_from_package(source, "networkx") and hasattr(source, "is_directed")
        return is_graph or get_format_suffix(source) in self.suffixes

    def read_dataset(self, source: Path | nx.Graph, options: ReadOptions, context: ReadContext) -> RawDataset:
        graph = _parse_file(source, context) if isinstance(source, Path) else source
        ids = make_id_index([str(node) for node in graph])
        if not ids.is_unique:
            raise InputError(f"Two nodes have the id {ids[ids.duplicated()][0]!r} as text. Rename one.")
        index_by_node = {node: index for index, node in enumerate(graph)}
        edges = list(graph.edges(data=True))
        endpoints = np.array(
            [(index_by_node[start], index_by_node[end]) for start, end, _ in edges], np.int64
        )
        dataset = RawDataset(
            ids,
            endpoints.reshape(-1, 2),
            directed=graph.is_directed(),
            has_fixed_order=True,
            has_fixed_direction=True,
        )

        attributes = pd.DataFrame([data for _, _, data in edges])
        relations = _find_attribute(attributes, options.type_column, ROLE_KEYS["type"])
        if relations is not None:
            if relations.isna().any():
                raise InputError(f"Some edges lack the attribute {relations.name!r}. Give every edge a type.")
            dataset.edge_types, names = factorize_sorted(relations.astype(str))
            dataset.relations = list(names)
        weights = _find_attribute(attributes, options.weight_column, ROLE_KEYS["weight"])
        if weights is not None:
            dataset.weights = pd.to_numeric(weights.fillna(1), errors="coerce").to_numpy(np.float32)
        if options.directed and not graph.is_directed():
            dataset.add_reverse_edges()

        nodes = pd.DataFrame([data for _, data in graph.nodes(data=True)]).drop(columns="id", errors="ignore")
        if nodes.size:
            dataset.feature_tables = [NodeTableSpec(nodes.set_axis(ids.rename("id")), {"id_column": "id"})]
        return dataset


def _parse_file(path: Path, context: ReadContext) -> nx.Graph:
    import networkx as nx

    suffix = get_format_suffix(path)
    with open_input(path, nx.NetworkXError, SyntaxError, ValueError, KeyError, RecursionError) as stream:
        if suffix == ".graphml":
            graph = nx.read_graphml(stream)
        else:
            graph = nx.read_gexf(stream) if suffix == ".gexf" else nx.read_gml(stream, label=None)
    context.record_file(path)
    if suffix == ".graphml":
        for _, data in graph.nodes(data=True):
            data.update(graph.graph.get("node_default", {}) | data)
        for _, _, data in graph.edges(data=True):
            data.update(graph.graph.get("edge_default", {}) | data)
        return graph

    # In GML and GEXF, a `label` that differs for each node is its display name, and `viz` is its style.
    names = nx.get_node_attributes(graph, "label")
    has_unique_names = len(set(map(str, names.values()))) == len(graph)
    for _, data in graph.nodes(data=True):
        for key in ("viz", "graphics", "label") if has_unique_names else ("viz", "graphics"):
            data.pop(key, None)
    return nx.relabel_nodes(graph, names) if has_unique_names and suffix == ".gml" else graph


def _find_attribute(attributes: pd.DataFrame, name: str | None, defaults: Iterable[str]) -> pd.Series | None:
    if name is None:
        return next((attributes[default] for default in defaults if default in attributes), None)
    if name not in attributes:
        raise InputError(f"No edge has the attribute {name!r}. {suggest_name(name, map(str, attributes))}")
    return attributes[name]
