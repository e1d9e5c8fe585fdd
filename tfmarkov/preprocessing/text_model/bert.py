"""The forward pass of BERT (Devlin et al. 2019)."""

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtr, softmax

from tfmarkov.files import JSONObject


class Bert:
    """A BERT encoder in Hugging Face's format.

    Args:
        config: The content of `config.json`.
        weights: The arrays of `model.safetensors`, by name.
    """

    def __init__(self, config: JSONObject, weights: Mapping[str, np.ndarray]) -> None:
        self.width: int = config["hidden_size"]
        self.max_length: int = config["max_position_embeddings"]
        self.layer_count: int = config["num_hidden_layers"]
        self.head_count: int = config["num_attention_heads"]
        self.epsilon: float = config["layer_norm_eps"]
        self.weights = {
            name.removeprefix("bert."): array.astype(np.float32, copy=False)
            for name, array in weights.items()
        }

    def compute_states(self, token_ids: np.ndarray) -> np.ndarray:
        """Return the `(B, L, width)` output for `(B, L)` token ids, which have no padding."""
        states = (
            self.weights["embeddings.word_embeddings.weight"][token_ids]
            + self.weights["embeddings.position_embeddings.weight"][: token_ids.shape[1]]
            + self.weights["embeddings.token_type_embeddings.weight"][0]
        )
        states = self._normalize_states(states, "embeddings")
        for index in range(self.layer_count):
            layer = f"encoder.layer.{index}"
            attended = self._apply_attention(states, f"{layer}.attention.self")
            update = self._apply_dense(attended, f"{layer}.attention.output.dense")
            states = self._normalize_states(states + update, f"{layer}.attention.output")
            hidden = self._apply_dense(states, f"{layer}.intermediate.dense")
            update = self._apply_dense(hidden * ndtr(hidden), f"{layer}.output.dense")  # GELU
            states = self._normalize_states(states + update, f"{layer}.output")
        return states

    def _apply_attention(self, states: np.ndarray, prefix: str) -> np.ndarray:
        head_shape = (*states.shape[:2], self.head_count, -1)
        queries, keys, values = (
            self._apply_dense(states, f"{prefix}.{name}").reshape(head_shape).swapaxes(1, 2)
            for name in ("query", "key", "value")
        )
        attention = softmax(queries @ keys.mT * keys.shape[-1] ** -0.5, axis=-1)
        return (attention @ values).swapaxes(1, 2).reshape(states.shape)

    def _apply_dense(self, states: np.ndarray, prefix: str) -> np.ndarray:
        return np.tensordot(states, self.weights[f"{prefix}.weight"].T, 1) + self.weights[f"{prefix}.bias"]

    def _normalize_states(self, states: np.ndarray, prefix: str) -> np.ndarray:
        centered = states - states.mean(axis=-1, keepdims=True)
        normalized = centered / np.sqrt(np.square(centered).mean(axis=-1, keepdims=True) + self.epsilon)
        return (
            normalized * self.weights[f"{prefix}.LayerNorm.weight"] + self.weights[f"{prefix}.LayerNorm.bias"]
        )
