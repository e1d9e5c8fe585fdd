"""Graphs as tensors, neighbor sampling, and the `tf.data` pipeline of mini-batches."""
