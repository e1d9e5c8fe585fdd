"""The columns of the labeled rows, from which linear models and trees are fitted."""

import functools
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfmarkov.architectures.encoders.graph_columns import ColumnLayout, normalize_label_sums, prepare_columns
from tfmarkov.data.arrays import has_low_density
from tfmarkov.files import JSONObject
from tfmarkov.ops.paths import ANY_RELATION, EQUILIBRIUM, propagate_along
from tfmarkov.ops.sparse import matmul
from tfmarkov.sampling.graph_tensors import convert_graph
from tfmarkov.selection.ensemble.candidate import MemberData
from tfmarkov.selection.ensemble.folds import Folds

MAX_PATH_RELATIONS = 6
MAX_CELLS = 150_000_000  # of one dense matrix with a row per node
MAX_PROPAGATED_VALUES = 2_000_000_000  # edges times columns
MIN_COLUMN_LIMIT = 64
MAX_LABEL_COLUMNS = 400
SECONDS_PER_EQUILIBRIUM_VALUE = 6e-8  # per edge and column, over all iterations
MAX_EQUILIBRIUM_TIME_SHARE = 0.05  # a solve cannot be interrupted, and inference repeats it
OWN_COLUMN_PREFERENCE = 4.0  # a factor on the support of a node's own columns

type Path = tuple[int, ...]


class Block(NamedTuple):
    """Base columns or, if `reads_labels`, columns of `normalize_label_sums`, averaged along `path`."""

    path: Path
    columns: np.ndarray
    reads_labels: bool = False


