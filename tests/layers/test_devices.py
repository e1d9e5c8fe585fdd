"""The code path for GPUs. Tests without the `gpu` marker run that path on the CPU."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import config as tf_config

from tests.layers.cases import CASES, TOLERANCES, compute_output_and_gradients, parametrize_cases
from tests.models.gpu_kernels import find_host_ops, requires_gpu_kernels
from tfmarkov.layers import FeaturelessConv, MarkovEquilibrium, PositiveReLU
from tfmarkov.ops import devices
from tfmarkov.ops.devices import SparseKernel
from tfmarkov.ops.edges import EdgeList, extract_edges
from tfmarkov.ops.normalization import normalize_for_convolution
from tfmarkov.ops.sparse import matmul

requires_gpu = pytest.mark.skipif(not tf.config.list_physical_devices("GPU"), reason="needs a GPU")
parametrize_gpu_kernels = pytest.mark.parametrize(
    "kernel", [SparseKernel.CSR, SparseKernel.SEGMENT_SUM], ids=lambda kernel: kernel.name
)


@pytest.fixture
def full_float32():
    """Disable TF32, whose rounding would hide small errors."""
    tf.config.experimental.enable_tensor_float_32_execution(False)
    yield
    tf.config.experimental.enable_tensor_float_32_execution(True)


@pytest.fixture
def op_determinism():
    tf.config.experimental.enable_op_determinism()
    yield
    tf_config.disable_op_determinism()


def run_case(case):
    x, a = case.make_inputs()
    return compute_output_and_gradients(case.build_layer(), x, tf.sparse.from_dense(a))


def assert_results_match(results, expected_results, tolerance):
    """Compare each tensor within `tolerance` times its largest magnitude, or times 1 if that is smaller."""
    for result, expected in zip(results, expected_results, strict=True):
        np.testing.assert_allclose(result, expected, rtol=0, atol=tolerance * max(np.abs(expected).max(), 1))


def make_random_edges(num_nodes, num_edges, num_relations=1):
    rng = np.random.default_rng(0)
    columns = [
        tf.constant(rng.integers(0, limit, num_edges)) for limit in (num_nodes, num_nodes, num_relations)
    ]
    node_count = tf.constant(num_nodes, tf.int64)
    return EdgeList(*columns, tf.ones(num_edges), node_count, node_count)


@pytest.mark.slow
@parametrize_cases
def test_gpu_code_path_matches_reference_and_cpu_gradients(case, monkeypatch):
    with tf.device("CPU"):
        expected_results = run_case(case)
        monkeypatch.setattr(devices, "is_gpu_selected", lambda: True)
        results = run_case(case)
        reference = case.compute_reference(case.build_layer(), *case.make_inputs())
    np.testing.assert_allclose(results[0], reference, **TOLERANCES)
    assert_results_match(results, expected_results, 1e-4)


@pytest.mark.slow
@requires_gpu_kernels
@parametrize_gpu_kernels
@pytest.mark.parametrize("name", [name for name in CASES if CASES[name].layer_class is not PositiveReLU])
def test_every_op_of_a_training_step_has_a_gpu_kernel(name, kernel, monkeypatch):
    monkeypatch.setattr(devices, "is_gpu_selected", lambda: True)
    monkeypatch.setattr(devices, "select_sparse_kernel", lambda *_: kernel)
    layer = CASES[name].build_layer()
    x, a = CASES[name].make_inputs()
    x = tf.constant(x)
    edges = extract_edges(a, "float32")
    if isinstance(layer, FeaturelessConv):
        arguments = layer.build_pair_matrix(normalize_for_convolution(edges, layer.num_relations))
    else:
        arguments = (x, layer.prepare_adjacency(edges))
    keywords = {"training": True} if isinstance(layer, MarkovEquilibrium) else {}

    @tf.function(autograph=False)
    def compute_gradients():
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = tf.reduce_sum(layer.compute_output(*arguments, **keywords)) + sum(layer.losses)
        return tape.gradient(loss, [x, *layer.trainable_weights])

    assert find_host_ops(compute_gradients.get_concrete_function()) == set()


@pytest.mark.gpu
@requires_gpu
@parametrize_gpu_kernels
@parametrize_cases
def test_gpu_outputs_and_gradients_match_cpu(case, kernel, full_float32, monkeypatch):
    with tf.device("CPU"):
        expected_results = run_case(case)
    monkeypatch.setattr(devices, "select_sparse_kernel", lambda *_: kernel)
    results = run_case(case)
    assert "CPU" in expected_results[0].device
    assert "GPU" in results[0].device
    assert_results_match(results, expected_results, 1e-4)


@pytest.mark.gpu
@requires_gpu
@parametrize_cases
def test_traced_gpu_step_with_default_settings_matches_cpu(case):
    with tf.device("CPU"):
        expected_results = run_case(case)
    layer = case.build_layer()
    x, a = case.make_inputs()
    results = tf.function(compute_output_and_gradients, autograph=False)(layer, x, tf.sparse.from_dense(a))
    assert_results_match(results, expected_results, 2e-2)  # TF32 has 10 mantissa bits


@pytest.mark.gpu
@requires_gpu
@pytest.mark.parametrize(
    "name", ["gcn-wide", "rgcn-loss", "featureless-bases", "chain", "equilibrium-signed"]
)
def test_gpu_results_are_identical_under_op_determinism(name, op_determinism):
    layer = CASES[name].build_layer()
    x, a = CASES[name].make_inputs(num_nodes=500)
    a = tf.sparse.from_dense(a)
    results = compute_output_and_gradients(layer, x, a)
    assert_results_match(compute_output_and_gradients(layer, x, a), results, 0)


@pytest.mark.gpu
@requires_gpu
@parametrize_gpu_kernels
def test_gpu_product_above_int32_element_count(kernel, monkeypatch):
    monkeypatch.setattr(devices, "select_sparse_kernel", lambda *_: kernel)
    width = 512
    edges = make_random_edges(100_000, 2**31 // width + 100_000)
    dense = tf.ones((100_000, width))
    matrix = edges.to_sparse_matrix(width)

    @tf.function
    def compute_product_and_gradient():
        with tf.GradientTape() as tape:
            tape.watch(dense)
            product = matmul(matrix, dense)
        return product, tape.gradient(product, dense)

    product, gradient = compute_product_and_gradient()
    np.testing.assert_array_equal(product[:, -1], np.bincount(edges.target, minlength=100_000))
    np.testing.assert_array_equal(gradient[:, -1], np.bincount(edges.source, minlength=100_000))


@pytest.mark.gpu
@requires_gpu
@pytest.mark.parametrize("num_relations", [None, 4])
def test_gpu_solver_converges_with_tf32_enabled(num_relations):
    keras.utils.set_random_seed(0)
    layer = MarkovEquilibrium(beta=0.95, tolerance=1e-5, num_relations=num_relations)
    layer.build([(None, 64), (num_relations, None, None) if num_relations else (None, None)])
    adjacency = layer.prepare_adjacency(make_random_edges(5000, 20_000, num_relations or 1))
    x = tf.constant(np.random.default_rng(0).normal(size=(5000, 64)), tf.float32)
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(x * layer.compute_equilibrium(x, adjacency).state)
    tape.gradient(loss, layer.trainable_weights)
    assert tf.config.experimental.tensor_float_32_execution_enabled()
    assert layer.solver_metrics.unconverged_solves.result() == 0
