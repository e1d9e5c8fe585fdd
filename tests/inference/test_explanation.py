"""`tfmarkov.explain` ranks the true causes of a prediction first."""

import numpy as np
import pytest

import tfmarkov
from benchmarks.explanations import compute_probability_drops
from tfmarkov import Graph, Split

pytestmark = pytest.mark.slow

NUM_ITEMS = 150
NUM_CLASSES = 3


def make_planted_graph(is_typed):
    """Return items with five neighbors of their own each. Only the first one's features give the class."""
    rng = np.random.default_rng(0)
    items = np.arange(NUM_ITEMS)
    classes = rng.integers(NUM_CLASSES, size=NUM_ITEMS)
    features = rng.normal(0, 0.05, (6 * NUM_ITEMS, 8))
    features[NUM_ITEMS + items, classes] += 1
    return Graph(
        np.stack([np.arange(NUM_ITEMS, 6 * NUM_ITEMS), np.tile(items, 5)], axis=1),
        edge_types=rng.integers(2, size=5 * NUM_ITEMS) if is_typed else None,
        features=features,
        labels=np.append(classes, np.full(5 * NUM_ITEMS, -1)),
        splits=[Split(items[:100], (), items[100:])],
    )


@pytest.mark.parametrize(
    ("is_typed", "settings"),
    [
        (False, {"layout": "scores"}),
        (False, {"markov": "none"}),
        (False, {"markov": "chain"}),
        (True, {}),
        (True, {"markov": "loss"}),
    ],
)
def test_planted_cause_is_ranked_first(is_typed, settings):
    graph = make_planted_graph(is_typed)
    model = tfmarkov.train(graph, epochs=100, identity="none", feature_scaling="none", **settings).model
    node_hits = []
    edge_hits = []
    for item in graph.split.test:
        explanation = tfmarkov.explain(model, str(item))
        cause = str(NUM_ITEMS + item)
        edge = explanation["edges"][0]
        node_hits.append(explanation["nodes"][0]["id"] == cause)
        edge_hits.append({edge["source"], edge["target"]} == {str(item), cause})
    assert np.mean(node_hits) >= 0.95
    assert np.mean(edge_hits) >= 0.95
    expected = model.predict([100]).max()
    assert tfmarkov.explain(model, "100")["probability"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["cora", "aifb"])
def test_removing_the_top_edges_lowers_the_probability_more_than_removing_others(shared_data, name):
    model = tfmarkov.train(tfmarkov.load(name), epochs=50, layout="states", refit=False).model
    top_decrease, other_decrease = compute_probability_drops(model, 12)
    assert top_decrease > 0.15
    assert top_decrease > 4 * other_decrease
