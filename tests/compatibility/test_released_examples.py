"""The examples, names and behaviors that the README, docs/ and train/ of release 0.1.0 (eedbe7d) show.

Examples are copied with fewer epochs, and with small generated files under the names that they use.
A change that breaks one of these tests needs an upgrade step in the changelog.
"""

import io
import json
import shlex
import tomllib
from pathlib import Path

import keras
import keras_tuner
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import rdflib
import scipy.sparse as sp
import spektral
import tensorflow as tf

import tfmarkov
from tfmarkov.cli import main

CLASSES = ["blue", "green", "red"]
NODE_COUNT = 60
LATER_NODE_COUNT = 66
KARATE_NODE_COUNT = 34
SCORE_KEYS = {"mean", "std", "runs"}
TRAIN_KEYS = {
    *("metric", "test", "validation", "seconds", "epochs", "baselines"),
    *("classes", "temperature", "calibration_error"),
}
# The settings that the released docs, train/ scripts and train/configs name.
SETTING_NAMES = """
    task model markov depth width gamma beta activation floor transition layout blocks learn_beta unit_states
    published share_weights bases identity degree_inputs label_inputs feature_scaling decoder negatives n3
    dropout input_dropout node_dropout consistency l2 learning_rate batch_size fanout memory
    checkpoint_seconds epochs patience metric class_weights refit tolerance training_tolerance
    max_iterations seed runs
"""
READ_OPTION_NAMES = """
    labels features id_column label_column label_predicate split_column split_seed multi_label directed
    source_column target_column type_column weight_column header literal_features categorical keep drop
"""
MANIFEST = """\
[[edges]]
file = "orders.csv"          # relative to this file; the relation is "orders"
source_column = "customer"
target_column = "product"
source_type = "customer"
target_type = "product"

[[edges]]
file = "friends.csv"
relation = "knows"
source_type = "customer"
target_type = "customer"
directed = false

[[features]]
file = "products.csv"
node_type = "product"

[[labels]]
file = "churn.csv"
node_type = "customer"
label_column = "left"
"""
SPACE = """\
depth = [2, 4, 16]
gamma = { min = 0.8, max = 0.99 }
l2 = { min = 1e-5, max = 1e-2, log = true }
"""
LONG_RANGE_CONFIG = """\
markov = "equilibrium"
layout = "states"
transition = "identity"
activation = "none"
beta = 0.999
unit_states = true
max_iterations = 20000
feature_scaling = "none"
label_inputs = 0.0
dropout = 0.0
input_dropout = 0.0
l2 = 0.0
width = 8
epochs = 40
patience = 20
"""


def make_edges(node_count):
    """Return (source, target) rows, most of which join nodes of one class. Node i has class i % 3."""
    return np.array([(node, node - step) for step in (3, 6) for node in range(step, node_count)] + [(0, 1)])


def make_features(node_count):
    noise = np.random.default_rng(0).random((node_count, 4))
    return (noise + 0.5 * np.eye(4)[np.arange(node_count) % 3]).astype("float32")


def write_input_files(directory, node_count):
    """Write edges.csv, nodes.csv, nodes.parquet, labels.csv and kg.ttl to `directory`."""
    directory.mkdir(exist_ok=True)
    ids = np.array([f"http://example.org/{node}" for node in range(node_count)])
    edges = ids[make_edges(node_count)]
    labels = np.array(CLASSES)[np.arange(node_count) % 3]
    nodes = pd.DataFrame(make_features(node_count)).add_prefix("x").assign(id=ids)
    pd.DataFrame(edges, columns=["source", "target"]).to_csv(directory / "edges.csv", index=False)
    pd.DataFrame({"id": ids, "label": labels}).to_csv(directory / "labels.csv", index=False)
    nodes.to_csv(directory / "nodes.csv", index=False)
    nodes.to_parquet(directory / "nodes.parquet")
    triples = [f"<{source}> <http://example.org/knows> <{target}> ." for source, target in edges]
    for index, node in enumerate(ids):
        triples.append(f'<{node}> <http://example.org/affiliation> "{labels[index]}" .')
        triples.append(f"<{node}> <http://example.org/age> {20 + index % 7} .")
    (directory / "kg.ttl").write_text("\n".join(triples), encoding="utf-8")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """Change to a directory with the files that the examples read."""
    monkeypatch.chdir(tmp_path)
    write_input_files(tmp_path, NODE_COUNT)
    write_input_files(tmp_path / "march", LATER_NODE_COUNT)
    return tmp_path


@pytest.fixture
def run_command(capsys):
    """Return a function that runs a `tfmarkov` command line, checks its exit code and returns its stdout."""

    def run_and_capture(command):
        capsys.readouterr()
        exit_code = main(shlex.split(command)[1:])
        output = capsys.readouterr()
        assert exit_code == 0, output.err
        return output.out

    return run_and_capture


@pytest.fixture(scope="module")
def table_run(tmp_path_factory):
    """Return the run directory of a classifier that was trained on tables."""
    directory = tmp_path_factory.mktemp("table_run")
    write_input_files(directory, NODE_COUNT)
    graph = load_tables(directory)
    tfmarkov.train(graph, layout="states", epochs=3, out=directory / "run")
    return directory / "run"


