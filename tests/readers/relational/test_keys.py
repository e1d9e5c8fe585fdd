"""Inference of keys, and invalid keys."""

import contextlib
import sqlite3
import uuid

import numpy as np
import pandas as pd
import pytest

from tests.readers.relational.helpers import (
    SHOP,
    get_keys,
    join_notes,
    read_columns,
    read_source,
    write_tables,
)
from tfmarkov.errors import InputError

IDS = list(range(1, 41))
REFERENCES = [index * 7 % 40 + 1 for index in range(90)]
SMALL_NUMBERS = [index % 5 + 1 for index in range(90)]
ROW_IDS = list(range(1, 91))
UUIDS = [str(uuid.uuid5(uuid.NAMESPACE_OID, str(index))) for index in range(130)]


@pytest.mark.parametrize(
    ("parent", "key", "column"),
    [
        ("customers", "id", "customer_id"),
        ("Customers", "CustomerID", "CustomerID"),
        ("categories", "id", "categoryId"),
        ("addresses", "id", "billing_address_id"),
        ("statuses", "id", "status_id"),
        ("movies", "id", "movieid"),
        ("people", "id", "person_id"),
        ("houses", "id", "House ID"),
        ("clientes", "id", "id_cliente"),
        ("customers", "id", "cust_id"),
        ("departments", "deptno", "deptno"),
        ("dim_product", "product_key", "product_key"),
        ("olist_sellers_dataset", "seller_id", "seller_id"),
        ("application", "SK_ID_CURR", "SK_ID_CURR"),
        ("district", "A1", "district_id"),
        ("customers", "id", "customer"),
        ("teams", "id", "team1_id"),
        ("users", "Id", "OwnerUserId"),
        ("users", "id", "buyer_id"),
        ("users", "id", "created_by"),
        ("employees", "EmployeeId", "SupportRepId"),
    ],
)
def test_foreign_key_is_found_by_its_name(parent, key, column):
    database, _ = read_columns(
        {
            "colors": {"id": ROW_IDS[:60]},
            "events": {"id": ROW_IDS, column: REFERENCES, "quantity": SMALL_NUMBERS},
            parent: {key: IDS, "size": IDS},
        }
    )
    assert get_keys(database) == {f"events.{column}": parent}
    assert database.tables["events"].foreign_keys[column].rows.tolist() == [value - 1 for value in REFERENCES]


@pytest.mark.parametrize(
    "column", ["quantity", "store_id", "customers", "customer_count", "customer_age", "rating", "paid", "x"]
)
def test_small_integers_are_not_a_key(column):
    tables = {
        "customers": {"id": IDS},
        "ratings": {"id": ROW_IDS},
        "events": {"id": ROW_IDS, column: SMALL_NUMBERS},
    }
    assert get_keys(read_columns(tables)[0]) == {}


@pytest.mark.parametrize(
    "keys", [UUIDS[:40], [f"C{value:04}" for value in IDS], [value**4 + 999 for value in IDS]]
)
@pytest.mark.parametrize("max_set_size", [0, 100])
def test_distinctive_values_need_no_name(keys, max_set_size, monkeypatch):
    monkeypatch.setattr("tfmarkov.readers.relational.key_inference.MAX_SET_SIZE", max_set_size)
    values = [keys[value - 1] for value in REFERENCES]
    database, _ = read_columns({"a": {"id": keys}, "b": {"id": UUIDS[40:], "counterparty": values}})
    assert get_keys(database) == {"b.counterparty": "a"}


def test_column_prefixes_are_ignored():
    database, _ = read_columns(
        {
            "customer": {"c_custkey": IDS, "c_nationkey": SMALL_NUMBERS[:40]},
            "lineitem": {"l_orderkey": REFERENCES, "l_suppkey": REFERENCES, "l_linenumber": SMALL_NUMBERS},
            "nation": {"n_nationkey": IDS[:5], "n_name": list("abcde")},
            "orders": {"o_orderkey": ROW_IDS, "o_custkey": REFERENCES, "o_shippriority": SMALL_NUMBERS},
            "supplier": {"s_suppkey": IDS, "s_nationkey": SMALL_NUMBERS[:40]},
        }
    )
    assert get_keys(database) == {
        "customer.c_nationkey": "nation",
        "lineitem.l_orderkey": "orders",
        "lineitem.l_suppkey": "supplier",
        "orders.o_custkey": "customer",
        "supplier.s_nationkey": "nation",
    }


