"""Adds the Markov loss to a layer of a Keras Functional model, which is trained with Spektral's loader.

python train/markov_loss.py [DATA]
"""

import sys

import keras
import numpy as np
import spektral
import tensorflow as tf

import tfmarkov
from tfmarkov.layers import GCNConv

GAMMA = 0.95  # the weight of the task loss; the Markov loss has the weight 1 - GAMMA

graph = tfmarkov.load(sys.argv[1] if len(sys.argv) > 1 else "cora")


class SingleGraphDataset(spektral.data.Dataset):
    """`graph` as a Spektral dataset. A graph without features gets one-hot node features."""

    def read(self) -> list[spektral.data.Graph]:
        spektral_graph = tfmarkov.io.to_spektral(graph)
        features = spektral_graph.x if graph.num_features else np.eye(graph.num_nodes, dtype="float32")
        return [spektral.data.Graph(x=features, a=spektral_graph.a, y=spektral_graph.y)]


def load_batches(nodes: np.ndarray) -> tf.data.Dataset:
    """Return batches of the full graph, in which only `nodes` have a nonzero sample weight."""
    mask = np.isin(np.arange(graph.num_nodes), nodes)
    sample_weights = mask * graph.num_nodes / len(nodes)  # Keras divides the loss by `graph.num_nodes`
    return spektral.data.SingleLoader(SingleGraphDataset(), sample_weights=sample_weights).load()


keras.utils.set_random_seed(0)
features = keras.Input((graph.num_features or graph.num_nodes,))
adjacency = keras.Input((None,), sparse=True)
hidden = GCNConv(16, "relu", kernel_regularizer=keras.regularizers.L2(5e-4))([features, adjacency])
hidden = GCNConv(16, "relu", markov_loss=tfmarkov.MarkovLoss(GAMMA, depth=3))([hidden, adjacency])
output_layer = GCNConv(len(graph.classes), "softmax")
hidden = keras.layers.Dropout(0.5)(hidden)
model = keras.Model([features, adjacency], output_layer([hidden, adjacency]))

model.compile(
    optimizer=keras.optimizers.Adam(0.01),
    loss="categorical_crossentropy",
    loss_weights=GAMMA,
    weighted_metrics=["accuracy", keras.metrics.CategoricalCrossentropy(name="task_loss")],
)
model.fit(load_batches(graph.split.train), steps_per_epoch=1, epochs=200, shuffle=False, verbose=2)
test_logs = model.evaluate(load_batches(graph.split.test), steps=1, verbose=0, return_dict=True)
print("test accuracy:", test_logs["accuracy"])
