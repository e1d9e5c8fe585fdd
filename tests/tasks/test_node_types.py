"""A node model predicts only for the node types that have labels."""

import numpy as np
import pytest
import tensorflow as tf

import tfmarkov
from tests.helpers import make_community_graph, make_regression_graph
from tfmarkov import InputError, NodeClassifier, NodeRegressor, Split

IS_DRIVER = np.arange(90) < 60


@pytest.fixture(
    params=[(NodeClassifier, make_community_graph, -1), (NodeRegressor, make_regression_graph, np.nan)],
    ids=["classify", "regress"],
)
def model(request):
    """A model of 60 drivers, of which 50 are labeled, and 30 circuits."""
    model_class, make_graph, missing_label = request.param
    graph = make_graph()
    graph = graph.replace(
        labels=np.where(np.arange(90) < 50, graph.labels, missing_label),
        splits=[Split(np.arange(50))],
        node_types=1 * IS_DRIVER,
        node_type_names=("circuit", "driver"),
    )
    return model_class(graph, markov="none", seed=0)


def test_table_has_a_row_for_each_node_of_the_labeled_type(model):
    assert tfmarkov.predict(model)["id"].tolist() == model.graph.ids[IS_DRIVER].tolist()


def test_node_of_another_type_raises_input_error(model):
    with pytest.raises(InputError, match="'n70' is not of a type that has labels"):
        tfmarkov.predict(model, nodes=["n70"])


def test_node_of_another_type_is_served_as_unknown(model):
    module = model.head.build_serving_module(model.graph)
    outputs = module.look_up_ids(tf.constant(["n55", "n70"]))
    assert outputs["known"].numpy().tolist() == [True, False]
