"""The features that a plan has, their names, and their values on small databases."""

import dataclasses
import json

import numpy as np
import pytest

from tests.relational.databases import make_categories, make_database, make_table, make_times
from tfmarkov.data.database import NO_ROW
from tfmarkov.errors import InputError
from tfmarkov.preprocessing.relational.aggregates import (
    Feature,
    compute_aggregates,
    list_features,
    plan_aggregates,
)
from tfmarkov.preprocessing.relational.aggregates.planning import MAX_FEATURES

TEN_DAYS = np.timedelta64(10, "D")
ROWS = np.tile([0, 1, 2, 3], 5)
TIMES = make_times(np.repeat([5, 10, 20, 30, 50], 4))


def make_shop():
    customers = {
        "renewal": make_times([3, 25, None, 8]),
        "note": make_categories(["Pays late", "late again", "new here", None], is_text=True),
    }
    orders = {
        "amount": [10, 20, np.nan, 15, 5, 7, 1000],
        "channel": make_categories(["web", "web", "phone", "mail", "phone", "web", "web"]),
    }
    return make_database(
        make_table("regions", 2, {"tax": [0.25, 0.5]}),
        make_table("customers", 4, customers, {"region": ("regions", [0, 1, 1, 0])}, [0, 0, 2, 15]),
        make_table("stores", 2, {"area": [100, 300]}, days=[0, 12]),
        make_table(
            "orders",
            7,
            orders,
            {"customer": ("customers", [0, 0, 0, 0, 1, 1, 0]), "store": ("stores", [0, 1, 0, 1, 0, 0, 0])},
            [1, 10, 20, 20, 4, 28, None],
        ),
        make_table("items", 4, {"quantity": [1, 2, 4, 8]}, {"order": ("orders", [0, 0, 3, 4])}),
    )


@pytest.fixture(scope="module")
def plan():
    plan = plan_aggregates(make_shop(), "customers", ROWS, TIMES, TEN_DAYS, ("orders", "amount"))
    return json.loads(json.dumps(plan))


def compute_example(database, plan, row, day):
    values = compute_aggregates(database, plan, np.array([row]), make_times([day]))[0]
    return dict(zip([feature.name for feature in list_features(plan)], values, strict=True))


def replace_orders(**changes):
    database = make_shop()
    return database.replace_table(dataclasses.replace(database.tables["orders"], **changes))


def replace_order_column(name, column):
    return replace_orders(columns={**make_shop().tables["orders"].columns, name: column})


@pytest.mark.parametrize(
    ("name", "row", "day", "expected"),
    [
        pytest.param("count of orders", 0, 20, 4, id="rows at the example's time are visible"),
        pytest.param("count of orders", 0, 19.999, 2, id="later rows are not"),
        pytest.param("count of orders", 0, 90000, 4, id="rows without a time are not"),
        pytest.param("count of orders", 2, 20, 0, id="no children"),
        pytest.param("count of orders, last 10 days", 0, 20, 2, id="a window excludes its start"),
        pytest.param("sum of orders.amount, last 20 days", 0, 20, 45, id="sums skip missing values"),
        pytest.param("mean of orders.amount, last 10 days", 0, 50, np.nan, id="an empty window"),
        pytest.param("last orders.amount", 0, 20, 15, id="ties are in row order"),
        pytest.param("mean of orders.amount, half-life 1 row", 0, 10, 25 / 1.5, id="exponential mean"),
        pytest.param("days since the last of orders", 1, 20, 16, id="recency"),
        pytest.param("share of orders.channel = web", 0, 20, 0.5, id="category share"),
        pytest.param("mean of stores.area in orders", 0, 30, 500 / 3, id="a parent later than its child"),
        pytest.param("count of items of the orders", 0, 10, 2, id="static rows take their parent's time"),
        pytest.param("count of orders of the latest stores", 1, 20, 3, id="children of the latest parent"),
        pytest.param("regions.tax", 1, 20, 0.5, id="parent"),
        pytest.param("days since customers.renewal", 1, 30, 5, id="past date"),
        pytest.param("days since customers.renewal", 1, 20, np.nan, id="future date"),
        pytest.param("customers.renewal is missing", 1, 20, 1, id="a future date counts as missing"),
        pytest.param("length of customers.note", 0, 20, 9, id="text length"),
        pytest.param("customers.note has late", 1, 20, 1, id="word"),
    ],
)
def test_feature_has_expected_value(plan, name, row, day, expected):
    assert compute_example(make_shop(), plan, row, day)[name] == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(("row", "day"), [(NO_ROW, 20), (3, 14), (0, None)])
