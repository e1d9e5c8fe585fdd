"""Checksums, JSON and TOML files, and atomic writes."""

import contextlib
import errno
import hashlib
import json
import os
import shutil
import stat
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfmarkov.errors import InputError

# A decoded JSON or TOML object. The values are untyped because their types depend on the key.
type JSONObject = dict[str, Any]

INVALID_PATH_ERRORS = (
    FileExistsError,
    FileNotFoundError,
    IsADirectoryError,
    NotADirectoryError,
    PermissionError,
)
INVALID_PATH_CODES = (errno.ELOOP, errno.ENAMETOOLONG, errno.EROFS)  # these have no exception class


def compute_checksum(path: Path) -> str:
    """Return the SHA-256 digest of the file at `path`, in hexadecimal."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@contextlib.contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Raise `InputError` if `path` is an invalid destination. Other `OSError`s name `path` too."""
    try:
        yield
    except OSError as error:
        if isinstance(error, INVALID_PATH_ERRORS) or error.errno in INVALID_PATH_CODES:
            raise InputError(f"Cannot write to {path}: {error.strerror}. Choose another path.") from error
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


@contextlib.contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` if the block succeeds.

    An existing file keeps its permission bits. If `path` is a symbolic link, its target is replaced.

    Raises:
        InputError: If `path` is invalid, write-protected, or exists and is not a regular file.
    """
    with translate_write_errors(path):
        destination = path.resolve()
        with contextlib.suppress(FileNotFoundError):  # a rename would replace either kind of entry
            if not stat.S_ISREG(destination.stat().st_mode):
                raise FileExistsError(errno.EEXIST, "Not a regular file")
            os.close(os.open(destination, os.O_WRONLY))
        destination.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".tfmarkov-partial-", dir=destination.parent) as directory:
            temporary_path = Path(directory, path.name)
            yield temporary_path
            replace_path(temporary_path, destination)


def replace_path(source: Path, destination: Path) -> None:
    """Rename `source` to `destination`, and keep the permission bits of an existing `destination`."""
    if destination.exists():
        shutil.copymode(destination, source)
    source.replace(destination)


def encode_json(value: object, indent: int | None = None, ensure_ascii: bool = True) -> str:
    """Return `value` as JSON. NaN and infinity, which JSON lacks, become `null`."""
    finite_value = json.loads(json.dumps(value), parse_constant=lambda name: None)
    return json.dumps(finite_value, indent=indent, ensure_ascii=ensure_ascii)


def write_json(path: Path, value: object) -> None:
    """Write `value` to `path` as JSON, atomically."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(encode_json(value, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def read_toml(path: str | Path) -> JSONObject:
    """Return a TOML file's content, with top-level keys normalized: `Learning-Rate` becomes `learning_rate`.

    Raises:
        InputError: If the file is unreadable, is not valid TOML, or spells one key in two ways.
    """
    try:
        table = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except INVALID_PATH_ERRORS as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from error
    normalized = {name.lower().replace("-", "_"): value for name, value in table.items()}
    if len(normalized) < len(table):
        raise InputError(f"{path} gives one key twice, in two spellings. Keep one.")
    return normalized
