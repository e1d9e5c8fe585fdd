"""The tables and charts that a task contributes to a report, described independently of their rendering."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tfmarkov.data import Graph


class Table(NamedTuple):
    """A table of formatted cells. The first `num_text_columns` columns are left-aligned."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    num_text_columns: int = 1


class Series(NamedTuple):
    """Points that are joined by a line, drawn as markers, or joined by a dotted reference line."""

    x: ArrayLike
    y: ArrayLike
    style: Literal["line", "scatter", "reference"] = "line"
    marker_sizes: ArrayLike = 10


class Chart(NamedTuple):
    """One pair of axes."""

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]


class ConfusionMatrix(NamedTuple):
    """`counts[i, j]` is the number of examples of class i that were predicted as class j."""

    counts: np.ndarray
    class_names: Sequence[str]


class Section(NamedTuple):
    """A section of the HTML report. The first figure of a report is also written to TensorBoard."""

    title: str
    text: str = ""
    table: Table | None = None
    figure: Sequence[Chart] | ConfusionMatrix | None = None


@dataclass(frozen=True)
class TaskReport:
    """What a task reports about a trained model."""

    sections: Sequence[Section] = ()
    node_annotations: dict[str, np.ndarray] = field(default_factory=dict)  # text columns, a row per node
    part_name: str = "test"  # the part of the split that the sections describe
    graph: Graph | None = None  # the graph of `node_annotations`, if it is not the model's
