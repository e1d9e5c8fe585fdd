"""The model that predicts the missing links of a graph."""

from collections.abc import Callable
from typing import override

import keras
import tensorflow as tf

from tfmarkov.errors import InputError
from tfmarkov.layers.base import register_serializable
from tfmarkov.models.graph_model import GraphModel
from tfmarkov.models.step_results import Logs
from tfmarkov.sampling.pipeline import ExampleArrays
from tfmarkov.tasks import LinkPrediction
from tfmarkov.tasks.heads.link_head import LinkHead, LinkMiniBatch


@register_serializable
class LinkPredictor(GraphModel):
    """Scores links between the nodes of a graph.

    Args:
        graph: Any `Graph`. Unless it has held-out links, 5% and 10% of its links become validation and test
            links. `model.graph` is the result: train with `model.fit(*model.graph.train)`.
        name: The model's name.
        **settings: The settings that `tfmarkov train --help` lists, such as `decoder="distmult"`.

    Input shape:
        `(n, 3)` rows of source, relation and target indices.

    Output shape:
        `(n,)` scores.

    Raises:
        InputError: If the graph has too few links, or a setting is invalid.
    """

    task_name = LinkPrediction.name
    head: LinkHead

    @override
    def compile(
        self,
        optimizer: keras.Optimizer | str | None = None,
        loss: object = None,
        *args: object,
        **kwargs: object,
    ) -> None:
        """Configure training as in Keras. The loss and the metrics are built in, and cannot be given."""
        if loss is not None or kwargs.get("metrics"):
            raise InputError(
                "A LinkPredictor has its own loss and metrics. Compile it with an optimizer only."
            )
        super().compile(optimizer, loss, *args, **kwargs)

    @override
    def compute_loss(self, x: object = None, *args: tf.Tensor, **kwargs: tf.Tensor) -> tf.Tensor:  # type: ignore[override]
        if not isinstance(x, LinkMiniBatch):
            raise InputError("A LinkPredictor samples its own negative links. Use `fit` and `evaluate`.")
        return super().compute_loss(x, *args, **kwargs)

    @override
    def compute_task_loss(
        self, y: tf.Tensor, y_pred: tf.Tensor, sample_weight: tf.Tensor | None
    ) -> tf.Tensor:
        losses = y_pred if sample_weight is None else y_pred * sample_weight
        return tf.math.divide_no_nan(tf.reduce_sum(losses), tf.cast(tf.shape(losses)[0], tf.float32))

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None]:
        """Return `(n,)`."""
        return (input_shape[0],)

    @override
    def make_evaluation_function(self, examples: ExampleArrays, is_repeated: bool) -> Callable[[], Logs]:
        return self.head.make_evaluation_function(examples.x, is_repeated)
