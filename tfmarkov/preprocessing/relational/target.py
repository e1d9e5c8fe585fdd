"""The examples that a manifest's `[target]` block derives: an aggregate of a table over a future window."""

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from tfmarkov.data.database import EARLIEST_TIME, LATEST_TIME, NO_ROW, Database, ForeignKey, get_column_kind
from tfmarkov.data.names import resolve_name
from tfmarkov.data.times import format_duration, parse_duration
from tfmarkov.errors import InputError, suggest_name
from tfmarkov.preprocessing.relational.example_table import parse_times

COUNTING_AGGREGATES = ("count", "exists")
AGGREGATES = ("mean", "sum", "min", "max", *COUNTING_AGGREGATES)
REQUIRED_KEYS = ("entity", "table", "aggregate", "window")
MAX_TIMES = 1000
MIN_TIMES = 10  # with many entities, these times each get a sample of them
MAX_EXAMPLES = 200_000
MAX_PATH_LENGTH = 4


class DerivedExamples(NamedTuple):
    """Each example's row of the entity table, its time, and its target."""

    rows: np.ndarray
    times: np.ndarray
    targets: np.ndarray


@dataclass(frozen=True)
class Target:
    """A validated `[target]` block. docs/databases.md describes its keys."""

    entity: str
    table: str
    aggregate: str
    window: np.timedelta64
    column: str | None = None
    foreign_key: str | None = None
    active: np.timedelta64 | None = None
    times: np.ndarray | None = None

    @classmethod
    def from_database(cls, database: Database) -> Self:
        """Return the block of `database`, or raise `InputError` if it does not match the tables."""
        block = dict(database.target or {})
        known_keys = [item.name for item in dataclasses.fields(cls)]
        if unknown := sorted(block.keys() - known_keys):
            raise InputError(
                f"Unknown key {unknown[0]!r} in [target]. {suggest_name(unknown[0], known_keys)}"
            )
        if missing := [key for key in REQUIRED_KEYS if key not in block]:
            raise InputError(f"[target] needs the key {missing[0]!r}.")
        for key in ("entity", "table"):
            block[key] = resolve_name(str(block[key]), list(database.tables), "table")
        block["aggregate"] = resolve_name(str(block["aggregate"]), AGGREGATES, "aggregate")
        table = database.tables[block["table"]]
        if table.times is None:
            raise InputError(f"The table {table.name!r} of [target] has no time. Set its `time_column`.")
        if "column" in block:
            numbers = [name for name, column in table.columns.items() if get_column_kind(column) == "number"]
            block["column"] = resolve_name(
                str(block["column"]), numbers, f"numeric column in {table.name} named"
            )
        elif block["aggregate"] not in COUNTING_AGGREGATES:
            raise InputError(f"[target] needs a `column` for the aggregate {block['aggregate']!r}.")
        if "foreign_key" in block:
            kind = f"foreign key in {table.name} named"
            block["foreign_key"] = resolve_name(str(block["foreign_key"]), list(table.foreign_keys), kind)
        for key in block.keys() & {"window", "active"}:
            block[key] = parse_duration(block[key], key)
        if "times" in block:
            times = block["times"] if isinstance(block["times"], list) else [block["times"]]
            block["times"] = np.unique(parse_times(times, "`times` of [target]"))
        return cls(**block)


