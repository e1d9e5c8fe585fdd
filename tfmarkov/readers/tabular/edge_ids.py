"""Validation of the ids in the endpoint columns of an edge table."""

import re

import numpy as np
import pandas as pd

from tfmarkov.errors import InputError
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.tabular.missing_values import (
    UNAMBIGUOUS_MARKER,
    find_missing_markers,
    is_missing_marker,
)
from tfmarkov.readers.tabular.numbers import GROUPED_INTEGER

SCIENTIFIC_NOTATION = r"\d(?:\.\d+)?[eE]\+\d\d"
FULL_WIDTH_NUMBER = "[\uff10-\uff19]+"
MAX_NAME_DEGREE_RATIO = 3


def mask_missing_endpoints(
    rows: pd.DataFrame, options: ReadOptions, context: ReadContext, table_name: str
) -> pd.DataFrame:
    """Return the `source` and `target` columns with NaN for each marker of a missing value.

    Among ids that are words, a marker such as `NA` or `null` is an id if it is used like one: as both a
    source and a target, and not much more often than other ids.
    """
    if not any(is_missing_marker(rows[role]).any() for role in rows):
        return rows
    degrees = pd.concat([rows["source"], rows["target"]]).value_counts()
    ids = degrees.index.to_series()
    has_word_ids = not ids[~is_missing_marker(ids)].str.contains(r"\d").all()
    markers = []
    for marker in find_missing_markers(ids, options.keep):
        is_used_as_id = (rows == marker).any().all() and degrees[
            marker
        ] <= MAX_NAME_DEGREE_RATIO * degrees.median()
        is_word = has_word_ids and is_used_as_id and not re.fullmatch(UNAMBIGUOUS_MARKER, marker)
        if not (is_word or (context.like and context.like.get_node_indices([marker])[0] >= 0)):
            markers.append(marker)
    is_missing = rows.isin(markers)
    if markers:
        context.notes.append(
            f"Skipped {is_missing.any(axis=1).sum():,} edges of {table_name} with the missing endpoint "
            f"{', '.join(markers)}. --keep makes such a value an id."
        )
    return rows.mask(is_missing)


def check_endpoint_ids(rows: pd.DataFrame, table_name: str) -> None:
    """Refuse an id that a spreadsheet rewrote, or a single row of words among numeric ids."""
    is_integer = np.column_stack([rows[role].str.fullmatch("[0-9]+") for role in rows])
    if is_integer.all():
        return
    for index, role in enumerate(rows):
        ids = rows[role]
        is_rewritten = ids.str.fullmatch(SCIENTIFIC_NOTATION)
        if is_integer[:, 1 - index].all():
            is_rewritten |= (
                ids.str.fullmatch(f"{FULL_WIDTH_NUMBER}|{GROUPED_INTEGER}")
                | ids.str.fullmatch(r"\d+\.0").all()
            )
        if is_rewritten.any():
            raise InputError(
                f"{table_name}, row {ids.index[is_rewritten][0]}: the id {ids[is_rewritten].iloc[0]!r} "
                "looks like a number that was rewritten. Save ids as text, and write each of them one way."
            )
    non_integer_rows = np.flatnonzero(~is_integer.all(axis=1))
    if len(rows) > 2 and len(non_integer_rows) == 1 and not is_integer[non_integer_rows].any():
        row = rows.iloc[non_integer_rows[0]]
        raise InputError(
            f"{table_name}, row {row.name} has {', '.join(row)} where all other rows have numbers. "
            "Remove it if it is a second header, a row of units or a footer."
        )
