"""Tests of the example scripts in train/."""

import re
import runpy
import sys
from pathlib import Path

import pytest

SCRIPT_DIRECTORY = Path(__file__).parents[1] / "train"

pytestmark = [
    pytest.mark.slow,
    # An example must not give a setting that its architecture ignores.
    pytest.mark.filterwarnings("error:.*have no effect and are ignored"),
]


@pytest.fixture
def run_script(tmp_path, monkeypatch, capsys):
    """A function that runs a script of train/ in a temporary directory, and returns its standard output."""
    monkeypatch.chdir(tmp_path)
    Path("saved_models").mkdir()

    def capture_output(script_name, *arguments):
        monkeypatch.setattr(sys, "argv", [script_name, *arguments])
        runpy.run_path(str(SCRIPT_DIRECTORY / script_name), run_name="__main__")
        return capsys.readouterr().out

    return capture_output


def parse_test_score(output):
    return float(output.split()[-1])


def test_karate_script_learns_and_writes_plot(run_script):
    output = run_script("karate.py")

    assert parse_test_score(output) > 0.7
    assert Path("saved_models/karate.png").exists()


@pytest.mark.usefixtures("shared_data")
@pytest.mark.parametrize(
    ("script_name", "min_score"),
    [
        ("gcn.py", 0.79),
        ("rgcn.py", 0.85),
        ("markov_loss.py", 0.72),
        ("markov_chain.py", 0.78),
        ("links.py", 0.8),
    ],
)
def test_script_exceeds_minimum_test_score(run_script, script_name, min_score):
    assert parse_test_score(run_script(script_name)) > min_score


@pytest.mark.usefixtures("shared_data")
def test_thesis_script_writes_tables_and_figures(run_script):
    output = run_script("thesis.py", "--runs", "1", "--epochs", "1", "--out", "out")

    assert re.findall(r"^## Table (\d)", output, re.MULTILINE) == ["1", "1", "2", "3", "4"]
    assert {path.name for path in Path("out").iterdir()} == {"tables.md", "figure6.png", "figure7.png"}
