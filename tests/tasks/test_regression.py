"""Node regression."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from sklearn import metrics

import tfmarkov
from tests.helpers import make_community_graph, make_regression_graph
from tests.models.variants import NODES, make_graph_request, train_model
from tfmarkov import Graph, InputError, NodeRegressor, Split
from tfmarkov.tasks import Regression

GRAPH = make_regression_graph()
LABEL_INPUTS = {"markov": "none", "label_inputs": 0.5}


def train_regressor(graph, epochs=30, **settings):
    return train_model(graph, epochs, NodeRegressor, **settings)


@pytest.fixture(scope="module")
def standard_model():
    return train_regressor(GRAPH, **LABEL_INPUTS)


@pytest.fixture(scope="module")
def result():
    return tfmarkov.train(make_regression_graph(1500, scale=20, offset=100), markov="none", epochs=40)


@pytest.mark.slow
def test_run_reports_r2_mae_and_rmse(result):
    nodes, targets = result.model.graph.test
    predictions = result.model.predict(nodes)
    other_scores = result.metrics["other_test_scores"]
    assert isinstance(result.model, NodeRegressor)
    assert result.metrics["test"]["mean"] > 0.8
    assert result.metrics["test"]["mean"] == pytest.approx(metrics.r2_score(targets, predictions))
    assert other_scores["mae"]["mean"] == pytest.approx(np.abs(targets - predictions).mean())
    assert other_scores["rmse"]["mean"] == pytest.approx(np.sqrt(np.square(targets - predictions).mean()))
    assert result.metrics["baselines"]["training_mean"]["mean"] == pytest.approx(0, abs=0.02)


@pytest.mark.slow
def test_interval_covers_90_percent_of_the_test_targets(result):
    nodes, targets = result.model.graph.test
    table = tfmarkov.predict(result).iloc[nodes]
    coverage = np.mean((table["lower"] <= targets) & (targets <= table["upper"]))
    assert coverage == pytest.approx(0.9, abs=0.05)
    assert result.metrics["interval"]["coverage"] == pytest.approx(coverage)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("metric", "select_best"), [("r2", np.argmax), ("mae", np.argmin), ("rmse", np.argmin)]
)
def test_selected_epoch_has_the_best_and_the_reported_validation_score(metric, select_best):
    result = tfmarkov.train(GRAPH, markov="none", metric=metric, epochs=60, learning_rate=0.1)
    scores = result.model.history.history[f"val_{metric}"]
    assert result.metrics["epochs"] == [select_best(scores) + 1]
    assert result.metrics["validation"]["mean"] == pytest.approx(scores[select_best(scores)], rel=1e-5)


@pytest.mark.parametrize(("scale", "offset"), [(1e6, 0), (1e-9, 0), (1, -273), (1, 1e9)])
def test_predictions_follow_the_unit_and_the_offset_of_the_targets(scale, offset, standard_model):
    model = train_regressor(make_regression_graph(scale=scale, offset=offset), **LABEL_INPUTS)
    np.testing.assert_allclose(
        (model.predict(NODES) - offset) / scale, standard_model.predict(NODES), atol=1e-3
    )
    expected_scores = standard_model.evaluate(*GRAPH.test, verbose=0)
    assert model.evaluate(*model.graph.test, verbose=0) == pytest.approx(expected_scores, abs=1e-3)


@pytest.mark.slow
def test_stored_and_served_predictions_keep_their_precision_at_a_large_offset(tmp_path):
    graph = make_regression_graph(offset=1e9)
    result = tfmarkov.train(graph, out=tmp_path / "run", markov="none", epochs=40)
    assert result.metrics["test"]["mean"] > 0.6
    expected = result.model.predict(NODES) - 1e9
    np.testing.assert_allclose(tfmarkov.predict(tmp_path / "run")["prediction"] - 1e9, expected, atol=1e-5)
    saved_model = tf.saved_model.load(next(tmp_path.rglob("saved_model.pb")).parent)
    request = tf.nest.map_structure(tf.constant, make_graph_request(graph))
    served = saved_model.signatures["predict_graph"](**request)["prediction"]
    np.testing.assert_allclose(served.numpy() - 1e9, expected, atol=1e-4)
    unknown = saved_model.signatures["serving_default"](node_id=tf.constant(["unknown"]))
    assert np.isnan(unknown["prediction"][0])


@pytest.mark.slow
def test_test_labels_change_no_prediction_and_no_interval():
    labels = GRAPH.labels.copy()
    labels[GRAPH.split.test] = 1e6
    first, second = (
        tfmarkov.predict(tfmarkov.train(graph, epochs=10, **LABEL_INPUTS))
        for graph in (GRAPH, GRAPH.replace(labels=labels))
    )
    assert first.equals(second)


@pytest.mark.slow
def test_label_inputs_carry_the_targets_of_neighbors():
    graph = make_regression_graph(600, num_features=0)
    model = train_regressor(graph, 60, identity="none", **LABEL_INPUTS)
    assert model.evaluate(*graph.test, verbose=0)[1] > 0.6


@pytest.mark.slow
def test_label_inputs_do_not_reveal_the_target_in_the_loss():
    graph = make_regression_graph(600, num_features=0).replace(
        labels=np.random.default_rng(0).normal(size=600)
    )
    model = train_regressor(graph, 60, identity="none", label_inputs=0.5, layout="blocks", width=4)
    assert np.mean(model.history.history["r2"][-20:]) < 0.1


@pytest.mark.slow
def test_constant_targets_are_predicted():
    model = train_regressor(GRAPH.replace(labels=np.full(90, 0.1)), 100, markov="none")
    np.testing.assert_allclose(model.predict(NODES), 0.1, atol=0.05)


def test_compiled_loss_and_metrics_are_in_the_unit_of_the_targets():
    graph = make_regression_graph(scale=50, offset=1000)
    model = NodeRegressor(graph, markov="none", l2=0.0, seed=0)
    model.compile(loss="mae", metrics=[keras.metrics.RootMeanSquaredError()])
    model.fit(*graph.train, epochs=3, verbose=0)
    nodes, targets = graph.test
    errors = model.predict(nodes) - targets
    expected = [np.abs(errors).mean(), np.sqrt(np.square(errors).mean())]
    assert model.evaluate(nodes, targets, verbose=0) == pytest.approx(expected, rel=1e-4)


@pytest.mark.slow
def test_train_on_batch_standardizes_the_targets_as_fit_does():
    graph = make_regression_graph(scale=50, offset=1000)
    model = NodeRegressor(graph, seed=0, dropout=0.0, **LABEL_INPUTS)
    model.compile()
    for _ in range(3):
        model.train_on_batch(*graph.train)
    expected = train_regressor(graph, 3, dropout=0.0, **LABEL_INPUTS).predict(NODES)
    np.testing.assert_allclose(model.predict(NODES), expected, atol=1e-2)


@pytest.mark.slow
def test_node_with_several_rows_gets_the_mean_of_its_targets():
    model = NodeRegressor(GRAPH, markov="none", dropout=0.0, l2=0.0, seed=0)
    model.compile()
    model.fit([5, 5, 5, 7], [1.0, 2.0, 6.0, -1.0], epochs=300, verbose=0)
    np.testing.assert_allclose(model.predict([5, 7]), [3, -1], atol=0.02)


def test_regression_on_numeric_class_names_predicts_their_values():
    graph = Regression.convert_labels(make_community_graph(classes=("10", "2.5", "-1")))
    assert graph.labels[:3].tolist() == [10, 2.5, -1]


@pytest.mark.slow
def test_too_few_validation_nodes_give_no_interval():
    graph = GRAPH.replace(splits=[Split(NODES[:40], NODES[40:48], NODES[48:])])
    result = tfmarkov.train(graph, markov="none", epochs=2)
    assert "interval" not in result.metrics
    assert tfmarkov.predict(result)["lower"].isna().all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.fit([0, 1], [0.5, np.nan]), "finite"),
        (lambda model: model.fit([0, 1], [[0.5, 1], [1, 2]]), "a number for each"),
        (lambda model: model.fit([0, 1], [0.5, 1], class_weight={0: 2.0}), "for classification"),
        (lambda model: tfmarkov.explain(model, "n1", label="a"), "predicts a number"),
        (lambda model: NodeRegressor(make_community_graph()), "numeric_labels=True"),
        (lambda model: NodeRegressor(Graph([[0, 1]])), "no labels"),
    ],
)
def test_invalid_arguments_raise_input_error(call, message):
    model = NodeRegressor(GRAPH, markov="none")
    model.compile()
    with pytest.raises(InputError, match=message):
        call(model)


@pytest.mark.slow
def test_single_output_equilibrium_with_a_floor_learns_its_damping_factor():
    graph = make_regression_graph()
    model = tfmarkov.NodeRegressor(
        graph, layout="scores", activation="positive_relu", learn_beta=True, seed=0
    )
    model.compile()
    model.fit(*graph.train, epochs=3, verbose=0)
    assert model.weight_index.weights["equilibrium.beta_logits"].numpy().item() != 2.0
