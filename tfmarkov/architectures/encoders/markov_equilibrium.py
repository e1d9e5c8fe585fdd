"""The encoders of `EquilibriumNetwork`, one for each layout."""

import contextlib
import math
from collections.abc import Iterator
from typing import cast, override

import tensorflow as tf

from tfmarkov.architectures.encoders.batch import EncoderOutput, GraphBatch, Mode
from tfmarkov.architectures.encoders.components import Linear, VariableRateDropout
from tfmarkov.architectures.encoders.network import NetworkEncoder
from tfmarkov.architectures.markov_equilibrium import EquilibriumNetwork
from tfmarkov.constraints import MAX_ITERATIONS
from tfmarkov.layers import GCNConv, MarkovEquilibrium, RGCNConv
from tfmarkov.layers.markov_equilibrium import EquilibriumAdjacency
from tfmarkov.layers.solver_metrics import SolverMetrics
from tfmarkov.ops.edges import EdgeList

# In 30 / (1 - beta) steps, a contraction reduces the error by exp(-30), which is below float32 precision.
SUFFICIENT_LOG_REDUCTION = 30


class EquilibriumEncoder(NetworkEncoder[EquilibriumNetwork]):
    """What the layouts share. A subclass creates its equilibria with `add_equilibrium`."""

    diagnostic_names = ("iterations", "residual", "error_bound", "unconverged_solves")

    @override
    def add_layers(self, output_dim: int) -> int:
        self.solver_metrics = SolverMetrics()  # shared, so that the logs cover all equilibria
        self.node_dropout = VariableRateDropout(self.config.node_dropout, "node_dropout")
        self.equilibria: list[MarkovEquilibrium] = []
        self.add_layout_layers(output_dim)
        return self.config.width

    def add_layout_layers(self, output_dim: int) -> None:
        """Create the layers of this layout."""
        raise NotImplementedError

    def add_equilibrium(self, channels: int, name: str, self_loops: bool = True) -> None:
        """Append a built `MarkovEquilibrium` with `channels` channels to `equilibria`."""
        config = self.config
        layer = MarkovEquilibrium(
            depth=config.depth,
            beta=config.beta,
            activation=config.activation,
            floor=config.floor,
            transition=config.transition,
            learn_beta=config.learn_beta,
            tolerance=config.tolerance,
            training_tolerance=config.training_tolerance,
            max_iterations=config.max_iterations,
            self_loops=self_loops,
            solver_metrics=self.solver_metrics,
            dtype="float32",
            name=name,
        )
        self.build_graph_layer(layer, channels)
        self.equilibria.append(layer)

    def solve_equilibrium(
        self, index: int, x: tf.Tensor, batch: GraphBatch, mode: Mode
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the equilibrium of layer `index` for the input `x`, and whether its solve converged."""
        result = self.equilibria[index].compute_equilibrium(
            x, _get_adjacency(batch), training=mode.training, inference_only=mode.inference_only
        )
        return result.state, result.status.converged

    @override
    def prepare_full_adjacency(
        self, edges: EdgeList, normalized_edges: EdgeList, chunked: bool, constant_degrees: bool
    ) -> EquilibriumAdjacency:
        return self.equilibria[0].prepare_adjacency(edges, chunked=chunked, constant_degrees=constant_degrees)

    @override
    def compute_transition_matrices(self) -> list[tf.Tensor]:
        matrices = (layer.compute_transition_matrices() for layer in self.equilibria)
        return [matrix for matrix in matrices if matrix is not None]

    @override
    def use_training_tolerance(self) -> contextlib.AbstractContextManager[None]:
        tolerance = max(self._get_hyperparameter("tolerance"), self._get_hyperparameter("training_tolerance"))
        return self._override_hyperparameter("tolerance", tolerance)

    @override
    def lift_iteration_limit(self) -> contextlib.AbstractContextManager[None]:
        sufficient = math.ceil(SUFFICIENT_LOG_REDUCTION / (1 - self._get_hyperparameter("beta")))
        limit = max(self._get_hyperparameter("max_iterations"), min(sufficient, MAX_ITERATIONS.high))
        return self._override_hyperparameter("max_iterations", limit)

    def _get_hyperparameter(self, name: str) -> float:
        return getattr(self.equilibria[0], name)

    @contextlib.contextmanager
    def _override_hyperparameter(self, name: str, value: float) -> Iterator[None]:
        original = self._get_hyperparameter(name)
        try:
            for layer in self.equilibria:
                setattr(layer, name, value)
            yield
        finally:
            for layer in self.equilibria:
                setattr(layer, name, original)


class ScoresEncoder(EquilibriumEncoder):
    """An MLP computes each node's outputs, and the equilibrium propagates them, as in APPNP."""

    output_layer: Linear

    @override
    def add_layout_layers(self, output_dim: int) -> None:
        self.add_equilibrium(output_dim, "equilibrium")
        self.output_layer = Linear(self.config.width, output_dim, "output")

    @override
    def propagate_states(self, states: tf.Tensor, batch: GraphBatch, mode: Mode) -> EncoderOutput:
        states = self.dropout.drop_entries(tf.nn.relu(states + self.bias), mode.training)
        outputs = self.node_dropout.drop_rows(self.output_layer.compute_output(states), mode.training)
        outputs, converged = self.solve_equilibrium(0, outputs, batch, mode)
        return EncoderOutput(outputs, outputs, converged)


class StatesEncoder(EquilibriumEncoder):
    """The equilibrium lies between the two layers of a GCN or R-GCN, to which `beta=0` reduces it."""

    output_layer: GCNConv | RGCNConv

    @override
    def add_layout_layers(self, output_dim: int) -> None:
        self.add_equilibrium(self.config.width, "equilibrium")
        self.output_layer = self.make_convolution(output_dim, "output")
        self.pruned_widths = (self.get_product_width(output_dim),)

    @override
    def propagate_states(self, states: tf.Tensor, batch: GraphBatch, mode: Mode) -> EncoderOutput:
        states = self.node_dropout.drop_rows(states, mode.training)
        if not self.num_relations:
            states = _get_adjacency(batch).adjacency.propagate(states, inference_only=mode.inference_only)
        states, converged = self.solve_equilibrium(0, states, batch, mode)
        if self.config.unit_states:
            states = _normalize_rms(states, epsilon=1e-20)
        states = tf.nn.relu(states + self.bias)
        outputs = self.apply_convolution(self.output_layer, states, batch.pruned_adjacencies[0], mode)
        return EncoderOutput(states, outputs, converged)


class BlocksEncoder(EquilibriumEncoder):
    """Residual blocks. Each applies an MLP to a node's state and its neighbors' equilibrium, concatenated."""

    output_layer: Linear | GCNConv | RGCNConv

    @override
    def add_layout_layers(self, output_dim: int) -> None:
        width = self.config.width
        self.hidden_layers: list[Linear] = []
        self.projections: list[Linear] = []
        for index in range(self.config.blocks):
            self.add_equilibrium(width, f"block_{index}_equilibrium", self_loops=False)
            self.hidden_layers.append(Linear(2 * width, width, f"block_{index}_hidden"))
            self.projections.append(Linear(width, width, f"block_{index}_projection"))
        if self.num_relations:
            self.output_layer = self.make_convolution(output_dim, "output")
            self.pruned_widths = (self.get_product_width(output_dim),)
        else:
            self.output_layer = Linear(width, output_dim, "output")

    @override
    def propagate_states(self, states: tf.Tensor, batch: GraphBatch, mode: Mode) -> EncoderOutput:
        adjacency = _get_adjacency(batch).adjacency
        states = self.node_dropout.drop_rows(states, mode.training)
        states = self.dropout.drop_entries(tf.nn.relu(states + self.bias), mode.training)
        converged = []
        for index, layer in enumerate(self.equilibria):
            normalized = _normalize_rms(states)
            equilibrium, block_converged = self.solve_equilibrium(index, normalized, batch, mode)
            converged.append(block_converged)
            kernels = adjacency.gather_kernels(layer.compute_transition_matrices())
            neighbors = adjacency.propagate(equilibrium, kernels, inference_only=mode.inference_only)
            hidden = tf.nn.relu(
                self.hidden_layers[index].compute_output(tf.concat([normalized, neighbors], axis=1))
            )
            states = states + self.projections[index].compute_output(
                self.dropout.drop_entries(hidden, mode.training)
            )
        states = _normalize_rms(states)
        if isinstance(self.output_layer, Linear):
            outputs = self.output_layer.compute_output(self.dropout.drop_entries(states, mode.training))
        else:
            outputs = self.apply_convolution(self.output_layer, states, batch.pruned_adjacencies[0], mode)
        return EncoderOutput(states, outputs, tf.reduce_all(converged))


ENCODER_BY_LAYOUT: dict[str, type[EquilibriumEncoder]] = {
    "scores": ScoresEncoder,
    "states": StatesEncoder,
    "blocks": BlocksEncoder,
}


def _get_adjacency(batch: GraphBatch) -> EquilibriumAdjacency:
    return cast(EquilibriumAdjacency, batch.full_adjacency)


def _normalize_rms(states: tf.Tensor, epsilon: float = 1e-6) -> tf.Tensor:
    """Scale each row of `states` to a root mean square of 1."""
    return states * tf.math.rsqrt(tf.reduce_mean(tf.square(states), axis=1, keepdims=True) + epsilon)
