"""What a user would try first. The baselines are fitted on the labels that the model has."""

import time
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import tensorflow as tf

from tfmarkov.architectures.encoders import table_models
from tfmarkov.learners.activations import apply_activation
from tfmarkov.learners.blending import fit_blend
from tfmarkov.selection.ensemble.candidate import Candidate
from tfmarkov.selection.ensemble.linear_candidates import fit_label_propagation, fit_ridge_candidate
from tfmarkov.selection.ensemble.table import LabeledTable
from tfmarkov.selection.ensemble.tree_candidates import TreeConfig, fit_tree_candidate

WITHOUT_GRAPH = "without_graph"  # the key of the ensemble of the baselines that read no edge
GRAPH_FREE_KEYS = ("features_alone", "boosted_trees")


def time_candidate(fit_candidate: Callable[..., Candidate | None], *arguments: object) -> Iterator[Candidate]:
    """Yield the result of `fit_candidate(*arguments)` with its `seconds`, unless it is `None`."""
    start_time = time.perf_counter()
    if (candidate := fit_candidate(*arguments)) is not None:
        candidate.seconds = time.perf_counter() - start_time
        yield candidate


def fit_baselines(table: LabeledTable, should_stop: Callable[[], bool]) -> dict[str, Candidate]:
    """Return the baselines that apply to the graph, by their keys in `metrics.json`."""
    jobs: dict[str, tuple] = {
        "features_alone": (fit_ridge_candidate, [()], table.own_columns),
        "boosted_trees": (fit_tree_candidate, TreeConfig(), should_stop),
        "label_propagation": (fit_label_propagation,),
    }
    if table.folds.graph.relational is not None:  # its examples are not linked to each other
        del jobs["label_propagation"]
        jobs["single_aggregate"] = (
            fit_ridge_candidate,
            [()],
            np.setdiff1d(table.feature_columns, table.own_columns),
            1,
        )
    return {
        key: candidate
        for key, (fit_candidate, *arguments) in jobs.items()
        for candidate in time_candidate(
            fit_candidate, table.folds.task.baseline_names[key], table, *arguments
        )
    }


def predict_baselines(
    table: LabeledTable, baselines: Mapping[str, Candidate], nodes: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the trivial baseline's, each of `baselines`' and `WITHOUT_GRAPH`'s predictions for `nodes`.

    They are calibrated as a model's are, and are in the form that the task's metric scores.
    """
    folds = table.folds
    task, rows = folds.task, folds.scored_rows
    held_out = {key: candidate.predictions[rows] for key, candidate in baselines.items()}
    predictions = {key: predict_table_model(table, candidate, nodes) for key, candidate in baselines.items()}
    trivial = task.decode_predictions(np.tile(folds.prior, (len(nodes), 1)), folds.head_values)
    results = {task.trivial_baseline: trivial, WITHOUT_GRAPH: trivial}
    if keys := [key for key in GRAPH_FREE_KEYS if key in baselines]:
        terms = np.array([held_out[key] for key in keys])
        weights = (
            fit_blend(terms, folds.targets[rows], folds.loss).weights
            if len(rows) > 1
            else np.eye(len(keys))[0]
        )
        held_out[WITHOUT_GRAPH] = np.tensordot(weights, terms, 1)
        predictions[WITHOUT_GRAPH] = np.tensordot(weights, np.array([predictions[key] for key in keys]), 1)
    for key, values in predictions.items():
        head_values, _ = folds.calibrate_head(held_out[key], rows)
        calibrated = task.apply_calibration(
            folds.graph, task.decode_predictions(values, head_values), head_values
        )
        results[key] = task.prepare_for_metric(calibrated, head_values)
    return results


def predict_table_model(table: LabeledTable, candidate: Candidate, nodes: np.ndarray) -> np.ndarray:
    """Return the predictions of the final model of a linear or tree `candidate`, as `Folds.targets` are."""
    spec, arrays, _ = candidate.build_weighted_member(1.0)
    arguments = (
        spec,
        tf.nest.map_structure(tf.constant, arrays),
        table.columns,
        tf.constant(table.arrays["labels"]),
    )
    if spec["kind"] == "trees":
        logits = table_models.compute_tree_logits(*arguments, True, tf.constant(nodes)).numpy()
    else:
        logits = table_models.compute_linear_logits(*arguments, True).numpy()[nodes]
    return apply_activation(table.folds.activation, logits * arrays["scale"] + arrays["bias"])
