import contextlib
import io
import json
from typing import NamedTuple

import pytest

from tfmarkov.cli import main


class CommandResult(NamedTuple):
    stdout: str
    stderr: str

    def parse_json(self):
        """Return the standard output as strict JSON, which has no NaN or Infinity."""
        return json.loads(self.stdout, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))

    def parse_csv(self, **options):
        import pandas as pd

        return pd.read_csv(io.StringIO(self.stdout), **options)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """Run each test in an empty directory."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def run_command():
    """A function that runs a command line in this process, and asserts its exit status."""

    def run_command(command_line, expected_status=0):
        stdout = io.StringIO()
        stderr = io.StringIO()
        with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
            status = main(command_line.split())
        assert status == expected_status, stderr.getvalue()
        return CommandResult(stdout.getvalue(), stderr.getvalue())

    return run_command
