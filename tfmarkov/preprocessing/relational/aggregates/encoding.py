"""The conversion of a column's values to numbers."""

import numpy as np
import pandas as pd

from tfmarkov.data.database import EARLIEST_TIME, NO_ROW, Categories, Column, Database, get_column_kind
from tfmarkov.errors import InputError
from tfmarkov.preprocessing.columns.vocabulary import normalize_text
from tfmarkov.preprocessing.relational.aggregates.navigation import get_column, get_table, take_rows
from tfmarkov.preprocessing.relational.aggregates.plan import DAY, Value
from tfmarkov.readers.tabular.column_kinds import split_words

MAX_MAGNITUDE = float(np.finfo(np.float32).max)  # a larger number counts as missing
STRING_KINDS = ("category", "text")
KINDS_BY_ENCODING = {
    "number": ("number",),
    "age": ("date",),
    "missing": ("number", "date", *STRING_KINDS),
    "length": STRING_KINDS,
    "category": STRING_KINDS,
    "word": STRING_KINDS,
}


class RowEncoder:
    """Encodes the columns of some rows of one table.

    Args:
        database: The database.
        rows: Visible rows of the table, or `NO_ROW`, which is encoded as NaN. Rows may repeat.
        times: The time at which each row is read. A later date is encoded as a missing one.
    """

    def __init__(self, database: Database, rows: np.ndarray, times: np.ndarray) -> None:
        self.rows = rows
        self._database = database
        self._times = times
        self._words: dict[str | None, tuple[np.ndarray, pd.Series]] = {}

    def encode_value(self, value: Value) -> np.ndarray:
        """Return the float64 `value` of each row. `value.lookup` must have been applied to the rows."""
        if value.column is None:
            table = get_table(self._database, value.table)
            return compute_ages(take_rows(table.get_microseconds(), self.rows, EARLIEST_TIME), self._times)
        column = get_column(self._database, value.table, value.column)
        if get_column_kind(column) not in KINDS_BY_ENCODING[value.encoding]:
            column = _convert_empty_column(column, value)
        if isinstance(column, Categories):
            encoded = self._encode_strings(column, value)
        else:
            numbers = self._read_numbers(column)
            encoded = np.isnan(numbers) if value.encoding == "missing" else numbers
        return np.where(self.rows == NO_ROW, np.nan, encoded)

    def get_codes(self, column: Categories) -> np.ndarray:
        """Return the code of each row in `column`, or -1."""
        return take_rows(column.codes, self.rows, -1)

    def list_words(self, column: Categories, name: str | None) -> tuple[np.ndarray, pd.Series]:
        """Return the code and the text of each word in the rows' distinct values of the column `name`."""
        if name not in self._words:
            codes = _list_distinct_codes(self.get_codes(column))
            indices, words = split_words(normalize_text(pd.Series(column.names[codes], dtype=str)))
            self._words[name] = codes[indices], words
        return self._words[name]

    def _read_numbers(self, column: np.ndarray) -> np.ndarray:
        if get_column_kind(column) == "date":
            return compute_ages(take_rows(column.view(np.int64), self.rows, EARLIEST_TIME), self._times)
        return mask_overflow(take_rows(column, self.rows, np.nan))

    def _encode_strings(self, column: Categories, value: Value) -> np.ndarray:
        codes = self.get_codes(column)
        if value.encoding == "missing":
            return codes < 0
        encoded_names = np.zeros(len(column.names) + 1)  # the last entry is that of a missing value
        if value.encoding == "word":
            word_codes, words = self.list_words(column, value.column)
            encoded_names[word_codes[(words == value.term).to_numpy()]] = 1
        else:
            distinct = _list_distinct_codes(codes)
            names = column.names[distinct]
            encoded_names[distinct] = (
                list(map(len, names)) if value.encoding == "length" else names == value.term
            )
        return encoded_names[codes]


def compute_ages(dates: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the days from `dates` to `times`, or NaN for a date that is later or unknown."""
    return np.where((dates > EARLIEST_TIME) & (dates <= times), (times - dates) / DAY, np.nan)


def mask_overflow(numbers: np.ndarray) -> np.ndarray:
    """Return `numbers`, with NaN for those that are infinite as float32."""
    return np.where(np.abs(numbers) <= MAX_MAGNITUDE, numbers, np.nan)


def _list_distinct_codes(codes: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.bincount(codes + 1)[1:])


def _convert_empty_column(column: Column, value: Value) -> Column:
    """Return `column` as the kind that `value` needs. The kind of a column without values is arbitrary."""
    expected_kind = KINDS_BY_ENCODING[value.encoding][0]
    is_missing = column.codes < 0 if isinstance(column, Categories) else np.isnan(column)
    if not is_missing.all():
        raise InputError(
            f"The model expects values of the kind {expected_kind!r} in the column {value.column!r} of the "
            f"table {value.table!r}, but they are of the kind {get_column_kind(column)!r}."
        )
    if expected_kind in STRING_KINDS:
        return Categories(np.full(len(is_missing), -1, np.int32), np.empty(0, object))
    return np.full(len(is_missing), np.nan if expected_kind == "number" else np.datetime64("NaT", "us"))
