"""The labeled examples of a database: from label tables, from a column, or from a `[target]` block."""

import dataclasses
import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tfmarkov.data.database import NO_ROW, PAST_LABELS, Categories, Database, ForeignKey, Table
from tfmarkov.data.names import resolve_name
from tfmarkov.data.times import parse_duration
from tfmarkov.errors import InputError
from tfmarkov.preprocessing.joining import join_labels, join_split
from tfmarkov.preprocessing.labels import convert_label_kind
from tfmarkov.preprocessing.relational.example_graph import get_latest_time, name_examples
from tfmarkov.preprocessing.relational.example_table import (
    ExampleTable,
    expand_directory,
    read_example_table,
)
from tfmarkov.preprocessing.relational.target import Target, derive_examples
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.indexing import make_id_index
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.raw_dataset import NodeTableSpec, RawDataset

EXISTS_CLASSES = ("false", "true")


@dataclass
class LabeledExamples:
    """Examples with labels.

    Attributes:
        dataset: A node for each example, with its label and any given split.
        entity: The name of the entity table.
        rows: Each example's row in that table.
        times: Each example's time.
        window: The time that a label covers, if it is known.
        target: The table and the column that a `[target]` block aggregates.
    """

    dataset: RawDataset
    entity: str
    rows: np.ndarray
    times: np.ndarray
    window: np.timedelta64 | None = None
    target: tuple[str, str | None] | None = None


def read_labeled_examples(
    database: Database,
    specs: Sequence[NodeTableSpec],
    entity: str | None,
    options: ReadOptions,
    given_names: Collection[str],
    context: ReadContext,
) -> LabeledExamples | None:
    """Return the examples of the label tables `specs`, or else of `label_column` or `[target]`, if any."""
    had_label_table = context.like is not None and "labels" in context.like.source["options"]
    if (
        not specs
        and options.label_column is not None
        and ("label_column" in given_names or not had_label_table)
    ):
        columns = [f"{name}.{column}" for name, table in database.tables.items() for column in table.columns]
        matches = [
            name for name in columns if name.casefold().endswith(f".{options.label_column.casefold()}")
        ]
        if len(matches) > 1:
            raise InputError(f"`label_column` could be {' or '.join(matches[:5])}. Give the full name.")
        name = matches[0] if matches else resolve_name(options.label_column, columns, "column")
        return _read_label_column(database, name, options, context)
    if specs:
        return _read_label_tables(database, specs, entity, options, context)
    if unused := sorted(set(given_names) & {"id_column", "time_column", "split_column", "label_window"}):
        raise InputError(f"`{unused[0]}` describes a label table. Give that table with --labels.")
    if database.target is None or had_label_table:
        return None
    target = Target.from_database(database)
    rows, times, values = derive_examples(database, target, context.notes)
    dataset = _make_dataset(name_examples(database.tables[target.entity].get_ids()[rows], times))
    if target.aggregate == "exists":
        dataset.labels, dataset.classes = values.astype(np.int64), EXISTS_CLASSES
    else:
        dataset.labels, dataset.numeric_labels = values, True
    convert_label_kind(dataset, options.numeric_labels)
    return LabeledExamples(dataset, target.entity, rows, times, target.window, (target.table, target.column))


def make_past_labels(examples: LabeledExamples) -> Table:
    """Return the table in which each label is dated at the end of its window."""
    dataset = examples.dataset
    nodes = dataset.find_labeled_nodes()
    labels = dataset.get_labels()[nodes]
    column = (
        labels
        if dataset.numeric_labels
        else Categories(labels.astype(np.int32), np.array(dataset.classes, object))
    )
    key = ForeignKey(PAST_LABELS, "id", examples.entity, examples.rows[nodes].astype(np.int32))
    times = examples.times[nodes] + examples.window
    return Table(
        PAST_LABELS, len(nodes), {"label": column}, foreign_keys={"id": key}, time_column="end", times=times
    )


