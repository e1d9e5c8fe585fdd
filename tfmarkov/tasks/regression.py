"""Node regression."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, override

import numpy as np

from tfmarkov.architectures import Architecture
from tfmarkov.config import SettingValues
from tfmarkov.data import Examples, Graph
from tfmarkov.data.labels import convert_to_numbers
from tfmarkov.data.schema import GraphSchema
from tfmarkov.data.statistics import GraphStatistics
from tfmarkov.errors import InputError
from tfmarkov.files import JSONObject
from tfmarkov.metrics.base import format_number
from tfmarkov.tasks.base import HeadValues, define_metric
from tfmarkov.tasks.node_task import BASELINE_NAMES, HeadVariables, NodeTask
from tfmarkov.tasks.report import Chart, Section, Series, Table

if TYPE_CHECKING:
    import tensorflow as tf

METRIC_NAMES = ("r2", "mae", "rmse")
INTERVAL_LEVEL = 0.9
MAX_LISTED_ERRORS = 15
MAX_PLOTTED_EXAMPLES = 5000


@dataclass(frozen=True, kw_only=True)
class Regression(NodeTask):
    """Predicts one number per node, with a split-conformal prediction interval.

    The encoder predicts standardized targets, so that no setting depends on their unit.
    """

    name: ClassVar[str] = "regress"
    loss_metric: ClassVar[str] = "rmse"
    trivial_baseline: ClassVar[str] = "training_mean"
    baseline_names: ClassVar[dict[str, str]] = {trivial_baseline: "training mean", **BASELINE_NAMES}
    read_options: ClassVar[dict[str, bool]] = {"numeric_labels": True}
    explains_both_signs: ClassVar[bool] = True
    missing_prediction: ClassVar[float] = math.nan
    prediction_dtype: ClassVar[str] = "float64"  # float32 would round targets near 1e9 to multiples of 64
    # With a gain of 1, the initial error can be 50 times the variance, and reducing it deactivates the ReLUs.
    output_gain: ClassVar[float] = 0.1

    metric: str = define_metric(*METRIC_NAMES)

    @classmethod
    @override
    def is_default_for(cls, graph: Graph) -> bool:
        return graph.numeric_labels and (graph.links is None or bool(graph.splits))

    @classmethod
    @override
    def convert_labels(cls, graph: Graph) -> Graph:
        labels = cls.require_labels(graph)
        return (
            graph
            if graph.numeric_labels
            else graph.replace(**convert_to_numbers(labels, graph.classes)._asdict())
        )

    @classmethod
    @override
    def get_defaults(
        cls, statistics: GraphStatistics, architecture: type[Architecture], overrides: SettingValues
    ) -> SettingValues:
        """Return the architecture's defaults with less dropout, which shrinks a regressor's predictions."""
        defaults = super().get_defaults(statistics, architecture, overrides) | {
            "dropout": 0.2,
            "node_dropout": 0.0,
        }
        if statistics.graph.encoders:  # a dropped numeric column cannot be inferred from the others
            defaults["input_dropout"] = 0.0
        return defaults

    @override
    def get_output_dims(self, schema: GraphSchema) -> tuple[int, int]:
        return 1, 2

    @override
    def get_activation(self, schema: GraphSchema) -> str:
        return "linear"

    @override
    def get_default_loss(self, schema: GraphSchema) -> str:
        return "mean_squared_error"

    @override
    def get_initial_head_values(self, schema: GraphSchema) -> HeadValues:
        return {"target_mean": 0.0, "target_scale": 1.0, "interval_radius": math.nan}

    @override
    def adapt_head(self, schema: GraphSchema, targets: np.ndarray, values: HeadValues) -> HeadValues:
        changes: HeadValues = {"interval_radius": math.nan}  # training invalidates an earlier interval
        if values["target_mean"] == 0 and values["target_scale"] == 1:  # not set by an earlier fit
            changes["target_mean"] = targets.mean(dtype=np.float64)
            changes["target_scale"] = targets.std(dtype=np.float64) or 1.0
        return changes

    @override
    def scale_outputs(self, outputs: tf.Tensor, variables: HeadVariables) -> tf.Tensor:
        return outputs[:, 0] * variables["target_scale"] + variables["target_mean"]

    @override
    def normalize_for_loss(self, values: tf.Tensor, variables: HeadVariables) -> tf.Tensor:
        return (values - variables["target_mean"]) / variables["target_scale"]

    @override
    def encode_labels(self, schema: GraphSchema, targets: np.ndarray, values: HeadValues) -> np.ndarray:
        standardized = (targets - values["target_mean"]) / values["target_scale"]
        return np.column_stack([standardized, np.ones(len(targets))])

    @override
    def compute_serving_outputs(
        self, schema: GraphSchema, predictions: tf.Tensor, variables: HeadVariables, class_names: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        return _add_interval(predictions, variables["interval_radius"])

    @override
    def make_prediction_columns(
        self, graph: Graph, predictions: np.ndarray, values: HeadValues
    ) -> dict[str, np.ndarray]:
        return _add_interval(predictions, values["interval_radius"])

    @override
    def validate_targets(self, graph: Graph, y: np.ndarray, count: int) -> np.ndarray:
        if y.shape not in ((count,), (count, 1)) or y.dtype.kind not in "iubf":
            raise InputError(
                f"`y` must hold a number for each of {count} nodes. "
                f"Received: dtype={y.dtype}, shape={y.shape}."
            )
        if not (np.abs(y) <= np.finfo(np.float32).max).all():
            raise InputError("`y` must be finite in float32. Leave out the nodes without a label.")
        return y.ravel().astype(self.prediction_dtype)

    @override
    def fit_calibration(
        self, graph: Graph, examples: Examples, predictions: np.ndarray, is_held_out: bool
    ) -> tuple[HeadValues, np.ndarray]:
        """Return the conformal quantile of the absolute errors, or NaN if too few examples are held out."""
        errors = np.sort(np.abs(examples.targets - predictions))
        rank = math.ceil((len(errors) + 1) * INTERVAL_LEVEL)
        radius = errors[rank - 1] if is_held_out and rank <= len(errors) else math.nan
        return {"interval_radius": radius}, predictions

    @override
    def decode_predictions(self, encoded: np.ndarray, values: HeadValues) -> np.ndarray:
        return encoded[:, 0].astype(np.float64) * values["target_scale"] + values["target_mean"]

    @override
    def list_reported_metrics(self, graph: Graph) -> tuple[str, ...]:
        return METRIC_NAMES

    @override
    def annotate_nodes(self, graph: Graph, predictions: np.ndarray) -> dict[str, np.ndarray]:
        return {"target": _format_numbers(graph.get_labels()), "predicted": _format_numbers(predictions)}

    @override
    def describe_errors(
        self, graph: Graph, examples: Examples, predictions: np.ndarray, values: HeadValues
    ) -> tuple[JSONObject, JSONObject, list[Section]]:
        targets = examples.targets
        residuals = targets - predictions
        radius = float(values["interval_radius"])
        details: JSONObject = {}
        text = "There are too few validation nodes for a prediction interval."
        if not math.isnan(radius):
            coverage = float(np.mean(np.abs(residuals) <= radius))
            details["interval"] = {"level": INTERVAL_LEVEL, "radius": radius, "coverage": coverage}
            text = (
                f"The {INTERVAL_LEVEL:.0%} prediction interval, ±{format_number(radius)}, "
                f"covers {coverage:.1%} of the targets."
            )

        plotted = np.random.default_rng(0).permutation(len(targets))[:MAX_PLOTTED_EXAMPLES]
        x = predictions[plotted]
        limits = [x.min(), x.max()]
        target_series = [Series(x, targets[plotted], "scatter"), Series(limits, limits, "reference")]
        residual_series = [Series(x, residuals[plotted], "scatter"), Series(limits, [0, 0], "reference")]
        charts = [
            Chart("targets", "prediction", "target", target_series),
            Chart("residuals", "prediction", "target - prediction", residual_series),
        ]
        worst = np.argsort(-np.abs(residuals), kind="stable")[:MAX_LISTED_ERRORS]
        columns = (
            graph.ids[examples.inputs[worst]],
            _format_numbers(targets[worst]),
            _format_numbers(predictions[worst]),
        )
        errors = Table(["id", "target", "prediction"], list(zip(*columns, strict=True)))
        return (
            {},
            details,
            [Section("Residuals", text, figure=charts), Section("Largest errors", table=errors)],
        )

    @override
    def format_details(self, metrics: JSONObject) -> list[Table]:
        if "interval" not in metrics:
            return []
        interval = metrics["interval"]
        row = [
            f"{interval['level']:.0%}",
            f"±{format_number(interval['radius'])}",
            f"{interval['coverage']:.1%}",
        ]
        return [Table(["prediction interval", "radius", "test coverage"], [row])]

    @override
    def get_output_index(self, graph: Graph, label: str | None) -> int:
        if label is not None:
            raise InputError("`label` names a class or a link's target, and this model predicts a number.")
        return 0

    @override
    def describe_prediction(self, graph: Graph, query: list[int], target: int, logit: float) -> JSONObject:
        return {"prediction": logit}


def _add_interval[Array: (np.ndarray, tf.Tensor)](
    predictions: Array, radius: Array | float
) -> dict[str, Array]:
    return {"prediction": predictions, "lower": predictions - radius, "upper": predictions + radius}


def _format_numbers(values: np.ndarray) -> np.ndarray:
    """Return `values` as text, with the decimals that their spread needs. NaN gives an empty string."""
    spread = float(np.nanstd(values))
    return np.array(["" if math.isnan(value) else format_number(value, spread) for value in values.tolist()])
