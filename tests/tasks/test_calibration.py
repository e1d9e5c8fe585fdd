"""A run's probabilities are calibrated, also when class weights shift the prior."""

import numpy as np
import pytest

import tfmarkov
from tfmarkov import Graph, Split

pytestmark = pytest.mark.slow

NUM_NODES = 8000
SETTINGS = {"markov": "none", "depth": 0, "epochs": 60, "learning_rate": 0.05}


def make_imbalanced_graph(labels, has_validation=True):
    """Return a graph without edges whose features are the class indicators plus Gaussian noise."""
    indicators = labels if labels.ndim == 2 else np.eye(labels.max() + 1)[labels]
    features = indicators + np.random.default_rng(1).normal(0, 0.8, indicators.shape)
    train, validation, test = np.split(np.arange(NUM_NODES), [3000, 5000])
    split = Split(train, validation if has_validation else (), test)
    return Graph([], features=features, labels=labels, splits=[split])


def sample_labels(shares):
    return np.random.default_rng(0).choice(len(shares), NUM_NODES, p=shares)


def assert_calibrated(probabilities, outcomes):
    """Assert that, among the lower and the upper probabilities, the expected count is within 3 sigma."""
    is_upper = probabilities > np.quantile(probabilities, 0.97)
    for rows in (is_upper, ~is_upper):
        expected_count = float(probabilities[rows].sum())
        # The fitted calibration is uncertain too, which doubles the variance.
        assert outcomes[rows].sum() == pytest.approx(expected_count, abs=3 * np.sqrt(2 * expected_count))


@pytest.mark.parametrize(
    ("shares", "settings"),
    [
        pytest.param([0.98, 0.02], {}, id="2%"),
        pytest.param(
            [0.98, 0.02], {"markov": "equilibrium", "depth": None, "learning_rate": None}, id="default"
        ),
        pytest.param([0.9, 0.1], {}, id="10%"),
        pytest.param([0.9, 0.1], {"class_weights": True, "metric": "accuracy"}, id="explicit weights"),
        pytest.param([0.5, 0.3, 0.16, 0.02, 0.02], {}, id="rare among many"),
    ],
)
def test_probabilities_of_rare_classes_are_calibrated(shares, settings):
    graph = make_imbalanced_graph(sample_labels(shares))
    result = tfmarkov.train(graph, **(SETTINGS | settings))
    nodes, labels = graph.test
    assert_calibrated(result.model.predict(nodes)[:, -1], labels == len(shares) - 1)
    assert result.metrics["calibration_error"] < 0.04


def test_class_weights_are_corrected_without_validation_nodes():
    graph = make_imbalanced_graph(sample_labels([0.98, 0.02]), has_validation=False)
    nodes, labels = graph.test
    assert_calibrated(tfmarkov.train(graph, **SETTINGS).model.predict(nodes)[:, 1], labels)


@pytest.mark.parametrize("class_weights", [False, True])
def test_multi_label_probabilities_are_calibrated(class_weights):
    labels = np.random.default_rng(0).random((NUM_NODES, 3)) < [0.4, 0.1, 0.02]
    graph = make_imbalanced_graph(labels)
    nodes = graph.split.test
    probabilities = tfmarkov.train(graph, class_weights=class_weights, **SETTINGS).model.predict(nodes)
    for column in range(3):
        assert_calibrated(probabilities[:, column], labels[nodes, column])


@pytest.mark.parametrize("shares", [[0.98, 0.02], [0.5, 0.3, 0.2]], ids=["roc_auc", "accuracy"])
def test_reported_validation_score_is_that_of_the_selected_epoch(shares):
    result = tfmarkov.train(make_imbalanced_graph(sample_labels(shares)), **SETTINGS)
    best_score = max(result.model.history.history[f"val_{result.metrics['metric']}"])
    assert result.metrics["validation"]["mean"] == pytest.approx(best_score, abs=1e-6)
