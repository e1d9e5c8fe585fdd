"""The model variants and the helpers that several test files use."""

from unittest import mock

import keras
import numpy as np

from tests.helpers import make_community_graph
from tfmarkov import NodeClassifier
from tfmarkov.models import base

PLAIN = make_community_graph()
TYPED = make_community_graph(num_relations=3, num_features=0)
NODES = np.arange(PLAIN.num_nodes)
VARIANTS = {
    "gcn": (PLAIN, {"markov": "none"}),
    "gcn-loss": (PLAIN, {"markov": "loss"}),
    "gcn-chain": (PLAIN, {"markov": "chain", "depth": 3}),
    "scores": (PLAIN, {}),
    "states": (PLAIN, {"layout": "states", "activation": "relu"}),
    "blocks": (PLAIN, {"layout": "blocks", "blocks": 2, "label_inputs": 0.5, "learn_beta": True}),
    "rgcn": (TYPED, {"markov": "none", "bases": 2}),
    "rgcn-loss": (TYPED, {"markov": "loss", "degree_inputs": False}),
    "rgcn-chain": (TYPED, {"markov": "chain", "depth": 2}),
    "rgcn-equilibrium": (TYPED, {"transition": "signed", "label_inputs": 0.5}),
}


def train_model(graph, epochs=5, model_class=NodeClassifier, seed=0, **settings):
    """Return a model with the default optimizer and loss, fitted to its training examples."""
    model = model_class(graph, seed=seed, **settings)
    model.compile()
    model.fit(*model.graph.train, epochs=epochs, verbose=0)
    return model


def load_stored_model(path):
    """Load a `.keras` file with its stored graph. Within one process, loading reuses the graph in memory."""
    with mock.patch.object(base, "_GRAPH_BY_TOKEN", {}):
        return keras.saving.load_model(path)


def make_graph_request(graph):
    """Return the inputs of the `predict_graph` signature, with the edges shuffled and some repeated."""
    order = np.random.default_rng(0).permutation(len(graph.edges))
    if graph.weights is None:
        order = np.concatenate([order, order[:9]])
    request = {"node_id": graph.ids.astype(str), "edges": graph.edges[order]}
    if graph.relations:
        request["relation"] = np.array(graph.relations)[graph.edge_types[order]]
    if graph.weights is not None:
        request["weight"] = graph.weights[order]
    if graph.features is not None:
        request["features"] = graph.features
    return request
