"""Fixed-point iteration of a contraction, with optional Chebyshev acceleration."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfmarkov.ops.tracing import get_relaxed_shape


class StoppingCriterion(NamedTuple):
    """Stop when `|f(z) - z| <= tolerance * (1 - contraction_rate) * |f(z)|` in the L2 norm.

    All attributes are scalars of the state's dtype.

    Attributes:
        contraction_rate: The Lipschitz constant of `f`, below 1.
        tolerance: The relative error to reach.
        max_iterations: The maximum number of evaluations of `f`.
    """

    contraction_rate: tf.Tensor
    tolerance: tf.Tensor
    max_iterations: tf.Tensor


class FixedPointSolution(NamedTuple):
    """The result of `solve_fixed_point`.

    Attributes:
        state: The last iterate.
        iterations: Number of evaluations of the function, as a float.
        residual: The relative L2 residual of the last evaluation.
        converged: Whether the residual met the criterion. False if it is NaN.
    """

    state: tf.Tensor
    iterations: tf.Tensor
    residual: tf.Tensor
    converged: tf.Tensor


class _Iterate(NamedTuple):
    """The loop variables of plain iteration."""

    iterations: tf.Tensor
    residual: tf.Tensor
    output: tf.Tensor


class _ChebyshevMemory(NamedTuple):
    """The additional loop variables of Chebyshev iteration."""

    last_input: tf.Tensor
    second_last_input: tf.Tensor
    extrapolation_weight: tf.Tensor
    max_change: tf.Tensor  # what plain iteration guarantees; negative once acceleration is disabled


def get_min_residual(dtype: tf.DType) -> float:
    """Return the smallest relative residual that rounding in `dtype` lets a solver reach."""
    return 8 * float(np.finfo(dtype.as_numpy_dtype).eps)


def solve_fixed_point(
    function: Callable[[tf.Tensor], tf.Tensor],
    initial_state: tf.Tensor,
    criterion: StoppingCriterion,
    accelerate: bool,
) -> FixedPointSolution:
    """Iterate a contraction to its fixed point.

    Args:
        function: The contraction, which maps a state to a state of the same shape.
        initial_state: The first iterate.
        criterion: When to stop. The residual limit is at least `get_min_residual`.
        accelerate: Whether to use Chebyshev acceleration, which is optimal for a real spectrum and can
            diverge for a complex one. It is disabled for the remaining iterations as soon as the
            residual exceeds twice what plain iteration guarantees.

    Returns:
        The solution. Callers must check `converged`: failure to converge raises no error.
    """
    dtype = initial_state.dtype
    rate = criterion.contraction_rate
    max_residual = tf.maximum(criterion.tolerance * (1 - rate), get_min_residual(dtype))
    zero = tf.zeros((), dtype)
    one = tf.ones((), dtype)

    def evaluate_function(state: tf.Tensor, iterations: tf.Tensor) -> tuple[_Iterate, tf.Tensor]:
        """Return the iterate that follows `state`, and the absolute change."""
        output = function(state)
        change = tf.sqrt(tf.nn.l2_loss(output - state))
        residual = tf.where(change == 0, zero, change / tf.sqrt(tf.nn.l2_loss(output)))
        return _Iterate(iterations, residual, output), change

    def should_continue(iterate: _Iterate, *_: _ChebyshevMemory) -> tf.Tensor:
        return tf.logical_and(iterate.residual > max_residual, iterate.iterations < criterion.max_iterations)

    def take_plain_step(iterate: _Iterate) -> tuple[_Iterate]:
        next_iterate, _ = evaluate_function(iterate.output, iterate.iterations + 1)
        return (next_iterate,)

    def take_chebyshev_step(iterate: _Iterate, memory: _ChebyshevMemory) -> tuple[_Iterate, _ChebyshevMemory]:
        origin = memory.second_last_input
        state = origin + memory.extrapolation_weight * (iterate.output - origin)
        next_iterate, change = evaluate_function(state, iterate.iterations + 1)
        max_change = tf.where(change <= memory.max_change, memory.max_change * rate, -one)
        last_weight = tf.where(iterate.iterations == 1, 2 * one, memory.extrapolation_weight)
        weight = tf.where(max_change < 0, one, 1 / (1 - rate**2 * last_weight / 4))
        return next_iterate, _ChebyshevMemory(state, memory.last_input, weight, max_change)

    first_iterate, first_change = evaluate_function(initial_state, one)
    loop_variables: list[_Iterate | _ChebyshevMemory] = [first_iterate]
    if accelerate:
        # The factor 2 tolerates the oscillation of a spectrum that is nearly real.
        loop_variables.append(_ChebyshevMemory(initial_state, initial_state, one, 2 * first_change))
    last_iterate, *_ = tf.while_loop(
        should_continue,
        take_chebyshev_step if accelerate else take_plain_step,
        tuple(loop_variables),
        shape_invariants=tf.nest.map_structure(get_relaxed_shape, tuple(loop_variables)),
    )
    # A NaN residual also ends the loop, and fails this comparison.
    converged = last_iterate.residual <= max_residual
    return FixedPointSolution(last_iterate.output, last_iterate.iterations, last_iterate.residual, converged)
