"""Generate the fixtures in `format-1`. This script needs the code of commit eedbe7d.

    git worktree add ../released eedbe7d
    PYTHONPATH=../released TFMARKOV_DATA=DIRECTORY python tests/stored/generate_format_1.py

The fixtures record what that release wrote, so an existing fixture is never overwritten. The runs
`classify`, `link` and `search` predate this script. All graphs are synthetic, except that
`settings.json` holds settings and fingerprints of the public data sets.

Runs record the absolute paths of their inputs, so the inputs are read from `WORKING_DIRECTORY`.

Layout of `format-1`:
    inputs/NAME/        Input files. `later/` holds a later dump of the same data.
    NAME/               A run directory, with its recorded predictions and embeddings.
    runs.json           For each run: its input, settings and `predict` arguments.
    models/NAME/        A bare `NodeClassifier` or `LinkPredictor`, and `expected.json`.
    functional/NAME/    A Functional model of public layers, and its inputs and outputs in `arrays.npz`.
    searches/NAME/      An unfinished search. `searches.json` holds the arguments of each.
    settings.json       Resolved settings and graph fingerprints of the public data sets.
"""

import contextlib
import importlib.metadata
import json
import os
import shutil
import signal
from pathlib import Path
from unittest import mock

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

import tfmarkov
from tfmarkov import layers

OUTPUT_DIRECTORY = Path(__file__).resolve().parent / "format-1"
WORKING_DIRECTORY = Path("/data/example")
NODE_COUNT = 36
LATER_NODE_COUNT = 42
CLASSES = ("red", "green", "blue")
RELATIONS = ("cites", "knows")

# Paths are relative to inputs/NAME for the training data, and to inputs/NAME/later for the later dump.
INPUTS = {
    "plain": {"data": "edges.csv", "files": {"features": "nodes.csv", "labels": "labels.csv"}},
    "plain-featureless": {"directory": "plain", "data": "edges.csv", "files": {"labels": "labels.csv"}},
    "plain-binary": {
        "directory": "plain",
        "data": "edges.csv",
        "files": {"features": "nodes.csv", "labels": "binary-labels.csv"},
    },
    "plain-multi-label": {
        "directory": "plain",
        "data": "edges.csv",
        "files": {"features": "nodes.csv", "labels": "multi-labels.csv"},
        "options": {"multi_label": True},
    },
    "typed": {"data": "edges.csv", "files": {"features": "nodes.csv", "labels": "labels.csv"}},
    "typed-featureless": {"directory": "typed", "data": "edges.csv", "files": {"labels": "labels.csv"}},
    "columns": {
        "data": "edges.csv",
        "files": {"features": "nodes.parquet", "labels": "labels.csv"},
        "options": {"categorical": ["postcode"]},
    },
    "manifest": {"data": "graph.toml"},
    "rdf": {"data": "graph.ttl", "options": {"label_predicate": "team"}},
    "arrays": {"data": "graph.npz"},
}

