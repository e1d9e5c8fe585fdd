"""Sums and extrema of ranges of rows, in time that is logarithmic in the length of a range.

Each group of rows has its own tree, aligned with its first row. The order of the floating-point operations
for a range therefore depends only on the range's offsets within its group. A running sum over all groups, or
an SQL window function, would round differently once later rows or other groups are added.
"""

from typing import NamedTuple

import numpy as np


class Cover(NamedTuple):
    """The nodes whose union is each of `range_count` ranges, one entry per pair of a range and a node."""

    range_count: int
    ranges: np.ndarray
    nodes: np.ndarray
    distances: np.ndarray  # the number of rows between the end of the node and the end of the range


class SegmentTrees:
    """One segment tree per group. Node j of level k in a group holds its rows `[j * 2**k, (j + 1) * 2**k)`.

    Args:
        group_sizes: The number of rows in each group. The rows of a group are consecutive.
    """

    def __init__(self, group_sizes: np.ndarray) -> None:
        self._offsets: list[np.ndarray] = []  # by level: the first node of each group
        self._left_children: list[np.ndarray] = []  # by level from 1: the left child of each node
        self._node_count = 0
        sizes = group_sizes
        while sizes.any():
            starts = np.cumsum(sizes) - sizes
            if self._offsets:
                shifts = np.repeat(self._offsets[-1] - 2 * starts, sizes)
                self._left_children.append(shifts + 2 * np.arange(len(shifts)))
            self._offsets.append(self._node_count + starts)
            self._node_count += int(sizes.sum())
            sizes = sizes // 2

    def cover_ranges(self, groups: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Cover:
        """Return the nodes of the rows `[starts[i], ends[i])` of the group `groups[i]`, for each i."""
        ranges = np.arange(len(groups))
        lower, upper = starts, ends
        parts = [np.empty((3, 0), np.int64)]
        for level, offsets in enumerate(self._offsets):
            is_open = lower < upper
            ranges, lower, upper = ranges[is_open], lower[is_open], upper[is_open]
            for is_unpaired, nodes in ((lower % 2 == 1, lower), (upper % 2 == 1, upper - 1)):
                indices, unpaired = ranges[is_unpaired], nodes[is_unpaired]
                distances = ends[indices] - ((unpaired + 1) << level)
                parts.append(np.stack([indices, offsets[groups[indices]] + unpaired, distances]))
            lower, upper = (lower + 1) // 2, upper // 2
        return Cover(len(groups), *np.concatenate(parts, axis=1))

    def sum_ranges(self, values: np.ndarray, cover: Cover, half_life: int | None = None) -> np.ndarray:
        """Return the sum of `values` in each range. A row's weight halves with `half_life` later rows."""
        terms = self._build_nodes(values, np.add, half_life)[cover.nodes]
        if half_life:
            terms *= np.exp2(cover.distances / -half_life)
        return np.bincount(cover.ranges, terms, cover.range_count).astype(np.float64, copy=False)

    def find_extrema(self, values: np.ndarray, cover: Cover, operation: np.ufunc) -> np.ndarray:
        """Return `operation`, which is `np.fmin` or `np.fmax`, of each range. An empty range gives NaN."""
        extrema = np.full(cover.range_count, np.nan)
        operation.at(extrema, cover.ranges, self._build_nodes(values, operation)[cover.nodes])
        return extrema

    def _build_nodes(
        self, values: np.ndarray, operation: np.ufunc, half_life: int | None = None
    ) -> np.ndarray:
        nodes = np.empty(self._node_count)
        end = len(values)
        nodes[:end] = values
        for level, children in enumerate(self._left_children):
            left = nodes[children]
            if half_life:
                left *= 2 ** (-(2**level) / half_life)
            start, end = end, end + len(children)
            operation(left, nodes[1:][children], out=nodes[start:end])
        return nodes
