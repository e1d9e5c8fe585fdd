"""Scores logistic regression on embeddings that link prediction learned without labels.

python benchmarks/embeddings.py DATA [RUNS]
"""

import argparse

from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

import tfmarkov
from tfmarkov.metrics import METRICS, summarize_scores
from tfmarkov.reports.text import format_summary


def compute_test_accuracy(graph: tfmarkov.Graph, seed: int) -> float:
    """Train a link model on `graph` without its labels, and score its embeddings on the first split."""
    unlabeled_graph = graph.replace(labels=None, splits=())
    model = tfmarkov.train(unlabeled_graph, task="link", seed=seed).model
    embeddings = normalize(model.compute_embeddings())
    train_nodes, train_labels = graph.train
    test_nodes, test_labels = graph.test
    classifier = LogisticRegression().fit(embeddings[train_nodes], train_labels)
    return classifier.score(embeddings[test_nodes], test_labels)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", help="a path, or the name of a built-in data set")
    parser.add_argument("runs", nargs="?", type=int, default=5, help="number of seeds")
    arguments = parser.parse_args()
    graph = tfmarkov.load(arguments.data)
    accuracies = [compute_test_accuracy(graph, seed) for seed in range(arguments.runs)]
    print("test accuracy:", format_summary(METRICS["accuracy"], summarize_scores(accuracies)))


if __name__ == "__main__":
    main()
