"""Plots of training curves, node embeddings, searches and depth sweeps."""

from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from tfmarkov.architectures import NETWORKS
from tfmarkov.data import Graph
from tfmarkov.files import JSONObject
from tfmarkov.metrics import METRICS
from tfmarkov.reports.figures import MAX_NAMED_CLASSES, TICK_FORMAT, escape_label, make_figure

CURVE_TITLES = {"task_loss": "task loss", "markov_loss": "Markov loss", "iterations": "solver iterations"}
SEARCH_AXES = ("gamma", "depth", "beta")
UNLABELED_COLOR = 0.85


def sample_plotted_nodes(graph: Graph, max_count: int) -> np.ndarray:
    """Return a seeded sample of at most `max_count` sorted nodes. Labeled nodes are preferred."""
    order = np.random.default_rng(0).permutation(graph.num_nodes)
    return np.sort(order[np.argsort(~np.isin(order, graph.labeled_nodes), kind="stable")][:max_count])


def plot_curves(history: dict[str, list[float]], best_epoch: int) -> Figure:
    """Plot the metric, the losses and the solver's iterations by epoch."""
    names = [name for name in (*METRICS, *CURVE_TITLES) if name in history or f"val_{name}" in history]
    figure, all_axes = make_figure(len(names), 10.5 / max(len(names), 3))
    titles = CURVE_TITLES | {name: metric.display_name for name, metric in METRICS.items()}
    lines = {}
    for axes, name in zip(all_axes, names, strict=True):
        for key, label, color in ((name, "training", "C0"), (f"val_{name}", "validation", "C1")):
            if key in history:
                epochs = np.arange(len(history[key])) + 1
                (lines[label],) = axes.plot(epochs, history[key], color=color, linewidth=1)
        selected_line = axes.axvline(best_epoch, color="0.4", linestyle=":")
        axes.set(xlabel="epoch", title=titles[name])
        axes.locator_params(axis="x", integer=True)
    lines["selected epoch"] = selected_line
    figure.legend(lines.values(), lines.keys(), loc="outside lower center", ncols=len(lines), frameon=False)
    return figure


def plot_embeddings(graph: Graph, nodes: np.ndarray, embeddings: np.ndarray) -> Figure:
    """Plot the first two principal components of the `embeddings` of `nodes`, colored by their labels."""
    # Hubs have much longer embeddings than other nodes, and would determine the scale.
    norms = np.linalg.norm(embeddings, axis=1, keepdims=True)
    embeddings = embeddings / np.maximum(norms, max(np.quantile(norms, 0.75), 1e-30))
    centered = embeddings - embeddings.mean(axis=0)
    x, y = (centered @ np.linalg.eigh(centered.T @ centered)[1][:, :-3:-1]).T

    figure, (axes,) = make_figure(1, 5.2, 4.6)
    axes.set_axis_off()
    style: JSONObject = {"s": np.clip(8000 / len(nodes), 5, 40), "linewidths": 0, "rasterized": True}
    is_labeled = np.isin(nodes, graph.labeled_nodes)
    axes.scatter(x[~is_labeled], y[~is_labeled], color=str(UNLABELED_COLOR), **style)
    if not is_labeled.any():
        return figure
    labels = graph.get_labels()[nodes[is_labeled]]
    if graph.numeric_labels:
        figure.colorbar(
            axes.scatter(x[is_labeled], y[is_labeled], c=labels, **style),
            label="target",
            shrink=0.7,
            format=TICK_FORMAT,
        )
        return figure
    names = graph.classes
    palette = np.array(mpl.color_sequences["tab10" if len(names) <= 10 else "tab20"])
    if graph.multi_label:  # colored by its first class
        colors = np.where(
            labels.any(axis=1, keepdims=True), palette[labels.argmax(axis=1) % len(palette)], UNLABELED_COLOR
        )
    else:
        colors = palette[labels % len(palette)]
    axes.scatter(x[is_labeled], y[is_labeled], c=colors, **style)
    if len(names) <= MAX_NAMED_CLASSES:
        handles = [axes.plot([], [], "o", color=color)[0] for color in palette[: len(names)]]
        num_columns = 2 if max(map(len, names)) > 12 else 4
        figure.legend(
            handles,
            map(escape_label, names),
            loc="outside lower center",
            ncols=num_columns,
            frameon=False,
            fontsize=8,
        )
    return figure


def plot_search(trials: Sequence[JSONObject], default_architecture: str, metric_name: str) -> Figure | None:
    """Plot the validation score against those of `SEARCH_AXES` that were searched, or return `None`."""
    scored = [trial for trial in trials if trial["score"] is not None]
    names = [name for name in SEARCH_AXES if any(name in trial["values"] for trial in scored)]
    if not names:
        return None
    figure, all_axes = make_figure(len(names), 3.5)
    for axes, name in zip(all_axes, names, strict=True):
        for architecture in NETWORKS:
            points = [
                (trial["values"][name], trial["score"])
                for trial in scored
                if name in trial["values"]
                and trial["values"].get("markov", default_architecture) == architecture
            ]
            if points:
                label = NETWORKS[architecture].display_name
                values, scores = zip(*points, strict=True)
                axes.scatter(values, scores, color=_get_color(architecture), label=label, s=18)
        axes.set(xlabel=name, ylabel=f"validation {METRICS[metric_name].display_name}")
        axes.legend(fontsize=8)  # without its frame, a marker in it looks like a trial
    return figure


def plot_depth_sweep(result: JSONObject) -> Figure:
    """Plot the test score of each architecture against the depth."""
    figure, (axes,) = make_figure(1, 6.4, 3.6)
    for architecture, scores in result["models"].items():
        rows = sorted(
            (int(depth), summary["mean"], summary["std"])
            for depth, summary in scores.items()
            if summary["runs"]
        )
        depths, means, deviations = np.reshape(rows, (-1, 3)).T
        color = _get_color(architecture)
        label = NETWORKS[architecture].display_name
        axes.errorbar(
            depths, means, deviations, marker="o", markersize=4, capsize=2, color=color, label=label
        )
    if result.get("solved", {}).get("runs"):  # the solved architecture is the last one
        axes.axhline(
            result["solved"]["mean"], color=color, linestyle="--", linewidth=1, label=f"{label}, solved"
        )
    axes.set_xscale("symlog", base=2, linthresh=1)  # a log scale has no position for depth 0
    axes.set(xlabel="depth", ylabel=f"test {METRICS[result['metric']].display_name}")
    axes.set_xticks([int(depth) for depth in result["depths"]], list(result["depths"]))
    axes.minorticks_off()
    axes.legend(frameon=False)
    return figure


def _get_color(architecture: str) -> str:
    return f"C{list(NETWORKS).index(architecture)}"
