"""The enumeration of the paths along foreign keys from the entity table. Their length is at most three."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from tfmarkov.data.database import NO_ROW, Database
from tfmarkov.preprocessing.relational.aggregates.evaluators import EvaluatorFactory
from tfmarkov.preprocessing.relational.aggregates.plan import Hop, Source, get_destination

MAX_SOURCES = 40
MAX_TARGET_SOURCES = 8
MAX_LATEST_PATHS = 256
MAX_LOOKUPS = 16
# The directions of the hops of each kind of source, and the relative size of its share of the features.
PATTERN_WEIGHTS = {
    (): 12,
    ("parent",): 3,
    ("children",): 6,
    ("parent", "parent"): 2,
    ("parent", "children"): 3,
    ("children", "children"): 3,
    ("latest", "parent", "children"): 2,
    ("parent", "children", "children"): 1,
    ("parent", "parent", "children"): 1,
}
LOOKUP_PATTERNS = [(), ("parent",), ("parent", "parent")]


def list_sources(database: Database, entity: str, sample: EvaluatorFactory) -> dict[Source, int]:
    """Return the sources of `entity`, the nearest first, and their weights, given a `sample` of examples."""
    weights: dict[Source, int] = {}
    for pattern, weight in PATTERN_WEIGHTS.items():
        paths: Iterable[Source] = _iterate_paths(database, entity, (), pattern)
        if pattern[:1] == ("latest",):
            paths = _select_latest_paths(list(itertools.islice(paths, MAX_LATEST_PATHS)), sample)
        weights |= dict.fromkeys(itertools.islice(paths, MAX_SOURCES - len(weights)), weight)
    return weights


def list_target_sources(database: Database, entity: str, table: str) -> list[Source]:
    """Return the shortest paths of hops to children that lead from `entity` to `table`."""
    for pattern in (("children",), ("children", "children")):
        paths = _iterate_paths(database, entity, (), pattern)
        if sources := [path for path in paths if path[-1].child == table]:
            return sources[:MAX_TARGET_SOURCES]
    return []


def list_lookups(database: Database, entity: str, source: Source) -> list[tuple[Hop, ...]]:
    """Return the paths from the rows of `source` to their parents and grandparents, after the empty path."""
    paths = (
        path for pattern in LOOKUP_PATTERNS for path in _iterate_paths(database, entity, source, pattern)
    )
    return [path[len(source) :] for path in itertools.islice(paths, MAX_LOOKUPS)]


def _select_latest_paths(paths: Sequence[Source], sample: EvaluatorFactory) -> list[Source]:
    """Return those of `paths` whose child table leads most examples to the parent table.

    Several child tables that refer to one parent table mostly lead to the same row of it.
    """
    best_paths: dict[str, Source] = {}
    for path in sorted(paths, key=lambda path: -np.count_nonzero(sample.find_rows(path[:2]) != NO_ROW)):
        best_paths.setdefault(path[1].parent, path)
    return [path for path in paths if path[0].child == best_paths[path[1].parent][0].child]


def _iterate_paths(
    database: Database, entity: str, prefix: Source, pattern: tuple[str, ...]
) -> Iterator[Source]:
    """Yield the extensions of `prefix` by hops in the directions `pattern`, in the order of their names."""
    if not pattern:
        yield prefix
        return
    table = get_destination(entity, prefix)
    if pattern[0] == "parent":
        keys = list(database.tables[table].foreign_keys.values())
    else:
        keys = list(database.iterate_foreign_keys(table))
    for hop in sorted(Hop(pattern[0], key.child, key.column, key.parent) for key in keys):
        if not (prefix and _returns_to_parent(prefix[-1], hop)):
            yield from _iterate_paths(database, entity, (*prefix, hop), pattern[1:])


def _returns_to_parent(previous: Hop, hop: Hop) -> bool:
    return previous.direction != "parent" and hop == previous._replace(direction="parent")
