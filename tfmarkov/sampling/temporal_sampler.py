"""Subgraphs of a database's rows: one for each example, disjoint, and with no row later than its example."""

import weakref
from typing import NamedTuple

import numpy as np

from tfmarkov.data import Graph
from tfmarkov.data.database import NO_ROW, Database, ForeignKey
from tfmarkov.data.graph import DirectedEdges
from tfmarkov.preprocessing.relational.example_graph import get_examples
from tfmarkov.preprocessing.relational.row_features import RowEncoder
from tfmarkov.sampling.graph_tensors import GraphTensors, make_edge_list
from tfmarkov.sampling.neighbor_sampler import concatenate_ranges

MAX_HOPS = 3
GRANDCHILD_FANOUT_DIVISOR = 4
MAX_EXPANSIONS = 40  # the paths of foreign keys that are followed, the shortest first


class ChildIndex:
    """The rows that refer to each parent through `key`, in the order of their times."""

    def __init__(self, database: Database, key: ForeignKey) -> None:
        self.distinct_times, ranks = np.unique(
            database.tables[key.child].get_microseconds(), return_inverse=True
        )
        self.stride = len(self.distinct_times) + 1
        keys = key.rows.astype(np.int64) * self.stride + ranks
        self.order = np.argsort(keys, kind="stable")
        self.keys = keys[self.order]

    def find_latest(
        self, parents: np.ndarray, microseconds: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the position in `parents`, and the row, of each parent's `count` latest visible children."""
        first_keys = parents.astype(np.int64) * self.stride
        starts = np.searchsorted(self.keys, first_keys)
        ends = np.searchsorted(
            self.keys, first_keys + np.searchsorted(self.distinct_times, microseconds, "right")
        )
        positions, entries = concatenate_ranges(np.maximum(starts, ends - count), ends)
        return positions, self.order[entries]


_INDEX_CACHE: weakref.WeakKeyDictionary[Database, dict[str, ChildIndex]] = weakref.WeakKeyDictionary()


class Frontier(NamedTuple):
    """The rows of one table at the end of one path of foreign keys.

    Attributes:
        table: The table's name.
        owners: For each row, the position of the example that reached it.
        rows: The rows.
        fanout: The number of children per key that each row is expanded to.
        arrival: The name of the key that led here, and whether it led to children.
        hops: The length of the path.
    """

    table: str
    owners: np.ndarray
    rows: np.ndarray
    fanout: int
    arrival: tuple[str, bool] = ("", False)
    hops: int = 0


class TemporalSampler:
    """Follows foreign keys from each example's row: to parents, and to the `fanout` latest children per key.

    It is deterministic, so inference uses it too. With `fanout=0`, a subgraph has the examples only.

    Args:
        graph: A graph whose nodes are examples from a database.
        fanout: The `fanout` setting.
    """

    def __init__(self, graph: Graph, fanout: int) -> None:
        self.graph = graph
        self.fanout = fanout
        self.examples = get_examples(graph)
        self.database = self.examples.database
        keys = {key.name: key for key in self.database.iterate_foreign_keys()}
        self.keys = [keys[name] for name in graph.relations] if fanout else []
        self.encoders = {
            name: RowEncoder(self.database.tables[name], plan)
            for name, plan in self.examples.plan["rows"].items()
            if fanout
        }

    def sample_subgraph(self, nodes: np.ndarray, rng: np.random.Generator | None = None) -> GraphTensors:
        """Return the examples `nodes`, followed by the rows that each reaches. See `Sampler`."""
        nodes = np.unique(nodes if len(nodes) else [0])  # a replica without examples needs a graph too
        count = len(nodes)
        microseconds = np.asarray(self.graph.node_times)[nodes].view(np.int64)
        entity = self.database.tables[self.examples.entity]
        seeds = entity.hide_later_rows(self.examples.rows[nodes], microseconds)
        frontiers = [
            Frontier(entity.name, np.flatnonzero(seeds != NO_ROW), seeds[seeds != NO_ROW], self.fanout)
        ]
        links: list[tuple[int, Frontier, Frontier]] = []  # a relation, its children, and their parents
        for frontier in frontiers:  # grows during the loop
            for relation, key in enumerate(self.keys if frontier.hops < MAX_HOPS else ()):
                for is_descent in (False, True):
                    if len(links) < MAX_EXPANSIONS and self._can_expand(frontier, key, is_descent):
                        start, end = self._expand_frontier(frontier, key, is_descent, microseconds)
                        frontiers.append(end)
                        links.append((relation, end, start) if is_descent else (relation, start, end))

        # A row that one example reaches along several paths is one node. Its own row is its own node.
        table_numbers = {name: number for number, name in enumerate(self.encoders, 1)}
        stride = max(table.row_count for table in self.database.tables.values())

        def compute_keys(frontier: Frontier) -> np.ndarray:
            keys = (table_numbers[frontier.table] * count + frontier.owners) * stride + frontier.rows
            is_seed = (frontier.rows == seeds[frontier.owners]) & (frontier.table == entity.name)
            return np.where(is_seed, frontier.owners, keys)

        node_keys = np.unique(np.concatenate([np.arange(count), *map(compute_keys, frontiers[1:])]))
        size = len(node_keys)
        edge_keys = [np.empty(0, np.int64)]
        for relation, *ends in links:
            source, target = (np.searchsorted(node_keys, compute_keys(end)) for end in ends)
            edge_keys.append((relation * size + source) * size + target)
        relations, sources, targets = np.unravel_index(
            np.unique(np.concatenate(edge_keys)), (max(len(self.keys), 1), size, size)
        )
        entries = [(np.empty(0, np.int64),) * 3]
        for name, number in table_numbers.items():
            first, last = np.searchsorted(node_keys, np.array([number, number + 1]) * count * stride)
            owners, rows = np.divmod(node_keys[first:last] - number * count * stride, stride)
            for positions, columns, values in self.encoders[name].iterate_entries(rows, microseconds[owners]):
                entries.append((first + positions, columns, values))
        rows, columns, values = map(np.concatenate, zip(*entries, strict=True))
        return GraphTensors(
            edges=make_edge_list(
                DirectedEdges(sources, targets, relations, np.ones(len(sources))), size, size
            ),
            features=np.asarray(self.graph.features)[nodes],
            training_graph_index=nodes.astype(np.int64),
            row_features=make_edge_list(
                DirectedEdges(columns, rows, np.zeros_like(rows), values),
                size,
                self.examples.num_row_features,
            ),
        )

    def _can_expand(self, frontier: Frontier, key: ForeignKey, is_descent: bool) -> bool:
        if is_descent:
            return key.parent == frontier.table and frontier.fanout > 0
        return key.child == frontier.table and frontier.arrival != (key.name, True)

    def _expand_frontier(
        self, frontier: Frontier, key: ForeignKey, is_descent: bool, microseconds: np.ndarray
    ) -> tuple[Frontier, Frontier]:
        """Return the rows of `frontier` once for each of their visible neighbors, and those neighbors."""
        times = microseconds[frontier.owners]
        has_descended = frontier.fanout < self.fanout or frontier.arrival[1]
        if is_descent:
            indices = _INDEX_CACHE.setdefault(self.database, {})
            if key.name not in indices:
                indices[key.name] = ChildIndex(self.database, key)
            positions, rows = indices[key.name].find_latest(frontier.rows, times, frontier.fanout)
            fanout = 0 if has_descended else max(self.fanout // GRANDCHILD_FANOUT_DIVISOR, 1)
        else:
            parents = self.database.tables[key.parent].hide_later_rows(key.rows[frontier.rows], times)
            positions = np.flatnonzero(parents != NO_ROW)
            rows, fanout = parents[positions], 0 if has_descended else self.fanout
        owners = frontier.owners[positions]
        table = key.child if is_descent else key.parent
        return (
            frontier._replace(owners=owners, rows=frontier.rows[positions]),
            Frontier(table, owners, rows, fanout, (key.name, is_descent), frontier.hops + 1),
        )
