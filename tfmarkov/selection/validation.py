"""Comparison of settings by their validation scores."""

import contextlib
from collections.abc import Sequence

import numpy as np

from tfmarkov.errors import InputError
from tfmarkov.settings import Settings
from tfmarkov.training.callbacks import ProgressBar, WeightSnapshot, snapshot_weights
from tfmarkov.training.trainer import Trainer


def cross_validate(trainer: Trainer, settings: Settings, description: str) -> tuple[float, WeightSnapshot]:
    """Return the mean score of `settings` on the task's validation splits, and the first split's weights."""
    scores = []
    first_weights: WeightSnapshot = {}
    for index, split in enumerate(settings.task.make_validation_splits(trainer.dataset)):
        callbacks = [ProgressBar(description, settings.task.metric)]
        fit = trainer.fit_model(
            settings.replace(seed=settings.training.seed + index), split, callbacks, allow_refit=False
        )
        if fit.validation_score is None:
            raise InputError("Comparing settings needs validation examples, and the split has none.")
        scores.append(fit.validation_score)
        first_weights = first_weights or snapshot_weights(fit.model)
    return float(np.mean(scores)), first_weights


def select_candidate(trainer: Trainer, candidates: Sequence[Settings]) -> Settings:
    """Return the candidate with the best validation score, or the first if there are no validation examples.

    Raises:
        KeyboardInterrupt: If the trainer is interrupted during cross-validation, whose models are not kept.
    """
    dataset = trainer.dataset
    if len(candidates) == 1 or not len(dataset.get_split().validation):
        return candidates[0]
    is_holdout = len(candidates[0].task.make_validation_splits(dataset)) == 1
    sort_keys = {}
    # On a holdout split, the winner's fit is also the fit of the first run.
    with trainer.checkpoints.cache_fits() if is_holdout else contextlib.nullcontext():
        for number, settings in enumerate(candidates, 1):
            with trainer.deadline.limit_to(1 / (len(candidates) + 1 - number)):
                score, _ = cross_validate(trainer, settings, f"candidate {number}/{len(candidates)}")
            sort_keys[settings] = settings.task.get_metric().get_sort_key(score)
            if trainer.interrupted.is_set():
                break
    if trainer.interrupted.is_set() and not is_holdout:
        raise KeyboardInterrupt
    return max(sort_keys, key=sort_keys.__getitem__)
