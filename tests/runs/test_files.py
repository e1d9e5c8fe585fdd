"""Atomic writes and JSON encoding."""

import json
import math
import os

import pytest

from tests.runs.directories import list_names
from tfmarkov.errors import InputError
from tfmarkov.files import write_atomically, write_json


def test_failed_write_keeps_the_existing_file(tmp_path):
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(tmp_path / "out.csv") as temporary_path:
        temporary_path.write_text("new")
        raise KeyboardInterrupt
    assert (tmp_path / "out.csv").read_text() == "old"
    assert list_names(tmp_path) == ["out.csv"]


def test_write_through_a_symlink_replaces_its_target_and_keeps_the_mode(tmp_path):
    (tmp_path / "target.json").touch(0o600)
    (tmp_path / "link.json").symlink_to("target.json")
    write_json(tmp_path / "link.json", 1)
    assert (tmp_path / "link.json").is_symlink()
    assert (tmp_path / "target.json").read_text() == "1\n"
    assert (tmp_path / "target.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("make_entry", [os.mkfifo, os.mkdir, lambda path: path.symlink_to(path)])
def test_destination_that_is_not_a_regular_file_is_refused(tmp_path, make_entry):
    make_entry(tmp_path / "out.json")
    mode = (tmp_path / "out.json").lstat().st_mode
    with pytest.raises(InputError, match="Cannot write"):
        write_json(tmp_path / "out.json", 1)
    assert (tmp_path / "out.json").lstat().st_mode == mode


def test_name_that_is_too_long_raises_input_error(tmp_path):
    with pytest.raises(InputError, match="too long"):
        write_json(tmp_path / ("x" * 300), 1)


def test_numbers_that_are_not_finite_are_written_as_null(tmp_path):
    write_json(tmp_path / "out.json", {"runs": [math.nan, -math.inf, 0.5], "name": "NaN"})
    assert json.loads((tmp_path / "out.json").read_text()) == {"runs": [None, None, 0.5], "name": "NaN"}
