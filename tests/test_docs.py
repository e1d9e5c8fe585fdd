"""Runs each page's Python examples and tfmarkov commands in order, on small files with the names they use."""

import re
import shlex
import tomllib
from pathlib import Path

import pandas as pd
import pytest

from tests.helpers import make_community_graph
from tfmarkov.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES_WITH_EXAMPLES = [page for page in PAGES if re.search(r"```(python|sh|toml)\n", page.read_text())]


def write_example_files(directory, num_nodes):
    graph = make_community_graph(num_nodes)
    ids = pd.Series("http://example.org/" + graph.ids)
    edges = pd.DataFrame(ids.to_numpy()[graph.edges], columns=["source", "target"])
    nodes = pd.DataFrame(graph.features).add_prefix("x").assign(id=ids)
    labels = pd.DataFrame({"id": ids, "label": [graph.classes[label] for label in graph.labels]})
    prices = pd.DataFrame({"id": ids, "price": 100 + 10 * graph.labels + graph.features.sum(axis=1)})
    abstracts = labels.rename(columns={"label": "topic"}).assign(
        abstract="a study of " + pd.Series(graph.ids)
    )
    directory.mkdir(exist_ok=True)
    abstracts.to_csv(directory / "abstracts.csv", index=False)
    for name, table in {"edges": edges, "nodes": nodes, "labels": labels, "prices": prices}.items():
        table.to_csv(directory / f"{name}.csv", index=False)
    nodes.to_parquet(directory / "nodes.parquet")
    triples = [f"<{source}> <http://example.org/knows> <{target}> ." for source, target in edges.to_numpy()]
    triples += [f'<{node}> <http://example.org/affiliation> "{label}" .' for node, label in labels.to_numpy()]
    (directory / "kg.ttl").write_text("\n".join(triples))


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, capsys, without_networks):
    monkeypatch.chdir(tmp_path)
    write_example_files(tmp_path, 510)
    write_example_files(tmp_path / "march", 540)
    namespace = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "python":
            exec(code, namespace)
        elif language == "toml":
            assert tomllib.loads(code)
        elif language == "sh":
            for command in re.findall(r"^tfmarkov (.*)", code, re.MULTILINE):
                assert main(shlex.split(command, comments=True)) == 0, capsys.readouterr().err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_have_existing_targets(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
