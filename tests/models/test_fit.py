"""The arguments of `compile`, `fit`, `evaluate` and `predict`, compared with Keras's own loop."""

import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import make_regression_graph
from tests.models.variants import NODES, PLAIN, TYPED, train_model
from tfmarkov import InputError, LinkPredictor, NodeClassifier, NodeRegressor
from tfmarkov.models.fused_adam import FusedAdam

WITHOUT_DROPOUT = {"markov": "none", "dropout": 0.0, "input_dropout": 0.0, "seed": 1}
X, Y = PLAIN.train
BATCHES = [(X[:18], Y[:18]), (X[18:], Y[18:])]


class BatchSequence(keras.utils.PyDataset):
    def __len__(self):
        return len(BATCHES)

    def __getitem__(self, index):
        return BATCHES[index]


def compile_model(graph=PLAIN, optimizer=None, settings=None, **options):
    model = NodeClassifier(graph, **(WITHOUT_DROPOUT | (settings or {})))
    model.compile(optimizer, **options)
    return model


def assert_weights_equal(model, expected_model, atol=1e-5):
    for weight, expected in zip(model.get_weights(), expected_model.get_weights(), strict=True):
        np.testing.assert_allclose(weight, expected, atol=atol)


@pytest.fixture(scope="module")
def full_batch_model():
    return train_model(PLAIN, 4, **WITHOUT_DROPOUT)


@pytest.fixture(scope="module")
def mini_batch_model():
    model = compile_model()
    model.fit(X, Y, batch_size=18, shuffle=False, epochs=2, verbose=0)
    return model


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"class_weight": {0: 3.0, 2: 0.5}},
        {"sample_weight": np.linspace(0, 1, 36)},
        {"validation_split": 0.25},
    ],
    ids=lambda options: "".join(options) or "defaults",
)
def test_history_equals_that_of_the_keras_loop(options):
    histories = []
    for fit, optimizer in ((NodeClassifier.fit, FusedAdam), (keras.Model.fit, keras.optimizers.Adam)):
        model = compile_model(optimizer=optimizer(0.01), settings={"markov": "loss"}, metrics=["accuracy"])
        if fit is keras.Model.fit:
            model.evaluate = functools.partial(keras.Model.evaluate, model)
        histories.append(fit(model, X, Y, batch_size=36, epochs=4, verbose=0, **options).history)
    history, expected = histories
    assert history.keys() == expected.keys()
    for name, values in history.items():
        np.testing.assert_allclose(values, expected[name], rtol=1e-4, err_msg=name)


@pytest.mark.slow
@pytest.mark.parametrize(
    "make_optimizer",
    [
        lambda: "rmsprop",
        lambda: keras.optimizers.SGD(keras.optimizers.schedules.CosineDecay(0.1, 4), momentum=0.9),
        lambda: keras.optimizers.AdamW(0.01, clipnorm=0.1, use_ema=True),
    ],
    ids=["name", "schedule", "clipping and averaging"],
)
def test_other_optimizers_give_the_weights_of_the_keras_loop(make_optimizer):
    model, expected_model = (compile_model(optimizer=make_optimizer(), metrics=[]) for _ in range(2))
    model.fit(X, Y, epochs=4, verbose=0)
    keras.Model.fit(expected_model, X, Y, batch_size=36, epochs=4, verbose=0)
    assert_weights_equal(model, expected_model)


@pytest.mark.slow
def test_other_optimizer_accepts_the_sparse_gradients_of_sampled_embeddings():
    model = compile_model(TYPED, keras.optimizers.RMSprop(0.02), {"fanout": 3})
    assert model.fit(*TYPED.train, epochs=20, verbose=0).history["accuracy"][-1] == 1


def test_batch_size_sets_the_number_of_steps():
    model = compile_model()
    model.fit(X, Y, batch_size=10, validation_data=PLAIN.validation, verbose=0)
    assert model.optimizer.iterations == 4
    model.fit(tf.data.Dataset.from_tensor_slices((X, Y)).batch(18), shuffle=False, verbose=0)
    assert model.optimizer.iterations == 4 + 2


@pytest.mark.parametrize(
    ("make_batches", "steps_per_epoch"),
    [
        pytest.param(lambda: tf.data.Dataset.from_tensor_slices((X, Y)).batch(18), None, id="dataset"),
        pytest.param(lambda: tf.data.Dataset.from_tensor_slices((X, Y)).batch(18).repeat(), 2, id="repeated"),
        pytest.param(lambda: (batch for batch in BATCHES * 2), 2, id="generator"),
        pytest.param(BatchSequence, None, id="PyDataset"),
    ],
)
def test_batches_give_the_weights_that_arrays_give(make_batches, steps_per_epoch, mini_batch_model):
    model = compile_model()
    model.fit(make_batches(), steps_per_epoch=steps_per_epoch, epochs=2, verbose=0)
    assert_weights_equal(model, mini_batch_model)


def test_evaluate_and_predict_accept_batches(mini_batch_model):
    model = mini_batch_model
    assert model.evaluate(BatchSequence(), verbose=0) == model.evaluate(X, Y, verbose=0)
    np.testing.assert_array_equal(model.predict(BatchSequence()), model.predict(X))


def test_infinite_dataset_without_steps_raises_input_error():
    with pytest.raises(InputError, match="infinite"):
        compile_model().fit(tf.data.Dataset.from_tensors((X, Y)).repeat(), verbose=0)


@pytest.mark.slow
def test_steps_per_execution_changes_no_prediction():
    model = NodeClassifier(PLAIN, markov="none", seed=0)
    model.compile(steps_per_execution=3)
    model.fit(X, Y, steps_per_epoch=6, verbose=0)
    np.testing.assert_allclose(
        model.predict(NODES), train_model(PLAIN, 6, markov="none").predict(NODES), atol=1e-6
    )


