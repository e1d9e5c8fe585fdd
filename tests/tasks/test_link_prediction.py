"""The link task scores at chance on random links, and suggests only nodes of a relation's types."""

import numpy as np
import pytest

import tfmarkov
from tfmarkov import Graph, InputError, LinkPredictor

SMALL_MODEL = {"task": "link", "markov": "none", "width": 16, "epochs": 8}
MANIFEST = """
[[edges]]
file = "visits.csv"
source_column = "guest"
target_column = "inn"
source_type = "guest"
target_type = "inn"
"""


def make_visit_graph(source, directed, directory):
    """Return random visits of 600 guests to 60 inns, whose ids contain `guest` and `inn`."""
    rng = np.random.default_rng(0)
    visits = np.stack([rng.integers(600, size=3000), 600 + rng.integers(60, size=3000)], axis=1)
    ids = np.array([f"{'guest' if index < 600 else 'inn'}{index}" for index in range(660)])
    if source == "arrays":
        return Graph(visits, ids=ids, directed=directed)
    header = "guest,inn" if source == "manifest" else "source,target"
    np.savetxt(directory / "visits.csv", ids[visits], "%s", ",", header=header, comments="")
    (directory / "graph.toml").write_text(MANIFEST)
    return tfmarkov.load(
        directory / ("graph.toml" if source == "manifest" else "visits.csv"), directed=directed
    )


def write_triples(path, triples):
    path.write_text("".join(f"<urn:ex:{s}> <urn:ex:{p}> {o} .\n" for s, p, o in triples))
    return path


@pytest.fixture
def people(tmp_path):
    """A graph in which people know people, and have a name and a birth date."""
    rng = np.random.default_rng(0)
    triples = []
    for index in range(60):
        triples += [(index, "knows", f"<urn:ex:{other}>") for other in rng.integers(60, size=3)]
        triples.append((index, "name", f'"{rng.choice(["Anna", "Bert", "Carl", "Dora"])}"'))
        triples.append((index, "birthDate", f'"19{rng.integers(80, 88)}-01-01"'))
    return tfmarkov.load(write_triples(tmp_path / "people.nt", triples))


@pytest.mark.slow
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("source", ["manifest", "table", "arrays"])
def test_random_bipartite_links_score_at_chance(source, directed, tmp_path):
    result = tfmarkov.train(make_visit_graph(source, directed, tmp_path), metric="roc_auc", **SMALL_MODEL)
    assert result.metrics["test"]["mean"] == pytest.approx(0.5, abs=0.08)
    table = tfmarkov.predict(result, top=5)
    is_from_guest = table["id"].str.contains("guest")
    assert table["label"][is_from_guest].str.contains("inn").all()
    assert table["label"][~is_from_guest].str.contains("guest").all()


@pytest.mark.slow
def test_random_literal_scores_at_chance(tmp_path):
    rng = np.random.default_rng(0)
    triples = [(index, "color", f'"color{rng.integers(20)}"') for index in range(600)]
    triples += [(s, "knows", f"<urn:ex:{o}>") for s, o in rng.integers(600, size=(1200, 2))]
    graph = tfmarkov.load(write_triples(tmp_path / "colors.nt", triples))
    model = tfmarkov.train(graph, **SMALL_MODEL | {"epochs": 20}).model
    links = model.graph.links.test
    sources, relations, targets = links[links[:, 1] == model.graph.relations.index("urn:ex:color")].T
    predicted = model.head.make_scorer(model.graph).score_queries(sources, relations).argmax(axis=1)
    assert graph.num_features > 0
    assert model.graph.num_features == 0
    assert np.mean(predicted == targets) < 0.2  # chance is 0.05


def test_graph_whose_only_features_are_literals_gets_node_embeddings(tmp_path):
    colors = np.random.default_rng(0).integers(10, size=(100, 3))
    triples = [(index, "color", f'"color{color}"') for index, row in enumerate(colors) for color in row]
    graph = tfmarkov.load(write_triples(tmp_path / "colors.nt", triples))
    assert LinkPredictor(graph).settings.architecture.identity == "nodes"
    with pytest.raises(InputError, match="no input"):
        LinkPredictor(graph, identity="none")


@pytest.mark.parametrize(
    ("relation", "inverse", "pattern"),
    [
        ("birthDate", False, r'"19'),
        ("name", False, r'"[A-D]'),
        ("knows", False, "urn"),
        ("knows", True, "urn"),
    ],
)
def test_candidates_have_the_type_that_the_relation_takes(relation, inverse, pattern, people):
    model = LinkPredictor(people, markov="none", width=8, seed=0)
    labels = tfmarkov.predict(model, relations=[relation], inverse=inverse, top=100)["label"]
    assert set(labels.str.match(pattern)) == {True}


def test_queries_have_the_type_that_the_relation_takes(people):
    model = LinkPredictor(people, markov="none", width=8, seed=0)
    assert set(tfmarkov.predict(model, relations=["birthDate"])["id"].str[:3]) == {"urn"}


def test_named_node_is_queried_for_the_relations_of_its_type_only(people):
    model = LinkPredictor(people, markov="none", width=8, seed=0)
    table = tfmarkov.predict(model, nodes=['"Carl"'], inverse=True)
    assert set(table["relation"]) == {"urn:ex:name"}


def test_type_constraints_can_be_disabled(people):
    model = LinkPredictor(people, markov="none", width=8, seed=0, type_constraints=False)
    assert '"Carl"' in set(tfmarkov.predict(model, relations=["birthDate"], top=100)["label"])


def test_node_without_any_relation_of_its_type_gets_an_empty_table(people):
    model = LinkPredictor(people, markov="none", width=8, seed=0)
    assert tfmarkov.predict(model, nodes=['"Carl"']).empty


def test_later_data_is_read_without_literal_features(people, tmp_path):
    model = LinkPredictor(people, markov="none", width=8, seed=0)
    later_table = tfmarkov.predict(model, tmp_path / "people.nt")
    assert later_table["label"].tolist() == tfmarkov.predict(model)["label"].tolist()