# With weak regularization, predictions are far from uniform and so depend measurably on each weight.
COMMON_SETTINGS = {
    "width": 4,
    "epochs": 25,
    "patience": 0,
    "learning_rate": 0.03,
    "l2": 1e-4,
    "dropout": 0.1,
    "input_dropout": 0.1,
    "seed": 1,
}
SCORES = {"markov": "equilibrium", "layout": "scores"}
STATES = {"markov": "equilibrium", "layout": "states"}
BLOCKS = {"markov": "equilibrium", "layout": "blocks", "blocks": 2}
LINK = {"task": "link", "negatives": 8, "epochs": 5}
RUNS = {
    "none-depth-0": ("plain-multi-label", {"markov": "none", "depth": 0, "identity": "nodes"}),
    "none-depth-1": ("arrays", {"markov": "none", "depth": 1, "feature_scaling": "columns"}),
    "none-depth-2-sampled": ("typed", {"markov": "none", "depth": 2, "fanout": 2, "batch_size": 8}),
    "none-depth-4": ("plain-binary", {"markov": "none", "depth": 4, "metric": "roc_auc", "width": 6}),
    "none-shared-weights": (
        "typed",
        {"markov": "none", "depth": 4, "share_weights": True, "identity": "nodes", "bases": 2},
    ),
    "loss-gcn": ("columns", {"markov": "loss", "gamma": 0.8, "beta": 0.7, "depth": 4}),
    "loss-rgcn": ("typed-featureless", {"markov": "loss", "bases": 2, "metric": "macro_f1"}),
    "chain-rgcn": ("manifest", {"markov": "chain", "depth": 3, "beta": 0.6, "floor": 0.05}),
    "chain-published": (
        "plain",
        {"markov": "chain", "published": True, "depth": 2, "floor": 0.001, "feature_scaling": "sum"},
    ),
    "scores-stochastic": ("plain", {**SCORES, "beta": 0.6, "feature_scaling": "length"}),
    "scores-signed-rgcn": (
        "typed",
        {**SCORES, "transition": "signed", "learn_beta": False, "depth": 3, "identity": "none"},
    ),
    "states-signed-rgcn": ("rdf", {**STATES, "activation": "tanh", "degree_inputs": True}),
    "states-identity-sampled": (
        "plain-featureless",
        {**STATES, "transition": "identity", "unit_states": True, "label_inputs": 0.5, "fanout": 3},
    ),
    "blocks-gcn": ("plain", {**BLOCKS, "label_inputs": 0.5, "degree_inputs": True, "identity": "nodes"}),
    "blocks-rgcn": ("typed", {**BLOCKS, "transition": "stochastic", "bases": 2, "learn_beta": False}),
    "link-dot-scores": ("plain", {**LINK, **SCORES, "decoder": "dot"}),
    "link-distmult-none": ("typed-featureless", {**LINK, "markov": "none", "decoder": "distmult"}),
    "link-complex-states": (
        "typed",
        {**LINK, **STATES, "decoder": "complex", "transition": "signed", "identity": "pairs", "fanout": 3},
    ),
    "link-distmult-chain": ("plain", {**LINK, "markov": "chain", "depth": 2, "decoder": "distmult"}),
    "interrupted": ("plain", {"markov": "none", "dropout": 0.0, "input_dropout": 0.0}),
}
SERVED_RUN = "none-depth-1"
INTERRUPTED_EPOCH = 3

NO_DROPOUT = {"width": 4, "seed": 1, "dropout": 0.0, "input_dropout": 0.0, "learning_rate": 0.05}
# Values are (input, settings, compile mode). Many weights have equal shapes, so that restoring optimizer
# state to the wrong weight changes the next epoch and raises no shape error.
MODELS = {
    "classifier-default": ("plain", {**BLOCKS, "identity": "nodes", "degree_inputs": True}, "default"),
    "classifier-rmsprop": ("typed", {"markov": "loss", "gamma": 0.8, "bases": 2}, "rmsprop"),
    "classifier-untrained": ("plain", {"markov": "chain", "depth": 2}, "uncompiled"),
    "link-default": ("typed", {"task": "link", "transition": "signed", "negatives": 64}, "default"),
}

SPACE = """\
depth = [2, 3, 5]
gamma = { min = 0.8, max = 0.99 }
l2 = { min = 1e-5, max = 1e-2, log = true }
share_weights = [false, true]
"""
SEARCHES = {
    "default-space": {"input": "columns", "trials": 6, "settings": {"epochs": 2}},
    "space-file": {
        "input": "typed",
        "trials": 3,
        "space": "space.toml",
        "settings": {"markov": "loss", "width": 4, "epochs": 2},
    },
}

NODE_DATA_SETS = ("karate", "cora", "citeseer", "aifb", "mutag", "minesweeper", "chameleon_filtered", "texas")
LINK_DATA_SETS = ("umls", "wn18rr")


def write_json(path, value):
    path.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")


def make_edges(node_count):
    """Return (source, target) rows. A larger `node_count` extends the rows of a smaller one."""
    rng = np.random.default_rng(0)
    edges = [(0, 1), (1, 2)]
    for node in range(3, node_count):
        edges.append((node, node - 3))
        if node >= 6:
            # Four in five of these edges stay within a class.
            candidates = np.arange(node % 3, node - 3, 3) if node % 5 else np.arange(node - 3)
            edges.append((node, int(rng.choice(candidates))))
    return np.array(edges)


