"""The encoder of free text."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd
import scipy.sparse as sp

from tfmarkov.preprocessing.columns.vocabulary import VocabularyEncoder, count_terms, normalize_text
from tfmarkov.readers.raw_dataset import RawColumn
from tfmarkov.readers.tabular.column_kinds import is_free_text, split_words

MAX_WORDS = 5000
MIN_NODES_PER_WORD = 3  # for a word that is not among the `vocabulary.MAX_TERMS` most frequent


@dataclass
class TextEncoder(VocabularyEncoder):
    """Encodes text as TF-IDF with unit L2 norm. A word that a node has n times weighs (1 + ln n) * idf.

    Attributes:
        idf: The inverse document frequency of each term. If it is empty, each word of a node weighs 1.
    """

    kind: ClassVar[str] = "text"
    idf: list[float] = field(default_factory=list)

    @classmethod
    def can_encode(cls, column: RawColumn) -> bool:
        return is_free_text(column.sample, column.present_values)

    def get_feature_names_out(self) -> list[str]:
        return [f"{self.name} has {term}" for term in self.terms]

    def _parse_column(self, column: RawColumn) -> RawColumn:
        value_indices, words = split_words(normalize_text(column.values))
        return RawColumn(column.nodes[value_indices], words)

    def _fit_frequencies(self, node_counts: pd.Series, parsed: RawColumn) -> None:
        self.terms = sorted({*self.terms, *node_counts[node_counts >= MIN_NODES_PER_WORD].index[:MAX_WORDS]})
        document_count = np.count_nonzero(np.bincount(parsed.nodes))
        frequencies = (1 + node_counts.loc[self.terms].to_numpy()) / (1 + document_count)
        self.idf = (1 - np.log(frequencies)).round(6).tolist()

    def _transform_parsed(self, parsed: RawColumn, num_nodes: int) -> sp.csc_array:
        features = count_terms(parsed, self.terms, num_nodes)
        weights = np.ones(features.nnz)
        if self.idf:
            weights = (1 + np.log(features.data)) * np.repeat(self.idf, np.diff(features.indptr))
        squared_norms = np.bincount(features.indices, np.square(weights))
        features.data[:] = weights * squared_norms[features.indices] ** -0.5
        return features
