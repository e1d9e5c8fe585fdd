"""`LinkPredictor`: learning, the links that carry messages, and its SavedModel."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfmarkov
from tests.helpers import make_community_graph
from tests.models.variants import train_model
from tfmarkov import Graph, InputError, LinkPredictor, Split
from tfmarkov.data.link_splitter import split_links
from tfmarkov.data.links import get_known_links
from tfmarkov.errors import TfmarkovWarning
from tfmarkov.sampling.graph_tensors import convert_arrays

PLAIN = make_community_graph(120, num_features=12, homophily=1.0, classes="abcdefghijkl")
TYPED = make_community_graph(120, num_relations=2, num_features=0, homophily=1.0, classes="abcdefghijkl")
VARIANTS = {
    "equilibrium": (PLAIN, {}),
    "loss": (PLAIN, {"markov": "loss"}),
    "sampled": (PLAIN, {"markov": "none", "fanout": 3}),
    "complex": (TYPED, {}),
    "distmult": (TYPED, {"decoder": "distmult", "markov": "chain"}),
    "decoder alone": (TYPED, {"markov": "none", "depth": 0}),
}


def train_link_model(graph, epochs, **settings):
    return train_model(graph, epochs, LinkPredictor, **{"width": 16, "metric": "roc_auc", **settings})


def evaluate_links(model, links):
    return model.evaluate(links, verbose=0, return_dict=True)


@pytest.mark.slow
@pytest.mark.parametrize(("graph", "settings"), VARIANTS.values(), ids=VARIANTS)
def test_model_learns(graph, settings):
    model = train_link_model(graph, 25, **settings)
    assert evaluate_links(model, model.graph.links.test)["roc_auc"] > 0.75


@pytest.mark.slow
def test_random_links_that_are_listed_in_both_directions_score_at_chance():
    pairs = np.random.default_rng(0).integers(1000, size=(5000, 2))
    model = train_link_model(Graph(np.concatenate([pairs, pairs[:, ::-1]]), directed=True), 15)
    assert evaluate_links(model, model.graph.links.train)["roc_auc"] > 0.8
    assert evaluate_links(model, model.graph.links.test)["roc_auc"] == pytest.approx(0.5, abs=0.05)


@pytest.mark.slow
def test_test_links_change_no_weight_and_no_validation_score():
    graph = split_links(TYPED)
    other = graph.replace(links=Split((), graph.links.validation, graph.links.test[:5]))
    first, second = (train_link_model(variant, 2, metric="mrr") for variant in (graph, other))
    for weight, expected in zip(first.get_weights(), second.get_weights(), strict=True):
        np.testing.assert_array_equal(weight, expected)
    assert evaluate_links(first, graph.links.validation) == evaluate_links(second, graph.links.validation)


@pytest.mark.parametrize("graph", [PLAIN, TYPED], ids=["plain", "typed"])
def test_link_in_the_loss_carries_no_message(graph):
    graph = split_links(graph)
    links = graph.get_triples()[:20]

    def compute_losses(graph):
        model = LinkPredictor(graph, seed=0, width=8)
        return model(convert_arrays(model.head.make_mini_batch(links, links, np.random.default_rng(0))))

    is_kept = ~(np.sort(graph.edges)[:, None] == np.sort(links[:, ::2])).all(axis=2).any(axis=1)
    reduced_graph = graph.replace(**graph.get_edge_columns().take_rows(is_kept)._asdict())
    np.testing.assert_allclose(compute_losses(graph), compute_losses(reduced_graph), rtol=1e-4)


@pytest.mark.slow
def test_links_of_validation_split_carry_no_message():
    graph = split_links(PLAIN)
    rows = np.random.default_rng(0).permutation(len(graph.edges))
    links = graph.links.train[rows]
    boundary = int(0.9 * len(links))

    def fit_model(graph, links, **options):
        model = LinkPredictor(graph, markov="none", width=8, batch_size=200, seed=0)
        model.compile()
        return model.fit(links, epochs=2, verbose=0, **options).history

    history = fit_model(graph, links, validation_split=0.1)
    reduced_graph = graph.replace(edges=graph.edges[rows[:boundary]])
    expected = fit_model(reduced_graph, links[:boundary], validation_data=(links[boundary:],))
    for name in ("loss", "val_loss", "val_roc_auc"):
        assert history[name] == pytest.approx(expected[name], rel=1e-4)


@pytest.mark.parametrize("use_all_links", [True, False])
def test_embeddings_and_predictions_use_every_known_link(use_all_links):
    model = LinkPredictor(PLAIN, seed=0, width=8, use_all_links=use_all_links)
    graph = PLAIN.replace(splits=()) if use_all_links else model.graph.replace(links=None)
    expected = model.head.make_decoder(graph).node_embeddings.numpy()
    np.testing.assert_allclose(tfmarkov.embed(model).drop(columns="id"), expected, atol=1e-6)
    row = tfmarkov.predict(model, nodes=["n7"], top=1).iloc[0]
    assert row["score"] == pytest.approx(expected[7] @ expected[int(row["label"][1:])], rel=1e-4)


@pytest.mark.slow
def test_saved_model_lists_new_links_by_id(tmp_path):
    model = train_link_model(TYPED, 2, use_all_links=False)
    graph = model.graph
    links = graph.links.test
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(loaded.predict(links), model.predict(links), atol=1e-5)

    model.export(tmp_path / "saved")
    signatures = tf.saved_model.load(tmp_path / "saved").signatures
    scores = signatures["score"](
        source=tf.constant(graph.ids[links[:, 0]]),
        target=tf.constant(graph.ids[links[:, 2]]),
        relation=tf.constant(np.array(graph.relations)[links[:, 1]]),
    )["score"]
    np.testing.assert_allclose(scores, model.predict(links), atol=1e-5)

    top = signatures["serving_default"](
        node_id=tf.constant(["n7", "unknown"]), relation=tf.constant(["r1", "r1"])
    )
    excluded = {7, *(t for s, r, t in get_known_links(graph).tolist() if (s, r) == (7, 1))}
    ranking = np.argsort(-model.head.make_scorer(graph).score_queries(np.array([7]), np.array([1]))[0])
    expected = [f"n{node}" for node in ranking if node not in excluded][:10]
    assert [label.decode() for label in top["label"].numpy()[0]] == expected
    assert top["known"].numpy().tolist() == [True, False]
    assert set(top["label"].numpy()[1]) == {b""}
    vector = signatures["embed"](node_id=tf.constant(["n7"]))["vector"][0]
    np.testing.assert_allclose(vector, model.compute_embeddings()[7], atol=1e-6)


def test_setting_of_another_task_is_reported():
    with pytest.warns(TfmarkovWarning, match="ignored: consistency"):
        LinkPredictor(TYPED, consistency=1.0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: LinkPredictor(TYPED, width=7), "even"),
        (lambda model: LinkPredictor(TYPED, metric="accuracy"), "mrr, roc_auc"),
        (lambda model: model.compile(loss="mse"), "its own loss"),
        (lambda model: model.fit([[0, 0, 1]], [0]), "true links"),
        (lambda model: model.predict([[0, 1]]), "source, relation and target"),
        (lambda model: model.predict([[0, 2, 1]]), "out of range"),
        (lambda model: model.train_on_batch(*model.graph.train), "Use `fit`"),
    ],
)
def test_invalid_arguments_raise_input_error(call, message):
    model = LinkPredictor(TYPED, markov="none", width=8)
    model.compile()
    with pytest.raises(InputError, match=message):
        call(model)
