"""Cells that hold several values: lists in Parquet or a DataFrame, and vectors that are written as text."""

import re

import numpy as np
import pandas as pd

from tfmarkov.errors import InputError
from tfmarkov.readers.tabular.missing_values import is_missing_marker
from tfmarkov.readers.tabular.numbers import NUMBER_PATTERNS, PLAIN_NUMBER

OPENING = r"(?:array\(|tensor\()?[\[({]\s*"
CLOSING = r"[,\s]*[\])}](?:,[^\[]*)?\)?"
ENTRY = rf"(?:{PLAIN_NUMBER}|nan|\.\.\.)"
ENTRIES = rf"{ENTRY}(?:[,;|\s]+{ENTRY})+"
VECTOR_START = re.compile(rf"(?:{OPENING})?{ENTRY}[,;|\s]+{ENTRY}")
SAMPLE_SIZE = 200
MIN_INTEGER_VECTOR_LENGTH = 4  # without brackets, fewer integers could be a date or a phone number


def expand_cells(name: str, cells: pd.Series, location: str) -> dict[str, pd.Series]:
    """Return a column of vectors as one column per entry. Any other list gives its row several values.

    Raises:
        InputError: If vectors in text cells are abbreviated, or differ in length.
    """
    if isinstance(cells.dtype, pd.StringDtype):
        entries = _parse_text_vectors(cells.dropna(), location)
    else:
        entries = cells.dropna().explode().infer_objects() if cells.dtype == object else None
    if entries is None:
        return {name: cells}
    lengths = entries.index.value_counts(sort=False)
    if entries.dtype.kind not in "iuf" or lengths.nunique() != 1 or lengths.iloc[0] == 1:
        return {name: entries}
    matrix = entries.to_numpy().reshape(len(lengths), -1)
    rows = entries.index.unique()
    return {f"{name}[{index}]": pd.Series(values, rows) for index, values in enumerate(matrix.T)}


def _parse_text_vectors(text: pd.Series, location: str) -> pd.Series | None:
    """Return the entries of the vectors, indexed by row number, or `None` if the cells are not vectors."""
    if not any(map(VECTOR_START.match, text.iloc[:: max(len(text) // SAMPLE_SIZE, 1)].tolist())):
        return None
    text = text[~is_missing_marker(text) & (text != "[]")]
    has_brackets = text.str.fullmatch(OPENING + ENTRIES + CLOSING).all()
    if not has_brackets:
        is_number = text.str.fullmatch("|".join(NUMBER_PATTERNS.values()))
        if (
            is_number.mean() > 0.5
            or not text.str.fullmatch(ENTRIES).all()
            or text.str.contains(r"(?:^|[,;|\s])0\d").any()
        ):
            return None
    stripped = text.str.replace(rf"^{OPENING}|{CLOSING}$", "", regex=True)
    entries = stripped.str.split(r"[,;|\s]+", regex=True).explode()
    lengths = entries.index.value_counts(sort=False)
    has_fixed_length = lengths.nunique() == 1 and (
        has_brackets or lengths.iloc[0] >= MIN_INTEGER_VECTOR_LENGTH
    )
    if not has_fixed_length and not entries.str.contains(".", regex=False).any():
        return None  # sets of integer codes
    invalid_rows = [*entries.index[entries == "..."], *lengths.index[lengths != lengths.mode()[0]]]
    if invalid_rows:
        raise InputError(
            f"{location}, row {invalid_rows[0]}: the vector is abbreviated, or has another length than the "
            "others. Write all entries, or list the column in --drop."
        )
    return entries.astype(np.float64)
