"""The columns other than keys and row times, as numbers, dates, categories or free text."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from tfmarkov.data.database import Categories, Column
from tfmarkov.errors import InputError
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.relational.catalog import COMPOSITE_SEPARATOR
from tfmarkov.readers.relational.cells import convert_to_strings, find_markers, is_string_column
from tfmarkov.readers.relational.date_columns import is_date_column, read_dates
from tfmarkov.readers.relational.loading import ColumnName, find_columns, resolve_columns
from tfmarkov.readers.relational.schema import RawTable
from tfmarkov.readers.tabular.column_kinds import (
    CODE_PATTERN,
    MAX_CATEGORIES,
    MIN_VALUE_COUNT,
    are_identifier_numbers,
    are_identifier_strings,
    can_parse_sample,
    is_free_text,
)
from tfmarkov.readers.tabular.dates import parse_durations
from tfmarkov.readers.tabular.missing_values import MISSING_MARKER, find_missing_markers, is_missing_marker
from tfmarkov.readers.tabular.numbers import parse_numbers

ADDRESS_PATTERN = r"(?i:[a-z]+://|www\.)\S+|[^\s@]+@[^\s@]+\.\w+"  # a URL or an e-mail address
DURATION_SIGN = r":|^P\d*[DT]|\d days?\b"
MAX_WORDS_PER_NAME = 3


class ColumnOverrides(NamedTuple):
    """The columns that `categorical`, `keep` and `drop` name, and the markers that `keep` names."""

    categorical: set[ColumnName]
    kept: set[ColumnName]
    kept_markers: Collection[str]
    dropped: set[ColumnName]  # only a later dump still has these


def resolve_overrides(
    tables: Mapping[str, RawTable], options: ReadOptions, is_strict: bool
) -> ColumnOverrides:
    """Return the overrides of `options`. If `is_strict`, an unknown name raises `InputError`."""

    def collect_columns(names: Collection[str], option: str) -> set[ColumnName]:
        return {
            column
            for name in names
            for column in (resolve_columns(name, tables, option) if is_strict else find_columns(name, tables))
        }

    markers = [name for name in options.keep if re.fullmatch(MISSING_MARKER, name)]
    # The name of a table keeps it despite the leak check.
    kept_names = [name for name in options.keep if name not in markers and name not in tables]
    return ColumnOverrides(
        collect_columns(options.categorical, "categorical"),
        collect_columns(kept_names, "keep"),
        markers,
        {column for name in options.drop for column in find_columns(name, tables)},
    )


def read_attributes(
    table: RawTable, excluded: Collection[str], overrides: ColumnOverrides, context: ReadContext
) -> dict[str, Column]:
    """Return the columns other than `excluded`: those that the spec lists, or else all but identifiers."""
    columns = [name for name in table.column_names if name not in excluded]
    kinds: dict[str, str] = {}
    if table.spec.columns is None:
        identifiers = []
        for column in columns:
            kind = _infer_kind(table, column, (table.name, column) in overrides.kept)
            if kind == "identifier":
                identifiers.append(column)
            elif kind is not None:
                kinds[column] = kind
        if names := [name for name in identifiers if (table.name, name) not in overrides.categorical]:
            context.notes.append(
                f"Left out the identifiers, URLs and e-mail addresses of {table.name}: {', '.join(names)}. "
                "--keep reads such a column."
            )
    else:
        kinds = {table.resolve_column(name): kind for name, kind in table.spec.columns.items()}
    if context.like is None:
        for column in columns:
            if (table.name, column) in overrides.categorical:
                kinds[column] = "category"
            elif (table.name, column) in overrides.kept and column not in kinds:
                kinds[column] = _infer_kind(table, column, is_kept=True) or "category"
    elif new_columns := [
        name
        for name in columns
        if name not in kinds
        and (table.name, name) not in overrides.dropped
        and _infer_kind(table, name) not in (None, "identifier")
    ]:
        context.notes.append(
            f"Ignored the columns of {table.name} that the earlier database lacks: {', '.join(new_columns)}."
        )
    return {
        column: _read_column(table, column, kinds[column], overrides.kept_markers, context.notes)
        for column in columns
        if column in kinds
    }


def _infer_kind(table: RawTable, column: str, is_kept: bool = False) -> str | None:
    """Return one of `COLUMN_KINDS`, "identifier", or `None` for a column without values."""
    values = table.frame[column]
    sample = table.get_sample(column)
    if sample.empty:
        return None
    if is_date_column(table, column):
        return "date"
    is_key_name = table.parsed_names[column].is_key and COMPOSITE_SEPARATOR not in column
    if not is_string_column(values):
        is_identifier = values.dtype.kind == "i" and not is_kept
        if not (
            is_identifier
            and (is_key_name or are_identifier_numbers(column, values.dropna().to_numpy(np.int64)))
        ):
            return "number"
    else:
        sample = sample[~is_missing_marker(sample)]
        is_identifier = not is_kept and len(sample) > 0
        if is_identifier and sample.str.fullmatch(ADDRESS_PATTERN).mean() > 0.5:
            return "identifier"
        if not (is_identifier and (is_key_name or are_identifier_strings(column, sample))):
            if can_parse_sample(sample, _create_number_parser(table, column)):
                return "number"
            is_code = len(sample) >= MIN_VALUE_COUNT and sample.str.fullmatch(CODE_PATTERN).mean() > 0.5
            if not (is_identifier and is_code):
                return "text" if _is_text_column(table, sample, values) else "category"
    return "identifier" if sample.is_unique and values.dropna().is_unique else "category"


def _is_text_column(table: RawTable, sample: pd.Series, values: pd.Series) -> bool:
    """Return whether `values` are free text. The short names in a lookup table repeat in its children."""
    is_lookup = table.is_referenced and len(values) <= MAX_CATEGORIES
    if is_lookup and sample.str.count(r"\S+").sum() <= MAX_WORDS_PER_NAME * len(sample):
        return False
    return is_free_text(sample, values.dropna())


def _read_column(
    table: RawTable, column: str, kind: str, kept_markers: Collection[str], notes: list[str]
) -> Column:
    values = table.frame[column]
    if kind in ("category", "text"):
        return _encode_categories(values, kind == "text", kept_markers)
    if kind == "date":
        result, invalid = read_dates(table, column, notes)
    elif values.dtype.kind in "if":
        return values.to_numpy(np.float64, na_value=np.nan)
    else:
        text = convert_to_strings(values)
        if len(markers := find_markers(pa.array(text), MISSING_MARKER)):
            text = text.mask(text.isin(markers.to_pylist()))
        result = _create_number_parser(table, column)(text)
        invalid = text[np.isnan(result)].dropna()
    if len(invalid):
        first = f"row {invalid.index[0]}: {invalid.iloc[0]!r} is not a {kind}"
        if len(invalid) > values.count() / 2:
            raise InputError(
                f"{table.format_location(column)}, {first}, nor are most other values. "
                "Correct the column, or give it another kind in a manifest."
            )
        notes.append(
            f"{table.name}.{column} is unreadable in {len(invalid):,} of {len(values):,} rows "
            f"(first: {first}). Those values are read as missing."
        )
    return result


def _create_number_parser(table: RawTable, column: str) -> Callable[[pd.Series], np.ndarray]:
    """Return the function that reads the strings of `column` as numbers, and its durations as seconds."""

    def parse_text(text: pd.Series) -> np.ndarray:
        location = table.format_location(column)
        if not convert_to_strings(table.get_sample(column)).str.contains(DURATION_SIGN).any():
            return parse_numbers(text, table.formats.decimal, location)
        is_duration = text.str.contains(DURATION_SIGN).to_numpy()
        numbers = parse_numbers(text.mask(is_duration), table.formats.decimal or ".", location)
        codes, distinct = pd.factorize(text[is_duration])
        numbers[is_duration] = parse_durations(pd.Series(distinct).str.removeprefix("+"))[codes]
        return numbers

    return parse_text


def _encode_categories(values: pd.Series, is_text: bool, kept_markers: Collection[str]) -> Categories:
    codes, distinct = pd.factorize(values)
    names = convert_to_strings(pd.Series(distinct))
    markers = find_missing_markers(names, kept_markers)
    names = names[~names.isin(markers)].sort_values()
    new_codes = np.full(len(distinct) + 1, -1, np.int32)  # the last entry is for the code -1
    new_codes[names.index] = np.arange(len(names))
    return Categories(new_codes[codes], names.to_numpy(object), is_text)
