"""Recognizing and parsing the columns that hold dates, as dates, as strings or as integers."""

import re
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tfmarkov.readers.relational.cells import convert_to_strings, is_string_column
from tfmarkov.readers.relational.naming import split_name
from tfmarkov.readers.relational.schema import RawTable
from tfmarkov.readers.tabular.column_kinds import can_parse_sample
from tfmarkov.readers.tabular.dates import ZONE_HOURS, convert_unix_times, parse_dates
from tfmarkov.readers.tabular.missing_values import is_missing_marker
from tfmarkov.readers.tabular.numbers import PLAIN_NUMBER

# A name under which numbers can be dates. It matches the name's words, joined by spaces.
DATE_NAME = re.compile(
    r"(date|datum|timestamp|time|\b(day|dt|ts|dob|epoch|utc|created|issued|fecha|dat))"
    r"( (key|id|sk|ms|s|utc))?$|^(date|dt|time|timestamp|fecha)\b|\w (at|on)$"
)
EXPLICIT_DATE_NAME = re.compile(r"(?<!up)(?<!candi)(date|datum|timestamp)$|^date\b|\bcreated\b|ed (at|on)$")
COMPACT_DATE = r"((?:19|20)?\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
TIME_OF_DAY = r"([ T]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?)?"
COMPACT_TIMESTAMP = r"((?:19|20)\d\d)([01]\d)([0-3]\d)([0-2]\d)([0-5]\d)([0-5]\d)"
UNIX_TIME = r"(?:[5-9]|1\d|2\d)\d{8}(?:\d{3}){0,3}(?:\.\d+)?"  # from 1985 to 2065
YEAR = r"(?:1[6-9]|2[01])\d\d"
MONTH = rf"{YEAR}[-/]\d\d?|\d\d?[-/]{YEAR}|[A-Za-z]+[- ]{YEAR}"
SERIAL_DATE = r"[2-5]\d{4}(?:\.\d+)?"  # as spreadsheets store dates, from 1954 to 2064
SERIAL_EPOCH = np.datetime64("1899-12-30", "us")
ZONE = rf"Z|UTC|GMT|[-+]\d\d(?::?\d\d)?|{'|'.join(ZONE_HOURS)}"
ZONE_SUFFIX = r"\d:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[AP]M )?({group}" + ZONE + ")$"
UTC_NAME = r"^(?:Z|GMT|[-+]00:?(?:00)?)$"
CENTURY_PIVOT = 69  # two-digit years from here on are in the 20th century, as in `strptime`
DETECTION_SAMPLE_SIZE = 200
SECONDS_PER_DAY = 86_400
MIN_FORMAT_SHARE = 0.9


