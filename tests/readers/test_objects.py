import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp

from tests.readers.helpers import get_contents
from tfmarkov import Graph, InputError, Split, load
from tfmarkov.io import feature_names, to_spektral


@pytest.mark.slow
@pytest.mark.parametrize("types", [{}, {"edge_types": [0, 1, 1], "relations": ["p", "q"]}])
def test_spektral_round_trip_preserves_the_graph(types):
    graph = Graph(
        [[0, 1], [0, 1], [2, 0]],
        weights=[2, 3, 4],
        directed=True,
        features=np.arange(8).reshape(4, 2),
        labels=[0, 1, 1, -1],
        classes=["no", "yes"],
        ids=list("dcba"),
        splits=[Split([0], [1], [2])],
        **types,
    )
    converted = to_spektral(graph)
    assert converted.a[1, 0] == 5
    assert converted.y.tolist() == [[1, 0], [0, 1], [0, 1], [0, 0]]
    assert get_contents(load(converted)) == get_contents(graph)


def test_networkx_attributes_become_labels_and_features():
    club = nx.karate_club_graph()
    nx.set_node_attributes(club, {node: [node, node % 5] for node in club}, "place")
    graph = load(club, label_column="club")
    assert graph.classes == ("Mr. Hi", "Officer")
    assert feature_names(graph) == ["place[0]", "place[1]"]
    assert (graph.adjacency().toarray() == nx.to_numpy_array(club)).all()


def test_a_multigraph_keeps_its_order_and_types():
    graph = load(nx.MultiDiGraph([("z", "a", {"type": "p"}), ("z", "a", {"type": "q"})]), features=[[1], [2]])
    assert graph.ids.tolist() == ["z", "a"]
    assert graph.relations == ("p", "q")
    assert graph.features.tolist() == [[1], [2]]
    assert graph.edges.tolist() == [[0, 1], [0, 1]]


def test_scipy_matrix_is_directed_unless_symmetric(tmp_path):
    matrix = sp.csr_array([[0, 2, 0], [0, 0, 0], [0, 1, 0]])
    sp.save_npz(tmp_path / "a.npz", matrix)
    for graph in (load(matrix), load(tmp_path / "a.npz")):
        assert graph.directed
        assert (graph.adjacency() != matrix).nnz == 0
    assert not load(matrix + matrix.T).directed
    with pytest.raises(InputError, match="must be square"):
        load(matrix[:2])


def test_npz_arrays_are_read_by_name(tmp_path):
    edges = np.array([np.arange(10), np.roll(np.arange(10), 1)])
    np.savez(
        tmp_path / "g.npz", edge_index=edges, x=np.arange(10.0), y=["a", "b"] * 5, ids=list("klmnopqrst")
    )
    graph = load(tmp_path / "g.npz")
    assert (len(graph.edges), graph.classes, graph.ids[0], len(graph.split.train)) == (10, ("a", "b"), "k", 6)
    assert graph.features.ravel().tolist() == list(range(10))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"other": [1]}, "array named 'edges'"),
        ({"edges": [[0, 5]], "x": np.ones((2, 2))}, "out of range"),
        ({"edges": [[0, 1]], "x": [1, np.nan]}, "NaN"),
        ({"edges": [[0, 1]], "ids": np.array(["a", "b"], object)}, "plain arrays"),
    ],
)
def test_invalid_npz_raises_input_error(tmp_path, arrays, message):
    np.savez(tmp_path / "g.npz", **arrays)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "g.npz")
