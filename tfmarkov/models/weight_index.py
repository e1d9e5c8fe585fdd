"""Storage of a model's weights under explicit keys, `<layer name>.<variable name>`.

Keras stores each layer under its path of Python attributes, so that renaming an attribute would make stored
models unreadable. Here the model stores all weights itself, and its layers store nothing.
"""

import re
from collections.abc import Mapping, MutableMapping

import keras
import numpy as np

from tfmarkov.architectures.encoders.components import VariableRateDropout, list_layers
from tfmarkov.layers.base import Layer
from tfmarkov.metrics.classification import DECISION_THRESHOLD

# Keras stores optimizer slots by position, so the order of the trainable weights is part of the format.
# Layers are sorted by the first word of their name as listed here, and any others follow alphabetically.
LAYER_ORDER = ("head", "encoder", "chain", "hidden", "block", "equilibrium", "output", "inputs", "embeddings")
OPTIONAL_WEIGHTS = {"head.thresholds": DECISION_THRESHOLD}  # with their values if a file lacks them


class WeightIndex:
    """The layers and weights of `model` by name, in the order of the stored format.

    Creating it stops the layers from saving and loading their own variables.
    """

    def __init__(self, model: keras.Model) -> None:
        layers = [
            layer for layer in sorted(list_layers(model), key=_get_layer_sort_key) if layer.own_variables
        ]
        self.layers = {layer.name: layer for layer in layers}
        if len(self.layers) < len(layers):
            raise ValueError(f"Layer names must be unique. Received: {[layer.name for layer in layers]}.")
        self.weights: dict[str, keras.Variable] = {}
        for layer in layers:
            for name in dict.fromkeys([*(layer.format_1_variable_names or ()), *sorted(layer.own_variables)]):
                if name in layer.own_variables:
                    self.weights[f"{layer.name}.{name}"] = layer.own_variables[name]
            layer.save_own_variables = layer.load_own_variables = _ignore_store  # type: ignore[method-assign]

    def get_state_variables(self) -> dict[str, keras.Variable]:
        """Return the weights and the states of the dropout generators, which together determine training."""
        generator_states = {
            f"{name}.seed_state": layer.seed_generator.state
            for name, layer in self.layers.items()
            if isinstance(layer, VariableRateDropout)
        }
        return self.weights | generator_states

    def save_weights(self, store: MutableMapping[str, np.ndarray]) -> None:
        """Write each weight to `store` under its key."""
        for key, variable in self.weights.items():
            store[key] = variable

    def load_weights(self, store: Mapping[str, np.ndarray]) -> None:
        """Read each weight from `store`, or raise `ValueError` if it holds other keys."""
        stored_keys = set(store.keys())
        if differing := sorted(stored_keys ^ (self.weights.keys() - (OPTIONAL_WEIGHTS.keys() - stored_keys))):
            raise ValueError(
                f"The stored weights are those of another model. These keys differ: {differing}."
            )
        for key, variable in self.weights.items():
            variable.assign(
                store[key] if key in stored_keys else np.full(variable.shape, OPTIONAL_WEIGHTS[key])
            )


def _get_layer_sort_key(layer: Layer) -> tuple[int, str]:
    first_word = layer.name.partition("_")[0]
    rank = LAYER_ORDER.index(first_word) if first_word in LAYER_ORDER else len(LAYER_ORDER)
    return rank, re.sub(r"\d+", lambda number: number[0].zfill(6), layer.name)


def _ignore_store(store: object) -> None:
    pass
