"""Times the link prediction case of speed.py in plain PyTorch. The syntax must be valid in Python 3.11.

PyG's ComplEx is not comparable: it has another loss, and ranks one triple at a time.
"""

import collections

import torch
from timing import measure_rounds, measure_seconds, print_results
from torch.nn import functional
from torch_common import INPUTS, NUM_NODES, SETTINGS

QUERIES_PER_CHUNK = 256

node_embeddings = torch.nn.Parameter(INPUTS["node_embeddings"])
relation_embeddings = torch.nn.Parameter(INPUTS["relation_embeddings"])
optimizer = torch.optim.Adam([node_embeddings, relation_embeddings], SETTINGS["learning_rate"], fused=True)


def add_inverse_links(links: torch.Tensor) -> torch.Tensor:
    """Return the `(source, relation, target)` rows `links`, followed by their inverses."""
    inverse_offset = len(relation_embeddings) // 2
    return torch.cat([links, links.flip(1) + torch.tensor([0, inverse_offset, 0])])


def compute_queries(nodes: torch.Tensor, relations: torch.Tensor) -> torch.Tensor:
    """Return the complex product of node and relation embeddings, whose halves are real and imaginary."""
    node_real, node_imaginary = nodes.chunk(2, 1)
    relation_real, relation_imaginary = relations.chunk(2, 1)
    real = node_real * relation_real - node_imaginary * relation_imaginary
    imaginary = node_real * relation_imaginary + node_imaginary * relation_real
    return torch.cat([real, imaginary], 1)


def train_epoch() -> None:
    """Take one pass over the training links, with a sampled softmax loss."""
    links = INPUTS["train_examples"]
    negative_count = SETTINGS["negatives"]
    for batch in links[torch.randperm(len(links))].split(SETTINGS["batch_size"]):
        source, relation, target = add_inverse_links(batch).T
        rows = torch.cat([source, target, torch.randint(NUM_NODES, (negative_count,))])
        sizes = [len(source), len(target), negative_count]
        sources, targets, negatives = node_embeddings.index_select(0, rows).split(sizes)
        queries = compute_queries(sources, relation_embeddings.index_select(0, relation))
        log_sampling_correction = torch.tensor(NUM_NODES / negative_count).log()
        sampled_logits = (queries @ negatives.T).logsumexp(1) + log_sampling_correction
        negative_logits = torch.logaddexp(sampled_logits, (queries * sources).sum(1))  # the source is one too
        positive_logits = (queries * targets).sum(1)
        optimizer.zero_grad()
        functional.softplus(negative_logits - positive_logits).mean().backward()
        optimizer.step()


@torch.no_grad()
def compute_mrr() -> float:
    """Return the filtered mean reciprocal rank of the test links. Ties get their mean rank."""
    known_links = torch.cat([INPUTS[f"{part}_examples"] for part in ("train", "validation", "test")])
    known_targets = collections.defaultdict(list)
    for source, relation, target in add_inverse_links(known_links).tolist():
        known_targets[source, relation].append(target)
    ranks = []
    for links in add_inverse_links(INPUTS["test_examples"]).split(QUERIES_PER_CHUNK):
        queries = compute_queries(node_embeddings[links[:, 0]], relation_embeddings[links[:, 1]])
        scores = queries @ node_embeddings.T
        target_scores = scores.gather(1, links[:, 2:])
        for row, (source, relation, _) in zip(scores, links.tolist(), strict=True):
            row[known_targets[source, relation]] = -torch.inf
        ranks.append(1 + (scores > target_scores).sum(1) + (scores == target_scores).sum(1) / 2)
    return (1 / torch.cat(ranks)).mean().item()


if __name__ == "__main__":
    initial_mrr = compute_mrr()
    ranking = [measure_seconds(compute_mrr)]
    epoch = measure_rounds(train_epoch)
    print_results(initial_score=initial_mrr, ranking=ranking, epoch=epoch)
