"""A job that is killed while it moves its files into place is completed by the next reader or job."""

import contextlib
import shutil
from pathlib import Path

import pytest

from tests.runs.directories import FORMAT_1_DIRECTORY, list_names, read_files, run_stub_job, write_files
from tfmarkov.errors import TfmarkovWarning
from tfmarkov.runs import output_directory, records
from tfmarkov.runs.loading import verify_run


class SimulatedKill(BaseException):
    """Stops the publication of a run."""


def publish_partially(directory, moved_count):
    """Run a job that is killed after it has moved `moved_count` files into `directory`."""
    moved = []

    def move_or_kill(source, destination):
        if len(moved) == moved_count:
            raise SimulatedKill
        moved.append(source.replace(destination))

    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(SimulatedKill):
        patch.setattr(output_directory, "replace_path", move_or_kill)
        run_stub_job(directory, "second")


def copy_format_1_run(directory):
    shutil.copytree(FORMAT_1_DIRECTORY / "classify", directory, dirs_exist_ok=True)
    (directory / "predictions.csv").unlink()
    write_files(directory, {"report.html": "report", "serving/1/saved_model.pb": "model"})


@pytest.mark.parametrize("has_earlier_run", [False, True])
@pytest.mark.parametrize("moved_count", range(len(records.RUN_FILES)))
def test_reader_completes_the_publication(tmp_path, moved_count, has_earlier_run):
    if has_earlier_run:
        run_stub_job(tmp_path)
    publish_partially(tmp_path, moved_count)
    verify_run(tmp_path)
    assert (tmp_path / "model.keras").read_text() == "second"
    assert list_names(tmp_path) == sorted([*records.RUN_FILES, "logs", "serving"])


def test_next_job_completes_the_publication(tmp_path):
    publish_partially(tmp_path, 1)
    run_stub_job(tmp_path, "third")
    assert read_files(tmp_path / "serving") == {"1/saved_model.pb": b"second", "2/saved_model.pb": b"third"}


def test_config_that_is_edited_after_the_kill_is_kept(tmp_path):
    run_stub_job(tmp_path)
    publish_partially(tmp_path, 0)
    (tmp_path / "config.toml").write_text("user")
    with pytest.warns(TfmarkovWarning, match="config.edited-1.toml"):
        verify_run(tmp_path)
    assert (tmp_path / "config.edited-1.toml").read_text() == "user"


@pytest.mark.parametrize(
    "pending",
    [
        ["model.keras"],
        ["run.json"],
        ["model.keras", "report.html"],
        ["serving", *records.RUN_FILES],
    ],
)
def test_reader_completes_a_publication_of_format_1(tmp_path, pending):
    copy_format_1_run(tmp_path)
    expected = read_files(tmp_path)
    (tmp_path / ".ready").mkdir()
    for name in pending:
        (tmp_path / name).rename(tmp_path / ".ready" / name)
    verify_run(tmp_path)
    assert read_files(tmp_path) == expected
    assert not (tmp_path / ".ready").exists()


@pytest.mark.parametrize("make_run", [copy_format_1_run, run_stub_job])
@pytest.mark.parametrize(
    "name", ["notes.txt", "run.json", "report.html", "model.keras", "serving/1/saved_model.pb"]
)
def test_user_file_in_a_directory_named_ready_is_not_published(tmp_path, make_run, name):
    make_run(tmp_path)
    write_files(tmp_path / ".ready", {name: "user"})
    expected = read_files(tmp_path)
    verify_run(tmp_path)
    assert read_files(tmp_path) == expected


def test_copy_of_a_current_run_in_a_directory_named_ready_is_not_published(tmp_path):
    run_stub_job(tmp_path / ".ready")
    shutil.rmtree(tmp_path / ".ready/logs")
    expected = read_files(tmp_path / ".ready")
    run_stub_job(tmp_path, "second")
    assert read_files(tmp_path / ".ready") == expected


def test_other_saved_model_beside_a_publication_of_format_1_is_kept(tmp_path):
    copy_format_1_run(tmp_path)
    write_files(tmp_path, {".ready/serving/1/saved_model.pb": "user"})
    shutil.copy(tmp_path / "model.keras", tmp_path / ".ready")
    verify_run(tmp_path)
    assert Path(tmp_path, ".ready/serving/1/saved_model.pb").read_text() == "user"
