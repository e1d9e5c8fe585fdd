"""Dated edge tables as a database: a static table of nodes, and tables of edges that refer to it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import scipy.sparse as sp

from tfmarkov.data.database import (
    PAST_LABELS,
    Categories,
    Column,
    Database,
    ForeignKey,
    Table,
    get_column_kind,
)
from tfmarkov.data.validation import STATIC_TIME, TIME_DTYPE
from tfmarkov.errors import InputError
from tfmarkov.preprocessing.columns.encoding import get_array_column_name
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.indexing import iterate_groups
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.raw_dataset import RawColumn, RawDataset
from tfmarkov.readers.relational.attributes import read_attributes, resolve_overrides
from tfmarkov.readers.relational.cells import normalize_frame
from tfmarkov.readers.relational.schema import RawTable, TableSpec
from tfmarkov.readers.tabular.edge_table import ENDPOINTS, symmetrize_dated_rows

NODE_TABLE = "nodes"
EDGE_TABLE = "edges"
STATIC_SUFFIX = " (static)"  # marks the undated edges of a table that has dated ones too
NODE_TYPE_COLUMN = "node type"
RELATION_COLUMN = "relation"
WEIGHT_COLUMN = "weight"
MAX_RELATION_TABLES = 20  # more relations share one table
LAYOUT_KEY = "edge database"  # the entry of `ReadContext.formats` that a later dump inherits


def convert_to_database(dataset: RawDataset, options: ReadOptions, context: ReadContext) -> Database:
    """Return dated edges as a database. Row i of its table `NODE_TABLE` is node i of `dataset`.

    Args:
        dataset: Edge tables with `edge_times`, and the columns of their nodes.
        options: The options of the read.
        context: Its `like` graph, if any, determines the tables and the kinds of their columns.

    Raises:
        InputError: If a cell is not of its column's kind, or the tables do not match those of `like`.
    """
    like = context.like
    earlier = {} if like is None or like.relational is None else dict(like.relational.database.tables)
    earlier.pop(PAST_LABELS, None)
    layout = {
        "directed": len(dataset.relations) > 1 if dataset.directed is None else dataset.directed,
        "has_relation_tables": 0 < len(dataset.relations) <= MAX_RELATION_TABLES,
    } | context.get_earlier_formats(LAYOUT_KEY)
    if dataset.has_fixed_direction or options.directed is not None:
        layout["directed"] = dataset.directed
    context.formats[LAYOUT_KEY] = layout

    rows = pd.DataFrame(dataset.edges, columns=ENDPOINTS).assign(type=dataset.get_edge_types())
    rows["time"] = np.asarray(dataset.edge_times, TIME_DTYPE).view(np.int64)
    if dataset.weights is not None:
        rows["weight"] = dataset.weights
    edge_rows = _group_rows(rows, dataset, layout["has_relation_tables"], earlier)
    if earlier:
        if new_names := [name for name in edge_rows if name not in earlier]:
            context.notes.append(f"The edges {', '.join(new_names)} are not in the earlier data, so unused.")
        edge_rows = {name: edge_rows.get(name, rows[:0]) for name in earlier if name != NODE_TABLE}

    tables = {NODE_TABLE: _build_node_table(dataset, options, context, earlier.get(NODE_TABLE))}
    relations = () if layout["has_relation_tables"] else dataset.relations
    for name, table_rows in edge_rows.items():
        is_timed = _is_timed(name, table_rows, earlier.get(name), context.notes)
        table_rows = table_rows if layout["directed"] else symmetrize_dated_rows(table_rows)
        columns: dict[str, Column] = {}
        if relations:
            codes = table_rows["type"].to_numpy(np.int32)
            columns[RELATION_COLUMN] = Categories(codes, np.array(relations, object))
        if "weight" in table_rows:
            columns[WEIGHT_COLUMN] = table_rows["weight"].to_numpy(np.float64)
        if earlier:
            columns = _select_earlier_columns(columns, earlier[name])
        tables[name] = _build_edge_table(name, table_rows, columns, is_timed)
    return Database(tables)


def _group_rows(
    rows: pd.DataFrame, dataset: RawDataset, has_relation_tables: bool, earlier: Mapping[str, Table]
) -> dict[str, pd.DataFrame]:
    """Return the rows of each edge table, by the table's name."""
    if has_relation_tables and not dataset.relations:
        raise InputError("The earlier graph's edges have types, and these have none. Set --type-column.")
    groups: dict[str, pd.DataFrame] = {}
    for relation, indices in iterate_groups(dataset.get_edge_types() * has_relation_tables):
        name = dataset.relations[relation] if has_relation_tables else EDGE_TABLE
        name = f"{name} {EDGE_TABLE}" if name == NODE_TABLE else name
        group = rows.iloc[indices]
        is_static = group["time"] == STATIC_TIME.view(np.int64)
        if name + STATIC_SUFFIX in earlier or (not earlier and 0 < is_static.sum() < len(group)):
            groups |= {name: group[~is_static], name + STATIC_SUFFIX: group[is_static]}
        else:
            groups[name] = group
    return groups


