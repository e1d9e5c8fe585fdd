"""Predicts missing links of the UMLS knowledge graph.

python train/links.py
"""

import keras

import tfmarkov

model = tfmarkov.LinkPredictor(tfmarkov.load("umls"), n3=0.005, seed=0)
graph = model.graph  # its validation and test links are held out
model.compile()
early_stopping = keras.callbacks.EarlyStopping("val_mrr", mode="max", patience=5, restore_best_weights=True)
model.fit(*graph.train, validation_data=graph.validation, epochs=40, callbacks=[early_stopping], verbose=0)
model.export("saved_models/umls")
print(tfmarkov.predict(model, nodes=["virus"], relations=["causes"], top=3))
test_logs = model.evaluate(*graph.test, verbose=0, return_dict=True)
print("test MRR:", test_logs["mrr"])
