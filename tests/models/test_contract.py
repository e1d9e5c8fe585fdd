"""What every combination of a task and an architecture supports."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfmarkov
from tests.models.variants import load_stored_model, make_graph_request
from tfmarkov.models import MODEL_CLASSES
from tfmarkov.tasks import TASKS

# The trivial scores are an accuracy of 1/3, an R² of 0, a ROC AUC of 0.5 and an MRR of 0.06.
MIN_TEST_SCORES = {"accuracy": 0.6, "r2": 0.3, "roc_auc": 0.55, "mrr": 0.07}


def predict_test_examples(model):
    return model.predict(model.graph.test[0])


def call_signature(saved_model, name, **inputs):
    outputs = saved_model.signatures[name](**{key: tf.constant(value) for key, value in inputs.items()})
    return {key: value.numpy() for key, value in outputs.items()}


def test_every_task_has_a_model_class():
    assert MODEL_CLASSES.keys() == TASKS.keys()


def test_training_lowers_the_loss(trained):
    losses = trained.model.history.history["task_loss"]
    assert np.mean(losses[-5:]) < losses[0]


def test_test_score_exceeds_the_trivial_score(trained):
    model = trained.model
    metric = model.settings.task.metric
    assert model.evaluate(*model.graph.test, verbose=0, return_dict=True)[metric] > MIN_TEST_SCORES[metric]


def test_evaluate_returns_the_reported_metric(trained):
    model = trained.model
    task = model.settings.task
    dataset = task.make_dataset(model.graph)
    expected = task.compute_metrics(model, dataset.examples.take_rows(dataset.get_split().test))[task.metric]
    assert model.evaluate(*model.graph.test, verbose=0)[1] == pytest.approx(expected, abs=1e-5)


def test_predict_equals_calling_the_model(trained):
    model = trained.model
    x = model.graph.test[0]
    predictions = model.predict(x)
    assert predictions.shape == model.compute_output_shape(x.shape)
    np.testing.assert_allclose(predictions, model(tf.constant(x)), atol=1e-4)


def test_loaded_model_gives_equal_predictions(trained, tmp_path):
    trained.model.save(tmp_path / "model.keras")
    loaded = load_stored_model(tmp_path / "model.keras")
    assert loaded.settings == trained.model.settings
    assert loaded.optimizer.iterations == trained.model.optimizer.iterations
    np.testing.assert_array_equal(predict_test_examples(loaded), predict_test_examples(trained.model))


def test_clone_with_the_weights_file_gives_equal_predictions(trained, tmp_path):
    trained.model.save_weights(tmp_path / "model.weights.h5")
    clone = keras.models.clone_model(trained.model)
    assert not np.allclose(clone.trainable_weights[-1], trained.model.trainable_weights[-1])
    clone.load_weights(tmp_path / "model.weights.h5")
    np.testing.assert_array_equal(predict_test_examples(clone), predict_test_examples(trained.model))


def test_saved_model_gives_the_prediction_table(trained):
    graph = trained.model.graph
    table = tfmarkov.predict(trained.model, nodes=["n7"])
    inputs = {"node_id": ["n7"]}
    if "relation" in table:
        inputs["relation"] = ["r1"]
        table = table[table["relation"] == "r1"]
    outputs = call_signature(trained.saved_model, "serving_default", **inputs)
    if "probabilities" in outputs:
        np.testing.assert_allclose(outputs["probabilities"], table[list(graph.classes)], rtol=1e-5)
    shared_names = sorted(outputs.keys() & set(table))
    assert shared_names
    for name in shared_names:
        values = outputs[name].ravel()
        if values.dtype == object:
            assert [value.decode() for value in values] == table[name].tolist()
        else:
            np.testing.assert_allclose(values, table[name], rtol=1e-4)


def test_saved_model_recomputes_predictions_or_serves_embeddings(trained):
    model = trained.model
    if "predict_graph" not in trained.saved_model.signatures:
        outputs = call_signature(trained.saved_model, "embed", node_id=model.graph.ids.astype(str))
        np.testing.assert_allclose(outputs["vector"], model.compute_embeddings(), atol=1e-6)
        return
    outputs = call_signature(trained.saved_model, "predict_graph", **make_graph_request(model.graph))
    assert outputs["converged"].all()
    predictions = outputs["probabilities" if "probabilities" in outputs else "prediction"]
    np.testing.assert_allclose(predictions, model.predict_graph(model.graph), atol=1e-4)


def test_explanation_states_the_prediction_and_names_edges_of_the_graph(trained):
    model = trained.model
    is_typed_link_model = model.graph.links is not None and bool(model.graph.relations)
    relations = ["r1"] if is_typed_link_model else []
    row = tfmarkov.predict(model, nodes=["n7"], relations=relations).iloc[0]
    explanation = tfmarkov.explain(model, "n7", relation="r1" if is_typed_link_model else None, top=3)
    # A link's score in the table is that of one direction, and the explained score is the mean of both.
    names = [name for name in ("label", "probability", "prediction") if name in explanation]
    assert {name: explanation[name] for name in names} == pytest.approx(dict(row[names]), abs=1e-4)
    adjacency = model.head.get_inference_graph(model.graph).adjacency()
    endpoints = [
        model.graph.get_node_indices([edge["target"], edge["source"]]) for edge in explanation["edges"]
    ]
    assert [adjacency[tuple(pair)] > 0 for pair in endpoints] == [True] * 3
