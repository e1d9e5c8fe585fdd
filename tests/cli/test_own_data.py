"""From a user's files to predictions, and retraining on later files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tfmarkov
from tests.helpers import make_community_graph

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_networks")]

XSD = "http://www.w3.org/2001/XMLSchema#"


def write_rdf(triples, labels):
    """Write `labels.csv`, and `kg.ttl` with `triples` and one random link per node."""
    targets = np.random.default_rng(1).integers(0, len(labels), len(labels))
    links = [f":n{source} :knows :n{target}" for source, target in enumerate(targets)]
    lines = ["@prefix : <http://example.org/>", *links, *triples]
    Path("kg.ttl").write_text("".join(f"{line} .\n" for line in lines))
    ids = [f"http://example.org/n{node}" for node in range(len(labels))]
    pd.DataFrame({"id": ids, "label": labels}).to_csv("labels.csv", index=False)


def write_tables(graph, num_nodes, shuffle=False):
    """Write the first `num_nodes` nodes as three tables. Only the complete graph has the third relation."""
    is_kept = (graph.edges < num_nodes).all(axis=1) & (
        (graph.edge_types < 2) | (num_nodes == graph.num_nodes)
    )
    sources, targets = graph.ids[graph.edges[is_kept].T]
    ids = graph.ids[:num_nodes]
    relations = np.array(graph.relations)[graph.edge_types[is_kept]]
    tables = {
        "edges": {"source": sources, "target": targets, "type": relations},
        "features": {"id": ids, **{f"x{i}": column for i, column in enumerate(graph.features[:num_nodes].T)}},
        "labels": {"id": ids, "label": np.array(graph.classes)[graph.labels[:num_nodes]]},
    }
    for name, columns in tables.items():
        table = pd.DataFrame(columns)
        if shuffle:
            table = table.sample(frac=1, random_state=0).iloc[:, ::-1]
        table.to_csv(f"{name}.csv", index=False)


@pytest.mark.parametrize(
    "option", ["--labels labels.csv", "--label-predicate http://example.org/affiliation"]
)
def test_random_labels_that_a_relation_restates_score_at_chance(run_command, option):
    labels = np.random.default_rng(0).integers(0, 4, 400)
    triples = [
        f":g{label} :employs :n{node} . :n{node} :affiliation :g{label}" for node, label in enumerate(labels)
    ]
    write_rdf(triples, labels)
    result = run_command(f"train kg.ttl {option} --json")
    assert result.parse_json()["test"]["mean"] < 0.4
    assert "employs" in result.stderr


@pytest.mark.parametrize("datatype", ["decimal", "date"])
def test_class_that_depends_on_a_literal_is_learned(run_command, datatype):
    values = np.random.default_rng(0).permutation(9000)[:600]
    texts = values / 10 if datatype == "decimal" else np.datetime64("1990-01-01") + values
    triples = [f':n{node} :value "{text}"^^<{XSD}{datatype}>' for node, text in enumerate(texts)]
    write_rdf(triples, np.where(values > 4000, "high", "low"))
    data = "kg.ttl --labels labels.csv"
    # The labels are a threshold on the literal, so it is removed as a leak by default.
    assert run_command(f"inspect {data} --json").parse_json()["removed"] == ["http://example.org/value"]
    metrics = run_command(f"train {data} --keep http://example.org/value --out run --json").parse_json()
    assert metrics["test"]["mean"] > 0.95
    run_command("predict run -o out.nt")
    assert "<http://example.org/n7>" in Path("out.nt").read_text()


def test_later_data_is_scored_and_retrained_on(run_command):
    graph = make_community_graph(420, num_relations=3)
    data = "edges.csv --features features.csv"
    write_tables(graph, 400)
    run_command(f"train {data} --labels labels.csv --epochs 40 --out run")
    old_predictions = run_command("predict run").parse_csv(index_col="id")
    old_graph = tfmarkov.load_run("run").graph

    write_tables(graph, 400, shuffle=True)
    shuffled = run_command(f"predict run --data {data}").parse_csv(index_col="id")
    pd.testing.assert_frame_equal(shuffled.loc[old_predictions.index], old_predictions, atol=1e-4)

    write_tables(graph, 420)
    result = run_command(f"predict run --data {data}")
    assert "20 nodes, 0 columns, 1 relations" in result.stderr
    new_node_labels = result.parse_csv(index_col="id").loc[graph.ids[400:], "label"]
    assert np.mean(new_node_labels == np.array(graph.classes)[graph.labels[400:]]) >= 0.8

    metrics = run_command(f"train {data} --labels labels.csv --from run --out run --json").parse_json()
    new_graph = tfmarkov.load_run("run").graph
    for old_nodes, new_nodes in zip(old_graph.split.get_parts(), new_graph.split.get_parts(), strict=True):
        assert set(old_graph.ids[old_nodes]) <= set(new_graph.ids[new_nodes])
    assert new_graph.classes == old_graph.classes
    assert Path("run/serving/2/saved_model.pb").exists()
    new_predictions = run_command("predict run").parse_csv(index_col="id").loc[old_predictions.index]
    changed_count = (new_predictions["label"] != old_predictions["label"]).sum()
    expected = {"shared_nodes": 400, "changed": changed_count, "new": metrics["test"]["mean"]}
    assert metrics["previous"].items() >= expected.items()
    assert metrics["previous"]["old"] > 0.8
    assert max(metrics["epochs"]) <= 40


def test_several_labels_per_node_are_learned(run_command):
    graph = make_community_graph(300)
    pd.DataFrame(graph.ids[graph.edges], columns=["source", "target"]).to_csv("edges.csv", index=False)
    rows = [
        (node_id, tag)
        for node_id, label in zip(graph.ids, graph.labels, strict=True)
        for tag in ("ab", "bc", "c")[label]
    ]
    pd.DataFrame(rows, columns=["id", "label"]).to_csv("labels.csv", index=False)
    command_line = "train edges.csv --labels labels.csv --multi-label --epochs 60 --out run --json"
    metrics = run_command(command_line).parse_json()
    assert metrics["metric"] == "macro_f1"
    assert metrics["test"]["mean"] > 0.9
    assert len(run_command("predict run").stdout.splitlines()) == 301