@pytest.mark.parametrize("batch_size", [None, 18])
def test_run_eagerly_changes_no_weight(batch_size, full_batch_model, mini_batch_model):
    model = compile_model(run_eagerly=True)
    model.fit(X, Y, batch_size=batch_size, shuffle=False, epochs=2 if batch_size else 4, verbose=0)
    assert_weights_equal(model, mini_batch_model if batch_size else full_batch_model)


def test_train_on_batch_gives_the_weights_that_fit_gives(full_batch_model):
    model = compile_model()
    for _ in range(4):
        model.train_on_batch(X, Y)
    assert_weights_equal(model, full_batch_model)
    np.testing.assert_allclose(model.predict_on_batch(X), full_batch_model.predict(X), atol=1e-5)


def test_zero_epochs_give_an_empty_history():
    assert compile_model().fit(X, Y, epochs=0, verbose=0).history == {}


def test_validation_freq_selects_the_validated_epochs():
    history = (
        compile_model().fit(X, Y, validation_data=(X, Y), validation_freq=2, epochs=5, verbose=0).history
    )
    assert len(history["val_loss"]) == 2


def test_evaluate_refuses_unknown_keywords(full_batch_model):
    with pytest.raises(TypeError, match="sample_weights"):
        full_batch_model.evaluate(X, Y, sample_weights=np.ones(36))


@pytest.mark.slow
def test_keras_callbacks_work_and_may_evaluate_other_nodes(tmp_path):
    model = NodeClassifier(PLAIN, markov="none", seed=0)
    model.compile()
    callbacks = [
        keras.callbacks.TensorBoard(tmp_path / "logs"),
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True),
        keras.callbacks.EarlyStopping("val_accuracy", patience=2),
        keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: model.evaluate(*PLAIN.test, verbose=0)),
    ]
    history = model.fit(
        X, Y, validation_data=PLAIN.validation, epochs=99, callbacks=callbacks, verbose=0
    ).history
    assert len(history["loss"]) < 99
    assert history["val_loss"][-1] == pytest.approx(model.evaluate(*PLAIN.validation, verbose=0)[0])
    assert (tmp_path / "best.keras").exists()
    assert list(tmp_path.glob("logs/validation/events*"))


@pytest.mark.slow
def test_backup_and_restore_resumes_an_interrupted_fit(full_batch_model, tmp_path):
    def interrupt_third_epoch(epoch, logs):
        if epoch == 2:
            raise InterruptedError

    interruption = keras.callbacks.LambdaCallback(on_epoch_begin=interrupt_third_epoch)
    with pytest.raises(InterruptedError):
        callbacks = [keras.callbacks.BackupAndRestore(tmp_path), interruption]
        compile_model().fit(X, Y, epochs=4, callbacks=callbacks, verbose=0)
    model = compile_model(settings={"seed": 2})
    history = model.fit(X, Y, epochs=4, callbacks=[keras.callbacks.BackupAndRestore(tmp_path)], verbose=0)
    assert history.epoch == [2, 3]
    assert_weights_equal(model, full_batch_model)


@pytest.mark.slow
@pytest.mark.parametrize(
    "make_strategy",
    [lambda: tf.distribute.OneDeviceStrategy("CPU:0"), lambda: tf.distribute.MirroredStrategy(["CPU:0"])],
    ids=["OneDeviceStrategy", "MirroredStrategy"],
)
@pytest.mark.parametrize(
    ("model_class", "graph", "settings"),
    [
        (NodeClassifier, PLAIN, {"markov": "equilibrium"}),
        (NodeRegressor, make_regression_graph(), {"fanout": 3}),
        (LinkPredictor, PLAIN, {"width": 8}),
    ],
    ids=["classify", "regress", "link"],
)
def test_fit_in_the_scope_of_a_one_replica_strategy_changes_no_result(
    make_strategy, model_class, graph, settings
):
    def train_and_evaluate():
        model = model_class(graph, **(WITHOUT_DROPOUT | settings))
        model.compile()
        model.fit(*model.graph.train, validation_data=model.graph.validation, epochs=2, verbose=0)
        return model.evaluate(*model.graph.test, verbose=0), model.predict(model.graph.test[0])

    with make_strategy().scope():
        scores, predictions = train_and_evaluate()
    expected_scores, expected_predictions = train_and_evaluate()
    assert scores == pytest.approx(expected_scores, abs=1e-4)
    np.testing.assert_allclose(predictions, expected_predictions, atol=1e-4)


@pytest.mark.slow
def test_node_with_several_labels_in_separate_rows_gets_their_frequencies():
    model = compile_model(settings={"l2": 0.0})
    model.fit([5, 5, 5, 5, 7], [0, 0, 0, 1, 2], epochs=300, verbose=0)
    np.testing.assert_allclose(model.predict([5, 7]), [[0.75, 0.25, 0], [0, 0, 1]], atol=0.02)


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc", "macro_f1"])
def test_logged_metric_is_the_reported_one_for_small_probabilities(metric):
    graph = PLAIN.replace(labels=PLAIN.labels == 0, classes=("no", "yes"))
    model = compile_model(graph, settings={"metric": metric})
    model.fit(*graph.train, epochs=20, verbose=0)
    model.encoder.output_layer.bias.assign([20.0, 0.0])
    logs = model.fit(*graph.train, validation_data=graph.validation, verbose=0).history
    nodes, labels = graph.validation
    probabilities = model.predict(nodes)
    assert probabilities[:, 1].max() < 0.005
    assert logs[f"val_{metric}"] == [model.settings.task.get_metric().compute_score(labels, probabilities)]
    assert metric != "roc_auc" or logs["val_roc_auc"][0] > 0.95
