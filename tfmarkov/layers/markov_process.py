"""The base class of `MarkovChain` and `MarkovEquilibrium`."""

import dataclasses
from typing import ClassVar, Unpack

import keras
import tensorflow as tf

from tfmarkov.constraints import ACTIVATION, DEPTH, NON_NEGATIVE_NUMBER, RATE
from tfmarkov.layers.base import Hyperparameter, LayerArguments, Shape
from tfmarkov.layers.graph_layer import GraphLayer
from tfmarkov.ops.sparse import SparseMatrix, matmul

POSITIVE_DEPTH = dataclasses.replace(DEPTH, low=1)


class MarkovProcessArguments(LayerArguments, total=False):
    """The keyword arguments of `MarkovProcess` that its subclasses forward."""

    floor: float
    num_relations: int | None
    normalize: bool


class MarkovProcess[Prepared](GraphLayer[Prepared]):
    """A layer that iterates a `ChainStep` from its projected input. See the subclasses for arguments.

    Attributes:
        hyperparameter_names: The `Hyperparameter` attributes, whose variables `build` creates.
    """

    config_keys: ClassVar[tuple[str, ...]] = (
        "units",
        "num_relations",
        "normalize",
        "depth",
        "beta",
        "activation",
        "floor",
    )
    hyperparameter_names: ClassVar[tuple[str, ...]] = ("depth", "beta", "floor")

    depth = Hyperparameter(POSITIVE_DEPTH)
    beta = Hyperparameter(RATE)
    floor = Hyperparameter(NON_NEGATIVE_NUMBER)

    def __init__(
        self,
        units: int | None,
        *,
        depth: int | None,
        beta: float,
        activation: str | None,
        floor: float = 0.1,
        num_relations: int | None = None,
        normalize: bool = True,
        **kwargs: Unpack[LayerArguments],
    ) -> None:
        super().__init__(units, num_relations, normalize, **kwargs)
        self.depth = depth
        self.beta = beta
        self.floor = floor
        self.activation = ACTIVATION.validate_value("activation", activation or "none")

    def _create_weights(self) -> None:
        self.add_hyperparameters(*self.hyperparameter_names)
        if self.units:
            self.projection = self.add_weight(
                name="projection", shape=(self.channels, self.units), initializer="glorot_uniform"
            )

    def _add_transitions(self, diagonal: float, noise_limit: float) -> None:
        """Add square matrices, initialized to `diagonal * I` plus uniform noise up to `noise_limit`."""
        width = self.output_channels
        sample_noise = keras.initializers.RandomUniform(-noise_limit, noise_limit)

        def initialize_transitions(shape: Shape, dtype: str) -> tf.Tensor:
            return diagonal * tf.eye(width, dtype=dtype) + sample_noise(shape, dtype)

        shape = (self.num_kernels, width, width) if self.num_kernels else (width, width)
        self.transitions = self.add_weight(
            name="transitions", shape=shape, initializer=initialize_transitions
        )

    def _project_features(self, x: tf.Tensor | SparseMatrix, inference_only: bool) -> tf.Tensor:
        if not self.units:
            return x
        return matmul(x, tf.convert_to_tensor(self.projection), inference_only=inference_only)
