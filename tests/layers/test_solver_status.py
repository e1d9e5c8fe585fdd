"""How `MarkovEquilibrium` reports a solve that does not converge."""

import keras
import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf

from tests.dense_references import make_random_adjacency
from tests.layers.cases import call_layer
from tfmarkov.layers import MarkovEquilibrium, make_dataset
from tfmarkov.ops.edges import extract_edges

X = np.random.default_rng(0).normal(size=(9, 4)).astype(np.float32)
A = make_random_adjacency()


def build_model(**arguments):
    inputs = [keras.Input((4,)), keras.Input((None,), sparse=True)]
    model = keras.Model(inputs, MarkovEquilibrium(2, **arguments)(inputs))
    model.compile("sgd", "mse")
    return model


@pytest.mark.parametrize("inference_only", [False, True])
@pytest.mark.parametrize(
    ("arguments", "scale", "expected"),
    [({}, 1, True), ({"depth": 1}, 1, True), ({"max_iterations": 2}, 1, False), ({}, np.nan, False)],
)
def test_compute_equilibrium_reports_convergence(arguments, scale, expected, inference_only):
    layer = MarkovEquilibrium(**arguments)
    layer.build([X.shape, A.shape])
    adjacency = layer.prepare_adjacency(extract_edges(A, "float32"))
    result = layer.compute_equilibrium(tf.constant(scale * X), adjacency, inference_only=inference_only)
    assert bool(result.status.converged) == expected
    assert layer.solver_metrics.unconverged_solves.result() == int(not expected and not inference_only)


@pytest.mark.parametrize(("max_iterations", "scale"), [(2, 1), (1000, np.nan)])
def test_unconverged_prediction_raises_invalid_argument_error(max_iterations, scale):
    dataset = make_dataset(sp.csr_array(A), scale * X)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"`max_iterations`.*`beta`"):
        build_model(max_iterations=max_iterations).predict(dataset, verbose=0)


@pytest.mark.slow
@pytest.mark.parametrize("is_traced", [False, True])
def test_unconverged_adjoint_solve_is_counted(is_traced):
    layer = MarkovEquilibrium(max_iterations=2, training_tolerance=1e-6)
    layer.build([X.shape, A.shape])
    a = tf.sparse.from_dense(A)
    x = tf.zeros_like(X)  # the forward solve starts at its fixed point

    def count_unconverged_solves():
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = tf.reduce_sum(X * call_layer(layer, x, a, training=True))
        forward_count = layer.solver_metrics.unconverged_solves.result()
        return forward_count, tape.gradient(loss, x), layer.solver_metrics.unconverged_solves.result()

    forward_count, _, total_count = (
        tf.function(count_unconverged_solves) if is_traced else count_unconverged_solves
    )()
    assert forward_count == 0
    assert total_count == 1


@pytest.mark.slow
def test_fit_counts_unconverged_solves_and_continues():
    model = build_model(max_iterations=2, training_tolerance=1e-6)
    history = model.fit(
        make_dataset(sp.csr_array(A), X, X[:, :2]), epochs=3, shuffle=False, verbose=0
    ).history
    assert history["unconverged_solves"] == [2, 2, 2]
    assert history["loss"][-1] < history["loss"][0]


@pytest.mark.slow
def test_nan_in_a_training_solve_reaches_the_loss():
    dataset = make_dataset(sp.csr_array(A), np.nan * X, X[:, :2])
    history = build_model().fit(dataset, shuffle=False, verbose=0).history
    assert np.isnan(history["loss"][0])


def test_layers_can_share_solver_metrics():
    first = MarkovEquilibrium(max_iterations=1, training_tolerance=1e-6)
    second = MarkovEquilibrium(solver_metrics=first.solver_metrics)
    call_layer(second, call_layer(first, X, A, training=True), A, training=True)
    assert second.solver_metrics.unconverged_solves.result() == 1
