"""`load`, the entry point for reading data."""

from pathlib import Path

from tfmarkov.data import Graph
from tfmarkov.data.labels import convert_to_classes, convert_to_numbers
from tfmarkov.errors import InputError, suggest_name
from tfmarkov.preprocessing.builtin import load_builtin_dataset
from tfmarkov.readers.builtin.catalog import BUILTIN_DATASETS
from tfmarkov.readers.options import ReadOptions


def load(source: object, *, like: Graph | None = None, **options: object) -> Graph:
    """Read a graph with its labels, split and features.

    Args:
        source: The name of a built-in data set; the path of a graph file, a TOML manifest, or a directory
            of train, valid and test links; a database as a directory of tables, a file, a URL or a dict of
            DataFrames; a `Graph`; a DataFrame of edges; or a Spektral, rdflib, NetworkX or SciPy graph.
        like: An earlier graph of the same data. Its options, number and date formats, feature encoders,
            relations, classes and split carry over.
        **options: The fields of `tfmarkov.readers.options.ReadOptions`.

    Returns:
        A `Graph`. `graph.source["notes"]` reports what was inferred or removed. For a database, its nodes
        are the examples, and its features their aggregates.

    Raises:
        InputError: If the input is invalid or ambiguous, an option does not apply to it, or it differs
            from `like` in a way that would invalidate a model trained on `like`.
    """
    if like is not None and not isinstance(like, Graph):
        raise InputError(f"`like` must be a Graph. Received: type={type(like).__name__}.")
    options = {name: value for name, value in options.items() if value is not None}
    read_options = ReadOptions.from_mapping(options)
    given_names = read_options.to_json().keys()
    if isinstance(source, str) and "://" not in source and not Path(source).expanduser().is_file():
        if source.lower() in BUILTIN_DATASETS:
            source = load_builtin_dataset(source.lower())
        elif not Path(source).suffix and not Path(source).expanduser().exists():
            raise InputError(
                f"There is no file or data set {source!r}. {suggest_name(source, BUILTIN_DATASETS)}"
            )
    is_complete = isinstance(source, Graph) and (source.splits or source.labels is None)
    if isinstance(source, Graph) and is_complete and like is None and given_names <= {"numeric_labels"}:
        return _convert_label_kind(source, read_options.numeric_labels)

    if isinstance(source, Graph) and source.relational is not None:
        raise InputError("The source is a graph of a database's examples. Give the database itself.")

    # Imported here because pandas takes longer to import than most built-in data sets take to read.
    from tfmarkov.preprocessing.pipeline import read_graph

    return read_graph(source, options, like)


def _convert_label_kind(graph: Graph, numeric_labels: bool | None) -> Graph:
    if graph.labels is None or numeric_labels in (None, graph.numeric_labels):
        return graph
    labels = (
        convert_to_numbers(graph.labels, graph.classes)
        if numeric_labels
        else convert_to_classes(graph.labels)
    )
    return graph.replace(**labels._asdict())
