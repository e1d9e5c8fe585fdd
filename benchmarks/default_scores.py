"""Score the default of `tfmarkov train` on the data sets in docs/results.md, and print that table's rows.

The tables are read from `$TFMARKOV_DATA`, which has a directory for each.
"""

import argparse
import os
from pathlib import Path

import tfmarkov
from tfmarkov.reports.text import format_summary

NAMED_DATASETS = ("cora", "citeseer", "aifb", "mutag", "minesweeper", "chameleon_filtered", "texas")
TABLE_TARGETS = {
    "cora_text": ("topic",),
    "listings": ("band", "log_price", "luxury"),
    "county": ("income", "education", "unemployment", "election"),
    "f1": ("driver-dnf", "driver-top3", "driver-position"),
}
CASES = (
    *NAMED_DATASETS,
    *(f"{name}:{target}" for name, targets in TABLE_TARGETS.items() for target in targets),
)
# Those of the published references. The others are defaults.
METRICS = {"listings:luxury": "log_loss", "f1:driver-position": "mae"}
BASELINES = ("features_alone", "boosted_trees", "label_propagation", "single_aggregate")


def load_case(case: str) -> tfmarkov.Graph:
    """Return a named data set or, for NAME:COLUMN, the tables in NAME with the labels in COLUMN."""
    name, _, target = case.partition(":")
    if not target:
        return tfmarkov.load(name)
    directory = Path(os.environ["TFMARKOV_DATA"], name)
    if (directory / "tasks").is_dir():  # a database, with label tables for each task
        return tfmarkov.load(directory, labels=directory / "tasks" / target)
    labels = directory / "labels.csv"
    return tfmarkov.load(
        directory / "edges.csv",
        features=directory / "nodes.csv",
        labels=labels if labels.exists() else None,
        label_column=target,
    )


def print_scores() -> None:
    """Parse the command line, and print one Markdown row for each case."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--refit", action=argparse.BooleanOptionalAction)
    arguments = parser.parse_args()
    print(
        "| data | metric | runs | test | validation | ridge | trees | label propagation | single aggregate "
        "| seconds per run |"
    )
    for case in arguments.cases:
        result = tfmarkov.train(
            load_case(case), runs=arguments.runs, metric=METRICS.get(case), refit=arguments.refit
        )
        metrics, metric = result.metrics, result.model.settings.task.get_metric()
        cells = [
            case,
            metric.display_name,
            str(arguments.runs),
            format_summary(metric, metrics["test"]),
            metric.format_score(metrics["validation"]["mean"]),
            *(metric.format_score(metrics["baselines"].get(key, {}).get("mean")) for key in BASELINES),
            f"{metrics['seconds'] / arguments.runs:.0f}",
        ]
        if "interval" in metrics:
            cells.append(f"coverage {metrics['interval']['coverage']:.1%}")
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    print_scores()
