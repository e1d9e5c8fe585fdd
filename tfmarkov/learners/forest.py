"""Decision trees as flat arrays, which `ops.forest` evaluates."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Forest(NamedTuple):
    """T trees with K nodes in all. The prediction is the sum of the reached leaves' values, by output.

    Attributes:
        roots: The root of each tree, of shape `(T,)`.
        outputs: The output to which each tree adds, of shape `(T,)`.
        split_columns: The column that each node tests, of shape `(K,)`.
        thresholds: A row goes to the second child if its value is above the threshold. Shape `(K,)`.
        children: Each node's children, of shape `(K, 2)`. A leaf is its own child.
        values: The value of each leaf, of shape `(K,)`.
    """

    roots: np.ndarray
    outputs: np.ndarray
    split_columns: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    values: np.ndarray

    def find_splits(self) -> np.ndarray:
        """Return whether each node is a split rather than a leaf."""
        return self.children[:, 0] != np.arange(len(self.children))

    def compute_depth(self) -> int:
        """Return the number of splits on the longest path."""
        is_split = self.find_splits()
        depth = 0
        nodes = self.roots
        while len(nodes := nodes[is_split[nodes]]):
            nodes = self.children[nodes].ravel()
            depth += 1
        return depth


def parse_lightgbm_models(models: Sequence[tuple[str, Sequence[int]]]) -> Forest:
    """Return the sum of LightGBM models whose splits are numeric and treat no value as missing.

    Args:
        models: Each model's `model_to_string()`, with the outputs through which its trees cycle.
    """
    trees = []
    node_count = 0
    for text, outputs in models:
        for index, block in enumerate(re.findall(r"^Tree=\d+\n(.*?)\n\n", text, re.DOTALL | re.MULTILINE)):
            fields = dict(line.split("=", 1) for line in block.splitlines())
            columns, thresholds, left, right, leaf_values = (
                np.array(fields[name].split(), np.float64)
                for name in ("split_feature", "threshold", "left_child", "right_child", "leaf_value")
            )
            # A tree's splits precede its leaves. LightGBM writes leaf i as the child -1 - i.
            children = np.column_stack([left, right])
            children = np.where(children < 0, len(columns) - 1 - children, children)
            leaves = len(columns) + np.arange(len(leaf_values))
            padding = np.zeros(len(leaves))
            trees.append(
                (
                    [node_count],
                    [outputs[index % len(outputs)]],
                    np.append(columns, padding),
                    np.append(thresholds, padding),
                    node_count + np.concatenate([children, np.column_stack([leaves, leaves])]),
                    np.append(np.zeros(len(columns)), leaf_values),
                )
            )
            node_count += len(columns) + len(leaves)
    roots, tree_outputs, columns, thresholds, children, values = map(np.concatenate, zip(*trees, strict=True))
    return Forest(
        roots.astype(np.int32),
        tree_outputs.astype(np.int32),
        columns.astype(np.int32),
        _round_down(thresholds),
        children.astype(np.int32),
        values.astype(np.float32),
    )


def _round_down(thresholds: np.ndarray) -> np.ndarray:
    """Return the float32 thresholds that route each float32 value as the float64 `thresholds` do."""
    limit = np.finfo(np.float32).max
    rounded = thresholds.clip(-limit, limit).astype(np.float32)
    return np.where(rounded > thresholds, np.nextafter(rounded, np.float32(-np.inf)), rounded)
