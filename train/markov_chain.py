"""Trains a Markov chain of 64 steps, first as in Petkov (2020) and then in tfmarkov's default form.

The output of the published form does not depend on its input, so its accuracy stays at chance level.

python train/markov_chain.py [DATA]
"""

import sys

import tfmarkov

graph = tfmarkov.load(sys.argv[1] if len(sys.argv) > 1 else "cora")
for published in (True, False):
    model = tfmarkov.NodeClassifier(graph, markov="chain", depth=64, published=published, seed=0)
    model.compile()
    model.fit(*graph.train, epochs=60, verbose=0)
    test_loss, test_accuracy = model.evaluate(*graph.test, verbose=0)
    print(f"published={published}, test accuracy:", test_accuracy)
