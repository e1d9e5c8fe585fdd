"""Metrics for rare classes, decision thresholds, and the paired comparison of two models."""

import numpy as np
import pytest
from sklearn import metrics as reference

from tfmarkov.metrics import METRICS
from tfmarkov.metrics.classification import compute_macro_f1, compute_precision_at_k
from tfmarkov.metrics.comparison import PairedPredictions, estimate_gain
from tfmarkov.metrics.thresholds import apply_thresholds, fit_thresholds


def sample_calibrated(count, seed=0):
    """Return targets of which about 5% are 1, and their true probabilities."""
    rng = np.random.default_rng(seed)
    positive = rng.beta(0.4, 8, count)
    return (rng.random(count) < positive).astype(int), np.column_stack([1 - positive, positive])


def test_log_loss_equals_scikit_learn():
    targets, probabilities = sample_calibrated(500)
    assert METRICS["log_loss"].compute_score(targets, probabilities) == pytest.approx(
        reference.log_loss(targets, probabilities)
    )


@pytest.mark.parametrize("rare_class", [0, 1])
def test_average_precision_is_that_of_the_rarer_class(rare_class):
    targets, probabilities = sample_calibrated(500)
    expected = reference.average_precision_score(targets, probabilities[:, 1])
    if rare_class == 0:
        targets, probabilities = 1 - targets, probabilities[:, ::-1]
    assert METRICS["average_precision"].compute_score(targets, probabilities) == pytest.approx(expected)


@pytest.mark.parametrize(("k", "expected"), [(1, 1.0), (2, 2 / 3), (4, 0.5), (5, 0.6)])
def test_precision_at_k_shares_ties(k, expected):
    is_positive = np.array([True, True, False, False, True])
    assert compute_precision_at_k(is_positive, np.array([9, 5, 5, 5, 1]), k) == pytest.approx(expected)


def test_threshold_reaches_nearly_the_best_f1_on_new_examples():
    thresholds = fit_thresholds(*sample_calibrated(3000))
    targets, probabilities = sample_calibrated(50_000, seed=1)
    scores = [
        compute_macro_f1(targets, apply_thresholds(probabilities, np.array([1 - value, value])))
        for value in (thresholds[1], 0.5, *np.arange(0.05, 0.5, 0.05))
    ]
    assert thresholds.sum() == pytest.approx(1)
    assert scores[0] > scores[1] + 0.05
    assert scores[0] > max(scores) - 0.01


def test_thresholds_stay_at_one_half_if_others_gain_nothing():
    assert fit_thresholds(np.array([0, 1, 2]), np.eye(3) * 0.7 + 0.1).tolist() == [0.5] * 3


@pytest.mark.parametrize("count", [2000, 40_000])
def test_interval_of_a_gain_matches_the_normal_approximation(count):
    rng = np.random.default_rng(0)
    targets = np.zeros(count)
    model, other = rng.normal(0, 1, count), rng.normal(0, 1.2, count)
    differences = np.abs(other) - np.abs(model)
    gain = estimate_gain(METRICS["mae"], [PairedPredictions(targets, model, other)] * 2)
    assert gain["gain"] == pytest.approx(differences.mean())
    assert gain["upper"] - gain["lower"] == pytest.approx(
        2 * 1.96 * differences.std() / np.sqrt(count), rel=0.15
    )


def test_copies_of_an_example_in_one_group_do_not_narrow_the_interval():
    rng = np.random.default_rng(0)
    run = PairedPredictions(np.zeros(200), rng.normal(0, 1, 200), rng.normal(0, 1.2, 200), np.arange(200))
    copies = PairedPredictions._make(np.tile(values, 9) for values in run)
    assert estimate_gain(METRICS["mae"], [copies]) == pytest.approx(estimate_gain(METRICS["mae"], [run]))
