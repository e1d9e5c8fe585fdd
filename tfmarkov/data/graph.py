"""The immutable graph record."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple, Self, cast

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from tfmarkov.data import validation
from tfmarkov.data.arrays import Matrix, make_read_only, validate_indices
from tfmarkov.data.database import DatabaseExamples
from tfmarkov.data.edge_history import EdgeHistory, validate_history
from tfmarkov.data.labels import validate_labels
from tfmarkov.data.provenance import Provenance
from tfmarkov.data.split import PART_NAMES, Split
from tfmarkov.data.validation import EdgeColumns
from tfmarkov.errors import InputError
from tfmarkov.files import JSONObject

type FitArguments = tuple[np.ndarray, np.ndarray]  # `x` and `y` of `model.fit`


class DirectedEdges(NamedTuple):
    """Edges as four arrays of shape `(E,)`."""

    source: np.ndarray
    target: np.ndarray
    relation: np.ndarray
    weight: np.ndarray


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Graph:
    """A graph with N nodes and E edges, and its labels. The arguments are validated and copied.

    Args:
        edges: `(E, 2)` rows of source and target indices. They are sorted, and repeated edges are merged,
            adding their weights. An undirected edge listed in both directions keeps the larger weight.
        num_nodes: N. By default it follows from `ids`, `features`, `labels` or the largest index.
        edge_types: `(E,)` indices into `relations`.
        relations: The names of the edge types.
        weights: `(E,)` non-negative edge weights.
        edge_times: `(E,)` datetimes. Edges with different times stay separate rows, but together
            they carry the messages of one merged edge.
        directed: Whether edges have a direction. By default, typed edges do and untyped edges do not.
        ids: N distinct names. The default is "0", "1", ...
        node_types: `(N,)` indices into `node_type_names`.
        node_type_names: The names of the node types.
        node_times: `(N,)` datetimes, with NaT for a node that has no time.
        features: `(N, F)` dense array or SciPy sparse matrix.
        labels: `(N,)` indices into `classes`, or `(N, C)` zeros and ones if a node can have several
            classes; -1 marks a node without a label. For regression, `(N,)` numbers, with NaN for none.
        classes: The names of the classes.
        numeric_labels: Whether `labels` are numbers rather than class indices. By default they are if
            there are no `classes`, and they are not integers or have many distinct values.
        splits: One or more `Split`s of the labeled nodes. `train`, `validation` and `test` use the first.
        links: A `Split` whose validation and test links are held out, and so are not in `edges`. Its
            training part is set from `edges`. Without `splits`, `train`, `validation` and `test` use it.
        held_out_weights: The weights of the validation links and then the test links.
        edge_history: The dated rows that were merged into `edges` and `links`, and those that are too late
            to be in either. `replace` drops it if it changes the edges or the links.
        encoders: The JSON configs of the fitted column encoders that produced `features`.
        source: A `Provenance` record of how the graph was read.
        relational: If the nodes are examples from a database, the database and each node's row in it.

    Raises:
        InputError: If an argument has the wrong shape or type, or a value out of range.
    """

    edges: np.ndarray
    num_nodes: int
    edge_types: np.ndarray | None
    relations: tuple[str, ...]
    weights: np.ndarray | None
    edge_times: np.ndarray | None
    directed: bool
    ids: np.ndarray
    node_types: np.ndarray | None
    node_type_names: tuple[str, ...]
    node_times: np.ndarray | None
    features: Matrix | None
    labels: np.ndarray | None
    classes: tuple[str, ...]
    numeric_labels: bool
    splits: tuple[Split, ...]
    links: Split | None
    held_out_weights: np.ndarray | None
    edge_history: EdgeHistory | None
    encoders: tuple[JSONObject, ...]
    source: Provenance
    relational: DatabaseExamples | None

    def __init__(
        self,
        edges: ArrayLike,
        *,
        num_nodes: int = 0,
        edge_types: ArrayLike | None = None,
        relations: Sequence[str] = (),
        weights: ArrayLike | None = None,
        edge_times: ArrayLike | None = None,
        directed: bool | None = None,
        ids: Iterable[object] | None = None,
        node_types: ArrayLike | None = None,
        node_type_names: Sequence[str] = (),
        node_times: ArrayLike | None = None,
        features: ArrayLike | sp.sparray | None = None,
        labels: ArrayLike | None = None,
        classes: Sequence[str] = (),
        numeric_labels: bool | None = None,
        splits: Sequence[Split] = (),
        links: Split | None = None,
        held_out_weights: ArrayLike | None = None,
        edge_history: EdgeHistory | None = None,
        encoders: Sequence[JSONObject] = (),
        source: Mapping[str, object] | None = None,
        relational: DatabaseExamples | None = None,
    ) -> None:
        edges = validation.validate_edge_shape(edges)
        num_nodes = int(num_nodes or validation.infer_num_nodes(edges, (ids, features, labels)))
        ids = validation.validate_ids(ids, num_nodes)
        node_types, node_type_names = validation.validate_types(
            node_types, node_type_names, num_nodes, "node"
        )
        self._set_fields(
            num_nodes=num_nodes,
            ids=ids,
            node_types=node_types,
            node_type_names=node_type_names,
            node_times=validation.validate_times(node_times, num_nodes, "node"),
            features=validation.validate_features(features, ids),
            **validate_labels(labels, classes, numeric_labels, num_nodes)._asdict(),
        )

        edges = validate_indices(edges, num_nodes, "`edges`")
        edge_types, relations = validation.validate_types(edge_types, relations, len(edges), "edge")
        directed = edge_types is not None if directed is None else bool(directed)
        columns = EdgeColumns(
            edges,
            edge_types,
            validation.validate_weights(weights, edges, ids),
            validation.validate_times(edge_times, len(edges), "edge"),
        )
        columns = validation.coalesce_edges(columns, num_nodes, directed)
        self._set_fields(relations=relations, directed=directed, **columns._asdict())

        if links is None:
            held_out_weights = None
        else:
            links = self._validate_link_split(links)
            held_out_edges = np.concatenate([links.validation, links.test])[:, ::2]
            held_out_weights = validation.validate_weights(held_out_weights, held_out_edges, ids)
        self._set_fields(
            splits=tuple(self._validate_node_split(split) for split in splits),
            links=links,
            held_out_weights=held_out_weights,
            edge_history=validate_history(edge_history, ids, self.num_relations),
            encoders=tuple(encoders),
            source=MappingProxyType(dict(source or {})),
            relational=relational,
        )

    @property
    def num_features(self) -> int:
        """The number of feature columns."""
        return 0 if self.features is None else self.features.shape[1]

    @property
    def num_relations(self) -> int:
        """The number of edge types. Untyped edges count as one type."""
        return max(len(self.relations), 1)

    @property
    def multi_label(self) -> bool:
        """Whether a node can have several classes."""
        return self.labels is not None and self.labels.ndim == 2

    @property
    def label_gap(self) -> np.timedelta64 | None:
        """If the nodes are examples of several times, the time from an example until its label is known."""
        seconds = None if self.relational is None else self.relational.plan["gap"]
        return None if seconds is None else np.timedelta64(seconds, "s")

    @functools.cached_property
    def labeled_nodes(self) -> np.ndarray:
        """The sorted indices of the nodes that have a label."""
        if self.labels is None:
            return np.empty(0, np.int64)
        first_column = self.labels.reshape(self.num_nodes, -1)[:, 0]
        is_labeled = np.isfinite(first_column) if self.numeric_labels else first_column >= 0
        return make_read_only(np.flatnonzero(is_labeled))

    @property
    def split(self) -> Split:
        """The first of `splits`, or else `links`."""
        if self.splits:
            return self.splits[0]
        if self.links is None:
            raise InputError(
                "The graph has no training nodes. Give it `labels` and a split. "
                "The training links of a LinkPredictor are in `model.graph.train`."
            )
        return self.links

    @property
    def train(self) -> FitArguments:
        """The training examples, for `model.fit(*graph.train)`."""
        return self.examples(self.split.train)

    @property
    def validation(self) -> FitArguments | None:
        """The validation examples, or `None` if there are none."""
        return self.examples(self.split.validation) if len(self.split.validation) else None

    @property
    def test(self) -> FitArguments | None:
        """The test examples, or `None` if there are none."""
        return self.examples(self.split.test) if len(self.split.test) else None

    def examples(self, part: np.ndarray) -> FitArguments:
        """Return `(part, labels)` for `(n,)` node indices, or `(part, ones)` for `(n, 3)` links."""
        if part.ndim == 2:
            return part, np.ones(len(part), np.float32)
        return part, self.get_labels()[part]

    def get_labels(self) -> np.ndarray:
        """Return `labels`, or raise `InputError` if the graph has none."""
        if self.labels is None:
            raise InputError("The graph has no labels.")
        return self.labels

    def adjacency(self) -> sp.csr_array:
        """Return the `(N, N)` matrix whose entry `[i, j]` is the weight of j -> i, summed over relations."""
        edges = self.get_directed_edges()
        return sp.csr_array((edges.weight, (edges.target, edges.source)), (self.num_nodes, self.num_nodes))

    def get_edge_columns(self) -> EdgeColumns:
        """Return the fields that have one row per edge."""
        return EdgeColumns(self.edges, self.edge_types, self.weights, self.edge_times)

    def get_directed_edges(self) -> DirectedEdges:
        """Return the edges, followed by the reverse of each undirected edge that is not a self-loop."""
        triples = self.get_triples()
        source, relation, target = triples.T
        weight = np.ones(len(source), np.float32) if self.weights is None else self.weights
        if self.weights is None and self.edge_times is not None:
            # The repeats of an unweighted edge share a weight of 1, as if they were merged.
            _, counts = np.unique(self.compute_link_keys(triples), return_counts=True)
            weight = np.repeat(1 / counts, counts).astype(np.float32)  # edges are sorted by this key
        has_reverse = np.zeros(len(source), bool) if self.directed else source != target
        return DirectedEdges(
            np.concatenate([source, target[has_reverse]]),
            np.concatenate([target, source[has_reverse]]),
            np.concatenate([relation, relation[has_reverse]]),
            np.concatenate([weight, weight[has_reverse]]),
        )

    def get_triples(self) -> np.ndarray:
        """Return the edges as `(E, 3)` rows of source, relation and target."""
        return self.get_edge_columns().get_triples()

    def validate_links(self, links: ArrayLike, name: str) -> np.ndarray:
        """Return `links` as `(n, 3)` int64 indices. With one relation, `(n, 2)` rows are accepted too."""
        rows = np.asarray(links) if np.size(links) else np.empty((0, 3), np.int64)
        if rows.shape[1:] == (2,) and self.num_relations == 1:
            rows = np.insert(rows, 1, 0, axis=1)
        if rows.shape[1:] != (3,):
            raise InputError(
                f"`{name}` must have rows of source, relation and target, as `model.graph.train` has. "
                f"Received: shape={rows.shape}."
            )
        validate_indices(rows[:, 1], self.num_relations, f"The relation column of `{name}`")
        validate_indices(rows[:, ::2], self.num_nodes, f"`{name}`")
        return rows.astype(np.int64)

    def compute_link_keys(self, links: np.ndarray) -> np.ndarray:
        """Return a unique integer per link. An undirected link shares it with its reverse."""
        endpoints = links[:, ::2] if self.directed else np.sort(links[:, ::2])
        return (links[:, 1] * self.num_nodes + endpoints[:, 0]) * self.num_nodes + endpoints[:, 1]

    def get_node_indices(self, ids: Sequence[str] | np.ndarray) -> np.ndarray:
        """Return the node index of each id, or -1 if the graph lacks it."""
        return np.fromiter((self._index_by_id.get(name, -1) for name in ids), np.int64, len(ids))

    def replace(self, **changes: object) -> Self:
        """Return a copy of the graph in which the fields named in `changes` are replaced."""
        if changes.get("labels") is not None:
            has_classes = np.size(changes.get("classes", self.classes)) > 0  # type: ignore[arg-type]
            changes.setdefault("numeric_labels", False if has_classes else self.numeric_labels or None)
        if "links" in changes:
            changes.setdefault("held_out_weights", None)
        if not changes.keys().isdisjoint((*EdgeColumns._fields, "directed", "links")):
            changes.setdefault("edge_history", None)
        return dataclasses.replace(self, **changes)  # type: ignore[arg-type]

    def add_notes(self, notes: Sequence[str], **changes: object) -> Self:
        """Return `replace(**changes)`, with `notes` appended to `source["notes"]`."""
        return self.replace(
            source={**self.source, "notes": [*self.source.get("notes", ()), *notes]}, **changes
        )

    def __repr__(self) -> str:
        return (
            f"Graph(nodes={self.num_nodes}, edges={len(self.edges)}, relations={self.num_relations}, "
            f"features={self.num_features}, classes={len(self.classes)}, directed={self.directed})"
        )

    def __reduce__(self) -> tuple[object, ...]:
        # `source` is a mapping proxy, which cannot be pickled or deep-copied.
        arguments = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        arguments["source"] = dict(self.source)
        return functools.partial(Graph, **arguments), ()

    @functools.cached_property
    def _index_by_id(self) -> dict[str, int]:
        return {cast(str, name): index for index, name in enumerate(self.ids)}

    def _set_fields(self, **values: object) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, make_read_only(value) if isinstance(value, np.ndarray) else value)

    def _validate_node_split(self, split: Split) -> Split:
        train, validation_nodes, test = (
            validate_indices(part, self.num_nodes, f"The {name} split").ravel()
            for name, part in zip(PART_NAMES, split.get_parts(), strict=True)
        )
        nodes, counts = np.unique(np.concatenate([train, validation_nodes, test]), return_counts=True)
        if (counts > 1).any():
            raise InputError(f"Node {self.ids[nodes[counts > 1][0]]!r} is twice in a split. List it once.")
        unlabeled = np.setdiff1d(nodes, self.labeled_nodes, assume_unique=True)
        if unlabeled.size:
            raise InputError(f"Node {self.ids[unlabeled[0]]!r} is in a split but has no label.")
        return Split(train, validation_nodes, test, split.borrowed)

    def _validate_link_split(self, links: Split) -> Split:
        train = self.get_triples()
        validation_links = self.validate_links(links.validation, "links")
        test = self.validate_links(links.test, "links")
        held_out_keys = self.compute_link_keys(np.concatenate([validation_links, test]))
        is_repeated = len(np.unique(held_out_keys)) < len(held_out_keys)
        if is_repeated or np.isin(self.compute_link_keys(train), held_out_keys).any():
            raise InputError("A held-out link is listed twice, or is also in `edges`. List it once.")
        return Split(train, validation_links, test)
