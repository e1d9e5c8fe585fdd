"""Database URLs, against a PostgreSQL server that listens only on a Unix socket in a temporary directory."""

import json
import os
import shutil
import subprocess
import tempfile
import traceback
import zipfile
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest
import sqlalchemy

from tests.readers.relational.helpers import get_contents, get_keys, get_values, read_source
from tests.relational.shop import make_labels, make_shop
from tfmarkov.cli import main
from tfmarkov.errors import InputError
from tfmarkov.readers.relational.detection import describe_source
from tfmarkov.readers.relational.manifest import write_manifest

PASSWORD = "s3cr@t/pw"
SCHEMA = """
CREATE TYPE tier AS ENUM ('free', 'paid');
CREATE TABLE "Odd ""name"" %s" ("Key :k %" uuid PRIMARY KEY, tier tier, tags int[], settings jsonb, ip inet);
CREATE TABLE sales (
    payer uuid REFERENCES "Odd ""name"" %s", created_at timestamptz, price numeric(9, 2), wait interval,
    is_gift boolean, due date
) PARTITION BY RANGE (created_at);
CREATE TABLE sales_all PARTITION OF sales DEFAULT;
CREATE SCHEMA archive;
CREATE TABLE archive.notes (id int PRIMARY KEY, size int);
CREATE SEQUENCE counter;
CREATE VIEW writer AS SELECT nextval('counter') AS value;
INSERT INTO "Odd ""name"" %s" VALUES
    ('bbbbbbbb-0000-0000-0000-000000000000', 'paid', '{1}', '{"a": 1}', '10.0.0.1'),
    ('aaaaaaaa-0000-0000-0000-000000000000', 'free', '{}', '[]', NULL);
INSERT INTO sales VALUES
    ('bbbbbbbb-0000-0000-0000-000000000000', '2024-07-01 12:00+02', 2.50, '90 seconds', true, 'infinity'),
    ('aaaaaaaa-0000-0000-0000-000000000000', '2024-01-01 12:00-05', 'NaN', NULL, false, '2024-02-01');
INSERT INTO archive.notes VALUES (2, 20), (1, 10);
"""
PARENT = 'Odd "name" %s'

pytestmark = pytest.mark.slow


def find_server_directory():
    """Return the directory of `initdb`, which Debian does not put on the path."""
    candidates = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    return next((Path(path).resolve().parent for path in candidates if path), None)


@pytest.fixture(scope="module")
def socket_directory():
    binaries = find_server_directory()
    if binaries is None or os.name != "posix":
        if os.environ.get("TFMARKOV_REQUIRE_POSTGRESQL"):
            pytest.fail("TFMARKOV_REQUIRE_POSTGRESQL is set, but initdb was not found")
        pytest.skip("needs a PostgreSQL server")
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    # pytest's directories are private to their owner, and too long for the path of a socket.
    with tempfile.TemporaryDirectory(prefix="tfmarkov-") as name:
        directory = Path(name)
        (directory / "password").write_text(PASSWORD)
        if user:
            shutil.chown(directory, user)
            shutil.chown(directory / "password", user)

        def run_program(program, *arguments):
            subprocess.run(
                [binaries / program, "-D", "data", *arguments], cwd=directory, user=user, check=True
            )

        run_program("initdb", "-Uann", "-Ascram-sha-256", "--pwfile=password", "-EUTF8", "--no-locale", "-N")
        settings = f"-c listen_addresses='' -c timezone=Asia/Tokyo -k {directory}"
        run_program("pg_ctl", "start", "--wait", "--log=log", "-o", settings)
        try:
            with psycopg.connect(host=name, user="ann", password=PASSWORD, dbname="postgres") as connection:
                connection.execute(SCHEMA)
            yield directory
        finally:
            run_program("pg_ctl", "stop", "--wait", "--mode=immediate")


@pytest.fixture
def url(socket_directory):
    return f"postgresql://ann:{quote(PASSWORD, safe='')}@/postgres?host={socket_directory}"


def test_tables_keys_and_types_are_read(url):
    database, _ = read_source(url)
    assert list(database.tables) == [PARENT, "sales"]
    assert get_keys(database) == {"sales.payer": PARENT}
    assert get_values(database.tables[PARENT].columns["tier"]) == ["free", "paid"]
    sales = database.tables["sales"]
    assert sales.foreign_keys["payer"].rows.tolist() == [0, 1]
    assert get_values(sales.times) == ["2024-01-01T17:00:00", "2024-07-01T10:00:00"]
    assert {name: get_values(column) for name, column in sales.columns.items()} == {
        "price": [None, 2.5],
        "wait": [None, 90],
        "is_gift": [0, 1],
        "due": ["2024-02-01", None],
    }


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://ann:{escaped}@/postgres?host={host}",
        "postgres://ann:{plain}@/postgres?host={host}",
        "postgresql+psycopg:///postgres?password={escaped}&user=ann&host={host}",
    ],
)
def test_password_is_used_and_not_stored(template, socket_directory, tmp_path, monkeypatch):
    url = template.format(plain=PASSWORD, escaped=quote(PASSWORD, safe=""), host=socket_directory)
    database, context = read_source(url)
    path = tmp_path / "shop.toml"
    write_manifest(database, url, path)
    assert "s3cr" not in json.dumps([context.to_provenance(), describe_source(url), path.read_text()])
    with pytest.raises(InputError, match="no password supplied"):
        read_source(path)
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert get_contents(read_source(path)[0]) == get_contents(database)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("%2Fpw", "", "password authentication failed"),
        ("/postgres?", "/other?", 'database "other" does not exist'),
        ("?host=", "?port=1&host=", "No such file"),
        ("@/", "@:port/", "parse port"),
    ],
)
def test_error_and_its_traceback_have_no_password(old, new, message, url):
    with pytest.raises(InputError, match=message) as raised:
        read_source(url.replace(old, new))
    assert "s3cr" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.usefixtures("without_networks")
def test_run_on_a_server_neither_prints_nor_stores_the_password(url, tmp_path, capfd):
    shop = make_shop()
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql("CREATE DATABASE shop")
    shop_engine = sqlalchemy.create_engine(engine.url.set(database="shop"))
    for name, frame in shop.items():
        frame.to_sql(name, shop_engine, index=False)
    engine.dispose()
    shop_engine.dispose()
    make_labels(shop).to_csv(tmp_path / "labels.csv", index=False)
    shop_url, run = url.replace("/postgres?", "/shop?"), tmp_path / "run"
    assert main(["train", shop_url, "--labels", str(tmp_path / "labels.csv"), "--out", str(run)]) == 0
    assert main(["predict", str(run), "--data", shop_url]) == 0
    assert "s3cr" not in "".join(capfd.readouterr())
    with zipfile.ZipFile(run / "model.keras") as archive:
        contents = [archive.read(name) for name in archive.namelist()]
    contents += [path.read_bytes() for path in run.rglob("*") if path.is_file()]
    assert any(b"postgresql://ann" in content for content in contents)
    assert not any(b"s3cr" in content for content in contents)


def test_manifest_selects_a_table_of_another_schema(url, write_file):
    path = write_file("shop.toml", f'database = "{url}"\n[[tables]]\ntable = "archive.notes"\nname = "notes"')
    assert get_values(read_source(path)[0].tables["notes"].columns["size"]) == [10, 20]


def test_connection_cannot_write(url, write_file):
    with pytest.raises(InputError, match="read-only transaction"):
        read_source(write_file("shop.toml", f'database = "{url}"\n[[tables]]\ntable = "writer"'))
