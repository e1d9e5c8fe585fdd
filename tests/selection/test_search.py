"""`tfmarkov.tune`."""

import csv
import json
import signal
import subprocess
import sys
import time
import weakref

import pytest

import tfmarkov
from tests.helpers import make_community_graph
from tfmarkov import InputError
from tfmarkov.errors import TfmarkovWarning
from tfmarkov.selection import finalists, search
from tfmarkov.settings import read_config

pytestmark = pytest.mark.slow

GRAPH = make_community_graph(360)
QUICK_SETTINGS = {"markov": "loss", "epochs": 10, "width": 8}
SINGLE_TRACE_SETTINGS = QUICK_SETTINGS | {"depth": 2}


def test_search_writes_its_trials_and_a_config_that_repeats_the_best(tmp_path):
    space = {"gamma": {"min": 0.2, "max": 0.4}}
    result = tfmarkov.tune(GRAPH, trials=6, space=space, out=tmp_path, dropout=0.1, **QUICK_SETTINGS)
    rows = list(csv.DictReader((tmp_path / "trials.csv").read_text().splitlines()))
    assert len(rows) == 6
    assert "dropout" not in rows[0]
    assert "depth" in rows[0]
    assert all(0.2 <= float(row["gamma"]) <= 0.4 for row in rows)
    assert len({row["gamma"] for row in rows}) > 1
    assert result.metrics["winner"] in result.metrics["finalists"]
    assert result.metrics["validation"]["mean"] == float(rows[result.metrics["winner"] - 1]["score"])
    repeated = tfmarkov.train(GRAPH, **read_config(tmp_path / "config.toml"))
    assert repeated.metrics["test"] == result.metrics["test"]
    assert len(list(tmp_path.glob("logs/1/trials/*"))) == 6
    assert "<h2>Search" in (tmp_path / "report.html").read_text()


