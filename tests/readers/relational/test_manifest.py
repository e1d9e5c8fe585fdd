"""Reading and writing manifests of related tables."""

import tomllib

import pytest

from tests.readers.relational.helpers import (
    SHOP_KEYS,
    get_contents,
    get_keys,
    get_values,
    make_shop_frames,
    read_source,
    write_tables,
)
from tfmarkov.errors import InputError
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.relational.detection import is_database
from tfmarkov.readers.relational.manifest import write_manifest

TABLES = """
[[tables]]
file = "shop/customers.csv"
[[tables]]
file = "shop/order_items.csv"
[[tables]]
file = "shop/orders.csv"
"""


@pytest.fixture
def read_manifest_text(shop_directory, write_file):
    return lambda text, **options: read_source(write_file("shop.toml", text), **options)[0]


@pytest.mark.parametrize("text", [TABLES, 'database = "shop"'])
def test_absent_keys_are_inferred(text, shop_directory, write_file):
    path = write_file("shop.toml", text)
    assert is_database(path)
    assert get_contents(read_source(path)[0]) == get_contents(read_source(shop_directory)[0])


def test_target_is_passed_on_and_saved(read_manifest_text, tmp_path):
    database = read_manifest_text(TABLES + '[target]\nentity = "customers"\nwindow = "30d"')
    write_manifest(database, tmp_path / "shop.toml", tmp_path / "full.toml")
    assert read_source(tmp_path / "full.toml")[0].target == {"entity": "customers", "window": "30d"}


def test_false_turns_off_inference(read_manifest_text):
    database = read_manifest_text(TABLES + "time_column = false\nforeign_keys = false")
    assert get_keys(database) == {"order_items.order_id": "orders"}
    assert database.tables["order_items"].times is None
    assert "created_at" in database.tables["orders"].columns


def test_time_column_may_be_a_parents_attribute(read_manifest_text):
    times = read_manifest_text(TABLES + 'time_column = "customer_id.birth_date"').tables["orders"].times
    assert get_values(times) == ["1980-05-01", None, "1980-05-01", "1991-07-21"]


def test_edits_of_a_written_manifest_take_effect(shop_directory, read_manifest_text, tmp_path):
    write_manifest(read_source(shop_directory)[0], shop_directory, tmp_path / "written.toml")
    text = (tmp_path / "written.toml").read_text()
    assert tomllib.loads(text)["tables"][1] == {
        "file": "shop/order_items.csv",
        "primary_key": False,
        "time_column": "order_id.created_at",
        "foreign_keys": {"order_id": "orders"},
        "columns": {"quantity": "number"},
    }
    database = read_manifest_text(text.replace('city = "category"', "").replace('"number"', '"category"'))
    assert list(database.tables["customers"].columns) == ["birth_date"]
    assert get_values(database.tables["order_items"].columns["quantity"]) == ["1", "1", "4", "2"]
    assert get_keys(database) == SHOP_KEYS


def test_written_manifest_keeps_the_effect_of_options(shop_directory, tmp_path):
    write_tables(
        shop_directory, {"visits": "customer_id,date,page\n1,01/02/2024,http://a\n1,03/04/2024,http://b\n"}
    )
    options = {"drop": ["order_items", "city"], "categorical": "total", "keep": "page", "day_first": True}
    database, _ = read_source(shop_directory, **options)
    write_manifest(database, shop_directory, tmp_path / "shop.toml", ReadOptions.from_mapping(options))
    assert get_contents(read_source(tmp_path / "shop.toml")[0]) == get_contents(database)


def test_options_apply_to_a_written_manifest(shop_directory, tmp_path):
    write_manifest(read_source(shop_directory)[0], shop_directory, tmp_path / "shop.toml")
    options = {"drop": ["customers", "total"], "categorical": "quantity"}
    database, _ = read_source(tmp_path / "shop.toml", **options)
    assert get_keys(database) == {"order_items.order_id": "orders"}
    assert list(database.tables["orders"].columns) == []
    assert get_values(database.tables["order_items"].columns["quantity"]) == ["1", "1", "4", "2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLES + 'primary = "id"', "Unknown key 'primary' in .*section 3.*Did you mean 'primary_key'"),
        (TABLES + 'primary_key = "customer_id"', "column 'customer_id', row 4: the key '1' is also in row 2"),
        (TABLES + "primary_key = 1", "`primary_key` in .* must be the name of one column, or false"),
        (TABLES + 'time_column = "created"', "'created' is neither a column .* Did you mean 'created_at'"),
        (TABLES + 'time_column = "total"', "column 'total', row 2: '9.5' is not a date"),
        (TABLES + 'foreign_keys = { customer_id = "customer" }', "Did you mean 'customers'"),
        (TABLES + 'foreign_keys = { id = "order_items" }', "'order_items', which has no primary key"),
        (TABLES + 'foreign_keys = { id = "customers.city" }', "column 'city', row 4: the key 'Oslo'"),
        (TABLES + 'columns = { total = "numbr" }', "Did you mean 'number'"),
        (TABLES + 'columns = { total = "date" }', "column 'total', row 2: '9.5' is not a date"),
        (TABLES + 'name = "customers"', "two tables named 'customers'"),
        ('[[tables]]\ntable = "orders"', "needs a top-level `database`"),
        ('[[tables]]\nfile = "nothing.csv"', "There is no file"),
        ('database = "shop"\n[[tables]]\ntable = "order"', "Did you mean 'orders'"),
        ("tables = []", "has no tables"),
    ],
)
def test_invalid_manifest_raises_input_error(text, message, read_manifest_text):
    with pytest.raises(InputError, match=message):
        read_manifest_text(text)


@pytest.mark.parametrize("name", ["shop.toml", "shop/orders.csv"])
def test_input_is_not_overwritten(name, read_manifest_text, tmp_path):
    database = read_manifest_text(TABLES)
    content = (tmp_path / name).read_bytes()
    with pytest.raises(InputError, match="which is an input"):
        write_manifest(database, tmp_path / "shop.toml", tmp_path / name)
    assert (tmp_path / name).read_bytes() == content


def test_manifest_of_data_frames_raises_input_error(tmp_path):
    frames = make_shop_frames()
    with pytest.raises(InputError, match="cannot refer to DataFrames"):
        write_manifest(read_source(frames)[0], frames, tmp_path / "shop.toml")
