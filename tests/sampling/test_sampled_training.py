"""Training on sampled subgraphs, and chunked inference."""

import numpy as np
import pytest

import tfmarkov
from tests.helpers import make_community_graph
from tfmarkov import InputError, NodeClassifier
from tfmarkov.ops import adjacency

PLAIN = make_community_graph(300)
TYPED = make_community_graph(300, num_relations=3, num_features=0)
NODES = np.arange(300)
VARIANTS = {
    "gcn": (PLAIN, {"markov": "none"}),
    "scores": (PLAIN, {"layout": "scores"}),
    "blocks": (PLAIN, {"layout": "blocks", "label_inputs": 0.5}),
    "rgcn": (TYPED, {"markov": "none", "depth": 3}),
    "rgcn-equilibrium": (TYPED, {}),
}


@pytest.mark.slow
@pytest.mark.parametrize(("graph", "settings"), VARIANTS.values(), ids=VARIANTS)
def test_sampled_model_learns_and_chunked_inference_is_exact(graph, settings, monkeypatch):
    monkeypatch.setattr(adjacency, "MAX_CHUNK_ELEMENTS", 10_000)
    result = tfmarkov.train(graph, batch_size=40, fanout=3, epochs=20, **settings)
    assert result.metrics["test"]["mean"] > 0.75
    full_batch_model = NodeClassifier(graph, settings=result.model.settings.replace(batch_size=0, fanout=0))
    full_batch_model.set_weights(result.model.get_weights())
    np.testing.assert_allclose(result.model.predict(NODES), full_batch_model.predict(NODES), atol=1e-4)


def test_split_without_training_nodes_raises_input_error():
    graph = PLAIN.replace(splits=[tfmarkov.Split((), PLAIN.split.validation, PLAIN.split.test)])
    with pytest.raises(InputError, match="no training nodes"):
        tfmarkov.train(graph, markov="none")
