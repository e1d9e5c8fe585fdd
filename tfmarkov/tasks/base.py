"""The `Task` interface."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from tfmarkov.architectures import Architecture, EncoderSpec
from tfmarkov.config import Config, Dimension, SettingValues, TrainingConfig, define_setting
from tfmarkov.constraints import Choice
from tfmarkov.data import Dataset, Examples, Graph, Split
from tfmarkov.data.schema import GraphSchema
from tfmarkov.data.statistics import GraphStatistics
from tfmarkov.errors import InputError
from tfmarkov.files import JSONObject
from tfmarkov.metrics import METRICS, Metric
from tfmarkov.tasks.report import Table, TaskReport

if TYPE_CHECKING:
    import pandas as pd

    from tfmarkov.architectures.encoders.bound_encoder import BoundEncoder
    from tfmarkov.tasks.heads.base import Head

MAX_DEFAULT_BATCH_SIZE = 4096

type HeadValues = dict[str, np.ndarray | float]  # values of a head's non-trainable variables, by name


class Predictor(Protocol):
    """What a task needs of a trained model."""

    @property
    def graph(self) -> Graph:
        """The graph that the model was trained on."""

    @property
    def head(self) -> Head:
        """The head that the task built."""


@dataclass(frozen=True)
class PredictionRequest:
    """The arguments of `tfmarkov.predict` that select rows."""

    nodes: Sequence[str] = ()
    relations: Sequence[str] = ()
    top: int | None = None
    inverse: bool = False


class ValidationResult(NamedTuple):
    """A model's result on the validation examples."""

    score: float | None  # `None` if there are no validation examples
    predictions: np.ndarray | None  # calibrated, with a row for each example; `None` for ranking tasks
    calibration: HeadValues


@dataclass(frozen=True)
class RunSummary:
    """What a task reports about a finished job, besides its scores."""

    metrics: JSONObject  # entries of metrics.json
    report: TaskReport = field(default_factory=TaskReport)


def define_metric(*names: str) -> Any:
    """Return the dataclass field of the `metric` setting, whose default is the first of `names`."""
    return define_setting(names[0], Choice(names), "the metric that selects the epoch and is reported")


