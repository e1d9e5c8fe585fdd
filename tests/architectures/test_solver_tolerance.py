"""A result of an equilibrium model reaches `tolerance`, or else its failure is reported."""

import numpy as np
import pytest
import tensorflow as tf

import tfmarkov
from tests.models.variants import NODES, PLAIN, make_graph_request
from tfmarkov import LinkPredictor, NodeClassifier
from tfmarkov.errors import NotConvergedError, TfmarkovWarning

SETTINGS = {"layout": "states", "activation": "tanh", "beta": 0.9, "width": 8, "seed": 0}


def compile_model(model_class, **settings):
    model = model_class(PLAIN, **(SETTINGS | settings))
    model.compile()
    return model


def request_predictions(saved_model):
    return saved_model.signatures["predict_graph"](
        **tf.nest.map_structure(tf.constant, make_graph_request(PLAIN))
    )


@pytest.mark.slow
@pytest.mark.parametrize("model_class", [NodeClassifier, LinkPredictor])
def test_inference_continues_beyond_max_iterations(model_class):
    model = compile_model(model_class, max_iterations=2)
    reference = compile_model(model_class)
    x, y = model.graph.test
    np.testing.assert_array_equal(model.predict(x), reference.predict(x))
    np.testing.assert_array_equal(model.compute_embeddings(), reference.compute_embeddings())
    assert model.evaluate(x, y, verbose=0) == reference.evaluate(x, y, verbose=0)
    assert model.encoder.equilibria[0].max_iterations == 2


@pytest.mark.slow
def test_saved_model_continues_beyond_max_iterations(tmp_path):
    compile_model(NodeClassifier, max_iterations=2).export(tmp_path)
    outputs = request_predictions(tf.saved_model.load(tmp_path))
    assert outputs["converged"].numpy().tolist() == [True] * 90
    np.testing.assert_allclose(
        outputs["probabilities"], compile_model(NodeClassifier).predict(NODES), atol=1e-5
    )


def test_served_answer_reports_a_missed_tolerance():
    model = compile_model(NodeClassifier, max_iterations=2)
    request = tf.nest.map_structure(tf.constant, make_graph_request(PLAIN))
    module = model.head.build_serving_module(PLAIN)
    outputs = module.predict_graph(**request)
    assert outputs["converged"].numpy().tolist() == [False] * 90


def test_calling_the_model_fails_if_the_tolerance_is_missed():
    with pytest.raises(tf.errors.InvalidArgumentError, match="max_iterations"):
        compile_model(NodeClassifier, max_iterations=2)(tf.constant([0]))


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.predict(NODES),
        lambda model: model.evaluate(*PLAIN.test, verbose=0),
        lambda model: model.compute_embeddings(),
    ],
    ids=["predict", "evaluate", "compute_embeddings"],
)
def test_unreachable_tolerance_raises_not_converged_error(call):
    model = compile_model(NodeClassifier)
    model.encoder.input_layer.kernel.assign(np.full((6, 8), np.nan))
    with pytest.raises(NotConvergedError, match="cannot reach `tolerance`"):
        call(model)


@pytest.mark.slow
def test_run_reports_the_training_solves_that_missed_the_tolerance():
    with pytest.warns(TfmarkovWarning, match="stopped at `max_iterations`"):
        result = tfmarkov.train(PLAIN, max_iterations=2, epochs=3, **SETTINGS)
    assert result.metrics["unconverged_training_solves"] >= 3
