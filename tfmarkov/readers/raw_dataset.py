"""The output of a reader: a mutable graph whose columns are not yet encoded."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tfmarkov.data import Split
from tfmarkov.data.arrays import Matrix
from tfmarkov.data.edge_history import EdgeHistory
from tfmarkov.data.validation import EdgeColumns
from tfmarkov.files import JSONObject
from tfmarkov.readers.indexing import make_id_index
from tfmarkov.readers.tabular.formats import ValueFormats
from tfmarkov.readers.tabular.missing_values import is_missing_marker

SAMPLE_SIZE = 1000
EDGE_FIELDS = ("edges", "edge_types", "weights", "edge_times", "edge_parts")


@dataclass(frozen=True)
class RawColumn:
    """The values of a table column or an RDF predicate. A node can have any number of values.

    Attributes:
        nodes: The node index of each value.
        values: Numbers or strings, indexed by row number.
        table_name: The name of the table in messages, or `None` for RDF literals.
        formats: The number and date formats of the file.
        parsed_by_kind: The cache of `ColumnEncoder.parse_column`.
    """

    nodes: np.ndarray
    values: pd.Series
    table_name: str | None = None
    formats: ValueFormats = field(default_factory=ValueFormats)
    parsed_by_kind: dict[str, RawColumn] = field(default_factory=dict, init=False)

    @functools.cached_property
    def present_values(self) -> pd.Series:
        """The strings of `values` that are not missing-value markers."""
        return self.values[~is_missing_marker(self.values)]

    @functools.cached_property
    def sample(self) -> pd.Series:
        """About `SAMPLE_SIZE` of `present_values`, which do not depend on the order of the rows."""
        text = self.present_values
        if len(text) <= SAMPLE_SIZE:
            return text
        return text.iloc[text.argsort().to_numpy()[:: len(text) // SAMPLE_SIZE]]


@dataclass(frozen=True)
class NodeTableSpec:
    """A table of labels or features that is to be joined to the graph.

    Attributes:
        source: A path or a DataFrame.
        options: `ReadOptions` values that apply only to this table.
        node_type: The type of the nodes, which prefixes their ids.
        part: The part of the split that contains all rows.
    """

    source: object
    options: JSONObject = field(default_factory=dict)
    node_type: str | None = None
    part: str | None = None


@dataclass
class RawDataset:
    """The arguments of `Graph`, and the data that preprocessing still has to join and encode.

    Attributes other than the following are those of `Graph`.

    Attributes:
        edge_times: The time of each row, also of a repeat. It is NaT if a dated table has none for the row,
            and `STATIC_TIME` if the table has no dates.
        edge_parts: For each edge, its part as `link_splitter` numbers them, if the source splits its links.
        has_fixed_order: Whether the source defines the order of the nodes, which must then be preserved.
        has_fixed_direction: Whether `directed` is final, so that the `like` graph does not override it.
        is_rdf: Whether `ids` are RDF terms.
        id_prefixes: The declared node types. The id of a node of type `t` starts with `t:`.
        endpoint_names: The names of the source and target columns, which name inferred node types.
        columns: The columns to encode, by name.
        feature_tables: The feature tables that the source refers to.
        label_tables: The label tables that the source refers to.
        options: `ReadOptions` values that the source declares. The caller's options override them.
    """

    ids: pd.Index
    edges: np.ndarray
    edge_types: np.ndarray | None = None
    relations: Sequence[str] = ()
    weights: np.ndarray | None = None
    edge_times: np.ndarray | None = None
    edge_parts: np.ndarray | None = None
    directed: bool | None = None
    node_types: np.ndarray | None = None
    node_type_names: Sequence[str] = ()
    node_times: np.ndarray | None = None
    features: Matrix | None = None
    encoders: Sequence[JSONObject] = ()
    labels: np.ndarray | None = None
    classes: Sequence[str] = ()
    numeric_labels: bool = False
    splits: Sequence[Split] = ()
    has_fixed_order: bool = False
    has_fixed_direction: bool = False
    is_rdf: bool = False
    id_prefixes: Sequence[str] = ()
    endpoint_names: Sequence[str] = ("source", "target")
    columns: dict[str, RawColumn] = field(default_factory=dict)
    feature_tables: Sequence[NodeTableSpec] = ()
    label_tables: Sequence[NodeTableSpec] = ()
    options: JSONObject = field(default_factory=dict)

    @property
    def num_nodes(self) -> int:
        """The number of nodes."""
        return len(self.ids)

    @property
    def num_features(self) -> int:
        """The number of columns of `features`."""
        return 0 if self.features is None else self.features.shape[1]

    def get_labels(self) -> np.ndarray:
        """Return `labels`, which must be set."""
        assert self.labels is not None
        return self.labels

    def get_edge_types(self) -> np.ndarray:
        """Return the relation index of each edge, which is 0 for untyped edges."""
        return np.zeros(len(self.edges), np.int64) if self.edge_types is None else self.edge_types

    def find_labeled_nodes(self) -> np.ndarray:
        """Return the sorted indices of the nodes that have a label."""
        if self.labels is None:
            return np.empty(0, np.int64)
        if self.numeric_labels:
            return np.flatnonzero(np.isfinite(self.labels))
        return np.flatnonzero((self.labels if self.labels.ndim == 1 else self.labels[:, 0]) >= 0)

    def get_node_indices(self, ids: Iterable[str]) -> np.ndarray:
        """Return the node index of each id, or -1 if there is no such node."""
        return self.ids.get_indexer(make_id_index(ids))  # type: ignore[arg-type]

    def get_history(self) -> EdgeHistory | None:
        """Return the rows of the edges, or `None` if they have no times."""
        if self.edge_times is None:
            return None
        edge_types = self.edge_types if self.relations else None
        return EdgeHistory(self.edges, edge_types, self.weights, self.edge_times, self.edge_parts)

    def merge_dated_edges(self) -> EdgeColumns:
        """Return the edge arguments of `Graph`. The repeats of a dated edge are merged at its first time."""
        if history := self.get_history():
            directed = bool(self.relations) if self.directed is None else self.directed
            return history.merge_rows(self.num_nodes, directed)
        return EdgeColumns(self.edges, self.edge_types if self.relations else None, self.weights, None)

    def select_edges(self, rows: np.ndarray) -> None:
        """Keep the edges that the index array or mask `rows` selects."""
        for name in EDGE_FIELDS:
            if (values := getattr(self, name)) is not None:
                setattr(self, name, values[rows])

    def add_reverse_edges(self) -> None:
        """Append the reverse of each edge that is not a self-loop."""
        edge_count = len(self.edges)
        reversible = np.flatnonzero(self.edges[:, 0] != self.edges[:, 1])
        self.select_edges(np.concatenate([np.arange(edge_count), reversible]))
        self.edges[edge_count:] = self.edges[edge_count:, ::-1]

    def remove_relations(self, names: Iterable[str]) -> None:
        """Remove the relations in `names` and their edges."""
        removed_names = set(names)
        if self.edge_types is None or removed_names.isdisjoint(self.relations):
            return
        is_kept = np.array([name not in removed_names for name in self.relations])
        self.select_edges(is_kept[self.edge_types])
        self.edge_types = (np.cumsum(is_kept) - 1)[self.edge_types]
        self.relations = [name for name in self.relations if name not in removed_names]

    def append_nodes(self, ids: pd.Index) -> None:
        """Append isolated nodes without labels. Their node type is -1, which stands for unknown."""
        self.ids = make_id_index(np.concatenate([self.ids, ids]))
        fill_values = {
            "labels": np.nan if self.numeric_labels else -1,
            "node_types": -1,
            "node_times": np.datetime64("NaT", "us"),
        }
        for name, fill_value in fill_values.items():
            if (values := getattr(self, name)) is not None:
                padding = np.full((len(ids), *values.shape[1:]), fill_value, values.dtype)
                setattr(self, name, np.concatenate([values, padding]))

    def select_nodes(self, nodes: np.ndarray) -> None:
        """Keep `nodes`, in that order. They must include every node with an edge, a label or a value."""
        new_index = np.full(self.num_nodes, -1)
        new_index[nodes] = np.arange(len(nodes))
        for name in ("ids", "features", "labels", "node_types", "node_times"):
            if (values := getattr(self, name)) is not None:
                setattr(self, name, values[nodes])
        self.edges = new_index[self.edges]
        self.columns = {
            name: dataclasses.replace(column, nodes=new_index[column.nodes])
            for name, column in self.columns.items()
        }
        splits = []
        for split in self.splits:
            train, validation, test = (np.sort(new_index[part]) for part in split.get_parts())
            splits.append(Split(train, validation, test, split.borrowed))
        self.splits = splits
