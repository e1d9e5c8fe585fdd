"""The SavedModel of a node model, and predictions for other graphs."""

import pickle
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import make_community_graph, run_python
from tests.models.variants import NODES, PLAIN, TYPED, VARIANTS, make_graph_request, train_model
from tfmarkov import Graph, NodeClassifier, Split
from tfmarkov.ops.edges import EdgeList

SPARSE = PLAIN.replace(features=np.eye(30)[NODES % 30] * (1 + NODES[:, None] % 4))


def add_weights(graph):
    return graph.replace(weights=np.linspace(0, 3, len(graph.edges)))


@pytest.fixture(scope="module")
def weighted_saved_model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("saved_model")
    NodeClassifier(add_weights(PLAIN), markov="none").export(directory)
    return tf.saved_model.load(directory)


@pytest.mark.slow
def test_signatures_need_only_tensorflow(tmp_path):
    names = ("gcn-loss", "scores", "blocks", "rgcn", "rgcn-chain", "rgcn-equilibrium")
    cases = {name: VARIANTS[name] for name in names} | {
        "weighted": (add_weights(PLAIN), {"layout": "states"})
    }
    for name, (graph, settings) in cases.items():
        model = train_model(graph, 3, **{"markov": "equilibrium"} | settings)
        model.head.assign_values({"temperature": 0.7, "class_bias": np.array([0.5, 0, -1])})
        model.export(tmp_path / name)
        larger = (
            make_community_graph(150, 4, 0, seed=1) if graph.relations else make_community_graph(150, seed=1)
        )
        if graph.weights is not None:
            larger = add_weights(larger)
        requests = [
            (make_graph_request(graph), model.predict(NODES)),
            (make_graph_request(larger), model.predict_graph(larger)),
        ]
        (tmp_path / f"{name}.pickle").write_bytes(pickle.dumps(requests))
    output = run_python(
        """
import pathlib, pickle, sys
sys.modules["tfmarkov"] = None
import numpy as np, tensorflow as tf
for path in pathlib.Path(sys.argv[1]).glob("*.pickle"):
    loaded = tf.saved_model.load(path.with_suffix(""))
    requests = pickle.loads(path.read_bytes())
    for request, expected in requests:
        outputs = loaded.signatures["predict_graph"](**tf.nest.map_structure(tf.constant, request))
        np.testing.assert_allclose(outputs["probabilities"], expected, atol=1e-4, err_msg=path.stem)
        assert outputs["known"].numpy().sum() == 90
    stored = requests[0][1]
    outputs = loaded.signatures["serving_default"](node_id=tf.constant(["n7", "unknown"]))
    np.testing.assert_array_equal(outputs["probabilities"], [stored[7], [0, 0, 0]])
    assert outputs["known"].numpy().tolist() == [True, False]
    assert outputs["label"].numpy().tolist() == [[b"a", b"b", b"c"][stored[7].argmax()], b""]
    np.testing.assert_array_equal(loaded.serve([3, 1]), stored[[3, 1]])
    print(path.stem)
""",
        tmp_path,
    )
    assert set(output.split()) == set(cases)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "min_nodes", "max_growth"),
    [({"markov": "none"}, 90, 1.05), ({"markov": "equilibrium", "batch_size": 32}, 900, 1.02)],
)
def test_program_does_not_grow_with_the_graph(settings, min_nodes, max_growth, tmp_path):
    sizes = []
    for num_nodes in (min_nodes, 9000):
        NodeClassifier(make_community_graph(num_nodes, 2, 0), **settings).export(tmp_path)
        sizes.append((tmp_path / "saved_model.pb").stat().st_size)
    assert sizes[1] < max_growth * sizes[0]


@pytest.mark.parametrize(
    ("name", "corrupt", "message"),
    [
        ("edges", lambda edges: edges + 80, "outside node_id"),
        ("weight", np.negative, "not negative"),
        ("weight", lambda weight: weight[:3], "one weight"),
        ("features", lambda features: features * np.nan, "NaN"),
        ("features", lambda features: features[:5], "one row"),
    ],
)
def test_malformed_request_is_refused_with_its_cause(name, corrupt, message, weighted_saved_model):
    request = make_graph_request(add_weights(PLAIN))
    request[name] = corrupt(request[name])
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        weighted_saved_model.signatures["predict_graph"](**tf.nest.map_structure(tf.constant, request))


def make_node_request(graph):
    """Return the inputs of `predict_nodes` for two nodes, with a repeated edge, a reverse and a self-loop."""
    request = {
        "node_id": np.array(["x", "y"]),
        "source": np.array(["x", "x", "n1", "n2", "y", "y"]),
        "target": np.array(["n1", "n1", "x", "y", "x", "y"]),
    }
    if graph.relations:
        request["relation"] = np.array(["r0", "r0", "r0", "r1", "r2", "r1"])
    if graph.weights is not None:
        request["weight"] = np.array([1, 2, 2.5, 1, 0.5, 3], np.float32)
    if graph.features is not None:
        request["features"] = graph.features[[5, 7]]
    return request


