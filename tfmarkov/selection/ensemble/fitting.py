"""One run of an ensemble: it cross-validates candidates, cheapest first, and combines the useful ones."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, cast

import keras
import numpy as np

from tfmarkov.architectures import Ensemble
from tfmarkov.data import Split
from tfmarkov.data.statistics import GraphStatistics
from tfmarkov.errors import InputError
from tfmarkov.files import JSONObject
from tfmarkov.models import MODEL_CLASSES, GraphModel
from tfmarkov.ops.paths import EQUILIBRIUM
from tfmarkov.selection.ensemble.baselines import fit_baselines, predict_baselines, time_candidate
from tfmarkov.selection.ensemble.candidate import Candidate, MemberData
from tfmarkov.selection.ensemble.folds import Folds
from tfmarkov.selection.ensemble.linear_candidates import fit_label_ridge_candidate, fit_ridge_candidate
from tfmarkov.selection.ensemble.network_candidates import NetworkFitter
from tfmarkov.selection.ensemble.table import LabeledTable
from tfmarkov.selection.ensemble.time_folds import make_folds
from tfmarkov.selection.ensemble.tree_candidates import TreeConfig, fit_tree_candidate
from tfmarkov.selection.ensemble.weighting import fit_weighting
from tfmarkov.settings import Settings, resolve_settings
from tfmarkov.training.trainer import FitHistory, FitResult, Trainer

# Shares of the time that remains until a deadline.
CANDIDATE_TIME_SHARE = 0.8  # the rest is for the weights and the final fits
TREE_TIME_SHARE = 0.3

TREE_CANDIDATES = {
    "random-split trees + labels": TreeConfig(reads_labels=True, random_splits=True, shrinkage=0.1),
    "boosted trees + graph": TreeConfig(trees="graph"),
    "boosted trees + graph + labels": TreeConfig(trees="graph", reads_labels=True),
    "random-split trees + graph": TreeConfig(trees="graph", random_splits=True, shrinkage=0.1),
}
# The `max_columns` of each candidate.
DATABASE_RIDGE_CANDIDATES = {"ridge + aggregates": 0, "ridge + strongest aggregates": 8}
DATABASE_TREE_CANDIDATES = {
    "boosted trees + aggregates": TreeConfig(trees="graph"),
    "random-split trees + aggregates": TreeConfig(trees="graph", random_splits=True),
}


class EnsembleFit(NamedTuple):
    """An ensemble, its leaderboard, and the function that returns `predict_baselines` for nodes."""

    fit: FitResult
    leaderboard: list[JSONObject]
    predict_baselines: Callable[[np.ndarray], dict[str, np.ndarray]]


def fit_ensemble(
    trainer: Trainer, settings: Settings, split: Split, callbacks: Sequence[keras.callbacks.Callback] = ()
) -> EnsembleFit:
    """Return the calibrated ensemble for `split`, whose test labels are not read.

    After an interrupt or the deadline, it consists of the candidates that are finished.
    """
    folds = make_folds(trainer.dataset, settings, split, uses_validation=settings.to_dict()["refit"])
    table = LabeledTable(folds, trainer.deadline.remaining_seconds)
    config = cast(Ensemble, settings.architecture)
    given = config.get_given_candidates()
    given_trees = {
        name: TreeConfig.from_candidate(values) for name, values in given.items() if "trees" in values
    }
    for name in given.keys() - given_trees.keys():  # an invalid candidate is refused before any is fitted
        if resolve_settings(folds.graph, given[name] | {"task": settings.task.name}).architecture.is_ensemble:
            raise InputError(f"An entry of `candidates` must be a network or trees. Received: {given[name]}.")
    networks = NetworkFitter(trainer, settings, folds, callbacks)
    default_networks = config.list_networks(GraphStatistics(folds.graph))
    with trainer.deadline.limit_to(CANDIDATE_TIME_SHARE):
        networks.limit_folds(next(iter(default_networks.values()), {}))
        with trainer.deadline.limit_to(TREE_TIME_SHARE):
            baselines = fit_baselines(table, trainer.should_stop)
        candidates = [
            *baselines.values(),
            *_fit_table_candidates(trainer, table, given_trees),
        ]
        for index, (name, overrides) in enumerate((default_networks | given).items()):
            if name not in given_trees and not trainer.should_stop():
                best = rank_candidates(folds, candidates)[0]
                candidates += time_candidate(
                    networks.fit_candidate, name, overrides, best, index == 0 or name in given
                )

    weighting = fit_weighting(table, rank_candidates(folds, candidates))
    model = _build_model(folds, settings, [table.build_member(), *weighting.build_members()])
    values, predictions = folds.calibrate_head(weighting.predictions, folds.scored_rows)
    model.head.assign_values(values)
    score = folds.task.compute_score(folds.examples.targets[folds.scored_rows], predictions, values)
    history = networks.first_fit or FitHistory(0, {})
    return EnsembleFit(
        FitResult(model, history.best_epoch, history.logs, score, predictions),
        weighting.make_leaderboard(candidates),
        functools.partial(predict_baselines, table, baselines),
    )


def rank_candidates(folds: Folds, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return the trusted candidates that predict all scored rows, the one with the lowest loss first."""
    rows = folds.scored_rows
    complete = [
        candidate for candidate in candidates if len(candidate.find_predicted_rows(rows)) == len(rows)
    ]
    trusted = [candidate for candidate in complete if folds.trusts_labels or not candidate.reads_labels]
    return sorted(
        trusted or complete,
        key=lambda candidate: folds.compute_losses(candidate.predictions[rows], rows).sum(),
    )


def _fit_table_candidates(
    trainer: Trainer, table: LabeledTable, given_trees: dict[str, TreeConfig]
) -> Iterator[Candidate]:
    all_paths = [(), *table.paths]
    structure_columns = np.concatenate([table.degree_columns, table.pair_columns])
    jobs: list[tuple] = [
        (fit_ridge_candidate, "ridge + graph", table, all_paths, table.feature_columns),
        (fit_ridge_candidate, "ridge at equilibrium", table, [(EQUILIBRIUM,)], table.feature_columns),
        (fit_label_ridge_candidate, "ridge on labels", table),
        (fit_ridge_candidate, "ridge on structure", table, all_paths, structure_columns),
    ]
    trees = TREE_CANDIDATES | given_trees
    if table.folds.graph.relational is not None:
        jobs = [
            (fit_ridge_candidate, name, table, [()], table.feature_columns, max_columns)
            for name, max_columns in DATABASE_RIDGE_CANDIDATES.items()
        ]
        trees = DATABASE_TREE_CANDIDATES | given_trees
    jobs += [(fit_tree_candidate, name, table, config, trainer.should_stop) for name, config in trees.items()]
    for job in jobs:
        if not trainer.should_stop():
            with trainer.deadline.limit_to(TREE_TIME_SHARE):
                fitted = list(time_candidate(*job))
            yield from fitted


def _build_model(folds: Folds, settings: Settings, members: Sequence[MemberData]) -> GraphModel:
    specs = []
    weights: dict[str, np.ndarray] = {}
    for index, (spec, arrays, network_weights) in enumerate(members):
        specs.append(
            spec | {"shapes": {name: [list(array.shape), array.dtype.name] for name, array in arrays.items()}}
        )
        weights |= {f"member_{index}.{name}": array for name, array in arrays.items()}
        weights |= {f"member_{index}_{key}": array for key, array in (network_weights or {}).items()}
    return MODEL_CLASSES[settings.task.name].from_members(folds.graph, settings, specs, weights)
