"""Directories, DataFrames, SQLite and DuckDB files, and their detection."""

import contextlib
import gzip
import sqlite3
import subprocess
import sys

import duckdb
import pandas as pd
import pytest

from tests.readers.relational.helpers import (
    SHOP,
    SHOP_KEYS,
    get_contents,
    get_keys,
    get_values,
    join_notes,
    make_shop_frames,
    read_source,
    write_tables,
)
from tfmarkov.errors import InputError
from tfmarkov.readers.limits import LIMITS
from tfmarkov.readers.relational.description import describe_database, format_database
from tfmarkov.readers.relational.detection import describe_source, is_database
from tfmarkov.readers.relational.manifest import write_manifest


def run_sqlite(path, script):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


def run_duckdb(path, script):
    with duckdb.connect(path) as connection:
        connection.execute(script)
    return path


def write_shop(source_kind, directory):
    frames = make_shop_frames()
    if source_kind == "frames":
        return frames
    directory.mkdir()
    path = directory / "shop.db"
    for name, frame in frames.items():
        if source_kind == "parquet":
            frame.to_parquet(directory / f"{name}.parquet")
        elif source_kind == "parts":
            (directory / name).mkdir()
            frame[:2].to_parquet(directory / name / "part-0.parquet", index=False)
            frame[2:].to_parquet(directory / name / "part-1.parquet", index=False)
        elif source_kind == "gzip":
            (directory / f"{name}.tsv.gz").write_bytes(gzip.compress(frame.to_csv(sep="\t").encode()))
        elif source_kind == "duckdb":
            with duckdb.connect(path) as connection:
                connection.from_df(frame).create(name)
        else:
            with contextlib.closing(sqlite3.connect(path)) as connection:
                frame.to_sql(name, connection, index=False)
    return {"sqlite": path, "duckdb": path, "url": f"sqlite:///{path}"}.get(source_kind, directory)


def test_directory_gives_keys_times_and_columns(shop_directory):
    database, context = read_source(shop_directory)
    assert get_keys(database) == SHOP_KEYS
    assert get_contents(database)["orders"] == {
        "rows": 4,
        "key": ("id", ["10", "11", "12", "13"]),
        "foreign_keys": {"orders.customer_id": ("customers", [0, 2, 0, 1])},
        "time": ("created_at", ["2024-01-05", "2024-02-06", "2024-03-07", "2024-03-18"]),
        "columns": [("total", None, [9.5, 20, None, 7.25])],
    }
    assert database.tables["order_items"].row_count == 4
    assert sorted(context.checksums) == ["customers.csv", "order_items.csv", "orders.csv"]


@pytest.mark.parametrize("source_kind", ["frames", "parquet", "parts", "gzip", "sqlite", "duckdb", "url"])
def test_each_source_gives_the_same_database(source_kind, shop_directory, tmp_path):
    source = write_shop(source_kind, tmp_path / "source")
    assert is_database(source)
    assert get_contents(read_source(source)[0]) == get_contents(read_source(shop_directory)[0])


@pytest.mark.parametrize("source_kind", ["parquet", "parts", "sqlite", "duckdb", "url"])
def test_written_manifest_gives_the_same_database(source_kind, tmp_path):
    source = write_shop(source_kind, tmp_path / "source")
    database, _ = read_source(source)
    write_manifest(database, source, tmp_path / "schema" / "shop.toml")
    assert get_contents(read_source(tmp_path / "schema" / "shop.toml")[0]) == get_contents(database)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["a.csv", "b.asc"], True),
        (["users.parquet", "posts.parquet"], True),
        (["users.csv", "train.csv", "test.csv"], True),
        (["users/part-0.parquet", "posts/day=1/0.parquet"], True),
        (["train.txt", "valid.txt", "test.txt", "entities.txt"], False),
        (["train.txt", "test.txt", "README.txt"], False),
        (["part-0.parquet", "part-1.parquet"], False),
        (["edges_2023.parquet", "edges_2024.parquet"], False),
        (["day=1/a.parquet", "day=2/b.parquet"], False),
        (["tasks/train.csv"], False),
    ],
)
def test_directory_is_detected_by_its_file_names(names, expected, write_file, tmp_path):
    for name in names:
        write_file(name, "x")
    assert is_database(tmp_path) is expected


def test_other_sources_are_not_databases(write_file):
    sources = ["cora", "https://example.org/a.csv", pd.DataFrame(), write_file("a.toml", "edges = ['a.csv']")]
    assert [is_database(source) for source in sources] == [False] * 4


