"""Leaks of coin-flip labels are removed, and legitimate signal stays."""

import numpy as np
import pandas as pd
import pytest

from tests.readers.helpers import get_edge_set
from tfmarkov import load

COUNT = 200
RNG = np.random.default_rng(0)
PEOPLE = np.array([f"p{index}" for index in range(COUNT)])
SCORES = RNG.normal(size=COUNT)
CLASSES = (SCORES > 0).astype(int)
NAMES = np.array(["sales", "legal"])[CLASSES]
TEAMS = np.array([f"t{team}" for team in 2 * RNG.integers(15, size=COUNT) + CLASSES])
WORDS = [" ".join(f"w{word}" for word in RNG.integers(60, size=8)) for _ in range(COUNT)]
NOISE = RNG.normal(size=COUNT)
DAYS = (pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(300, size=COUNT), "D")).astype(str)
LABELS = dict(zip(PEOPLE, NAMES, strict=True))


def make_edges(sources, relation, targets):
    return pd.DataFrame({"source": sources, "type": relation, "target": targets})


FRIENDS = make_edges(np.tile(PEOPLE, 2), "knows", RNG.choice(PEOPLE, 2 * COUNT))
ROOMS = make_edges(PEOPLE, "sits_in", [f"room{room}" for room in RNG.integers(12, size=COUNT)])


def load_with_column(values, labels=LABELS, **options):
    features = pd.DataFrame({"id": PEOPLE, "noise": NOISE, "notes": WORDS[::-1], "column": values})
    return load(FRIENDS, features=features, labels=labels, **options)


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(np.where(CLASSES, DAYS, ""), id="date of one class"),
        pytest.param(np.where(CLASSES, NOISE.astype(str), "NULL"), id="number of one class"),
        pytest.param(TEAMS, id="finer category"),
        pytest.param([int(team[1:]) for team in TEAMS], id="finer integer code"),
        pytest.param(SCORES, id="number that the label was cut from"),
        pytest.param(np.where(NOISE > 0, SCORES, np.nan), id="that number for half of the nodes"),
        pytest.param(
            [f"{words} {name}" for words, name in zip(WORDS, NAMES, strict=True)], id="word per class"
        ),
        pytest.param(np.where(CLASSES, np.char.add(WORDS, " refund"), WORDS), id="word of one class"),
        pytest.param(np.where(np.arange(COUNT) % 50, CLASSES, 1 - CLASSES), id="copy with errors"),
    ],
)
def test_leaking_column_is_removed_unless_kept(values):
    graph = load_with_column(values)
    assert graph.source["removed"] == ["column"]
    assert [config["name"] for config in graph.encoders] == ["noise", "notes"]
    assert load_with_column(values, keep="column").source["removed"] == []


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(SCORES + 0.5 * NOISE, id="strong number"),
        pytest.param(np.where(NOISE > -0.7, NAMES, "other"), id="strong category"),
        pytest.param(PEOPLE, id="unique name"),
        pytest.param(np.where(NOISE > 0, DAYS, ""), id="sparse date"),
    ],
)
def test_informative_column_stays(values):
    assert load_with_column(values).source["removed"] == []


@pytest.mark.parametrize(
    ("values", "removed"),
    [
        pytest.param(np.exp(SCORES), ["column"], id="monotone transform"),
        pytest.param((-100 * SCORES).round(), ["column"], id="rounded copy"),
        pytest.param(
            np.array(["low", "mid", "high"])[np.digitize(SCORES, [-0.5, 0.5])], ["column"], id="bands"
        ),
        pytest.param(np.where(SCORES > 1, DAYS, ""), ["column"], id="present above a threshold"),
        pytest.param(SCORES + 0.3 * NOISE, [], id="strong number"),
    ],
)
def test_leaks_of_numeric_labels(values, removed):
    assert load_with_column(values, dict(zip(PEOPLE, SCORES, strict=True))).source["removed"] == removed


def test_presence_of_one_of_three_classes_is_a_leak():
    classes = np.digitize(SCORES, [-0.5, 0.5])
    graph = load_with_column(np.where(classes == 1, DAYS, ""), dict(zip(PEOPLE, classes, strict=True)))
    assert graph.source["removed"] == ["column"]


CONTRACTS = np.char.add(PEOPLE, "c")


