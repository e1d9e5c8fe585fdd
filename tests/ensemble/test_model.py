"""An ensemble is one Keras model: it saves, reloads, predicts for new nodes, explains and exports."""

import json
from typing import NamedTuple

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfmarkov
from tests.helpers import make_community_graph, make_regression_graph, run_python
from tfmarkov import InputError
from tfmarkov.architectures import Ensemble
from tfmarkov.learners.blending import Blend
from tfmarkov.selection.ensemble import weighting
from tfmarkov.settings import read_config

pytestmark = pytest.mark.slow


def make_multi_label_graph():
    graph = make_community_graph(120, num_relations=2, num_features=0)
    return graph.replace(labels=np.column_stack([graph.labels == 0, graph.labels < 2, graph.labels == 1]))


GRAPH_FACTORIES = {
    "classes": lambda: make_community_graph(120),
    "numbers": lambda: make_regression_graph(120, num_relations=2, scale=1000, offset=1e6),
    "several labels": make_multi_label_graph,
}


class TrainedEnsemble(NamedTuple):
    model: keras.Model
    directory: object
    predictions: np.ndarray
    tolerance: float


@pytest.fixture(scope="module", params=GRAPH_FACTORIES)
def trained(request, tmp_path_factory):
    """A run in which all candidates have the same weight, so that each kind of member is tested."""
    graph = GRAPH_FACTORIES[request.param]()
    directory = tmp_path_factory.mktemp("run")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Ensemble, "list_networks", lambda *_: {"network": {"layout": "blocks", "width": 8}})
        patch.setattr(
            weighting, "fit_blend", lambda terms, *_: Blend(np.ones(len(terms)), terms.mean(axis=0))
        )
        patch.setattr("tfmarkov.selection.ensemble.network_candidates.MAX_Z_SCORE", np.inf)
        model = tfmarkov.train(graph, out=directory, epochs=20).model
    predictions = model.predict(np.arange(graph.num_nodes))
    return TrainedEnsemble(model, directory, predictions, 1e-3 * predictions.std())


def test_each_kind_of_member_is_present(trained):
    kinds = {member["kind"] for member in trained.model.schema.members}
    assert kinds == {"columns", "linear", "trees", "network", "residuals"}


def test_members_together_predict_the_test_nodes(trained):
    nodes, targets = trained.model.graph.test
    assert trained.model.settings.task.get_metric().compute_score(targets, trained.predictions[nodes]) > 0.8


def test_reloaded_model_predicts_the_same(trained):
    model = keras.saving.load_model(trained.directory / "model.keras")
    np.testing.assert_array_equal(model.predict(np.arange(120)), trained.predictions)


def test_call_and_evaluate_agree_with_predict(trained):
    model = trained.model
    nodes, targets = model.graph.test
    np.testing.assert_allclose(model(tf.constant(nodes)), trained.predictions[nodes], atol=trained.tolerance)
    metric = model.settings.task.get_metric()
    logs = model.evaluate(nodes, targets, verbose=0, return_dict=True)
    assert logs[metric.name] == pytest.approx(
        metric.compute_score(targets, trained.predictions[nodes]), abs=1e-4
    )


def test_order_of_the_nodes_changes_no_prediction(trained):
    graph = trained.model.graph
    order = np.random.default_rng(0).permutation(graph.num_nodes)
    features = None if graph.features is None else graph.features[order]
    renumbered = tfmarkov.Graph(
        np.argsort(order)[graph.edges],
        edge_types=graph.edge_types,
        relations=graph.relations,
        ids=graph.ids[order],
        features=features,
    )
    np.testing.assert_allclose(
        trained.model.predict_graph(renumbered), trained.predictions[order], atol=trained.tolerance
    )


def test_new_node_is_predicted_like_its_neighbors(trained):
    graph = trained.model.graph
    neighbors = np.arange(0, 60, 3)  # all of one community
    new_edges = np.column_stack([np.full(20, 120), neighbors])
    new_edges[10:] = new_edges[10:, ::-1]
    later = tfmarkov.Graph(
        np.concatenate([graph.edges, new_edges]),
        edge_types=np.append(graph.edge_types, np.arange(20) % 2) if graph.relations else None,
        relations=graph.relations,
        ids=[*graph.ids, "new"],
        features=None if graph.features is None else np.vstack([graph.features, np.eye(6)[0]]),
    )
    prediction = trained.model.predict_graph(later)[-1]
    distances = [np.abs(trained.predictions[first::3].mean(axis=0) - prediction).sum() for first in range(3)]
    assert np.argmin(distances) == 0


def test_saved_model_needs_only_tensorflow(trained):
    graph = trained.model.graph
    request = {"node_id": graph.ids.tolist(), "edges": graph.edges.tolist()}
    if graph.relations:
        request["relation"] = np.array(graph.relations)[graph.edge_types].tolist()
    if graph.features is not None:
        request["features"] = graph.features.tolist()
    code = """
import json, sys, tensorflow as tf
saved = tf.saved_model.load(sys.argv[1])
function = saved.signatures["predict_graph"]
specs = function.structured_input_signature[1]
request = json.load(sys.stdin)
outputs = function(**{name: tf.constant(value, specs[name].dtype) for name, value in request.items()})
assert not {"tfmarkov", "lightgbm"} & sys.modules.keys()
print(outputs["prediction" if "prediction" in outputs else "probabilities"].numpy().tolist())
"""
    output = run_python(code, trained.directory / "serving/1", input=json.dumps(request))
    np.testing.assert_allclose(json.loads(output), trained.predictions, atol=trained.tolerance)


def test_explanation_names_nodes_of_the_same_community(trained):
    graph = trained.model.graph
    node = next(node for node in graph.split.test if node % 3 == 0)
    explanation = tfmarkov.explain(trained.model, graph.ids[node], top=5)
    communities = [int(item["id"][1:]) % 3 for item in explanation["nodes"]]
    assert communities.count(0) >= 3
    assert len(explanation["edges"]) == 5


def test_embeddings_have_a_finite_row_for_each_node(trained):
    table = tfmarkov.embed(trained.directory)
    assert table["id"].tolist() == trained.model.graph.ids.tolist()
    assert np.isfinite(table.drop(columns="id")).all(axis=None)


def test_fit_names_the_way_to_retrain(trained):
    with pytest.raises(InputError, match="previous=model"):
        trained.model.fit(*trained.model.graph.train)


def test_config_holds_the_given_settings_and_no_network_default(trained):
    config = read_config(trained.directory / "config.toml")
    assert (config["markov"], config["epochs"]) == ("ensemble", 20)
    assert not config.keys() & {"width", "patience", "learning_rate", "label_inputs"}


def test_retraining_selects_a_new_ensemble_and_compares_it(trained, without_networks):
    result = tfmarkov.train(trained.model.graph, previous=trained.directory)
    assert len(result.metrics["candidates"]) > 3
    assert result.metrics["previous"]["shared_nodes"] == 120
    assert result.metrics["previous"]["new"] == pytest.approx(result.metrics["test"]["mean"])
