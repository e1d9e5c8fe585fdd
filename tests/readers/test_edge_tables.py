"""The layout, node types, times and splits of edge tables."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from tests.readers.helpers import (
    get_contents,
    get_edge_set,
    get_node_types,
    get_raw_numbers,
    make_ring,
    make_workbook,
)
from tfmarkov import InputError, load
from tfmarkov.data.link_splitter import split_links

PAIRS = [(index, (index + step) % 20) for index in range(20) for step in (1, 3)]
ROWS = "".join(f"{source},{target}\n" for source, target in PAIRS)
EDGES = pd.DataFrame(PAIRS, columns=["source", "target"])
RECIPES = "".join(f"{cook},{(cook * 3 + step) % 10 + 1}{{0}}\n" for cook in range(1, 21) for step in (0, 1))


@pytest.mark.parametrize(
    "text",
    [
        "source,target\n" + ROWS.replace("5,6\n", "source,target\n5,6\n"),
        "person,friend\n" + ROWS.replace("5,6\n", "person,friend\n5,6\n"),
        "source,target\n" + ROWS + "(40 rows)\n",
        "source,target\n" + ROWS + "\nTotal,40\nGenerated on,2024-01-31\n",
        "```csv\nsource,target\n" + ROWS + "```\n",
        "20,40\n" + ROWS,
        "20 40\n" + ROWS,
        "20,20,40\n" + ROWS,
        "40\n" + ROWS,
        ROWS.replace(",", "\t").replace("0\t1\n", "0  1\n", 1),
        ROWS.replace(",", ";").replace("0;1\n", "0,1\n", 1),
    ],
)
def test_rows_that_are_not_edges_are_skipped_and_no_edge_is_lost(write_file, text):
    assert get_contents(load(write_file("e.txt", text))) == get_contents(load(EDGES))


def test_first_row_whose_ids_recur_late_is_an_edge(write_file):
    names = ["".join(chr(97 + int(digit)) for digit in str(number)) for number in range(100, 400)]
    text = "".join(f"{name},{names[(index + 1) % 300]}x\n" for index, name in enumerate(names)) + "zed,baa\n"
    assert len(load(write_file("e.csv", text)).edges) == 301


def test_first_row_that_could_be_counts_or_an_edge_is_refused(write_file):
    path = write_file("e.txt", "5 4\n1 2\n2 3\n3 4\n4 5\n")
    with pytest.raises(InputError, match="an edge or the numbers of nodes and edges"):
        load(path)
    assert load(path, header=False, directed=True).edges.shape == (5, 2)


@pytest.mark.parametrize("write_edges", [nx.write_edgelist, nx.write_weighted_edgelist])
def test_networkx_edge_lists_keep_their_weights(tmp_path, write_edges):
    club = nx.karate_club_graph()
    write_edges(club, tmp_path / "club.edgelist")
    np.testing.assert_array_equal(
        load(tmp_path / "club.edgelist").adjacency().toarray(), nx.to_numpy_array(club)
    )


def test_workbook_sheets_are_selected_by_name(write_file):
    sheets = {
        "Nodes": [["id", "size"], [1, 2.763], [2, 4]],
        "Edges": [["Friends"], [], ["from", "to"], [1, 2]],
    }
    path = write_file("book.xlsx", make_workbook(sheets))
    graph = load(path, features=path)
    assert get_edge_set(graph) == {("1", "2", None)}
    assert get_raw_numbers(graph, "size") == pytest.approx([2.763, 4])


def test_encoding_option_selects_a_legacy_encoding(write_file):
    path = write_file("e.csv", "Київ,Львів".encode("cp1251"))
    assert load(path, encoding="cp1251", header=False).ids.tolist() == ["Київ", "Львів"]


def test_oversized_cell_raises_input_error(write_file):
    with pytest.raises(InputError, match="limit of 16,777,216 characters in a cell"):
        load(write_file("e.csv", "source,target\na," + "x" * 20_000_000 + "\n"))


@pytest.mark.parametrize(
    ("header", "suffix", "types"),
    [
        ("cookId,dishId", "", ("cook", "dish")),
        (":START_ID(Cook),:END_ID(Dish),:TYPE", ",MAKES", ("Cook", "Dish")),
    ],
)
def test_separately_numbered_ids_are_different_nodes(write_file, header, suffix, types):
    path = write_file("e.csv", f"{header}\n{RECIPES.format(suffix)}")
    labels = pd.DataFrame({"id": range(1, 21), "label": ["a", "b"] * 10})
    graph = load(path, labels=labels, features=pd.DataFrame({"dish_id": [1, 2], "price": [5, 7]}))
    assert graph.node_type_names == types
    assert np.bincount(graph.node_types).tolist() == [20, 10]
    assert set(graph.node_types[graph.labeled_nodes]) == {0}
    assert get_raw_numbers(graph, f"{types[1]}:price")[graph.get_node_indices([f"{types[1]}:2"])] == [7]
    later = load(write_file("later.csv", f"{header}\n1,1{suffix}\n"), like=load(path))
    assert later.ids.tolist() == [f"{types[0]}:1", f"{types[1]}:1"]


@pytest.mark.parametrize(
    "header", ["employee_id,manager_id", "user_id,other_user_id", "source,target", "a,b"]
)
def test_role_names_denote_one_node_type(write_file, header):
    assert load(write_file("e.csv", f"{header}\n{RECIPES.format('')}")).num_nodes == 20


def test_ambiguous_node_types_need_an_option():
    edges = EDGES.set_axis(["cookId", "dishId"], axis=1)
    with pytest.raises(InputError, match="--source-type"):
        load(edges)
    assert load(edges, source_type="cook", target_type="dish").num_nodes == 40
    assert load(edges, source_type="cook", target_type="cook").num_nodes == 20


def test_disjoint_endpoint_columns_are_node_types():
    visits = pd.DataFrame({"guest": [f"g{index}" for index in range(12)], "inn": ["i0", "i1"] * 6})
    graph = load(visits, features={"g99": 1, "g0": 2}, labels={f"g{index}": index % 2 for index in range(12)})
    assert get_node_types(graph) == {name: "guest" if name[0] == "g" else "inn" for name in graph.ids}
    assert load(EDGES).node_types is None


def test_gremlin_columns_give_typed_directed_edges(write_file):
    graph = load(write_file("e.csv", "~id,~from,~to,~label,weight:Double\ne1,b,a,knows,0.5\ne2,a,c,made,2\n"))
    assert get_edge_set(graph) == {("b", "a", "knows"), ("a", "c", "made")}
    assert graph.weights.tolist() == [0.5, 2]


def test_relation_spellings_are_merged():
    assert load(EDGES.assign(type=["knows"] * 20 + ["Knows"] + ["likes"] * 19)).relations == (
        "knows",
        "likes",
    )


@pytest.mark.parametrize("column", [{"relation": "buys"}, {"Type": "Directed"}])
def test_constant_type_column_does_not_make_messages_one_way(column):
    assert (load(EDGES.assign(**column)).adjacency() != load(EDGES).adjacency()).nnz == 0
    assert load(EDGES.assign(**column), directed=True).directed


DAYS = pd.date_range("2024-01-01", periods=40)


@pytest.mark.parametrize(
    "column",
    [
        {"date": DAYS},
        {"ordered": DAYS.strftime("%d/%m/%Y")},
        {"timestamp": DAYS.as_unit("s").astype(int)},
        {"created_at": DAYS.as_unit("ms").astype(int)},
        {"date": DAYS.strftime("%Y%m%d")},
    ],
)
def test_latest_links_are_tested(column):
    graph = load(EDGES.assign(**column))
    assert sorted(graph.edge_times) == list(DAYS.to_numpy())
    assert {frozenset(link) for link in split_links(graph).links.test[:, ::2].tolist()} == set(
        map(frozenset, PAIRS[-4:])
    )


def test_travel_time_is_not_an_edge_time():
    assert load(EDGES.assign(time=np.arange(40) * 2.5)).edge_times is None


def test_repeated_edges_merge_at_their_first_time():
    edges = pd.DataFrame({"source": [1, 1], "target": [2, 2], "weight": [1, 2], "date": DAYS[[5, 2]]})
    graph = load(edges)
    assert graph.weights.tolist() == [3]
    assert graph.edge_times == DAYS[2].to_datetime64()


@pytest.mark.parametrize("name", ["split", "set"])
def test_split_column_holds_out_the_marked_links(name):
    graph = load(EDGES.assign(**{name: ["train"] * 34 + ["valid"] * 2 + ["test"] * 4}), directed=True)
    assert sorted(map(tuple, graph.links.test[:, ::2].tolist())) == sorted(PAIRS[36:])
    assert sorted(map(tuple, graph.links.validation[:, ::2].tolist())) == sorted(PAIRS[34:36])
    assert len(graph.edges) == 34


def test_link_split_without_validation_takes_it_from_training():
    graph = load(EDGES.assign(split=["train"] * 36 + ["test"] * 4))
    assert [len(part) for part in graph.links.get_parts()] == [34, 2, 4]


@pytest.mark.parametrize(
    "options",
    [
        {"split_column": "split"},
        {"label_column": "label"},
        {"id_column": "id"},
        {"multi_label": True},
        {"literal_features": False},
        {"skip_bad_lines": True},
        {"header": False},
        {"encoding": "cp1251"},
        {"time_column": "day"},
        {"categorical": "day"},
    ],
)
def test_option_without_effect_raises_input_error(options):
    ((name, value),) = options.items()
    with pytest.raises(InputError, match=f"{name}|'{value}'"):
        load(make_ring(5), **options)
