"""Each task and architecture on a GPU, compared with the CPU. These tests skip without a GPU."""

import numpy as np
import pytest
import tensorflow as tf

import tfmarkov
from tests.models.gpu_agreement import ARCHITECTURES, TOLERANCE, compute_relative_errors, make_graph
from tfmarkov.models import MODEL_CLASSES

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not tf.config.list_physical_devices("GPU"), reason="needs a GPU"),
]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("num_relations", [0, 2], ids=["gcn", "rgcn"])
@pytest.mark.parametrize(
    ("task", "jit_compile"),
    [*((task, False) for task in MODEL_CLASSES), ("classify", True), ("regress", True)],
)
def test_predictions_and_weight_updates_equal_those_of_the_cpu(
    task, jit_compile, num_relations, architecture
):
    errors = compute_relative_errors("GPU:0", task, num_relations, architecture, jit_compile)
    np.testing.assert_array_less(errors, TOLERANCE)


@pytest.mark.parametrize("num_relations", [0, 2], ids=["gcn", "rgcn"])
@pytest.mark.parametrize("task", MODEL_CLASSES)
def test_default_run_saves_reloads_explains_and_serves(task, num_relations, tmp_path):
    result = tfmarkov.train(make_graph(task, num_relations), task=task, epochs=5, out=tmp_path)
    table = tfmarkov.predict(tmp_path, nodes=["n0"])
    column = "prediction" if task == "regress" else "probability"
    np.testing.assert_allclose(table[column], tfmarkov.predict(result, nodes=["n0"])[column], atol=1e-3)

    relation = "r0" if task == "link" and num_relations else None
    assert tfmarkov.explain(result, "n0", relation=relation)["nodes"]
    request = {"node_id": tf.constant(["n0"])} | ({"relation": tf.constant([relation])} if relation else {})
    signature = tf.saved_model.load(str(tmp_path / "serving/1")).signatures["serving_default"]
    assert signature(**request)["known"].numpy().tolist() == [True]
