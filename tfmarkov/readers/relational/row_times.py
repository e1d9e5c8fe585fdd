"""The time of each row: that of its own column, or that of its latest parent."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from tfmarkov.data.database import NO_ROW
from tfmarkov.data.names import find_name
from tfmarkov.errors import InputError, suggest_name
from tfmarkov.readers.relational.date_columns import (
    add_time_of_day,
    detect_period,
    has_date_name,
    is_date_column,
    read_dates,
)
from tfmarkov.readers.relational.schema import RawTable
from tfmarkov.readers.relational.time_columns import choose_time_column, find_year_column

NO_TIME = np.datetime64("NaT", "us")
MIN_LINKED_SHARE = 0.5  # with fewer rows linked to a timed parent, a table does not inherit its time
MIN_AGREEMENT = 0.9
MIN_COMPARED_ROWS = 10

type TimePath = tuple[str, ...]  # the foreign keys to follow, and then a date column


class RowTimes(NamedTuple):
    """The paths whose latest time is a row's time, and those times. A static table has no path."""

    paths: list[TimePath]
    times: np.ndarray | None

    @property
    def source(self) -> str | None:
        """The paths as `time_column` writes them: "date", "raceId.date" or "max(a.date, b.date)"."""
        names = ", ".join(".".join(path) for path in self.paths)
        return f"max({names})" if len(self.paths) > 1 else names or None


class PathTimes(NamedTuple):
    """The time that a path gives each row, and whether the row has a value for the path's first key."""

    times: np.ndarray
    is_linked: np.ndarray


