"""A loss that pulls a layer toward a stationary Markov chain: section 4.1 of Petkov (2020)."""

import dataclasses
import sys
from typing import Unpack

import keras
import tensorflow as tf

from tfmarkov.constraints import DEPTH, RATE, UNIT_INTERVAL, Interval
from tfmarkov.layers.base import Hyperparameter, Layer, LayerArguments, register_serializable
from tfmarkov.ops.adjacency import Adjacency
from tfmarkov.ops.chain import iterate_function, make_row_stochastic
from tfmarkov.ops.segments import GraphSegments, build_graph_segments
from tfmarkov.ops.sparse import matmul

_DEFAULT_SCALE_PER_ENTRY = 10


@register_serializable
class MarkovLoss(Layer):
    """The Markov loss of section 4.1 of Petkov (2020), as in `GCNConv(16, markov_loss=MarkovLoss(0.95))`.

    The convolution's aggregated input `S = ÂH`, which must be non-negative, is scaled to sum to 1. It is
    then iterated as `S <- beta * S M + (1 - beta) / (N p)`, where `M` is the convolution's kernel made
    row-stochastic. The loss is `scale` times the mean absolute difference between step 1 and step `depth`.

    The loss is logged as `markov_loss`, and added to the model's loss with weight `1 - gamma`. Pass
    `loss_weights=gamma` to `compile` to weight the task loss. `gamma`, `depth`, `beta` and a numeric
    `scale` can be reassigned at any time, without retracing.

    Args:
        gamma: The weight of the task loss, from 0 to 1.
        depth: The step that is compared with step 1, at least 2. It does not affect the layer's output.
        beta: The damping factor, below 1. The teleport probability is `1 - beta`.
        scale: A positive factor. Defaults to `10 N p`, for N nodes and p channels.

    Raises:
        InputError: If an argument is invalid.
    """

    config_keys = ("gamma", "depth", "beta", "scale")
    format_1_variable_names = ("gamma", "depth", "beta")  # format 1 has `scale` in the config only

    gamma = Hyperparameter(UNIT_INTERVAL)
    depth = Hyperparameter(dataclasses.replace(DEPTH, low=2))
    beta = Hyperparameter(RATE)
    scale = Hyperparameter(Interval(float, sys.float_info.min), optional=True)

    def __init__(
        self,
        gamma: float = 0.95,
        *,
        depth: int = 3,
        beta: float = 0.85,
        scale: float | None = None,
        **kwargs: Unpack[LayerArguments],
    ) -> None:
        super().__init__(**kwargs)
        self.gamma = gamma
        self.depth = depth
        self.beta = beta
        self.scale = scale
        self.add_hyperparameters("gamma", "depth", "beta")
        if scale is not None:
            self.add_hyperparameters("scale")
        self.loss_metric = keras.metrics.Mean(name="markov_loss")
        self.built = True

    def record_loss(
        self, x: tf.Tensor, adjacency: Adjacency, kernels: tf.Tensor, graph_index: tf.Tensor | None
    ) -> None:
        """Log the result of `compute_loss`, and add it to the layer's losses with weight `1 - gamma`."""
        loss = self.compute_loss(x, adjacency, kernels, graph_index)
        self.loss_metric.update_state(loss)
        self.add_loss((1 - tf.cast(self.read_hyperparameter("gamma"), x.dtype)) * loss)

    def compute_loss(
        self, x: tf.Tensor, adjacency: Adjacency, kernels: tf.Tensor, graph_index: tf.Tensor | None
    ) -> tf.Tensor:
        """Compute the unweighted loss.

        Args:
            x: The convolution's input, of shape `(N, p)`.
            adjacency: The convolution's prepared graph.
            kernels: Its kernel of shape `(p, p)`, or with relations its kernels of shape `(R, p, p)`.
            graph_index: The graph of each node in a disjoint batch, or `None` for a single graph.

        Returns:
            A scalar: the mean of the losses of the graphs.
        """
        segments = build_graph_segments(x, graph_index)
        width = kernels.shape[-1]
        state = matmul(adjacency.matrix, x)
        step_difference = self._compute_step_difference(kernels)
        state_term = adjacency.apply_kernels(state, adjacency.gather_kernels(step_difference[..., :-1, :-1]))

        # The chain of each relation keeps its own fraction of the mass, and teleports that fraction.
        mass = _sum_mass(tf.reduce_sum(state, axis=1), adjacency, segments, kernels.shape[0])
        teleported = tf.matmul(mass, tf.reshape(step_difference[..., -1, :-1], [-1, width]))
        teleported_per_node = tf.math.divide_no_nan(teleported, segments.node_counts[:, None])
        difference = state_term + tf.gather(teleported_per_node, segments.graph_index)

        distances = segments.sum_per_graph(tf.reduce_sum(tf.abs(difference), axis=1))
        distances = tf.math.divide_no_nan(distances, tf.reduce_sum(mass, axis=1))
        if self.scale is None:
            return tf.reduce_mean(_DEFAULT_SCALE_PER_ENTRY * distances)
        scale = tf.cast(self.read_hyperparameter("scale"), x.dtype)
        return tf.reduce_mean(tf.math.divide_no_nan(scale * distances, segments.node_counts * width))

    def _compute_step_difference(self, kernels: tf.Tensor) -> tf.Tensor:
        """Return `T - T^depth`. `T` is the step as a `(p + 1, p + 1)` matrix whose last row teleports."""
        width = kernels.shape[-1]
        beta = tf.cast(self.read_hyperparameter("beta"), kernels.dtype)
        transitions = beta * make_row_stochastic(kernels)
        teleport_row = tf.ones_like(transitions[..., :1, :]) * (1 - beta) / width
        rows = tf.concat([transitions, teleport_row], axis=-2)
        unit_column = tf.one_hot([width], width + 1, axis=0, dtype=kernels.dtype)
        step = tf.concat([rows, unit_column + tf.zeros_like(rows[..., :1])], axis=-1)
        remaining_steps = self.read_hyperparameter("depth") - 1
        return step - iterate_function(lambda power: tf.matmul(power, step), step, remaining_steps)


def _sum_mass(
    row_mass: tf.Tensor, adjacency: Adjacency, segments: GraphSegments, num_relations: int
) -> tf.Tensor:
    """Sum the mass of the rows of `adjacency.matrix` to shape `(num_graphs, num_relations or 1)`."""
    blocks = adjacency.blocks
    if blocks is None:
        return segments.sum_per_graph(row_mass)[:, None]
    slot_graph = tf.gather(segments.graph_index, blocks.target)
    slot_segment = slot_graph * num_relations + tf.repeat(blocks.relation, blocks.size)
    mass = tf.math.unsorted_segment_sum(row_mass, slot_segment, tf.size(segments.node_counts) * num_relations)
    return tf.reshape(mass, [-1, num_relations])
