"""Prediction tables, and the files to which they are written."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import rdflib

from tests.runs.directories import list_names
from tfmarkov import Graph, InputError, load
from tfmarkov.inference.writers import write_table
from tfmarkov.tasks import Classification, PredictionRequest

GRAPH = Graph([[0, 1], [1, 2]], ids=["=1+1", "007", "-5", "d"], labels=[0, 0, 1, -1], classes=["@a", "id"])
PROBABILITIES = np.array([[0.75, 0.25], [0.125, 0.875], [1, 0], [0.5, 0.5]])


def make_table(graph, probabilities):
    head = SimpleNamespace(
        predict_graph=lambda graph: np.asarray(probabilities), get_values=lambda: {"thresholds": 0.5}
    )
    model = SimpleNamespace(graph=graph, head=head)
    return Classification().format_predictions(model, graph, PredictionRequest())


def test_formulas_are_escaped_in_csv(tmp_path, capsys):
    for path in (None, tmp_path / "out.csv"):
        write_table(make_table(GRAPH, PROBABILITIES), path)
    expected = [
        "id,label,probability,'@a,class id",
        "'=1+1,'@a,0.75,0.75,0.25",
        "007,id,0.875,0.125,0.875",
        "-5,'@a,1.0,1.0,0.0",
    ]
    assert capsys.readouterr().out.splitlines()[:4] == expected
    assert (tmp_path / "out.csv").read_text().splitlines()[:4] == expected


def test_formulas_are_unchanged_in_parquet(tmp_path):
    table = make_table(GRAPH, PROBABILITIES)
    write_table(table, tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), table)


def test_several_labels_are_joined_and_get_the_least_certain_probability():
    graph = Graph([[0, 1]], labels=[[1, 1], [0, 0]], classes=["a", "b"])
    table = make_table(graph, [[0.9, 0.75], [0.125, 0.25]])
    assert table["label"].tolist() == ["a;b", ""]
    assert table["probability"].tolist() == [0.75, 0.75]


def test_triples_omit_literal_nodes(tmp_path):
    (tmp_path / "kg.ttl").write_text('<http://e/a> <http://e/p> "text", <http://e/b> .')
    graph = load(tmp_path / "kg.ttl")
    labels = np.select([graph.ids == "http://e/a", graph.ids == "http://e/b"], [1, 0], -1)
    graph = graph.replace(labels=labels, classes=["http://e/Class", 'say "x"'])
    write_table(make_table(graph, np.eye(2)[labels]), tmp_path / "out.ttl")
    triples = rdflib.Graph().parse(tmp_path / "out.ttl")
    assert dict(triples.subject_objects(rdflib.URIRef("urn:tfmarkov:label"))) == {
        rdflib.URIRef("http://e/a"): rdflib.Literal('say "x"'),
        rdflib.URIRef("http://e/b"): rdflib.URIRef("http://e/Class"),
    }


def test_destination_below_a_file_raises_input_error(tmp_path):
    (tmp_path / "file").write_text("user")
    with pytest.raises(InputError, match="Cannot write"):
        write_table(make_table(GRAPH, PROBABILITIES), tmp_path / "file/out.csv")
    assert list_names(tmp_path) == ["file"]


def test_relative_iri_in_n_triples_raises_input_error(tmp_path):
    table = pd.DataFrame({"id": ["#ann"], "label": ["a"], "probability": [0.5]})
    with pytest.raises(InputError, match=r"\.ttl"):
        write_table(table, tmp_path / "predictions.nt")