def test_detection_imports_no_driver():
    code = (
        "import sys; from tfmarkov.readers.relational.detection import *; "
        "is_database('postgresql://a/b'); describe_source('postgresql://a/b'); "
        "print({'duckdb', 'sqlalchemy', 'tensorflow', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("postgresql://ann:s3cret@host:5432/shop", "postgresql://ann@host:5432/shop"),
        ("postgresql://ann:s3@c/r#e?t@host/shop", "postgresql://ann@host/shop"),
        ("postgresql://ann@corp:s3cret@host/shop", "postgresql://ann@corp@host/shop"),
        ("postgresql://ann:123/s3cret@host/shop", "postgresql://ann@host/shop"),
        (
            "postgresql://ann:s3@host/shop?application_name=a@b",
            "postgresql://ann@host/shop?application_name=a@b",
        ),
        ("postgresql://host/shop?password=s3@cret&user=ann", "postgresql://host/shop?user=ann"),
        ("postgresql://host/shop?user=ann&sslpassword=s3cret", "postgresql://host/shop?user=ann"),
        ("postgresql://host:5432/shop?user=ann@corp", "postgresql://host:5432/shop?user=ann@corp"),
        ("postgresql://ann@[::1]:5432/shop", "postgresql://ann@[::1]:5432/shop"),
        ("mssql+pyodbc:///?odbc_connect=UID%3Dann%3BPWD%3Ds3cret", "mssql+pyodbc:///"),
    ],
)
def test_source_description_has_no_password(url, expected):
    assert describe_source(url) == expected


def test_unknown_dialect_is_reported_without_the_password():
    with pytest.raises(
        InputError, match=r"^Cannot read nosuchdb://ann@localhost/shop: no SQLAlchemy dialect"
    ):
        read_source("nosuchdb://ann:s3cret@localhost/shop")


def test_label_files_and_other_directories_are_not_tables(shop_directory):
    write_tables(shop_directory, {"churn": "id,label\n1,0\n", "late": "id,label\n2,1\n"})
    write_tables(shop_directory / "tasks", {"train": "id,label\n1,0\n"})
    labels = [shop_directory / "churn.csv", str(shop_directory / "late.csv")]
    assert list(read_source(shop_directory, labels=labels)[0].tables) == list(SHOP)


def test_empty_table_is_left_out(shop_directory):
    write_tables(shop_directory, {"refunds": "id,order_id\n"})
    database, context = read_source(shop_directory)
    assert list(database.tables) == list(SHOP)
    assert "Left out the table refunds, which has no rows." in context.notes


def test_two_files_of_one_table_raise_input_error(shop_directory):
    (shop_directory / "orders.tsv").write_text("id\n1\n")
    with pytest.raises(InputError, match="both hold a table 'orders'"):
        read_source(shop_directory)


@pytest.mark.parametrize("source_kind", ["frames", "parquet", "sqlite", "duckdb"])
@pytest.mark.parametrize(("unit", "limit"), [("tables", 2), ("rows", 3), ("rows", 8), ("columns", 3)])
def test_input_past_a_limit_is_refused(source_kind, unit, limit, tmp_path, monkeypatch):
    source = write_shop(source_kind, tmp_path / "source")
    monkeypatch.setitem(LIMITS, unit, limit)
    with pytest.raises(InputError, match=f"exceeds the limit of {limit} {unit}"):
        read_source(source)


@pytest.mark.parametrize("run_script", [run_sqlite, run_duckdb])
def test_declared_keys_are_read_under_any_name(run_script, tmp_path):
    path = run_script(
        tmp_path / "a #%20 b.db",
        """
        CREATE TABLE "a ""b""; --" ("x :y%" INTEGER PRIMARY KEY, "tag" TEXT UNIQUE, "v" DOUBLE);
        CREATE TABLE "select" ("p" INTEGER, "q" INTEGER, "r" DOUBLE, PRIMARY KEY ("p", "q"));
        CREATE TABLE "c.d" (
            "first" INTEGER REFERENCES "a ""b""; --" ("x :y%"),
            "second" TEXT REFERENCES "a ""b""; --" ("tag"),
            "m" INTEGER, "n" INTEGER, FOREIGN KEY ("m", "n") REFERENCES "select" ("p", "q"));
        INSERT INTO "a ""b""; --" VALUES (1, 'u', 0.5), (2, 'w', 1.5);
        INSERT INTO "select" VALUES (1, 1, 0.5), (1, 2, 0.25);
        INSERT INTO "c.d" VALUES (2, 'u', 1, 2), (NULL, 'w', 1, 1);
        """,
    )
    content = path.read_bytes()
    database, _ = read_source(path)
    assert get_contents(database)["c.d"]["foreign_keys"] == {
        "c.d.first": ('a "b"; --', [1, -1]),
        "c.d.second": ('a "b"; --', [0, 1]),
        "c.d.m+n": ("select", [1, 0]),
    }
    assert path.read_bytes() == content
    write_manifest(database, path, tmp_path / "schema.toml")
    assert get_contents(read_source(tmp_path / "schema.toml")[0]) == get_contents(database)


