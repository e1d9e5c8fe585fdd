"""The examples of a learning task, kept apart from the graph's nodes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tfmarkov.data.graph import Graph
from tfmarkov.data.split import Split
from tfmarkov.errors import InputError


@dataclass(frozen=True, eq=False)
class Examples:
    """A table of n examples. A node can occur in several rows.

    Args:
        inputs: `(n,)` node indices, or `(n, 3)` links as rows of source, relation and target.
        targets: The value to predict for each example, with n rows.
        times: `(n,)` datetimes at which the predictions are made, or `None`.
    """

    inputs: np.ndarray
    targets: np.ndarray
    times: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.inputs)

    def take_rows(self, rows: np.ndarray) -> Examples:
        """Return the examples at the row indices `rows`."""
        return Examples(
            self.inputs[rows], self.targets[rows], None if self.times is None else self.times[rows]
        )


@dataclass(frozen=True, eq=False)
class Dataset:
    """A graph, the examples of one task, and their splits. `Task.prepare_dataset` makes it from a `Graph`.

    Args:
        graph: The graph along which messages are passed.
        examples: All examples that have a target.
        splits: One or more `Split`s whose parts are row indices of `examples`.
    """

    graph: Graph
    examples: Examples
    splits: tuple[Split, ...]

    @classmethod
    def from_labeled_nodes(cls, graph: Graph) -> Self:
        """Return the dataset that has one example for each labeled node of `graph`."""
        nodes = graph.labeled_nodes
        times = None if graph.node_times is None else graph.node_times[nodes]
        splits = []
        for split in graph.splits:
            train, validation, test = (np.searchsorted(nodes, part) for part in split.get_parts())
            splits.append(Split(train, validation, test, split.borrowed))
        return cls(graph, Examples(*graph.examples(nodes), times), tuple(splits))

    @classmethod
    def from_links(cls, graph: Graph) -> Self:
        """Return the dataset that has one example for each link in `graph.split`."""
        parts = graph.split.get_parts()
        links = np.concatenate(parts)
        train, validation, test = np.split(
            np.arange(len(links)), np.cumsum([len(part) for part in parts[:2]])
        )
        return cls(graph, Examples(*graph.examples(links)), (Split(train, validation, test),))

    def get_split(self, run_index: int = 0) -> Split:
        """Return the split of run `run_index`. Runs cycle through `splits`.

        Raises:
            InputError: If there is no split, or its training part is empty.
        """
        if not self.splits:
            raise InputError(
                "The graph has no training nodes. Give it `splits`, or pass it to tfmarkov.load."
            )
        split = self.splits[run_index % len(self.splits)]
        if not len(split.train):
            raise InputError("The split has no training nodes. Mark some labeled nodes as train.")
        return split
