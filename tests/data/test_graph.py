"""Construction, validation and storage of a `Graph`."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp

from tests.helpers import make_community_graph, make_regression_graph
from tfmarkov import Graph, InputError, Split
from tfmarkov.data import compute_fingerprint
from tfmarkov.data.serialization import load_graph, save_graph


def copy_through_files(graph, directory):
    save_graph(graph, directory)
    return load_graph(directory)


def copy_through_pickle(graph, directory):
    return pickle.loads(pickle.dumps(graph))


parametrize_copies = pytest.mark.parametrize("copy_graph", [copy_through_files, copy_through_pickle])


def test_repeated_edges_add_their_weights_and_both_directions_are_one_edge():
    graph = Graph([[0, 1], [0, 1], [1, 0], [2, 2]], weights=[1, 2, 2.5, 4])
    np.testing.assert_array_equal(graph.adjacency().toarray(), [[0, 3, 0], [3, 0, 0], [0, 0, 4]])


def test_adjacency_rows_are_targets():
    np.testing.assert_array_equal(Graph([[0, 1]], directed=True).adjacency().toarray(), [[0, 0], [1, 0]])


def test_edges_with_different_times_are_not_merged():
    graph = Graph([[0, 1]] * 3, edge_times=["2024-02-01", "2024-01-01", "2024-02-01"])
    np.testing.assert_array_equal(graph.edge_times, np.array(["2024-01-01", "2024-02-01"], "datetime64"))


@pytest.mark.parametrize("weights", [None, [1, 2, 3]])
@pytest.mark.parametrize("directed", [False, True])
def test_edge_times_do_not_change_the_adjacency(weights, directed):
    edges = [[0, 1], [0, 1], [1, 2]]
    timed = Graph(edges, weights=weights, directed=directed, edge_times=["2021", "2022", "2023"])
    expected = Graph(edges, weights=weights, directed=directed).adjacency().toarray()
    np.testing.assert_allclose(timed.adjacency().toarray(), expected)


def test_arguments_are_copied():
    features = np.ones((2, 1), np.float32)
    graph = Graph([[0, 1]], features=features)
    features[0] = 5
    assert graph.features[0] == 1


def test_arrays_are_read_only():
    with pytest.raises(ValueError, match="read-only"):
        Graph([[0, 1]]).edges[0] = 0


def test_fields_cannot_be_assigned():
    with pytest.raises(AttributeError):
        Graph([[0, 1]]).directed = True


@parametrize_copies
def test_stored_graph_has_equal_fields(copy_graph, tmp_path):
    graph = make_community_graph(num_relations=2)
    num_edges = len(graph.edges)
    graph = graph.replace(
        features=sp.csr_array(graph.features),
        weights=np.arange(num_edges),
        edge_times=np.datetime64("2024-01-01") + np.arange(num_edges),
        node_times=np.append(np.datetime64("2020-01-01") + np.arange(89), np.datetime64("NaT", "D")),
        node_types=np.arange(90) % 2,
        node_type_names=("guest", "inn"),
        source={"a": 1},
    )
    copy = copy_graph(graph, tmp_path)
    for name in (
        "edges",
        "edge_types",
        "weights",
        "labels",
        "ids",
        "relations",
        "classes",
        "directed",
        "test",
    ):
        np.testing.assert_array_equal(getattr(copy, name), getattr(graph, name), err_msg=name)
    for name in ("edge_times", "node_times", "node_types", "node_type_names"):
        np.testing.assert_array_equal(getattr(copy, name), getattr(graph, name), err_msg=name)
    assert (copy.features != graph.features).nnz == 0
    assert copy.source == {"a": 1}


@parametrize_copies
def test_stored_integer_targets_remain_numbers(copy_graph, tmp_path):
    copy = copy_graph(Graph([[0, 1]], labels=[-1, 2, np.nan], numeric_labels=True), tmp_path)
    np.testing.assert_array_equal(copy.labels, [-1, 2, np.nan])
    assert copy.numeric_labels


def test_fingerprint_distinguishes_targets_that_are_equal_in_float32():
    first, second = (make_regression_graph(offset=1e9, noise=noise) for noise in (0.1, 0.2))
    assert compute_fingerprint(first) != compute_fingerprint(second)


@pytest.mark.parametrize(
    ("labels", "is_numeric"),
    [
        pytest.param([0.5, 1.5, np.nan], True, id="fractions"),
        pytest.param(np.arange(100) * 7, True, id="many distinct integers"),
        pytest.param(np.arange(100), True, id="one node per integer"),
        pytest.param([0.0, 1.0, np.nan], False, id="integer-valued floats"),
        pytest.param([0, 4, -1], False, id="few integers"),
        pytest.param([True, False], False, id="booleans"),
        pytest.param(np.arange(2000) % 40, False, id="many class codes"),
    ],
)
def test_label_type_is_inferred(labels, is_numeric):
    assert Graph([[0, 1]], labels=labels).numeric_labels is is_numeric


def test_replacing_classes_with_numbers_infers_numeric_labels():
    assert make_community_graph().replace(labels=np.linspace(0, 1, 90), classes=()).numeric_labels


def test_replacing_numbers_with_named_classes_gives_class_labels():
    graph = make_regression_graph().replace(labels=np.arange(90) % 2, classes=("no", "yes"))
    assert not graph.numeric_labels


def test_replacing_numbers_with_integers_keeps_numeric_labels():
    assert make_regression_graph().replace(labels=np.arange(90) % 2).numeric_labels


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"num_nodes": 1}, "out of range"),
        ({"features": [[0], [np.nan]]}, "node '1' is NaN"),
        ({"features": sp.csr_array([[np.inf], [0]])}, "node '0' is NaN"),
        ({"features": [0, 1]}, "one row per node"),
        ({"weights": [-1]}, "not negative"),
        ({"weights": [1, 2]}, "one entry per edge"),
        ({"ids": ["a", "a"]}, "same id"),
        ({"labels": ["a", "b"]}, "class indices"),
        ({"labels": [0, 2], "classes": "ab"}, "out of range"),
        ({"labels": [0, 1], "splits": [Split([0], test=[0])]}, "twice"),
        ({"labels": [0, -1], "splits": [Split([1])]}, "no label"),
        ({"labels": [0.5, np.inf]}, "must be finite"),
        ({"labels": [0.5, np.nan], "splits": [Split([1])]}, "no label"),
        ({"node_types": [0]}, "one entry per node"),
        ({"node_type_names": ["guest"]}, "`node_types` is missing"),
        ({"edge_times": ["yesterday"]}, "`edge_times` cannot be converted"),
        ({"links": Split((), test=[[1, 0]])}, "also in `edges`"),
    ],
)
def test_invalid_arguments_raise_input_error(arguments, message):
    with pytest.raises(InputError, match=message):
        Graph([[0, 1]], **arguments)
