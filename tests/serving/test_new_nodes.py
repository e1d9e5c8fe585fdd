"""`:predict_nodes` gives what `tfmarkov.predict` gives after the same rows are appended to the data."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from starlette.testclient import TestClient

import tfmarkov
from tests.helpers import make_community_graph
from tfmarkov.serving import create_app
from tfmarkov.serving.new_nodes import features

pytestmark = pytest.mark.slow

PATH = "/v1/models/tfmarkov:predict_nodes"
NODE_COUNT = 60
EX = "http://example.org/"
XSD_INTEGER = "^^<http://www.w3.org/2001/XMLSchema#integer>"


class Server(NamedTuple):
    model: tfmarkov.NodeClassifier
    client: TestClient

    def predict_nodes(self, nodes, edges=()):
        response = self.client.post(PATH, json={"nodes": nodes, "edges": list(edges)})
        assert response.status_code == 200, response.text
        return response.json()["predictions"]


def serve_graph(graph, directory, model_class=tfmarkov.NodeClassifier, **settings):
    model = model_class(graph, seed=0, markov="none", **settings)
    model.compile()
    model.fit(*model.graph.train, epochs=5, verbose=0)
    model.export(directory / "serving/1")
    return Server(model, TestClient(create_app(directory)))


def assert_predictions_equal(rows, table):
    """Compares response rows with the result of `tfmarkov.predict`, which has a last column per class."""
    expected = table.set_index("id").loc[[row["id"] for row in rows]]
    probabilities = pd.DataFrame([row["probabilities"] for row in rows])
    np.testing.assert_allclose(probabilities, expected.iloc[:, -probabilities.shape[1] :], atol=1e-5)
    assert [row["label"] for row in rows] == expected["label"].tolist()


def make_tables():
    """Returns nodes with a decimal comma and the day first, and typed, weighted edges."""
    rng = np.random.default_rng(0)
    words = ["quiet", "garden", "central", "loft", "river", "view", "small"]
    ids = [f"n{index}" for index in range(NODE_COUNT)]
    nodes = pd.DataFrame(
        {
            "id": ids,
            "room_type": rng.choice(["Private room", "Entire home"], NODE_COUNT),
            "area": [f"{value:.2f}".replace(".", ",") for value in rng.uniform(1, 9, NODE_COUNT)],
            "last_review": [f"{index % 28 + 1}/{index % 12 + 1}/22" for index in range(NODE_COUNT)],
            "nights": rng.integers(1, 9, NODE_COUNT).astype(str),
            "summary": [" ".join(rng.choice(words, 4)) for _ in ids],
            "vector": [str(row.round(1).tolist()) for row in rng.normal(size=(NODE_COUNT, 3))],
            "comment": "dropped",
            "band": rng.choice(["low", "high"], NODE_COUNT),
        }
    )
    edges = pd.DataFrame(
        {
            "source": rng.choice(ids, 300),
            "relation": rng.choice(["near", "similar", "unused"], 300),
            "target": rng.choice(ids, 300),
            "weight": rng.integers(1, 4, 300),
        }
    )
    return nodes, edges


@pytest.fixture(scope="module")
def table_server(tmp_path_factory):
    nodes, edges = make_tables()
    graph = tfmarkov.load(edges, features=nodes, label_column="band", drop=["comment", "unused"])
    return serve_graph(graph, tmp_path_factory.mktemp("run"))


def test_raw_values_give_the_predictions_of_appended_rows(table_server):
    rows = [
        {"id": "x", "room_type": "private room", "area": "1,250", "last_review": "9/6/22", "nights": "3"},
        {"id": "y", "area": "2,5", "summary": "Quiet garden, unseen", "vector": "[0.5, 1, -2]"},
        {"id": "z", "room_type": "Tent", "vector": "[1.5, 0.0, 1.0]"},
        {"id": "7"},
    ]
    values = [
        {"Room_Type": " private room", "area": "1,250", "last_review": "9/6/22", "nights": 3, "band": "low"},
        {"area": 2.5, "summary": "Quiet garden, unseen", "vector": [0.5, 1, -2], "nights": None},
        {"room_type": "Tent", "vector": "[1.5, 0.0, 1.0]", "last_review": "", "comment": "ignored"},
    ]
    new_edges = [
        {"source": "x", "relation": "near", "target": "n1", "weight": 2},
        {"source": "x", "relation": "near", "target": "n1", "weight": 3},
        {"source": "x", "relation": "near", "target": "n2"},
        {"source": "n3", "relation": "similar", "target": "y", "weight": 1},
        {"source": "y", "relation": "near", "target": "x", "weight": 4},
        {"source": "y", "relation": "unused", "target": "n4", "weight": 1},
    ]
    new_nodes = [{"id": name, "values": item} for name, item in zip("xyz", values, strict=True)]
    predictions = table_server.predict_nodes([*new_nodes, {"id": 7}], new_edges)
    nodes, edges = make_tables()
    expected = tfmarkov.predict(
        table_server.model,
        pd.concat([edges, pd.DataFrame(new_edges).fillna({"weight": 1})], ignore_index=True),
        features=pd.concat([nodes, pd.DataFrame(rows)], ignore_index=True),
    )
    assert [row["id"] for row in predictions] == ["x", "y", "z", "7"]
    assert_predictions_equal(predictions, expected)


def make_request(values=None, **edge_fields):
    edge = {"source": "x", "relation": "near", "target": "n1"} | edge_fields
    return {"nodes": [{"id": "x", "values": values}], "edges": [edge]}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (make_request({"room_typ": "a"}), "no column 'room_typ'. Did you mean 'room_type'?"),
        (make_request({"nights": "many"}), "column 'nights', row 1: 'many' is not a"),
        (make_request({"last_review": "soon"}), "column 'last_review', row 1: 'soon' is not a"),
        (make_request({"last_review": "6/30/22"}), "'last_review' must have the day before the month"),
        (make_request({"area": "2.5"}), "'area' must have the decimal separator ','"),
        (make_request({"vector": [1, 2]}), "'vector' of node 'x' must be a vector of 3 numbers"),
        (make_request({"vector": []}), "'vector' of node 'x' must be a vector of 3 numbers"),
        (make_request({"nights": {"a": 1}}), "nodes[0].values['nights'] must be a string, number"),
        (make_request({"nights": 1, "NIGHTS": 2}), "column 'nights' more than once"),
        (make_request(relation="naer"), "no relation 'naer'. Did you mean 'near'?"),
        (make_request(relation=None), "edges[0].relation must be a string"),
        (make_request(target="n999"), "'n999', which is neither in the training graph nor in nodes"),
        (make_request(source="n2"), "from 'n2' to 'n1' must have an endpoint in nodes"),
        (make_request(weight=-1), "weights must be finite and not negative"),
        (make_request(weight="heavy"), "'edges[0].weight' must contain numbers"),
        (make_request(wieght=1), "Did you mean 'weight'?"),
        ({"nodes": [{"id": "n1"}]}, "'n1' already exists"),
        ({"nodes": [{"id": "x"}, {"id": "x"}]}, "id 'x' more than once"),
        ({"nodes": [{"id": " "}]}, "nodes[0].id must not be blank"),
        ({"nodes": [{"id": "x", "nights": 3}]}, "field 'nights'"),
        ({"nodes": [{"id": index} for index in range(10_001)]}, "at most 10000 nodes"),
        ({"nodes": []}, "at least one node"),
        ({}, "nodes must be an array"),
    ],
)
def test_invalid_request_gets_400_with_its_cause(body, message, table_server):
    response = table_server.client.post(PATH, json=body)
    assert response.status_code == 400
    assert message in response.json()["error"]


def test_body_over_one_mebibyte_gets_413(table_server):
    assert table_server.client.post(PATH, content=b" " * (2**20 + 1)).status_code == 413


def test_look_up_is_answered_while_a_request_is_encoded(table_server, monkeypatch):
    encoding_started, look_up_finished = threading.Event(), threading.Event()
    apply_encoders = features.apply_encoders

    def apply_after_look_up(*arguments):
        encoding_started.set()
        assert look_up_finished.wait(timeout=30)
        return apply_encoders(*arguments)

    monkeypatch.setattr(features, "apply_encoders", apply_after_look_up)
    with TestClient(table_server.client.app) as client, ThreadPoolExecutor(1) as executor:
        future = executor.submit(client.post, PATH, json=make_request({"nights": 3}))
        assert encoding_started.wait(timeout=30)
        look_up = client.post("/v1/models/tfmarkov:predict", json={"instances": ["n1"]})
        look_up_finished.set()
        assert look_up.json()["predictions"][0]["known"] is True
        assert future.result().status_code == 200


def test_rdf_values_are_both_features_and_literal_nodes(tmp_path):
    lines = []
    for index in range(NODE_COUNT):
        lines += [
            f"<{EX}{index}> <{EX}knows> <{EX}{(7 * index + 1) % NODE_COUNT}> .",
            f'<{EX}{index}> <{EX}age> "{20 + index % 7}"{XSD_INTEGER} .',
            f'<{EX}{index}> <{EX}city> "{["Oslo", "Rome", "Bern"][index % 3]}"@en .',
        ]
    new_lines = [
        f"<{EX}x> <{EX}knows> <{EX}3> .",
        f'<{EX}x> <{EX}age> "21"{XSD_INTEGER} .',
        f'<{EX}x> <{EX}city> "Oslo"@en .',
        f'<{EX}x> <{EX}city> "New \\"York\\""@en .',
        f'<{EX}y> <{EX}age> "99"{XSD_INTEGER} .',
        f'<{EX}y> <{EX}city> "Rome"@it .',
    ]
    (tmp_path / "old.nt").write_text("\n".join(lines))
    (tmp_path / "later.nt").write_text("\n".join(lines + new_lines))
    labels = {f"{EX}{index}": "ab"[index % 2] for index in range(NODE_COUNT)}
    server = serve_graph(tfmarkov.load(tmp_path / "old.nt", labels=labels), tmp_path)
    predictions = server.predict_nodes(
        [
            {"id": f"{EX}x", "values": {"age": 21, f"{EX}city": ["Oslo", 'New "York"']}},
            {"id": f"{EX}y", "values": {"age": 99}},
        ],
        [
            {"source": f"{EX}x", "relation": "knows", "target": f"{EX}3"},
            {"source": f"{EX}y", "relation": "city", "target": '"Rome"@it'},
        ],
    )
    assert len(predictions) == 2
    assert_predictions_equal(predictions, tfmarkov.predict(server.model, tmp_path / "later.nt"))


@pytest.mark.parametrize("num_features", [0, 6])
def test_regression_without_named_columns_matches_the_later_graph(num_features, tmp_path):
    graph = make_community_graph(num_features=num_features)
    graph = graph.replace(labels=graph.labels + 0.5, classes=(), numeric_labels=True)
    server = serve_graph(graph, tmp_path, tfmarkov.NodeRegressor)
    row = np.arange(num_features) / 4
    later = tfmarkov.Graph(
        np.vstack([graph.edges, [[90, 4]]]),
        ids=[*graph.ids, "x"],
        features=np.vstack([graph.features, row]) if num_features else None,
    )
    node = {"id": "x", "features": row.tolist()} if num_features else {"id": "x"}
    (prediction,) = server.predict_nodes([node], [{"source": "x", "target": "n4"}])
    assert prediction.keys() == {"id", "prediction", "lower", "upper", "converged"}
    assert prediction["prediction"] == pytest.approx(server.model.predict_graph(later)[90], abs=1e-5)
    response = server.client.post(PATH, json={"nodes": [{"id": "x", "values": {"age": 3}}]})
    assert "the model has no named columns" in response.json()["error"]


def test_saved_model_of_format_1_is_served_and_refuses_new_nodes(tmp_path):
    stored_run = Path(__file__).parents[1] / "stored/format-1/none-depth-1"
    shutil.copytree(stored_run / "serving", tmp_path / "serving")
    expected = pd.read_csv(stored_run / "predictions.csv", dtype=str).iloc[0]
    client = TestClient(create_app(tmp_path))
    look_up = client.post("/v1/models/tfmarkov:predict", json={"instances": [expected["id"]]})
    assert look_up.json()["predictions"][0]["label"] == expected["label"]
    response = client.post(PATH, json={"nodes": [{"id": "x"}]})
    assert response.status_code == 400
    assert "an earlier release exported it" in response.json()["error"]
