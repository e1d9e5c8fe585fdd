"""Verification and loading of a stored run. Nothing in a run directory is executed as code."""

import json
import warnings
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

from tfmarkov.errors import InputError, TfmarkovWarning
from tfmarkov.files import compute_checksum
from tfmarkov.runs import records
from tfmarkov.runs.output_directory import complete_publication
from tfmarkov.runs.staging import INTERRUPTED_DIRECTORY

if TYPE_CHECKING:
    from tfmarkov.models import GraphModel

# config.toml is not verified: users edit it for their next run, and the model holds its own settings.
VERIFIED_FILES = (records.MODEL_FILE, records.METRICS_FILE)


def open_run_directory(directory: Path) -> None:
    """Complete a publication in `directory`. Raise `InputError` if it is missing or its run is unfinished."""
    if not directory.is_dir():
        raise InputError(f"{directory} is not a directory. Give the --out of a run.")
    complete_publication(directory)
    interrupted_records = sorted(directory.glob(f"{INTERRUPTED_DIRECTORY}*/{records.RUN_RECORD}"))
    if interrupted_records and not (directory / records.RUN_RECORD).exists():
        raise InputError(
            f"The run in {directory} was interrupted and is unfinished. Repeat its command to finish it, "
            f"or give {interrupted_records[-1].parent} to use the unfinished model."
        )


def warn_if_interrupted(directory: Path) -> None:
    """Issue a `TfmarkovWarning` if the model in `directory` is that of an interrupted run."""
    if records.is_interrupted_run(directory):
        message = f"The run in {directory} was interrupted, so its model is unfinished."
        warnings.warn(message, TfmarkovWarning, stacklevel=4)


def verify_run(directory: Path) -> None:
    """Raise `InputError` unless `directory` holds a complete run whose files match its record."""
    open_run_directory(directory)
    checksums = records.read_run_record(directory)["files"]
    for name in (*VERIFIED_FILES, records.CONFIG_FILE):
        if not (directory / name).is_file():
            raise InputError(f"{directory} is incomplete: {name} is missing. Restore it, or train again.")
    for name in VERIFIED_FILES:
        if compute_checksum(directory / name) != checksums.get(name):
            raise InputError(
                f"{directory} is damaged: {name} has changed since the run. Restore it, or train again."
            )


def load_model(directory: Path) -> GraphModel:
    """Verify the run in `directory` and return its model. An interrupted run gives a warning."""
    verify_run(directory)
    import keras  # only now, so that an invalid directory is refused at once

    from tfmarkov.models import MODEL_CLASSES

    warn_if_interrupted(directory)
    path = directory / records.MODEL_FILE
    try:
        with zipfile.ZipFile(path) as archive:
            registered_name = json.loads(archive.read("config.json"))["registered_name"]
        if registered_name not in map(keras.saving.get_registered_name, MODEL_CLASSES.values()):
            raise ValueError("it holds another kind of model")
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({str(error)[:200]}). Restore it, or train again.") from error
