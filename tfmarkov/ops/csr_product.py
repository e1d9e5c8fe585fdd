"""The product of a sparse and a dense matrix with TensorFlow's CSR kernel."""

from collections.abc import Callable

import tensorflow as tf

from tfmarkov.ops.tracing import trace_with_relaxed_shapes


def multiply_csr(indices: tf.Tensor, values: tf.Tensor, shape: tf.Tensor, dense: tf.Tensor) -> tf.Tensor:
    """Multiply a sparse matrix by a dense matrix, without a custom gradient.

    Args:
        indices: `(row, column)` pairs in row-major order, of shape `(K, 2)`. On a GPU they must be distinct.
        values: Their values, of shape `(K,)`.
        shape: The shape of the sparse matrix, of shape `(2,)`.
        dense: The right operand, of shape `(num_columns, width)`.

    Returns:
        The product, of shape `(num_rows, width)`.
    """
    # Converted at each use: a SavedModel whose loop captures a CSR matrix cannot be loaded.
    matrix = tf.raw_ops.SparseTensorToCSRSparseMatrix(indices=indices, values=values, dense_shape=shape)
    return tf.raw_ops.SparseMatrixMatMul(a=matrix, b=dense)


@trace_with_relaxed_shapes
def multiply_csr_with_gradient(
    indices: tf.Tensor,
    values: tf.Tensor,
    shape: tf.Tensor,
    transposed_indices: tf.Tensor,
    transposed_values: tf.Tensor,
    dense: tf.Tensor,
) -> tf.Tensor:
    """Compute `multiply_csr`, with a gradient that uses the sorted entries of the transposed matrix."""

    @tf.custom_gradient
    def compute_product(values: tf.Tensor, dense: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        def compute_gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            upstream = tf.convert_to_tensor(upstream)
            entry_terms = tf.gather(upstream, indices[:, 0]) * tf.gather(dense, indices[:, 1])
            transposed_shape = tf.gather(shape, [1, 0])  # `tf.reverse` has no GPU kernel for int64
            dense_gradient = multiply_csr(transposed_indices, transposed_values, transposed_shape, upstream)
            return tf.reduce_sum(entry_terms, axis=1), dense_gradient

        return multiply_csr(indices, values, shape, dense), compute_gradients

    return compute_product(values, dense)