class LabeledTable:
    """Computes blocks for the table rows of `folds`, with the functions that the final model uses.

    Args:
        folds: The folds.
        remaining_seconds: The time until the deadline. If it is short, no path is the equilibrium.

    Attributes:
        paths: The paths to other nodes, the most general first.
        feature_columns: The base columns that hold features.
        own_columns: Those of them that describe the node itself, unlike the aggregates of a database.
        degree_columns: Those that hold log degrees.
        pair_columns: Those that indicate a `(relation, neighbor)` pair.
    """

    def __init__(self, folds: Folds, remaining_seconds: float = math.inf) -> None:
        self.folds = folds
        graph = folds.graph
        self.nodes = folds.examples.inputs[: folds.table_size]
        is_dense = graph.features is not None and not has_low_density(graph.features)
        self.layout = ColumnLayout(
            graph.num_nodes, graph.num_relations, graph.directed, graph.num_features, is_dense
        )
        tensors = convert_graph(graph)
        edges = self.layout.add_inverse_edges(tensors.edges)
        relations, sources, targets = (
            values.numpy() for values in (edges.relation, edges.source, edges.target)
        )
        keys, counts = np.unique(relations * graph.num_nodes + sources, return_counts=True)
        # The median keeps the precision of a skewed column, which subtracting the mean would lose.
        centers = np.median(np.asarray(tensors.features)[self.nodes], axis=0) if is_dense else np.zeros(0)
        self.arrays = {
            "feature_centers": centers.astype(np.float32),
            "pair_keys": keys[counts > 1],
            "labeled_nodes": folds.examples.inputs[folds.final_rows].astype(np.int64),
            "labels": (folds.targets - folds.prior)[folds.final_rows],
        }
        self.paths = [] if graph.relational else self._list_paths(relations, targets)
        self.edge_count = max(len(relations), 1)
        label_values = self.edge_count * len(folds.fold_of_group) * (folds.num_outputs + 1)
        if label_values * SECONDS_PER_EQUILIBRIUM_VALUE > max(
            MAX_EQUILIBRIUM_TIME_SHARE * remaining_seconds, 1
        ):
            self.paths = [path for path in self.paths if path != (EQUILIBRIUM,)]
        constants = {name: tf.constant(array) for name, array in self.arrays.items()}
        self.columns = prepare_columns(tensors, self.layout, constants, self.paths)
        self.feature_columns, self.degree_columns, self.pair_columns = np.split(
            np.arange(int(self.columns.entries.num_sources)),
            [graph.num_features, self.layout.first_pair_column],
        )
        self.own_columns = self.feature_columns
        if graph.relational is not None:
            from tfmarkov.preprocessing.relational.aggregates import list_features  # imports pandas

            features = list_features(graph.relational.plan["aggregates"])
            self.own_columns = np.flatnonzero([feature.is_own for feature in features])
        self._label_sums: dict[Path, np.ndarray] = {}

    @property
    def label_paths(self) -> list[Path]:
        """The paths along which labels are inputs. Many classes leave room for few."""
        return self.paths[: max(MAX_LABEL_COLUMNS // (self.folds.num_outputs + 1), 1)]

    def build_member(self) -> MemberData:
        """Return the first member of an ensemble, which the table models share."""
        return MemberData({"kind": "columns", "layout": self.layout._asdict()}, self.arrays)

    def select_blocks(self, paths: Sequence[Path], columns: np.ndarray, limit: int) -> list[Block]:
        """Return the at most `limit` combinations of `paths` and `columns` that the table rows reach most."""
        if not (paths := [path for path in paths if path in self._supports]):
            return []
        limit = min(limit, max(MAX_CELLS // self.layout.num_nodes, MIN_COLUMN_LIMIT))
        if any(paths):
            limit = min(limit, max(MAX_PROPAGATED_VALUES // self.edge_count, MIN_COLUMN_LIMIT))
        supports = np.array([self._supports[path][columns] for path in paths])
        ranked = np.argsort(-supports, axis=None, kind="stable")[: min(limit, np.count_nonzero(supports))]
        path_indices, positions = np.unravel_index(np.sort(ranked), supports.shape)
        return [
            Block(paths[index], columns[positions[path_indices == index]])
            for index in np.unique(path_indices)
        ]

    def compute_block(self, block: Block, fold: int | None = None) -> np.ndarray:
        """Return `block` for the table rows. Labels come from outside a row's group, and outside `fold`."""
        if not block.reads_labels:
            x = self.columns.select_columns(tf.constant(block.columns))
            return propagate_along(self.columns.matrices, block.path, x).numpy()[self.nodes]
        folds = self.folds
        if block.path not in self._label_sums:
            labels = np.column_stack([folds.targets - folds.prior, np.ones(len(folds.targets), np.float32)])
            self._label_sums[block.path] = self._propagate_groups(block.path, labels, accelerate=False)
        groups = [group for group, group_fold in enumerate(folds.fold_of_group) if group_fold != fold]
        sums = self._sum_other_groups(self._label_sums[block.path], groups)
        return normalize_label_sums(tf.constant(sums)).numpy()[:, block.columns]

    def propagate_held_out(self, path: Path, values: np.ndarray) -> np.ndarray:
        """Return the mean along `path` of the labeled rows' `values`, with zeros for a row's own group."""
        sums = self._propagate_groups(path, values, accelerate=True)
        return self._sum_other_groups(sums, range(len(sums)))

    def _propagate_groups(self, path: Path, values: np.ndarray, accelerate: bool) -> np.ndarray:
        """Return the `(groups, table rows, width)` means of each group's `values` along `path`."""
        folds = self.folds
        num_nodes, width = self.layout.num_nodes, values.shape[1]
        num_groups = len(folds.fold_of_group)
        sums = np.zeros((num_groups, len(self.nodes), width), np.float32)
        present = np.unique(folds.groups)
        chunk_count = min(len(present), 1 + 8 * num_nodes * width * len(present) // MAX_CELLS)
        for groups in np.array_split(present, chunk_count):
            rows = np.flatnonzero(np.isin(folds.groups, groups))
            x = np.zeros((num_nodes, len(groups), width), np.float32)
            x[folds.examples.inputs[rows], np.searchsorted(groups, folds.groups[rows])] = values[rows]
            means = propagate_along(
                self.columns.matrices, path, tf.constant(x.reshape(num_nodes, -1)), accelerate=accelerate
            )
            sums[groups] = means.numpy()[self.nodes].reshape(-1, len(groups), width).swapaxes(0, 1)
        return sums

    def _sum_other_groups(self, sums: np.ndarray, groups: Collection[int]) -> np.ndarray:
        # Subtracting a row's own group from the total would leave a rounding error that reveals its label.
        total = np.zeros_like(sums[0])
        for group in groups:
            total += sums[group] * (self.folds.groups[: len(total), None] != group)
        return total

    def _list_paths(self, relations: np.ndarray, targets: np.ndarray) -> list[Path]:
        paths: list[Path] = [(EQUILIBRIUM,), (ANY_RELATION,), (ANY_RELATION, ANY_RELATION)]
        count = self.layout.num_directed_relations
        if count == 1:
            return paths
        reaches_table = np.isin(targets, self.nodes)
        keys = np.unique(targets[reaches_table] * count + relations[reaches_table])
        node_counts = np.bincount(keys % count, minlength=count)
        edge_counts = np.bincount(relations[reaches_table], minlength=count)
        for relation in np.lexsort((-edge_counts, -node_counts))[:MAX_PATH_RELATIONS].tolist():
            if node_counts[relation]:
                inverse = (relation + self.layout.num_relations) % count
                paths += [(relation,), (relation, inverse)]
        return paths

    @functools.cached_property
    def densities(self) -> np.ndarray:
        """The share of all nodes that have an entry in each base column."""
        entries = self.columns.entries
        counts = np.bincount(entries.source.numpy(), minlength=int(entries.num_sources))
        if self.columns.dense_features is not None:
            counts[: self.layout.num_features] = np.count_nonzero(self.columns.dense_features.numpy(), axis=0)
        return counts / self.layout.num_nodes

    @functools.cached_property
    def _supports(self) -> dict[Path, np.ndarray]:
        """By path, the expected number of table rows whose walk along it ends at an entry of a column."""
        entries = self.columns.entries
        rows, columns = entries.target.numpy(), entries.source.numpy()
        supports = {}
        for path in [(), *self.paths]:
            mass: np.ndarray = np.zeros((self.layout.num_nodes, 1), np.float32)
            mass[self.nodes] = 1 if path else OWN_COLUMN_PREFERENCE
            visited = mass
            for step in (ANY_RELATION,) * 2 if path == (EQUILIBRIUM,) else path:
                mass = matmul(
                    self.columns.matrices[step].transpose(), tf.constant(mass), inference_only=True
                ).numpy()
                visited = visited + mass
            mass = visited / 3 if path == (EQUILIBRIUM,) else mass
            support = np.bincount(columns, mass[rows, 0], int(entries.num_sources)).astype(np.float64)
            if self.columns.dense_features is not None:
                support[: self.layout.num_features] = mass[:, 0] @ (self.columns.dense_features.numpy() != 0)
            supports[path] = support
        return supports


def describe_blocks(blocks: Sequence[Block]) -> tuple[list[JSONObject], np.ndarray]:
    """Return the `blocks` entry of a member's spec, and its `columns` array. Empty blocks are omitted.

    Blocks that read labels must come last.
    """
    specs = [
        {"path": list(block.path), "size": len(block.columns), "reads_labels": block.reads_labels}
        for block in blocks
        if len(block.columns)
    ]
    return specs, np.concatenate([block.columns for block in blocks]).astype(np.int64)


def filter_blocks(blocks: Sequence[Block], is_kept: np.ndarray) -> list[Block]:
    """Return `blocks` with those of their concatenated columns for which `is_kept` is true."""
    masks = np.split(is_kept, np.cumsum([len(block.columns) for block in blocks])[:-1])
    return [block._replace(columns=block.columns[mask]) for block, mask in zip(blocks, masks, strict=True)]
