import numpy as np
import pandas as pd
import pytest

from tests.readers.helpers import get_contents, make_ring
from tfmarkov import InputError, load
from tfmarkov.io import feature_names

RING = make_ring(60)
CLASSES = np.random.default_rng(0).permutation(np.arange(60) % 3)
PARTS = ["train"] * 40 + ["val"] * 10 + ["Test"] * 10


def write_staff_graph(write_file, classes, extra=""):
    """People whose group is stated, mirrored by an inverse, by a literal and by a type."""
    lines = ["@prefix : <http://e/> .", extra]
    for i, c in enumerate(classes):
        lines.append(f':p{i} :affiliation :g{c} ; :code "G{c}" ; a :Person, :Kind{c} ; :age {i} .')
        lines.append(f":g{c} :employs :p{i} . :p{i} :knows :p{(i + 1) % 60} ; :desk [ :floor {i % 7} ] .")
    return write_file("kg.ttl", "\n".join(lines))


def test_the_split_is_stratified_and_seeded():
    labels = dict(enumerate(["a"] * 50 + ["b"] * 10))
    graph = load(RING, labels=labels)
    assert [np.bincount(part[1]).tolist() for part in (graph.train, graph.validation, graph.test)] == [
        [30, 6],
        [10, 2],
        [10, 2],
    ]
    assert (load(RING[::-1], labels=dict(reversed(labels.items()))).split.test == graph.split.test).all()
    assert (load(RING, labels=labels, split_seed=1).split.test != graph.split.test).any()


def test_split_without_validation_nodes_becomes_folds():
    graph = load(RING, labels=pd.DataFrame({"label": CLASSES, "split": ["train"] * 50 + ["test"] * 10}))
    assert (
        len(graph.splits) == 5 and graph.split.borrowed and graph.split.test.tolist() == list(range(50, 60))
    )


def test_headerless_label_table_reports_unknown_ids(write_file):
    graph = load(RING, labels=write_file("l.csv", "".join(f"{i},{'ab'[i % 2]}\n" for i in range(62))))
    assert graph.labels.tolist() == [0, 1] * 30
    assert graph.source["missing"] == ["60", "61"]


@pytest.mark.parametrize(
    "text",
    [
        "id,label\n0,a;b\n1,b\n2,a\n",
        'id,label\n0,"a, b"\n1,b\n2,a\n',
        "id,label\n0,a\n0,b\n1,b\n2,a\n",
        "id,a,b\n0,1,1\n1,0,1\n2,1,0\n",
    ],
)
def test_multi_label_layouts_give_the_same_labels(write_file, text):
    graph = load(RING, labels=write_file("l.csv", text), multi_label=True)
    assert graph.classes == ("a", "b")
    assert graph.labels[:4].tolist() == [[1, 1], [0, 1], [1, 0], [-1, -1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,label\nx,a\ny,b\n", "No id in column 'id'.*--id-column"),
        ("id,label\n0,a\n0,b\n", "'0' has two labels.*--multi-label"),
        ("id,label\n0,a\n1,b\n2,c\n3,d\n", "too few to split into 4 classes.*--split-column"),
        ("id,label\n0,a\n1,a\n2,a\n", "second class"),
        ("id,label,split\n0,a,trian\n", "Did you mean 'train'"),
        ("id,label,split\n0,a,train\n0,a,test\n", "two splits"),
        ("id,label,split\n0,a,test\n1,b,test\n", "No labeled node is in the training split"),
        ("id,name,kind\n0,a,b\n", "--label-column"),
    ],
)
def test_invalid_label_table_raises_input_error(write_file, text, message):
    with pytest.raises(InputError, match=message):
        load(RING, labels=write_file("l.csv", text))


def test_leaking_predicates_are_removed(write_file):
    graph = load(write_staff_graph(write_file, CLASSES), label_predicate=":affiliation")
    assert [name.rpartition("/")[2] for name in graph.relations] == ["age", "desk", "floor", "knows"]
    assert [encoder["name"] for encoder in graph.encoders] == ["http://e/age", "http://e/floor"]
    assert graph.classes == ("http://e/g0", "http://e/g1", "http://e/g2")
    assert "http://e/g0" not in graph.ids
    assert len(graph.source["removed"]) == 4
    assert any("employs" in note for note in graph.source["notes"])


