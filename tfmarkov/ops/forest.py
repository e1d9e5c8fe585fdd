"""Decision trees in stock TensorFlow ops."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tfmarkov.ops.indexing import count_rows
from tfmarkov.ops.tracing import trace_with_relaxed_shapes

MAX_CHUNK_ELEMENTS = 2**18  # rows times trees; the node indices of a chunk then fit in the CPU's cache


class ForestTensors(NamedTuple):
    """The arrays of `learners.forest.Forest`, and the result of its `compute_depth` as a scalar."""

    roots: tf.Tensor
    outputs: tf.Tensor
    split_columns: tf.Tensor
    thresholds: tf.Tensor
    children: tf.Tensor
    values: tf.Tensor
    depth: tf.Tensor


@trace_with_relaxed_shapes
def evaluate_forest(forest: ForestTensors, x: tf.Tensor, num_outputs: int) -> tf.Tensor:
    """Return the `(n, num_outputs)` sums of the leaves that the rows of the float32 matrix `x` reach."""
    row_count, column_count = tf.shape(x)[0], tf.shape(x)[1]
    chunk_size = tf.maximum(MAX_CHUNK_ELEMENTS // tf.size(forest.roots), 1)
    children = tf.reshape(forest.children, [-1])

    def evaluate_chunk(index: tf.Tensor) -> tf.Tensor:
        rows = x[index * chunk_size : (index + 1) * chunk_size]
        row_offsets = tf.range(tf.shape(rows)[0])[None] * column_count
        cells = tf.reshape(rows, [-1])

        def descend_level(level: tf.Tensor, nodes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            tested = tf.gather(cells, row_offsets + tf.gather(forest.split_columns, nodes))
            is_above = tested > tf.gather(forest.thresholds, nodes)
            return level + 1, tf.gather(children, 2 * nodes + tf.cast(is_above, tf.int32))

        roots = forest.roots[:, None] + tf.zeros_like(row_offsets)
        _, leaves = tf.while_loop(lambda level, _: level < forest.depth, descend_level, (0, roots))
        sums = tf.math.unsorted_segment_sum(tf.gather(forest.values, leaves), forest.outputs, num_outputs)
        return tf.transpose(sums)

    chunk_count = tf.maximum((row_count + chunk_size - 1) // chunk_size, 1)
    _, chunks = tf.while_loop(
        lambda index, _: index < chunk_count,
        lambda index, chunks: (index + 1, chunks.write(index, evaluate_chunk(index))),
        (0, tf.TensorArray(tf.float32, chunk_count, infer_shape=False, element_shape=[None, num_outputs])),
    )
    return chunks.concat()


@trace_with_relaxed_shapes
def evaluate_forest_with_slopes(
    forest: ForestTensors, x: tf.Tensor, steps: tf.Tensor, num_outputs: int
) -> tf.Tensor:
    """Compute `evaluate_forest`, with central differences over `steps`, one for each column, as its gradient.

    Trees are piecewise constant, so their true gradient is 0. The backward pass evaluates them twice per
    column for each row whose upstream gradient is not 0, so it is meant for few such rows.
    """

    @tf.custom_gradient
    def compute_outputs(x: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        def compute_gradient(upstream: tf.Tensor) -> tf.Tensor:
            upstream = tf.convert_to_tensor(upstream)
            rows = tf.where(tf.reduce_any(upstream != 0, axis=1))[:, 0]
            centers = tf.gather(x, rows)[:, None]
            upper, lower = (
                evaluate_forest(forest, tf.reshape(centers + shifts, [-1, x.shape[1]]), num_outputs)
                for shifts in (tf.linalg.diag(steps), -tf.linalg.diag(steps))
            )
            changes = tf.reshape(upper - lower, [-1, x.shape[1], num_outputs])
            slopes = tf.math.divide_no_nan(tf.linalg.matvec(changes, tf.gather(upstream, rows)), 2 * steps)
            return tf.math.unsorted_segment_sum(slopes, rows, count_rows(x))

        return evaluate_forest(forest, x, num_outputs), compute_gradient

    return compute_outputs(x)
