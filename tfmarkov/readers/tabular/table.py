"""Tables from files and DataFrames, and the lookup of their columns."""

import functools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from tfmarkov.data.names import find_name, resolve_name
from tfmarkov.errors import InputError
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.inputs import get_format_suffix, get_source_path
from tfmarkov.readers.limits import check_limit
from tfmarkov.readers.tabular.delimited import read_delimited
from tfmarkov.readers.tabular.layout import LayoutHints
from tfmarkov.readers.tabular.parquet import PARQUET_SUFFIXES, read_parquet
from tfmarkov.readers.tabular.spelling import to_column_key
from tfmarkov.readers.tabular.workbook import WORKBOOK_SUFFIXES, read_workbook

TABLE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".tab",
    ".txt",
    ".edges",
    ".edgelist",
    *PARQUET_SUFFIXES,
    *WORKBOOK_SUFFIXES,
)


@dataclass(frozen=True)
class Table:
    """A table whose columns have distinct names.

    Attributes:
        frame: The cells, indexed by row number.
        name: The name of the table in messages.
        has_header: Whether the source named the columns.
    """

    frame: pd.DataFrame
    name: str
    has_header: bool = True

    @functools.cached_property
    def column_names(self) -> list[str]:
        """The names of all columns."""
        return list(self.frame.columns)

    def find_column(self, name: str | None, default_keys: Iterable[str] = ()) -> str | None:
        """Return the column that `name` refers to, or without a `name`, the first with a default key."""
        if name is not None:
            return find_name(name, self.column_names)
        return next((self._name_by_key[key] for key in default_keys if key in self._name_by_key), None)

    def resolve_column(self, name: str) -> str:
        """Return the column that `name` refers to, or raise an `InputError` that suggests one."""
        return resolve_name(name, self.column_names, f"column in {self.name} named")

    def get_text(self, column: str) -> pd.Series:
        """Return a column as strings, with "" for an empty cell."""
        return convert_to_text(self.frame[column])

    def get_required_text(self, column: str) -> pd.Series:
        """Return a column as strings, or raise `InputError` if a cell is empty."""
        text = self.get_text(column)
        if (text == "").any():
            row = text.index[text == ""][0]
            raise InputError(
                f"{self.name}, row {row} has no value for {column!r}. Fill it in or remove the row."
            )
        return text

    @functools.cached_property
    def _name_by_key(self) -> dict[str, str]:
        return {to_column_key(name): name for name in self.column_names}


def read_table(
    source: object, role: str, hints: LayoutHints, encoding: str | None, context: ReadContext
) -> Table:
    """Read a path or a DataFrame. `role` is "edges", "features", "labels", or a database table's name."""
    path = get_source_path(source)
    has_header = True
    if path is None:
        frame = _move_index_to_column(source)
    elif path.is_dir() or get_format_suffix(path) in PARQUET_SUFFIXES:
        frame = _move_index_to_column(read_parquet(path, context, hints.is_database_table))
    else:
        if get_format_suffix(path) in WORKBOOK_SUFFIXES:
            frame, has_header = read_workbook(path, role, hints, context.notes)
        else:
            frame, has_header = read_delimited(path, encoding, hints, context.notes)
            context.used_options.add("encoding")
        context.record_file(path)
    table_name = str(path or "the DataFrame")
    if hints.header is False and has_header:
        raise InputError(f"`header=False` does not apply to {table_name}, whose columns are named.")
    check_limit(frame.shape[1], "columns", table_name)
    if frame.empty and not hints.is_database_table:
        raise InputError(f"There are no rows of data in {table_name}.")
    names = [str(name).strip() or f"unnamed {index + 1}" for index, name in enumerate(frame.columns)]
    name, count = Counter(names).most_common()[0]
    if count > 1:
        raise InputError(f"Two columns of {table_name} are named {name!r}. Rename one.")
    context.used_options |= {"decimal", "day_first"}
    return Table(frame.set_axis(names, axis=1), table_name, has_header)


def convert_to_text(values: pd.Series) -> pd.Series:
    """Return `values` as strings, with "" for missing ones. Integers that are stored as floats lose ".0"."""
    if values.dtype.kind == "f" and ((values.dropna() % 1 == 0) & (values.dropna().abs() < 2**63)).all():
        values = values.astype("Int64")
    return values.astype("str").fillna("")


def is_index_column(name: str) -> bool:
    """Return whether `name` is that of the column to which pandas writes an unnamed index."""
    return to_column_key(name) in ("unnamed0", "unnamed1")


def _move_index_to_column(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` indexed by row number, with its index, which may hold the ids, as a column."""
    if frame.index.nlevels > 1 or frame.index.name is not None:
        frame = frame.reset_index(drop=any(name in frame.columns for name in frame.index.names))
    else:
        frame = frame.rename_axis("unnamed 0").reset_index(allow_duplicates=True)
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
