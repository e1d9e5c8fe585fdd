"""The results of a job as text, for the terminal and the HTML report."""

from tfmarkov.files import JSONObject
from tfmarkov.metrics import METRICS, Metric, ScoreSummary
from tfmarkov.tasks import Task
from tfmarkov.tasks.report import Table


def format_summary(metric: Metric, summary: ScoreSummary, reference: float | None = None) -> str:
    """Return the mean score, with the standard deviation if there are several runs."""
    mean, std = (
        metric.format_score(score, reference or summary["mean"])
        for score in (summary["mean"], summary["std"])
    )
    return f"{mean} ± {std}" if len(summary["runs"]) > 1 else mean


def format_headline(task: Task, metrics: JSONObject) -> str:
    """Return a sentence that compares the test score with that of the strongest baseline."""
    metric = task.get_metric()
    test = metrics["test"]
    suffix = " Training was interrupted." if metrics["interrupted"] else ""
    if not test["runs"]:
        validation = format_summary(metric, metrics["validation"])
        return f"The split has no test part. Validation {metric.display_name}: {validation}.{suffix}"
    runs = f"over {len(test['runs'])} runs" if len(test["runs"]) > 1 else "in one run"
    baselines = metrics["baselines"]
    key = max(baselines, key=lambda key: metric.get_sort_key(baselines[key]["mean"]))
    headline = (
        f"Test {metric.display_name} {format_summary(metric, test)} {runs}, against "
        f"{metric.format_score(baselines[key]['mean'], test['mean'])} "
        f"for the strongest baseline, {task.baseline_names[key]}"
    )
    if "verdict" not in metrics:
        return f"{headline}.{suffix}"
    gain = metrics["verdict"]["strongest_baseline"]
    outcome = "better" if gain["lower"] > 0 else "worse" if gain["upper"] < 0 else "no significant difference"
    return f"{headline}: {outcome} ({_format_gain(metric, metrics, gain)}).{suffix}"


def format_graph_verdict(task: Task, metrics: JSONObject) -> str:
    """Return a sentence that says whether the edges improved the test score, or none if it is unknown."""
    if "verdict" not in metrics:
        return ""
    metric = task.get_metric()
    gain = metrics["verdict"]["without_graph"]
    outcome = (
        "helped" if gain["lower"] > 0 else "did not help" + (" significantly" if gain["gain"] > 0 else "")
    )
    score = metric.format_score(gain["test"]["mean"], metrics["test"]["mean"])
    return f"The graph {outcome}: a model without it scores {score} ({_format_gain(metric, metrics, gain)})."


def _format_gain(metric: Metric, metrics: JSONObject, gain: JSONObject) -> str:
    mean, lower, upper = (
        metric.format_score(gain[key], metrics["test"]["mean"]) for key in ("gain", "lower", "upper")
    )
    return f"gain {mean}, {metrics['verdict']['level']:.0%} interval {lower} to {upper}"


def make_leaderboard(task: Task, metrics: JSONObject, only_members: bool = False) -> list[Table]:
    """Return the table of the first run's candidates, or no table if there was only one."""
    metric = task.get_metric()
    rows = [
        [
            entry["name"] + (" (dropped)" if entry["dropped"] else ""),
            metric.format_score(entry["validation"], metrics["validation"]["mean"]),
            f"{entry['weight']:.2f}",
            f"{entry['seconds']:.1f}",
        ]
        for entry in metrics["candidates"]
        if entry["weight"] >= 0.005 or not only_members
    ]
    title = f"{len(rows)} of {len(metrics['candidates'])} candidates" if only_members else "candidate"
    return [Table([title, "validation", "weight", "seconds"], rows)] if len(metrics["candidates"]) > 1 else []


def format_comparison(task: Task, metrics: JSONObject) -> str:
    """Return the comparison with the previous model, or an empty string if there is none."""
    previous = metrics.get("previous", {})
    sentences = []
    if "old" in previous:
        old, new = (task.get_metric().format_score(previous[key], previous["new"]) for key in ("old", "new"))
        sentences.append(f"On the same test set, the old model scores {old} and the new one {new}.")
    if "changed" in previous:
        sentences.append(
            f"{previous['changed']} of the {previous['shared_nodes']} shared nodes changed prediction."
        )
    return " ".join(sentences)


def make_score_tables(task: Task, metrics: JSONObject) -> list[Table]:
    """Return the table of the model's and the baselines' scores, and that of any other test metrics."""
    metric = task.get_metric()
    reference = metrics["test"]["mean"]
    rows = [
        [f"model, {part}", format_summary(metric, metrics[part], reference)]
        for part in ("validation", "test")
    ]
    rows += [
        [f"{task.baseline_names[key]}, test", format_summary(metric, summary, reference)]
        for key, summary in metrics["baselines"].items()
    ]
    tables = [Table(["", metric.display_name], rows)]
    if others := metrics.get("other_test_scores"):
        rows = [
            [METRICS[name].display_name, format_summary(METRICS[name], summary)]
            for name, summary in others.items()
        ]
        tables.append(Table(["other metrics", "test"], rows))
    return tables


def format_table(table: Table) -> str:
    """Return `table` with aligned columns."""
    rows = [table.header, *table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligners = [str.ljust if index < table.num_text_columns else str.rjust for index in range(len(widths))]
    return "\n".join(
        "  ".join(align(cell, width) for align, cell, width in zip(aligners, row, widths, strict=True))
        for row in rows
    )


def format_run(task: Task, metrics: JSONObject) -> str:
    """Return what `tfmarkov train` and `tfmarkov tune` print."""
    tables = [
        *make_score_tables(task, metrics),
        *make_leaderboard(task, metrics, only_members=True),
        *task.format_details(metrics),
    ]
    paragraphs = [
        format_headline(task, metrics),
        format_graph_verdict(task, metrics),
        format_comparison(task, metrics),
        *map(format_table, tables),
    ]
    if "trials" in metrics:
        winner = metrics["trials"][metrics["winner"] - 1]
        values = ", ".join(f"{name} = {value}" for name, value in winner["values"].items())
        paragraphs.append(f"Trial {winner['trial']} of {len(metrics['trials'])} won: {values}")
        if len(metrics["candidates"]) > 1:
            paragraphs.append(
                f"Trials {', '.join(map(str, metrics['finalists']))} were candidates of the ensemble."
            )
    return "\n\n".join(filter(None, paragraphs))


def format_depth_sweep(result: JSONObject) -> str:
    """Return what `tfmarkov depth` prints."""
    metric = METRICS[result["metric"]]
    models = result["models"]

    def format_cell(summary: ScoreSummary) -> str:
        return format_summary(metric, summary) if summary["runs"] else "diverged"

    rows = [
        [depth, *(format_cell(scores[depth]) for scores in models.values())] for depth in result["depths"]
    ]
    if "solved" in result:
        rows.append(["solved", *[""] * (len(models) - 1), format_cell(result["solved"])])
    return f"Test {metric.display_name}\n{format_table(Table(['depth', *models], rows))}"
