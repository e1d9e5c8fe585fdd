"""Access to the tables, keys and columns that a plan names, in a database that may be a later copy."""

import numpy as np

from tfmarkov.data.database import NO_ROW, Column, Database, Table
from tfmarkov.errors import InputError
from tfmarkov.preprocessing.relational.aggregates.plan import Hop


def get_table(database: Database, name: str) -> Table:
    """Return the table `name`, or raise an `InputError`."""
    if name not in database.tables:
        raise InputError(f"The model uses the table {name!r}, but the tables are {sorted(database.tables)}.")
    return database.tables[name]


def get_column(database: Database, table: str, name: str) -> Column:
    """Return the attribute `name` of `table`, or raise an `InputError`."""
    columns = get_table(database, table).columns
    if name not in columns:
        raise InputError(
            f"The model uses the column {name!r} of the table {table!r}, which has only {list(columns)}."
        )
    return columns[name]


def get_parent_rows(database: Database, hop: Hop) -> np.ndarray:
    """Return the parent of each row of `hop.child`, whether visible or not, or raise an `InputError`."""
    key = get_table(database, hop.child).foreign_keys.get(hop.column)
    if key is None or key.parent != hop.parent:
        raise InputError(
            f"The model uses the column {hop.column!r} of the table {hop.child!r} as a foreign key to "
            f"{hop.parent!r}, but the database has no such key."
        )
    return key.rows


def find_parents(database: Database, hop: Hop, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the parent of each of `rows`, or `NO_ROW` if it is not visible at its entry of `times`."""
    parents = take_rows(get_parent_rows(database, hop), rows, NO_ROW)
    return get_table(database, hop.parent).hide_later_rows(parents, times)


def take_rows(values: np.ndarray, rows: np.ndarray, default: object) -> np.ndarray:
    """Return `values[rows]`, with `default` for `NO_ROW`."""
    if not len(values):
        return np.full(len(rows), default, values.dtype)
    result = values[rows]
    result[rows == NO_ROW] = default
    return result
