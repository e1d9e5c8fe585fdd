"""Boosted trees on a node's own columns, or on those and blocks from the graph."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tfmarkov import constraints
from tfmarkov.architectures.ensemble import MIN_LABELS
from tfmarkov.config import Config, Dimension, define_setting
from tfmarkov.constraints import Choice, Interval
from tfmarkov.errors import InputError, suggest_name
from tfmarkov.learners.boosting import BoostingFit, BoostingFold, fit_boosted_trees
from tfmarkov.selection.ensemble.candidate import Candidate, MemberData
from tfmarkov.selection.ensemble.folds import Folds
from tfmarkov.selection.ensemble.table import Block, LabeledTable, describe_blocks, filter_blocks

MAX_OUTPUTS = 100  # each round grows a tree per class
MAX_OWN_COLUMNS = 1000
MAX_GRAPH_COLUMNS = 256
MAX_CROSS_VALIDATED_CELLS = (
    2_000_000  # rows times columns times trees per round; above it, one fold is fitted
)
MAX_ROUNDS = 1000
MIN_ROUNDS = 30
MAX_SCANNED_CELLS = 4_000_000_000  # over all rounds, unless `MIN_ROUNDS` need more
TREE_OVERHEAD_CELLS = 100_000  # the fixed cost of a tree
COLUMN_OVERHEAD_CELLS = 1000  # the cost of a column's histograms
MAX_EVALUATED_TREES = 10_000_000  # nodes times trees, unless one fold has more
MAX_EVALUATED_TREES_PER_FOLD = 100_000_000  # inference evaluates each tree at every node of the graph
GRID_STEPS_PER_DEVIATION = 1024

SEARCH_SPACE = (
    Dimension("trees", ("graph", "own")),
    Dimension("reads_labels", (True, False)),
    Dimension("leaves", (4, 8, 16, 32, 64)),
    Dimension("min_leaf_size", (3, 5, 10, 20, 40)),
    Dimension("column_share", low=0.1, high=1.0),
    Dimension("shrinkage", low=0.02, high=0.2, log=True),
    Dimension("random_splits", (False, True)),
)


@dataclass(frozen=True, kw_only=True)
class TreeConfig(Config):
    """The settings of one candidate. `None` is a default that depends on the number of rows or classes."""

    trees: str = define_setting("own", Choice(("own", "graph")), "a node's own columns, or also their means")
    reads_labels: bool = define_setting(False, constraints.BOOLEAN, "add the means of other nodes' labels")
    leaves: int | None = define_setting(None, Interval(int, 2, 1024), "maximum leaves per tree")
    min_leaf_size: int | None = define_setting(None, constraints.POSITIVE_INTEGER, "minimum rows per leaf")
    column_share: float | None = define_setting(
        None, Interval(float, 0.01, 1), "share of the columns per tree"
    )
    shrinkage: float | None = define_setting(None, Interval(float, 1e-4, 1), "the learning rate")
    random_splits: bool = define_setting(False, constraints.BOOLEAN, "try one random threshold per column")

    @classmethod
    def from_candidate(cls, values: Mapping[str, object]) -> Self:
        """Return the config of an entry of the `candidates` setting, or raise `InputError`."""
        if unknown := sorted(values.keys() - cls.get_specs().keys()):
            raise InputError(
                f"Unknown setting {unknown[0]!r} of trees. {suggest_name(unknown[0], cls.get_specs())}"
            )
        return cls.from_dict(values)


def fit_tree_candidate(
    name: str, table: LabeledTable, config: TreeConfig, should_stop: Callable[[], bool]
) -> Candidate | None:
    """Return the mean of the folds' boosted trees, or `None` if there are no columns or too many classes."""
    folds = table.folds
    blocks = _select_blocks(table, config)
    if not blocks or folds.num_outputs > MAX_OUTPUTS:
        return None
    parts = [table.compute_block(block) for block in blocks]
    deviations = np.concatenate([part.std(axis=0, dtype=np.float64) for part in parts])
    # Rounding errors of averages depend on the order of the edges. Trees must not split on them.
    is_averaged = np.concatenate([np.full(len(block.columns), bool(block.path)) for block in blocks])
    magnitudes = np.concatenate([np.abs(part).max(axis=0) for part in parts])
    grid = np.maximum(deviations / GRID_STEPS_PER_DEVIATION, 1e-5 * magnitudes + 1e-30) * is_averaged

    def make_fold(fold: int) -> BoostingFold:
        x = np.hstack(
            [
                table.compute_block(block, fold) if block.reads_labels else part
                for block, part in zip(blocks, parts, strict=True)
            ]
        )
        x[:, is_averaged] = np.round(x[:, is_averaged] / grid[is_averaged]) * grid[is_averaged]
        training, validation = folds.split_rows(fold, table_only=True)
        return _take_fold(folds, x, training, validation)

    trees_per_round = 1 if folds.activation == "softmax" and folds.num_outputs == 2 else folds.num_outputs
    cells = trees_per_round * (
        sum(np.count_nonzero(part) for part in parts)
        + COLUMN_OVERHEAD_CELLS * len(grid)
        + TREE_OVERHEAD_CELLS
    )
    num_folds = folds.num_folds if cells <= MAX_CROSS_VALIDATED_CELLS else folds.num_scored_folds
    affordable_rounds = min(
        MAX_SCANNED_CELLS // (cells * num_folds),
        MAX_EVALUATED_TREES_PER_FOLD // (trees_per_round * folds.graph.num_nodes),
    )
    max_rounds = int(np.clip(affordable_rounds, MIN_ROUNDS, MAX_ROUNDS))
    parameters = _get_parameters(table, config, len(grid), trees_per_round, max_rounds)
    fit = fit_boosted_trees(
        [*map(make_fold, range(num_folds))], folds.activation, parameters, max_rounds, should_stop
    )
    logits = np.full(folds.targets.shape, np.nan)
    for fold, fold_logits in enumerate(fit.validation_logits):
        logits[folds.split_rows(fold)[1]] = fold_logits
    tree_count = trees_per_round * fit.best_round * folds.graph.num_nodes
    kept_folds = int(np.clip(MAX_EVALUATED_TREES // tree_count, 1, num_folds))

    @functools.cache
    def build_member() -> MemberData:
        if not (folds.is_chronological and folds.uses_validation):
            return _build_member(fit, kept_folds, blocks, deviations, grid)
        rows = folds.final_table_rows
        final_fold = _take_fold(folds, np.hstack([*map(table.compute_block, blocks)]), rows, rows[:1])
        refit = fit_boosted_trees(
            [final_fold], folds.activation, parameters, fit.best_round, stops_early=False
        )
        return _build_member(refit, 1, blocks, deviations, grid)

    return Candidate.from_logits(name, folds, logits, build_member, blocks[-1].reads_labels)


def _take_fold(folds: Folds, x: np.ndarray, training: np.ndarray, validation: np.ndarray) -> BoostingFold:
    weights = folds.compute_sample_weights(training) if folds.is_chronological else None
    return BoostingFold(
        x[training], folds.targets[training], x[validation], folds.targets[validation], weights
    )


def _select_blocks(table: LabeledTable, config: TreeConfig) -> list[Block]:
    if config.trees == "own":
        limit = MAX_GRAPH_COLUMNS if config.reads_labels else MAX_OWN_COLUMNS
        blocks = table.select_blocks([()], table.own_columns, limit)
    elif table.folds.graph.relational is not None:
        blocks = table.select_blocks([()], table.feature_columns, MAX_OWN_COLUMNS)
    else:
        columns = np.concatenate([table.feature_columns, table.degree_columns, table.pair_columns])
        blocks = table.select_blocks([(), *table.paths], columns, MAX_GRAPH_COLUMNS)
    if config.reads_labels:
        folds = table.folds
        is_binary = folds.activation == "softmax" and folds.num_outputs == 2  # its first class is redundant
        blocks += [
            Block(path, np.arange(is_binary, folds.num_outputs + 1), True) for path in table.label_paths
        ]
    return blocks


def _get_parameters(
    table: LabeledTable, config: TreeConfig, column_count: int, trees_per_round: int, max_rounds: int
) -> dict[str, object]:
    folds = table.folds
    row_count = folds.table_size
    # The examples of one entity resemble each other, so they are less evidence than their number suggests.
    leaf_divisor = 16 if folds.is_chronological else 3
    parameters: dict[str, object] = {
        "learning_rate": config.shrinkage
        or max(0.05 if trees_per_round == 1 else 0.1, min(20 / max_rounds, 0.3)),
        "num_leaves": config.leaves or int(np.clip(np.sqrt(row_count) / leaf_divisor, 6, 127)),
        "max_depth": 10,
        "min_data_in_leaf": config.min_leaf_size or int(np.clip(row_count // 50, 3, 20)),
        "feature_fraction": config.column_share or float(np.clip(4 / np.sqrt(column_count), 0.15, 0.7)),
        "bagging_fraction": 0.8 if row_count >= MIN_LABELS else 1.0,  # LightGBM fails on an empty sample
        "bagging_freq": 1,
        "lambda_l2": 1.0,
        "extra_trees": config.random_splits,
        "max_bin": int(np.clip(row_count // (10 if config.trees == "own" else 30), 31, 255)),
        "seed": folds.seed,
    }
    if folds.task.get_metric().surrogate_loss == "absolute":
        parameters["objective"] = "regression_l1"
    return parameters


def _build_member(
    fit: BoostingFit, num_folds: int, blocks: Sequence[Block], deviations: np.ndarray, grid: np.ndarray
) -> MemberData:
    forest = fit.to_forest(num_folds)
    # A threshold halfway between two grid points routes a value as it routes the rounded value.
    steps = grid[forest.split_columns]
    snapped = (np.floor(forest.thresholds / np.where(steps > 0, steps, 1)) + 0.5) * steps
    is_used = np.isin(np.arange(len(grid)), forest.split_columns)
    forest = forest._replace(
        thresholds=np.where(steps > 0, snapped, forest.thresholds).astype(np.float32),
        split_columns=(np.cumsum(is_used) - 1)[forest.split_columns].astype(np.int32),
    )
    specs, columns = describe_blocks(filter_blocks(blocks, is_used))
    arrays = {
        **forest._asdict(),
        "depth": np.asarray(forest.compute_depth(), np.int32),
        "columns": columns,
        "column_deviations": deviations[is_used].astype(np.float32),
    }
    return MemberData({"kind": "trees", "blocks": specs}, arrays)
