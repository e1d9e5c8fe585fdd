"""The reader of edge lists and triples in tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from tfmarkov.data.link_splitter import TRAIN
from tfmarkov.data.validation import STATIC_TIME, TIME_DTYPE
from tfmarkov.errors import InputError
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.indexing import factorize_sorted
from tfmarkov.readers.inputs import get_format_suffix
from tfmarkov.readers.options import EDGE_TABLE_OPTIONS, ReadOptions
from tfmarkov.readers.raw_dataset import RawDataset
from tfmarkov.readers.tabular.edge_columns import ROLE_KEYS, find_edge_columns
from tfmarkov.readers.tabular.edge_ids import check_endpoint_ids, mask_missing_endpoints
from tfmarkov.readers.tabular.edge_times import read_edge_times
from tfmarkov.readers.tabular.endpoint_types import infer_endpoint_types, split_entity_words
from tfmarkov.readers.tabular.formats import ValueFormats, decide_formats
from tfmarkov.readers.tabular.layout import LayoutHints
from tfmarkov.readers.tabular.numbers import parse_numbers
from tfmarkov.readers.tabular.spelling import merge_spellings, to_column_key
from tfmarkov.readers.tabular.split_columns import find_split_columns, read_parts
from tfmarkov.readers.tabular.table import TABLE_SUFFIXES, Table, is_index_column, read_table

ENDPOINTS = ["source", "target"]


@dataclass
class EdgeTable:
    """The parsed rows of an edge table.

    Attributes:
        rows: The columns `source` and `target`, with NaN for a missing id, and any of `type`, `weight`,
            `time` and `part`.
        table: The table that the rows were read from.
        columns: The name in `table` of the column of each role.
        directed: Whether edges are directed, if the options or the table say so.
    """

    rows: pd.DataFrame
    table: Table
    columns: dict[str, str]
    directed: bool | None


class EdgeTableReader:
    """Reads a delimited file, a workbook, a DataFrame, or a Parquet file or directory."""

    format_name = "table"
    suffixes = TABLE_SUFFIXES
    option_names = EDGE_TABLE_OPTIONS

    def can_read(self, source: object) -> bool:
        is_directory = isinstance(source, Path) and source.is_dir()
        return is_directory or isinstance(source, pd.DataFrame) or get_format_suffix(source) in self.suffixes

    def read_dataset(
        self, source: Path | pd.DataFrame, options: ReadOptions, context: ReadContext
    ) -> RawDataset:
        edge_table = read_edge_table(source, "edges[0]", options, context)
        return build_single_table_dataset(edge_table, options, context)


def read_edge_table(source: object, table_key: str, options: ReadOptions, context: ReadContext) -> EdgeTable:
    """Read a path or a DataFrame. `table_key` identifies the table in `context.formats`."""
    given_names = [getattr(options, f"{role}_column") or "" for role in ROLE_KEYS]
    column_keys = {key for role, keys in ROLE_KEYS.items() if role != "time" for key in keys}
    column_keys |= {to_column_key(name) for name in given_names if name and not name.isdigit()}
    hints = LayoutHints(column_keys, header=options.header, is_edge_table=True)
    table = read_table(source, "edges", hints, options.encoding, context)
    dropped = [column for name in options.drop if (column := table.find_column(name))]
    context.dropped_columns += dropped
    split_columns = [name for name in find_split_columns(table, options, context) if name not in given_names]
    columns = find_edge_columns(table, options, dropped + split_columns)
    _note_column_choice(table, [*columns.values(), *dropped, *split_columns], hints, context.notes)

    rows = pd.DataFrame({role: table.get_required_text(columns[role]) for role in ENDPOINTS})
    rows = mask_missing_endpoints(rows, options, context, table.name)
    check_endpoint_ids(rows.dropna(), table.name)
    value_columns = table.frame.drop(columns=[columns[role] for role in ENDPOINTS])
    formats = decide_formats((column for _, column in value_columns.items()), table_key, options, context)
    directed = options.directed
    if "type" in columns:
        relations = table.get_required_text(columns["type"])
        known_relations = context.like.relations if context.like else ()
        relations = merge_spellings(relations, known_relations, context.notes)
        distinct = {relation.lower() for relation in relations.unique()}
        if not distinct <= {"directed", "undirected"}:  # Gephi's Type column is not a relation
            rows["type"] = relations
        elif directed is None:
            directed = False
    if "weight" in columns:
        rows["weight"] = _read_weights(table, columns["weight"], formats)
    if "time" in columns:
        rows["time"] = read_edge_times(table, columns["time"], formats)
    if split_columns:
        rows["part"] = read_parts(table, split_columns).clip(lower=TRAIN)
    return EdgeTable(rows, table, columns, directed)


def build_single_table_dataset(
    edge_table: EdgeTable, options: ReadOptions, context: ReadContext
) -> RawDataset:
    """Return the graph of one edge table, with the ids of declared or inferred node types kept apart."""
    node_types = (options.source_type, options.target_type)
    if context.like is not None and not any(node_types):
        node_types = tuple(context.get_earlier_formats("edges[0]").get("node_types", node_types))
    elif not any(node_types):
        node_types = infer_table_node_types(edge_table) or node_types
        if any(node_types):
            context.notes.append(
                f"The ids of {node_types[0]} and {node_types[1]} are kept apart, as in '{node_types[0]}:1'. "
                "Equal values of --source-type and --target-type merge them."
            )
    if any(node_types):
        context.formats["edges[0]"]["node_types"] = list(node_types)
    dataset = build_edge_dataset([add_type_prefixes(edge_table.rows, node_types)], edge_table.directed)
    dataset.id_prefixes = sorted(set(filter(None, node_types)))
    names = ["_".join(split_entity_words(edge_table.columns[role])) or role for role in ENDPOINTS]
    if names[0] != names[1]:
        dataset.endpoint_names = names
    return dataset


def infer_table_node_types(edge_table: EdgeTable) -> tuple[str, str] | None:
    """Return the result of `infer_endpoint_types` for an edge table."""
    rows = edge_table.rows.dropna(subset=ENDPOINTS)
    source, target = (rows[role].rename(edge_table.columns[role]) for role in ENDPOINTS)
    return infer_endpoint_types(source, target, edge_table.table.name)


def add_type_prefixes(rows: pd.DataFrame, node_types: Sequence[str | None]) -> pd.DataFrame:
    """Return `rows` with the source and target ids prefixed by their node types, as in "cook:1"."""
    pairs = zip(ENDPOINTS, node_types, strict=True)
    return rows.assign(**{role: f"{node_type}:" + rows[role] for role, node_type in pairs if node_type})


def build_edge_dataset(frames: Sequence[pd.DataFrame], directed: bool | None) -> RawDataset:
    """Number the nodes and relations of `EdgeTable.rows`. A row with a missing id adds only a node.

    If any frame has times, the edges of a frame or a relation without any get `STATIC_TIME`.
    """
    rows = pd.concat(frames, ignore_index=True)
    endpoint_ids = pd.concat([rows["source"], rows["target"]])
    is_present = endpoint_ids.notna().to_numpy()
    endpoints = np.full(len(endpoint_ids), -1)
    endpoints[is_present], ids = factorize_sorted(endpoint_ids[is_present])
    dataset = RawDataset(ids, endpoints.reshape(2, -1).T, directed=directed)
    if "type" in rows:
        dataset.edge_types, relations = factorize_sorted(rows["type"])
        dataset.relations = list(relations)
    if "weight" in rows:
        dataset.weights = rows["weight"].fillna(1).to_numpy(np.float32)
    if "time" in rows:
        times = rows["time"].to_numpy(TIME_DTYPE)
        is_static = np.repeat(["time" not in frame for frame in frames], [len(frame) for frame in frames])
        edge_types = dataset.get_edge_types()
        is_static |= np.bincount(edge_types, ~np.isnat(times))[edge_types] == 0
        dataset.edge_times = np.where(is_static, STATIC_TIME, times)
    if "part" in rows and (rows["part"] > TRAIN).any():
        dataset.edge_parts = rows["part"].fillna(TRAIN).to_numpy(int)
    if not is_present.all():
        dataset.select_edges((dataset.edges >= 0).all(axis=1))
    return dataset


def symmetrize_dated_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Return each dated edge of `rows` in both directions. Repeats stay distinct rows.

    An edge that is listed in both directions at one time is one edge, with the larger weight.
    """
    keys = [name for name in (*ENDPOINTS, "type", "time") if name in rows]
    order = {name: name == "part" for name in ("part", "weight") if name in rows}

    def sort_rows(edges: pd.DataFrame) -> pd.DataFrame:
        return edges.sort_values(list(order), ascending=list(order.values()), kind="stable")

    rows = sort_rows(rows)
    rows = rows.assign(repeat=rows.groupby(keys, dropna=False, sort=False).cumcount())
    reverse = rows.rename(columns={"source": "target", "target": "source"})
    both = sort_rows(pd.concat([rows, reverse], ignore_index=True))
    return both.drop_duplicates([*keys, "repeat"]).drop(columns="repeat").sort_index()


def _note_column_choice(table: Table, used_names: list[str], hints: LayoutHints, notes: list[str]) -> None:
    names = [name for name in table.column_names if not is_index_column(name)]
    is_header_inferred = table.has_header and hints.header is None and names == table.column_names
    if is_header_inferred and not any(to_column_key(name) in hints.column_keys for name in names):
        notes.append(f"Read {', '.join(names)} as the header of the edge table; see --no-header.")
    if unused_names := [name for name in names if name not in used_names]:
        notes.append(
            f"The edge columns {', '.join(unused_names)} are not used; see --type-column, --weight-column "
            "and --time-column."
        )


def _read_weights(table: Table, name: str, formats: ValueFormats) -> np.ndarray:
    text = table.get_required_text(name)
    decimal = "." if table.frame[name].dtype.kind in "iuf" else formats.decimal
    weights = parse_numbers(text, decimal, f"{table.name}, column {name!r}")
    if len(invalid := text[~(weights >= 0)]):
        raise InputError(
            f"{table.name}, row {invalid.index[0]} has the weight {invalid.iloc[0]!r}. "
            "Edge weights must be finite numbers and not negative."
        )
    return weights
