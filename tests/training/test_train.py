"""What `tfmarkov.train` fits, on which examples, and with which settings."""

import pytest

import tfmarkov
from tests.helpers import make_community_graph
from tfmarkov import InputError, NodeClassifier, Split
from tfmarkov.errors import TfmarkovWarning
from tfmarkov.function_cache import BufferedFunction
from tfmarkov.training.trainer import Trainer

GRAPH = make_community_graph()
QUICK_SETTINGS = {"markov": "none", "epochs": 20}


@pytest.mark.slow
def test_repeated_runs_trace_once_and_use_their_own_split_and_seed(monkeypatch):
    traces = []
    original_init = BufferedFunction.__init__
    monkeypatch.setattr(BufferedFunction, "__init__", lambda *args: traces.append(original_init(*args)))
    second_split = Split(GRAPH.split.test, GRAPH.split.validation, GRAPH.split.train)
    result = tfmarkov.train(
        GRAPH.replace(splits=[GRAPH.split, second_split]), runs=4, seed=5, **QUICK_SETTINGS
    )
    assert len(traces) == 3  # training, validation and prediction
    second_run = tfmarkov.train(GRAPH.replace(splits=[second_split]), seed=6, **QUICK_SETTINGS)
    assert second_run.metrics["test"]["runs"] == result.metrics["test"]["runs"][1:2]


@pytest.mark.slow
def test_borrowed_validation_nodes_join_the_final_fit(monkeypatch):
    calls = []
    original_fit = NodeClassifier.fit

    def record_fit(model, x, y, **options):
        calls.append((len(x), options["epochs"]))
        return original_fit(model, x, y, **options)

    monkeypatch.setattr(NodeClassifier, "fit", record_fit)
    split = Split(*GRAPH.split.get_parts(), borrowed=True)
    result = tfmarkov.train(GRAPH.replace(splits=[split]), **QUICK_SETTINGS)
    assert calls == [(36, 20), (36 + len(split.validation), result.metrics["epochs"][0])]


@pytest.mark.slow
def test_test_labels_change_no_prediction(monkeypatch):
    monkeypatch.setattr("tfmarkov.selection.ensemble.budget.BASE_BUDGET", 0)  # one network
    graph = make_community_graph(360)
    labels = graph.labels.copy()
    labels[graph.split.test] = 0
    expected = tfmarkov.predict(tfmarkov.train(graph, epochs=15))
    assert tfmarkov.predict(tfmarkov.train(graph.replace(labels=labels), epochs=15)).equals(expected)


@pytest.mark.filterwarnings("error::tfmarkov.errors.TfmarkovWarning")
@pytest.mark.parametrize(
    "start_job",
    [tfmarkov.train, tfmarkov.tune, lambda graph, **settings: tfmarkov.sweep_depths(graph, [2], **settings)],
    ids=["train", "tune", "depth"],
)
def test_ignored_setting_is_reported_before_any_training(monkeypatch, start_job):
    monkeypatch.setattr(Trainer, "fit_model", lambda *args, **kwargs: pytest.fail("training started"))
    with pytest.raises(TfmarkovWarning, match=r"are ignored: decoder\.$"):
        start_job(GRAPH, decoder="dot", width=8)


@pytest.mark.slow
def test_ignored_setting_is_reported_once_and_recorded():
    with pytest.warns(TfmarkovWarning, match="are ignored: gamma") as caught:
        result = tfmarkov.train(GRAPH, gamma=0.5, **QUICK_SETTINGS)
    assert [warning.category for warning in caught].count(TfmarkovWarning) == 1
    assert result.metrics["ignored_settings"] == ["gamma"]


def test_run_of_an_unsupported_type_raises_input_error():
    with pytest.raises(InputError, match="Received: Graph"):
        tfmarkov.predict(GRAPH)
