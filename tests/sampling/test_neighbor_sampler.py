"""`NeighborSampler`, compared with the full graph."""

import numpy as np
import pytest

from tests.dense_references import normalize_for_convolution, normalize_symmetric
from tests.helpers import make_community_graph
from tfmarkov import Graph, NodeClassifier
from tfmarkov.sampling.base import FullGraphSampler
from tfmarkov.sampling.config import NeighborSamplingConfig
from tfmarkov.sampling.graph_tensors import convert_arrays
from tfmarkov.sampling.neighbor_sampler import NeighborSampler
from tfmarkov.sampling.pipeline import ExampleArrays, make_batch_schedule

PLAIN = make_community_graph(300)
WEIGHTED = PLAIN.replace(weights=np.random.default_rng(0).uniform(0.5, 2, len(PLAIN.edges)))
TYPED = make_community_graph(300, num_relations=3, num_features=0)
SEEDS = np.array([7, 3, 7, 250])
UNLIMITED = 1000


def sample_subgraph(graph, fanout, max_hops, seeds=SEEDS, **options):
    config = NeighborSamplingConfig(fanout, max_hops, is_relational=bool(graph.relations), **options)
    return NeighborSampler(graph, config).sample_subgraph(seeds, np.random.default_rng(0))


def to_dense(graph, subgraph=None):
    """Return the `(R, N, N)` adjacency of `subgraph` in the node order of `graph`, or that of `graph`."""
    edges = graph.get_directed_edges() if subgraph is None else subgraph.edges
    nodes = np.arange(graph.num_nodes) if subgraph is None else subgraph.training_graph_index
    adjacency = np.zeros((graph.num_relations, graph.num_nodes, graph.num_nodes))
    np.add.at(adjacency, (edges.relation, nodes[edges.target], nodes[edges.source]), edges.weight)
    return adjacency


def test_importance_weights_preserve_the_in_degree_of_each_node():
    subgraph = sample_subgraph(PLAIN, fanout=2, max_hops=2)
    nodes = subgraph.training_graph_index
    np.testing.assert_allclose(
        to_dense(PLAIN, subgraph)[0, nodes].sum(axis=1), to_dense(PLAIN)[0, nodes].sum(axis=1), rtol=1e-6
    )


def test_mean_of_sampled_adjacencies_is_the_full_adjacency():
    sampler = NeighborSampler(WEIGHTED, NeighborSamplingConfig(3, 1, is_relational=False))
    rng = np.random.default_rng(0)
    samples = [to_dense(WEIGHTED, sampler.sample_subgraph(SEEDS, rng))[0, SEEDS] for _ in range(1000)]
    np.testing.assert_allclose(np.mean(samples, axis=0), to_dense(WEIGHTED)[0, SEEDS], rtol=0.25)


@pytest.mark.parametrize("graph", [PLAIN, WEIGHTED, WEIGHTED.replace(directed=True)])
def test_boundary_self_loops_preserve_gcn_normalization(graph):
    subgraph = sample_subgraph(graph, UNLIMITED, max_hops=1)
    np.testing.assert_allclose(
        normalize_symmetric(to_dense(graph, subgraph)[0])[SEEDS],
        normalize_symmetric(to_dense(graph)[0])[SEEDS],
        rtol=1e-5,
    )


def test_unlimited_relational_sample_preserves_rgcn_normalization():
    subgraph = sample_subgraph(TYPED, UNLIMITED, max_hops=1)
    np.testing.assert_allclose(
        normalize_for_convolution(to_dense(TYPED, subgraph))[:, SEEDS],
        normalize_for_convolution(to_dense(TYPED))[:, SEEDS],
    )


@pytest.mark.parametrize("graph", [PLAIN, WEIGHTED, TYPED])
@pytest.mark.parametrize("degree_inputs", [False, True])
def test_unlimited_sample_gives_the_predictions_of_the_full_graph_sampler(graph, degree_inputs):
    predictions = []
    for fanout in (UNLIMITED, 0):
        model = NodeClassifier(graph, markov="none", fanout=fanout, degree_inputs=degree_inputs, seed=0)
        batch = model.head.make_mini_batch(SEEDS, SEEDS, np.random.default_rng(0))
        assert (batch.subgraph is None) == (fanout == 0)
        predictions.append(model(convert_arrays(batch)))
    np.testing.assert_allclose(*predictions, atol=1e-5)


def test_full_graph_sampler_returns_no_subgraph():
    assert FullGraphSampler().sample_subgraph(SEEDS, np.random.default_rng(0)) is None


def test_fanout_limits_the_neighbors_of_each_node():
    adjacency = to_dense(PLAIN, sample_subgraph(PLAIN, fanout=3, max_hops=2))[0]
    assert np.count_nonzero(adjacency, axis=1).max() == 3


def test_fanout_applies_to_each_relation_and_direction():
    leaves = np.arange(1, 41)
    edges = np.stack([leaves, np.zeros(40, int)], axis=1)
    edges[20:] = edges[20:, ::-1]
    star = Graph(edges, edge_types=leaves % 2)
    adjacency = to_dense(star, sample_subgraph(star, fanout=3, max_hops=1, seeds=np.array([0])))
    assert adjacency[:, 0].sum(axis=1).tolist() == [3, 3]
    assert adjacency[:, :, 0].sum(axis=1).tolist() == [3, 3]


@pytest.mark.parametrize(("damping_factor", "num_hops"), [(None, 20), (0.5, 6), (0.0, 2)])
def test_expansion_stops_where_pagerank_mass_is_small(damping_factor, num_hops):
    path = Graph(np.stack([np.arange(1, 50), np.arange(49)], axis=1), directed=True)
    subgraph = sample_subgraph(path, 1, 20, np.array([0]), damping_factor=damping_factor)
    assert subgraph.training_graph_index.tolist() == list(range(num_hops + 1))


def test_isolated_seed_is_in_its_subgraph():
    subgraph = sample_subgraph(Graph([[0, 1]], num_nodes=3), 2, 2, np.array([2]))
    assert subgraph.training_graph_index.tolist() == [2]


def test_subgraph_has_the_features_of_its_nodes():
    subgraph = sample_subgraph(PLAIN, fanout=2, max_hops=2)
    np.testing.assert_array_equal(subgraph.features, PLAIN.features[subgraph.training_graph_index])


def test_each_pass_of_the_batch_schedule_is_a_new_permutation():
    get_batch = make_batch_schedule(ExampleArrays(np.arange(10), np.arange(10)), 3, seed=0, shuffle=True)
    first, second = (np.concatenate([get_batch(start + step).x for step in range(3)]) for start in (0, 3))
    assert sorted(first) == list(range(10))
    assert sorted(second) == list(range(10))
    assert first.tolist() != second.tolist()
