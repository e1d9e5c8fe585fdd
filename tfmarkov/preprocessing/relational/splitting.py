"""The split of a database's examples."""

import numpy as np

from tfmarkov.data import Split
from tfmarkov.data.split import PART_NAMES
from tfmarkov.data.time_splits import find_closed_rows, split_by_time, take_latest_block
from tfmarkov.data.times import format_duration, format_time
from tfmarkov.errors import InputError
from tfmarkov.preprocessing.relational.labeling import LabeledExamples
from tfmarkov.preprocessing.splitting import split_nodes
from tfmarkov.readers.context import ReadContext

BORROWED_SHARE = 0.15  # of a given training part, if the split has no validation part


def split_examples(examples: LabeledExamples, seed: int, context: ReadContext) -> np.timedelta64 | None:
    """Complete or generate `examples.dataset.splits`, and return the gap between parts.

    The gap is `None` if all examples have one time. They are then split as the nodes of a graph are.
    """
    dataset, times = examples.dataset, examples.times
    nodes = dataset.find_labeled_nodes()
    if len(np.unique(times[nodes])) == 1:
        split_nodes(dataset, seed, context)
        return None
    gap = estimate_gap(examples.rows, times) if examples.window is None else examples.window
    if dataset.splits:
        split = dataset.splits[0]
        _note_overlap(split, times, examples.window, context.notes)
    else:
        train, validation, test = (nodes[part] for part in split_by_time(times[nodes], gap).get_parts())
        if not len(test):
            raise InputError(
                f"The examples span {format_duration(np.ptp(times[nodes]))}, and each label covers "
                f"{format_duration(gap)}, so no label is known before another example's time. Add earlier "
                "examples, or shorten the window."
            )
        split = Split(train, validation, test)
        context.notes.append(_describe_split(split, times, gap, is_known=examples.window is not None))
    if len(split.train) and not len(split.validation):
        count = round(BORROWED_SHARE * len(split.train))
        train, validation = (split.train[rows] for rows in take_latest_block(times[split.train], count, gap))
        split = Split(train, validation, split.test, borrowed=len(validation) > 0)
    dataset.splits = [split]
    split_nodes(dataset, 0, ReadContext(notes=context.notes))  # checks the classes, and makes any folds
    return gap


def estimate_gap(rows: np.ndarray, times: np.ndarray) -> np.timedelta64:
    """Return the median time between two consecutive examples of one entity, or 0 if each has one."""
    order = np.lexsort((times, rows))
    intervals = np.diff(times[order])[np.diff(rows[order]) == 0]
    return (
        np.sort(intervals)[len(intervals) // 2].astype("timedelta64[s]")
        if len(intervals)
        else np.timedelta64(0, "s")
    )


def _describe_split(split: Split, times: np.ndarray, gap: np.timedelta64, is_known: bool) -> str:
    ranges = [
        f"{name} {format_time(times[part].min())} to {format_time(times[part].max())}"
        for name, part in zip(PART_NAMES, split.get_parts(), strict=True)
        if len(part)
    ]
    note = f"The split is by time, with a gap of {format_duration(gap)}: {', '.join(ranges)}."
    return note if is_known else f"{note} If a label covers a longer time, give it with --label-window."


def _note_overlap(split: Split, times: np.ndarray, window: np.timedelta64 | None, notes: list[str]) -> None:
    if not len(split.test):
        return
    fitted = np.concatenate([split.train, split.validation])
    closed = find_closed_rows(times[fitted], times[split.test].min(), window or np.timedelta64(0, "s"))
    if len(closed) < len(fitted):
        notes.append(
            f"The given split is not by time: {len(fitted) - len(closed):,} training and validation labels "
            "are not known before the first test example, so the test score may overrate the model."
        )
