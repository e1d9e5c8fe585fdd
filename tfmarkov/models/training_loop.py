"""The loop of `fit`.

Keras's own loop spends longer on its iterator than a small graph takes to train, and fails on
several workers.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import keras

from tfmarkov.models import steps
from tfmarkov.models.base import KerasGraphModel
from tfmarkov.models.example_sources import concatenate_examples
from tfmarkov.models.step_results import Logs, compute_logs
from tfmarkov.models.steps import Execution, MiniBatchSteps
from tfmarkov.sampling.pipeline import ExampleArrays, make_batch_schedule

type EpochFactory = Callable[[], Iterable[Execution]]  # returns the executions of the next epoch


def make_array_epochs(
    model: KerasGraphModel, examples: ExampleArrays, steps_per_pass: int, steps_per_epoch: int, shuffle: bool
) -> EpochFactory:
    """Return epochs on `examples`, which are divided into `steps_per_pass` batches."""
    training = model.settings.training
    if steps_per_pass == 1 and not training.fanout and not model.is_distributed:
        executions = steps.make_full_batch_epoch(model, examples, steps_per_epoch)
        return lambda: executions
    mini_batch_steps = MiniBatchSteps(
        model, make_batch_schedule(examples, steps_per_pass, training.seed, shuffle)
    )
    return lambda: mini_batch_steps.iterate_epoch(steps_per_epoch)


def make_dataset_epochs(
    model: KerasGraphModel, first_epoch: list[ExampleArrays], read_epoch: Callable[[], list[ExampleArrays]]
) -> EpochFactory:
    """Return epochs on a user's batches: `first_epoch`, and then those of each call of `read_epoch`."""
    pending = [first_epoch]

    def iterate_next_epoch() -> Iterable[Execution]:
        batches = pending.pop() if pending else read_epoch()
        model.head.record_examples(concatenate_examples(batches))
        first_step = int(model.optimizer.iterations.numpy())
        mini_batch_steps = MiniBatchSteps(model, lambda step: batches[(step - first_step) % len(batches)])
        return mini_batch_steps.iterate_epoch(len(batches))

    return iterate_next_epoch


def run_epochs(
    model: KerasGraphModel,
    make_epoch: EpochFactory,
    validate: Callable[[], Logs] | None,
    callbacks: keras.callbacks.CallbackList,
    epochs: range,
    validation_freq: int | Sequence[int],
) -> None:
    """Train for `epochs`, and call `validate` and `callbacks` as Keras does."""
    model.stop_training = False
    logs: Logs = {}
    callbacks.on_train_begin()
    for epoch in range(_get_restored_epoch(callbacks) or epochs.start, epochs.stop):
        if model.stop_training:
            break
        callbacks.on_epoch_begin(epoch)
        logs = _run_epoch(model, make_epoch(), callbacks)
        is_due = (
            (epoch + 1) % validation_freq == 0
            if isinstance(validation_freq, int)
            else epoch + 1 in validation_freq
        )
        if validate is not None and is_due:
            logs |= {f"val_{name}": value for name, value in run_evaluation(validate, callbacks).items()}
        callbacks.on_epoch_end(epoch, logs)
    if epochs.stop:
        model.optimizer.finalize_variable_values(model.trainable_weights)
    callbacks.on_train_end(logs)


def run_evaluation(evaluate: Callable[[], Logs], callbacks: keras.callbacks.CallbackList) -> Logs:
    """Call `evaluate` between the test hooks of `callbacks`."""
    callbacks.on_test_begin()
    callbacks.on_test_batch_begin(0)
    logs = evaluate()
    if _overrides_hook(callbacks, "on_test_batch_end"):  # Keras would start a thread to call the default
        callbacks.on_test_batch_end(0, logs)
    callbacks.on_test_end(logs)
    return logs


def _run_epoch(
    model: KerasGraphModel, executions: Iterable[Execution], callbacks: keras.callbacks.CallbackList
) -> Logs:
    reads_step_logs = _overrides_hook(callbacks, "on_batch_end", "on_train_batch_end")
    results = []
    for execution in executions:
        callbacks.on_train_batch_begin(execution.first_step)
        results += execution.run()
        if reads_step_logs:  # otherwise the host does not wait for the device before the end of the epoch
            callbacks.on_train_batch_end(execution.last_step, results[-1].read_logs())
        if model.stop_training:
            break
    return compute_logs(model, results)


def _overrides_hook(callbacks: keras.callbacks.CallbackList, *names: str) -> bool:
    """Return whether a callback, or a subclass of `CallbackList`, defines one of the methods `names`."""
    return type(callbacks) is not keras.callbacks.CallbackList or any(
        getattr(getattr(callback, name), "__func__", None) is not getattr(keras.callbacks.Callback, name)
        for callback in callbacks.callbacks
        for name in names
    )


def _get_restored_epoch(callbacks: keras.callbacks.CallbackList) -> int:
    """Return the epoch at which a `BackupAndRestore` callback resumes, or 0."""
    for callback in callbacks.callbacks:
        if isinstance(callback, keras.callbacks.BackupAndRestore):
            path = Path(callback.backup_dir, "training_metadata.json")
            if path.exists():
                return int(json.loads(path.read_text(encoding="utf-8"))["epoch"])
    return 0
