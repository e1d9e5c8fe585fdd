import json

import numpy as np
import pandas as pd
import pytest

from tests.readers.helpers import get_contents, get_edge_set, get_feature_columns, make_ring
from tfmarkov import InputError, load
from tfmarkov.io import feature_names
from tfmarkov.readers import limits

EDGES = "source,target,weight\n007,7,1.5\n7,NA,2\nNA,José,1250.25\n"
RING = make_ring(30)


def test_ids_are_text(write_file):
    graph = load(write_file("e.csv", EDGES))
    assert graph.ids.tolist() == ["007", "7", "José", "NA"]
    assert not graph.directed
    assert graph.edges.tolist() == [[0, 1], [1, 3], [2, 3]]
    assert graph.weights.tolist() == [1.5, 2, 1250.25]
    assert load(write_file("e.csv", EDGES), directed=True).edges.tolist() == [[0, 1], [1, 3], [3, 2]]
    assert json.loads(json.dumps(dict(graph.source)))["checksums"].keys() == {"e.csv"}


@pytest.mark.parametrize(
    "text",
    [
        EDGES.replace(",", ";").replace(".", ","),
        EDGES.replace(",", "\t"),
        EDGES.replace(",", "  "),
        EDGES.replace(",", ", ").replace("\n", "\r\n"),
        EDGES.replace("\n", "\r"),
        EDGES.encode("cp1252"),
        EDGES.encode("utf-16"),
        EDGES + "Total,,1253.75\n",
        EDGES.replace("\n", ",\n") + ",,,\n\n",
        EDGES.replace("source,target,weight", "From ,TO,Weight"),
        EDGES.replace("1250.25", '"1,250.25"').replace("é", "e\u0301"),
        "\ufeff" + EDGES,
        "Friends,,\nExported,2024-01-31,\n\n" + EDGES,
        "sep=,\n" + EDGES,
        "# a comment\n" + EDGES.partition("\n")[2],
        "weight,note,target,source\n1.5,,7,007\n2,x,NA,7\n1250.25,,José,NA",
        ",source,target,weight\n0,007,7,1.5\n1,7,NA,2\n2,NA,José,1250.25",
    ],
)
def test_csv_dialects_give_the_same_graph(write_file, text):
    assert get_contents(load(write_file("saved.csv", text))) == get_contents(load(write_file("e.csv", EDGES)))


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a\tlikes\tb\nb\tlikes\tc\n", {}, {("a", "b", "likes"), ("b", "c", "likes")}),
        ("a,b,likes\nb,c,hates\n", {}, {("a", "b", "likes"), ("b", "c", "hates")}),
        ("a,type,b\nb,likes,c\n", {}, {("a", "b", "type"), ("b", "c", "likes")}),
        ("person,friend\na,b\n", {}, {("a", "b", None)}),
        ("n1,n2\nn3,n4\n", {}, {("n1", "n2", None), ("n3", "n4", None)}),
        ("a,b\nc,d\n", {"header": False}, {("a", "b", None), ("c", "d", None)}),
        (
            "1 0 2\n",
            {
                "source_column": "3",
                "target_column": "1",
                "type_column": "2",
                "header": False,
                "directed": True,
            },
            {("2", "1", "0")},
        ),
        ("Source,Target,Type\nb,a,Directed\n", {}, {("a", "b", None)}),
        (
            "a,type,b\nb,to,c\nc,to,a\nc,type,b\n",
            {},
            {("a", "b", "type"), ("b", "c", "to"), ("c", "a", "to"), ("c", "b", "type")},
        ),
    ],
)
def test_column_roles_are_detected(write_file, text, options, expected):
    assert get_edge_set(load(write_file("e.txt", text), **options)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (EDGES + "a,b,-1\n", "row 5 has the weight '-1'"),
        (EDGES + "a,b,nan\n", "row 5 has the weight 'nan'"),
        (EDGES + "a,b", "row 5 has 2 cells, not 3"),
        (EDGES + "a,,1\n", "row 5 has no value for 'target'"),
        (EDGES + 'a,"b,1\n', "quotation marks"),
        (EDGES + "Total,Shell,3\n", "row of totals"),
        ('source,target,weight\na,b,"1,250"\n', "'1,250' can be read in two ways"),
        ("source,target\n1,2.0\n2,3.0\n", r"the id '2\.0' looks like a number"),
        ("source,target\n1,1.45647E+14\n", "looks like a number that was rewritten"),
        ("source,target\n(id),(id)\n1,2\n2,3\n", "row of units"),
        ("1,0,2\n2,1,0\n", "--source-column"),
        ("Exported,today\n\nperson,friend\na,b\nb,c\n", "could be row 1 or row 3"),
        ("source,target\n", "no rows of data"),
        (EDGES.encode() + b"\x81\x8d,a,1\n", "--encoding"),
    ],
)
def test_invalid_edge_table_raises_input_error(write_file, content, message):
    with pytest.raises(InputError, match=message):
        load(write_file("e.csv", content))


def test_input_past_a_limit_is_refused(write_file, monkeypatch):
    monkeypatch.setitem(limits.LIMITS, "bytes", 10)
    with pytest.raises(InputError, match="limit of 10 bytes"):
        load(write_file("e.csv", EDGES))


