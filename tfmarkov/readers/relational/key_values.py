"""Matching the values of a foreign key with those of the column that it refers to."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tfmarkov.data.database import NO_ROW
from tfmarkov.readers.relational.cells import convert_to_strings, is_string_column
from tfmarkov.readers.tabular.numbers import GROUPED_INTEGER


def can_be_key(values: pd.Series) -> bool:
    """Return whether a normalized column holds integers or strings."""
    return values.dtype.kind == "i" or is_string_column(values)


def find_parent_rows(values: pd.Series, keys: pd.Series) -> np.ndarray:
    """Return the int32 index in `keys` of each of `values`, or `NO_ROW`.

    A value that `keys` lack matches the only key that differs from it in letter case or number formatting.
    """
    if values.dtype != keys.dtype:
        values = convert_to_strings(values)
        keys = convert_to_strings(keys)
    rows = _look_up_values(values, keys)
    is_unmatched = (rows == NO_ROW) & values.notna().to_numpy()
    if is_string_column(keys) and is_unmatched.any():
        canonical_keys = canonicalize_keys(keys)
        canonical_keys = canonical_keys.mask(canonical_keys.duplicated(keep=False))
        rows[is_unmatched] = _look_up_values(canonicalize_keys(values[is_unmatched]), canonical_keys)
    return rows


def canonicalize_keys(keys: pd.Series) -> pd.Series:
    """Return keys as lowercase strings, and integers without leading zeros, separators or ".0"."""
    if not is_string_column(keys):
        return convert_to_strings(keys)
    keys = keys.str.lower()
    is_grouped = keys.str.fullmatch(rf"{GROUPED_INTEGER}(?:\.00?)?")
    if is_grouped.any():
        keys = keys.mask(is_grouped, keys.str.replace("[, \xa0]", "", regex=True))
    if keys.str.fullmatch(r"0\d+|\d+[.,]00?").any():
        keys = keys.str.replace(r"^0*(\d+)(?:[.,]00?)?$", r"\1", regex=True)
    return keys


def _look_up_values(values: pd.Series, keys: pd.Series) -> np.ndarray:
    rows = pc.index_in(pa.array(values), value_set=pa.array(keys), skip_nulls=True)
    return np.array(rows.fill_null(NO_ROW), np.int32)