@pytest.fixture(scope="module")
def link_run(tmp_path_factory):
    """Return the run directory of the link example."""
    directory = tmp_path_factory.mktemp("link_run") / "links"
    assert main(["train", "karate", "--task", "link", "--epochs", "2", "--out", str(directory)]) == 0
    return directory


def load_tables(directory=Path()):
    return tfmarkov.load(
        directory / "edges.csv", features=directory / "nodes.csv", labels=directory / "labels.csv"
    )


def make_typed_graph():
    edges = make_edges(NODE_COUNT)
    table = pd.DataFrame(edges, columns=["source", "target"])
    table["relation"] = np.where(np.arange(len(edges)) % 2, "causes", "treats")
    return tfmarkov.load(table, labels={str(node): CLASSES[node % 3] for node in range(NODE_COUNT)})


def make_sparse_adjacency(graph):
    return tf.sparse.from_dense(graph.adjacency().toarray())


def read_json(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def assert_rows_sum_to_one(probabilities):
    np.testing.assert_allclose(np.sum(probabilities, axis=1), 1, atol=1e-4)


# README.md


@pytest.mark.slow
def test_quick_start_command_writes_run_directory(run_command):
    run_command("tfmarkov train karate --out saved_models/karate --epochs 3")
    run = Path("saved_models/karate")
    expected = {"model.keras", "serving", "config.toml", "metrics.json", "run.json", "report.html", "logs"}
    assert {path.name for path in run.iterdir()} >= expected
    assert (run / "serving/1/saved_model.pb").is_file()
    assert list(run.glob("logs/1/**/*tfevents*"))


@pytest.mark.slow
def test_rdf_file_is_inspected_trained_and_predicted(run_command):
    assert "nodes" in run_command("tfmarkov inspect kg.ttl --labels labels.csv")
    run_command("tfmarkov train kg.ttl --labels labels.csv --out run --epochs 3")
    run_command("tfmarkov predict run -o predictions.csv")
    table = pd.read_csv("predictions.csv")
    assert list(table.columns) == ["id", "label", "probability", *CLASSES]
    assert len(table) == NODE_COUNT  # Literals have no row.
    for path in ("predictions.nt", "predictions.ttl"):
        run_command(f"tfmarkov predict run -o {path}")
        predicates = {str(predicate) for predicate in rdflib.Graph().parse(path).predicates()}
        assert predicates == {"urn:tfmarkov:label", "urn:tfmarkov:probability"}


@pytest.mark.slow
def test_readme_model_is_fitted_and_exported():
    graph = tfmarkov.load("karate")
    model = tfmarkov.NodeClassifier(graph)
    model.compile(optimizer="adam", loss="sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(*graph.train, validation_data=graph.validation, epochs=3, verbose=0)
    model.export("saved_models/model")
    assert isinstance(model, keras.Model)
    saved = tf.saved_model.load("saved_models/model")
    served = saved.serve(tf.constant([0, 33], tf.int64))
    np.testing.assert_allclose(served, model.predict([0, 33], verbose=0), atol=1e-3)


# docs/data.md


def test_karate_trains_on_one_node_per_class():
    graph = tfmarkov.load("karate")
    assert isinstance(graph, tfmarkov.Graph)
    assert graph.num_nodes == KARATE_NODE_COUNT
    assert sorted(graph.train[1]) == list(range(len(graph.classes)))
    assert graph.validation is None


def test_label_predicate_gives_classes_and_no_relation():
    graph = tfmarkov.load("kg.ttl", label_predicate="affiliation")
    assert len(graph.classes) == 3
    assert "http://example.org/affiliation" not in graph.relations
    assert graph.source["rdf"] is True


def test_literal_features_can_be_disabled():
    graph = tfmarkov.load("kg.ttl", label_predicate="affiliation")
    assert "http://example.org/age" in tfmarkov.io.feature_names(graph)
    assert tfmarkov.load("kg.ttl", label_predicate="affiliation", literal_features=False).num_features == 0


def test_tables_give_features_and_stratified_split():
    graph = tfmarkov.load("edges.csv", labels="labels.csv", features="nodes.parquet")
    assert graph.features.shape == (NODE_COUNT, 4)
    assert [len(part[0]) for part in (graph.train, graph.validation, graph.test)] == [36, 12, 12]
    assert len(graph.encoders) == 4


def test_feature_names_name_each_column():
    nodes = pd.read_csv("nodes.csv")[["id", "x0", "x3"]]
    nodes.loc[0, "x3"] = np.nan
    graph = tfmarkov.load("edges.csv", features=nodes)
    assert tfmarkov.io.feature_names(graph) == ["x0", "x3", "x3 is given"]


def test_split_column_without_validation_nodes_gives_five_folds():
    labels = pd.read_csv("labels.csv").assign(split=["train"] * 45 + ["test"] * 15)
    graph = tfmarkov.load("edges.csv", labels=labels)
    assert len(graph.splits) == 5
    assert graph.split.borrowed
    assert len(graph.split.test) == 15


def test_folds_are_made_of_any_graph():
    # The changelog has this upgrade step for `tfmarkov.io.splits.folds`.
    assert len(tfmarkov.io.make_folds(load_tables(), 3)) == 3


def test_describe_gives_the_figures_of_inspect(run_command):
    # The changelog has this upgrade step for `tfmarkov.io.summary.describe`.
    figures = json.loads(run_command("tfmarkov inspect edges.csv --labels labels.csv --json"))
    assert tfmarkov.io.describe_graph(tfmarkov.load("edges.csv", labels="labels.csv")) == figures


def test_source_records_how_the_graph_was_read():
    labels = pd.read_csv("labels.csv")
    nodes = pd.read_csv("nodes.csv").assign(team=labels["label"])
    labels.loc[len(labels)] = ["nobody", "red"]
    source = tfmarkov.load("edges.csv", labels=labels, features=nodes, split_seed=3).source
    assert Path(source["data"]).name == "edges.csv"
    assert source["format"] == "table"
    assert source["options"]["split_seed"] == 3
    assert len(source["checksums"]["edges.csv"]) == 64
    assert list(source["removed"]) == ["team"]
    assert list(source["missing"]) == ["nobody"]
    assert any("team" in note for note in source["notes"])
    assert source["rdf"] is False


def test_keep_and_drop_select_columns():
    nodes = pd.read_csv("nodes.csv").assign(team=pd.read_csv("labels.csv")["label"])
    graph = tfmarkov.load("edges.csv", labels="labels.csv", features=nodes, keep=["team"], drop=["x0", "x1"])
    assert tfmarkov.io.feature_names(graph) == ["team=blue", "team=green", "team=red", "x2", "x3"]


def test_later_dump_keeps_features_and_split():
    graph = load_tables()
    new = tfmarkov.load("march/edges.csv", features="march/nodes.csv", like=graph)
    assert tfmarkov.io.feature_names(new) == tfmarkov.io.feature_names(graph)
    assert new.source["unseen"]["nodes"] == LATER_NODE_COUNT - NODE_COUNT
    assert set(new.source["absent"]["test"]) == set(graph.ids[graph.split.test])
    labeled = tfmarkov.load(
        "march/edges.csv", features="march/nodes.csv", labels="march/labels.csv", like=graph
    )
    assert set(labeled.ids[labeled.split.test]) >= set(graph.ids[graph.split.test])


def test_missing_file_raises_input_error():
    with pytest.raises(tfmarkov.InputError, match=r"absent\.csv"):
        tfmarkov.load("absent.csv")


@pytest.mark.slow
def test_multi_label_predictions_join_classes_with_semicolons():
    labels = pd.read_csv("labels.csv")
    labels.loc[::2, "label"] += ";large"
    graph = tfmarkov.load("edges.csv", labels=labels, features="nodes.csv", multi_label=True)
    result = tfmarkov.train(graph, markov="none", epochs=3)
    table = tfmarkov.predict(result.model)
    thresholds = pd.Series(result.metrics["thresholds"])
    expected = [";".join(row.index[row >= thresholds]) for _, row in table[list(graph.classes)].iterrows()]
    assert table["label"].tolist() == expected
    assert result.metrics["metric"] == "macro_f1"


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet"])
def test_predictions_are_written_in_each_table_format(suffix, table_run, run_command):
    path = f"predictions.{suffix}"
    run_command(f"tfmarkov predict {table_run} -o {path}")
    separator = "\t" if suffix == "tsv" else ","
    table = pd.read_parquet(path) if suffix == "parquet" else pd.read_csv(path, sep=separator)
    pd.testing.assert_frame_equal(table, tfmarkov.predict(table_run), check_dtype=False, atol=1e-3)


# docs/data-formats.md


def test_manifest_prefixes_ids_with_node_types():
    nodes = np.arange(30)
    tables = {
        "orders": {"customer": nodes, "product": nodes % 4},
        "friends": {"source": nodes, "target": (nodes + 1) % 30},
        "products": {"id": nodes[:4], "price": [1.5, 2.0, 4.0, 8.0]},
        "churn": {"id": nodes, "left": np.where(nodes % 3, "no", "yes")},
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(f"{name}.csv", index=False)
    Path("shop.toml").write_text(MANIFEST, encoding="utf-8")
    graph = tfmarkov.load("shop.toml")
    assert set(graph.ids) >= {"customer:1", "product:1"}
    assert set(graph.relations) == {"orders", "knows"}
    assert list(graph.classes) == ["no", "yes"]


def test_edge_table_ids_are_text_and_repeated_edges_add_weights():
    Path("table.csv").write_text("from,to,weight\n007,7,1\n007,7,2\nNA,7,1\n", encoding="utf-8")
    graph = tfmarkov.load("table.csv", keep="NA")  # the changelog has this upgrade step
    assert set(graph.ids) == {"007", "7", "NA"}
    assert sorted(graph.weights) == [1, 3]


def test_rdflib_graph_is_read_like_its_file():
    graph = tfmarkov.load(rdflib.Graph().parse("kg.ttl"), label_predicate="affiliation")
    assert set(graph.ids) == set(tfmarkov.load("kg.ttl", label_predicate="affiliation").ids)


def test_npz_masks_give_the_split():
    nodes = np.arange(NODE_COUNT)
    masks = {"train_mask": nodes < 30, "val_mask": (nodes >= 30) & (nodes < 40), "test_mask": nodes >= 40}
    np.savez("graph.npz", edge_index=make_edges(60).T, x=make_features(60), y=nodes % 3, **masks)
    assert tfmarkov.load("graph.npz").split.validation.tolist() == list(range(30, 40))


def test_sparse_matrix_entry_is_the_edge_from_column_to_row():
    graph = tfmarkov.load(sp.csr_array(np.array([[0, 1], [0, 0]])))
    assert graph.edges.tolist() == [[1, 0]]
    assert graph.directed


def test_networkx_attribute_gives_labels():
    graph = tfmarkov.load(nx.karate_club_graph(), label_column="club")
    assert list(graph.classes) == ["Mr. Hi", "Officer"]


def test_spektral_conversion_round_trips():
    graph = load_tables()
    converted = tfmarkov.io.to_spektral(graph)
    assert converted.x.shape == (NODE_COUNT, 4)
    assert converted.y.shape == (NODE_COUNT, 3)
    np.testing.assert_array_equal(tfmarkov.load(converted).labels, graph.labels)


# docs/training.md


def test_graph_is_built_from_arrays():
    graph = tfmarkov.Graph(
        [(0, 1), (1, 2), (2, 3)],
        num_nodes=4,
        edge_types=[0, 1, 0],
        relations=["cites", "knows"],
        weights=[1.0, 2.0, 3.0],
        directed=True,
        features=np.eye(4),
        labels=[0, 1, 0, -1],
        classes=["no", "yes"],
        ids=["a", "b", "c", "d"],
        splits=[tfmarkov.Split([0], [1], [2])],
    )
    assert [part.tolist() for part in graph.validation] == [[1], [1]]
    assert [part.tolist() for part in graph.examples(np.array([1, 2]))] == [[1, 2], [1, 0]]
    assert graph.adjacency().toarray()[2, 1] == 2


def test_inspect_json_has_documented_keys(run_command):
    figures = json.loads(run_command("tfmarkov inspect edges.csv --labels labels.csv --json"))
    expected = {"nodes": 60, "edges": 112, "relations": 1, "features": 0, "classes": 3, "labelled": 60}
    assert {key: figures[key] for key in expected} == expected


def test_input_error_exits_with_2(capsys):
    assert main(["inspect", "absent.csv"]) == 2
    assert "absent.csv" in capsys.readouterr().err


def test_train_help_lists_every_setting_and_read_option(capsys):
    with pytest.raises(SystemExit):
        main(["train", "--help"])
    flags = {word.strip("[],") for word in capsys.readouterr().out.split()}
    expected = {f"--{name.replace('_', '-')}" for name in (SETTING_NAMES + READ_OPTION_NAMES).split()}
    assert expected | {"--no-refit", "--config", "--out", "--from", "--json"} <= flags


@pytest.mark.slow
def test_train_json_has_documented_keys(run_command):
    command = "tfmarkov train edges.csv --labels labels.csv --markov none --epochs 3 --runs 2 --json"
    metrics = json.loads(run_command(command))
    assert metrics.keys() >= TRAIN_KEYS
    assert metrics["test"].keys() == SCORE_KEYS
    assert len(metrics["test"]["runs"]) == 2
    assert len(metrics["baselines"]) >= 2


@pytest.mark.slow
def test_run_record_has_format_versions_and_checksums(table_run):
    assert read_json(table_run / "run.json").keys() >= {"format", "versions", "data", "files"}
    assert read_json(table_run / "metrics.json").keys() >= TRAIN_KEYS


@pytest.mark.slow
def test_config_repeats_the_run(table_run, run_command):
    command = "tfmarkov train edges.csv --features nodes.csv --labels labels.csv --json"
    metrics = json.loads(run_command(f"{command} --config {table_run / 'config.toml'}"))
    assert metrics["test"] == read_json(table_run / "metrics.json")["test"]


@pytest.mark.slow
def test_depth_command_scores_three_models(run_command):
    result = json.loads(run_command("tfmarkov depth karate --depths 2,8 --epochs 2 --out depths --json"))
    assert result.keys() >= {"metric", "models", "depths", "solved"}
    assert list(result["models"]) == ["none", "chain", "equilibrium"]
    assert list(result["depths"]) == ["2", "8"]
    assert Path("depths/depth.png").is_file()


@pytest.mark.slow
def test_sweep_depths_scores_the_given_variant():
    result = tfmarkov.sweep_depths(tfmarkov.load("karate"), [2], markov="none", epochs=2)
    assert result["models"]["none"]["2"].keys() == SCORE_KEYS


@pytest.mark.slow
def test_train_function_returns_model_and_metrics():
    graph = tfmarkov.load("karate")
    result = tfmarkov.train(graph, markov="chain", runs=3, out="run", epochs=3)
    table = tfmarkov.predict("run")
    assert len(result.metrics["test"]["runs"]) == 3
    assert result.metrics["validation"] == {"mean": None, "std": None, "runs": []}
    assert isinstance(tfmarkov.load_run("run"), tfmarkov.NodeClassifier)
    expected = result.model.predict(np.arange(graph.num_nodes), verbose=0)
    np.testing.assert_allclose(table[list(graph.classes)], expected, atol=1e-3)


@pytest.mark.slow
def test_classifier_is_fitted_evaluated_saved_and_loaded():
    graph = tfmarkov.load("karate")
    model = tfmarkov.NodeClassifier(graph, markov="loss", gamma=0.95)
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy", metrics=["accuracy"])
    history = model.fit(*graph.train, validation_data=graph.validation, epochs=3, verbose=0).history
    loss, accuracy = model.evaluate(*graph.test, verbose=0)
    model.save("model.keras")
    probabilities = keras.saving.load_model("model.keras").predict([0, 33])
    np.testing.assert_allclose(probabilities, model.predict([0, 33]), atol=1e-5)
    logs = model.evaluate(*graph.test, verbose=0, return_dict=True)
    assert logs.keys() >= {"task_loss", "markov_loss"}
    assert [logs["loss"], logs["accuracy"]] == pytest.approx([loss, accuracy])
    assert history.keys() >= {"loss", "accuracy", "task_loss", "markov_loss"}


@pytest.mark.slow
def test_classifier_is_fitted_on_a_tf_dataset():
    graph = load_tables()
    model = tfmarkov.NodeClassifier(graph, markov="none", seed=0)
    model.compile()
    dataset = tf.data.Dataset.from_tensor_slices(graph.train).batch(18)
    assert len(model.fit(dataset, epochs=2, verbose=0).history["accuracy"]) == 2


# docs/layers.md and docs/equilibrium.md


def test_functional_model_gives_class_probabilities():
    features, classes = 1433, 7
    x = keras.Input((features,))
    a = keras.Input((None,), sparse=True)
    h = tfmarkov.layers.GCNConv(16, "relu")([x, a])
    h = tfmarkov.layers.MarkovEquilibrium(beta=0.9)([h, a])
    model = keras.Model([x, a], keras.layers.Dense(classes, "softmax")(h))
    adjacency = make_sparse_adjacency(tfmarkov.load("karate"))
    probabilities = model([tf.ones((KARATE_NODE_COUNT, features)), adjacency])
    assert probabilities.shape == (KARATE_NODE_COUNT, classes)
    assert_rows_sum_to_one(probabilities)


@pytest.mark.parametrize("options", [{}, {"num_bases": 2}, {"num_blocks": 2}], ids=str)
def test_rgcn_conv_takes_an_adjacency_per_relation(options):
    x, a = keras.Input((4,)), keras.Input(batch_shape=(2, None, None), sparse=True)
    model = keras.Model([x, a], tfmarkov.layers.RGCNConv(6, **options)([x, a]))
    assert model([tf.ones((5, 4)), tf.sparse.from_dense(tf.ones((2, 5, 5)))]).shape == (5, 6)


def test_gcn_conv_without_normalization_takes_a_filtered_adjacency():
    graph = load_tables()
    x, adjacency = tf.constant(make_features(NODE_COUNT)), graph.adjacency().toarray()
    filtered = spektral.utils.gcn_filter(adjacency).astype("float32")
    expected = tfmarkov.layers.GCNConv(2, kernel_initializer="ones")([x, tf.sparse.from_dense(adjacency)])
    layer = tfmarkov.layers.GCNConv(2, kernel_initializer="ones", normalize=False)
    np.testing.assert_allclose(layer([x, tf.sparse.from_dense(filtered)]), expected, atol=1e-5)


@pytest.mark.parametrize("published", [False, True])
def test_markov_chain_keeps_graphs_apart_in_disjoint_mode(published):
    x, adjacency = tf.constant(make_features(8)), np.ones((4, 4), "float32")
    layer = tfmarkov.layers.MarkovChain(depth=2, published=published, floor=0.0)
    batch_adjacency = tf.sparse.from_dense(np.kron(np.eye(2, dtype="float32"), adjacency))
    outputs = layer([x, batch_adjacency, tf.constant([0] * 4 + [1] * 4)])
    np.testing.assert_allclose(outputs[:4], layer([x[:4], tf.sparse.from_dense(adjacency)]), atol=1e-5)


def test_positive_relu_applies_its_floor():
    outputs = tfmarkov.layers.PositiveReLU(floor=0.25)(tf.constant([[-1.0, 2.0]]))
    assert outputs.numpy().tolist() == [[0.25, 2.0]]


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"transition": "stochastic", "activation": "none", "learn_beta": True},
        {"transition": "signed", "activation": "tanh", "tolerance": 1e-4, "training_tolerance": 0.01},
        {"transition": "identity", "activation": "relu", "max_iterations": 500},
        {"activation": "positive_relu", "depth": 3},
    ],
    ids=lambda options: options["activation"],
)
def test_equilibrium_accepts_documented_options(options):
    layer = tfmarkov.layers.MarkovEquilibrium(**options)
    outputs = layer([tf.constant(make_features(NODE_COUNT)), make_sparse_adjacency(load_tables())])
    assert outputs.shape == (NODE_COUNT, 4)
    assert layer.get_config().items() >= options.items()


