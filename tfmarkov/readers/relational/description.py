"""The schema of a database, as `inspect` prints it."""

import textwrap

import numpy as np

from tfmarkov.data.database import NO_ROW, Database, Table, get_column_kind
from tfmarkov.files import JSONObject

LINE_WIDTH = 110
LABEL_WIDTH = 16
HEADING_BY_KIND = {"number": "numbers", "date": "dates", "category": "categories", "text": "text"}


def describe_database(database: Database) -> JSONObject:
    """Return the rows, keys, time and column kinds of each table, and the `[target]` block."""
    return {
        "tables": [_describe_table(table) for table in database.tables.values()],
        "target": database.target,
    }


def format_database(description: JSONObject) -> str:
    """Return the result of `describe_database` as text."""
    tables = description["tables"]
    key_count = sum(len(table["foreign_keys"]) for table in tables)
    row_count = sum(table["rows"] for table in tables)
    counts = {"table": len(tables), "row": row_count, "foreign key": key_count}
    summary = ", ".join(_format_count(count, noun) for noun, count in counts.items())
    return "\n\n".join([summary, *map(_format_table, tables)])


def _describe_table(table: Table) -> JSONObject:
    time = None
    if table.times is not None:
        times = table.times[~np.isnat(table.times)]
        time = {
            "column": table.time_column,
            "first": _format_time(times.min()) if len(times) else None,
            "last": _format_time(times.max()) if len(times) else None,
            "missing": table.row_count - len(times),
        }
    return {
        "name": table.name,
        "rows": table.row_count,
        "primary_key": table.primary_key,
        "foreign_keys": [
            {"column": key.column, "table": key.parent, "unlinked": int((key.rows == NO_ROW).sum())}
            for key in table.foreign_keys.values()
        ],
        "time": time,
        "columns": {name: get_column_kind(column) for name, column in table.columns.items()},
    }


def _format_table(table: JSONObject) -> str:
    fields = [("primary key", table["primary_key"] or "none")]
    for key in table["foreign_keys"]:
        unlinked = f" ({_format_count(key['unlinked'], 'row')} without a link)" if key["unlinked"] else ""
        fields.append(("foreign key", f"{key['column']} -> {key['table']}{unlinked}"))
    time = table["time"]
    text = "assumed static" if time is None else time["column"]
    if time and time["first"]:
        text += f", {time['first']} to {time['last']}"
    if time and time["missing"]:
        text += f" ({_format_count(time['missing'], 'row')} without a time)"
    fields.append(("time", text))
    for kind, heading in HEADING_BY_KIND.items():
        if names := [name for name, column_kind in table["columns"].items() if column_kind == kind]:
            fields.append((heading, ", ".join(names)))
    lines = [f"{table['name']}: {_format_count(table['rows'], 'row')}"]
    for label, value in fields:
        indent = f"  {label}".ljust(LABEL_WIDTH)
        lines += textwrap.wrap(
            value,
            LINE_WIDTH,
            initial_indent=indent,
            subsequent_indent=" " * LABEL_WIDTH,
            break_on_hyphens=False,
        )
    return "\n".join(lines)


def _format_time(time: np.datetime64) -> str:
    return str(time.astype("datetime64[s]")).removesuffix("T00:00:00")


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