def make_features(node_count):
    """Return four noisy columns, the first three of which correlate with the class."""
    noise = np.random.default_rng(1).random((node_count, 4))
    return (noise + 0.8 * np.eye(4)[np.arange(node_count) % 3]).round(2)


def make_relation_indices(edge_count):
    return np.random.default_rng(2).integers(len(RELATIONS), size=edge_count)


def write_table(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pd.DataFrame(columns)
    if path.suffix == ".parquet":
        table.to_parquet(path, index=False)
    else:
        table.to_csv(path, index=False)


def write_inputs(root, node_count, subdirectory):
    """Write one dump of each input to `root/NAME/subdirectory`."""
    plain, typed, columns, manifest, rdf, arrays = (
        root / name / subdirectory for name in ("plain", "typed", "columns", "manifest", "rdf", "arrays")
    )
    nodes = np.arange(node_count)
    ids = np.array([f"n{node}" for node in nodes])
    edges = make_edges(node_count)
    endpoints = {"source": ids[edges[:, 0]], "target": ids[edges[:, 1]]}
    relations = np.array(RELATIONS)[make_relation_indices(len(edges))]
    features = make_features(node_count)
    feature_columns = {f"x{index}": column for index, column in enumerate(features.T)}
    labels = np.array(CLASSES)[nodes % 3]

    write_table(plain / "edges.csv", **endpoints)
    write_table(typed / "edges.csv", **endpoints, relation=relations)
    write_table(columns / "edges.csv", **endpoints, weight=1 + np.arange(len(edges)) % 4 / 2)
    for directory in (plain, typed):
        write_table(directory / "nodes.csv", id=ids, **feature_columns)
        write_table(directory / "labels.csv", id=ids, label=labels)
    write_table(plain / "binary-labels.csv", id=ids, label=np.where(nodes % 3 == 0, "yes", "no"))
    multi_labels = [f"{label};large" if node % 4 == 0 else label for node, label in enumerate(labels)]
    write_table(plain / "multi-labels.csv", id=ids, label=multi_labels)

    words = ["graph", "chain", "node", "edge", "walk", "state", "matrix", "Köln"]
    rng = np.random.default_rng(3)
    texts = [" ".join(rng.choice(words, 4, replace=False)) for _ in nodes]
    dates = [f"20{10 + node % 7}-{1 + node % 11:02}-{1 + node % 23:02}" for node in nodes]
    cities = [("Paris", "Oslo", "Rome", "Bern")[node % 4] if node < NODE_COUNT else "Riga" for node in nodes]
    write_table(
        columns / "nodes.parquet",
        id=ids,
        age=np.where(nodes % 5 == 0, np.nan, 20 + 30 * features[:, 0]),
        joined=dates,
        city=cities,
        active=nodes % 2 == 0,
        postcode=1000 + nodes % 5,
        biography=texts,
        vector=list(features[:, 1:]),
    )
    # A split without validation nodes gives five folds of the training nodes.
    write_table(columns / "labels.csv", id=ids, label=labels, split=np.where(nodes % 4 == 3, "test", "train"))

    write_table(manifest / "friends.csv", source=edges[:, 0], target=edges[:, 1])
    write_table(manifest / "orders.csv", customer=nodes, product=nodes % 7)
    write_table(manifest / "products.csv", id=nodes[:7], price=features[:7, 3], color=cities[:7])
    write_table(manifest / "customers.csv", id=nodes, visits=features[:, 0])
    write_table(manifest / "churn.csv", id=nodes, left=labels)
    (manifest / "graph.toml").write_text(
        '[[edges]]\nfile = "orders.csv"\nsource_column = "customer"\ntarget_column = "product"\n'
        'source_type = "customer"\ntarget_type = "product"\n\n'
        '[[edges]]\nfile = "friends.csv"\nrelation = "knows"\nsource_type = "customer"\n'
        'target_type = "customer"\ndirected = false\n\n'
        '[[features]]\nfile = "products.csv"\nnode_type = "product"\n\n'
        '[[features]]\nfile = "customers.csv"\nnode_type = "customer"\n\n'
        '[[labels]]\nfile = "churn.csv"\nnode_type = "customer"\nlabel_column = "left"\n',
        encoding="utf-8",
    )

    lines = ["@prefix : <http://example.org/> .", "@prefix xsd: <http://www.w3.org/2001/XMLSchema#> ."]
    lines += [
        f":n{source} :{name} :n{target} ." for (source, target), name in zip(edges, relations, strict=True)
    ]
    for node in nodes:
        lines.append(f':n{node} :team :{labels[node]} ; :age {20 + node % 5} ; :city "{cities[node]}"@en .')
        if node % 2:
            lines.append(f':n{node} :joined "202{node % 4}-03-15"^^xsd:date .')
    lines += [f':n{node} :biography "{texts[node]}" .' for node in range(5)]
    lines.append(":n0 :knows [ :age 21 ] .")
    rdf.mkdir(parents=True, exist_ok=True)
    (rdf / "graph.ttl").write_text("\n".join(lines) + "\n", encoding="utf-8")

    arrays.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(arrays / "graph.npz", edges=edges, x=features * [1, 10, 100, 0.1], y=nodes % 3)


def get_input_arguments(name, subdirectory=""):
    """Return the `source` and the keyword arguments of `tfmarkov.load` for the input `name`."""
    record = INPUTS[name]
    directory = WORKING_DIRECTORY / "inputs" / record.get("directory", name) / subdirectory
    files = {option: directory / file for option, file in record.get("files", {}).items()}
    return directory / record["data"], files | record.get("options", {})


def load_input(name):
    source, options = get_input_arguments(name)
    return tfmarkov.load(source, **options)


@contextlib.contextmanager
def interrupt_training(epoch_count):
    """Send SIGINT to this process during epoch number `epoch_count`."""
    callback_class = importlib.import_module("tfmarkov.runs.callbacks").Progress

    def send_interrupt(self, epoch, logs):
        if epoch + 1 == epoch_count:
            signal.raise_signal(signal.SIGINT)

    with mock.patch.object(callback_class, "on_epoch_end", send_interrupt):
        yield


def get_package_version(name):
    """Return the version to record. The installed tfmarkov can differ from the one on PYTHONPATH."""
    return "0.1.0" if name == "tfmarkov" else importlib.metadata.version(name)


def generate_run(name, directory):
    input_name, settings = RUNS[name]
    settings = COMMON_SETTINGS | settings
    graph = load_input(input_name)
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch("tfmarkov.runs.folder.metadata", version=get_package_version))
        if name != SERVED_RUN:  # The SavedModel would be deleted below, and its export is slow.
            stack.enter_context(mock.patch("tfmarkov.models.graph_model.GraphModel.export"))
        if name == "interrupted":
            stack.enter_context(interrupt_training(INTERRUPTED_EPOCH))
        tfmarkov.train(graph, out=directory, **settings)
    shutil.rmtree(directory / "logs")
    (directory / "report.html").unlink()
    if name != SERVED_RUN:
        (directory / "serving").rmdir()

    model = tfmarkov.load_run(directory)
    arguments = get_predict_arguments(settings)
    source, options = get_input_arguments(input_name, "later")
    options = {option: value for option, value in options.items() if option == "features"}
    tables = {
        "predictions.csv": tfmarkov.predict(model, **arguments),
        "embeddings.csv": tfmarkov.embed(model),
        "later-predictions.csv": tfmarkov.predict(model, source, **arguments, **options),
    }
    if name == "interrupted":
        tables["finished-predictions.csv"] = tfmarkov.predict(tfmarkov.train(graph, **settings).model)
    for file, table in tables.items():
        table.to_csv(directory / file, index=False, float_format="%.5g")


