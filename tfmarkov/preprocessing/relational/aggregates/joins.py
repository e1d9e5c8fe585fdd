"""The sorts and as-of joins, on DuckDB. Their SQL text is constant, and their inputs are integers."""

import os
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

if TYPE_CHECKING:
    import duckdb

type Connection = duckdb.DuckDBPyConnection

SORT_QUERY = "SELECT row_index FROM events ORDER BY group_index, event_time, row_index"
AS_OF_QUERY = """
    SELECT probes.probe_index, events.row_count
    FROM probes ASOF JOIN events
    ON probes.group_index = events.group_index AND probes.probe_time >= events.event_time
"""


def open_connection() -> Connection:
    """Return a connection to an in-memory database that writes no files."""
    import duckdb

    return duckdb.connect(config={"threads": os.process_cpu_count() or 1, "temp_directory": ""})


def sort_events(connection: Connection, groups: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the permutation that sorts events by group, then by time, then by index."""
    events = {"group_index": groups, "event_time": times, "row_index": np.arange(len(groups))}
    return _run_query(connection, SORT_QUERY, events=events)["row_index"]


def count_events_until(
    connection: Connection,
    groups: np.ndarray,
    times: np.ndarray,
    probe_groups: np.ndarray,
    probe_times: np.ndarray,
) -> np.ndarray:
    """Return, for each probe, the number of events of its group that are not later than the probe.

    Args:
        connection: The result of `open_connection`.
        groups: The group of each event, in the order of `sort_events`.
        times: The time of each event, in the same order.
        probe_groups: The group of each probe.
        probe_times: The time of each probe.
    """
    # An as-of join matches an arbitrary one of simultaneous events, so it receives only the last.
    is_last = np.ones(len(groups), bool)
    is_last[:-1] = (groups[1:] != groups[:-1]) | (times[1:] != times[:-1])
    indices = np.flatnonzero(is_last)
    row_counts = indices + 1 - np.searchsorted(groups, groups[indices])
    events = {"group_index": groups[indices], "event_time": times[indices], "row_count": row_counts}
    counts = np.zeros(len(probe_groups), np.int64)
    probes = {"group_index": probe_groups, "probe_time": probe_times, "probe_index": np.arange(len(counts))}
    matches = _run_query(connection, AS_OF_QUERY, events=events, probes=probes)
    counts[matches["probe_index"]] = matches["row_count"]
    return counts


def _run_query(connection: Connection, query: str, **tables: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    for name, columns in tables.items():
        connection.register(name, pa.table(columns))
    result = connection.execute(query).fetchnumpy()
    for name in tables:
        connection.unregister(name)
    return {name: np.asarray(column) for name, column in result.items()}
