"""Trains a two-layer GCN with `model.fit`, and writes TensorBoard logs and a SavedModel.

python train/gcn.py [DATA]
"""

import sys

import keras

import tfmarkov

graph = tfmarkov.load(sys.argv[1] if len(sys.argv) > 1 else "cora")
model = tfmarkov.NodeClassifier(graph, model="gcn", markov="none", seed=0)
model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy", metrics=["accuracy"])
tensorboard = keras.callbacks.TensorBoard("saved_models/gcn/logs")
model.fit(*graph.train, validation_data=graph.validation, epochs=200, callbacks=[tensorboard], verbose=2)
test_loss, test_accuracy = model.evaluate(*graph.test, verbose=0)
print("test accuracy:", test_accuracy)
model.export("saved_models/gcn/serving/1")
