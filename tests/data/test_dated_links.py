"""A held-out link is scored from the edges that are dated before it, and predictions use all edges."""

import numpy as np
import pandas as pd
import pytest

import tfmarkov
from tfmarkov import InputError, LinkPredictor, load
from tfmarkov.data import compute_fingerprint, link_splitter
from tfmarkov.data.link_splitter import split_links
from tfmarkov.data.links import compute_pair_keys, get_known_links, merge_held_out_links
from tfmarkov.data.serialization import load_graph, save_graph
from tfmarkov.tasks.link_evaluation import RankingEvaluator

FIRST_DAY = pd.Timestamp("2024-01-01")
NODE_COUNT = 40
SMALL_MODEL = {"markov": "none", "width": 8, "seed": 0}
LAYOUTS = pytest.mark.parametrize(
    ("columns", "directed"),
    [([], False), ([], True), (["weight"], False), (["type"], True), (["type", "weight"], True)],
)


def make_events(columns=("type", "weight"), seed=0, row_count=500, day_count=60):
    """Return random dated edges with repeats, self-loops, inverses and ties."""
    rng = np.random.default_rng(seed)
    events = pd.DataFrame(rng.integers(NODE_COUNT, size=(row_count, 2)), columns=["source", "target"])
    events["type"] = rng.choice(["calls", "pays"], row_count)
    events["weight"] = rng.integers(1, 9, row_count) / 4
    events["date"] = FIRST_DAY + pd.to_timedelta(rng.integers(day_count, size=row_count), "D")
    return events[["source", "target", *columns, "date"]]


def get_link_dates(events, graph, links):
    """Return the date on which each of `links` first occurs in `events`."""
    relations = pd.Index(graph.relations).get_indexer(events["type"]) if "type" in events else 0
    keys = graph.compute_link_keys(np.insert(events[["source", "target"]].to_numpy(), 1, relations, axis=1))
    return events["date"].groupby(keys).min()[graph.compute_link_keys(links)]


def get_cutoff(events, graph):
    return get_link_dates(events, graph, np.concatenate([graph.links.validation, graph.links.test])).min()


def list_edges(graph):
    """Return the source, target, relation and weight of each edge that carries messages."""
    return sorted(zip(*graph.get_directed_edges(), strict=True))


def change_future(events, cutoff, rng):
    """Reweight the rows after `cutoff`, and add later repeats, inverses, relations and self-loops."""
    added = events.sample(300, replace=True, random_state=rng).reset_index(drop=True)
    added.loc[:99, ["source", "target"]] = added.loc[:99, ["target", "source"]].to_numpy()
    added.loc[100:119, "target"] = added.loc[100:119, "source"]
    added["date"] = added["date"].clip(lower=cutoff) + pd.to_timedelta(rng.integers(1, 9, len(added)), "D")
    if "type" in events:
        added["type"] = rng.permutation(added["type"].to_numpy())
    changed = pd.concat([events, added], ignore_index=True)
    if "weight" in events:
        changed.loc[changed["date"] > cutoff, "weight"] *= 3
    return changed


def join_notes(graph):
    return " ".join(graph.source["notes"])


@LAYOUTS
@pytest.mark.parametrize("seed", range(4))
def test_later_edges_do_not_change_the_graph_that_scores_a_link(columns, directed, seed):
    events = make_events(columns, seed)
    graph = split_links(load(events, directed=directed))
    changed = change_future(events, get_cutoff(events, graph), np.random.default_rng(seed))
    assert list_edges(split_links(load(changed, directed=directed))) == list_edges(graph)


@LAYOUTS
@pytest.mark.parametrize("day_count", [2, 5, 60, 10_000])
def test_training_graph_is_the_table_before_the_first_held_out_link(columns, directed, day_count):
    events = make_events(columns, day_count=day_count)
    graph = split_links(load(events, directed=directed))
    past = events[events["date"] < get_cutoff(events, graph)].drop(columns="date")
    assert list_edges(graph) == list_edges(load(past, directed=directed))