def get_predict_arguments(settings):
    return {"top": 2} if settings.get("task") == "link" else {}


def generate_model(name, directory):
    input_name, settings, compile_mode = MODELS[name]
    settings = NO_DROPOUT | settings
    is_link_model = settings.get("task") == "link"
    model_class = tfmarkov.LinkPredictor if is_link_model else tfmarkov.NodeClassifier
    model = model_class(load_input(input_name), **settings)
    if compile_mode == "default":
        model.compile()
    elif compile_mode == "rmsprop":
        model.compile(keras.optimizers.RMSprop(0.02), "sparse_categorical_crossentropy", metrics=["accuracy"])
    graph = model.graph
    if compile_mode != "uncompiled":
        model.fit(*graph.train, epochs=4, verbose=0)
    directory.mkdir(parents=True)
    model.save(directory / "model.keras")
    model.save_weights(directory / "model.weights.h5")

    x = graph.train[0][:20] if is_link_model else np.arange(graph.num_nodes)
    expected = {"input": input_name, "settings": settings, "compile": compile_mode, "x": x.tolist()}
    expected["predictions"] = model.predict(x, verbose=0).astype(float).round(5).tolist()
    if compile_mode != "uncompiled":
        expected["evaluate"] = model.evaluate(*graph.test, verbose=0)
        expected["evaluate_dict"] = model.evaluate(*graph.test, verbose=0, return_dict=True)
        restored = keras.saving.load_model(directory / "model.keras")
        restored.fit(*graph.train, epochs=1, verbose=0)
        expected["predictions_after_fit"] = restored.predict(x, verbose=0).astype(float).round(5).tolist()
    (directory / "expected.json").write_text(json.dumps(expected) + "\n", encoding="utf-8")


