"""The product of a sparse and a dense matrix as a gather and a segment sum.

It is deterministic on a GPU under `tf.config.experimental.enable_op_determinism()`. Entries are processed in
chunks, so no intermediate tensor reaches the 2^31 elements that GPU kernels can index.
"""

from collections.abc import Callable

import tensorflow as tf

from tfmarkov.ops.indexing import gather_rows
from tfmarkov.ops.tracing import get_relaxed_shape, trace_with_relaxed_shapes

MAX_MESSAGE_ELEMENTS = 2**28  # entries times columns in one chunk


def sum_messages(
    rows: tf.Tensor, columns: tf.Tensor, values: tf.Tensor, num_rows: tf.Tensor, dense: tf.Tensor
) -> tf.Tensor:
    """Compute `multiply_by_segment_sum` in one chunk. XLA fuses these ops into one kernel."""
    return tf.math.unsorted_segment_sum(gather_rows(dense, columns) * values[:, None], rows, num_rows)


def multiply_by_segment_sum(
    rows: tf.Tensor, columns: tf.Tensor, values: tf.Tensor, num_rows: tf.Tensor, dense: tf.Tensor
) -> tf.Tensor:
    """Multiply a sparse matrix by a dense matrix, without a custom gradient.

    Args:
        rows: The row of each entry, in any order, of shape `(K,)`.
        columns: The column of each entry, of shape `(K,)`.
        values: The value of each entry, of shape `(K,)`. Repeated entries are summed.
        num_rows: Number of rows of the sparse matrix.
        dense: The right operand, of shape `(num_columns, width)`.

    Returns:
        The product, of shape `(num_rows, width)`.
    """

    def multiply_chunk(chunk: slice) -> tf.Tensor:
        return sum_messages(rows[chunk], columns[chunk], values[chunk], num_rows, dense)

    return _reduce_chunks(multiply_chunk, tf.add, tf.size(values), dense.shape[-1])


@trace_with_relaxed_shapes
def multiply_by_segment_sum_with_gradient(
    rows: tf.Tensor, columns: tf.Tensor, values: tf.Tensor, num_rows: tf.Tensor, dense: tf.Tensor
) -> tf.Tensor:
    """Compute `multiply_by_segment_sum`, with chunked gradients that store no messages."""

    @tf.custom_gradient
    def compute_product(values: tf.Tensor, dense: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        def compute_gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            upstream = tf.ensure_shape(tf.convert_to_tensor(upstream), dense.shape)

            def differentiate_chunk(chunk: slice) -> tf.Tensor:
                return tf.reduce_sum(
                    tf.gather(upstream, rows[chunk]) * tf.gather(dense, columns[chunk]), axis=1
                )

            values_gradient = _reduce_chunks(
                differentiate_chunk, _concatenate, tf.size(values), dense.shape[-1]
            )
            dense_gradient = multiply_by_segment_sum(columns, rows, values, tf.shape(dense)[0], upstream)
            return values_gradient, dense_gradient

        return multiply_by_segment_sum(rows, columns, values, num_rows, dense), compute_gradients

    return compute_product(values, dense)


def _reduce_chunks(
    compute_chunk: Callable[[slice], tf.Tensor],
    combine_results: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
    entry_count: tf.Tensor,
    width: int,
) -> tf.Tensor:
    """Combine the results of consecutive chunks of entries. With one chunk, the loop does not iterate."""
    chunk_size = max(MAX_MESSAGE_ELEMENTS // width, 1)

    def add_chunk(start: tf.Tensor, result: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        end = start + chunk_size
        return end, combine_results(result, compute_chunk(slice(start, end)))

    first_result = compute_chunk(slice(chunk_size))
    _, result = tf.while_loop(
        lambda start, _: start < entry_count,
        add_chunk,
        (tf.constant(chunk_size), first_result),
        shape_invariants=(tf.TensorShape([]), get_relaxed_shape(first_result)),
        parallel_iterations=1,
    )
    return result


def _concatenate(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    return tf.concat([first, second], 0)
