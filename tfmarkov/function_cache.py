"""Traced TensorFlow functions that are called repeatedly with large, nested, unchanging arguments."""

import functools
from collections.abc import Callable, Hashable, Iterable
from typing import cast

import tensorflow as tf

from tfmarkov.ops.sparse import convert_for_xla
from tfmarkov.ops.tracing import get_relaxed_shape

MAX_COMPILED_FUNCTIONS = 4  # each holds the prepared graph that it was compiled for


def flatten_tensors(structure: object) -> list[tf.Tensor]:
    """Return the leaves of the nested `structure` that are neither `None` nor a Python `int`."""
    return [leaf for leaf in tf.nest.flatten(structure) if not _is_static(leaf)]


def pack_tensors[Structure](structure: Structure, tensors: Iterable[tf.Tensor]) -> Structure:
    """Return `structure` with its leaves replaced by `tensors`, and each Python `int` by a constant."""
    remaining = iter(tensors)

    def replace_leaf(leaf: object) -> tf.Tensor | None:
        if isinstance(leaf, int):
            return tf.constant(leaf, tf.int64)
        return None if leaf is None else next(remaining)

    return tf.nest.map_structure(replace_leaf, structure)


class BufferedFunction[Data, Result]:
    """A concrete function that reads its argument from variables.

    Passing the dozens of tensors of a prepared graph as arguments would take longer than a training step
    of a small model.

    Args:
        function: The function to trace.
        data: Its first argument. Later ones may differ in their numbers of rows, unless `jit_compile`.
        jit_compile: Whether XLA compiles the function.
    """

    def __init__(self, function: Callable[[Data], Result], data: Data, jit_compile: bool = False) -> None:
        self.tensors = flatten_tensors(data)
        self.buffers = [
            tf.Variable(tensor, trainable=False, shape=None if jit_compile else get_relaxed_shape(tensor))
            for tensor in self.tensors
        ]

        def call_with_buffers() -> Result:
            return function(pack_tensors(data, (buffer.read_value() for buffer in self.buffers)))

        self.concrete_function = tf.function(
            call_with_buffers, autograph=False, jit_compile=jit_compile or None
        ).get_concrete_function()

    def __call__(self, tensors: list[tf.Tensor]) -> Result:
        if tensors is not self.tensors:
            for buffer, old, new in zip(self.buffers, self.tensors, tensors, strict=True):
                if new is not old:
                    buffer.assign(new)
            self.tensors = tensors
        return self.concrete_function()


class FunctionCache:
    """Traces each named function once for all arguments that have the same structure and widths.

    Args:
        run_eagerly: Whether to call the functions without tracing them.
    """

    def __init__(self, run_eagerly: bool = False) -> None:
        self.run_eagerly = run_eagerly
        self._functions: dict[Hashable, Callable[..., object]] = {}
        self._compiled_functions: dict[Hashable, BufferedFunction] = {}

    def bind_data[Data, Result](
        self, name: Hashable, function: Callable[[Data], Result], data: Data
    ) -> Callable[[], Result]:
        """Return a callable that computes `function(data)`. `name` identifies `function` in the cache."""
        if self.run_eagerly or tf.config.functions_run_eagerly():
            return lambda: function(data)
        key = (name, _get_signature(data))
        if key not in self._functions:
            self._functions[key] = BufferedFunction(function, data)
        buffered_function = cast(BufferedFunction[Data, Result], self._functions[key])
        tensors = flatten_tensors(data)
        return lambda: buffered_function(tensors)

    def compile_for_data[Data, Result](
        self, name: Hashable, function: Callable[[Data], Result], data: Data
    ) -> Callable[[], Result]:
        """Return `bind_data(name, function, data)`, compiled by XLA for the exact shapes of `data`."""
        if self.run_eagerly or tf.config.functions_run_eagerly():
            return lambda: function(data)
        data = cast(Data, convert_for_xla(data))
        key = (name, _get_signature(data, first_axis=0))
        compiled_function = self._compiled_functions.pop(key, None) or BufferedFunction(function, data, True)
        self._compiled_functions[key] = compiled_function
        if len(self._compiled_functions) > MAX_COMPILED_FUNCTIONS:
            del self._compiled_functions[next(iter(self._compiled_functions))]
        return functools.partial(compiled_function, flatten_tensors(data))

    def get_iterator_function[Result](
        self, name: Hashable, function: Callable[[tf.data.Iterator], Result], element: object
    ) -> Callable[[tf.data.Iterator], Result]:
        """Return `function`, traced once for all iterators whose elements are structured like `element`."""
        if self.run_eagerly:
            return function
        return self._functions.setdefault(
            (name, _get_signature(element)), tf.function(function, autograph=False)
        )  # type: ignore[return-value]


def _is_static(leaf: object) -> bool:
    return leaf is None or isinstance(leaf, int)


def _get_signature(structure: object, first_axis: int = 1) -> tuple[Hashable, ...]:
    return tuple(
        leaf if _is_static(leaf) else (tf.as_dtype(leaf.dtype), len(leaf.shape), *leaf.shape[first_axis:])
        for leaf in tf.nest.flatten(structure)
    )
