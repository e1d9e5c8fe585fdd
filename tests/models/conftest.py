"""One trained model for each registered task, architecture and layout, shared by several test files."""

import itertools
from typing import NamedTuple

import pytest
import tensorflow as tf

from tests.helpers import make_community_graph, make_regression_graph
from tests.models.variants import train_model
from tfmarkov.architectures import NETWORKS
from tfmarkov.models import MODEL_CLASSES, GraphModel
from tfmarkov.tasks import TASKS

GRAPH_FACTORIES = {
    "classify": make_community_graph,
    "regress": make_regression_graph,
    "link": make_community_graph,
}


class TrainedModel(NamedTuple):
    model: GraphModel
    saved_model: tf.Module


def list_cases():
    """Return all combinations. Consecutive ones alternate between GCN and R-GCN."""
    architectures = []
    for name, architecture in NETWORKS.items():
        if layout := architecture.get_specs().get("layout"):
            architectures += [{"markov": name, "layout": value} for value in layout.constraint.values]
        else:
            architectures.append({"markov": name})
    cases = []
    for (row, task), (column, settings) in itertools.product(enumerate(TASKS), enumerate(architectures)):
        is_typed = (row + column) % 2
        case_id = "-".join([task, *settings.values(), "rgcn" if is_typed else "gcn"])
        cases.append(pytest.param((task, settings, is_typed), id=case_id, marks=pytest.mark.slow))
    return cases


@pytest.fixture(scope="session", params=list_cases())
def trained(request, tmp_path_factory):
    """A model after 30 epochs, and its loaded SavedModel. Tests must not change its weights."""
    task, settings, is_typed = request.param
    graph = GRAPH_FACTORIES[task](num_relations=2, num_features=0) if is_typed else GRAPH_FACTORIES[task]()
    model = train_model(graph, 30, MODEL_CLASSES[task], width=16, **settings)
    directory = tmp_path_factory.mktemp("saved_model")
    model.export(directory)
    return TrainedModel(model, tf.saved_model.load(directory))
