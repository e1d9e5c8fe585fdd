"""The rows that examples reach through hops to children, in order of time."""

from collections.abc import Sequence

import numpy as np

from tfmarkov.data.database import EARLIEST_TIME, NO_ROW, Database
from tfmarkov.preprocessing.relational.aggregates.joins import Connection, count_events_until, sort_events
from tfmarkov.preprocessing.relational.aggregates.navigation import get_parent_rows, get_table, take_rows
from tfmarkov.preprocessing.relational.aggregates.plan import Hop

NO_GROUP = 0


class History:
    """The descendants of the examples' rows, as events sorted by group, time and row.

    A group holds the descendants of one row, and the examples that start from that row share it. Each example
    sees a prefix of its group. The group `NO_GROUP` is empty.

    Args:
        connection: The result of `open_connection`.
        database: The database.
        hops: One or more hops to children.
        rows: The visible row of `hops[0].parent` from which each example starts, or `NO_ROW`.
        times: The time of each example.

    Attributes:
        example_times: `times`.
        example_groups: The group of each example.
        event_rows: The row of each event in `hops[-1].child`.
        event_times: The latest of the times of that row and of the intermediate rows.
        event_groups: The group of each event.
        group_sizes: The number of events in each group.
        visible_counts: The number of events that each example sees.
    """

    def __init__(
        self,
        connection: Connection,
        database: Database,
        hops: Sequence[Hop],
        rows: np.ndarray,
        times: np.ndarray,
    ) -> None:
        self._connection = connection
        ancestors = np.unique(rows[rows != NO_ROW])
        groups = np.full(get_table(database, hops[0].parent).row_count, NO_GROUP, np.int32)
        groups[ancestors] = np.arange(1, len(ancestors) + 1)
        self.example_times = times
        self.example_groups = take_rows(groups, rows, NO_GROUP)

        row_times = np.broadcast_to(np.int64(EARLIEST_TIME), len(groups))
        for hop in hops:
            parents = get_parent_rows(database, hop)
            groups = take_rows(groups, parents, NO_GROUP)
            own_times = get_table(database, hop.child).get_microseconds()
            row_times = np.maximum(take_rows(row_times, parents, EARLIEST_TIME), own_times)

        group_times = np.full(len(ancestors) + 1, EARLIEST_TIME)
        np.maximum.at(group_times, self.example_groups, times)
        events = np.flatnonzero((groups != NO_GROUP) & (row_times <= group_times[groups]))
        self.event_rows = events[sort_events(connection, groups[events], row_times[events])]
        self.event_times = row_times[self.event_rows]
        self.event_groups = groups[self.event_rows]
        self.group_sizes = np.bincount(self.event_groups, minlength=len(group_times))
        self.visible_counts = self.count_earlier_events([0])[0]

    def count_earlier_events(self, windows: Sequence[int]) -> np.ndarray:
        """Return, for each of `windows` and each example, the number of events up to the window's start."""
        probe_times = np.concatenate([self.example_times - window for window in windows])
        probe_groups = np.tile(self.example_groups, len(windows))
        counts = count_events_until(
            self._connection, self.event_groups, self.event_times, probe_groups, probe_times
        )
        return counts.reshape(len(windows), -1)

    def find_events(self, statistic: str) -> np.ndarray:
        """Return the index of the "first" or the "last" event that each example sees, or `NO_ROW`."""
        events = (np.cumsum(self.group_sizes) - self.group_sizes)[self.example_groups]
        if statistic == "last":
            events += self.visible_counts - 1
        return np.where(self.visible_counts > 0, events, NO_ROW)

    def find_rows(self, statistic: str) -> np.ndarray:
        """Return the rows of the events of `find_events`."""
        return take_rows(self.event_rows, self.find_events(statistic), NO_ROW)

    def find_times(self, statistic: str) -> np.ndarray:
        """Return the times of the events of `find_events`, or `EARLIEST_TIME`."""
        return take_rows(self.event_times, self.find_events(statistic), EARLIEST_TIME)
