"""Conversion of the columns of any source to four dtypes: `Int64`, `float64`, `datetime64[us]` and `str`."""

import contextlib
import uuid
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tfmarkov.readers.tabular.column_kinds import MAX_EXACT_INTEGER
from tfmarkov.readers.tabular.missing_values import MISSING_MARKER, UNAMBIGUOUS_MARKER
from tfmarkov.readers.tabular.table import is_index_column

INTEGER = r"(?:0|-?(?:[1-9][0-9]{0,17}|[1-8][0-9]{18}))"  # within the range of int64
ZERO_FRACTION = r"[.,]00?$"
ZERO_DATE = r"0000-00-00[ :0]*"  # MySQL's missing date
PROBE_SIZE = 100
MAX_BINARY_KEY_BYTES = 32
CONVERSION_ERRORS = (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, OverflowError)

type ArrowArray = pa.Array | pa.ChunkedArray


def normalize_frame(frame: pd.DataFrame, table_name: str, notes: list[str]) -> pd.DataFrame:
    """Return `frame` with missing values as nulls, and without its columns of lists, records or blobs."""
    columns = {}
    for name in frame.columns:
        if is_index_column(name):
            continue
        cells = frame[name]
        is_object_time = cells.dtype == object and pd.api.types.infer_dtype(cells) == "datetime"
        if is_object_time or isinstance(cells.dtype, pd.PeriodDtype):
            cells = cells.astype("str")  # which shows mixed time zones, and the length of a period
        values = _normalize_array(convert_to_arrow(cells))
        if values is None:
            notes.append(f"Left out {table_name}.{name}, whose values are lists, records or binary data.")
        else:
            columns[name] = values.set_axis(frame.index)
    return pd.DataFrame(columns, index=frame.index, copy=False)


def convert_to_arrow(values: pd.Series | Sequence[object]) -> ArrowArray:
    """Return `values` as an Arrow array, of strings if they have no common type."""
    try:
        return pa.array(values, from_pandas=True)
    except CONVERSION_ERRORS:
        is_missing = pd.Series(values, dtype=object).isna()
        strings = [None if missing else str(value) for value, missing in zip(values, is_missing, strict=True)]
        return pa.array(strings, pa.large_string())


def convert_to_strings(values: pd.Series) -> pd.Series:
    """Return a normalized column with the dtype `str`."""
    if is_string_column(values):
        return values
    strings = pd.Series(pa.array(values).cast(pa.large_string()), dtype="str").set_axis(values.index)
    if values.dtype.kind == "M":
        return strings.str.removesuffix(".000000").str.removesuffix(" 00:00:00")
    return strings


def is_string_column(values: pd.Series) -> bool:
    """Return whether a normalized column holds strings."""
    return isinstance(values.dtype, pd.StringDtype)


def find_markers(strings: ArrowArray, pattern: str) -> pa.Array:
    """Return the distinct `strings` that match `pattern`, which matches nothing that starts with 1 to 9."""
    candidates = pc.unique(strings.filter(pc.or_(pc.less(strings, "1"), pc.greater_equal(strings, ":"))))
    return candidates.filter(_match_cells(candidates, pattern))


def _normalize_array(array: ArrowArray) -> pd.Series | None:
    kind = array.type
    if pa.types.is_dictionary(kind):
        return _normalize_array(array.cast(kind.value_type))
    if isinstance(kind, pa.UuidType):
        return pd.Series([value and str(value) for value in array.to_pylist()], dtype="str")
    if isinstance(kind, pa.BaseExtensionType):
        return _normalize_array(array.cast(kind.storage_type))
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return _normalize_times(np.asarray(array))
    if pa.types.is_time(kind) or pa.types.is_duration(kind):
        unit_type = pa.time64("us") if pa.types.is_time(kind) else pa.duration("us")
        return pd.Series(np.asarray(array.cast(unit_type, safe=False).cast(pa.int64())) / 1e6)
    if pa.types.is_interval(kind):
        return pd.Series([_count_seconds(interval) for interval in array.to_pylist()], dtype=np.float64)
    if pa.types.is_floating(kind) or (pa.types.is_decimal(kind) and kind.scale > 0):
        return _normalize_floats(np.asarray(array.cast(pa.float64())))
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_decimal(kind):
        with contextlib.suppress(pa.ArrowInvalid):  # larger integers are read as strings
            return _convert_to_integers(array)
    if pa.types.is_nested(kind):
        return None
    if "binary" in str(kind):
        return _format_binary_keys(array.cast(pa.large_binary()))
    return _normalize_strings(pc.utf8_trim_whitespace(array.cast(pa.large_string())))