@pytest.mark.slow
def test_equilibrium_reports_solver_metrics():
    graph = load_tables()
    model = tfmarkov.NodeClassifier(graph, layout="blocks", blocks=2, label_inputs=0.5, degree_inputs=True)
    model.compile()
    logs = model.evaluate(*graph.test, verbose=0, return_dict=True)
    assert logs.keys() >= {"iterations", "residual", "error_bound"}


@pytest.mark.slow
def test_flags_override_the_long_range_config(run_command):
    Path("long-range.toml").write_text(LONG_RANGE_CONFIG, encoding="utf-8")
    run_command("tfmarkov train karate --config long-range.toml --epochs 2 --out run")
    config = tomllib.loads(Path("run/config.toml").read_text(encoding="utf-8"))
    assert config.items() >= (tomllib.loads(LONG_RANGE_CONFIG) | {"epochs": 2}).items()


# docs/links.md


@pytest.mark.slow
def test_predict_command_lists_new_links(link_run, run_command):
    table = pd.read_csv(io.StringIO(run_command(f"tfmarkov predict {link_run} --node 33 --top 5")))
    assert list(table.columns) == ["id", "label", "probability", "score"]
    assert table["id"].tolist() == [33] * 5
    assert set(table["label"]).isdisjoint({33, *nx.karate_club_graph()[33]})


