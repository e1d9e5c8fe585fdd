"""The base class of the encoders that have one feature for each term of a vocabulary."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from tfmarkov.preprocessing.columns.base import ColumnEncoder
from tfmarkov.readers.raw_dataset import RawColumn
from tfmarkov.readers.tabular.table import convert_to_text

MAX_TERMS = 1000
SMALL_VOCABULARY_SIZE = 32  # a larger vocabulary omits the terms that only one node has


@dataclass
class VocabularyEncoder(ColumnEncoder):
    """Selects the `MAX_TERMS` most frequent terms.

    Attributes:
        terms: The sorted vocabulary.
    """

    terms: list[str] = field(default_factory=list)

    def _fit_parsed(self, parsed: RawColumn, num_nodes: int, version: int) -> None:
        node_counts = rank_terms(parsed)
        is_small = len(node_counts) <= SMALL_VOCABULARY_SIZE
        self.terms = sorted((node_counts if is_small else node_counts[node_counts > 1]).index[:MAX_TERMS])
        if version > 1:
            self._fit_frequencies(node_counts, parsed)

    @abstractmethod
    def _fit_frequencies(self, node_counts: pd.Series, parsed: RawColumn) -> None:
        """Set the fields that depend on `node_counts`, the result of `rank_terms`."""


def rank_terms(parsed: RawColumn) -> pd.Series:
    """Return the number of nodes that have each term, in descending order. Ties are in order of term."""
    codes, terms = pd.factorize(parsed.values)
    distinct_pairs = pd.unique(parsed.nodes * len(terms) + codes)
    node_counts = pd.Series(np.bincount(distinct_pairs % max(len(terms), 1), minlength=len(terms)), terms)
    return node_counts.sort_index().sort_values(ascending=False, kind="stable")


def count_terms(parsed: RawColumn, terms: Sequence[str], num_nodes: int) -> sp.csc_array:
    """Return how often each node has each of `terms`, as a float32 matrix."""
    vocabulary = pa.array(terms, pa.large_string())
    codes = np.asarray(pc.index_in(pa.array(parsed.values, pa.large_string()), vocabulary).fill_null(-1))
    is_known = codes >= 0
    entries = np.ones(is_known.sum(), np.float32), (parsed.nodes[is_known], codes[is_known])
    return sp.csc_array(entries, shape=(num_nodes, len(terms)))


def normalize_text(values: pd.Series) -> pd.Series:
    """Return `values` as lowercase strings in the Unicode form NFKC."""
    return pd.Series(pc.utf8_lower(pc.utf8_normalize(pa.array(convert_to_text(values)), "NFKC")), dtype=str)