def is_date_column(table: RawTable, column: str) -> bool:
    """Return whether most values of `column` are dates. Numbers count only under a name such as `date`."""
    sample = table.get_sample(column)
    if sample.dtype.kind == "M" or sample.empty:
        return not sample.empty
    if DATE_NAME.search(" ".join(split_name(column))):
        number_format = _detect_number_format(sample)
        if number_format not in (None, YEAR) and (number_format != SERIAL_DATE or has_date_name(column)):
            return True
    if not is_string_column(sample):
        return False
    text = _get_present_text(sample.iloc[:: max(len(sample) // DETECTION_SAMPLE_SIZE, 1)])
    if text.str.fullmatch(rf"{PLAIN_NUMBER}|\+?[\d:.]*:[\d.]*").mean() > 0.5:  # numbers and durations
        return False
    return can_parse_sample(text, lambda cells: parse_dates(cells, table.formats.day_first, ""))


def has_date_name(column: str) -> bool:
    """Return whether the name `column` can only be that of a date, unlike "time" or "day"."""
    return EXPLICIT_DATE_NAME.search(" ".join(split_name(column))) is not None


def is_year_column(table: RawTable, column: str) -> bool:
    """Return whether the values of `column` are years, such as 2024."""
    return _detect_number_format(table.get_sample(column)) == YEAR


def detect_period(table: RawTable, column: str) -> Literal["Y", "M"] | None:
    """Return NumPy's unit if the values of `column` are years, such as 2024, or months, such as 2024-01."""
    sample = table.get_sample(column)
    if is_string_column(sample) and _get_present_text(sample).str.fullmatch(MONTH).mean() >= MIN_FORMAT_SHARE:
        return "M"
    return "Y" if is_year_column(table, column) else None


def read_dates(table: RawTable, column: str, notes: list[str]) -> tuple[np.ndarray, pd.Series]:
    """Return `column` as UTC `datetime64[us]`, and the cells that are neither dates nor missing."""
    values = table.frame[column]
    if values.dtype.kind == "M":
        return values.to_numpy(), values.iloc[:0]
    number_format = _detect_number_format(table.get_sample(column))
    if number_format in (UNIX_TIME, SERIAL_DATE):
        numbers = pd.to_numeric(values, errors="coerce").to_numpy(np.float64, na_value=np.nan)
        numbers = np.where(numbers > 0, numbers, np.nan)
        if number_format == UNIX_TIME:
            times = convert_unix_times(numbers)
        else:
            times = SERIAL_EPOCH + np.round(numbers * SECONDS_PER_DAY).astype("timedelta64[s]")
            notes.append(f"Read {table.name}.{column} as a spreadsheet's dates, in days since 1899-12-30.")
    elif number_format is not None:
        codes, distinct = pd.factorize(values)
        parsed = _parse_number_format(_pad_digits(pd.Series(distinct)), number_format)
        times = np.append(parsed, np.datetime64("NaT", "us"))[codes]
    else:
        text = convert_to_strings(values)
        times = parse_dates(text, table.formats.day_first, table.format_location(column))
        _note_time_zones(text, f"{table.name}.{column}", notes)
    invalid = _get_present_text(values[np.isnat(times)].dropna())
    return times, invalid


def add_time_of_day(table: RawTable, column: str, dates: np.ndarray, notes: list[str]) -> np.ndarray:
    """Return `dates`, those of `column`, plus the time of day in a column such as `time` beside `date`."""
    name = re.sub(r"date|day", "time", "".join(split_name(column)))
    sibling = next((other for other in table.column_names if "".join(split_name(other)) == name), column)
    is_dated = ~np.isnat(dates)
    if sibling == column or (dates[is_dated] != dates[is_dated].astype("datetime64[D]")).any():
        return dates
    values = table.frame[sibling]
    if is_string_column(values):
        codes, distinct = pd.factorize(values.mask(is_missing_marker(values.fillna(""))))
        text = pd.Series(distinct, dtype="str")
        clock_times = parse_dates("1970-01-01 " + text.where(text.str.match(r"\d\d?:\d\d")), None, "")
        seconds = np.append((clock_times - np.datetime64(0, "us")) / np.timedelta64(1, "s"), np.nan)[codes]
        present_count = np.count_nonzero(codes >= 0)
    elif values.dtype.kind == "f":  # a typed time of day is a number of seconds
        seconds = values.where(values.between(0, SECONDS_PER_DAY)).to_numpy(np.float64, na_value=np.nan)
        present_count = values.count()
    else:
        return dates
    if np.isfinite(seconds).sum() < max(MIN_FORMAT_SHARE * present_count, 1):
        return dates
    notes.append(f"Each row of {table.name} is dated by its {column} and its {sibling}.")
    return dates + np.round(np.nan_to_num(seconds) * 1e6).astype("timedelta64[us]")


def _get_present_text(values: pd.Series) -> pd.Series:
    """Return `values` as strings, without the markers of a missing date."""
    text = convert_to_strings(values)
    return text[~is_missing_marker(text) & (text != "0")]


def _pad_digits(values: pd.Series) -> pd.Series:
    """Return `values` as strings, with the leading zeros that YYMMDD loses as an integer."""
    text = convert_to_strings(values)
    return text.mask(text.str.fullmatch(r"\d{3}|\d{5}"), text.str.zfill(6))


def _detect_number_format(sample: pd.Series) -> str | None:
    """Return the pattern of the dates that are written without separators in `sample`, if they are."""
    if sample.dtype.kind == "M":
        return None
    if sample.dtype.kind == "f":
        sample = sample.round().clip(-(2**62), 2**62).astype("Int64")
    text = _get_present_text(sample)
    if text.empty:
        return None
    for pattern in (YEAR, COMPACT_TIMESTAMP, UNIX_TIME):
        if text.str.fullmatch(pattern).mean() >= MIN_FORMAT_SHARE:
            return pattern
    # Small counts, such as 101 to 131, are also valid as YYMMDD without its leading zeros.
    if (text.str.len() >= 5).mean() < 0.5:
        return None
    is_compact = text.str.zfill(6).str.fullmatch(COMPACT_DATE + TIME_OF_DAY)
    if is_compact.mean() >= MIN_FORMAT_SHARE:
        return COMPACT_DATE
    return SERIAL_DATE if text.str.fullmatch(SERIAL_DATE).mean() >= MIN_FORMAT_SHARE else None


def _parse_number_format(text: pd.Series, pattern: str) -> np.ndarray:
    if pattern == YEAR:
        return parse_dates(text.where(text.str.fullmatch(YEAR)) + "-01-01", None, "")
    if pattern == COMPACT_TIMESTAMP:
        return parse_dates(text.str.replace(f"^{pattern}$", r"\1-\2-\3 \4:\5:\6", regex=True), None, "")
    text = text.mask(text.str.fullmatch(r"\d{4}"), text.str.zfill(6))
    text = text.where(text.str.fullmatch(pattern + TIME_OF_DAY))
    text = text.str.replace(f"^{pattern}{TIME_OF_DAY}$", r"\1-\2-\3\4", regex=True)
    centuries = pd.Series(np.where(text.str[:2] >= str(CENTURY_PIVOT), "19", "20"), text.index, "str")
    return parse_dates(text.mask(text.str.match(r"\d\d-"), centuries + text), None, "")


def _note_time_zones(text: pd.Series, name: str, notes: list[str]) -> None:
    """Note how many values have each time zone, if they do not all have the same."""
    has_zone = text.str.contains(ZONE_SUFFIX.format(group="?:"))
    if not has_zone.any():
        return
    matches = pc.extract_regex(pa.array(text[has_zone]), ZONE_SUFFIX.format(group="?P<zone>"))
    counts = pd.Series(pc.struct_field(matches, "zone"), dtype="str").value_counts()
    counts = counts.groupby(counts.index.str.replace(UTC_NAME, "UTC", regex=True), sort=False).sum()
    naive_count = len(_get_present_text(text[~has_zone].dropna()))
    if len(counts) > 1 or naive_count:
        parts = [f"{count:,} in {zone}" for zone, count in counts.iloc[:5].items()]
        if naive_count:
            parts.append(f"{naive_count:,} without a zone, read as UTC")
        notes.append(f"{name} mixes time zones ({'; '.join(parts)}). All values are converted to UTC.")
