"""The choice, parsing and inheritance of row times."""

import datetime

import pandas as pd
import pytest

from tests.readers.relational.helpers import get_values, join_notes, read_columns
from tfmarkov.errors import InputError

EARLY = ["2024-01-13", "2024-01-14", "2024-01-15"]
LATE = ["2024-03-13", "2024-03-14", "2024-03-15"]


@pytest.mark.parametrize(
    ("table", "early_column", "late_column", "expected"),
    [
        ("orders", "created_at", "updated_at", "created_at"),
        ("orders", "OrderDate", "ShippedDate", "OrderDate"),
        ("orders", "order_purchase_timestamp", "order_delivered_date", "order_purchase_timestamp"),
        ("loans", "issue_d", "due_date", "issue_d"),
        ("contracts", "start_date", "end_date", "start_date"),
        ("customers", "dob", "signup", "signup"),
        ("customers", "signup_date", "churn_date", "signup_date"),
        ("matches", "created_at", "date", "date"),
        ("lineitem", "l_shipdate", "l_receiptdate", "l_receiptdate"),
        ("returns", "order_date", "returned_at", "returned_at"),
        ("payments", "invoice_date", "paid_at", "paid_at"),
        ("cancellations", "signup_date", "cancelled_at", "cancelled_at"),
        ("bestellungen", "Geburtsdatum", "Bestelldatum", "Bestelldatum"),
        ("customers", "BirthDate", "last_login", None),
        ("kunden", "Geburtsdatum", "updatedAt", None),
    ],
)
def test_time_column_is_the_one_that_dates_the_row(table, early_column, late_column, expected):
    result = read_columns({table: {early_column: EARLY, late_column: LATE}})[0].tables[table]
    assert result.time_column == expected
    assert set(result.columns) == {early_column, late_column} - {expected}


@pytest.mark.parametrize(
    ("names", "clock_times"),
    [
        (("date", "time"), ["06:30:00", "17:00:00", "\\N"]),
        (("Order Date", "Order Time"), ["6:30 AM", "5:00 PM", None]),
        (("orderDate", "orderTime"), [datetime.time(6, 30), datetime.time(17), None]),
    ],
)
def test_separate_time_of_day_is_added_to_the_row_time(names, clock_times):
    table = read_columns({"orders": dict(zip(names, (EARLY, clock_times), strict=True))})[0].tables["orders"]
    assert table.times.astype("datetime64[m]").astype(str).tolist() == [
        "2024-01-13T06:30",
        "2024-01-14T17:00",
        "2024-01-15T00:00",
    ]


def test_static_table_is_noted_with_its_dates():
    _, context = read_columns({"users": {"id": [1, 2, 3], "updated_at": LATE}})
    assert "users has no row time, so it is assumed static. Its dates (updated_at)" in join_notes(context)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([991231, 930105], ["1999-12-31", "1993-01-05"]),
        (["050131", "991231"], ["2005-01-31", "1999-12-31"]),
        ([50131, 991231], ["2005-01-31", "1999-12-31"]),
        (["931107 10:30:00", "940119 00:00:00"], ["1993-11-07T10:30:00", "1994-01-19"]),
        ([45322, 45323.5], ["2024-01-31", "2024-02-01T12:00:00"]),
        (["2024-01", "2024-02"], ["2024-01-31T23:59:59", "2024-02-29T23:59:59"]),
        (pd.period_range("2024-04", periods=1, freq="M"), ["2024-04-30T23:59:59"]),
        ([20240131, 0], ["2024-01-31", None]),
        ([20240131103000, None], ["2024-01-31T10:30:00", None]),
        ([1706659200, None], ["2024-01-31", None]),
        ([1706659200000, 1706659201000], ["2024-01-31", "2024-01-31T00:00:01"]),
        (["31/01/2024", "01/02/2024"], ["2024-01-31", "2024-02-01"]),
        (["2024-01-31", "0000-00-00 00:00:00"], ["2024-01-31", None]),
    ],
)
def test_dates_are_read_in_each_form(values, expected):
    assert get_values(read_columns({"events": {"date": values}})[0].tables["events"].times) == expected


def test_numbers_without_a_date_name_are_not_dates():
    database, _ = read_columns({"loans": {"amount": [930105, 991231], "time": [101, 1130]}})
    assert database.tables["loans"].times is None
    assert get_values(database.tables["loans"].columns["amount"]) == [930105, 991231]