def test_parquet_and_data_frames_equal_csv(write_file, tmp_path):
    nodes = pd.DataFrame({"id": range(30), "size": np.arange(30) / 4, "label": ["a", "b", "c"] * 10})
    graphs = [load(RING, features=nodes.set_index("id"), label_column="label")]
    for suffix, save in (("csv", pd.DataFrame.to_csv), ("parquet", pd.DataFrame.to_parquet)):
        save(RING, tmp_path / f"e.{suffix}")
        save(nodes[::-1], tmp_path / f"n.{suffix}")
        graphs.append(
            load(tmp_path / f"e.{suffix}", features=tmp_path / f"n.{suffix}", labels=tmp_path / f"n.{suffix}")
        )
    assert get_contents(graphs[0]) == get_contents(graphs[1]) == get_contents(graphs[2])
    assert feature_names(graphs[0]) == ["size"]


def test_columns_are_encoded_by_kind(write_file):
    text = "id,age,joined,city,bio,flag\na,10,13/01/2024,Oslo,likes long walks,1\n"
    text += "b,30,15/01/2024,oslo,long naps,0\nlone,n/a,,Rome,,0\n"
    graph = load(write_file("e.csv", "source,target\na,b\n"), features=write_file("f.csv", text))
    columns = get_feature_columns(graph)
    assert graph.ids.tolist() == ["a", "b", "lone"]
    assert columns["age"].tolist() == columns["joined"].tolist() == [-1, 1, 0]
    assert columns["age is given"].tolist() == columns["city=oslo"].tolist() == [1, 1, 0]
    assert columns["flag"].tolist() == [1, 0, 0]
    assert columns["bio has long"] == pytest.approx([0.449436, 0.579739, 0], abs=1e-6)
    assert json.loads(json.dumps(graph.encoders)) == list(graph.encoders)


@pytest.mark.parametrize(
    "form", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%d/%m/%Y %H:%M"]
)
def test_date_formats_give_the_same_features(form):
    days = pd.date_range("2024-01-01", periods=30, freq="5D")
    graphs = [load(RING, features=pd.DataFrame({"day": text})) for text in (days, days.strftime(form))]
    assert get_contents(graphs[0]) == get_contents(graphs[1])
    assert graphs[0].encoders[0]["kind"] == "date"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,day\n0,01/02/2024\n1,03/04/2024\n", "'01/02/2024' can be read in two ways"),
        ("id,size\n0,1\n1,2\n2,about 3\n", "row 4: 'about 3' is not a number"),
        ("id,size\n0,1\n0,2\n", "second set of features"),
        ("id,size,size\n0,1,2\n", "Two columns"),
    ],
)
def test_invalid_feature_table_raises_input_error(write_file, text, message):
    with pytest.raises(InputError, match=message):
        load(RING, features=write_file("f.csv", text))


def test_codes_can_be_declared_categorical(write_file):
    graph = load(
        RING,
        features=write_file("f.csv", "id,rooms,other\n0,1,a\n1,2,a\n2,3+,b\n"),
        categorical=["rooms"],
        drop="other",
    )
    assert feature_names(graph) == ["rooms=1", "rooms=2", "rooms=3+"]


MANIFEST = """
[[edges]]
file = "orders.csv"
source_column = "customer"
target_column = "product"
source_type = "customer"
target_type = "product"

[[edges]]
file = "friends.csv"
relation = "knows"
source_type = "customer"
target_type = "customer"
directed = false

[[features]]
file = "products.csv"
node_type = "product"

[[labels]]
file = "churn.csv"
node_type = "customer"
"""


def test_a_manifest_keeps_node_types_apart(write_file):
    write_file("orders.csv", "product,when,customer\n1,monday,1\n2,friday,1\n")
    write_file("friends.csv", "from,to\n1,2\n")
    write_file("products.csv", "id,price\n1,5\n2,7\n")
    write_file("churn.csv", "id,left,split\n1,yes,train\n2,no,test\n")
    graph = load(write_file("shop.toml", MANIFEST))
    assert get_edge_set(graph) == {
        ("customer:1", "product:1", "orders"),
        ("customer:1", "product:2", "orders"),
        ("customer:1", "customer:2", "knows"),
        ("customer:2", "customer:1", "knows"),
    }
    assert get_feature_columns(graph)["product:price"].tolist() == [0, 0, -1, 1]
    assert graph.labels.tolist() == [1, 0, -1, -1]
    assert len(graph.source["checksums"]) == 5
    with pytest.raises(InputError, match="Did you mean 'node_type'"):
        load(write_file("shop.toml", MANIFEST.replace("node_type", "nodetype")))


def test_facebook_tables_have_the_published_counts(shared_data):
    edges, labels = (shared_data / "facebook" / f"facebook_{part}.csv" for part in ("edges", "target"))
    graph = load(edges, labels=labels, id_column="id", label_column="page_type")
    assert (graph.num_nodes, len(graph.edges), graph.num_features) == (22470, 171002, 0)
    assert graph.classes[graph.labels[0]] == "tvshow"
