"""Which candidates an ensemble selects, and what it reports about them."""

import time

import numpy as np
import pandas as pd
import pytest

import tfmarkov
from tests.helpers import make_community_graph, make_regression_graph
from tfmarkov import Graph, InputError, Split
from tfmarkov.architectures import Ensemble
from tfmarkov.reports import text
from tfmarkov.selection.ensemble import fitting
from tfmarkov.selection.ensemble.baselines import predict_table_model
from tfmarkov.selection.ensemble.folds import Folds
from tfmarkov.selection.ensemble.table import Block, LabeledTable
from tfmarkov.settings import inherit_settings, resolve_settings, uses_ensemble
from tfmarkov.training.trainer import Trainer

GRAPH = make_community_graph()
NUM_NODES = 1200
SPLIT = Split(*np.split(np.random.default_rng(1).permutation(NUM_NODES), [480, 720]))


def make_signal_graph(signal):
    """Return a graph with two classes in which only `signal` tells them apart."""
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, NUM_NODES)
    features = rng.normal(size=(NUM_NODES, 4))
    edges = rng.integers(0, NUM_NODES, (3 * NUM_NODES, 2))
    if signal == "columns":
        labels = (features[:, 0] * features[:, 1] > 0).astype(int)
    elif signal == "text":
        words = rng.integers(0, 300, (NUM_NODES, 12))
        words[:, :4] = 2 * rng.integers(0, 20, (NUM_NODES, 4)) + labels[:, None]
        features = np.zeros((NUM_NODES, 300))
        np.put_along_axis(features, words, 1, axis=1)
    elif signal == "structure":
        labels = (np.bincount(edges.ravel(), minlength=NUM_NODES) > 5).astype(int)
    elif signal == "labels":
        edges = rng.integers(0, NUM_NODES, (8 * NUM_NODES, 2))
        edges = edges[(labels[edges[:, 0]] == labels[edges[:, 1]]) | (rng.random(len(edges)) < 0.05)]
    return Graph(edges, features=features, labels=labels, splits=[SPLIT])


def make_table(graph, **overrides):
    settings = resolve_settings(graph, {"markov": "ensemble"} | overrides)
    dataset = settings.task.make_dataset(graph)
    return LabeledTable(Folds(dataset, settings, dataset.get_split(), settings.task.refit))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, True),
        ({"epochs": 3, "metric": "log_loss", "time_limit": 5, "runs": 2}, True),
        ({"markov": "equilibrium"}, False),
        ({"model": "gcn"}, False),
        ({"layout": "blocks"}, False),
        ({"batch_size": 10}, False),
        ({"task": "link"}, False),
    ],
)
def test_job_trains_an_ensemble_unless_a_setting_describes_one_network(settings, expected):
    assert uses_ensemble(GRAPH, settings) is expected


def test_too_few_labels_give_the_equilibrium():
    karate = tfmarkov.load("karate")
    assert not uses_ensemble(karate, {})
    with pytest.raises(InputError, match=r"needs 20 .* Received: 4"):
        tfmarkov.train(karate, markov="ensemble")


def test_constructor_creates_the_equilibrium_and_refuses_an_ensemble():
    assert tfmarkov.NodeClassifier(GRAPH).settings.architecture.name == "equilibrium"
    with pytest.raises(InputError, match=r"tfmarkov\.train"):
        tfmarkov.NodeClassifier(GRAPH, markov="ensemble")


def test_network_setting_replaces_an_earlier_ensemble():
    previous = resolve_settings(GRAPH, {"markov": "ensemble"})
    assert uses_ensemble(GRAPH, inherit_settings(previous, {"seed": 1})[0])
    assert inherit_settings(previous, {"model": "gcn"})[0] == {"task": "classify", "model": "gcn"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"candidates": "none"}, "must be a list of tables"),
        ({"candidates": [{"trees": "own", "leafs": 4}]}, "Did you mean 'leaves'"),
        ({"candidates": [{"widht": 4}]}, "Did you mean 'width'"),
        ({"candidates": [{"markov": "ensemble"}]}, "must be a network or trees"),
        ({"markov": "ensemble", "task": "link"}, "predicts the labels of nodes"),
    ],
)
def test_invalid_settings_raise_input_error(settings, message):
    with pytest.raises(InputError, match=message):
        tfmarkov.train(GRAPH, **settings)


