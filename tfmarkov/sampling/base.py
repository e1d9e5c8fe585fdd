"""The `Sampler` interface."""

from typing import Protocol

import numpy as np

from tfmarkov.sampling.graph_tensors import GraphTensors


class Sampler(Protocol):
    """Selects the part of a graph on which one training step runs."""

    def sample_subgraph(self, nodes: np.ndarray, rng: np.random.Generator) -> GraphTensors | None:
        """Return a subgraph that contains `nodes`, or `None` for the full graph.

        The subgraph consists of NumPy arrays, and its `training_graph_index` is sorted.
        """


class FullGraphSampler:
    """Runs every step on the full graph."""

    def sample_subgraph(self, nodes: np.ndarray, rng: np.random.Generator) -> None:
        """Return `None`."""
