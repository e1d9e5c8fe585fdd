"""Opening any source of related tables."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from tfmarkov.data.names import resolve_name
from tfmarkov.errors import InputError
from tfmarkov.files import JSONObject
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.inputs import open_input
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.relational.catalog import Catalog
from tfmarkov.readers.relational.detection import detect_file_format, is_manifest, locate_source
from tfmarkov.readers.relational.directory import create_file_source, list_directory_tables, list_frame_tables
from tfmarkov.readers.relational.manifest import Manifest, read_manifest
from tfmarkov.readers.relational.schema import TableSource
from tfmarkov.readers.relational.urls import DatabaseURL


class OpenSource(NamedTuple):
    """The tables of a source by name, the options with a manifest's defaults, and its `[target]` block."""

    tables: dict[str, TableSource]
    options: ReadOptions
    target: JSONObject | None = None


@contextlib.contextmanager
def open_source(source: object, options: ReadOptions, context: ReadContext) -> Iterator[OpenSource]:
    """Yield the tables of `source`, which can be read until the block ends."""
    if isinstance(source, Mapping):
        yield OpenSource(list_frame_tables(source, options, context), options)
        return
    location = locate_source(source)
    manifest = Manifest(location, {}, {}, None)
    if isinstance(location, Path) and is_manifest(location):
        manifest = read_manifest(location)
        context.record_file(location)
        options = merge_options(manifest, options)
    with contextlib.ExitStack() as stack:
        catalog = None
        tables = {}
        if isinstance(manifest.database, Path) and manifest.database.is_dir():
            tables = list_directory_tables(manifest.database, options, context)
        elif manifest.database is not None:
            catalog = stack.enter_context(_open_catalog(manifest.database, context))
            tables = {name: _create_catalog_source(catalog, name) for name in catalog.list_tables()}
        listed_tables = {}
        for name, (origin, spec) in manifest.entries.items():
            if isinstance(origin, Path):
                table = create_file_source(origin, options, context)
            elif catalog and origin not in tables and catalog.has_table(origin):
                table = _create_catalog_source(catalog, origin)
            else:
                table = tables[resolve_name(origin, list(tables), f"table in {manifest.database} named")]
            listed_tables[name] = dataclasses.replace(table, spec=spec)
        tables = listed_tables or tables
        if not tables:
            raise InputError(f"{location} has no tables.")
        yield OpenSource(tables, options, manifest.target)


def merge_options(manifest: Manifest, options: ReadOptions) -> ReadOptions:
    """Return `options`, with the manifest's value for each that has its default."""
    defaults = ReadOptions.from_mapping(manifest.options)
    names = manifest.options.keys() - options.to_json().keys()
    return dataclasses.replace(options, **{name: getattr(defaults, name) for name in names})


def _create_catalog_source(catalog: Catalog, origin: str) -> TableSource:
    return TableSource(origin, functools.partial(catalog.read_table, origin))


def _open_catalog(
    location: Path | DatabaseURL, context: ReadContext
) -> contextlib.AbstractContextManager[Catalog]:
    """Return the context of a database's catalog. Only the driver that it needs is imported."""
    if isinstance(location, Path):
        with open_input(location):  # reports a file that is missing, empty, unreadable or too large
            file_format = detect_file_format(location)
        if file_format is None:
            raise InputError(f"{location} is neither an SQLite nor a DuckDB file. Use a complete copy.")
        context.record_file(location)
        if file_format == "duckdb":
            from tfmarkov.readers.relational.duckdb_file import open_duckdb_catalog

            return open_duckdb_catalog(location, context.notes)
    from tfmarkov.readers.relational.sql import open_sql_catalog

    return open_sql_catalog(location, context.notes)
