"""The steps from a source to a `Graph`: read, join node tables, split, remove leaks, encode."""

import dataclasses
import re
from collections.abc import Collection, Mapping

import numpy as np

from tfmarkov.data import Graph
from tfmarkov.data.link_splitter import TEST, TRAIN, VALIDATION, attach_history
from tfmarkov.data.links import set_held_out_links
from tfmarkov.data.names import find_name, resolve_name
from tfmarkov.errors import InputError
from tfmarkov.files import JSONObject
from tfmarkov.preprocessing import alignment, splitting
from tfmarkov.preprocessing.columns.encoding import fit_encoders, get_array_column_name
from tfmarkov.preprocessing.columns.sentence import SentenceEncoder
from tfmarkov.preprocessing.joining import join_node_data
from tfmarkov.preprocessing.leakage import find_class_paths, find_leaking_attributes
from tfmarkov.preprocessing.node_types import assign_node_types
from tfmarkov.preprocessing.relational.pipeline import build_example_graph
from tfmarkov.preprocessing.relational.sources import (
    DatabaseSource,
    convert_edge_source,
    has_dated_examples,
    read_database_source,
    read_dated_dataset,
)
from tfmarkov.preprocessing.removal import NODE_PREFIX, remove_by_name
from tfmarkov.readers.base import Reader
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.inputs import get_source_path
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.raw_dataset import RawDataset
from tfmarkov.readers.registry import READERS, find_reader
from tfmarkov.readers.relational.detection import is_database
from tfmarkov.readers.tabular.missing_values import MISSING_MARKER


def read_graph(source: object, given_options: Mapping[str, object], like: Graph | None) -> Graph:
    """Read and preprocess `source`. The arguments are those of `load`."""
    result = read_source(source, given_options, like)
    return result if isinstance(result, Graph) else build_example_graph(result)


def read_source(
    source: object, given_options: Mapping[str, object], like: Graph | None
) -> Graph | DatabaseSource:
    """Return `source` as a database if it is one, or has dated edges and labels, and else as a graph."""
    given_names = set(ReadOptions.from_mapping(given_options).to_json())
    option_values = alignment.get_inherited_options(like) | dict(given_options)
    options = ReadOptions.from_mapping(option_values)
    recorded_options = options.to_json()
    if like is not None and "text_model" in given_names:
        like = alignment.relocate_text_model(like, recorded_options["text_model"])

    context = ReadContext(like)
    if is_database(source):
        return read_database_source(source, options, given_names, context)
    path = get_source_path(source)
    reader = find_reader(path or source)
    _check_reader_options(reader, given_names)
    dataset = read_dated_dataset(reader, path or source, options, context)
    options = ReadOptions.from_mapping(dataset.options | option_values)
    if like is None:
        given_names |= dataset.options.keys()
    provenance: JSONObject = {"data": path and str(path), "format": reader.format_name}
    if has_dated_examples(dataset, options, like):
        return convert_edge_source(dataset, options, given_names, context, provenance)
    if "label_window" in given_names:
        raise InputError("`label_window` needs a database, or dates in both the labels and the edges.")
    if options.directed is not None and reader.format_name != "manifest":
        dataset.directed = options.directed
    elif like is not None and not dataset.has_fixed_direction:
        dataset.directed = like.directed

    previously_removed = set(context.removed)
    join_node_data(dataset, options, given_names, context)
    if unused := sorted(given_names & ({"encoding", "decimal", "day_first"} - context.used_options)):
        raise InputError(
            f"`{unused[0]}` has no effect, because no input is a table of text. Remove the option."
        )
    options = _resolve_column_names(dataset, options, given_names, context)
    if label_sources := sorted(set(options.keep) & (set(context.removed) - previously_removed)):
        raise InputError(
            f"{label_sources[0]!r} holds the labels, so it cannot be kept. Remove it from --keep."
        )
    context.removed += [*options.drop, *alignment.find_inherited_removals(dataset, options, like)]
    remove_by_name(dataset, context.removed)

    if like is not None:
        alignment.align_labels(dataset, like)
    has_labels = len(dataset.find_labeled_nodes()) > 0
    if has_labels:
        splitting.split_nodes(dataset, options.split_seed, context)
        # The labels and features that a `Graph` already has are used as they are.
        is_modified = not isinstance(source, Graph) or given_names & {"labels", "features", "label_predicate"}
        if is_modified and len(dataset.splits[0].train):
            _remove_leaks(dataset, options, context)
    if dataset.edge_parts is not None:
        splitting.complete_link_split(dataset, options.split_seed)
    if dataset.directed is None and len(dataset.relations) == 1 and (has_labels or not dataset.is_rdf):
        # A single relation says no more than no relation. Its direction would let messages pass one way only.
        dataset.directed = False
    assign_node_types(dataset, like)

    if isinstance(source, Graph):
        provenance |= {key: value for key, value in source.source.items() if key in provenance}
    if like is not None:
        provenance |= alignment.align_dataset(dataset, like, context)
    elif dataset.columns:
        dataset.features, dataset.encoders = fit_encoders(
            dataset.columns, dataset.num_nodes, options, context.notes
        )
    if "text_model" in given_names and all(item["kind"] != SentenceEncoder.kind for item in dataset.encoders):
        cause = "no column or literal is text" if like is None else "the earlier graph was read without it"
        raise InputError(f"`text_model` has no effect, because {cause}. Remove the option.")
    return build_graph(dataset, provenance | {"options": recorded_options} | context.to_provenance())


