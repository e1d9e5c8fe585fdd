"""A job's final runs: training, scoring, and writing the run directory."""

import contextlib
import errno
import os
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import tensorflow as tf
import tomli_w

from tfmarkov.errors import TfmarkovWarning
from tfmarkov.files import JSONObject, translate_write_errors, write_json
from tfmarkov.metrics import summarize_scores
from tfmarkov.models import GraphModel
from tfmarkov.ops.devices import get_device_name
from tfmarkov.runs import records
from tfmarkov.runs.output_directory import OutputDirectory
from tfmarkov.runs.staging import StagedRun, stage_run
from tfmarkov.selection.repeated_runs import iterate_runs
from tfmarkov.selection.verdict import RunScorer
from tfmarkov.settings import Settings
from tfmarkov.tasks.report import TaskReport
from tfmarkov.training.callbacks import TensorBoardLogger, restore_weights, snapshot_weights
from tfmarkov.training.trainer import FitResult, Trainer


@dataclass(frozen=True)
class Result:
    """The result of `tfmarkov.train` or `tfmarkov.tune`.

    Attributes:
        model: The first run's model.
        metrics: The content of `metrics.json`.
        out: The directory that holds the run, or `None`.
    """

    model: GraphModel
    metrics: JSONObject
    out: Path | None = None


def train_and_save(
    trainer: Trainer,
    settings: Settings,
    output: OutputDirectory | None,
    previous: GraphModel | None = None,
    search_metrics: JSONObject | None = None,
) -> Result:
    """Train and score `settings.training.runs` models, and write the first to `output`.

    Args:
        trainer: The trainer, whose cached models and checkpoints are used.
        settings: The settings of the first run.
        output: The output directory, or `None` to write nothing.
        previous: An earlier model to compare with.
        search_metrics: Entries of `metrics.json` that describe the search which selected `settings`.
    """
    start_time = time.perf_counter()
    with (
        stage_run(output) if output else contextlib.nullcontext() as staged,
        _translate_disk_errors(output),
        contextlib.ExitStack() as contexts,
    ):
        callbacks = [TensorBoardLogger(staged.log_directory)] if staged else []
        fits: list[FitResult] = []
        test_scores = []
        scorer = RunScorer(settings.task, trainer.dataset)
        for run in iterate_runs(trainer, settings, callbacks):
            if not fits:
                model, leaderboard = run.fit.model, run.leaderboard
                first_weights = snapshot_weights(model)
                if settings.architecture.is_ensemble:  # unlike a network, it is not reused by later runs
                    contexts.enter_context(model.head.encoder.reuse_results())
            fits.append(replace(run.fit, model=model))  # frees the models of later runs
            test_scores.append(scorer.score_run(run))
        restore_weights(model, first_weights)
        model.set_settings(settings)
        model = model.to_single_device()
        if settings.training.fanout:
            model.compile()  # frees Adam's moments, which are twice the size of a large embedding table

        metrics = _summarize_runs(settings, fits, test_scores)
        metrics |= {"seconds": time.perf_counter() - start_time, "interrupted": trainer.interrupted.is_set()}
        metrics |= {"candidates": leaderboard} | scorer.compare_with_baselines()
        summary = settings.task.summarize_run(model, trainer.dataset, trainer.dataset.get_split(), previous)
        metrics |= (search_metrics or {}) | summary.metrics
        if staged is None:
            return Result(model, metrics)
        _write_run_files(staged, model, metrics, fits[0], summary.report)
        return Result(model, metrics, staged.publish(dict(model.graph.source), metrics["interrupted"]))


def _summarize_runs(
    settings: Settings, fits: list[FitResult], test_scores: list[dict[str, float]]
) -> JSONObject:
    names = dict.fromkeys(name for scores in test_scores for name in scores)
    summaries = {name: summarize_scores([scores[name] for scores in test_scores if scores]) for name in names}
    metrics = {
        "task": settings.task.name,
        "metric": settings.task.metric,
        "test": summaries.pop(settings.task.metric, summarize_scores([])),
        "validation": summarize_scores(
            [fit.validation_score for fit in fits if fit.validation_score is not None]
        ),
        "other_test_scores": summaries,
        "device": get_device_name(),
        "epochs": [fit.best_epoch for fit in fits],
        "ignored_settings": settings.get_ignored_names(),
    }
    miss_count = int(sum(sum(fit.history.get("unconverged_solves", ())) for fit in fits))
    if miss_count:
        warnings.warn(
            f"{miss_count} solves in training stopped at `max_iterations`, so their gradients were inexact. "
            "Scores and predictions are solved to `tolerance`. Raise `max_iterations` or lower `beta`.",
            TfmarkovWarning,
            stacklevel=4,
        )
    return metrics | {"unconverged_training_solves": miss_count}


def _write_run_files(
    staged: StagedRun, model: GraphModel, metrics: JSONObject, first_fit: FitResult, report: TaskReport
) -> None:
    from tfmarkov.reports import html, tensorboard  # Matplotlib takes half a second to import

    settings = model.settings
    embeddings = model.compute_embeddings(report.graph)
    page = html.render_report(model.graph, settings, metrics, first_fit.history, report, embeddings)
    directory = staged.staging_directory
    with translate_write_errors(staged.output.path):
        model.save(directory / records.MODEL_FILE)
        model.export(staged.saved_model_directory)
        tensorboard.write_model_summary(staged.log_directory, model, report, embeddings)
        tensorboard.write_trials(staged.log_directory, metrics.get("trials", []), settings.task.metric)
        (directory / records.CONFIG_FILE).write_text(
            tomli_w.dumps(settings.get_active_settings()), encoding="utf-8"
        )
        write_json(directory / records.METRICS_FILE, metrics)
        (directory / records.REPORT_FILE).write_text(page, encoding="utf-8")


@contextlib.contextmanager
def _translate_disk_errors(output: OutputDirectory | None) -> Iterator[None]:
    """Convert TensorFlow's error for a full disk to `OSError`. It uses one type for memory and for disks."""
    try:
        yield
    except tf.errors.OpError as error:
        for code in (errno.ENOSPC, errno.EDQUOT):
            if output is not None and os.strerror(code) in error.message:
                raise OSError(code, os.strerror(code), str(output.path)) from error
        raise
