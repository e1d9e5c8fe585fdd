"""Reproduces tables 1 to 4 and figures 6 and 7 of Petkov (2020), with that thesis's protocol.

python train/thesis.py [--runs 10] [--out saved_models/thesis]
"""

import argparse
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

import tfmarkov

# The thesis uses no dropout and no validation set. It gives no weight for L2, so this is Kipf and Welling's.
COMMON_SETTINGS = {"width": 16, "dropout": 0.0, "input_dropout": 0.0, "l2": 5e-4, "learning_rate": 0.01}
GCN_SETTINGS = COMMON_SETTINGS | {"epochs": 200, "feature_scaling": "sum"}
RGCN_SETTINGS = COMMON_SETTINGS | {"epochs": 50, "identity": "nodes", "degree_inputs": False}
BETA = 0.85

CITATION_GRAPHS = ("citeseer", "cora")
KNOWLEDGE_GRAPHS = ("aifb", "mutag")
GCN_GAMMAS = (0.99, 0.95, 0.85, 0.5, 0.3)
RGCN_GAMMAS = (0.75, 0.5, 0.1, 0.01, 0.001, 0.0)

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--runs", type=int, default=10, help="number of seeds per table cell")
parser.add_argument("--epochs", type=int, help="number of epochs; by default, that of the protocol")
parser.add_argument("--out", type=Path, default=Path("saved_models/thesis"), help="output directory")
arguments = parser.parse_args()

load_graph = functools.cache(tfmarkov.load)


class RunResult(NamedTuple):
    """The test accuracy of one run, and its training logs by epoch."""

    test_accuracy: float
    history: dict[str, list[float]]


@functools.cache
def train_models(data_name: str, **overrides: object) -> list[RunResult]:
    """Train a model with each seed, with the protocol's settings and `overrides`."""
    graph = load_graph(data_name)
    settings = (GCN_SETTINGS if data_name in CITATION_GRAPHS else RGCN_SETTINGS) | overrides
    train_nodes = graph.split.train
    if graph.split.borrowed:  # the validation nodes belong to the published training set
        train_nodes = np.concatenate([train_nodes, graph.split.validation])
    epochs = arguments.epochs or settings["epochs"]
    model = tfmarkov.NodeClassifier(graph, **settings)
    model.compile()
    results = []
    for seed in range(arguments.runs):
        model.reinitialize(model.settings.replace(seed=seed))  # unlike a new model, it needs no new trace
        history = model.fit(*graph.examples(train_nodes), epochs=epochs, verbose=0).history
        _, test_accuracy = model.evaluate(*graph.test, verbose=0)
        results.append(RunResult(test_accuracy, history))
    return results


def train_with_markov_loss(data_name: str, gamma: float, depth: int = 3) -> list[RunResult]:
    """Return the runs of the network with the Markov loss."""
    return train_models(data_name, markov="loss", beta=BETA, gamma=gamma, depth=depth)


def train_published_chain(data_name: str, depth: int = 1, floor: float = 0.1) -> list[RunResult]:
    """Return the runs of the Markov chain in its published form."""
    return train_models(data_name, markov="chain", published=True, beta=BETA, depth=depth, floor=floor)


def format_accuracy(results: Sequence[RunResult]) -> str:
    """Return the mean and the standard deviation of the test accuracy, in percent."""
    accuracies = [100 * result.test_accuracy for result in results]
    return f"{np.mean(accuracies):.1f} ± {np.std(accuracies):.1f}"


