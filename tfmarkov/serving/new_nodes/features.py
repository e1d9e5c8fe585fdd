"""Encodes the raw values of new nodes with the training graph's column encoders."""

import re
import reprlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from tfmarkov.errors import InputError
from tfmarkov.preprocessing.columns.encoding import apply_encoders, get_array_column_name
from tfmarkov.preprocessing.columns.number import NumberEncoder
from tfmarkov.preprocessing.columns.registry import deserialize_encoder
from tfmarkov.readers.raw_dataset import RawColumn
from tfmarkov.readers.tabular.dates import infer_day_first
from tfmarkov.readers.tabular.formats import ValueFormats
from tfmarkov.readers.tabular.numbers import infer_decimal
from tfmarkov.readers.tabular.vectors import expand_cells
from tfmarkov.serving.new_nodes.request import Cell, NewNode, Scalar, list_elements
from tfmarkov.tasks.heads.input_schema import InputSchema

_TABLE_NAME = "nodes"
_VECTOR_ENTRY_NAME = re.compile(r"(.+)\[\d+\]")  # as `expand_cells` names the entries of a vector


class FeatureEncoder:
    """Converts new nodes to rows of features.

    Attributes:
        column_names: the names of the encoded columns, with those of vectors before their expansion.
    """

    def __init__(self, schema: InputSchema) -> None:
        self._schema = schema
        self._formats = ValueFormats(**schema.formats)
        self._encoders = {config["name"]: deserialize_encoder(config) for config in schema.encoders}
        entries = map(_VECTOR_ENTRY_NAME.fullmatch, {*self._encoders, *schema.removed})
        self._vector_lengths = Counter(
            entry[1] for entry in entries if entry and entry[1] not in self._encoders
        )
        self.column_names = [*self._encoders, *sorted(self._vector_lengths)]

    def encode_nodes(self, nodes: Sequence[NewNode]) -> np.ndarray:
        """Returns the dense float32 features of `nodes`, or raises `InputError` for an unparsable value."""
        if not self._encoders:
            return self._stack_arrays(nodes)
        rows_by_name: dict[str, list[tuple[int, Scalar]]] = defaultdict(list)
        for index, node in enumerate(nodes):
            for name, cell in self._expand_vectors(node):
                if name in self._encoders:
                    rows_by_name[name] += [(index, value) for value in list_elements(cell)]
        columns = {name: self._build_column(name, rows) for name, rows in rows_by_name.items() if rows}
        features = apply_encoders(list(self._encoders.values()), columns, len(nodes))
        assert features is not None
        return features if isinstance(features, np.ndarray) else features.toarray()

    def _stack_arrays(self, nodes: Sequence[NewNode]) -> np.ndarray:
        features = np.zeros((len(nodes), self._schema.num_features), np.float32)
        for index, node in enumerate(nodes):
            if node.features is not None:
                features[index] = node.features
        is_removed = [
            get_array_column_name(index) in self._schema.removed for index in range(features.shape[1])
        ]
        features[:, is_removed] = 0
        return features

    def _expand_vectors(self, node: NewNode) -> Iterator[tuple[str, Cell]]:
        """Yields the cells of `node` by column name, with one column for each entry of a vector."""
        for name, cell in node.cells.items():
            if name not in self._vector_lengths:
                yield name, cell
                continue
            location = f"Column {name!r} of node {node.node_id!r}"
            entries = expand_cells(name, pd.Series([cell]), location)
            if name in entries or len(entries) != self._vector_lengths[name]:
                raise InputError(
                    f"{location} must be a vector of {self._vector_lengths[name]} numbers; "
                    f"received {reprlib.repr(cell)}."
                )
            yield from ((entry_name, values.tolist()) for entry_name, values in entries.items())

    def _build_column(self, name: str, rows: list[tuple[int, Scalar]]) -> RawColumn:
        """Returns the column of `(node index, value)` pairs. Error messages number its rows from 1."""
        nodes = np.array([index for index, _ in rows])
        values = pd.Series([value for _, value in rows], nodes + 1)
        if values.dtype.kind not in "iuf":
            values = pd.Series([self._format_value(value) for _, value in rows], nodes + 1, dtype=str)
            if isinstance(self._encoders[name], NumberEncoder):
                self._check_formats(name, values)
        return RawColumn(nodes, values, _TABLE_NAME, self._formats)

    def _format_value(self, value: Scalar) -> str:
        """Returns `value` as a cell of the training table."""
        if isinstance(value, float):
            return str(value).replace(".", self._formats.decimal or ".")
        return str(value).strip()

    def _check_formats(self, name: str, text: pd.Series) -> None:
        """Refuses values that contradict the table's formats, which the parsers would let override them."""
        decimal, day_first = self._formats.decimal, self._formats.day_first
        if decimal is not None and infer_decimal(text) not in (None, decimal):
            expected = f"the decimal separator {decimal!r}"
        elif day_first is not None and infer_day_first(text) not in (None, day_first):
            expected = "the day before the month" if day_first else "the month before the day"
        else:
            return
        raise InputError(
            f"Column {name!r} must have {expected}, as in the training data; "
            f"received {reprlib.repr(text.tolist())}."
        )
