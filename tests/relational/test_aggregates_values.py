"""The values of aggregates, against a reference that loops over examples and rows."""

import functools
import math

import numpy as np
import pandas as pd
import pytest

from tests.relational.databases import make_random_database, make_random_examples
from tfmarkov.data.database import EARLIEST_TIME, NO_ROW, Categories
from tfmarkov.preprocessing.relational.aggregates import compute_aggregates, plan_aggregates
from tfmarkov.preprocessing.relational.aggregates.plan import DAY, parse_plan
from tfmarkov.preprocessing.relational.aggregates.segment_trees import SegmentTrees
from tfmarkov.preprocessing.relational.aggregates.sources import PATTERN_WEIGHTS

SEEDS = range(8)
EXAMPLE_COUNT = 4


def get_time(database, table, row):
    return int(database.tables[table].get_microseconds()[row])


def find_parent(database, hop, row, time):
    if row is None:
        return None
    parent = database.tables[hop.child].foreign_keys[hop.column].rows[row]
    return None if parent == NO_ROW or get_time(database, hop.parent, parent) > time else parent


def list_children(database, hop, events, time):
    """Return the sorted (time, row) of the visible children of `events`."""
    parents = database.tables[hop.child].foreign_keys[hop.column].rows
    children = [
        (max(parent_time, get_time(database, hop.child, row)), row)
        for parent_time, parent in events
        for row in np.flatnonzero(parents == parent)
    ]
    return sorted(child for child in children if child[0] <= time)


def list_events(database, entity, source, row, time):
    """Return the (time, row) of the rows of `source`, or `None` if a single row on the path is missing."""
    if get_time(database, entity, row) > time:
        return None
    events = [(EARLIEST_TIME, row)]
    for hop in source:
        if hop.direction == "children":
            events = list_children(database, hop, events, time)
            continue
        if hop.direction == "parent":
            row = find_parent(database, hop, row, time)
        else:
            children = list_children(database, hop, events, time)
            row = children[-1][1] if children else None
        if row is None:
            return None
        events = [(EARLIEST_TIME, row)]
    return events


def compute_age(date, time):
    return (time - date) / DAY if EARLIEST_TIME < date <= time else math.nan


def read_value(database, value, event, time):
    event_time, row = event
    for hop in value.lookup:
        row = find_parent(database, hop, row, event_time)
    if row is None:
        return math.nan
    if value.encoding == "row":
        return row
    if value.column is None:
        return compute_age(max(event_time, get_time(database, value.table, row)), time)
    column = database.tables[value.table].columns[value.column]
    if isinstance(column, Categories):
        text = column.names[column.codes[row]] if column.codes[row] >= 0 else ""
        return {
            "missing": not text,
            "length": len(text),
            "category": text == value.term,
            "word": value.term in text.split(),
        }[value.encoding]
    number = compute_age(int(column[row].astype(np.int64)), time) if column.dtype.kind == "M" else column[row]
    return math.isnan(number) if value.encoding == "missing" else number


def compute_reference(database, aggregate, events, time):
    if events is None:
        return math.nan
    statistic, value, window, half_life = aggregate
    events = [event for event in events if window is None or event[0] > time - window]
    values = pd.Series([read_value(database, value, event, time) for event in events], dtype=float)
    if statistic in ("count", "sum", "distinct"):
        return {"count": values.__len__, "sum": values.sum, "distinct": values.nunique}[statistic]()
    if not events:
        return math.nan
    if half_life:
        return values.ewm(halflife=half_life).mean().iloc[-1]
    if statistic in ("value", "first", "last"):
        return values.iloc[0 if statistic == "first" else -1]
    return values.agg(statistic)


@functools.cache
def make_case(seed):
    database = make_random_database(seed, max_rows=60)
    entity, rows, times = make_random_examples(database, seed)
    return database, plan_aggregates(database, entity, rows, times), rows, times


@pytest.mark.parametrize("seed", SEEDS)
def test_aggregates_equal_reference(seed):
    database, plan, rows, times = make_case(seed)
    rows, times = rows[:EXAMPLE_COUNT], times[:EXAMPLE_COUNT]
    expected = []
    for row, time in zip(rows, times.view(np.int64).tolist(), strict=True):
        for source, aggregates in parse_plan(plan).items():
            events = list_events(database, plan["entity"], source, row, time)
            expected += [compute_reference(database, aggregate, events, time) for aggregate in aggregates]

    actual = compute_aggregates(database, plan, rows, times)

    np.testing.assert_allclose(actual.ravel(), expected, rtol=1e-6, atol=1e-9)


def test_reference_cases_cover_every_pattern_statistic_and_encoding():
    sources = [item for seed in SEEDS for item in parse_plan(make_case(seed)[1]).items()]
    aggregates = [aggregate for _, items in sources for aggregate in items]

    assert {tuple(hop.direction for hop in source) for source, _ in sources} == set(PATTERN_WEIGHTS)
    assert {aggregate.statistic for aggregate in aggregates} == {
        *("value", "count", "distinct", "first", "last", "sum", "mean", "min", "max")
    }
    assert {aggregate.value.encoding for aggregate in aggregates} == {
        *("number", "age", "missing", "length", "category", "word", "row")
    }
    assert {len(aggregate.value.lookup) for aggregate in aggregates} == {0, 1, 2}


@pytest.mark.parametrize("half_life", [None, 1, 16])
def test_segment_trees_sum_every_range(half_life):
    sizes = np.array([0, 37, 1, 0, 64, 5])
    values = np.random.default_rng(0).normal(size=sizes.sum())
    groups = np.split(values, np.cumsum(sizes)[:-1])
    ranges = [
        (group, start, end)
        for group, size in enumerate(sizes)
        for end in range(size + 1)
        for start in range(end + 1)
    ]
    decay = 0.5 ** (1 / half_life) if half_life else 1
    expected = [np.polyval(groups[group][start:end], decay) for group, start, end in ranges]
    trees = SegmentTrees(sizes)

    actual = trees.sum_ranges(values, trees.cover_ranges(*np.array(ranges).T), half_life)

    np.testing.assert_allclose(actual, expected, atol=1e-12)


def test_large_value_outside_a_range_does_not_round_its_sum():
    trees = SegmentTrees(np.array([4]))
    cover = trees.cover_ranges(np.array([0]), np.array([1]), np.array([4]))

    assert trees.sum_ranges(np.array([1e30, 1, 2, 3]), cover).tolist() == [6]