def build_benchmark_graph(dataset: RawDataset, context: ReadContext) -> Graph:
    """Return a built-in data set as it was published: without literal features or removal of leaks."""
    options = ReadOptions(literal_features=False, numeric_labels=False)
    join_node_data(dataset, options, (), context)
    remove_by_name(dataset, ())
    if dataset.labels is not None:
        splitting.split_nodes(dataset, options.split_seed, context)
        # Link benchmarks rank all entities as candidates, so they get no node types.
        assign_node_types(dataset, None)
    return build_graph(dataset, context.to_provenance())


def build_graph(dataset: RawDataset, provenance: JSONObject) -> Graph:
    """Return `dataset` as a `Graph` whose validation and test links, if any, are held out."""
    held_out_links = []
    held_out_weights = None
    history = dataset.get_history()
    if dataset.edge_parts is not None:
        links = np.insert(dataset.edges, 1, dataset.get_edge_types(), axis=1)
        part_rows = [np.flatnonzero(dataset.edge_parts == part) for part in (VALIDATION, TEST)]
        held_out_links = [links[rows] for rows in part_rows]
        if dataset.weights is not None:
            held_out_weights = dataset.weights[np.concatenate(part_rows)]
        dataset.select_edges(dataset.edge_parts == TRAIN)
    columns = dataset.merge_dated_edges()
    has_summed_weights = dataset.weights is not None and len(columns.edges) < len(dataset.edges)
    graph = Graph(
        **columns._asdict(),
        edge_history=history if has_summed_weights and not held_out_links else None,
        relations=dataset.relations,
        directed=dataset.directed,
        ids=dataset.ids.to_numpy(),
        node_types=dataset.node_types,
        node_type_names=dataset.node_type_names,
        node_times=dataset.node_times,
        features=dataset.features,
        labels=dataset.labels,
        classes=dataset.classes,
        numeric_labels=dataset.numeric_labels,
        splits=dataset.splits,
        encoders=dataset.encoders,
        source=provenance | {"rdf": dataset.is_rdf},
    )
    if not held_out_links:
        return graph
    graph = set_held_out_links(graph, held_out_links[0], held_out_links[1], held_out_weights)
    return graph if history is None else attach_history(graph, history)


def _check_reader_options(reader: Reader, given_names: Collection[str]) -> None:
    """Refuse a format-specific option that `reader` would ignore."""
    for other in READERS:
        for name in other.option_names:
            if name in given_names and name not in reader.option_names:
                raise InputError(
                    f"`{name}` applies to the format {other.format_name!r}, but the source has the format "
                    f"{reader.format_name!r}. Remove the option."
                )


def _remove_leaks(dataset: RawDataset, options: ReadOptions, context: ReadContext) -> None:
    def remove_names(names: list[str], reason: str) -> None:
        names = [name for name in names if name not in options.keep]
        # A model that was trained on `like` depends on the inputs that it had then.
        model_inputs = [name for name in names if alignment.is_earlier_input(name, context.like)]
        context.notes.extend(
            f"{name!r} {reason}, but the earlier graph has it. --drop removes it." for name in model_inputs
        )
        names = [name for name in names if name not in model_inputs]
        context.notes += [f"Removed {name!r}, which {reason}. --keep keeps it." for name in names]
        context.removed += names
        if names:
            remove_by_name(dataset, names)

    has_several_relations = len(dataset.relations) > 1
    remove_names(find_class_paths(dataset), "leads from the training nodes to their own class")
    attributes = find_leaking_attributes(dataset, options.categorical, has_several_relations)
    remove_names(attributes, "predicts the training labels almost perfectly")


def _resolve_column_names(
    dataset: RawDataset, options: ReadOptions, given_names: Collection[str], context: ReadContext
) -> ReadOptions:
    """Return `options` with full names in `keep`, `drop` and `categorical`. Inherited names may be absent."""
    column_names = list(dataset.columns)
    other_names = [*dataset.relations, *map(get_array_column_name, range(dataset.num_features))]
    if context.like is not None:
        column_names += [config["name"] for config in context.like.encoders]
        other_names += context.like.relations

    def resolve_entry(option: str, name: str) -> str:
        kind = "column" if option == "categorical" else "relation or column"
        known_names = list(
            dict.fromkeys(column_names if option == "categorical" else column_names + other_names)
        )
        if match := find_name(name, known_names):
            return match
        is_node = name.startswith(NODE_PREFIX) and name.removeprefix(NODE_PREFIX) in dataset.ids
        is_marker = option == "keep" and re.fullmatch(MISSING_MARKER, name)
        is_dropped = option == "drop" and find_name(name, list(set(context.dropped_columns)))
        if is_node or is_marker or is_dropped or option not in given_names:
            return name
        return resolve_name(name, known_names, kind)

    resolved: JSONObject = {
        option: tuple(resolve_entry(option, name) for name in getattr(options, option))
        for option in ("keep", "drop", "categorical")
    }
    return dataclasses.replace(options, **resolved)