def format_table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Return a Markdown heading and table."""
    separator = ["---"] * len(header)
    lines = [f"| {' | '.join(map(str, cells))} |\n" for cells in (header, separator, *rows)]
    return f"## {title}\n\n" + "".join(lines)


def make_markov_loss_table(data_names: Sequence[str], depths: Sequence[int], gammas: Sequence[float]) -> str:
    """Return table 1, which compares plain networks of `depths` with the Markov loss at `gammas`."""
    rows = []
    for depth in depths:
        cells = [format_accuracy(train_models(name, markov="none", depth=depth)) for name in data_names]
        rows.append([f"{depth} layers", *cells])
    for gamma in gammas:
        cells = [format_accuracy(train_with_markov_loss(name, gamma)) for name in data_names]
        rows.append([f"gamma {gamma}", *cells])
    return format_table("Table 1: the Markov loss", ["", *data_names], rows)


def make_depth_table() -> str:
    """Return table 2, which varies the depth of the Markov loss."""
    gammas = dict.fromkeys(CITATION_GRAPHS, 0.95) | dict.fromkeys(KNOWLEDGE_GRAPHS, 0.1)
    rows = []
    for depth in (3, 4, 5, 6, 8, 10):
        cells = [
            format_accuracy(train_with_markov_loss(name, gamma, depth)) for name, gamma in gammas.items()
        ]
        rows.append([depth, *cells])
    return format_table("Table 2: the Markov loss's depth", ["depth", *gammas], rows)


def make_floor_table() -> str:
    """Return table 3, which varies the `floor` of the published chain's activation."""
    rows = []
    for floor in (0.0, 0.05, 0.1, 0.15, 0.2, 0.3):
        cells = [format_accuracy(train_published_chain(name, floor=floor)) for name in KNOWLEDGE_GRAPHS]
        rows.append([floor, *cells])
    return format_table("Table 3: PositiveReLU's floor", ["floor", *KNOWLEDGE_GRAPHS], rows)


def make_chain_table() -> str:
    """Return table 4, which compares the published chain with an R-GCN whose hidden layers share a kernel."""
    header = ["hidden layers"]
    for name in KNOWLEDGE_GRAPHS:
        header += [f"{name}, plain", f"{name}, chain"]
    rows = []
    for depth in (1, 2, 3, 4, 5, 7, 10):
        row = [depth]
        for name in KNOWLEDGE_GRAPHS:
            row.append(
                format_accuracy(train_models(name, markov="none", depth=depth + 1, share_weights=True))
            )
            row.append(format_accuracy(train_published_chain(name, depth)))
        rows.append(row)
    table = format_table("Table 4: the published chain", header, rows)
    return f"{table}\nOn Cora it scores {format_accuracy(train_published_chain('cora'))}.\n"


def plot_training_curves(data_name: str, gammas: Sequence[float], log_names: Sequence[str]) -> Figure:
    """Plot each of `log_names` by epoch, averaged over the runs, with a line for each of `gammas`."""
    figure = Figure(figsize=(5 * len(log_names), 3.1), dpi=110, layout="constrained")
    for column, log_name in enumerate(log_names, start=1):
        axes = figure.add_subplot(1, len(log_names), column)
        axes.spines[["top", "right"]].set_visible(False)
        for gamma in gammas:
            results = train_with_markov_loss(data_name, gamma)
            means = np.mean([result.history[log_name] for result in results], axis=0)
            axes.plot(np.arange(len(means)) + 1, means, label=f"gamma {gamma}", linewidth=1)
        axes.set(xlabel="epoch", title=f"{data_name}: training {log_name.replace('_', ' ')}")
    figure.axes[0].legend(frameon=False)
    return figure


arguments.out.mkdir(parents=True, exist_ok=True)
tables = []
for make_table in (
    functools.partial(make_markov_loss_table, CITATION_GRAPHS, (2, 3), GCN_GAMMAS),
    functools.partial(make_markov_loss_table, KNOWLEDGE_GRAPHS, (2,), RGCN_GAMMAS),
    make_depth_table,
    make_floor_table,
    make_chain_table,
):
    tables.append(make_table())
    print(tables[-1], flush=True)
(arguments.out / "tables.md").write_text("\n".join(tables), encoding="utf-8")
plot_training_curves("cora", GCN_GAMMAS, ["markov_loss", "accuracy"]).savefig(arguments.out / "figure6.png")
plot_training_curves("mutag", RGCN_GAMMAS, ["markov_loss"]).savefig(arguments.out / "figure7.png")
