"""Operations on index tensors. Indices are `int64`."""

import numpy as np
import tensorflow as tf

from tfmarkov.ops import devices


def count_rows(tensor: tf.Tensor) -> tf.Tensor:
    """Return the size of the first axis of `tensor` as a scalar."""
    return tf.shape(tensor, out_type=tf.int64)[0]


def get_row_indices(tensor: tf.Tensor) -> tf.Tensor:
    """Return `[0, ..., row_count - 1]` for the first axis of `tensor`."""
    return tf.range(count_rows(tensor))


def stack_columns(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Return the `(K, 2)` matrix whose columns are the `(K,)` vectors `first` and `second`."""
    # `tf.stack(..., axis=1)` is slower: it copies one element at a time.
    return tf.transpose(tf.stack([first, second]))


def unstack_columns(matrix: tf.Tensor) -> list[tf.Tensor]:
    """Return `tf.unstack(matrix, axis=1)`, which has no GPU kernel for int64."""
    return [matrix[:, index] for index in range(matrix.shape[1])]


def sort_indices(
    indices: tf.Tensor, num_rows: tf.Tensor | int, num_columns: tf.Tensor | int
) -> tuple[tf.Tensor, tf.Tensor]:
    """Sort matrix indices in row-major order.

    Args:
        indices: `(row, column)` pairs, of shape `(K, 2)`.
        num_rows: Number of rows of the matrix.
        num_columns: Number of columns of the matrix.

    Returns:
        The sorted indices, and the `(K,)` permutation that gathers them from `indices`.
    """
    if tf.executing_eagerly():
        # NumPy sorts ten times faster than `SparseReorder`.
        permutation = tf.constant(np.argsort(indices.numpy() @ [int(num_columns), 1]))
        return tf.gather(indices, permutation), permutation
    shape = tf.stack([tf.cast(num_rows, tf.int64), tf.cast(num_columns, tf.int64)])
    reordered = tf.raw_ops.SparseReorder(
        input_indices=indices, input_values=get_row_indices(indices), input_shape=shape
    )
    return reordered.output_indices, reordered.output_values


def is_member(values: tf.Tensor, members: tf.Tensor) -> tf.Tensor:
    """Return whether each element of the vector `values` occurs in the vector `members`, as `np.isin`."""
    distinct_count = count_rows(tf.unique(members).y)
    # `tf.unique` numbers values in order of first occurrence, so members get the lowest numbers.
    codes = tf.unique(tf.concat([members, values], 0), tf.int64).idx
    return codes[count_rows(members) :] < distinct_count


def sum_by_index(values: tf.Tensor, indices: tf.Tensor, size: tf.Tensor | int) -> tf.Tensor:
    """Return the vector of `size` integers in which each of `values` is added at its entry of `indices`."""
    if devices.is_gpu_selected():  # the segment sum, which is faster on a CPU, has no GPU kernel for int64
        return tf.scatter_nd(indices[:, None], values, tf.cast(size, tf.int64)[None])
    return tf.math.unsorted_segment_sum(values, indices, size)


def find_positions(nodes: tf.Tensor, num_nodes: tf.Tensor) -> tf.Tensor:
    """Return the position of each of `num_nodes` nodes in the distinct indices `nodes`, or -1 if absent."""
    return sum_by_index(get_row_indices(nodes) + 1, nodes, num_nodes) - 1


def gather_rows(table: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """Return `tf.gather(table, rows)`, with a dense gradient for `table`.

    Keras optimizers square each repeated row of a `tf.IndexedSlices` gradient separately, which gives
    wrong second moments. The gradient of the reshape converts the slices to a dense tensor.
    """
    shape = table.shape if table.shape.is_fully_defined() else tf.shape(table)
    return tf.gather(tf.reshape(table, shape), rows)
