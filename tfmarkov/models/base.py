"""The Keras side of a graph model: its layers, loss, configuration and storage."""

import contextlib
import dataclasses
import random
import uuid
import weakref
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from pathlib import Path
from typing import ClassVar, Self, cast

import keras
import numpy as np
import tensorflow as tf

from tfmarkov.architectures.encoders.batch import Mode
from tfmarkov.architectures.encoders.bound_encoder import BoundEncoder
from tfmarkov.architectures.encoders.input_layer import compute_embedding_keys
from tfmarkov.data import Graph
from tfmarkov.data.schema import GraphSchema
from tfmarkov.data.serialization import load_graph, save_graph
from tfmarkov.errors import InputError
from tfmarkov.files import JSONObject
from tfmarkov.function_cache import FunctionCache
from tfmarkov.layers.markov_equilibrium import NOT_CONVERGED_MESSAGE
from tfmarkov.models import format_1
from tfmarkov.models.fused_adam import FusedAdam
from tfmarkov.models.weight_index import WeightIndex
from tfmarkov.sampling.graph_tensors import convert_graph
from tfmarkov.settings import Settings, resolve_settings
from tfmarkov.tasks.heads.base import StepData

MODEL_FORMAT = 2

# A config cannot hold a graph, so it holds a token by which `clone_model` finds the graph in this process.
_GRAPH_BY_TOKEN: weakref.WeakValueDictionary[str, Graph] = weakref.WeakValueDictionary()
_TOKEN_BY_GRAPH: weakref.WeakKeyDictionary[Graph, str] = weakref.WeakKeyDictionary()