@pytest.mark.slow
def test_embed_command_writes_vectors(link_run, run_command):
    run_command(f"tfmarkov embed {link_run} -o vectors.parquet")
    run_command(f"tfmarkov embed {link_run} -o vectors.tsv")
    table = pd.read_parquet("vectors.parquet")
    pd.testing.assert_frame_equal(table, tfmarkov.embed(link_run), check_dtype=False, atol=1e-5)
    np.testing.assert_allclose(np.loadtxt("vectors.tsv"), table.drop(columns="id"), atol=1e-3)
    assert Path("vectors.ids.tsv").read_text(encoding="utf-8").split() == table["id"].tolist()


@pytest.mark.slow
def test_embed_command_reads_a_later_dump(table_run, run_command):
    run_command(f"tfmarkov embed {table_run} --data march/edges.csv --features march/nodes.csv -o march.csv")
    assert len(pd.read_csv("march.csv")) == LATER_NODE_COUNT


@pytest.mark.slow
def test_explain_command_draws_and_prints_the_explanation(run_command):
    run_command("tfmarkov train karate --out classes --epochs 3")
    run_command("tfmarkov explain classes 5 -o why.png")
    explanation = json.loads(run_command("tfmarkov explain classes 5 --label 2 --json"))
    assert Path("why.png").read_bytes().startswith(b"\x89PNG")
    assert explanation.keys() >= {"id", "label", "nodes", "edges", "relations"}
    assert explanation["label"] == "2"
    assert tfmarkov.explain("classes", "5").keys() == explanation.keys()


