"""Loading a built-in data set. Those that need no preprocessing do not import pandas."""

from tfmarkov.data import Graph
from tfmarkov.errors import InputError
from tfmarkov.readers.builtin.catalog import BUILTIN_DATASETS
from tfmarkov.readers.builtin.download import get_cache_directory, locate_files
from tfmarkov.readers.context import ReadContext


def load_builtin_dataset(name: str) -> Graph:
    """Return the data set `name` of `BUILTIN_DATASETS`, and download it first if necessary.

    Raises:
        InputError: If its files are unavailable or corrupt, or do not give the expected counts.
    """
    entry = BUILTIN_DATASETS[name]
    context = ReadContext()
    with locate_files(name) as directory:
        paths = [directory / file_name for file_name in entry.file_names]
        graph = entry.read_files(paths, context)
        if not isinstance(graph, Graph):
            from tfmarkov.preprocessing.pipeline import build_benchmark_graph

            graph = build_benchmark_graph(graph, context)
        counts = count_elements(graph)
        for unit, expected in (entry.counts or {}).items():
            if counts[unit] != expected:
                raise InputError(
                    f"The files of {name} in {directory} are truncated or modified: they give "
                    f"{counts[unit]:,} {unit}, not {expected:,}. Get them again from {entry.url}."
                )
        for path in paths:
            context.record_file(path)
    if not directory.exists():  # a download has moved to the cache
        context.paths = [str(get_cache_directory(name) / file_name) for file_name in entry.file_names]
    provenance = {"rdf": False, **context.to_provenance(), **graph.source}
    provenance |= {"data": name, "format": "named", "options": {}, "paths": context.paths}
    return graph.replace(source=provenance)


def count_elements(graph: Graph) -> dict[str, int]:
    """Return the counts by which a copy of a built-in data set is verified."""
    return {
        "nodes": graph.num_nodes,
        "edges": len(graph.edges),
        "relations": graph.num_relations,
        "features": graph.num_features,
        "labels": len(graph.labeled_nodes),
        "classes": len(graph.classes),
    }
