"""Tables in an SQLite file or on a database server, read through SQLAlchemy."""

import contextlib
import sqlite3
import warnings
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa

from tfmarkov.errors import InputError
from tfmarkov.readers.limits import check_limit
from tfmarkov.readers.relational.catalog import DeclaredForeignKey, build_raw_table
from tfmarkov.readers.relational.cells import CONVERSION_ERRORS, convert_to_arrow
from tfmarkov.readers.relational.schema import RawTable
from tfmarkov.readers.relational.urls import DatabaseURL

ROWS_PER_BATCH = 50_000
CONNECT_TIMEOUT_SECONDS = 10
POSTGRESQL_PARTITIONS = "SELECT relname FROM pg_class WHERE relispartition AND pg_table_is_visible(oid)"


class SQLCatalog:
    """The tables of the default schema of one connection."""

    def __init__(self, connection: sa.Connection, notes: list[str]) -> None:
        self._connection = connection
        self._inspector = sa.inspect(connection)
        self._notes = notes

    def list_tables(self) -> list[str]:
        names = set(self._inspector.get_table_names())
        if self._connection.dialect.name == "postgresql":  # a partitioned table has its partitions' rows
            names -= set(self._connection.scalars(sa.text(POSTGRESQL_PARTITIONS)))
        return sorted(names)

    def has_table(self, origin: str) -> bool:
        return self._inspector.has_table(*self._split_name(origin))

    def read_table(self, origin: str, name: str) -> RawTable:
        table_name, schema = self._split_name(origin)
        with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):  # of unknown column types
            key = self._inspector.get_pk_constraint(table_name, schema)["constrained_columns"]
            foreign_keys = [
                DeclaredForeignKey(
                    item["constrained_columns"],
                    ".".join(filter(None, (item["referred_schema"], item["referred_table"]))),
                    item["referred_columns"],
                )
                for item in self._inspector.get_foreign_keys(table_name, schema)
            ]
            column_types = {
                item["name"]: item["type"] for item in self._inspector.get_columns(table_name, schema)
            }
        table = sa.table(_quote_name(table_name), schema=schema and _quote_name(schema))
        row_count = self._connection.scalar(sa.select(sa.func.count()).select_from(table))
        check_limit(row_count or 0, "rows", f"The table {origin!r}")
        query = sa.select(*(self._select_column(*item) for item in column_types.items())).select_from(table)
        query = query.order_by(*(sa.column(_quote_name(column)) for column in key))
        is_ordered = bool(key) or self._connection.dialect.name == "sqlite"
        frame = self._fetch_frame(query, list(column_types))
        return build_raw_table(name, frame, key, foreign_keys, self._notes, is_ordered)

    def _split_name(self, origin: str) -> tuple[str, str | None]:
        schema, _, name = origin.partition(".")
        if name and not self._inspector.has_table(origin) and self._inspector.has_schema(schema):
            return name, schema
        return origin, None

    def _select_column(self, name: str, column_type: sa.types.TypeEngine) -> sa.ColumnElement:
        # An untyped column skips SQLAlchemy's conversions, which fail on the strings that SQLite accepts.
        column: sa.ColumnElement = sa.column(_quote_name(name))
        if self._connection.dialect.name == "postgresql" and isinstance(column_type, sa.Date | sa.DateTime):
            return sa.case((sa.func.isfinite(column), column))  # Python has no date for 'infinity'
        return column

    def _fetch_frame(self, query: sa.Select, names: list[str]) -> pd.DataFrame:
        with self._connection.execute(query, execution_options={"stream_results": True}) as result:
            chunks: dict[str, list[pa.Array]] = {name: [] for name in names}
            for rows in result.partitions(ROWS_PER_BATCH):
                for column_chunks, values in zip(chunks.values(), zip(*rows, strict=True), strict=True):
                    column_chunks.append(convert_to_arrow(values))
        columns = {name: pd.arrays.ArrowExtensionArray(_join_chunks(items)) for name, items in chunks.items()}
        return pd.DataFrame(columns)


@contextlib.contextmanager
def open_sql_catalog(location: Path | DatabaseURL, notes: list[str]) -> Iterator[SQLCatalog]:
    """Yield the catalog of an SQLite file or a server, which reads one snapshot and cannot write.

    Raises:
        InputError: If the driver is missing or reports an error. Its traceback has no password.
    """
    try:
        with _create_engine(location).connect() as connection:
            if connection.dialect.name == "postgresql":
                connection.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
            elif connection.dialect.name == "sqlite":
                connection.exec_driver_sql("BEGIN")
            elif connection.dialect.name in ("mysql", "mariadb"):
                connection.exec_driver_sql("START TRANSACTION READ ONLY")
            yield SQLCatalog(connection, notes)
            return
    except sa.exc.SQLAlchemyError as error:
        message = str(getattr(error, "orig", error)).strip().partition("\n")[0].rstrip(".")
    if isinstance(location, DatabaseURL):
        message = location.hide_secrets(message)
    raise InputError(f"Cannot read {location}: {message}.")  # outside the handler, so that it has no context


def _create_engine(location: Path | DatabaseURL) -> sa.Engine:
    if isinstance(location, Path):
        uri = f"{location.as_uri()}?mode=ro"
        return sa.create_engine(
            "sqlite://", creator=lambda: sqlite3.connect(uri, uri=True), poolclass=sa.NullPool
        )
    try:
        url = sa.make_url(location.public_text)
        if url.drivername.lower() in ("postgres", "postgresql"):
            url = url.set(drivername="postgresql+psycopg")
            url = url.update_query_dict({"connect_timeout": str(CONNECT_TIMEOUT_SECONDS), **url.query})  # type: ignore[dict-item]
        url = url.set(password=location.password).update_query_dict(location.secret_parameters)
        return sa.create_engine(url, poolclass=sa.NullPool)
    except ImportError as error:
        raise sa.exc.ArgumentError(f"its driver {error.name!r} is not installed") from None
    except sa.exc.NoSuchModuleError:
        raise sa.exc.ArgumentError("no SQLAlchemy dialect for its scheme is installed") from None
    except ValueError:
        raise sa.exc.ArgumentError("expected a URL such as postgresql://user@host:5432/name") from None


def _quote_name(name: str) -> sa.quoted_name:
    return sa.quoted_name(name, quote=True)


def _join_chunks(chunks: list[pa.Array]) -> pa.ChunkedArray:
    """Concatenate arrays, whose inferred types can differ, as strings if they have no common type."""
    if not chunks:
        return pa.chunked_array([], pa.large_string())
    try:
        tables = [pa.table([chunk], ["values"]) for chunk in chunks]
        return pa.concat_tables(tables, promote_options="permissive")["values"]
    except CONVERSION_ERRORS:
        values = [None if value is None else str(value) for chunk in chunks for value in chunk.to_pylist()]
        return pa.chunked_array([values], pa.large_string())
