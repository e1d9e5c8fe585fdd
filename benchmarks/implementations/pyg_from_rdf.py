"""Ten runs of R-GCN on MUTAG's RDF files, as a PyG user would write them.

python pyg_from_rdf.py DATA_DIRECTORY

The syntax must be valid in Python 3.11.
"""

import csv
import gzip
import logging
import sys
from pathlib import Path

import rdflib
import torch
from torch_geometric.nn import FastRGCNConv
from torch_geometric.utils import k_hop_subgraph

RUN_COUNT = 10
EPOCHS = 50
WIDTH = 16


def assign_index(indices: dict, key: object) -> int:
    """Return `indices[key]`. A new key gets the next index."""
    return indices.setdefault(key, len(indices))


def read_examples(path: Path, node_indices: dict, class_indices: dict) -> torch.Tensor:
    """Return the nodes and the labels in the TSV file `path`, with shape `(2, num_examples)`."""
    examples = []
    for row in csv.DictReader(path.read_text().splitlines(), delimiter="\t"):
        node = node_indices[rdflib.URIRef(row["bond"])]
        label = assign_index(class_indices, row["label_mutagenic"])
        examples.append([node, label])
    return torch.tensor(examples).T


def main() -> None:
    logging.disable()
    data_directory = Path(sys.argv[1])
    with gzip.open(next(data_directory.glob("*.nt.gz"))) as file:
        triples = rdflib.Graph().parse(file, format="nt")

    node_indices = {}
    relation_indices = {}
    class_indices = {}
    source, relation, target = torch.tensor(
        [
            [assign_index(node_indices, s), assign_index(relation_indices, p), assign_index(node_indices, o)]
            for s, p, o in triples
        ]
    ).T
    edge_index = torch.stack([torch.cat([source, target]), torch.cat([target, source])])
    edge_type = torch.cat([relation, relation + len(relation_indices)])
    num_relations = 2 * len(relation_indices)
    train_nodes, train_labels = read_examples(data_directory / "trainingSet.tsv", node_indices, class_indices)
    test_nodes, test_labels = read_examples(data_directory / "testSet.tsv", node_indices, class_indices)
    nodes, edge_index, output_rows, edge_mask = k_hop_subgraph(
        torch.cat([train_nodes, test_nodes]), 2, edge_index, relabel_nodes=True, directed=True
    )

    for seed in range(RUN_COUNT):
        torch.manual_seed(seed)
        input_layer = FastRGCNConv(len(nodes), WIDTH, num_relations)
        output_layer = FastRGCNConv(WIDTH, len(class_indices), num_relations)
        parameters = [*input_layer.parameters(), *output_layer.parameters()]
        optimizer = torch.optim.Adam(parameters, 0.01, weight_decay=5e-4, fused=True)
        for epoch in range(EPOCHS + 1):  # the last forward pass is for the test nodes
            hidden = input_layer(None, edge_index, edge_type[edge_mask]).relu()
            logits = output_layer(hidden, edge_index, edge_type[edge_mask])[output_rows]
            if epoch < EPOCHS:
                optimizer.zero_grad()
                torch.nn.functional.cross_entropy(logits[: len(train_nodes)], train_labels).backward()
                optimizer.step()
        test_predictions = logits[len(train_nodes) :].argmax(1)
        print((test_predictions == test_labels).float().mean().item())


if __name__ == "__main__":
    main()
