"""Reading and writing the TOML manifest of related tables."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import tomli_w

from tfmarkov.data.database import PAST_LABELS, Database, Table, get_column_kind
from tfmarkov.errors import InputError, suggest_name
from tfmarkov.files import JSONObject, read_toml, write_atomically
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.relational.detection import is_manifest, locate_source
from tfmarkov.readers.relational.directory import find_table_paths, get_table_name
from tfmarkov.readers.relational.schema import COLUMN_KINDS, TableSpec
from tfmarkov.readers.relational.urls import DatabaseURL, resolve_location
from tfmarkov.readers.tabular.manifest import check_keys

FORMAT_OPTIONS = ("encoding", "decimal", "day_first")
TOP_LEVEL_OPTIONS = (*FORMAT_OPTIONS, "categorical", "keep", "drop")
TABLE_KEYS = ("file", "table", "name", "primary_key", "time_column", "foreign_keys", "columns")


class ManifestEntry(NamedTuple):
    """One `[[tables]]` section. `origin` is a file, or the name of a table of the manifest's database."""

    origin: Path | str
    spec: TableSpec


@dataclass(frozen=True)
class Manifest:
    """The validated content of a manifest.

    Attributes:
        database: The directory, file or server of `database`.
        entries: The sections by table name. Without any, all tables of `database` are read.
        options: The values of `TOP_LEVEL_OPTIONS`.
        target: The `[target]` block.
    """

    database: Path | DatabaseURL | None
    entries: dict[str, ManifestEntry]
    options: JSONObject
    target: JSONObject | None


def read_manifest(path: Path) -> Manifest:
    """Read the manifest at `path`, or raise an `InputError` that names an invalid key."""
    content = read_toml(path)
    check_keys(content, ("database", "tables", "target", *TOP_LEVEL_OPTIONS), str(path))
    for key, expected_type, form in (
        ("database", str, "a path or a URL"),
        ("tables", list, "sections that start with [[tables]]"),
        ("target", dict, "one section that starts with [target]"),
    ):
        if key in content and not isinstance(content[key], expected_type):
            raise InputError(
                f"`{key}` in {path} must be {form}. Received: type={type(content[key]).__name__}."
            )
    database = resolve_location(content["database"], path.parent) if "database" in content else None
    entries = {}
    for index, section in enumerate(content.get("tables", ())):
        location = f"[[tables]] section {index + 1} of {path}"
        name, entry = _parse_section(section, path, location)
        if isinstance(entry.origin, str) and database is None:
            raise InputError(f"`table` in {location} needs a top-level `database`. For a file, use `file`.")
        if name in entries:
            raise InputError(f"{path} lists two tables named {name!r}. Give one another `name`.")
        entries[name] = entry
    options = {name: content[name] for name in TOP_LEVEL_OPTIONS if name in content}
    ReadOptions.from_mapping(options)
    return Manifest(database, entries, options, content.get("target"))


def write_manifest(
    database: Database, source: object, path: str | Path, options: ReadOptions | None = None
) -> None:
    """Write the manifest that gives `database` when it is read.

    Args:
        database: The result of `read_database(source, options, ...)`.
        source: The source of `database`.
        path: The file to write. Paths in it are relative to its directory.
        options: The options of that call, of which `FORMAT_OPTIONS` and `keep` are saved.

    Raises:
        InputError: If `source` is in memory, or `path` is an input or does not end in ".toml".
    """
    path = Path(path).expanduser().absolute()
    location = locate_source(source)
    if location is None:
        raise InputError("A manifest cannot refer to DataFrames. Save them as Parquet files in a directory.")
    manifest = _describe_inputs(location)
    inputs = [location, manifest.database, *(entry.origin for entry in manifest.entries.values())]
    if path.exists() and any(
        isinstance(item, Path) and item.exists() and item.samefile(path) for item in inputs
    ):
        raise InputError(f"Cannot write the manifest to {path}, which is an input. Choose another path.")
    if not is_manifest(path):
        raise InputError(f"The name of a manifest must end in .toml. Received: path={path}.")

    header = manifest.options | (options.to_json() if options else {})
    header = {name: header[name] for name in (*FORMAT_OPTIONS, "keep") if name in header}
    if manifest.database is not None:
        header = {"database": _format_origin(manifest.database, path)} | header
    sections = [tomli_w.dumps(header)] if header else []
    for name, table in database.tables.items():
        if name != PAST_LABELS:
            entry = manifest.entries.get(name, ManifestEntry(name, TableSpec()))
            sections.append(_format_section(table, entry, path))
    if database.target is not None:
        sections.append(tomli_w.dumps({"target": database.target}))
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("\n".join(sections), encoding="utf-8")


