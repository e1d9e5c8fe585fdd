"""The weights of an ensemble's candidates, each with and without its correction."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfmarkov.architectures import Ensemble
from tfmarkov.files import JSONObject
from tfmarkov.learners.blending import fit_blend
from tfmarkov.selection.ensemble.candidate import Candidate, MemberData
from tfmarkov.selection.ensemble.folds import Folds
from tfmarkov.selection.ensemble.residuals import Correction, build_residual_member, fit_corrections
from tfmarkov.selection.ensemble.table import LabeledTable

MIN_WEIGHT = 0.04  # a member with less changes few predictions, and costs as much inference as any other
EQUAL_WEIGHT_ROWS = 4000  # with so many rows in time folds, half of the total weight is divided equally
MIN_RELATIVE_GAIN = 0.75  # among the terms that gain this share of the best one's gain over the mean target


class Term(NamedTuple):
    """A candidate, with or without its correction, and its held-out predictions for the scored rows."""

    candidate: Candidate
    correction: Correction | None
    predictions: np.ndarray


class Weighting(NamedTuple):
    """The weight of each term, and predictions for the scored rows whose weights were fitted without them."""

    table: LabeledTable
    terms: list[Term]
    weights: np.ndarray
    predictions: np.ndarray

    def build_members(self) -> list[MemberData]:
        """Return the final model of each candidate with a weight, and the sum of their corrections."""
        weights: defaultdict[Candidate, float] = defaultdict(float)
        strengths = {}
        for term, weight in zip(self.terms, self.weights, strict=True):
            if weight:
                weights[term.candidate] += weight
                if term.correction is not None:
                    strengths[term.candidate] = weight * term.correction.strengths
        ranked = sorted(
            weights, key=lambda candidate: -weights[candidate]
        )  # a deadline may stop later refits
        members = [candidate.build_weighted_member(weights[candidate]) for candidate in ranked]
        return [*members, build_residual_member(self.table, strengths)] if strengths else members

    def make_leaderboard(self, candidates: Sequence[Candidate]) -> list[JSONObject]:
        """Return an entry for each term, best first, and then for each of `candidates` that was dropped."""
        folds = self.table.folds
        entries: list[JSONObject] = [
            {
                "name": term.candidate.name + ("" if term.correction is None else " + residuals"),
                "validation": folds.compute_score(term.predictions, folds.scored_rows),
                "weight": float(weight),
                "seconds": term.candidate.seconds if term.correction is None else 0.0,
                "dropped": False,
            }
            for term, weight in zip(self.terms, self.weights, strict=True)
        ]
        entries.sort(key=lambda entry: -folds.task.get_metric().get_sort_key(entry["validation"]))
        for candidate in candidates:
            if all(term.candidate is not candidate for term in self.terms):
                rows = candidate.find_predicted_rows(folds.scored_rows)
                score = folds.compute_score(candidate.predictions[rows], rows)
                entries.append(
                    {
                        "name": candidate.name,
                        "validation": score,
                        "weight": 0.0,
                        "seconds": candidate.seconds,
                        "dropped": True,
                    }
                )
        return entries


def fit_weighting(table: LabeledTable, candidates: Sequence[Candidate]) -> Weighting:
    """Return the weights of `candidates`, which predict all scored rows and are sorted by their loss."""
    folds = table.folds
    rows = folds.scored_rows
    terms = [Term(candidate, None, candidate.predictions[rows]) for candidate in candidates]
    for candidate, correction in fit_corrections(table, candidates).items():
        corrected = Ensemble.add_correction(folds.activation, candidate.predictions[rows], correction.values)
        terms.append(Term(candidate, correction, corrected))
    term_predictions = np.array([term.predictions for term in terms])
    weights, predictions = fit_blend(term_predictions, folds.targets[rows], folds.loss)
    if folds.is_chronological:  # the weights that suit past periods best suit the next one less
        share = EQUAL_WEIGHT_ROWS / (EQUAL_WEIGHT_ROWS + len(rows))
        equal_weights = _weight_equally(folds, term_predictions)
        weights = (1 - share) * weights + share * equal_weights
        predictions = (1 - share) * predictions + share * np.tensordot(equal_weights, term_predictions, 1)
    totals = np.array(
        [weights[[other.candidate is term.candidate for other in terms]].sum() for term in terms]
    )
    weights *= (totals >= min(MIN_WEIGHT, totals.max())) & (weights > 1e-6)
    return Weighting(table, terms, weights / weights.sum(), predictions)


def _weight_equally(folds: Folds, predictions: np.ndarray) -> np.ndarray:
    """Return equal weights for those `(M, n, C)` `predictions` that are about as good as the best."""
    rows = folds.scored_rows
    trivial = np.broadcast_to(folds.prior, predictions.shape[1:])
    trivial_loss, *losses = (folds.compute_losses(values, rows).sum() for values in (trivial, *predictions))
    gains = trivial_loss - np.array(losses)
    is_competitive = gains >= min(MIN_RELATIVE_GAIN * gains.max(), gains.max())
    return is_competitive / is_competitive.sum()
