"""Joining feature and label tables and arrays to the nodes."""

from collections.abc import Collection, Mapping, Sequence
from typing import TypeGuard

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike

from tfmarkov.data.arrays import Matrix
from tfmarkov.data.names import find_name, resolve_name
from tfmarkov.data.split import PART_NAMES
from tfmarkov.data.splitters import make_split
from tfmarkov.errors import InputError
from tfmarkov.preprocessing.labels import LabelColumn, convert_label_kind, get_predicate_labels, set_labels
from tfmarkov.readers.arrays import convert_label_array, to_feature_matrix
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.indexing import factorize_sorted
from tfmarkov.readers.inputs import get_source_path
from tfmarkov.readers.options import NODE_TABLE_OPTIONS, ReadOptions
from tfmarkov.readers.raw_dataset import NodeTableSpec, RawColumn, RawDataset
from tfmarkov.readers.tabular.node_table import NodeTable, read_node_table
from tfmarkov.readers.tabular.split_columns import NO_PART, PART_BY_ALIAS, read_parts


def join_node_data(
    dataset: RawDataset, options: ReadOptions, given_names: Collection[str], context: ReadContext
) -> None:
    """Add features, labels and any given split. An option outside `given_names` is inherited, and optional.

    Raises:
        InputError: If a table or array does not match the graph, or a named column is in no table.
    """
    if not dataset.num_nodes:
        raise InputError("The graph is empty. It needs at least one node.")
    if not options.literal_features:
        dataset.columns = {}
    if options.features is not None:
        dataset.features = None
        dataset.encoders = ()
    feature_tables = []
    for index, spec in enumerate(get_table_specs(options.features, "value", dataset.feature_tables)):
        feature_tables.append(read_node_table(spec, "features", index, dataset, options, context))
        _add_feature_columns(dataset, feature_tables[-1], context)
    if _is_array(options.features):
        dataset.features = _order_by_node(to_feature_matrix(options.features), dataset, "features")

    label_specs = get_table_specs(options.labels, "label", dataset.label_tables)
    label_tables = [
        read_node_table(spec, "labels", index, dataset, options, context)
        for index, spec in enumerate(label_specs)
    ]
    tables = label_tables + feature_tables
    for option in NODE_TABLE_OPTIONS:
        if option in given_names and option not in context.used_options:
            if not tables:
                raise InputError(
                    f"`{option}` names a column, but no table has it. Give that table with --labels."
                )
            tables[0].table.resolve_column(getattr(options, option))
    if not label_tables and options.label_column is not None:
        label_tables = [table for table in feature_tables if table.table.find_column(options.label_column)]
    join_labels(dataset, label_tables, options, given_names, context)
    convert_label_kind(dataset, options.numeric_labels)

    if dataset.labels is not None:
        join_split(dataset, tables, context)
    elif "multi_label" in given_names or ("split_column" in given_names and dataset.edge_parts is None):
        option = "multi_label" if "multi_label" in given_names else "split_column"
        raise InputError(
            f"`{option}` has no effect, because the graph has no labels. Give them with --labels."
        )


def _is_array(source: object) -> TypeGuard[ArrayLike]:
    return isinstance(source, np.ndarray | list | tuple) or sp.issparse(source)


def _add_feature_columns(dataset: RawDataset, table: NodeTable, context: ReadContext) -> None:
    """Add the columns of `table`. An id that the graph lacks becomes an isolated node."""
    dataset.append_nodes(factorize_sorted(table.ids[dataset.get_node_indices(table.ids) < 0])[1])
    row_nodes = pd.Series(dataset.get_node_indices(table.ids), table.ids.index)
    unexpanded_names = {config["name"] for config in context.like.encoders} if context.like else set()
    for option in (*table.options.drop, *table.options.categorical):
        unexpanded_names.add(table.get_feature_name(table.table.find_column(option) or ""))
    for name, values in table.iterate_features(unexpanded_names):
        if name in dataset.columns:
            raise InputError(f"Two feature tables have a column {name!r}. Rename one, or merge the tables.")
        dataset.columns[name] = RawColumn(
            row_nodes[values.index].to_numpy(), values, table.table.name, table.formats
        )


