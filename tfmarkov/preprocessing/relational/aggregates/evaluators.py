"""The computation of the aggregates of one source."""

from collections.abc import Iterator, Sequence

import numpy as np

from tfmarkov.data.database import NO_ROW, Database
from tfmarkov.preprocessing.relational.aggregates.encoding import RowEncoder, compute_ages, mask_overflow
from tfmarkov.preprocessing.relational.aggregates.history import NO_GROUP, History
from tfmarkov.preprocessing.relational.aggregates.joins import Connection
from tfmarkov.preprocessing.relational.aggregates.navigation import find_parents
from tfmarkov.preprocessing.relational.aggregates.plan import Aggregate, Hop, Source, Value
from tfmarkov.preprocessing.relational.aggregates.segment_trees import Cover, SegmentTrees


class RowEvaluator:
    """Reads the values of single rows and of their parents.

    Args:
        database: The database.
        rows: Visible rows, or `NO_ROW`.
        lookup_times: For each row, the time at which its parents must be visible.
        read_times: For each row, the time from which ages are measured.
    """

    def __init__(
        self, database: Database, rows: np.ndarray, lookup_times: np.ndarray, read_times: np.ndarray
    ) -> None:
        self._database = database
        self._lookup_times = lookup_times
        self._read_times = read_times
        self._encoders: dict[tuple[Hop, ...], RowEncoder] = {(): RowEncoder(database, rows, read_times)}

    def get_encoder(self, lookup: tuple[Hop, ...]) -> RowEncoder:
        """Return the encoder of the parents to which `lookup` leads."""
        if lookup not in self._encoders:
            children = self.get_encoder(lookup[:-1]).rows
            rows = find_parents(self._database, lookup[-1], children, self._lookup_times)
            self._encoders[lookup] = RowEncoder(self._database, rows, self._read_times)
        return self._encoders[lookup]

    def read_value(self, value: Value) -> np.ndarray:
        """Return `value` for each row."""
        return self.get_encoder(value.lookup).encode_value(value)

    def compute_columns(self, aggregates: Sequence[Aggregate]) -> Iterator[np.ndarray]:
        """Yield the float32 column of each of `aggregates`."""
        return (self.read_value(aggregate.value).astype(np.float32) for aggregate in aggregates)


class HistoryEvaluator:
    """Computes statistics of the events of a `History`.

    Attributes:
        history: The events.
        events: The reader of the values of all events.
    """

    def __init__(self, database: Database, history: History) -> None:
        self.history = history
        self.events = RowEvaluator(database, history.event_rows, history.event_times, history.event_times)
        self._endpoints = {
            statistic: RowEvaluator(
                database, history.find_rows(statistic), history.find_times(statistic), history.example_times
            )
            for statistic in ("first", "last")
        }
        self._trees = SegmentTrees(history.group_sizes)
        self._starts: dict[int | None, np.ndarray] = {None: np.zeros_like(history.visible_counts)}
        self._covers: dict[int | None, Cover] = {}
        self._total_weights: dict[tuple[int | None, int | None], np.ndarray] = {}
        self._current: tuple[Value, np.ndarray] | None = None

    def compute_columns(self, aggregates: Sequence[Aggregate]) -> Iterator[np.ndarray]:
        """Yield the float32 column of each of `aggregates`. Consecutive ones share an encoded value."""
        if windows := sorted({aggregate.window for aggregate in aggregates if aggregate.window}):
            self._starts.update(zip(windows, self.history.count_earlier_events(windows), strict=True))
        for aggregate in aggregates:
            column = mask_overflow(self._compute_statistic(aggregate))
            yield np.where(self.history.example_groups == NO_GROUP, np.nan, column).astype(np.float32)

    def _compute_statistic(self, aggregate: Aggregate) -> np.ndarray:
        statistic, value, window, half_life = aggregate
        if statistic == "count":
            return self.history.visible_counts - self._starts[window]
        if statistic in self._endpoints:
            if value.column is None:
                return compute_ages(self.history.find_times(statistic), self.history.example_times)
            return self._endpoints[statistic].read_value(value)

        cover = self._get_cover(window)
        if statistic == "distinct":
            return self._trees.sum_ranges(self._mark_first_occurrences(value), cover)
        if self._current is None or self._current[0] != value:
            self._current = value, self.events.read_value(value)
        values = self._current[1]
        if statistic in ("min", "max"):
            return self._trees.find_extrema(values, cover, np.fmin if statistic == "min" else np.fmax)
        is_present = ~np.isnan(values)
        sums = self._trees.sum_ranges(np.where(is_present, values, 0), cover, half_life)
        if statistic == "sum":
            return sums
        weights = self._sum_weights(is_present, window, half_life)
        return np.divide(sums, weights, out=np.full_like(sums, np.nan), where=weights > 0)

    def _get_cover(self, window: int | None) -> Cover:
        if window not in self._covers:
            groups, ends = self.history.example_groups, self.history.visible_counts
            self._covers[window] = self._trees.cover_ranges(groups, self._starts[window], ends)
        return self._covers[window]

    def _sum_weights(self, is_present: np.ndarray, window: int | None, half_life: int | None) -> np.ndarray:
        is_complete = is_present.all()
        if is_complete and (window, half_life) in self._total_weights:
            return self._total_weights[window, half_life]
        weights = self._trees.sum_ranges(is_present, self._get_cover(window), half_life)
        if is_complete:
            self._total_weights[window, half_life] = weights
        return weights

    def _mark_first_occurrences(self, value: Value) -> np.ndarray:
        """Return whether each event is the first of its group to have its parent in `value.table`."""
        parents = self.events.get_encoder(value.lookup).rows
        pairs = (self.history.event_groups.astype(np.int64) << 32) + parents
        is_first = np.zeros(len(parents), bool)
        is_first[np.unique(pairs, return_index=True)[1]] = True
        return is_first & (parents != NO_ROW)


class EvaluatorFactory:
    """Follows the hops of sources from the rows of some examples.

    Args:
        connection: The result of `open_connection`.
        database: The database.
        rows: The visible row of each example in the entity table, or `NO_ROW`.
        times: The time of each example.
    """

    def __init__(
        self, connection: Connection, database: Database, rows: np.ndarray, times: np.ndarray
    ) -> None:
        self._connection = connection
        self._database = database
        self._times = times
        self._rows: dict[Source, np.ndarray] = {(): rows}

    def create_evaluator(self, source: Source) -> RowEvaluator | HistoryEvaluator:
        """Return the evaluator of the aggregates of `source`."""
        single_hops = tuple(hop for hop in source if hop.direction != "children")
        rows = self.find_rows(single_hops)
        if single_hops == source:
            return RowEvaluator(self._database, rows, self._times, self._times)
        history = History(self._connection, self._database, source[len(single_hops) :], rows, self._times)
        return HistoryEvaluator(self._database, history)

    def find_rows(self, hops: Source) -> np.ndarray:
        """Return the row that each example reaches through `hops` to parents and latest children."""
        if hops not in self._rows:
            rows = self.find_rows(hops[:-1])
            if hops[-1].direction == "parent":
                self._rows[hops] = find_parents(self._database, hops[-1], rows, self._times)
            else:
                history = History(self._connection, self._database, hops[-1:], rows, self._times)
                self._rows[hops] = history.find_rows("last")
        return self._rows[hops]
