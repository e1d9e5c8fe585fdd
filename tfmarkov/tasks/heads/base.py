"""The `Head` interface."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import tensorflow as tf

from tfmarkov.architectures.encoders.batch import GraphBatch, Mode
from tfmarkov.architectures.encoders.bound_encoder import BoundEncoder, Converged
from tfmarkov.data import Graph
from tfmarkov.layers.base import Layer
from tfmarkov.sampling.pipeline import ExampleArrays
from tfmarkov.tasks.base import HeadValues, Task

type StepData = tuple[object, tf.Tensor, tf.Tensor | None]  # the inputs, targets and sample weights of a step


class ServingModule(Protocol):
    """A `tf.Module` that is exported as a SavedModel."""

    def get_signatures(self) -> dict[str, Callable[..., object]]:
        """Return the signatures by name."""


class Head[TaskConfig: Task](Layer):
    """The TensorFlow side of a task.

    Args:
        task: The task's config. The model replaces it when settings that are variables change.
        encoder: The encoder, bound to the training graph.
    """

    def __init__(self, task: TaskConfig, encoder: BoundEncoder) -> None:
        super().__init__(dtype="float32", name="head")
        self.task = task
        self.encoder = encoder

    def get_values(self) -> HeadValues:
        """Return the values of the head's own variables, by name."""
        return {name: variable.numpy() for name, variable in self.own_variables.items()}

    def assign_values(self, values: HeadValues) -> None:
        """Assign `values` to the head's own variables of the same names."""
        for name, value in values.items():
            variable = self.own_variables[name]
            variable.assign(np.asarray(value, variable.dtype))

    # Training

    def begin_training(self, examples: ExampleArrays, validation: ExampleArrays | None) -> None:
        """Prepare for a call of `fit` on `examples`."""

    def record_examples(self, examples: ExampleArrays) -> None:
        """Record further training examples, from `train_on_batch` or from a later epoch of a dataset."""

    def get_min_steps_per_pass(self, count: int) -> int:
        """Return the smallest number of steps into which `count` training examples may be divided."""
        return 1

    def prepare_inputs(self, x: np.ndarray, is_repeated: bool) -> object:
        """Return the tensors from which `compute_outputs` computes all of `x` in one step.

        Args:
            x: The validated examples.
            is_repeated: Whether the result is used in every epoch, which justifies pruning the graph.
        """
        raise NotImplementedError

    def make_mini_batch(self, x: np.ndarray, global_x: np.ndarray, rng: np.random.Generator) -> object:
        """Return the NumPy input of a step on `x`, which is one replica's shard of `global_x`."""
        raise NotImplementedError

    def mask_training_data(self, data: StepData) -> StepData:
        """Return the data of a training step without the examples whose targets it would reveal."""
        return data

    def compute_outputs(self, inputs: object, mode: Mode) -> tuple[tf.Tensor, Converged]:
        """Return the output for a tensor of examples or for prepared inputs, and add the penalties."""
        raise NotImplementedError

    # Inference

    def predict_examples(self, x: np.ndarray) -> np.ndarray:
        """Return the exact predictions for the validated examples `x`."""
        raise NotImplementedError

    def get_inference_graph(self, graph: Graph) -> Graph:
        """Return the graph whose edges carry the messages of embeddings, explanations and served answers."""
        return graph

    def compute_embeddings(self, graph: Graph) -> np.ndarray:
        """Return a vector for each node of `graph`, which is the training graph or a later one."""
        raise NotImplementedError

    def compute_target_logit(
        self, batch: GraphBatch, query: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, Converged]:
        """Return the scalar that an explanation differentiates, and the class or node that it belongs to.

        Args:
            batch: An unpruned batch.
            query: The result of `Task.make_explanation_query`.
        """
        raise NotImplementedError

    def build_serving_module(self, graph: Graph) -> ServingModule:
        """Return the module that answers requests about `graph`."""
        raise NotImplementedError
