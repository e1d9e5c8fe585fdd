"""No row later than an example's time changes its prediction, for any candidate."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfmarkov
from tests.relational.databases import (
    delete_later_rows,
    make_random_database,
    make_random_examples,
    scramble_later_rows,
)
from tests.relational.shop import make_labels, make_shop
from tfmarkov import Graph
from tfmarkov.data.database import DatabaseExamples
from tfmarkov.preprocessing.relational.example_graph import make_example_graph
from tfmarkov.preprocessing.relational.row_features import fit_row_features
from tfmarkov.sampling.temporal_sampler import TemporalSampler
from tfmarkov.selection.ensemble import fitting
from tfmarkov.selection.ensemble.weighting import Term, Weighting

CANDIDATE_COUNT = 9


def sample_canonical_subgraph(database, entity, row, time, like):
    """Return the subgraph of one example as arrays. The order of the visible rows must be preserved."""
    examples = dataclasses.replace(like.relational, database=database, rows=np.array([row]))
    graph = like.replace(num_nodes=1, ids=None, node_times=[time], features=[[0]], relational=examples)
    tensors = TemporalSampler(graph, 3).sample_subgraph(np.arange(1))
    return [*tensors.edges, *tensors.row_features]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 10_000), st.booleans())
def test_later_rows_do_not_change_a_subgraph(seed, deletes):
    database = make_random_database(seed)
    entity, rows, times = make_random_examples(database, seed, count=3)
    relations = [key.name for key in database.iterate_foreign_keys()]
    examples = DatabaseExamples(database, entity, rows, {"rows": fit_row_features(database, times.min())})
    like = Graph((), num_nodes=3, edge_types=np.empty(0, int), relations=relations, relational=examples)
    for row, time in zip(rows, times, strict=True):
        changed, row_maps = (delete_later_rows if deletes else scramble_later_rows)(database, time)
        expected = sample_canonical_subgraph(database, entity, row, time, like)
        actual = sample_canonical_subgraph(changed, entity, row_maps[entity][row], time, like)
        for first, second in zip(expected, actual, strict=True):
            np.testing.assert_array_equal(first, second)


def test_subgraphs_are_disjoint_and_hold_the_latest_rows():
    shop = make_shop()
    graph = tfmarkov.load(shop, labels=make_labels(shop))
    nodes = graph.split.test
    edges = TemporalSampler(graph, 4).sample_subgraph(nodes).edges
    is_order = edges.relation == graph.relations.index("orders.customer_id")
    assert len(np.unique(edges.source[is_order])) == is_order.sum()
    orders = shop["orders"]
    expected = [
        min(((orders["customer_id"] == name) & (orders["order_date"] <= time)).sum(), 4)
        for name, time in zip(graph.relational.get_entity_ids()[nodes], graph.node_times[nodes], strict=True)
    ]
    assert np.bincount(edges.target[is_order], minlength=len(nodes)).tolist() == expected


@pytest.fixture(scope="module")
def model_of_all_candidates():
    """An ensemble in which each candidate has the same weight, on a database with past labels."""

    def weight_equally(table, candidates):
        terms = [Term(item, None, item.predictions[table.folds.scored_rows]) for item in candidates]
        return Weighting(table, terms, np.full(len(terms), 1 / len(terms)), terms[0].predictions)

    shop = make_shop()
    graph = tfmarkov.load(shop, labels=make_labels(shop), label_window="30d")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "fit_weighting", weight_equally)
        patch.setattr("tfmarkov.selection.ensemble.network_candidates.MAX_Z_SCORE", np.inf)
        result = tfmarkov.train(graph, epochs=2)
    assert [entry["weight"] for entry in result.metrics["candidates"]] == [
        1 / CANDIDATE_COUNT
    ] * CANDIDATE_COUNT
    return result.model


@pytest.mark.slow
@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 10_000), st.booleans())
def test_later_rows_do_not_change_any_candidate(model_of_all_candidates, seed, deletes):
    model = model_of_all_candidates
    graph, examples = model.graph, model.graph.relational
    time = np.random.default_rng(seed).choice(graph.node_times)
    changed, row_maps = (
        delete_later_rows(examples.database, time)
        if deletes
        else scramble_later_rows(examples.database, time, seed)
    )
    changed_examples = dataclasses.replace(
        examples, database=changed, rows=row_maps["customers"][examples.rows]
    )
    changed_graph = make_example_graph(graph, changed_examples, graph.node_times)
    # An embedding holds the networks' states and each member's predictions.
    expected, actual = (model.compute_embeddings(item) for item in (graph, changed_graph))
    is_protected = graph.node_times <= time
    np.testing.assert_allclose(actual[is_protected], expected[is_protected], atol=1e-4)
    assert is_protected.all() or not np.allclose(actual[~is_protected], expected[~is_protected], atol=1e-2)


@pytest.mark.slow
def test_training_again_without_later_rows_and_labels_gives_the_same_test_predictions():
    shop = make_shop()
    labels = make_labels(shop)
    dates = labels["date"].unique()
    labels["split"] = np.select(
        [labels["date"] >= dates[-2], labels["date"] == dates[-3]], ["test", "val"], "train"
    )
    time = dates[-2]
    orders = shop["orders"]
    is_later = orders["order_date"] > time
    changed_orders = orders.assign(amount=orders["amount"].mask(is_later, 1e6))[
        ~is_later | (orders.index % 3 == 0)
    ]
    changed_labels = labels.assign(
        outcome=labels["outcome"].mask(labels["split"] == "test", np.resize(["stays", "leaves"], len(labels)))
    )
    tables = [
        tfmarkov.predict(
            tfmarkov.train(tfmarkov.load(data, labels=table, label_window="30d"), epochs=2), at=time
        )
        for data, table in ((shop, labels), (shop | {"orders": changed_orders}, changed_labels))
    ]
    pd.testing.assert_frame_equal(*tables, atol=1e-6)
