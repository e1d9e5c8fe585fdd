"""The data arguments of `fit`, `evaluate` and `predict`: arrays, or an iterable of batches."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeIs

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tfmarkov.data import Graph
from tfmarkov.errors import InputError
from tfmarkov.sampling.pipeline import ExampleArrays
from tfmarkov.tasks import Task

type Batches = tf.data.Dataset | keras.utils.PyDataset | Iterable[object]


def is_array(x: ArrayLike | Batches) -> TypeIs[ArrayLike]:
    """Return whether `x` is one array of examples rather than an iterable of batches."""
    return (
        isinstance(x, list | tuple | range)
        or hasattr(x, "__array__")
        or not isinstance(x, Iterable | keras.utils.PyDataset)
    )


def validate_examples(
    task: Task,
    graph: Graph,
    x: ArrayLike,
    y: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    class_weight: Mapping[int, float] | None = None,
) -> ExampleArrays:
    """Return the arguments as arrays, with `class_weight` converted to sample weights.

    Raises:
        InputError: If an argument has the wrong shape or an invalid value, or `y` is missing.
    """
    inputs, targets = task.validate_examples(graph, x, y)
    if targets is None:
        raise InputError("`y` is missing. Pass nodes and labels, as in `fit(*graph.train)`.")
    if class_weight is not None:
        if sample_weight is not None:
            raise InputError("Give `class_weight` or `sample_weight`, not both.")
        sample_weight = task.compute_sample_weights(graph, targets, class_weight)
    if sample_weight is None:
        return ExampleArrays(inputs, targets)
    if np.shape(sample_weight)[:1] != (len(inputs),):
        raise InputError(
            f"`sample_weight` must have {len(inputs)} entries. Received: shape={np.shape(sample_weight)}."
        )
    return ExampleArrays(inputs, targets, np.asarray(sample_weight, np.float32))


def split_examples(examples: ExampleArrays, validation_split: float) -> tuple[ExampleArrays, ExampleArrays]:
    """Return the first examples, and the last `validation_split` of them, as Keras divides them."""
    count = len(examples.x)
    boundary = int(count * (1 - validation_split))
    if not 0 < boundary < count:
        raise InputError(
            f"validation_split={validation_split} leaves one part of the {count} examples empty."
        )
    return examples.take_rows(slice(boundary)), examples.take_rows(slice(boundary, None))


def concatenate_examples(batches: Sequence[ExampleArrays]) -> ExampleArrays:
    """Return the examples of all `batches` as one."""
    return ExampleArrays._make(
        None if parts[0] is None else np.concatenate(parts) for parts in zip(*batches, strict=True)
    )


class BatchReader:
    """Reads a user's iterable of batches, one epoch at a time.

    Args:
        batches: Yields `x`, `(x, y)` or `(x, y, sample_weight)`.
        steps: The number of batches in an epoch, or `None` for one pass over `batches`.
    """

    def __init__(self, batches: Batches, steps: int | None) -> None:
        if (
            steps is None
            and isinstance(batches, tf.data.Dataset)
            and batches.cardinality() == tf.data.INFINITE_CARDINALITY
        ):
            raise InputError("The dataset is infinite, so the number of steps must be given.")
        self.batches = batches
        self.steps = steps
        self._iterator = self._repeat_passes()

    def read_epoch(self) -> list[tuple[ArrayLike, ArrayLike | None, ArrayLike | None]]:
        """Return the `(x, y, sample_weight)` of each batch of the next epoch."""
        batches = self._iterate_pass() if self.steps is None else itertools.islice(self._iterator, self.steps)
        epoch = [keras.utils.unpack_x_y_sample_weight(batch) for batch in batches]
        if not epoch:
            raise InputError(
                "The dataset yields no more batches. Pass one that can be iterated in each epoch."
            )
        return epoch

    def _iterate_pass(self) -> Iterator[object]:
        if isinstance(self.batches, keras.utils.PyDataset):
            yield from (self.batches[index] for index in range(self.batches.num_batches))
            self.batches.on_epoch_end()
        else:
            yield from self.batches

    def _repeat_passes(self) -> Iterator[object]:
        is_exhausted = False
        while not is_exhausted:
            is_exhausted = True
            for batch in self._iterate_pass():
                is_exhausted = False
                yield batch
