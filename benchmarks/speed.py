"""Times tfmarkov and its peers on the same graphs and models, each in its own process.

    python -m venv .venv-pyg && .venv-pyg/bin/pip install torch torch_geometric torchdeq rdflib
    python3.11 -m venv .venv-dgl && .venv-dgl/bin/pip install torch dgl==1.1.3 packaging
    python benchmarks/speed.py --pyg .venv-pyg/bin/python --dgl .venv-dgl/bin/python

Without --pyg and --dgl, only tfmarkov is timed. All implementations start from the same weights, and their
initial loss or MRR must agree. The data sets must be in $TFMARKOV_DATA.
"""

import argparse
import functools
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import csv_reading
import reading

type Command = Sequence[str | Path]

IMPLEMENTATION_DIRECTORY = Path(__file__).with_name("implementations")
READ_EDGE_COUNT = 10**6

GCN_SETTINGS = {"markov": "none", "width": 16, "l2": 5e-4, "dropout": 0.5, "input_dropout": 0.5}
LARGE_GCN_SETTINGS = GCN_SETTINGS | {"input_dropout": 0.0, "feature_scaling": "none"}
RGCN_SETTINGS = GCN_SETTINGS | {"dropout": 0.0, "input_dropout": 0.0}
SCORES_SETTINGS = GCN_SETTINGS | {
    "markov": "equilibrium",
    "width": 64,
    "beta": 0.9,
    "layout": "scores",
    "learn_beta": False,
    "consistency": 0.0,
    "node_dropout": 0.0,
}
STATES_SETTINGS = SCORES_SETTINGS | {"layout": "states", "activation": "relu"}
APPNP_SETTINGS = SCORES_SETTINGS | {"transition": "identity", "l2": 0.002, "tolerance": 0.1}
FUNCTIONAL_SETTINGS = {"width": 16, "dropout": 0.5, "learning_rate": 0.01, "l2": 0.0}
COMPLEX_SETTINGS = {"markov": "none", "depth": 0, "n3": 0.0}

DEFAULT_TITLES = {"epoch": "epoch", "inference": "inference"}
MULTI_STEP_TITLES = {"multi_step": "epoch, `steps_per_execution`"}
GCN_TITLES = DEFAULT_TITLES | MULTI_STEP_TITLES | {"tracing": "first epoch, with tracing"}
FUNCTIONAL_TITLES = {"epoch": "epoch"} | MULTI_STEP_TITLES
APPNP_TITLES = {"total": "10 runs to 81% on validation"}
LINK_TITLES = {"epoch": "epoch", "ranking": "ranking the test set"}
TRAINED_MODEL_TITLES = {
    "export": "export",
    "lookup": "SavedModel look-up",
    "trial": "tuning trial of GCN",
    "predict": "predict",
    "embed": "embed",
    "explain": "explain",
}


@dataclass(frozen=True)
class Case:
    """A model and a data set to time.

    Args:
        data: The name of a built-in data set, or the node count of a synthetic graph.
        kind: Selects the model and the measurements in each implementation.
        settings: The settings that replace tfmarkov's defaults.
        peers: The other implementations. Each has a script `implementations/run_<peer>.py`.
        titles: The row title of each measurement.
    """

    data: str | int
    kind: str
    settings: Mapping[str, object]
    peers: Sequence[str]
    titles: Mapping[str, str]