def test_sqlite_columns_may_mix_types(tmp_path, monkeypatch):
    monkeypatch.setattr("tfmarkov.readers.relational.sql.ROWS_PER_BATCH", 2)
    path = run_sqlite(
        tmp_path / "shop.sqlite",
        """
        CREATE TABLE a (id INTEGER PRIMARY KEY, x, y, created DATETIME, image BLOB);
        INSERT INTO a VALUES (1, NULL, 1, '2024-01-01', zeroblob(99)), (2, NULL, '', '', NULL),
            (3, 1, 3, '2024-01-03T10:00', NULL), (4, 2, 4, NULL, NULL), (5, 2.5, '5', NULL, NULL);
        """,
    )
    database, context = read_source(path)
    columns = {name: get_values(column) for name, column in database.tables["a"].columns.items()}
    assert columns == {"x": [None, None, 1, 2, 2.5], "y": [1, None, 3, 4, 5]}
    assert get_values(database.tables["a"].times) == ["2024-01-01", None, "2024-01-03T10:00:00", None, None]
    assert "Left out a.image" in join_notes(context)


def test_duckdb_types_and_schemas_are_read(tmp_path):
    path = run_duckdb(
        tmp_path / "shop.duckdb",
        """
        CREATE SCHEMA sales;
        CREATE TABLE sales.a AS SELECT '0e984725-c51c-4bf4-9960-e1c80e27aba0'::UUID AS id,
            TIMESTAMPTZ '2024-01-01 10:00:00+02' AS created_at, 1.25::DECIMAL(9, 2) AS price,
            7::HUGEINT AS big, true AS flag, INTERVAL 90 SECOND AS wait, TIME '01:00:00' AS opens,
            'b'::ENUM('a', 'b') AS grade, [1, 2] AS tags, 'infinity'::DATE AS valid_until;
        """,
    )
    table = read_source(path)[0].tables["sales.a"]
    assert table.ids.tolist() == ["0e984725-c51c-4bf4-9960-e1c80e27aba0"]
    assert get_values(table.times) == ["2024-01-01T08:00:00"]
    assert {name: get_values(column)[0] for name, column in table.columns.items()} == {
        "price": 1.25,
        "big": 7,
        "flag": 1,
        "wait": 90,
        "opens": 3600,
        "grade": "b",
    }


@pytest.mark.parametrize("source_kind", ["sqlite", "duckdb"])
def test_truncated_file_raises_input_error(source_kind, tmp_path):
    path = write_shop(source_kind, tmp_path / "source")
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match=r"^Cannot read .*shop\.db: "):
        read_source(path)


def test_missing_file_is_not_created(tmp_path):
    with pytest.raises(InputError, match="There is no file"):
        read_source(f"sqlite:///{tmp_path}/shop.db")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "text",
    [
        'id,name\r\n1,"a, ""b"""\r\n\r\n2, c \r\n,\r\nid,name\r\n3,5" disk\r\n',
        '\ufeffid;name\n1;"two\nlines"\n2;Ko\u0308ln\n3;x\nTotal;\n',
        'id,name\n1, "a, b"\n2, "c"\n',
        "Report\n\nid\tname\n1\ta\n2\tb\n",
        'id,name\n1,"a\n2,b\n3,"c\n',
        "id,name\n1,a\n2,b,c\n3,d\n",
    ],
)
def test_arrow_and_the_csv_module_agree(text, tmp_path, monkeypatch):
    (tmp_path / "items.csv").write_bytes(text.encode())

    def read_outcome():
        try:
            database, context = read_source(tmp_path)
        except InputError as error:
            return str(error)
        return get_contents(database), context.notes

    expected = read_outcome()
    monkeypatch.setattr("tfmarkov.readers.tabular.delimited.MIN_ARROW_BYTES", 0)
    assert read_outcome() == expected


def test_description_lists_the_schema(shop_directory):
    assert format_database(describe_database(read_source(shop_directory)[0])).splitlines() == [
        "3 tables, 11 rows, 2 foreign keys",
        "",
        "customers: 3 rows",
        "  primary key   id",
        "  time          assumed static",
        "  dates         birth_date",
        "  categories    city",
        "",
        "order_items: 4 rows",
        "  primary key   none",
        "  foreign key   order_id -> orders",
        "  time          order_id.created_at, 2024-01-05 to 2024-03-18",
        "  numbers       quantity",
        "",
        "orders: 4 rows",
        "  primary key   id",
        "  foreign key   customer_id -> customers",
        "  time          created_at, 2024-01-05 to 2024-03-18",
        "  numbers       total",
    ]
