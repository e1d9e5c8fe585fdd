"""Recognizing the sources that are databases. This module does not import pandas or a database driver."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from tfmarkov.files import read_toml
from tfmarkov.readers.inputs import get_format_suffix, get_source_path, is_from_package
from tfmarkov.readers.relational.urls import DatabaseURL, is_database_url, resolve_location

DATABASE_SUFFIXES = (".sqlite", ".sqlite3", ".db", ".db3", ".duckdb", ".ddb")


def is_database(source: object) -> bool:
    """Return whether `source` is a set of related tables, which `read_database` reads."""
    if isinstance(source, Mapping):
        return any(is_from_package(value, "pandas") for value in source.values())
    if is_database_url(source):
        return True
    path = get_source_path(source)
    if path is None:
        return False
    if path.is_dir():
        from tfmarkov.readers.relational.directory import is_table_directory

        return is_table_directory(path)
    if is_manifest(path):
        return path.is_file() and not {"tables", "database"}.isdisjoint(read_toml(path))
    return path.suffix.lower() in DATABASE_SUFFIXES or detect_file_format(path) is not None


def describe_source(source: object) -> str | None:
    """Return the absolute path of `source`, its URL without any password, or `None` if it is in memory."""
    location = locate_source(source)
    return None if location is None else str(location)


def locate_source(source: object) -> Path | DatabaseURL | None:
    """Return the absolute path or the server that `source` names, or `None` if it is in memory."""
    return resolve_location(str(source), Path.cwd()) if is_database_url(source) else get_source_path(source)


def is_manifest(location: object) -> bool:
    """Return whether `location` is the path of a TOML file."""
    return get_format_suffix(location) == ".toml"


def detect_file_format(path: Path) -> str | None:
    """Return "sqlite" or "duckdb" if the file at `path` starts with that format's signature."""
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as stream:
                header = stream.read(16)
            if header == b"SQLite format 3\0":
                return "sqlite"
            if header[8:12] == b"DUCK":
                return "duckdb"
    return None
