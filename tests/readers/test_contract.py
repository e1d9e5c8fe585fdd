"""Every reader returns the same ring of 12 nodes, and follows the `Reader` protocol."""

from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import rdflib
import scipy.io

from tests.readers.helpers import make_ring, make_workbook
from tfmarkov import Graph, InputError, load
from tfmarkov.data.links import get_known_links
from tfmarkov.files import compute_checksum
from tfmarkov.io import to_spektral
from tfmarkov.readers import READERS, RawDataset, ReadContext, ReadOptions, find_reader

RING = make_ring(12)
NETWORKX_RING = nx.cycle_graph(12)
TRIPLES = "".join(f"<urn:{source}> <urn:next> <urn:{target}> .\n" for source, target in RING.to_numpy())


def write_link_directory(path):
    path.mkdir()
    for name, rows in (("train", RING[:8]), ("valid", RING[8:10]), ("test", RING[10:])):
        rows.to_csv(path / f"{name}.csv", index=False)


def write_parquet_parts(path):
    path.mkdir()
    RING[:5].to_parquet(path / "part-0.snappy.parquet", index=False)
    RING[5:].to_parquet(path / "part-1.snappy.parquet", index=False)
    (path / "_SUCCESS").touch()


def write_manifest(path):
    RING.to_csv(path.with_name("ring.csv"), index=False)
    path.write_text('[[edges]]\nfile = "ring.csv"\n')


# The name of the reader, and a function that writes the file or returns the object.
SOURCES = {
    "ring.csv": ("EdgeTableReader", lambda path: RING.to_csv(path, index=False)),
    "ring.csv.gz": ("EdgeTableReader", lambda path: RING.to_csv(path, index=False)),
    "ring.parquet": ("EdgeTableReader", RING.to_parquet),
    "ring.xlsx": (
        "EdgeTableReader",
        lambda path: path.write_bytes(make_workbook({"Sheet1": [list(RING), *RING.to_numpy().tolist()]})),
    ),
    "ring.edgelist": ("EdgeTableReader", lambda path: nx.write_edgelist(NETWORKX_RING, path)),
    "parts": ("EdgeTableReader", write_parquet_parts),
    "links": ("LinkDirectoryReader", write_link_directory),
    "ring.toml": ("ManifestReader", write_manifest),
    "ring.nt": ("RdfReader", lambda path: path.write_text(TRIPLES)),
    "ring.npz": ("NpzReader", lambda path: np.savez(path, edges=RING.to_numpy())),
    "ring.mtx": (
        "MatrixMarketReader",
        lambda path: scipy.io.mmwrite(path, nx.adjacency_matrix(NETWORKX_RING)),
    ),
    "ring.graphml": ("NetworkXReader", lambda path: nx.write_graphml(NETWORKX_RING, path)),
    "ring.gml": ("NetworkXReader", lambda path: nx.write_gml(NETWORKX_RING, path)),
    "ring.gexf": ("NetworkXReader", lambda path: nx.write_gexf(NETWORKX_RING, path)),
    "DataFrame": ("EdgeTableReader", lambda path: RING),
    "rdflib": ("RdfReader", lambda path: rdflib.Graph().parse(data=TRIPLES, format="nt")),
    "networkx": ("NetworkXReader", lambda path: NETWORKX_RING),
    "scipy": ("SciPyReader", lambda path: nx.adjacency_matrix(NETWORKX_RING)),
    "Graph": ("GraphReader", lambda path: Graph(RING.to_numpy())),
    "spektral": ("SpektralReader", lambda path: to_spektral(Graph(RING.to_numpy()))),
}


def make_source(name, directory):
    result = SOURCES[name][1](directory / name)
    return directory / name if (directory / name).exists() else result


def test_every_reader_has_a_source():
    assert {type(reader).__name__ for reader in READERS} == {name for name, _ in SOURCES.values()}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] if name == "spektral" else []) for name in SOURCES]
)
def test_reader_follows_the_contract(name, tmp_path):
    source = make_source(name, tmp_path)
    reader = find_reader(source)
    assert type(reader).__name__ == SOURCES[name][0]
    assert not reader.can_read(object())
    assert set(reader.option_names) <= vars(ReadOptions()).keys()
    assert isinstance(reader.read_dataset(source, ReadOptions(), ReadContext()), RawDataset)

    graph = load(source, split_seed=1)
    assert nx.is_isomorphic(nx.Graph(get_known_links(graph)[:, ::2].tolist()), NETWORKX_RING)
    assert graph.features is None
    assert graph.source["format"] == reader.format_name
    paths = list(map(Path, graph.source["paths"]))
    assert set(paths) == {path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size}
    assert graph.source["checksums"] == {path.name: compute_checksum(path) for path in paths}


@pytest.mark.parametrize("name", [name for name in SOURCES if "." in name])
@pytest.mark.parametrize("content", [None, b"", b"\x89\x00 {[<"])
def test_missing_empty_or_corrupt_file_raises_input_error(name, content, tmp_path):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        load(tmp_path / name)
