import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.testclient import TestClient

from tfmarkov.serving import create_app

INFER_PATH = "/v2/models/tfmarkov/infer"
PREDICT_PATH = "/v1/models/tfmarkov:predict"
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda values: st.lists(values) | st.dictionaries(st.sampled_from(["b64", "name", "node_id"]), values),
    max_leaves=6,
)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        pytest.param(b"", "not valid JSON", id="empty"),
        pytest.param(b"{not json", "not valid JSON", id="syntax"),
        pytest.param(b"[]", "must be an object", id="array"),
        pytest.param(b'{"inputs": ["\xff"]}', "not valid JSON", id="non_utf8"),
        pytest.param(b'{"inputs": ["\\ud800"], "x": NaN}', "not valid JSON", id="surrogate_with_nan"),
        pytest.param(b'{"inputs": [1NaN]}', "not valid JSON", id="invalid_token"),
        pytest.param(b"[" * 100_000 + b"NaN" + b"]" * 100_000, "not valid JSON", id="deep_document"),
        pytest.param(b'{"inputs": ' + b"[" * 500 + b"]" * 500 + b"}", "32 levels", id="deep_tensor"),
        pytest.param(b'{"inputs": [' + b'"a",' * 300_000 + b"1]}", "must contain strings", id="large"),
    ],
)
def test_invalid_body_gets_400_with_cause(client, body, cause):
    response = client.post(PREDICT_PATH, content=body)
    assert response.status_code == 400
    assert cause in response.json()["error"]


@settings(max_examples=100, deadline=None, database=None)
@given(field=st.sampled_from(["name", "shape", "datatype", "data"]), value=JSON_VALUES)
def test_arbitrary_v2_tensor_field_causes_no_server_error(client, field, value):
    tensor = {"name": "node_id", "shape": [1], "datatype": "BYTES", "data": ["a"], field: value}
    assert client.post(INFER_PATH, json={"inputs": [tensor]}).status_code in (200, 400)


@settings(max_examples=100, deadline=None, database=None)
@given(field=st.sampled_from(["instances", "inputs"]), value=JSON_VALUES)
def test_arbitrary_v1_input_causes_no_server_error(client, field, value):
    assert client.post(PREDICT_PATH, json={field: value}).status_code in (200, 400)


@pytest.mark.parametrize(
    ("method", "path", "status_code", "cause"),
    [
        ("POST", "/v2/models/other/infer", 404, "'other'"),
        ("POST", "/v1/models/tfmarkov/versions/2:predict", 404, "loaded version is 1"),
        ("GET", "/v2/models/tfmarkov/versions/x/ready", 404, "loaded version is 1"),
        ("GET", "/", 404, "Not Found"),
        ("GET", INFER_PATH, 405, "Method Not Allowed"),
    ],
)
def test_unknown_route_gets_json_error(client, method, path, status_code, cause):
    response = client.request(method, path)
    assert response.status_code == status_code
    assert cause in response.json()["error"]


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(("byte_count", "status_code"), [(100, 200), (101, 413)])
def test_body_limit_is_exact(run_directory, chunked, byte_count, status_code):
    body = b'{"instances": ["a"]}'.ljust(byte_count)
    with TestClient(create_app(run_directory, max_body_bytes=100)) as client:
        response = client.post(PREDICT_PATH, content=iter([body[:50], body[50:]]) if chunked else body)
    assert response.status_code == status_code
