"""The sources of dated examples: a database, or edge and label tables that both have dates."""

import dataclasses
from collections.abc import Collection, Sequence
from pathlib import Path

from tfmarkov.data import Graph
from tfmarkov.data.database import Database
from tfmarkov.errors import InputError
from tfmarkov.files import JSONObject
from tfmarkov.preprocessing.joining import get_table_specs, join_node_data
from tfmarkov.preprocessing.relational.edge_database import NODE_TABLE, convert_to_database
from tfmarkov.preprocessing.relational.example_table import expand_directory, find_time_column
from tfmarkov.preprocessing.relational.labeling import LabeledExamples, read_labeled_examples
from tfmarkov.preprocessing.removal import remove_by_name
from tfmarkov.readers.base import Reader
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.options import NODE_TABLE_OPTIONS, ReadOptions
from tfmarkov.readers.raw_dataset import NodeTableSpec, RawDataset
from tfmarkov.readers.relational.detection import describe_source, is_manifest
from tfmarkov.readers.tabular.node_table import read_node_cells

LABEL_OPTIONS = (
    *NODE_TABLE_OPTIONS,
    "labels",
    "time_column",
    "label_window",
    "numeric_labels",
    "multi_label",
)
DATABASE_OPTIONS = (
    *LABEL_OPTIONS,
    "split_seed",
    "encoding",
    "decimal",
    "day_first",
    "categorical",
    "keep",
    "drop",
)


@dataclasses.dataclass
class DatabaseSource:
    """A database as it was read, with what is needed to make examples from it.

    Attributes:
        database: The database.
        entity: The name of the entity table, if the source or the `like` graph determines it.
        label_tables: The tables of labeled examples.
        options: The options, with the inherited ones.
        given_names: The options that the caller gave.
        context: The state of the read.
        provenance: The entries of `Graph.source` that `context` lacks.
    """

    database: Database
    entity: str | None
    label_tables: Sequence[NodeTableSpec]
    options: ReadOptions
    given_names: Collection[str]
    context: ReadContext
    provenance: JSONObject

    @property
    def has_labels(self) -> bool:
        """Whether anything defines labeled examples."""
        return bool(self.label_tables or self.options.label_column or self.database.target is not None)

    def read_examples(self) -> LabeledExamples | None:
        """Return the labeled examples, if there are any."""
        return read_labeled_examples(
            self.database, self.label_tables, self.entity, self.options, self.given_names, self.context
        )


def read_database_source(
    source: object, options: ReadOptions, given_names: Collection[str], context: ReadContext
) -> DatabaseSource:
    """Read a `source` for which `is_database` is true.

    Raises:
        InputError: If it is invalid, an option does not apply to it, or the `like` graph is of another kind.
    """
    from tfmarkov.readers.relational.manifest import read_manifest
    from tfmarkov.readers.relational.reader import read_database
    from tfmarkov.readers.relational.sources import merge_options

    if unused := sorted(set(given_names).difference(DATABASE_OPTIONS)):
        raise InputError(f"`{unused[0]}` does not apply to a database. Remove the option.")
    like = context.like
    if like is not None and like.relational is None:
        raise InputError("The source is a database, and the earlier graph was not read from one.")
    specs = get_table_specs(options.labels, "label", ())
    if options.labels is not None and not specs:
        raise InputError("With a database, `labels` must be a table or a dict by id. Received: an array.")
    earlier = None if like is None else like.relational
    entity = None if earlier is None else earlier.entity
    provenance = {"data": describe_source(source), "format": "database", "options": options.to_json()}
    database = read_database(source, options, context)
    if is_manifest(source):  # its options apply to the label tables and the leak checks too
        options = merge_options(read_manifest(Path(str(source)).expanduser()), options)
    if database.target is None and earlier is not None:
        database = dataclasses.replace(database, target=earlier.database.target)
    return DatabaseSource(database, entity, specs, options, given_names, context, provenance)


def read_dated_dataset(
    reader: Reader, source: object, options: ReadOptions, context: ReadContext
) -> RawDataset:
    """Read a graph. A `time_column` that the label table has need not be in the edge table too."""
    if options.time_column is not None and (
        _has_time_column(get_table_specs(options.labels, "label", ()), options, options.time_column)
        or (context.like is not None and context.like.relational is not None)
    ):
        dataset = reader.read_dataset(source, dataclasses.replace(options, time_column=None), context)
        if dataset.edge_times is not None:
            return dataset
    return reader.read_dataset(source, options, context)


def has_dated_examples(dataset: RawDataset, options: ReadOptions, like: Graph | None) -> bool:
    """Return whether the edges and the labels of `dataset` both have dates, or those of `like` had.

    Raises:
        InputError: If `like` was read from a database or dated edges, and `dataset` has no dates.
    """
    if like is None:
        specs = get_table_specs(options.labels, "label", dataset.label_tables)
        return dataset.edge_times is not None and _has_time_column(specs, options)
    if like.relational is not None and (dataset.edge_times is None or like.source["format"] == "database"):
        kind = "a database" if like.source["format"] == "database" else "edges with dates"
        raise InputError(f"The earlier graph was read from {kind}. Give later data of the same kind.")
    return like.relational is not None


def convert_edge_source(
    dataset: RawDataset,
    options: ReadOptions,
    given_names: Collection[str],
    context: ReadContext,
    provenance: JSONObject,
) -> DatabaseSource:
    """Return dated edges and their feature tables as a database whose entities are the nodes."""
    specs = get_table_specs(options.labels, "label", dataset.label_tables)
    dataset.label_tables = ()
    unlabeled = dataclasses.replace(options, labels=None, label_column=None, split_column=None)
    join_node_data(dataset, unlabeled, (), context)
    remove_by_name(dataset, options.drop)
    database = convert_to_database(dataset, options, context)
    provenance = provenance | {"options": options.to_json()}
    if options.time_column is not None and not _has_time_column(specs, options, options.time_column):
        options = dataclasses.replace(options, time_column=None)  # it names the edges' column only
    return DatabaseSource(database, NODE_TABLE, specs, options, given_names, context, provenance)


def _has_time_column(specs: Sequence[NodeTableSpec], options: ReadOptions, name: str | None = None) -> bool:
    """Return whether the first label table has the column `name`, or without a name, any time column."""
    if not specs:
        return False
    table = read_node_cells(
        expand_directory(specs[0])[0], "labels", (), options, ReadContext(), ("time", "date")
    )
    return bool(
        find_time_column(table, options, [options.id_column or ""])
        if name is None
        else table.find_column(name)
    )
