"""The encoder of numbers."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd
import scipy.sparse as sp

from tfmarkov.errors import InputError
from tfmarkov.preprocessing.columns.base import ColumnEncoder
from tfmarkov.preprocessing.columns.quantiles import fit_knots, interpolate_knots, is_skewed
from tfmarkov.readers.raw_dataset import RawColumn
from tfmarkov.readers.tabular.column_kinds import MAX_INVALID_CELL_SHARE, can_parse_sample
from tfmarkov.readers.tabular.formats import ValueFormats
from tfmarkov.readers.tabular.missing_values import is_missing_marker
from tfmarkov.readers.tabular.numbers import AmbiguousValueError, parse_numbers
from tfmarkov.readers.tabular.table import convert_to_text

MAX_INVALID_LITERAL_SHARE = 0.5


@dataclass
class NumberEncoder(ColumnEncoder):
    """Standardizes numbers. A node with several values gets their mean, and 0/1 columns are unchanged.

    Numbers that are skewed or have outliers are first mapped to the normal scores of their ranks.

    Attributes:
        mean: The mean that is subtracted.
        scale: The standard deviation that is divided by.
        marked: Whether a second feature indicates the nodes that have a value.
        knots: The quantiles between which that map is linear. It is the identity if there are none.
        knot_scores: The normal score of each knot.
    """

    kind: ClassVar[str] = "number"
    mean: float = 0.0
    scale: float = 1.0
    marked: bool = False
    knots: list[float] = field(default_factory=list)
    knot_scores: list[float] = field(default_factory=list)

    @classmethod
    def can_encode(cls, column: RawColumn) -> bool:
        if column.values.dtype.kind in "iuf":
            return True
        max_share = MAX_INVALID_CELL_SHARE if column.table_name else MAX_INVALID_LITERAL_SHARE
        return can_parse_sample(
            column.sample, lambda text: cls._parse_text(text, column.formats, ""), max_share
        )

    def get_feature_names_out(self) -> list[str]:
        return [self.name, f"{self.name} is given"] if self.marked else [self.name]

    def find_encoded_rows(self, features: sp.csr_array) -> np.ndarray:
        return super().find_encoded_rows(features) | (not self.marked)

    @staticmethod
    def _parse_text(text: pd.Series, formats: ValueFormats, location: str) -> np.ndarray:
        return parse_numbers(text, formats.decimal, location)

    def _parse_column(self, column: RawColumn) -> RawColumn:
        location = f"{column.table_name}, column {self.name!r}"
        if column.values.dtype.kind in "iuf" and self.kind == "number":
            values = column.values.to_numpy(np.float64)
        else:
            try:
                values = self._parse_text(convert_to_text(column.values), column.formats, location)
            except AmbiguousValueError:
                if column.table_name:
                    raise
                values = np.full(len(column.values), np.nan)
        is_valid = np.isfinite(values)
        if column.table_name and not is_valid.all():
            self._check_missing(convert_to_text(column.values[~is_valid]), location)
        nodes = column.nodes[is_valid]
        values = values[is_valid]
        # Sorting makes floating-point sums independent of the order of the rows.
        has_repeated_nodes = np.bincount(nodes).max(initial=0) > 1
        order = np.lexsort((values, nodes)) if has_repeated_nodes else np.argsort(nodes)
        return RawColumn(nodes[order], pd.Series(values[order]))

    def _check_missing(self, unparsed: pd.Series, location: str) -> None:
        if len(invalid := unparsed[~is_missing_marker(unparsed)]):
            raise InputError(
                f"{location}, row {invalid.index[0]}: {invalid.iloc[0]!r} is not a {self.kind}, as the other "
                "values are. Correct or empty the cell, or list the column in --categorical or --drop."
            )

    def _fit_parsed(self, parsed: RawColumn, num_nodes: int, version: int) -> None:
        values = parsed.values.to_numpy()
        self.knots, self.knot_scores = fit_knots(values) if version > 1 and is_skewed(values) else ([], [])
        if self.knots:
            values = interpolate_knots(values, self.knots, self.knot_scores)
        self.marked = len(pd.unique(parsed.nodes)) < num_nodes
        self.mean, self.scale = 0.0, 1.0
        if not np.isin(values, (0, 1)).all():
            magnitude = np.abs(values).max()  # dividing by it avoids overflow
            self.mean = float((values / magnitude).mean() * magnitude)
            self.scale = float((values / magnitude).std() * magnitude) or 1.0

    def encode_values(self, values: np.ndarray) -> list[np.ndarray]:
        """Return an array of the shape of `values` for each feature."""
        if self.knots:
            values = interpolate_knots(values, self.knots, self.knot_scores)
        standardized = (values - self.mean) / self.scale
        return [standardized, np.ones(len(values))] if self.marked else [standardized]

    def _transform_parsed(self, parsed: RawColumn, num_nodes: int) -> sp.csc_array:
        value_counts = np.bincount(parsed.nodes, minlength=num_nodes).clip(1)
        means = [
            np.bincount(parsed.nodes, encoded, num_nodes) / value_counts
            for encoded in self.encode_values(parsed.values.to_numpy())
        ]
        return sp.csc_array(np.stack(means, axis=1, dtype=np.float32))
