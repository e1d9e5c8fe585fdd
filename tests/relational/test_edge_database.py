"""The conversion of dated edge tables to a database."""

import numpy as np
import pandas as pd
import pytest

from tfmarkov import Graph, InputError
from tfmarkov.data.database import DatabaseExamples, get_column_kind
from tfmarkov.preprocessing.joining import join_node_data
from tfmarkov.preprocessing.relational.edge_database import MAX_RELATION_TABLES, convert_to_database
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.registry import find_reader

EDGES = pd.DataFrame(
    {
        "source": ["a", "a", "b", "c"],
        "target": ["b", "b", "c", "c"],
        "weight": [1.0, 2.0, 3.0, 4.0],
        "date": ["2024-01-01", "2024-01-05", "2024-01-02", "2024-01-03"],
    }
)
FEATURES = pd.DataFrame(
    {
        "id": ["c", "a", "b", "d"],
        "price": ["$1.50", "$2.25", None, "$4.00"],
        "joined": ["2020-03-01", "2020-01-01", "2020-02-01", None],
        "color": ["red", "blue", "red", None],
        "bio": ["likes long walks", "reads many books", "plays the cello", "bakes sour bread"],
    }
)


def convert_source(source, like=None, **given_options):
    """Return a graph whose `relational.database` is the result, as a later dump's `like` needs it."""
    options = ReadOptions.from_mapping(given_options)
    context = ReadContext(like)
    dataset = find_reader(source).read_dataset(source, options, context)
    join_node_data(dataset, options, given_options, context)
    examples = DatabaseExamples(convert_to_database(dataset, options, context), "nodes", np.zeros(1, int), {})
    return Graph([], num_nodes=1, relational=examples, source=context.to_provenance())


def get_tables(source, like=None, **options):
    return convert_source(source, like, **options).relational.database.tables


def list_rows(tables, name):
    """Return the sorted source id, target id, day of the month and weight of each row."""
    table = tables[name]
    columns = [tables["nodes"].ids[table.foreign_keys[role].rows] for role in ("source", "target")]
    if table.times is not None:
        columns.append(pd.DatetimeIndex(table.times).day)
    if "weight" in table.columns:
        columns.append(table.columns["weight"])
    return sorted(zip(*columns, strict=True))


def get_kinds(table):
    return {name: get_column_kind(column) for name, column in table.columns.items()}


def write_manifest(directory, *entries):
    """Write each `(frame, settings)` of `entries` as an edge table, and return the manifest's path."""
    sections = []
    for index, (frame, settings) in enumerate(entries):
        frame.to_csv(directory / f"table{index}.csv", index=False)
        sections.append(f'[[edges]]\nfile = "table{index}.csv"\n{settings}\n')
    (directory / "graph.toml").write_text("".join(sections))
    return directory / "graph.toml"


def test_repeated_edges_stay_distinct_rows():
    tables = get_tables(pd.concat([EDGES, EDGES[:1]]), directed=True)
    expected = [("a", "b", 1, 1), ("a", "b", 1, 1), ("a", "b", 5, 2), ("b", "c", 2, 3), ("c", "c", 3, 4)]
    assert list_rows(tables, "edges") == expected


def test_undirected_edge_is_the_same_from_both_ends():
    rows = list_rows(get_tables(EDGES), "edges")
    assert len(rows) == 7
    assert rows == sorted((target, source, day, weight) for source, target, day, weight in rows)


def test_undirected_edge_listed_in_both_directions_is_one_edge():
    reverse = EDGES[:3].rename(columns={"source": "target", "target": "source"}).assign(weight=0.5)
    assert list_rows(get_tables(pd.concat([reverse, EDGES])), "edges") == list_rows(
        get_tables(EDGES), "edges"
    )


def test_each_relation_has_a_table():
    tables = get_tables(EDGES.assign(type=["pays", "pays", "nodes", "pays"]))
    assert set(tables) == {"nodes", "pays", "nodes edges"}
    assert list_rows(tables, "nodes edges") == [("b", "c", 2, 3)]


def test_many_relations_share_a_table():
    relations = [f"relation{index}" for index in range(MAX_RELATION_TABLES + 1)]
    tables = get_tables(pd.DataFrame({"source": "a", "target": "b", "type": relations, "date": "2024-01-01"}))
    column = tables["edges"].columns["relation"]
    assert set(tables) == {"nodes", "edges"}
    assert column.names[column.codes].tolist() == relations