@pytest.mark.parametrize(
    ("edges", "removed"),
    [
        pytest.param(
            [make_edges(PEOPLE[CLASSES == 1], "filed", CONTRACTS[CLASSES == 1])], ["filed"], id="one class"
        ),
        pytest.param([make_edges(TEAMS, "has", PEOPLE)], ["has"], id="finer category"),
        pytest.param(
            [make_edges(PEOPLE, "in", TEAMS), make_edges(TEAMS, "part_of", NAMES)],
            ["in", "part_of"],
            id="via teams",
        ),
        pytest.param(
            [make_edges(PEOPLE, "signed", CONTRACTS), make_edges(CONTRACTS, "with", NAMES)],
            ["with"],
            id="two hops",
        ),
        pytest.param(
            [
                make_edges(PEOPLE, "signed", CONTRACTS),
                make_edges(CONTRACTS, "with", np.array(["d0", "d1"])[CLASSES]),
            ],
            ["with"],
            id="two hops to an unnamed class node",
        ),
        pytest.param(
            [
                make_edges(PEOPLE, "signed", CONTRACTS),
                make_edges(np.char.add(PEOPLE, "d"), "covers", CONTRACTS),
                make_edges(NAMES, "owns", np.char.add(PEOPLE, "d")),
            ],
            ["owns"],
            id="three hops",
        ),
    ],
)
def test_leaking_relation_is_removed(edges, removed):
    assert (
        load(pd.concat([FRIENDS, ROOMS, *edges], ignore_index=True), labels=LABELS).source["removed"]
        == removed
    )


@pytest.mark.parametrize("hubs", [("sales", "legal"), ("hub0", "hub1")])
def test_untyped_edges_to_class_nodes_are_removed(hubs):
    edges = pd.concat([FRIENDS, make_edges(PEOPLE, "", np.array(hubs)[CLASSES])], ignore_index=True).drop(
        columns="type"
    )
    graph = load(edges, labels=LABELS)
    assert get_edge_set(graph) == get_edge_set(load(FRIENDS.drop(columns="type")))
    assert get_edge_set(load(edges, like=graph)) == get_edge_set(graph)
    assert set(hubs) <= set(load(edges, labels=LABELS, keep=graph.source["removed"]).ids)


def test_relation_among_labeled_nodes_loses_only_its_edges_to_class_nodes():
    edges = pd.concat([FRIENDS, ROOMS], ignore_index=True)
    graph = load(pd.concat([edges, make_edges(PEOPLE, "knows", NAMES)], ignore_index=True), labels=LABELS)
    assert get_edge_set(graph) == get_edge_set(load(edges))


@pytest.mark.parametrize("other_edges", [[], [FRIENDS]])
def test_neighbor_attribute_that_predicts_the_label_stays(other_edges):
    edges = pd.concat([*other_edges, make_edges(PEOPLE, "buys_at", TEAMS)], ignore_index=True)
    shops = {f"t{index}": {"style": "xy"[index % 2]} for index in range(30)}
    assert load(edges, labels=LABELS, features=shops).source["removed"] == []


@pytest.mark.parametrize("seed", range(3))
def test_duplicate_records_share_a_part(seed):
    ids = [*PEOPLE, *CONTRACTS]
    features = pd.DataFrame({"id": ids, "noise": np.tile(NOISE, 2), "label": np.tile(NAMES, 2)})
    graph = load(FRIENDS, features=features, label_column="label", split_seed=seed)
    for part in graph.split.get_parts():
        assert (
            np.isin(graph.get_node_indices(PEOPLE), part).tolist()
            == np.isin(graph.get_node_indices(CONTRACTS), part).tolist()
        )
    assert len(graph.split.test) == pytest.approx(80, abs=4)


def test_common_values_are_not_duplicates():
    graph = load(FRIENDS, features=pd.DataFrame({"id": PEOPLE, "level": NOISE.round(1)}), labels=LABELS)
    assert graph.split.test.tolist() == load(FRIENDS, labels=LABELS).split.test.tolist()


@pytest.mark.parametrize(
    ("edges", "options"),
    [
        *[
            ("county/edges.csv", {"features": "county/nodes.csv", "label_column": name})
            for name in ("income", "education", "election")
        ],
        *[
            (
                "listings/edges.csv",
                {"features": "listings/nodes.csv", "labels": "listings/labels.csv", "label_column": name},
            )
            for name in ("log_price", "band", "luxury")
        ],
        ("cora_text/edges.csv", {"features": "cora_text/nodes.csv", "label_column": "topic"}),
        (
            "facebook/facebook_edges.csv",
            {"features": "facebook/facebook_target.csv", "label_column": "page_type"},
        ),
        ("aifb/aifb_stripped.nt.gz", {"labels": "aifb/completeDataset.tsv"}),
        ("mutag/mutag_stripped.nt.gz", {"labels": "mutag/completeDataset.tsv"}),
    ],
)
@pytest.mark.slow
def test_nothing_but_the_label_is_removed_from_real_data(shared_data, monkeypatch, edges, options):
    monkeypatch.chdir(shared_data)
    assert set(load(edges, **options).source["removed"]) <= {options.get("label_column")}
