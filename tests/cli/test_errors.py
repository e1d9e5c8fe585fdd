"""Exit statuses, error messages and warnings."""

import errno
import json
import os
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

from tests.helpers import run_python
from tests.runs.directories import run_stub_job
from tfmarkov.cli import data_commands
from tfmarkov.errors import TfmarkovWarning

INPUT_ERRORS = {
    "train karate --gama 0.5": "Did you mean '--gamma'",
    "train karate --gamma 2": "at most 1",
    "train karate --depth two": "invalid int",
    "train karate --markov chains": "one of equilibrium",
    "train karate --markov loss --depth 1": "at least 2",
    "train karate --config missing.toml": "Cannot read",
    "train karate --config typo.toml": "Unknown setting 'widht'. Did you mean 'width'",
    "train karate --config broken.toml": "not valid TOML",
    "train karate --out typo.toml/run": "Cannot write",
    "train karate --out typo.toml": "Cannot write",
    "train karate --out=": "--out",
    "train karate --from .": "run.json is missing",
    "train edges.csv --task link": "too few",
    "train kora": "cora",
    "tune karate --space typo.toml": "widht",
    "tune karate --trials 0": "`trials` must be at least 1",
    "depth karate --depth 2": "`depths`",
    "depth karate --depths 2,x": "expected integers",
    "depth karate --depths=-1": "at least 0",
    "predict nowhere": "not a directory",
    "predict .": "run.json is missing",
    "predict run -o out.xlsx": ".parquet",
    "embed run -o out.nt": ".parquet",
    "explain run 0 -o out.jpg": ".svg",
    "serve nowhere": "nowhere",
    "serve .": "serving/N",
    "serve stopped": "interrupted and is unfinished",
    "serve run --port 65536": "65535",
    "serve run --port=-1": "65535",
    "": "COMMAND",
}


@pytest.fixture
def invalid_inputs(working_directory):
    Path("typo.toml").write_text("widht = 3")
    Path("broken.toml").write_text("markov = none")
    Path("edges.csv").write_text("source,target\na,b\nb,c\n")
    run_stub_job("run")
    run_stub_job("stopped", is_interrupted=True)


@pytest.mark.parametrize(("command_line", "expected"), INPUT_ERRORS.items())
def test_input_error_exits_2_with_one_message(command_line, expected, invalid_inputs, run_command):
    result = run_command(command_line, 2)
    assert result.stdout == ""
    [message] = result.stderr.splitlines()
    assert expected in message


@pytest.mark.slow
def test_help_inspect_and_input_errors_import_no_tensorflow(invalid_inputs):
    script = """
import contextlib, json, sys
from tfmarkov.cli import main
for command_line in json.loads(sys.argv[1]):
    with contextlib.suppress(SystemExit):
        main(command_line.split())
    if "tensorflow" in sys.modules:
        sys.exit(f"{command_line!r} imported TensorFlow")
print("finished")
"""
    commands = ("train", "tune", "depth", "inspect", "predict", "embed", "explain", "serve")
    command_lines = [*INPUT_ERRORS, "inspect karate", *(f"{command} --help" for command in commands)]
    assert run_python(script, json.dumps(command_lines)).endswith("finished\n")


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (OSError(errno.EIO, "Input/output error"), "[Errno 5] Input/output error"),
        (MemoryError(), "out of memory"),
    ],
)
def test_system_error_exits_1_with_one_message(run_command, monkeypatch, error, expected):
    def raise_error(options):
        raise error

    monkeypatch.setattr(data_commands, "run_inspect", raise_error)
    assert run_command("inspect karate", 1).stderr == f"tfmarkov: system error: {expected}\n"


@pytest.mark.slow
@pytest.mark.parametrize("destination", ["full device", "closed pipe"])
def test_unwritable_standard_output_gives_no_traceback(destination):
    if destination == "closed pipe":
        read_descriptor, descriptor = os.pipe()
        os.close(read_descriptor)
        expected = (0, "")
    else:
        if not Path("/dev/full").exists():
            pytest.skip("requires /dev/full")
        descriptor = os.open("/dev/full", os.O_WRONLY)
        expected = (1, "tfmarkov: system error: [Errno 28] No space left on device\n")
    command = [sys.executable, "-m", "tfmarkov", "inspect", "karate"]
    environment = os.environ | {"PYTHONUNBUFFERED": ""}
    process = subprocess.run(command, stdout=descriptor, stderr=subprocess.PIPE, text=True, env=environment)
    os.close(descriptor)
    assert (process.returncode, process.stderr) == expected


def test_only_own_warnings_get_the_prefix(run_command, monkeypatch):
    def issue_warnings(options):
        warnings.warn("own", TfmarkovWarning, stacklevel=1)
        warnings.warn("foreign", RuntimeWarning, stacklevel=1)

    monkeypatch.setattr(data_commands, "run_inspect", issue_warnings)
    shown = []
    monkeypatch.setattr(warnings, "showwarning", lambda message, *args: shown.append(str(message)))
    assert run_command("inspect karate").stderr == "tfmarkov: warning: own\n"
    assert shown == ["foreign"]
