"""The time column of an edge table."""

import numpy as np
import pandas as pd

from tfmarkov.errors import InputError
from tfmarkov.readers.tabular.dates import convert_unix_times, parse_dates
from tfmarkov.readers.tabular.formats import ValueFormats
from tfmarkov.readers.tabular.missing_values import is_missing_marker
from tfmarkov.readers.tabular.numbers import PLAIN_NUMBER, AmbiguousValueError
from tfmarkov.readers.tabular.spelling import to_column_key
from tfmarkov.readers.tabular.table import Table, convert_to_text

SAMPLE_SIZE = 200
EPOCH_PATTERN = r"(?:[5-9]|1\d|20)\d{8}(?:\d{3}){0,3}(?:\.\d+)?"  # from 1985 to 2036
COMPACT_DATE_PATTERN = r"(?:19|20)\d\d[01]\d[0-3]\d"
YEAR_PATTERN = r"[12]\d{3}"


def is_time_column(table: Table, name: str) -> bool:
    """Return whether a column holds dates. Numbers count only if the column's name or position fits too."""
    text = convert_to_text(table.frame[name].iloc[:: max(len(table.frame) // SAMPLE_SIZE, 1)])
    text = text[~is_missing_marker(text)]
    key = to_column_key(name)
    if text.empty:
        return False
    if not text.str.fullmatch(PLAIN_NUMBER).all():
        try:
            return bool(np.isnat(parse_dates(text, None, "")).mean() <= 0.1)
        except AmbiguousValueError:
            return True
    if key in ("timestamp", "timestep", "ts"):
        return True
    if "year" in key:
        return bool(text.str.fullmatch(YEAR_PATTERN).all())
    if not table.has_header:
        is_last = name == table.column_names[-1]
        has_epoch_ids = table.get_text("1").iloc[:SAMPLE_SIZE].str.fullmatch(r"\d{9,}").any()
        return bool(is_last and not has_epoch_ids and text.str.fullmatch(EPOCH_PATTERN).all())
    has_time_name = any(word in key for word in ("time", "date", "created"))
    return bool(has_time_name and text.str.fullmatch(f"{EPOCH_PATTERN}|{COMPACT_DATE_PATTERN}").all())


def read_edge_times(table: Table, name: str, formats: ValueFormats) -> np.ndarray:
    """Return a column as `datetime64[us]`, with NaT for missing values. Numbers are years or Unix times.

    Raises:
        InputError: If a cell is not a date.
    """
    text = table.get_text(name)
    text = text.mask(is_missing_marker(text))
    present = text.dropna()
    location = f"{table.name}, column {name!r}"
    if present.str.fullmatch(YEAR_PATTERN).all():
        times = parse_dates(text + "-01", None, location)
    elif present.str.fullmatch(COMPACT_DATE_PATTERN).all():
        times = pd.to_datetime(text, format="%Y%m%d", errors="coerce").to_numpy("datetime64[us]")
    elif present.str.fullmatch(PLAIN_NUMBER).all():
        times = convert_unix_times(text.astype(float).to_numpy())
    else:
        times = parse_dates(text, formats.day_first, location)
    if len(invalid := text[np.isnat(times)].dropna()):
        raise InputError(
            f"{location}, row {invalid.index[0]}: {invalid.iloc[0]!r} is not a date. "
            "Correct the cell, or list the column in --drop."
        )
    return times
