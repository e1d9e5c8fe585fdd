"""The test scores of a job's runs, and their comparison with the baselines. Nothing here selects a model."""

from typing import cast

import numpy as np

from tfmarkov.data import Dataset, Split
from tfmarkov.files import JSONObject
from tfmarkov.metrics import summarize_scores
from tfmarkov.metrics.comparison import CONFIDENCE_LEVEL, PairedPredictions, estimate_gain
from tfmarkov.selection.backtest import compute_backtest
from tfmarkov.selection.ensemble.baselines import WITHOUT_GRAPH
from tfmarkov.selection.repeated_runs import RunResult
from tfmarkov.tasks import Task
from tfmarkov.tasks.node_task import NodeTask


class RunScorer:
    """Scores each run on its test examples. For a task on nodes, it also scores each split's baselines."""

    def __init__(self, task: Task, dataset: Dataset) -> None:
        self.task = task
        self.dataset = dataset
        self._baselines: dict[Split, dict[str, np.ndarray]] = {}
        self._runs: list[tuple[Split, np.ndarray]] = []

    def score_run(self, run: RunResult) -> dict[str, float]:
        """Return the test scores by metric, or none if the split has no test part."""
        test = self.dataset.examples.take_rows(run.split.test)
        model = run.fit.model
        if not len(test):
            return {}
        if not self.task.supports_ensembles:
            return self.task.compute_metrics(model, test)
        task = cast(NodeTask, self.task)
        predictions, values = model.head.predict_examples(test.inputs), model.head.get_values()
        self._runs.append((run.split, task.prepare_for_metric(predictions, values)))
        if run.split not in self._baselines:
            self._baselines[run.split] = run.predict_baselines(test.inputs)
        return task.compute_reported_scores(model.graph, test.targets, predictions, values)

    def compare_with_baselines(self) -> JSONObject:
        """Return the `baselines`, `verdict` and any `backtest` entries of `metrics.json`."""
        if not self._runs:
            omitted = "single_aggregate" if self.dataset.graph.relational is None else "label_propagation"
            return {
                "baselines": {key: summarize_scores([]) for key in self.task.baseline_names if key != omitted}
            }
        metric = self.task.get_metric()
        targets = {split: self.dataset.examples.targets[split.test] for split in self._baselines}
        keys = set.intersection(*map(set, self._baselines.values()))
        scores = {
            key: [
                metric.compute_score(targets[split], values[key]) for split, values in self._baselines.items()
            ]
            for key in (*self.task.baseline_names, WITHOUT_GRAPH)
            if key in keys
        }
        without_graph = scores.pop(WITHOUT_GRAPH)
        strongest = max(scores, key=lambda key: metric.get_sort_key(float(np.mean(scores[key]))))

        def compare_with(key: str) -> JSONObject:
            runs = [
                PairedPredictions(
                    targets[split], model, self._baselines[split][key], self._get_entities(split)
                )
                for split, model in self._runs
            ]
            return dict(estimate_gain(metric, runs))

        entries: JSONObject = {
            "baselines": {key: summarize_scores(values) for key, values in scores.items()},
            "verdict": {
                "level": CONFIDENCE_LEVEL,
                "strongest_baseline": {"name": strongest, **compare_with(strongest)},
                WITHOUT_GRAPH: {"test": summarize_scores(without_graph), **compare_with(WITHOUT_GRAPH)},
            },
        }
        if self.dataset.graph.label_gap is not None:
            split, predictions = self._runs[0]
            test = self.dataset.examples.take_rows(split.test)
            entries["backtest"] = compute_backtest(
                metric, test, predictions, self._baselines[split][strongest]
            )
        return entries

    def _get_entities(self, split: Split) -> np.ndarray | None:
        """Return the entity of each test example, if an entity can have several."""
        relational = self.dataset.graph.relational
        return None if relational is None else relational.rows[self.dataset.examples.inputs[split.test]]
