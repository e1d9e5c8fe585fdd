"""Link prediction."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, cast, override

import numpy as np
from numpy.typing import ArrayLike

from tfmarkov import constraints
from tfmarkov.architectures import Architecture, EncoderSpec
from tfmarkov.config import Dimension, SettingValues, Tracing, TrainingConfig, define_setting
from tfmarkov.constraints import Choice, Interval
from tfmarkov.data import Dataset, Examples, Graph, Split
from tfmarkov.data.link_splitter import find_unseen_links, split_links
from tfmarkov.data.names import get_node_index, get_relation_index
from tfmarkov.data.schema import GraphSchema
from tfmarkov.data.statistics import GraphStatistics
from tfmarkov.errors import InputError
from tfmarkov.files import JSONObject
from tfmarkov.metrics import summarize_scores
from tfmarkov.tasks.base import (
    MAX_DEFAULT_BATCH_SIZE,
    PredictionRequest,
    Predictor,
    RunSummary,
    Task,
    ValidationResult,
    define_metric,
)
from tfmarkov.tasks.link_evaluation import EVALUATORS, DegreeScorer

if TYPE_CHECKING:
    import pandas as pd

    from tfmarkov.architectures.encoders.bound_encoder import BoundEncoder
    from tfmarkov.tasks.heads.link_head import LinkHead

MAX_RANKED_LINKS_PER_EPOCH = 1000  # ranking more validation links would take longer than the epoch
DEFAULT_STEPS_PER_EPOCH = 5

LINK_DEFAULTS = {
    "layout": "scores",
    "transition": "identity",
    "width": 128,
    "l2": 0.0,
    "dropout": 0.0,
    "input_dropout": 0.5,
    "epochs": 100,
    "patience": 10,
}
NODE_EMBEDDING_DEFAULTS = {
    "identity": "nodes",
    "input_dropout": 0.0,
    "n3": 0.02,
    "beta": 0.5,
    "learning_rate": 0.02,
}


@dataclass(frozen=True, kw_only=True)
class LinkPrediction(Task):
    """Predicts missing links from the node embeddings that the encoder computes."""

    name: ClassVar[str] = "link"
    baseline_names: ClassVar[dict[str, str]] = {"best_connected": "node degree"}

    metric: str = define_metric(*EVALUATORS)
    decoder: str = define_setting(
        "dot", Choice(("dot", "distmult", "complex")), "the function that scores a link"
    )
    negatives: int = define_setting(
        1024, Interval(int, 1, 1_000_000), "negative nodes sampled per training step", Tracing.VARIABLE
    )
    n3: float = define_setting(
        0.0, constraints.NON_NEGATIVE_NUMBER, "weight of the N3 penalty", Tracing.SWITCH
    )
    use_all_links: bool = define_setting(
        True,
        constraints.BOOLEAN,
        "pass messages along the held-out links too in predict, embed, explain and the SavedModel",
        Tracing.VARIABLE,
        is_inherited=False,
    )
    type_constraints: bool = define_setting(
        True,
        constraints.BOOLEAN,
        "suggest only nodes of the types that a relation takes",
        Tracing.VARIABLE,
        is_inherited=False,
    )

    @classmethod
    @override
    def is_default_for(cls, graph: Graph) -> bool:
        return graph.links is not None and not graph.splits

    @classmethod
    @override
    def convert_labels(cls, graph: Graph) -> Graph:
        """Return `graph` without the features of its RDF literals, which are link targets in this task."""
        return _drop_literal_features(graph)

    @classmethod
    @override
    def prepare_graph(cls, graph: Graph, previous_graph: Graph | None = None) -> Graph:
        return split_links(cls.convert_labels(graph), previous_graph)

    @classmethod
    @override
    def prepare_format_1_graph(cls, graph: Graph) -> Graph:
        return split_links(graph, uniform=True)

    @classmethod
    @override
    def make_dataset(cls, graph: Graph) -> Dataset:
        return Dataset.from_links(graph)

    @classmethod
    @override
    def make_validation_splits(cls, dataset: Dataset) -> tuple[Split, ...]:
        return dataset.splits

    @classmethod
    @override
    def get_defaults(
        cls, statistics: GraphStatistics, architecture: type[Architecture], overrides: SettingValues
    ) -> SettingValues:
        graph = statistics.graph
        if graph.edge_times is not None:  # the defaults must not depend on edges after the cutoff
            graph = split_links(graph)
        is_typed = graph.num_relations > 1
        defaults: SettingValues = {
            **LINK_DEFAULTS,
            **architecture.get_feature_defaults(statistics),
            "model": architecture.select_model(graph, overrides),
            "decoder": "complex" if is_typed or graph.directed else "dot",
            "batch_size": int(
                np.clip(len(graph.edges) // DEFAULT_STEPS_PER_EPOCH, 1, MAX_DEFAULT_BATCH_SIZE)
            ),
        }
        if not is_typed:
            defaults |= {"metric": "roc_auc", "negatives": 256}
        if is_typed or graph.features is None:
            defaults |= NODE_EMBEDDING_DEFAULTS
        return defaults

    @classmethod
    @override
    def get_search_space(cls, architecture: type[Architecture]) -> list[Dimension]:
        kept = [
            dimension
            for dimension in architecture.get_search_space()
            if dimension.name not in ("width", "l2")
        ]
        return [*kept, Dimension("width", (64, 128, 256)), Dimension("n3", low=0.0, high=0.1)]

    @override
    def get_encoder_spec(self, schema: GraphSchema, architecture: Architecture) -> EncoderSpec:
        return EncoderSpec(architecture.width)

    @override
    def validate_combination(self, architecture: Architecture, training: TrainingConfig) -> None:
        if self.decoder == "complex" and architecture.width % 2:
            raise InputError(
                f"`width` must be even when `decoder='complex'`. Received: width={architecture.width}."
            )
        if training.fanout and architecture.degree_inputs:
            raise InputError(
                "`degree_inputs=True` cannot be combined with `fanout > 0` when `task='link'`: degrees "
                f"include the target edges. Received: fanout={training.fanout}."
            )

    @override
    def build_head(self, encoder: BoundEncoder, schema: GraphSchema) -> LinkHead:
        from tfmarkov.tasks.heads.link_head import LinkHead

        return LinkHead(self, encoder, schema)

    @override
    def validate_examples(
        self, graph: Graph, x: ArrayLike, y: ArrayLike | None
    ) -> tuple[np.ndarray, np.ndarray]:
        links = graph.validate_links(x, "x")
        is_all_ones = y is None or (np.size(y) == len(links) and np.all(np.equal(y, 1)))
        if not len(links) or not is_all_ones:
            raise InputError(
                "`x` must list one or more true links, and `y` must be ones or None. "
                "The model samples the negative links."
            )
        return links, np.ones(len(links), np.float32)

    @override
    def get_max_monitored_examples(self, training: TrainingConfig) -> int | None:
        return MAX_RANKED_LINKS_PER_EPOCH if self.metric == "mrr" else None

    @override
    def validate_model(self, model: Predictor, training: Examples, validation: Examples) -> ValidationResult:
        score = self.compute_metrics(model, validation)[self.metric] if len(validation) else None
        return ValidationResult(score, None, {})

    @override
    def compute_metrics(self, model: Predictor, examples: Examples) -> dict[str, float]:
        return self._evaluate_links(model, model.graph, examples.inputs)

    @override
    def summarize_run(
        self, model: Predictor, dataset: Dataset, split: Split, previous: Predictor | None
    ) -> RunSummary:
        graph = model.graph
        links = dataset.examples.inputs[split.test]
        if not len(links):
            return RunSummary({"baselines": {"best_connected": summarize_scores([])}})
        baseline = EVALUATORS[self.metric](graph, links).compute_metrics(DegreeScorer(graph))[self.metric]
        metrics: JSONObject = {"baselines": {"best_connected": summarize_scores([baseline])}}
        if previous is not None and graph.edge_history is not None:  # a split by time ignores `previous`
            links = find_unseen_links(links, graph, previous.graph)
        # A model of format 1 may read features from literals, which would reveal the test links.
        if previous is not None and previous.graph.num_features == graph.num_features and len(links):
            metrics["previous"] = {
                "old": self._evaluate_links(previous, graph, links)[self.metric],
                "new": self._evaluate_links(model, graph, links)[self.metric],
            }
        return RunSummary(metrics)

    @override
    def format_predictions(self, model: Predictor, graph: Graph, request: PredictionRequest) -> pd.DataFrame:
        from tfmarkov.tasks.heads.top_links import predict_top_links

        head = _get_head(model)
        module = head.build_serving_module(graph)
        return predict_top_links(module, head.get_inference_graph(graph), request, self.type_constraints)

    @override
    def make_explanation_query(
        self, model: Predictor, node: int, label: str | None, relation: str | None
    ) -> list[int]:
        graph = model.graph
        if relation is None and graph.num_relations > 1:
            raise InputError("This graph's edges have several types. Give the link's `relation`.")
        relation_index = 0 if relation is None else get_relation_index(graph, relation)
        if label is None:
            relations = graph.relations[relation_index : relation_index + 1]
            targets = self.format_predictions(
                model, graph, PredictionRequest([graph.ids[node]], relations, top=1)
            )
            if targets.empty:
                raise InputError(
                    f"{graph.ids[node]!r} has all possible links already. Name a target with `label`."
                )
            label = targets["label"].iloc[0]
        return [node, relation_index, get_node_index(graph, label)]

    @override
    def describe_prediction(self, graph: Graph, query: list[int], target: int, logit: float) -> JSONObject:
        relation = graph.relations[query[1]] if graph.relations else None
        return {"relation": relation, "label": graph.ids[target], "score": logit}

    def _evaluate_links(self, model: Predictor, graph: Graph, links: np.ndarray) -> dict[str, float]:
        return EVALUATORS[self.metric](graph, links).compute_metrics(_get_head(model).make_scorer(graph))


def _get_head(model: Predictor) -> LinkHead:
    return cast("LinkHead", model.head)


def _drop_literal_features(graph: Graph) -> Graph:
    """Remove the features made from RDF literals. Each restates a link that the task has to predict."""
    if graph.features is None or all(config["table"] for config in graph.encoders):
        return graph
    from tfmarkov.preprocessing.columns import get_feature_slices  # imports pandas

    encoders = [config for config in graph.encoders if config["table"]]
    slices = get_feature_slices(graph)
    is_kept = np.zeros(graph.num_features, bool)
    for config in encoders:
        is_kept[slices[config["name"]]] = True
    note = "RDF literals are link targets in the link task, so they are not used as features."
    return graph.add_notes([note], features=graph.features[:, np.flatnonzero(is_kept)], encoders=encoders)