class KerasGraphModel(keras.Model):
    """An encoder and a head on one graph. `GraphModel` adds `fit`, `evaluate` and `predict`.

    Args:
        graph: The graph. `from_config` passes a `GraphSchema`, and `load_assets` then sets the graph.
        name: The model's name.
        settings: Complete `Settings`, for a graph that `Task.prepare_graph` returned.
        **overrides: Without `settings`, the settings that replace the defaults for `graph`.
    """

    task_name: ClassVar[str]

    def __init__(
        self,
        graph: Graph | GraphSchema,
        *,
        name: str | None = None,
        settings: Settings | None = None,
        **overrides: object,
    ) -> None:
        super().__init__(name=name, dtype="float32", autocast=False)
        self.supports_jit = False
        self.logs_task_metric = False
        if isinstance(graph, GraphSchema):
            assert settings is not None
            self._add_layers(settings, graph)
            return
        is_seeded = settings is not None or overrides.get("seed") is not None
        if settings is None:
            if (task_name := overrides.setdefault("task", self.task_name)) != self.task_name:
                raise InputError(
                    f"`task` of this model must be {self.task_name!r}. Received: task={task_name!r}."
                )
            settings = resolve_settings(graph, overrides)
            settings.warn_about_ignored()
            graph = settings.task.prepare_graph(graph)
        embedding_keys = _compute_embedding_keys(graph, settings)
        with _seed_initializers(settings.training.seed) if is_seeded else contextlib.nullcontext():
            self._add_layers(settings, GraphSchema.from_graph(graph, len(embedding_keys)))
        self._adapt_to_graph(graph, embedding_keys)

    @classmethod
    def from_members(
        cls, graph: Graph, settings: Settings, specs: Sequence[JSONObject], weights: Mapping[str, np.ndarray]
    ) -> Self:
        """Return the ensemble whose members have `specs`, and whose encoder has the `weights` by key."""
        model = cls(dataclasses.replace(GraphSchema.from_graph(graph), members=specs), settings=settings)
        model.head.encoder.set_graph(graph)
        for key, value in weights.items():
            model.weight_index.weights[key].assign(value)
        model.compile()
        return model

    @property
    def graph(self) -> Graph:
        """The graph that the model is trained on, as its task prepared it."""
        return self.head.encoder.graph

    @property
    def functions(self) -> FunctionCache:
        """The model's traced functions."""
        return self.head.encoder.functions

    @property
    def is_distributed(self) -> bool:
        """Whether the model was created in the scope of a distribution strategy."""
        return isinstance(self.task_loss_metric.total.value, tf.distribute.DistributedValues)

    @property
    def trainable_weights(self) -> list[keras.Variable]:
        """The trainable weights, in the order of the stored format."""
        if not self.trainable:
            return []
        return [variable for variable in self.weight_index.weights.values() if variable.trainable]

    @property
    def trainable_variables(self) -> list[keras.Variable]:
        """The same as `trainable_weights`."""
        return self.trainable_weights

    def call(self, inputs: object, training: bool = False) -> tf.Tensor:
        """Return the predictions for a tensor of examples, or the outputs for a step's prepared inputs."""
        outputs, converged = self.head.compute_outputs(inputs, Mode(training=bool(training)))
        if converged is not None and not training and not isinstance(inputs, tuple):
            tf.debugging.Assert(converged, [NOT_CONVERGED_MESSAGE])
        return outputs

    def train_step(self, data: StepData) -> dict[str, tf.Tensor]:
        """Take one optimizer step, as in Keras."""
        return super().train_step(self.head.mask_training_data(keras.utils.unpack_x_y_sample_weight(data)))

    def compute_task_loss(
        self, y: tf.Tensor, y_pred: tf.Tensor, sample_weight: tf.Tensor | None
    ) -> tf.Tensor:
        """Return the mean loss of this replica's examples, without penalties."""
        raise NotImplementedError

    def compute_loss(
        self,
        x: object = None,
        y: tf.Tensor | None = None,
        y_pred: tf.Tensor | None = None,
        sample_weight: tf.Tensor | None = None,
        training: bool = True,
    ) -> tf.Tensor:
        """Return this replica's share of the loss. The shares sum to one device's loss on the whole batch."""
        task_loss = self.compute_task_loss(y, y_pred, sample_weight)
        count = tf.cast(tf.shape(y_pred)[0], tf.float32)
        self.task_loss_metric.update_state(task_loss, count)
        loss = self.encoder.weight_task_loss(task_loss) + tf.add_n([0.0, *self.losses])
        context = tf.distribute.get_replica_context()
        if context is None or context.num_replicas_in_sync == 1:
            return loss
        return loss * tf.math.divide_no_nan(count, context.all_reduce("SUM", count))

    def compile(
        self, optimizer: keras.Optimizer | str | None = None, *args: object, **kwargs: object
    ) -> None:
        """Configure training as in Keras. The default optimizer is Adam at the `learning_rate` setting.

        `jit_compile` applies to the full-batch steps of `fit` only, so Keras's attribute stays false.
        """
        self.step_jit_compile = kwargs.pop("jit_compile", "auto")
        with self.distribute_strategy.scope():
            if optimizer is None:
                optimizer = FusedAdam(self.settings.training.learning_rate)
            elif optimizer == "adam":
                optimizer = FusedAdam()
            super().compile(optimizer, *args, **kwargs)
        self.head.encoder.clear_functions(bool(self.run_eagerly))

    def reinitialize(self, settings: Settings) -> None:
        """Become an untrained model with `settings`, and keep the traced functions.

        Raises:
            InputError: If `settings` needs other layers or another trace.
        """
        if settings.get_trace_key() != self.settings.get_trace_key():
            raise InputError(f"These settings need other layers. Create a new {type(self).__name__}.")
        initial_state = type(self)(self.graph, settings=settings).weight_index.get_state_variables()
        for key, variable in self.weight_index.get_state_variables().items():
            variable.assign(initial_state[key])
        self.set_settings(settings)
        if self.compiled:
            for variable in self.optimizer.variables:
                variable.assign(tf.zeros_like(variable))
            self.optimizer.learning_rate = settings.training.learning_rate

    def set_settings(self, settings: Settings) -> None:
        """Replace the settings with others of the same trace key. No variable is assigned."""
        self.settings = settings
        self.head.task = settings.task
        self.head.encoder.set_sampling(settings.architecture, settings.training.fanout)

    def to_single_device(self) -> Self:
        """Return this model or, if it is distributed, a copy that can be saved without the other workers."""
        if not self.is_distributed:
            return self
        copy = type(self)(self.graph, settings=self.settings)
        copy.set_weights(self.get_weights())
        copy.compile()
        return copy

    def get_config(self) -> JSONObject:
        """Return the schema and the settings. The graph is saved as an asset."""
        if self.graph not in _TOKEN_BY_GRAPH:
            token = _TOKEN_BY_GRAPH[self.graph] = uuid.uuid4().hex
            _GRAPH_BY_TOKEN[token] = self.graph
        return {
            "name": self.name,
            "format": MODEL_FORMAT,
            "schema": dataclasses.asdict(self.schema),
            "settings": self.settings.to_dict(),
            "explicit_settings": sorted(self.settings.explicit_names),
            "graph_token": _TOKEN_BY_GRAPH[self.graph],
        }

    @classmethod
    def from_config(cls, config: JSONObject) -> Self:
        """Create an untrained model from the result of `get_config`, of this or an earlier format."""
        if config["format"] > MODEL_FORMAT:
            raise InputError(
                f"This model has format {config['format']}, newer than {MODEL_FORMAT}. Upgrade tfmarkov."
            )
        if config["format"] == 1:
            config = format_1.migrate_config(config)
        settings = Settings.from_dict(config["settings"], config["explicit_settings"])
        model = cls(GraphSchema(**config["schema"]), name=config["name"], settings=settings)
        if (graph := _GRAPH_BY_TOKEN.get(config.get("graph_token", ""))) is not None:
            model._adapt_to_graph(graph, _compute_embedding_keys(graph, settings))
        return model

    def get_compile_config(self) -> JSONObject:
        """Return the arguments of `compile`, and whether the optimizer has state to restore."""
        config = super().get_compile_config()
        return config and config | {
            "jit_compile": self.step_jit_compile,
            "has_trained": self.optimizer.built,
            "logs_task_metric": self.logs_task_metric,
        }

    def compile_from_config(self, config: JSONObject) -> None:
        """Compile the model from the result of `get_compile_config`."""
        config = dict(config if "logs_task_metric" in config else format_1.migrate_compile_config(config))
        has_trained = config.pop("has_trained")
        if config.pop("logs_task_metric", False):  # compiled with the default loss and metric
            del config["loss"], config["metrics"]
        self.compile(**keras.saving.deserialize_keras_object(config))
        if has_trained:
            self.optimizer.build(self.trainable_weights)

    def save_own_variables(self, store: MutableMapping[str, np.ndarray]) -> None:
        """Write the weights of all layers under their explicit keys."""
        self.weight_index.save_weights(store)

    def load_own_variables(self, store: Mapping[str, np.ndarray]) -> None:
        """Read the weights of all layers, from this or an earlier format."""
        keras_store = cast(format_1.WeightStore, store)
        if format_1.is_format_1(keras_store):
            format_1.load_weights(self.weight_index, keras_store)
        else:
            self.weight_index.load_weights(store)

    def save_assets(self, dir_path: str) -> None:
        """Write the graph to the directory `dir_path`."""
        save_graph(self.graph, Path(dir_path))

    def load_assets(self, dir_path: str | None) -> None:
        """Read the graph from the directory `dir_path`, unless the model has one."""
        if not self.head.encoder.has_graph:
            self.head.encoder.set_graph(load_graph(Path(dir_path or "")))

    def _add_layers(self, settings: Settings, schema: GraphSchema) -> None:
        self.settings = settings
        self.schema = schema
        architecture = settings.architecture
        self.encoder = architecture.build_encoder(
            schema, settings.task.get_encoder_spec(schema, architecture)
        )
        self.head = settings.task.build_head(
            BoundEncoder(self.encoder, architecture, settings.training.fanout), schema
        )
        self.task_loss_metric = keras.metrics.Mean(name="task_loss")
        self.weight_index = WeightIndex(self)
        self.built = True

    def _adapt_to_graph(self, graph: Graph, embedding_keys: tf.Tensor) -> None:
        self.head.encoder.set_graph(graph)
        self.encoder.adapt_to_graph(convert_graph(graph), embedding_keys)


def _compute_embedding_keys(graph: Graph, settings: Settings) -> tf.Tensor:
    spec = settings.task.get_encoder_spec(GraphSchema.from_graph(graph), settings.architecture)
    return compute_embedding_keys(graph, settings.architecture, spec.labeled_nodes_only)


@contextlib.contextmanager
def _seed_initializers(seed: int) -> Iterator[None]:
    """Seed Python's generator, from which Keras draws the seed of each initializer and `SeedGenerator`."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)
