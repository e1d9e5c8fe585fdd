"""The interface of an open database, and the conversion of its tables and constraints."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import pandas as pd

from tfmarkov.data.names import find_name
from tfmarkov.readers.limits import check_limit
from tfmarkov.readers.relational.cells import normalize_frame
from tfmarkov.readers.relational.schema import RawTable, Reference

COMPOSITE_SEPARATOR = "+"


class Catalog(Protocol):
    """An open database. An `origin` is a table's or a view's name, which its schema and a dot may precede."""

    def list_tables(self) -> list[str]:
        """Return the origins of the tables that are read by default, sorted."""
        ...

    def has_table(self, origin: str) -> bool:
        """Return whether the table or view `origin` exists."""
        ...

    def read_table(self, origin: str, name: str) -> RawTable:
        """Return the table `origin` under the name `name`, with its rows in a deterministic order."""
        ...


class DeclaredForeignKey(NamedTuple):
    """A foreign key constraint. Without `parent_columns`, it refers to the primary key of `parent`."""

    columns: Sequence[str]
    parent: str
    parent_columns: Sequence[str]


def build_raw_table(
    name: str,
    frame: pd.DataFrame,
    key: Sequence[str],
    foreign_keys: Sequence[DeclaredForeignKey],
    notes: list[str],
    is_ordered: bool,
) -> RawTable:
    """Return the table of a query's result. Unless `is_ordered`, its rows are sorted by all columns."""
    check_limit(frame.shape[1], "columns", f"The table {name!r}")
    frame = normalize_frame(frame, name, notes)
    if not is_ordered:
        frame = frame.sort_values(list(frame.columns))
    references = {}
    for columns, parent, parent_columns in foreign_keys:
        names = [find_name(column, list(frame.columns)) or column for column in columns]
        references[COMPOSITE_SEPARATOR.join(names)] = Reference(
            parent, COMPOSITE_SEPARATOR.join(parent_columns) or None
        )
    return RawTable(name, frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), tuple(key), references)
