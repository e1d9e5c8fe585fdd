"""The trial loop of `tfmarkov tune`."""

import functools
import itertools
import tempfile
import time
from collections.abc import Callable, Collection, Sequence

import keras_tuner
from keras_tuner.engine.base_tuner import BaseTuner
from tqdm import tqdm

from tfmarkov.config import SettingValues
from tfmarkov.errors import DivergedError, InputError
from tfmarkov.selection.ensemble.table import LabeledTable
from tfmarkov.selection.ensemble.time_folds import make_folds
from tfmarkov.selection.ensemble.tree_candidates import SEARCH_SPACE, TreeConfig, fit_tree_candidate
from tfmarkov.selection.hypermodel import HyperModel, declare_dimension
from tfmarkov.selection.oracle import LocalSearchOracle
from tfmarkov.selection.search_log import SearchLog, Trial
from tfmarkov.selection.search_space import TRIAL_COUNT
from tfmarkov.selection.validation import cross_validate

TREE_TRIAL_PERIOD = 3  # after the networks' defaults, one trial in this many is of boosted trees


class Proposer:
    """Proposes the trials of one family of candidates.

    The oracle is driven directly, because a `Tuner` clears the traced models before each trial.

    Args:
        hypermodel: Gives the objective and the seed.
        declare_space: Adds the family's space to hyperparameters, and returns their active values.
        initial_trials: The settings of the first trials.
        immutable_names: The settings that a mutation keeps.
        directory: A temporary directory for the oracle's own state.
    """

    def __init__(
        self,
        hypermodel: HyperModel,
        declare_space: Callable[[keras_tuner.HyperParameters], SettingValues],
        initial_trials: Sequence[SettingValues],
        immutable_names: Collection[str],
        directory: str,
    ) -> None:
        self.declare_space = declare_space
        hyperparameters = keras_tuner.HyperParameters()
        declare_space(hyperparameters)
        self.oracle = LocalSearchOracle(
            initial_trials,
            lambda hp: tuple(declare_space(hp).items()),
            immutable_names,
            objective=hypermodel.objective,
            max_trials=int(TRIAL_COUNT.high),
            hyperparameters=hyperparameters,
            seed=hypermodel.fixed.get("seed", 0) + 1,  # Keras Tuner treats 0 as no seed
            max_consecutive_failed_trials=int(TRIAL_COUNT.high) + 1,
        )
        BaseTuner(self.oracle, directory=directory, project_name=str(id(self)))
        self.oracle.verbose = 0

    def propose_values(self) -> SettingValues | None:
        """Return the settings of the next trial, or `None` if no untried ones are found."""
        self._proposal = self.oracle.create_trial("tuner")
        return (
            None if self._proposal.status == "STOPPED" else self.declare_space(self._proposal.hyperparameters)
        )

    def record_trial(self, trial: Trial) -> None:
        """Report `trial` to the oracle in place of the last proposal."""
        proposal = self._proposal
        proposal.hyperparameters.values = dict(trial["values"])
        if trial["score"] is not None:
            self.oracle.update_trial(proposal.trial_id, {self.oracle.objective.name: trial["score"]})
        proposal.status = "FAILED" if trial["score"] is None else "COMPLETED"
        self.oracle.end_trial(proposal)


def run_search(hypermodel: HyperModel, log: SearchLog, num_trials: int, searches_trees: bool) -> None:
    """Run trials until `log` holds `num_trials`, or until the trainer's deadline.

    Raises:
        InputError: If every trial failed.
    """
    trainer = hypermodel.trainer
    initial_trials = get_initial_trials(hypermodel)
    get_table = functools.cache(functools.partial(_make_table, hypermodel))

    def validate_values(values: SettingValues) -> float:
        if not is_tree_trial(values):
            return cross_validate(trainer, hypermodel.resolve_trial_settings(values), "trial")[0]
        table = get_table()
        candidate = fit_tree_candidate("", table, TreeConfig.from_dict(values), trainer.should_stop)
        if candidate is None:
            raise InputError(
                f"`trees={values['trees']!r}` has no columns, or the graph has too many classes."
            )
        return table.folds.compute_score(
            candidate.predictions[table.folds.scored_rows], table.folds.scored_rows
        )

    with tempfile.TemporaryDirectory() as directory:
        networks = Proposer(
            hypermodel,
            hypermodel.declare_hyperparameters,
            initial_trials,
            hypermodel.space.variant_names,
            directory,
        )
        trees = Proposer(
            hypermodel, _declare_tree_space, [{"trees": "graph"}, {"trees": "own"}], (), directory
        )
        for index in tqdm(range(num_trials), "search", unit="trial", leave=False, disable=None):
            # A trial that is already in the log is reported to its oracle without being run again.
            is_logged = index < len(log.trials)
            is_tree_turn = searches_trees and index >= len(initial_trials) and index % TREE_TRIAL_PERIOD == 0
            proposer = (
                trees
                if (is_tree_trial(log.trials[index]["values"]) if is_logged else is_tree_turn)
                else networks
            )
            if (values := proposer.propose_values()) is None:
                break
            if not is_logged:
                if log.trials and trainer.should_stop():
                    break
                trial = run_trial(validate_values, index + 1, values)
                if log.trials and trainer.should_stop():  # its score is that of an unfinished fit
                    break
                log.add_trial(trial)
            proposer.record_trial(log.trials[index])
    if all(trial["score"] is None for trial in log.trials):
        raise InputError(f"Every trial failed. The last error was: {log.trials[-1]['error']}")


def is_tree_trial(values: SettingValues) -> bool:
    """Return whether `values` are the settings of boosted trees rather than of a network."""
    return "trees" in values


def get_initial_trials(hypermodel: HyperModel) -> list[SettingValues]:
    """Return the default settings of each architecture and variant in the space."""
    space = hypermodel.space
    options = {dimension.name: dimension.values for dimension in space.dimensions}
    trials = []
    for architecture in space.architectures["markov"]:
        names = [
            name
            for name in options
            if name != "markov" and name in space.variant_names and architecture in space.architectures[name]
        ]
        for values in itertools.product(*(options[name] for name in names)):
            variant = {"markov": architecture, **dict(zip(names, values, strict=True))}
            trials.append(hypermodel.resolve_trial_settings(variant).to_dict())
    return trials


def run_trial(
    validate_values: Callable[[SettingValues], float], trial_number: int, values: SettingValues
) -> Trial:
    """Validate the settings `values`. A trial that diverges or has invalid settings is recorded as failed."""
    start_time = time.perf_counter()
    score = error = None
    try:
        score = validate_values(values)
    except (DivergedError, InputError) as failure:
        error = str(failure)
    seconds = round(time.perf_counter() - start_time, 2)
    return {"trial": trial_number, "values": values, "score": score, "seconds": seconds, "error": error}


def _declare_tree_space(hp: keras_tuner.HyperParameters) -> SettingValues:
    specs = TreeConfig.get_specs()
    return {
        item.name: specs[item.name].constraint.dtype(declare_dimension(hp, item, specs) or 0)
        for item in SEARCH_SPACE
    }


def _make_table(hypermodel: HyperModel) -> LabeledTable:
    """Return the table on which trees are validated as the networks are: on a holdout, or on folds."""
    dataset = hypermodel.trainer.dataset
    is_holdout = len(hypermodel.task.make_validation_splits(dataset)) == 1
    return LabeledTable(
        make_folds(dataset, hypermodel.resolve_trial_settings({}), dataset.get_split(), not is_holdout)
    )
