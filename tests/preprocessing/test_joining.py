"""Matching node tables to the graph, and the splits and numeric labels that they give."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from tests.readers.helpers import get_raw_numbers, make_ring
from tfmarkov import Graph, InputError, load
from tfmarkov.io import feature_names, to_spektral

RING = make_ring(60)
CLASSES = np.arange(60) % 2
HEIGHTS = np.arange(60) * 7 % 11
PARTS = np.repeat(["train", "val", "test"], [10, 10, 40])
PRICES = np.random.default_rng(0).normal(size=60).round(3)


def get_part_sizes(graph):
    return [len(part) for part in graph.split.get_parts()]


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"split": PARTS}, {}),
        ({"subset": PARTS}, {}),
        ({"phase": PARTS}, {"split_column": "phase"}),
        ({f"{part}_mask": part == PARTS for part in ("train", "val", "test")}, {}),
        ({f"is_{part}": (part == PARTS).astype(int) for part in ("val", "test")}, {}),
    ],
)
@pytest.mark.parametrize("labels", [pd.DataFrame({"label": CLASSES}), CLASSES])
def test_split_in_the_feature_table_is_used(columns, options, labels):
    graph = load(RING, features=pd.DataFrame({"height": HEIGHTS, **columns}), labels=labels, **options)
    assert graph.split.test.tolist() == list(range(20, 60))
    assert get_part_sizes(graph) == [10, 10, 40]
    assert feature_names(graph) == ["height"]


def test_conflicting_splits_raise_input_error():
    with pytest.raises(InputError, match="two splits"):
        load(
            RING,
            features=pd.DataFrame({"split": PARTS}),
            labels=pd.DataFrame({"y": CLASSES, "split": PARTS[::-1]}),
        )


def test_lone_boolean_named_valid_is_a_feature():
    graph = load(RING, features=pd.DataFrame({"valid": HEIGHTS % 2}), labels=CLASSES)
    assert feature_names(graph) == ["valid"]


@pytest.mark.parametrize(
    ("graph_ids", "table_ids"),
    [(["085", "101"], ["85", "101"]), (["Ab", "cd"], ["AB", "CD"]), (["12", "1500"], ["12.0", "1,500"])],
)
def test_respelled_ids_join_the_existing_nodes(graph_ids, table_ids):
    graph = load(
        pd.DataFrame([graph_ids], columns=["source", "target"]),
        features=pd.DataFrame({"id": table_ids, "size": [2, 4]}),
    )
    assert graph.ids.tolist() == graph_ids
    assert get_raw_numbers(graph, "size").tolist() == [2, 4]


def test_ids_that_the_table_distinguishes_stay_distinct():
    edges = pd.DataFrame({"source": ["007"], "target": ["8"]})
    assert load(edges, features=pd.DataFrame({"id": ["007", "7"], "size": [2, 4]})).num_nodes == 3


def test_tables_without_ids_are_matched_by_position(write_file):
    labels = write_file("labels.csv", "".join(f"{label}\n" for label in CLASSES))
    features = write_file(
        "features.csv", "".join(f"{height},{price}\n" for height, price in zip(HEIGHTS, PRICES, strict=True))
    )
    graph = load(RING, labels=labels, features=features)
    assert graph.labels.tolist() == CLASSES.tolist()
    assert get_raw_numbers(graph, "2") == pytest.approx(PRICES, abs=1e-6)


def test_class_spellings_are_merged():
    graph = load(RING, labels=dict(enumerate(["yes", "no"] * 29 + ["Yes", "NO."])))
    assert graph.classes == ("no", "yes")
    assert graph.labels[-2:].tolist() == [1, 0]


def test_array_of_names_has_markers_and_spellings_too():
    graph = load(RING, labels=["no", "yes", "yes", "Yes", "NULL"] * 12)
    assert graph.classes == ("no", "yes")
    assert graph.labels[:5].tolist() == [0, 1, 1, 1, -1]


def test_partition_column_without_part_names_is_a_feature():
    graph = load(RING, features=pd.DataFrame({"partition": HEIGHTS}), labels=CLASSES)
    assert feature_names(graph) == ["partition"]


def test_class_with_one_node_is_trained_on():
    graph = load(RING, labels=dict(enumerate(["a", "b"] * 29 + ["c"])))
    assert 58 in graph.split.train


def load_npz(path):
    np.savez(path / "g.npz", edges=RING.to_numpy(), y=PRICES)
    return load(path / "g.npz")


def load_turtle(path):
    triples = "".join(
        f"<n{index:02}> <price> {price} ; <next> <n00> .\n" for index, price in enumerate(PRICES)
    )
    (path / "g.ttl").write_text(triples)
    return load(path / "g.ttl", label_predicate="price")


def load_networkx(path):
    ring = nx.cycle_graph(60)
    nx.set_node_attributes(ring, dict(enumerate(PRICES)), "price")
    return load(ring, label_column="price")


@pytest.mark.parametrize(
    "load_graph",
    [
        lambda path: load(RING, labels=PRICES),
        lambda path: load(RING, labels=dict(enumerate(PRICES))),
        lambda path: load(
            RING, labels={index: f"{price} €".replace(".", ",") for index, price in enumerate(PRICES)}
        ),
        load_npz,
        load_turtle,
        load_networkx,
        pytest.param(
            lambda path: load(to_spektral(Graph(RING.to_numpy(), labels=PRICES))), marks=pytest.mark.slow
        ),
    ],
)
def test_non_integer_labels_are_regression_targets(load_graph, tmp_path):
    graph = load_graph(tmp_path)
    assert graph.numeric_labels
    assert graph.labels.tolist() == PRICES.tolist()
    assert get_part_sizes(graph) == [36, 12, 12]
    assert "--task classify" in graph.source["notes"][-1]


def test_numeric_labels_option_overrides_the_inference():
    ratings = dict(enumerate(np.arange(60) % 5 + 1))
    assert load(RING, labels=ratings).classes == ("1", "2", "3", "4", "5")
    assert load(RING, labels=ratings, numeric_labels=True).labels[:2].tolist() == [1, 2]
    assert load(RING, labels=CLASSES / 2, numeric_labels=False).classes == ("0.0", "0.5")
    assert load("karate", numeric_labels=True).labels.max() == 3.0


def test_codes_with_leading_zeros_are_classes():
    graph = load(make_ring(90), labels={index: f"{index % 30 * 7:03}" for index in range(90)})
    assert len(graph.classes) == 30


def test_like_keeps_the_kind_of_labels():
    later = load(RING, labels=dict(enumerate(CLASSES)), like=load(RING, labels=PRICES))
    assert later.numeric_labels


def test_word_among_numeric_labels_raises_input_error():
    with pytest.raises(InputError, match="row 60: the label 'about 3' is not a number"):
        load(RING, labels=dict(enumerate([*PRICES[:-1], "about 3"])))
