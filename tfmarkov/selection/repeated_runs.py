"""Repeated runs of one configuration, each with its own seed and split."""

import functools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import keras
import numpy as np

from tfmarkov.data import Split
from tfmarkov.files import JSONObject
from tfmarkov.selection.ensemble.baselines import fit_baselines, predict_baselines
from tfmarkov.selection.ensemble.fitting import fit_ensemble
from tfmarkov.selection.ensemble.table import LabeledTable
from tfmarkov.selection.ensemble.time_folds import make_folds
from tfmarkov.settings import Settings
from tfmarkov.training.callbacks import ProgressBar
from tfmarkov.training.trainer import FitResult, Trainer

FIT_TIME_SHARE = 0.85  # of a run's time until the deadline; the rest is for the baselines and for scoring


class RunResult(NamedTuple):
    """One run.

    Attributes:
        fit: The trained model.
        split: The run's split.
        leaderboard: The `candidates` entry of `metrics.json`.
        predict_baselines: For a task on nodes, maps nodes to the baselines' predictions by key.
    """

    fit: FitResult
    split: Split
    leaderboard: list[JSONObject]
    predict_baselines: Callable[[np.ndarray], dict[str, np.ndarray]]


def iterate_runs(
    trainer: Trainer, settings: Settings, first_run_callbacks: Sequence[keras.callbacks.Callback] = ()
) -> Iterator[RunResult]:
    """Yield each of `settings.training.runs` runs. They share the time until the deadline equally.

    Each run may overwrite the previous run's model. After an interrupt, an unfinished run is yielded only if
    it is the first. No run but the first starts after the deadline.
    """
    num_runs = settings.training.runs
    for run_index in range(num_runs):
        split = trainer.dataset.get_split(run_index)
        run_settings = settings.replace(seed=settings.training.seed + run_index)
        callbacks = [] if run_index else list(first_run_callbacks)
        with trainer.deadline.limit_to(1 / (num_runs - run_index)):
            with trainer.deadline.limit_to(FIT_TIME_SHARE):
                if settings.architecture.is_ensemble:
                    fit, leaderboard, predict = fit_ensemble(trainer, run_settings, split, callbacks)
                    result = RunResult(fit, split, leaderboard, predict)
                else:
                    progress_bar = ProgressBar(f"run {run_index + 1}/{num_runs}", settings.task.metric)
                    result = _fit_network(trainer, run_settings, split, [progress_bar, *callbacks])
            if run_index == 0 or not trainer.interrupted.is_set():
                yield result
        if trainer.should_stop():
            return


def _fit_network(
    trainer: Trainer, settings: Settings, split: Split, callbacks: Sequence[keras.callbacks.Callback]
) -> RunResult:
    start_time = time.perf_counter()
    fit = trainer.fit_model(settings, split, callbacks)
    entry = {
        "name": settings.architecture.display_name,
        "validation": fit.validation_score,
        "weight": 1.0,
        "seconds": time.perf_counter() - start_time,
        "dropped": False,
    }
    return RunResult(fit, split, [entry], functools.partial(_predict_baselines, trainer, settings, split))


def _predict_baselines(
    trainer: Trainer, settings: Settings, split: Split, nodes: np.ndarray
) -> dict[str, np.ndarray]:
    folds = make_folds(trainer.dataset, settings, split, settings.task.should_refit(split))
    table = LabeledTable(folds, trainer.deadline.remaining_seconds)
    has_two_labels = len(split.train) + len(split.validation) > 1  # one to fit, and one to validate
    return predict_baselines(
        table, fit_baselines(table, trainer.should_stop) if has_two_labels else {}, nodes
    )
