"""A weighted ensemble of networks, linear models and boosted trees, selected on validation data."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, override

import numpy as np

from tfmarkov import constraints
from tfmarkov.architectures.base import Architecture, EncoderSpec
from tfmarkov.architectures.markov_equilibrium import (
    LAYOUT_DEFAULTS,
    VERY_LARGE_TRAINING_SET_SIZE,
    EquilibriumNetwork,
)
from tfmarkov.config import SettingValues, define_setting
from tfmarkov.data.schema import GraphSchema
from tfmarkov.data.statistics import LARGE_TRAINING_SET_SIZE, GraphStatistics

if TYPE_CHECKING:
    from tfmarkov.architectures.encoders.base import Encoder

MIN_LABELS = 20  # with fewer, or with fewer than three per class, cross-validation cannot compare candidates
MIN_LABELS_PER_CLASS = 3
MIN_CORRECTED_SHARE = 0.2  # a correction leaves at least this share of a probability

# The settings of tasks and of training that describe one network, as those of an architecture do.
NETWORK_ONLY_SETTINGS = frozenset(("label_inputs", "consistency", "batch_size", "fanout"))
# One step with beta=0 is the identity, which leaves a residual network of normalized convolutions.
RESIDUAL_NETWORK: SettingValues = {
    "layout": "blocks",
    "blocks": 3,
    "beta": 0.0,
    "learn_beta": False,
    "depth": 1,
    "transition": "identity",
    "width": 32,
}
# With a label near most nodes, labels as inputs replace the consistency loss, at a fraction of its cost.
SUPERVISED_SCORES: SettingValues = {"label_inputs": 0.5, "consistency": 0.0, "node_dropout": 0.0}
DEEP_NETWORK: SettingValues = {"blocks": 6, "dropout": 0.1}
PLAIN_NETWORK: SettingValues = {"markov": "none", "l2": 0.0, "input_dropout": 0.5}
DATABASE_NETWORKS: dict[str, SettingValues] = {"R-GCN": {"markov": "none"}, "equilibrium (states)": {}}


@dataclass(frozen=True, kw_only=True)
class Ensemble(Architecture):
    """The default of `tfmarkov.train` for nodes. docs/ensemble.md describes it."""

    name: ClassVar[str] = "ensemble"
    display_name: ClassVar[str] = "ensemble"
    is_ensemble: ClassVar[bool] = True
    delegated_settings: ClassVar[frozenset[str]] = frozenset(
        ("epochs", "patience", "learning_rate", "class_weights")
    )

    candidates: str | None = define_setting(
        None, constraints.TABLE_LIST, "further candidates of the ensemble: a JSON list of their settings"
    )

    @property
    @override
    def num_stored_layers(self) -> int:
        return 1

    @override
    def build_encoder(self, schema: GraphSchema, spec: EncoderSpec) -> Encoder:
        from tfmarkov.architectures.encoders.ensemble import EnsembleEncoder

        return EnsembleEncoder(self, schema, spec)

    @classmethod
    @override
    def get_node_defaults(cls, statistics: GraphStatistics, overrides: SettingValues) -> SettingValues:
        return {}

    @override
    def get_inactive_settings(self) -> set[str]:
        return {*Architecture.get_specs(), *NETWORK_ONLY_SETTINGS}

    @staticmethod
    def has_enough_labels(statistics: GraphStatistics) -> bool:
        """Return whether the training and validation labels suffice for cross-validation."""
        graph = statistics.graph
        class_count = 1 if graph.multi_label else len(graph.classes)
        return len(statistics.visible_nodes) >= max(MIN_LABELS, MIN_LABELS_PER_CLASS * class_count)

    def get_given_candidates(self) -> dict[str, SettingValues]:
        """Return the settings of each entry of `candidates`, by its `name`."""
        tables = json.loads(self.candidates or "[]")
        return {
            str(table.pop("name", f"candidate {number}")): table for number, table in enumerate(tables, 1)
        }

    @classmethod
    def list_networks(cls, statistics: GraphStatistics) -> dict[str, SettingValues]:
        """Return the settings of the candidate networks by name, in the order in which they are tried."""
        graph = statistics.graph
        if graph.relational is not None:
            return DATABASE_NETWORKS if graph.relations else {}
        is_relational = cls.select_model(graph, {}) == "rgcn"
        convolution = "R-GCN" if is_relational else "GCN"
        label_count = len(statistics.training_nodes)
        layouts = EquilibriumNetwork.get_node_variants(statistics, {})["layout"]
        networks: dict[str, SettingValues] = {f"equilibrium ({name})": {"layout": name} for name in layouts}
        if layouts[0] == "scores" and statistics.has_labeled_neighbors:
            networks["equilibrium (scores)"] |= SUPERVISED_SCORES
        residual = {f"residual {convolution}": RESIDUAL_NETWORK}
        if label_count >= VERY_LARGE_TRAINING_SET_SIZE:
            label_inputs = {"label_inputs": 0.8} if statistics.has_labeled_neighbors else {}
            residual = {name: values | DEEP_NETWORK | label_inputs for name, values in residual.items()}
            if layouts[0] == "blocks":  # neighbors differ, and there are enough labels to learn how
                networks = residual | networks
        networks |= residual
        if not is_relational:
            for name in LAYOUT_DEFAULTS:
                networks.setdefault(f"equilibrium ({name})", {"layout": name})
        elif label_count < LARGE_TRAINING_SET_SIZE:  # it computes only the nodes near the few labels
            networks = {convolution: PLAIN_NETWORK} | networks

        # Without embeddings, degrees are the only inputs that a graph without features gives.
        without = {
            name: values | {"identity": "none", "degree_inputs": True} for name, values in networks.items()
        }
        identity = "pairs" if is_relational else "nodes"
        embedded = {
            f"{name} + embeddings": values | {"identity": identity} for name, values in networks.items()
        }
        if is_relational:
            return dict(item for pair in zip(embedded.items(), without.items(), strict=True) for item in pair)
        return embedded | without if graph.features is None else without | embedded

    @staticmethod
    def add_correction(activation: str, predictions: np.ndarray, correction: np.ndarray) -> np.ndarray:
        """Return the sum of the `(n, C)` arguments, limited so that probabilities stay probabilities."""
        corrected = predictions + correction
        if activation == "linear":
            return corrected
        positive = np.maximum(corrected, MIN_CORRECTED_SHARE * predictions)
        if activation == "softmax":
            return positive / positive.sum(axis=1, keepdims=True)
        return positive / (positive + np.maximum(1 - corrected, MIN_CORRECTED_SHARE * (1 - predictions)))
