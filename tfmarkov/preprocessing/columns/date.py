"""The encoder of dates and timestamps."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd

from tfmarkov.preprocessing.columns.calendar import compute_phases, select_cycles
from tfmarkov.preprocessing.columns.number import NumberEncoder
from tfmarkov.readers.raw_dataset import RawColumn
from tfmarkov.readers.tabular.dates import parse_dates
from tfmarkov.readers.tabular.formats import ValueFormats


@dataclass
class DateEncoder(NumberEncoder):
    """Encodes the number of days since 1970 in UTC as a number, and its phases in the calendar.

    Attributes:
        cycles: The calendar cycles that give two features each: the sine and the cosine of the phase.
    """

    kind: ClassVar[str] = "date"
    cycles: list[str] = field(default_factory=list)

    @classmethod
    def can_encode(cls, column: RawColumn) -> bool:
        return column.values.dtype.kind not in "iuf" and super().can_encode(column)

    def get_feature_names_out(self) -> list[str]:
        names = [f"{self.name} {cycle} {function}" for cycle in self.cycles for function in ("sin", "cos")]
        return super().get_feature_names_out() + names

    @staticmethod
    def _parse_text(text: pd.Series, formats: ValueFormats, location: str) -> np.ndarray:
        times = parse_dates(text, formats.day_first, location).astype("datetime64[s]")
        return (times - np.datetime64(0, "s")) / np.timedelta64(1, "D")

    def _fit_parsed(self, parsed: RawColumn, num_nodes: int, version: int) -> None:
        super()._fit_parsed(parsed, num_nodes, version)
        self.cycles = select_cycles(parsed.values.to_numpy()) if version > 1 else []

    def encode_values(self, values: np.ndarray) -> list[np.ndarray]:
        features = super().encode_values(values)
        for cycle in self.cycles:
            angles = 2 * np.pi * compute_phases(values, cycle)
            features += [np.sin(angles), np.cos(angles)]
        return features
