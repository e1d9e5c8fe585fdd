"""Gradient-boosted trees, fitted with LightGBM on several folds that stop together."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tfmarkov.learners.forest import Forest, parse_lightgbm_models

if TYPE_CHECKING:
    import lightgbm

ROUNDS_PER_CHECK = 10
MAX_CHECKS_WITHOUT_IMPROVEMENT = 3
FIXED_PARAMETERS = {
    "use_missing": False,
    "deterministic": True,
    "force_col_wise": True,
    "feature_pre_filter": False,
    "verbosity": -1,
}


class BoostingFold(NamedTuple):
    """The columns and the `(n, C)` targets of one fold's training and validation rows."""

    x: np.ndarray
    targets: np.ndarray
    validation_x: np.ndarray
    validation_targets: np.ndarray
    weights: np.ndarray | None = None  # of the training rows


class BoostingFit(NamedTuple):
    """The models of all folds.

    Attributes:
        validation_logits: Each fold's logits for its validation rows.
        boosters: Each fold's boosters, with the outputs that each computes.
        best_round: The number of rounds with the lowest validation loss over all folds.
    """

    validation_logits: list[np.ndarray]
    boosters: list[list[tuple[lightgbm.Booster, Sequence[int]]]]
    best_round: int

    def to_forest(self, num_folds: int) -> Forest:
        """Return the mean of the logits of the first `num_folds` folds."""
        forest = parse_lightgbm_models(
            [
                (booster.model_to_string(self.best_round), outputs)
                for boosters in self.boosters[:num_folds]
                for booster, outputs in boosters
            ]
        )
        return forest._replace(values=forest.values / np.float32(num_folds))


def fit_boosted_trees(
    folds: Sequence[BoostingFold],
    activation: str,
    parameters: Mapping[str, object],
    max_rounds: int,
    should_stop: Callable[[], bool] = lambda: False,
    stops_early: bool = True,
) -> BoostingFit:
    """Boost all folds until their joint validation loss stops falling.

    One stopping round for all folds fits the validation rows far less than a round for each would.

    Args:
        folds: The folds.
        activation: It selects the objective, unless `parameters` has one.
        parameters: LightGBM's parameters.
        max_rounds: The maximum number of rounds.
        should_stop: Called after each `ROUNDS_PER_CHECK` rounds. If it returns true, boosting ends.
        stops_early: If false, the validation loss is ignored, and all rounds are kept.
    """
    import lightgbm  # imports scikit-learn and pandas, which takes a second

    num_outputs = folds[0].targets.shape[1]
    if activation == "softmax" and num_outputs > 2:
        objective = {"objective": "multiclass", "num_class": num_outputs}
        output_groups = [list(range(num_outputs))]
    else:
        objective = {"objective": "regression" if activation == "linear" else "binary"}
        # Of two classes, the first keeps the logit 0.
        first_output = num_outputs - 1 if activation == "softmax" else 0
        output_groups = [[output] for output in range(first_output, num_outputs)]
    cpu_count = os.process_cpu_count() or 1
    # Small boosters run faster side by side than each on several threads.
    num_threads = max(cpu_count // (len(folds) * len(output_groups)), 1)
    parameters = {**objective, **FIXED_PARAMETERS, "num_threads": num_threads, **parameters}

    def make_booster(fold: BoostingFold, outputs: list[int]) -> lightgbm.Booster:
        def get_labels(targets: np.ndarray) -> np.ndarray:
            return targets.argmax(axis=1) if len(outputs) > 1 else targets[:, outputs[0]].copy()

        training = lightgbm.Dataset(
            fold.x, get_labels(fold.targets), weight=fold.weights, params=dict(parameters)
        )
        booster = lightgbm.Booster(dict(parameters), training)
        validation = training.create_valid(
            fold.validation_x, get_labels(fold.validation_targets), params=training.params
        )
        return booster.add_valid(validation, "validation")

    def advance_booster(booster: lightgbm.Booster) -> float:
        for _ in range(ROUNDS_PER_CHECK):
            booster.update()
        return booster.eval_valid()[0][2]

    with ThreadPoolExecutor(cpu_count) as executor:
        jobs = [(fold, outputs) for fold in folds for outputs in output_groups]
        boosters = list(executor.map(lambda job: make_booster(*job), jobs))
        losses: list[float] = []
        for check in range(math.ceil(max_rounds / ROUNDS_PER_CHECK)):
            loss = sum(executor.map(advance_booster, boosters))
            losses.append(loss if stops_early else -check)
            if check - np.argmin(losses) >= MAX_CHECKS_WITHOUT_IMPROVEMENT or should_stop():
                break
    best_round = ROUNDS_PER_CHECK * (int(np.argmin(losses)) + 1)

    remaining = iter(boosters)
    fit = BoostingFit(
        [], [[(next(remaining), outputs) for outputs in output_groups] for _ in folds], best_round
    )
    for fold, fold_boosters in zip(folds, fit.boosters, strict=True):
        logits = np.zeros(fold.validation_targets.shape)
        for booster, outputs in fold_boosters:
            scores = booster.predict(
                fold.validation_x, num_iteration=best_round, raw_score=True, num_threads=1
            )
            logits[:, outputs] = np.reshape(scores, (len(logits), -1))
            booster.free_dataset()
        fit.validation_logits.append(logits)
    return fit
