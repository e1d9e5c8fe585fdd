"""Compares a model on the GPU and on the CPU. As a script, it prints the errors of each architecture."""

import sys

import keras
import numpy as np
import tensorflow as tf

from tests.helpers import make_community_graph, make_regression_graph
from tfmarkov.models import MODEL_CLASSES
from tfmarkov.ops import devices

EQUILIBRIUM = {"node_dropout": 0.0, "tolerance": 1e-4, "training_tolerance": 1e-4}
ARCHITECTURES = {
    "none": {"markov": "none"},
    "sampled": {"markov": "none", "fanout": 3, "batch_size": 20},
    "loss": {"markov": "loss"},
    "chain": {"markov": "chain"},
    **{layout: {"layout": layout, **EQUILIBRIUM} for layout in ("scores", "states", "blocks")},
}
TOLERANCE = 0.01  # dense products on the GPU use TF32, which has 10 mantissa bits


def make_graph(task, num_relations):
    make_task_graph = make_regression_graph if task == "regress" else make_community_graph
    return make_task_graph(num_relations=num_relations)


def train_on_device(device, task, num_relations, architecture, jit_compile):
    """Return the initial predictions, and the change of all weights in one epoch of SGD."""
    with tf.device(device):
        graph = make_graph(task, num_relations)
        settings = ARCHITECTURES[architecture]
        model = MODEL_CLASSES[task](graph, seed=0, width=8, dropout=0.0, input_dropout=0.0, **settings)
        assert device in model.encoder.bias.value.device
        model.compile(keras.optimizers.SGD(0.01), jit_compile=jit_compile)
        predictions = model.predict(model.graph.test[0])
        before = np.concatenate([np.ravel(weight) for weight in model.trainable_weights])
        model.fit(*model.graph.train, verbose=0)
        after = np.concatenate([np.ravel(weight) for weight in model.trainable_weights])
    return predictions, after - before


def compute_relative_errors(device, task, num_relations, architecture, jit_compile):
    """Return the L2 errors of the predictions and the gradients, relative to the CPU's without XLA."""
    results = train_on_device(device, task, num_relations, architecture, jit_compile)
    expected_results = train_on_device("CPU:0", task, num_relations, architecture, jit_compile=False)
    return [
        np.linalg.norm(result - expected) / np.linalg.norm(expected)
        for result, expected in zip(results, expected_results, strict=True)
    ]


def main():
    if not devices.is_gpu_selected():
        sys.exit("TensorFlow finds no GPU.")
    print(f"Errors on the {devices.get_device_name()}, relative to the CPU:\n")
    print("| architecture | relations | outputs | gradients |\n| --- | --- | --- | --- |")
    all_errors = []
    for architecture in ARCHITECTURES:
        for num_relations in (0, 2):
            errors = compute_relative_errors("GPU:0", "classify", num_relations, architecture, True)
            print(f"| {architecture} | {num_relations} | {errors[0]:.0e} | {errors[1]:.0e} |", flush=True)
            all_errors += errors
    print()
    if not np.max(all_errors) <= TOLERANCE:
        sys.exit(f"An error exceeds {TOLERANCE}.")


if __name__ == "__main__":
    main()