def _get_times(rows: pd.DataFrame) -> np.ndarray:
    """Return the dates of `rows`, with NaT for a row that has none."""
    times = rows["time"].to_numpy().view(TIME_DTYPE)
    return np.where(times == STATIC_TIME, np.datetime64("NaT", "us"), times)


def _is_timed(name: str, rows: pd.DataFrame, earlier: Table | None, notes: list[str]) -> bool:
    """Return whether the table of `rows` has times, and note the edges that have none."""
    undated_count = np.count_nonzero(np.isnat(_get_times(rows)))
    is_timed = bool((rows["time"] != STATIC_TIME.view(np.int64)).any())
    if earlier is not None:
        if is_timed and earlier.times is None:
            raise InputError(
                f"The edges {name!r} have dates, which the earlier data lacks. List their time column in "
                "--drop, or train again."
            )
        is_timed = earlier.times is not None
    if not is_timed:
        notes.append(f"The edges {name!r} have no dates, so they are assumed to be static.")
    elif undated_count:
        notes.append(f"{undated_count:,} rows of the edges {name!r} have no date, so no example sees them.")
    return is_timed


def _build_edge_table(name: str, rows: pd.DataFrame, columns: Mapping[str, Column], is_timed: bool) -> Table:
    keys = {role: ForeignKey(name, role, NODE_TABLE, rows[role].to_numpy(np.int32)) for role in ENDPOINTS}
    if not is_timed:
        return Table(name, len(rows), columns, foreign_keys=keys)
    return Table(name, len(rows), columns, foreign_keys=keys, time_column="time", times=_get_times(rows))


def _build_node_table(
    dataset: RawDataset, options: ReadOptions, context: ReadContext, earlier: Table | None
) -> Table:
    columns: dict[str, Column] = {}
    # Only declared types are used, because types that are inferred from edges depend on later edges.
    if len(dataset.id_prefixes) > 1 or (earlier is not None and NODE_TYPE_COLUMN in earlier.columns):
        prefixes = pd.Series(dataset.ids, dtype=str).str.replace("(?s):.*", "", regex=True)
        codes = pd.Index(dataset.id_prefixes, dtype=str).get_indexer(pd.Index(prefixes))
        columns[NODE_TYPE_COLUMN] = Categories(codes.astype(np.int32), np.array(dataset.id_prefixes, object))
    for name, column in dataset.columns.items():
        if earlier is not None and name not in earlier.columns:
            continue
        kind = None if earlier is None else get_column_kind(earlier.columns[name])
        if (values := _read_column(name, column, kind, options, context)) is not None:
            columns[name] = _scatter_to_nodes(values, column.nodes, dataset.num_nodes)
    if dataset.features is not None:
        for index, numbers in enumerate(sp.csc_array(dataset.features).toarray().T):
            columns[get_array_column_name(index)] = numbers.astype(np.float64)
    if earlier is not None:
        columns = _select_earlier_columns(columns, earlier)
    return Table(NODE_TABLE, dataset.num_nodes, columns, primary_key="id", ids=dataset.ids.to_numpy(object))


def _select_earlier_columns(columns: Mapping[str, Column], earlier: Table) -> dict[str, Column]:
    if missing_names := [name for name in earlier.columns if name not in columns]:
        raise InputError(
            f"The earlier data's {earlier.name!r} had the column {missing_names[0]!r}, which is missing now. "
            "Give a table that has it."
        )
    return {name: columns[name] for name in earlier.columns}


def _read_column(
    name: str, column: RawColumn, kind: str | None, options: ReadOptions, context: ReadContext
) -> Column | None:
    """Return the values of `column` as `kind` or as their inferred kind, or `None` for identifiers."""
    table_name = column.table_name or NODE_TABLE
    frame = normalize_frame(column.values.to_frame(name), table_name, context.notes)
    spec = TableSpec(columns=None if kind is None else {name: kind})
    table = RawTable(table_name, frame, spec=spec, formats=column.formats)
    overrides = resolve_overrides({table_name: table}, options, is_strict=False)
    return read_attributes(table, (), overrides, context).get(name)


def _scatter_to_nodes(column: Column, nodes: np.ndarray, node_count: int) -> Column:
    """Return a column with one value per node, from one whose rows belong to `nodes`."""
    if isinstance(column, Categories):
        codes = np.full(node_count, -1, np.int32)
        codes[nodes] = column.codes
        return column._replace(codes=codes)
    values = np.full(node_count, None, column.dtype)  # NaN or NaT
    values[nodes] = column
    return values
