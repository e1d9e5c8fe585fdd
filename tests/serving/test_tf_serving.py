import json

import pytest

PREDICT_PATH = "/v1/models/tfmarkov:predict"


def request_prediction(client, **document):
    response = client.post(PREDICT_PATH, content=json.dumps(document))
    assert response.status_code == 200, response.text
    return response.json()


@pytest.mark.parametrize(
    "instances",
    [["a", "nobody"], [{"node_id": "a"}, {"node_id": "nobody"}], [{"b64": "YQ=="}, "nobody"]],
)
def test_row_format_returns_one_object_per_instance(client, instances):
    assert request_prediction(client, instances=instances) == {
        "predictions": [
            {"known": True, "label": "a", "probabilities": [0.25, 0.75]},
            {"known": False, "label": "", "probabilities": [0, 0]},
        ]
    }


@pytest.mark.parametrize("inputs", [["é"], {"node_id": ["é"]}, {"node_id": [{"b64": "w6k="}]}])
def test_column_format_returns_one_array_per_output(client, inputs):
    expected = {"outputs": {"known": [True], "label": ["é"], "probabilities": [[0.25, 0.75]]}}
    assert request_prediction(client, inputs=inputs) == expected


def test_single_bytes_output_is_unnamed_base64(client):
    instances = [{"b64": "/wAA"}]
    assert request_prediction(client, signature_name="echo", instances=instances) == {
        "predictions": instances
    }


def test_non_finite_values_use_tokens(client):
    inputs = {"features": [[float("nan"), float("-inf")]], "divisor": 1}
    response = client.post(PREDICT_PATH, content=json.dumps({"signature_name": "divide", "inputs": inputs}))
    assert response.text == '{"outputs": [[NaN, -Infinity]]}'


def test_scalar_output_is_repeated_in_row_format(client):
    instances = [{"features": [1, 2], "selected": True}, {"features": [3, 4], "selected": False}]
    predictions = request_prediction(client, signature_name="regress", instances=instances)["predictions"]
    assert json.dumps(predictions) == (
        '[{"converged": true, "prediction": 3.0}, {"converged": true, "prediction": NaN}]'
    )


def test_empty_array_matches_matrix_input(client):
    document = request_prediction(client, signature_name="regress", inputs={"features": [], "selected": []})
    assert document == {"outputs": {"converged": True, "prediction": []}}


@pytest.mark.parametrize("path", ["/v1/models/tfmarkov", "/v1/models/tfmarkov/versions/1"])
def test_status_reports_available_version(client, path):
    status = {"version": "1", "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    assert client.get(path).json() == {"model_version_status": [status]}


@pytest.mark.parametrize("path", ["/v1/models/tfmarkov/metadata", "/v1/models/tfmarkov/versions/1/metadata"])
def test_metadata_contains_signature_defs(client, path):
    document = client.get(path).json()
    assert document["model_spec"] == {"name": "tfmarkov", "signature_name": "", "version": "1"}
    assert document["metadata"]["signature_def"]["signature_def"]["serving_default"]["inputs"]["node_id"] == {
        "name": "serving_default_node_id:0",
        "dtype": "DT_STRING",
        "tensor_shape": {"dim": [{"size": "-1", "name": ""}], "unknown_rank": False},
    }


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({}, "exactly one of"),
        ({"instances": ["a"], "inputs": ["a"]}, "exactly one of"),
        ({"instances": "a"}, "instances must be an array"),
        ({"instances": [{"node_id": "a"}, "b"]}, "instances[1] must be an object"),
        ({"instances": [{"id": "a"}]}, "expects inputs ['node_id']"),
        ({"instances": [None]}, "must contain strings"),
        ({"instances": [{"b64": "é!"}]}, "invalid b64"),
        ({"inputs": "a"}, "must have shape [-1]"),
        ({"inputs": ["a"], "signature_name": "x"}, "signature must be one of"),
        ({"inputs": [1], "signature_name": "divide"}, "expects an object"),
        ({"instances": [{"features": [1, 2], "divisor": 1}], "signature_name": "divide"}, "column format"),
        (
            {"inputs": {"features": [[1, 2]] * 2, "selected": [True] * 3}, "signature_name": "regress"},
            "must be broadcastable",
        ),
    ],
)
def test_malformed_request_gets_400_with_cause(client, document, cause):
    response = client.post(PREDICT_PATH, json=document)
    assert response.status_code == 400
    assert cause in response.json()["error"]
