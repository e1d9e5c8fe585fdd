"""Choosing and validating primary keys."""

import re

from tfmarkov.data.names import find_name
from tfmarkov.errors import InputError
from tfmarkov.readers.relational.cells import is_string_column
from tfmarkov.readers.relational.key_values import can_be_key
from tfmarkov.readers.relational.naming import (
    NameMatch,
    ParsedName,
    get_table_words,
    is_abbreviation,
    match_table_name,
    to_singular,
)
from tfmarkov.readers.relational.schema import RawTable
from tfmarkov.readers.tabular.column_kinds import has_identifier_name, has_measurement_name
from tfmarkov.readers.tabular.edge_ids import SCIENTIFIC_NOTATION

MIN_DISTINCT_SHARE = 0.5  # a column named as its table's key, with fewer distinct values, groups the rows
MIN_UNNAMED_DISTINCT_SHARE = 0.9
NAMED_KEY_RANK = 3  # of `rank_key_name`, for `id`, `order_id` or `order_no` in the table `orders`
DATE_OR_AMOUNT = r"\d+[-/.]\d+[-/.]\d+.*|\D?-?[\d,]*\d[.,]\d+\D?"


def propose_primary_key(table: RawTable, id_column: str | None) -> str | None:
    """Return the stated or declared key, the column named as the key, or a first column that is unique.

    Args:
        table: The table.
        id_column: The label table's id column, which is the key of a table that has no other.
    """
    if table.spec.primary_key is not None:
        return table.resolve_column(table.spec.primary_key) if table.spec.primary_key else None
    if table.declared_key:
        return find_name(table.declared_key[0], table.column_names) if len(table.declared_key) == 1 else None
    columns = [
        name for name in table.column_names if can_be_key(table.frame[name]) and len(table.get_sample(name))
    ]
    names = table.parsed_names
    ranks = {name: rank for name in columns if (rank := rank_key_name(names[name], table.name))}
    ranked = sorted(ranks, key=lambda name: -ranks[name])
    for name in ranked:
        if table.is_unique(name):
            return name
        if ranks[name] >= NAMED_KEY_RANK and table.frame[name].nunique() > MIN_DISTINCT_SHARE * len(
            table.frame
        ):
            return name  # `validate_primary_key` handles its duplicates
    candidates = [name for name in columns if id_column and name.casefold() == id_column.casefold()]
    first_columns = [
        name for name in table.column_names[:1] if name in columns and not _has_amounts(table, name)
    ]
    candidates += first_columns + [
        name for name in columns if names[name].is_key or has_identifier_name(name)
    ]
    if unique_column := next(filter(table.is_unique, candidates), None):
        return unique_column
    min_count = MIN_UNNAMED_DISTINCT_SHARE * len(table.frame)
    return next((name for name in first_columns if table.frame[name].nunique() > min_count), None)


def rank_key_name(name: ParsedName, table_name: str) -> int:
    """Return how strongly a column is named as the key of its own table, from 0 (not at all) to 5."""
    match = match_table_name(name.stem, table_name)
    if not name.key_word:
        return int(match == NameMatch.EXACT)
    if not name.stem or match == NameMatch.EXACT:
        return 5 if name.key_word == "id" else 4 if name.is_key else 3 if name.stem else 1
    table_words = get_table_words(table_name)
    stem = to_singular("".join(name.stem))
    is_short_form = table_words[-len(name.stem) :] == tuple(map(to_singular, name.stem)) or is_abbreviation(
        stem, table_words[-1] if table_words else ""
    )
    return 2 if is_short_form else 0


def has_stated_key(table: RawTable) -> bool:
    """Return whether the primary key comes from a manifest, an earlier database or a declaration."""
    return table.spec.primary_key is not None or bool(table.declared_key)


def validate_primary_key(table: RawTable, is_referenced: bool, notes: list[str]) -> None:
    """Make `table.primary_key` unique by removing exact copies of rows, or unset it if it is not needed.

    Args:
        table: The table.
        is_referenced: Whether a foreign key refers to the primary key.
        notes: The notes of the read.

    Raises:
        InputError: If a stated or referenced key is missing in a row, or is shared by rows that differ.
    """
    column = table.primary_key
    if column is None:
        return
    is_needed = is_referenced or has_stated_key(table)
    if not table.is_unique(column):
        name = table.parsed_names[column]
        if not (is_needed or rank_key_name(name, table.name)):
            table.primary_key = None  # equal rows are then repeated events
            return
        _remove_copies(table, column, notes)
    if table.is_unique(column):
        table.primary_key = column if is_needed or _looks_like_key(table, column) else None
    elif is_needed:
        check_unique_values(table, column)
    else:
        invalid_count = len(table.frame) - table.frame[column].nunique()
        notes.append(
            f"{table.name}.{column} is missing or repeated in {invalid_count:,} of {len(table.frame):,} "
            "rows, so it is not a primary key. The rows stay distinct."
        )
        table.primary_key = None


def check_unique_values(table: RawTable, column: str) -> None:
    """Raise an `InputError` that names a row in which the key `column` is repeated or missing."""
    values = table.frame[column]
    location = table.format_location(column)
    if column == table.primary_key and values.hasnans:
        raise InputError(
            f"{location}, row {values.index[values.isna()][0]}: the primary key is missing "
            f"({values.isna().sum():,} of {len(values):,} rows). Fill it in or remove the row."
        )
    values = values.dropna()
    if len(repeats := values[values.duplicated()]):
        value = str(repeats.iloc[0])
        remedy = (
            "A spreadsheet seems to have rounded the ids. Export them as text."
            if re.fullmatch(SCIENTIFIC_NOTATION, value)
            else "Remove or correct one of the rows, or name another key in a manifest."
        )
        raise InputError(
            f"{location}, row {repeats.index[0]}: the key {value!r} is also in row "
            f"{values.index[values == repeats.iloc[0]][0]}, which has other values "
            f"(duplicate keys: {len(repeats):,}). {remedy}"
        )


def _remove_copies(table: RawTable, column: str, notes: list[str]) -> None:
    """Remove the rows that equal an earlier row, if that leaves no duplicate in the key `column`."""
    values = table.frame[column]
    is_shared = (values.duplicated(keep=False) & values.notna()).to_numpy()
    is_copy = is_shared.copy()
    is_copy[is_shared] = table.frame[is_shared].duplicated().to_numpy()
    if is_copy.any() and values[is_shared & ~is_copy].is_unique:
        notes.append(
            f"Removed {is_copy.sum():,} of {len(values):,} rows of {table.name}, which repeat an earlier row "
            f"and its primary key {column} (first: row {values.index[is_copy][0]})."
        )
        table.select_rows(~is_copy)


def _has_amounts(table: RawTable, column: str) -> bool:
    sample = table.get_sample(column)
    return is_string_column(sample) and bool(sample.str.fullmatch(DATE_OR_AMOUNT).any())


def _looks_like_key(table: RawTable, column: str) -> bool:
    """Return whether a unique column that nothing refers to is an identifier rather than a quantity."""
    if table.parsed_names[column].key_word or has_identifier_name(column):
        return True
    values = table.frame[column]
    if is_string_column(values):
        return True
    return (
        not has_measurement_name(column)
        and values.max() - values.min() < 2 * len(values)
        and values.min() <= 1
    )
