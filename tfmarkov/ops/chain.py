"""The step of a Markov chain on a graph, shared by the finite chain and the equilibrium."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tfmarkov.ops.adjacency import PreparedAdjacency
from tfmarkov.ops.tracing import get_relaxed_shape


class ChainStep(NamedTuple):
    """The map `Z -> activation(beta * sum_r P_r Z M_r + teleport)` on states of shape `(N, channels)`.

    Attributes:
        adjacency: The matrices `P_r`.
        block_kernels: The matrices `M_r`, from `adjacency.gather_kernels`. `None` is the identity.
        beta: The damping factor: a scalar, or of shape `(channels,)`.
        teleport: The additive term, including its factor `1 - beta`.
        floor: The lower bound of `"positive_relu"`, a scalar.
        activation: A name that `apply_activation` accepts.
    """

    adjacency: PreparedAdjacency
    block_kernels: tf.Tensor | None
    beta: tf.Tensor
    teleport: tf.Tensor
    floor: tf.Tensor
    activation: str

    def compute_preactivation(self, state: tf.Tensor, *, inference_only: bool = False) -> tf.Tensor:
        """Return `beta * sum_r P_r Z M_r + teleport` for `Z = state`."""
        propagated = self.adjacency.propagate(state, self.block_kernels, inference_only=inference_only)
        return self.beta * propagated + self.teleport

    def apply_activation(self, preactivation: tf.Tensor) -> tf.Tensor:
        """Return `activation(preactivation)`."""
        return apply_activation(self.activation, preactivation, self.floor)

    def compute_next_state(self, state: tf.Tensor, *, inference_only: bool = False) -> tf.Tensor:
        """Return the state one step after `state`."""
        return self.apply_activation(self.compute_preactivation(state, inference_only=inference_only))

    def pad_channels(self, count: int) -> ChainStep:
        """Return the step with `count` more channels, which stay 0 if the activation maps 0 to 0."""

        def pad_last_axes(tensor: tf.Tensor, axis_count: int) -> tf.Tensor:
            return tf.pad(tensor, [[0, 0]] * (tensor.shape.rank - axis_count) + [[0, count]] * axis_count)

        return self._replace(
            block_kernels=None if self.block_kernels is None else pad_last_axes(self.block_kernels, 2),
            beta=pad_last_axes(self.beta, 1) if self.beta.shape.rank else self.beta,
            teleport=pad_last_axes(self.teleport, 1),
        )


def apply_activation(name: str, x: tf.Tensor, floor: tf.Tensor) -> tf.Tensor:
    """Apply an elementwise, 1-Lipschitz activation.

    Args:
        name: `"none"`, `"relu"`, `"tanh"` or `"positive_relu"`, which is `max(x, floor)`.
        x: A tensor of any shape.
        floor: A scalar of the dtype of `x`.

    Returns:
        A tensor of the shape of `x`.
    """
    if name == "none":
        return x
    if name == "positive_relu":
        return tf.maximum(x, floor)
    return {"relu": tf.nn.relu, "tanh": tf.tanh}[name](x)


def iterate_function(
    function: Callable[[tf.Tensor], tf.Tensor], state: tf.Tensor, count: tf.Tensor
) -> tf.Tensor:
    """Apply `function` to `state` `count` times, in a differentiable loop that is traced once."""
    count = tf.cast(count, tf.int32)
    _, state = tf.while_loop(
        lambda iteration, _: iteration < count,
        lambda iteration, state: (iteration + 1, function(state)),
        (tf.constant(0), state),
        shape_invariants=(tf.TensorShape([]), get_relaxed_shape(state)),
        maximum_iterations=count,  # XLA sizes the stacks of the backward pass with it
    )
    return state


def subtract_row_minimum(kernel: tf.Tensor) -> tf.Tensor:
    """Make `kernel` non-negative by subtracting the minimum of each row, as in Petkov (2020)."""
    return kernel - tf.reduce_min(kernel, axis=-1, keepdims=True)


def make_row_stochastic(kernel: tf.Tensor) -> tf.Tensor:
    """Apply `subtract_row_minimum`, and scale each row to sum to 1. A constant row becomes uniform."""
    kernel = subtract_row_minimum(kernel) + 1e-12
    return kernel / tf.reduce_sum(kernel, axis=-1, keepdims=True)
