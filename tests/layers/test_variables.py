"""Hyperparameters that are variables, and the names under which variables are stored."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.dense_references import make_random_adjacency
from tests.layers.cases import CASES, parametrize_cases
from tfmarkov.errors import InputError
from tfmarkov.layers import GCNConv, MarkovChain, MarkovEquilibrium, MarkovLoss, PositiveReLU

X = np.random.default_rng(0).random((9, 4)).astype(np.float32)
A = tf.sparse.from_dense(make_random_adjacency())


def trace_output(layer, training):
    """Return a traced function of the layer's output or, for a `MarkovLoss`, of its loss."""
    if isinstance(layer, PositiveReLU):
        return tf.function(lambda: layer(X))
    keras.utils.set_random_seed(0)
    graph_layer = GCNConv(4, markov_loss=layer) if isinstance(layer, MarkovLoss) else layer
    graph_layer.build([X.shape, (9, 9)])

    @tf.function(autograph=False)
    def compute_output():
        output = graph_layer([X, A], training=training)
        return graph_layer.losses[0] if isinstance(layer, MarkovLoss) else output

    return compute_output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("layer_class", "arguments", "name", "value"),
    [
        (PositiveReLU, {}, "floor", 0.7),
        (MarkovChain, {}, "beta", 0.1),
        (MarkovChain, {}, "depth", 2),
        (MarkovChain, {}, "floor", 0.9),
        (MarkovEquilibrium, {}, "beta", 0.1),
        (MarkovEquilibrium, {"depth": 1}, "depth", 4),
        (MarkovEquilibrium, {"activation": "positive_relu"}, "floor", 0.6),
        (MarkovEquilibrium, {}, "tolerance", 0.9),
        (MarkovEquilibrium, {}, "training_tolerance", 1e-5),
        (MarkovEquilibrium, {}, "max_iterations", 1),
        (MarkovLoss, {}, "gamma", 0.5),
        (MarkovLoss, {}, "depth", 7),
        (MarkovLoss, {}, "beta", 0.1),
        (MarkovLoss, {"scale": 1e3}, "scale", 1e4),
    ],
)
def test_assignment_changes_config_and_traced_output(layer_class, arguments, name, value):
    training = name in ("training_tolerance", "max_iterations")
    layer = layer_class(**arguments)
    compute_output = trace_output(layer, training)
    original_output = compute_output()
    setattr(layer, name, value)
    expected = trace_output(layer_class(**arguments | {name: value}), training)()
    assert layer.get_config()[name] == value
    np.testing.assert_allclose(compute_output(), expected, rtol=1e-6)
    assert not np.allclose(original_output, expected, rtol=1e-4)
    assert compute_output.experimental_get_tracing_count() == 1


@pytest.mark.parametrize(
    ("case_name", "name", "value", "message"),
    [
        ("equilibrium", "beta", 1.0, "`beta` must be at least 0 and below 1"),
        ("equilibrium", "depth", 3, "`depth` must be None"),
        ("chain", "depth", None, "`depth` must be an integer"),
        ("positive-relu", "floor", -1, "`floor` must be at least 0"),
        ("gcn", "units", 5, "`units` must be set before"),
    ],
)
def test_invalid_assignment_raises_input_error_and_keeps_config(case_name, name, value, message):
    layer = CASES[case_name].build_layer()
    config = layer.get_config()
    with pytest.raises(InputError, match=message):
        setattr(layer, name, value)
    assert layer.get_config() == config


def test_config_follows_set_weights():
    layer = CASES["chain"].build_layer()
    layer.set_weights(CASES["chain"].build_layer(beta=0.3, depth=5).get_weights())
    assert layer.get_config()["beta"] == 0.3
    assert layer.get_config()["depth"] == 5


@parametrize_cases
def test_variables_are_stored_by_name(case):
    layer = case.build_layer()
    store = {}
    layer.save_own_variables(store)
    weights = [weight for weight in layer.weights if weight.path.endswith(f"{layer.name}/{weight.name}")]
    assert set(store) == {weight.name for weight in weights}
    layer.load_own_variables({name: store[name].numpy() * 0 + len(name) for name in reversed(store)})
    for weight in weights:
        np.testing.assert_array_equal(weight.numpy(), len(weight.name))


@pytest.mark.parametrize(
    ("case_name", "arguments", "stored_order"),
    [
        ("gcn", {"use_bias": False}, "kernel"),
        ("rgcn-bases", {}, "kernel coefficients bias"),
        ("featureless-bases", {}, "kernel coefficients bias keys"),
        ("chain", {"units": 2}, "projection transitions depth beta floor"),
        (
            "equilibrium",
            {"learn_beta": True},
            "transitions beta_logits depth beta floor tolerance training_tolerance max_iterations",
        ),
    ],
)
def test_format_1_variables_load_by_position(case_name, arguments, stored_order):
    layer = CASES[case_name].build_layer(**arguments)
    variables = [layer.own_variables[name] for name in stored_order.split()]
    store = {str(index): np.full(variable.shape, index) for index, variable in enumerate(variables)}
    layer.load_own_variables(store)
    for index, variable in enumerate(variables):
        np.testing.assert_array_equal(variable.numpy(), index)


def test_hyperparameters_absent_from_format_1_keep_their_configured_values():
    activation = PositiveReLU(0.3)
    activation.load_own_variables({})
    loss = MarkovLoss(scale=5.0)
    loss.load_own_variables({"0": 0.5, "1": 4.0, "2": 0.25})
    assert activation.floor == 0.3
    assert (loss.gamma, loss.depth, loss.beta, loss.scale) == (0.5, 4, 0.25, 5.0)


@pytest.mark.parametrize("keys", [[], ["0"], ["kernel"], ["kernel", "bias", "coefficients"]])
def test_mismatched_store_raises_value_error(keys):
    with pytest.raises(ValueError, match=r"must be \['bias', 'kernel'\]"):
        CASES["gcn"].build_layer().load_own_variables(dict.fromkeys(keys, 0.0))
