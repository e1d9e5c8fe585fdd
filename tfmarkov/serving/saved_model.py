"""Loads and calls one SavedModel. This is the only module of the package that imports TensorFlow."""

import contextlib
import functools
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf
from google.protobuf.json_format import MessageToDict  # type: ignore[import-untyped, unused-ignore]
from tensorflow.core.protobuf import saved_model_pb2

from tfmarkov.errors import InputError
from tfmarkov.serving.json_body import JsonObject
from tfmarkov.serving.signatures import DEFAULT_SIGNATURE, ModelSchema, Signature, Tensors, TensorSpec
from tfmarkov.tasks.heads.input_schema import InputSchema

if TYPE_CHECKING:
    from tfmarkov.serving.new_nodes.predictor import NewNodePredictor

NEW_NODE_SIGNATURE = "predict_nodes"


class LoadedModel:
    """A SavedModel in memory. `call_signature` is thread-safe.

    Attributes:
        schema: the version number and the signatures.
        signature_defs: the JSON form of each `SignatureDef`.
    """

    def __init__(self, directory: Path, version: int) -> None:
        _configure_thread_pool()
        self._root = tf.saved_model.load(str(directory))  # Owns the variables that the functions read.
        self._functions = dict(self._root.signatures)
        if not self._functions:
            raise InputError("The SavedModel has no signatures.")
        names = sorted(self._functions, key=lambda name: (name != DEFAULT_SIGNATURE, name))
        self.schema = ModelSchema(version, {name: self._describe_signature(name) for name in names})
        self.signature_defs = _read_signature_defs(directory)
        self._warm_up_signature(self.schema.signatures[names[0]])

    def call_signature(self, name: str, inputs: Tensors) -> Tensors:
        """Returns the outputs of signature `name`.

        Raises:
            InputError: if the model rejects `inputs`.
            MemoryError: if TensorFlow cannot allocate a tensor.
        """
        tensors = {key: tf.constant(array) for key, array in inputs.items()}
        try:
            outputs = self._functions[name](**tensors)
        except (tf.errors.InvalidArgumentError, tf.errors.OutOfRangeError) as error:
            raise InputError(f"Signature {name!r} rejected the inputs: {_extract_cause(error)}") from None
        except tf.errors.ResourceExhaustedError as error:
            raise MemoryError(_extract_cause(error)) from None
        specs = self.schema.signatures[name].outputs
        return {key: np.asarray(outputs[key].numpy(), spec.dtype) for key, spec in specs.items()}

    @functools.cached_property
    def new_node_predictor(self) -> NewNodePredictor:
        """The handler of requests with raw values. It is created on first use, with its column encoders.

        Raises:
            InputError: if the SavedModel cannot predict for new nodes.
        """
        if NEW_NODE_SIGNATURE not in self._functions:
            raise InputError(
                f"Version {self.schema.version} has no signature {NEW_NODE_SIGNATURE!r}: it is a model of "
                "links or of a database, or an earlier release exported it. To export a node model again, "
                f"call tfmarkov.load_run(RUN).export('RUN/serving/{self.schema.version + 1}')."
            )
        from tfmarkov.serving.new_nodes.predictor import NewNodePredictor  # Deferred: it imports pandas.

        return NewNodePredictor(
            InputSchema.from_json(self._root.input_schema.numpy()),
            self.schema.signatures[NEW_NODE_SIGNATURE],
            self.call_signature,
            lambda node_ids: self._root.contains_ids(tf.constant(node_ids, tf.string)).numpy(),
        )

    def _describe_signature(self, name: str) -> Signature:
        function = self._functions[name]
        inputs = _convert_specs(function.structured_input_signature[1])
        return Signature(name, inputs, _convert_specs(function.structured_outputs))

    def _warm_up_signature(self, signature: Signature) -> None:
        """Calls `signature` with one row, so that no request waits for graph optimization."""
        inputs = {
            name: np.full(tuple(map(abs, spec.shape or ())), b"" if spec.dtype == object else 0, spec.dtype)
            for name, spec in signature.inputs.items()
        }
        with contextlib.suppress(InputError):
            self.call_signature(signature.name, inputs)


def _configure_thread_pool() -> None:
    """Adds spare inter-op threads: with one per core, the ops of one large graph occupy all of them."""
    if tf.config.threading.get_inter_op_parallelism_threads() == 0:
        with contextlib.suppress(RuntimeError):  # The pool is fixed once the process has run an op.
            tf.config.threading.set_inter_op_parallelism_threads((os.process_cpu_count() or 1) + 16)


def _convert_specs(specs: dict[str, tf.TensorSpec]) -> dict[str, TensorSpec]:
    return {
        name: TensorSpec(name, np.dtype(spec.dtype.as_numpy_dtype), _convert_shape(spec.shape))
        for name, spec in sorted(specs.items())
    }


def _convert_shape(shape: tf.TensorShape) -> tuple[int, ...] | None:
    return None if shape.rank is None else tuple(-1 if size is None else size for size in shape)


def _read_signature_defs(directory: Path) -> JsonObject:
    proto = saved_model_pb2.SavedModel.FromString((directory / "saved_model.pb").read_bytes())
    return {
        name: MessageToDict(
            definition, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
        )
        for name, definition in proto.meta_graphs[0].signature_def.items()
    }


def _extract_cause(error: tf.errors.OpError) -> str:
    """Returns the text of a failed assertion or kernel, without TensorFlow's stack trace."""
    if assertion := re.search(r"assertion failed: \[(.*)\]", error.message):
        return assertion[1]
    return error.message.partition("\n\t [[")[0].strip().rpartition("\n")[2]