@LAYOUTS
def test_validation_links_precede_test_links(columns, directed):
    events = make_events(columns)
    graph = split_links(load(events, directed=directed))
    validation, test = (get_link_dates(events, graph, part) for part in graph.links.get_parts()[1:])
    assert validation.max() < test.min()


@LAYOUTS
def test_predictions_use_all_edges(columns, directed):
    events = make_events(columns)
    expected = load(events.drop(columns="date"), directed=directed)
    graph = split_links(load(events, directed=directed))
    assert list_edges(merge_held_out_links(graph)) == list_edges(expected)
    known_keys = graph.compute_link_keys(get_known_links(graph))
    assert sorted(known_keys) == sorted(graph.compute_link_keys(expected.get_triples()))


def count_filtered_targets(graph, links):
    evaluator = RankingEvaluator(graph, links)
    ranges = zip(evaluator.starts[: len(links)], evaluator.ends[: len(links)], strict=True)
    return [len(set(evaluator.known_targets[start:end])) for start, end in ranges]


def test_test_ranks_are_filtered_by_all_known_links():
    events = make_events()
    graph = split_links(load(events))
    known = load(events).get_triples()
    expected = [np.all(known[:, :2] == link[:2], axis=1).sum() for link in graph.links.test]
    assert count_filtered_targets(graph, graph.links.test) == expected


def test_validation_ranks_are_filtered_by_the_links_before_the_test_links():
    events = make_events()
    graph = split_links(load(events))
    known = load(events[events["date"] < get_link_dates(events, graph, graph.links.test).min()]).get_triples()
    expected = [np.all(known[:, :2] == link[:2], axis=1).sum() for link in graph.links.validation]
    assert count_filtered_targets(graph, graph.links.validation) == expected


def test_directed_edge_does_not_take_the_time_of_its_reverse():
    events = pd.DataFrame({"source": [0, 1], "target": [1, 0], "date": ["2024-01-01", "2024-06-01"]})
    assert load(events, directed=True).edge_times.astype("datetime64[D]").astype(str).tolist() == list(
        events["date"]
    )


def test_later_dump_is_split_at_its_own_cutoff():
    events = make_events()
    previous = split_links(load(events[events["date"] < FIRST_DAY + pd.Timedelta(days=30)]))
    graph = split_links(load(events, like=previous), previous)
    assert compute_fingerprint(graph) == compute_fingerprint(split_links(load(events)))


def test_date_that_most_pairs_share_is_divided():
    events = make_events(day_count=1)
    events.loc[:2, "date"] -= pd.Timedelta(days=1)
    repeats = events.assign(date=FIRST_DAY + pd.Timedelta(days=1))
    graph = split_links(load(pd.concat([events, repeats])))
    assert len(graph.edges) / len(load(events).edges) == pytest.approx(0.85, abs=0.03)
    assert list_edges(graph) == list_edges(split_links(load(events)))


def test_pairs_beyond_the_limit_are_not_trained_on(monkeypatch):
    monkeypatch.setattr(link_splitter, "MAX_HELD_OUT_PAIRS", 5)
    events = make_events([], day_count=4)
    graph = split_links(load(events))
    assert [len(graph.links.validation), len(graph.links.test)] == [5, 5]
    assert graph.edge_times.max() < get_cutoff(events, graph)


def test_undated_rows_are_only_used_for_predictions():
    events = make_events()
    undated = make_events(seed=1, row_count=50).assign(date=pd.NaT)
    graph = split_links(load(pd.concat([events, undated])))
    assert compute_fingerprint(graph) == compute_fingerprint(split_links(load(events)))
    assert merge_held_out_links(graph).weights.sum() == events["weight"].sum() + undated["weight"].sum()
    assert "50 edges have no date" in join_notes(graph)


def test_relation_without_dates_is_static():
    static = make_events(seed=1, row_count=50).assign(type="knows", date=pd.NaT)
    graph = split_links(load(pd.concat([make_events(), static])))
    assert graph.weights[graph.edge_types == graph.relations.index("knows")].sum() == static["weight"].sum()
    assert "50 edges are in tables or relations without dates" in join_notes(graph)


