"""Column kinds, the options that override them, and later dumps."""

import pandas as pd
import pytest

from tests.readers.relational.helpers import (
    SHOP,
    SHOP_KEYS,
    get_contents,
    get_keys,
    get_values,
    join_notes,
    read_columns,
    read_source,
    write_tables,
)
from tfmarkov.data.database import Table, get_column_kind
from tfmarkov.errors import InputError


def read_column(name, values, **options):
    database, context = read_columns({"items": {"id": range(len(values)), name: values}}, **options)
    return database.tables["items"].columns.get(name), context


@pytest.mark.parametrize(
    ("name", "values", "kind", "expected"),
    [
        ("price", ["1.5", "\\N", "?", "-2"], "number", [1.5, None, None, -2]),
        ("price", ["1.234,50", "7,5"], "number", [1234.5, 7.5]),
        ("price", ["$1,200.00", "$5.00"], "number", [1200, 5]),
        ("lap", ["1:26.572", "1:34:50.5", "+5.25"], "number", [86.572, 5690.5, 5.25]),
        ("wait", pd.to_timedelta(["90s", None]), "number", [90, None]),
        ("flag", [True, None, False], "number", [1, None, 0]),
        ("due", ["31 Jan 2024", "NULL"], "date", ["2024-01-31", None]),
        ("country", ["NA", "DE", "\\N"], "category", ["NA", "DE", None]),
        ("color", pd.Categorical(["red", None, "blue"]), "category", ["red", None, "blue"]),
        ("area", ["007", "12", "007"], "category", ["007", "12", "007"]),
        ("store_id", [4, 4, 12], "category", ["4", "4", "12"]),
        (
            "review",
            ["very good value", "broke after a day"],
            "text",
            ["very good value", "broke after a day"],
        ),
    ],
)
def test_column_kind_and_values(name, values, kind, expected):
    column, _ = read_column(name, values)
    assert get_column_kind(column) == kind
    assert get_values(column) == expected


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("contact", ["a@example.org", "b@example.org", "a@example.org"]),
        ("page", ["https://example.org/a", "https://example.org/b"]),
        ("invoice_no", [501, 502, 777]),
        ("token", [f"t{index}x" for index in range(60)]),
    ],
)
def test_identifiers_are_left_out_unless_kept(name, values):
    column, context = read_column(name, values)
    assert column is None
    assert f"addresses of items: {name}." in join_notes(context)
    assert get_values(read_column(name, values, keep=f"items.{name}")[0]) == values


def test_unreadable_attribute_is_counted_and_missing():
    column, context = read_column("price", ["1", "2", "3", "4", "free"])
    assert get_values(column) == [1, 2, 3, 4, None]
    assert "items.price is unreadable in 1 of 5 rows (first: row 5: 'free' is not a number)" in join_notes(
        context
    )


def test_format_options_apply(tmp_path):
    (tmp_path / "items.csv").write_bytes("id;name;price\n1;Łódź;1,250\n2;Łódź;2,500\n".encode("cp1250"))
    columns = read_source(tmp_path, encoding="cp1250", decimal=",")[0].tables["items"].columns
    assert get_values(columns["name"]) == ["Łódź", "Łódź"]
    assert get_values(columns["price"]) == [1.25, 2.5]


def test_keep_makes_a_marker_a_category():
    assert get_values(read_column("grade", ["a", "?", "b"], keep="?")[0]) == ["a", "?", "b"]


@pytest.mark.parametrize("name", ["quantity", "order_items.quantity", "Order_Items.Quantity"])
def test_categorical_takes_bare_and_qualified_names(name, shop_directory):
    table = read_source(shop_directory, categorical=name)[0].tables["order_items"]
    assert get_values(table.columns["quantity"]) == ["1", "1", "4", "2"]


def test_drop_removes_columns_and_does_not_read_tables(shop_directory):
    (shop_directory / "broken.parquet").write_text("x")
    database, _ = read_source(shop_directory, drop=["broken", "city", "orders.customer_id"])
    assert list(database.tables["customers"].columns) == ["birth_date"]
    assert get_keys(database) == {"order_items.order_id": "orders"}


@pytest.mark.parametrize("option", ["drop", "keep", "categorical"])
def test_unknown_name_raises_input_error_with_a_suggestion(option, shop_directory):
    with pytest.raises(InputError, match=f"`{option}` names 'orders.totl'.* Did you mean 'orders.total'"):
        read_source(shop_directory, **{option: "orders.totl"})


def test_later_dump_keeps_the_earlier_schema(shop_directory, tmp_path):
    database, context = read_source(shop_directory, categorical="quantity")
    earlier = (database.replace_table(Table("past labels", 0)), context)
    orders = "id,customer_id,created_at,total,date,coupon\n10,7,2024-05-01,,2024-06-01,a\n"
    later_directory = write_tables(tmp_path / "later", SHOP | {"orders": orders, "reviews": "id\n1\n"})
    later, context = read_source(later_directory, like=earlier)
    assert get_keys(later) == SHOP_KEYS
    assert later.tables["orders"].time_column == "created_at"
    assert get_contents(later)["orders"]["columns"] == [("total", None, [None])]
    assert get_column_kind(later.tables["order_items"].columns["quantity"]) == "category"
    assert "Ignored the tables that the earlier database lacks: reviews." in context.notes
    assert "Ignored the columns of orders that the earlier database lacks: date, coupon." in context.notes


def test_later_dump_may_have_empty_tables(shop_directory, tmp_path):
    earlier = read_source(shop_directory)
    headers = {name: SHOP[name].splitlines()[0] + "\n" for name in ("orders", "order_items")}
    later, _ = read_source(write_tables(tmp_path / "later", SHOP | headers), like=earlier)
    assert get_keys(later) == SHOP_KEYS
    assert later.tables["order_items"].times.tolist() == []


def test_later_dump_keeps_the_earlier_date_format():
    earlier = read_columns({"events": {"date": ["31/01/2024"]}})
    later, _ = read_columns({"events": {"date": ["01/02/2024"]}}, like=earlier)
    assert get_values(later.tables["events"].times) == ["2024-02-01"]


def test_later_dump_without_a_table_raises_input_error(shop_directory):
    earlier = read_source(shop_directory)
    (shop_directory / "order_items.csv").unlink()
    with pytest.raises(InputError, match="The table 'order_items' of the earlier database is missing"):
        read_source(shop_directory, like=earlier)


@pytest.mark.parametrize("column", ["total", "customer_id", "created_at"])
def test_later_dump_without_a_column_raises_input_error(column, shop_directory):
    earlier = read_source(shop_directory)
    write_tables(shop_directory, {"orders": SHOP["orders"].replace(column, "other")})
    with pytest.raises(InputError, match=f"(?=.*'orders')(?=.*'{column}')"):
        read_source(shop_directory, like=earlier)
