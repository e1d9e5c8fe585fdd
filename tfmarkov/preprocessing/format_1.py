"""The features of format 1, on which its stored searches and checkpoints were trained."""

from pathlib import Path

import numpy as np

from tfmarkov.data import Graph
from tfmarkov.preprocessing.loading import load


def restore_format_1_features(graph: Graph) -> Graph:
    """Return `graph` with the features of `encoder_version=1`, for which its files are read again.

    `graph` itself is returned if it has no encoders, or if its files no longer give its features, as when
    it was read from objects in memory.
    """
    options = graph.source.get("options", {})
    paths = [graph.source.get("data"), *(options[name] for name in ("labels", "features") if name in options)]
    if not graph.encoders or not all(path and Path(path).exists() for path in paths):
        return graph
    earlier = load(paths[0], like=None, **options | {"encoder_version": 1, "text_model": None})
    if not (
        earlier.source["checksums"] == graph.source["checksums"]
        and np.array_equal(earlier.ids, graph.ids)
        and [config["name"] for config in earlier.encoders] == [config["name"] for config in graph.encoders]
    ):
        return graph
    provenance = {key: earlier.source[key] for key in ("options", "notes")}
    return graph.replace(
        features=earlier.features, encoders=earlier.encoders, source=graph.source | provenance
    )
