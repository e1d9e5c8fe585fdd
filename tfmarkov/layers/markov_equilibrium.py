"""A Markov chain that is solved to its equilibrium, and therefore has no depth."""

import functools
import math
from typing import NamedTuple, Unpack

import keras
import tensorflow as tf

from tfmarkov.constraints import MAX_ITERATIONS, TOLERANCE, TRANSITION
from tfmarkov.layers.base import Hyperparameter, register_serializable
from tfmarkov.layers.markov_process import POSITIVE_DEPTH, MarkovProcess, MarkovProcessArguments
from tfmarkov.layers.solver_metrics import SolverMetrics, SolverStatus
from tfmarkov.ops.adjacency import PreparedAdjacency
from tfmarkov.ops.chain import ChainStep, iterate_function
from tfmarkov.ops.devices import promote_solver_kernels
from tfmarkov.ops.edges import EdgeList, add_inverse_and_self_relations, count_relations
from tfmarkov.ops.equilibrium import solve_equilibrium
from tfmarkov.ops.fixed_point import StoppingCriterion, get_min_residual
from tfmarkov.ops.normalization import normalize_across_relations, normalize_symmetric
from tfmarkov.ops.sparse import SIMD_WIDTH, SparseMatrix

NOT_CONVERGED_MESSAGE = (
    "The equilibrium solver did not reach `tolerance`. Increase `max_iterations` or decrease `beta`, and "
    "check the inputs and weights for NaN."
)


class EquilibriumAdjacency(NamedTuple):
    """A prepared graph `P`, with the norm `max_i |Z_i|_1 / w_i` in which a step contracts.

    Attributes:
        adjacency: The matrices `P_r`.
        norm_weights: The positive weights `w`, of shape `(N,)`.
        operator_norm: The smallest scalar `c` with `sum_r P_r w <= c * w`.
    """

    adjacency: PreparedAdjacency
    norm_weights: tf.Tensor
    operator_norm: tf.Tensor


class EquilibriumResult(NamedTuple):
    """The result of `MarkovEquilibrium.compute_equilibrium`.

    Attributes:
        state: The equilibrium, of shape `(N, output_channels)`.
        status: The status of the solve.
    """

    state: tf.Tensor
    status: SolverStatus