CASES = {
    "GCN, Cora": Case("cora", "gcn", GCN_SETTINGS, ["pyg", "dgl"], GCN_TITLES),
    "GCN, 170,000 nodes": Case(170_000, "gcn", LARGE_GCN_SETTINGS, ["pyg", "dgl"], DEFAULT_TITLES),
    "GCN of width 64, 170,000 nodes": Case(
        170_000, "gcn", LARGE_GCN_SETTINGS | {"width": 64}, ["pyg", "dgl"], DEFAULT_TITLES
    ),
    "R-GCN, AIFB": Case("aifb", "rgcn", RGCN_SETTINGS, ["pyg", "dgl"], DEFAULT_TITLES),
    "R-GCN, MUTAG": Case("mutag", "rgcn", RGCN_SETTINGS, ["pyg", "dgl"], DEFAULT_TITLES),
    "equilibrium on scores, Cora": Case("cora", "scores", SCORES_SETTINGS, ["pyg"], DEFAULT_TITLES),
    "equilibrium on states, Cora": Case("cora", "states", STATES_SETTINGS, ["pyg"], DEFAULT_TITLES),
    "Markov loss, Cora": Case("cora", "loss", {"markov": "loss"}, [], DEFAULT_TITLES),
    "chain, Cora": Case("cora", "chain", {"markov": "chain"}, [], DEFAULT_TITLES),
    "layers in your own model, Cora": Case(
        "cora", "functional", FUNCTIONAL_SETTINGS, ["pyg"], FUNCTIONAL_TITLES
    ),
    "APPNP, Cora": Case("cora", "appnp", APPNP_SETTINGS, ["pyg"], APPNP_TITLES),
    "ComplEx, WN18RR": Case("wn18rr", "links", COMPLEX_SETTINGS, ["torch"], LINK_TITLES),
    "a run on Cora": Case("cora", "trained_model", {}, [], TRAINED_MODEL_TITLES),
}


def format_durations(durations: Sequence[float]) -> str:
    """Return the median of `durations`, which are in seconds, and their range if there are several."""
    scale, unit = (1, "s") if max(durations) >= 1 else (1000, "ms")
    text = f"{scale * statistics.median(durations):.3g} {unit}"
    if len(durations) > 1:
        text += f" ({scale * min(durations):.3g} to {scale * max(durations):.3g})"
    return text


def print_row(title: str, durations: Mapping[str, list[float]], peak_gigabytes: Mapping[str, float]) -> None:
    """Print a Markdown table row. The keys of both mappings are implementations, with tfmarkov first."""
    tfmarkov_median = statistics.median(durations["tfmarkov"])
    peers = [name for name in durations if name != "tfmarkov"]
    cells = [
        title,
        format_durations(durations["tfmarkov"]),
        ", ".join(f"{peer} {format_durations(durations[peer])}" for peer in peers),
        ", ".join(f"{statistics.median(durations[peer]) / tfmarkov_median:.1f}x" for peer in peers),
        ", ".join(f"{peak_gigabytes[name]:.1f}" for name in durations),
    ]
    print("|", " | ".join(cells), "|", flush=True)


def run_implementation(name: str, interpreter: str, job: Mapping[str, object]) -> dict:
    """Run `job` with the implementation `name` in a new process, and return its results."""
    output = subprocess.check_output(
        [interpreter, IMPLEMENTATION_DIRECTORY / f"run_{name}.py", json.dumps(job)]
    )
    return json.loads(output.splitlines()[-1])


def run_case(case: Case, peer_interpreters: Mapping[str, str], device: str = "CPU") -> dict[str, dict]:
    """Return the results of tfmarkov and of each peer of `case` that is in `peer_interpreters`.

    Raises:
        RuntimeError: If a peer's initial loss or MRR differs from tfmarkov's.
    """
    tolerance = 1e-3 if case.kind == "links" or device == "GPU" else 2e-5
    with tempfile.TemporaryDirectory() as directory:
        job = {
            "data": case.data,
            "kind": case.kind,
            "settings": case.settings,
            "inputs_path": f"{directory}/inputs.npz",
            "epochs": 200 if isinstance(case.data, str) else 10,
            "device": device,
            "target_accuracy": 0.81,
        }
        results = {"tfmarkov": run_implementation("tfmarkov", sys.executable, job)}
        job["settings"] = results["tfmarkov"].get("settings")  # the peers need the defaults too
        expected_score = results["tfmarkov"].get("initial_score", 0)
        for peer in case.peers:
            if peer not in peer_interpreters:
                continue
            results[peer] = run_implementation(peer, peer_interpreters[peer], job)
            score = results[peer].get("initial_score", 0)
            if not math.isclose(score, expected_score, rel_tol=tolerance):
                raise RuntimeError(
                    f"The initial score of {peer} must be {expected_score}. Received: {score}."
                )
    return results


def benchmark_case(case_name: str, peer_interpreters: Mapping[str, str]) -> None:
    """Print the rows of `CASES[case_name]`."""
    case = CASES[case_name]
    results = run_case(case, peer_interpreters)
    peak_gigabytes = {name: result["peak_gigabytes"] for name, result in results.items()}
    suffix = ""
    for name, result in results.items():
        if "success_count" in result:
            suffix += f"; {name} reached it in {result['success_count']}"
    for measurement, title in case.titles.items():
        durations = {name: result[measurement] for name, result in results.items() if measurement in result}
        print_row(f"{case_name}: {title}{suffix}", durations, peak_gigabytes)


