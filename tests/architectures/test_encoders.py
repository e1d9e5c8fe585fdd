"""Graph pruning, and the Markov loss."""

import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import make_community_graph
from tests.models.variants import PLAIN, train_model
from tfmarkov import NodeClassifier
from tfmarkov.architectures.encoders.batch import EVALUATION

GRAPHS = {"gcn": make_community_graph(600), "rgcn": make_community_graph(600, num_relations=3)}


@pytest.mark.parametrize("depth", [1, 2, 3, 5, 7])
@pytest.mark.parametrize("graph", GRAPHS.values(), ids=GRAPHS)
def test_pruning_changes_no_output_and_no_gradient(graph, depth):
    model = NodeClassifier(graph, markov="none", depth=depth, seed=0)
    nodes = np.array([7, 3, 7, 500])
    pruned_batch = model.head.prepare_inputs(nodes, is_repeated=True)
    results = []
    for inputs in (pruned_batch, tf.constant(nodes)):
        with tf.GradientTape() as tape:
            outputs = model(inputs)
            loss = outputs[:, 0]
        results.append([outputs, *tape.gradient(loss, model.trainable_weights)])
    assert len(model.encoder.encode_batch(pruned_batch, EVALUATION).outputs) == 3
    for pruned, expected in zip(*results, strict=True):
        np.testing.assert_allclose(pruned, expected, atol=1e-5)


@pytest.mark.slow
def test_markov_loss_falls_further_for_a_lower_gamma():
    final_losses = []
    for gamma in (0.99, 0.5):
        history = train_model(PLAIN, 80, markov="loss", gamma=gamma, l2=0.0).history.history
        task_loss = np.array(history["task_loss"])
        markov_loss = np.array(history["markov_loss"])
        np.testing.assert_allclose(history["loss"], gamma * task_loss + (1 - gamma) * markov_loss, rtol=1e-4)
        assert markov_loss[-1] < markov_loss[0]
        final_losses.append(markov_loss[-1])
    assert final_losses[1] < final_losses[0]
