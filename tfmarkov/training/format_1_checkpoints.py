"""The migration of checkpoints from format 1, which hashed every setting and stored arrays by position."""

import hashlib
import json
from collections.abc import Sequence

import numpy as np

from tfmarkov.architectures.encoders.components import VariableRateDropout
from tfmarkov.config import SettingValues
from tfmarkov.models import GraphModel

# The hashed settings in their order. A value is the default, which a setting without effect had.
HASHED_SETTINGS: SettingValues = {
    **dict.fromkeys(("task", "model", "markov", "depth", "width")),
    **{"gamma": 0.95, "beta": 0.85, "activation": "none", "floor": 0.1, "transition": "stochastic"},
    **{"layout": "scores", "blocks": 1, "learn_beta": False, "unit_states": False, "published": False},
    **{"share_weights": False, "bases": None, "identity": None, "degree_inputs": None, "label_inputs": 0.0},
    **{"feature_scaling": None, "decoder": "dot", "negatives": 1024, "n3": 0.0, "dropout": None},
    **{"input_dropout": None, "node_dropout": 0.0, "consistency": 0.0},
    **dict.fromkeys(("l2", "learning_rate", "batch_size", "fanout", "epochs", "patience", "metric")),
    **{"class_weights": False, "refit": True, "tolerance": 0.001, "training_tolerance": 0.1},
    **{"max_iterations": 1000, "seed": None},
}
# The link task also changed these defaults for architectures that ignore them.
INEFFECTIVE_DEFAULTS: tuple[SettingValues, ...] = (
    {},
    {"transition": "identity"},
    {"transition": "identity", "beta": 0.5},
)
# The order of the layers, by the first word of their current names.
LAYER_ORDER = (
    *("encoder", "dropout", "node", "chain", "hidden", "markov", "block", "equilibrium", "output"),
    *("inputs", "input", "embeddings", "label", "query"),
)


def compute_keys(
    settings: SettingValues, fingerprint: str, arguments: Sequence[np.ndarray | int]
) -> list[str]:
    """Return the keys under which format 1 may have stored this fit. See `CheckpointStore.compute_key`."""
    keys = []
    for defaults in INEFFECTIVE_DEFAULTS:
        values = HASHED_SETTINGS | defaults | settings
        hashed = {name: values[name] for name in HASHED_SETTINGS if values[name] is not None}
        digest = hashlib.sha256(json.dumps([hashed, fingerprint]).encode())
        for argument in arguments:
            digest.update(np.asarray(argument).tobytes() + b"|")
        keys.append(digest.hexdigest()[:16])
    return keys


def migrate_arrays(
    model: GraphModel, arrays: dict[str, np.ndarray], best_prefix: str
) -> dict[str, np.ndarray]:
    """Return the `now_<i>` and `best_<i>` arrays under their keys in the current format."""
    state_keys = _list_state_keys(model)
    weight_keys = [key for key in state_keys if not key.endswith(".seed_state")]
    num_slots = sum(name.startswith("now_") for name in arrays) - len(state_keys)
    current_keys = [*state_keys, *(f"optimizer.{index}" for index in range(num_slots))]
    # Variables that format 1 lacks keep their initial values.
    migrated = {key: variable.numpy() for key, variable in model.weight_index.weights.items()}
    best = {}
    if "best_0" in arrays:
        best = migrated | {key: arrays[f"best_{index}"] for index, key in enumerate(weight_keys)}
    migrated |= {key: arrays[f"now_{index}"] for index, key in enumerate(current_keys)}
    return migrated | {best_prefix + key: array for key, array in best.items()}


def _list_state_keys(model: GraphModel) -> list[str]:
    """Return the current keys of the variables in the order of `model.variables` in format 1."""
    head_variables = model.head.own_variables
    keys = ["task_weight", "encoder.l2"]
    if "temperature" in head_variables:
        keys += ["head.consistency", "head.temperature"]
    else:
        keys.append("head.n3")
        keys.insert(0 if head_variables["relation_embeddings"].trainable else 2, "head.relation_embeddings")
    layers = [layer for name, layer in model.weight_index.layers.items() if name != "head"]
    for layer in sorted(layers, key=lambda layer: LAYER_ORDER.index(layer.name.partition("_")[0])):
        if isinstance(layer, VariableRateDropout):
            names = ["rate", "seed_state"]
        else:
            names = [name for name in layer.format_1_variable_names or () if name in layer.own_variables]
        keys += [f"{layer.name}.{name}" for name in names]
    return keys
