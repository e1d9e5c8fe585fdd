"""When the host reads the results of steps, and the accuracy that a GPU counts itself."""

import math

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.models.variants import PLAIN
from tfmarkov import NodeClassifier
from tfmarkov.models import step_results, steps
from tfmarkov.ops import devices

BATCH_SIZE = math.ceil(len(PLAIN.split.train) / 5)  # five steps in an epoch


def make_model(**compile_options):
    model = NodeClassifier(PLAIN, markov="none", seed=0)
    model.compile(jit_compile=False, **compile_options)
    return model


@pytest.mark.parametrize("batch_size", [None, BATCH_SIZE])
def test_accuracy_counted_on_the_device_equals_that_of_the_host(batch_size, monkeypatch):
    histories = []
    for is_gpu in (False, True):
        with tf.device("CPU"):
            monkeypatch.setattr(devices, "is_gpu_selected", lambda is_gpu=is_gpu: is_gpu)
            options = {"validation_data": PLAIN.test, "batch_size": batch_size, "epochs": 3, "verbose": 0}
            histories.append(make_model().fit(*PLAIN.train, **options).history)
    assert list(histories[1]) == list(histories[0])
    assert histories[1]["accuracy"] == histories[0]["accuracy"]
    assert histories[1]["val_accuracy"] == histories[0]["val_accuracy"]


def test_accuracy_of_nan_predictions_is_nan_on_the_device(monkeypatch):
    monkeypatch.setattr(devices, "is_gpu_selected", lambda: True)
    model = make_model()
    steps.build_metrics(model, PLAIN.labels)
    result = step_results.make_step_result(model, [(tf.constant([0]), tf.constant([[np.nan, 0.5]]))])
    assert result.outputs == []
    assert math.isnan(step_results.compute_logs(model, [result])["accuracy"])


def test_host_reads_no_result_before_the_end_of_the_epoch(monkeypatch):
    model = make_model()
    steps_at_read = set()
    read_scalars = step_results.StepResult.read_scalars

    def record_read(result):
        steps_at_read.add(int(model.optimizer.iterations))
        return read_scalars(result)

    monkeypatch.setattr(step_results.StepResult, "read_scalars", record_read)
    model.fit(*PLAIN.train, batch_size=BATCH_SIZE, epochs=2, verbose=0)
    assert steps_at_read == {5, 10}


def test_steps_per_execution_groups_mini_batches_and_changes_no_log():
    last_steps = []
    callback = keras.callbacks.LambdaCallback(on_train_batch_end=lambda step, logs: last_steps.append(step))
    options = {"batch_size": BATCH_SIZE, "verbose": 0}
    with tf.device("CPU"):
        history = make_model(steps_per_execution=2).fit(*PLAIN.train, callbacks=[callback], **options).history
        assert history == make_model().fit(*PLAIN.train, **options).history
    assert last_steps == [1, 3, 4]
