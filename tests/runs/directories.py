"""Helpers that create, fill and compare output directories."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tfmarkov.runs import records
from tfmarkov.runs.output_directory import open_output_directory
from tfmarkov.runs.staging import stage_run

FORMAT_1_DIRECTORY = Path(__file__).parents[1] / "stored" / "format-1"


def read_files(directory):
    """Return the content of each file under `directory`, by relative path."""
    paths = [path for path in Path(directory).rglob("*") if path.is_file()]
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def write_files(directory, contents):
    """Write each text in `contents` to its relative path under `directory`."""
    for name, text in contents.items():
        path = Path(directory, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def list_names(directory):
    """Return the sorted names of the entries of `directory`."""
    return sorted(path.name for path in Path(directory).iterdir())


def run_stub_job(out, content="first", is_interrupted=False, on_training=lambda: None):
    """Lock, stage and publish as a job does, with `content` in place of a model. Return the run's path."""
    with open_output_directory(out, records.RUN_FILES) as output, stage_run(output) as staged:
        write_files(staged.log_directory, {"train/events.out.tfevents.1": content})
        on_training()
        contents = dict.fromkeys((records.MODEL_FILE, records.CONFIG_FILE, records.REPORT_FILE), content)
        contents[records.METRICS_FILE] = json.dumps({"interrupted": is_interrupted, "content": content})
        write_files(staged.staging_directory, contents)
        write_files(staged.saved_model_directory, {"saved_model.pb": content})
        return staged.publish({}, is_interrupted)


def run_python_unshared(namespace_flags, code, *arguments):
    """Run `code` in new namespaces and return the process. Skip the test if they cannot be created."""
    prefix = ["unshare", *namespace_flags]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip(f"requires the permission to run `{' '.join(prefix)}`")
    command = [*prefix, sys.executable, "-c", code, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr[-3000:]
    return result
