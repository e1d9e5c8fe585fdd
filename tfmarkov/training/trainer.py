"""The trainer, which fits models to a dataset and never reads a test label."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfmarkov.data import Dataset, Examples, Split
from tfmarkov.models import GraphModel
from tfmarkov.settings import Settings
from tfmarkov.training.callbacks import BestEpochStopping, DeadlineStopping, restore_weights, snapshot_weights
from tfmarkov.training.checkpoints import CheckpointCallback, CheckpointStore
from tfmarkov.training.deadline import Deadline
from tfmarkov.training.gpu_warning import warn_about_unusable_gpu
from tfmarkov.training.model_cache import ModelCache

FIRST_FIT_TIME_SHARE = 0.55  # of the time until the deadline, if a refit without validation follows


class FitHistory(NamedTuple):
    """The selected epoch, counted from 1, and the values of each log by epoch."""

    best_epoch: int
    logs: dict[str, list[float]]


@dataclass(frozen=True)
class FitResult:
    """The result of `Trainer.fit_model`.

    Attributes:
        model: The trained model. The trainer's next fit may overwrite its weights.
        best_epoch: The selected epoch, counted from 1.
        history: The values of each log, by epoch.
        validation_score: The metric on the validation examples, or `None` if there are none.
        validation_predictions: The calibrated predictions for the validation examples, before any refit.
    """

    model: GraphModel
    best_epoch: int
    history: dict[str, list[float]]
    validation_score: float | None
    validation_predictions: np.ndarray | None


class Trainer:
    """Fits models to the splits of `dataset`.

    Args:
        dataset: The graph and its examples.
        checkpoints: Where fits are checkpointed. By default, nowhere.
        strategy: The distribution strategy. By default, all GPUs if steps are sampled.
        cache_capacity: The number of traced models to keep.

    Attributes:
        interrupted: If set, the current fit stops after its epoch.
        deadline: A fit stops when it passes. By default there is none.
    """

    def __init__(
        self,
        dataset: Dataset,
        checkpoints: CheckpointStore | None = None,
        strategy: tf.distribute.Strategy | None = None,
        cache_capacity: int = 4,
    ) -> None:
        warn_about_unusable_gpu()
        self.dataset = dataset
        self.checkpoints = checkpoints or CheckpointStore(dataset.graph)
        self.models = ModelCache(dataset.graph, cache_capacity, strategy)
        self.interrupted = threading.Event()
        self.deadline = Deadline()

    def fit_model(
        self,
        settings: Settings,
        split: Split,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        allow_refit: bool = True,
    ) -> FitResult:
        """Train a model with early stopping, and calibrate it on the validation examples.

        Args:
            settings: The model's settings.
            split: Rows of `dataset.examples`. Its test part is not used.
            callbacks: Further callbacks of the first fit.
            allow_refit: Whether borrowed validation examples may join a second fit.

        Raises:
            DivergedError: If the loss or the predictions are not finite.
        """
        task = settings.task
        model = self.models.get_initialized_model(settings)
        training = self.dataset.examples.take_rows(split.train)
        validation = self.dataset.examples.take_rows(split.validation)
        should_refit = allow_refit and task.should_refit(split)
        with self.deadline.limit_to(FIRST_FIT_TIME_SHARE if should_refit else 1.0):
            best_epoch, history = self.fit_weights(model, training, validation, callbacks=callbacks)
        result = task.validate_model(model, training, validation)

        if should_refit and not self.should_stop():
            first_weights = snapshot_weights(model)
            model.reinitialize(settings)
            combined = self.dataset.examples.take_rows(np.concatenate([split.train, split.validation]))
            refit = self.fit_weights(model, combined, validation.take_rows(np.arange(0)), best_epoch)
            if refit.best_epoch < best_epoch or self.interrupted.is_set():
                restore_weights(model, first_weights)
        model.head.assign_values(result.calibration)
        return FitResult(model, best_epoch, history, result.score, result.predictions)

    def should_stop(self) -> bool:
        """Return whether the job is interrupted or its deadline has passed."""
        return self.interrupted.is_set() or not self.deadline.remaining_seconds

    def fit_weights(
        self,
        model: GraphModel,
        training: Examples,
        validation: Examples,
        epochs: int | None = None,
        callbacks: Sequence[keras.callbacks.Callback] = (),
    ) -> FitHistory:
        """Call `model.fit` with early stopping and checkpoints, by default for the `epochs` setting."""
        settings = model.settings
        epochs = epochs or settings.training.epochs
        if (max_count := settings.task.get_max_monitored_examples(settings.training)) is not None:
            validation = validation.take_rows(
                np.random.default_rng(0).permutation(len(validation))[:max_count]
            )
        stopping = BestEpochStopping(settings.task.get_metric(), settings.training.patience)
        key = self.checkpoints.compute_key(settings, (training.inputs, validation.inputs, epochs))
        checkpoint = CheckpointCallback(self.checkpoints, key, model, stopping, callbacks, self.interrupted)
        timing = [DeadlineStopping(self.deadline)] if self.deadline.is_set else []
        with model.encoder.use_training_tolerance():  # selecting an epoch needs no tighter solve
            model.fit(
                training.inputs,
                training.targets,
                validation_data=(validation.inputs, validation.targets) if len(validation) else None,
                class_weight=settings.task.get_class_weights(model.graph, training.targets),
                epochs=epochs,
                initial_epoch=len(checkpoint.history),
                callbacks=[stopping, *timing, *callbacks, checkpoint],
                verbose=0,
            )
        logs = {name: [logs[name] for logs in checkpoint.history] for name in checkpoint.history[0]}
        return FitHistory(stopping.best_epoch, logs)