def test_keep_and_drop_override_the_leak_check(write_file):
    path = write_staff_graph(write_file, CLASSES)
    graph = load(path, label_predicate="affiliation", keep=["employs"], drop=["http://e/knows"])
    assert "http://e/employs" in graph.relations
    assert "http://e/knows" not in graph.relations
    with pytest.raises(InputError, match="holds the labels"):
        load(path, label_predicate="affiliation", keep=["affiliation"])
    with pytest.raises(InputError, match="no relation or column 'nope'"):
        load(path, drop=["nope"])


def test_test_labels_change_nothing_else(write_file):
    graphs = []
    for classes in (CLASSES, np.concatenate([CLASSES[:50], (CLASSES[50:] + 1) % 3])):
        labels = pd.DataFrame(
            {"id": [f"<http://e/p{i}>" for i in range(60)], "label": classes, "split": PARTS}
        )
        graphs.append(load(write_staff_graph(write_file, classes), labels=labels))
    assert get_contents(graphs[0], labels=False) == get_contents(graphs[1], labels=False)
    assert (graphs[0].test[1] != graphs[1].test[1]).all()


def test_leaking_columns_are_removed():
    noise = np.random.default_rng(1).random(60)
    features = pd.DataFrame(
        {
            "copy": CLASSES * 2.5,
            "partial": np.where(noise < 0.6, np.array(["x", "y", "z"])[CLASSES], ""),
            "wrong on test nodes": np.where(np.arange(60) < 50, CLASSES, 0),
            **{f"is {c}": (c == CLASSES).astype(int) for c in range(3)},
            "hint": np.where(noise < 0.7, CLASSES, (CLASSES + 1) % 3),
            "size": CLASSES + 3 * noise,
            "split": PARTS,
        }
    )
    graph = load(RING, features=features, labels=pd.DataFrame({"label": CLASSES, "split": PARTS}))
    assert feature_names(graph) == ["hint", "size"]


def test_leaking_array_column_is_zeroed():
    graph = load(RING, labels=CLASSES, features=np.column_stack([np.arange(60), CLASSES]))
    assert graph.source["removed"] == ["feature 1"]
    assert graph.features.sum(axis=0).tolist() == [1770, 0]


def test_copy_of_one_of_several_labels_is_removed():
    indicators = np.random.default_rng(2).integers(0, 2, (60, 4))
    graph = load(
        RING,
        labels=indicators[:, :3],
        features=pd.DataFrame({"copy": indicators[:, 1], "other": indicators[:, 3]}),
    )
    assert graph.multi_label
    assert feature_names(graph) == ["other"]


def test_friends_of_the_same_class_are_no_leak():
    pairs = [(i, "knows", j) for i in range(60) for j in range(60) if i != j and CLASSES[i] == CLASSES[j]]
    graph = load(pd.DataFrame(pairs, columns=["source", "type", "target"]), labels=CLASSES)
    assert graph.relations == ("knows",)


def test_a_common_value_is_no_leak_of_a_common_class():
    labels = np.arange(600) % 100 == 0
    edges = pd.DataFrame({"source": range(600), "target": np.roll(range(600), 1)})
    graph = load(edges, labels=labels, features=pd.DataFrame({"same": "x", "flag": np.arange(600) % 97 == 5}))
    assert graph.source["removed"] == []


def test_row_numbers_are_not_taken_for_ids():
    labels = pd.DataFrame({"person": range(59, 29, -1), "label": CLASSES[:30]})
    assert load(RING, labels=labels).labeled_nodes.tolist() == list(range(30, 60))
    with pytest.raises(InputError, match="could be 'unnamed 0' or 'person'"):
        load(RING, labels=labels.assign(person=range(50, 80)))
    with pytest.raises(InputError, match="Did you mean 'person'"):
        load(RING, labels=labels, id_column="persn")
