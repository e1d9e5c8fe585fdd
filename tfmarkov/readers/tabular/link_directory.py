"""The reader of a directory whose train, valid and test files split the links of a graph."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from tfmarkov.data.split import PART_NAMES
from tfmarkov.errors import InputError
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.inputs import get_format_suffix
from tfmarkov.readers.options import EDGE_TABLE_OPTIONS, ReadOptions
from tfmarkov.readers.raw_dataset import RawDataset
from tfmarkov.readers.tabular.edge_table import build_single_table_dataset, read_edge_table
from tfmarkov.readers.tabular.parquet import find_parquet_parts
from tfmarkov.readers.tabular.split_columns import PART_BY_ALIAS
from tfmarkov.readers.tabular.table import TABLE_SUFFIXES


class LinkDirectoryReader:
    """Reads a directory with one edge table for each part of a split."""

    format_name = "table"
    suffixes = ()
    option_names = EDGE_TABLE_OPTIONS

    def can_read(self, source: object) -> bool:
        if not isinstance(source, Path) or not source.is_dir():
            return False
        return any(_find_part_files(source)) or not find_parquet_parts(source)

    def read_dataset(self, source: Path, options: ReadOptions, context: ReadContext) -> RawDataset:
        part_files = _find_part_files(source)
        for part_name, paths in zip(PART_NAMES, part_files, strict=True):
            if len(paths) != 1:
                raise InputError(
                    f"{source} has {len(paths)} files of {part_name} links. A directory needs one file "
                    "per part, such as train.txt, valid.txt and test.txt, or the Parquet parts of one table."
                )
        return read_link_files([paths[0] for paths in part_files], options, context)


def read_link_files(paths: Sequence[Path], options: ReadOptions, context: ReadContext) -> RawDataset:
    """Read the edge tables of the training, validation and test links."""
    train = read_edge_table(paths[0], "edges[0]", options, context)
    # The other files can be too short to show their layout and formats.
    layout = {name: value for name, value in context.formats["edges[0]"].items() if value is not None}
    if not train.table.has_header:
        layout |= {f"{role}_column": name for role, name in train.columns.items()} | {"header": False}
    frames = [train.rows.assign(part=0)]
    for part, path in enumerate(paths[1:], start=1):
        rows = read_edge_table(path, f"edges[{part}]", dataclasses.replace(options, **layout), context).rows
        if ("type" in rows) != ("type" in train.rows):
            raise InputError(f"{path} has other columns than {paths[0]}. Give all three files one layout.")
        frames.append(rows.assign(part=part))
    train.rows = pd.concat(frames, ignore_index=True)
    return build_single_table_dataset(train, options, context)


def _find_part_files(directory: Path) -> list[list[Path]]:
    part_files: list[list[Path]] = [[] for _ in PART_NAMES]
    for path in directory.iterdir():
        part = PART_BY_ALIAS.get(path.name.lower().partition(".")[0])
        if part is not None and get_format_suffix(path) in TABLE_SUFFIXES:
            part_files[part].append(path)
    return part_files
