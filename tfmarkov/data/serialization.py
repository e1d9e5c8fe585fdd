"""Storage of a `Graph` without pickle: arrays in `graph.npz`, and everything else in `graph.json`."""

import hashlib
import json
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from tfmarkov.data.database_storage import load_examples, save_examples
from tfmarkov.data.edge_history import EdgeHistory
from tfmarkov.data.graph import Graph
from tfmarkov.data.split import PART_NAMES, Split

ARRAY_FIELDS = (
    "edges",
    "edge_types",
    "weights",
    "features",
    "labels",
    "edge_times",
    "node_times",
    "node_types",
    "held_out_weights",
)
JSON_FIELDS = ("relations", "classes", "directed", "encoders", "node_type_names", "numeric_labels")
UNFINGERPRINTED_FIELDS = ("edge_times", "node_times", "node_types", "held_out_weights")
CSR_ATTRIBUTES = ("data", "indices", "indptr")


def compute_fingerprint(graph: Graph) -> str:
    """Return a SHA-256 digest that is equal for graphs with equal content, however they were read.

    Stored searches are matched to their data by this digest, so its definition must not change.
    It covers the fields that format 1 has. The link split, which edge times determine, is among them.
    """
    names = [graph.ids.tolist(), graph.classes, graph.relations, graph.directed]
    digest = hashlib.sha256(json.dumps(names).encode())
    for name, array in _collect_arrays(graph).items():
        if name not in UNFINGERPRINTED_FIELDS:
            digest.update(f"{name} {array.shape}".encode())
            dtype = array.dtype.newbyteorder("<") if array.dtype.kind == "f" else "<i8"
            digest.update(np.ascontiguousarray(array, dtype).data)
    return digest.hexdigest()


def save_graph(graph: Graph, directory: Path) -> None:
    """Write `graph.npz` and `graph.json` to `directory`, and any database beside them."""
    history = {} if graph.edge_history is None else graph.edge_history._asdict()
    history = {f"history_{name}": array for name, array in history.items() if array is not None}
    np.savez(directory / "graph.npz", allow_pickle=False, **_collect_arrays(graph), **history)
    record = {
        "ids": graph.ids.tolist(),
        **{name: getattr(graph, name) for name in JSON_FIELDS},
        "source": dict(graph.source),
        "num_features": graph.num_features,
        "borrowed": [split.borrowed for split in graph.splits],
    }
    (directory / "graph.json").write_text(json.dumps(record), encoding="utf-8")
    if graph.relational is not None:
        save_examples(graph.relational, directory)


def load_graph(directory: Path) -> Graph:
    """Read the files that `save_graph` wrote to `directory`."""
    arguments = json.loads((directory / "graph.json").read_text(encoding="utf-8"))
    feature_shape = (len(arguments["ids"]), arguments.pop("num_features"))
    with np.load(directory / "graph.npz", allow_pickle=False) as arrays:
        arguments |= {name: arrays[name] for name in ARRAY_FIELDS if name in arrays}
        if "features_data" in arrays:
            csr_arrays = tuple(arrays[f"features_{name}"] for name in CSR_ATTRIBUTES)
            arguments["features"] = sp.csr_array(csr_arrays, shape=feature_shape)
            arguments["features"].check_format()
        if "test_links" in arrays:
            arguments["links"] = Split((), arrays["validation_links"], arrays["test_links"])
        if "history_edges" in arrays:
            history = (arrays.get(f"history_{name}") for name in EdgeHistory._fields)
            arguments["edge_history"] = EdgeHistory._make(history)
        arguments["splits"] = [
            Split(**{name: arrays[f"{name}_{index}"] for name in PART_NAMES}, borrowed=borrowed)
            for index, borrowed in enumerate(arguments.pop("borrowed"))
        ]
    return Graph(**arguments, relational=load_examples(directory))


def _collect_arrays(graph: Graph) -> dict[str, np.ndarray]:
    arrays = {name: getattr(graph, name) for name in ARRAY_FIELDS if getattr(graph, name) is not None}
    if sp.issparse(graph.features):
        features = arrays.pop("features")
        arrays |= {f"features_{name}": getattr(features, name) for name in CSR_ATTRIBUTES}
    for index, split in enumerate(graph.splits):
        arrays |= {f"{name}_{index}": getattr(split, name) for name in PART_NAMES}
    if graph.links is not None:
        arrays |= {"validation_links": graph.links.validation, "test_links": graph.links.test}
    return arrays
