"""Columns and tables that were written after the examples' times, which their rows' times do not show."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from tfmarkov.data.database import (
    LATEST_TIME,
    NO_ROW,
    Categories,
    Database,
    ForeignKey,
    Table,
    get_column_kind,
)
from tfmarkov.preprocessing.leakage.attributes import MAX_TRAINING_NODES, Attribute, LeakTest, find_leaks
from tfmarkov.preprocessing.relational.aggregates import Feature

MIN_SUMMARY_SHARE = 0.9  # of the rows in which a column equals the summary of their children
MIN_SUMMARY_ROWS = 10
MICROSECONDS_PER_DAY = 86_400_000_000


def remove_inputs(database: Database, names: Collection[str], entity: str) -> Database:
    """Return `database` without the `table.column`s and the tables in `names`. It keeps `entity`."""
    kept_tables = {name for name in database.tables if name not in names or name == entity}
    tables = {
        name: dataclasses.replace(
            table,
            columns={key: column for key, column in table.columns.items() if f"{name}.{key}" not in names},
            foreign_keys={
                column: key for column, key in table.foreign_keys.items() if key.parent in kept_tables
            },
        )
        for name, table in database.tables.items()
        if name in kept_tables
    }
    return dataclasses.replace(database, tables=tables)


def find_summary_columns(database: Database) -> dict[str, str]:
    """Return the columns that summarize later rows, such as a last order date, with what each equals.

    Masking such a date would not hide it: that it is masked would show that a later row exists.
    """
    summaries = {}
    for key in database.iterate_foreign_keys():
        parent, child = database.tables[key.parent], database.tables[key.child]
        if child.times is None or not parent.columns:
            continue
        microseconds = child.get_microseconds()
        is_linked = (key.rows != NO_ROW) & (microseconds != LATEST_TIME)
        is_later = microseconds[is_linked] > parent.get_microseconds(key.rows[is_linked])
        has_later_child = np.bincount(key.rows[is_linked][is_later], minlength=parent.row_count) > 0
        if has_later_child.sum() < MIN_SUMMARY_ROWS:
            continue
        for description, kind, summary in _iterate_summaries(key, child, is_linked, parent.row_count):
            for name, column in parent.columns.items():
                if get_column_kind(column) == kind and _is_match(column, summary, has_later_child):
                    summaries[f"{parent.name}.{name}"] = description
    return summaries


def find_leaking_inputs(
    database: Database,
    entity: str,
    rows: np.ndarray,
    features: Sequence[Feature],
    aggregates: np.ndarray,
    labels: np.ndarray,
    is_numeric: bool,
) -> list[str]:
    """Return the `table.column`s and tables that predict the training examples' `labels` almost perfectly.

    The entity's columns are tested, and the `aggregates` of tables without a time of their own. An aggregate
    of dated rows is no leak, however well it predicts. `rows` are the examples' rows of `entity`.
    """
    sample = np.random.default_rng(0).permutation(len(rows))[:MAX_TRAINING_NODES]
    # The examples of one entity share its columns, and are not independent evidence.
    sample = sample[np.unique(rows[sample], return_index=True)[1]]
    attributes = []
    for name, column in database.tables[entity].columns.items():
        if isinstance(column, Categories):
            codes = column.codes[rows[sample]]
            attributes.append(Attribute(f"{entity}.{name}", np.flatnonzero(codes >= 0), codes[codes >= 0]))
    undated = {
        name for name, table in database.tables.items() if not _has_event_times(database, table, entity)
    }
    for feature, values in zip(features, aggregates[sample].T, strict=True):
        if feature.is_own or feature.table in undated:
            name = feature.table if feature.column is None else f"{feature.table}.{feature.column}"
            is_present = np.isfinite(values)
            attributes.append(
                Attribute(name, np.flatnonzero(is_present), values[is_present].astype(np.float64))
            )
    leaks = find_leaks(attributes, LeakTest(labels[sample], is_numeric, len(attributes)))
    return [name for name in leaks if name != entity]


def _has_event_times(database: Database, table: Table, entity: str) -> bool:
    """Return whether the rows of `table` are dated, other than by inheriting the times of their entities."""
    if table.times is None:
        return False
    return not any(
        (database.tables[entity].get_microseconds(key.rows) == table.get_microseconds())[
            key.rows != NO_ROW
        ].all()
        for key in table.foreign_keys.values()
        if key.parent == entity
    )


def _iterate_summaries(
    key: ForeignKey, child: Table, is_linked: np.ndarray, size: int
) -> Iterator[tuple[str, str, np.ndarray]]:
    """Yield the description, the column kind and the values of each summary of the parents' children."""
    owners = key.rows[is_linked]
    last_times = np.full(size, np.iinfo(np.int64).min)
    np.maximum.at(last_times, owners, child.get_microseconds()[is_linked])
    yield f"the time of the last row in {child.name}", "date", last_times // MICROSECONDS_PER_DAY
    counts = np.bincount(owners, minlength=size)
    yield f"the number of all rows in {child.name}", "number", counts
    for name, column in child.columns.items():
        if get_column_kind(column) == "number":
            sums = np.bincount(owners, np.nan_to_num(np.asarray(column)[is_linked]), size)
            yield f"the sum of all {child.name}.{name}", "number", sums
            yield (
                f"the mean of all {child.name}.{name}",
                "number",
                np.where(counts > 1, sums, np.nan) / counts.clip(1),
            )


def _is_match(column: object, summary: np.ndarray, is_compared: np.ndarray) -> bool:
    values = np.asarray(column)
    is_compared = is_compared & np.isfinite(summary)
    if values.dtype.kind == "M":
        is_equal = values.view(np.int64)[is_compared] // MICROSECONDS_PER_DAY == summary[is_compared]
    else:
        is_equal = np.isclose(values[is_compared], summary[is_compared], rtol=1e-3, atol=0)
    if is_equal.sum() < max(MIN_SUMMARY_ROWS, MIN_SUMMARY_SHARE * len(is_equal)):
        return False
    # Two columns that are nearly constant agree by chance.
    return bool(
        np.unique(summary[is_compared], return_counts=True)[1].max() < MIN_SUMMARY_SHARE * len(is_equal)
    )
