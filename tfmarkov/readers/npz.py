"""The reader of `.npz` archives. This module does not import pandas, because built-in data sets use it."""

import dataclasses
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from tfmarkov.data import Graph
from tfmarkov.data.split import PART_NAMES
from tfmarkov.errors import InputError
from tfmarkov.readers.arrays import convert_adjacency, convert_label_array, convert_masks, to_feature_matrix
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.inputs import get_format_suffix, open_input
from tfmarkov.readers.limits import check_limit
from tfmarkov.readers.options import ReadOptions

if TYPE_CHECKING:
    from tfmarkov.readers.raw_dataset import RawDataset

# The accepted array names for each `Graph` argument and each part of a split.
ARRAY_NAMES = {
    "edges": ("edges", "edge_index"),
    "edge_types": ("edge_types", "edge_type"),
    "weights": ("weights", "edge_weights", "edge_weight"),
    "features": ("features", "node_features", "x"),
    "labels": ("labels", "node_labels", "y"),
    "train": ("train_masks", "train_mask"),
    "validation": ("val_masks", "val_mask", "validation_mask"),
    "test": ("test_masks", "test_mask"),
    **{name: (name,) for name in ("ids", "relations", "classes", "directed", "num_nodes")},
}


class NpzReader:
    """Reads the arrays of `ARRAY_NAMES`, or a matrix that `scipy.sparse.save_npz` wrote."""

    format_name = "npz"
    suffixes = (".npz",)
    option_names = ()

    def can_read(self, source: object) -> bool:
        return get_format_suffix(source) in self.suffixes

    def read_dataset(self, source: Path, options: ReadOptions, context: ReadContext) -> RawDataset:
        from tfmarkov.readers.graph_object import convert_graph

        graph = read_npz(source, options, context.notes)
        context.record_file(source)
        return convert_graph(graph, options.directed)


def read_npz(path: Path, options: ReadOptions, notes: list[str]) -> Graph:
    """Return the graph in the archive at `path`."""
    with open_input(path, zipfile.BadZipFile, ValueError, KeyError) as stream:
        with zipfile.ZipFile(stream) as members:
            check_limit(sum(member.file_size for member in members.infolist()), "bytes", path)
        stream.seek(0)
        archive = np.load(stream, allow_pickle=False)
        if "format" in archive:
            stream.seek(0)
            return convert_adjacency(sp.load_npz(stream), options.directed)
        try:
            arguments = {
                key: archive[name] for key, names in ARRAY_NAMES.items() for name in names if name in archive
            }
        except ValueError as error:
            raise InputError(f"Cannot read {path}: {error}. Save plain arrays, with text as str.") from error
    if "edges" not in arguments:
        raise InputError(f"{path} needs an (E, 2) array named 'edges'. It holds: {', '.join(archive)}.")
    if "edges" not in archive:
        arguments["edges"] = arguments["edges"].T
    if "features" in arguments:
        arguments["features"] = to_feature_matrix(arguments["features"])
    if "labels" in arguments:
        if "classes" in arguments:
            options = dataclasses.replace(options, numeric_labels=False)
        labels = convert_label_array(arguments.pop("labels"), options, notes)
        arguments = labels._asdict() | arguments
    if options.directed is not None:
        arguments["directed"] = options.directed
    splits = convert_masks(*(arguments.pop(part, None) for part in PART_NAMES))
    return Graph(splits=splits, **arguments)
