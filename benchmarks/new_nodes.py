"""Compares inductive scores, on nodes that are absent during training, with the usual transductive scores.

    python benchmarks/new_nodes.py cora [--runs 5]
    python benchmarks/new_nodes.py edges.csv --labels labels.csv --id-column id --label-column kind

It removes the test nodes and their edges, trains a model, and predicts on the full graph.
"""

import argparse

import numpy as np

import tfmarkov
from tfmarkov.metrics import METRICS, summarize_scores
from tfmarkov.reports.text import format_summary

EDGE_FIELDS = ("edge_types", "weights", "edge_times")
NODE_FIELDS = ("ids", "labels", "features", "node_types", "node_times")


def remove_test_nodes(graph: tfmarkov.Graph) -> tfmarkov.Graph:
    """Return the subgraph that is induced by the nodes outside the test part of `graph.split`."""
    split = graph.split
    node_mask = ~np.isin(np.arange(graph.num_nodes), split.test)
    edge_mask = node_mask[graph.edges].all(axis=1)
    new_indices = np.cumsum(node_mask) - 1
    changes = {}
    for names, mask in ((EDGE_FIELDS, edge_mask), (NODE_FIELDS, node_mask)):
        for name in names:
            values = getattr(graph, name)
            if values is not None:
                changes[name] = values[mask]
    return graph.replace(
        edges=new_indices[graph.edges[edge_mask]],
        num_nodes=node_mask.sum(),
        splits=[tfmarkov.Split(new_indices[split.train], new_indices[split.validation], (), split.borrowed)],
        **changes,
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", help="a path, or the name of a built-in data set")
    parser.add_argument(
        "--runs", type=int, default=5, help="number of runs, each with its own seed and split"
    )
    for option in ("--labels", "--id-column", "--label-column"):
        parser.add_argument(option, help="as for `tfmarkov train`")
    arguments = parser.parse_args()
    graph = tfmarkov.load(
        arguments.data,
        labels=arguments.labels,
        id_column=arguments.id_column,
        label_column=arguments.label_column,
    )

    inductive_scores = []
    for run_index in range(arguments.runs):
        run_graph = graph.replace(splits=[graph.splits[run_index % len(graph.splits)]])
        model = tfmarkov.train(remove_test_nodes(run_graph), markov="equilibrium", seed=run_index).model
        metric = model.settings.task.get_metric()
        test_nodes, test_labels = run_graph.test
        inductive_scores.append(metric.compute_score(test_labels, model.predict_graph(run_graph)[test_nodes]))
    print("new nodes:", format_summary(metric, summarize_scores(inductive_scores)), flush=True)

    metrics = tfmarkov.train(graph, markov="equilibrium", runs=arguments.runs).metrics
    print("usual run:", format_summary(METRICS[metrics["metric"]], metrics["test"]))


if __name__ == "__main__":
    main()
