"""The interface of a column encoder."""

import dataclasses
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import scipy.sparse as sp

from tfmarkov.files import JSONObject
from tfmarkov.readers.options import ENCODER_VERSION
from tfmarkov.readers.raw_dataset import RawColumn


@dataclass
class ColumnEncoder(ABC):
    """Encodes one column, with scikit-learn's `fit` and `transform` protocol.

    A subclass is a dataclass whose fields are its JSON-serializable state. To add one, list it in
    `registry.ENCODERS`. Stored configs lack the fields that were added after them, so the default of a new
    field must leave the features unchanged.

    Args:
        name: The name of the column or predicate.
        table: Whether the column is from a table. It is false for RDF literals.
    """

    kind: ClassVar[str]
    name: str
    table: bool = True

    @classmethod
    @abstractmethod
    def can_encode(cls, column: RawColumn) -> bool:
        """Return whether the values of `column` are of this encoder's kind."""

    def fit(self, column: RawColumn, num_nodes: int, version: int = ENCODER_VERSION) -> Self:
        """Fit the encoder to a column of a graph with `num_nodes` nodes, and return it.

        With `version=1`, the fields that format 1 lacks keep their defaults.
        """
        self._fit_parsed(self.parse_column(column), num_nodes, version)
        return self

    def transform(self, column: RawColumn, num_nodes: int) -> sp.csc_array:
        """Return float32 features of shape `(num_nodes, F)`. A node without a value gets zeros.

        Raises:
            InputError: If a cell of a table is not of this encoder's kind, or is ambiguous.
        """
        return self._transform_parsed(self.parse_column(column), num_nodes)

    def parse_column(self, column: RawColumn) -> RawColumn:
        """Return `column` as numbers or terms, without missing values. The result is cached in `column`."""
        if self.kind not in column.parsed_by_kind:
            column.parsed_by_kind[self.kind] = self._parse_column(column)
        return column.parsed_by_kind[self.kind]

    @abstractmethod
    def get_feature_names_out(self) -> list[str]:
        """Return the names of the F features."""

    def find_encoded_rows(self, features: sp.csr_array) -> np.ndarray:
        """Return which rows of the output of `transform` encode a value."""
        return features.count_nonzero(axis=1) > 0

    def count_known_values(self) -> int:
        """Return the number of values that the encoder distinguishes, or else the number of features."""
        return len(self.get_feature_names_out())

    def get_config(self) -> JSONObject:
        """Return the fitted state, from which `deserialize_encoder` restores the encoder."""
        return {"name": self.name, "table": self.table, "kind": self.kind} | dataclasses.asdict(self)

    @abstractmethod
    def _parse_column(self, column: RawColumn) -> RawColumn:
        """Return the column with its values converted to numbers or terms, and without missing values."""

    @abstractmethod
    def _fit_parsed(self, parsed: RawColumn, num_nodes: int, version: int) -> None:
        """Set the fitted fields from the result of `parse_column`."""

    @abstractmethod
    def _transform_parsed(self, parsed: RawColumn, num_nodes: int) -> sp.csc_array:
        """Return the features for the result of `parse_column`."""
