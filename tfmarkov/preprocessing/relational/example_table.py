"""Tables of examples: an entity's id and a time in each row, with or without a label."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tfmarkov.data.database import Categories, Database
from tfmarkov.data.names import find_name
from tfmarkov.errors import InputError
from tfmarkov.preprocessing.relational.edge_database import LAYOUT_KEY, NODE_TYPE_COLUMN
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.indexing import make_id_index
from tfmarkov.readers.inputs import get_source_path
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.raw_dataset import NodeTableSpec, RawDataset
from tfmarkov.readers.relational.cells import normalize_frame
from tfmarkov.readers.relational.date_columns import is_date_column, is_year_column, read_dates
from tfmarkov.readers.relational.schema import RawTable
from tfmarkov.readers.tabular.edge_times import is_time_column, read_edge_times
from tfmarkov.readers.tabular.endpoint_types import split_entity_words
from tfmarkov.readers.tabular.formats import ValueFormats
from tfmarkov.readers.tabular.node_table import NodeTable, match_node_table, read_node_cells
from tfmarkov.readers.tabular.spelling import to_column_key
from tfmarkov.readers.tabular.split_columns import PART_BY_ALIAS
from tfmarkov.readers.tabular.table import Table


class ExampleTable(NamedTuple):
    """A table of examples.

    Attributes:
        entity: The name of the database's table that the ids refer to.
        table: The cells. Its `value_columns` exclude the time column.
        rows: The entity's row for each row of `table`, or `NO_ROW`.
        times: The time of each row, or `None` if the table has no time column.
    """

    entity: str
    table: NodeTable
    rows: np.ndarray
    times: np.ndarray | None


def parse_times(values: Sequence[object], name: str) -> np.ndarray:
    """Return dates in any spelling that a table may have, or raise an `InputError` that names `name`."""
    table = Table(pd.DataFrame({"time": list(map(str, values))}, range(1, len(values) + 1)), name)
    try:
        times = read_edge_times(table, "time", ValueFormats())
    except InputError:
        times = np.array(["NaT"], "datetime64[us]")
    if not len(times) or np.isnat(times).any():
        raise InputError(
            f"{name} must hold dates such as 2024-01-31. Received: {', '.join(map(str, values[:5]))}."
        )
    return times


def expand_directory(spec: NodeTableSpec) -> list[NodeTableSpec]:
    """Return the tables of a directory whose files are named after the parts of a split, or else `[spec]`."""
    path = get_source_path(spec.source)
    files = sorted(path.iterdir()) if path is not None and path.is_dir() else []
    parts = {file: file.name.partition(".")[0].lower() for file in files}
    return [NodeTableSpec(file, part=part) for file, part in parts.items() if part in PART_BY_ALIAS] or [spec]


def find_time_column(table: Table, options: ReadOptions, other_names: Sequence[str] = ()) -> str | None:
    """Return the column that `time_column` names, or else the only column of dates, if there is one."""
    if column := table.find_column(options.time_column):
        return column
    excluded = {
        table.find_column(name) for name in (*other_names, *options.drop, options.label_column) if name
    }
    cells = _to_raw_table(table, ValueFormats())
    names = [
        name
        for name in cells.column_names
        if name not in excluded and (is_time_column(table, name) or is_date_column(cells, name))
    ]
    if len(names) > 1:
        raise InputError(f"The time in {table.name} could be {' or '.join(names)}. Set --time-column.")
    return names[0] if names else None


def read_example_table(
    spec: NodeTableSpec,
    index: int,
    database: Database,
    entity: str | None,
    options: ReadOptions,
    context: ReadContext,
) -> ExampleTable:
    """Read the `index`-th table of examples. Without an `entity`, its id column determines it.

    Raises:
        InputError: If the entity or a column is ambiguous, no id is known, or a time is missing.
    """
    key_names = [table.primary_key for table in database.tables.values() if table.primary_key]
    cells = read_node_cells(spec, "labels", (), options, context, ("time", "date", *key_names))
    entity, id_column = _find_entity(
        cells, database, entity, spec.options.get("id_column", options.id_column)
    )
    entities = RawDataset(make_id_index(database.tables[entity].get_ids()), np.empty((0, 2), np.int64))
    if isinstance(node_types := database.tables[entity].columns.get(NODE_TYPE_COLUMN), Categories):
        entities.id_prefixes = list(node_types.names)
    options = dataclasses.replace(options, id_column=id_column)
    table = match_node_table(cells, spec, f"labels[{index}]", entities, options, context)
    time_column = find_time_column(table.table, options, [id_column or "", *table.split_columns])
    times = None
    if time_column is not None:
        times = _read_times(table, time_column, context)
        value_columns = [name for name in table.value_columns if name != time_column]
        table = dataclasses.replace(table, value_columns=value_columns)
    return ExampleTable(entity, table, entities.get_node_indices(table.ids), times)


def _read_times(table: NodeTable, column: str, context: ReadContext) -> np.ndarray:
    """Parse `column` as the times of the rows were parsed. A year stands for its start."""
    cells = _to_raw_table(table.table, table.formats)
    is_from_edges = LAYOUT_KEY in context.formats or context.get_earlier_formats(LAYOUT_KEY)
    if is_from_edges or is_year_column(cells, column):
        times = read_edge_times(table.table, column, table.formats)
    else:
        times = read_dates(cells, column, context.notes)[0]
    if len(invalid := table.table.get_text(column)[np.isnat(times)]):
        raise InputError(
            f"{cells.name}, column {column!r}, row {invalid.index[0]}: {invalid.iloc[0]!r} is not a date. "
            "Correct the cell or remove the row."
        )
    return times


def _to_raw_table(table: Table, formats: ValueFormats) -> RawTable:
    return RawTable(table.name, normalize_frame(table.frame, table.name, []), formats=formats)


def _find_entity(
    cells: Table, database: Database, entity: str | None, id_column: str | None
) -> tuple[str, str | None]:
    """Return the entity table, and the column of `cells` that has its ids, unless values must show that."""
    column = cells.find_column(id_column)
    if column is None and id_column is not None:
        prefix, _, name = id_column.rpartition(".")
        entity = entity or find_name(prefix, list(database.tables))
        column = cells.find_column(name) if entity else cells.resolve_column(id_column)
    keyed_tables = [table for table in database.tables.values() if table.ids is not None]
    if entity is not None:
        keyed_tables = [database.tables[entity]]

    def is_named_after(name: str, table_name: str) -> bool:
        words = split_entity_words(name)
        stem = to_column_key(table_name)
        return any(
            stem in (word, f"{word}s", f"{word}es", f"{word[:-1]}ies") for word in (*words, "".join(words))
        )

    def rank_match(table_name: str, key: str | None, name: str) -> int:
        is_key = to_column_key(name) == to_column_key(key or "")
        has_name = is_named_after(name, table_name) and cells.frame[name].dtype.kind != "f"
        return is_key * (2 + is_named_after(Path(cells.name).stem, table_name)) + 2 * has_name

    ranks = {
        (table.name, name): rank_match(table.name, table.primary_key, name)
        for table in keyed_tables
        for name in ([column] if column else cells.column_names)
    }
    best = [pair for pair, rank in ranks.items() if rank and rank == max(ranks.values())]
    if len(best) == 1:
        return best[0]
    if len(keyed_tables) == 1:
        return keyed_tables[0].name, column
    choices = [f"{table}.{name}" for table, name in best] or [
        f"{table.name}.{column or table.primary_key}" for table in keyed_tables
    ]
    raise InputError(
        f"The table that the ids of {cells.name} refer to is ambiguous. Set --id-column to TABLE.COLUMN: "
        f"{', '.join(choices[:20]) or 'no table has a primary key'}."
    )