@pytest.mark.slow
def test_link_is_explained(link_run, run_command):
    explanation = json.loads(run_command(f"tfmarkov explain {link_run} 5 --label 33 --json"))
    assert [explanation["id"], explanation["label"]] == ["5", "33"]


@pytest.mark.slow
def test_directory_of_triples_defaults_to_the_link_task(run_command):
    Path("triples").mkdir()
    lines = [f"e{source}\tr{source % 2}\te{target}\n" for source, target in make_edges(NODE_COUNT)]
    for name, part in {"train": lines[:90], "valid": lines[90:100], "test": lines[100:]}.items():
        Path("triples", f"{name}.txt").write_text("".join(part), encoding="utf-8")
    command = "tfmarkov train triples --markov none --depth 0 --epochs 2 --out run --json"
    assert json.loads(run_command(command))["metric"] == "mrr"
    output = run_command("tfmarkov predict run --node e3 --relation r1 --inverse --top 2")
    assert pd.read_csv(io.StringIO(output))["relation"].tolist() == ["r1", "r1"]


# docs/tuning.md


@pytest.mark.slow
def test_tune_command_writes_trials(run_command):
    command = "tfmarkov tune karate --task link --markov loss --trials 3 --epochs 2 --out search --json"
    assert json.loads(run_command(command)).keys() >= {"metric", "test", "trials", "winner", "search_seconds"}
    assert len(pd.read_csv("search/trials.csv")) == 3
    assert len(read_json("search/search.json")["trials"]) == 3


