"""The base class of `GCNConv` and `RGCNConv`."""

from typing import ClassVar, Unpack

import keras
import tensorflow as tf

from tfmarkov.constraints import POSITIVE_INTEGER
from tfmarkov.errors import InputError
from tfmarkov.layers.base import Activation, Initializer, LayerArguments, Regularizer, Shape
from tfmarkov.layers.graph_layer import GraphLayer
from tfmarkov.layers.markov_loss import MarkovLoss
from tfmarkov.ops.adjacency import PreparedAdjacency, require_unchunked
from tfmarkov.ops.sparse import SparseMatrix


class ConvolutionArguments(LayerArguments, total=False):
    """The keyword arguments of `Convolution`."""

    use_bias: bool
    normalize: bool
    markov_loss: MarkovLoss | None
    kernel_initializer: Initializer
    bias_initializer: Initializer
    kernel_regularizer: Regularizer
    bias_regularizer: Regularizer


class Convolution(GraphLayer[PreparedAdjacency]):
    """Computes `activation(sum_r A_r X W_r + b)` and an optional Markov loss. See `GCNConv` for arguments."""

    config_keys: ClassVar[tuple[str, ...]] = (
        "units",
        "activation",
        "use_bias",
        "normalize",
        "markov_loss",
        "kernel_initializer",
        "bias_initializer",
        "kernel_regularizer",
        "bias_regularizer",
    )
    format_1_variable_names = ("kernel", "coefficients", "bias")

    def __init__(
        self,
        units: int,
        activation: Activation = None,
        *,
        use_bias: bool = True,
        normalize: bool = True,
        markov_loss: MarkovLoss | None = None,
        kernel_initializer: Initializer = "glorot_uniform",
        bias_initializer: Initializer = "zeros",
        kernel_regularizer: Regularizer = None,
        bias_regularizer: Regularizer = None,
        **kwargs: Unpack[LayerArguments],
    ) -> None:
        super().__init__(POSITIVE_INTEGER.validate_value("units", units), None, normalize, **kwargs)
        if isinstance(kernel_regularizer, MarkovLoss):
            raise InputError(
                "A `MarkovLoss` must be passed as `markov_loss`, because it depends on the layer's input as "
                f"well as its kernel. Received: kernel_regularizer={kernel_regularizer!r}."
            )
        self.activation = keras.activations.get(activation)
        self.use_bias = use_bias
        self.markov_loss = markov_loss
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.bias_initializer = keras.initializers.get(bias_initializer)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.bias_regularizer = keras.regularizers.get(bias_regularizer)

    @property
    def supports_sparse_features(self) -> bool:
        """Whether `compute_output` accepts a `SparseMatrix`: with one kernel and no Markov loss."""
        return self.markov_loss is None and not self.num_relations

    def get_l2_weights(self) -> list[keras.Variable]:
        """Return `[kernel]`."""
        return [self.kernel]

    def compute_kernels(self) -> tf.Tensor:
        """Return `W`, of shape `(channels, units)`, or with relations `(num_kernels, channels, units)`."""
        return tf.convert_to_tensor(self.kernel)

    def compute_output(
        self,
        x: tf.Tensor | SparseMatrix,
        adjacency: PreparedAdjacency,
        *,
        graph_index: tf.Tensor | None = None,
        training: bool = False,
        inference_only: bool = False,
    ) -> tf.Tensor:
        """Apply the layer to a prepared graph. See `GraphLayer.compute_output`."""
        kernels = self.compute_kernels()
        if self.markov_loss is not None and not inference_only:
            self.markov_loss.record_loss(x, require_unchunked(adjacency), kernels, graph_index)
        output = adjacency.propagate(x, adjacency.gather_kernels(kernels), inference_only=inference_only)
        if self.use_bias:
            output = output + self.bias
        return self.activation(output)

    def _create_weights(self) -> None:
        if self.markov_loss is not None and self.channels != self.units:
            raise InputError(
                f"`units` of layer {self.name!r} must equal its number of input channels, because "
                f"`markov_loss` needs a square kernel. Add a layer with {self.units} units before it. "
                f"Received: units={self.units}, channels={self.channels}."
            )
        self._create_kernels()
        if self.use_bias:
            self.bias = self.add_weight(
                name="bias",
                shape=(self.units,),
                initializer=self.bias_initializer,
                regularizer=self.bias_regularizer,
            )
        if isinstance(self.activation, keras.layers.Layer):
            self.activation.build((None, self.units))

    def _create_kernels(self) -> None:
        raise NotImplementedError

    def _add_kernel(self, shape: Shape) -> None:
        self.kernel = self.add_weight(
            name="kernel",
            shape=shape,
            initializer=self.kernel_initializer,
            regularizer=self.kernel_regularizer,
        )
