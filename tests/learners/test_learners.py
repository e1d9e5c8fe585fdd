"""Ridge regression, boosted trees and blending against independent references."""

import numpy as np
import pytest
import tensorflow as tf
from sklearn.linear_model import Ridge

from tfmarkov.learners import ridge
from tfmarkov.learners.blending import LOSSES, fit_blend
from tfmarkov.learners.boosting import ROUNDS_PER_CHECK, BoostingFold, fit_boosted_trees
from tfmarkov.ops import forest as forest_ops

PARAMETERS = {"num_leaves": 9, "min_data_in_leaf": 3}


def make_fold(activation, num_outputs, seed=0, count=300):
    """Return columns with zeros, ties and a large offset, and targets that depend on the first two."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, 5))
    scores = x[:, :2] @ rng.normal(size=(2, num_outputs)) + rng.normal(0, 0.3, (count, num_outputs))
    x[:, 1] += 1e4
    x[:, 2] = x[:, 0] * (x[:, 2] > 0)
    x[:, 3] = np.round(x[:, 0])
    targets = {
        "linear": scores,
        "sigmoid": scores > 0,
        "softmax": scores == scores.max(axis=1, keepdims=True),
    }
    x, y = x.astype(np.float32), targets[activation].astype(np.float32)
    return BoostingFold(x[100:], y[100:], x[:100], y[:100])


def convert_forest(forest):
    return forest_ops.ForestTensors(*map(tf.constant, forest), tf.constant(forest.compute_depth()))


@pytest.mark.parametrize("shape", [(30, 4), (12, 40)], ids=["tall", "wide"])
def test_ridge_equals_scikit_learn_and_refitting_without_each_row(monkeypatch, shape):
    monkeypatch.setattr(ridge, "RELATIVE_PENALTIES", np.array([0.5]))
    rng = np.random.default_rng(0)
    x, y = rng.normal(3, 1, shape).astype(np.float32), rng.normal(size=(shape[0], 2))
    fit = ridge.fit_ridge(x, y)
    penalty = 0.5 * x.var(axis=0).sum()
    np.testing.assert_allclose(x @ fit.kernel + fit.bias, Ridge(penalty).fit(x, y).predict(x), atol=1e-4)
    for row in range(len(x)):
        others = np.arange(len(x)) != row
        expected = Ridge(penalty).fit(x[others], y[others]).predict(x[[row]])[0]
        np.testing.assert_allclose(fit.held_out_predictions[row], expected, atol=1e-3)


def test_ridge_on_constant_columns_predicts_the_mean():
    fit = ridge.fit_ridge(np.ones((4, 2), np.float32), np.array([[1.0], [2], [3], [6]]))
    np.testing.assert_allclose(fit.held_out_predictions[:, 0], [11 / 3, 10 / 3, 3, 2], rtol=1e-6)
    np.testing.assert_allclose(np.ones(2) @ fit.kernel + fit.bias, 3)


@pytest.mark.parametrize(
    ("activation", "num_outputs"), [("linear", 1), ("softmax", 2), ("softmax", 4), ("sigmoid", 3)]
)
def test_trees_in_tensorflow_equal_lightgbm(activation, num_outputs):
    fold = make_fold(activation, num_outputs)
    fit = fit_boosted_trees([fold], activation, PARAMETERS, 40)
    forest = fit.to_forest(1)
    # Rows that lie exactly on thresholds, and on the next float32, test the direction of the comparison.
    splits = np.flatnonzero(forest.find_splits())[:50]
    boundary = np.repeat(fold.x[:1], 2 * len(splits), axis=0)
    values = np.append(forest.thresholds[splits], np.nextafter(forest.thresholds[splits], np.float32(np.inf)))
    boundary[np.arange(len(values)), np.tile(forest.split_columns[splits], 2)] = values
    x = np.concatenate([fold.validation_x, boundary[np.abs(values) > 1e-30]])
    expected = np.zeros((len(x), num_outputs))
    for booster, outputs in fit.boosters[0]:
        expected[:, outputs] = booster.predict(x, num_iteration=fit.best_round, raw_score=True).reshape(
            len(x), -1
        )
    assert expected.std() > 0.3
    actual = forest_ops.evaluate_forest(convert_forest(forest), tf.constant(x), num_outputs)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_forest_of_several_folds_is_their_mean_also_across_chunks():
    fit = fit_boosted_trees([make_fold("linear", 1, seed) for seed in range(3)], "linear", PARAMETERS, 30)
    x = np.random.default_rng(0).normal(size=(10_000, 5)).astype(np.float32)
    forest = fit.to_forest(3)
    assert len(x) * len(forest.roots) > forest_ops.MAX_CHUNK_ELEMENTS
    expected = np.mean(
        [boosters[0][0].predict(x, num_iteration=fit.best_round) for boosters in fit.boosters], axis=0
    )
    actual = forest_ops.evaluate_forest(convert_forest(forest), tf.constant(x), 1)
    np.testing.assert_allclose(actual[:, 0], expected, atol=1e-5)


def test_forest_without_splits_predicts_the_mean():
    x, y = np.zeros((20, 2), np.float32), np.full((20, 1), 3, np.float32)
    forest = fit_boosted_trees([BoostingFold(x, y, x, y)], "linear", {}, 20).to_forest(1)
    np.testing.assert_allclose(forest_ops.evaluate_forest(convert_forest(forest), tf.constant(x), 1), 3)


def test_gradient_of_trees_is_the_slope_of_the_function_that_they_approximate():
    x = np.random.default_rng(0).uniform(-2, 2, (2000, 2)).astype(np.float32)
    fold = BoostingFold(x, 3 * x[:, :1], x, 3 * x[:, :1])
    forest = convert_forest(fit_boosted_trees([fold], "linear", {}, 100).to_forest(1))
    rows = tf.zeros((2, 2))
    with tf.GradientTape() as tape:
        tape.watch(rows)
        output = forest_ops.evaluate_forest_with_slopes(forest, rows, tf.ones(2), 1)[1, 0]
    np.testing.assert_allclose(tape.gradient(output, rows), [[0, 0], [3, 0]], atol=0.1)


def test_boosting_ends_when_asked_to():
    fit = fit_boosted_trees([make_fold("linear", 1)], "linear", PARAMETERS, 1000, should_stop=lambda: True)
    assert fit.best_round == ROUNDS_PER_CHECK


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_blend_weights_are_inversely_proportional_to_independent_variances(loss):
    rng = np.random.default_rng(0)
    targets = rng.normal(size=(20_000, 1))
    terms = targets + rng.normal(size=(3, *targets.shape)) * np.array([1, 2, 100])[:, None, None]
    np.testing.assert_allclose(fit_blend(terms, targets, LOSSES[loss]).weights, [0.8, 0.2, 0], atol=0.02)


def test_blend_with_log_loss_recovers_a_mixture():
    rng = np.random.default_rng(0)
    terms = rng.random((2, 20_000, 1))
    targets = rng.random((20_000, 1)) < 0.7 * terms[0] + 0.3 * terms[1]
    np.testing.assert_allclose(fit_blend(terms, targets, LOSSES["log"]).weights, [0.7, 0.3], atol=0.03)


def test_held_out_sums_of_noise_do_not_fit_the_targets():
    rng = np.random.default_rng(0)
    targets, terms = rng.normal(size=(40, 1)), rng.normal(size=(15, 40, 1))
    blend = fit_blend(terms, targets, LOSSES["squared"], is_convex=False)
    baseline_error = np.square(targets).sum()
    assert np.square(targets - np.tensordot(blend.weights, terms, 1)).sum() < baseline_error
    assert np.square(targets - blend.held_out_sums).sum() > baseline_error