def build_gcn_outputs(x, a, adjacency):
    hidden = layers.GCNConv(4, "relu", kernel_regularizer=keras.regularizers.L2(0.01))([x, a])
    markov_loss = tfmarkov.MarkovLoss(0.9, depth=4, beta=0.7)
    return [
        layers.PositiveReLU(0.2)(layers.GCNConv(4, markov_loss=markov_loss)([hidden, a])),
        layers.GCNConv(4, use_bias=False, normalize=False)([x, a]),
        layers.FeaturelessConv.for_graph(adjacency, 4, activation="tanh")(a),
        layers.MarkovChain(depth=3, beta=0.6)([hidden, a]),
        layers.MarkovChain(3, depth=2, floor=0.001, published=True)([x, a]),
    ]


def build_rgcn_outputs(x, a, adjacency):
    hidden = layers.RGCNConv(4, "relu")([x, a])
    return [
        layers.RGCNConv(4, num_bases=2, markov_loss=tfmarkov.MarkovLoss(0.8, scale=2.0))([hidden, a]),
        layers.RGCNConv(4, num_blocks=2)([x, a]),
        layers.RGCNConv(4, inverse=False, self_loops=False, use_bias=False)([x, a]),
        layers.FeaturelessConv.for_graph(adjacency, 4, use_bias=False)(a),
        layers.FeaturelessConv.for_graph(adjacency, 4, num_bases=2)(a),
        layers.MarkovChain(4, depth=2)([x, a]),
        layers.MarkovEquilibrium(4, beta=0.7, transition="signed", learn_beta=True)([x, a]),
    ]


def build_equilibrium_outputs(x, a, adjacency):
    return [
        layers.MarkovEquilibrium(beta=0.9)([x, a]),
        layers.MarkovEquilibrium(4, beta=0.6, learn_beta=True, activation="positive_relu", floor=0.3)([x, a]),
        layers.MarkovEquilibrium(3, transition="signed", activation="tanh", self_loops=False)([x, a]),
        layers.MarkovEquilibrium(transition="identity", learn_beta=True, depth=2)([x, a]),
    ]


FUNCTIONAL_MODELS = {
    "gcn": build_gcn_outputs,
    "rgcn": build_rgcn_outputs,
    "equilibrium": build_equilibrium_outputs,
}


def generate_functional_model(name, directory):
    keras.utils.set_random_seed(0)
    edges = make_edges(NODE_COUNT)
    features = make_features(NODE_COUNT).astype("float32")
    dense = np.zeros((len(RELATIONS), NODE_COUNT, NODE_COUNT), "float32")
    dense[make_relation_indices(len(edges)), edges[:, 1], edges[:, 0]] = 1
    if name == "rgcn":
        a = keras.Input(batch_shape=(len(RELATIONS), None, None), sparse=True)
    else:
        dense = np.maximum(dense.sum(0), dense.sum(0).T)
        a = keras.Input((None,), sparse=True)
    adjacency = tf.sparse.from_dense(dense)
    x = keras.Input((4,))
    outputs = keras.layers.Concatenate()(FUNCTIONAL_MODELS[name](x, a, adjacency))
    model = keras.Model([x, a], outputs)
    # Constant initial values, such as zero biases, would hide a weight that was not restored.
    rng = np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign_add(rng.normal(0, 0.3, weight.shape).astype("float32"))
    directory.mkdir(parents=True)
    model.save(directory / "model.keras")
    model.save_weights(directory / "model.weights.h5")
    predictions = model([tf.constant(features), adjacency]).numpy()
    model([tf.constant(features), adjacency], training=True)
    loss = sum(float(value) for value in model.losses)
    np.savez_compressed(directory / "arrays.npz", x=features, a=dense, outputs=predictions, loss=loss)


