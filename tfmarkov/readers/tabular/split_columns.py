"""The columns that assign the rows of a table to the parts of a split."""

import re

import numpy as np
import pandas as pd

from tfmarkov.data.link_splitter import TEST, TRAIN, VALIDATION
from tfmarkov.data.split import PART_NAMES
from tfmarkov.errors import InputError, suggest_name
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.tabular.missing_values import is_missing_marker
from tfmarkov.readers.tabular.spelling import to_column_key
from tfmarkov.readers.tabular.table import Table

NO_PART = -1
SPLIT_KEYS = ("split", "partition")
PART_BY_ALIAS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("validation", "validate", "valid", "val", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}
MASK_KEY = re.compile(rf"(?:is|in|mask)?({'|'.join(PART_BY_ALIAS)})(?:mask|set|split)?")
MASK_VALUES = dict.fromkeys(("1", "true", "t", "yes", "y"), 1)
MASK_VALUES |= dict.fromkeys(("", "0", "false", "f", "no", "n"), 0)


def find_split_columns(table: Table, options: ReadOptions, context: ReadContext) -> list[str]:
    """Return the column of part names or the mask columns of `table`, if it has any."""
    dropped = {table.find_column(name) for name in (*options.drop, options.label_column) if name}
    names = [name for name in table.column_names if name not in dropped]
    masks = [name for name in names if _is_mask_column(table, name)]
    mask_parts = {_get_mask_part(name) for name in masks}
    # A lone column named "valid" or "test" is more likely a property than a mask.
    if (
        len(masks) == 1
        and "mask" not in masks[0].lower()
        and (mask_parts == {VALIDATION} or to_column_key(masks[0]) in PART_BY_ALIAS)
    ):
        masks = []
    if options.split_column is not None and (column := table.find_column(options.split_column)):
        context.used_options.add("split_column")
        return masks if column in masks else [column]
    if (column := table.find_column(None, SPLIT_KEYS)) in names:
        keys = set(map(to_column_key, table.get_text(column).unique()))
        if len(keys) <= len(PART_NAMES) or keys & PART_BY_ALIAS.keys():
            return [column]
    return masks or [name for name in names if _has_part_names(table, name)][:1]


def read_parts(table: Table, columns: list[str]) -> pd.Series:
    """Return each row's part, or `NO_PART`, from the result of `find_split_columns`.

    Raises:
        InputError: If a cell is not the name of a part, or a row is in two masks.
    """
    if _is_mask_column(table, columns[0]):
        masks = np.column_stack([_map_cells(table.get_text(name), MASK_VALUES) for name in columns]).astype(
            bool
        )
        if len(rows := table.frame.index[masks.sum(axis=1) > 1]):
            raise InputError(f"{table.name}, row {rows[0]} is in two of {', '.join(columns)}. Put it in one.")
        mask_parts = np.array([_get_mask_part(name) for name in columns])
        remainder = TRAIN if TRAIN not in mask_parts else TEST if len(columns) == 1 else NO_PART
        return pd.Series(
            np.where(masks.any(axis=1), mask_parts[masks.argmax(axis=1)], remainder), table.frame.index
        )
    text = table.get_text(columns[0])
    parts = _map_cells(text, PART_BY_ALIAS).mask(is_missing_marker(text), NO_PART)
    if len(invalid := text[parts.isna()]):
        raise InputError(
            f"{table.name}, row {invalid.index[0]} has the split {invalid.iloc[0]!r}. "
            f"{suggest_name(invalid.iloc[0], PART_NAMES)} "
            f"If {columns[0]!r} is not a split, list it in --drop."
        )
    return parts.astype(int)


def _map_cells(text: pd.Series, value_by_key: dict[str, int]) -> pd.Series:
    return text.map(
        {cell: value_by_key.get(to_column_key(cell.removesuffix(".0")), np.nan) for cell in text.unique()}
    )


def _get_mask_part(name: str) -> int | None:
    match = MASK_KEY.fullmatch(to_column_key(name))
    return PART_BY_ALIAS[match[1]] if match else None


def _is_mask_column(table: Table, name: str) -> bool:
    return _get_mask_part(name) is not None and bool(
        _map_cells(table.get_text(name), MASK_VALUES).notna().all()
    )


def _has_part_names(table: Table, name: str) -> bool:
    """Return whether the column holds only names of parts, including the training part and another."""
    column = table.frame[name]
    if to_column_key(str(column.iloc[0])) not in ("", "nan", "none", *PART_BY_ALIAS):
        return False
    cells = table.get_text(name).drop_duplicates()
    parts = {PART_BY_ALIAS.get(to_column_key(cell)) for cell in cells[~is_missing_marker(cells)]}
    return None not in parts and parts > {TRAIN}
