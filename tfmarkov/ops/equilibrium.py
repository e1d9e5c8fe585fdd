"""The equilibrium of a Markov chain on a graph, with gradients by the implicit function theorem."""

import functools
from collections.abc import Callable

import tensorflow as tf

from tfmarkov.ops.adjacency import require_unchunked
from tfmarkov.ops.chain import ChainStep
from tfmarkov.ops.fixed_point import FixedPointSolution, StoppingCriterion, solve_fixed_point
from tfmarkov.ops.indexing import count_rows
from tfmarkov.ops.tracing import trace_with_relaxed_shapes

type AdjointMonitor = Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]


def solve_equilibrium(
    step: ChainStep,
    initial_state: tf.Tensor,
    criterion: StoppingCriterion,
    accelerate: bool,
    *,
    inference_only: bool = False,
    adjoint_monitor: AdjointMonitor | None = None,
) -> tuple[tf.Tensor, FixedPointSolution]:
    """Solve `Z = step(Z)`.

    The iterations are not recorded for differentiation, so memory does not grow with their number. One
    more step is recorded, and the backward pass solves the adjoint equation with the same criterion.

    Args:
        step: The contraction.
        initial_state: The first iterate, of shape `(N, channels)`.
        criterion: When to stop.
        accelerate: Whether to use Chebyshev acceleration.
        inference_only: Whether to omit the implicit gradient.
        adjoint_monitor: A result of `make_adjoint_monitor`, which receives the adjoint solve's status.

    Returns:
        The differentiable equilibrium, and the solver's result, whose state is one step earlier.
    """
    constant_step, initial_state, criterion = tf.nest.map_structure(
        lambda value: tf.stop_gradient(value) if tf.is_tensor(value) else value,
        (step, initial_state, criterion),
    )
    solution = _solve_forward(constant_step, initial_state, criterion, accelerate)
    preactivation = step.compute_preactivation(solution.state, inference_only=inference_only)
    if not inference_only:
        preactivation, status_probe = (adjoint_monitor or _add_status_probe)(preactivation)
        preactivation = _attach_adjoint(preactivation, status_probe, constant_step, criterion, accelerate)
    return step.apply_activation(preactivation), solution


def make_adjoint_monitor(record_failure: Callable[[tf.Tensor], tf.Operation]) -> AdjointMonitor:
    """Create an `adjoint_monitor` for `solve_equilibrium`.

    The adjoint solve runs in a gradient function that all models share, so it cannot update a model's
    variables. It returns its status as the gradient of a scalar probe, which the monitor receives.

    Args:
        record_failure: Called in each backward pass with a float32 scalar: 1 if the adjoint solve did not
            converge, else 0. It returns the op that records the value. TensorFlow never frees this
            function, so it should not refer to a model.

    Returns:
        A function that returns its argument and the probe.
    """

    @trace_with_relaxed_shapes
    def monitor_adjoint(value: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        @tf.custom_gradient
        def add_probe(value: tf.Tensor) -> tuple[tuple[tf.Tensor, tf.Tensor], Callable]:
            def compute_gradient(upstream: tf.Tensor, failure: tf.Tensor) -> tf.Tensor:
                # Without the dependency, an eager backward pass prunes the update.
                with tf.control_dependencies([record_failure(failure)]):
                    return tf.identity(upstream)

            return _add_status_probe(value), compute_gradient

        return add_probe(value)

    return monitor_adjoint


def _add_status_probe(value: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return value, tf.zeros((), tf.float32)


@trace_with_relaxed_shapes
def _solve_forward(
    step: ChainStep, initial_state: tf.Tensor, criterion: StoppingCriterion, accelerate: bool
) -> FixedPointSolution:
    compute_next_state = functools.partial(step.compute_next_state, inference_only=True)
    return solve_fixed_point(compute_next_state, initial_state, criterion, accelerate)


@trace_with_relaxed_shapes
def _attach_adjoint(
    preactivation: tf.Tensor,
    status_probe: tf.Tensor,
    step: ChainStep,
    criterion: StoppingCriterion,
    accelerate: bool,
) -> tf.Tensor:
    """Return `preactivation`, with the solution of the adjoint equation as its gradient."""

    @tf.custom_gradient
    def apply_identity(preactivation: tf.Tensor, status_probe: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        def compute_gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            upstream = tf.ensure_shape(upstream, preactivation.shape)
            solution = _solve_adjoint(step, preactivation, upstream, criterion, accelerate)
            return solution.state, 1 - tf.cast(solution.converged, status_probe.dtype)

        return tf.identity(preactivation), compute_gradients

    return apply_identity(preactivation, status_probe)


def _solve_adjoint(
    step: ChainStep,
    preactivation: tf.Tensor,
    upstream: tf.Tensor,
    criterion: StoppingCriterion,
    accelerate: bool,
) -> FixedPointSolution:
    """Solve `V = upstream + activation'(preactivation) * sum_r P_r^T (beta * V) M_r^T`."""
    adjacency = require_unchunked(step.adjacency)
    # The stored size is an output of the forward call. To treat that as a constant, XLA would specialize on
    # the values of the weights, and compile again in each step.
    transposed_matrix = adjacency.matrix.transpose()._replace(num_rows=count_rows(upstream))
    derivative = None if step.activation == "none" else _differentiate_activation(step, preactivation)

    def compute_next_state(state: tf.Tensor) -> tf.Tensor:
        propagated = adjacency.propagate_adjoint(
            step.beta * state, step.block_kernels, transposed_matrix, inference_only=True
        )
        return upstream + (propagated if derivative is None else derivative * propagated)

    return solve_fixed_point(compute_next_state, upstream, criterion, accelerate)


def _differentiate_activation(step: ChainStep, preactivation: tf.Tensor) -> tf.Tensor:
    with tf.GradientTape() as tape:
        tape.watch(preactivation)
        state = step.apply_activation(preactivation)
    return tape.gradient(state, preactivation)
