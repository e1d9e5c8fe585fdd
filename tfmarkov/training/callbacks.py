"""The Keras callbacks of a run."""

import math
from pathlib import Path

import keras
import tensorflow as tf
from tensorboard.compat.proto.summary_pb2 import Summary
from tqdm import tqdm

from tfmarkov.errors import DivergedError
from tfmarkov.metrics import Metric
from tfmarkov.models import GraphModel
from tfmarkov.models.step_results import Logs
from tfmarkov.training.deadline import Deadline

type WeightSnapshot = dict[str, tf.Tensor]


def snapshot_weights(model: GraphModel) -> WeightSnapshot:
    """Return the current weights by key. TensorFlow copies a weight only when it is next written."""
    return {key: variable.value.read_value() for key, variable in model.weight_index.weights.items()}


def restore_weights(model: GraphModel, snapshot: WeightSnapshot) -> None:
    """Assign the weights in `snapshot` to `model`."""
    for key, variable in model.weight_index.weights.items():
        variable.assign(snapshot[key])


class BestEpochStopping(keras.callbacks.Callback):
    """Stops early, and restores the weights of the epoch with the best validation score.

    A lower validation loss breaks ties. It also counts as an improvement, because a score on few examples
    changes in steps. With `patience=0`, or without validation data, the last epoch is kept.

    Attributes:
        best_epoch: The selected epoch, counted from 1.
        best_weights: The weights of that epoch, while training runs.
    """

    def __init__(self, metric: Metric, patience: int) -> None:
        super().__init__()
        self.metric = metric
        self.patience = patience
        self.best_epoch = 0
        self.best_weights: WeightSnapshot = {}
        self._best_key = (-math.inf, -math.inf)
        self._lowest_loss = math.inf
        self._last_improvement = 0

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        """Record the epoch. Raises `DivergedError` if the training loss is not finite."""
        if not math.isfinite(logs["loss"]):
            raise DivergedError(
                f"The loss became {logs['loss']} in epoch {epoch + 1}. Lower the learning rate."
            )
        score = logs.get(f"val_{self.metric.name}")
        if score is None or not self.patience:
            self.best_epoch = epoch + 1
            return
        loss = logs["val_task_loss"]
        if (key := (self.metric.get_sort_key(score), -loss)) > self._best_key:
            self._best_key = key
            self._last_improvement = epoch
            self.best_epoch = epoch + 1
            self.best_weights = snapshot_weights(self.model)
        if loss < self._lowest_loss:
            self._lowest_loss = loss
            self._last_improvement = epoch
        if epoch - self._last_improvement >= self.patience:
            self.model.stop_training = True

    def on_train_end(self, logs: Logs | None = None) -> None:
        """Restore the best weights."""
        if self.best_weights:
            restore_weights(self.model, self.best_weights)
            self.best_weights = {}


class DeadlineStopping(keras.callbacks.Callback):
    """Stops training after the step in which `deadline` passes."""

    def __init__(self, deadline: Deadline) -> None:
        super().__init__()
        self.deadline = deadline

    def on_train_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        """Check the deadline."""
        self.model.stop_training |= not self.deadline.remaining_seconds


class ProgressBar(keras.callbacks.Callback):
    """Shows one bar for all epochs on standard error, if that is a terminal."""

    def __init__(self, description: str, metric_name: str) -> None:
        super().__init__()
        self.description = description
        self.log_names = ("loss", f"val_{metric_name}")

    def on_train_begin(self, logs: Logs | None = None) -> None:
        """Open the bar."""
        self.bar = tqdm(
            total=self.params["epochs"], desc=self.description, unit="epoch", leave=False, disable=None
        )

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        """Advance the bar."""
        self.bar.set_postfix(
            {name: f"{logs[name]:.3f}" for name in self.log_names if name in logs}, refresh=False
        )
        self.bar.update()

    def on_train_end(self, logs: Logs | None = None) -> None:
        """Close the bar."""
        self.bar.close()


class TensorBoardLogger(keras.callbacks.Callback):
    """Writes the scalars that Keras's `TensorBoard` callback writes, in one op per epoch and writer."""

    def __init__(self, log_directory: Path) -> None:
        super().__init__()
        self.log_directory = log_directory
        self.writers: dict[str, tf.summary.SummaryWriter] = {}

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        """Write `logs` to the `train` and `validation` subdirectories."""
        summaries: dict[str, Summary] = {}
        for name, value in logs.items():
            summary = summaries.setdefault("validation" if name.startswith("val_") else "train", Summary())
            summary.value.add(tag=f"epoch_{name.removeprefix('val_')}", simple_value=value)
        for part, summary in summaries.items():
            if part not in self.writers:
                directory = str(self.log_directory / part)
                self.writers[part] = tf.summary.create_file_writer(
                    directory, max_queue=1000, flush_millis=2000
                )
            with self.writers[part].as_default():
                tf.summary.experimental.write_raw_pb(summary.SerializeToString(), step=epoch)

    def on_train_end(self, logs: Logs | None = None) -> None:
        """Close the writers."""
        while self.writers:
            self.writers.popitem()[1].close()
