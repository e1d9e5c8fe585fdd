"""The aggregates that a source could have, in order of priority.

The rank of an aggregate is the sum of the ranks of its value and of its statistic. Low ranks come first.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from tfmarkov.data.database import Categories, Database, get_column_kind
from tfmarkov.preprocessing.relational.aggregates.encoding import RowEncoder
from tfmarkov.preprocessing.relational.aggregates.evaluators import HistoryEvaluator, RowEvaluator
from tfmarkov.preprocessing.relational.aggregates.history import History
from tfmarkov.preprocessing.relational.aggregates.plan import DAY, Aggregate, Hop, Value

MAX_CATEGORIES = 32
MAX_WORDS = 32
MIN_TERM_COUNT = 2
MIN_TERM_SHARE = 0.01
MIN_MISSING_SHARE = 0.02
MAX_RANK = 6
LOOKUP_RANK = 2.5  # for each hop of a lookup
TARGET_HORIZONS = (1, 2, 4)
WINDOWS = (DAY // 1440, DAY // 144, DAY // 24, DAY // 4, DAY, 7 * DAY, 30 * DAY, 90 * DAY, 365 * DAY)

type Ranked[T] = tuple[float, T]


def list_row_candidates(
    database: Database, table: str, sample: RowEvaluator, is_own: bool
) -> list[Aggregate]:
    """Return the candidates of a source of one row of `table`. `sample` holds the rows that fit terms."""
    values = [(0.0, Value(table, None, "age")), *_iterate_values(database, table, (), sample, is_own)]
    values += [(1, value._replace(encoding="missing")) for _, value in values[1:] if value.encoding == "age"]
    return [Aggregate("value", value) for value in _sort_by_rank(values)]


def list_history_candidates(
    database: Database,
    table: str,
    lookups: Sequence[tuple[Hop, ...]],
    evaluator: HistoryEvaluator,
    horizon: int | None,
) -> list[Aggregate]:
    """Return the candidates of a source of children in `table`, given the label's `horizon` if known."""
    history = evaluator.history
    is_sequence = (history.find_times("first") != history.find_times("last")).any()
    windows = _choose_windows(history, horizon) if is_sequence else []
    is_single = history.visible_counts.max(initial=0) <= 1
    row = Value(table, None, "row")
    age = Value(table, None, "age")
    candidates: list[Ranked[Aggregate]] = [
        (-1, Aggregate("count", row)),
        (-1, Aggregate("last", age)),
        (0, Aggregate("first", age)),
        *((0, Aggregate("count", row, window)) for window in windows),
    ]
    for lookup in lookups:
        lookup_table = lookup[-1].parent if lookup else table
        if len(lookup) == 1:
            candidates.append((1, Aggregate("distinct", Value(lookup_table, None, "row", lookup=lookup))))
        for value_rank, value in _iterate_values(database, lookup_table, lookup, evaluator.events, False):
            statistics = [(0.0, Aggregate("last", value))] if is_single else _list_statistics(value, windows)
            for rank, aggregate in statistics:
                candidates.append((value_rank + rank + LOOKUP_RANK * len(lookup), aggregate))
    return _sort_by_rank([candidate for candidate in candidates if candidate[0] <= MAX_RANK])


def list_target_aggregates(
    database: Database, table: str, column: str | None, horizon: int
) -> list[Aggregate]:
    """Return the statistics that a `[target]` block can take of `table.column`, in past windows."""
    statistics = [("count", Value(table, None, "row"))]
    columns = database.tables[table].columns
    if column is not None and column in columns and get_column_kind(columns[column]) == "number":
        value = Value(table, column, "number")
        statistics += [(statistic, value) for statistic in ("sum", "mean", "min", "max")]
    return [
        Aggregate(statistic, value, factor * horizon)
        for statistic, value in statistics
        for factor in TARGET_HORIZONS
    ]


