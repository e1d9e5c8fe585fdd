"""How well one attribute predicts a target under leave-one-out cross-validation."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

MIN_CLASS_SKILL = 0.9
MIN_NUMBER_SKILL = 0.99
MIN_EVIDENCE_BITS = 12


class Score(NamedTuple):
    """The result of a cross-validation.

    Attributes:
        skill: 1 minus the ratio of the error to the error at chance. It is 1 for perfect predictions.
        evidence_bits: Minus the binary logarithm of the chance that an unrelated attribute is perfect.
        row_count: The number of rows that could be predicted.
    """

    skill: float = 0.0
    evidence_bits: float = 0.0
    row_count: int = 0


def score_codes(codes: np.ndarray, classes: np.ndarray) -> Score:
    """Predict each row's class as the majority among the other rows that have its code."""
    is_shared = np.bincount(codes)[codes] > 1
    codes = codes[is_shared]
    classes = classes[is_shared]
    if not len(codes) or np.ptp(classes) == 0:
        return Score()
    counts = sp.csr_array((np.ones(len(codes)), (codes, classes)))
    majority_counts = counts.max(axis=1).toarray()
    is_strict_majority = 2 * majority_counts > counts.sum(axis=1) + 1
    correct_count = majority_counts[is_strict_majority].sum()
    shares = np.bincount(classes) / len(classes)
    skill = 1 - (1 - correct_count / len(codes)) / (1 - np.square(shares).sum())
    # The first row with each code only determines the prediction for the others.
    bits = -np.log2(shares[classes]) @ (1 - 1 / np.bincount(codes)[codes])
    return Score(skill, bits, len(codes))


def score_numbers(values: np.ndarray, classes: np.ndarray) -> Score:
    """Predict each row's class as that of the row with the next smaller value.

    The errors at the thresholds between K contiguous classes are not counted.
    """
    shares = np.bincount(classes) / len(classes)
    threshold_count = np.count_nonzero(shares) - 1
    chance_error_count = (len(classes) - 1) * (1 - np.square(shares).sum()) - threshold_count
    if chance_error_count <= 0:
        return Score()
    error_count = np.count_nonzero(np.diff(classes[_sort_with_random_ties(values)])) - threshold_count
    bits = -np.log2(shares[classes]).sum() - threshold_count * np.log2(len(classes))
    return Score(1 - error_count / chance_error_count, bits, len(classes))


def score_regression(values: np.ndarray, targets: np.ndarray) -> Score:
    """Predict the rank of each row's target as that of the row with the next smaller value."""
    _, inverse, counts = np.unique(targets, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[inverse]
    if len(counts) < 2:
        return Score()
    # A monotone attribute has this error too, because consecutive distinct targets differ in rank.
    unavoidable_error = np.square((counts[1:] + counts[:-1]) / 2).sum()
    chance_error = 2 * len(ranks) * ranks.var() - unavoidable_error
    if chance_error <= 0:
        return Score()
    error = np.square(np.diff(ranks[_sort_with_random_ties(values)])).sum() - unavoidable_error
    return Score(1 - error / chance_error, -np.log2(counts[inverse] / len(ranks)).sum() / 2, len(ranks))


def _sort_with_random_ties(values: np.ndarray) -> np.ndarray:
    """Return the sorting order. Ties are shuffled, because the rows may be sorted by label."""
    shuffled = np.random.default_rng(0).permutation(len(values))
    return shuffled[np.argsort(values[shuffled], kind="stable")]
