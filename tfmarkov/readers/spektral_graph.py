"""The reader of Spektral graphs."""

import dataclasses
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from tfmarkov.data import Graph
from tfmarkov.errors import InputError
from tfmarkov.readers.arrays import convert_adjacency, convert_label_array, convert_masks, to_feature_matrix
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.graph_object import convert_graph
from tfmarkov.readers.inputs import is_from_package
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.raw_dataset import RawDataset

if TYPE_CHECKING:
    import spektral.data

MASK_NAMES = ("mask_tr", "mask_va", "mask_te")


class SpektralReader:
    """Reads a Spektral `Graph`, or a `Dataset` of one graph with its masks."""

    format_name = "spektral"
    suffixes = ()
    option_names = ()

    def can_read(self, source: object) -> bool:
        return is_from_package(source, "spektral")

    def read_dataset(
        self, source: spektral.data.Graph | spektral.data.Dataset, options: ReadOptions, context: ReadContext
    ) -> RawDataset:
        members = getattr(source, "graphs", None) or [source]
        if len(members) != 1 or getattr(members[0], "a", None) is None:
            raise InputError("Give one Spektral graph that has an adjacency matrix `a`, such as dataset[0].")
        member = members[0]
        fields = {"ids": member["ids"], "features": None if member.x is None else to_feature_matrix(member.x)}
        if member.y is not None:
            if np.shape(member.y)[:1] != (member.n_nodes,):
                raise InputError(f"`y` must have one row per node. Received: shape={np.shape(member.y)}.")
            if member["classes"]:
                options = dataclasses.replace(options, numeric_labels=False)
            labels = convert_label_array(member.y, options, context.notes)
            fields |= labels._replace(classes=member["classes"] or labels.classes)._asdict()
            fields["splits"] = convert_masks(*(getattr(source, name, None) for name in MASK_NAMES))
        graph = _convert_edges(member, options.directed, context.notes).replace(**fields)
        return convert_graph(graph, options.directed)


def _convert_edges(source: spektral.data.Graph, directed: bool | None, notes: list[str]) -> Graph:
    if source.e is None or not source["relations"]:
        if source.e is not None:
            notes.append("The edge attributes `e` are not used, because no `relations` name their columns.")
        return convert_adjacency(source.a, directed)
    entries = sp.coo_array(sp.csr_array(source.a).sorted_indices())
    entry_indices, edge_types = np.nonzero(source.e)
    weights = source.e[entry_indices, edge_types]
    return Graph(
        np.column_stack([entries.col[entry_indices], entries.row[entry_indices]]),
        num_nodes=source.n_nodes,
        edge_types=edge_types,
        relations=source["relations"],
        weights=None if (weights == 1).all() else weights,
        directed=directed,
    )
