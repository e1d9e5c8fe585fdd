"""The encoder of durations and times of day."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from tfmarkov.preprocessing.columns.number import NumberEncoder
from tfmarkov.readers.raw_dataset import RawColumn
from tfmarkov.readers.tabular.dates import parse_durations
from tfmarkov.readers.tabular.formats import ValueFormats


@dataclass
class DurationEncoder(NumberEncoder):
    """Standardizes a number of seconds. "1:30" is hours and minutes, and "1:30.5" is minutes and seconds."""

    kind: ClassVar[str] = "duration"

    @classmethod
    def can_encode(cls, column: RawColumn) -> bool:
        return column.values.dtype.kind not in "iuf" and super().can_encode(column)

    @staticmethod
    def _parse_text(text: pd.Series, formats: ValueFormats, location: str) -> np.ndarray:
        return parse_durations(text)
