"""Request and response bodies of TensorFlow Serving's REST API."""

import base64
import json
import reprlib
from functools import partial
from typing import TypeGuard

import numpy as np
import orjson

from tfmarkov.errors import InputError
from tfmarkov.serving.codec import DecodedRequest
from tfmarkov.serving.json_body import JsonObject, get_optional, parse_object, require_type
from tfmarkov.serving.signatures import (
    DEFAULT_SIGNATURE,
    MODEL_NAME,
    ModelSchema,
    Signature,
    Tensors,
    TensorSpec,
)
from tfmarkov.serving.tensors import decode_array, decode_strings, reshape_array


def decode_request(body: bytes | bytearray, schema: ModelSchema) -> DecodedRequest:
    """Decodes a predict request in row format (`instances`) or column format (`inputs`)."""
    document = parse_object(body)
    signature = schema.get_signature(get_optional(document, "signature_name", str) or DEFAULT_SIGNATURE)
    row_format = "instances" in document
    if row_format == ("inputs" in document):
        raise InputError("The request must have exactly one of the fields instances and inputs.")
    if row_format:
        columns = _read_rows(require_type(document["instances"], list, "instances"), signature)
    else:
        columns = _read_columns(document["inputs"], signature)
    inputs = {name: _decode_input(columns[name], spec) for name, spec in signature.inputs.items()}
    return DecodedRequest(signature.name, inputs, partial(_encode_response, row_format=row_format))


def build_model_status(version: int) -> JsonObject:
    """Returns the JSON form of a `GetModelStatusResponse`."""
    status = {"error_code": "OK", "error_message": ""}
    return {"model_version_status": [{"version": str(version), "state": "AVAILABLE", "status": status}]}


def build_model_metadata(version: int, signature_defs: JsonObject) -> JsonObject:
    """Returns the JSON form of a `GetModelMetadataResponse`."""
    return {
        "model_spec": {"name": MODEL_NAME, "signature_name": "", "version": str(version)},
        "metadata": {"signature_def": {"signature_def": signature_defs}},
    }


def _has_named_inputs(value: object) -> TypeGuard[JsonObject]:
    return isinstance(value, dict) and value.keys() != {"b64"}


def _read_columns(value: object, signature: Signature) -> JsonObject:
    if _has_named_inputs(value):
        signature.check_input_names(value)
        return value
    if len(signature.inputs) != 1:
        raise InputError(
            f"Signature {signature.name!r} expects an object with inputs {sorted(signature.inputs)}; "
            f"received {reprlib.repr(value)}."
        )
    return dict.fromkeys(signature.inputs, value)


def _read_rows(instances: list[object], signature: Signature) -> JsonObject:
    if scalar_names := [name for name, spec in signature.inputs.items() if spec.shape == ()]:
        raise InputError(f"Inputs {scalar_names} are scalars, which require the column format (inputs).")
    if instances and not _has_named_inputs(instances[0]):
        return _read_columns(instances, signature)
    rows = [require_type(instance, dict, f"instances[{index}]") for index, instance in enumerate(instances)]
    for row in rows:
        signature.check_input_names(row)
    return {name: [row[name] for row in rows] for name in signature.inputs}


def _decode_input(value: object, spec: TensorSpec) -> np.ndarray:
    array = decode_array(value, spec)
    shape = array.shape
    if shape == (0,) and spec.shape:  # An empty JSON array does not state its inner dimensions.
        shape = (0, *(max(size, 0) for size in spec.shape[1:]))
    return reshape_array(array, shape, spec)


def _encode_response(outputs: Tensors, *, row_format: bool) -> bytes:
    if row_format:
        outputs = _broadcast_scalars(outputs)
    is_finite = all(np.isfinite(array).all() for array in outputs.values() if array.dtype.kind == "f")
    columns = {name: _encode_output(name, array) for name, array in outputs.items()}
    content: object
    if len(columns) == 1:
        (content,) = columns.values()
    elif row_format:
        content = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    else:
        content = columns
    document = {"predictions" if row_format else "outputs": content}
    if is_finite:
        return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)
    # The API specifies the tokens NaN and Infinity, where orjson writes null.
    return json.dumps(document, default=lambda array: array.tolist()).encode()


def _broadcast_scalars(outputs: Tensors) -> Tensors:
    """Repeats each scalar output in every row."""
    row_counts = {len(array) for array in outputs.values() if array.ndim} or {1}
    if len(row_counts) > 1:
        raise InputError(
            f"The outputs have different row counts {sorted(row_counts)}; use the column format (inputs)."
        )
    (row_count,) = row_counts
    return {name: array if array.ndim else array.repeat(row_count) for name, array in outputs.items()}


def _encode_output(name: str, array: np.ndarray) -> list | np.ndarray:
    if array.dtype != object:
        return np.ascontiguousarray(array) if array.ndim else array.tolist()
    elements: list
    if name.endswith("_bytes"):
        elements = [{"b64": base64.b64encode(element).decode()} for element in array.ravel()]
    else:
        elements = decode_strings(array)
    return np.array(elements, object).reshape(array.shape).tolist()
