"""What a step returns, and the logs that the host computes from it. Each read waits for the device."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfmarkov.metrics import METRICS
from tfmarkov.models.base import KerasGraphModel
from tfmarkov.ops import devices

type Logs = dict[str, float]
type StepOutputs = tuple[tf.Tensor, tf.Tensor]  # a replica's `(y, y_pred)`

_ACCURACY_COUNT_NAMES = ("correct_count", "example_count")


class StepResult(NamedTuple):
    """The result of a step, in as few tensors as possible. Create it with `make_step_result`.

    Attributes:
        scalars: One entry: the names of the scalar values, and a vector of these values.
        arrays: The values of the Keras metrics that are not scalars.
        outputs: Each local replica's outputs, if the task's metric is computed from them on the host.
    """

    scalars: dict[tuple[str, ...], tf.Tensor]
    arrays: dict[str, tf.Tensor]
    outputs: list[StepOutputs]

    def read_scalars(self) -> Logs:
        """Return the scalar values by name."""
        [(names, values)] = self.scalars.items()
        return dict(zip(names, values.numpy().tolist(), strict=True))

    def read_logs(self) -> Logs:
        """Return the Keras metrics' values as Python numbers, or as arrays where they are not scalars."""
        logs = self.read_scalars() | {name: value.numpy() for name, value in self.arrays.items()}
        return {name: value for name, value in logs.items() if name not in _ACCURACY_COUNT_NAMES}


def make_step_result(model: KerasGraphModel, outputs: list[StepOutputs]) -> StepResult:
    """Return the values of the model's metrics after a step whose replicas computed `outputs`."""
    values = model.get_metrics_result()
    # On a GPU, copying the probabilities to the host takes longer than the step. Accuracy needs two counts.
    is_accuracy = model.settings.task.get_metric() is METRICS["accuracy"]
    if outputs and is_accuracy and outputs[0][0].shape.rank == 1 and devices.is_gpu_selected():
        counts = tf.add_n([_count_correct_predictions(*replica_outputs) for replica_outputs in outputs])
        values |= dict(zip(_ACCURACY_COUNT_NAMES, tf.unstack(counts), strict=True))
        outputs = []
    arrays = {name: value for name, value in values.items() if value.shape.rank}
    names = tuple(name for name in values if name not in arrays)
    return StepResult(
        {names: tf.stack([tf.cast(values[name], tf.float64) for name in names])}, arrays, outputs
    )


def compute_logs(model: KerasGraphModel, results: Sequence[StepResult]) -> Logs:
    """Return the score of the model's `metric` setting on all `results`, and the logs of the last one."""
    metric = model.settings.task.get_metric()
    scalars = results[-1].read_scalars()
    scores = {}
    if outputs := [replica_outputs for result in results for replica_outputs in result.outputs]:
        # Unlike `Tensor.numpy`, `np.asarray` does not copy a host tensor.
        arrays = (np.concatenate([*map(np.asarray, parts)]) for parts in zip(*outputs, strict=True))
        scores[metric.name] = metric.compute_score(*arrays)
    elif _ACCURACY_COUNT_NAMES[0] in scalars:
        steps = [result.read_scalars() for result in results]
        correct_count, count = (sum(step[name] for step in steps) for name in _ACCURACY_COUNT_NAMES)
        scores[metric.name] = correct_count / count if count else np.nan
    return scores | results[-1].read_logs()


def _count_correct_predictions(targets: tf.Tensor, probabilities: tf.Tensor) -> tf.Tensor:
    """Return the numbers of correct and of all predictions. The first is NaN if one is not finite."""
    is_correct = tf.cast(tf.argmax(probabilities, axis=1) == tf.cast(targets, tf.int64), tf.float64)
    is_finite = tf.reduce_all(tf.math.is_finite(probabilities))
    correct_count = tf.where(is_finite, tf.reduce_sum(is_correct), tf.constant(np.nan, tf.float64))
    return tf.stack([correct_count, tf.reduce_sum(tf.ones_like(is_correct))])
