"""Checks that each architecture computes the same on the GPU and the CPU, then times epochs beside PyG.

    python -m venv .venv-pyg && .venv-pyg/bin/pip install torch torch_geometric torchdeq
    python benchmarks/gpu.py --pyg .venv-pyg/bin/python

It needs a checkout with the `test` extra, and the data sets in $TFMARKOV_DATA. Without --pyg, only tfmarkov
is timed. The models and the method are those of speed.py.
"""

import argparse
import os
import statistics
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import speed
from speed import GCN_SETTINGS, LARGE_GCN_SETTINGS, RGCN_SETTINGS, SCORES_SETTINGS, STATES_SETTINGS, Case

FULL_BATCH = {"fanout": 0, "batch_size": 0}  # a large graph would be sampled by default
LARGE_SETTINGS = FULL_BATCH | {"input_dropout": 0.0, "feature_scaling": "none"}

MODELS = {
    "GCN, Cora": ("cora", "gcn", GCN_SETTINGS),
    "GCN, 170,000 nodes": (170_000, "gcn", LARGE_GCN_SETTINGS | FULL_BATCH),
    "GCN, 1,000,000 nodes": (1_000_000, "gcn", LARGE_GCN_SETTINGS | FULL_BATCH),
    "R-GCN, AIFB": ("aifb", "rgcn", RGCN_SETTINGS),
    "R-GCN, MUTAG": ("mutag", "rgcn", RGCN_SETTINGS),
    "R-GCN, 1,000,000 nodes": (1_000_000, "rgcn", RGCN_SETTINGS | FULL_BATCH),
    "equilibrium on scores, Cora": ("cora", "scores", SCORES_SETTINGS),
    "equilibrium on states, Cora": ("cora", "states", STATES_SETTINGS),
    "equilibrium on states, 170,000 nodes": (170_000, "states", STATES_SETTINGS | LARGE_SETTINGS),
    "equilibrium on states, 1,000,000 nodes": (1_000_000, "states", STATES_SETTINGS | LARGE_SETTINGS),
}


def check_agreement() -> None:
    """Print how far the GPU's outputs and gradients are from the CPU's, and exit if that is too far."""
    # In its own process, because TensorFlow does not release the memory of a GPU.
    command = [sys.executable, "-m", "tests.models.gpu_agreement"]
    if status := subprocess.call(command, cwd=Path(__file__).parents[1]):
        sys.exit(status)


def benchmark_model(name: str, peer_interpreters: Mapping[str, str]) -> None:
    """Print the table row of `MODELS[name]`."""
    results = speed.run_case(Case(*MODELS[name], peers=["pyg"], titles={}), peer_interpreters, device="GPU")
    own_results = results["tfmarkov"]
    cells = [name, speed.format_durations(own_results["epoch"]), "", ""]
    if "pyg" in results:
        ratio = statistics.median(results["pyg"]["epoch"]) / statistics.median(own_results["epoch"])
        cells[2:] = speed.format_durations(results["pyg"]["epoch"]), f"{ratio:.1f}x"
    for measurement in ("tracing", "epoch_without_xla", "tracing_without_xla"):
        cells.append(speed.format_durations([statistics.median(own_results[measurement])]))
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--pyg", help="the Python interpreter of a venv with PyG and torchdeq")
    parser.add_argument("--only", default="", help='run only "agreement", or the models whose name has this')
    arguments = parser.parse_args()
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    if arguments.only in "agreement":
        check_agreement()
    if names := [name for name in MODELS if arguments.only in name]:
        print("| model | epoch, XLA | PyG | ratio | first epoch, XLA | epoch, no XLA | first epoch, no XLA |")
        print("| --- | --- | --- | --- | --- | --- | --- |", flush=True)
    for name in names:
        benchmark_model(name, {"pyg": arguments.pyg} if arguments.pyg else {})


if __name__ == "__main__":
    main()
