"""Node classification, with one or several classes per node."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, override

import numpy as np
import scipy

from tfmarkov import constraints
from tfmarkov.architectures import Architecture
from tfmarkov.config import SettingValues, Tracing, define_setting
from tfmarkov.data import Examples, Graph
from tfmarkov.data.labels import convert_to_classes, to_multi_hot
from tfmarkov.data.names import get_class_index
from tfmarkov.data.schema import GraphSchema
from tfmarkov.data.statistics import GraphStatistics
from tfmarkov.errors import InputError
from tfmarkov.files import JSONObject
from tfmarkov.metrics import calibration
from tfmarkov.metrics.classification import DECISION_THRESHOLD, decide_classes
from tfmarkov.metrics.thresholds import apply_thresholds, fit_thresholds
from tfmarkov.tasks import classification_report
from tfmarkov.tasks.base import HeadValues, define_metric
from tfmarkov.tasks.node_task import BASELINE_NAMES, HeadVariables, NodeTask
from tfmarkov.tasks.report import Section, Table

if TYPE_CHECKING:
    import tensorflow as tf

MIN_LEARNABLE_CLASS_SIZE = 5  # upweighting a smaller class only adds noise
MIN_IMBALANCE_FOR_ROC_AUC = 3
MIN_IMBALANCE_FOR_CLASS_WEIGHTS = 20
RESERVED_COLUMNS = ("id", "label", "probability")


@dataclass(frozen=True, kw_only=True)
class Classification(NodeTask):
    """Predicts class probabilities for nodes."""

    name: ClassVar[str] = "classify"
    loss_metric: ClassVar[str] = "log_loss"
    trivial_baseline: ClassVar[str] = "commonest_class"
    baseline_names: ClassVar[dict[str, str]] = {trivial_baseline: "majority class", **BASELINE_NAMES}
    read_options: ClassVar[dict[str, bool]] = {"numeric_labels": False}
    predicts_classes: ClassVar[bool] = True
    missing_prediction: ClassVar[float] = 0.0

    metric: str = define_metric("accuracy", "roc_auc", "macro_f1", "average_precision", "log_loss")
    class_weights: bool = define_setting(
        False, constraints.BOOLEAN, "weight all classes equally in the loss", Tracing.VARIABLE
    )
    consistency: float = define_setting(
        0.0,
        constraints.NON_NEGATIVE_NUMBER,
        "weight of the consistency loss between two stochastic forward passes",
        Tracing.SWITCH,
    )

    @property
    @override
    def consistency_weight(self) -> float:
        return self.consistency

    @classmethod
    @override
    def is_default_for(cls, graph: Graph) -> bool:
        return not graph.numeric_labels and (graph.links is None or bool(graph.splits))

    @classmethod
    @override
    def convert_labels(cls, graph: Graph) -> Graph:
        labels = cls.require_labels(graph)
        return graph.replace(**convert_to_classes(labels)._asdict()) if graph.numeric_labels else graph

    @classmethod
    @override
    def get_defaults(
        cls, statistics: GraphStatistics, architecture: type[Architecture], overrides: SettingValues
    ) -> SettingValues:
        defaults = super().get_defaults(statistics, architecture, overrides)
        graph = statistics.graph
        if graph.multi_label:
            return defaults | {"metric": "macro_f1"}
        sizes = np.bincount(graph.get_labels()[statistics.visible_nodes], minlength=len(graph.classes))
        smallest = sizes[sizes >= min(MIN_LEARNABLE_CLASS_SIZE, int(sizes.max()))].min()
        imbalance = sizes.max() / max(int(smallest), 1)
        defaults["class_weights"] = bool(imbalance >= MIN_IMBALANCE_FOR_CLASS_WEIGHTS)
        if len(sizes) == 2 and imbalance >= MIN_IMBALANCE_FOR_ROC_AUC:
            defaults["metric"] = "roc_auc"
        elif defaults["class_weights"]:
            defaults["metric"] = "macro_f1"
        return defaults

    @override
    def get_output_dims(self, schema: GraphSchema) -> tuple[int, int]:
        return schema.num_classes, schema.num_classes

    @override
    def get_activation(self, schema: GraphSchema) -> str:
        return "sigmoid" if schema.multi_label else "softmax"

    @override
    def get_default_loss(self, schema: GraphSchema) -> str:
        return "binary_crossentropy" if schema.multi_label else "sparse_categorical_crossentropy"

    @override
    def get_initial_head_values(self, schema: GraphSchema) -> HeadValues:
        return {
            "temperature": 1.0,
            "class_bias": np.zeros(schema.num_classes),
            "thresholds": np.full(schema.num_classes, DECISION_THRESHOLD),
        }

    @override
    def adapt_head(self, schema: GraphSchema, targets: np.ndarray, values: HeadValues) -> HeadValues:
        return self.get_initial_head_values(schema)  # training invalidates an earlier calibration

    @override
    def scale_outputs(self, outputs: tf.Tensor, variables: HeadVariables) -> tf.Tensor:
        return outputs / variables["temperature"] + variables["class_bias"]

    @override
    def to_decision_scores[Array](self, predictions: Array, values: Mapping[str, Any]) -> Array:
        return apply_thresholds(predictions, values["thresholds"])

    @override
    def encode_labels(self, schema: GraphSchema, targets: np.ndarray, values: HeadValues) -> np.ndarray:
        return targets if targets.ndim == 2 else to_multi_hot(targets, schema.num_classes)

    @override
    def compute_serving_outputs(
        self, schema: GraphSchema, predictions: tf.Tensor, variables: HeadVariables, class_names: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        import tensorflow as tf

        scores = self.to_decision_scores(predictions, variables)
        if schema.multi_label:
            selected = tf.where(scores >= DECISION_THRESHOLD)
            names = tf.gather(class_names, selected[:, 1])
            label = tf.strings.unsorted_segment_join(names, selected[:, 0], tf.shape(predictions)[0], ";")
        else:
            label = tf.gather(class_names, tf.argmax(scores, axis=1))
        return {"label": label, "probabilities": predictions}

    @override
    def validate_targets(self, graph: Graph, y: np.ndarray, count: int) -> np.ndarray:
        num_classes = len(graph.classes)
        is_indicator = y.shape == (count, num_classes)
        is_index = y.shape in ((count,), (count, 1)) and not graph.multi_label
        if not (is_indicator or is_index) or y.dtype.kind not in "iubf":
            raise InputError(
                f"`y` must hold a label for each of {count} nodes. "
                f"Received: dtype={y.dtype}, shape={y.shape}."
            )
        max_label = 1 if is_indicator else num_classes - 1
        if not ((y >= 0) & (y <= max_label)).all():
            raise InputError(f"`y` must lie in 0..{max_label}. Leave out the nodes without a label.")
        if not is_indicator and (y != np.round(y)).any():
            raise InputError("`y` must hold integer class indices. Use a NodeRegressor to predict numbers.")
        return (y if is_indicator else y.ravel()).astype(np.float32)

    @override
    def get_class_weights(self, graph: Graph, targets: np.ndarray) -> dict[int, float] | None:
        if not self.class_weights:
            return None
        sizes = to_multi_hot(targets, len(graph.classes)).sum(axis=0)
        return dict(enumerate(sizes.sum() / np.count_nonzero(sizes) / np.maximum(sizes, 1)))

    @override
    def compute_sample_weights(
        self, graph: Graph, targets: np.ndarray, class_weight: Mapping[int, float]
    ) -> np.ndarray:
        """Return each node's class weight. A node with several classes gets the largest."""
        weights = np.array([class_weight.get(index, 1.0) for index in range(len(graph.classes))])
        indicators = to_multi_hot(targets, len(graph.classes))
        return np.where(indicators.any(axis=1), (indicators * weights).max(axis=1), 1.0)

    @override
    def fit_calibration(
        self, graph: Graph, examples: Examples, predictions: np.ndarray, is_held_out: bool
    ) -> tuple[HeadValues, np.ndarray]:
        # Class weights shift the prior. So does stopping early on a metric that does not depend on it.
        has_shifted_prior = self.class_weights or self.metric != "accuracy"
        fitted = calibration.fit_calibration(
            examples.targets, predictions, fit_temperature=is_held_out, fit_bias=has_shifted_prior
        )
        calibrated = fitted.apply_to(predictions, graph.multi_label)
        thresholds = np.full(len(graph.classes), DECISION_THRESHOLD)
        if is_held_out and self.metric != "accuracy":  # the most probable class maximizes accuracy
            thresholds = fit_thresholds(examples.targets, calibrated)
        return {
            "temperature": fitted.temperature,
            "class_bias": fitted.bias,
            "thresholds": thresholds,
        }, calibrated

    @override
    def apply_calibration(self, graph: Graph, predictions: np.ndarray, values: HeadValues) -> np.ndarray:
        fitted = calibration.Calibration(float(values["temperature"]), np.asarray(values["class_bias"]))
        return fitted.apply_to(predictions, graph.multi_label)

    @override
    def list_reported_metrics(self, graph: Graph) -> tuple[str, ...]:
        ranking_metrics = (
            ("roc_auc", "average_precision") if len(graph.classes) == 2 or graph.multi_label else ()
        )
        return ("accuracy", "macro_f1", *ranking_metrics, "log_loss")

    @override
    def make_prediction_columns(
        self, graph: Graph, predictions: np.ndarray, values: HeadValues
    ) -> dict[str, np.ndarray]:
        """Return `label`, its `probability`, and a column per class.

        With several labels per node, `probability` is that of the node's least certain decision.
        """
        scores = self.to_decision_scores(predictions, values)
        confidences = classification_report.compute_confidences(predictions, scores, graph.multi_label)
        columns = {
            "label": classification_report.format_predicted_classes(graph, scores),
            "probability": confidences.min(axis=1),
        }
        for name, column in zip(graph.classes, predictions.T, strict=True):
            while name in RESERVED_COLUMNS or name in columns or (name == "time" and graph.relational):
                name = f"class {name}"
            columns[name] = column
        return columns

    @override
    def annotate_nodes(self, graph: Graph, predictions: np.ndarray) -> dict[str, np.ndarray]:
        return {
            "class": classification_report.format_classes(graph, graph.get_labels()),
            "predicted": classification_report.format_predicted_classes(graph, predictions),
        }

    @override
    def describe_errors(
        self, graph: Graph, examples: Examples, predictions: np.ndarray, values: HeadValues
    ) -> tuple[JSONObject, JSONObject, list[Section]]:
        temperature = float(values["temperature"])
        scores = self.to_decision_scores(predictions, values)
        details = classification_report.compute_details(graph, examples, predictions, scores)
        thresholds = dict(zip(graph.classes, np.asarray(values["thresholds"]).tolist(), strict=True))
        model_details = {"temperature": temperature, "thresholds": thresholds}
        sections = classification_report.make_sections(
            graph, examples, predictions, scores, details | model_details
        )
        return model_details, details, sections

    @override
    def format_details(self, metrics: JSONObject) -> list[Table]:
        if "classes" not in metrics:
            return []
        tables = [classification_report.make_class_table(metrics, classification_report.MAX_TERMINAL_CLASSES)]
        return (
            [*tables, classification_report.make_precision_table(metrics)]
            if "precision_at_k" in metrics
            else tables
        )

    @override
    def align_predictions(self, predictions: np.ndarray, previous_graph: Graph, graph: Graph) -> np.ndarray:
        """Return one column per class of `graph`.

        With one class per node, the classes that only `previous_graph` has follow, so that predicting one
        is an error.
        """
        columns = {name: index for index, name in enumerate(previous_graph.classes)}
        names = graph.classes if graph.multi_label else dict.fromkeys([*graph.classes, *columns])
        padded = np.pad(predictions, [(0, 0), (0, 1)])  # the last column stands for a new class
        return padded[:, [columns.get(name, -1) for name in names]]

    @override
    def count_changes(self, graph: Graph, old: np.ndarray, new: np.ndarray) -> JSONObject:
        new = np.pad(new, [(0, 0), (0, old.shape[1] - new.shape[1])])
        is_changed = decide_classes(old, graph.multi_label) != decide_classes(new, graph.multi_label)
        return {"changed": int(is_changed.any(axis=1).sum())}

    @override
    def get_output_index(self, graph: Graph, label: str | None) -> int:
        return -1 if label is None else get_class_index(graph, label)

    @override
    def describe_prediction(self, graph: Graph, query: list[int], target: int, logit: float) -> JSONObject:
        return {"label": graph.classes[target], "probability": float(scipy.special.expit(logit))}
