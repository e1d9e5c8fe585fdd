"""Steps that XLA compiles. They run on the default device, so without a GPU they test XLA's CPU backend."""

import time
import types

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.models.gpu_agreement import ARCHITECTURES, compute_relative_errors
from tests.models.variants import NODES, PLAIN, VARIANTS, load_stored_model
from tfmarkov import NodeClassifier
from tfmarkov.errors import TfmarkovWarning
from tfmarkov.function_cache import BufferedFunction
from tfmarkov.models import step_compilation

WITHOUT_DROPOUT = {"seed": 0, "dropout": 0.0, "input_dropout": 0.0}
TOLERANCE = 0.01 if tf.config.list_physical_devices("GPU") else 1e-4  # TF32 has 10 mantissa bits


def fit_model(model, epochs=3):
    return model.fit(*model.graph.train, validation_data=model.graph.test, epochs=epochs, verbose=0).history


def compute_host_loss(y, y_pred):
    """A loss with an op that XLA does not support."""
    weight = tf.numpy_function(lambda: np.float32(1), [], tf.float32)
    return tf.ensure_shape(weight, []) * keras.losses.sparse_categorical_crossentropy(y, y_pred)


@pytest.mark.slow
@pytest.mark.parametrize("architecture", [name for name in ARCHITECTURES if name != "sampled"])
@pytest.mark.parametrize(("task", "num_relations"), [("classify", 0), ("regress", 2)])
def test_compiled_gradients_equal_uncompiled_ones(task, num_relations, architecture):
    errors = compute_relative_errors("CPU:0", task, num_relations, architecture, jit_compile=True)
    np.testing.assert_array_less(errors, 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gcn-chain", "blocks", "rgcn-loss", "rgcn-equilibrium"])
def test_step_is_not_compiled_again_when_the_weights_change(name):
    """XLA would compile again in each step if a shape depended on a weight."""
    graph, settings = VARIANTS[name]
    model = NodeClassifier(graph, seed=0, **settings)
    model.compile(jit_compile=True)
    fit_model(model, epochs=1)
    times = []  # of this process, so the load of the machine does not count
    timer = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: times.append(time.process_time()))
    model.fit(*graph.train, epochs=6, verbose=0, callbacks=[timer])
    assert np.diff(times).min() < 0.5  # a step takes milliseconds, and a compilation takes seconds


@pytest.mark.slow
@pytest.mark.parametrize("steps_per_execution", [1, 3])
def test_compiled_logs_equal_uncompiled_ones_also_after_depth_changes(steps_per_execution):
    histories = []
    for jit_compile in (True, False):
        model = NodeClassifier(PLAIN, markov="chain", depth=2, **WITHOUT_DROPOUT)
        model.compile(jit_compile=jit_compile, steps_per_execution=steps_per_execution)
        model.fit(*PLAIN.train, steps_per_epoch=3, verbose=0)
        model.reinitialize(model.settings.replace(depth=4))
        options = {"validation_data": PLAIN.test, "steps_per_epoch": 3, "epochs": 2, "verbose": 0}
        histories.append(model.fit(*PLAIN.train, **options).history)
    assert histories[0].keys() == histories[1].keys()
    for name in ("loss", "val_loss"):
        np.testing.assert_allclose(histories[0][name], histories[1][name], rtol=TOLERANCE)


@pytest.mark.slow
def test_compiled_steps_are_reused_for_equal_shapes_and_read_the_new_labels(monkeypatch):
    model = NodeClassifier(PLAIN, markov="none", **WITHOUT_DROPOUT)
    model.compile(jit_compile=True)
    nodes, labels = PLAIN.train
    model.fit(nodes, labels, verbose=0)
    model.reinitialize(model.settings)
    expected = model.evaluate(nodes, labels[::-1], verbose=0)[0]
    monkeypatch.delattr(BufferedFunction, "__init__")
    assert model.fit(nodes, labels[::-1], verbose=0).history["loss"] == [pytest.approx(expected, TOLERANCE)]


