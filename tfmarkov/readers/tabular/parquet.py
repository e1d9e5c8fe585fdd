"""Parquet files, and directories of Parquet parts."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tfmarkov.errors import InputError
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.inputs import open_input
from tfmarkov.readers.limits import check_limit

PARQUET_SUFFIXES = (".parquet", ".pq")


def read_parquet(path: Path, context: ReadContext, keep_arrow_types: bool = False) -> pd.DataFrame:
    """Return a file, or all parts in a directory. A subdirectory `name=value` adds the column `name`."""
    part_paths = find_parquet_parts(path) if path.is_dir() else [path]
    if not part_paths:
        raise InputError(f"The directory {path} has no Parquet files.")
    frames = []
    row_count = 0
    for part_path in part_paths:
        with open_input(part_path, pa.ArrowException) as stream:
            file = pq.ParquetFile(stream)
            row_count += file.metadata.num_rows
            check_limit(row_count, "rows", path)
            types_mapper = pd.ArrowDtype if keep_arrow_types else None
            frame = file.read().to_pandas(integer_object_nulls=True, types_mapper=types_mapper)
        context.record_file(part_path)
        partitions = (name.split("=", 1) for name in part_path.relative_to(path).parent.parts if "=" in name)
        frames.append(frame.assign(**dict(partitions)))
        if set(frames[-1]) != set(frames[0]):
            raise InputError(
                f"{part_path} has other columns than {part_paths[0]}. Give the path of one table."
            )
    has_default_index = isinstance(frames[0].index, pd.RangeIndex) and frames[0].index.name is None
    return pd.concat(frames, ignore_index=has_default_index and len(frames) > 1)


def find_parquet_parts(directory: Path) -> list[Path]:
    """Return the Parquet files under `directory`, except metadata, whose path starts with `_` or `.`."""
    return [
        path
        for path in sorted(directory.rglob("*"))
        if path.suffix.lower() in PARQUET_SUFFIXES
        and path.is_file()
        and not any(name.startswith(("_", ".")) for name in path.relative_to(directory).parts)
    ]