def test_too_few_dated_pairs_raise_input_error():
    events = make_events()
    with pytest.raises(InputError, match="with dates, or list the time column in --drop"):
        split_links(load(events.assign(type="pays", date=events["date"][:3])))


def test_given_split_is_kept_and_its_later_training_edges_are_counted():
    events = make_events()
    events["split"] = np.random.default_rng(0).choice(["train"] * 8 + ["valid", "test"], len(events))
    graph = load(events)
    is_training = events["split"] == "train"
    later_count = (events["date"][is_training] > events["date"][~is_training].min()).sum()
    assert compute_fingerprint(graph) == compute_fingerprint(load(events.drop(columns="date")))
    assert f"{later_count} training edges are later than the first held-out link" in join_notes(graph)


def test_validation_links_taken_from_a_given_split_follow_its_training_edges():
    events = make_events()
    events["split"] = np.where(events["date"] < FIRST_DAY + pd.Timedelta(days=50), "train", "test")
    graph = load(events)
    past = events[events["date"] < get_link_dates(events, graph, graph.links.validation).min()]
    assert list_edges(graph) == list_edges(load(past.drop(columns=["date", "split"])))
    assert "training edges are later" not in join_notes(graph)


@pytest.mark.parametrize("directed", [False, True])
def test_dates_do_not_change_the_fingerprint_of_format_1(directed):
    events = make_events()
    events["weight"] /= 7
    dated, undated = (load(frame, directed=directed) for frame in (events, events.drop(columns="date")))
    assert compute_fingerprint(dated) == compute_fingerprint(undated)
    dated, undated = (split_links(graph, uniform=True) for graph in (dated, undated))
    assert compute_fingerprint(dated) == compute_fingerprint(undated)


@pytest.mark.parametrize("is_split", [False, True])
def test_stored_and_reloaded_graphs_keep_their_history(is_split, tmp_path):
    graph = load(make_events())
    expected = split_links(graph)
    save_graph(expected if is_split else graph, tmp_path)
    restored = split_links(load(load_graph(tmp_path), directed=True))
    assert compute_fingerprint(restored) == compute_fingerprint(expected)
    assert list_edges(merge_held_out_links(restored)) == list_edges(graph)


def test_replacing_edges_drops_the_history():
    graph = load(make_events())
    assert graph.replace(weights=np.ones(len(graph.edges))).edge_history is None


@pytest.mark.slow
def test_later_edges_change_predictions_but_not_held_out_scores():
    events = make_events()
    graph = split_links(load(events))
    changed = load(change_future(events, get_cutoff(events, graph), np.random.default_rng(0)))
    scores, embeddings = [], []
    for model in (LinkPredictor(source, **SMALL_MODEL) for source in (graph, changed)):
        model.compile()
        model.fit(*model.graph.train, epochs=2, verbose=0)
        scores.append(model.predict(graph.links.test))
        embeddings.append(model.head.compute_embeddings(model.graph))
    np.testing.assert_allclose(*scores, atol=1e-6)
    assert not np.allclose(*embeddings, atol=1e-3)


@pytest.mark.slow
def test_previous_model_is_compared_on_the_links_that_it_has_not_seen():
    events = make_events([], row_count=1500)
    previous = LinkPredictor(load(events.drop(columns="date")), **SMALL_MODEL)
    result = tfmarkov.train(load(events), previous=previous, epochs=1)
    graph = result.model.graph
    test_keys, unseen_keys = (
        compute_pair_keys(item.links.test, NODE_COUNT) for item in (graph, previous.graph)
    )
    links = graph.links.test[np.isin(test_keys, unseen_keys)]
    assert 0 < len(links) < len(test_keys)
    expected = result.model.evaluate(links, return_dict=True, verbose=0)["roc_auc"]
    assert result.metrics["previous"]["new"] == pytest.approx(expected)