def _count_seconds(interval: pa.MonthDayNano | None) -> float:
    if interval is None:
        return np.nan
    return (30 * interval.months + interval.days) * 86_400 + interval.nanoseconds / 1e9


def _normalize_times(times: np.ndarray) -> pd.Series:
    """Return `times` in microseconds, with NaT for the values that stand for an infinite date."""
    days = times.astype("datetime64[D]")
    is_finite = (days >= np.datetime64("0001-01-01")) & (days <= np.datetime64("9999-12-31"))
    return pd.Series(
        np.where(is_finite, times, np.datetime64("NaT", "D")).astype("datetime64[us]"), copy=False
    )


def _normalize_floats(values: np.ndarray) -> pd.Series:
    is_missing = ~np.isfinite(values)
    present = np.where(is_missing, 0, values)
    if (present == np.floor(present)).all() and np.abs(present).max(initial=0) <= MAX_EXACT_INTEGER:
        return pd.Series(pd.arrays.IntegerArray(present.astype(np.int64), is_missing), copy=False)
    return pd.Series(np.where(is_missing, np.nan, values), copy=False)


def _normalize_strings(strings: ArrowArray) -> pd.Series:
    """Return integers if all cells are integers or missing, and otherwise strings."""
    if (integers := _parse_integers(strings)) is not None:
        return integers
    markers = find_markers(strings, f"|{UNAMBIGUOUS_MARKER}|{ZERO_DATE}")
    if len(markers):
        strings = pc.if_else(pc.is_in(strings, markers), None, strings)
    return pd.Series(strings, dtype="str")


def _parse_integers(strings: ArrowArray) -> pd.Series | None:
    """Return the cells as integers, which may end in ".0", unless one is another value or has a leading 0."""
    if not pc.all(
        _match_cells(strings[:PROBE_SIZE], f"{INTEGER}(?:{ZERO_FRACTION})?|{MISSING_MARKER}")
    ).as_py():
        return None
    with contextlib.suppress(pa.ArrowInvalid):  # several times as fast as a regular expression
        integers = _convert_to_integers(strings)
        has_leading_zero = pc.and_(pc.starts_with(strings, "0"), pc.not_equal(strings, "0"))
        return None if pc.any(has_leading_zero).as_py() else integers
    digits = pc.replace_substring_regex(strings, ZERO_FRACTION, "") if _has_fractions(strings) else strings
    is_integer = _match_cells(digits, INTEGER)
    others = pc.unique(strings.filter(pc.invert(is_integer)))
    if pc.any(is_integer).as_py() and pc.all(_match_cells(others, MISSING_MARKER), min_count=0).as_py():
        return _convert_to_integers(pc.if_else(is_integer, digits, None))
    return None


def _has_fractions(strings: ArrowArray) -> bool:
    return any(pc.any(pc.match_substring(strings, separator)).as_py() for separator in ".,")


def _format_binary_keys(array: ArrowArray) -> pd.Series | None:
    """Return short binary values as hexadecimal strings, and those of 16 bytes as UUIDs."""
    lengths = pc.min_max(pc.binary_length(array)).as_py()
    if (lengths["max"] or 0) > MAX_BINARY_KEY_BYTES:
        return None
    is_uuid = lengths["min"] == lengths["max"] == 16
    return pd.Series(
        [
            (str(uuid.UUID(bytes=value)) if is_uuid else value.hex()) if value else None
            for value in array.to_pylist()
        ],
        dtype="str",
    )


def _match_cells(strings: ArrowArray, pattern: str) -> ArrowArray:
    return pc.match_substring_regex(strings, f"^(?:{pattern})$")


def _convert_to_integers(array: ArrowArray) -> pd.Series:
    values = np.asarray(array.cast(pa.int64()).fill_null(0))
    return pd.Series(pd.arrays.IntegerArray(values, np.asarray(array.is_null())), copy=False)
