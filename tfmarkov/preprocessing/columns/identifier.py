"""The encoder of unique identifiers."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy.sparse as sp

from tfmarkov.preprocessing.columns.base import ColumnEncoder
from tfmarkov.readers.raw_dataset import RawColumn


@dataclass
class IdentifierEncoder(ColumnEncoder):
    """Gives no feature, because no two nodes share a value."""

    kind: ClassVar[str] = "identifier"

    @classmethod
    def can_encode(cls, column: RawColumn) -> bool:
        return False  # `find_identifier_encoder` selects it, from the column's name too

    def get_feature_names_out(self) -> list[str]:
        return []

    def _parse_column(self, column: RawColumn) -> RawColumn:
        return RawColumn(column.nodes, column.values)

    def _fit_parsed(self, parsed: RawColumn, num_nodes: int, version: int) -> None:
        pass

    def _transform_parsed(self, parsed: RawColumn, num_nodes: int) -> sp.csc_array:
        return sp.csc_array((num_nodes, 0), dtype=np.float32)