@pytest.mark.parametrize("refit", [True, False])
def test_label_inputs_of_a_fold_contain_no_label_of_that_fold(refit):
    table = make_table(make_regression_graph(num_relations=2), refit=refit)
    folds = table.folds
    blocks = [Block(path, np.arange(2), reads_labels=True) for path in table.label_paths]
    expected = np.hstack([table.compute_block(block, fold=0) for block in blocks])
    changed = make_table(table.folds.graph, refit=refit)
    changed.folds.targets[folds.split_rows(0)[1]] *= -1
    assert np.count_nonzero(expected) > expected.size / 2
    # The solver's stopping iteration depends on all groups, so equality holds to its tolerance.
    np.testing.assert_allclose(
        np.hstack([changed.compute_block(block, fold=0) for block in blocks]), expected, atol=2e-3
    )


def test_block_is_the_mean_along_its_path():
    graph = make_community_graph(num_relations=2)
    table = make_table(graph)
    source, target = graph.edges[graph.edge_types == 1].T
    adjacency = np.zeros((90, 90))
    adjacency[target, source] = 1
    forward, inverse = (
        matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1) for matrix in (adjacency, adjacency.T)
    )
    centered = graph.features - table.arrays["feature_centers"]
    actual = table.compute_block(Block((1, 3), table.feature_columns))
    np.testing.assert_allclose(actual, (forward @ inverse @ centered)[table.nodes], atol=1e-5)


@pytest.mark.slow
def test_final_table_models_reproduce_their_validation_predictions():
    table = make_table(make_community_graph(300, num_relations=2), refit=False)
    trainer = Trainer(table.folds.task.make_dataset(table.folds.graph))
    candidates = list(fitting._fit_table_candidates(trainer, table, fitting.TREE_CANDIDATES))
    rows = table.folds.scored_rows
    assert len(candidates) == 8
    for candidate in candidates:
        actual = predict_table_model(table, candidate, table.folds.examples.inputs[rows])
        errors = np.abs(actual - candidate.predictions[rows]).max(axis=1)
        # A value within the solver's tolerance of a threshold may take the other branch of a tree.
        assert np.quantile(errors, 0.8) < 5e-3, candidate.name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("signal", "graph_helps"), [("columns", False), ("text", False), ("structure", True), ("labels", True)]
)
def test_ensemble_matches_its_best_candidate_wherever_the_signal_is(signal, graph_helps):
    result = tfmarkov.train(make_signal_graph(signal), epochs=40)
    metrics = result.metrics
    best_score = max(entry["validation"] for entry in metrics["candidates"] if not entry["dropped"])
    assert best_score > 0.9
    assert metrics["validation"]["mean"] > best_score - 0.015
    assert metrics["test"]["mean"] > best_score - 0.03
    assert sum(entry["weight"] for entry in metrics["candidates"]) == pytest.approx(1)
    verdict = text.format_graph_verdict(result.model.settings.task, metrics)
    assert verdict.startswith("The graph helped" if graph_helps else "The graph did not help")


@pytest.mark.slow
@pytest.mark.parametrize("is_regression", [False, True])
def test_random_labels_around_hubs_validate_at_chance(without_networks, is_regression):
    rng = np.random.default_rng(0)
    edges = np.column_stack(
        [np.tile(np.arange(NUM_NODES), 2), NUM_NODES + rng.integers(0, [[8], [300]], (2, NUM_NODES)).ravel()]
    )
    labels = rng.normal(size=NUM_NODES) if is_regression else rng.integers(0, 2, NUM_NODES)
    labels = np.append(labels, np.full(300, np.nan if is_regression else -1))
    graph = Graph(edges, edge_types=np.arange(2).repeat(NUM_NODES), labels=labels, splits=[SPLIT])
    # With more columns than rows, leave-one-out predictions are the difference of nearly equal numbers.
    graph = graph.replace(features=rng.random((graph.num_nodes, 900)) < 0.02)
    metrics = tfmarkov.train(graph).metrics
    scores = [metrics["validation"]["mean"], *(entry["validation"] for entry in metrics["candidates"])]
    assert max(scores) < (0.02 if is_regression else 0.565)