def join_labels(
    dataset: RawDataset,
    tables: Sequence[NodeTable],
    options: ReadOptions,
    given_names: Collection[str],
    context: ReadContext,
) -> None:
    """Set the labels, and list the columns and the predicate that they come from in `context.removed`."""
    columns = []
    for table in tables:
        text = table.read_labels()
        name = table.find_label_column()
        decimal = "." if name and table.table.frame[name].dtype.kind in "iuf" else table.formats.decimal
        columns.append(LabelColumn(table.ids[text.index], text, table.table.name, decimal))
        label_names = {
            table.get_feature_name(label).casefold() for label in ([name] if name else table.value_columns)
        }
        for feature_name in dataset.columns:
            if feature_name.casefold() in label_names:
                context.removed.append(feature_name)
                context.notes.append(f"The column {feature_name!r} holds the labels, so it is not a feature.")
    if options.label_predicate is not None:
        if "label_predicate" in given_names:
            resolve_name(options.label_predicate, dataset.relations, "predicate")
        if predicate := find_name(options.label_predicate, dataset.relations):
            context.removed.append(predicate)
            columns = columns or [get_predicate_labels(dataset, predicate)]
    if _is_array(options.labels):
        labels, dataset.classes, dataset.numeric_labels = convert_label_array(
            options.labels, options, context.notes
        )
        dataset.labels = _order_by_node(labels, dataset, "labels")
        dataset.splits = ()
    elif columns:
        set_labels(dataset, columns, options, context)


def join_split(dataset: RawDataset, tables: Sequence[NodeTable], context: ReadContext) -> None:
    """Set the split that any of the label and feature tables give."""
    # A column that `split_column` names takes precedence over one that was detected in another table.
    named_tables = [
        table for table in tables if table.table.find_column(table.options.split_column) or table.part
    ]
    frames = []
    for table in named_tables or tables:
        if table.split_columns:
            frames.append(
                pd.DataFrame({"id": table.ids, "part": read_parts(table.table, table.split_columns)})
            )
        if table.part is not None:
            part_name = resolve_name(table.part.lower(), list(PART_BY_ALIAS), "split")
            frames.append(pd.DataFrame({"id": table.ids, "part": PART_BY_ALIAS[part_name]}))
    if not frames:
        return
    rows = pd.concat(frames).drop_duplicates()
    rows["node"] = dataset.get_node_indices(rows["id"])
    labeled_nodes = dataset.find_labeled_nodes()
    rows = rows[(rows["part"] != NO_PART) & rows["node"].isin(labeled_nodes)]
    if rows.empty:
        return
    if len(repeated_ids := rows["id"][rows["id"].duplicated()]):
        first, second, *_ = (
            PART_NAMES[part] for part in sorted(rows["part"][rows["id"] == repeated_ids.min()])
        )
        raise InputError(f"{repeated_ids.min()!r} has two splits, {first!r} and {second!r}. Put it in one.")
    parts = np.full(dataset.num_nodes, NO_PART)
    parts[rows["node"]] = rows["part"]
    dataset.splits = [make_split(parts)]
    if len(rows) < len(labeled_nodes):
        context.notes.append(
            f"{len(labeled_nodes) - len(rows):,} labeled nodes are in no part of the given split."
        )


def get_table_specs(
    source: object, value_name: str, defaults: Sequence[NodeTableSpec]
) -> Sequence[NodeTableSpec]:
    """Return the table that the `labels` or `features` option gives, or else `defaults`."""
    if source is None:
        return defaults
    if _is_array(source):
        return []
    if isinstance(source, Mapping | pd.Series):
        rows = [dict(row) if isinstance(row, Mapping) else {value_name: row} for _, row in source.items()]
        source = pd.DataFrame(rows, index=pd.Index([str(key) for key, _ in source.items()], name="id"))
    if not isinstance(source, pd.DataFrame) and get_source_path(source) is None:
        raise InputError(
            f"`labels` and `features` must be a path, DataFrame, dict or array. Received: {source!r}."
        )
    return [NodeTableSpec(source)]


def _order_by_node(array: Matrix, dataset: RawDataset, option: str) -> Matrix:
    """Return the rows of `array` in node order. If the source fixes no order, row i has the id "i"."""
    if array.shape[0] != dataset.num_nodes:
        raise InputError(
            f"`{option}` must have one row per node. Received: {array.shape[0]} rows for "
            f"{dataset.num_nodes} nodes."
        )
    if dataset.has_fixed_order:
        return array
    nodes = dataset.get_node_indices(np.arange(dataset.num_nodes).astype(str))
    if (nodes < 0).any():
        raise InputError(
            f"An array of {option} needs the node ids 0 to {dataset.num_nodes - 1}. Give a table with ids."
        )
    return array[np.argsort(nodes)]
