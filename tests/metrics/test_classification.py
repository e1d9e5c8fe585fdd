"""Classification metrics and calibration."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

from tfmarkov.metrics import METRICS
from tfmarkov.metrics.calibration import compute_calibration_error, fit_calibration

RNG = np.random.default_rng(0)
LOGITS = RNG.normal(0, 2, (20_000, 3))
LABELS = (LOGITS + RNG.gumbel(size=LOGITS.shape)).argmax(axis=1)
TIED_PROBABILITIES = softmax(LOGITS.round(), axis=1)


def test_accuracy_equals_scikit_learn():
    expected = metrics.accuracy_score(LABELS, TIED_PROBABILITIES.argmax(axis=1))
    assert METRICS["accuracy"].compute_score(LABELS, TIED_PROBABILITIES) == expected


def test_macro_f1_equals_scikit_learn():
    expected = metrics.f1_score(LABELS, TIED_PROBABILITIES.argmax(axis=1), average="macro")
    assert METRICS["macro_f1"].compute_score(LABELS, TIED_PROBABILITIES) == pytest.approx(expected)


def test_roc_auc_equals_scikit_learn():
    expected = metrics.roc_auc_score(LABELS, TIED_PROBABILITIES, multi_class="ovr")
    assert METRICS["roc_auc"].compute_score(LABELS, TIED_PROBABILITIES) == pytest.approx(expected)


def test_multi_label_macro_f1_scores_each_class():
    probabilities = softmax(LOGITS, axis=1)
    labels = (LOGITS > 1).astype(int)
    expected = metrics.f1_score(labels, probabilities > 0.5, average="macro")
    assert METRICS["macro_f1"].compute_score(labels, probabilities) == pytest.approx(expected)


@pytest.mark.parametrize("max_probability", [0.004, 1e-12])
def test_roc_auc_resolves_small_probabilities(max_probability):
    positive = np.linspace(0.1, 1, 10, dtype=np.float32) * max_probability
    probabilities = np.stack([1 - positive, positive], axis=1)
    assert METRICS["roc_auc"].compute_score(np.repeat([0, 1], 5), probabilities) == 1


def test_non_finite_predictions_score_nan():
    assert np.isnan(METRICS["accuracy"].compute_score(np.array([0]), np.array([[np.nan, 0]])))


def test_temperature_undoes_overconfidence():
    assert fit_calibration(LABELS, softmax(3 * LOGITS, axis=1)).temperature == pytest.approx(3, rel=0.05)


def test_calibration_error_is_small_for_true_probabilities():
    assert compute_calibration_error(LABELS, softmax(LOGITS, axis=1)) < 0.015


def test_calibration_error_is_large_for_overconfident_probabilities():
    assert compute_calibration_error(LABELS, softmax(3 * LOGITS, axis=1)) > 0.1


def test_calibration_error_detects_a_shifted_prior():
    labels = (np.arange(1000) < 20).astype(int)
    assert compute_calibration_error(labels, np.tile([0.85, 0.15], (1000, 1))) == pytest.approx(0.13)


def test_bias_undoes_a_shifted_prior():
    shifted = softmax(2 * LOGITS + [3, 0, -1], axis=1)
    calibrated = fit_calibration(LABELS, shifted, fit_bias=True).apply_to(shifted, multi_label=False)
    np.testing.assert_allclose(calibrated, softmax(LOGITS, axis=1), atol=0.03)


def test_bias_undoes_a_shifted_multi_label_prior():
    expected = expit(LOGITS - 4)
    labels = (np.random.default_rng(1).random(LOGITS.shape) < expected).astype(int)
    calibration = fit_calibration(labels, expit(LOGITS), fit_bias=True)
    np.testing.assert_allclose(calibration.apply_to(expit(LOGITS), multi_label=True), expected, atol=0.05)
