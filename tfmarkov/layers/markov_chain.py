"""Hidden layers that are the steps of one Markov chain: section 4.2 of Petkov (2020)."""

from typing import Unpack

import tensorflow as tf

from tfmarkov.layers.base import register_serializable
from tfmarkov.layers.markov_process import MarkovProcess, MarkovProcessArguments
from tfmarkov.ops.adjacency import PreparedAdjacency, require_unchunked
from tfmarkov.ops.chain import ChainStep, iterate_function, subtract_row_minimum
from tfmarkov.ops.edges import EdgeList, add_inverse_and_self_relations, make_self_loops
from tfmarkov.ops.segments import build_graph_segments
from tfmarkov.ops.sparse import SparseMatrix


@register_serializable
class MarkovChain(MarkovProcess[PreparedAdjacency]):
    """`depth` steps of a Markov chain over all (node, channel) pairs, from section 4.2 of Petkov (2020).

    One step is `Z <- activation(beta * sum_r A_r (Z / c) W_r + (1 - beta) T)`. `A_r` is the unnormalized
    adjacency with self-loops, and `W_r` is non-negative. `c` holds the column sums of the chain's
    `(N p, N p)` transition matrix, which is never built. The initial state and the teleport `T` are the
    positive part of the input. The state is scaled to mean 1 before each step.

    `depth`, `beta` and `floor` can be reassigned at any time, without retracing.

    Args:
        units: If given, the input is first projected to this many channels.
        depth: Number of steps.
        beta: The damping factor, below 1. The teleport probability is `1 - beta`.
        activation: `"positive_relu"`, `"relu"`, `"tanh"` or `None`.
        published: Whether to scale the state to sum 1 and teleport uniformly, as in Petkov (2020). For
            reproduction only: `floor` then exceeds every entry, so the output is constant.
        floor: The lower bound of `"positive_relu"`.
        num_relations: R. Required only if the first dimension of `a` is unknown.
        normalize: Whether to add self-loops to `a`.

    Input shape:
        `[x, a]` or `[x, a, i]`. `x` has shape `(N, channels)`. `a` is sparse, of shape `(N, N)` or
        `(R, N, N)`. With the graph indices `i`, each graph of a disjoint batch is scaled separately.

    Output shape:
        `(N, units or channels)`.

    Raises:
        InputError: If an argument or an input shape is invalid.
    """

    config_keys = (*MarkovProcess.config_keys, "published")
    format_1_variable_names = ("projection", "transitions", "depth", "beta", "floor")

    def __init__(
        self,
        units: int | None = None,
        *,
        depth: int = 8,
        beta: float = 0.85,
        activation: str | None = "positive_relu",
        published: bool = False,
        **kwargs: Unpack[MarkovProcessArguments],
    ) -> None:
        super().__init__(units, depth=depth, beta=beta, activation=activation, **kwargs)
        self.published = published

    def prepare_adjacency(
        self, edges: EdgeList, *, chunked: bool = False, constant_degrees: bool = False
    ) -> PreparedAdjacency:
        """Add self-loops and inverse relations. See `GraphLayer.prepare_adjacency`.

        The chain normalizes by column sums in `compute_output`, so `constant_degrees` has no effect, and a
        graph that is split into chunks is not supported.
        """
        if self.num_relations:
            edges = add_inverse_and_self_relations(edges, self.num_relations, self_loops=self.normalize)
        elif self.normalize:
            edges = edges.add_edges(make_self_loops(edges))
        return self._build_adjacency(edges, chunked)

    def compute_transition_matrices(self) -> tf.Tensor:
        """Return `W`, of shape `(p, p)`, or with relations `(num_kernels, p, p)`."""
        return subtract_row_minimum(tf.convert_to_tensor(self.transitions))

    def compute_output(
        self,
        x: tf.Tensor | SparseMatrix,
        adjacency: PreparedAdjacency,
        *,
        graph_index: tf.Tensor | None = None,
        training: bool = False,
        inference_only: bool = False,
    ) -> tf.Tensor:
        """Apply the layer to a prepared graph. See `GraphLayer.compute_output`."""
        adjacency = require_unchunked(adjacency)
        initial_state = tf.nn.relu(self._project_features(x, inference_only))
        segments = build_graph_segments(initial_state, graph_index)
        beta = self.read_hyperparameter("beta")
        floor = self.read_hyperparameter("floor")
        entry_counts = segments.node_counts * self.output_channels
        target_mass = tf.ones_like(entry_counts) if self.published else entry_counts

        def rescale_state(state: tf.Tensor) -> tf.Tensor:
            mass = segments.sum_per_graph(tf.reduce_sum(state, axis=1))
            return state * segments.broadcast_to_nodes(tf.math.divide_no_nan(target_mass, mass))

        initial_state = rescale_state(initial_state)
        destination = 1 / segments.broadcast_to_nodes(entry_counts) if self.published else initial_state
        teleport = (1 - beta) * destination
        block_kernels = adjacency.gather_kernels(self.compute_transition_matrices())
        step = ChainStep(adjacency, block_kernels, beta, teleport, floor, self.activation)
        column_sums = adjacency.propagate_adjoint(
            tf.ones_like(initial_state),
            block_kernels,
            adjacency.matrix.transpose(),
            inference_only=inference_only,
        )
        column_scales = tf.math.reciprocal_no_nan(column_sums)

        def compute_next_state(state: tf.Tensor) -> tf.Tensor:
            return step.compute_next_state(
                rescale_state(state) * column_scales, inference_only=inference_only
            )

        return iterate_function(compute_next_state, initial_state, self.read_hyperparameter("depth"))

    def _create_weights(self) -> None:
        super()._create_weights()
        if self.published:
            self._add_transitions(diagonal=0.0, noise_limit=(3 / self.output_channels) ** 0.5)
        else:
            self._add_transitions(diagonal=16.0, noise_limit=0.01)
