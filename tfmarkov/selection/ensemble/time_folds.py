"""Folds for examples that are ordered in time: each is predicted from the examples before it."""

from typing import override

import numpy as np

from tfmarkov.data import Dataset, Split
from tfmarkov.data.time_splits import make_time_folds
from tfmarkov.selection.ensemble.folds import MAX_FOLD_ROWS, NOT_VALIDATED, Folds
from tfmarkov.settings import Settings
from tfmarkov.tasks.base import HeadValues

NUM_TIME_FOLDS = 3
FOLD_SHARE = 0.12
MIN_FOLD_ROWS = 100  # unless that is more than `MAX_FOLD_SHARE`
MAX_FOLD_SHARE = 0.2
MIN_SINGLE_FOLD_ROWS = 8000  # a fold of this size compares candidates without earlier folds
MIN_CALIBRATION_ROWS = 500
HALF_LIFE_SHARE = 0.4  # a row's weight halves with each such share of the training rows that is later


class TimeFolds(Folds):
    """Expanding-window folds of the training and validation examples, with the latest rows first.

    No fold's model sees the latest rows, so each final model is fitted again to `final_rows`.
    """

    is_chronological = True

    @override
    def split_rows(self, fold: int, table_only: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows whose labels are known when `fold` starts, and those in it."""
        training, validation, _ = self._time_folds[fold].get_parts()
        return training[training < self.table_size] if table_only else training, validation

    @override
    def compute_sample_weights(self, rows: np.ndarray) -> np.ndarray:
        negated = -np.asarray(self.examples.times).view(np.int64)[rows]
        weights = 0.5 ** (np.searchsorted(negated, negated) / (HALF_LIFE_SHARE * len(rows)))
        return weights / weights.mean()

    @override
    def calibrate_head(self, predictions: np.ndarray, rows: np.ndarray) -> tuple[HeadValues, np.ndarray]:
        """Calibrate on the latest of `rows`, whose class shares and errors are most like the future's."""
        latest = np.argsort(rows)[: max(len(self.split_rows(0)[1]), MIN_CALIBRATION_ROWS)]
        values, _ = super().calibrate_head(predictions[latest], rows[latest])
        decoded = self.task.decode_predictions(predictions, self.head_values)
        return values, self.task.apply_calibration(self.graph, decoded, values)

    @override
    def _assign_folds(self, dataset: Dataset, split: Split) -> None:
        gap = dataset.graph.label_gap
        assert gap is not None
        self.is_cross_validated = self.trusts_labels = False
        parts = [_sort_latest_first(part, dataset) for part in (split.validation, split.train)]
        rows = np.concatenate(parts)
        self._set_examples(dataset, _sort_latest_first(rows, dataset) if self.uses_validation else rows)
        if self.uses_validation:
            size = round(max(FOLD_SHARE * len(rows), min(MIN_FOLD_ROWS, MAX_FOLD_SHARE * len(rows))))
            sizes = [min(size, MAX_FOLD_ROWS)] * (1 if size >= MIN_SINGLE_FOLD_ROWS else NUM_TIME_FOLDS)
            self._time_folds = make_time_folds(np.asarray(self.examples.times), gap, sizes)
        else:
            validation, training = np.split(np.arange(len(rows)), [len(split.validation)])
            self._time_folds = [Split(training, validation)]
        self.final_rows = np.arange(0 if self.uses_validation else len(split.validation), len(rows))
        self.num_folds = self.num_scored_folds = len(self._time_folds)
        self.scored_rows = np.concatenate([fold.validation for fold in self._time_folds])
        # The table must hold the validated rows, and as many again to fit.
        self.table_size = min(max(self.table_size, 2 * (int(self.scored_rows.max()) + 1)), len(rows))
        self.groups = np.zeros(len(rows), np.int64)
        self.fold_of_group = np.array([NOT_VALIDATED])


def make_folds(dataset: Dataset, settings: Settings, split: Split, uses_validation: bool) -> Folds:
    """Return `TimeFolds` if the examples are ordered in time and allow a fold, and otherwise `Folds`."""
    gap, times = dataset.graph.label_gap, dataset.examples.times
    if gap is None or times is None:
        return Folds(dataset, settings, split, uses_validation)
    has_time_fold = make_time_folds(times[np.concatenate([split.train, split.validation])], gap, [1])
    return (TimeFolds if has_time_fold else Folds)(dataset, settings, split, uses_validation)


def _sort_latest_first(rows: np.ndarray, dataset: Dataset) -> np.ndarray:
    shuffled = np.random.default_rng(0).permutation(rows)  # a prefix of one time's rows is then a sample
    return shuffled[np.argsort(-np.asarray(dataset.examples.times).view(np.int64)[shuffled], kind="stable")]
