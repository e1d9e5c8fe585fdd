"""Classifies Zachary's karate club from one label per class, and plots the embeddings during training.

python train/karate.py
"""

import keras
import numpy as np
import tensorflow as tf
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import tfmarkov
from tfmarkov.layers import FeaturelessConv, GCNConv

PLOTTED_EPOCHS = (0, 20, 60, 300)

graph = tfmarkov.load("karate")
adjacency = tf.sparse.from_dense(graph.adjacency().toarray())


class KarateClassifier(keras.Model):
    """Three graph convolutions that compute two-dimensional embeddings, and a linear classifier."""

    def __init__(self) -> None:
        super().__init__()
        self.input_layer = FeaturelessConv.for_graph(adjacency, 8, activation="tanh")
        self.hidden_layer = GCNConv(8, "tanh")
        self.embedding_layer = GCNConv(2, "tanh")
        self.output_layer = keras.layers.Dense(len(graph.classes), "softmax")

    def compute_embeddings(self) -> tf.Tensor:
        """Return the embeddings of all nodes, with shape `(num_nodes, 2)`."""
        hidden = self.input_layer(adjacency)
        hidden = self.hidden_layer([hidden, adjacency])
        return self.embedding_layer([hidden, adjacency])

    def call(self, nodes: tf.Tensor) -> tf.Tensor:
        return self.output_layer(tf.gather(self.compute_embeddings(), nodes))


def plot_embeddings(axes: Axes, embeddings: np.ndarray, title: str) -> None:
    """Plot the edges, and the nodes colored by class. Training nodes have a black outline."""
    is_training_node = np.isin(np.arange(graph.num_nodes), graph.split.train)
    fill_colors = [f"C{label}" for label in graph.labels]
    outline_colors = np.where(is_training_node, "black", "none")
    axes.plot(*embeddings[graph.edges].T, color="0.85", linewidth=0.6, zorder=0)
    axes.scatter(*embeddings.T, c=fill_colors, edgecolors=outline_colors, linewidths=2, s=60)
    axes.set(title=title, xticks=[], yticks=[])


keras.utils.set_random_seed(0)
model = KarateClassifier()
model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy", metrics=["accuracy"])
figure = Figure(figsize=(12, 3.2), layout="constrained")
completed_epochs = 0
for axes, epoch in zip(figure.subplots(1, len(PLOTTED_EPOCHS)), PLOTTED_EPOCHS, strict=True):
    if epoch > completed_epochs:
        model.fit(*graph.train, initial_epoch=completed_epochs, epochs=epoch, verbose=0)
        completed_epochs = epoch
    plot_embeddings(axes, model.compute_embeddings().numpy(), f"epoch {epoch}")
figure.savefig("saved_models/karate.png", dpi=80)
test_loss, test_accuracy = model.evaluate(*graph.test, verbose=0)
print("test accuracy:", test_accuracy)
