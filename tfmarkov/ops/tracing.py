"""Tracing of functions whose tensor arguments vary in their number of rows."""

import functools
from collections.abc import Callable

import tensorflow as tf


def get_relaxed_shape(tensor: tf.Tensor) -> tf.TensorShape:
    """Return the shape of `tensor` with an unknown first dimension. A scalar keeps its shape."""
    return tf.TensorShape([None, *tensor.shape[1:]] if tensor.shape.rank else [])


def trace_with_relaxed_shapes[*Arguments, Result](
    function: Callable[[*Arguments], Result],
) -> Callable[[*Arguments], Result]:
    """Wrap `function` in a `tf.function` that is traced once for tensors with any number of rows.

    TensorFlow never frees a graph that defines a custom gradient. A custom gradient inside the wrapped
    function is defined once, so the models that call the function can be garbage collected.

    Args:
        function: A function of positional arguments: nested structures of tensors and Python values.

    Returns:
        The wrapped function. Its trace cache keys on the structure of the arguments, their Python
        values, and the dtypes and trailing dimensions of their tensors.
    """
    traced_function = tf.function(function, autograph=False)

    @functools.wraps(function)
    def call_traced_function(*arguments: *Arguments) -> Result:
        specs = tf.nest.map_structure(_get_relaxed_spec, arguments)
        return traced_function.get_concrete_function(*specs)(*arguments)

    return call_traced_function


def _get_relaxed_spec(value: tf.Tensor) -> tf.TensorSpec:
    """Return the spec of a tensor. A Python value is returned unchanged."""
    return tf.TensorSpec(get_relaxed_shape(value), value.dtype) if tf.is_tensor(value) else value