@pytest.mark.slow
def test_space_file_changes_ranges(run_command):
    Path("space.toml").write_text(SPACE, encoding="utf-8")
    command = "tfmarkov tune edges.csv --labels labels.csv --markov loss --trials 3 --epochs 2 --out search"
    run_command(f"{command} --space space.toml")
    trials = pd.read_csv("search/trials.csv")
    assert set(trials["depth"]) <= {2, 4, 16}
    assert trials["gamma"].between(0.8, 0.99).all()


@pytest.mark.slow
def test_hypermodel_works_with_a_keras_tuner():
    hypermodel = tfmarkov.HyperModel(tfmarkov.load("karate"), task="link", markov="none", depth=2, epochs=3)
    tuner = keras_tuner.RandomSearch(hypermodel, hypermodel.objective, max_trials=2, directory="trials")
    tuner.search()
    model = tuner.get_best_models()[0]
    assert isinstance(model, tfmarkov.LinkPredictor)


# docs/serving.md


@pytest.mark.slow
def test_saved_model_looks_up_ids(table_run):
    saved = tf.saved_model.load(str(table_run / "serving/1"))
    outputs = saved.signatures["serving_default"](node_id=tf.constant(["http://example.org/0", "nobody"]))
    expected = tfmarkov.predict(table_run).set_index("id").loc["http://example.org/0"]
    assert set(saved.signatures) == {"serving_default", "predict_graph", "predict_nodes", "serve"}
    assert saved.classes.numpy().astype(str).tolist() == CLASSES
    assert outputs["known"].numpy().tolist() == [True, False]
    assert outputs["label"].numpy().tolist() == [expected["label"].encode(), b""]
    np.testing.assert_allclose(outputs["probabilities"], [list(expected[CLASSES]), [0, 0, 0]], atol=1e-3)


