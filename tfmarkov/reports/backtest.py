"""The report's section on the test scores by period."""

import numpy as np

from tfmarkov.files import JSONObject
from tfmarkov.tasks import Task
from tfmarkov.tasks.report import Chart, Section, Series, Table


def make_backtest_sections(task: Task, metrics: JSONObject) -> list[Section]:
    """Return the section for the `backtest` of `metrics`, or none if it has none."""
    if not (periods := metrics.get("backtest")):
        return []
    metric = task.get_metric()
    baseline_name = task.baseline_names[metrics["verdict"]["strongest_baseline"]["name"]]
    rows = [
        [
            period["start"] if period["start"] == period["end"] else f"{period['start']} to {period['end']}",
            f"{period['examples']:,}",
            *(metric.format_score(period[key], metrics["test"]["mean"]) for key in ("model", "baseline")),
        ]
        for period in periods
    ]
    text = f"The test {metric.display_name} by period. The model is not trained again between periods."
    charts = None
    if len(periods) > 1:
        days = np.array([period["start"] for period in periods], "datetime64[us]")
        days = (days - days[0]) / np.timedelta64(1, "D")
        model, baseline = (
            np.array([period[key] for period in periods], float) * (100 if metric.is_percentage else 1)
            for key in ("model", "baseline")
        )
        series = [Series(days, model), Series(days, baseline, "reference")]
        title = f"model, and {baseline_name} (dotted)"
        charts = [Chart(title, f"days after {periods[0]['start']}", metric.display_name, series)]
    return [Section("Backtest", text, Table(["period", "examples", "model", baseline_name], rows), charts)]