def test_date_name_without_dates_is_noted():
    _, context = read_columns({"events": {"timestamp": [1, 2, 2]}})
    assert "events.timestamp cannot be the row time, because values such as '1'" in join_notes(context)


def test_ambiguous_dates_need_day_first():
    tables = {"events": {"date": ["01/02/2024", "03/04/2024"]}}
    with pytest.raises(InputError, match="Table 'events', column 'date', row 1: '01/02/2024' can be read"):
        read_columns(tables)
    database, _ = read_columns(tables, day_first=True)
    assert get_values(database.tables["events"].times) == ["2024-02-01", "2024-04-03"]


@pytest.mark.parametrize("convert_value", [str, datetime.datetime.fromisoformat])
def test_mixed_time_zones_are_counted_and_converted(convert_value):
    values = [convert_value(f"2024-01-01T10:00:00{zone}") for zone in ("+02:00", "Z", "")]
    database, context = read_columns({"events": {"time": values}})
    assert get_values(database.tables["events"].times) == [
        f"2024-01-01T{hour:02}:00:00" for hour in (8, 10, 10)
    ]
    assert "events.time mixes time zones (1 in +02:00; 1 in UTC; 1 without a zone" in join_notes(context)


@pytest.mark.parametrize("values", [[*EARLY, "2024-02-30"], [*EARLY, "soon", "later", "never"]])
def test_unreadable_time_names_table_column_and_row(values):
    with pytest.raises(
        InputError, match=f"^Table 'events', column 'date', row 4: '{values[3]}' is not a date"
    ):
        read_columns({"events": {"date": values}})


def test_missing_times_are_counted():
    _, context = read_columns({"events": {"date": [*EARLY, "", "n/a"]}})
    assert "The time date is missing in 2 of 5 rows of events (first: row 4)" in join_notes(context)


def test_time_is_inherited_through_any_depth_from_the_latest_parent():
    database, context = read_columns(
        {
            "notes": {"item_id": [3, 1]},
            "items": {"id": [1, 2, 3], "product_id": [1, 2, 3], "order_id": [3, 3, 1]},
            "orders": {"id": [1, 2, 3], "date": LATE},
            "products": {"id": [1, 2, 3], "created_at": EARLY},
        }
    )
    assert get_values(database.tables["notes"].times) == [LATE[0], LATE[2]]
    assert "The table notes inherits its row time from item_id.order_id.date." in context.notes


def test_row_is_as_late_as_each_of_its_parents():
    follows = {"follower_id": [1, 3], "followee_id": [2, 1]}
    tables = {"follows": follows, "users": {"id": [1, 2, 3], "joined": EARLY}}
    table = read_columns(tables)[0].tables["follows"]
    assert table.time_column == "max(follower_id.joined, followee_id.joined)"
    assert get_values(table.times) == EARLY[1:]


@pytest.mark.parametrize("order_id", [None, 9])
def test_row_without_its_latest_parent_does_not_fall_back_to_an_earlier_one(order_id):
    database, _ = read_columns(
        {
            "items": {"product_id": [1, 2, 3], "order_id": [1, 2, order_id]},
            "orders": {"id": [1, 2, 3], "date": LATE},
            "products": {"id": [1, 2, 3], "created_at": EARLY},
        }
    )
    assert get_values(database.tables["items"].times) == [*LATE[:2], None]


def test_alternative_parents_each_date_their_rows():
    database, _ = read_columns(
        {
            "comments": {"post_id": [1, None, 2], "photo_id": [None, 1, None]},
            "photos": {"id": [1, 2, 3], "date": LATE},
            "posts": {"id": [1, 2, 3], "date": EARLY},
        }
    )
    assert get_values(database.tables["comments"].times) == [EARLY[0], LATE[0], EARLY[1]]


def test_yearly_rows_are_dated_at_the_end_of_their_year():
    players = {"id": [1, 2, 3], "debut": EARLY}
    database, _ = read_columns({"players": players, "batting": {"player_id": [1, 1], "yearID": [2024, 2025]}})
    assert get_values(database.tables["batting"].times) == ["2024-12-31T23:59:59", "2025-12-31T23:59:59"]