@pytest.mark.slow
def test_predict_graph_agrees_across_signature_method_function_and_command(table_run, run_command):
    model = tfmarkov.load_run(table_run)
    graph = tfmarkov.load("march/edges.csv", features="march/nodes.csv", like=model.graph)
    expected = model.predict_graph(graph)
    assert expected.shape == (LATER_NODE_COUNT, 3)

    saved = tf.saved_model.load(str(table_run / "serving/1"))
    outputs = saved.signatures["predict_graph"](
        node_id=tf.constant(graph.ids.tolist()),
        edges=tf.constant(graph.edges, tf.int64),
        features=tf.constant(graph.features, tf.float32),
    )
    assert outputs.keys() == {"label", "probabilities", "known", "converged"}
    np.testing.assert_allclose(outputs["probabilities"], expected, atol=1e-3)

    table = tfmarkov.predict(table_run, "march/edges.csv", features="march/nodes.csv")
    np.testing.assert_allclose(table[CLASSES], expected, atol=1e-3)
    run_command(
        f"tfmarkov predict {table_run} --data march/edges.csv --features march/nodes.csv -o march.csv"
    )
    np.testing.assert_allclose(pd.read_csv("march.csv")[CLASSES], expected, atol=1e-3)


@pytest.mark.slow
def test_link_saved_model_has_documented_signatures(link_run):
    saved = tf.saved_model.load(str(link_run / "serving/1"))
    ids = tf.constant(["0", "nobody"])
    default = saved.signatures["serving_default"](node_id=ids)
    count = tf.constant(3, tf.int64)
    top = saved.signatures["top_links"](node_id=ids, inverse=tf.constant([False, True]), count=count)
    assert default.keys() == {"label", "probability", "score", "known"}
    assert default["score"].shape == (2, 10)
    assert top["label"].shape == (2, 3)
    assert saved.signatures["score"](source=ids, target=ids).keys() == {"score", "known"}
    assert saved.signatures["embed"](node_id=ids).keys() == {"vector", "known"}


@pytest.mark.slow
def test_retraining_adds_a_serving_version_and_a_comparison(run_command):
    run_command("tfmarkov train edges.csv --features nodes.csv --labels labels.csv --out run --epochs 2")
    output = run_command(
        "tfmarkov train march/edges.csv --features march/nodes.csv --labels march/labels.csv "
        "--from run --out run --json"
    )
    assert json.loads(output)["previous"].keys() >= {"old", "new", "changed"}
    assert sorted(path.name for path in Path("run/serving").iterdir()) == ["1", "2"]
    assert tomllib.loads(Path("run/config.toml").read_text(encoding="utf-8"))["epochs"] == 2


@pytest.mark.slow
def test_train_function_compares_with_a_previous_model(table_run):
    old = tfmarkov.load_run(table_run)
    graph = tfmarkov.load(
        "march/edges.csv", features="march/nodes.csv", labels="march/labels.csv", like=old.graph
    )
    assert tfmarkov.train(graph, previous=old).metrics["previous"]["shared_nodes"] == NODE_COUNT


# docs/scale.md


@pytest.mark.slow
def test_sampling_flags_are_stored_in_the_config(run_command):
    run_command(
        "tfmarkov train edges.csv --labels labels.csv --layout states --identity nodes --batch-size 18 "
        "--fanout 3 --memory 20 --checkpoint-seconds 0 --patience 0 --no-refit --epochs 2 --out run"
    )
    config = tomllib.loads(Path("run/config.toml").read_text(encoding="utf-8"))
    assert config.items() >= {"batch_size": 18, "fanout": 3, "refit": False}.items()
    assert not Path("run/checkpoints").exists()


@pytest.mark.slow
def test_classifier_with_batch_size_trains_on_samples():
    graph = load_tables()
    model = tfmarkov.NodeClassifier(graph, batch_size=512, markov="none", seed=0)
    model.compile()
    model.fit(*graph.train, epochs=2, verbose=0)
    assert_rows_sum_to_one(model.predict(graph.split.test, verbose=0))


@pytest.mark.slow
def test_train_function_accepts_a_strategy():
    result = tfmarkov.train(load_tables(), strategy=tf.distribute.get_strategy(), markov="none", epochs=2)
    assert len(result.metrics["test"]["runs"]) == 1


# train/


@pytest.mark.slow
def test_gcn_script_writes_logs_and_saved_model():
    graph = load_tables()
    model = tfmarkov.NodeClassifier(graph, model="gcn", markov="none", seed=0)
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy", metrics=["accuracy"])
    logs = keras.callbacks.TensorBoard("saved_models/gcn/logs")
    model.fit(*graph.train, validation_data=graph.validation, epochs=40, callbacks=[logs], verbose=2)
    model.export("saved_models/gcn/serving/1")
    assert model.evaluate(*graph.test, verbose=0)[1] > 0.7
    assert list(Path("saved_models/gcn/logs/validation").glob("*tfevents*"))
    assert Path("saved_models/gcn/serving/1/saved_model.pb").is_file()


