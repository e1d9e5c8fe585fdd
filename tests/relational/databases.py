"""Builders of small databases, and of copies that differ only after a given time."""

import dataclasses

import numpy as np
import pandas as pd

from tfmarkov.data.database import NO_ROW, Categories, Database, ForeignKey, Table

START_TIME = np.datetime64("2020-01-01", "us")
DAY_COUNT = 40
CATEGORY_NAMES = ["red", "green", "it's", '"; DROP TABLE events; --']
WORDS = ["fast", "slow", "cheap", "broken", "new"]


def make_times(days):
    """Return the times that are `days` days after `START_TIME`. NaN and `None` become NaT."""
    return START_TIME + pd.to_timedelta(np.asarray(days, float), "D").to_numpy().astype("timedelta64[us]")


def make_categories(values, is_text=False):
    """Return a column of the strings `values`, in which `None` is missing."""
    codes, names = pd.factorize(np.asarray(values, object))
    return Categories(codes.astype(np.int32), np.asarray(names, object), is_text)


def make_table(name, row_count, columns=None, keys=None, days=None):
    """Return a table whose ids are its row indices.

    Args:
        name: The table's name.
        row_count: The number of rows.
        columns: The attributes by name. A list of numbers is converted to an array.
        keys: The parent table and the parent rows, by column name.
        days: The time of each row, as `make_times` takes it, or `None` for a static table.
    """
    return Table(
        name,
        row_count,
        {
            column: np.array(values, float) if isinstance(values, list) else values
            for column, values in (columns or {}).items()
        },
        primary_key="id",
        ids=np.array([str(row) for row in range(row_count)], object),
        foreign_keys={
            column: ForeignKey(name, column, parent, np.asarray(rows, np.int32))
            for column, (parent, rows) in (keys or {}).items()
        },
        time_column=None if days is None else "date",
        times=None if days is None else make_times(days),
    )


def make_database(*tables):
    """Return the database of `tables`."""
    return Database({table.name: table for table in tables})


