"""Full and read-only file systems, and directories without write permission."""

import json

import pytest

from tests.runs.directories import read_files, run_python_unshared, run_stub_job

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    code = (
        "import sys; from tests.runs.file_system_jobs import run_all_commands; run_all_commands(sys.argv[1])"
    )
    process = run_python_unshared(["--map-root-user", "--mount"], code, tmp_path_factory.mktemp("mount"))
    return json.loads(process.stdout)


@pytest.mark.parametrize(
    "name", ["full train", "full tune", "full depth", "early train", "late train", "full predict"]
)
def test_full_disk_exits_1_with_one_message_and_changes_no_file(results, name):
    assert results[name]["status"] == 1
    [message] = results[name]["lines"]
    assert "No space left on device: 'disk/" in message
    assert results[name]["unchanged"]


def test_full_disk_leaves_no_new_directory(results):
    assert results["names"] == ["filler"]


@pytest.mark.parametrize("name", ["read-only train", "read-only output"])
def test_read_only_destination_exits_2_with_one_message(results, name):
    assert results[name]["status"] == 2
    [message] = results[name]["lines"]
    assert "Read-only file system" in message


def test_run_on_a_read_only_file_system_predicts(results):
    assert results["read-only run"] == {"status": 0, "lines": [], "unchanged": True}


def test_destinations_without_write_permission_are_refused(tmp_path):
    run_stub_job(tmp_path / "run").chmod(0o555)
    (tmp_path / "out.json").touch(0o444)
    expected = read_files(tmp_path)
    code = """
import sys, pathlib, pytest
from tests.runs.directories import run_stub_job
from tfmarkov.errors import InputError
from tfmarkov.files import write_json
print(pytest.raises(InputError, run_stub_job, pathlib.Path(sys.argv[1], "run")).value)
print(pytest.raises(InputError, write_json, pathlib.Path(sys.argv[1], "out.json"), 1).value)
"""
    # Without a user mapping the process has no capabilities, so permissions apply to root too.
    assert run_python_unshared(["--user"], code, tmp_path).stdout.count("Permission denied") == 2
    assert read_files(tmp_path) == expected
    (tmp_path / "run").chmod(0o755)