@dataclass(frozen=True, kw_only=True)
class Task(Config, ABC):
    """The config of a learning task, with its examples, head, metrics, baselines and output tables."""

    name: ClassVar[str]  # the value of the `task` setting
    baseline_names: ClassVar[dict[str, str]]  # display names by JSON key, the trivial baseline first
    read_options: ClassVar[dict[str, bool]] = {}  # options of `tfmarkov.load` that this task implies
    supports_ensembles: ClassVar[bool] = False  # whether it is a `NodeTask`
    predicts_classes: ClassVar[bool] = False  # whether predictions can be written as RDF triples
    explains_both_signs: ClassVar[bool] = False  # whether explanations list negative influences too

    metric: str

    def get_metric(self) -> Metric:
        """Return the metric that selects the epoch and heads the report."""
        return METRICS[self.metric]

    # Data and settings

    @classmethod
    @abstractmethod
    def is_default_for(cls, graph: Graph) -> bool:
        """Return whether this task applies to `graph` if the user names none."""

    @classmethod
    def convert_labels(cls, graph: Graph) -> Graph:
        """Return `graph` with the type of labels that this task predicts."""
        return graph

    @classmethod
    @abstractmethod
    def prepare_graph(cls, graph: Graph, previous_graph: Graph | None = None) -> Graph:
        """Return the graph that a model for this task holds. `previous_graph` is that of an earlier model."""

    @classmethod
    def prepare_format_1_graph(cls, graph: Graph) -> Graph:
        """Return the graph on which a search of format 1 ran its trials."""
        return cls.convert_labels(graph)

    @classmethod
    @abstractmethod
    def make_dataset(cls, graph: Graph) -> Dataset:
        """Return the examples and splits of a graph that `prepare_graph` returned."""

    @classmethod
    @abstractmethod
    def make_validation_splits(cls, dataset: Dataset) -> tuple[Split, ...]:
        """Return the splits whose mean validation score compares settings."""

    @classmethod
    @abstractmethod
    def get_defaults(
        cls, statistics: GraphStatistics, architecture: type[Architecture], overrides: SettingValues
    ) -> SettingValues:
        """Return the defaults that depend on the graph, for this task, `architecture` and training."""

    @classmethod
    def get_variants(
        cls, statistics: GraphStatistics, architecture: type[Architecture], overrides: SettingValues
    ) -> dict[str, tuple[str, ...]]:
        """Return the settings whose value is selected on validation data, each with its candidate values."""
        return {}

    @classmethod
    def get_search_space(cls, architecture: type[Architecture]) -> list[Dimension]:
        """Return the default ranges of a search over `architecture`."""
        return architecture.get_search_space()

    @abstractmethod
    def get_encoder_spec(self, schema: GraphSchema, architecture: Architecture) -> EncoderSpec:
        """Return what this task requires of the encoder."""

    def validate_combination(self, architecture: Architecture, training: TrainingConfig) -> None:
        """Raise `InputError` if this task cannot be combined with `architecture` and `training`."""

    def requires_sampling(self, training: TrainingConfig) -> bool:
        """Return whether `training` asks for sampled subgraphs."""
        return bool(training.fanout)

    def get_sampling_defaults(self, statistics: GraphStatistics, training: TrainingConfig) -> SettingValues:
        """Return the defaults that replace those of `training` if steps use sampled subgraphs."""
        return {}

    # Training

    @abstractmethod
    def build_head(self, encoder: BoundEncoder, schema: GraphSchema) -> Head:
        """Return the Keras layer that computes this task's predictions and losses from `encoder`."""

    @abstractmethod
    def validate_examples(
        self, graph: Graph, x: ArrayLike, y: ArrayLike | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the `x` and `y` of `fit`, `evaluate` or `predict` as arrays, or raise `InputError`."""

    def get_class_weights(self, graph: Graph, targets: np.ndarray) -> dict[int, float] | None:
        """Return the `class_weight` argument of `fit` for the training `targets`."""
        return None

    def compute_sample_weights(
        self, graph: Graph, targets: np.ndarray, class_weight: Mapping[int, float]
    ) -> np.ndarray:
        """Return the sample weights that the `class_weight` argument of `fit` stands for."""
        raise InputError("`class_weight` is for classification. Use `sample_weight`.")

    def get_max_monitored_examples(self, training: TrainingConfig) -> int | None:
        """Return how many validation examples are scored after each epoch, or `None` for all."""
        return None

    def should_refit(self, split: Split) -> bool:
        """Return whether the final model is trained again on the training and validation examples."""
        return False

    @abstractmethod
    def validate_model(self, model: Predictor, training: Examples, validation: Examples) -> ValidationResult:
        """Score and calibrate a model that was trained on `training`."""

    # Results

    @abstractmethod
    def compute_metrics(self, model: Predictor, examples: Examples) -> dict[str, float]:
        """Return the score of `metric`, and of the metrics that are reported with it."""

    @abstractmethod
    def summarize_run(
        self, model: Predictor, dataset: Dataset, split: Split, previous: Predictor | None
    ) -> RunSummary:
        """Return the details of `model`, which was fitted to `split`, and its comparison with `previous`."""

    def format_details(self, metrics: JSONObject) -> list[Table]:
        """Return the tables that the terminal shows below the scores."""
        return []

    @abstractmethod
    def format_predictions(self, model: Predictor, graph: Graph, request: PredictionRequest) -> pd.DataFrame:
        """Return the prediction table for `graph`, which is the model's own graph or a later one."""

    @abstractmethod
    def make_explanation_query(
        self, model: Predictor, node: int, label: str | None, relation: str | None
    ) -> list[int]:
        """Return the indices that tell `Head.compute_target_logit` which prediction to explain."""

    @abstractmethod
    def describe_prediction(self, graph: Graph, query: list[int], target: int, logit: float) -> JSONObject:
        """Return the entries of an explanation that state the explained prediction."""