def test_killed_search_resumes_without_losing_a_trial(tmp_path, monkeypatch):
    script = f"""
import os, signal, tfmarkov, tests.helpers
from tfmarkov.selection import search
run_trial = search.run_trial
search.run_trial = lambda *args: os.kill(os.getpid(), signal.SIGKILL) if args[1] == 4 else run_trial(*args)
graph = tests.helpers.make_community_graph(360)
tfmarkov.tune(graph, trials=500, out={str(tmp_path)!r}, **{SINGLE_TRACE_SETTINGS})
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == -signal.SIGKILL
    finished = json.loads((tmp_path / "search.json").read_text())["trials"]
    trial_numbers = []
    run_trial = search.run_trial
    monkeypatch.setattr(search, "run_trial", lambda *args: trial_numbers.append(args[1]) or run_trial(*args))
    resumed = tfmarkov.tune(GRAPH, trials=5, out=tmp_path, **SINGLE_TRACE_SETTINGS).metrics["trials"]
    assert resumed[:3] == finished
    assert trial_numbers == [4, 5]
    expected = tfmarkov.tune(GRAPH, trials=5, **SINGLE_TRACE_SETTINGS).metrics["trials"]
    assert [trial["values"] for trial in resumed] == [trial["values"] for trial in expected]

    for graph, options, reason in [
        (make_community_graph(360, seed=1), {}, "other data"),
        (GRAPH, {"space": {"gamma": [0.2, 0.3]}}, "another search space"),
        (GRAPH, {"epochs": 11}, "other fixed settings"),
    ]:
        with pytest.raises(InputError, match=reason):
            tfmarkov.tune(graph, out=tmp_path, **SINGLE_TRACE_SETTINGS | options)


def test_trial_table_that_is_edited_during_the_search_is_kept(tmp_path, monkeypatch):
    def edit_table_or_stop(hypermodel, trial_number, values):
        if trial_number == 2:
            (tmp_path / "trials.csv").write_text("user")
        if trial_number == 3:
            raise KeyboardInterrupt
        return {"trial": trial_number, "values": values, "score": 0.5, "seconds": 0.0, "error": None}

    monkeypatch.setattr(search, "run_trial", edit_table_or_stop)
    with pytest.warns(TfmarkovWarning, match="trials.edited-1.csv"), pytest.raises(KeyboardInterrupt):
        tfmarkov.tune(GRAPH, out=tmp_path, **QUICK_SETTINGS)
    assert (tmp_path / "trials.edited-1.csv").read_text() == "user"
    assert len((tmp_path / "trials.csv").read_text().splitlines()) == 3


def test_diverged_trial_does_not_stop_the_search():
    fixed = {"markov": "none", "depth": 2, "width": 8, "dropout": 0.0, "input_dropout": 0.0, "l2": 1e-4}
    metrics = tfmarkov.tune(GRAPH, trials=5, space={"learning_rate": [0.01, 1e30]}, epochs=5, **fixed).metrics
    assert [trial["score"] is None for trial in metrics["trials"]] == [False, True]
    assert [bool(trial["error"]) for trial in metrics["trials"]] == [False, True]
    assert metrics["winner"] == 1


def test_first_trial_has_the_default_settings():
    values = tfmarkov.tune(GRAPH, trials=1, **QUICK_SETTINGS).metrics["trials"][0]["values"]
    defaults = tfmarkov.NodeClassifier(GRAPH, **QUICK_SETTINGS).settings.to_dict()
    assert "gamma" in values
    assert values == {name: defaults[name] for name in values}


def test_winner_is_the_finalist_that_is_best_on_fresh_seeds(monkeypatch):
    seeds = []

    def score_by_width(trainer, settings, description):
        seeds.append(settings.training.seed)
        return {8: 0.5, 16: 0.9, 32: 0.6, 64: 1.0}[settings.architecture.width], {}

    monkeypatch.setattr(finalists, "cross_validate", score_by_width)
    trials = [{"trial": n, "values": {"width": 2**n}, "score": 1 / n} for n in (3, 4, 5, 6)]
    hypermodel = tfmarkov.HyperModel(GRAPH, markov="none")
    best_trials = finalists.select_finalists(hypermodel, trials, includes_trees=False)
    assert finalists.confirm_winner(hypermodel, best_trials)["values"] == {"width": 16}
    assert min(seeds) >= finalists.FRESH_SEED_OFFSET


def test_search_without_a_network_setting_adds_its_best_networks_and_trees_to_the_ensemble(
    tmp_path, monkeypatch, without_networks
):
    monkeypatch.setattr(search, "get_initial_trials", lambda _: [{"markov": "none", "depth": 2, "width": 16}])
    monkeypatch.setattr(search, "TREE_TRIAL_PERIOD", 1)
    metrics = tfmarkov.tune(GRAPH, trials=4, epochs=5, out=tmp_path).metrics
    assert ["trees" in trial["values"] for trial in metrics["trials"]] == [False, True, True, True]
    assert len(metrics["finalists"]) == 3
    names = {f"trial {number}" for number in metrics["finalists"]}
    assert names <= {entry["name"] for entry in metrics["candidates"]}
    repeated = tfmarkov.train(GRAPH, **read_config(tmp_path / "config.toml")).metrics
    assert repeated["validation"] == metrics["validation"]

    monkeypatch.setattr(search, "run_trial", lambda *_: pytest.fail("A finished trial was run again."))
    assert tfmarkov.tune(GRAPH, trials=4, epochs=5, out=tmp_path).metrics["trials"] == metrics["trials"]


def test_search_after_its_time_limit_runs_one_trial():
    metrics = tfmarkov.tune(GRAPH, time_limit=1, start_time=time.monotonic() - 1, **QUICK_SETTINGS).metrics
    assert len(metrics["trials"]) == 1
    assert metrics["epochs"] == [1]


def test_search_keeps_a_bounded_number_of_models(monkeypatch):
    models = weakref.WeakSet()
    counts = []
    original_fit = tfmarkov.NodeClassifier.fit

    def record_fit(model, *args, **kwargs):
        models.add(model)
        counts.append(len(models))
        return original_fit(model, *args, **kwargs)

    monkeypatch.setattr(tfmarkov.NodeClassifier, "fit", record_fit)
    fixed = {
        "markov": "none",
        "depth": 1,
        "dropout": 0.0,
        "input_dropout": 0.0,
        "l2": 0.0,
        "learning_rate": 0.01,
    }
    metrics = tfmarkov.tune(GRAPH, trials=9, space={"width": list(range(2, 11))}, epochs=1, **fixed).metrics
    assert len(metrics["trials"]) == 9
    assert max(counts) == 4
