"""The activation of Petkov (2020)."""

from typing import Unpack

import tensorflow as tf

from tfmarkov.constraints import NON_NEGATIVE_NUMBER
from tfmarkov.layers.base import Hyperparameter, Layer, LayerArguments, Shape, register_serializable
from tfmarkov.ops.chain import apply_activation


@register_serializable
class PositiveReLU(Layer):
    """Computes `max(x, floor)` elementwise, as in section 4.2 of Petkov (2020).

    Args:
        floor: The lower bound of the output, at least 0. It can be reassigned at any time.

    Input shape:
        Any shape. The output has the same shape.

    Raises:
        InputError: If `floor` is invalid.
    """

    config_keys = ("floor",)
    format_1_variable_names = ()  # format 1 has `floor` in the config only

    floor = Hyperparameter(NON_NEGATIVE_NUMBER)

    def __init__(self, floor: float = 0.1, **kwargs: Unpack[LayerArguments]) -> None:
        kwargs.setdefault("autocast", True)
        super().__init__(**kwargs)
        self.floor = floor
        self.supports_jit = True
        self.supports_masking = True
        # Created here, because Keras does not build a layer that is passed as another layer's `activation`.
        self.add_hyperparameters("floor")
        self.built = True

    def call(self, x: tf.Tensor) -> tf.Tensor:
        """Return `max(x, floor)`."""
        return apply_activation("positive_relu", x, tf.cast(self.read_hyperparameter("floor"), x.dtype))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        """Return `input_shape`."""
        return input_shape
