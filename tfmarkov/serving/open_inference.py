"""Request and response bodies of the Open Inference Protocol, version 2."""

import reprlib
import uuid
from functools import partial

import numpy as np
import orjson

from tfmarkov.errors import InputError
from tfmarkov.serving.codec import DecodedRequest
from tfmarkov.serving.json_body import JsonObject, get_optional, parse_object, require_type
from tfmarkov.serving.signatures import MODEL_NAME, ModelSchema, Signature, Tensors, TensorSpec
from tfmarkov.serving.tensors import MAX_RANK, decode_array, decode_strings, reshape_array

_NUMERIC_DATATYPES = {
    **{np.dtype(f"int{bits}"): f"INT{bits}" for bits in (8, 16, 32, 64)},
    **{np.dtype(f"uint{bits}"): f"UINT{bits}" for bits in (8, 16, 32, 64)},
    **{np.dtype(f"float{bits}"): f"FP{bits}" for bits in (16, 32, 64)},
}
_DATATYPES = {np.dtype(object): "BYTES", np.dtype(bool): "BOOL", **_NUMERIC_DATATYPES}


def decode_request(body: bytes | bytearray, schema: ModelSchema) -> DecodedRequest:
    """Decodes an inference request, or raises `InputError`.

    The signature is the one that `parameters.signature` names, or else the first with the request's inputs.
    """
    document = parse_object(body)
    tensors = _index_by_name(require_type(document.get("inputs"), list, "inputs"), "inputs")
    signature_name = get_optional(document, "parameters", dict).get("signature")
    if signature_name is None:
        signature = schema.match_signature(tensors)
    else:
        signature = schema.get_signature(signature_name)
        signature.check_input_names(tensors)
    encode_response = partial(
        _encode_response,
        version=schema.version,
        request_id=get_optional(document, "id", str) or str(uuid.uuid4()),
        output_names=_select_outputs(document, signature),
    )
    inputs = {name: _decode_input(tensors[name], spec) for name, spec in signature.inputs.items()}
    return DecodedRequest(signature.name, inputs, encode_response)


def build_model_metadata(schema: ModelSchema) -> JsonObject:
    """Describes the default signature: the protocol has one set of inputs and outputs per model."""
    signature = next(iter(schema.signatures.values()))
    return {
        "name": MODEL_NAME,
        "versions": [str(schema.version)],
        "platform": "tensorflow_savedmodel",
        "inputs": [_describe_tensor(spec, spec.shape or ()) for spec in signature.inputs.values()],
        "outputs": [
            _describe_tensor(spec, _pad_shape(spec.shape or ())) for spec in signature.outputs.values()
        ],
    }


def _index_by_name(items: list[object], field_name: str) -> dict[str, JsonObject]:
    tensors: dict[str, JsonObject] = {}
    for index, item in enumerate(items):
        tensor = require_type(item, dict, f"{field_name}[{index}]")
        name = require_type(tensor.get("name"), str, f"{field_name}[{index}].name")
        if name in tensors:
            raise InputError(f"{field_name} contains the name {reprlib.repr(name)} more than once.")
        tensors[name] = tensor
    return tensors


def _select_outputs(document: JsonObject, signature: Signature) -> list[str]:
    names = list(_index_by_name(get_optional(document, "outputs", list), "outputs"))
    if not signature.outputs.keys() >= set(names):
        raise InputError(f"outputs must be among {list(signature.outputs)}; received {reprlib.repr(names)}.")
    return names or list(signature.outputs)


def _decode_input(tensor: JsonObject, spec: TensorSpec) -> np.ndarray:
    expected = _DATATYPES[spec.dtype]
    datatype = tensor.get("datatype")
    if datatype not in (_NUMERIC_DATATYPES.values() if spec.dtype in _NUMERIC_DATATYPES else [expected]):
        raise InputError(
            f"Input {spec.name!r} must have datatype {expected}; received {reprlib.repr(datatype)}."
        )
    shape = tuple(require_type(tensor.get("shape"), list, f"The shape of input {spec.name!r}"))
    if len(shape) > MAX_RANK or not all(type(size) is int and size >= 0 for size in shape):
        raise InputError(
            f"The shape of input {spec.name!r} must be at most {MAX_RANK} non-negative integers; "
            f"received {reprlib.repr(list(shape))}."
        )
    if "data" not in tensor:
        raise InputError(f"Input {spec.name!r} has no data field.")
    array = decode_array(tensor["data"], spec)
    if array.ndim > 1 and array.shape != shape:
        raise InputError(
            f"Input {spec.name!r} declares shape {list(shape)}, but its data has shape {list(array.shape)}."
        )
    if spec.shape is not None and shape[len(spec.shape) :] == (1,):
        shape = shape[:-1]  # The inverse of `_pad_shape`: MLServer's client codecs pad inputs too.
    return reshape_array(array, shape, spec)


def _encode_response(outputs: Tensors, *, version: int, request_id: str, output_names: list[str]) -> bytes:
    document = {
        "model_name": MODEL_NAME,
        "model_version": str(version),
        "id": request_id,
        "parameters": {},
        "outputs": [_encode_output(name, outputs[name]) for name in output_names],
    }
    return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)  # NaN and infinity become null.


def _encode_output(name: str, array: np.ndarray) -> JsonObject:
    is_string = array.dtype == object
    return {
        "name": name,
        "shape": _pad_shape(array.shape),
        "datatype": _DATATYPES[array.dtype],
        "parameters": {"content_type": "str" if is_string else "np"},
        "data": decode_strings(array) if is_string else array.ravel(),
    }


def _describe_tensor(spec: TensorSpec, shape: tuple[int, ...]) -> JsonObject:
    return {"name": spec.name, "datatype": _DATATYPES[spec.dtype], "shape": shape}


def _pad_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Applies MLServer's convention, which its clients expect: a vector is [n, 1] and a scalar is [1]."""
    return shape if len(shape) > 1 else (*shape, 1)
