"""The finished trials of a search, stored in `search.json` and `trials.csv`."""

import csv
import json
from collections.abc import Callable
from pathlib import Path
from typing import TypedDict

from tfmarkov.config import JOB_SETTINGS, SettingValues
from tfmarkov.data import Graph, compute_fingerprint
from tfmarkov.errors import InputError
from tfmarkov.files import JSONObject, compute_checksum, write_atomically, write_json
from tfmarkov.selection.search_space import SearchSpace

SEARCH_FORMAT = 2
SEARCH_RECORD = "search.json"
TRIALS_TABLE = "trials.csv"
RANGE_KEYS = ("values", "low", "high", "log")
MISMATCH_REASONS = {"data": "other data", "space": "another search space", "fixed": "other fixed settings"}


class Trial(TypedDict):
    """One finished trial. A failed one has an `error` and no `score`."""

    trial: int
    values: SettingValues
    score: float | None
    seconds: float
    error: str | None


def read_search_record(directory: Path | None) -> JSONObject | None:
    """Return the content of `search.json` in the current format, or `None` if there is no such file.

    Raises:
        InputError: If the file is damaged or has a newer format.
    """
    if directory is None or not (path := directory / SEARCH_RECORD).exists():
        return None
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        if record["format"] > SEARCH_FORMAT:
            raise InputError(f"{path} has a newer format than this release reads. Upgrade tfmarkov.")
        if record["format"] == 1:
            record["space"] = {
                item["name"]: {key: item[key] for key in RANGE_KEYS} for item in record["space"]
            }
            record["files"] = {TRIALS_TABLE: None}
        return {key: record[key] for key in (*MISMATCH_REASONS, "files", "trials")}
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is damaged or not a search. Restore it, or choose another --out."
        ) from error


class SearchLog:
    """The trials of one search.

    Args:
        directory: The directory of the two files, or `None` to keep the trials in memory only.
        graph: The graph on which the trials run.
        space: The searched settings.
        fixed: The other settings that the user gave.
        before_write: Called with `directory` before the files are replaced.

    Raises:
        InputError: If `directory` holds a search with other data, ranges or fixed settings.
    """

    def __init__(
        self,
        directory: Path | None,
        graph: Graph,
        space: SearchSpace,
        fixed: SettingValues,
        before_write: Callable[[Path], None],
    ) -> None:
        self.directory = directory
        self.before_write = before_write
        identity = {
            "data": compute_fingerprint(graph),
            "space": {
                item.name: {key: getattr(item, key) for key in RANGE_KEYS} for item in space.dimensions
            },
            "fixed": {name: value for name, value in fixed.items() if name not in JOB_SETTINGS},
        }
        self.identity = json.loads(json.dumps(identity))
        self.trials: list[Trial] = []
        if (record := read_search_record(directory)) is not None:
            for name in space.ignored_names:  # format 1 searched ranges that had no effect
                record["space"].pop(name, None)
            for key, reason in MISMATCH_REASONS.items():
                if record[key] != self.identity[key]:
                    detail = f" ({record[key]})" if key == "fixed" else ""
                    raise InputError(
                        f"The search in {directory} used {reason}{detail}. "
                        "Repeat those, or choose another --out."
                    )
            self.trials = record["trials"]

    def add_trial(self, trial: Trial) -> None:
        """Append `trial`, and rewrite both files."""
        self.trials.append(trial)
        if self.directory is None:
            return
        rows = [
            {key: value for key, value in item.items() if key != "values"} | item["values"]
            for item in self.trials
        ]
        self.before_write(self.directory)
        table_path = self.directory / TRIALS_TABLE
        with write_atomically(table_path) as temporary_path:
            with temporary_path.open("w", newline="", encoding="utf-8") as file:
                writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
                writer.writeheader()
                writer.writerows(rows)
            files = {TRIALS_TABLE: compute_checksum(temporary_path)}
            record = {"format": SEARCH_FORMAT, **self.identity, "files": files, "trials": self.trials}
            write_json(self.directory / SEARCH_RECORD, record)
