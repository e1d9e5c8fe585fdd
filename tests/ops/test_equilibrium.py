"""The guarantees of the equilibrium, on random directed, relational and disconnected graphs."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.dense_references import compute_equilibrium, make_random_adjacency
from tfmarkov.constraints import ACTIVATION, TRANSITION
from tfmarkov.layers import MarkovEquilibrium
from tfmarkov.ops.edges import extract_edges
from tfmarkov.ops.equilibrium import solve_equilibrium
from tfmarkov.ops.fixed_point import StoppingCriterion

PROBLEMS = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 1000),
        "num_relations": st.sampled_from([None, 2]),
        "density": st.sampled_from([0.05, 0.3]),
        "weight_scale": st.sampled_from([1e-3, 1.0, 1e4]),
        "beta": st.sampled_from([0.3, 0.9]),
        "transition": st.sampled_from(TRANSITION.values),
        "activation": st.sampled_from(ACTIVATION.values),
    }
)
STOPPING_ARGUMENTS = st.sampled_from(
    [{"tolerance": 0.5}, {"tolerance": 1e-3}, {"tolerance": 1e-9}, {"depth": 2}]
)
HYPOTHESIS_SETTINGS = settings(max_examples=25, deadline=None, derandomize=True, database=None)


def build_problem(seed=0, num_relations=None, density=0.3, weight_scale=1.0, dtype="float64", **arguments):
    """Return a layer with random weights, its input, the dense adjacency and the prepared adjacency."""
    rng = np.random.default_rng(seed)
    a = make_random_adjacency(seed, 8, num_relations, density) * 10.0 ** rng.uniform(-2, 2, (8, 8))
    a = a.astype(dtype)
    x = rng.normal(size=(8, 3)).astype(dtype)
    layer = MarkovEquilibrium(dtype=dtype, **arguments)
    layer.build([x.shape, a.shape])
    for weight in layer.trainable_weights:
        weight.assign(weight_scale * rng.normal(size=weight.shape))
    return layer, tf.constant(x), a, layer.prepare_adjacency(extract_edges(a, dtype))


@pytest.mark.slow
@HYPOTHESIS_SETTINGS
@given(PROBLEMS, st.booleans(), st.booleans())
def test_step_contracts_by_beta(problem, self_loops, learn_beta):
    layer, x, _, prepared = build_problem(**problem, self_loops=self_loops, learn_beta=learn_beta)
    step = layer.build_step(x, prepared.adjacency)
    first, second = tf.constant(np.random.default_rng(0).normal(0, 5, (2, 8, 3)))

    def compute_norm(state):
        return np.max(np.abs(state).sum(axis=1) / prepared.norm_weights)

    distance = compute_norm(step.compute_next_state(first) - step.compute_next_state(second))
    assert distance <= problem["beta"] * compute_norm(first - second) * (1 + 1e-9)


@pytest.mark.slow
@HYPOTHESIS_SETTINGS
@given(PROBLEMS, st.booleans())
def test_solution_does_not_depend_on_initial_state(problem, accelerate):
    layer, x, a, prepared = build_problem(**problem)
    step = layer.build_step(x, prepared.adjacency)
    criterion = StoppingCriterion(*tf.constant([problem["beta"], 1e-10, 2000], tf.float64))
    for initial_state in (x, 100 - 50 * x):
        state, solution = solve_equilibrium(step, initial_state, criterion, accelerate)
        assert solution.converged
        np.testing.assert_allclose(state, compute_equilibrium(layer, x.numpy(), a), atol=1e-7)


@pytest.mark.slow
@HYPOTHESIS_SETTINGS
@given(PROBLEMS, STOPPING_ARGUMENTS)
def test_error_is_within_reported_bound(problem, arguments):
    layer, x, a, prepared = build_problem(**problem, **arguments, dtype="float32")
    result = layer.compute_equilibrium(x, prepared)
    error = np.abs(result.state - compute_equilibrium(layer, x.numpy(), a)).sum(axis=1).max()
    assert error <= result.status.error_bound < np.inf


@pytest.mark.slow
@settings(HYPOTHESIS_SETTINGS, max_examples=12)
@given(PROBLEMS)
def test_gradients_match_finite_differences(problem):
    layer, x, a, _ = build_problem(**problem, tolerance=1e-13, max_iterations=5000, learn_beta=True)
    edges = tf.sparse.from_dense(a)
    features = tf.Variable(x)
    edge_weights = tf.Variable(edges.values)
    variables = [features, edge_weights, *(weight.value for weight in layer.trainable_weights)]
    rng = np.random.default_rng(0)
    output_weights = rng.normal(size=x.shape)

    def compute_loss():
        output = layer([features.read_value(), edges.with_values(edge_weights.read_value())])
        return tf.reduce_sum(output_weights * output)

    with tf.GradientTape() as tape:
        loss = compute_loss()
    for variable, gradient in zip(variables, tape.gradient(loss, variables), strict=True):
        direction = rng.normal(size=variable.shape) * variable.numpy()
        variable.assign_add(1e-6 * direction)
        upper_loss = compute_loss()
        variable.assign_sub(2e-6 * direction)
        numeric = float(upper_loss - compute_loss()) / 2e-6
        variable.assign_add(1e-6 * direction)
        analytic = np.sum(tf.convert_to_tensor(gradient) * direction)
        assert analytic == pytest.approx(numeric, rel=1e-4, abs=1e-6)


def test_depth_takes_exactly_that_many_steps():
    layer, x, _, prepared = build_problem(depth=3, activation="tanh")
    step = layer.build_step(x, prepared.adjacency)
    expected = x
    for _ in range(3):
        expected = step.compute_next_state(expected)
    result = layer.compute_equilibrium(x, prepared)
    np.testing.assert_allclose(result.state, expected)
    assert result.status.iterations == 3


@pytest.mark.parametrize(
    ("a", "max_ratio"),
    [(np.eye(40, k=1) + np.eye(40, k=-1), 0.3), (np.roll(9 * np.eye(40), 1, 0), 1.2)],
    ids=["undirected-path", "directed-cycle"],
)
def test_iterations_with_acceleration_relative_to_plain_steps(a, max_ratio):
    layer = MarkovEquilibrium(beta=0.99, transition="identity", max_iterations=5000)
    layer.build([(40, 2), (40, 40)])
    x = tf.eye(40, 2)
    step = layer.build_step(x, layer.prepare_adjacency(extract_edges(a, "float32")).adjacency)
    criterion = StoppingCriterion(*tf.constant([0.99, 1e-3, 5000]))
    _, plain = solve_equilibrium(step, x, criterion, accelerate=False)
    _, accelerated = solve_equilibrium(step, x, criterion, accelerate=True)
    assert plain.converged
    assert accelerated.converged
    assert accelerated.iterations / plain.iterations < max_ratio


@pytest.mark.parametrize(("depth", "expected"), [(5, True), (None, False)])
def test_gradient_stores_iterations_only_with_a_fixed_depth(depth, expected):
    """A differentiated loop pushes the tensors of each iteration to a TensorList."""
    layer, x, _, prepared = build_problem(activation="tanh", depth=depth)

    @tf.function
    def compute_gradients():
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(layer.compute_output(x, prepared, training=True))
        return tape.gradient(loss, layer.trainable_weights)

    graph_def = compute_gradients.get_concrete_function().graph.as_graph_def()
    assert ("TensorListPushBack" in str(graph_def)) == expected
