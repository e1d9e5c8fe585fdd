"""Stratified splits, and the examples that they index."""

import numpy as np
import pytest

from tests.helpers import make_community_graph
from tfmarkov import Graph, InputError, Split
from tfmarkov.data import Dataset
from tfmarkov.data.splitters import assign_stratified_parts, make_folds

GRAPH = make_community_graph()


def test_each_class_is_split_60_20_20():
    labels = np.repeat([0, 1], [100, 5])
    parts = assign_stratified_parts(labels, seed=0)
    assert [np.bincount(parts[labels == label]).tolist() for label in (0, 1)] == [[60, 20, 20], [3, 1, 1]]


def test_each_quantile_of_numeric_labels_is_split_60_20_20():
    labels = np.random.default_rng(0).lognormal(size=200)
    parts = assign_stratified_parts(labels, seed=0)
    assert np.bincount(parts[labels > np.quantile(labels, 0.9)]).tolist() == [12, 4, 4]


def test_folds_validate_each_training_and_validation_node_once():
    validated = np.concatenate([fold.validation for fold in make_folds(GRAPH, 4)])
    np.testing.assert_array_equal(np.sort(validated), np.union1d(GRAPH.split.train, GRAPH.split.validation))


def test_more_folds_than_nodes_raise_input_error():
    with pytest.raises(InputError, match="k=64"):
        make_folds(GRAPH, 64)


def test_dataset_splits_index_examples_and_not_nodes():
    graph = Graph(
        [[0, 1]],
        labels=[-1, 1, -1, 0],
        node_times=["2020", "2021", "2022", "2023"],
        splits=[Split([3], test=[1])],
    )
    dataset = Dataset.from_labeled_nodes(graph)
    training = dataset.examples.take_rows(dataset.get_split().train)
    assert dataset.get_split().train.tolist() == [1]
    assert training.inputs.tolist() == [3]
    assert training.targets.tolist() == [0]
    assert training.times == np.datetime64("2023")