def append_request(graph, request):
    """Return `graph` with the nodes and edges of a `predict_nodes` request."""
    ids = [*graph.ids, *request["node_id"]]
    edges = [[ids.index(name) for name in request[end]] for end in ("source", "target")]
    edge_types = [graph.relations.index(name) for name in request.get("relation", ())]
    return Graph(
        np.vstack([graph.edges, np.transpose(edges)]),
        ids=ids,
        directed=graph.directed,
        relations=graph.relations,
        edge_types=np.append(graph.edge_types, edge_types) if graph.relations else None,
        weights=np.append(graph.weights, request["weight"]) if "weight" in request else None,
        features=np.vstack([graph.features, request["features"]]) if "features" in request else None,
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("graph", "settings"),
    [
        (PLAIN, {"markov": "equilibrium", "label_inputs": 0.5}),
        (add_weights(PLAIN), {"markov": "none", "degree_inputs": True}),
        (add_weights(PLAIN.replace(directed=True)), {"markov": "none"}),
        (SPARSE, {"markov": "equilibrium"}),
        (SPARSE, {"markov": "none", "feature_scaling": "columns"}),
        (TYPED, {"markov": "equilibrium"}),
        (TYPED.replace(directed=False), {"markov": "none"}),
    ],
    ids=["dense", "weighted", "directed", "sparse", "sparse-scaled", "typed", "typed-undirected"],
)
def test_new_nodes_get_the_predictions_of_the_extended_graph(graph, settings, tmp_path):
    model = train_model(graph, 3, **settings)
    model.export(tmp_path)
    saved_model = tf.saved_model.load(tmp_path)
    request = make_node_request(graph)
    later = append_request(graph, request)
    expected = model.predict_graph(later)
    outputs = saved_model.signatures["predict_nodes"](**tf.nest.map_structure(tf.constant, request))
    np.testing.assert_allclose(outputs["probabilities"], expected[90:], atol=1e-4)
    assert outputs["converged"].numpy().tolist() == [True, True]
    graph_request = tf.nest.map_structure(tf.constant, make_graph_request(later))
    outputs = saved_model.signatures["predict_graph"](**graph_request)
    np.testing.assert_allclose(outputs["probabilities"], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"node_id": ["x", "y", "y"], "features": np.zeros((3, 6), np.float32)}, "an id twice"),
        ({"node_id": ["x", "y", "n3"], "features": np.zeros((3, 6), np.float32)}, "id of the training graph"),
        ({"source": ["x"], "target": ["nobody"], "weight": [1.0]}, "unknown id"),
        ({"source": ["n1"], "target": ["n2"], "weight": [1.0]}, "an endpoint in node_id"),
        ({"source": ["x"]}, "one target"),
        ({"features": np.zeros((1, 6), np.float32)}, "one row"),
    ],
)
def test_malformed_new_nodes_are_refused_with_their_cause(changes, message, weighted_saved_model):
    request = make_node_request(add_weights(PLAIN)) | changes
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        weighted_saved_model.signatures["predict_nodes"](
            **{name: tf.constant(value) for name, value in request.items()}
        )


def test_export_traces_the_model_once_with_sparse_features(tmp_path):
    model = NodeClassifier(SPARSE, markov="none")
    model.predict(NODES)
    layer = model.encoder
    with mock.patch.object(type(layer), "prepare_batch", wraps=layer.prepare_batch) as prepare_batch:
        model.export(tmp_path)
    assert [type(call.args[0].features) for call in prepare_batch.call_args_list] == [EdgeList]


@pytest.mark.parametrize("graph", [PLAIN, TYPED], ids=["gcn", "rgcn"])
def test_request_with_edges_repeated_in_time_gives_the_stored_predictions(graph):
    columns = graph.get_edge_columns().take_rows(np.arange(len(graph.edges) + 100) % len(graph.edges))
    times = np.datetime64("2024-01-01") + np.arange(len(columns.edges))
    graph = graph.replace(**columns._replace(edge_times=times)._asdict())
    model = NodeClassifier(graph, markov="none", width=32, degree_inputs=True, seed=0)
    request = tf.nest.map_structure(tf.constant, make_graph_request(graph))
    module = model.head.build_serving_module(graph)
    outputs = module.predict_graph(**request)
    np.testing.assert_allclose(outputs["probabilities"], model.predict(NODES), atol=1e-5)


@pytest.mark.slow
def test_nodes_and_relations_are_matched_by_name():
    model = train_model(TYPED, markov="equilibrium", label_inputs=0.5)
    order = np.random.default_rng(0).permutation(90)
    shuffled = Graph(
        np.argsort(order)[TYPED.edges],
        ids=TYPED.ids[order],
        edge_types=2 - TYPED.edge_types,
        relations=TYPED.relations[::-1],
    )
    np.testing.assert_allclose(model.predict_graph(shuffled), model.predict(order), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("num_relations", [0, 2])
def test_new_node_of_a_featureless_graph_is_classified_from_its_neighbors(num_relations):
    graph = make_community_graph(600, num_relations, num_features=0, homophily=0.95)
    is_old_edge = (graph.edges < 540).all(axis=1)
    old_graph = Graph(
        **graph.get_edge_columns().take_rows(is_old_edge)._asdict(),
        relations=graph.relations,
        ids=graph.ids[:540],
        labels=graph.labels[:540],
        splits=[Split(np.arange(300))],
    )
    predictions = train_model(old_graph, 50, markov="equilibrium").predict_graph(graph).argmax(axis=1)
    assert np.mean(predictions[540:] == graph.labels[540:]) > 0.9


@pytest.mark.slow
def test_several_labels_are_joined_with_semicolons(tmp_path):
    graph = PLAIN.replace(labels=np.stack([PLAIN.labels == 0, PLAIN.labels < 2, PLAIN.labels > 5], axis=1))
    train_model(graph, 80, markov="none").export(tmp_path)
    loaded = tf.saved_model.load(tmp_path)
    labels = loaded.signatures["serving_default"](node_id=tf.constant(graph.ids.astype(str)))["label"].numpy()
    assert np.mean(labels == np.array([b"a;b", b"b", b""])[PLAIN.labels]) > 0.8
