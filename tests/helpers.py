"""Small synthetic graphs, and a subprocess runner."""

import subprocess
import sys

import numpy as np

from tfmarkov import Graph, Split


def make_community_graph(
    num_nodes=90, num_relations=0, num_features=6, seed=0, homophily=0.9, classes=("a", "b", "c")
):
    """Return a graph whose edges mostly stay in a class, with noisy features and a 40/30/30 split."""
    rng = np.random.default_rng(seed)
    num_classes = len(classes)
    labels = np.arange(num_nodes) % num_classes
    sources = rng.integers(0, num_nodes, 5 * num_nodes)
    num_edges = len(sources)
    class_shifts = np.where(rng.random(num_edges) < homophily, 0, rng.integers(1, num_classes, num_edges))
    target_classes = (labels[sources] + class_shifts) % num_classes
    targets = rng.integers(0, num_nodes // num_classes, num_edges) * num_classes + target_classes
    features = None
    if num_features:
        features = np.eye(num_features)[labels] + rng.normal(0, 0.7, (num_nodes, num_features))
    return Graph(
        np.stack([sources, targets], axis=1),
        edge_types=rng.integers(0, num_relations, num_edges) if num_relations else None,
        relations=[f"r{index}" for index in range(num_relations)],
        features=features,
        labels=labels,
        classes=classes,
        ids=[f"n{index}" for index in range(num_nodes)],
        splits=[Split(*np.split(rng.permutation(num_nodes), [int(0.4 * num_nodes), int(0.7 * num_nodes)]))],
    )


def make_regression_graph(
    num_nodes=90, num_relations=0, num_features=6, seed=0, scale=1.0, offset=0.0, noise=0.1
):
    """Return a community graph whose targets are `offset + scale * (class index - 1 + Gaussian noise)`."""
    graph = make_community_graph(num_nodes, num_relations, num_features, seed)
    standard_targets = (
        np.arange(num_nodes) % 3 - 1 + np.random.default_rng([seed, 1]).normal(0, noise, num_nodes)
    )
    return graph.replace(labels=offset + scale * standard_targets, classes=(), numeric_labels=True)


def run_python(code, *arguments, **options):
    """Run `code` in a new interpreter, assert that it exits with 0, and return its standard output."""
    result = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout
