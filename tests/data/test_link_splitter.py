"""The selection of held-out links."""

import numpy as np
import pytest

from tests.helpers import make_community_graph
from tfmarkov import Graph, InputError
from tfmarkov.data.link_splitter import split_links
from tfmarkov.data.links import compute_pair_keys, merge_held_out_links

GRAPH = make_community_graph()
FIRST_DAY = np.datetime64("2024-01-01")


def make_random_tree(num_nodes=300):
    children = np.arange(1, num_nodes)
    return Graph(np.stack([children, np.random.default_rng(0).integers(children)], axis=1))


def count_degrees(graph):
    return np.bincount(graph.edges.ravel(), minlength=graph.num_nodes)


def test_link_and_its_inverse_are_in_one_part():
    pairs = GRAPH.edges
    graph = split_links(
        Graph(np.concatenate([pairs, pairs[:, ::-1]]), edge_types=np.repeat([0, 1], len(pairs)))
    )
    parts = [set(compute_pair_keys(part, 90)) for part in graph.links.get_parts()]
    assert sum(map(len, parts)) == len(pairs)
    assert len(set.union(*parts)) == len(pairs)
    assert [len(part) / len(pairs) for part in parts] == pytest.approx([0.85, 0.05, 0.1], abs=0.01)


def test_later_graph_keeps_the_part_of_each_pair():
    old = split_links(GRAPH)
    new = split_links(
        GRAPH.replace(edges=np.concatenate([GRAPH.edges, make_community_graph(seed=1).edges])), old
    )
    assert set(new.compute_link_keys(old.links.test)) < set(new.compute_link_keys(new.links.test))
    assert set(new.compute_link_keys(old.links.train)) < set(new.compute_link_keys(new.links.train))


def test_too_few_links_raise_input_error():
    with pytest.raises(InputError, match="too few"):
        split_links(Graph([[0, 1], [1, 2]]))


def test_every_node_keeps_a_training_link():
    assert count_degrees(split_links(make_random_tree())).min() == 1


@pytest.mark.parametrize("time", [FIRST_DAY, np.datetime64("NaT", "D")])
def test_constant_edge_times_give_the_random_split(time):
    tree = make_random_tree()
    graph = split_links(tree.replace(edge_times=np.full(len(tree.edges), time)))
    np.testing.assert_array_equal(graph.links.test, split_links(tree).links.test)


def test_latest_links_are_tested():
    days = np.random.default_rng(0).permutation(len(GRAPH.edges))
    days[GRAPH.edges[:, 0] == GRAPH.edges[:, 1]] = -1  # self-loops are never held out
    graph = split_links(GRAPH.replace(edge_times=FIRST_DAY + days))
    day_by_key = dict(zip(GRAPH.compute_link_keys(GRAPH.get_triples()), days, strict=True))
    train, validation, test = (
        [day_by_key[key] for key in graph.compute_link_keys(part)] for part in graph.links.get_parts()
    )
    assert max(train) < min(validation)
    assert max(validation) < min(test)


def test_repeat_of_an_early_link_is_not_tested():
    edges = np.concatenate([GRAPH.edges, GRAPH.edges[:20]])
    graph = split_links(Graph(edges, edge_times=FIRST_DAY + np.arange(len(edges))))
    repeated_keys = graph.compute_link_keys(GRAPH.get_triples()[:20])
    assert not np.isin(graph.compute_link_keys(graph.links.test), repeated_keys).any()


def test_note_counts_the_latest_links_whose_node_has_no_training_link():
    tree = make_random_tree()  # each link adds a new node
    graph = split_links(tree.replace(edge_times=FIRST_DAY + tree.edges.max(axis=1)))
    assert "45 of the 45 held-out links" in " ".join(graph.source["notes"])


def test_merging_held_out_links_restores_the_weighted_graph():
    graph = GRAPH.replace(weights=np.linspace(1, 3, len(GRAPH.edges)))
    merged = merge_held_out_links(split_links(graph))
    np.testing.assert_array_equal(merged.adjacency().toarray(), graph.adjacency().toarray())
