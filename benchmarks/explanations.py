"""Compares the removal of a prediction's five most influential edges with that of five random nearby edges.

python benchmarks/explanations.py DATA
"""

import argparse
import time

import numpy as np

import tfmarkov
from tfmarkov.inference.explanation import compute_influences

REMOVED_EDGE_COUNT = 5
PREDICTED_CLASS = -1  # in a query, selects the most probable class


def remove_edges(graph: tfmarkov.Graph, edge_indices: np.ndarray) -> tfmarkov.Graph:
    """Return `graph` without the rows `edge_indices` of its edges."""
    changes = {}
    for name, column in graph.get_edge_columns()._asdict().items():
        if column is not None:
            changes[name] = np.delete(column, edge_indices, axis=0)
    return graph.replace(**changes)


def compute_probability_drops(model: tfmarkov.NodeClassifier, node_count: int) -> np.ndarray:
    """Return the mean decrease of the predicted class's probability, over `node_count` random test nodes.

    The first value is for the removal of the most influential edges. The second is for the removal of as
    many other edges, sampled within two hops of the node.
    """
    graph = model.graph
    rng = np.random.default_rng(0)
    drops = []
    for node in rng.permutation(graph.split.test)[:node_count]:
        influences = compute_influences(model, graph, [node, PREDICTED_CLASS])
        probability = model.predict([node]).max()
        top_edges = np.argsort(-influences.edges)[:REMOVED_EDGE_COUNT]
        neighbors = graph.edges[(graph.edges == node).any(axis=1)]
        two_hop_edges = np.flatnonzero(np.isin(graph.edges, neighbors).any(axis=1))
        random_edges = rng.permutation(np.setdiff1d(two_hop_edges, top_edges))[:REMOVED_EDGE_COUNT]
        for edge_indices in (top_edges, random_edges):
            probabilities = model.predict_graph(remove_edges(graph, edge_indices))
            drops.append(probability - probabilities[node, influences.target])
    return np.reshape(drops, (-1, 2)).mean(axis=0)


def measure_explanation_seconds(model: tfmarkov.NodeClassifier, node_count: int) -> float:
    """Return the median duration of `tfmarkov.explain` over the first `node_count` test nodes."""
    durations = []
    for node_id in model.graph.ids[model.graph.split.test[:node_count]]:
        start_time = time.perf_counter()
        tfmarkov.explain(model, node_id)
        durations.append(time.perf_counter() - start_time)
    return float(np.median(durations))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", help="a path, or the name of a built-in data set")
    arguments = parser.parse_args()
    model = tfmarkov.train(tfmarkov.load(arguments.data), markov="equilibrium").model
    top_drop, random_drop = compute_probability_drops(model, node_count=100)
    print(f"probability falls by {top_drop:.3f} without the top edges, {random_drop:.3f} without others")
    print(f"one explanation: {1000 * measure_explanation_seconds(model, node_count=30):.0f} ms")


if __name__ == "__main__":
    main()
