"""Exclusive use of an output directory by one job."""

import contextlib
import itertools
import os
import shutil
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import filelock

from tfmarkov.errors import InputError, TfmarkovWarning
from tfmarkov.files import replace_path, translate_write_errors
from tfmarkov.runs import format_1, records
from tfmarkov.runs.records import SERVING_DIRECTORY

LOCK_FILE = ".tfmarkov-lock"
STAGING_DIRECTORY = ".tfmarkov-staging"  # the files of the running job
READY_DIRECTORY = ".tfmarkov-ready"  # the files of a finished job, while they are moved into place
LOG_DIRECTORY = "logs"
CHECKPOINT_DIRECTORY = "checkpoints"
PROBE_BYTES = 2**16
PUBLISH_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class OutputDirectory:
    """A directory that the current job has locked."""

    path: Path

    @property
    def staging_directory(self) -> Path:
        """An empty directory when the job starts. It is deleted when the job ends."""
        return self.path / STAGING_DIRECTORY


@contextlib.contextmanager
def open_output_directory(
    out: str | os.PathLike[str] | OutputDirectory | None, file_names: Collection[str]
) -> Iterator[OutputDirectory | None]:
    """Create and lock the directory `out`. If it is `None` or already open, yield it unchanged.

    Directories that this function created are removed afterward if they are empty.

    Args:
        out: The output directory.
        file_names: The files that the job will write there.

    Raises:
        InputError: If another job holds the directory, it cannot be written, or the job would replace a file
            that tfmarkov did not write.
    """
    if out is None or isinstance(out, OutputDirectory):
        yield out
        return
    if out == "":  # as from an unset shell variable; the job would train and save nothing
        raise InputError("--out must name a directory. Received: out=''.")
    output = OutputDirectory(Path(out))
    with contextlib.ExitStack() as stack:
        with translate_write_errors(output.path):
            stack.enter_context(create_directory(output.path))
            stack.enter_context(_lock_directory(output.path, timeout=0))
            _publish_ready_files(output.path)
            check_ownership(output.path, file_names)
            shutil.rmtree(output.staging_directory, ignore_errors=True)  # left by a job that was killed
            stack.callback(shutil.rmtree, output.staging_directory, ignore_errors=True)
            output.staging_directory.mkdir()
            probe_path = output.staging_directory / "probe"
            probe_path.write_bytes(bytes(PROBE_BYTES))  # a full disk fails here, before any training
            probe_path.unlink()
        yield output


@contextlib.contextmanager
def create_directory(path: Path) -> Iterator[None]:
    """Create `path` and its missing parents. Afterward, remove those of them that are empty."""
    created = []
    try:
        for directory in (*reversed(path.parents), path):
            with contextlib.suppress(FileExistsError):
                if not directory.is_dir():
                    directory.mkdir()
                    created.append(directory)
        yield
    finally:
        for directory in reversed(created):
            # In `a/../b`, the directory `a` must stay as long as `b` does.
            if not path.exists() or directory == path or directory.resolve() in path.resolve().parents:
                with contextlib.suppress(OSError):
                    directory.rmdir()


def check_ownership(directory: Path, file_names: Collection[str]) -> None:
    """Raise `InputError` if writing `file_names` to `directory` would replace a file that no record lists."""
    conflicts = records.find_unrecorded_files(directory, file_names)
    if records.RUN_RECORD in file_names:
        subdirectories = [
            directory / name for name in (SERVING_DIRECTORY, LOG_DIRECTORY, CHECKPOINT_DIRECTORY)
        ]
        conflicts += [path.name for path in subdirectories if os.path.lexists(path) and not path.is_dir()]
        if (directory / records.RUN_RECORD).is_file():
            records.read_run_record(directory)  # refuses a newer format
    if conflicts:
        raise InputError(
            f"{directory} holds a {conflicts[0]} that tfmarkov did not write and that would be lost. "
            "Choose another --out."
        )


def preserve_foreign_files(directory: Path, file_names: Collection[str]) -> None:
    """Rename each of `file_names` that was edited or created by the user, so that a job can replace it."""
    for name in records.find_foreign_files(directory, file_names):
        path = directory / name
        candidates = (
            path.with_name(f"{path.stem}.edited-{number}{path.suffix}") for number in itertools.count(1)
        )
        backup_path = next(candidate for candidate in candidates if not os.path.lexists(candidate))
        path.rename(backup_path)
        warnings.warn(
            f"{path} was changed after tfmarkov wrote it, and is kept as {backup_path}.",
            TfmarkovWarning,
            stacklevel=2,
        )


def publish_run(staging_directory: Path, directory: Path) -> None:
    """Move the staged run into `directory`. If that is cut short, the next reader or job completes it."""
    staging_directory.rename(directory / READY_DIRECTORY)
    _publish_ready_files(directory)


def complete_publication(directory: Path) -> None:
    """Complete a `publish_run` that was cut short, or wait for one that is in progress."""
    if _find_ready_directories(directory):
        with _lock_directory(directory, PUBLISH_TIMEOUT_SECONDS):
            _publish_ready_files(directory)


@contextlib.contextmanager
def _lock_directory(directory: Path, timeout: float) -> Iterator[None]:
    lock_path = directory / LOCK_FILE
    lock = filelock.FileLock(lock_path)
    try:
        lock.acquire(timeout)
    except filelock.Timeout as error:
        raise InputError(
            f"{directory} is in use by another job. Wait for it, or choose another --out."
        ) from error
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # filelock detects a lock file that is unlinked while it is held
            lock_path.unlink()
        lock.release()


def _find_ready_directories(directory: Path) -> list[Path]:
    """Return the directories that hold files of a finished run which are not yet in place."""
    names = [READY_DIRECTORY] if (directory / READY_DIRECTORY).is_dir() else []
    if format_1.has_unpublished_run(directory):
        names.append(format_1.READY_DIRECTORY)
    return [directory / name for name in names]


def _publish_ready_files(directory: Path) -> None:
    for ready_directory in _find_ready_directories(directory):
        serving_directory = directory / SERVING_DIRECTORY
        serving_directory.mkdir(exist_ok=True)
        for version_directory in ready_directory.glob(f"{SERVING_DIRECTORY}/*"):
            _move_directory(version_directory, serving_directory / version_directory.name)
        names = [name for name in records.RUN_FILES if (ready_directory / name).exists()]
        preserve_foreign_files(directory, names)
        for name in names:  # the record is the last
            replace_path(ready_directory / name, directory / name)
        shutil.rmtree(ready_directory)


def _move_directory(source: Path, destination: Path) -> None:
    """Make `source` appear at `destination` atomically, also if that is on another file system."""
    if destination.exists():
        return  # an earlier attempt copied it
    if source.stat().st_dev != destination.parent.stat().st_dev:
        partial_directory = destination.with_name(f".tfmarkov-partial-{destination.name}")
        shutil.rmtree(partial_directory, ignore_errors=True)
        source = source.copy(partial_directory)
    source.rename(destination)
