"""What is known about a table before inference, and the table while it is being read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tfmarkov.data.names import resolve_name
from tfmarkov.readers.relational.naming import ParsedName, parse_column_names
from tfmarkov.readers.tabular.formats import ValueFormats

SAMPLE_SIZE = 1000
COLUMN_KINDS = ("number", "date", "category", "text")


class Reference(NamedTuple):
    """The table that a foreign key refers to, and its column. `None` selects the column by inference."""

    table: str
    column: str | None = None


@dataclass(frozen=True)
class TableSpec:
    """What a manifest or an earlier database states about a table. Each `None` is inferred.

    Attributes:
        primary_key: The key column, or "" for none.
        time_column: The source of the row times, or "" for a static table.
        foreign_keys: All foreign keys, as "table" or "table.column" by column name.
        columns: All attributes, as one of `COLUMN_KINDS` by column name.
    """

    primary_key: str | None = None
    time_column: str | None = None
    foreign_keys: dict[str, str] | None = None
    columns: dict[str, str] | None = None


@dataclass(eq=False)
class RawTable:
    """A table whose keys, time and column kinds are being resolved.

    Attributes:
        name: The table's name.
        frame: The result of `normalize_frame`, indexed by row number.
        declared_key: The columns of the primary key that the database declares.
        declared_references: The single-column foreign keys that the database declares.
        spec: What takes precedence over declarations and inference.
        formats: The number and date formats of the strings.
        primary_key: The key column.
        is_referenced: Whether a foreign key refers to the table.
        references: The foreign keys, by column name.
        parent_rows: For each foreign key, the parent's row of each row, or `NO_ROW`.
    """

    name: str
    frame: pd.DataFrame
    declared_key: tuple[str, ...] = ()
    declared_references: dict[str, Reference] = field(default_factory=dict)
    spec: TableSpec = field(default_factory=TableSpec)
    formats: ValueFormats = field(default_factory=ValueFormats)
    primary_key: str | None = None
    is_referenced: bool = False
    references: dict[str, Reference] = field(default_factory=dict)
    parent_rows: dict[str, np.ndarray] = field(default_factory=dict)
    _parsed_columns: pd.Index | None = None
    _parsed_names: dict[str, ParsedName] = field(default_factory=dict)
    _samples: dict[str, pd.Series] = field(default_factory=dict)
    _uniqueness: dict[str, bool] = field(default_factory=dict)

    @property
    def column_names(self) -> list[str]:
        """The names of all columns."""
        return list(self.frame.columns)

    @property
    def parsed_names(self) -> dict[str, ParsedName]:
        """The parsed name of each column."""
        if self._parsed_columns is not self.frame.columns:
            self._parsed_columns = self.frame.columns
            self._parsed_names = parse_column_names(self.column_names)
        return self._parsed_names

    def resolve_column(self, name: str) -> str:
        """Return the column that `name` refers to, or raise an `InputError` that suggests one."""
        return resolve_name(name, self.column_names, f"column in the table {self.name!r} named")

    def format_location(self, column: str) -> str:
        """Return the table and `column` as the start of an error message."""
        return f"Table {self.name!r}, column {column!r}"

    def get_sample(self, column: str) -> pd.Series:
        """Return at most `SAMPLE_SIZE` of the values of `column` that are not missing."""
        if column not in self._samples:
            self._samples[column] = sample_values(self.frame[column], SAMPLE_SIZE)
        return self._samples[column]

    def is_unique(self, column: str) -> bool:
        """Return whether `column` has a value in each row, and no value twice."""
        if column not in self._uniqueness:
            values = self.frame[column]
            self._uniqueness[column] = (
                not values.hasnans and self.get_sample(column).is_unique and values.is_unique
            )
        return self._uniqueness[column]

    def select_rows(self, is_selected: np.ndarray) -> None:
        """Keep the rows that the mask `is_selected` selects."""
        self.frame = self.frame[is_selected]
        self._samples.clear()
        self._uniqueness.clear()


@dataclass(frozen=True)
class TableSource:
    """A table that has not been read.

    Attributes:
        origin: The table's file, its name in the database, or `None` for a DataFrame.
        read_table: Reads the table, and gives it the name that it is called with.
        spec: What the manifest states about the table.
    """

    origin: Path | str | None
    read_table: Callable[[str], RawTable]
    spec: TableSpec = field(default_factory=TableSpec)


def sample_values(values: pd.Series, size: int) -> pd.Series:
    """Return a reproducible sample of at most `size` of the `values` that are not missing, in row order."""
    if values.hasnans:
        values = values.dropna()
    if len(values) <= size:
        return values
    return values.iloc[np.sort(np.random.default_rng(0).choice(len(values), size, replace=False))]
