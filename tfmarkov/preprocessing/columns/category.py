"""The encoder of categories."""

import zlib
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd
import scipy.sparse as sp

from tfmarkov.preprocessing.columns.vocabulary import (
    MAX_TERMS,
    VocabularyEncoder,
    count_terms,
    normalize_text,
)
from tfmarkov.readers.raw_dataset import RawColumn

MAX_COUNTED_VALUES = 100_000
MAX_BUCKETS = 256


@dataclass
class CategoryEncoder(VocabularyEncoder):
    """One-hot encodes values, ignoring letter case and a final period. It accepts any column.

    A column with more than `MAX_TERMS` values also gets the logarithm of each value's frequency, scaled
    to [0, 1], and its repeated values outside `terms` are hashed. A new value is encoded as a unique one is.

    Attributes:
        node_counts: The number of nodes with each repeated value. If it is empty, there is no frequency.
        bucket_count: The number of features to which values are hashed.
        integer_codes: Whether "7.0" is the value "7".
    """

    kind: ClassVar[str] = "category"
    node_counts: dict[str, int] = field(default_factory=dict)
    bucket_count: int = 0
    integer_codes: bool = False

    @classmethod
    def can_encode(cls, column: RawColumn) -> bool:
        return True

    def get_feature_names_out(self) -> list[str]:
        names = [f"{self.name}={term}" for term in self.terms]
        names += [f"{self.name} hash {bucket}" for bucket in range(self.bucket_count)]
        return [*names, f"{self.name} frequency"] if self.node_counts else names

    def count_known_values(self) -> int:
        return len(self.node_counts or self.terms)

    def parse_column(self, column: RawColumn) -> RawColumn:
        parsed = super().parse_column(column)
        if not self.integer_codes:
            return parsed
        return RawColumn(parsed.nodes, parsed.values.str.replace(r"^(-?\d+)[.,]0$", r"\1", regex=True))

    def _parse_column(self, column: RawColumn) -> RawColumn:
        return RawColumn(
            column.nodes, normalize_text(column.values).str.replace(r"([^.])\.$", r"\1", regex=True)
        )

    def _fit_frequencies(self, node_counts: pd.Series, parsed: RawColumn) -> None:
        if len(node_counts) > MAX_TERMS:
            self.node_counts = node_counts[node_counts > 1].iloc[:MAX_COUNTED_VALUES].to_dict()
            self.bucket_count = min(len(self.node_counts) - len(self.terms), MAX_BUCKETS)

    def _transform_parsed(self, parsed: RawColumn, num_nodes: int) -> sp.csc_array:
        if not self.node_counts:
            return count_terms(parsed, self.terms, num_nodes).sign()
        hashed_values = sorted(self.node_counts.keys() - self.terms)
        values = self.terms + hashed_values
        indicators = count_terms(parsed, values, num_nodes).sign()
        buckets = [
            len(self.terms) + zlib.crc32(value.encode()) % self.bucket_count for value in hashed_values
        ]
        projection = sp.csc_array(
            (np.ones(len(values)), (range(len(values)), [*range(len(self.terms)), *buckets])),
            shape=(len(values), len(self.terms) + self.bucket_count),
        )
        log_counts = np.log([self.node_counts[value] for value in values])
        frequencies = indicators @ (log_counts / log_counts.max()) / indicators.sum(axis=1).clip(1)
        blocks = [(indicators @ projection).sign(), sp.csc_array(frequencies[:, None])]
        return sp.hstack(blocks, format="csc", dtype=np.float32)
