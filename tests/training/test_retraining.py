"""`tfmarkov.train(previous=...)`."""

import numpy as np
import pytest

import tfmarkov
from tests.helpers import make_community_graph
from tfmarkov import InputError

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::tfmarkov.errors.TfmarkovWarning")]

GRAPH = make_community_graph(num_relations=2)


@pytest.fixture(scope="module")
def previous():
    return tfmarkov.train(GRAPH, markov="none", epochs=30, width=8)


def test_classes_are_compared_by_name(previous):
    reordered = GRAPH.replace(labels=2 - GRAPH.labels, classes=GRAPH.classes[::-1])
    comparison = tfmarkov.train(reordered, previous=previous, epochs=1).metrics["previous"]
    assert comparison["old"] == previous.metrics["test"]["mean"]


@pytest.fixture(scope="module")
def renamed_metrics(previous):
    renamed = GRAPH.replace(labels=np.minimum(GRAPH.labels, 1), classes=("x", "y"))
    return tfmarkov.train(renamed, previous=previous, epochs=1).metrics


def test_previous_model_may_have_other_class_names(renamed_metrics):
    assert renamed_metrics["previous"]["shared_nodes"] == GRAPH.num_nodes
    assert renamed_metrics["previous"]["new"] == renamed_metrics["test"]["mean"]


def test_prediction_of_a_removed_class_is_changed_and_incorrect(renamed_metrics):
    assert renamed_metrics["previous"]["changed"] == GRAPH.num_nodes
    assert renamed_metrics["previous"]["old"] == 0


def test_other_model_keeps_only_the_explicit_settings(previous):
    assert previous.model.settings.architecture.model == "rgcn"
    result = tfmarkov.train(GRAPH, previous=previous.model, model="gcn")
    expected = tfmarkov.NodeClassifier(GRAPH, markov="none", epochs=30, width=8, model="gcn").settings
    assert result.model.settings.to_dict() == expected.to_dict()


def test_other_task_raises_input_error(previous):
    with pytest.raises(InputError, match="task is 'classify'"):
        tfmarkov.train(GRAPH, previous=previous, task="link")