def test_undated_row_is_never_visible_and_is_counted():
    graph = convert_source(EDGES.assign(date=[None, *EDGES["date"][1:]]), directed=True)
    table = graph.relational.database.tables["edges"]
    far_future = np.datetime64("9999-01-01", "us").view(np.int64)
    assert table.hide_later_rows(np.arange(4), far_future).tolist() == [-1, 1, 2, 3]
    assert "1 rows of the edges 'edges' have no date" in " ".join(graph.source["notes"])


def test_undated_table_of_a_manifest_is_static(tmp_path):
    undated = EDGES[["source", "target"]][2:]
    dated = 'relation = "pays"\ndirected = false'
    path = write_manifest(
        tmp_path, (EDGES, dated), (undated, 'relation = "knows"'), (undated, 'relation = "pays"')
    )
    tables = get_tables(path)
    assert {name for name, table in tables.items() if table.times is not None} == {"pays"}
    assert list_rows(tables, "pays") == list_rows(get_tables(EDGES), "edges")
    assert list_rows(tables, "knows") == [("b", "c", 1), ("c", "c", 1)]
    assert list_rows(tables, "pays (static)") == [("b", "c", 1), ("c", "c", 1)]


def test_declared_node_type_is_a_category():
    nodes = get_tables(EDGES, source_type="user", target_type="item")["nodes"]
    column = nodes.columns["node type"]
    assert column.names[column.codes].tolist() == [node_id.split(":")[0] for node_id in nodes.ids]


def test_node_columns_are_typed():
    nodes = get_tables(EDGES, features=FEATURES)["nodes"]
    assert nodes.ids.tolist() == ["a", "b", "c", "d"]
    assert get_kinds(nodes) == {"price": "number", "joined": "date", "color": "category", "bio": "text"}
    np.testing.assert_array_equal(nodes.columns["price"], [2.25, np.nan, 1.5, 4])
    expected_dates = np.array(["2020-01-01", "2020-02-01", "2020-03-01", "NaT"], "datetime64[us]")
    np.testing.assert_array_equal(nodes.columns["joined"], expected_dates)
    color = nodes.columns["color"]
    assert np.append(color.names, None)[color.codes].tolist() == ["blue", "red", "red", None]


def test_identifiers_are_left_out_unless_an_option_names_them():
    features = FEATURES[["id"]].assign(**dict.fromkeys(["phone", "zip", "sku"], (101, 205, 309, 412)))
    nodes = get_tables(EDGES, features=features, categorical="zip", keep="sku")["nodes"]
    assert get_kinds(nodes) == {"zip": "category", "sku": "number"}


def test_later_dump_has_the_earlier_tables_and_kinds():
    like = convert_source(EDGES.assign(type=["pays", "pays", "calls", "calls"]), features=FEATURES)
    features = FEATURES.assign(color=[1, 2, 3, 4], bio="none given", height=1.5)
    tables = get_tables(EDGES.assign(type="pays"), like, features=features)
    earlier = like.relational.database.tables
    assert {name: get_kinds(table) for name, table in tables.items()} == {
        name: get_kinds(table) for name, table in earlier.items()
    }
    assert tables["calls"].row_count == 0
    assert list_rows(tables, "pays") == list_rows(get_tables(EDGES, directed=True), "edges")


def test_new_relation_of_a_later_dump_is_noted():
    like = convert_source(EDGES.assign(type=["pays", "pays", "calls", "calls"]))
    graph = convert_source(EDGES.assign(type=["pays", "pays", "calls", "visits"]), like)
    assert "visits" not in graph.relational.database.tables
    assert "The edges visits are not in the earlier data" in " ".join(graph.source["notes"])


@pytest.mark.parametrize("name", ["weight", "price"])
def test_later_dump_without_a_column_raises_input_error(name):
    like = convert_source(EDGES, features=FEATURES)
    edges, features = (frame.drop(columns=name, errors="ignore") for frame in (EDGES, FEATURES))
    with pytest.raises(InputError, match=f"column '{name}'"):
        convert_source(edges, like, features=features)
