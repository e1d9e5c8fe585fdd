"""Link metrics, compared with brute force, and the negative links that they use."""

import numpy as np
import pytest
from sklearn import metrics

from tests.helpers import make_community_graph
from tfmarkov import Graph
from tfmarkov.data.link_splitter import split_links
from tfmarkov.data.links import get_known_links
from tfmarkov.tasks.link_evaluation import NegativeSamplingEvaluator, RankingEvaluator, sample_negative_links


class TableScorer:
    """Reads scores from an array that is indexed by directed relation, node and target."""

    def __init__(self, scores):
        self.scores = scores

    def score_queries(self, nodes, relations):
        return self.scores[relations, nodes].astype(float)

    def score_links(self, links):
        return self.scores[links[:, 1], links[:, 0], links[:, 2]]


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("num_distinct_scores", [3, 10**6])
def test_ranks_equal_brute_force(directed, num_distinct_scores):
    graph = split_links(make_community_graph(30, num_relations=2).replace(directed=directed))
    scores = np.random.default_rng(0).integers(num_distinct_scores, size=(4, 30, 30))
    known = set(map(tuple, get_known_links(graph).tolist()))
    if not directed:
        known |= {link[::-1] for link in known}

    def compute_rank(row, target, candidate_links):
        negatives = row[[link not in known for link in candidate_links]]
        return 1 + np.sum(negatives > row[target]) + np.sum(negatives == row[target]) / 2

    links = graph.links.test.tolist()
    expected = [compute_rank(scores[r, s], t, [(s, r, node) for node in range(30)]) for s, r, t in links]
    expected += [
        compute_rank(scores[r + 2 * directed, t], s, [(node, r, t) for node in range(30)])
        for s, r, t in links
    ]
    evaluator = RankingEvaluator(graph, graph.links.test)
    assert evaluator.compute_ranks(TableScorer(scores)).tolist() == expected
    assert evaluator.compute_metrics(TableScorer(scores))["hits_at_10"] == np.mean(np.array(expected) <= 10)


@pytest.mark.parametrize("score", [0.0, np.nan])
def test_constant_scores_rank_no_better_than_chance(score):
    graph = split_links(make_community_graph(num_relations=2))
    scorer = TableScorer(np.full((4, 90, 90), score))
    assert RankingEvaluator(graph, graph.links.test).compute_metrics(scorer)["mrr"] < 2.2 / 90


def test_roc_auc_and_average_precision_equal_scikit_learn():
    graph = split_links(make_community_graph())
    evaluator = NegativeSamplingEvaluator(graph, graph.links.test)
    scorer = TableScorer(np.random.default_rng(0).integers(5, size=(1, 90, 90)))
    scores = scorer.score_links(np.concatenate([graph.links.test, evaluator.negative_links]))
    targets = np.repeat([1, 0], len(graph.links.test))
    expected = {
        "roc_auc": metrics.roc_auc_score(targets, scores),
        "average_precision": metrics.average_precision_score(targets, scores),
    }
    assert evaluator.compute_metrics(scorer) == pytest.approx(expected)


def test_negative_links_are_not_known_links():
    graph = split_links(make_community_graph())
    negative_keys = graph.compute_link_keys(sample_negative_links(graph, graph.links.test))
    assert not np.isin(negative_keys, graph.compute_link_keys(get_known_links(graph))).any()


@pytest.mark.parametrize("has_node_types", [False, True])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("num_visits", [650, 1600])
def test_negative_links_of_a_bipartite_graph_join_its_two_sides(num_visits, directed, has_node_types):
    rng = np.random.default_rng(0)
    visits = np.stack([np.arange(num_visits) % 400, 400 + rng.integers(40, size=num_visits)], axis=1)
    is_inn = np.arange(440) >= 400
    graph = split_links(Graph(visits, directed=directed, node_types=1 * is_inn if has_node_types else None))
    negative_links = sample_negative_links(graph, graph.links.test)
    assert len(negative_links) == len(graph.links.test)
    assert (is_inn[negative_links[:, ::2]] == [False, True]).all()


def test_negative_links_of_a_tree_are_not_restricted_to_its_bipartition():
    children = np.arange(1, 300)
    graph = split_links(Graph(np.stack([children, children - 1], axis=1)))
    negative_links = sample_negative_links(graph, graph.links.test)
    assert set((negative_links[:, 0] - negative_links[:, 2]) % 2) == {0, 1}
