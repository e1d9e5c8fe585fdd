"""Aggregates and their plans do not depend on later rows or on other examples."""

import json

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.relational.databases import (
    delete_later_rows,
    make_random_database,
    make_random_examples,
    scramble_later_rows,
)
from tfmarkov.preprocessing.relational.aggregates import compute_aggregates, plan_aggregates

SEEDS = st.integers(0, 2**32 - 1)
WINDOWS = st.sampled_from([None, np.timedelta64(3, "D")])
QUICK = settings(max_examples=12, deadline=None, derandomize=True, database=None)


@QUICK
@given(SEEDS, WINDOWS)
def test_later_rows_do_not_change_aggregates(seed, window):
    database = make_random_database(seed)
    entity, rows, times = make_random_examples(database, seed)
    plan = plan_aggregates(database, entity, rows, times, window)
    expected = compute_aggregates(database, plan, rows, times)
    cutoff = np.sort(times)[len(times) // 2]
    is_earlier = times <= cutoff

    for copy, row_maps in (delete_later_rows(database, cutoff), scramble_later_rows(database, cutoff, seed)):
        actual = compute_aggregates(copy, plan, row_maps[entity][rows], times)
        np.testing.assert_array_equal(actual[is_earlier], expected[is_earlier])


@QUICK
@given(SEEDS, WINDOWS)
def test_rows_later_than_training_examples_do_not_change_plan(seed, window):
    database = make_random_database(seed)
    entity, rows, times = make_random_examples(database, seed)
    times -= np.timedelta64(10, "D")
    expected = json.dumps(plan_aggregates(database, entity, rows, times, window))

    cutoff = times.max()
    for copy, row_maps in (delete_later_rows(database, cutoff), scramble_later_rows(database, cutoff, seed)):
        assert json.dumps(plan_aggregates(copy, entity, row_maps[entity][rows], times, window)) == expected


@QUICK
@given(SEEDS, st.lists(st.integers(0, 23), min_size=1, max_size=3))
def test_other_examples_do_not_change_aggregates(seed, indices):
    database = make_random_database(seed)
    entity, rows, times = make_random_examples(database, seed, count=24)
    plan = plan_aggregates(database, entity, rows, times)

    actual = compute_aggregates(database, plan, rows[indices], times[indices])

    np.testing.assert_array_equal(actual, compute_aggregates(database, plan, rows, times)[indices])
