"""The Keras Tuner oracle that proposes the trials of `tfmarkov tune`."""

import random
from collections.abc import Callable, Collection, Hashable, Sequence

import keras_tuner
from keras_tuner.engine.hyperparameters import HyperParameter

from tfmarkov.config import SettingValues
from tfmarkov.constraints import Scalar

EXPLORATION_RATE = 0.15  # the share of trials that are sampled from the whole space
MUTATION_RATE = 0.35  # the probability that a setting of the parent trial changes
MUTATION_STDDEV = 0.2  # as a share of the setting's range
PARENT_WEIGHTS = (4, 2, 1)  # of the best trials, by rank
MAX_PROPOSAL_ATTEMPTS = 200


class LocalSearchOracle(keras_tuner.Oracle):
    """Proposes each of `initial_trials`, and then mostly mutations of the best trials so far.

    A few dozen random trials in ten dimensions rarely match good defaults, so the search starts from them.
    Proposals depend only on the seed and on earlier scores, so a search can be replayed.

    Args:
        initial_trials: The settings of the first trials.
        get_trial_key: Maps hyperparameters to a key that is equal for equivalent trials.
        immutable_names: The settings that a mutation keeps, because the other settings depend on them.
        **kwargs: The arguments of `keras_tuner.Oracle`.
    """

    def __init__(
        self,
        initial_trials: Sequence[SettingValues],
        get_trial_key: Callable[[keras_tuner.HyperParameters], Hashable],
        immutable_names: Collection[str],
        **kwargs: object,
    ) -> None:
        super().__init__(**kwargs)
        self.initial_trials = initial_trials
        self.get_trial_key = get_trial_key
        self.immutable_names = immutable_names

    def populate_space(self, trial_id: str) -> dict[str, object]:
        """Return the values of the next trial, or the status `STOPPED` if no untried values are found."""
        trial_index = len(self.trials)
        rng = random.Random(f"{self.seed} {trial_index}")
        tried_keys = {self.get_trial_key(trial.hyperparameters) for trial in self.trials.values()}
        parents = [
            trial for trial in self.get_best_trials(len(PARENT_WEIGHTS)) if trial.status == "COMPLETED"
        ]
        for attempt in range(MAX_PROPOSAL_ATTEMPTS):
            if trial_index < len(self.initial_trials) and attempt == 0:
                proposal = self._mutate_values(self.initial_trials[trial_index], 0.0, rng)
            elif parents and rng.random() > EXPLORATION_RATE:
                parent = rng.choices(parents, PARENT_WEIGHTS[: len(parents)])[0]
                proposal = self._mutate_values(parent.hyperparameters.values, MUTATION_RATE, rng)
            else:
                proposal = self._mutate_values({}, 0.0, rng)
            if self.get_trial_key(proposal) not in tried_keys:
                return {"status": "RUNNING", "values": proposal.values}
        return {"status": "STOPPED", "values": None}

    def _mutate_values(
        self, values: SettingValues, rate: float, rng: random.Random
    ) -> keras_tuner.HyperParameters:
        """Return `values`, each mutated with probability `rate`. A missing or invalid value is sampled."""
        proposal = keras_tuner.HyperParameters()
        for hyperparameter in self.hyperparameters.space:
            proposal.merge([hyperparameter])
            if proposal.is_active(hyperparameter):
                name = hyperparameter.name
                is_mutated = name not in self.immutable_names and rng.random() < rate
                proposal.values[name] = _propose_value(hyperparameter, values.get(name), is_mutated, rng)
        return proposal


def _propose_value(
    hyperparameter: HyperParameter, value: Scalar | None, is_mutated: bool, rng: random.Random
) -> Scalar:
    if not hasattr(hyperparameter, "min_value"):  # a `Choice`; numeric ranges have `values` too
        if value is None or is_mutated or value not in hyperparameter.values:
            return rng.choice(hyperparameter.values)
        return value
    low, high = hyperparameter.min_value, hyperparameter.max_value
    number = value
    if value is None or not low <= value <= high:
        number = hyperparameter.prob_to_value(rng.random())
    elif is_mutated:
        quantile = rng.gauss(hyperparameter.value_to_prob(value), MUTATION_STDDEV)
        number = hyperparameter.prob_to_value(min(max(quantile, 0), 1 - 1e-9))
    # Three significant digits keep tables and configs readable.
    return number if isinstance(number, int) else min(max(float(f"{number:.3g}"), low), high)