def derive_spec(table: Table) -> TableSpec:
    """Return the spec that reproduces the keys, the time and the column kinds of `table`."""
    return TableSpec(
        table.primary_key or "",
        table.time_column or "",
        {column: key.parent for column, key in table.foreign_keys.items()},
        {name: get_column_kind(column) for name, column in table.columns.items()},
    )


def _parse_section(section: object, path: Path, location: str) -> tuple[str, ManifestEntry]:
    values: JSONObject = section if isinstance(section, dict) else {"file": section}
    check_keys(values, TABLE_KEYS, location)
    if ("file" in values) == ("table" in values):
        raise InputError(f"{location} must have either `file` or `table`.")
    for key, value in values.items():
        if key in ("foreign_keys", "columns"):
            is_valid = value is False or (
                isinstance(value, dict) and all(isinstance(item, str) for item in value.values())
            )
            form = 'a table of strings, such as { name = "value" }'
        elif key in ("primary_key", "time_column"):
            is_valid = value is False or isinstance(value, str)
            form = "the name of one column, or false"
        else:
            is_valid = isinstance(value, str) and value != ""
            form = "a string"
        if not is_valid:
            raise InputError(f"`{key}` in {location} must be {form}. Received: {key}={value!r}.")
    for column, kind in (values.get("columns") or {}).items():
        if kind not in COLUMN_KINDS:
            raise InputError(
                f"Unknown kind {kind!r} of the column {column!r} in {location}. "
                f"{suggest_name(kind, COLUMN_KINDS)}"
            )
    empty_values: JSONObject = {"primary_key": "", "time_column": "", "foreign_keys": {}, "columns": {}}
    spec = TableSpec(**{key: values[key] or empty for key, empty in empty_values.items() if key in values})
    if "table" in values:
        return values.get("name") or values["table"], ManifestEntry(values["table"], spec)
    file = resolve_location(values["file"], path.parent)
    if not isinstance(file, Path):
        raise InputError(f"`file` in {location} must be a path. Give a URL as the top-level `database`.")
    return values.get("name", get_table_name(file)), ManifestEntry(file, spec)


def _describe_inputs(location: Path | DatabaseURL) -> Manifest:
    """Return the manifest at `location`, or one that lists only its files or its database."""
    if isinstance(location, Path) and location.is_dir():
        files = {
            get_table_name(file): ManifestEntry(file, TableSpec()) for file in find_table_paths(location)
        }
        return Manifest(None, files, {}, None)
    if isinstance(location, Path) and is_manifest(location):
        return read_manifest(location)
    return Manifest(location, {}, {}, None)


def _format_origin(origin: Path | DatabaseURL, manifest_path: Path) -> str:
    if isinstance(origin, DatabaseURL):
        return origin.public_text
    file = origin.parent.resolve() / origin.name
    if file.drive != manifest_path.drive:
        return file.as_posix()
    return Path(os.path.relpath(file, manifest_path.parent.resolve())).as_posix()


def _format_section(table: Table, entry: ManifestEntry, manifest_path: Path) -> str:
    if isinstance(entry.origin, Path):
        values: JSONObject = {"file": _format_origin(entry.origin, manifest_path)}
        default_name = get_table_name(entry.origin)
    else:
        values = {"table": entry.origin}
        default_name = entry.origin
    if table.name != default_name:
        values["name"] = table.name
    spec = derive_spec(table)
    values |= {"primary_key": spec.primary_key or False, "time_column": spec.time_column or False}
    # The source's manifest may name the column that a key refers to, which `table` does not record.
    stated_keys = entry.spec.foreign_keys or {}
    pairs = [
        tomli_w.dumps({column: stated_keys.get(column, key.parent)}).strip()
        for column, key in table.foreign_keys.items()
    ]
    foreign_keys = f"{{ {', '.join(pairs)} }}" if pairs else "{}"
    return (
        f"[[tables]]\n{tomli_w.dumps(values)}foreign_keys = {foreign_keys}\n"
        f"[tables.columns]\n{tomli_w.dumps(spec.columns or {})}"
    )
