"""The scores that the default settings and the shipped configs reach."""

from pathlib import Path

import numpy as np
import pytest

import tfmarkov
from tfmarkov import Graph, Split
from tfmarkov.settings import read_config

CONFIG_DIRECTORY = Path(__file__).parents[2] / "train" / "configs"


@pytest.mark.slow
@pytest.mark.parametrize("directed", [False, True])
def test_long_range_config_propagates_a_signal_along_paths_of_100_nodes(directed):
    paths = np.arange(1200).reshape(12, 100)
    classes = np.arange(12) % 2
    features = np.zeros((1200, 2))
    features[paths[:, 0], classes] = 1
    graph = Graph(
        np.stack([paths[:, :-1].ravel(), paths[:, 1:].ravel()], axis=1),
        directed=directed,
        features=features,
        labels=classes.repeat(100),
        splits=[Split(*paths.reshape(3, -1))],
    )
    result = tfmarkov.train(graph, **read_config(CONFIG_DIRECTORY / "long-range.toml"))
    assert result.metrics["test"]["mean"] >= 0.99


@pytest.mark.slow
@pytest.mark.parametrize("markov", ["ensemble", "equilibrium"])
def test_rare_class_is_learned(markov):
    rng = np.random.default_rng(0)
    labels = (np.arange(3030) % 101 == 0).astype(int)
    features = rng.normal(size=(3030, 4)) + 3 * labels[:, None]
    graph = Graph(
        rng.integers(0, 3030, (6000, 2)),
        features=features,
        labels=labels,
        splits=[Split(*np.arange(3030).reshape(3, -1))],
    )
    result = tfmarkov.train(graph, markov=markov, epochs=100)
    assert result.model.settings.task.class_weights
    assert result.metrics["classes"]["1"]["f1"] >= 0.8


@pytest.mark.slow
def test_cora_is_accurate_and_calibrated(shared_data):
    metrics = tfmarkov.train(tfmarkov.load("cora"), layout="scores").metrics
    assert metrics["test"]["mean"] > 0.82
    assert metrics["calibration_error"] < 0.05
    assert 0.7 < metrics["baselines"]["label_propagation"]["mean"] < 0.8
    assert 0.5 < metrics["baselines"]["features_alone"]["mean"] < 0.62


@pytest.mark.parametrize("path", sorted(CONFIG_DIRECTORY.glob("*.toml")), ids=lambda path: path.stem)
def test_shipped_config_is_valid(path):
    assert read_config(path) != {}
