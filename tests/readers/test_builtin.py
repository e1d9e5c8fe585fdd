import dataclasses
import functools
import gzip
import http.server
import io
import os
import pickle
import shutil
import subprocess
import sys
import tarfile
import threading

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp

from tfmarkov import InputError, load
from tfmarkov.io import make_folds
from tfmarkov.readers.builtin import download
from tfmarkov.readers.builtin.catalog import BUILTIN_DATASETS


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(download.platformdirs, "user_cache_path", lambda name: tmp_path / "cache")
    for name, data_set in BUILTIN_DATASETS.items():
        monkeypatch.setitem(BUILTIN_DATASETS, name, dataclasses.replace(data_set, url="file:///nowhere/"))


@pytest.fixture
def serve_dataset(tmp_path, monkeypatch):
    """Points a data set at a loopback server of the directory "site"."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def copyfile(self, source, output):
            output.write(source.read(10 if self.path.startswith("/cut") else -1))

        def log_message(self, *arguments):
            pass

    (tmp_path / "site").mkdir()
    server = http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path / "site"))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.delenv("TFMARKOV_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def serve_dataset(name, path="", **changes):
        url = f"http://127.0.0.1:{server.server_port}/{path}"
        monkeypatch.setitem(
            BUILTIN_DATASETS, name, dataclasses.replace(BUILTIN_DATASETS[name], url=url, **changes)
        )

    yield serve_dataset
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("name", "counts", "split", "splits"),
    [
        ("cora", (2708, 5278, 1, 1433, 7), (140, 500, 1000), 1),
        ("citeseer", (3327, 4552, 1, 3703, 6), (120, 500, 1000), 1),
        ("aifb", (8285, 29043, 45, 0, 4), (112, 28, 36), 5),
        ("mutag", (23644, 74227, 23, 0, 2), (217, 55, 68), 5),
        ("minesweeper", (10000, 39402, 1, 7, 2), (5000, 2500, 2500), 10),
        ("chameleon_filtered", (890, 8854, 1, 2325, 5), (409, 287, 194), 10),
        ("texas", (183, 279, 1, 1703, 5), (87, 59, 37), 10),
    ],
)
def test_counts_match_the_published_ones(shared_data, name, counts, split, splits):
    graph = load(name)
    assert (
        graph.num_nodes,
        len(graph.edges),
        graph.num_relations,
        graph.num_features,
        len(graph.classes),
    ) == counts
    assert tuple(len(part[0]) for part in (graph.train, graph.validation, graph.test)) == split
    assert len(graph.splits) == splits
    assert graph.directed == graph.split.borrowed == (name in ("aifb", "mutag"))


def test_cora_rows_are_aligned_with_nodes(shared_data):
    graph = load("cora")
    assert sp.issparse(graph.features)
    assert graph.features.sum() == 49216
    assert np.mean(np.equal(*graph.labels[graph.edges.T])) == pytest.approx(0.81, abs=0.001)


def test_folds_are_stratified(shared_data):
    graph = load("cora")
    splits = make_folds(graph, 4, seed=1)
    assert sorted(np.concatenate([split.validation for split in splits])) == list(range(640))
    assert np.ptp([np.bincount(graph.labels[split.validation]) for split in splits], axis=0).max() == 1
    assert all(split.borrowed for split in splits)
    assert all((split.test == graph.split.test).all() for split in splits)


def test_karate_has_the_clusters_of_greatest_modularity():
    graph = load("karate")
    clusters = [np.flatnonzero(graph.labels == number) for number in range(4)]
    assert nx.community.modularity(nx.karate_club_graph(), clusters, weight=None) == pytest.approx(
        0.4198, abs=1e-4
    )
    assert sorted(graph.train[1]) == [0, 1, 2, 3]
    assert graph.validation is None
    assert len(graph.test[0]) == 30


@pytest.mark.slow
def test_loading_imports_no_unneeded_library(shared_data):
    code = (
        "import sys, tfmarkov.readers.options; assert 'numpy' not in sys.modules;"
        "import tfmarkov.io; tfmarkov.io.describe_graph(tfmarkov.load('cora', numeric_labels=False));"
        "assert 'pandas' not in sys.modules; assert 'sklearn' not in sys.modules;"
        "import tfmarkov.preprocessing.pipeline; assert 'tensorflow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_pickle_runs_no_code(write_file, tmp_path, monkeypatch):
    class MakeDirectory:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    for file in BUILTIN_DATASETS["cora"].file_names:
        write_file(f"cora/{file}", pickle.dumps(MakeDirectory()))
    monkeypatch.setenv("TFMARKOV_DATA", str(tmp_path))
    with pytest.raises(InputError, match="mkdir, which is not data"):
        load("cora")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "file",
    [
        "cora/ind.cora.allx",
        "cora/ind.cora.graph",
        "cora/ind.cora.test.index",
        "texas/texas.npz",
        "aifb/aifb_stripped.nt.gz",
        "aifb/testSet.tsv",
    ],
)
def test_a_truncated_file_is_an_input_error(shared_data, write_file, tmp_path, monkeypatch, file):
    name = file.split("/")[0]
    for path in (shared_data / name).iterdir():
        content = path.read_bytes()
        write_file(
            f"{name}/{path.name}", content[: len(content) // 2] if path == shared_data / file else content
        )
    monkeypatch.setenv("TFMARKOV_DATA", str(tmp_path))
    with pytest.raises(InputError, match=r"truncated|Complete or remove"):
        load(name)


@pytest.mark.parametrize("name", ["cora", "citeseer", "texas", "minesweeper", "chameleon_filtered"])
def test_a_download_with_the_right_checksum_is_kept(shared_data, serve_dataset, tmp_path, name):
    shutil.copytree(shared_data / name, tmp_path / "site", dirs_exist_ok=True, copy_function=shutil.copyfile)
    (tmp_path / "site").chmod(0o700)
    serve_dataset(name)
    first = load(name)
    serve_dataset(name, "gone/")
    assert load(name).source == first.source
    assert os.listdir(tmp_path / "cache") == [name]


def test_only_listed_archive_members_are_kept(serve_dataset, tmp_path):
    rows = "".join(f"http://e/{i}\t{i % 2}\n" for i in range(10))
    files = {
        "bgs/bgs_stripped.nt.gz": gzip.compress(
            "".join(f"<http://e/{i}> <http://e/p> <http://e/{i + 1}> .\n" for i in range(11)).encode()
        ),
        "bgs/trainingSet.tsv": f"rock\tlabel_lithogenesis\n{rows}".encode(),
        "bgs/testSet.tsv": b"rock\tlabel_lithogenesis\nhttp://e/11\t1\n",
        "bgs/stray": b"x",
    }
    with tarfile.open(tmp_path / "site" / "bgs.tgz", "w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    serve_dataset("bgs", "bgs.tgz", counts={"labels": 11})
    graph = load("bgs")
    assert (graph.num_nodes, len(graph.splits), list(graph.ids[graph.split.test])) == (12, 5, ["http://e/11"])
    assert sorted(os.listdir(tmp_path / "cache" / "bgs")) == sorted(BUILTIN_DATASETS["bgs"].file_names)
    assert not list(tmp_path.rglob("stray"))


@pytest.mark.parametrize(
    ("path", "cause"), [("", "wrong checksum"), ("cut/", "IncompleteRead"), ("gone/", "404")]
)
def test_failed_download_leaves_no_files_and_names_the_cache_directory(
    serve_dataset, write_file, tmp_path, path, cause
):
    write_file("site/texas.npz", "x" * 100)
    write_file("site/cut/texas.npz", "x" * 100)
    serve_dataset("texas", path)
    with pytest.raises(InputError, match=rf"{cause}.*texas\.npz.*cache.texas"):
        load("texas")
    assert os.listdir(tmp_path / "cache") == []


def test_unknown_names_get_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'cora'"):
        load("corra")
    with pytest.raises(InputError, match="Did you mean 'label_column'"):
        load("karate", label_colum="x")
    with pytest.raises(InputError, match="`directed` must be true or false"):
        load("karate", directed="no")
