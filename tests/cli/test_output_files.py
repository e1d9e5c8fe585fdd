"""`-o` replaces no input and no file of the run."""

import shutil
from pathlib import Path

import pytest

from tests.runs.directories import FORMAT_1_DIRECTORY, list_names, read_files

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def project_directory(tmp_path_factory, run_command):
    """A manifest with its tables in `data`, later ones in `data/later`, and a search on them in `run`."""
    directory = tmp_path_factory.mktemp("project")
    shutil.copytree(FORMAT_1_DIRECTORY / "inputs/manifest", directory / "data")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        run_command("tune data/graph.toml --markov none --trials 1 --epochs 1 --out run")
    (directory / "symlink.csv").symlink_to("data/churn.csv")
    (directory / "symlink.png").symlink_to("data/churn.csv")
    (directory / "vectors.ids.tsv").hardlink_to(directory / "data/friends.csv")
    (directory / "vectors.tsv").write_text("earlier vectors")
    (directory / "hardlink.csv").hardlink_to(directory / "data/orders.csv")
    with (directory / "data/orders.csv").open("a") as file:  # so that its checksum does not identify it
        file.write("\n")
    return directory


@pytest.mark.parametrize(
    "command_line",
    [
        "predict run -o data/churn.csv",
        "predict run -o run/../data/customers.csv",
        "predict run -o missing/../data/customers.csv",
        "predict run -o symlink.csv",
        "predict run -o hardlink.csv",
        "predict run -o run/trials.csv",
        "predict run --data data/later/graph.toml -o data/later/friends.csv",
        "predict run --data data/later/graph.toml -o data/churn.csv",
        "embed run -o data/products.csv",
        "embed run -o vectors.tsv",
        "explain run 0 -o symlink.png",
    ],
)
def test_output_that_is_an_input_is_refused(project_directory, monkeypatch, run_command, command_line):
    monkeypatch.chdir(project_directory)
    expected = read_files(".")
    assert "would be overwritten" in run_command(command_line, 2).stderr
    assert read_files(".") == expected


def test_moved_input_of_a_format_1_run_is_recognized_by_its_content(run_command):
    shutil.copy(FORMAT_1_DIRECTORY / "inputs/manifest/churn.csv", ".")
    result = run_command(f"predict {FORMAT_1_DIRECTORY / 'chain-rgcn'} -o churn.csv", 2)
    assert "would be overwritten" in result.stderr


def test_existing_output_keeps_its_mode(project_directory, run_command):
    Path("out.csv").touch(0o600)
    run_command(f"predict {project_directory}/run -o out.csv")
    assert Path("out.csv").read_text().startswith("id,label,probability")
    assert Path("out.csv").stat().st_mode & 0o777 == 0o600


def test_projector_ids_do_not_replace_an_unrelated_file(project_directory, run_command):
    Path("out.ids.tsv").write_text("user")
    assert "out.ids.tsv" in run_command(f"embed {project_directory}/run -o out.tsv", 2).stderr
    assert read_files(".") == {"out.ids.tsv": b"user"}


def test_triples_are_refused_for_a_run_on_tables(project_directory, run_command):
    assert "Cannot write" in run_command(f"predict {project_directory}/run -o out.nt", 2).stderr
    assert list_names(".") == []