class TimeResolver:
    """Resolves the row times of tables whose keys are resolved."""

    def __init__(self, tables: Mapping[str, RawTable], notes: list[str]) -> None:
        self._tables = tables
        self._notes = notes
        self._dates: dict[tuple[str, str], np.ndarray] = {}

    def resolve_times(self) -> dict[str, RowTimes]:
        """Return the row times of each table.

        Raises:
            InputError: If a stated time column does not exist, or a time column has an unreadable value.
        """
        paths: dict[str, list[TimePath]] = {}
        for name, table in self._tables.items():
            if table.spec.time_column is not None:
                paths[name] = self._parse_source(table, table.spec.time_column)
            elif column := choose_time_column(table):
                paths[name] = [(column,)]
        for name in [name for name in paths if self._is_time_of_last_child(name, paths)]:
            del paths[name]
        while pending := [table for name, table in self._tables.items() if name not in paths]:
            table = max(pending, key=lambda table: _rank_readiness(table, paths))
            paths[table.name] = self._inherit_paths(table, paths)
        results = {}
        for name, table in self._tables.items():
            results[name] = RowTimes(paths[name], self._combine_paths(table, paths[name]))
            self._note_times(table, results[name])
        return results

    def _is_time_of_last_child(self, name: str, paths: Mapping[str, list[TimePath]]) -> bool:
        """Return whether the inferred time of a table is that of each row's last child, which comes later."""
        table = self._tables[name]
        if table.spec.time_column is not None:
            return False
        days = self._follow_path(table, paths[name][0]).times.astype("datetime64[D]")
        for child in self._tables.values():
            for column, reference in child.references.items():
                if reference.table == name and [*map(len, paths.get(child.name, ()))] == [1]:
                    child_days = self._follow_path(child, paths[child.name][0]).times.astype("datetime64[D]")
                    spans = pd.Series(child_days).groupby(child.parent_rows[column]).agg(["min", "max"])
                    spans = spans[(spans.index != NO_ROW) & (spans["min"] < spans["max"])]
                    is_last = days[spans.index] == spans["max"].to_numpy()
                    if len(spans) >= MIN_COMPARED_ROWS and is_last.mean() >= MIN_AGREEMENT:
                        return True
        return False

    def _parse_source(self, table: RawTable, source: str) -> list[TimePath]:
        if source not in table.column_names and (match := re.fullmatch(r"max\((.+)\)", source)):
            return [self._parse_path(table, text.strip()) for text in match[1].split(",")]
        return [self._parse_path(table, source)] if source else []

    def _parse_path(self, table: RawTable, text: str) -> TimePath:
        if text not in table.column_names:
            for column, reference in table.references.items():
                if text.casefold().startswith(f"{column.casefold()}."):
                    return (column, *self._parse_path(self._tables[reference.table], text[len(column) + 1 :]))
        if time_column := find_name(text, table.column_names):
            return (time_column,)
        first, separator, _ = text.partition(".")
        raise InputError(
            f"The time column {text!r} is neither a column of the table {table.name!r} nor a path through "
            f"its foreign keys. {suggest_name(first, (separator and table.references) or table.column_names)}"
        )

    def _inherit_paths(self, table: RawTable, paths: Mapping[str, list[TimePath]]) -> list[TimePath]:
        """Return the paths through the parents that are the latest for some row, or a column of years."""
        candidates = {
            (column, *path): self._follow_path(table, (column, *path))
            for column, reference in table.references.items()
            for path in paths.get(reference.table, ())
        }
        selected = list(candidates)
        for path in reversed(candidates):
            if any(other != path and _is_later(candidates[other], candidates[path]) for other in selected):
                selected.remove(path)
        if (
            selected
            and np.logical_or.reduce([candidates[path].is_linked for path in selected]).mean()
            < MIN_LINKED_SHARE
        ):
            selected = []
        year_column = find_year_column(table) if table.references else None
        if year_column is None:
            return selected
        if (times := self._combine_paths(table, selected)) is not None:
            years = read_dates(table, year_column, [])[0].astype("datetime64[Y]")
            if (times.astype("datetime64[Y]") >= years).mean() >= MIN_AGREEMENT:
                return selected
        return [(year_column,)]

    def _combine_paths(self, table: RawTable, paths: list[TimePath]) -> np.ndarray | None:
        """Return the latest time of the linked parents, or NaT if there is none or one has no time."""
        if not paths:
            return None
        results = [self._follow_path(table, path) for path in paths]
        if len(results) == 1:
            return results[0].times
        times = np.fmax.reduce([result.times for result in results])
        for result in results:
            times[result.is_linked & np.isnat(result.times)] = NO_TIME
        return times

    def _follow_path(self, table: RawTable, path: TimePath) -> PathTimes:
        column, *rest = path
        if not rest:
            return PathTimes(self._read_column(table, column), np.ones(len(table.frame), bool))
        parent_times = self._follow_path(self._tables[table.references[column].table], tuple(rest)).times
        rows = table.parent_rows[column]
        times = np.append(parent_times, NO_TIME)[np.where(rows == NO_ROW, len(parent_times), rows)]
        return PathTimes(times, table.frame[column].notna().to_numpy())

    def _read_column(self, table: RawTable, column: str) -> np.ndarray:
        if (table.name, column) not in self._dates:
            times, invalid = read_dates(table, column, self._notes)
            if len(invalid):
                raise InputError(
                    f"{table.format_location(column)}, row {invalid.index[0]}: {invalid.iloc[0]!r} is not "
                    f"a date (unreadable: {len(invalid):,} of {len(times):,} rows). Correct or empty the "
                    "cell, or name another `time_column` in a manifest."
                )
            if unit := detect_period(table, column):  # an earlier time would reveal the rest of the period
                ends = times.astype(f"datetime64[{unit}]") + np.timedelta64(1, unit)
                times = ends - np.timedelta64(1, "us")
                self._notes.append(f"Each row of {table.name} is dated at the end of its {column}.")
            self._dates[table.name, column] = add_time_of_day(table, column, times, self._notes)
        return self._dates[table.name, column]

    def _note_times(self, table: RawTable, result: RowTimes) -> None:
        if result.times is None:
            self._note_no_own_time(table, "has no row time, so it is assumed static")
            return
        if len(result.paths[0]) > 1:
            self._note_no_own_time(table, f"inherits its row time from {result.source}")
        if (is_missing := np.isnat(result.times)).any():
            self._notes.append(
                f"The time {result.source} is missing in {is_missing.sum():,} of {len(is_missing):,} rows of "
                f"{table.name} (first: row {table.frame.index[is_missing][0]}). No example sees those rows."
            )

    def _note_no_own_time(self, table: RawTable, predicate: str) -> None:
        """Note how `table` is dated, and which of its columns a user might expect to be its time."""
        columns = [name for name in table.column_names if name not in table.references]
        dates = [name for name in columns if is_date_column(table, name)]
        note = f"The table {table.name} {predicate}."
        if dates:
            note += f" Its dates ({', '.join(dates)}) are attributes; see `time_column` in a manifest."
        self._notes.append(note)
        for name in filter(has_date_name, columns):
            if name not in dates and len(sample := table.get_sample(name)):
                self._notes.append(
                    f"{table.name}.{name} cannot be the row time, because values such as "
                    f"{str(sample.iloc[0])!r} are not dates. Write them as 2024-01-31."
                )


def _rank_readiness(table: RawTable, paths: Mapping[str, list[TimePath]]) -> tuple[bool, bool, int]:
    """Return a value that is greatest if all parents are resolved, and in a cycle, if one has a time."""
    parents = {reference.table for reference in table.references.values()} - {table.name}
    return parents <= paths.keys(), any(map(paths.get, parents)), -len(parents - paths.keys())


def _is_later(first: PathTimes, second: PathTimes) -> bool:
    """Return whether `first` dates most rows that `second` dates, and none of them earlier."""
    is_dated = ~np.isnat(second.times)
    has_coverage = first.is_linked[is_dated].sum() >= MIN_AGREEMENT * is_dated.sum()
    return bool(has_coverage and not (first.times < second.times).any())
