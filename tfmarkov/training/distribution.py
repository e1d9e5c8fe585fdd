"""Selection of a `tf.distribute` strategy, and agreement among its workers."""

import functools
import json
import os

import tensorflow as tf

from tfmarkov.errors import InputError


@functools.cache
def get_cluster_strategy() -> tf.distribute.Strategy | None:
    """Return the strategy that `TF_CONFIG` describes, or `None`. Call it before any other TensorFlow op."""
    try:
        if not json.loads(os.environ.get("TF_CONFIG") or "{}").get("cluster"):
            return None
        return tf.distribute.MultiWorkerMirroredStrategy()
    except (ValueError, AttributeError, KeyError) as error:
        raise InputError(f"TF_CONFIG does not describe a cluster and this task in it: {error}.") from error


def get_local_strategy(is_sampled: bool) -> tf.distribute.Strategy:
    """Return a strategy over all GPUs if steps are sampled. Full-graph steps would be duplicated."""
    if is_sampled and len(tf.config.list_logical_devices("GPU")) > 1:
        return _get_mirrored_strategy()
    return tf.distribute.get_strategy()


def is_chief(strategy: tf.distribute.Strategy | None) -> bool:
    """Return whether this process writes the output of a job that uses `strategy`."""
    return strategy is None or bool(strategy.extended.should_checkpoint)


def is_equal_across_workers(strategy: tf.distribute.Strategy, value: int) -> bool:
    """Return whether all workers of `strategy` pass the same `value`."""
    if strategy.cluster_resolver is None:
        return True
    values = strategy.gather(strategy.run(lambda: tf.constant([value])), axis=0)
    return bool(tf.reduce_all(values == value))


@functools.cache
def _get_mirrored_strategy() -> tf.distribute.Strategy:
    return tf.distribute.MirroredStrategy()