def test_invisible_entity_has_only_missing_values(plan, row, day):
    assert np.isnan(list(compute_example(make_shop(), plan, row, day).values())).all()


def test_no_examples_give_an_empty_float32_matrix(plan):
    features = compute_aggregates(make_shop(), plan, ROWS[:0], TIMES[:0])

    assert features.shape == (0, len(list_features(plan)))
    assert features.dtype == np.float32


def test_target_is_aggregated_over_one_two_and_four_horizons(plan):
    expected = {
        f"{phrase}, last {days} days"
        for phrase in (
            "count of orders",
            "sum of orders.amount",
            "mean of orders.amount",
            "max of orders.amount",
        )
        for days in (10, 20, 40)
    }

    assert expected <= {feature.name for feature in list_features(plan)}


def test_features_name_their_table_column_and_window(plan):
    features = list_features(plan)
    name = "sum of orders.amount, last 10 days"

    assert Feature(name, "orders", "amount", "sum", "last 10 days", is_own=False) in features
    assert {feature.table for feature in features if feature.is_own} == {"customers"}


def test_plan_applies_to_a_copy_with_other_category_codes(plan):
    channels = make_shop().tables["orders"].columns["channel"]
    reversed_channels = channels._replace(codes=2 - channels.codes, names=channels.names[::-1])

    actual = compute_aggregates(replace_order_column("channel", reversed_channels), plan, ROWS, TIMES)

    np.testing.assert_array_equal(actual, compute_aggregates(make_shop(), plan, ROWS, TIMES))


@pytest.mark.parametrize("column", [np.full(7, np.inf), np.full(7, 1e300), make_categories([None] * 7)])
def test_infinite_numbers_and_empty_columns_of_another_kind_are_missing(plan, column):
    expected = compute_aggregates(replace_order_column("amount", np.full(7, np.nan)), plan, ROWS, TIMES)

    actual = compute_aggregates(replace_order_column("amount", column), plan, ROWS, TIMES)

    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    ("database", "message"),
    [
        (make_database(make_shop().tables["customers"]), "uses the table 'orders'"),
        (replace_orders(columns={}), "column 'amount' of the table 'orders'"),
        (replace_orders(foreign_keys={}), "'customer' of the table 'orders' as a foreign key to 'customers'"),
        (replace_order_column("amount", make_categories(["a"] * 7)), "kind 'number' in the column 'amount'"),
    ],
)
def test_changed_schema_raises_input_error(plan, database, message):
    with pytest.raises(InputError, match=message):
        compute_aggregates(database, plan, ROWS, TIMES)


def test_constant_and_duplicate_columns_are_omitted():
    columns = {"a": [1, 2, 3, 4], "copy": [1, 2, 3, 4], "constant": [1] * 4, "empty": [np.nan] * 4}
    database = make_database(make_table("users", 4, columns))

    features = list_features(plan_aggregates(database, "users", ROWS, TIMES, None, None))

    assert [feature.name for feature in features] == ["users.a"]


def test_edge_table_gives_the_columns_of_neighbors_in_each_direction():
    keys = {"source": ("users", [0, 0, 1, 2, 3]), "target": ("users", [1, 2, 2, 3, 2])}
    database = make_database(
        make_table("users", 4, {"score": [1, 2, 4, 8]}), make_table("follows", 5, {}, keys, [1, 8, 15, 3, 25])
    )
    plan = plan_aggregates(database, "users", ROWS, TIMES, None, None)

    values = compute_example(database, plan, 2, 20)

    assert values["mean of users.score in follows (via follows.source, follows.target)"] == 8
    assert values["mean of users.score in follows (via follows.target, follows.source)"] == 1.5


def test_wide_cyclic_schema_has_a_bounded_number_of_distinct_names_and_all_own_numbers():
    rng = np.random.default_rng(0)
    names = ["a", "b", "c"]
    tables = [
        make_table(
            name,
            40,
            {f"x{index}": rng.normal(size=40) for index in range(30)},
            {f"{parent}_id": (parent, rng.integers(8, size=40)) for parent in names},
            rng.integers(10, size=40),
        )
        for name in names
    ]

    features = list_features(plan_aggregates(make_database(*tables), "a", ROWS, TIMES, None, None))

    assert len({feature.name for feature in features}) == len(features) == MAX_FEATURES
    assert sum(feature.is_own and feature.column is not None for feature in features) == 30
