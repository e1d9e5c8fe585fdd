"""Tables of node labels and features."""

import dataclasses
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass

import pandas as pd

from tfmarkov.errors import InputError
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.options import NODE_TABLE_OPTIONS, ReadOptions
from tfmarkov.readers.raw_dataset import NodeTableSpec, RawDataset
from tfmarkov.readers.tabular.formats import ValueFormats, decide_formats
from tfmarkov.readers.tabular.layout import LayoutHints
from tfmarkov.readers.tabular.missing_values import is_missing_marker
from tfmarkov.readers.tabular.node_ids import ID_KEYS, LABEL_KEYS, IdMatcher
from tfmarkov.readers.tabular.spelling import to_column_key
from tfmarkov.readers.tabular.split_columns import SPLIT_KEYS, find_split_columns
from tfmarkov.readers.tabular.table import Table, convert_to_text, is_index_column, read_table
from tfmarkov.readers.tabular.vectors import expand_cells


@dataclass(frozen=True)
class NodeTable:
    """A table whose rows are matched to node ids.

    Attributes:
        table: The cells.
        ids: The node id of each row.
        node_type: The type that prefixes the ids and the names of the feature columns.
        value_columns: The columns other than those of ids and of the split.
        split_columns: The result of `find_split_columns`.
        part: The name of the part that contains all rows, if a manifest gives one.
        formats: The number and date formats.
        options: The options that apply to this table.
    """

    table: Table
    ids: pd.Series
    node_type: str | None
    value_columns: list[str]
    split_columns: list[str]
    part: str | None
    formats: ValueFormats
    options: ReadOptions

    def get_feature_name(self, column: str) -> str:
        """Return the name of a column in `RawDataset.columns`."""
        return f"{self.node_type}:{column}" if self.node_type else column

    def find_label_column(self) -> str | None:
        """Return the column of labels, or `None` if it is ambiguous."""
        if self.options.label_column is not None:
            return self.table.resolve_column(self.options.label_column)
        keys = {name: to_column_key(name) for name in self.value_columns}
        candidates = (
            [name for name, key in keys.items() if key in LABEL_KEYS]
            or [name for name, key in keys.items() if key.startswith("label")]
            or self.value_columns
        )
        return candidates[0] if len(candidates) == 1 else None

    def read_labels(self) -> pd.Series:
        """Return the labels as strings, indexed by row number, with one entry for each class of a row.

        With a 0/1 column for each class, a 0 gives NaN, so that a row of zeros still counts as labeled.
        """
        name = self.find_label_column()
        if name is None:
            indicators = {column: self.table.get_text(column) for column in self.value_columns}
            if (
                self.options.multi_label
                and indicators
                and all(text.isin(["0", "1"]).all() for text in indicators.values())
            ):
                return pd.concat(
                    [text.map({"1": column, "0": None}) for column, text in indicators.items()]
                ).astype(str)
            raise InputError(
                f"The label column of {self.table.name} is ambiguous. "
                f"Set --label-column to one of: {', '.join(self.table.column_names[:40])}."
            )
        cells = self.table.frame[name]
        labels = convert_to_text(cells.explode() if cells.dtype == object else cells)
        if self.options.multi_label:
            separator = "[;|]" if labels.str.contains("[;|]").any() else ","
            labels = convert_to_text(labels.str.split(separator, regex=True).explode()).str.strip()
        return labels[labels != ""]

    def iterate_features(self, unexpanded_names: Container[str]) -> Iterator[tuple[str, pd.Series]]:
        """Yield the name and the non-empty values of each feature column, from the first row of each id.

        Args:
            unexpanded_names: The features that stay one column even if their text cells are vectors.

        Raises:
            InputError: If two rows give one id different features.
        """
        frame = self.table.frame[self.value_columns]
        is_repeat = self.ids.duplicated()
        if is_repeat.any():
            conflicts = self.ids[is_repeat & ~pd.concat([frame.astype(str), self.ids], axis=1).duplicated()]
            if len(conflicts):
                raise InputError(
                    f"{self.table.name}, row {conflicts.index[0]} gives {conflicts.iloc[0]!r} a second "
                    "set of features. Keep one row for each id."
                )
        for column, cells in frame[~is_repeat].items():
            expanded = {self.get_feature_name(column): cells}
            if self.get_feature_name(column) not in unexpanded_names or cells.dtype == object:
                expanded = expand_cells(
                    self.get_feature_name(column), cells, f"{self.table.name}, column {column!r}"
                )
            for name, values in expanded.items():
                if values.dtype.kind in "iuf":
                    yield name, values.dropna()
                else:
                    text = convert_to_text(values)
                    yield name, text[text != ""]


def read_node_table(
    spec: NodeTableSpec,
    role: str,
    index: int,
    dataset: RawDataset,
    options: ReadOptions,
    context: ReadContext,
) -> NodeTable:
    """Read the `index`-th table of a `role`, "features" or "labels", and match its rows to `dataset`."""
    table = read_node_cells(spec, role, dataset.ids, options, context)
    return match_node_table(table, spec, f"{role}[{index}]", dataset, options, context)


def read_node_cells(
    spec: NodeTableSpec,
    role: str,
    node_ids: Container[str],
    options: ReadOptions,
    context: ReadContext,
    expected_names: Iterable[str] = (),
) -> Table:
    """Read the table of `spec`. `node_ids` and the `expected_names` of columns help to find its header."""
    options = dataclasses.replace(options, **spec.options)
    names = [*expected_names, *(getattr(options, option) or "" for option in NODE_TABLE_OPTIONS)]
    column_keys = {*ID_KEYS, *LABEL_KEYS, *SPLIT_KEYS}
    column_keys |= {to_column_key(name) for name in names if name and not name.isdigit()}
    return read_table(spec.source, role, LayoutHints(column_keys, node_ids), options.encoding, context)


def match_node_table(
    table: Table,
    spec: NodeTableSpec,
    table_key: str,
    dataset: RawDataset,
    options: ReadOptions,
    context: ReadContext,
) -> NodeTable:
    """Match the rows of `table` to `dataset`. `table_key`, such as "labels[0]", identifies its formats."""
    options = dataclasses.replace(options, **spec.options)
    given_names = [getattr(options, option) or "" for option in NODE_TABLE_OPTIONS]
    for name in spec.options.values():
        table.resolve_column(name)
    context.used_options |= {
        option
        for option, name in zip(NODE_TABLE_OPTIONS, given_names, strict=True)
        if name and table.find_column(name)
    }
    context.dropped_columns += [column for name in options.drop if (column := table.find_column(name))]

    id_column, node_type, ids = IdMatcher(table, dataset, spec.node_type).read_ids(options)
    if id_column is not None and not dataset.is_rdf:
        is_missing = is_missing_marker(table.get_text(id_column)) & (dataset.get_node_indices(ids) < 0)
        is_missing &= ~ids.str.fullmatch("NA").to_numpy(bool) | ids[~is_missing].str.contains(r"\d").all()
        table = dataclasses.replace(table, frame=table.frame[~is_missing])
        ids = ids[~is_missing]
    split_columns = find_split_columns(table, options, context)
    value_columns = [
        name
        for name in table.column_names
        if name not in (id_column, *split_columns) and not is_index_column(name)
    ]
    # In a column of several labels, "1,2" is a list and says nothing about the decimal separator.
    has_lists = options.multi_label and table_key.startswith("labels")
    evidence = [] if has_lists else [table.frame[name] for name in value_columns]
    formats = decide_formats(evidence, table_key, options, context)
    return NodeTable(table, ids, node_type, value_columns, split_columns, spec.part, formats, options)
