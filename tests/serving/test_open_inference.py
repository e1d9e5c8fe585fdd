import json

import pytest

INFER_PATH = "/v2/models/tfmarkov/infer"
NODE_ID = {"name": "node_id", "shape": [2], "datatype": "BYTES", "data": ["0", "nobody"]}
FEATURES = {"name": "features", "shape": [2, 2], "datatype": "FP32", "data": [2, 4, 6, 8.0]}
DIVISOR = {"name": "divisor", "shape": [], "datatype": "INT64", "data": [2]}
SELECTED = {"name": "selected", "shape": [2], "datatype": "BOOL", "data": [True, False]}


def request_outputs(client, *inputs, **fields):
    response = client.post(INFER_PATH, json={"inputs": inputs, **fields})
    assert response.status_code == 200, response.text
    return {output.pop("name"): output for output in response.json()["outputs"]}


def test_outputs_have_mlserver_shapes_and_datatypes(client):
    numeric, text = {"parameters": {"content_type": "np"}}, {"parameters": {"content_type": "str"}}
    assert request_outputs(client, NODE_ID) == {
        "known": {"shape": [2, 1], "datatype": "BOOL", "data": [True, False], **numeric},
        "label": {"shape": [2, 1], "datatype": "BYTES", "data": ["0", ""], **text},
        "probabilities": {"shape": [2, 2], "datatype": "FP32", "data": [0.25, 0.75, 0, 0], **numeric},
    }


def test_response_identifies_request_and_model(client):
    document = client.post(
        "/v2/models/tfmarkov/versions/1/infer", json={"id": "7", "inputs": [NODE_ID]}
    ).json()
    assert (document["id"], document["model_name"], document["model_version"]) == ("7", "tfmarkov", "1")


def test_outputs_field_selects_tensors(client):
    assert list(request_outputs(client, NODE_ID, outputs=[{"name": "label"}])) == ["label"]


def test_signature_parameter_selects_signature(client):
    assert list(request_outputs(client, NODE_ID, parameters={"signature": "echo"})) == ["id_bytes"]


@pytest.mark.parametrize(
    "inputs",
    [
        [FEATURES, DIVISOR],
        [FEATURES | {"data": [[2, 4], [6, 8]]}, DIVISOR],
        [FEATURES | {"datatype": "FP64"}, DIVISOR | {"shape": [1], "datatype": "INT32"}],
    ],
)
def test_equivalent_inputs_give_same_prediction(client, inputs):
    assert request_outputs(client, *inputs)["prediction"]["data"] == [1, 2, 3, 4]


def test_column_vector_is_accepted_as_vector(client):
    assert request_outputs(client, NODE_ID | {"shape": [2, 1]}) == request_outputs(client, NODE_ID)


def test_empty_batch_gives_empty_outputs(client):
    assert request_outputs(client, NODE_ID | {"shape": [0], "data": []})["probabilities"]["shape"] == [0, 2]


def test_nan_output_is_null(client):
    assert request_outputs(client, FEATURES, SELECTED)["prediction"]["data"] == [6, None]


def test_scalar_output_has_one_element(client):
    output = request_outputs(client, FEATURES, SELECTED)["converged"]
    assert (output["shape"], output["data"]) == ([1], [True])


def test_model_metadata_describes_default_signature(client):
    assert client.get("/v2/models/tfmarkov").json() == {
        "name": "tfmarkov",
        "versions": ["1"],
        "platform": "tensorflow_savedmodel",
        "inputs": [{"name": "node_id", "datatype": "BYTES", "shape": [-1]}],
        "outputs": [
            {"name": "known", "datatype": "BOOL", "shape": [-1, 1]},
            {"name": "label", "datatype": "BYTES", "shape": [-1, 1]},
            {"name": "probabilities", "datatype": "FP32", "shape": [-1, 2]},
        ],
    }


@pytest.mark.parametrize(
    ("path", "field", "expected"),
    [
        ("/v2", "name", "tfmarkov"),
        ("/v2/health/live", "live", True),
        ("/v2/health/ready", "ready", True),
        ("/v2/models/tfmarkov/ready", "ready", True),
        ("/v2/models/tfmarkov/versions/1/ready", "ready", True),
    ],
)
def test_health_endpoint_reports_state(client, path, field, expected):
    assert client.get(path).json()[field] == expected


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({}, "inputs must be an array"),
        ({"inputs": [1]}, "inputs[0] must be an object"),
        ({"inputs": [NODE_ID, NODE_ID]}, "more than once"),
        ({"inputs": [NODE_ID | {"name": "id"}]}, "['node_id'] for serving_default"),
        ({"inputs": [NODE_ID], "id": 1}, "id must be a string"),
        ({"inputs": [NODE_ID], "outputs": [{"name": "x"}]}, "outputs must be among"),
        ({"inputs": [NODE_ID], "parameters": {"signature": []}}, "signature must be one of"),
        ({"inputs": [NODE_ID], "parameters": {"signature": "divide"}}, "['divisor', 'features']"),
        ({"inputs": [NODE_ID | {"datatype": "INT64"}]}, "datatype BYTES"),
        ({"inputs": [NODE_ID | {"data": ["0", 1]}]}, "must contain strings; received 1"),
        ({"inputs": [NODE_ID | {"data": ["0", "\ud800"]}]}, "not valid JSON"),
        ({"inputs": [NODE_ID | {"shape": [3]}]}, "data has 2 elements"),
        ({"inputs": [NODE_ID | {"shape": [2**64 - 1]}]}, "data has 2 elements"),
        ({"inputs": [NODE_ID | {"shape": [-1]}]}, "non-negative integers"),
        ({"inputs": [FEATURES | {"shape": [1, 4]}, DIVISOR]}, "must have shape [-1, 2]"),
        ({"inputs": [FEATURES | {"data": [[1, 2, 3, 4]]}, DIVISOR]}, "data has shape [1, 4]"),
        ({"inputs": [FEATURES | {"data": [[1], [2, 3, 4]]}, DIVISOR]}, "ragged"),
        ({"inputs": [FEATURES | {"data": [1, 2, 3, 1e300]}, DIVISOR]}, "range of float32"),
        ({"inputs": [FEATURES | {"data": [1, 2, 3, "4"]}, DIVISOR]}, "must contain numbers"),
        ({"inputs": [FEATURES, DIVISOR | {"data": [1.5]}]}, "must contain integers"),
        ({"inputs": [FEATURES, DIVISOR | {"data": [True]}]}, "must contain integers"),
        ({"inputs": [FEATURES, DIVISOR | {"data": [2**63]}]}, "range of int64"),
        ({"inputs": [FEATURES, DIVISOR | {"data": [-1]}]}, "inputs: divisor must not be negative."),
    ],
)
def test_malformed_request_gets_400_with_cause(client, document, cause):
    response = client.post(INFER_PATH, content=json.dumps(document))
    assert response.status_code == 400
    assert cause in response.json()["error"]
