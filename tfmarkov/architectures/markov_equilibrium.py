"""Networks around a Markov chain that is solved to its equilibrium."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, override

from tfmarkov import constraints
from tfmarkov.architectures.base import EncoderSpec
from tfmarkov.architectures.markov_process import MarkovProcessNetwork
from tfmarkov.config import SettingValues, Tracing, define_setting
from tfmarkov.constraints import Choice, Interval
from tfmarkov.data.schema import GraphSchema
from tfmarkov.data.statistics import LARGE_TRAINING_SET_SIZE, GraphStatistics
from tfmarkov.sampling.config import NeighborSamplingConfig

if TYPE_CHECKING:
    from tfmarkov.architectures.encoders.base import Encoder

MAX_SAMPLED_HOPS = 20
MIN_HOMOPHILY_FOR_SCORES = 0.3
VERY_LARGE_TRAINING_SET_SIZE = 2000

LAYOUT_DEFAULTS: dict[str, SettingValues] = {
    "scores": {"consistency": 1.0, "node_dropout": 0.5, "learn_beta": True},
    "states": {"beta": 0.5},
    "blocks": {"beta": 0.5, "learn_beta": True},
}
VERY_LARGE_TRAINING_SET_DEFAULTS: dict[str, SettingValues] = {
    "scores": {"consistency": 0.0, "node_dropout": 0.0},
    "states": {},
    "blocks": {"blocks": 3, "width": 32, "dropout": 0.2, "input_dropout": 0.2},
}


@dataclass(frozen=True, kw_only=True)
class EquilibriumNetwork(MarkovProcessNetwork):
    """A `MarkovEquilibrium` in one of three layouts. docs/equilibrium.md describes them."""

    name: ClassVar[str] = "equilibrium"
    display_name: ClassVar[str] = "equilibrium"
    base_defaults: ClassVar[SettingValues] = {"width": 64, "epochs": 500}
    supports_sampling: ClassVar[bool] = True

    transition: str = define_setting(
        "stochastic", constraints.TRANSITION, "constraint on the matrix that mixes channels"
    )
    layout: str = define_setting(
        "scores",
        Choice(tuple(LAYOUT_DEFAULTS)),
        "propagate output scores, hidden states, or states inside residual blocks",
    )
    blocks: int = define_setting(1, Interval(int, 1, 64), "number of residual blocks in the blocks layout")
    learn_beta: bool = define_setting(
        False, constraints.BOOLEAN, "learn a damping factor per channel, below beta"
    )
    unit_states: bool = define_setting(
        False, constraints.BOOLEAN, "in the states layout, scale each node's equilibrium to unit RMS"
    )
    node_dropout: float = define_setting(
        0.0, constraints.RATE, "dropout rate of entire node encodings", Tracing.SWITCH
    )
    tolerance: float = define_setting(
        1e-3, constraints.TOLERANCE, "relative error of the solver in inference", Tracing.VARIABLE
    )
    training_tolerance: float = define_setting(
        0.1, constraints.TOLERANCE, "relative error of the solver in training", Tracing.VARIABLE
    )
    max_iterations: int = define_setting(
        1000, constraints.MAX_ITERATIONS, "maximum solver iterations in a training step", Tracing.VARIABLE
    )

    @property
    @override
    def num_stored_layers(self) -> int:
        return (self.depth or 2) * (self.blocks if self.layout == "blocks" else 1)

    @override
    def build_encoder(self, schema: GraphSchema, spec: EncoderSpec) -> Encoder:
        from tfmarkov.architectures.encoders.markov_equilibrium import ENCODER_BY_LAYOUT

        return ENCODER_BY_LAYOUT[self.layout](self, schema, spec)

    @override
    def get_sampling_config(self, fanout: int) -> NeighborSamplingConfig:
        return NeighborSamplingConfig(
            fanout, MAX_SAMPLED_HOPS, self.is_relational, self.degree_inputs, damping_factor=self.beta
        )

    @classmethod
    @override
    def get_node_defaults(cls, statistics: GraphStatistics, overrides: SettingValues) -> SettingValues:
        label_count = len(statistics.training_nodes)
        layout = overrides.get("layout") or cls.get_node_variants(statistics, overrides)["layout"][0]
        defaults: SettingValues = {"layout": layout, **LAYOUT_DEFAULTS[layout]}
        if label_count >= VERY_LARGE_TRAINING_SET_SIZE:
            defaults |= VERY_LARGE_TRAINING_SET_DEFAULTS[layout]
        # On homophilous graphs with features, label inputs add nothing and masking halves the loss's labels.
        if (layout == "blocks" or statistics.graph.features is None) and statistics.has_labeled_neighbors:
            defaults["label_inputs"] = 0.5
        defaults |= super().get_node_defaults(statistics, overrides)
        if defaults["model"] == "rgcn":
            defaults["transition"] = "signed"
            if label_count < LARGE_TRAINING_SET_SIZE:
                defaults["degree_inputs"] = True
            else:  # enough labels to learn a distant signal, which the degrees of hubs would mask
                defaults |= {"input_dropout": 0.0, "learning_rate": 0.02}
        return defaults

    @classmethod
    @override
    def get_node_variants(
        cls, statistics: GraphStatistics, overrides: SettingValues
    ) -> dict[str, tuple[str, ...]]:
        if cls.select_model(statistics.graph, overrides) == "rgcn":
            return {"layout": ("states",)}
        if statistics.graph.numeric_labels:  # `states` would blur the node's own numeric inputs
            return {"layout": ("blocks", "scores")}
        if statistics.homophily is not None and statistics.homophily < MIN_HOMOPHILY_FOR_SCORES:
            return {"layout": ("blocks", "states")}
        return {"layout": ("scores", "states")}

    @override
    def get_inactive_settings(self) -> set[str]:
        inactive = super().get_inactive_settings()
        if self.layout != "blocks":
            inactive.add("blocks")
        if self.layout != "states":
            inactive.add("unit_states")
        if self.layout == "scores" and self.identity != "pairs":
            inactive.add("bases")
        if self.depth:
            inactive |= {"tolerance", "training_tolerance", "max_iterations"}
        return inactive
