"""Descriptions of a model's signatures. They can be pickled and do not depend on TensorFlow."""

import reprlib
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from tfmarkov.errors import InputError

MODEL_NAME = "tfmarkov"
DEFAULT_SIGNATURE = "serving_default"

type Tensors = dict[str, np.ndarray]


@dataclass(frozen=True)
class TensorSpec:
    """A tensor's dtype (`object` for strings) and shape (-1 for a variable dimension, None for any rank)."""

    name: str
    dtype: np.dtype
    shape: tuple[int, ...] | None


@dataclass(frozen=True)
class Signature:
    """The named inputs and outputs of one function of a SavedModel."""

    name: str
    inputs: dict[str, TensorSpec]
    outputs: dict[str, TensorSpec]

    def check_input_names(self, names: Collection[str]) -> None:
        """Raises `InputError` unless `names` are exactly this signature's inputs."""
        if self.inputs.keys() != set(names):
            raise InputError(
                f"Signature {self.name!r} expects inputs {sorted(self.inputs)}; "
                f"received {reprlib.repr(sorted(names))}."
            )


@dataclass(frozen=True)
class ModelSchema:
    """The signatures of one model version, with the default signature first."""

    version: int
    signatures: dict[str, Signature]

    def get_signature(self, name: object) -> Signature:
        """Returns the signature that a request names, or raises `InputError`."""
        if not isinstance(name, str) or name not in self.signatures:
            raise InputError(
                f"The signature must be one of {list(self.signatures)}; received {reprlib.repr(name)}."
            )
        return self.signatures[name]

    def match_signature(self, input_names: Collection[str]) -> Signature:
        """Returns the first signature whose inputs are `input_names`, or raises `InputError`."""
        for signature in self.signatures.values():
            if signature.inputs.keys() == set(input_names):
                return signature
        expected = "; ".join(f"{sorted(value.inputs)} for {name}" for name, value in self.signatures.items())
        raise InputError(f"No signature has inputs {reprlib.repr(sorted(input_names))}. Expected {expected}.")
