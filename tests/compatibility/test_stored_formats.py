"""Files that a release stored must load in every later release, and give the recorded results.

`tests/stored/generate_format_1.py` describes the fixtures. Never regenerate them.
"""

import json
import shutil
import tomllib
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tfmarkov
from tfmarkov.cli import main

FORMAT_1 = Path(__file__).parents[1] / "stored" / "format-1"
TOLERANCE = 1e-3


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


INPUTS = read_json(FORMAT_1 / "inputs/inputs.json")
RUNS = read_json(FORMAT_1 / "runs.json")
SEARCHES = read_json(FORMAT_1 / "searches.json")
RUNS_WITHOUT_INPUT_FILES = ["classify", "link", "search"]
COMPILED_MODELS = ["classifier-default", "classifier-rmsprop", "link-default"]
MODELS = [*COMPILED_MODELS, "classifier-untrained"]
FUNCTIONAL_MODELS = ["gcn", "rgcn", "equilibrium"]


def get_input_paths(name, subdirectory=""):
    """Return the data path of the input `name`, and a dict of its `features` and `labels` paths."""
    record = INPUTS[name]
    directory = FORMAT_1 / "inputs" / record.get("directory", name) / subdirectory
    files = {option: directory / file for option, file in record.get("files", {}).items()}
    return directory / record["data"], files


def load_input(name):
    data, files = get_input_paths(name)
    return tfmarkov.load(data, **files, **INPUTS[name].get("options", {}))


def assert_table_matches(table, path, tolerance=TOLERANCE):
    expected = pd.read_csv(path, dtype={"id": str, "label": str, "relation": str}, keep_default_na=False)
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, rtol=1e-4, atol=tolerance)


def assert_values_match(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=TOLERANCE)


@pytest.mark.parametrize("name", [*RUNS_WITHOUT_INPUT_FILES, *RUNS])
def test_run_gives_recorded_predictions(name):
    arguments = RUNS[name]["predict"] if name in RUNS else {}
    assert_table_matches(tfmarkov.predict(FORMAT_1 / name, **arguments), FORMAT_1 / name / "predictions.csv")


@pytest.mark.slow
@pytest.mark.parametrize("name", RUNS)
def test_run_gives_recorded_embeddings(name):
    path = FORMAT_1 / name / "embeddings.csv"
    # The states of the published chain sum to 1 over the graph, so the tolerance scales with them.
    scale = min(1, pd.read_csv(path, index_col="id").abs().max(axis=None))
    assert_table_matches(tfmarkov.embed(FORMAT_1 / name), path, TOLERANCE * scale)


@pytest.mark.slow
@pytest.mark.parametrize("name", RUNS)
def test_run_gives_recorded_predictions_for_later_dump(name):
    data, files = get_input_paths(RUNS[name]["input"], "later")
    files.pop("labels", None)
    table = tfmarkov.predict(FORMAT_1 / name, data, **RUNS[name]["predict"], **files)
    assert_table_matches(table, FORMAT_1 / name / "later-predictions.csv")


@pytest.mark.slow
@pytest.mark.parametrize("name", RUNS)
def test_run_gives_recorded_predictions_after_saving_again(name, tmp_path):
    tfmarkov.load_run(FORMAT_1 / name).save(tmp_path / "model.keras")
    table = tfmarkov.predict(keras.saving.load_model(tmp_path / "model.keras"), **RUNS[name]["predict"])
    assert_table_matches(table, FORMAT_1 / name / "predictions.csv")


@pytest.mark.slow
def test_predict_command_reads_later_dump_with_stored_encoders(tmp_path):
    data, files = get_input_paths("columns", "later")
    output_path = tmp_path / "predictions.parquet"
    arguments = ["predict", FORMAT_1 / "loss-gcn", "--data", data, "--features", files["features"]]
    assert main([str(argument) for argument in (*arguments, "-o", output_path)]) == 0
    assert_table_matches(pd.read_parquet(output_path), FORMAT_1 / "loss-gcn/later-predictions.csv")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["loss-gcn", "blocks-rgcn", "link-complex-states"])
def test_stored_config_is_accepted_for_training(name):
    settings = tomllib.loads((FORMAT_1 / name / "config.toml").read_text(encoding="utf-8"))
    result = tfmarkov.train(load_input(RUNS[name]["input"]), **settings | {"epochs": 1})
    assert result.metrics["metric"] == settings["metric"]


@pytest.mark.slow
def test_retraining_a_stored_run_adds_a_serving_version(tmp_path):
    run = shutil.copytree(FORMAT_1 / "none-depth-1", tmp_path / "run")
    data, _ = get_input_paths("arrays", "later")
    assert main(["train", str(data), "--from", str(run), "--out", str(run)]) == 0
    assert sorted(path.name for path in (run / "serving").iterdir()) == ["1", "2"]
    assert read_json(run / "metrics.json")["previous"]["shared_nodes"] == 36


@pytest.mark.slow
def test_stored_saved_model_gives_recorded_predictions():
    expected = pd.read_csv(FORMAT_1 / "none-depth-1/predictions.csv", dtype={"id": str})
    saved = tf.saved_model.load(str(FORMAT_1 / "none-depth-1/serving/1"))
    outputs = saved.signatures["serving_default"](node_id=tf.constant(expected["id"].tolist()))
    assert_values_match(outputs["probabilities"], expected.iloc[:, 3:])


