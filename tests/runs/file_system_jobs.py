"""Commands on a full or read-only file system. `test_file_systems.py` runs them in a mount namespace."""

import contextlib
import io
import json
import os
import subprocess
from pathlib import Path

from tests.runs.directories import list_names, read_files
from tfmarkov.cli import main

TRAIN_COMMAND = "train karate --markov none --epochs 2 --out disk/run"


def run_command(command_line):
    """Return the exit status, the lines on standard error, and whether the files on `disk` are unchanged."""
    files = read_files("disk")
    with contextlib.redirect_stderr(io.StringIO()) as stderr, contextlib.redirect_stdout(io.StringIO()):
        status = main(command_line.split())
    return {
        "status": status,
        "lines": stderr.getvalue().splitlines(),
        "unchanged": read_files("disk") == files,
    }


def fill_disk(free_bytes):
    Path("disk/filler").write_bytes(b"")
    status = os.statvfs("disk")
    Path("disk/filler").write_bytes(bytes(status.f_bavail * status.f_frsize - free_bytes))


def run_all_commands(directory):
    """Print the result of each command as one JSON object."""
    os.chdir(directory)
    os.mkdir("disk")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", "disk"], check=True)
    results = {}
    fill_disk(0)
    for command in ("train", "tune", "depth"):
        results[f"full {command}"] = run_command(f"{command} karate --out disk/new")
    results["names"] = list_names("disk")

    fill_disk(3_000_000)
    results["first"] = run_command(TRAIN_COMMAND)
    run_bytes = sum(map(len, read_files("disk/run").values()))
    for name, free_bytes in {"early": 80_000, "late": run_bytes}.items():
        fill_disk(free_bytes)
        results[f"{name} train"] = run_command(TRAIN_COMMAND)
    Path("disk/out.csv").touch()
    fill_disk(0)
    results["full predict"] = run_command("predict disk/run -o disk/out.csv")

    subprocess.run(["mount", "-o", "remount,bind,ro", "disk"], check=True)
    results["read-only train"] = run_command(TRAIN_COMMAND)
    results["read-only output"] = run_command("predict disk/run -o disk/out.csv")
    results["read-only run"] = run_command("predict disk/run -o out.csv")
    print(json.dumps(results))
