"""What the tasks that predict one value per node share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, cast, override

import numpy as np
from numpy.typing import ArrayLike

from tfmarkov import constraints
from tfmarkov.architectures import Architecture, EncoderSpec
from tfmarkov.config import SettingValues, Tracing, TrainingConfig, define_setting
from tfmarkov.data import Dataset, Examples, Graph, Split
from tfmarkov.data.arrays import validate_indices
from tfmarkov.data.example_nodes import take_example_nodes
from tfmarkov.data.links import merge_held_out_links
from tfmarkov.data.names import find_resource_nodes, get_key_columns, get_node_index, match_labeled_types
from tfmarkov.data.schema import GraphSchema
from tfmarkov.data.splitters import split_into_folds
from tfmarkov.data.statistics import GraphStatistics
from tfmarkov.errors import DivergedError, InputError
from tfmarkov.files import JSONObject
from tfmarkov.metrics import METRICS
from tfmarkov.tasks.base import (
    MAX_DEFAULT_BATCH_SIZE,
    HeadValues,
    PredictionRequest,
    Predictor,
    RunSummary,
    Task,
    ValidationResult,
)
from tfmarkov.tasks.report import Section, TaskReport

if TYPE_CHECKING:
    import pandas as pd
    import tensorflow as tf

    from tfmarkov.architectures.encoders.bound_encoder import BoundEncoder
    from tfmarkov.tasks.heads.node_head import NodeHead

MAX_SAMPLED_VALIDATION_NODES = 2000  # that one sampled subgraph holds
MIN_HOLDOUT_SIZE = 100  # with fewer validation nodes, settings are compared by cross-validation
NUM_FOLDS = 5
MIN_SAMPLED_EPOCHS = 30
MIN_SAMPLED_PATIENCE = 5
BASELINE_NAMES = {
    "features_alone": "ridge regression",
    "boosted_trees": "boosted trees",
    "label_propagation": "label propagation",
    "single_aggregate": "best single aggregate",
}

type HeadVariables = Mapping[str, tf.Tensor]  # the variables that `get_initial_head_values` declares


@dataclass(frozen=True, kw_only=True)
class NodeTask(Task, ABC):
    """A task whose examples are nodes. `NodeHead` serves every subclass, through the methods below."""

    supports_ensembles: ClassVar[bool] = True
    loss_metric: ClassVar[str]  # the metric that orders models as the default loss does
    trivial_baseline: ClassVar[str]  # the JSON key of the baseline that predicts the mean target
    missing_prediction: ClassVar[float]  # what the SavedModel returns for an unknown id
    prediction_dtype: ClassVar[str] = "float32"  # of the predictions and of the head's variables
    output_gain: ClassVar[float] = 1.0  # see `EncoderSpec`

    label_inputs: float = define_setting(
        0.0, constraints.RATE, "share of the training labels that each step uses as inputs", Tracing.SWITCH
    )
    refit: bool = define_setting(
        True,
        constraints.BOOLEAN,
        "also train on the validation nodes: in an ensemble, or if they were taken from a given training set",
        Tracing.VARIABLE,
    )

    # Methods that `NodeHead` calls

    @property
    def consistency_weight(self) -> float:
        """The weight of the consistency loss between two stochastic forward passes."""
        return 0.0

    @abstractmethod
    def get_output_dims(self, schema: GraphSchema) -> tuple[int, int]:
        """Return the number of encoder outputs per node, and the width of `encode_labels`."""

    @abstractmethod
    def get_activation(self, schema: GraphSchema) -> str:
        """Return the name of the Keras activation that is applied to `scale_outputs`."""

    @abstractmethod
    def get_default_loss(self, schema: GraphSchema) -> str:
        """Return the name of the Keras loss that `compile()` uses by default."""

    @abstractmethod
    def get_initial_head_values(self, schema: GraphSchema) -> HeadValues:
        """Return the names and initial values of the head's non-trainable variables."""

    @abstractmethod
    def adapt_head(self, schema: GraphSchema, targets: np.ndarray, values: HeadValues) -> HeadValues:
        """Return the head values to assign when a fit on `targets` begins. `values` are the current ones."""

    @abstractmethod
    def scale_outputs(self, outputs: tf.Tensor, variables: HeadVariables) -> tf.Tensor:
        """Map `(n, output_dim)` encoder outputs to logits, or to the units of the targets."""

    def normalize_for_loss(self, values: tf.Tensor, variables: HeadVariables) -> tf.Tensor:
        """Map targets or predictions to the scale on which the default loss compares them."""
        return values

    def to_decision_scores[Array](self, predictions: Array, values: Mapping[str, Any]) -> Array:
        """Return scores whose largest entry, or whose entries from 0.5, are the predicted classes."""
        return predictions

    @abstractmethod
    def encode_labels(self, schema: GraphSchema, targets: np.ndarray, values: HeadValues) -> np.ndarray:
        """Return `targets` as input rows. A row of zeros stands for an unknown label."""

    @abstractmethod
    def compute_serving_outputs(
        self, schema: GraphSchema, predictions: tf.Tensor, variables: HeadVariables, class_names: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Return the named outputs of the SavedModel, each with a row for each of `predictions`."""

    # Methods that this class calls

    @abstractmethod
    def validate_targets(self, graph: Graph, y: np.ndarray, count: int) -> np.ndarray:
        """Return `y` as the targets of `count` nodes, or raise `InputError`."""

    @abstractmethod
    def fit_calibration(
        self, graph: Graph, examples: Examples, predictions: np.ndarray, is_held_out: bool
    ) -> tuple[HeadValues, np.ndarray]:
        """Return the head values that calibrate `predictions`, and the calibrated predictions."""

    def apply_calibration(self, graph: Graph, predictions: np.ndarray, values: HeadValues) -> np.ndarray:
        """Return `predictions` as a head with the `values` of `fit_calibration` returns them."""
        return predictions

    def decode_predictions(self, encoded: np.ndarray, values: HeadValues) -> np.ndarray:
        """Return predictions from estimates of the first `output_dim` columns of `encode_labels`."""
        return encoded

    @abstractmethod
    def list_reported_metrics(self, graph: Graph) -> Sequence[str]:
        """Return the names of the metrics that are reported with `metric`."""

    @abstractmethod
    def make_prediction_columns(
        self, graph: Graph, predictions: np.ndarray, values: HeadValues
    ) -> dict[str, np.ndarray]:
        """Return the columns that follow `id` in the prediction table. `graph` is the training graph."""

    @abstractmethod
    def annotate_nodes(self, graph: Graph, predictions: np.ndarray) -> dict[str, np.ndarray]:
        """Return the true and predicted label of each node, as columns of text, from decision scores."""

    @abstractmethod
    def describe_errors(
        self, graph: Graph, examples: Examples, predictions: np.ndarray, values: HeadValues
    ) -> tuple[JSONObject, JSONObject, list[Section]]:
        """Return metrics.json entries about the model, entries about `examples`, and report sections."""

    def align_predictions(self, predictions: np.ndarray, previous_graph: Graph, graph: Graph) -> np.ndarray:
        """Return an earlier model's `predictions` with the columns of a model for `graph`."""
        return predictions

    def count_changes(self, graph: Graph, old: np.ndarray, new: np.ndarray) -> JSONObject:
        """Return metrics.json entries that compare two models' predictions for the same nodes."""
        return {}

    # Scoring

    def prepare_for_metric(self, predictions: np.ndarray, values: HeadValues, name: str = "") -> np.ndarray:
        """Return what the metric `name`, by default `metric`, scores: `predictions` or decision scores."""
        scores_decisions = METRICS[name or self.metric].scores_decisions
        return self.to_decision_scores(predictions, values) if scores_decisions else predictions

    def compute_score(
        self, targets: np.ndarray, predictions: np.ndarray, values: HeadValues, name: str = ""
    ) -> float:
        """Return the metric `name`, by default `metric`, for the `predictions` of a head with `values`."""
        return METRICS[name or self.metric].compute_score(
            targets, self.prepare_for_metric(predictions, values, name)
        )

    def compute_reported_scores(
        self, graph: Graph, targets: np.ndarray, predictions: np.ndarray, values: HeadValues
    ) -> dict[str, float]:
        """Return `compute_score` for `metric` and for `list_reported_metrics`."""
        names = dict.fromkeys([self.metric, *self.list_reported_metrics(graph)])
        return {name: self.compute_score(targets, predictions, values, name) for name in names}

    # The `Task` interface

    @classmethod
    @override
    def prepare_graph(cls, graph: Graph, previous_graph: Graph | None = None) -> Graph:
        return merge_held_out_links(cls.convert_labels(graph))

    @classmethod
    @override
    def make_dataset(cls, graph: Graph) -> Dataset:
        return Dataset.from_labeled_nodes(graph)

    @classmethod
    @override
    def make_validation_splits(cls, dataset: Dataset) -> tuple[Split, ...]:
        split = dataset.get_split()  # the validation nodes of other splits are among its test nodes
        is_chronological = dataset.graph.label_gap is not None and len(split.validation)
        if len(split.validation) >= MIN_HOLDOUT_SIZE or is_chronological:  # folds would see the future
            return (split,)
        num_folds = min(NUM_FOLDS, len(split.train) + len(split.validation))
        return split_into_folds(split, dataset.examples.targets, max(num_folds, 2), seed=0)

    @classmethod
    @override
    def get_defaults(
        cls, statistics: GraphStatistics, architecture: type[Architecture], overrides: SettingValues
    ) -> SettingValues:
        return architecture.get_node_defaults(statistics, overrides)

    @classmethod
    @override
    def get_variants(
        cls, statistics: GraphStatistics, architecture: type[Architecture], overrides: SettingValues
    ) -> dict[str, tuple[str, ...]]:
        return architecture.get_node_variants(statistics, overrides)

    @override
    def get_encoder_spec(self, schema: GraphSchema, architecture: Architecture) -> EncoderSpec:
        output_dim, label_dim = self.get_output_dims(schema)
        return EncoderSpec(
            output_dim,
            label_dim if self.label_inputs else 0,
            labeled_nodes_only=True,
            passes_per_step=2 if self.consistency_weight else 1,
            output_gain=self.output_gain,
            activation=self.get_activation(schema),
        )

    @override
    def requires_sampling(self, training: TrainingConfig) -> bool:
        return bool(training.fanout or training.batch_size)

    @override
    def get_sampling_defaults(self, statistics: GraphStatistics, training: TrainingConfig) -> SettingValues:
        """Return mini-batch defaults. `epochs` and `patience` are divided by the steps per epoch."""
        count = max(len(statistics.training_nodes), 1)
        batch_size = training.batch_size or min(count, MAX_DEFAULT_BATCH_SIZE)
        steps_per_epoch = math.ceil(count / batch_size)
        return {
            "batch_size": batch_size,
            "epochs": max(training.epochs // steps_per_epoch, MIN_SAMPLED_EPOCHS),
            "patience": max(training.patience // steps_per_epoch, MIN_SAMPLED_PATIENCE),
        }

    @override
    def build_head(self, encoder: BoundEncoder, schema: GraphSchema) -> NodeHead:
        from tfmarkov.tasks.heads.node_head import NodeHead

        return NodeHead(self, encoder, schema)

    @override
    def validate_examples(
        self, graph: Graph, x: ArrayLike, y: ArrayLike | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        nodes = validate_indices(x, graph.num_nodes, "`x`")
        if nodes.shape[1:] not in ((), (1,)) or not nodes.size:
            raise InputError(
                f"`x` must list one or more node indices, shape (n,). Received: shape={nodes.shape}."
            )
        return nodes.ravel(), None if y is None else self.validate_targets(graph, np.asarray(y), nodes.size)

    @override
    def get_max_monitored_examples(self, training: TrainingConfig) -> int | None:
        return MAX_SAMPLED_VALIDATION_NODES if training.fanout else None

    @override
    def should_refit(self, split: Split) -> bool:
        return self.refit and split.borrowed and len(split.validation) > 0

    @override
    def validate_model(self, model: Predictor, training: Examples, validation: Examples) -> ValidationResult:
        is_held_out = len(validation) > 0
        examples = validation if is_held_out else training
        predictions = _get_head(model).predict_examples(examples.inputs)
        if not np.isfinite(predictions).all():
            raise DivergedError("The trained model's predictions are not finite. Lower the learning rate.")
        calibration, predictions = self.fit_calibration(model.graph, examples, predictions, is_held_out)
        if not is_held_out:
            return ValidationResult(None, None, calibration)
        return ValidationResult(
            self.compute_score(examples.targets, predictions, calibration), predictions, calibration
        )

    @override
    def compute_metrics(self, model: Predictor, examples: Examples) -> dict[str, float]:
        predictions = _get_head(model).predict_examples(examples.inputs)
        return self.compute_reported_scores(
            model.graph, examples.targets, predictions, model.head.get_values()
        )

    @override
    def summarize_run(
        self, model: Predictor, dataset: Dataset, split: Split, previous: Predictor | None
    ) -> RunSummary:
        graph = model.graph
        head = _get_head(model)
        parts = {"test": split.test, "validation": split.validation, "training": split.train}
        part_name = next(name for name, rows in parts.items() if len(rows))
        examples = dataset.examples.take_rows(parts[part_name])
        if graph.relational is not None:  # each example costs its own inference, so the others are left out
            graph = take_example_nodes(graph, examples.inputs)
            examples = Examples(np.arange(len(examples)), examples.targets, examples.times)
        predictions = head.predict_graph(graph)
        metrics, test_details, sections = self.describe_errors(
            graph, examples, predictions[examples.inputs], head.get_values()
        )
        if part_name == "test":
            metrics |= test_details
        if previous is not None:
            test = examples if part_name == "test" else dataset.examples.take_rows(split.test)
            metrics["previous"] = self._compare_models(previous, model, graph, predictions, test)
        annotations = self.annotate_nodes(graph, self.to_decision_scores(predictions, head.get_values()))
        return RunSummary(metrics, TaskReport(sections, annotations, part_name, graph))

    @override
    def format_predictions(self, model: Predictor, graph: Graph, request: PredictionRequest) -> pd.DataFrame:
        import pandas as pd

        if len(request.relations) or request.top is not None or request.inverse:
            raise InputError(
                "`relations`, `top` and `inverse` are for link models, and this model predicts nodes."
            )
        nodes = find_resource_nodes(graph)
        nodes = nodes[match_labeled_types(graph, model.graph)[nodes]]
        if (
            len(request.nodes) and graph.relational is None
        ):  # the examples of a database are the requested ones
            requested = np.unique([get_node_index(graph, node_id) for node_id in request.nodes])
            if len(invalid := np.setdiff1d(requested, nodes)):
                raise InputError(f"Node {graph.ids[invalid[0]]!r} is not of a type that has labels.")
            nodes = requested
        head = _get_head(model)
        columns = self.make_prediction_columns(
            model.graph, head.predict_graph(graph)[nodes], head.get_values()
        )
        return pd.DataFrame(get_key_columns(graph, nodes) | columns).astype({"id": "str"})

    @override
    def make_explanation_query(
        self, model: Predictor, node: int, label: str | None, relation: str | None
    ) -> list[int]:
        if relation is not None:
            raise InputError("`relation` is for link models, and this model predicts nodes.")
        return [node, self.get_output_index(model.graph, label)]

    @abstractmethod
    def get_output_index(self, graph: Graph, label: str | None) -> int:
        """Return the output that an explanation of `label` differentiates, or -1 for the largest."""

    @staticmethod
    def require_labels(graph: Graph) -> np.ndarray:
        """Return `graph.labels`, or raise `InputError` if no node is labeled."""
        if not graph.labeled_nodes.size:
            raise InputError(
                "The graph has no labels. Give some with --labels FILE or --label-predicate IRI, "
                "or learn from its edges with --task link."
            )
        return graph.get_labels()

    def _compare_models(
        self, previous: Predictor, model: Predictor, graph: Graph, predictions: np.ndarray, test: Examples
    ) -> JSONObject:
        """Compare the predictions served so far with the new ones, and score both models on `test`."""
        old_head, values = _get_head(previous), model.head.get_values()
        previous_indices = previous.graph.get_node_indices(graph.ids)
        is_shared = previous_indices >= 0
        served = self.to_decision_scores(
            old_head.predict_examples(previous_indices[is_shared]), old_head.get_values()
        )
        served = self.align_predictions(served, previous.graph, graph)
        comparison = {
            "shared_nodes": int(is_shared.sum()),
            **self.count_changes(graph, served, self.to_decision_scores(predictions[is_shared], values)),
        }
        if len(test):
            old = self.prepare_for_metric(old_head.predict_graph(graph)[test.inputs], old_head.get_values())
            old = self.align_predictions(old, previous.graph, graph)
            comparison["old"] = self.get_metric().compute_score(test.targets, old)
            comparison["new"] = self.compute_score(test.targets, predictions[test.inputs], values)
        return comparison


def _get_head(model: Predictor) -> NodeHead:
    return cast("NodeHead", model.head)
