"""Scores the result of a search and the default, each with seeds that the search did not use.

python benchmarks/tuning.py CASE [TRIALS]
"""

import argparse

from default_scores import CASES, load_case

import tfmarkov
from tfmarkov.reports.text import format_summary

EVALUATION_SETTINGS = {"seed": 1000, "runs": 3}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("case", choices=CASES)
    parser.add_argument("trials", nargs="?", type=int, default=30, help="number of trials")
    arguments = parser.parse_args()
    graph = load_case(arguments.case)
    search = tfmarkov.tune(graph, trials=arguments.trials)
    weights = {
        item["name"]: round(item["weight"], 2) for item in search.metrics["candidates"] if item["weight"]
    }
    print(f"{arguments.case}: {search.metrics['search_seconds']:.0f} s, weights {weights}")

    # The search used only the first split, whose validation nodes can be test nodes of the other splits.
    if not graph.split.borrowed:
        graph = graph.replace(splits=graph.splits[:1])
    tuned_settings = search.model.settings
    metric = tuned_settings.task.get_metric()
    for name, settings in {"default": {}, "tuned": tuned_settings.get_active_settings()}.items():
        metrics = tfmarkov.train(graph, **(settings | EVALUATION_SETTINGS)).metrics
        validation = format_summary(metric, metrics["validation"])
        test = format_summary(metric, metrics["test"])
        print(f"{name}: validation {validation}, test {test}", flush=True)


if __name__ == "__main__":
    main()
