"""The search space, and its use by the tuners of Keras Tuner."""

import random

import keras_tuner
import numpy as np
import pytest

import tfmarkov
from tests.helpers import make_community_graph, make_regression_graph
from tfmarkov import InputError
from tfmarkov.errors import TfmarkovWarning
from tfmarkov.selection.oracle import LocalSearchOracle
from tfmarkov.selection.search import get_initial_trials
from tfmarkov.tasks import Classification

GRAPH = make_community_graph(360)
EXPLICIT_DATA = {"x": GRAPH.train[0], "y": GRAPH.train[1], "validation_data": GRAPH.validation}


def test_settings_are_conditional_on_the_architecture():
    hypermodel = tfmarkov.HyperModel(GRAPH)
    space = keras_tuner.HyperParameters()
    hypermodel.declare_hyperparameters(space)
    oracle = LocalSearchOracle([], id, (), objective=hypermodel.objective, hyperparameters=space)
    proposals = [oracle._mutate_values({}, 0, random.Random(seed)) for seed in range(60)]
    trials = [hypermodel.declare_hyperparameters(proposal) for proposal in proposals]
    assert {values["markov"] for values in trials} == {"none", "loss", "chain", "equilibrium"}
    for values in trials:
        assert ("gamma" in values) == (values["markov"] == "loss")
        assert ("depth" in values) == (values["markov"] != "equilibrium")
        assert ("floor" in values) == (values.get("activation") == "positive_relu")


def test_architectures_that_reject_a_fixed_setting_are_omitted():
    with pytest.warns(TfmarkovWarning, match="The search omits `markov='(chain|loss)'`"):
        hypermodel = tfmarkov.HyperModel(GRAPH, fanout=5)
    assert {values["markov"] for values in get_initial_trials(hypermodel)} == {"equilibrium", "none"}


def test_few_labels_are_cross_validated_without_the_test_nodes():
    dataset = Classification.make_dataset(make_community_graph(90))
    splits = Classification.make_validation_splits(dataset)
    assert len(splits) == 5
    used_rows = np.concatenate([(*split.train, *split.validation) for split in splits])
    assert not np.isin(dataset.get_split().test, used_rows).any()


def test_many_labels_are_validated_on_one_split():
    assert len(Classification.make_validation_splits(Classification.make_dataset(GRAPH))) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tuner_class", "options", "data"),
    [
        (keras_tuner.RandomSearch, {"max_trials": 2}, {}),
        (keras_tuner.BayesianOptimization, {"max_trials": 3, "num_initial_points": 2}, {}),
        (keras_tuner.Hyperband, {"max_epochs": 3}, {}),
        (keras_tuner.RandomSearch, {"max_trials": 2}, EXPLICIT_DATA),
    ],
)
def test_best_models_of_a_keras_tuner_have_their_trial_scores(tuner_class, options, data, tmp_path):
    hypermodel = tfmarkov.HyperModel(GRAPH, {"markov": ["none", "loss"], "depth": [2]}, epochs=10, width=8)
    tuner = tuner_class(hypermodel, objective=hypermodel.objective, directory=tmp_path, seed=1, **options)
    tuner.search(verbose=0, **data)
    nodes, labels = GRAPH.validation
    for model, trial in zip(tuner.get_best_models(2), tuner.oracle.get_best_trials(2), strict=True):
        assert np.mean(model.predict(nodes).argmax(axis=1) == labels) == pytest.approx(trial.score)


@pytest.mark.slow
def test_executions_of_a_trial_use_different_seeds(tmp_path):
    scores = []

    class RecordingHyperModel(tfmarkov.HyperModel):
        def fit(self, *args, **kwargs):
            logs = super().fit(*args, **kwargs)
            scores.append(logs["val_mae"])
            return logs

    graph = make_regression_graph(360, scale=10.0, offset=100.0)
    hypermodel = RecordingHyperModel(graph, markov="none", depth=2, epochs=3, metric="mae")
    options = {"max_trials": 1, "executions_per_trial": 3, "directory": tmp_path, "seed": 1}
    tuner = keras_tuner.RandomSearch(hypermodel, objective=hypermodel.objective, **options)
    tuner.search(verbose=0)
    assert len(set(scores)) == 3
    nodes, targets = graph.validation
    best_error = np.abs(tuner.get_best_models()[0].predict(nodes) - targets).mean()
    assert best_error == pytest.approx(min(scores), rel=1e-4)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"gama": [1]}, "Did you mean"),
        ({"gamma": {"min": 0.5}}, "min, max"),
        ({"gamma": [2]}, "at most 1"),
        ({"seed": [1]}, "cannot be"),
    ],
)
def test_invalid_range_raises_input_error(space, message):
    with pytest.raises(InputError, match=message):
        tfmarkov.HyperModel(GRAPH, space)
