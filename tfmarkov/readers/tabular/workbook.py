"""Excel and OpenDocument workbooks."""

import datetime
from pathlib import Path

import pandas as pd

from tfmarkov.errors import InputError
from tfmarkov.readers.inputs import open_input
from tfmarkov.readers.tabular.layout import LayoutHints, build_frame

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# The sheet names that hold each kind of table, in order of preference.
SHEET_NAMES = {
    "edges": ("edges", "links"),
    "features": ("features", "nodes", "vertices"),
    "labels": ("labels", "nodes", "vertices"),
}


def read_workbook(path: Path, role: str, hints: LayoutHints, notes: list[str]) -> tuple[pd.DataFrame, bool]:
    """Return the result of `build_frame` for the only sheet with cells, or the one in `SHEET_NAMES[role]`."""
    import python_calamine

    with open_input(path, python_calamine.CalamineError) as stream:
        workbook = python_calamine.load_workbook(stream)
        sheets = {
            name.lower(): workbook.get_sheet_by_name(name, load_merged_cells=False)
            for name in workbook.sheet_names
        }
    names = [name for name, sheet in sheets.items() if sheet.height]
    if len(names) > 1:
        names = [name for name in SHEET_NAMES[role] if name in names]
    if not names:
        raise InputError(
            f"{path} needs exactly one sheet with cells, or a sheet named {SHEET_NAMES[role][0]!r}. "
            f"Its sheets are: {', '.join(sheets)}."
        )
    rows = sheets[names[0]].to_python(skip_empty_area=False)
    first_column = (sheets[names[0]].start or (0, 0))[1]
    return build_frame((list(map(_format_cell, row[first_column:])) for row in rows), path, hints, notes)


def _format_cell(value: object) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return str(pd.Timedelta(value) if isinstance(value, datetime.timedelta) else value)