@pytest.mark.parametrize(("key", "values"), [("user_id", IDS), ("id", UUIDS[:40])])
def test_tables_that_share_a_key_refer_to_its_owner(key, values):
    database, _ = read_columns(
        {
            "posts": {"user_id": [values[value - 1] for value in REFERENCES]},
            "user_profiles": {key: values},
            "user_settings": {key: values[:30]},
            "users": {key: values},
        }
    )
    children = ["posts.user_id", f"user_profiles.{key}", f"user_settings.{key}"]
    assert get_keys(database) == dict.fromkeys(children, "users")


def test_key_shared_without_a_table_name_refers_to_the_largest_table():
    database, _ = read_columns(
        {
            "application": {"SK_ID_CURR": ROW_IDS},
            "bureau": {"SK_ID_BUREAU": [value + 500 for value in ROW_IDS], "SK_ID_CURR": REFERENCES},
            "payments": {"SK_ID_CURR": [*ROW_IDS, 1]},
            "scores": {"SK_ID_CURR": IDS},
        }
    )
    children = ["bureau", "payments", "scores"]
    assert get_keys(database) == {f"{child}.SK_ID_CURR": "application" for child in children}
    assert database.tables["payments"].row_count == 91


def test_key_may_refer_to_a_unique_column_other_than_the_primary_key():
    products = {"id": [1, 2, 3], "sku": ["X-1", "X-2", "X-3"]}
    database, _ = read_columns({"products": products, "sales": {"sku": ["X-3", "X-1", "X-3", "X-2"]}})
    assert database.tables["sales"].foreign_keys["sku"].rows.tolist() == [2, 0, 2, 1]


def test_ambiguous_role_is_noted_and_not_linked():
    database, context = read_columns(
        {"users": {"id": IDS}, "members": {"id": IDS}, "a": {"buyer_id": REFERENCES}}
    )
    assert get_keys(database) == {}
    assert "a.buyer_id could refer to users or members" in join_notes(context)


@pytest.mark.parametrize(
    ("keys", "values"),
    [
        (["17", "18", "19"], ["19.0", "", "17.0"]),
        ([17, 18, 19], [19.0, np.nan, 17.0]),
        (["017", "018", "019"], [19, None, 17]),
        ([1017, 1018, 1019], ["1,019", "NULL", "1,017"]),
        (["a7", "a8", "a9"], ["A9", "\\N", " a7 "]),
        ([2**60 + 1, 2**60 + 2, 2**60 + 3], [str(2**60 + 3), "NA", str(2**60 + 1)]),
    ],
)
def test_ids_match_in_any_spelling(keys, values):
    database, context = read_columns({"users": {"id": keys}, "posts": {"user_id": values}})
    assert database.tables["posts"].foreign_keys["user_id"].rows.tolist() == [2, -1, 0]
    assert "no match" not in join_notes(context)


def test_dangling_keys_are_counted_and_their_rows_kept(tmp_path):
    orders = SHOP["orders"].replace("11,3,", "11,9,")
    database, context = read_source(write_tables(tmp_path, SHOP | {"orders": orders}))
    assert database.tables["orders"].foreign_keys["customer_id"].rows.tolist() == [0, -1, 0, 1]
    expected = "orders.customer_id has no match in customers.id in 1 of 4 rows (first: '9' in row 3)"
    assert expected in join_notes(context)


def test_named_column_without_matches_is_noted():
    database, context = read_columns({"users": {"id": IDS}, "posts": {"user_id": [77, 78, 77]}})
    assert get_keys(database) == {}
    assert "posts.user_id is not a foreign key, because only 0% of its values" in join_notes(context)


