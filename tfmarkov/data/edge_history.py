"""The dated rows from which the edges and the held-out links of a graph were merged."""

from typing import NamedTuple

import numpy as np

from tfmarkov.data import validation
from tfmarkov.data.arrays import make_read_only, validate_indices, validate_vector
from tfmarkov.data.database import to_microseconds
from tfmarkov.data.validation import EdgeColumns


class EdgeHistory(NamedTuple):
    """One row for each occurrence of an edge, from which the graph at an earlier time can be rebuilt.

    Attributes:
        edges: `(n, 2)` source and target indices, in the direction in which they were listed.
        edge_types: The relation of each row.
        weights: The weight of each row.
        edge_times: The time of each row. It is NaT if unknown, and `STATIC_TIME` for an undated table.
        edge_parts: The part of each row, as `link_splitter` numbers them, if links are held out.
    """

    edges: np.ndarray
    edge_types: np.ndarray | None
    weights: np.ndarray | None
    edge_times: np.ndarray
    edge_parts: np.ndarray | None = None

    def get_columns(self) -> EdgeColumns:
        """Return the rows without their parts."""
        return EdgeColumns(self.edges, self.edge_types, self.weights, self.edge_times)

    def get_microseconds(self) -> np.ndarray:
        """Return the int64 time from which each row is visible, which is `LATEST_TIME` for NaT."""
        return to_microseconds(self.edge_times)

    def merge_rows(self, num_nodes: int, directed: bool, rows: np.ndarray | None = None) -> EdgeColumns:
        """Return the edges of `rows`, or of all rows. Repeats add their weights and keep their first time."""
        selected = self.get_columns() if rows is None else self.get_columns().take_rows(rows)
        return validation.coalesce_edges(selected, num_nodes, directed, merges_times=True)


def validate_history(history: EdgeHistory | None, ids: np.ndarray, num_relations: int) -> EdgeHistory | None:
    """Return a read-only copy of `history`, whose rows must refer to the nodes `ids` and the relations."""
    if history is None:
        return None
    edges = validate_indices(validation.validate_edge_shape(history.edges), len(ids), "`edge_history`")
    edge_types, parts = (
        None if values is None else validate_vector(values, len(edges), "edge_history", "row", dtype)
        for values, dtype in ((history.edge_types, np.int64), (history.edge_parts, np.int8))
    )
    if edge_types is not None:
        validate_indices(edge_types, num_relations, "`edge_history`")
    weights = validation.validate_weights(history.weights, edges, ids)
    times = validation.validate_times(history.edge_times, len(edges), "edge")
    arrays = (edges, edge_types, weights, times, parts)
    return EdgeHistory._make(None if array is None else make_read_only(array) for array in arrays)
