"""The encoder of free text with a pretrained text model."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import scipy.sparse as sp

from tfmarkov.errors import InputError
from tfmarkov.preprocessing.columns.text import TextEncoder
from tfmarkov.preprocessing.text_model.loading import load_text_model
from tfmarkov.readers.raw_dataset import RawColumn
from tfmarkov.readers.tabular.missing_values import is_missing_marker
from tfmarkov.readers.tabular.table import convert_to_text


@dataclass
class SentenceEncoder(TextEncoder):
    """Encodes text as TF-IDF and a sentence embedding. A node with several texts gets their mean embedding.

    Attributes:
        model: The absolute path of the text model, or its name on the hub.
        checksum: The SHA-256 digest of its weights.
        width: The number of features of an embedding.
    """

    kind: ClassVar[str] = "sentence"
    model: str = ""
    checksum: str = ""
    width: int = 0

    @classmethod
    def can_encode(cls, column: RawColumn) -> bool:
        return False  # the option `text_model` selects it

    def get_feature_names_out(self) -> list[str]:
        names = [f"{self.name} embedding {index}" for index in range(self.width)]
        return super().get_feature_names_out() + names

    def transform(self, column: RawColumn, num_nodes: int) -> sp.csc_array:
        embedder = load_text_model(self.model)
        if embedder.checksum != self.checksum:
            raise InputError(
                f"The text model {self.model!r} has other weights than the one that encoded the column "
                f"{self.name!r} of the earlier graph. Set --text-model to that model."
            )
        text = convert_to_text(column.values)
        is_present = ~np.asarray(is_missing_marker(text))
        nodes = column.nodes[is_present]
        codes, distinct_texts = pd.factorize(text[is_present], sort=True)
        shares = (1 / np.bincount(nodes)[nodes]).astype(np.float32)
        averaging = sp.csr_array((shares, (nodes, codes)), shape=(num_nodes, len(distinct_texts)))
        embeddings = sp.csc_array(averaging @ embedder.embed_texts(distinct_texts.tolist()))
        return sp.hstack([super().transform(column, num_nodes), embeddings], format="csc")

    def _fit_parsed(self, parsed: RawColumn, num_nodes: int, version: int) -> None:
        super()._fit_parsed(parsed, num_nodes, version)
        embedder = load_text_model(self.model)
        self.checksum = embedder.checksum
        self.width = embedder.encoder.width
