"""The encoder of `MarkovLossNetwork`."""

from typing import override

import tensorflow as tf

from tfmarkov.architectures.encoders.convolution_stack import ConvolutionEncoder
from tfmarkov.architectures.markov_loss import MarkovLossNetwork
from tfmarkov.layers import MarkovLoss
from tfmarkov.ops.chain import make_row_stochastic


class MarkovLossEncoder(ConvolutionEncoder[MarkovLossNetwork]):
    """An input layer, a square convolution that carries the `MarkovLoss`, and an output convolution."""

    diagnostic_names = ("markov_loss",)

    @override
    def add_layers(self, output_dim: int) -> int:
        config = self.config
        self.markov_loss = MarkovLoss(
            config.gamma, depth=config.depth, beta=config.beta, dtype="float32", name="markov_loss"
        )
        self.add_convolutions(
            [self.make_convolution(config.width, "hidden_0", self.markov_loss)], 1, output_dim
        )
        self.pruned_widths = (self.get_product_width(output_dim),)
        if config.identity == "pairs":
            # The Markov loss is scale-invariant, so near zero its gradient would dominate the task's.
            # Degree inputs already make the states nonzero, and a bias of 1 slows their training.
            self.initial_bias = 0.1 if config.degree_inputs else 1.0
        return config.width

    @override
    def weight_task_loss(self, loss: tf.Tensor) -> tf.Tensor:
        return self.markov_loss.read_hyperparameter("gamma") * loss

    @override
    def compute_transition_matrices(self) -> list[tf.Tensor]:
        return [make_row_stochastic(self.hidden_layers[0].compute_kernels())]
