"""`fit`, `evaluate`, `predict` and `export` for models that hold a graph."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tfmarkov.architectures.encoders.bound_encoder import NOT_CONVERGED_MESSAGE
from tfmarkov.constraints import NON_NEGATIVE_INTEGER
from tfmarkov.data import Graph
from tfmarkov.errors import InputError, NotConvergedError
from tfmarkov.models import example_sources, steps, training_loop
from tfmarkov.models.base import KerasGraphModel
from tfmarkov.models.example_sources import Batches, BatchReader, concatenate_examples, is_array
from tfmarkov.models.step_results import Logs
from tfmarkov.sampling.pipeline import ExampleArrays

type Callbacks = Sequence[keras.callbacks.Callback] | keras.callbacks.CallbackList | None


class GraphModel(KerasGraphModel):
    """A `keras.Model` that holds a graph. Its examples are node indices or links of that graph."""

    def fit(
        self,
        x: ArrayLike | Batches,
        y: ArrayLike | None = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Callbacks = None,
        validation_split: float = 0.0,
        validation_data: Sequence[ArrayLike] | Batches | None = None,
        shuffle: bool = True,
        class_weight: Mapping[int, float] | None = None,
        sample_weight: ArrayLike | None = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int | Sequence[int] = 1,
    ) -> keras.callbacks.History:
        """Train the model. The arguments are those of `keras.Model.fit`, except as follows.

        Args:
            x: Node indices of shape `(n,)` or links of shape `(n, 3)`, or a dataset of `(x, y)` batches.
            batch_size: By default the `batch_size` setting, or else all examples in one step.
            validation_batch_size: Has no effect: validation takes one step.

        Returns:
            The `History` of the logs of each epoch.

        Raises:
            InputError: If the model is an ensemble or is not compiled, or the examples are invalid.
        """
        self._check_is_network()
        NON_NEGATIVE_INTEGER.validate_value("batch_size", batch_size or 0)
        NON_NEGATIVE_INTEGER.validate_value("steps_per_epoch", steps_per_epoch or 0)
        validation = None
        if isinstance(validation_data, tuple | list):
            validation = self._read_examples(*validation_data)
        elif validation_data is not None:
            validation = self._read_examples(validation_data, steps=validation_steps)

        if is_array(x):
            examples = self._validate_examples(x, y, sample_weight)
            if validation_split and validation is None:
                examples, validation = example_sources.split_examples(examples, validation_split)
            if class_weight is not None:
                examples = self._validate_examples(*examples, class_weight)
            count = len(examples.x)
            steps_per_pass = math.ceil(count / (batch_size or self.settings.training.batch_size or count))
            steps_per_pass = max(steps_per_pass, self.head.get_min_steps_per_pass(count))
            num_steps = steps_per_epoch or steps_per_pass
            self._begin_training(examples, validation)
            make_epoch = training_loop.make_array_epochs(self, examples, steps_per_pass, num_steps, shuffle)
        else:
            if y is not None or sample_weight is not None or validation_split:
                raise InputError(
                    "`y`, `sample_weight` and `validation_split` cannot be used if `x` is a dataset."
                )
            reader = BatchReader(x, steps_per_epoch)

            def read_epoch() -> list[ExampleArrays]:
                return [self._validate_examples(*batch, class_weight) for batch in reader.read_epoch()]

            first_epoch = read_epoch()
            num_steps = len(first_epoch)
            self._begin_training(concatenate_examples(first_epoch), validation)
            make_epoch = training_loop.make_dataset_epochs(self, first_epoch, read_epoch)

        validate = None if validation is None else self.make_evaluation_function(validation, is_repeated=True)
        callback_list = self._make_callback_list(callbacks, verbose, epochs, num_steps, add_history=True)
        training_loop.run_epochs(
            self, make_epoch, validate, callback_list, range(initial_epoch, epochs), validation_freq
        )
        return self.history

    def evaluate(
        self,
        x: ArrayLike | Batches,
        y: ArrayLike | None = None,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        sample_weight: ArrayLike | None = None,
        steps: int | None = None,
        callbacks: Callbacks = None,
        return_dict: bool = False,
    ) -> float | list[float] | Logs:
        """Evaluate all examples in one step on the full graph. See `keras.Model.evaluate`.

        Returns:
            The loss and the compiled metrics. With `return_dict`, also `task_loss` and the diagnostics of the
            architecture.

        Raises:
            InputError: If the model is not compiled, or the examples are invalid.
            NotConvergedError: If the equilibrium solver cannot reach its tolerance.
        """
        evaluate = self.make_evaluation_function(
            self._read_examples(x, y, sample_weight, steps), is_repeated=False
        )
        with self.encoder.lift_iteration_limit():
            logs = training_loop.run_evaluation(evaluate, self._make_callback_list(callbacks, verbose))
        if logs.get("unconverged_solves"):
            raise NotConvergedError(NOT_CONVERGED_MESSAGE)
        if return_dict:
            return logs
        # Without diagnostics, `loss, accuracy = model.evaluate(...)` works for every architecture.
        names = dict.fromkeys([*(name for name in self.get_metrics_result() if name in logs), *logs])
        values = [logs[name] for name in names if name not in ("task_loss", *self.encoder.diagnostic_names)]
        return values if len(values) > 1 else values[0]

    def predict(
        self,
        x: ArrayLike | Batches,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Callbacks = None,
    ) -> np.ndarray:
        """Return a prediction for each example, computed on the full graph. See `keras.Model.predict`.

        Raises:
            InputError: If an example is not a node or a link of the graph.
            NotConvergedError: If the equilibrium solver cannot reach its tolerance.
        """
        if not is_array(x):
            x = np.concatenate([batch[0] for batch in BatchReader(x, steps).read_epoch()])
        inputs, _ = self.settings.task.validate_examples(self.graph, x, None)
        if not callbacks:
            return self.head.predict_examples(inputs)
        callback_list = self._make_callback_list(callbacks, verbose)
        callback_list.on_predict_begin()
        callback_list.on_predict_batch_begin(0)
        predictions = self.head.predict_examples(inputs)
        callback_list.on_predict_batch_end(0, {"outputs": predictions})
        callback_list.on_predict_end()
        return predictions

    def compute_embeddings(self, graph: Graph | None = None) -> np.ndarray:
        """Return a row for each node of the model's graph, or of a later `graph`."""
        return self.head.compute_embeddings(graph or self.graph)

    def export(
        self, filepath: str | Path, format: str = "tf_saved_model", verbose: bool | None = None
    ) -> None:
        """Write a SavedModel that needs only TensorFlow. docs/serving.md lists its signatures.

        Raises:
            InputError: If `format` is not `"tf_saved_model"`.
        """
        if format != "tf_saved_model":
            raise InputError(
                f"`format` must be 'tf_saved_model': the others lack sparse products. "
                f"Received: format={format!r}."
            )
        model = self.to_single_device()
        with model.encoder.lift_iteration_limit():
            module = model.head.build_serving_module(model.graph)
            tf.saved_model.save(module, str(filepath), signatures=module.get_signatures())

    def make_evaluation_function(self, examples: ExampleArrays, is_repeated: bool) -> Callable[[], Logs]:
        """Return a function that computes the logs of `examples`. `is_repeated` is true for validation."""
        return steps.make_test_function(self, examples, is_repeated)

    def _check_is_network(self) -> None:
        if self.settings.architecture.is_ensemble:
            raise InputError(
                "An ensemble cannot be trained by gradient descent. Retrain it with "
                "`tfmarkov.train(graph, previous=model)`, or train one network with `markov='equilibrium'`."
            )

    def _begin_training(self, examples: ExampleArrays, validation: ExampleArrays | None) -> None:
        with self.distribute_strategy.scope():
            if not self.optimizer.built:
                self.optimizer.build(self.trainable_weights)
        self.head.begin_training(examples, validation)
        steps.build_metrics(self, examples.y)

    def _validate_examples(
        self,
        x: ArrayLike,
        y: ArrayLike | None,
        sample_weight: ArrayLike | None,
        class_weight: Mapping[int, float] | None = None,
    ) -> ExampleArrays:
        if not self.compiled:
            raise InputError("Call `model.compile()` before `fit` or `evaluate`.")
        return example_sources.validate_examples(
            self.settings.task, self.graph, x, y, sample_weight, class_weight
        )

    def _read_examples(
        self,
        x: ArrayLike | Batches,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        steps: int | None = None,
    ) -> ExampleArrays:
        if is_array(x):
            return self._validate_examples(x, y, sample_weight)
        return concatenate_examples(
            [self._validate_examples(*batch) for batch in BatchReader(x, steps).read_epoch()]
        )

    def _make_callback_list(
        self,
        callbacks: Callbacks,
        verbose: int | str,
        epochs: int = 1,
        steps: int = 1,
        add_history: bool = False,
    ) -> keras.callbacks.CallbackList:
        if isinstance(callbacks, keras.callbacks.CallbackList):
            return callbacks
        return keras.callbacks.CallbackList(
            callbacks,
            add_history=add_history,
            add_progbar=verbose != 0,
            model=self,
            verbose=verbose,
            epochs=epochs,
            steps=steps,
        )
