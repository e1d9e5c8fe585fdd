"""The `Architecture` interface, and the settings that all architectures share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import scipy.sparse as sp

from tfmarkov import constraints
from tfmarkov.config import Config, Dimension, SettingValues, Tracing, define_setting
from tfmarkov.constraints import Choice, Interval
from tfmarkov.data import Graph
from tfmarkov.data.schema import GraphSchema
from tfmarkov.data.statistics import GraphStatistics
from tfmarkov.errors import InputError
from tfmarkov.sampling.config import NeighborSamplingConfig

if TYPE_CHECKING:
    from tfmarkov.architectures.encoders.base import Encoder

RELATIONAL_DEFAULTS = {"width": 16, "dropout": 0.5, "input_dropout": 0.3, "epochs": 100, "patience": 30}
MIN_LABEL_COUNT_FOR_L2 = 60
LIBRARY_BYTES = 1.3e9  # TensorFlow, its traced graphs, and the report
SAMPLED_MESSAGE_BYTES = 1e9  # the messages of one sampled subgraph, or of one chunk of the full graph

DEPTH_DIMENSION = Dimension("depth", (2, 3, 4, 6, 8, 12))
BETA_DIMENSION = Dimension("beta", low=0.3, high=0.95)


class EncoderSpec(NamedTuple):
    """What a task requires of an encoder."""

    output_dim: int
    label_dim: int = 0  # the width of the known labels that are inputs, or 0 for none
    labeled_nodes_only: bool = False  # whether the loss reads the outputs of labeled nodes only
    passes_per_step: int = 1  # forward passes whose activations one gradient needs
    output_gain: float = 1.0  # a factor on the initial kernel of the output layer
    activation: str = "linear"  # what the head applies to the outputs


def define_depth(default: int | None, tracing: Tracing) -> Any:
    """Return the dataclass field of the `depth` setting."""
    help = "number of layers or Markov steps; the equilibrium needs none"
    return define_setting(default, constraints.DEPTH, help, tracing)


def define_beta() -> Any:
    """Return the dataclass field of the `beta` setting."""
    help = "damping factor: the probability of following an edge rather than teleporting"
    return define_setting(0.85, constraints.RATE, help, Tracing.VARIABLE)


@dataclass(frozen=True, kw_only=True)
class Architecture(Config, ABC):
    """The config of a graph encoder, with its defaults, search space and memory estimate."""

    name: ClassVar[str]  # the value of the `markov` setting
    display_name: ClassVar[str]
    base_defaults: ClassVar[SettingValues] = {}  # for any task; may include training settings
    supports_sampling: ClassVar[bool] = False
    depth_affects_predictions: ClassVar[bool] = True
    is_ensemble: ClassVar[bool] = False  # whether `selection.ensemble` fits it, rather than gradient descent
    delegated_settings: ClassVar[frozenset[str]] = frozenset()  # passed on to members, if the user gave them

    model: str = define_setting(
        "gcn", Choice(("gcn", "rgcn")), "graph convolution; rgcn has a kernel per relation and direction"
    )
    depth: int | None = define_depth(None, Tracing.SWITCH)
    width: int = define_setting(16, Interval(int, 1, 4096), "number of hidden channels")
    bases: int = define_setting(
        0, Interval(int, 0, 4096), "basis matrices per R-GCN layer; 0 for one kernel per relation"
    )
    identity: str = define_setting(
        "none",
        Choice(("none", "nodes", "pairs")),
        "learn an embedding per node, or per (relation, node) pair",
    )
    degree_inputs: bool = define_setting(
        False, constraints.BOOLEAN, "add each node's log degree per relation and direction to its inputs"
    )
    feature_scaling: str = define_setting(
        "none",
        Choice(("none", "sum", "length", "columns")),
        "scale feature rows to unit L1 or L2 norm, or standardize the columns",
    )
    dropout: float = define_setting(0.5, constraints.RATE, "dropout rate of hidden states", Tracing.SWITCH)
    input_dropout: float = define_setting(0.5, constraints.RATE, "dropout rate of inputs", Tracing.SWITCH)
    l2: float = define_setting(
        5e-4,
        constraints.NON_NEGATIVE_NUMBER,
        "L2 penalty: the loss gains l2/2 times the squared kernels",
        Tracing.SWITCH,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.identity == "pairs" and not self.is_relational:
            raise InputError(
                "`identity='pairs'` needs `model='rgcn'`. Use `identity='nodes'` with `model='gcn'`."
            )
        if self.depth is not None and self.depth < self.min_depth:
            raise InputError(
                f"`depth` must be at least {self.min_depth} with `markov={self.name!r}` and "
                f"`identity={self.identity!r}`. Received: depth={self.depth}."
            )

    @property
    def is_relational(self) -> bool:
        """Whether the convolutions are R-GCN layers."""
        return self.model == "rgcn"

    @property
    def min_depth(self) -> int:
        """The smallest valid `depth`."""
        return 1

    @property
    def prunes_graph(self) -> bool:
        """Whether training computes only the nodes within `depth` hops of the requested nodes."""
        return False

    @property
    @abstractmethod
    def num_stored_layers(self) -> int:
        """The number of layers whose activations are kept for the backward pass."""

    @abstractmethod
    def build_encoder(self, schema: GraphSchema, spec: EncoderSpec) -> Encoder:
        """Return the Keras layer that maps a graph with `schema` to `spec.output_dim` outputs per node."""

    def get_sampling_config(self, fanout: int) -> NeighborSamplingConfig:
        """Return how far a sampled subgraph extends. Only needed if `supports_sampling`."""
        raise NotImplementedError

    @staticmethod
    def select_model(graph: Graph, overrides: SettingValues) -> str:
        """Return the `model` setting: the user's value, or else `rgcn` for typed edges or a database."""
        return overrides.get("model", "rgcn" if graph.num_relations > 1 or graph.relational else "gcn")

    @staticmethod
    def get_feature_defaults(statistics: GraphStatistics) -> SettingValues:
        """Return the defaults that depend on the features. Column encoders scale their own output."""
        if statistics.graph.features is None or statistics.graph.encoders:
            return {}
        if statistics.has_sparse_features:
            return {"feature_scaling": "length"}
        return {"feature_scaling": "columns", "input_dropout": 0.0}

    @classmethod
    def get_node_defaults(cls, statistics: GraphStatistics, overrides: SettingValues) -> SettingValues:
        """Return the defaults for predicting the labels of nodes.

        Args:
            statistics: The statistics of a graph with labels.
            overrides: The settings that the user gave. Some defaults depend on them.
        """
        model = cls.select_model(statistics.graph, overrides)
        label_count = max(len(statistics.training_nodes), MIN_LABEL_COUNT_FOR_L2)
        # The loss is a mean over the labels, so a fixed prior on the weights scales as 1 / label_count.
        l2 = 0.3 / label_count
        defaults: SettingValues = {"model": model}
        if model == "rgcn":
            # Pair embeddings can memorize thousands of labels, and need a stronger penalty.
            l2 = max(l2, min(0.001, 3 / label_count))
            defaults |= RELATIONAL_DEFAULTS | {"identity": "pairs"}
        elif statistics.graph.features is None:
            defaults["identity"] = "nodes"
        return defaults | {"l2": float(f"{l2:.1g}")} | cls.get_feature_defaults(statistics)

    @classmethod
    def get_node_variants(
        cls, statistics: GraphStatistics, overrides: SettingValues
    ) -> dict[str, tuple[str, ...]]:
        """Return the settings whose value is selected on validation data, each with its candidate values."""
        return {}

    @classmethod
    def get_search_space(cls) -> list[Dimension]:
        """Return the default ranges of a hyperparameter search."""
        return [
            Dimension("width", (16, 32, 64)),
            Dimension("dropout", low=0.0, high=0.8),
            Dimension("input_dropout", low=0.0, high=0.85),
            Dimension("learning_rate", low=0.002, high=0.05, log=True),
            Dimension("l2", low=1e-6, high=0.03, log=True),
        ]

    def get_inactive_settings(self) -> set[str]:
        return set() if self.is_relational else {"bases"}

    def estimate_peak_bytes(self, statistics: GraphStatistics, spec: EncoderSpec, is_sampled: bool) -> float:
        """Return the peak memory of a run, from training to export. docs/scale.md has measurements."""
        graph = statistics.graph
        num_nodes = graph.num_nodes
        num_entries = (
            len(graph.edges) * (1 if graph.directed else 2) * (2 if self.is_relational else 1) + num_nodes
        )
        num_pairs = min(num_entries, num_nodes * (2 * graph.num_relations + 1)) if self.is_relational else 0
        graph_bytes = 400 * num_nodes + 200 * num_entries
        if graph.features is not None:
            graph_bytes += graph.features.size * (40 if sp.issparse(graph.features) else 16)
        share = 1.0
        if self.prunes_graph and spec.labeled_nodes_only and (self.depth or 0) <= 3:
            share = statistics.compute_receptive_share(self.depth or 0)
        row_bytes = 4 * max(self.width, spec.output_dim)
        embedding_bytes = (
            row_bytes * {"none": 0, "nodes": num_nodes, "pairs": num_pairs * share}[self.identity]
        )

        # Embeddings are held five times: the weights, Adam's two moments, the best epoch, and a copy to save.
        total = LIBRARY_BYTES + graph_bytes + 5 * embedding_bytes
        if is_sampled:
            return total + 8 * row_bytes * num_nodes + min(4 * row_bytes * num_entries, SAMPLED_MESSAGE_BYTES)
        gradient_bytes = 2 * embedding_bytes
        stored_layers = max(share * self.num_stored_layers * spec.passes_per_step, 1)
        return total + gradient_bytes + row_bytes * (8 * num_nodes + 2 * num_pairs) * stored_layers
