"""The features of format 1 can be computed again."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.readers.helpers import get_dense_features, make_ring
from tfmarkov import InputError, load
from tfmarkov.data import compute_fingerprint
from tfmarkov.data.serialization import load_graph
from tfmarkov.preprocessing.format_1 import restore_format_1_features

FORMAT_1 = Path(__file__).parents[1] / "stored" / "format-1"


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def load_input(name, **options):
    record = read_json(FORMAT_1 / "inputs/inputs.json")[name]
    directory = FORMAT_1 / "inputs" / record.get("directory", name)
    files = {option: directory / file for option, file in record.get("files", {}).items()}
    return load(directory / record["data"], **files, **record.get("options", {}), **options)


def test_restored_graph_has_the_fingerprint_of_a_stored_search():
    graph = load_input("columns")
    expected = read_json(FORMAT_1 / "searches/default-space/search.json")["data"]
    assert compute_fingerprint(graph) != expected
    assert compute_fingerprint(restore_format_1_features(graph)) == expected


def test_stored_encoders_give_the_stored_features(tmp_path):
    with zipfile.ZipFile(FORMAT_1 / "loss-gcn/model.keras") as archive:
        archive.extractall(tmp_path)
    stored = load_graph(next(tmp_path.rglob("graph.json")).parent)
    graph = load_input("columns", like=stored)
    np.testing.assert_array_equal(get_dense_features(graph), get_dense_features(stored))


def test_graph_from_memory_is_unchanged():
    graph = load(make_ring(3), features=pd.DataFrame({"id": range(3), "x": [1, 2, 1e9]}))
    assert restore_format_1_features(graph) is graph


def test_graph_whose_file_has_changed_is_unchanged(write_file):
    edges = write_file("edges.csv", "source,target\na,b\nb,c\n")
    graph = load(edges, features=write_file("nodes.csv", "id,x\na,1\nb,2\nc,1e9\n"))
    write_file("nodes.csv", "id,x\na,1\nb,2\nc,3\n")
    assert restore_format_1_features(graph) is graph


def test_unknown_encoder_version_raises_input_error():
    with pytest.raises(InputError, match="encoder_version=3"):
        load(make_ring(3), encoder_version=3)