@pytest.mark.slow
def test_automatic_compilation_falls_back_with_one_warning(monkeypatch):
    monkeypatch.setattr(step_compilation, "is_xla_default", lambda: True)
    monkeypatch.setattr(step_compilation, "COMPILATION_DELAY_SECONDS", 0)
    model = NodeClassifier(PLAIN, markov="none")
    model.compile(loss=compute_host_loss)
    with pytest.warns(TfmarkovWarning, match="XLA cannot compile") as caught:
        fit_model(model)
    assert [warning.category for warning in caught].count(TfmarkovWarning) == 1
    assert model.optimizer.iterations == 3


@pytest.mark.slow
def test_automatic_compilation_starts_after_the_delay_and_changes_no_loss(monkeypatch):
    model = NodeClassifier(PLAIN, markov="none", **WITHOUT_DROPOUT)
    model.compile(jit_compile=False)
    expected_losses = model.fit(*PLAIN.train, epochs=5, verbose=0).history["loss"]
    model.reinitialize(model.settings)
    model.compile()
    steps_at_compilation = []
    compile_for_data = model.functions.compile_for_data

    def record_compilation(*arguments):
        steps_at_compilation.append(int(model.optimizer.iterations))
        return compile_for_data(*arguments)

    clock = types.SimpleNamespace(monotonic=lambda: int(model.optimizer.iterations))  # a second per step
    monkeypatch.setattr(model.functions, "compile_for_data", record_compilation)
    monkeypatch.setattr(step_compilation, "time", clock)
    monkeypatch.setattr(step_compilation, "is_xla_default", lambda: True)
    monkeypatch.setattr(step_compilation, "COMPILATION_DELAY_SECONDS", 2)
    losses = model.fit(*PLAIN.train, epochs=5, verbose=0).history["loss"]
    assert steps_at_compilation == [2]
    np.testing.assert_allclose(losses, expected_losses, rtol=TOLERANCE)


def test_requested_compilation_raises_the_error_of_xla():
    model = NodeClassifier(PLAIN, markov="none")
    model.compile(loss=compute_host_loss, jit_compile=True)
    with pytest.raises(tf.errors.InvalidArgumentError, match="PyFunc"):
        fit_model(model)


@pytest.mark.parametrize("jit_compile", ["auto", True, False])
def test_stored_model_keeps_the_requested_jit_compile(jit_compile, tmp_path):
    model = NodeClassifier(PLAIN, markov="none")
    model.compile(jit_compile=jit_compile)
    model.save(tmp_path / "model.keras")
    loaded = load_stored_model(tmp_path / "model.keras")
    assert loaded.get_compile_config()["jit_compile"] == jit_compile
    np.testing.assert_allclose(loaded.predict_on_batch(NODES), model.predict(NODES), rtol=TOLERANCE)


def test_xla_is_not_the_default_on_a_cpu():
    with tf.device("CPU"):
        assert not step_compilation.is_xla_default()


@pytest.mark.slow
def test_compiled_step_on_a_data_dependent_number_of_examples_equals_the_uncompiled_one(monkeypatch):
    mask = tf.constant(NODES % 3 // 2, tf.float32)  # XLA draws other random numbers
    histories = []
    for jit_compile in (True, False):
        model = NodeClassifier(PLAIN, markov="none", label_inputs=0.5, **WITHOUT_DROPOUT)
        monkeypatch.setattr(model.head.label_dropout, "sample_mask", lambda _: mask)
        model.compile(jit_compile=jit_compile)
        histories.append(fit_model(model))
    np.testing.assert_allclose(histories[0]["loss"], histories[1]["loss"], rtol=TOLERANCE)
    np.testing.assert_allclose(histories[0]["accuracy"], histories[1]["accuracy"], atol=10 * TOLERANCE)
