"""The JSON records in an output directory, which list the files that tfmarkov wrote there."""

import json
import os
import platform
from collections.abc import Collection
from importlib import metadata
from pathlib import Path

from tfmarkov.errors import InputError
from tfmarkov.files import JSONObject, compute_checksum

RUN_FORMAT = 2
RUN_RECORD = "run.json"
MODEL_FILE = "model.keras"
CONFIG_FILE = "config.toml"
METRICS_FILE = "metrics.json"
REPORT_FILE = "report.html"
SERVING_DIRECTORY = "serving"
RUN_FILES = (MODEL_FILE, CONFIG_FILE, METRICS_FILE, REPORT_FILE, RUN_RECORD)
SEARCH_FILES = ("trials.csv", "search.json")
DEPTH_FILES = ("depth.png", "depth.json")
RECORDED_LIBRARIES = (
    "tfmarkov",
    "tensorflow",
    "keras",
    "keras-tuner",
    "numpy",
    "scipy",
    "pandas",
    "lightgbm",
    "pyoxigraph",
)

# For each record: keys that identify it as tfmarkov's, and the file that format 1 wrote with it unlisted.
RECORD_TYPES = {
    RUN_RECORD: ({"format", "files", "serving"}, REPORT_FILE),
    "search.json": ({"format", "space", "trials"}, "trials.csv"),
    "depth.json": ({"metric", "depths", "models"}, "depth.png"),
}


def read_run_record(directory: Path) -> JSONObject:
    """Return the content of `run.json` in `directory`.

    Raises:
        InputError: If the file is missing or damaged, or has a newer format.
    """
    path = directory / RUN_RECORD
    if not path.is_file():
        raise InputError(
            f"{directory} is incomplete or not a run directory: {RUN_RECORD} is missing. "
            "Give the --out of a run."
        )
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        is_newer = record["format"] > RUN_FORMAT
        if not is_newer:
            record["files"] = dict(record["files"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{directory} is damaged: {RUN_RECORD} cannot be read. Restore it, or use a new directory."
        ) from error
    if is_newer:
        raise InputError(
            f"{directory} has format {record['format']}, newer than this release's {RUN_FORMAT}. "
            "Upgrade tfmarkov."
        )
    return record


def is_interrupted_run(directory: Path) -> bool:
    """Return whether the metrics in `directory` are those of an interrupted run."""
    try:
        return json.loads((directory / METRICS_FILE).read_text(encoding="utf-8"))["interrupted"] is True
    except FileNotFoundError, ValueError, KeyError, TypeError:
        return False


def make_run_record(staging_directory: Path, entries: JSONObject) -> JSONObject:
    """Return the record of the run files in `staging_directory`, with `entries` added."""
    versions = {"python": platform.python_version()} | {
        name: metadata.version(name) for name in RECORDED_LIBRARIES
    }
    files = {name: compute_checksum(staging_directory / name) for name in RUN_FILES if name != RUN_RECORD}
    return {"format": RUN_FORMAT, **entries, "versions": versions, "files": files}


def get_recorded_files(directory: Path) -> dict[str, str | None]:
    """Return the names of the files that the records in `directory` list, each with its checksum if known."""
    files: dict[str, str | None] = {}
    for record_name, (required_keys, implied_name) in RECORD_TYPES.items():
        try:
            record = json.loads((directory / record_name).read_text(encoding="utf-8"))
            if required_keys <= record.keys():
                files |= {record_name: None, implied_name: None, **record.get("files", {})}
        except FileNotFoundError, IsADirectoryError, ValueError, AttributeError, TypeError:
            continue
    return files


def find_unrecorded_files(directory: Path, names: Collection[str]) -> list[str]:
    """Return those of `names` that exist in `directory` and that no record there lists."""
    recorded = get_recorded_files(directory)
    return [name for name in names if os.path.lexists(directory / name) and name not in recorded]


def matches_record(path: Path, recorded_files: dict[str, str | None]) -> bool:
    """Return whether `path` is a file that `recorded_files` lists, with the recorded content."""
    if path.name not in recorded_files or not path.is_file():
        return False
    return recorded_files[path.name] is None or recorded_files[path.name] == compute_checksum(path)


def find_foreign_files(directory: Path, names: Collection[str]) -> list[str]:
    """Return those of `names` that exist in `directory` with content that tfmarkov did not write."""
    recorded = get_recorded_files(directory)
    return [
        name
        for name in names
        if os.path.lexists(directory / name) and not matches_record(directory / name, recorded)
    ]
