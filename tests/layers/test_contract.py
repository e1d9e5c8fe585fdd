"""The behavior that every layer must have."""

import subprocess
import sys

import keras
import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf

from tests.layers.cases import (
    CASES,
    NUM_RELATIONS,
    TOLERANCES,
    call_layer,
    parametrize_cases,
    select_inputs,
)
from tfmarkov import layers


def test_every_layer_has_a_case():
    covered_names = {case.layer_class.__name__ for case in CASES.values()}
    assert covered_names | {"MarkovLoss", "make_dataset"} == set(layers.__all__)


@parametrize_cases
def test_output_matches_dense_reference_on_successive_graphs(case):
    layer = case.build_layer()
    x, a = case.make_inputs()
    changed_a = a * (np.arange(NUM_RELATIONS) > 0)[:, None, None] if case.num_relations else a.T
    graphs = [(x, a), (x, 0 * a), (x, changed_a)]
    if not isinstance(layer, layers.FeaturelessConv):
        graphs.append(case.make_inputs(seed=5, num_nodes=14))
    for x, a in graphs:
        np.testing.assert_allclose(call_layer(layer, x, a), case.compute_reference(layer, x, a), **TOLERANCES)


@parametrize_cases
def test_scipy_adjacency_matches_dense_reference(case):
    layer = case.build_layer()
    x, a = case.make_inputs()
    output = call_layer(layer, x, sp.coo_array(a))
    np.testing.assert_allclose(output, case.compute_reference(layer, x, a), **TOLERANCES)


@parametrize_cases
def test_config_round_trip_preserves_config(case):
    layer = case.build_layer()
    assert type(layer).from_config(layer.get_config()).get_config() == layer.get_config()


@parametrize_cases
def test_every_weight_gets_a_dense_gradient(case):
    layer = case.build_layer()
    x, a = case.make_inputs()
    x = tf.constant(x)
    with tf.GradientTape() as tape:
        tape.watch(x)
        loss = tf.reduce_sum(tf.sin(3 * call_layer(layer, x, a)))
    for gradient in tape.gradient(loss, layer.trainable_weights or [x]):
        assert isinstance(gradient, tf.Tensor)
        assert np.isfinite(gradient).all()
        assert np.any(gradient)


@parametrize_cases
def test_mixed_precision_returns_float16(case):
    layer = case.build_layer(dtype="mixed_float16")
    x, a = case.make_inputs()
    output = call_layer(layer, x, a)
    assert output.dtype == tf.float16
    np.testing.assert_allclose(output, case.compute_reference(layer, x, a), rtol=2e-3, atol=2e-3)


@parametrize_cases
def test_l2_weights_are_the_kernels(case):
    layer = case.build_layer()
    expected_paths = [weight.path for weight in layer.trainable_weights if weight.name == "kernel"]
    assert [weight.path for weight in layer.get_l2_weights()] == expected_paths


@parametrize_cases
def test_cloned_model_with_same_trainable_weights_gives_same_output(case):
    model = case.build_model()
    clone = keras.models.clone_model(model)
    for cloned_weight, weight in zip(clone.trainable_weights, model.trainable_weights, strict=True):
        cloned_weight.assign(weight)
    layer = model.layers[-1]
    x, a = case.make_inputs()
    output = clone(select_inputs(layer, tf.constant(x), tf.sparse.from_dense(a)))
    np.testing.assert_allclose(output, case.compute_reference(layer, x, a), **TOLERANCES)


@pytest.mark.slow
@parametrize_cases
def test_exported_layer_matches_dense_reference(case, tmp_path):
    layer = case.build_layer()
    x, a = case.make_inputs()

    def serve_output(x, indices, values, shape):
        return call_layer(layer, x, tf.SparseTensor(indices, values, shape))

    signature = [
        tf.TensorSpec([None, case.channels], "float32"),
        tf.TensorSpec([None, a.ndim], "int64"),
        tf.TensorSpec([None], "float32"),
        tf.TensorSpec([a.ndim], "int64"),
    ]
    archive = keras.export.ExportArchive()
    archive.track(layer)
    archive.add_endpoint("serve", serve_output, signature)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    archive.write_out(str(tmp_path), options, verbose=False)

    edges = tf.sparse.from_dense(a)
    loaded = tf.saved_model.load(str(tmp_path))
    output = loaded.serve(x, edges.indices, edges.values, edges.dense_shape)
    np.testing.assert_allclose(output, case.compute_reference(layer, x, a), **TOLERANCES)


RELOAD_SCRIPT = """
import pathlib, sys
import tfmarkov, keras, numpy as np, tensorflow as tf

for path in pathlib.Path(sys.argv[1]).glob("*.keras"):
    data = np.load(path.with_suffix(".npz"))
    tensors = {"x": tf.constant(data["x"]), "a": tf.sparse.from_dense(data["a"])}
    output = keras.saving.load_model(path)(keras.tree.map_structure(tensors.get, data["inputs"].tolist()))
    np.testing.assert_allclose(output, data["expected"], 1e-4, 2e-5, err_msg=path.stem)
    print(path.stem)
"""


@pytest.mark.slow
def test_functional_models_reload_in_a_new_process(tmp_path):
    for name, case in CASES.items():
        model = case.build_model()
        model.save(tmp_path / f"{name}.keras")
        layer = model.layers[-1]
        x, a = case.make_inputs()
        expected = case.compute_reference(layer, x, a)
        np.savez(tmp_path / name, x=x, a=a, inputs=select_inputs(layer, "x", "a"), expected=expected)
    result = subprocess.run([sys.executable, "-c", RELOAD_SCRIPT, tmp_path], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    assert set(result.stdout.split()) == set(CASES)
