"""Small databases, and accessors for the tests of related tables."""

import io
from types import SimpleNamespace

import numpy as np
import pandas as pd

from tfmarkov.data.database import Categories
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.relational.reader import read_database

SHOP = {
    "customers": "id,city,birth_date\n1,Oslo,1980-05-01\n2,Lima,1991-07-21\n3,Oslo,\\N\n",
    "order_items": "order_id,quantity\n10,1\n10,1\n12,4\n13,2\n",
    "orders": "id,customer_id,created_at,total\n10,1,2024-01-05,9.5\n11,3,2024-02-06,20\n"
    "12,1,2024-03-07,\\N\n13,2,2024-03-18,7.25\n",
}
SHOP_KEYS = {"order_items.order_id": "orders", "orders.customer_id": "customers"}


def read_source(source, like=None, **options):
    """Return the database and the context of a read. `like` is an earlier result of this function."""
    if like is not None:
        database, context = like
        like = SimpleNamespace(relational=SimpleNamespace(database=database), source=context.to_provenance())
    context = ReadContext(like)
    return read_database(source, ReadOptions.from_mapping(options), context), context


def read_columns(tables, **options):
    """Read tables that are given as dicts of columns."""
    return read_source({name: pd.DataFrame(columns) for name, columns in tables.items()}, **options)


def write_tables(directory, tables):
    directory.mkdir(exist_ok=True)
    for name, text in tables.items():
        (directory / f"{name}.csv").write_text(text, encoding="utf-8")
    return directory


def make_shop_frames():
    frames = {name: pd.read_csv(io.StringIO(text), na_values="\\N") for name, text in SHOP.items()}
    for table, column in (("customers", "birth_date"), ("orders", "created_at")):
        frames[table][column] = pd.to_datetime(frames[table][column])
    return frames


def get_keys(database):
    return {key.name: key.parent for key in database.iterate_foreign_keys()}


def get_values(column):
    """Return a column as a list, with `None` for missing values and strings for dates."""
    if isinstance(column, Categories):
        return [column.names[code] if code >= 0 else None for code in column.codes]
    if column.dtype.kind == "M":
        strings = np.datetime_as_string(column, "s").tolist()
        return [None if text == "NaT" else text.removesuffix("T00:00:00") for text in strings]
    return [None if np.isnan(value) else value for value in column.tolist()]


def get_contents(database):
    """Return everything in `database` as values that `==` compares."""
    return {
        name: {
            "rows": table.row_count,
            "key": (table.primary_key, None if table.ids is None else table.ids.tolist()),
            "foreign_keys": {
                key.name: (key.parent, key.rows.tolist()) for key in table.foreign_keys.values()
            },
            "time": (table.time_column, None if table.times is None else get_values(table.times)),
            "columns": [
                (name, getattr(column, "is_text", None), get_values(column))
                for name, column in table.columns.items()
            ],
        }
        for name, table in database.tables.items()
    }


def join_notes(context):
    return "\n".join(context.notes)