@pytest.mark.slow
def test_rgcn_script_stops_early_and_saves():
    graph = make_typed_graph()
    model = tfmarkov.NodeClassifier(graph, model="rgcn", markov="none", seed=0)
    model.compile()
    stop = keras.callbacks.EarlyStopping(
        "val_accuracy", patience=3, start_from_epoch=2, restore_best_weights=True
    )
    history = model.fit(*graph.train, validation_data=graph.validation, epochs=100, callbacks=[stop])
    model.save("rgcn.keras")
    assert len(history.epoch) < 100
    expected = model.evaluate(*graph.test, verbose=0)
    assert keras.saving.load_model("rgcn.keras").evaluate(*graph.test, verbose=0) == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize("published", [True, False])
def test_markov_chain_script_reduces_the_loss(published):
    graph = load_tables()
    model = tfmarkov.NodeClassifier(graph, markov="chain", depth=64, published=published, seed=0)
    model.compile()
    initial_loss = model.evaluate(*graph.train, verbose=0)[0]
    model.fit(*graph.train, epochs=20, verbose=0)
    assert model.evaluate(*graph.train, verbose=0)[0] < initial_loss


@pytest.mark.slow
def test_links_script_predicts_and_evaluates():
    model = tfmarkov.LinkPredictor(make_typed_graph(), n3=0.005, seed=0)
    graph = model.graph
    model.compile()
    stop = keras.callbacks.EarlyStopping("val_mrr", mode="max", patience=5, restore_best_weights=True)
    model.fit(*graph.train, validation_data=graph.validation, epochs=2, callbacks=[stop], verbose=0)
    model.export("saved_models/links")
    table = tfmarkov.predict(model, nodes=["7"], relations=["causes"], top=3)
    assert list(table.columns) == ["id", "label", "probability", "relation", "score"]
    assert graph.train[0].shape[1] == 3
    assert 0 < model.evaluate(*graph.test, verbose=0, return_dict=True)["mrr"] <= 1
    saved = tf.saved_model.load("saved_models/links")
    outputs = saved.signatures["serving_default"](
        node_id=tf.constant(["7"]), relation=tf.constant(["causes"])
    )
    np.testing.assert_allclose(outputs["score"][0, :3], table["score"], atol=1e-3)


@pytest.mark.slow
def test_karate_script_trains_a_subclassed_model():
    from tfmarkov.layers import FeaturelessConv, GCNConv

    graph = tfmarkov.load("karate")
    a = make_sparse_adjacency(graph)

    class Karate(keras.Model):
        def __init__(self):
            super().__init__()
            self.first = FeaturelessConv.for_graph(a, 8, activation="tanh")
            self.second = GCNConv(8, "tanh")
            self.third = GCNConv(2, "tanh")
            self.classify = keras.layers.Dense(len(graph.classes), "softmax")

        def compute_embeddings(self):
            return self.third([self.second([self.first(a), a]), a])

        def call(self, nodes):
            return self.classify(tf.gather(self.compute_embeddings(), nodes))

    keras.utils.set_random_seed(0)
    model = Karate()
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy", metrics=["accuracy"])
    losses = model.fit(*graph.train, epochs=10, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    assert model.compute_embeddings().numpy()[graph.edges].shape == (78, 2, 2)
    np.testing.assert_array_equal(graph.labels[graph.split.train], graph.train[1])


@pytest.mark.slow
def test_markov_loss_script_trains_from_a_spektral_loader():
    from tfmarkov.layers import GCNConv

    graph = tfmarkov.load("karate")

    class SingleGraphDataset(spektral.data.Dataset):
        def read(self):
            features = np.eye(graph.num_nodes, dtype="float32")
            labels = np.eye(len(graph.classes))[graph.labels]
            return [spektral.data.Graph(features, graph.adjacency(), y=labels)]

    def make_loader(nodes):
        weights = np.isin(np.arange(graph.num_nodes), nodes) * graph.num_nodes / len(nodes)
        return spektral.data.SingleLoader(SingleGraphDataset(), sample_weights=weights).load()

    keras.utils.set_random_seed(0)
    x, a = keras.Input((graph.num_features or graph.num_nodes,)), keras.Input((None,), sparse=True)
    hidden = GCNConv(16, "relu", kernel_regularizer=keras.regularizers.L2(5e-4))([x, a])
    hidden = GCNConv(16, "relu", markov_loss=tfmarkov.MarkovLoss(gamma=0.95, depth=3))([hidden, a])
    outputs = GCNConv(len(graph.classes), "softmax")([keras.layers.Dropout(0.5)(hidden), a])
    model = keras.Model([x, a], outputs)
    model.compile("adam", "categorical_crossentropy", loss_weights=0.95, weighted_metrics=["accuracy"])
    history = model.fit(make_loader(graph.split.train), steps_per_epoch=1, epochs=3, shuffle=False).history
    assert history["markov_loss"][0] > 0
    assert "accuracy" in model.evaluate(make_loader(graph.split.test), steps=1, verbose=0, return_dict=True)


@pytest.mark.slow
def test_cora_features_are_a_sparse_matrix(shared_data):
    assert tfmarkov.load("cora").features.toarray().shape == (2708, 1433)
