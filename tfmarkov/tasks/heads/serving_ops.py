"""Building blocks of serving modules.

Whatever grows with the graph is held in variables and tables, so that `saved_model.pb` stays small.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike


def make_constant_variable(values: ArrayLike | tf.Tensor, dtype: tf.DType | None = None) -> tf.Variable:
    """Return a non-trainable variable that holds `values`."""
    return tf.Variable(values, trainable=False, dtype=dtype)


def make_index_table(names: Sequence[str] | np.ndarray) -> tf.lookup.experimental.MutableHashTable:
    """Return a table that maps each of `names` to its index, and any other string to -1."""
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, default_value=-1)
    table.insert(tf.constant(list(names), tf.string), tf.range(len(names), dtype=tf.int64))
    return table


def assert_all(condition: tf.Tensor, message: str) -> tf.Operation:
    """Return an op that fails with `message` unless all of `condition` is true."""
    return tf.debugging.Assert(tf.reduce_all(condition), [message])
