"""The public functions that train models and use them."""

import contextlib
import functools
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import tensorflow as tf

from tfmarkov.architectures import Ensemble
from tfmarkov.data import Graph, compute_fingerprint
from tfmarkov.errors import InputError
from tfmarkov.files import JSONObject, compute_checksum, write_atomically, write_json
from tfmarkov.inference.explanation import explain_prediction
from tfmarkov.inference.graphs import load_inference_graph
from tfmarkov.models import GraphModel
from tfmarkov.preprocessing.format_1 import restore_format_1_features
from tfmarkov.runs import records
from tfmarkov.runs.job import Result, train_and_save
from tfmarkov.runs.loading import load_model
from tfmarkov.runs.output_directory import (
    CHECKPOINT_DIRECTORY,
    OutputDirectory,
    open_output_directory,
    preserve_foreign_files,
)
from tfmarkov.selection.candidates import list_candidates, warn_about_ignored
from tfmarkov.selection.depth_sweep import run_depth_sweep
from tfmarkov.selection.search_log import SearchLog, read_search_record
from tfmarkov.selection.search_space import TRIAL_COUNT, Ranges, parse_ranges
from tfmarkov.selection.validation import select_candidate
from tfmarkov.settings import (
    add_job_architecture,
    inherit_settings,
    resolve_settings,
    uses_ensemble,
    validate_overrides,
)
from tfmarkov.tasks import PredictionRequest
from tfmarkov.training.checkpoints import CheckpointStore
from tfmarkov.training.deadline import Deadline
from tfmarkov.training.distribution import get_cluster_strategy, is_chief
from tfmarkov.training.interruption import defer_interrupt
from tfmarkov.training.trainer import Trainer

if TYPE_CHECKING:
    import pandas as pd

SEARCH_TIME_SHARE = 0.55  # of the time until the deadline; the rest is for the final model

type Output = str | os.PathLike[str] | OutputDirectory | None
type Run = str | os.PathLike[str] | Result | GraphModel


def train(
    graph: Graph,
    *,
    out: Output = None,
    previous: Run | None = None,
    strategy: tf.distribute.Strategy | None = None,
    start_time: float | None = None,
    **settings: object,
) -> Result:
    """Train `runs` models, and score them on the test examples.

    For labels of nodes, the model is an ensemble that is selected on the training and validation examples,
    unless a setting describes one network.

    Args:
        graph: The data, from `tfmarkov.load` or `tfmarkov.Graph`.
        out: The run directory, which receives the first run's model. The same call resumes from there.
        previous: An earlier model or run, whose settings are the defaults and with which the new model is
            compared. Read `graph` with `like=previous.graph`, so that each id keeps its part of the split.
        strategy: By default, the workers of `TF_CONFIG`, or all GPUs if steps are sampled.
        start_time: The value of `time.monotonic()` from which `time_limit` counts. By default, now.
        **settings: The settings that `tfmarkov train --help` lists.

    Returns:
        A `Result` with the attributes `model`, `metrics` and `out`.

    Raises:
        InputError: If a setting is invalid or does not suit the graph, or `out` cannot be used.
        DivergedError: If the loss is not finite.
    """
    start_time = time.monotonic() if start_time is None else start_time
    strategy = strategy or get_cluster_strategy()
    overrides = validate_overrides(settings)
    explicit_names = set(overrides)
    previous_model = None if previous is None else _get_model(previous)
    if previous_model is not None:
        overrides, explicit_names = inherit_settings(previous_model.settings, overrides)
    task = resolve_settings(graph, overrides).task
    graph = task.prepare_graph(graph, None if previous_model is None else previous_model.graph)
    overrides = overrides | {"task": task.name}
    if strategy is None:  # the workers of a strategy train one network together
        overrides = add_job_architecture(graph, overrides)
    candidates = list_candidates(graph, overrides, explicit_names)
    if strategy is not None and (candidates[0].architecture.is_ensemble or candidates[0].training.time_limit):
        raise InputError(
            "The workers of a `strategy` must take the same steps, so they cannot train an ensemble or stop "
            "at a `time_limit`. Choose another `markov`, and limit `epochs`."
        )
    reported_names = warn_about_ignored(candidates)

    is_writer = is_chief(strategy)
    out_path = out.path if isinstance(out, OutputDirectory) else out
    checkpoints = CheckpointStore(
        graph, Path(out_path, CHECKPOINT_DIRECTORY) if out_path else None, is_writer
    )
    trainer = Trainer(task.make_dataset(graph), checkpoints, strategy)
    trainer.deadline = Deadline(candidates[0].training.time_limit, start_time)
    with (
        open_output_directory(out if is_writer else None, records.RUN_FILES) as output,
        defer_interrupt(trainer.interrupted) if output else contextlib.nullcontext(),
    ):
        with trainer.deadline.limit_to(len(candidates) / (len(candidates) + candidates[0].training.runs)):
            selected = select_candidate(trainer, candidates)
        warn_about_ignored([selected], reported_names)
        result = train_and_save(trainer, selected, output, previous_model)
        if not result.metrics["interrupted"]:
            checkpoints.remove_checkpoints()
    return result


