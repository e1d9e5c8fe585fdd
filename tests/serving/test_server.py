import contextlib
import http.client
import json
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import orjson
import pytest
from starlette.testclient import TestClient

import tfmarkov
from tfmarkov.serving import create_app, serve_run

PREDICT_PATH = "/v1/models/tfmarkov:predict"


@pytest.fixture(scope="module")
def graph():
    generator = np.random.default_rng(0)
    labels = np.arange(90) % 3
    features = generator.normal(labels[:, None], size=(90, 6))
    split = tfmarkov.Split(*np.split(np.arange(90), 3))
    edges = generator.integers(90, size=(300, 2))
    return tfmarkov.Graph(edges, features=features, labels=labels, splits=[split])


@pytest.fixture(scope="module")
def trained_run(graph, tmp_path_factory):
    directory = tmp_path_factory.mktemp("trained") / "run"
    tfmarkov.train(graph, out=directory, markov="equilibrium", epochs=3)
    return directory


@pytest.fixture(scope="module")
def http_client(trained_run, start_server):
    with start_server(trained_run) as (_, client):
        yield client


def test_wrong_directory_is_refused_without_importing_tensorflow(tmp_path):
    script = """
import sys, tfmarkov.serving
try:
    tfmarkov.serving.serve_run(sys.argv[1], port=0)
except tfmarkov.InputError as error:
    print("serving/N" in str(error), "tensorflow" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True, timeout=60)
    assert output == "True False\n"


def test_port_in_use_raises_input_error(tmp_path):
    (tmp_path / "serving/1").mkdir(parents=True)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        with pytest.raises(tfmarkov.InputError, match=f"port {port}: .*already in use"):
            serve_run(tmp_path, port=port)


def test_invalid_port_raises_input_error(tmp_path):
    (tmp_path / "serving/1").mkdir(parents=True)
    with pytest.raises(tfmarkov.InputError, match="received 65536"):
        serve_run(tmp_path, port=65536)


def test_run_without_loadable_version_raises_input_error(tmp_path):
    (tmp_path / "serving/1").mkdir(parents=True)
    with pytest.raises(tfmarkov.InputError, match="loadable SavedModel"):
        create_app(tmp_path)


@pytest.mark.slow
def test_sigint_exits_with_status_0(run_directory, start_server):
    with start_server(run_directory) as (process, client):
        client.get("/v2/health/ready").raise_for_status()
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0


@pytest.mark.slow
@pytest.mark.parametrize("signature_name", ["serving_default", "predict_graph"])
def test_responses_match_predict(http_client, graph, trained_run, signature_name):
    inputs = {"node_id": graph.ids.tolist()}
    if signature_name == "predict_graph":
        inputs |= {"edges": graph.edges.tolist(), "features": graph.features.tolist()}
    response = http_client.post(PREDICT_PATH, json={"signature_name": signature_name, "inputs": inputs})
    outputs, expected = response.json()["outputs"], tfmarkov.predict(trained_run)
    assert outputs["label"] == expected["label"].tolist()
    np.testing.assert_allclose(np.max(outputs["probabilities"], axis=1), expected["probability"], atol=1e-4)


@pytest.mark.slow
def test_model_assertion_gets_400_with_cause(http_client):
    inputs = {"node_id": ["a"], "edges": [[0, 900]], "features": [[0] * 6]}
    response = http_client.post(PREDICT_PATH, json={"signature_name": "predict_graph", "inputs": inputs})
    assert response.status_code == 400
    assert "outside node_id" in response.json()["error"]


@pytest.mark.slow
def test_oversized_content_length_gets_413_before_upload(http_client):
    connection = http.client.HTTPConnection("127.0.0.1", http_client.base_url.port, timeout=10)
    with contextlib.closing(connection):
        connection.request("POST", PREDICT_PATH, headers={"Content-Length": str(2**30 + 1)})
        response = connection.getresponse()
        assert response.status == 413
        assert str(2**30) in json.load(response)["error"]


@pytest.mark.slow
def test_large_graph_does_not_block_lookups(http_client):
    generator, node_count = np.random.default_rng(0), 200_000
    inputs = {
        "node_id": list(map(str, range(node_count))),
        "edges": generator.integers(node_count, size=(1_000_000, 2)),
        "features": generator.random((node_count, 6)),
    }
    document = {"signature_name": "predict_graph", "inputs": inputs}
    body = orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)
    latencies = []
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(http_client.post, PREDICT_PATH, content=body)
        while not future.done():
            response = http_client.post(PREDICT_PATH, json={"instances": ["0"]}).raise_for_status()
            latencies.append(response.elapsed.total_seconds())
            time.sleep(0.02)
    assert len(future.result().json()["outputs"]["label"]) == node_count
    assert max(latencies) < future.result().elapsed.total_seconds() / 5


@pytest.mark.slow
def test_link_model_returns_matrix_of_labels(graph, tmp_path):
    import tensorflow as tf

    tfmarkov.train(
        tfmarkov.Graph(graph.edges), out=tmp_path / "run", task="link", markov="equilibrium", epochs=2
    )
    saved_model = tf.saved_model.load(tmp_path / "run/serving/1")
    expected = saved_model.signatures["serving_default"](node_id=tf.constant(["0", "1"]))["label"].numpy()
    inputs = [
        {"name": "node_id", "shape": [2], "datatype": "BYTES", "data": ["0", "1"]},
        {"name": "inverse", "shape": [2], "datatype": "BOOL", "data": [False, False]},
        {"name": "count", "shape": [], "datatype": "INT64", "data": [3]},
    ]
    with TestClient(create_app(tmp_path / "run")) as client:
        response = client.post(
            "/v2/models/tfmarkov/infer", json={"inputs": inputs, "outputs": [{"name": "label"}]}
        )
    (output,) = response.json()["outputs"]
    assert output["shape"] == [2, 3]
    assert output["data"] == expected[:, :3].astype(str).ravel().tolist()