@pytest.mark.slow
def test_residuals_recover_a_smooth_effect_that_no_column_holds(without_networks):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(NUM_NODES, 2))
    effect = np.convolve(rng.normal(size=NUM_NODES + 19), np.ones(20) / np.sqrt(20), "valid")
    edges = [(node, node + step) for step in (1, 2, 3) for node in range(NUM_NODES - step)]
    metrics = tfmarkov.train(
        Graph(edges, features=features, labels=3 * features[:, 0] + effect, splits=[SPLIT])
    ).metrics
    scores = {entry["name"]: entry["validation"] for entry in metrics["candidates"]}
    assert scores["ridge regression"] < 0.93
    assert scores["ridge regression + residuals"] > 0.97
    assert metrics["test"]["mean"] > 0.97
    assert metrics["interval"]["coverage"] == pytest.approx(0.9, abs=0.05)


@pytest.mark.slow
def test_without_refit_no_member_holds_a_validation_label(without_networks):
    model = tfmarkov.train(GRAPH, refit=False).model
    assert sorted(model.weight_index.weights["member_0.labeled_nodes"].numpy()) == sorted(GRAPH.split.train)
    assert "residuals" not in {member["kind"] for member in model.schema.members}


@pytest.mark.slow
def test_rare_class_gets_a_threshold_that_the_table_and_the_export_apply(without_networks, tmp_path):
    import tensorflow as tf

    rng = np.random.default_rng(0)
    labels = (rng.random(NUM_NODES) < 0.06).astype(int)
    graph = Graph(
        [], features=rng.normal(size=(NUM_NODES, 2)) + labels[:, None], labels=labels, splits=[SPLIT]
    )
    result = tfmarkov.train(graph, metric="average_precision", out=tmp_path)
    threshold = result.metrics["thresholds"]["1"]
    table = tfmarkov.predict(result)
    assert 0.05 < threshold < 0.4
    assert (table["label"] == "1").equals(table["1"] > threshold)
    assert table["probability"].tolist() == np.where(table["label"] == "1", table["1"], table["0"]).tolist()
    saved = tf.saved_model.load(tmp_path / "serving/1")
    served = saved.signatures["serving_default"](node_id=tf.constant(graph.ids))["label"]
    assert served.numpy().astype(str).tolist() == table["label"].tolist()
    top_rows = table.iloc[SPLIT.test].nlargest(100, "1").index
    assert result.metrics["precision_at_k"]["100"] == pytest.approx(labels[top_rows].mean(), abs=0.011)


@pytest.mark.slow
def test_given_candidates_enter_the_leaderboard(without_networks):
    candidates = [{"name": "stumps", "trees": "own", "leaves": 2}, {"markov": "none", "depth": 1}]
    metrics = tfmarkov.train(GRAPH, candidates=candidates, epochs=5).metrics
    assert {"stumps", "candidate 2"} <= {entry["name"] for entry in metrics["candidates"]}


@pytest.mark.slow
def test_network_that_diverges_or_cannot_help_gets_no_weight(monkeypatch):
    networks = {
        "diverging": {"markov": "none", "learning_rate": 1e30},
        "blind": {"markov": "none", "depth": 0},
    }
    monkeypatch.setattr(Ensemble, "list_networks", lambda *_: networks)
    entries = {
        entry["name"]: entry
        for entry in tfmarkov.train(make_signal_graph("labels"), epochs=5).metrics["candidates"]
    }
    assert "diverging" not in entries
    assert (entries["blind"]["dropped"], entries["blind"]["weight"]) == (True, 0)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"markov": "equilibrium"}], ids=["ensemble", "network"])
def test_expired_time_limit_gives_the_cheapest_usable_model(settings):
    result = tfmarkov.train(GRAPH, time_limit=5, start_time=time.monotonic() - 5, runs=3, **settings)
    assert len(result.metrics["test"]["runs"]) == 1
    assert result.metrics["epochs"] == ([1] if settings else [0])
    assert set(result.metrics["baselines"]) == {
        "commonest_class",
        "features_alone",
        "boosted_trees",
        "label_propagation",
    }
    assert np.isfinite(result.model.predict([0])).all()