@pytest.mark.slow
def test_interrupted_run_resumes_from_its_checkpoint(tmp_path, capsys):
    run = shutil.copytree(FORMAT_1 / "interrupted", tmp_path / "run")
    result = tfmarkov.train(
        load_input(RUNS["interrupted"]["input"]), out=run, **RUNS["interrupted"]["settings"]
    )
    assert result.metrics["interrupted"] is False
    assert_table_matches(tfmarkov.predict(run), FORMAT_1 / "interrupted/finished-predictions.csv")
    assert "Resuming after epoch" in capsys.readouterr().err
    assert not (run / "checkpoints").exists()


def load_model_fixture(name):
    """Return the model in `models/name`, and its recorded results."""
    directory = FORMAT_1 / "models" / name
    return keras.saving.load_model(directory / "model.keras"), read_json(directory / "expected.json")


@pytest.mark.parametrize("name", MODELS)
def test_model_file_gives_recorded_predictions(name):
    model, expected = load_model_fixture(name)
    assert_values_match(model.predict(np.array(expected["x"]), verbose=0), expected["predictions"])


@pytest.mark.slow
@pytest.mark.parametrize("name", COMPILED_MODELS)
def test_model_file_gives_recorded_evaluation(name):
    model, expected = load_model_fixture(name)
    assert_values_match(model.evaluate(*model.graph.test, verbose=0), expected["evaluate"])
    logs = model.evaluate(*model.graph.test, verbose=0, return_dict=True)
    assert logs.pop("unconverged_solves", 0) == 0
    assert logs == pytest.approx(expected["evaluate_dict"], abs=TOLERANCE)


@pytest.mark.slow
@pytest.mark.parametrize("name", COMPILED_MODELS)
def test_model_file_restores_optimizer_state(name):
    model, expected = load_model_fixture(name)
    model.fit(*model.graph.train, epochs=1, verbose=0)
    assert_values_match(model.predict(np.array(expected["x"]), verbose=0), expected["predictions_after_fit"])


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_weights_file_gives_recorded_predictions(name):
    expected = read_json(FORMAT_1 / "models" / name / "expected.json")
    model_class = tfmarkov.LinkPredictor if name.startswith("link") else tfmarkov.NodeClassifier
    # Another seed, so that the initial weights of the untrained model differ from the stored ones.
    settings = expected["settings"] | {"seed": 2}
    if settings.get("markov") == "loss":
        settings["degree_inputs"] = False  # the changelog's upgrade step
    model = model_class(load_input(expected["input"]), **settings)
    model.load_weights(FORMAT_1 / "models" / name / "model.weights.h5")
    assert_values_match(model.predict(np.array(expected["x"]), verbose=0), expected["predictions"])


def load_functional_fixture(name):
    """Return the model in `functional/name`, its inputs, and its recorded arrays."""
    directory = FORMAT_1 / "functional" / name
    with np.load(directory / "arrays.npz") as file:
        arrays = dict(file)
    inputs = [tf.constant(arrays["x"]), tf.sparse.from_dense(arrays["a"])]
    return keras.saving.load_model(directory / "model.keras"), inputs, arrays


@pytest.mark.parametrize("name", FUNCTIONAL_MODELS)
def test_functional_model_gives_recorded_outputs(name):
    model, inputs, arrays = load_functional_fixture(name)
    assert_values_match(model(inputs), arrays["outputs"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gcn", "rgcn"])
def test_functional_model_gives_recorded_layer_losses(name):
    model, inputs, arrays = load_functional_fixture(name)
    model(inputs, training=True)
    assert_values_match(sum(float(loss) for loss in model.losses), arrays["loss"])


@pytest.mark.slow
@pytest.mark.parametrize("name", FUNCTIONAL_MODELS)
def test_functional_weights_file_gives_recorded_outputs(name):
    stored_model, inputs, arrays = load_functional_fixture(name)
    model = keras.Model.from_config(stored_model.get_config())
    model.load_weights(FORMAT_1 / "functional" / name / "model.weights.h5")
    assert_values_match(model(inputs), arrays["outputs"])


@pytest.mark.slow
def test_finished_search_is_extended(tmp_path):
    run = shutil.copytree(FORMAT_1 / "search", tmp_path / "run")
    earlier_scores = pd.read_csv(run / "trials.csv")["score"].tolist()
    graph = tfmarkov.load_run(run).graph
    trials = tfmarkov.tune(graph, trials=3, out=run, markov="loss", width=4, epochs=3).metrics["trials"]
    assert len(trials) == 3
    assert [trial["score"] for trial in trials[:2]] == pytest.approx(earlier_scores)


@pytest.mark.slow
@pytest.mark.parametrize("name", SEARCHES)
def test_unfinished_search_resumes_with_earlier_trials_unchanged(name, tmp_path):
    search = SEARCHES[name]
    run = shutil.copytree(FORMAT_1 / "searches" / name, tmp_path / "run")
    earlier_trials = read_json(run / "search.json")["trials"]
    space = FORMAT_1 / "inputs" / search["space"] if "space" in search else None
    trial_count = search["trials"] + 1
    graph = load_input(search["input"])
    result = tfmarkov.tune(graph, trials=trial_count, space=space, out=run, **search["settings"])
    assert result.metrics["trials"][:-1] == earlier_trials
    assert result.metrics["trials"][-1]["error"] is None
    assert len(pd.read_csv(run / "trials.csv")) == trial_count
