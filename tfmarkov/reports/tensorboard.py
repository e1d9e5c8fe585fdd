"""A trained model in TensorBoard: images, the embedding projector, and the trials of a search."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib as mpl
import numpy as np
import tensorflow as tf
from tensorboard.plugins import projector
from tensorboard.plugins.hparams import summary_v2 as hparams  # its `api` module would import `tf.keras`

from tfmarkov.data import Graph
from tfmarkov.files import JSONObject
from tfmarkov.models import GraphModel
from tfmarkov.reports.figures import encode_figure, render_figure
from tfmarkov.reports.plots import sample_plotted_nodes
from tfmarkov.tasks.report import TaskReport

MAX_PROJECTED_NODES = 10_000
MAX_PLOTTED_RELATIONS = 8
HEATMAP_PIXELS = 256


def write_model_summary(
    log_directory: Path, model: GraphModel, task_report: TaskReport, embeddings: np.ndarray
) -> None:
    """Write the task's first figure, the transition matrices and the node embeddings."""
    directory = log_directory / "model"
    writer = tf.summary.create_file_writer(str(directory))
    with writer.as_default(step=0):
        for section in task_report.sections:
            if section.figure is not None:
                image = tf.io.decode_png(encode_figure(render_figure(section.figure), "png"))
                tf.summary.image(
                    f"{section.title.lower().replace(' ', '_')}/{task_report.part_name}", image[None]
                )
                break
        for number, matrices in enumerate(model.encoder.compute_transition_matrices(), 1):
            heatmaps = _render_heatmaps(matrices.numpy())
            tf.summary.image(f"transition_matrix/{number}", heatmaps, max_outputs=MAX_PLOTTED_RELATIONS)
    writer.close()
    _write_projector(directory, task_report.graph or model.graph, task_report.node_annotations, embeddings)


def write_trials(log_directory: Path, trials: Sequence[JSONObject], metric_name: str) -> None:
    """Write the settings and the score of each successful trial, for the HParams tab."""
    for trial in trials:
        if trial["score"] is not None:
            name = f"{trial['trial']:03}"
            writer = tf.summary.create_file_writer(str(log_directory / "trials" / name))
            with writer.as_default(step=0):
                hparams.hparams(trial["values"], trial_id=f"{log_directory.name}-{name}")
                tf.summary.scalar(f"val_{metric_name}", trial["score"])
            writer.close()


def _render_heatmaps(matrices: np.ndarray) -> np.ndarray:
    """Return RGBA images, red for positive entries. A square-root scale keeps off-diagonal ones visible."""
    matrices = matrices.reshape(-1, *matrices.shape[-2:])[:MAX_PLOTTED_RELATIONS]
    scaled = np.sign(matrices) * np.sqrt(np.abs(matrices) / max(np.abs(matrices).max(), 1e-30))
    zoom = max(HEATMAP_PIXELS // matrices.shape[-1], 1)
    return mpl.colormaps["RdBu_r"]((scaled + 1) / 2, bytes=True).repeat(zoom, axis=1).repeat(zoom, axis=2)


def _write_projector(
    directory: Path, graph: Graph, annotations: dict[str, np.ndarray], embeddings: np.ndarray
) -> None:
    nodes = sample_plotted_nodes(graph, MAX_PROJECTED_NODES)
    np.savetxt(directory / "vectors.tsv", embeddings[nodes], "%.4g", "\t")
    columns = {name: column[nodes] for name, column in ({"id": graph.ids} | annotations).items()}
    rows = list(zip(*columns.values(), strict=True))
    if len(columns) > 1:  # the projector expects no header above a single column
        rows.insert(0, tuple(columns))
    # The format has no quoting, so whitespace inside a name becomes single spaces.
    lines = ("\t".join(" ".join(cell.split()) or "-" for cell in row) for row in rows)
    (directory / "metadata.tsv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    config = projector.ProjectorConfig()
    config.embeddings.add(tensor_name="nodes", tensor_path="vectors.tsv", metadata_path="metadata.tsv")
    projector.visualize_embeddings(str(directory), config)