@pytest.mark.slow
def test_interrupt_keeps_the_finished_candidates(monkeypatch):
    original = Trainer.fit_weights

    def interrupt_fit(trainer, *args, **kwargs):
        trainer.interrupted.set()
        return original(trainer, *args, **kwargs)

    monkeypatch.setattr(Trainer, "fit_weights", interrupt_fit)
    metrics = tfmarkov.train(GRAPH).metrics
    assert metrics["interrupted"]
    assert [
        entry["dropped"] for entry in metrics["candidates"] if entry["name"].startswith("equilibrium")
    ] == [True]
    assert metrics["test"]["mean"] > 0.9


def make_regional_graph(num_validation_regions):
    """Return 60 disjoint regions of one class each, with a weak feature. Each part has its own regions."""
    rng = np.random.default_rng(0)
    regions = np.arange(NUM_NODES).reshape(60, 20)
    edges = np.concatenate([rng.choice(region, (60, 2)) for region in regions])
    labels = np.arange(60).repeat(20) % 2
    parts = np.split(np.arange(NUM_NODES), [600 - 20 * num_validation_regions, 600])
    return Graph(
        edges,
        features=rng.normal(size=(NUM_NODES, 1)) + labels[:, None],
        labels=labels,
        splits=[Split(*parts)],
    )


@pytest.mark.slow
@pytest.mark.parametrize("num_validation_regions", [0, 10])
def test_split_by_region_selects_no_model_that_needs_labeled_neighbors(
    without_networks, num_validation_regions
):
    metrics = tfmarkov.train(make_regional_graph(num_validation_regions)).metrics
    assert metrics["baselines"]["label_propagation"]["mean"] == 0.5
    assert metrics["test"]["mean"] > 0.88
    assert metrics["validation"]["mean"] == pytest.approx(metrics["test"]["mean"], abs=0.1)


@pytest.mark.parametrize(("shift", "is_cross_validated"), [(0, True), (2, False)])
def test_validation_nodes_with_shifted_columns_are_the_only_fold(shift, is_cross_validated):
    graph = make_signal_graph("labels")
    features = graph.features.copy()
    features[SPLIT.validation, 0] += shift
    folds = make_table(graph.replace(features=features)).folds
    assert (folds.is_cross_validated, folds.trusts_labels) == (is_cross_validated, True)
    assert len(folds.final_rows) == len(SPLIT.train) + len(SPLIT.validation)


def test_copies_of_a_record_share_a_fold():
    rng = np.random.default_rng(0)
    nodes = pd.DataFrame(rng.normal(size=(100, 3))).add_prefix("x").assign(label=rng.choice(["a", "b"], 100))
    nodes = pd.concat([nodes, nodes]).assign(id=[f"n{index}" for index in range(200)])
    edges = pd.DataFrame(rng.choice(nodes["id"], (400, 2)), columns=["source", "target"])
    folds = make_table(tfmarkov.load(edges, features=nodes, label_column="label")).folds
    records = [int(name[1:]) % 100 for name in folds.graph.ids[folds.examples.inputs]]
    assert pd.Series(folds.groups).groupby(records).agg(
        ["size", "nunique"]
    ).drop_duplicates().values.tolist() == [[2, 1]]


@pytest.mark.slow
@pytest.mark.parametrize(("num_training", "num_validation"), [(1, 0), (1, 1), (2, 0), (3, 0), (6, 2)])
def test_baselines_accept_very_few_labels(num_training, num_validation):
    parts = np.split(np.arange(90), [num_training, num_training + num_validation])
    baselines = tfmarkov.train(GRAPH.replace(splits=[Split(*parts)]), markov="none", epochs=1).metrics[
        "baselines"
    ]
    assert baselines["commonest_class"]["mean"] == pytest.approx(1 / 3, abs=0.02)
    assert ("boosted_trees" in baselines) == (num_training + num_validation > 1)
