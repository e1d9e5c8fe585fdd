"""The models that predict a class or a number for each node."""

from collections.abc import Mapping
from typing import cast, override

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tfmarkov.data import Graph
from tfmarkov.errors import InputError
from tfmarkov.files import JSONObject
from tfmarkov.layers.base import register_serializable
from tfmarkov.models.graph_model import GraphModel
from tfmarkov.models.metric_placeholder import make_placeholder
from tfmarkov.models.step_results import Logs
from tfmarkov.models.steps import STEP_OUTPUTS_KEY
from tfmarkov.tasks import Classification, Regression
from tfmarkov.tasks.heads.node_head import NodeHead


class NodeModel(GraphModel):
    """A model whose inputs are node indices, and whose loss and metrics are those of Keras."""

    head: NodeHead

    @override
    def compile(
        self,
        optimizer: keras.Optimizer | str | None = None,
        loss: keras.Loss | str | None = None,
        *args: object,
        **kwargs: object,
    ) -> None:
        """Configure training as in Keras.

        Without `optimizer`, it uses Adam at the `learning_rate` setting. Without `loss`, it uses the task's
        loss and, unless `metrics` is given, logs the `metric` setting.
        """
        self.uses_default_loss = loss is None
        self.logs_task_metric = loss is None and "metrics" not in kwargs
        if self.logs_task_metric:
            with self.distribute_strategy.scope():
                kwargs["metrics"] = [make_placeholder(self.settings.task.get_metric())]
        super().compile(
            optimizer, self.head.task.get_default_loss(self.schema) if loss is None else loss, *args, **kwargs
        )

    @override
    def get_compile_config(self) -> JSONObject:
        config = super().get_compile_config()
        return config | {"loss": None} if config and self.uses_default_loss else config

    @override
    def compute_task_loss(
        self, y: tf.Tensor, y_pred: tf.Tensor, sample_weight: tf.Tensor | None
    ) -> tf.Tensor:
        if self.uses_default_loss:
            variables = self.head.read_variables()
            y = self.head.task.normalize_for_loss(tf.cast(y, y_pred.dtype), variables)
            y_pred = self.head.task.normalize_for_loss(y_pred, variables)
        # Keras adds the layers' losses to the compiled loss, and divides the sum by the number of replicas.
        total = keras.Model.compute_loss(self, None, *_add_feature_axis(y, y_pred), sample_weight)
        return total * tf.distribute.get_strategy().num_replicas_in_sync - tf.add_n([0.0, *self.losses])

    def compute_metrics(
        self, x: object, y: tf.Tensor, y_pred: tf.Tensor, sample_weight: tf.Tensor | None = None
    ) -> dict[str, tf.Tensor]:
        """Update the compiled metrics, as in Keras. Steps on prepared inputs also return their outputs."""
        logs = super().compute_metrics(x, *_add_feature_axis(y, y_pred), sample_weight)
        if self.logs_task_metric and isinstance(x, tuple):
            logs[STEP_OUTPUTS_KEY] = (y, y_pred)
        return logs

    def get_metrics_result(self) -> dict[str, tf.Tensor]:
        """Return the values of the Keras metrics, without the placeholder of the `metric` setting."""
        return {name: value for name, value in super().get_metrics_result().items() if value is not None}

    def train_on_batch(
        self,
        x: ArrayLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        class_weight: Mapping[int, float] | None = None,
        return_dict: bool = False,
    ) -> list[float] | Logs:
        """Take one step on the full graph. See `keras.Model.train_on_batch`."""
        self._check_is_network()
        examples = self._validate_examples(x, y, sample_weight, class_weight)
        self.head.record_examples(examples)
        return super().train_on_batch(*examples, return_dict=return_dict)

    def predict_graph(self, graph: Graph) -> np.ndarray:
        """Return the predictions for all nodes of another graph.

        Args:
            graph: A graph that was read with `like=model.graph`. Nodes and relations are matched by name.

        Raises:
            InputError: If `graph` has another number of features than the model's graph.
        """
        return self.head.predict_graph(graph)


@register_serializable
class NodeClassifier(NodeModel):
    """Predicts the classes of the nodes of a graph.

    Args:
        graph: A `Graph` with labels.
        name: The model's name.
        **settings: The settings that `tfmarkov train --help` lists, such as `markov="loss", gamma=0.95`.
            Without `seed`, the initial weights follow `keras.utils.set_random_seed`.

    Input shape:
        `(n,)` node indices.

    Output shape:
        `(n, num_classes)` probabilities.

    Raises:
        InputError: If the graph has no labels, or a setting is invalid.
    """

    task_name = Classification.name

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, int]:
        """Return `(n, num_classes)`."""
        return input_shape[0], self.schema.num_classes


@register_serializable
class NodeRegressor(NodeModel):
    """Predicts a number for each node of a graph.

    The first `fit` stores the mean and the standard deviation of its targets. The default loss is the mean
    squared error of the standardized targets; a loss that is given to `compile` sees their own unit.

    Args:
        graph: A `Graph` with numeric labels.
        name: The model's name.
        **settings: As for `NodeClassifier`.

    Input shape:
        `(n,)` node indices.

    Output shape:
        `(n,)` float64 predictions.

    Raises:
        InputError: If the graph has no numeric labels, or a setting is invalid.
    """

    task_name = Regression.name

    def __init__(self, graph: Graph, **kwargs: object) -> None:
        is_class_graph = isinstance(graph, Graph) and graph.labels is not None and not graph.numeric_labels
        if is_class_graph and graph.classes != tuple(map(str, range(len(graph.classes)))):
            raise InputError(
                "The graph's labels were read as classes, so `graph.train` holds class indices and not their "
                "values. Pass `numeric_labels=True` to `tfmarkov.load` or `tfmarkov.Graph`."
            )
        super().__init__(graph, **cast(JSONObject, kwargs))

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None]:
        """Return `(n,)`."""
        return (input_shape[0],)


def _add_feature_axis(y: tf.Tensor, y_pred: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Reshape scalar predictions and their targets to `(n, 1)`, which Keras's losses and metrics expect."""
    if y_pred.shape.rank == 1:
        return tf.reshape(y, [-1, 1]), y_pred[:, None]
    return y, y_pred
