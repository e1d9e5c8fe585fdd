"""`report.html`: one file that needs no network."""

import base64
import math

import jinja2
import numpy as np
from matplotlib.figure import Figure

from tfmarkov.data import Graph
from tfmarkov.files import JSONObject
from tfmarkov.metrics import Metric
from tfmarkov.reports import plots, text
from tfmarkov.reports.backtest import make_backtest_sections
from tfmarkov.reports.figures import encode_figure, render_figure
from tfmarkov.settings import Settings
from tfmarkov.tasks.report import Table, TaskReport

MAX_PLOTTED_NODES = 5000


def render_report(
    graph: Graph,
    settings: Settings,
    metrics: JSONObject,
    history: dict[str, list[float]],
    task_report: TaskReport,
    embeddings: np.ndarray,
) -> str:
    """Return the HTML report of a job. `history` and `embeddings` are those of its first run."""
    task = settings.task
    plotted_graph = task_report.graph or graph
    nodes = plots.sample_plotted_nodes(plotted_graph, MAX_PLOTTED_NODES)
    trials = metrics.get("trials", [])
    search_figure = plots.plot_search(trials, settings.architecture.name, task.metric)
    embedding_figure = (
        plots.plot_embeddings(plotted_graph, nodes, embeddings[nodes]) if embeddings.shape[1] > 1 else None
    )
    environment = jinja2.Environment(loader=jinja2.PackageLoader("tfmarkov.reports", "."), autoescape=True)
    return environment.get_template("report.html").render(
        graph=graph,
        settings=settings.get_active_settings(),
        metric=task.get_metric(),
        num_runs=len(metrics["epochs"]),
        headline=text.format_headline(task, metrics),
        graph_verdict=text.format_graph_verdict(task, metrics),
        leaderboard=text.make_leaderboard(task, metrics),
        comparison=text.format_comparison(task, metrics),
        score_tables=text.make_score_tables(task, metrics),
        part_name=task_report.part_name,
        sections=[
            (section, None if section.figure is None else _to_data_uri(render_figure(section.figure)))
            for section in (*make_backtest_sections(task, metrics), *task_report.sections)
        ],
        curves_image=_to_data_uri(plots.plot_curves(history, metrics["epochs"][0])) if history else None,
        embedding_image=None if embedding_figure is None else _to_data_uri(embedding_figure),
        search_image=None if search_figure is None else _to_data_uri(search_figure),
        trial_table=_make_trial_table(trials, task.get_metric()) if trials else None,
    )


def _to_data_uri(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(encode_figure(figure, "svg")).decode()


def _make_trial_table(trials: list[JSONObject], metric: Metric) -> Table:
    def get_sort_key(trial: JSONObject) -> float:
        return -math.inf if trial["score"] is None else metric.get_sort_key(trial["score"])

    names = list(dict.fromkeys(name for trial in trials for name in trial["values"]))
    rows = [
        [
            str(trial["trial"]),
            "failed" if trial["error"] else metric.format_score(trial["score"]),
            *(str(trial["values"].get(name, "")) for name in names),
        ]
        for trial in sorted(trials, key=get_sort_key, reverse=True)
    ]
    return Table(["trial", "validation", *names], rows)
