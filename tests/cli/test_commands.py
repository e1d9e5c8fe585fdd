"""The commands on a built-in data set."""

import json
import os
import signal
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest

from tests.helpers import run_python
from tfmarkov.cli import main
from tfmarkov.training.callbacks import ProgressBar


def test_version_is_printed(capsys):
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["--version"])
    assert capsys.readouterr().out == f"tfmarkov {metadata.version('tfmarkov')}\n"


def test_main_help_imports_no_numpy():
    script = """
import contextlib, sys
from tfmarkov.cli import main
with contextlib.suppress(SystemExit):
    main(["--help"])
print("numpy" in sys.modules)
"""
    output = run_python(script)
    assert output.startswith("usage: tfmarkov")
    assert output.endswith("False\n")


def test_inspect_prints_the_counts(run_command):
    description = run_command("inspect karate --json").parse_json()
    assert description.items() >= {"nodes": 34, "edges": 78, "classes": 4}.items()


@pytest.mark.slow
def test_flags_override_the_config_and_the_run_predicts(run_command):
    Path("user.toml").write_text('\ufeffMarkov = "Loss"\r\nlearning-rate = 0.02\r\nepochs = 500\r\n')
    metrics = run_command(
        "train karate --config user.toml --epochs 60 --runs 2 --out run --json"
    ).parse_json()
    assert metrics["metric"] == "accuracy"
    assert metrics["epochs"] == [60, 60]
    assert metrics["test"]["mean"] > metrics["baselines"]["commonest_class"]["mean"] + 0.1
    assert metrics["test"].keys() == {"mean", "std", "runs"}
    assert metrics["validation"].keys() == {"mean", "std", "runs"}
    assert metrics["seconds"] > 0
    assert tomllib.loads(Path("run/config.toml").read_text())["markov"] == "loss"
    lines = run_command("predict run").stdout.splitlines()
    assert lines[0].startswith("id,label,probability")
    assert len(lines) == 35


@pytest.mark.slow
def test_train_prints_the_baselines_and_the_ignored_settings(run_command):
    result = run_command("train karate --markov none --epochs 5 --beta 0.5")
    assert "label propagation" in result.stdout
    message, device_line = result.stderr.splitlines()
    assert message.startswith("tfmarkov: warning: ")
    assert message.endswith("are ignored: beta.")
    assert device_line.startswith("Device: ")


@pytest.mark.slow
def test_depth_prints_a_table(run_command):
    lines = run_command("depth karate --markov chain --depths 2,4 --epochs 5").stdout.splitlines()
    assert lines[1].split() == ["depth", "chain"]
    assert [line.split()[0] for line in lines[2:]] == ["2", "4"]


@pytest.mark.slow
def test_tune_works_with_four_labeled_training_nodes(run_command):
    trials = run_command("tune karate --trials 2 --epochs 2 --json").parse_json()["trials"]
    assert [trial["error"] for trial in trials] == [None, None]


@pytest.mark.slow
def test_interrupted_run_exits_130_and_is_not_used_as_a_finished_one(run_command, monkeypatch):
    monkeypatch.setattr(
        ProgressBar, "on_epoch_end", lambda _, epoch, logs: epoch == 1 and signal.raise_signal(signal.SIGINT)
    )
    assert "Repeat the command" in run_command("train karate --markov none --out run", 130).stderr
    for command_line in ("predict run", "embed run", "explain run 0", "train karate --from run"):
        assert "interrupted and is unfinished" in run_command(command_line, 2).stderr
    assert "its model is unfinished" in run_command("predict run/interrupted").stderr


@pytest.mark.slow
def test_another_process_with_legacy_keras_gives_the_same_result(run_command):
    command_line = "train karate --epochs 20 --seed 3 --out run --json"
    process = subprocess.run(
        [sys.executable, "-m", "tfmarkov", *command_line.split()],
        env=os.environ | {"TF_USE_LEGACY_KERAS": "1"},
        capture_output=True,
        check=True,
    )
    expected = run_command(command_line).parse_json()["calibration_error"]
    assert json.loads(process.stdout)["calibration_error"] == expected
