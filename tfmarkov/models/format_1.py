"""The migration of `.keras` and `.weights.h5` files from format 1, whose weights have attribute paths."""

import re
from collections.abc import Iterable, Mapping
from typing import Protocol

import numpy as np

from tfmarkov.architectures.encoders.components import VariableRateDropout
from tfmarkov.files import JSONObject
from tfmarkov.layers import MarkovLoss, RGCNConv
from tfmarkov.layers.base import Layer
from tfmarkov.metrics.classification import DECISION_THRESHOLD
from tfmarkov.models.weight_index import WeightIndex

SCHEMA_FIELDS = ("num_nodes", "num_relations", "num_features", "num_classes", "num_embeddings", "multi_label")
REMOVED_METRICS = ("tfmarkov>MacroF1", "tfmarkov>RocAuc", "tfmarkov>ExactMatch")
LAYER_PATHS = {
    "encoder": "encoder",
    "inputs": "encoder/inputs",
    "embeddings": "encoder/inputs/table",
    "chain": "encoder/chain",
    "equilibrium": "encoder/equilibrium",
    "output": "encoder/last",
}
BLOCK_ATTRIBUTES = {"equilibrium": "equilibrium", "hidden": "join", "projection": "out"}


class WeightStore(Protocol):
    """The store that Keras passes to `load_own_variables`."""

    def keys(self) -> Iterable[str]:
        """Return the keys of the current group."""

    def get(self, path: str) -> Mapping[str, np.ndarray]:
        """Return the variables of the layer at the attribute path `path`."""


def migrate_config(config: JSONObject) -> JSONObject:
    """Return the format-2 config of a model. Format 1 does not record which settings the user gave."""
    return {
        "name": config["name"],
        "schema": dict(zip(SCHEMA_FIELDS, config["sizes"], strict=True)),
        # These two settings did not exist. False keeps the predictions of a stored link model.
        "settings": config["settings"] | {"use_all_links": False, "type_constraints": False},
        "explicit_settings": [],
    }


def migrate_compile_config(config: JSONObject) -> JSONObject:
    """Replace the Keras metrics that approximated the `metric` setting with the exact metric."""
    metrics = config.get("metrics") or []
    if any(
        isinstance(metric, dict) and metric.get("registered_name") in REMOVED_METRICS for metric in metrics
    ):
        return config | {"logs_task_metric": True}
    return config


def is_format_1(store: WeightStore) -> bool:
    """Return whether `store`, the model's own group, has the positional keys of format 1."""
    return all(key.isdigit() for key in store.keys())  # noqa: SIM118 (the store is not iterable)


def load_weights(index: WeightIndex, store: WeightStore) -> None:
    """Assign the weights in `index` from `store`.

    Dropout rates and the weights of loss terms keep the values that the model's settings gave them.
    """
    _load_head(index.layers["head"], store.get(""))
    for name, layer in index.layers.items():
        if name == "encoder":
            layer.own_variables["bias"].assign(store.get(LAYER_PATHS[name])["0"])
        elif name != "head" and not isinstance(layer, VariableRateDropout | MarkovLoss):
            Layer.load_own_variables(layer, store.get(_get_layer_path(layer)))


def _load_head(head: Layer, values: Mapping[str, np.ndarray]) -> None:
    """The model's own variables were `task_weight`, `l2` and two of the head, with trainable ones first."""
    if "temperature" in head.own_variables:
        head.own_variables["temperature"].assign(values["3"])
        head.own_variables["class_bias"].assign(np.zeros(head.own_variables["class_bias"].shape))
        head.own_variables["thresholds"].assign(
            np.full(head.own_variables["thresholds"].shape, DECISION_THRESHOLD)
        )
    else:
        head.own_variables["relation_embeddings"].assign(values["0"] if values["0"].ndim else values["2"])


def _get_layer_path(layer: Layer) -> str:
    if layer.name in LAYER_PATHS:
        return LAYER_PATHS[layer.name]
    match = re.fullmatch(r"(hidden|block)_(\d+)_?(.*)", layer.name)
    assert match is not None
    kind, position, role = match.groups()
    suffix = f"_{position}" if int(position) else ""  # Keras numbers the layers of a list by class name
    if kind == "block":
        return f"encoder/blocks/block{suffix}/{BLOCK_ATTRIBUTES[role]}"
    return f"encoder/hidden/{'rgcn_conv' if isinstance(layer, RGCNConv) else 'gcn_conv'}{suffix}"
