"""The best trials of a search, validated again. A trial's own score favors the luckiest seed."""

import json
from collections.abc import Sequence

import numpy as np

from tfmarkov.architectures import Ensemble
from tfmarkov.config import SettingValues
from tfmarkov.errors import DivergedError
from tfmarkov.selection.hypermodel import HyperModel
from tfmarkov.selection.search import is_tree_trial
from tfmarkov.selection.search_log import Trial
from tfmarkov.selection.validation import cross_validate
from tfmarkov.settings import Settings, resolve_settings
from tfmarkov.tasks.node_task import NUM_FOLDS

NUM_NETWORK_FINALISTS = 3
NUM_TREE_FINALISTS = 2
NUM_FRESH_SEEDS = 2
FRESH_SEED_OFFSET = 1000


def select_finalists(hypermodel: HyperModel, trials: Sequence[Trial], includes_trees: bool) -> list[Trial]:
    """Return the best networks and, if `includes_trees`, the best trees, in the order of their scores."""
    scored = [trial for trial in trials if trial["score"] is not None]
    scored.sort(key=lambda trial: -hypermodel.metric.get_sort_key(trial["score"] or 0.0))
    networks = [trial for trial in scored if not is_tree_trial(trial["values"])][:NUM_NETWORK_FINALISTS]
    trees = [trial for trial in scored if is_tree_trial(trial["values"])][
        : NUM_TREE_FINALISTS * includes_trees
    ]
    return [trial for trial in scored if trial in networks or trial in trees]


def confirm_winner(hypermodel: HyperModel, finalists: Sequence[Trial]) -> Trial:
    """Return the network with the best mean score on fresh seeds. After the deadline, none is validated."""
    trainer = hypermodel.trainer
    scores = [-np.inf] * len(finalists)
    for index, trial in enumerate(finalists if len(finalists) > 1 else ()):
        settings = hypermodel.resolve_trial_settings(trial["values"])
        seeds = settings.training.seed + FRESH_SEED_OFFSET + NUM_FOLDS * np.arange(NUM_FRESH_SEEDS)
        try:
            fresh_scores = [
                cross_validate(trainer, settings.replace(seed=seed), f"finalist {index + 1}")[0]
                for seed in seeds
                if not trainer.should_stop()
            ]
        except DivergedError:
            continue
        if not trainer.should_stop():
            scores[index] = hypermodel.metric.get_sort_key(float(np.mean(fresh_scores)))
    return finalists[int(np.argmax(scores))]


def resolve_ensemble_settings(
    hypermodel: HyperModel, finalists: Sequence[Trial], given: Ensemble
) -> Settings:
    """Return the settings of the ensemble whose further candidates are those of `given`, and `finalists`."""
    candidates: dict[str, SettingValues] = given.get_given_candidates()
    candidates |= {f"trial {trial['trial']}": trial["values"] for trial in finalists}
    tables = json.dumps([{"name": name} | values for name, values in candidates.items()])
    overrides = hypermodel.fixed | {"markov": Ensemble.name, "candidates": tables}
    return resolve_settings(hypermodel.graph, overrides, hypermodel.explicit_names)