def derive_examples(database: Database, target: Target, notes: list[str]) -> DerivedExamples:
    """Return an example for each time, and each entity that is known then and whose target is defined."""
    table = database.tables[target.table]
    entity_count = database.tables[target.entity].row_count
    owners = _find_owners(database, target)
    microseconds = table.get_microseconds()
    is_event = (owners != NO_ROW) & (microseconds != LATEST_TIME)
    values = np.ones(table.row_count) if target.column is None else np.asarray(table.columns[target.column])
    order = np.flatnonzero(is_event & ~np.isnan(values))
    if not len(order):
        raise InputError(f"No row of {table.name!r} has a time, a value and a row in {target.entity!r}.")
    order = order[np.argsort(microseconds[order], kind="stable")]
    event_times, owners, values = microseconds[order].view("datetime64[us]"), owners[order], values[order]
    first_times = find_first_times(database, target.entity)
    if database.tables[target.entity].times is None:
        np.minimum.at(first_times, owners, microseconds[order])

    def take_events(start: np.datetime64, duration: np.timedelta64) -> slice:
        return slice(*np.searchsorted(event_times, [start, start + duration], side="right"))

    rng = np.random.default_rng(0)
    times = _list_times(target, event_times, notes)
    max_count = MAX_EXAMPLES // max(min(len(times), MIN_TIMES), 1)
    parts: list[DerivedExamples] = []
    is_sampled = False
    for time in times[::-1]:
        events = take_events(time, target.window)
        targets = _aggregate_events(target.aggregate, owners[events], values[events], entity_count)
        is_example = ~np.isnan(targets)
        if target.aggregate in ("sum", *COUNTING_AGGREGATES):  # otherwise an event in the window shows it
            is_example &= first_times <= time.view(np.int64)
        if target.active is not None:
            recent = take_events(time - target.active, target.active)
            is_example &= np.bincount(owners[recent], minlength=entity_count) > 0
        rows = np.flatnonzero(is_example)
        if len(rows) > max_count:
            rows, is_sampled = np.sort(rng.choice(rows, max_count, replace=False)), True
        if sum(len(part.rows) for part in parts) + len(rows) > MAX_EXAMPLES:
            is_sampled = True
            break
        parts.append(DerivedExamples(rows, np.full(len(rows), time), targets[rows]))
    if not any(len(part.rows) for part in parts):
        raise InputError(
            f"[target] gives no example: the rows of {table.name!r} span "
            f"{format_duration(event_times[-1] - event_times[0])}, and `window` is "
            f"{format_duration(target.window)}. Shorten `window`, or change `times` or `active`."
        )
    examples = DerivedExamples._make(map(np.concatenate, zip(*parts[::-1], strict=True)))
    if is_sampled:
        notes.append(
            f"The examples are a sample of {len(examples.rows):,}, from the latest {len(parts)} times."
        )
    return examples


def find_first_times(database: Database, entity: str) -> np.ndarray:
    """Return the microsecond from which each row of `entity` is known: its own, or its first child's.

    A static table also lists the entities that will appear later, which an example must not reveal.
    """
    table = database.tables[entity]
    if table.times is not None:
        return table.get_microseconds().copy()
    first_times = np.full(table.row_count, LATEST_TIME)
    keys = [
        key for key in database.iterate_foreign_keys(entity) if database.tables[key.child].times is not None
    ]
    for key in keys:
        is_linked = key.rows != NO_ROW
        np.minimum.at(
            first_times, key.rows[is_linked], database.tables[key.child].get_microseconds()[is_linked]
        )
    return first_times if keys else np.full(table.row_count, EARLIEST_TIME)


def _find_owners(database: Database, target: Target) -> np.ndarray:
    """Return the entity's row for each row of the target's table, along the shortest path of foreign keys."""
    keys = database.tables[target.table].foreign_keys
    paths: list[list[ForeignKey]] = [
        [key] for name, key in keys.items() if target.foreign_key in (None, name)
    ]
    for _ in range(MAX_PATH_LENGTH):
        if complete := [path for path in paths if path[-1].parent == target.entity]:
            break
        paths = [
            [*path, key] for path in paths for key in database.tables[path[-1].parent].foreign_keys.values()
        ]
    if not complete:
        raise InputError(
            f"No foreign keys lead from {target.table!r} to {target.entity!r}, as [target] needs."
        )
    if len(complete) > 1:
        names = " and ".join(" -> ".join(key.name for key in path) for path in complete[:3])
        raise InputError(
            f"{names} lead to {target.entity!r}. Set `foreign_key` in [target], or remove a key."
        )
    owners = complete[0][0].rows
    for key in complete[0][1:]:
        owners = np.append(key.rows, NO_ROW)[owners]
    return owners


def _list_times(target: Target, event_times: np.ndarray, notes: list[str]) -> np.ndarray:
    """Return the times whose windows end by the latest event. By default, they are a window apart."""
    last_time = event_times[-1] - target.window
    if target.times is None:
        if target.window % np.timedelta64(1, "D") == np.timedelta64(0, "s"):
            last_time = last_time.astype("datetime64[D]").astype(last_time.dtype)
        times = last_time - target.window * np.arange(MAX_TIMES)[::-1]
        return times[times >= event_times[0]]
    if open_count := int((target.times > last_time).sum()):
        notes.append(
            f"{open_count} of the `times` of [target] are left out: their windows end after the data."
        )
    return target.times[target.times <= last_time]


def _aggregate_events(aggregate: str, owners: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """Return the aggregate of each of `size` entities, or NaN where it is undefined."""
    counts = np.bincount(owners, minlength=size).astype(np.float64)
    if aggregate in COUNTING_AGGREGATES:
        return counts if aggregate == "count" else np.sign(counts)
    if aggregate in ("min", "max"):
        extremes = np.full(size, np.nan)
        (np.fmin if aggregate == "min" else np.fmax).at(extremes, owners, values)
        return extremes
    sums = np.bincount(owners, values, size).astype(np.float64)
    return sums if aggregate == "sum" else sums / np.where(counts > 0, counts, np.nan)