def tune(
    graph: Graph,
    *,
    trials: int = 30,
    space: Ranges = None,
    out: Output = None,
    start_time: float | None = None,
    **fixed: object,
) -> Result:
    """Search the settings that are not `fixed` on validation data, and train as `train` does.

    The best trials are validated again on fresh seeds. They become further candidates of the ensemble or, if
    `train` would fit one network, the best of them is trained.

    Args:
        graph: The data.
        trials: The total number of trials, including those that `out` already holds.
        space: Ranges that replace the default ones, as a dict or the path of a TOML file.
        out: The run directory. The same call resumes a search that was stopped.
        start_time: As for `train`.
        **fixed: The settings that are not searched.

    Returns:
        A `Result` whose `metrics` also has `trials`, `finalists`, `winner` and `search_seconds`.

    Raises:
        InputError: If an argument is invalid, `out` holds another search, or every trial fails.
    """
    from tfmarkov.selection import finalists  # `train` does not need Keras Tuner
    from tfmarkov.selection.hypermodel import HyperModel
    from tfmarkov.selection.search import run_search

    start_time = time.monotonic() if start_time is None else start_time
    TRIAL_COUNT.validate_value("trials", trials)
    overrides = validate_overrides(fixed)
    is_ensemble = uses_ensemble(graph, overrides) and not parse_ranges(space).keys() & {"markov", "model"}
    given = Ensemble(candidates=overrides.pop("candidates", None) if is_ensemble else None)
    if is_ensemble:
        overrides.pop("markov", None)
    with open_output_directory(out, (*records.RUN_FILES, *records.SEARCH_FILES)) as output:
        directory = None if output is None else output.path
        hypermodel = HyperModel(graph, space, **overrides)
        record = read_search_record(directory)
        if record is not None and record["data"] != compute_fingerprint(hypermodel.graph):
            hypermodel.set_graph(hypermodel.task.prepare_format_1_graph(restore_format_1_features(graph)))
        preserve_edits = functools.partial(preserve_foreign_files, file_names=records.SEARCH_FILES)
        log = SearchLog(directory, hypermodel.graph, hypermodel.space, hypermodel.fixed, preserve_edits)
        reported_names = hypermodel.warn_about_unused()
        deadline = hypermodel.trainer.deadline = Deadline(hypermodel.fixed.get("time_limit", 0), start_time)
        with deadline.limit_to(SEARCH_TIME_SHARE):
            run_search(hypermodel, log, trials, searches_trees=is_ensemble)
        best_trials = finalists.select_finalists(hypermodel, log.trials, includes_trees=is_ensemble)
        if is_ensemble:
            winner = best_trials[0]
            settings = finalists.resolve_ensemble_settings(hypermodel, best_trials, given)
        else:
            with deadline.limit_to(SEARCH_TIME_SHARE):
                winner = finalists.confirm_winner(hypermodel, best_trials)
            settings = hypermodel.resolve_trial_settings(winner["values"])
        metrics = {
            "trials": log.trials,
            "finalists": [trial["trial"] for trial in best_trials],
            "winner": winner["trial"],
            "search_seconds": time.monotonic() - start_time,
        }
        warn_about_ignored([settings], reported_names)
        return train_and_save(hypermodel.trainer, settings, output, search_metrics=metrics)


