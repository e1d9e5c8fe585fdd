"""`NodeClassifier`: learning, label inputs, reinitialization and input errors."""

import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import make_community_graph
from tests.models.variants import NODES, PLAIN, VARIANTS, train_model
from tfmarkov import InputError, NodeClassifier, Split
from tfmarkov.errors import TfmarkovWarning
from tfmarkov.function_cache import BufferedFunction


@pytest.mark.slow
@pytest.mark.parametrize(("graph", "settings"), VARIANTS.values(), ids=VARIANTS)
def test_model_learns_and_test_labels_change_no_prediction(graph, settings):
    model = train_model(graph, 60, **settings)
    assert model.evaluate(*graph.test, verbose=0)[1] > 0.6
    labels = graph.labels.copy()
    labels[graph.split.test] = 0
    other = train_model(graph.replace(labels=labels), 60, **settings)
    np.testing.assert_array_equal(other.predict(NODES), model.predict(NODES))


@pytest.mark.slow
def test_default_arguments_of_keras_work():
    model = NodeClassifier(PLAIN)
    model.compile(optimizer="adam", loss="sparse_categorical_crossentropy", metrics=["accuracy"])
    history = model.fit(*PLAIN.train, validation_data=PLAIN.validation, epochs=3).history
    loss, accuracy = model.evaluate(*PLAIN.validation)
    assert loss == pytest.approx(history["val_loss"][-1])
    assert accuracy == pytest.approx(history["val_accuracy"][-1])
    assert {"task_loss", "iterations", "residual", "error_bound"} <= set(history)
    nodes, labels = PLAIN.validation
    assert np.mean(model.predict(nodes).argmax(axis=1) == labels) == pytest.approx(accuracy)
    np.testing.assert_allclose(model.predict([5, 2, 5]), model(tf.constant([5, 2, 5])), atol=1e-6)
    assert model.count_params() > 0


@pytest.mark.slow
def test_reinitialized_model_equals_a_new_one_and_is_not_traced_again(monkeypatch):
    changes = {"gamma": 0.7, "depth": 5, "dropout": 0.2, "learning_rate": 0.03, "seed": 3}
    new_model = train_model(PLAIN, markov="loss", **changes)
    model = train_model(PLAIN, markov="loss")
    expected = new_model.predict(NODES)
    assert not np.allclose(model.predict(NODES), expected)
    monkeypatch.delattr(BufferedFunction, "__init__")
    model.reinitialize(new_model.settings)
    model.fit(*PLAIN.train, epochs=5, verbose=0)
    np.testing.assert_array_equal(model.predict(NODES), expected)


@pytest.mark.slow
def test_only_the_labels_given_to_fit_become_inputs():
    graph = PLAIN.replace(labels=np.random.default_rng(0).integers(0, 3, 90), splits=[Split(NODES)])
    model = train_model(graph, label_inputs=0.5, layout="blocks")
    history = model.fit(*graph.examples(NODES[:40]), epochs=2, verbose=0).history
    np.testing.assert_array_equal(model.encoder.input_layer.known_labels.numpy().any(axis=1), NODES < 40)
    assert np.isfinite(history["loss"]).all()


@pytest.mark.slow
@pytest.mark.parametrize("rows_per_node", [1, 2])
def test_label_that_is_an_input_is_not_in_the_loss(rows_per_node):
    graph = make_community_graph(600, num_features=0)
    graph = graph.replace(labels=np.random.default_rng(0).integers(0, 3, 600))
    model = NodeClassifier(graph, identity="none", label_inputs=0.5, layout="blocks", width=4, seed=0)
    model.compile()
    history = model.fit(*graph.examples(np.tile(graph.split.train, rows_per_node)), epochs=60, verbose=0)
    assert np.mean(history.history["accuracy"][-20:]) < 0.5


def test_ignored_setting_is_reported():
    with pytest.warns(TfmarkovWarning, match="ignored: gamma"):
        NodeClassifier(PLAIN, markov="none", gamma=0.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.predict([90]), "out of range"),
        (lambda model: model.fit([-1], [0]), "out of range"),
        (lambda model: model.fit([0.5], [0]), "integer"),
        (lambda model: model.fit([0, 1], [0]), "a label for each"),
        (lambda model: model.fit([0, 1], [0, 3]), r"0\.\.2"),
        (lambda model: model.fit([0, 1], [0, 0.5]), "class indices"),
        (lambda model: model.fit([0, 1]), "`y` is missing"),
        (lambda model: model.fit([0, 1], [0, 1], sample_weight=[1]), "must have 2 entries"),
        (lambda model: model.fit([0, 1], [0, 1], validation_split=0.9), "leaves one part"),
        (lambda model: model.fit([0, 1], [0, 1], batch_size=-1), "batch_size=-1"),
        (lambda model: model.evaluate([[0, 1]], [0]), "shape"),
        (lambda model: model.export("unused", format="onnx"), "format='onnx'"),
        (lambda model: NodeClassifier(PLAIN).fit(*PLAIN.train), "compile"),
        (lambda model: NodeClassifier(PLAIN, gama=0.5), "Did you mean 'gamma'"),
        (lambda model: NodeClassifier(PLAIN, task="link"), "task='link'"),
        (lambda model: NodeClassifier("cora"), "tfmarkov.load"),
    ],
)
def test_invalid_arguments_raise_input_error(call, message):
    model = NodeClassifier(PLAIN, markov="none")
    model.compile()
    with pytest.raises(InputError, match=message):
        call(model)
