"""Locating and downloading the files of a built-in data set."""

import contextlib
import hashlib
import os
import tarfile
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import platformdirs

from tfmarkov.errors import InputError
from tfmarkov.files import compute_checksum, write_atomically
from tfmarkov.readers.builtin.catalog import BUILTIN_DATASETS

TIMEOUT_SECONDS = 30


@contextlib.contextmanager
def locate_files(name: str) -> Iterator[Path]:
    """Yield the directory of a data set's files: `$TFMARKOV_DATA/name`, the cache, or a new download.

    A download moves to the cache only if the block succeeds.

    Raises:
        InputError: If a directory lacks some of the files, or the download fails or has the wrong checksum.
    """
    entry = BUILTIN_DATASETS[name]
    cache_directory = get_cache_directory(name)
    data_root = os.environ.get("TFMARKOV_DATA")
    directories = [Path(data_root, name).expanduser(), cache_directory] if data_root else [cache_directory]
    for directory in directories:
        missing_names = [file_name for file_name in entry.file_names if not (directory / file_name).is_file()]
        if not missing_names:
            yield directory
            return
        if directory.is_dir() and any(directory.iterdir()):
            raise InputError(f"{directory} lacks {', '.join(missing_names)}. Get them from {entry.url}.")

    remedy = f"Put {', '.join(entry.file_names)} in {cache_directory}, or in $TFMARKOV_DATA/{name}."
    with write_atomically(cache_directory) as directory:
        try:
            _download_files(entry.url, entry.file_names, directory)
        except (OSError, EOFError, zlib.error, tarfile.TarError) as error:
            raise InputError(f"Could not download {entry.url}: {error}. {remedy}") from error
        checksums = "".join(compute_checksum(directory / file_name) for file_name in entry.file_names)
        if entry.digest not in (None, hashlib.sha256(checksums.encode()).hexdigest()):
            raise InputError(f"The download from {entry.url} has the wrong checksum. {remedy}")
        yield directory


def get_cache_directory(name: str) -> Path:
    """Return the directory that a download of the data set `name` is stored in."""
    return platformdirs.user_cache_path("tfmarkov") / name


def _download_files(url: str, file_names: Sequence[str], directory: Path) -> None:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
    directory.mkdir()
    if url.endswith("/"):
        for file_name in file_names:
            pooch.retrieve(url + file_name, None, file_name, directory, downloader=downloader)
        return
    with tempfile.TemporaryDirectory(dir=directory) as archive_directory:
        members = pooch.retrieve(url, None, "archive", archive_directory, pooch.Untar(), downloader)
        path_by_name = {Path(member).name: Path(member) for member in members}
        for file_name in file_names:
            if file_name not in path_by_name:
                raise tarfile.TarError(f"the archive lacks {file_name}")
            path_by_name[file_name].copy(directory / file_name)
