"""Staging of a run's files, so that a failed job leaves an earlier run intact."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tfmarkov.errors import InputError
from tfmarkov.files import JSONObject, translate_write_errors, write_json
from tfmarkov.runs import records
from tfmarkov.runs.output_directory import (
    LOG_DIRECTORY,
    OutputDirectory,
    check_ownership,
    complete_publication,
    create_directory,
    publish_run,
)
from tfmarkov.runs.records import SERVING_DIRECTORY

INTERRUPTED_DIRECTORY = "interrupted"
LOG_FILE_PATTERNS = (
    "**/events.out.tfevents.*",
    "model/vectors.tsv",
    "model/metadata.tsv",
    "model/projector_config.pbtxt",
)


@dataclass(frozen=True)
class StagedRun:
    """The paths to which a running job writes.

    Attributes:
        output: The locked output directory.
        log_directory: A new directory that is in place from the start, so that TensorBoard can follow it.
    """

    output: OutputDirectory
    log_directory: Path

    @property
    def staging_directory(self) -> Path:
        """The directory of the run's top-level files, until they are published."""
        return self.output.staging_directory

    @property
    def saved_model_directory(self) -> Path:
        """The directory of the SavedModel, until it gets its version number."""
        return self.staging_directory / SERVING_DIRECTORY / "next"

    def publish(self, data_record: JSONObject, is_interrupted: bool) -> Path:
        """Write the run's record, move its files into place, and return the directory that holds them.

        An interrupted run goes to a subdirectory, so that it is never taken for a finished one.
        """
        directory = self.output.path
        with translate_write_errors(directory):
            if is_interrupted:
                directory = _create_interrupted_directory(directory)
            version = _get_next_version(directory / SERVING_DIRECTORY)
            self.saved_model_directory.rename(self.saved_model_directory.with_name(str(version)))
            entries = {"serving": version, "logs": int(self.log_directory.name), "data": data_record}
            write_json(
                self.staging_directory / records.RUN_RECORD,
                records.make_run_record(self.staging_directory, entries),
            )
            publish_run(self.staging_directory, directory)
        return directory


@contextlib.contextmanager
def stage_run(output: OutputDirectory) -> Iterator[StagedRun]:
    """Create the run's log directory. If the block fails, delete the logs that it wrote."""
    with create_directory(output.path / LOG_DIRECTORY):
        with translate_write_errors(output.path):
            log_directory = _create_log_directory(output.path)
        try:
            yield StagedRun(output, log_directory)
        except BaseException:
            if (
                output.staging_directory.exists()
            ):  # otherwise the run is published, or the next reader does that
                _remove_logs(log_directory)
            raise


def _get_next_version(directory: Path) -> int:
    return 1 + max((int(path.name) for path in directory.glob("*") if path.name.isdecimal()), default=0)


def _create_log_directory(output_directory: Path) -> Path:
    """Create `logs/N`, where N is the next serving version or else the next number that is not taken."""
    number = _get_next_version(output_directory / SERVING_DIRECTORY)
    while True:
        try:
            (path := output_directory / LOG_DIRECTORY / str(number)).mkdir()
        except FileExistsError:
            number += 1
        else:
            return path


def _remove_logs(log_directory: Path) -> None:
    for pattern in LOG_FILE_PATTERNS:
        for path in log_directory.glob(pattern):
            path.unlink()
    for directory, _, _ in log_directory.walk(top_down=False):
        with contextlib.suppress(OSError):
            directory.rmdir()


def _create_interrupted_directory(output_directory: Path) -> Path:
    """Return the first of `interrupted`, `interrupted-2`, ... that has no finished run and no conflict."""
    names = itertools.chain(
        [INTERRUPTED_DIRECTORY], (f"{INTERRUPTED_DIRECTORY}-{n}" for n in itertools.count(2))
    )
    directory = next(output_directory / name for name in names if _can_hold_run(output_directory / name))
    directory.mkdir(exist_ok=True)
    complete_publication(directory)
    return directory


def _can_hold_run(directory: Path) -> bool:
    if not os.path.lexists(directory):
        return True
    if directory.is_symlink() or not directory.is_dir():
        return False
    try:
        check_ownership(directory, records.RUN_FILES)
    except InputError:
        return False
    return not (directory / records.RUN_RECORD).exists() or records.is_interrupted_run(directory)
