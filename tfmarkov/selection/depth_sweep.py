"""The depth experiment of Petkov (2020), on any graph."""

from collections.abc import Sequence

from tfmarkov.config import SettingValues
from tfmarkov.data import Graph
from tfmarkov.errors import DivergedError, InputError
from tfmarkov.files import JSONObject
from tfmarkov.metrics import ScoreSummary, summarize_scores
from tfmarkov.ops.devices import get_device_name
from tfmarkov.selection.candidates import list_depth_candidates, warn_about_ignored
from tfmarkov.selection.repeated_runs import iterate_runs
from tfmarkov.selection.validation import select_candidate
from tfmarkov.settings import Settings, resolve_settings
from tfmarkov.training.trainer import Trainer


def run_depth_sweep(graph: Graph, depths: Sequence[int], overrides: SettingValues) -> JSONObject:
    """Return the test scores of each architecture at each depth. See `tfmarkov.sweep_depths`."""
    task = resolve_settings(graph, overrides).task
    dataset = task.make_dataset(task.prepare_graph(graph))
    candidates = list_depth_candidates(dataset.graph, depths, overrides | {"task": task.name})
    if not len(dataset.get_split().test):
        raise InputError("The depth sweep needs a split with test examples.")
    warn_about_ignored([settings for variants in candidates.values() for settings in variants])

    trainer = Trainer(dataset, cache_capacity=2)
    result: JSONObject = {"metric": task.metric, "device": get_device_name(), "depths": {}, "models": {}}
    for name, variants in candidates.items():
        settings = select_candidate(trainer, variants)
        scores = {str(depth): _score_runs(trainer, settings.replace(depth=depth)) for depth in depths}
        result["depths"] = result["models"][name] = scores
        if settings.architecture.depth is None:
            result["solved"] = _score_runs(trainer, settings)
    return result


def _score_runs(trainer: Trainer, settings: Settings) -> ScoreSummary:
    examples = trainer.dataset.examples
    try:
        return summarize_scores(
            [
                settings.task.compute_metrics(run.fit.model, examples.take_rows(run.split.test))[
                    settings.task.metric
                ]
                for run in iterate_runs(trainer, settings)
                if len(run.split.test)
            ]
        )
    except DivergedError:
        return summarize_scores([])