def _choose_windows(history: History, horizon: int | None) -> list[int]:
    """Return ascending windows that suit the typical length of a history."""
    span = np.median((history.example_times - history.find_times("first"))[history.visible_counts > 0])
    windows = [window for window in WINDOWS if window <= span][-3:] or [WINDOWS[0]]
    if not horizon:
        return windows
    dissimilar = [window for window in windows if not horizon / 2 <= window <= 5 * horizon]
    return sorted([horizon, 4 * horizon, *dissimilar[-1:]])


def _list_statistics(value: Value, windows: Sequence[int]) -> list[Ranked[Aggregate]]:
    if value.encoding == "age":  # which dates are masked varies by example, so they cannot be accumulated
        return [(2, Aggregate("last", value))]
    is_number = value.encoding == "number"
    extrema = [(2, Aggregate(statistic, value)) for statistic in ("min", "max") if is_number]
    if not windows:
        return [(0, Aggregate("mean", value)), (2, Aggregate("sum", value)), *extrema]
    return [
        (0, Aggregate("mean", value, half_life=4)),
        (1, Aggregate("mean", value, half_life=16)),
        (1 if is_number else 3, Aggregate("last", value)),
        (2, Aggregate("mean", value, half_life=1)),
        (2, Aggregate("mean", value)),
        *((rank + 1, aggregate) for rank, aggregate in extrema),
        *((3 + index / 2, Aggregate("sum", value, window)) for index, window in enumerate(windows)),
        (1.5, Aggregate("mean", value, windows[-1])),
        *((4, Aggregate("mean", value, window)) for window in windows[:-1]),
        (5, Aggregate("sum", value)),
    ]


def _iterate_values(
    database: Database, table: str, lookup: tuple[Hop, ...], sample: RowEvaluator, has_words: bool
) -> Iterator[Ranked[Value]]:
    encoder = sample.get_encoder(lookup)
    for name, column in database.tables[table].columns.items():
        value = Value(table, name, "number", lookup=lookup)
        if get_column_kind(column) == "date":
            yield 0, value._replace(encoding="age")
            continue
        is_missing = encoder.encode_value(value._replace(encoding="missing"))
        if not (is_missing == 0).any():
            continue
        if np.nanmean(is_missing) >= MIN_MISSING_SHARE:
            yield 1, value._replace(encoding="missing")
        if not isinstance(column, Categories):
            yield 0, value
            continue
        if column.is_text:
            yield 1, value._replace(encoding="length")
        for encoding, rank, terms in _list_terms(column, name, encoder, has_words and column.is_text):
            for index, term in enumerate(terms):
                yield rank + math.log2(index + 1), value._replace(encoding=encoding, term=term)


def _list_terms(
    column: Categories, name: str, encoder: RowEncoder, has_words: bool
) -> list[tuple[str, int, list[str]]]:
    """Return the encoding, the rank and the frequent terms of the categories, and of the words."""
    codes = encoder.get_codes(column)
    counts = np.bincount(codes[codes >= 0], minlength=len(column.names))
    min_count = max(MIN_TERM_COUNT, MIN_TERM_SHARE * counts.sum())
    frequent = np.flatnonzero(counts >= min_count)
    categories = _sort_terms(pd.Series(counts[frequent], column.names[frequent]))
    # Of two categories, the second is implied by the first and by the indicator of missing values.
    is_binary = np.count_nonzero(counts) == 2 and len(categories) == 2
    terms = [("category", 0, categories[: 1 if is_binary else MAX_CATEGORIES])]
    if has_words:
        word_codes, words = encoder.list_words(column, name)
        pairs = pd.DataFrame({"code": word_codes, "word": words.array, "count": counts[word_codes]})
        word_counts = pairs.drop_duplicates().groupby("word")["count"].sum()
        terms.append(("word", 1, _sort_terms(word_counts[word_counts >= min_count])[:MAX_WORDS]))
    return terms


def _sort_terms(counts: pd.Series) -> list[str]:
    return [str(term) for term, _ in sorted(counts.items(), key=lambda item: (-item[1], item[0]))]


def _sort_by_rank[T](items: Sequence[Ranked[T]]) -> list[T]:
    return [item for _, item in sorted(items, key=lambda ranked: ranked[0])]
