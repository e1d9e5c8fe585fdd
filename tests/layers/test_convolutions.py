"""Agreement with Spektral, sparse inputs, the Markov loss, and invalid arguments."""

import keras
import numpy as np
import pytest
import scipy.sparse as sp
import spektral
import tensorflow as tf
from scipy.linalg import block_diag

from tests.dense_references import (
    compute_markov_loss,
    make_random_adjacency,
    normalize_for_convolution,
    normalize_symmetric,
)
from tests.layers.cases import call_layer
from tfmarkov.errors import InputError
from tfmarkov.layers import GCNConv, MarkovChain, MarkovEquilibrium, MarkovLoss, RGCNConv

X = np.random.default_rng(0).random((9, 4)).astype(np.float32)
A = make_random_adjacency()


def test_gcn_matches_spektral():
    layer = GCNConv(3, "relu")
    output = call_layer(layer, X, A)
    spektral_layer = spektral.layers.GCNConv(3, "relu")
    inputs = [X, tf.sparse.from_dense(spektral.utils.gcn_filter(A).astype(np.float32))]
    mask = [tf.constant(1.0), None]
    spektral_layer(inputs, mask=mask)
    spektral_layer.set_weights(layer.get_weights())
    np.testing.assert_allclose(output, spektral_layer(inputs, mask=mask), atol=1e-6)


@pytest.mark.parametrize("layer_class", [GCNConv, MarkovEquilibrium])
def test_prenormalized_adjacency_gives_same_output(layer_class):
    layer = layer_class(3)
    expected = call_layer(layer, X, A)
    prenormalized_layer = layer_class(3, normalize=False)
    prenormalized_layer.build([X.shape, A.shape])
    prenormalized_layer.set_weights(layer.get_weights())
    output = call_layer(prenormalized_layer, X, normalize_symmetric(A).astype(np.float32))
    np.testing.assert_allclose(output, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("layer_class", "units"), [(GCNConv, 3), (GCNConv, 32), (MarkovChain, None), (MarkovEquilibrium, 5)]
)
@pytest.mark.parametrize("make_sparse", [tf.sparse.from_dense, sp.csr_array])
def test_sparse_features_give_same_output_as_dense(layer_class, units, make_sparse):
    layer = layer_class(units)
    x = X * (X > 0.5)
    np.testing.assert_allclose(call_layer(layer, make_sparse(x), A), call_layer(layer, x, A), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("width", [4, 32], ids=["coo", "csr"])
def test_edge_weight_gradient_matches_finite_differences(width):
    layer = GCNConv(width, "tanh", dtype="float64")
    a = tf.sparse.from_dense(A.astype(float))
    x = np.random.default_rng(0).random((9, width))
    analytic, numeric = tf.test.compute_gradient(
        lambda values: layer([x, a.with_values(values)]), [a.values], 1e-5
    )
    np.testing.assert_allclose(analytic[0], numeric[0], atol=1e-7)


@pytest.mark.parametrize(("num_relations", "depth"), [(None, 2), (None, 7), (2, 3)])
def test_markov_loss_matches_stepwise_reference(num_relations, depth):
    a = make_random_adjacency(num_relations=num_relations)
    layer_class = RGCNConv if num_relations else GCNConv
    layer = layer_class(4, markov_loss=MarkovLoss(0.75, depth=depth, beta=0.8))
    call_layer(layer, X, a)
    kernels = layer.kernel.numpy().reshape(-1, 4, 4)
    expected = compute_markov_loss(normalize_for_convolution(a) @ X, kernels, 0.8, depth)
    np.testing.assert_allclose(layer.losses, [0.25 * expected], rtol=1e-4)
    np.testing.assert_allclose(layer.markov_loss.loss_metric.result(), expected, rtol=1e-4)


def test_each_graph_of_a_disjoint_batch_has_its_own_chain():
    graphs = [(X, A), (5 * X[:6], make_random_adjacency(3, 6))]
    batch = [
        np.concatenate([x for x, _ in graphs]),
        tf.sparse.from_dense(block_diag(*(a for _, a in graphs))),
        np.repeat([0, 1], [9, 6]),
    ]
    chain = MarkovChain()
    expected = np.concatenate([call_layer(chain, x, a) for x, a in graphs])
    np.testing.assert_allclose(chain(batch), expected, rtol=1e-5)

    convolution = GCNConv(4, markov_loss=MarkovLoss(0.0))
    losses = []
    for x, a in graphs:
        call_layer(convolution, x, a)
        losses.append(convolution.losses[0])
    convolution(batch)
    np.testing.assert_allclose(convolution.losses[0], np.mean(losses), rtol=1e-5)


def test_published_chain_returns_the_floor():
    np.testing.assert_allclose(call_layer(MarkovChain(published=True), np.tile(X, 4), A), 0.1)


class RandomGraphs(spektral.data.Dataset):
    def __init__(self, graph_count):
        self.graph_count = graph_count
        super().__init__()

    def read(self):
        graphs = []
        for seed in range(self.graph_count):
            x = np.random.default_rng(seed).random((8 + seed, 4))
            a = sp.csr_matrix(make_random_adjacency(seed, len(x)))
            graphs.append(spektral.data.Graph(x=x, a=a, y=np.eye(2)[(x[:, 0] > 0.5).astype(int)]))
        return graphs


class SubclassedModel(keras.Model):
    def __init__(self):
        super().__init__()
        self.graph_layers = [
            GCNConv(8, "relu"),
            GCNConv(8, "relu", markov_loss=MarkovLoss(0.9)),
            MarkovChain(depth=2),
            MarkovEquilibrium(),
            GCNConv(2, "softmax"),
        ]

    def call(self, inputs):
        x, *graph_inputs = inputs
        for layer in self.graph_layers:
            x = layer([x, *graph_inputs])
        return x


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["single", "disjoint"])
def test_layers_train_with_spektral_loaders(mode):
    keras.utils.set_random_seed(0)
    if mode == "single":
        loader = spektral.data.SingleLoader(RandomGraphs(1))
    else:
        loader = spektral.data.DisjointLoader(RandomGraphs(6), node_level=True, batch_size=3)
    model = SubclassedModel()
    model.compile(keras.optimizers.Adam(0.02), "categorical_crossentropy", loss_weights=0.9)
    history = model.fit(loader.load(), steps_per_epoch=loader.steps_per_epoch, epochs=30, verbose=0).history
    assert history["loss"][-1] < history["loss"][0]
    assert history["markov_loss"][-1] < history["markov_loss"][0]
    assert min(history["iterations"]) >= 1
    assert max(history["unconverged_solves"]) == 0


