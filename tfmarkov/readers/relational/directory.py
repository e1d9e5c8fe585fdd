"""Tables in files and DataFrames."""

import functools
import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from tfmarkov.errors import InputError
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.inputs import get_format_suffix, get_source_path
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.relational.cells import normalize_frame
from tfmarkov.readers.relational.schema import RawTable, TableSource
from tfmarkov.readers.tabular.layout import LayoutHints
from tfmarkov.readers.tabular.parquet import PARQUET_SUFFIXES, find_parquet_parts
from tfmarkov.readers.tabular.split_columns import PART_BY_ALIAS
from tfmarkov.readers.tabular.table import TABLE_SUFFIXES, read_table

FILE_SUFFIXES = (*TABLE_SUFFIXES, ".asc", ".psv")
IGNORED_FILE = re.compile(r"(?i)[._~]|(readme|licen[cs]e|notice|changelog|requirements|\w*sums)\b.*\.txt$")
# As Spark, Arrow, DuckDB, Dask, Hive and Hugging Face name the parts of one table.
PART_NAME = re.compile(r"(?i)(part|chunk|batch|shard|data)[-_.]?\d|[\d_-]+$|[\da-f-]{32}|.*-\d+-of-\d+$")
LAYOUT_HINTS = LayoutHints(header=True, is_database_table=True)


def is_table_directory(directory: Path) -> bool:
    """Return whether `directory` holds related tables, rather than split links or the parts of one table."""
    paths = find_table_paths(directory)
    names = [get_table_name(path) for path in paths]
    if len({PART_BY_ALIAS.get(name.lower()) for name in names} - {None}) == 3:
        return False
    if all(path.is_dir() or get_format_suffix(path) in PARQUET_SUFFIXES for path in paths):
        return len(paths) > 1 and not _are_parts(paths)
    return any(name.lower() not in PART_BY_ALIAS for name in names)


def find_table_paths(directory: Path) -> list[Path]:
    """Return the table files in `directory`, and its subdirectories that are partitioned Parquet tables."""
    try:
        paths = sorted(path for path in directory.iterdir() if not IGNORED_FILE.match(path.name))
    except OSError as error:
        raise InputError(f"Cannot read {directory}: {error.strerror}.") from error
    return [
        path
        for path in paths
        if (_is_partitioned_table(path) if path.is_dir() else get_format_suffix(path) in FILE_SUFFIXES)
    ]


def get_table_name(path: Path) -> str:
    """Return the name of a file without its extensions: "orders" for "orders.csv.gz"."""
    return re.sub(r"(?i)(\.(snappy|zstd|gzip))?\.[a-z]+(\.gz)?$", "", path.name)


def list_directory_tables(
    directory: Path, options: ReadOptions, context: ReadContext
) -> dict[str, TableSource]:
    """Return the tables of `directory` by name, except the files of `options.labels`."""
    labels = options.labels if isinstance(options.labels, list | tuple) else [options.labels]
    label_paths = {path.resolve() for label in labels if (path := get_source_path(label))}
    sources: dict[str, TableSource] = {}
    for path in find_table_paths(directory):
        if path.resolve() in label_paths:
            continue
        name = get_table_name(path)
        if name in sources:
            raise InputError(
                f"{sources[name].origin} and {path} both hold a table {name!r}. "
                "Remove one, or list the tables in a manifest."
            )
        sources[name] = create_file_source(path, options, context)
    return sources


def list_frame_tables(
    frames: Mapping[object, object], options: ReadOptions, context: ReadContext
) -> dict[str, TableSource]:
    """Return the tables of a dict of DataFrames."""
    for name, frame in frames.items():
        if not isinstance(name, str) or not isinstance(frame, pd.DataFrame):
            raise InputError(
                "A dict of tables must map names to DataFrames. "
                f"Received: key={name!r}, type={type(frame).__name__}."
            )
    return {
        str(name): TableSource(None, functools.partial(_read_raw_table, frame, options, context))
        for name, frame in frames.items()
    }


def create_file_source(path: Path, options: ReadOptions, context: ReadContext) -> TableSource:
    """Return the source of the table in a file, or in a directory of Parquet parts."""
    return TableSource(path, functools.partial(_read_raw_table, path, options, context))


def _read_raw_table(source: object, options: ReadOptions, context: ReadContext, name: str) -> RawTable:
    try:
        table = read_table(source, name, LAYOUT_HINTS, options.encoding, context)
    except InputError as error:
        raise InputError(f"Table {name!r}: {error} --drop can leave the table out.") from error
    return RawTable(name, normalize_frame(table.frame, name, context.notes))


def _is_partitioned_table(directory: Path) -> bool:
    parts = find_parquet_parts(directory)
    entries = sorted({directory / part.relative_to(directory).parts[0] for part in parts})
    if len(entries) == 1 and get_table_name(entries[0]) == directory.name:
        return True
    return bool(entries) and _are_parts(entries)


def _are_parts(paths: list[Path]) -> bool:
    """Return whether `paths` are named like the parts of one table: by partition values, or by numbers."""
    names = [get_table_name(path) for path in paths]
    if all("=" in path.name or PART_NAME.match(name) for path, name in zip(paths, names, strict=True)):
        return True
    return len(names) > 1 and len({re.sub(r"\d+", "", name) for name in names}) == 1
