"""The number and date formats of a file, which are decided once for all of its columns."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.tabular.dates import infer_day_first
from tfmarkov.readers.tabular.numbers import infer_decimal


@dataclass(frozen=True)
class ValueFormats:
    """How a file writes numbers and dates. `None` means that the file does not show it.

    Attributes:
        decimal: The decimal separator, "." or ",".
        day_first: Whether 01/02/2024 is the first of February.
    """

    decimal: str | None = None
    day_first: bool | None = None


def decide_formats(
    columns: Iterable[pd.Series], table_key: str, options: ReadOptions, context: ReadContext
) -> ValueFormats:
    """Return the formats of a table, and record them in `context.formats[table_key]`.

    Each is taken from `options`, or else from the columns if they agree, or else from the `like` graph.
    """
    evidence: dict[str, set[str | bool | None]] = {"decimal": set(), "day_first": set()}
    for column in columns:
        if isinstance(column.dtype, pd.StringDtype) and column.str.contains(r"\d[-/., ]+\d").any():
            text = column[column.str.contains(r"\d")]
            evidence["decimal"].add(infer_decimal(text))
            evidence["day_first"].add(infer_day_first(text))
    values = {}
    for name, candidates in evidence.items():
        candidates.discard(None)
        values[name] = getattr(options, name)
        if values[name] is None and len(candidates) == 1:
            values[name] = candidates.pop()
        elif values[name] is None:
            values[name] = context.get_earlier_formats(table_key).get(name)
    formats = ValueFormats(**values)
    context.formats[table_key] = dataclasses.asdict(formats)
    return formats
