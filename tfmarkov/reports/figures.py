"""Matplotlib helpers, and the rendering of the figures that tasks describe."""

import io
import warnings
from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tfmarkov.tasks.report import Chart, ConfusionMatrix

TICK_FORMAT = "{x:z,.10g}"  # no common factor or offset, which is easy to overlook
MAX_NAMED_CLASSES = 20  # more names would be unreadable


def make_figure(num_axes: int, width: float = 4.2, height: float = 3.1) -> tuple[Figure, list[Axes]]:
    """Return a figure with a row of `num_axes` axes, each `width` by `height` inches."""
    figure = Figure(figsize=(width * num_axes, height), dpi=110, layout="constrained")
    all_axes = list(figure.subplots(1, num_axes, squeeze=False)[0])
    for axes in all_axes:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, all_axes


def encode_figure(figure: Figure, image_format: str) -> bytes:
    """Return `figure` as a `"png"` or `"svg"` file."""
    buffer = io.BytesIO()
    # SVG text is left to the browser, which has fonts for every script.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tfmarkov"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(
            buffer, format=image_format, metadata={"Date": None} if image_format == "svg" else None
        )
    return buffer.getvalue()


def escape_label(name: str, max_length: int = 28) -> str:
    """Return the end of `name`, which distinguishes IRIs, escaped so that it is not parsed as mathtext."""
    name = "".join(character if character.isprintable() else " " for character in name)
    if len(name) > max_length:
        name = "…" + name[1 - max_length :]
    return name.replace("$", r"\$")


def render_figure(description: Sequence[Chart] | ConfusionMatrix) -> Figure:
    """Return the figure of a report `Section`."""
    if isinstance(description, ConfusionMatrix):
        return _plot_confusion_matrix(description)
    figure, all_axes = make_figure(len(description), width=5.2)
    for axes, chart in zip(all_axes, description, strict=True):
        for series in chart.series:
            if series.style == "scatter":
                axes.scatter(
                    series.x, series.y, s=series.marker_sizes, alpha=0.6, linewidths=0, rasterized=True
                )
            elif series.style == "reference":
                axes.plot(series.x, series.y, ":", color="0.4")
            else:
                axes.plot(series.x, series.y, linewidth=1)
        axes.set(title=chart.title, xlabel=chart.x_label, ylabel=chart.y_label)
        axes.locator_params(axis="x", nbins=5)  # labels such as 1,000,000 would overlap
        axes.xaxis.set_major_formatter(TICK_FORMAT)
        axes.yaxis.set_major_formatter(TICK_FORMAT)
    return figure


def _plot_confusion_matrix(matrix: ConfusionMatrix) -> Figure:
    figure, (axes,) = make_figure(1, 5.2, 4.6)
    shares = matrix.counts / np.maximum(matrix.counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(xlabel="predicted", ylabel="true")
    if len(matrix.class_names) <= MAX_NAMED_CLASSES:
        names = [escape_label(name, 20) for name in matrix.class_names]
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
        axes.set_yticks(range(len(names)), names)
        for row, column in np.argwhere(matrix.counts):
            color = "white" if shares[row, column] > 0.5 else "black"
            axes.text(
                column, row, matrix.counts[row, column], ha="center", va="center", color=color, fontsize=8
            )
    return figure
