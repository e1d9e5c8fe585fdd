"""Identifying and opening input files."""

import contextlib
import gzip
import zlib
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import BinaryIO, cast

from tfmarkov.errors import InputError
from tfmarkov.readers.limits import check_limit


def get_source_path(source: object) -> Path | None:
    """Return the absolute path that `source` names, or `None` for an object in memory."""
    return Path(source).expanduser().absolute() if isinstance(source, str | PathLike) else None


def get_format_suffix(source: object) -> str:
    """Return the extension of a path without any `.gz`: ".nt" for "kg.NT.gz". For an object, return ""."""
    path = get_source_path(source)
    return "" if path is None else Path(path.name.lower().removesuffix(".gz")).suffix


def is_from_package(source: object, package_name: str) -> bool:
    """Return whether the class of `source` derives from one in a package, without importing the package."""
    return any(base.__module__.partition(".")[0] == package_name for base in type(source).__mro__)


@contextlib.contextmanager
def open_input(path: Path, *parser_errors: type[Exception]) -> Iterator[BinaryIO]:
    """Yield a binary stream of the file at `path`, decompressed if its name ends in `.gz`.

    Args:
        path: The file to open.
        *parser_errors: The exceptions that the caller's parser raises for a corrupt file.

    Raises:
        InputError: If the file is missing, empty, too large, unreadable or corrupt.
    """
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty. Export or download it again.")
    check_limit(path.stat().st_size, "bytes", path)
    corruption_errors: tuple[type[Exception], ...] = (OSError, EOFError, zlib.error, *parser_errors)
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            yield cast(BinaryIO, stream)
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: permission denied.") from error
    except corruption_errors as error:
        raise InputError(f"{path} is truncated or corrupt: {error}. Use a complete copy.") from error
