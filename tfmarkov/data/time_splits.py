"""Splits of examples by time. No example's label window reaches past the start of a later part."""

from collections.abc import Sequence

import numpy as np

from tfmarkov.data.split import Split

HELD_OUT_SHARE = 0.15  # of the test part, and of the validation part


def find_closed_rows(times: np.ndarray, start: np.datetime64, gap: np.timedelta64) -> np.ndarray:
    """Return the indices of the examples before `start` whose labels, `gap` after them, are known by then."""
    return np.flatnonzero((times < start) & (times + gap <= start))


def take_latest_block(times: np.ndarray, count: int, gap: np.timedelta64) -> tuple[np.ndarray, np.ndarray]:
    """Return the closed rows before a block of about `count` latest rows, and that block.

    Examples of one time stay together. If no start leaves a closed row, the block is empty.
    """
    starts, sizes = np.unique(times, return_counts=True)
    block_sizes = np.cumsum(sizes[::-1])[::-1]
    is_valid = (starts > starts[0]) & (starts >= starts[0] + gap)
    if not is_valid.any():
        return np.arange(len(times)), np.arange(0)
    start = starts[is_valid][np.abs(block_sizes[is_valid] - count).argmin()]
    return find_closed_rows(times, start, gap), np.flatnonzero(times >= start)


def split_by_time(times: np.ndarray, gap: np.timedelta64) -> Split:
    """Return a 70/15/15 split without the examples in the gaps. Too few times leave later parts empty."""
    count = round(HELD_OUT_SHARE * len(times))
    earlier, test = take_latest_block(times, count, gap)
    train, validation = take_latest_block(times[earlier], count, gap)
    return Split(earlier[train], earlier[validation], test)


def make_time_folds(times: np.ndarray, gap: np.timedelta64, sizes: Sequence[int]) -> list[Split]:
    """Return up to one fold per entry of `sizes`, the latest first. Each trains on the rows before it."""
    folds: list[Split] = []
    remaining = np.arange(len(times))
    for size in sizes:
        training, block = take_latest_block(times[remaining], size, gap)
        if not len(block) or (folds and len(training) < len(block)):
            break
        folds.append(Split(remaining[training], remaining[block]))
        remaining = np.delete(remaining, block)
    return folds
