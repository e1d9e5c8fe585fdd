"""The defaults of the Markov loss depend on the convolution and on the number of training labels."""

import pytest

from tests.helpers import make_community_graph
from tfmarkov.architectures.markov_loss import SMALL_TRAINING_SET_DEFAULTS
from tfmarkov.settings import resolve_settings


@pytest.mark.parametrize(
    ("num_nodes", "model", "expected"), [(90, "rgcn", True), (90, "gcn", False), (1500, "rgcn", False)]
)
def test_small_training_set_defaults_apply_only_to_rgcn_with_few_labels(num_nodes, model, expected):
    graph = make_community_graph(num_nodes, num_relations=3, num_features=0)
    settings = resolve_settings(graph, {"markov": "loss", "model": model}).to_dict()
    for name, value in SMALL_TRAINING_SET_DEFAULTS.items():
        assert (settings[name] == value) is expected, name
