"""Encoding all columns of a graph as one feature matrix."""

from collections.abc import Mapping, Sequence

import numpy as np
import scipy.sparse as sp

from tfmarkov.data import Graph
from tfmarkov.data.arrays import Matrix
from tfmarkov.files import JSONObject
from tfmarkov.preprocessing.columns.base import ColumnEncoder
from tfmarkov.preprocessing.columns.identifier import IdentifierEncoder
from tfmarkov.preprocessing.columns.identifier_detection import find_identifier_encoder
from tfmarkov.preprocessing.columns.registry import deserialize_encoder, select_encoder
from tfmarkov.preprocessing.columns.sentence import SentenceEncoder
from tfmarkov.preprocessing.columns.text import TextEncoder
from tfmarkov.preprocessing.text_model.loading import resolve_model_name
from tfmarkov.readers.arrays import to_feature_matrix
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.raw_dataset import RawColumn


def fit_encoders(
    columns: Mapping[str, RawColumn], num_nodes: int, options: ReadOptions, notes: list[str]
) -> tuple[Matrix | None, list[JSONObject]]:
    """Fit an encoder to each column, in order of name. Return the features and the encoders' configs."""
    blocks = []
    configs = []
    for name in sorted(columns, key=lambda name: (name.casefold(), name)):
        column = columns[name]
        encoder = _create_encoder(name, column, options, notes).fit(
            column, num_nodes, options.encoder_version
        )
        blocks.append(encoder.transform(column, num_nodes))
        configs.append(encoder.get_config())
    return _stack_blocks(blocks), configs


def apply_encoders(
    encoders: Sequence[ColumnEncoder], columns: Mapping[str, RawColumn], num_nodes: int
) -> Matrix | None:
    """Return the features that fitted `encoders` give. An encoder whose column is absent gives zeros."""
    blocks = []
    for encoder in encoders:
        if encoder.name in columns:
            blocks.append(encoder.transform(columns[encoder.name], num_nodes))
        else:
            blocks.append(sp.csc_array((num_nodes, len(encoder.get_feature_names_out())), dtype=np.float32))
    return _stack_blocks(blocks)


def get_array_column_name(index: int) -> str:
    """Return the name of a column of a feature array."""
    return f"feature {index}"


def get_feature_names(graph: Graph) -> list[str]:
    """Return the name of each column of `graph.features`."""
    if not graph.encoders:
        return [get_array_column_name(index) for index in range(graph.num_features)]
    return [name for config in graph.encoders for name in deserialize_encoder(config).get_feature_names_out()]


def get_feature_slices(graph: Graph) -> dict[str, slice]:
    """Return the columns of `graph.features` that each encoder fills, by its name. An array has none."""
    slices = {}
    start = 0
    for encoder in map(deserialize_encoder, graph.encoders):
        stop = start + len(encoder.get_feature_names_out())
        slices[encoder.name] = slice(start, stop)
        start = stop
    return slices


def _create_encoder(name: str, column: RawColumn, options: ReadOptions, notes: list[str]) -> ColumnEncoder:
    """Return the unfitted encoder of a column, and note if it has identifiers."""
    encoder = select_encoder(name, column, name in options.categorical)
    is_text = isinstance(encoder, TextEncoder)
    detects_identifiers = options.encoder_version > 1 and name not in options.keep
    if detects_identifiers and (replacement := find_identifier_encoder(encoder, column)):
        if isinstance(replacement, IdentifierEncoder):
            decision = "a unique identifier, so it gives no feature"
        else:
            decision = "an identifier, so its values are categories"
        notes.append(
            f"The column {name!r} is {decision}. --keep reads it as {'text' if is_text else 'numbers'}."
        )
        return replacement
    if is_text and options.text_model is not None:
        return SentenceEncoder(name, encoder.table, model=resolve_model_name(options.text_model))
    return encoder


def _stack_blocks(blocks: list[sp.csc_array]) -> Matrix | None:
    return to_feature_matrix(sp.hstack(blocks, format="csc")) if blocks else None
