"""A job deletes or replaces only the files that the records in its output directory list."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.runs.directories import list_names, read_files, run_stub_job, write_files
from tfmarkov.errors import DivergedError, InputError, TfmarkovWarning
from tfmarkov.runs import records
from tfmarkov.runs.loading import verify_run
from tfmarkov.runs.output_directory import open_output_directory

USER_FILES = dict.fromkeys(
    [
        "logs/1/notes.txt",
        "logs/1/train/events.out.tfevents.1",
        ".draft-paper/paper.tex",
        ".ready/model.keras",
        "interrupted/notes.txt",
        "checkpoints/epoch-3.npz",
        "serving/1/saved_model.pb",
        "depth.png",
        "trials.csv",
    ],
    "user",
)


def raise_diverged_error():
    raise DivergedError("The loss became nan.")


@pytest.fixture(params=["absolute", "relative", "parent", "missing parent", "symlink", "current"])
def out(request, tmp_path, monkeypatch):
    """A spelling of the existing, empty directory `tmp_path / "run"`."""
    for name in ("run", "other"):
        (tmp_path / name).mkdir()
    (tmp_path / "link").symlink_to("run")
    monkeypatch.chdir(tmp_path / "run" if request.param == "current" else tmp_path)
    spellings = {
        "absolute": tmp_path / "run",
        "relative": "run",
        "parent": "other/../run",
        "missing parent": "missing/../run",
        "symlink": "link",
        "current": ".",
    }
    return Path(spellings[request.param])


def test_finished_job_leaves_only_the_run(out, tmp_path):
    verify_run(run_stub_job(out))
    assert list_names(tmp_path / "run") == sorted([*records.RUN_FILES, "logs", "serving"])


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_job_keeps_user_files(out, tmp_path, is_interrupted):
    write_files(tmp_path / "run", USER_FILES)
    for content in ("first", "second"):
        directory = run_stub_job(out, content, is_interrupted)
    files = read_files(tmp_path / "run")
    assert {name: files[name].decode() for name in USER_FILES} == USER_FILES
    assert (directory / "model.keras").read_text() == "second"


def test_failed_job_changes_no_file(out, tmp_path):
    write_files(tmp_path / "run", USER_FILES)
    run_stub_job(out)
    expected = read_files(tmp_path / "run")
    with pytest.raises(DivergedError):
        run_stub_job(out, "second", on_training=raise_diverged_error)
    assert read_files(tmp_path / "run") == expected


def test_failed_job_removes_the_directories_that_it_created(tmp_path):
    with pytest.raises(DivergedError):
        run_stub_job(tmp_path / "a" / "b", on_training=raise_diverged_error)
    assert list_names(tmp_path) == []


def test_failed_job_keeps_files_that_the_user_added_meanwhile(tmp_path):
    added = {"notes.txt": "user", "logs/1/notes.txt": "user"}

    def add_files_and_fail():
        write_files(tmp_path / "run", added)
        raise_diverged_error()

    with pytest.raises(DivergedError):
        run_stub_job(tmp_path / "run", on_training=add_files_and_fail)
    assert read_files(tmp_path / "run").keys() == added.keys()


@pytest.mark.parametrize("fails", [False, True])
def test_symlinked_log_directory_keeps_other_logs(out, tmp_path, fails):
    write_files(tmp_path / "shared", {"1/train/events.out.tfevents.1": "user"})
    (tmp_path / "run/logs").symlink_to(tmp_path / "shared")
    with contextlib.suppress(DivergedError):
        run_stub_job(out, on_training=raise_diverged_error if fails else lambda: None)
    assert (tmp_path / "run/logs/1/train/events.out.tfevents.1").read_text() == "user"
    assert list_names(tmp_path / "shared") == (["1"] if fails else ["1", "2"])


def test_saved_model_gets_the_version_after_the_existing_ones(tmp_path):
    write_files(tmp_path, {"serving/7/saved_model.pb": "user"})
    run_stub_job(tmp_path)
    assert read_files(tmp_path / "serving") == {"7/saved_model.pb": b"user", "8/saved_model.pb": b"first"}


@pytest.mark.parametrize(
    "name",
    [*records.RUN_FILES, *records.SEARCH_FILES, *records.DEPTH_FILES, "logs", "serving", "checkpoints"],
)
def test_unrecorded_file_with_an_output_name_is_refused(tmp_path, name):
    (tmp_path / name).write_text('{"owner": "user"}')
    file_names = (*records.RUN_FILES, *records.SEARCH_FILES, *records.DEPTH_FILES)
    with pytest.raises(InputError, match=f"{name} (that tfmarkov did not write|cannot be read)"):
        open_output_directory(tmp_path, file_names).__enter__()
    assert read_files(tmp_path) == {name: b'{"owner": "user"}'}


def test_dangling_symlink_with_an_output_name_is_refused(tmp_path):
    (tmp_path / "model.keras").symlink_to("unmounted/model.keras")
    with pytest.raises(InputError, match="would be lost"):
        run_stub_job(tmp_path)


def test_run_of_a_newer_format_is_refused(tmp_path):
    write_files(tmp_path, {"run.json": '{"format": 99}'})
    with pytest.raises(InputError, match="newer"):
        run_stub_job(tmp_path)


def test_edited_config_is_kept_under_another_name(tmp_path):
    run_stub_job(tmp_path)
    for number in (1, 2):
        (tmp_path / "config.toml").write_text(f"edit {number}")
        with pytest.warns(TfmarkovWarning, match=f"config.edited-{number}.toml"):
            run_stub_job(tmp_path, "second")
    texts = [path.read_text() for path in sorted(tmp_path.glob("config.*"))]
    assert texts == ["edit 1", "edit 2", "second"]


def test_file_that_the_user_creates_during_the_job_is_kept(tmp_path):
    with pytest.warns(TfmarkovWarning, match="report.edited-1.html"):
        run_stub_job(tmp_path, on_training=lambda: write_files(tmp_path, {"report.html": "user"}))
    assert (tmp_path / "report.edited-1.html").read_text() == "user"


def test_replaced_run_file_keeps_its_mode(tmp_path):
    run_stub_job(tmp_path)
    (tmp_path / "model.keras").chmod(0o600)
    run_stub_job(tmp_path, "second")
    assert (tmp_path / "model.keras").stat().st_mode & 0o777 == 0o600


def test_interrupted_run_is_not_taken_for_a_finished_one(out):
    assert run_stub_job(out, is_interrupted=True) == out / "interrupted"
    with pytest.raises(InputError, match="interrupted and is unfinished"):
        verify_run(out)


@pytest.mark.parametrize("occupant", ["file", "config", "symlink", "finished run"])
def test_interrupted_run_avoids_an_occupied_subdirectory(tmp_path, occupant):
    directory = tmp_path / "run/interrupted"
    directory.parent.mkdir()
    if occupant == "file":
        directory.write_text("user")
    elif occupant == "config":
        write_files(directory, {"config.toml": "user"})
    elif occupant == "symlink":
        directory.symlink_to(run_stub_job(tmp_path / "other"))
    else:
        run_stub_job(directory)
    expected = read_files(tmp_path)
    assert run_stub_job(tmp_path / "run", "second", is_interrupted=True).name == "interrupted-2"
    assert read_files(tmp_path).items() >= expected.items()


@contextlib.contextmanager
def start_blocked_job(out):
    """Yield a process whose job holds `out`, and fails when its standard input is closed."""
    code = """
import sys
from tests.runs.directories import run_stub_job
def wait_and_fail():
    print("locked", flush=True)
    sys.stdin.read()
    sys.exit(3)
run_stub_job(sys.argv[1], on_training=wait_and_fail)
"""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": Path(__file__).parents[2]}
    with subprocess.Popen([sys.executable, "-c", code, out], **options) as process:
        assert process.stdout.readline() == b"locked\n"
        yield process


def test_second_job_is_refused_while_another_process_holds_the_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("link").symlink_to("run")
    with start_blocked_job(tmp_path / "run") as process:
        write_files("run", {"notes.txt": "user"})
        for spelling in ("run", "link", "run/../run", tmp_path / "run"):
            with pytest.raises(InputError, match="in use by another job"):
                run_stub_job(spelling)
        assert Path("run/.tfmarkov-staging").is_dir()
    assert process.returncode == 3
    assert list_names("run") == ["notes.txt"]


def test_killed_job_does_not_keep_the_lock(tmp_path):
    with start_blocked_job(tmp_path) as process:
        process.kill()
    run_stub_job(tmp_path)
    assert list_names(tmp_path) == sorted([*records.RUN_FILES, "logs", "serving"])
    assert json.loads((tmp_path / "run.json").read_text())["logs"] == 2
