"""One or more configurations of every layer, each with its dense reference."""

from collections.abc import Callable
from dataclasses import dataclass, field

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests import dense_references as references
from tfmarkov import layers

NUM_NODES = 9
NUM_RELATIONS = 2
TOLERANCES = {"rtol": 1e-4, "atol": 2e-5}


def select_inputs(layer, x, a):
    """Return what `layer` is called with."""
    if isinstance(layer, layers.FeaturelessConv):
        return a
    return x if isinstance(layer, layers.PositiveReLU) else [x, a]


def call_layer(layer, x, a, **kwargs):
    """Call `layer`, with a NumPy adjacency converted to a sparse tensor."""
    if isinstance(a, np.ndarray):
        a = tf.sparse.from_dense(a)
    return layer(select_inputs(layer, x, a), **kwargs)


@dataclass
class LayerCase:
    layer_class: type
    compute_reference: Callable
    arguments: dict = field(default_factory=dict)
    num_relations: int | None = None
    channels: int = 4
    has_markov_loss: bool = False

    def make_inputs(self, seed=0, num_nodes=NUM_NODES):
        x = np.random.default_rng(seed).uniform(-0.2, 1, (num_nodes, self.channels)).astype(np.float32)
        return x, references.make_random_adjacency(seed, num_nodes, self.num_relations)

    def build_layer(self, **overrides):
        """Return the built layer, with random weights."""
        keras.utils.set_random_seed(0)
        x, a = self.make_inputs()
        arguments = self.arguments | overrides
        if self.has_markov_loss:
            arguments["markov_loss"] = layers.MarkovLoss(0.5)
        if self.layer_class is layers.FeaturelessConv:
            layer = layers.FeaturelessConv.for_graph(tf.sparse.from_dense(a), 3, **arguments)
        else:
            layer = self.layer_class(**arguments)
        if not layer.built:
            layer.build([x.shape, a.shape])
        for weight in layer.trainable_weights:
            weight.assign(np.random.default_rng(1).normal(0, 0.5, weight.shape))
        return layer

    def build_model(self):
        """Return a Functional model whose last layer is the result of `build_layer`."""
        layer = self.build_layer()
        x = keras.Input((self.channels,))
        a_shape = (self.num_relations, None, None) if self.num_relations else (None, None)
        inputs = select_inputs(layer, x, keras.Input(batch_shape=a_shape, sparse=True))
        return keras.Model(inputs, layer(inputs))


def make_gcn_case(units, **kwargs):
    return LayerCase(layers.GCNConv, references.compute_gcn, {"units": units, "activation": "tanh"}, **kwargs)


def make_rgcn_case(arguments, **kwargs):
    return LayerCase(layers.RGCNConv, references.compute_rgcn, arguments, NUM_RELATIONS, **kwargs)


def make_featureless_case(arguments, num_relations=None):
    return LayerCase(layers.FeaturelessConv, references.compute_featureless, arguments, num_relations)


def make_chain_case(arguments, num_relations=None):
    return LayerCase(layers.MarkovChain, references.compute_chain, arguments, num_relations)


def make_equilibrium_case(arguments, **kwargs):
    arguments = arguments | {"tolerance": 1e-6}
    return LayerCase(layers.MarkovEquilibrium, references.compute_equilibrium, arguments, **kwargs)


CASES = {
    "gcn": make_gcn_case(3),
    "gcn-wide": make_gcn_case(40, channels=36),
    "gcn-loss": make_gcn_case(4, has_markov_loss=True),
    "rgcn": make_rgcn_case({"units": 3}),
    "rgcn-wide": make_rgcn_case({"units": 3}, channels=32),
    "rgcn-bases": make_rgcn_case({"units": 3, "num_bases": 2}),
    "rgcn-blocks": make_rgcn_case({"units": 6, "num_blocks": 2}),
    "rgcn-loss": make_rgcn_case({"units": 4}, has_markov_loss=True),
    "featureless": make_featureless_case({}),
    "featureless-relational": make_featureless_case({}, NUM_RELATIONS),
    "featureless-bases": make_featureless_case({"num_bases": 2}, NUM_RELATIONS),
    "positive-relu": LayerCase(layers.PositiveReLU, references.compute_positive_relu, {"floor": 0.3}),
    "chain": make_chain_case({"depth": 3}),
    "chain-relational": make_chain_case({"depth": 3}, NUM_RELATIONS),
    "chain-published": make_chain_case({"depth": 1, "published": True, "floor": 0.0}, NUM_RELATIONS),
    "equilibrium": make_equilibrium_case({"activation": "positive_relu"}),
    "equilibrium-wide": make_equilibrium_case({"transition": "identity"}, channels=32),
    "equilibrium-signed": make_equilibrium_case(
        {"transition": "signed", "activation": "tanh"}, num_relations=NUM_RELATIONS
    ),
}
parametrize_cases = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def compute_output_and_gradients(layer, x, a):
    """Return the output, then the gradients for `x`, the edge weights and the layer's weights."""
    x = tf.convert_to_tensor(x)
    with tf.GradientTape() as tape:
        tape.watch([x, a.values])
        output = call_layer(layer, x, a)
        loss = tf.reduce_sum(tf.sin(3 * output)) + sum(layer.losses)
    sources = [x, a.values, *(weight.value for weight in layer.trainable_weights)]
    gradients = tape.gradient(loss, sources, unconnected_gradients="zero")
    return [output, *map(tf.convert_to_tensor, gradients)]