def benchmark_commands(title: str, commands: Mapping[str, Command], repeat_count: int) -> None:
    """Print a row with the wall time of each implementation's command."""
    durations = {name: [] for name in commands}
    peak_gigabytes = {}
    for _ in range(repeat_count):
        for name, command in commands.items():
            start_time = time.perf_counter()
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            _, wait_status, usage = os.wait4(process.pid, 0)
            if wait_status:
                raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(wait_status), command)
            durations[name].append(time.perf_counter() - start_time)
            peak_gigabytes[name] = usage.ru_maxrss * 1024 / 1e9
    print_row(f"whole process: {title}", durations, peak_gigabytes)


def benchmark_processes(peer_interpreters: Mapping[str, str]) -> None:
    """Print the rows that time a process from start to exit."""
    cli = [sys.executable, "-m", "tfmarkov"]
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in RGCN_SETTINGS.items()]
    commands = {"tfmarkov": [*cli, "train", "mutag", *flags, "--runs=10", "--epochs=50", "--patience=0"]}
    if "pyg" in peer_interpreters:
        data_directory = Path(os.environ["TFMARKOV_DATA"], "mutag")
        commands["pyg"] = [
            peer_interpreters["pyg"],
            IMPLEMENTATION_DIRECTORY / "pyg_from_rdf.py",
            data_directory,
        ]
    benchmark_commands("10 runs of R-GCN on MUTAG, from RDF", commands, repeat_count=1)
    for arguments in ("--help", "inspect cora", "train cora --markov none --epochs 1"):
        benchmark_commands(f"`{arguments}`", {"tfmarkov": [*cli, *arguments.split()]}, repeat_count=3)
    import_command = [sys.executable, "-c", "import tensorflow"]
    benchmark_commands("`import tensorflow` alone", {"tfmarkov": import_command}, repeat_count=3)


def benchmark_readers(include_peers: bool) -> None:
    """Print the rows that time the reading of a file. The peers run in this interpreter's environment."""
    measure_by_reader = {
        "tfmarkov": functools.partial(reading.measure_in_subprocess, "tfmarkov"),
        "rdflib": functools.partial(reading.measure_in_subprocess, "rdflib"),
        "networkx": csv_reading.measure_networkx,
    }
    with tempfile.TemporaryDirectory() as directory:
        for title, file_name, write_file, peer in (
            ("a million triples", "kg.nt", reading.write_triples, "rdflib"),
            ("a million rows of CSV", "edges.csv", csv_reading.write_table, "networkx"),
        ):
            path = Path(directory, file_name)
            write_file(path, READ_EDGE_COUNT)
            readers = ["tfmarkov", peer] if include_peers else ["tfmarkov"]
            durations = {}
            peak_gigabytes = {}
            for reader in readers:
                seconds, peak_gigabytes[reader] = measure_by_reader[reader](path)
                durations[reader] = [seconds]
            print_row(f"reading {title}", durations, peak_gigabytes)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--pyg", help="the Python interpreter of a venv with PyG, torchdeq and rdflib")
    parser.add_argument("--dgl", help="the Python interpreter of a venv with DGL")
    parser.add_argument("--only", default="", help="run only the cases whose name contains this string")
    arguments = parser.parse_args()
    os.environ["DGLBACKEND"] = "pytorch"
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    peer_interpreters = {}
    if arguments.pyg:
        peer_interpreters["pyg"] = arguments.pyg
        peer_interpreters["torch"] = arguments.pyg
    if arguments.dgl:
        peer_interpreters["dgl"] = arguments.dgl

    print("| work | tfmarkov | peers | ratio | peak GB |")
    print("| --- | --- | --- | --- | --- |")
    for case_name in CASES:
        if arguments.only in case_name:
            benchmark_case(case_name, peer_interpreters)
    if arguments.only in "whole process":
        benchmark_processes(peer_interpreters)
    if arguments.only in "reading":
        benchmark_readers(include_peers=bool(peer_interpreters))


if __name__ == "__main__":
    main()
