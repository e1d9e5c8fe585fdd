"""Small layers that encoders and heads are built from."""

import keras
import tensorflow as tf

from tfmarkov.layers.base import Layer, add_hyperparameter
from tfmarkov.ops.sparse import SparseMatrix


class VariableRateDropout(Layer):
    """Dropout whose rate is a variable, and whose input may be sparse. A rate of 0 adds no ops."""

    def __init__(self, rate: float, name: str) -> None:
        super().__init__(dtype="float32", name=name)
        self.is_active = rate > 0
        self.rate = add_hyperparameter(self, "rate", rate)
        self.seed_generator = keras.random.SeedGenerator()
        self.built = True

    def sample_mask(self, shape: tf.Tensor | list[int]) -> tf.Tensor:
        """Return a tensor of `shape` that holds 0 for each dropped entry and `1 / (1 - rate)` elsewhere."""
        rate = tf.convert_to_tensor(self.rate)
        is_kept = keras.random.uniform(shape, dtype="float32", seed=self.seed_generator) >= rate
        return tf.cast(is_kept, tf.float32) * (1 / (1 - rate))

    def drop_entries(self, x: tf.Tensor | SparseMatrix, training: bool) -> tf.Tensor | SparseMatrix:
        """Apply dropout to each entry of `x`."""
        if not (training and self.is_active):
            return x
        if isinstance(x, SparseMatrix):
            return x.scale_entries(self.sample_mask(tf.shape(x.values)))
        return x * self.sample_mask(tf.shape(x))

    def drop_rows(self, x: tf.Tensor, training: bool) -> tf.Tensor:
        """Apply dropout to each entire row of `x`."""
        if not (training and self.is_active):
            return x
        return x * self.sample_mask(tf.shape(x)[:1])[:, None]


class Linear(Layer):
    """`x @ kernel + bias`, built on construction."""

    format_1_variable_names = ("kernel", "bias")

    def __init__(self, input_dim: int, units: int, name: str) -> None:
        super().__init__(dtype="float32", name=name)
        self.kernel = self.add_weight(name="kernel", shape=(input_dim, units), initializer="glorot_uniform")
        self.bias = self.add_weight(name="bias", shape=(units,), initializer="zeros")
        self.built = True

    def compute_output(self, x: tf.Tensor) -> tf.Tensor:
        """Apply the layer to `x` of shape `(n, input_dim)`."""
        return tf.matmul(x, self.kernel) + self.bias

    def get_l2_weights(self) -> list[keras.Variable]:
        """Return `[kernel]`."""
        return [self.kernel]


def list_layers(root: keras.Layer) -> list[Layer]:
    """Return the tfmarkov layers among `root` and the layers that are reachable through its attributes."""
    found: dict[int, Layer] = {}
    pending = [root]
    while pending:
        layer = pending.pop()
        if isinstance(layer, Layer):
            found[id(layer)] = layer
        for value in vars(layer).values():
            children = value if isinstance(value, list) else [value]
            pending += [child for child in children if isinstance(child, Layer) and id(child) not in found]
    return list(found.values())