def test_exact_copy_of_a_keyed_row_is_removed(tmp_path):
    customers = SHOP["customers"].replace("2,Lima", "1,Oslo,1980-05-01\n2,Lima")
    database, context = read_source(write_tables(tmp_path, SHOP | {"customers": customers}))
    assert database.tables["customers"].ids.tolist() == ["1", "2", "3"]
    assert database.tables["orders"].foreign_keys["customer_id"].rows.tolist() == [0, 2, 0, 1]
    assert "Removed 1 of 4 rows of customers" in join_notes(context)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2,Rome,1999-01-01\n", "row 5: the key '2' is also in row 3"),
        (",Rome,1999-01-01\n", "row 5: the primary key is missing"),
    ],
)
def test_invalid_referenced_key_names_table_column_and_row(row, message, tmp_path):
    with pytest.raises(InputError, match=f"^Table 'customers', column 'id', {message}"):
        read_source(write_tables(tmp_path, SHOP | {"customers": SHOP["customers"] + row}))


def test_duplicate_key_is_found_under_any_name():
    districts = {"A1": [*IDS, 7], "A2": ROW_IDS[:41]}
    with pytest.raises(InputError, match="Table 'district', column 'A1', row 41: the key '7'"):
        read_columns({"district": districts, "client": {"id": ROW_IDS, "district_id": REFERENCES}})


def test_unreferenced_duplicate_key_leaves_the_rows_distinct():
    database, context = read_columns({"events": {"id": [1, 2, 2, 3], "value": [5, 6, 7, 7]}})
    assert database.tables["events"].row_count == 4
    assert database.tables["events"].primary_key is None
    assert "events.id is missing or repeated in 1 of 4 rows" in join_notes(context)


def test_cycles_of_keys_are_kept_and_noted():
    database, context = read_columns(
        {
            "departments": {"id": [1, 2], "manager_id": [1, 3], "location_id": [1, 1]},
            "employees": {"id": [1, 2, 3], "department_id": [1, 1, 2], "manager_id": [None, 1, 1]},
            "locations": {"id": [1], "opened_on": ["2020-01-01"]},
        }
    )
    assert get_keys(database) == {
        "departments.manager_id": "employees",
        "departments.location_id": "locations",
        "employees.department_id": "departments",
        "employees.manager_id": "employees",
    }
    assert database.tables["employees"].time_column == "department_id.location_id.opened_on"
    assert join_notes(context).count("Foreign keys form the cycle") == 2


def test_f1_schema_is_inferred(shared_data):
    database, _ = read_source(shared_data / "f1")
    parents = {"raceId": "races", "driverId": "drivers", "constructorId": "constructors"}
    children = {
        "constructor_results": ("raceId", "constructorId"),
        "constructor_standings": ("raceId", "constructorId"),
        "driver_standings": ("raceId", "driverId"),
        "qualifying": parents,
        "results": parents,
    }
    expected = {f"{child}.{name}": parents[name] for child, names in children.items() for name in names}
    assert get_keys(database) == expected | {"races.circuitId": "circuits", "results.statusId": "status"}
    times = {name: table.time_column for name, table in database.tables.items() if table.time_column}
    assert times == dict.fromkeys(children, "raceId.date") | {"races": "date"}
    assert database.tables["qualifying"].columns["q1"][0] == pytest.approx(86.572)


def test_berka_schema_is_inferred(shared_data):
    database, _ = read_source(shared_data / "berka")
    children = ["disp", "loan", "order", "trans_loans_1997_98"]
    assert get_keys(database) == {f"{child}.account_id": "account" for child in children} | {
        "account.district_id": "district",
        "card.disp_id": "disp",
        "client.district_id": "district",
        "disp.client_id": "client",
    }
    assert database.tables["card"].times[0] == np.datetime64("1993-11-07")


def test_chinook_keys_are_inferred_without_their_declarations(shared_data, tmp_path):
    path = shared_data / "chinook" / "chinook.sqlite"
    declared, _ = read_source(path)
    with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
        for name in declared.tables:
            pd.read_sql(f"SELECT * FROM {name}", connection).to_csv(tmp_path / f"{name}.csv", index=False)
    assert len(get_keys(declared)) == 11
    assert get_keys(read_source(tmp_path)[0]) == get_keys(declared)
