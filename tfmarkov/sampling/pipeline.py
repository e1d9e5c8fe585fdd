"""The `tf.data` pipeline that prepares mini-batches and divides them among the replicas of a strategy."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfmarkov.function_cache import flatten_tensors

# Maps a replica's `x`, the `x` of all replicas, and a generator that all replicas seed identically to the
# model's input, as a nested structure of NumPy arrays.
type InputFactory = Callable[[np.ndarray, np.ndarray, np.random.Generator], object]


class ExampleArrays(NamedTuple):
    """The validated `x`, `y` and `sample_weight` of `fit` or `evaluate`."""

    x: np.ndarray
    y: np.ndarray
    sample_weight: np.ndarray | None = None

    def take_rows(self, rows: np.ndarray | slice) -> ExampleArrays:
        """Return the examples at `rows`."""
        return ExampleArrays(
            self.x[rows], self.y[rows], None if self.sample_weight is None else self.sample_weight[rows]
        )


def make_batch_schedule(
    examples: ExampleArrays, steps_per_pass: int, seed: int, shuffle: bool
) -> Callable[[int], ExampleArrays]:
    """Return the function that maps a step number to its batch of `examples`.

    The batch depends only on `seed` and the step, so workers agree and a resumed fit continues exactly.
    """
    count = len(examples.x)

    @functools.lru_cache(maxsize=1)
    def get_pass_rows(pass_index: int) -> list[np.ndarray]:
        rows = (
            np.random.default_rng([seed, 0, pass_index]).permutation(count) if shuffle else np.arange(count)
        )
        return np.array_split(rows, steps_per_pass)

    def get_batch(step: int) -> ExampleArrays:
        pass_index, batch_index = divmod(step, steps_per_pass)
        return examples.take_rows(get_pass_rows(pass_index)[batch_index])

    return get_batch


class BatchPipeline:
    """Turns the batch of each step into the flattened `(inputs, y, sample_weight)` of each replica.

    Args:
        get_batch: Maps a step number to the examples of all replicas.
        make_inputs: Samples and prepares the model's input.
        seed: The seed of the generators that `make_inputs` receives.

    Attributes:
        element: An unflattened element, which gives the structure, dtypes and widths of all.
    """

    def __init__(
        self, get_batch: Callable[[int], ExampleArrays], make_inputs: InputFactory, seed: int
    ) -> None:
        self.get_batch = get_batch
        self.make_inputs = make_inputs
        self.seed = seed
        self.element = self._make_element(step=0, rows=slice(1))

    def make_iterator(self, strategy: tf.distribute.Strategy, first_step: int) -> tf.data.Iterator:
        """Return an endless distributed iterator that starts at step `first_step`."""
        num_replicas = strategy.num_replicas_in_sync
        specs = tuple(
            tf.TensorSpec([None, *array.shape[1:]] if array.ndim else [], array.dtype)
            for array in flatten_tensors(self.element)
        )

        def make_dataset(context: tf.distribute.InputContext) -> tf.data.Dataset:
            local_replicas = np.array_split(range(num_replicas), context.num_input_pipelines)[
                context.input_pipeline_id
            ]

            def generate_elements() -> Iterator[tuple[np.ndarray, ...]]:
                for step in itertools.count(first_step):
                    for replica in local_replicas:
                        yield tuple(
                            flatten_tensors(self._make_element(step, slice(replica, None, num_replicas)))
                        )

            dataset = tf.data.Dataset.from_generator(generate_elements, output_signature=specs)
            return dataset.prefetch(len(local_replicas))

        return iter(strategy.distribute_datasets_from_function(make_dataset))

    def _make_element(self, step: int, rows: slice) -> tuple[object, np.ndarray, np.ndarray | None]:
        batch = self.get_batch(step)
        shard = batch.take_rows(rows)
        inputs = self.make_inputs(shard.x, batch.x, np.random.default_rng([self.seed, 1, step]))
        return inputs, shard.y, shard.sample_weight
