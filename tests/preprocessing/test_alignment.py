import numpy as np
import pandas as pd
import pytest

from tests.readers.helpers import get_contents
from tfmarkov import InputError, load


def make_dump(numbers, relation="knows"):
    ids = [f"n{i}" for i in numbers]
    edges = pd.DataFrame({"a": ids, "b": np.roll(ids, 1), "how": relation})
    features = pd.DataFrame({"id": ids, "age": list(numbers), "city": [f"c{i % 4}" for i in numbers]})
    return edges, features, pd.DataFrame({"id": ids, "label": ["xyz"[i % 3] for i in numbers]})


@pytest.fixture
def old():
    edges, features, labels = make_dump(range(10, 70))
    return load(edges, features=features.assign(copy=labels["label"]), labels=labels, type_column="how")


def get_part_ids(graph):
    return [set(graph.ids[part]) for part in (graph.split.train, graph.split.validation, graph.split.test)]


def test_features_match_by_name(old):
    edges, features, labels = make_dump(range(80), "admires")
    features = features.assign(extra=1, copy=labels["label"]).iloc[::-1, ::-1].rename(columns={"age": "Age"})
    new = load(edges, features=features, like=old)
    np.testing.assert_array_equal(new.features[new.get_node_indices(old.ids)], old.features)
    assert new.relations == ("knows", "admires")
    assert (new.edge_types == 1).all()
    assert new.classes == old.classes
    assert new.labels is None
    assert new.encoders == old.encoders
    assert new.source["unseen"] == {"nodes": 20, "columns": 1, "relations": 1}


def test_the_features_table_is_needed_again(old):
    edges, features, _ = make_dump(range(80))
    with pytest.raises(InputError, match=r"'age' is missing.*--features"):
        load(edges, like=old)
    assert not load(edges, features=features.drop(columns="age"), like=old, drop=["age"]).features[:, 0].any()


def test_ids_keep_their_split_and_classes_their_order(old):
    edges, features, labels = make_dump(range(80))
    labels.loc[:4, "label"] = "a"
    new = load(edges, features=features, labels=labels, like=old)
    assert new.classes == ("x", "y", "z", "a")
    assert sum(map(len, get_part_ids(new))) == 80
    assert all(before < after for before, after in zip(get_part_ids(old), get_part_ids(new), strict=True))
    overridden = load(edges, features=features, labels=labels.assign(split="train"), like=old)
    assert get_part_ids(overridden)[2] == get_part_ids(old)[2]


def test_a_test_id_that_leaves_and_returns_is_still_a_test_id(old):
    graph = old
    for numbers in (range(40, 90), range(50, 100), range(100)):
        edges, features, labels = make_dump(numbers)
        graph = load(edges, features=features, labels=labels, like=graph)
    assert get_part_ids(old)[2] <= get_part_ids(graph)[2]
    assert not any(graph.source["absent"].values())


def test_leaks_stay_out_of_a_dump_without_labels(write_file):
    facts = "".join(f":p{i} :age {i} . :g{i % 2} :employs :p{i} .\n" for i in range(20))
    labels = "".join(f":p{i} :group :g{i % 2} .\n" for i in range(20))
    old = load(write_file("old.ttl", "@prefix : <http://e/> ." + facts + labels), label_predicate="group")
    new = load(write_file("new.ttl", "@prefix : <http://e/> ." + facts), like=old)
    assert new.relations == old.relations == ("http://e/age",)
    assert new.ids.tolist() == old.ids.tolist()
    assert (new.features == old.features).all()


@pytest.mark.slow
def test_builtin_dataset_is_unchanged_by_like(shared_data):
    for name in ("cora", "aifb"):
        old = load(name)
        assert get_contents(load(name, like=old)) == get_contents(old)
    assert (
        get_contents(load(shared_data / "aifb" / "aifb_stripped.nt.gz", like=old))[:5]
        == get_contents(old)[:5]
    )


def test_missing_weight_column_is_refused():
    edges = make_dump(range(20))[0]
    with pytest.raises(InputError, match="have weights, and these have none"):
        load(edges, like=load(edges.assign(weight=range(20))))


@pytest.mark.parametrize("numbers", [range(10, 70), range(100, 160)])
def test_mostly_missing_feature_rows_are_refused(old, numbers):
    edges, features, _ = make_dump(numbers)
    with pytest.raises(InputError, match=r"'age'.*40 of 60 nodes have no value"):
        load(edges, features=features[:20], like=old)


@pytest.mark.parametrize("numbers", [range(10, 70), range(100, 160)])
def test_renamed_categories_are_refused(old, numbers):
    edges, features, _ = make_dump(numbers)
    renamed = features.assign(city="city " + features["city"])
    with pytest.raises(InputError, match=r"'city'.*60 of 60 nodes have values that are new, such as 'city c"):
        load(edges, features=renamed, like=old)
    assert not load(edges, features=renamed, like=old, drop="city").features[:, 1:].any()


def test_a_few_missing_rows_and_new_categories_are_accepted(old):
    edges, features, _ = make_dump(range(10, 70))
    later = load(edges, features=features[5:].replace({"c0": "new"}), like=old)
    assert np.count_nonzero(later.features[:, 1:]) == 41


def test_input_of_the_earlier_graph_is_not_removed_as_a_leak(old):
    edges, features, labels = make_dump(range(10, 70))
    later = load(edges, features=features, labels=labels.assign(label=np.repeat(["x", "y"], 30)), like=old)
    np.testing.assert_array_equal(later.features, old.features)
    assert any("'age' predicts the training labels" in note for note in later.source["notes"])
