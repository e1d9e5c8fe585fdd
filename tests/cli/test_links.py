"""Links, embeddings and explanations from the command line."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tfmarkov
from tests.helpers import make_community_graph
from tfmarkov.data.link_splitter import split_links


@pytest.fixture(scope="module")
def triple_directory(tmp_path_factory):
    """A directory with `train.txt`, `valid.txt` and `test.txt`."""
    directory = tmp_path_factory.mktemp("triples")
    graph = split_links(make_community_graph(num_relations=2, num_features=0))
    for name, links in zip(("train", "valid", "test"), graph.links.get_parts(), strict=True):
        relations = np.array(["likes", "=knows"])[links[:, 1]]
        rows = np.stack([graph.ids[links[:, 0]], relations, graph.ids[links[:, 2]]], axis=1)
        np.savetxt(directory / f"{name}.txt", rows, "%s", "\t")
    return directory


@pytest.fixture(scope="module")
def link_run(triple_directory, tmp_path_factory, run_command):
    """The run directory of a link model, and its metrics."""
    out = tmp_path_factory.mktemp("run")
    return out, run_command(f"train {triple_directory} --epochs 2 --width 8 --out {out} --json").parse_json()


def test_directory_of_triples_keeps_its_split(triple_directory):
    expected = [
        len((triple_directory / f"{name}.txt").read_text().splitlines()) for name in ("train", "test")
    ]
    graph = tfmarkov.load(triple_directory)
    assert [len(graph.train[0]), len(graph.test[0])] == expected


@pytest.mark.slow
def test_typed_links_are_scored_by_rank(link_run):
    _, metrics = link_run
    assert metrics["metric"] == "mrr"
    assert 0 < metrics["other_test_scores"]["hits_at_10"]["mean"] < 1


@pytest.mark.slow
def test_predict_ranks_all_new_targets_and_explain_selects_the_first(link_run, triple_directory, run_command):
    out, _ = link_run
    table = run_command(f"predict {out} --node n3 --relation likes --top 200").parse_csv()
    triples = np.concatenate([np.loadtxt(path, str) for path in triple_directory.iterdir()])
    known_targets = triples[(triples[:, 0] == "n3") & (triples[:, 1] == "likes"), 2]
    assert list(table)[:3] == ["id", "label", "probability"]
    assert table["probability"].is_monotonic_decreasing
    assert set(table["label"]) == {f"n{node}" for node in range(90)} - {"n3", *known_targets}

    explanation = run_command(f"explain {out} n3 --relation likes --json -o why.svg").parse_json()
    assert explanation["label"] == table["label"][0]
    assert len(explanation["edges"]) == 10
    assert "<svg" in Path("why.svg").read_text()


@pytest.mark.slow
def test_relation_that_resembles_a_formula_is_escaped(link_run, run_command):
    assert ",'=knows," in run_command(f"predict {link_run[0]} --top 1").stdout


@pytest.mark.slow
def test_embeddings_are_equal_in_every_format(link_run, run_command):
    out, _ = link_run
    expected = tfmarkov.embed(out)
    for name in ("v.parquet", "v.csv", "v.tsv"):
        run_command(f"embed {out} -o {name}")
    assert pd.read_parquet("v.parquet").equals(expected)
    np.testing.assert_allclose(pd.read_csv("v.csv", index_col="id"), expected.iloc[:, 1:], atol=1e-6)
    np.testing.assert_allclose(np.loadtxt("v.tsv"), expected.iloc[:, 1:], atol=1e-6)
    assert Path("v.ids.tsv").read_text().split() == expected["id"].tolist()


@pytest.mark.slow
def test_retraining_scores_the_previous_model_on_the_same_links(link_run, triple_directory, run_command):
    out, metrics = link_run
    out.copy("run")
    retrained = run_command(f"train {triple_directory} --from run --out run --json").parse_json()
    assert retrained["previous"]["old"] == pytest.approx(metrics["test"]["mean"], abs=1e-3)


@pytest.mark.slow
def test_search_of_untyped_links_uses_roc_auc(run_command):
    command_line = "tune karate --task link --markov none --depth 2 --trials 2 --epochs 2 --out run --json"
    metrics = run_command(command_line).parse_json()
    assert metrics["metric"] == "roc_auc"
    assert len(metrics["trials"]) == 2


@pytest.mark.slow
def test_note_that_the_task_adds_is_printed(run_command):
    links = "".join(f":n{source} :knows :n{target} .\n" for source, target in make_community_graph().edges)
    ages = "".join(f":n{node} :age {node}.5 .\n" for node in range(90))
    Path("kg.ttl").write_text(f"@prefix : <http://example.org/> .\n{links}{ages}")
    result = run_command("train kg.ttl --task link --markov none --epochs 1 --width 8")
    graph = tfmarkov.load("kg.ttl")
    [note] = set(tfmarkov.LinkPredictor(graph).graph.source["notes"]) - set(graph.source["notes"])
    assert result.stderr.count(note) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("name", "counts"), [("umls", [5216, 652, 661]), ("wn18rr", [86835, 3034, 3134])])
def test_built_in_data_sets_keep_their_split(shared_data, name, counts):
    graph = tfmarkov.load(name)
    assert [len(part[0]) for part in (graph.train, graph.validation, graph.test)] == counts
