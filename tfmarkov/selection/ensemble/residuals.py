"""Corrections from the held-out residuals of labeled neighbors (Huang et al. 2021; Jia and Benson 2020)."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tfmarkov.learners.blending import compute_squared_loss, fit_blend
from tfmarkov.selection.ensemble.candidate import Candidate, MemberData
from tfmarkov.selection.ensemble.table import MAX_PROPAGATED_VALUES, LabeledTable

MIN_STRENGTH = 0.02  # a path with a smaller factor is not worth its product in inference


class Correction(NamedTuple):
    """A factor on the mean residual along each of `LabeledTable.label_paths`, and their held-out sum."""

    strengths: np.ndarray
    values: np.ndarray  # with a row for each of `Folds.scored_rows`


def fit_corrections(table: LabeledTable, candidates: Sequence[Candidate]) -> dict[Candidate, Correction]:
    """Return the corrections that lower the held-out loss of a candidate. Earlier candidates have priority.

    A candidate that reads labels is left as it is. Its residuals contain its neighbors' labels, so
    propagating them would return a node's own label to it. For the same reason, no factor is negative.
    """
    folds = table.folds
    table_rows = np.arange(folds.table_size)
    max_count = MAX_PROPAGATED_VALUES // (table.edge_count * folds.num_outputs * len(folds.fold_of_group) * 4)
    eligible = [
        candidate
        for candidate in candidates
        if not candidate.reads_labels and len(candidate.find_predicted_rows(table_rows)) == len(table_rows)
    ][:max_count]
    if not (eligible and folds.trusts_labels and table.paths):
        return {}
    rows = folds.scored_rows
    residuals = np.hstack([_compute_residuals(table, candidate) for candidate in eligible])
    means = np.array([table.propagate_held_out(path, residuals)[rows] for path in table.label_paths])
    corrections = {}
    for candidate, terms in zip(eligible, np.split(means, len(eligible), axis=2), strict=True):
        errors = folds.targets[rows] - candidate.predictions[rows]
        strengths, values = fit_blend(terms, errors, compute_squared_loss, is_convex=False)
        if np.square(errors - values).sum() < np.square(errors).sum() and strengths.max() >= MIN_STRENGTH:
            corrections[candidate] = Correction(strengths, values)
    return corrections


def build_residual_member(table: LabeledTable, strengths: Mapping[Candidate, np.ndarray]) -> MemberData:
    """Return the member that adds the corrections of all candidates, from their weighted `strengths`."""
    totals = np.sum(list(strengths.values()), axis=0)
    indices = np.flatnonzero(totals >= min(MIN_STRENGTH, totals.max()))
    residuals = np.sum(
        [
            factors[indices, None, None] * _compute_residuals(table, item)
            for item, factors in strengths.items()
        ],
        axis=0,
    )
    blocks = [{"path": list(table.label_paths[index])} for index in indices]
    return MemberData({"kind": "residuals", "blocks": blocks}, {"residuals": residuals.astype(np.float32)})


def _compute_residuals(table: LabeledTable, candidate: Candidate) -> np.ndarray:
    return np.nan_to_num(table.folds.targets - candidate.predictions)
