"""Converts between JSON values and NumPy arrays."""

import base64
import reprlib
from itertools import chain

import numpy as np

from tfmarkov.errors import InputError
from tfmarkov.serving.signatures import TensorSpec

MAX_RANK = 32

# By `np.dtype.kind`: the accepted element types, and their name in error messages.
_ELEMENT_TYPES: dict[str, tuple[set[type], str]] = {
    "O": ({str}, "strings"),
    "b": ({bool}, "booleans"),
    "i": ({int}, "integers"),
    "u": ({int}, "integers"),
    "f": ({int, float}, "numbers"),
}


def decode_array(value: object, spec: TensorSpec) -> np.ndarray:
    """Converts a scalar or nested JSON arrays to `spec.dtype`, without coercion between JSON types.

    Raises:
        InputError: if `value` is ragged, or an element has the wrong type or is out of range.
    """
    elements, shape = _flatten_arrays(value, spec.name)
    accepted_types, type_name = _ELEMENT_TYPES[spec.dtype.kind]
    element_types = set(map(type, elements))
    if spec.dtype.kind == "O" and dict in element_types:
        elements = [_decode_base64(element, spec.name) for element in elements]
    elif not element_types <= accepted_types:
        invalid = next(element for element in elements if type(element) not in accepted_types)
        raise InputError(f"Input {spec.name!r} must contain {type_name}; received {reprlib.repr(invalid)}.")
    try:
        with np.errstate(over="raise"):
            return np.array(elements, spec.dtype).reshape(shape)
    except OverflowError, FloatingPointError:
        raise InputError(f"Input {spec.name!r} contains a value outside the range of {spec.dtype}.") from None


def reshape_array(array: np.ndarray, shape: tuple[int, ...], spec: TensorSpec) -> np.ndarray:
    """Returns `array` with `shape`, or raises `InputError` if `shape` does not match `array` and `spec`."""
    if spec.shape is not None and (
        len(shape) != len(spec.shape)
        or any(expected not in (-1, size) for size, expected in zip(shape, spec.shape, strict=True))
    ):
        raise InputError(f"Input {spec.name!r} must have shape {list(spec.shape)}; received {list(shape)}.")
    try:
        return array.reshape(shape)
    except ValueError, OverflowError:
        raise InputError(
            f"Input {spec.name!r} declares shape {list(shape)}, but its data has {array.size} elements."
        ) from None


def decode_strings(array: np.ndarray) -> list[str]:
    """Returns the elements of a string tensor as text, in row-major order."""
    return [element.decode("utf-8", "replace") for element in array.ravel().tolist()]


def _flatten_arrays(value: object, input_name: str) -> tuple[list, list[int]]:
    elements: list = [value]
    shape: list[int] = []
    while elements and type(elements[0]) is list:
        if set(map(type, elements)) != {list} or len(set(map(len, elements))) > 1:
            raise InputError(f"Input {input_name!r} is ragged: its arrays differ along axis {len(shape)}.")
        if len(shape) == MAX_RANK:
            raise InputError(f"Input {input_name!r} is nested more than {MAX_RANK} levels deep.")
        shape.append(len(elements[0]))
        elements = elements[0] if len(elements) == 1 else list(chain.from_iterable(elements))
    return elements, shape


def _decode_base64(element: object, input_name: str) -> str | bytes:
    match element:
        case str():
            return element
        case {"b64": str(encoded), **other_fields} if not other_fields:
            try:
                return base64.b64decode(encoded, validate=True)
            except ValueError as error:
                raise InputError(f"Input {input_name!r} contains an invalid b64 value: {error}.") from None
    raise InputError(f"Input {input_name!r} must contain strings; received {reprlib.repr(element)}.")