def generate_search(name, directory):
    search = SEARCHES[name]
    space = WORKING_DIRECTORY / "inputs" / search["space"] if "space" in search else None
    graph = load_input(search["input"])
    with mock.patch("tfmarkov.runs.tuning.train_with"):  # Stop before the best trial is trained.
        tfmarkov.tune(graph, trials=search["trials"], space=space, out=directory, **search["settings"])


def generate_settings(path):
    """Write each data set's fingerprint, and the settings that each set of overrides resolves to."""
    resolve_settings = importlib.import_module("tfmarkov.defaults").resolve
    compute_fingerprint = importlib.import_module("tfmarkov.graph_store").fingerprint
    variants = [{}, *({"markov": markov} for markov in ("none", "loss", "chain", "equilibrium"))]
    variants += [{"markov": "equilibrium", "layout": layout} for layout in ("scores", "states", "blocks")]
    link_variants = [{"task": "link", **variant} for variant in variants]
    facebook = Path(os.environ["TFMARKOV_DATA"], "facebook")
    sections = []
    for name in (*NODE_DATA_SETS, *LINK_DATA_SETS, "facebook"):
        if name == "facebook":
            labels = facebook / "facebook_target.csv"
            graph = tfmarkov.load(facebook / "facebook_edges.csv", labels=labels, label_column="page_type")
        else:
            graph = tfmarkov.load(name)
        cases = []
        for variant in variants if name in LINK_DATA_SETS else variants + link_variants:
            overrides = {**variant, "memory": 20}
            cases.append({"overrides": overrides, "settings": resolve_settings(graph, overrides).as_dict()})
        lines = ",\n".join(f"  {json.dumps(case, separators=(',', ':'))}" for case in cases)
        sections.append(
            f'"{name}": {{"fingerprint": "{compute_fingerprint(graph)}", "cases": [\n{lines}\n]}}'
        )
    path.write_text("{\n" + ",\n".join(sections) + "\n}\n", encoding="utf-8")


def generate_fixtures():
    if not (OUTPUT_DIRECTORY / "inputs").exists():
        write_inputs(OUTPUT_DIRECTORY / "inputs", NODE_COUNT, "")
        write_inputs(OUTPUT_DIRECTORY / "inputs", LATER_NODE_COUNT, "later")
        (OUTPUT_DIRECTORY / "inputs/space.toml").write_text(SPACE, encoding="utf-8")
    shutil.copytree(OUTPUT_DIRECTORY / "inputs", WORKING_DIRECTORY / "inputs", dirs_exist_ok=True)
    write_json(OUTPUT_DIRECTORY / "inputs/inputs.json", INPUTS)
    runs = {
        name: {
            "input": input_name,
            "settings": COMMON_SETTINGS | settings,
            "predict": get_predict_arguments(settings),
        }
        for name, (input_name, settings) in RUNS.items()
    }
    write_json(OUTPUT_DIRECTORY / "runs.json", runs)
    write_json(OUTPUT_DIRECTORY / "searches.json", SEARCHES)

    for subdirectory, names, generate_fixture in (
        ("functional", FUNCTIONAL_MODELS, generate_functional_model),
        ("", RUNS, generate_run),
        ("models", MODELS, generate_model),
        ("searches", SEARCHES, generate_search),
    ):
        for name in names:
            destination = OUTPUT_DIRECTORY / subdirectory / name
            if destination.exists():
                continue
            print(f"Generating {Path(subdirectory, name)}", flush=True)
            directory = WORKING_DIRECTORY / "outputs" / subdirectory / name
            shutil.rmtree(directory, ignore_errors=True)
            generate_fixture(name, directory)
            shutil.copytree(directory, destination)
    if not (OUTPUT_DIRECTORY / "settings.json").exists():
        generate_settings(OUTPUT_DIRECTORY / "settings.json")


if __name__ == "__main__":
    generate_fixtures()
