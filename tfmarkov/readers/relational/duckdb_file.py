"""Tables in a DuckDB file."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import duckdb
import pandas as pd

from tfmarkov.errors import InputError
from tfmarkov.readers.limits import check_limit
from tfmarkov.readers.relational.catalog import DeclaredForeignKey, build_raw_table
from tfmarkov.readers.relational.schema import RawTable

DEFAULT_SCHEMA = "main"
TABLES_QUERY = """
    SELECT table_schema, table_name, table_type = 'BASE TABLE' FROM information_schema.tables
    WHERE table_catalog = current_database()
"""
CONSTRAINTS_QUERY = """
    SELECT constraint_type, constraint_column_names, referenced_table, referenced_column_names
    FROM duckdb_constraints() WHERE database_name = current_database() AND schema_name = ? AND table_name = ?
"""
# A view in the file must not read other files or download an extension.
CONNECTION_CONFIG = {"enable_external_access": "false", "autoinstall_known_extensions": "false"}


class DuckDBCatalog:
    """The tables of all schemas of a DuckDB file."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, notes: list[str]) -> None:
        self._connection = connection
        self._notes = notes
        rows = connection.execute(TABLES_QUERY).fetchall()
        self._names = {_format_origin(schema, name): (schema, name) for schema, name, _ in rows}
        self._tables = sorted(_format_origin(schema, name) for schema, name, is_table in rows if is_table)

    def list_tables(self) -> list[str]:
        return self._tables

    def has_table(self, origin: str) -> bool:
        return origin in self._names

    def read_table(self, origin: str, name: str) -> RawTable:
        schema, table_name = self._names[origin]
        key = []
        foreign_keys = []
        constraints = self._connection.execute(CONSTRAINTS_QUERY, [schema, table_name]).fetchall()
        for kind, columns, parent, parent_columns in constraints:
            if kind == "PRIMARY KEY":
                key = columns
            elif kind == "FOREIGN KEY":
                foreign_keys.append(
                    DeclaredForeignKey(columns, _format_origin(schema, parent), parent_columns)
                )
        relation = self._connection.sql(f"SELECT * FROM {_quote_name(schema)}.{_quote_name(table_name)}")
        check_limit(len(relation), "rows", f"The table {origin!r}")
        frame = relation.to_arrow_table().to_pandas(types_mapper=pd.ArrowDtype)
        # DuckDB returns the rows of a table in the order of insertion, and those of a view in any order.
        return build_raw_table(name, frame, key, foreign_keys, self._notes, origin in self._tables)


@contextlib.contextmanager
def open_duckdb_catalog(path: Path, notes: list[str]) -> Iterator[DuckDBCatalog]:
    """Yield the catalog of the file at `path`, which is opened read-only."""
    try:
        with duckdb.connect(path, read_only=True, config=dict(CONNECTION_CONFIG)) as connection:
            yield DuckDBCatalog(connection, notes)
    except duckdb.Error as error:
        raise InputError(f"Cannot read {path}: {str(error).splitlines()[0].rstrip('.')}.") from error


def _format_origin(schema: str, name: str) -> str:
    return name if schema == DEFAULT_SCHEMA else f"{schema}.{name}"


def _quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
