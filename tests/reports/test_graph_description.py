"""The description that `tfmarkov inspect` prints."""

import json

import pytest

from tfmarkov import Graph, Split
from tfmarkov.io import describe_graph
from tfmarkov.preprocessing.summary import format_description

GRAPH = Graph([[0, 1], [1, 2]], labels=[0, 0, 1, -1], classes=["@a", "id"], splits=[Split([0, 2], [], [1])])


def test_description_has_the_counts_as_json():
    expected = {
        "nodes": 4,
        "edges": 2,
        "relations": 1,
        "features": 0,
        "classes": 2,
        "labelled": 3,
        "isolated": 1,
        "neighbour_agreement": 0.5,
        "class_counts": {"@a": 2, "id": 1},
    }
    description = json.loads(json.dumps(describe_graph(GRAPH)))
    assert {key: description[key] for key in expected} == expected


def test_text_has_the_split_and_the_class_shares():
    text = format_description(describe_graph(GRAPH))
    assert "2 train, 0 validation, 1 test" in text
    assert "66.7%  @a" in text


def test_graph_without_labels_has_no_neighbor_agreement():
    assert describe_graph(Graph([[0, 1]]))["neighbour_agreement"] is None


def test_description_of_numeric_labels():
    description = describe_graph(Graph([[0, 1], [2, 3]], labels=[0.5, 0.5, 2.5, 2.5]))
    assert description["label_statistics"] == {"mean": 1.5, "std": 1, "min": 0.5, "median": 1.5, "max": 2.5}
    assert description["neighbour_correlation"] == pytest.approx(1)
    assert "mean 1.5, std 1, min 0.5" in format_description(description)
