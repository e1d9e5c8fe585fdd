"""The `Encoder` interface."""

import contextlib
from typing import ClassVar

import tensorflow as tf

from tfmarkov.architectures.base import Architecture
from tfmarkov.architectures.encoders.batch import EncoderOutput, FullAdjacency, GraphBatch, InputRows, Mode
from tfmarkov.layers.base import Layer
from tfmarkov.sampling.graph_tensors import GraphTensors


class Encoder[Config: Architecture](Layer):
    """Maps a graph to outputs for its nodes, in two stages: `prepare_batch`, and then `encode_batch`.

    Attributes:
        diagnostic_names: The logs that `evaluate` returns only with `return_dict=True`.
    """

    diagnostic_names: ClassVar[tuple[str, ...]] = ()

    def __init__(self, config: Config) -> None:
        super().__init__(dtype="float32", name="encoder")
        self.config = config

    def get_database_fanout(self, fanout: int) -> int:
        """Return the fanout of the subgraphs that are sampled from a database, given the `fanout` setting."""
        return fanout

    def adapt_to_graph(self, graph: GraphTensors, embedding_keys: tf.Tensor) -> None:
        """Store what an untrained encoder derives from its training graph."""

    def prepare_batch(
        self,
        graph: GraphTensors,
        nodes: tf.Tensor | None = None,
        *,
        full_adjacency: FullAdjacency | None = None,
        inputs: InputRows | None = None,
        chunked: bool = False,
        constant_degrees: bool = False,
    ) -> GraphBatch:
        """Normalize `graph`, and prune it to the edges that reach `nodes`. Runs eagerly or traced.

        Args:
            graph: A full graph or a subgraph.
            nodes: The nodes whose outputs are needed, or `None` for all.
            full_adjacency: That of an earlier batch of the same graph, to reuse.
            inputs: Those of an earlier unpruned batch with the same nodes, to reuse.
            chunked: Whether to split large products into ranges of nodes. Requires eager execution.
            constant_degrees: Whether to stop the gradient through the normalizing degrees.
        """
        raise NotImplementedError

    def encode_batch(self, batch: GraphBatch, mode: Mode) -> EncoderOutput:
        """Apply all layers."""
        raise NotImplementedError

    def add_l2_loss(self, batch: GraphBatch) -> None:
        """Add the L2 penalty to `losses`."""

    def weight_task_loss(self, loss: tf.Tensor) -> tf.Tensor:
        """Return the task loss as it enters the total loss."""
        return loss

    def precompute_aggregation(self, batch: GraphBatch) -> GraphBatch:
        """Return `batch` with any aggregation applied that depends on no weight and no dropout mask."""
        return batch

    def compute_transition_matrices(self) -> list[tf.Tensor]:
        """Return the channel-mixing matrix M of each Markov process."""
        return []

    def use_training_tolerance(self) -> contextlib.AbstractContextManager[None]:
        """Return a context in which solves with `training=False` stop at the training tolerance."""
        return contextlib.nullcontext()

    def lift_iteration_limit(self) -> contextlib.AbstractContextManager[None]:
        """Return a context in which solves may take as many iterations as convergence can require."""
        return contextlib.nullcontext()
