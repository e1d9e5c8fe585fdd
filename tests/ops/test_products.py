"""The sparse kernels, and the arguments `inference_only`, `chunked` and `constant_degrees`."""

import numpy as np
import pytest
import tensorflow as tf

from tests import dense_references as references
from tfmarkov.ops import adjacency, devices, segment_product
from tfmarkov.ops.devices import SparseKernel
from tfmarkov.ops.edges import extract_edges
from tfmarkov.ops.indexing import is_member
from tfmarkov.ops.normalization import normalize_for_convolution, normalize_per_relation
from tfmarkov.ops.sparse import build_sparse_matrix, convert_for_xla, matmul

RNG = np.random.default_rng(0)
INDICES = RNG.integers(0, [6, 5], (40, 2))  # unsorted, with repeated entries
VALUES = tf.constant(RNG.normal(size=40))
DENSE_MATRIX = tf.scatter_nd(INDICES, VALUES, (7, 5)).numpy()


@pytest.fixture(params=SparseKernel, ids=lambda kernel: kernel.name)
def kernel(request, monkeypatch):
    """Select each kernel in turn."""
    monkeypatch.setattr(devices, "select_sparse_kernel", lambda *_: request.param)
    return request.param


def assert_product_and_gradients_match(width):
    dense = tf.constant(np.random.default_rng(1).normal(size=(5, width)))
    upstream = np.random.default_rng(2).normal(size=(7, width))
    with tf.GradientTape() as tape:
        tape.watch([VALUES, dense])
        product = matmul(build_sparse_matrix(tf.constant(INDICES), VALUES, (7, 5), width), dense)
    values_gradient, dense_gradient = tape.gradient(product, [VALUES, dense], tf.constant(upstream))
    np.testing.assert_allclose(product, DENSE_MATRIX @ dense.numpy())
    np.testing.assert_allclose(dense_gradient, DENSE_MATRIX.T @ upstream)
    np.testing.assert_allclose(
        tf.convert_to_tensor(values_gradient), (upstream @ dense.numpy().T)[*INDICES.T]
    )


@pytest.mark.parametrize("width", [1, 9])
def test_product_and_gradients_match_dense_matrix(kernel, width):
    assert_product_and_gradients_match(width)


def test_scaled_and_transposed_matrix_matches_dense_matrix(kernel):
    matrix = build_sparse_matrix(tf.constant(INDICES), VALUES, (7, 5), 7)
    matrix = matrix.scale_entries(2 * tf.ones_like(matrix.values)).transpose()
    np.testing.assert_allclose(matmul(matrix, tf.eye(7, dtype=tf.float64)), 2 * DENSE_MATRIX.T)


def test_inference_only_omits_custom_gradient(kernel):
    matrix = build_sparse_matrix(tf.constant(INDICES), VALUES, (7, 5), 5)
    multiply = tf.function(lambda: matmul(matrix, tf.eye(5, dtype=tf.float64), inference_only=True))
    np.testing.assert_allclose(multiply(), DENSE_MATRIX)
    assert "CustomGradient" not in str(multiply.get_concrete_function().graph.as_graph_def())


def test_segment_sum_in_several_chunks_matches_dense_matrix(monkeypatch):
    width = 11  # no other test uses it, so no cached trace has the default chunk size
    monkeypatch.setattr(devices, "select_sparse_kernel", lambda *_: SparseKernel.SEGMENT_SUM)
    monkeypatch.setattr(segment_product, "MAX_MESSAGE_ELEMENTS", 7 * width)
    assert_product_and_gradients_match(width)


def test_csr_matrix_for_a_gpu_has_distinct_entries(monkeypatch):
    monkeypatch.setattr(devices, "select_sparse_kernel", lambda *_: SparseKernel.CSR)
    monkeypatch.setattr(devices, "is_gpu_selected", lambda: True)
    matrix = build_sparse_matrix(tf.constant(INDICES), VALUES, (7, 5), 9)
    np.testing.assert_array_equal(matrix.indices, np.unique(INDICES, axis=0))
    assert_product_and_gradients_match(9)


@pytest.mark.parametrize("num_relations", [None, 2])
def test_chunked_adjacency_matches_dense_reference(num_relations, monkeypatch):
    monkeypatch.setattr(adjacency, "MAX_CHUNK_ELEMENTS", 40)
    a = references.make_random_adjacency(num_relations=num_relations)
    dense_a = references.normalize_for_convolution(a)
    x = np.random.default_rng(1).normal(size=(9, 4)).astype(np.float32)
    kernels = np.random.default_rng(2).normal(size=(len(dense_a), 4, 4)).astype(np.float32)
    edges = normalize_for_convolution(extract_edges(a, "float32"), num_relations)
    chunked = adjacency.build_adjacency(edges, 4, len(dense_a) if num_relations else None, chunked=True)
    output = chunked.propagate(tf.constant(x), tf.constant(kernels if num_relations else kernels[0]))
    assert len(chunked.chunks) > 1
    np.testing.assert_allclose(output, references.compute_relational_product(dense_a, x, kernels), atol=1e-5)


@pytest.mark.parametrize(("constant_degrees", "expected"), [(False, 0.0), (True, 0.5)])
def test_gradient_of_a_single_edge_needs_constant_degrees(constant_degrees, expected):
    edges = extract_edges(np.array([[0.0, 2.0], [0.0, 0.0]]), "float32")
    with tf.GradientTape() as tape:
        tape.watch(edges.weight)
        weight = normalize_per_relation(edges, constant_degrees=constant_degrees).weight
    np.testing.assert_allclose(tape.gradient(weight, edges.weight), [expected])


def test_is_member_matches_numpy():
    values = np.array([5, 1, 7, 1, 9])
    members = np.array([1, 9, 9, 4])
    np.testing.assert_array_equal(is_member(values, members), np.isin(values, members))


@pytest.mark.parametrize("width", [1, 9])
def test_compiled_product_and_gradients_match_dense_matrix(kernel, width):
    dense = tf.constant(np.random.default_rng(1).normal(size=(5, width)))
    upstream = tf.constant(np.random.default_rng(2).normal(size=(7, width)))
    matrix = convert_for_xla(build_sparse_matrix(tf.constant(INDICES), VALUES, (7, 5), width))

    @tf.function(jit_compile=True)
    def compute_products(dense):
        with tf.GradientTape() as tape:
            tape.watch(dense)
            product = matmul(matrix, dense)
        return product, tape.gradient(product, dense, upstream), matmul(matrix.transpose(), upstream)

    product, gradient, transposed_product = compute_products(dense)
    np.testing.assert_allclose(product, DENSE_MATRIX @ dense.numpy())
    np.testing.assert_allclose(gradient, DENSE_MATRIX.T @ upstream.numpy())
    np.testing.assert_allclose(transposed_product, DENSE_MATRIX.T @ upstream.numpy())
