"""Parses a request body as a JSON object and reads its fields."""

import json
import reprlib

import orjson

from tfmarkov.errors import InputError

type JsonObject = dict[str, object]

_JSON_TYPE_NAMES: dict[type, str] = {dict: "an object", list: "an array", str: "a string"}


def parse_object(body: bytes | bytearray) -> JsonObject:
    """Parses UTF-8 JSON, which may contain the tokens NaN and Infinity, or raises `InputError`."""
    try:
        document = _parse_json(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The request body is not valid JSON: {error}") from None
    return require_type(document, dict, "The request body")


def require_type[T](value: object, expected_type: type[T], field_name: str) -> T:
    """Returns `value` if it is an `expected_type` (dict, list or str), or raises `InputError`."""
    if not isinstance(value, expected_type):
        received = "no value" if value is None else reprlib.repr(value)
        raise InputError(f"{field_name} must be {_JSON_TYPE_NAMES[expected_type]}; received {received}.")
    return value


def get_optional[T](document: JsonObject, key: str, expected_type: type[T]) -> T:
    """Returns `document[key]`, or an empty `expected_type` if the field is absent or null."""
    value = document.get(key)
    return expected_type() if value is None else require_type(value, expected_type, key)


def _parse_json(body: bytes | bytearray) -> object:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError:
        if b"NaN" not in body and b"Infinity" not in body:
            raise
    # Only `json` accepts these tokens, but it also accepts lone surrogates, so orjson validates the rest.
    # The replacements have the tokens' lengths, which preserves the position in an error message.
    orjson.loads(body.replace(b"NaN", b"0  ").replace(b"Infinity", b"0       "))
    return json.loads(body)