@register_serializable
class MarkovEquilibrium(MarkovProcess[EquilibriumAdjacency]):
    """The unique `Z` with `Z = activation(beta * sum_r P_r Z M_r + (1 - beta) H)`, where `H` is the input.

    The step is a contraction with rate `beta` for any weights, so the solver cannot diverge. Gradients are
    computed by implicit differentiation. The layer logs the metrics `iterations`, `residual`,
    `error_bound` and `unconverged_solves`.

    `beta`, `floor`, both tolerances, `max_iterations` and an integer `depth` can be reassigned at any time,
    without retracing.

    Args:
        units: If given, the input is first projected to this many channels.
        beta: The damping factor, below 1. The teleport probability is `1 - beta`.
        transition: The form of `M`: `"stochastic"` (each row is a softmax), `"signed"` (each row of `|M|`
            sums to at most 1) or `"identity"`.
        activation: `"positive_relu"`, `"relu"`, `"tanh"` or `None`.
        self_loops: Whether `P` includes self-loops. Without them, `P` averages a node's neighbors.
        learn_beta: Whether to learn a damping factor below `beta` for each channel.
        tolerance: The relative error at which a solve stops when `training=False`.
        training_tolerance: The relative error at which a solve stops when `training=True`.
        max_iterations: The maximum number of steps of one solve.
        depth: If given, the layer takes exactly this many steps from `Z = H` instead of solving.
        solver_metrics: The `SolverMetrics` to update. Layers that share one log their joint statistics;
            otherwise Keras logs those of the last layer. It is not part of the config.
        floor: The lower bound of `"positive_relu"`.
        num_relations: R. Required only if the first dimension of `a` is unknown.
        normalize: Whether to normalize an `a` of shape `(N, N)`. Pass `False` if Spektral's `GCNFilter` has
            normalized it.

    Input shape:
        `[x, a]` or `[x, a, i]`. `x` has shape `(N, channels)`. `a` is sparse, of shape `(N, N)` or
        `(R, N, N)`. The graph indices `i` do not affect the output.

    Output shape:
        `(N, units or channels)`.

    Raises:
        InputError: If an argument or an input shape is invalid.
        tf.errors.InvalidArgumentError: If a solve with `training=False` does not reach `tolerance`. With
            `training=True`, such a solve is only counted in `unconverged_solves`.
    """

    config_keys = (
        *MarkovProcess.config_keys,
        "tolerance",
        "training_tolerance",
        "max_iterations",
        "transition",
        "self_loops",
        "learn_beta",
    )
    hyperparameter_names = ("depth", "beta", "floor", "tolerance", "training_tolerance", "max_iterations")
    format_1_variable_names = (
        "projection",
        "transitions",
        "beta_logits",
        "depth",
        "beta",
        "floor",
        "tolerance",
        "training_tolerance",
        "max_iterations",
    )

    depth = Hyperparameter(POSITIVE_DEPTH, optional=True)
    tolerance = Hyperparameter(TOLERANCE)
    training_tolerance = Hyperparameter(TOLERANCE)
    max_iterations = Hyperparameter(MAX_ITERATIONS)

    def __init__(
        self,
        units: int | None = None,
        *,
        beta: float = 0.85,
        transition: str = "stochastic",
        activation: str | None = None,
        self_loops: bool = True,
        learn_beta: bool = False,
        tolerance: float = 1e-3,
        training_tolerance: float = 0.1,
        max_iterations: int = 1000,
        depth: int | None = None,
        solver_metrics: SolverMetrics | None = None,
        **kwargs: Unpack[MarkovProcessArguments],
    ) -> None:
        super().__init__(units, depth=depth, beta=beta, activation=activation, **kwargs)
        self.transition = TRANSITION.validate_value("transition", transition)
        self.self_loops = self_loops
        self.learn_beta = learn_beta
        self.tolerance = tolerance
        self.training_tolerance = training_tolerance
        self.max_iterations = max_iterations
        self.solver_metrics = SolverMetrics() if solver_metrics is None else solver_metrics

    @property
    def num_kernels(self) -> int | None:
        """Number of relations that have their own `M`, or `None` if all edges share one."""
        if not self.num_relations or self.transition == "identity":
            return None
        return count_relations(self.num_relations, self_loops=self.self_loops)

    def prepare_adjacency(
        self, edges: EdgeList, *, chunked: bool = False, constant_degrees: bool = False
    ) -> EquilibriumAdjacency:
        """Normalize and prepare a graph. See `GraphLayer.prepare_adjacency`."""
        edges, norm_weights = self._normalize_edges(edges, constant_degrees)
        weighted_edges = edges._replace(weight=edges.weight * tf.gather(norm_weights, edges.source))
        operator_norm = tf.reduce_max(weighted_edges.compute_in_degrees() / norm_weights)
        return EquilibriumAdjacency(self._build_adjacency(edges, chunked), norm_weights, operator_norm)

    def compute_transition_matrices(self) -> tf.Tensor | None:
        """Return `M`, of shape `(p, p)` or `(num_kernels, p, p)`. Return `None` for the identity."""
        if self.transition == "identity":
            return None
        transitions = tf.convert_to_tensor(self.transitions)
        if self.transition == "stochastic":
            return tf.nn.softmax(transitions)
        return transitions / tf.maximum(tf.reduce_sum(tf.abs(transitions), axis=-1, keepdims=True), 1)

    def build_step(self, h: tf.Tensor, adjacency: PreparedAdjacency) -> ChainStep:
        """Return the step whose fixed point is the output for the projected input `h`."""
        beta = self.read_hyperparameter("beta")
        if self.learn_beta:
            # One channel gets a scalar: broadcasting a traced vector would make the state's width unknown.
            beta *= tf.squeeze(tf.sigmoid(self.beta_logits))
        block_kernels = promote_solver_kernels(adjacency.gather_kernels(self.compute_transition_matrices()))
        floor = self.read_hyperparameter("floor")
        return ChainStep(adjacency, block_kernels, beta, (1 - beta) * h, floor, self.activation)

    def compute_output(
        self,
        x: tf.Tensor | SparseMatrix,
        adjacency: EquilibriumAdjacency,
        *,
        graph_index: tf.Tensor | None = None,
        training: bool = False,
        inference_only: bool = False,
    ) -> tf.Tensor:
        """Return the equilibrium. See `GraphLayer.compute_output`.

        Raises:
            tf.errors.InvalidArgumentError: If `training` is false and the solve does not converge.
        """
        result = self.compute_equilibrium(x, adjacency, training=training, inference_only=inference_only)
        if not training:
            message = f"Layer {self.name!r}: {NOT_CONVERGED_MESSAGE}"
            tf.debugging.Assert(result.status.converged, [message])
        return result.state

    def compute_equilibrium(
        self,
        x: tf.Tensor | SparseMatrix,
        adjacency: EquilibriumAdjacency,
        *,
        training: bool = False,
        inference_only: bool = False,
    ) -> EquilibriumResult:
        """Solve for the equilibrium. A solve that does not converge is reported, and raises no error.

        Args:
            x: Node features in the variable dtype, of shape `(N, channels)`.
            adjacency: The result of `prepare_adjacency`.
            training: Whether to stop at `training_tolerance` instead of `tolerance`.
            inference_only: Whether to omit the implicit gradient and the metric updates.

        Returns:
            The state and the status of the solve.
        """
        h = self._project_features(x, inference_only)
        step = self.build_step(h, adjacency.adjacency)
        contraction_rate = tf.reduce_max(step.beta)
        padding = SIMD_WIDTH - self.output_channels
        if padding > 0 and self.activation != "positive_relu":
            # Pad once here. Otherwise the sparse product would pad the state in each iteration.
            step = step.pad_channels(padding)
            h = tf.pad(h, [[0, 0], [0, padding]])

        if self.depth is None:
            tolerance = self.read_hyperparameter("training_tolerance" if training else "tolerance")
            criterion = StoppingCriterion(
                contraction_rate, tolerance, self.read_hyperparameter("max_iterations")
            )
            # Signed and relational steps have complex spectra, for which acceleration does not help.
            accelerate = self.transition != "signed" and not self.num_kernels
            state, solution = solve_equilibrium(
                step,
                h,
                criterion,
                accelerate,
                inference_only=inference_only,
                adjoint_monitor=self.solver_metrics.adjoint_monitor,
            )
            previous_state = solution.state
            iterations = solution.iterations
            converged = solution.converged
        else:
            compute_next_state = functools.partial(step.compute_next_state, inference_only=inference_only)
            iterations = self.read_hyperparameter("depth")
            previous_state = iterate_function(compute_next_state, h, iterations - 1)
            state = compute_next_state(previous_state)
            converged = tf.constant(True)

        residual, error_bound = _estimate_errors(state, previous_state, adjacency, contraction_rate)
        status = SolverStatus(converged, iterations, residual, error_bound)
        if not inference_only:
            self.solver_metrics.record_status(status)
        return EquilibriumResult(state[:, : self.output_channels], status)

    def _create_weights(self) -> None:
        super()._create_weights()
        width = self.output_channels
        if self.transition == "stochastic":
            # The softmax then keeps about 98% of each channel's mass in that channel.
            self._add_transitions(diagonal=math.log(50 * width), noise_limit=0.01)
        elif self.transition == "signed":
            self._add_transitions(diagonal=0.5, noise_limit=0.5 / width)
        if self.learn_beta:
            self.beta_logits = self.add_weight(
                name="beta_logits", shape=(width,), initializer=keras.initializers.Constant(2.0)
            )

    def _normalize_edges(self, edges: EdgeList, constant_degrees: bool) -> tuple[EdgeList, tf.Tensor]:
        """Return the edges of `P` and the norm weights `w`."""
        if self.num_relations:
            edges = add_inverse_and_self_relations(edges, self.num_relations, self_loops=self.self_loops)
        elif not self.normalize:
            # `GCNFilter` leaves 1 / degree on the diagonal.
            diagonal = edges.filter_by_mask(edges.source == edges.target).compute_in_degrees()
            return edges, tf.math.rsqrt(tf.where(diagonal > 0, diagonal, tf.ones_like(diagonal)))
        elif self.self_loops:
            return normalize_symmetric(edges, constant_degrees=constant_degrees)
        edges = normalize_across_relations(edges, constant_degrees=constant_degrees)
        return edges, tf.ones([edges.num_targets], edges.weight.dtype)


def _estimate_errors(
    state: tf.Tensor, previous_state: tf.Tensor, adjacency: EquilibriumAdjacency, contraction_rate: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the relative residual and the error bound of `state`, one step after `previous_state`."""
    state = tf.stop_gradient(state)
    change = state - tf.stop_gradient(previous_state)
    residual = tf.sqrt(tf.math.divide_no_nan(tf.nn.l2_loss(change), tf.nn.l2_loss(state)))
    node_changes = tf.reduce_sum(tf.abs(change) + get_min_residual(state.dtype) * tf.abs(state), axis=1)
    change_norm = tf.reduce_max(node_changes / adjacency.norm_weights)
    # The margin is 0, and the bound infinite, if an unnormalized graph does not contract in this norm.
    contraction_margin = tf.nn.relu(1 - contraction_rate * adjacency.operator_norm)
    error_bound = tf.reduce_max(adjacency.norm_weights) * change_norm / contraction_margin
    return residual, tf.stop_gradient(error_bound)
