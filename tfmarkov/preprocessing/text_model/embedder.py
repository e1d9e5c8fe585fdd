"""Sentence embeddings from a tokenizer and a BERT encoder."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from tfmarkov.preprocessing.text_model.bert import Bert
from tfmarkov.readers.indexing import iterate_groups

if TYPE_CHECKING:
    from tokenizers import CompiledTokenizer

TOKENS_PER_BATCH = 1024
MAX_CHARACTERS_PER_TOKEN = 32  # bounds the cost of tokenizing a text that is then truncated


@dataclass(frozen=True)
class SentenceEmbedder:
    """A loaded text model.

    Attributes:
        tokenizer: A tokenizer that truncates and does not pad.
        encoder: The network.
        uses_first_token: Whether a text's embedding is the state of its first token, rather than the mean.
        checksum: The SHA-256 digest of the weights.
    """

    tokenizer: CompiledTokenizer
    encoder: Bert
    uses_first_token: bool
    checksum: str

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Return a float32 row of unit L2 norm for each text."""
        max_characters = MAX_CHARACTERS_PER_TOKEN * self.encoder.max_length
        token_ids = [np.array(self.tokenizer.encode(text[:max_characters]).ids, np.int32) for text in texts]
        lengths = np.array([len(ids) for ids in token_ids], np.int64)
        embeddings = np.zeros((len(texts), self.encoder.width), np.float32)
        with tqdm(desc="Embedding text", total=len(texts), delay=2, leave=False, disable=None) as progress:
            # The texts of a batch have one length, so there is no padding to mask.
            for length, rows in iterate_groups(lengths):
                for batch in itertools.batched(rows, max(TOKENS_PER_BATCH // length, 1), strict=False):
                    states = self.encoder.compute_states(np.stack([token_ids[row] for row in batch]))
                    embeddings[list(batch)] = states[:, 0] if self.uses_first_token else states.mean(axis=1)
                    progress.update(len(batch))
        return embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