@pytest.mark.parametrize(
    ("run_invalid_code", "message"),
    [
        (lambda: GCNConv(0), "`units` must be at least 1. Received: units=0"),
        (lambda: MarkovLoss(depth=1), "`depth` must be at least 2"),
        (lambda: MarkovLoss(scale=0), "`scale` must be"),
        (lambda: MarkovEquilibrium(beta=1.0), "below 1"),
        (lambda: MarkovEquilibrium(activation="selu"), "one of"),
        (lambda: GCNConv(4, kernel_regularizer=MarkovLoss()), "as `markov_loss`"),
        (lambda: call_layer(GCNConv(3, markov_loss=MarkovLoss()), X, A), "square kernel"),
        (lambda: call_layer(GCNConv(3), X[:5], A), r"\(N, N\)"),
        (lambda: GCNConv(3)(X), r"must be \[x, a\]"),
        (lambda: call_layer(RGCNConv(3), X, A), r"\(R, N, N\)"),
        (lambda: call_layer(RGCNConv(3, num_blocks=2), X, A[None]), "must divide"),
        (lambda: RGCNConv(4, num_bases=2, num_blocks=2), "num_bases=2, num_blocks=2"),
    ],
)
def test_invalid_arguments_raise_input_error(run_invalid_code, message):
    with pytest.raises(InputError, match=message):
        run_invalid_code()


def test_negative_edge_weight_raises_invalid_argument_error():
    with pytest.raises(tf.errors.InvalidArgumentError, match="negative"):
        call_layer(GCNConv(3), X, -A)
