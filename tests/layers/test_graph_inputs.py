"""Passing a graph to a user's own model: arrays that Keras slices or shuffles, and `make_dataset`."""

import keras
import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf

from tests.dense_references import make_random_adjacency
from tests.layers.cases import CASES, select_inputs
from tfmarkov.data import Graph
from tfmarkov.errors import InputError
from tfmarkov.layers import FeaturelessConv, GCNConv, make_dataset

NUM_NODES = 50
X = np.random.default_rng(0).normal(size=(NUM_NODES, 4)).astype(np.float32)
Y = np.arange(NUM_NODES) % 2
DIRECTED = sp.csr_array(make_random_adjacency(num_nodes=NUM_NODES, density=0.1))
UNDIRECTED = DIRECTED + DIRECTED.T
ERRORS = (InputError, tf.errors.InvalidArgumentError)


def build_model():
    keras.utils.set_random_seed(0)
    inputs = [keras.Input((4,)), keras.Input((None,), sparse=True)]
    model = keras.Model(inputs, GCNConv(2, "softmax")(inputs))
    model.compile("sgd", "sparse_categorical_crossentropy", weighted_metrics=["accuracy"])
    return model


@pytest.mark.parametrize("batch_size", [25, 32], ids=["static-shape", "dynamic-shape"])
def test_sliced_adjacency_raises_error_naming_batch_size(batch_size):
    with pytest.raises(ERRORS, match=r"must be square.*`batch_size`"):
        build_model().predict([X, DIRECTED], batch_size=batch_size, verbose=0)


@pytest.mark.slow
@pytest.mark.parametrize("a", [DIRECTED, UNDIRECTED], ids=["directed", "undirected"])
def test_shuffled_fit_raises_error_and_unshuffled_fit_then_succeeds(a):
    model = build_model()
    with pytest.raises(InputError, match=r"`shuffle` must be False.*make_dataset"):
        model.fit([X, a], Y, batch_size=NUM_NODES, verbose=0)
    model.compile("sgd", "sparse_categorical_crossentropy")
    history = model.fit([X, a], Y, batch_size=NUM_NODES, epochs=3, shuffle=False, verbose=0).history
    expected = build_model().fit(make_dataset(a, X, Y), epochs=3, shuffle=False, verbose=0).history
    np.testing.assert_allclose(history["loss"], expected["loss"], rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("case_name", ["gcn", "featureless", "chain", "equilibrium"])
@pytest.mark.parametrize("convert_matrix", [np.asarray, sp.csr_matrix, tf.sparse.from_dense])
def test_every_layer_detects_shuffled_fit(case_name, convert_matrix):
    model = CASES[case_name].build_model()
    model.compile("sgd", "mse")
    x, a = CASES[case_name].make_inputs()
    with pytest.raises(InputError, match="`shuffle` must be False"):
        model.fit(select_inputs(model.layers[-1], x, convert_matrix(a)), x, batch_size=len(x), verbose=0)


class NodeIndexModel(keras.Model):
    """A model that holds its graph, and takes node indices as its input."""

    def __init__(self):
        super().__init__()
        self.convolution = GCNConv(2, "softmax")

    def call(self, nodes):
        return tf.gather(self.convolution([X, DIRECTED]), nodes)


@pytest.mark.slow
def test_shuffled_node_indices_give_the_unshuffled_loss():
    losses = []
    for shuffle in (False, True):
        keras.utils.set_random_seed(0)
        model = NodeIndexModel()
        model.compile("sgd", "sparse_categorical_crossentropy")
        history = model.fit(np.arange(NUM_NODES), Y, NUM_NODES, epochs=2, shuffle=shuffle, verbose=0).history
        losses.append(history["loss"])
    np.testing.assert_allclose(losses[1], losses[0], rtol=1e-5)


def test_featureless_layer_is_created_from_a_scipy_matrix():
    expected = FeaturelessConv.for_graph(tf.sparse.from_dense(DIRECTED.toarray()), 2).keys.numpy()
    np.testing.assert_array_equal(FeaturelessConv.for_graph(DIRECTED, 2).keys.numpy(), expected)


def test_dataset_gives_the_loss_and_accuracy_of_the_selected_nodes():
    nodes = np.arange(10)
    labels = np.where(np.arange(NUM_NODES) < 20, Y, -1)
    graph = Graph(np.stack(DIRECTED.nonzero(), axis=1), features=X, labels=labels, directed=True)
    model = build_model()
    probabilities = model.predict(make_dataset(graph), verbose=0)
    expected = model([tf.constant(X), tf.sparse.from_dense(graph.adjacency().toarray())])
    np.testing.assert_allclose(probabilities, expected, atol=1e-6)
    loss, accuracy = model.evaluate(make_dataset(graph, nodes=nodes), verbose=0)
    assert loss == pytest.approx(-np.log(probabilities[nodes, Y[nodes]]).mean(), rel=1e-5)
    assert accuracy == pytest.approx(np.mean(probabilities[nodes].argmax(axis=1) == Y[nodes]))


def test_dataset_of_a_featureless_relational_graph_holds_only_the_adjacency():
    graph = Graph([[0, 1], [0, 1], [1, 2]], edge_types=[0, 1, 1], relations=["r", "s"], weights=[2, 3, 4])
    expected = np.zeros((2, 3, 3))
    expected[[0, 1, 1], [1, 1, 2], [0, 0, 1]] = [2, 3, 4]
    (a,) = make_dataset(graph).get_single_element()
    (summed_a,) = make_dataset(graph, use_relations=False).get_single_element()
    np.testing.assert_array_equal(tf.sparse.to_dense(a), expected)
    np.testing.assert_array_equal(tf.sparse.to_dense(summed_a), expected.sum(axis=0))


def test_dataset_keeps_sparse_features_and_hides_labels_outside_a_mask():
    mask = np.arange(NUM_NODES) < 10
    dataset = make_dataset(DIRECTED, sp.csr_array(X), np.where(mask, 1.5, np.nan), nodes=mask)
    (x, _), labels, sample_weight = dataset.get_single_element()
    np.testing.assert_array_equal(tf.sparse.to_dense(x), X)
    np.testing.assert_array_equal(labels, 1.5 * mask)
    np.testing.assert_array_equal(sample_weight, 5 * mask)


@pytest.mark.parametrize(
    ("graph", "arguments", "message"),
    [
        (DIRECTED.toarray(), {}, "`graph` must be a Graph or a SciPy"),
        (DIRECTED[:5], {}, r"graph.shape=\(5, 50\)"),
        (DIRECTED, {"features": X[:5]}, r"features.shape=\(5, 4\)"),
        (DIRECTED, {"labels": Y[:5]}, r"labels.shape=\(5,\)"),
        (DIRECTED, {"nodes": [0]}, "labels=None"),
        (DIRECTED, {"labels": Y, "nodes": []}, "`nodes` must select"),
        (DIRECTED, {"labels": Y, "nodes": [50]}, "`nodes` must select"),
        (Graph([[0, 1], [1, 2]], labels=[0, 1, -1]), {"nodes": [2]}, r"unlabeled nodes=\[2\]"),
    ],
)
def test_invalid_dataset_arguments_raise_input_error(graph, arguments, message):
    with pytest.raises(InputError, match=message):
        make_dataset(graph, **arguments)
