"""Related tables with typed columns, resolved keys and row times. This module does not import pandas."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tfmarkov.files import JSONObject

NO_ROW = -1
PAST_LABELS = "past labels"  # the added table that holds each label from the end of its window on
EARLIEST_TIME = np.iinfo(np.int64).min + 1  # in microseconds, as `Table.get_microseconds` returns them
LATEST_TIME = np.iinfo(np.int64).max
UNDATED_EXAMPLE_TIME = np.datetime64(0, "us")  # the time of all examples if no row has a time


class Categories(NamedTuple):
    """A column of strings: `codes` index the distinct `names`, and are -1 for a missing value."""

    codes: np.ndarray  # int32
    names: np.ndarray  # of `str` objects
    is_text: bool = False  # whether the values are free text rather than categories


# An array holds float64 numbers with NaN, or UTC `datetime64[us]` dates with NaT.
type Column = np.ndarray | Categories


class ForeignKey(NamedTuple):
    """The column `column` of the table `child`, which refers to the table `parent`."""

    child: str
    column: str
    parent: str
    rows: np.ndarray  # int32: the parent's row for each row of the child, or `NO_ROW`

    @property
    def name(self) -> str:
        """The name of the key as a relation."""
        return f"{self.child}.{self.column}"


@dataclass(frozen=True, eq=False)
class Table:
    """One table.

    Attributes:
        name: The table's name.
        row_count: The number of rows.
        columns: The attributes. Keys, identifiers and the time column are not among them.
        primary_key: The name of the key column, or `None`.
        ids: The distinct values of `primary_key`, as `str` objects.
        foreign_keys: The foreign keys by column name.
        time_column: The source of `times`, as a manifest names it: "date" or "raceId.date".
        times: The UTC `datetime64[us]` time of each row, or `None` if the table is assumed to be static.
            No example sees a row whose time is NaT.
    """

    name: str
    row_count: int
    columns: Mapping[str, Column] = field(default_factory=dict)
    primary_key: str | None = None
    ids: np.ndarray | None = None
    foreign_keys: Mapping[str, ForeignKey] = field(default_factory=dict)
    time_column: str | None = None
    times: np.ndarray | None = None

    def get_microseconds(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the int64 time from which each of `rows` is visible. This defines visibility."""
        if self.times is None:
            return np.broadcast_to(np.int64(EARLIEST_TIME), self.row_count)[rows]
        return to_microseconds(self.times[rows])

    def get_ids(self) -> np.ndarray:
        """Return `ids`, or without a primary key, the row numbers from 1 as text."""
        return np.arange(1, self.row_count + 1).astype(str).astype(object) if self.ids is None else self.ids

    def hide_later_rows(self, rows: np.ndarray, microseconds: np.ndarray) -> np.ndarray:
        """Return `rows`, with `NO_ROW` for each that is not visible at its entry of `microseconds`."""
        if not self.row_count:
            return np.full_like(rows, NO_ROW)
        return np.where((rows != NO_ROW) & (self.get_microseconds(rows) <= microseconds), rows, NO_ROW)


@dataclass(frozen=True, eq=False)
class Database:
    """Tables by name, and the `[target]` block of their manifest if it has one."""

    tables: Mapping[str, Table]
    target: JSONObject | None = None

    def iterate_foreign_keys(self, parent: str | None = None) -> Iterator[ForeignKey]:
        """Yield all foreign keys, or those that refer to the table `parent`."""
        for table in self.tables.values():
            yield from (key for key in table.foreign_keys.values() if parent in (None, key.parent))

    def find_latest_time(self) -> np.datetime64 | None:
        """Return the time of the latest row, or `None` if no row has a time."""
        times = [
            table.times[~np.isnat(table.times)] for table in self.tables.values() if table.times is not None
        ]
        return max((values.max() for values in times if len(values)), default=None)

    def replace_table(self, table: Table) -> Database:
        """Return a copy with `table`, which replaces any table of the same name."""
        return dataclasses.replace(self, tables={**self.tables, table.name: table})


@dataclass(frozen=True, eq=False)
class DatabaseExamples:
    """What the nodes of a graph of examples stand for. `Graph.node_times` holds their times.

    Attributes:
        database: The database.
        entity: The name of the table whose rows are predicted for.
        rows: Each node's row in that table.
        plan: The fitted state from which the inputs of any example are computed. It has the keys
            `aggregates` and `rows`, and `gap`, which is `Graph.label_gap` in seconds.
    """

    database: Database
    entity: str
    rows: np.ndarray
    plan: JSONObject

    def get_entity_ids(self) -> np.ndarray:
        """Return the id of each node's row."""
        return self.database.tables[self.entity].get_ids()[self.rows]

    @property
    def num_row_features(self) -> int:
        """The number of features of the rows in a sampled subgraph."""
        return max(table["stop"] for table in self.plan["rows"].values())


def to_microseconds(times: np.ndarray) -> np.ndarray:
    """Return `datetime64[us]` times as int64, with `LATEST_TIME` for NaT, which is then never visible."""
    return np.where(np.isnat(times), LATEST_TIME, times.view(np.int64))


def get_column_kind(column: Column) -> str:
    """Return "number", "date", "category" or "text"."""
    if isinstance(column, Categories):
        return "text" if column.is_text else "category"
    return "date" if column.dtype.kind == "M" else "number"
