"""The labeled rows from which an ensemble learns, divided into folds. It holds no test label."""

from typing import ClassVar, cast

import numpy as np

from tfmarkov.data import Dataset, Examples, Split
from tfmarkov.data.schema import GraphSchema
from tfmarkov.data.shift import estimate_coverage_ratio, has_feature_shift
from tfmarkov.data.splitters import assign_folds
from tfmarkov.learners.activations import apply_activation
from tfmarkov.learners.blending import LOSSES
from tfmarkov.metrics import calibration
from tfmarkov.settings import Settings
from tfmarkov.tasks.base import HeadValues
from tfmarkov.tasks.node_task import MIN_HOLDOUT_SIZE, NUM_FOLDS, NodeTask

NUM_GROUPS = 2 * NUM_FOLDS
MIN_HOLDOUT_ROWS = 1000  # a fold of this size compares candidates without the other folds
MAX_FOLD_ROWS = 20_000
MAX_TABLE_TARGETS = 1_000_000  # rows times outputs that linear models and trees are fitted to
MIN_ROWS_PER_BIAS = 20
NOT_VALIDATED = -1
# Values of `estimate_coverage_ratio`.
MIN_VALIDATION_COVERAGE = 0.8
MIN_TEST_COVERAGE = 0.4


class Folds:
    """The training and validation examples of `split`, in groups. A fold consists of whole groups.

    Labels that are inputs come from other groups only. The first `table_size` rows are those that linear
    models and trees are fitted to. Any others form one more group, which is never validated.

    Args:
        dataset: The graph and its examples.
        settings: The settings of the run.
        split: The run's split.
        uses_validation: Whether the final model also learns from the validation examples.

    Attributes:
        is_cross_validated: Whether all rows are in folds. Otherwise the validation examples are the only
            fold, because they must stay unseen or do not resemble the training examples.
        trusts_labels: Whether the test nodes are about as close to labels as the validated rows are. If not,
            the folds would overrate a candidate that reads labels.
        examples: The examples.
        targets: Their `(n, C)` class indicators or standardized numbers.
        groups: The group of each row.
        fold_of_group: The fold of each group, or `NOT_VALIDATED`.
        final_rows: The rows whose labels the final model may use.
        scored_rows: The rows on which candidates are compared and weighted.
    """

    is_chronological: ClassVar[bool] = False

    def __init__(self, dataset: Dataset, settings: Settings, split: Split, uses_validation: bool) -> None:
        self.graph = dataset.graph
        self.task = task = cast(NodeTask, settings.task)
        self.seed = settings.training.seed
        self.schema = schema = GraphSchema.from_graph(self.graph)
        self.activation = task.get_activation(schema)
        self.loss = LOSSES[task.get_metric().surrogate_loss]
        self.num_outputs = task.get_output_dims(schema)[0]
        self.uses_validation = uses_validation or not len(split.validation)
        self._assign_folds(dataset, split)
        initial_values = task.get_initial_head_values(schema)
        final_targets = self.examples.targets[self.final_rows]
        self.head_values = initial_values | task.adapt_head(schema, final_targets, initial_values)
        self.targets = self.encode_targets(self.examples.targets)
        self.prior = self.targets[self.final_rows].mean(axis=0)

    @property
    def final_table_rows(self) -> np.ndarray:
        """Those of `final_rows` that are in the table."""
        return self.final_rows[self.final_rows < self.table_size]

    def score_first_fold_only(self) -> None:
        """Compare candidates on the first fold. Call it before any candidate is fitted."""
        self.num_scored_folds = 1
        self.scored_rows = self.split_rows(0)[1][:MAX_FOLD_ROWS]

    def split_rows(self, fold: int, table_only: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows outside `fold`, and those in it."""
        is_inside = self.fold_of_row[: self.table_size if table_only else None] == fold
        return np.flatnonzero(~is_inside), np.flatnonzero(is_inside)

    def encode_targets(self, values: np.ndarray) -> np.ndarray:
        """Return targets or a model's predictions in the form of `targets`."""
        encoded = self.task.encode_labels(self.schema, values, self.head_values)
        return encoded[:, : self.num_outputs].astype(np.float32)

    def fit_logit_scaling(self, logits: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the scale and the bias that calibrate the held-out `logits` of `rows`."""
        if self.activation == "linear":
            return 1.0, np.zeros(1)
        has_bias = self.activation == "sigmoid" or len(rows) >= MIN_ROWS_PER_BIAS * self.num_outputs
        probabilities = apply_activation(self.activation, logits)
        fitted = calibration.fit_calibration(self.examples.targets[rows], probabilities, fit_bias=has_bias)
        return 1 / fitted.temperature, fitted.bias

    def calibrate_head(self, predictions: np.ndarray, rows: np.ndarray) -> tuple[HeadValues, np.ndarray]:
        """Return the head values that calibrate the held-out `predictions` of `rows`, and their result."""
        decoded = self.task.decode_predictions(predictions, self.head_values)
        values, calibrated = self.task.fit_calibration(self.graph, self.take_examples(rows), decoded, True)
        return self.head_values | values, calibrated

    def compute_score(self, predictions: np.ndarray, rows: np.ndarray) -> float:
        """Return the task's metric for the held-out `predictions` of `rows`, after `calibrate_head`."""
        values, calibrated = self.calibrate_head(predictions, rows)
        return self.task.compute_score(self.examples.targets[rows], calibrated, values)

    def compute_losses(self, predictions: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the surrogate loss of each of `rows`."""
        return self.loss(self.targets[rows], predictions)[0].sum(axis=1)

    def take_examples(self, rows: np.ndarray) -> Examples:
        """Return the examples at `rows`."""
        return self.examples.take_rows(rows)

    def compute_sample_weights(self, rows: np.ndarray) -> np.ndarray:
        """Return the weights with which linear models and trees are fitted to the sorted `rows`."""
        return np.ones(len(rows))

    def _set_examples(self, dataset: Dataset, rows: np.ndarray) -> None:
        self.examples = dataset.examples.take_rows(rows)
        self.table_size = min(len(rows), max(MAX_TABLE_TARGETS // self.num_outputs, 2 * MAX_FOLD_ROWS))

    def _assign_folds(self, dataset: Dataset, split: Split) -> None:
        """Set the examples, and the attributes that divide them."""
        self.is_cross_validated = self.uses_validation and not _is_validation_shifted(dataset, split)
        pooled_rows = np.concatenate([split.train, split.validation])
        nodes = dataset.examples.inputs
        self.trusts_labels = not self.is_cross_validated or (
            estimate_coverage_ratio(self.graph, nodes[pooled_rows], nodes[split.test]) >= MIN_TEST_COVERAGE
        )

        rng = np.random.default_rng(self.seed)
        rows = np.append(
            rng.permutation(split.validation.copy())[:MAX_FOLD_ROWS], rng.permutation(split.train)
        )
        if self.is_cross_validated:
            rows = rng.permutation(pooled_rows)
        self._set_examples(dataset, rows)
        self.groups = np.full(len(rows), NUM_GROUPS)
        self.fold_of_group = np.full(NUM_GROUPS + 1, NOT_VALIDATED)
        if self.is_cross_validated:
            count = 0
            self.groups[: self.table_size] = self._assign_groups(0, NUM_GROUPS)
            self.fold_of_group[:NUM_GROUPS] = np.arange(NUM_GROUPS) % NUM_FOLDS
            self.num_folds = min(NUM_FOLDS, int(self.groups.max()) + 1)
        else:
            count = min(len(split.validation), MAX_FOLD_ROWS)
            self.groups[:count] = self.fold_of_group[0] = 0
            self.groups[count : self.table_size] = 1 + self._assign_groups(count, NUM_GROUPS - 1)
            self.num_folds = 1
        self.final_rows = np.arange(0 if self.uses_validation else count, len(rows))

        self.fold_of_row = self.fold_of_group[self.groups]
        self.num_scored_folds = self.num_folds
        self.scored_rows = self.final_rows
        if self.num_folds == 1 or len(self.split_rows(0)[1]) >= MIN_HOLDOUT_ROWS:
            self.score_first_fold_only()

    def _assign_groups(self, start: int, num_groups: int) -> np.ndarray:
        """Return a stratified group for each table row from `start`. Copies of a record share one."""
        examples = self.take_examples(np.arange(start, self.table_size))
        records = np.arange(self.graph.num_nodes)
        if duplicates := self.graph.source.get("duplicates"):
            copies, originals = map(
                self.graph.get_node_indices, (list(duplicates), list(duplicates.values()))
            )
            is_present = (copies >= 0) & (originals >= 0)
            records[copies[is_present]] = originals[is_present]
        _, first_rows, record_of_row = np.unique(
            records[examples.inputs], return_index=True, return_inverse=True
        )
        first_rows_in_order = np.sort(first_rows)
        groups = assign_folds(examples.targets[first_rows_in_order], num_groups, self.seed)
        return groups[np.searchsorted(first_rows_in_order, first_rows[record_of_row])]


def _is_validation_shifted(dataset: Dataset, split: Split) -> bool:
    if len(split.validation) < MIN_HOLDOUT_SIZE:
        return False
    graph, nodes = dataset.graph, dataset.examples.inputs
    training, validation = nodes[split.train], nodes[split.validation]
    is_remote = estimate_coverage_ratio(graph, training, validation) < MIN_VALIDATION_COVERAGE
    return is_remote or has_feature_shift(graph, training, validation)
