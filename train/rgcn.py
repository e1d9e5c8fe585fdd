"""Trains a two-layer R-GCN on a knowledge graph, with early stopping on the validation accuracy.

python train/rgcn.py [DATA]
"""

import sys

import keras

import tfmarkov

graph = tfmarkov.load(sys.argv[1] if len(sys.argv) > 1 else "aifb")
model = tfmarkov.NodeClassifier(graph, model="rgcn", markov="none", seed=0)
model.compile()  # Adam with a learning rate of 0.01, cross-entropy and accuracy
early_stopping = keras.callbacks.EarlyStopping(
    "val_accuracy", patience=30, start_from_epoch=20, restore_best_weights=True
)
model.fit(*graph.train, validation_data=graph.validation, epochs=100, callbacks=[early_stopping], verbose=2)
test_loss, test_accuracy = model.evaluate(*graph.test, verbose=0)
print("test accuracy:", test_accuracy)
model.save("saved_models/rgcn.keras")