def carry_past_labels(earlier: Database, database: Database, entity: str) -> Table:
    """Return the past labels of `earlier`, with the rows that their entities have in `database`."""
    table = earlier.tables[PAST_LABELS]
    key = table.foreign_keys["id"]
    new_rows = make_id_index(database.tables[entity].get_ids()).get_indexer(earlier.tables[entity].get_ids())
    rows = np.append(new_rows, NO_ROW)[key.rows].astype(np.int32)
    return dataclasses.replace(table, foreign_keys={"id": key._replace(rows=rows)})


def _read_label_column(
    database: Database, name: str, options: ReadOptions, context: ReadContext
) -> LabeledExamples:
    """Return an example for each row of the table that has the column `name`."""
    entity, column = next(
        (table.name, column)
        for table in database.tables.values()
        for column_name, column in table.columns.items()
        if f"{table.name}.{column_name}" == name
    )
    values = np.append(column.names, "")[column.codes] if isinstance(column, Categories) else column
    frame = pd.DataFrame({"id": database.tables[entity].get_ids(), "label": values})
    context.removed.append(name)
    context.notes.append(f"The column {name!r} holds the labels, so it is not an input.")
    options = dataclasses.replace(options, id_column="id", label_column="label", time_column=None)
    return _read_label_tables(database, [NodeTableSpec(frame)], entity, options, context)


def _read_label_tables(
    database: Database,
    specs: Sequence[NodeTableSpec],
    entity: str | None,
    options: ReadOptions,
    context: ReadContext,
) -> LabeledExamples:
    tables: list[ExampleTable] = []
    for index, spec in enumerate(itertools.chain.from_iterable(map(expand_directory, specs))):
        tables.append(read_example_table(spec, index, database, entity, options, context))
        entity = tables[-1].entity
    entity = tables[0].entity
    rows = np.concatenate([table.rows for table in tables])
    times = np.concatenate([_get_times(table, database, options, context.notes) for table in tables])
    names = name_examples(np.concatenate([table.table.ids.to_numpy(object) for table in tables]), times)
    is_valid = (rows != NO_ROW) & ~np.isnat(times)
    _, first_rows = np.unique(names[is_valid].astype(str), return_index=True)
    selected = np.flatnonzero(is_valid)[first_rows]
    selected = selected[np.lexsort((rows[selected], times[selected]))]
    dataset = _make_dataset(names[selected])

    # With the names of the examples as ids, the tables are joined as any table of node labels is.
    boundaries = np.cumsum([len(table.rows) for table in tables])[:-1]
    node_tables = [
        dataclasses.replace(table.table, ids=pd.Series(ids, table.table.ids.index, dtype=str))
        for table, ids in zip(tables, np.split(names, boundaries), strict=True)
    ]
    join_labels(dataset, node_tables, options, (), context)
    convert_label_kind(dataset, options.numeric_labels)
    if dataset.labels is not None:
        join_split(dataset, node_tables, context)
    label_names = {(table.find_label_column() or "").casefold() for table in node_tables}
    for column in database.tables[entity].columns:
        if column.casefold() in label_names and f"{entity}.{column}" not in context.removed:
            context.removed.append(f"{entity}.{column}")
            context.notes.append(f"The column '{entity}.{column}' holds the labels, so it is not an input.")
    window = None if options.label_window is None else parse_duration(options.label_window, "label_window")
    return LabeledExamples(dataset, entity, rows[selected], times[selected], window)


def _get_times(table: ExampleTable, database: Database, options: ReadOptions, notes: list[str]) -> np.ndarray:
    """Return the times in `table`, or else those of the entities' rows, or else the latest time."""
    if options.time_column is not None:
        table.table.table.resolve_column(options.time_column)
    if table.times is not None:
        return table.times
    entity = database.tables[table.entity]
    if entity.times is not None:
        notes.append(
            f"The labels have no time, so each example is taken at {entity.name}.{entity.time_column}. "
            "For other times, give a label table with --time-column."
        )
        return entity.times[table.rows]
    if database.find_latest_time() is not None:
        notes.append(
            "The labels have no time, so each example sees all rows, including any that were written after "
            "its label was known. To exclude those, give a label table with --time-column."
        )
    return np.full(len(table.rows), get_latest_time(database))


def _make_dataset(names: np.ndarray) -> RawDataset:
    return RawDataset(make_id_index(names), np.empty((0, 2), np.int64))
