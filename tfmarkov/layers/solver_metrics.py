"""The Keras metrics that report on equilibrium solves."""

import functools
from typing import NamedTuple

import keras
import tensorflow as tf

from tfmarkov.layers.base import Layer
from tfmarkov.ops.equilibrium import make_adjoint_monitor


class SolverStatus(NamedTuple):
    """The status of one forward solve. All attributes are scalars.

    Attributes:
        converged: Whether the solve reached its tolerance. False for NaN; true with a fixed `depth`.
        iterations: Number of steps, as a float.
        residual: The relative L2 residual.
        error_bound: An upper bound on the L1 distance of any node's state from its equilibrium.
    """

    converged: tf.Tensor
    iterations: tf.Tensor
    residual: tf.Tensor
    error_bound: tf.Tensor


class SolverMetrics(Layer):
    """The metrics of one or more `MarkovEquilibrium` layers.

    Attributes:
        iterations: The mean of `SolverStatus.iterations`.
        residual: The mean of `SolverStatus.residual`.
        error_bound: The mean of `SolverStatus.error_bound`.
        unconverged_solves: The number of forward and adjoint solves that missed their tolerance.
        adjoint_monitor: The argument of `solve_equilibrium` that counts the adjoint solves.
    """

    def __init__(self) -> None:
        super().__init__(name="solver_metrics", dtype="float32")
        self.iterations = keras.metrics.Mean(name="iterations")
        self.residual = keras.metrics.Mean(name="residual")
        self.error_bound = keras.metrics.Mean(name="error_bound")
        self.unconverged_solves = keras.metrics.Sum(name="unconverged_solves")
        self.adjoint_monitor = make_adjoint_monitor(functools.partial(_add_to_sum, self.unconverged_solves))
        self.built = True

    def record_status(self, status: SolverStatus) -> None:
        """Update the metrics with the status of a forward solve."""
        self.iterations.update_state(status.iterations)
        self.residual.update_state(status.residual)
        self.error_bound.update_state(status.error_bound)
        # Not `logical_not`: TensorFlow rewrites `not (a <= b)` to `a > b`, which is false for NaN.
        self.unconverged_solves.update_state(1 - tf.cast(status.converged, tf.float32))


def _add_to_sum(metric: keras.metrics.Sum, value: tf.Tensor) -> tf.Operation:
    """Do what `metric.update_state(value)` does, and return the op, which that method does not."""
    return metric.total.value.assign_add(tf.cast(value, metric.dtype), read_value=False)