def make_random_database(seed, max_tables=4, max_rows=30):
    """Return a database with a random schema. Its first table has rows, and another table refers to it.

    It may have cycles of keys, self-references, static and empty tables, missing keys, values and times,
    simultaneous rows, and parents that are later than their children.
    """
    rng = np.random.default_rng(seed)
    names = [f'table "{index}"' for index in range(rng.integers(2, max_tables + 1))]
    sizes = {name: int(rng.integers(2, max_rows + 1)) for name in names}
    sizes[names[0]] = max(sizes[names[0]] // 3, 2)
    if len(names) > 2 and rng.random() < 0.15:
        sizes[names[-1]] = 0
    tables = []
    for name, size in sizes.items():
        parents = [names[index] for index in rng.integers(len(names), size=rng.integers(3))]
        if name == names[1]:
            parents.append(names[0])
        keys = {
            f"key{index}": (parent, _draw_parents(rng, sizes[parent], size))
            for index, parent in enumerate(parents)
        }
        kinds = rng.choice(["number", "number", "date", "category", "text"], rng.integers(1, 4))
        columns = {f"{kind} {index}": _draw_column(rng, kind, size) for index, kind in enumerate(kinds)}
        is_dated = name == names[1] or rng.random() < 0.6
        days = _drop_values(rng, rng.integers(DAY_COUNT, size=size), np.nan, 0.05) if is_dated else None
        tables.append(make_table(name, size, columns, keys, days))
    return make_database(*tables)


def make_random_examples(database, seed, count=24):
    """Return the name of the first table, and random rows of it with random times."""
    rng = np.random.default_rng(seed)
    table = next(iter(database.tables.values()))
    days = rng.integers(DAY_COUNT // 4, DAY_COUNT, size=count)
    return table.name, rng.integers(table.row_count, size=count), make_times(days)


def delete_later_rows(database, time):
    """Return `database` without the rows and date attributes later than `time`, and the new row indices.

    The second result maps a table's name to the new index of each old row. It has one more entry, so that
    `NO_ROW` maps to `NO_ROW`, as do the deleted rows.
    """
    return _replace_later_rows(database, time, None)


def scramble_later_rows(database, time, seed=0):
    """Return `database` with random rows instead of those later than `time`, and the new row indices.

    The new rows are later than `time` too, differ in number, and lie between the other rows. Some keys that
    referred to a later row or to none refer to a new row, and some date attributes that were later or missing
    get another later date. The second result is that of `delete_later_rows`.
    """
    return _replace_later_rows(database, time, np.random.default_rng(seed))


def _replace_later_rows(database, time, rng):
    limit = np.datetime64(time, "us")
    sources, row_maps = {}, {}  # the old row of each new row, and the reverse
    for name, table in database.tables.items():
        rows = np.flatnonzero(table.get_microseconds() <= limit.astype(np.int64))
        if rng is not None and table.times is not None:
            rows = np.insert(rows, rng.integers(len(rows) + 1, size=rng.integers(1, 20)), NO_ROW)
        sources[name] = rows
        row_maps[name] = np.full(table.row_count + 1, NO_ROW)
        row_maps[name][rows[rows != NO_ROW]] = np.flatnonzero(rows != NO_ROW)

    tables = {}
    for name, table in database.tables.items():
        rows = sources[name]
        keys = {}
        for column, key in table.foreign_keys.items():
            parents = row_maps[key.parent][np.append(key.rows, NO_ROW)[rows]]
            if rng is not None:
                later_parents = np.append(np.flatnonzero(sources[key.parent] == NO_ROW), NO_ROW)
                parents = np.where(parents == NO_ROW, rng.choice(later_parents, len(rows)), parents)
                any_parents = _draw_parents(rng, len(sources[key.parent]), len(rows))
                parents = np.where(rows == NO_ROW, any_parents, parents)
            keys[column] = key._replace(rows=parents.astype(np.int32))
        ids = None
        if table.ids is not None:
            ids = np.append(table.ids, None)[rows]
            ids[rows == NO_ROW] = [f"later {row}" for row in np.flatnonzero(rows == NO_ROW)]
        tables[name] = dataclasses.replace(
            table,
            row_count=len(rows),
            columns={key: _replace_values(column, rows, limit, rng) for key, column in table.columns.items()},
            ids=ids,
            foreign_keys=keys,
            times=None if table.times is None else _replace_values(table.times, rows, limit, rng),
        )
    return dataclasses.replace(database, tables=tables), row_maps


def _replace_values(column, rows, limit, rng):
    """Return `column[rows]`, with random values for `NO_ROW` and without the dates later than `limit`."""
    is_new = rows == NO_ROW
    if isinstance(column, Categories):
        values = np.append(column.names, None)[np.append(column.codes, -1)[rows]]
        if rng is not None:
            values[is_new] = rng.choice(np.array([*column.names, "later value", None]), is_new.sum())
        return make_categories(values, column.is_text)
    if column.dtype.kind == "f":
        values = np.append(column, np.nan)[rows]
        if rng is not None:
            values[is_new] = _drop_values(rng, rng.normal(0, 1e6, is_new.sum()), np.nan)
        return values
    missing = np.datetime64("NaT", "us")
    values = np.append(column, missing)[rows]
    later_dates = missing
    if rng is not None:
        delays = rng.choice([1, 10**6, 10**11, 10**12], len(rows)).astype("timedelta64[us]")
        later_dates = _drop_values(rng, limit + delays, missing)
    return np.where(values <= limit, values, later_dates)


def _draw_parents(rng, parent_count, size):
    if not parent_count:
        return np.full(size, NO_ROW)
    return _drop_values(rng, rng.integers(parent_count, size=size), NO_ROW)


def _draw_column(rng, kind, size):
    if kind == "number":
        return _drop_values(rng, rng.normal(0, 10, size), np.nan, rng.choice([0, 0.3]))
    if kind == "date":
        return make_times(_drop_values(rng, rng.integers(-10, DAY_COUNT + 10, size=size), np.nan))
    if kind == "category":
        return make_categories(_drop_values(rng, rng.choice(CATEGORY_NAMES, size).astype(object), None))
    texts = np.array([" ".join(rng.choice(WORDS, rng.integers(1, 4))) for _ in range(size)], object)
    return make_categories(_drop_values(rng, texts, None), is_text=True)


def _drop_values(rng, values, missing, probability=0.1):
    return np.where(rng.random(len(values)) < probability, missing, values)
