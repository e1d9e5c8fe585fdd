"""Conversion and validation of the adjacency matrix that a layer is called with."""

import inspect
import traceback
from collections.abc import Mapping

import keras
import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from tfmarkov.errors import InputError
from tfmarkov.layers.base import Layer, Shape
from tfmarkov.ops.edges import EdgeList, extract_edges

_REMEDY = "Pass the graph as a `tf.data.Dataset`, such as the result of `tfmarkov.layers.make_dataset`."
_NOT_SQUARE_MESSAGE = (
    "`a` must be square, of shape (N, N) or (R, N, N) for N nodes. Given arrays, Keras slices `a` into "
    f"batches of `batch_size` rows. {_REMEDY}"
)


def convert_scipy_matrix(matrix: sp.sparray | sp.spmatrix) -> tf.SparseTensor:
    """Return a SciPy sparse matrix as a `tf.SparseTensor` with distinct indices in row-major order."""
    entries = sp.coo_array(matrix, copy=True)
    entries.sum_duplicates()
    return tf.SparseTensor(np.stack(entries.coords, axis=1).astype(np.int64), entries.data, entries.shape)


def validate_node_counts(a_shape: Shape, x_shape: Shape | None) -> None:
    """Raise an `InputError` if the known dimensions of `a` and `x` disagree on the number of nodes."""
    node_counts = {*a_shape[-2:], x_shape[0] if x_shape else None} - {None}
    if len(node_counts) > 1:
        features = f"x.shape={x_shape}, " if x_shape else ""
        raise InputError(f"{_NOT_SQUARE_MESSAGE} Received: {features}a.shape={a_shape}.")


class AdjacencyInputLayer(Layer):
    """A layer that accepts SciPy matrices, and detects an adjacency that Keras has sliced or shuffled."""

    def __call__(self, *args: object, **kwargs: object) -> tf.Tensor:
        """Call the layer, with each SciPy sparse matrix in the inputs converted to a `tf.SparseTensor`."""
        args = keras.tree.map_structure(
            lambda value: convert_scipy_matrix(value) if sp.issparse(value) else value, args
        )
        return super().__call__(*args, **kwargs)

    def _read_edges(
        self, a: tf.SparseTensor | tf.Tensor, x: tf.SparseTensor | tf.Tensor | None, training: bool
    ) -> EdgeList:
        """Return the edges of `a`, after checking it against the node features `x`."""
        if training:
            _validate_fit_arguments()
        validate_node_counts(tuple(a.shape), None if x is None else tuple(x.shape))
        edges = extract_edges(a, self.variable_dtype)
        is_square = edges.num_targets == edges.num_sources
        if x is not None:
            is_square &= edges.num_targets == tf.shape(x, tf.int64)[0]
        # The dependency reports this error before an out-of-range index can.
        with tf.control_dependencies([tf.debugging.Assert(is_square, [_NOT_SQUARE_MESSAGE])]):
            return tf.nest.map_structure(tf.identity, edges)


@tf.autograph.experimental.do_not_convert
def _validate_fit_arguments() -> None:
    """Raise an `InputError` if the `Model.fit` call that traces this layer shuffles an adjacency matrix.

    The tensors cannot show this: a matrix with shuffled rows is also a valid directed graph.
    """
    arguments = _find_fit_arguments()
    if not arguments.get("shuffle"):
        return
    for array in keras.tree.flatten(arguments.get("x")):
        shape = tuple(getattr(array, "shape", ()))
        if len(shape) == 2 and shape[0] == shape[1]:
            raise InputError(
                "`shuffle` must be False if `fit` gets an adjacency matrix as an array: Keras shuffles its "
                f"rows but not its columns, for any `batch_size`. {_REMEDY} Then call `compile` again. "
                f"Received: shuffle={arguments['shuffle']!r}, an array of shape {shape}."
            )


def _find_fit_arguments() -> Mapping[str, object]:
    """Return the local variables of the innermost `Model.fit` call on the stack, or an empty mapping."""
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code.co_name == "fit" and isinstance(frame.f_locals.get("self"), keras.Model):
            return frame.f_locals
    return {}
