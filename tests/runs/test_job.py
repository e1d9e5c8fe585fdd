"""The run directory that `tfmarkov.train` writes, and its loading."""

import json
import shutil
import tomllib
from pathlib import Path

import keras
import numpy as np
import pytest

import tfmarkov
from tests.helpers import make_community_graph, make_regression_graph
from tests.runs.directories import list_names, read_files, write_files
from tfmarkov import InputError
from tfmarkov.errors import DivergedError
from tfmarkov.files import compute_checksum, write_json
from tfmarkov.settings import read_config

pytestmark = pytest.mark.slow

GRAPH = make_community_graph()
QUICK_SETTINGS = {"markov": "none", "epochs": 5}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return tfmarkov.train(GRAPH, out=tmp_path_factory.mktemp("run"), layout="scores", epochs=10, runs=2)


@pytest.fixture
def run_directory(result, tmp_path):
    return shutil.copytree(result.out, tmp_path / "run")


def test_directory_holds_the_metrics_and_a_saved_model(result):
    assert json.loads((result.out / "metrics.json").read_text()) == result.metrics
    assert (result.out / "serving/1/saved_model.pb").exists()
    assert json.loads((result.out / "run.json").read_text())["versions"]["keras"] == keras.__version__


def test_stored_model_is_that_of_the_first_run(result):
    nodes, labels = GRAPH.test
    predictions = tfmarkov.load_run(result.out).predict(nodes).argmax(axis=1)
    assert np.mean(predictions == labels) == result.metrics["test"]["runs"][0]


def test_predict_accepts_a_result_a_model_or_a_directory(result):
    expected = tfmarkov.predict(result)
    assert expected["id"].tolist() == GRAPH.ids.tolist()
    assert tfmarkov.predict(result.model).equals(expected)
    assert tfmarkov.predict(str(result.out)).equals(expected)


@pytest.mark.filterwarnings("error::tfmarkov.errors.TfmarkovWarning")
def test_config_repeats_all_runs(result):
    repeated = tfmarkov.train(GRAPH, **read_config(result.out / "config.toml"))
    assert repeated.metrics["test"] == result.metrics["test"]


@pytest.mark.filterwarnings("error::tfmarkov.errors.TfmarkovWarning")
@pytest.mark.parametrize(
    ("graph", "settings"),
    [
        (make_regression_graph(), {"markov": "chain", "depth": 2, "batch_size": 20, "seed": 4}),
        (make_community_graph(num_relations=2), {"task": "link", "markov": "none", "width": 8}),
    ],
    ids=["sampled regression", "link"],
)
def test_config_repeats_the_weights(tmp_path, graph, settings):
    first = tfmarkov.train(graph, out=tmp_path, epochs=2, **settings)
    repeated = tfmarkov.train(graph, **read_config(tmp_path / "config.toml"))
    assert repeated.model.settings.to_dict() == first.model.settings.to_dict()
    np.testing.assert_equal(repeated.model.get_weights(), first.model.get_weights())


def test_diverged_run_changes_no_file(run_directory, tmp_path):
    expected = read_files(run_directory)
    for out in (run_directory, tmp_path / "new"):
        with pytest.raises(DivergedError, match="learning rate"):
            tfmarkov.train(GRAPH, out=out, **QUICK_SETTINGS, learning_rate=1e30)
    assert read_files(run_directory) == expected
    assert not (tmp_path / "new").exists()


def test_next_run_adds_a_version_and_keeps_user_files(run_directory, monkeypatch):
    monkeypatch.chdir(run_directory)
    user_names = ["logs/2/notes.txt", ".draft-paper/paper.tex", "checkpoints/user.npz"]
    write_files(".", dict.fromkeys(user_names, "user"))
    tfmarkov.train(GRAPH, out="../run", **QUICK_SETTINGS, checkpoint_seconds=0)
    assert list_names("serving") == ["1", "2"]
    assert tomllib.loads(Path("config.toml").read_text())["markov"] == "none"
    assert tfmarkov.load_run(".").settings.architecture.name == "none"
    assert [Path(name).read_text() for name in user_names] == ["user"] * 3
    assert list_names("checkpoints") == ["user.npz"]


def test_unrecorded_config_is_not_overwritten(tmp_path):
    (tmp_path / "config.toml").write_text("user")
    with pytest.raises(InputError, match="would be lost"):
        tfmarkov.train(GRAPH, out=tmp_path, **QUICK_SETTINGS)
    assert read_files(tmp_path) == {"config.toml": b"user"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.keras", None, "incomplete: model.keras"),
        ("run.json", None, "incomplete"),
        ("model.keras", b"PK", "damaged: model.keras"),
        ("run.json", b'{"format": 1', "damaged"),
        ("run.json", b"[]", "damaged"),
        ("run.json", b'{"format": 99}', "newer"),
    ],
)
def test_incomplete_or_damaged_run_raises_input_error(run_directory, name, content, message):
    if content is None:
        (run_directory / name).unlink()
    else:
        (run_directory / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        tfmarkov.load_run(run_directory)


def test_loading_executes_no_code_from_the_directory(run_directory, tmp_path):
    marker = tmp_path / "executed"
    layer = keras.layers.Lambda(lambda x, path=str(marker): open(path, "w").close() or x)
    keras.Sequential([keras.Input((1,)), layer]).save(run_directory / "model.keras")
    marker.unlink()
    record = json.loads((run_directory / "run.json").read_text())
    record["files"]["model.keras"] = compute_checksum(run_directory / "model.keras")
    write_json(run_directory / "run.json", record)
    with pytest.raises(InputError, match="another kind of model"):
        tfmarkov.load_run(run_directory)
    assert not marker.exists()
