"""Evaluation of link scores: filtered ranks among all nodes, or ROC AUC against sampled negative links.

Training links, validation links and the evaluated links never count as negatives. Other test links are not
consulted, so that they cannot affect a validation score. Links that are too late to be in any part do not
count as negatives either, and for validation links only those before the first test link are consulted.
"""

from typing import Protocol

import numpy as np
import scipy.sparse as sp

from tfmarkov.data import Graph
from tfmarkov.data.links import add_inverse_links, find_later_links
from tfmarkov.data.node_groups import NodeGroups
from tfmarkov.metrics import METRICS

MAX_SCORES_PER_CHUNK = 2**23
MIN_QUERIES_PER_CHUNK = 16
MAX_SAMPLING_ROUNDS = 100  # a relation that joins nearly all node pairs gets fewer negative links


class LinkScorer(Protocol):
    """A model or baseline that scores links."""

    def score_queries(self, nodes: np.ndarray, relations: np.ndarray) -> np.ndarray:
        """Return new scores of shape `(num_queries, num_nodes)` for each `(node, relation)` query."""

    def score_links(self, links: np.ndarray) -> np.ndarray:
        """Return a score for each of `(n, 3)` links."""


class RankingEvaluator:
    """Ranks the target and the source of each of `links` among all nodes of `graph`."""

    metric_names = ("mrr", "hits_at_1", "hits_at_3", "hits_at_10")

    def __init__(self, graph: Graph, links: np.ndarray) -> None:
        self.num_nodes = graph.num_nodes
        self.queries = add_inverse_links(graph, links)
        known = add_inverse_links(graph, _get_filtered_links(graph, links))
        query_keys = self.queries[:, 1] * graph.num_nodes + self.queries[:, 0]
        known_keys = known[:, 1] * graph.num_nodes + known[:, 0]
        relevant = np.flatnonzero(np.isin(known_keys, query_keys))
        order = relevant[np.argsort(known_keys[relevant])]
        # The known targets of query i are `known_targets[starts[i] : ends[i]]`.
        self.known_targets = known[order, 2]
        self.starts = np.searchsorted(known_keys[order], query_keys, "left")
        self.ends = np.searchsorted(known_keys[order], query_keys, "right")

    def compute_metrics(self, scorer: LinkScorer) -> dict[str, float]:
        """Return MRR and Hits@k."""
        ranks = self.compute_ranks(scorer)
        return {name: METRICS[name].compute_score(self.queries[:, 2], ranks) for name in self.metric_names}

    def compute_ranks(self, scorer: LinkScorer) -> np.ndarray:
        """Return the filtered rank of each link's target, then of each source. Ties get their mean rank."""
        ranks = np.empty(len(self.queries))
        chunk_size = max(MAX_SCORES_PER_CHUNK // self.num_nodes, MIN_QUERIES_PER_CHUNK)
        for start in range(0, len(ranks), chunk_size):
            nodes, relations, targets = self.queries[start : start + chunk_size].T
            chunk_scores = scorer.score_queries(nodes, relations)
            for index, (scores, target) in enumerate(zip(chunk_scores, targets, strict=True), start):
                target_score = scores[target]
                scores[self.known_targets[self.starts[index] : self.ends[index]]] = -np.inf
                # Counting the lower scores makes a NaN target rank last.
                not_lower_count = len(scores) - np.count_nonzero(scores < target_score)
                ranks[index] = 1 + not_lower_count - np.count_nonzero(scores == target_score) / 2
        return ranks


class NegativeSamplingEvaluator:
    """Compares each of `links` with one random unlinked pair of nodes from the same two `NodeGroups`."""

    metric_names = ("roc_auc", "average_precision")

    def __init__(self, graph: Graph, links: np.ndarray) -> None:
        self.negative_links = sample_negative_links(graph, links)
        self.links = np.concatenate([links, self.negative_links])
        self.is_positive = np.arange(len(self.links)) < len(links)

    def compute_metrics(self, scorer: LinkScorer) -> dict[str, float]:
        """Return ROC AUC and average precision."""
        scores = scorer.score_links(self.links)[:, None]
        return {
            name: METRICS[name].compute_score(self.is_positive[:, None], scores) for name in self.metric_names
        }


EVALUATORS: dict[str, type[RankingEvaluator | NegativeSamplingEvaluator]] = {
    "mrr": RankingEvaluator,
    "roc_auc": NegativeSamplingEvaluator,
}


class DegreeScorer:
    """The baseline that scores a target by its degree in the query's relation, among the training links."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        _, relations, targets = add_inverse_links(graph, graph.split.train).T
        shape = (2 * graph.num_relations, graph.num_nodes)
        self.degrees = sp.csr_array((np.ones(len(targets), np.float32), (relations, targets)), shape)

    def score_queries(self, nodes: np.ndarray, relations: np.ndarray) -> np.ndarray:
        """Return each node's degree in each of `relations`."""
        return self.degrees[relations].toarray()

    def score_links(self, links: np.ndarray) -> np.ndarray:
        """Return the product of the smoothed degrees of both endpoints."""
        _, relations, targets = add_inverse_links(self.graph, links).T
        return (1 + self.degrees[relations, targets]).reshape(2, -1).prod(axis=0)


def sample_negative_links(graph: Graph, links: np.ndarray) -> np.ndarray:
    """Return for each link a random pair of distinct nodes that its relation could join but does not."""
    rng = np.random.default_rng(0)
    groups = NodeGroups(graph)
    known_keys = np.sort(graph.compute_link_keys(_get_filtered_links(graph, links)))
    accepted = []
    pending = links.copy()
    for _ in range(MAX_SAMPLING_ROUNDS):
        pending[:, ::2] = groups.sample_peers(pending[:, ::2], rng)
        keys = graph.compute_link_keys(pending)
        is_known = known_keys.take(np.searchsorted(known_keys, keys), mode="clip") == keys
        is_rejected = is_known | (pending[:, 0] == pending[:, 2])
        accepted.append(pending[~is_rejected])
        pending = pending[is_rejected]
        if not len(pending):
            break
    return np.concatenate(accepted)


def _get_filtered_links(graph: Graph, links: np.ndarray) -> np.ndarray:
    split = graph.split
    has_test_links = np.isin(graph.compute_link_keys(links), graph.compute_link_keys(split.test)).any()
    later_links = find_later_links(graph, before_test=not has_test_links)
    return np.concatenate([split.train, split.validation, later_links, links])
