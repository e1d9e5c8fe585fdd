"""Default, inherited and ignored settings."""

import warnings

import numpy as np
import pytest

from tests.helpers import make_community_graph, make_regression_graph
from tfmarkov import Graph, InputError
from tfmarkov.data.link_splitter import split_links
from tfmarkov.errors import TfmarkovWarning
from tfmarkov.settings import Settings, inherit_settings, resolve_settings
from tfmarkov.settings.memory import estimate_peak_bytes

PLAIN = make_community_graph()
TYPED = make_community_graph(num_relations=2, num_features=0)


def resolve_inherited_settings(graph, previous_overrides, overrides):
    return resolve_settings(graph, *inherit_settings(resolve_settings(graph, previous_overrides), overrides))


@pytest.mark.parametrize(("homophily", "expected"), [(0.9, "scores"), (0.1, "blocks")])
def test_default_layout_follows_homophily(homophily, expected):
    assert (
        resolve_settings(make_community_graph(300, homophily=homophily), {}).architecture.layout == expected
    )


def test_typed_graph_defaults_to_a_solved_relational_equilibrium():
    architecture = resolve_settings(TYPED, {"width": 5}).architecture
    assert architecture.name == "equilibrium"
    assert architecture.model == "rgcn"
    assert architecture.identity == "pairs"
    assert architecture.depth is None
    assert architecture.width == 5


@pytest.mark.parametrize(
    ("graph", "task", "metric"),
    [
        (PLAIN, "classify", "accuracy"),
        (make_regression_graph(), "regress", "r2"),
        (PLAIN.replace(labels=np.arange(90) * 1000, classes=(), numeric_labels=None), "regress", "r2"),
        (split_links(PLAIN), "link", "roc_auc"),
        (split_links(TYPED), "link", "mrr"),
    ],
)
def test_default_task_and_metric_follow_the_graph(graph, task, metric):
    settings = resolve_settings(graph, {})
    assert settings.task.name == task
    assert settings.task.metric == metric


@pytest.mark.parametrize("graph", [make_community_graph(300), make_regression_graph(300)], ids=repr)
def test_test_labels_change_no_default(graph):
    labels = graph.labels.copy()
    labels[graph.split.test] = 0
    assert resolve_settings(graph.replace(labels=labels), {}) == resolve_settings(graph, {})


def test_settings_survive_conversion_to_a_dict():
    settings = resolve_settings(TYPED, {"markov": "chain", "beta": 0.5})
    assert Settings.from_dict(settings.to_dict(), settings.explicit_names) == settings


def test_memory_limit_selects_the_full_graph_then_sampling_then_an_error():
    rng = np.random.default_rng(0)
    graph = Graph(
        rng.integers(30_000, size=(100_000, 2)),
        edge_types=rng.integers(133, size=100_000),
        labels=np.where(np.arange(30_000) < 500, np.arange(30_000) % 3, -1),
    )
    full_batch = resolve_settings(graph, {})
    assert full_batch.training.fanout == 0
    memory = 0.99e-9 * estimate_peak_bytes(graph, full_batch)
    assert resolve_settings(graph, {"memory": memory}).training.fanout == 10
    with pytest.raises(InputError, match=r"needs about \d\.\d GB of memory, and may use 0.5 GB"):
        resolve_settings(graph, {"memory": 0.5})


def test_gcn_after_rgcn_inherits_only_explicit_settings():
    settings = resolve_inherited_settings(TYPED, {"width": 12}, {"model": "gcn"})
    assert settings == resolve_settings(TYPED, {"width": 12, "model": "gcn"})


def test_another_architecture_inherits_only_the_task():
    settings = resolve_inherited_settings(PLAIN, {"task": "link", "beta": 0.3}, {"markov": "none"})
    assert settings == resolve_settings(PLAIN, {"task": "link", "markov": "none"})


def test_same_architecture_inherits_derived_settings():
    previous = resolve_settings(PLAIN, {})
    settings = resolve_settings(make_community_graph(600), *inherit_settings(previous, {"width": 8}))
    assert settings.to_dict() == previous.to_dict() | {"width": 8}


def test_inherited_settings_are_not_reported_as_ignored():
    settings = resolve_inherited_settings(PLAIN, {"floor": 0.2, "gamma": 0.5}, {"width": 8})
    assert settings.get_ignored_names() == []


def test_inheriting_for_another_task_raises_input_error():
    with pytest.raises(InputError, match="task is 'classify'"):
        resolve_inherited_settings(PLAIN, {}, {"task": "link"})


@pytest.mark.parametrize(
    ("overrides", "name"),
    [
        ({"gamma": 0.5}, "gamma"),
        ({"markov": "none", "beta": 0.5}, "beta"),
        ({"markov": "loss", "layout": "states"}, "layout"),
        ({"bases": 2}, "bases"),
        ({"blocks": 2}, "blocks"),
        ({"floor": 0.2}, "floor"),
        ({"depth": 3, "tolerance": 1e-5}, "tolerance"),
        ({"decoder": "dot"}, "decoder"),
        ({"task": "link", "consistency": 1.0}, "consistency"),
    ],
)
def test_setting_without_effect_is_reported(overrides, name):
    with pytest.warns(TfmarkovWarning, match=f"ignored: {name}\\.$"):
        resolve_settings(PLAIN, overrides).warn_about_ignored()


def test_settings_with_effect_are_not_reported():
    with warnings.catch_warnings(record=True, action="always") as caught:
        resolve_settings(PLAIN, {"layout": "blocks", "blocks": 2, "seed": 3}).warn_about_ignored()
    assert caught == []


@pytest.mark.parametrize(
    ("graph", "overrides", "message"),
    [
        (PLAIN, {"gama": 0.5}, "Did you mean 'gamma'"),
        (PLAIN, {"gamma": 2}, "at most 1"),
        (PLAIN, {"markov": "loss", "depth": 1}, "at least 2"),
        (PLAIN, {"markov": "chain", "fanout": 3}, "`fanout` must be 0"),
        (PLAIN, {"identity": "pairs"}, "needs `model='rgcn'`"),
        (PLAIN, {"metric": "r2"}, "accuracy, roc_auc, macro_f1"),
        (PLAIN, {"task": "regress"}, "labels that are numbers"),
        (TYPED, {"task": "link", "width": 7}, "even"),
        (TYPED, {"task": "link", "metric": "accuracy"}, "mrr, roc_auc"),
        (TYPED, {"markov": "none", "identity": "none"}, "no input"),
        (Graph([[0, 1]]), {}, "no labels"),
    ],
)
def test_invalid_settings_raise_input_error(graph, overrides, message):
    with pytest.raises(InputError, match=message):
        resolve_settings(graph, overrides)
