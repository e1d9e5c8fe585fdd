"""Finding the id column of a node table, and matching its ids to those of the graph."""

import functools
from pathlib import Path

import numpy as np
import pandas as pd

from tfmarkov.errors import InputError
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.raw_dataset import RawDataset
from tfmarkov.readers.tabular.endpoint_types import get_id_space, split_entity_words
from tfmarkov.readers.tabular.numbers import GROUPED_INTEGER
from tfmarkov.readers.tabular.spelling import ID_SUFFIX, to_column_key
from tfmarkov.readers.tabular.table import Table, is_index_column

ID_KEYS = ("id", "nodeid", "node", "iri", "uri", "entity")
LABEL_KEYS = ("label", "labels", "class", "classes", "target", "y")
MAX_ID_CANDIDATES = 50


class IdMatcher:
    """Matches the cells of a node table to the ids of a graph.

    Args:
        table: The node table.
        dataset: The graph.
        node_type: The type of the table's nodes. By default it is inferred, if the graph declares types.
    """

    def __init__(self, table: Table, dataset: RawDataset, node_type: str | None) -> None:
        self.table = table
        self.dataset = dataset
        self.node_types = [node_type] if node_type else [None, *dataset.id_prefixes]

    def read_ids(self, options: ReadOptions) -> tuple[str | None, str | None, pd.Series]:
        """Return the id column, the node type, and each row's id. The column is `None` if row i is node i.

        Raises:
            InputError: If no column holds ids of the graph, or the column or the node type is ambiguous.
        """
        table = self.table
        # One `id_column` option serves the label and feature tables, so a table need not have it.
        column = table.find_column(options.id_column) or self._find_id_column(options)
        if options.id_column is None and not options.multi_label and self._is_positional(column):
            return None, None, pd.Series(np.arange(len(table.frame)), table.frame.index).astype(str)
        text = table.get_required_text(column)
        if not self._count_matches(column):
            if options.id_column is not None:
                table.resolve_column(options.id_column)
            raise InputError(
                f"No id in column {column!r} of {table.name} is in the graph: it has ids like "
                f"{text.iloc[0]!r}, and the graph {self.dataset.ids[self.dataset.num_nodes // 2]!r}. "
                "Write them alike, set --id-column, or add a column of ids."
            )
        node_type = self._find_node_type(column)
        return column, node_type, self._match_ids(text, node_type)

    def _match_ids(self, text: pd.Series, node_type: str | None) -> pd.Series:
        """Return the ids in `text`, respelling an unknown one as an equivalent, unmatched graph id."""
        if self.dataset.is_rdf:
            text = text.str.replace("^<(.*)>$", r"\1", regex=True)
        ids = f"{node_type}:" + text if node_type else text
        nodes = self.dataset.get_node_indices(ids)
        if (nodes >= 0).all():
            return ids
        graph_keys = self._graph_keys.drop(nodes[nodes >= 0]).drop_duplicates(keep=False)
        id_by_key = pd.Series(self.dataset.ids[graph_keys.index], graph_keys.to_numpy(object), dtype=str)
        return ids.where(nodes >= 0, self._normalize_ids(ids).map(id_by_key).astype(str).fillna(ids))

    @functools.cached_property
    def _graph_keys(self) -> pd.Series:
        return self._normalize_ids(pd.Series(self.dataset.ids, dtype=str))

    def _normalize_ids(self, ids: pd.Series) -> pd.Series:
        """Remove the differences that spreadsheets introduce: letter case and number formatting."""
        if self.dataset.is_rdf:
            return ids.str.lstrip("#:")
        is_grouped = ids.str.fullmatch(f"(?:.*:)?{GROUPED_INTEGER}")
        ids = ids.mask(is_grouped, ids[is_grouped].str.replace(r"(\d)[, \xa0]", r"\1", regex=True))
        return ids.str.lower().str.strip().str.replace(r"(^|:)0*(\d+)(?:\.0+)?$", r"\1\2", regex=True)

    def _count_typed_matches(self, column: str, node_type: str | None) -> int:
        ids = self._match_ids(self.table.get_text(column).drop_duplicates(), node_type)
        return int((self.dataset.get_node_indices(ids) >= 0).sum())

    def _count_matches(self, column: str) -> int:
        return max(self._count_typed_matches(column, node_type) for node_type in self.node_types)

    def _find_node_type(self, column: str) -> str | None:
        """Return the type that the column's name, the file's name, or else the ids themselves indicate."""
        if len(self.node_types) == 1:
            return self.node_types[0]
        counts = {node_type: self._count_typed_matches(column, node_type) for node_type in self.node_types}
        if counts[None]:
            return None
        for name in (get_id_space(column) or column, Path(self.table.name).stem):
            words = split_entity_words(name)
            words = [*words, "_".join(words)]
            named = [
                prefix
                for prefix in self.dataset.id_prefixes
                if any(
                    word in (prefix.lower(), f"{prefix.lower()}s", f"{prefix.lower()}es") for word in words
                )
            ]
            if len(named) == 1:
                return named[0]
        candidates = [prefix for prefix in self.dataset.id_prefixes if counts[prefix] == max(counts.values())]
        if len(candidates) > 1:
            ids = pd.Series(self.dataset.ids, dtype=str)
            covered = [
                prefix for prefix in candidates if ids.str.startswith(f"{prefix}:").sum() == counts[prefix]
            ]
            if len(covered) != 1:
                raise InputError(
                    f"The ids in {self.table.name} could be of the node type {' or '.join(candidates)}. "
                    f"Name their column after the type, as in '{candidates[0]}_id'."
                )
            candidates = covered
        return candidates[0]

    def _find_id_column(self, options: ReadOptions) -> str:
        """Return the column with a name such as "id", or else the one that holds most ids of the graph."""
        table = self.table
        default = next(filter(get_id_space, table.column_names), None) or table.find_column(None, ID_KEYS)
        if default and self._count_matches(default):
            return default
        names = [
            name
            for name in table.column_names
            if name != options.label_column and to_column_key(name) not in LABEL_KEYS
        ]
        names = names[:MAX_ID_CANDIDATES] + names[-1:] or table.column_names
        counts = {name: self._count_matches(name) for name in names}
        best = max(counts, key=counts.__getitem__)
        candidates = [name for name, count in counts.items() if count and count >= 0.9 * counts[best]]
        if is_index_column(best) and table.get_text(best).str.isdigit().all():
            # Row numbers match numeric ids by chance, so any other column that could hold ids competes.
            alternatives = [
                name for name in counts if name == default or (name != best and self._has_keys(name))
            ]
            candidates = [name for name in alternatives if name in candidates]
            candidates = candidates or ([default] if default else [best, *alternatives])
        elif default and counts[best] < len(table.frame) / 2:
            return default
        candidates = [name for name in candidates if ID_SUFFIX.search(name)] or candidates
        if len(candidates) > 1 and not any(map(self._is_positional, candidates)):
            raise InputError(
                f"The ids in {table.name} could be {' or '.join(map(repr, candidates))}. "
                "Set --id-column, or name their column or index 'id'."
            )
        return candidates[0] if candidates else best

    def _has_keys(self, column: str) -> bool:
        """Return whether a column has unique values that are not quantities, dates or phrases."""
        text = self.table.get_text(column)
        if self.table.frame[column].dtype.kind not in "iuO":
            return False
        return (
            text.is_unique
            and not text.str.contains(r" |^-?\d*\.\d+$|^\d+[-/.]\w+[-/.]\d+|^\d{4}-\d\d$").any()
        )

    def _is_positional(self, column: str) -> bool:
        """Return whether the table has a row for each of the nodes 0 to N-1, and `column` is not ids."""
        num_nodes = self.dataset.num_nodes
        if len(self.table.frame) != num_nodes or to_column_key(column) in ID_KEYS:
            return False
        if self._count_matches(column) > num_nodes / 2 or self._has_keys(column):
            return False
        return bool((self.dataset.get_node_indices(np.arange(num_nodes).astype(str)) >= 0).all())