def sweep_depths(
    graph: Graph, depths: Sequence[int], *, out: Output = None, **settings: object
) -> JSONObject:
    """Score the given `markov` architecture, or else the plain, chain and equilibrium ones, at each depth.

    Args:
        graph: The data. Its split needs test examples.
        depths: The depths.
        out: A directory for `depth.json` and `depth.png`.
        **settings: As for `train`, except `depth`.

    Returns:
        A dict in which `models` has each architecture's test scores by depth, `depths` those of the last one,
        and `solved` those of the solved equilibrium. A depth at which training diverges has no runs.

    Raises:
        InputError: If an argument is invalid.
    """
    with open_output_directory(out, records.DEPTH_FILES) as output:
        result = run_depth_sweep(graph, depths, validate_overrides(settings))
        if output is not None:
            from tfmarkov.reports import figures, plots  # Matplotlib takes half a second to import

            image_name, record_name = records.DEPTH_FILES
            preserve_foreign_files(output.path, records.DEPTH_FILES)
            with write_atomically(output.path / image_name) as image_path:
                image_path.write_bytes(figures.encode_figure(plots.plot_depth_sweep(result), "png"))
                write_json(
                    output.path / record_name, result | {"files": {image_name: compute_checksum(image_path)}}
                )
    return result


def load_run(run: str | os.PathLike[str]) -> GraphModel:
    """Return the model in the run directory `run`. Nothing in the directory is executed as code.

    Raises:
        InputError: If the directory is incomplete, damaged, or of a newer format.
    """
    return load_model(Path(run))


def predict(
    run: Run,
    data: object = None,
    *,
    nodes: Sequence[str] = (),
    relations: Sequence[str] = (),
    top: int | None = None,
    inverse: bool = False,
    at: object = None,
    examples: object = None,
    **options: object,
) -> pd.DataFrame:
    """Return a run's predictions as a table.

    Args:
        run: A run directory, a model, or the result of `train`.
        data: Later data, in any form that `load` reads. By default, the run's own graph.
        nodes: The ids to predict for. By default, all.
        relations: For a link model, the relations to query.
        top: For a link model, the number of new links per node and relation. The default is 10.
        inverse: For a link model, whether to list new sources instead of new targets.
        at: For a model of a database, the time to predict at. By default, that of the latest row.
        examples: For such a model, a path or DataFrame with an id and a time in each row.
        **options: The options of `load` for `data`. The run's own are the defaults.

    Returns:
        The columns `id`, `label`, `probability` and one per class for a classifier; `id`, `prediction`,
        `lower` and `upper` for a regressor; `id`, `label`, `probability`, `relation` and `score` for links.
        For dated examples, `time` follows `id`.

    Raises:
        InputError: If the run or `data` cannot be read, or an argument does not apply to the model.
    """
    model = _get_model(run)
    nodes, relations = ([names] if isinstance(names, str) else names for names in (nodes, relations))
    graph = load_inference_graph(model.graph, data, options, at, examples, nodes)
    return model.settings.task.format_predictions(
        model, graph, PredictionRequest(nodes, relations, top, inverse)
    )


def embed(
    run: Run, data: object = None, *, at: object = None, examples: object = None, **options: object
) -> pd.DataFrame:
    """Return each node's `id` and vector (`v0`, `v1`, ...) as a table. The arguments are as in `predict`."""
    from tfmarkov.inference.writers import make_embedding_table  # imports pandas

    model = _get_model(run)
    graph = load_inference_graph(model.graph, data, options, at, examples)
    return make_embedding_table(graph, model.compute_embeddings(graph))


def explain(
    run: Run,
    node: str,
    *,
    label: str | None = None,
    relation: str | None = None,
    top: int = 10,
    at: object = None,
) -> JSONObject:
    """Return the nodes, edges and relations that contribute most to a prediction.

    Args:
        run: A run directory, a model, or the result of `train`. A model's first explanation traces it.
        node: The node's id.
        label: The class to explain or, for a link model, the target's id. By default, the most probable one.
        relation: The link's relation, if edges have types.
        top: The number of nodes, of edges and of relations.
        at: For a model of a database, the time to predict at. By default, that of the latest row.

    Returns:
        A dict with the prediction, and the lists `nodes`, `edges` and `relations` with each `influence`.
        For a database, the lists are `tables`, `columns`, `windows` and `aggregates`.

    Raises:
        InputError: If a name is unknown, or an argument does not apply to the model.
    """
    model = _get_model(run)
    if model.graph.relational is None and at is None:
        return explain_prediction(model, node, label, relation, top)
    from tfmarkov.inference.database_explanation import explain_example  # imports pandas

    return explain_example(model, node, at, label, relation, top)


def _get_model(run: Run) -> GraphModel:
    if isinstance(run, Result):
        return run.model
    if isinstance(run, GraphModel):
        return run
    if isinstance(run, str | os.PathLike):
        return load_model(Path(run))
    raise InputError(
        f"Expected a run directory, a model or the result of `train`. Received: {type(run).__name__}."
    )
