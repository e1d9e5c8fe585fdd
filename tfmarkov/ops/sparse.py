"""Sparse matrices, stored in the format of the kernel that `devices.select_sparse_kernel` selects."""

from typing import NamedTuple

import tensorflow as tf

from tfmarkov.ops import devices
from tfmarkov.ops.csr_product import multiply_csr, multiply_csr_with_gradient
from tfmarkov.ops.devices import SparseKernel
from tfmarkov.ops.indexing import count_rows, sort_indices, stack_columns, unstack_columns
from tfmarkov.ops.segment_product import (
    multiply_by_segment_sum,
    multiply_by_segment_sum_with_gradient,
    sum_messages,
)

SIMD_WIDTH = 8  # the CPU kernels are slow below one SIMD register of columns


class SplitIndices(NamedTuple):
    """The indices of a matrix's entries as two vectors of shape `(K,)`, for the segment-sum kernel."""

    rows: tf.Tensor
    columns: tf.Tensor


class FusedIndices(SplitIndices):
    """`SplitIndices` in a function that XLA compiles. It stores no messages, so it needs no chunks."""


class SparseTranspose(NamedTuple):
    """The entries of a matrix's transpose in row-major order, for the gradient of the CSR kernel.

    Attributes:
        indices: `(row, column)` pairs of the transpose, of shape `(K, 2)`.
        values: Their values, of shape `(K,)`.
        permutation: The position of each entry in the original matrix, of shape `(K,)`. `None` in a result
            of `SparseMatrix.transpose`, because inverting a permutation has no GPU kernel.
    """

    indices: tf.Tensor
    values: tf.Tensor
    permutation: tf.Tensor | None


class SparseMatrix(NamedTuple):
    """A sparse matrix. Create it with `build_sparse_matrix`, and multiply it with `matmul`.

    Attributes:
        indices: `(row, column)` pairs of shape `(K, 2)`, or `SplitIndices` for the segment-sum kernel.
        values: Their values, of shape `(K,)`.
        num_rows: Number of rows, a scalar.
        num_columns: Number of columns, a scalar.
        transposed_entries: Present only for the CSR kernel, whose `indices` are in row-major order.
    """

    indices: tf.Tensor | SplitIndices
    values: tf.Tensor
    num_rows: tf.Tensor
    num_columns: tf.Tensor
    transposed_entries: SparseTranspose | None = None

    def scale_entries(self, factors: tf.Tensor) -> SparseMatrix:
        """Return the matrix with `values` multiplied by `factors`. Call it before `transpose`, not after."""
        values = self.values * factors
        transposed = self.transposed_entries
        if transposed is not None:
            transposed = transposed._replace(values=tf.gather(values, transposed.permutation))
        return self._replace(values=values, transposed_entries=transposed)

    def transpose(self) -> SparseMatrix:
        """Return the transposed matrix, for the same kernel."""
        result = self._replace(num_rows=self.num_columns, num_columns=self.num_rows)
        if isinstance(self.indices, SplitIndices):
            return result._replace(indices=type(self.indices)(self.indices.columns, self.indices.rows))
        if self.transposed_entries is None:
            return result._replace(indices=tf.reverse(self.indices, [1]))
        return result._replace(
            indices=self.transposed_entries.indices,
            values=self.transposed_entries.values,
            transposed_entries=SparseTranspose(self.indices, self.values, None),
        )


def build_sparse_matrix(
    indices: tf.Tensor, values: tf.Tensor, shape: tuple[tf.Tensor | int, tf.Tensor | int], width: int
) -> SparseMatrix:
    """Store entries in the format that is fastest for products with `width` columns on the current device.

    Args:
        indices: `(row, column)` pairs in any order, of shape `(K, 2)`. Repeated entries are summed.
        values: Their values, of shape `(K,)`.
        shape: The numbers of rows and columns.
        width: Number of columns of the dense matrices that the result will multiply.

    Returns:
        The sparse matrix. It is differentiable with respect to `values`.
    """
    num_rows = tf.cast(shape[0], tf.int64)
    num_columns = tf.cast(shape[1], tf.int64)
    longest_side = max(tf.get_static_value(size) or 0 for size in (num_rows, num_columns))
    kernel = devices.select_sparse_kernel(values.shape[0] or 0, longest_side, width)
    if kernel is SparseKernel.COO:
        return SparseMatrix(indices, values, num_rows, num_columns)
    if kernel is SparseKernel.SEGMENT_SUM:
        return SparseMatrix(SplitIndices(*unstack_columns(indices)), values, num_rows, num_columns)
    if devices.is_gpu_selected():
        # cuSPARSE requires distinct entries. The CPU kernel sums repeated ones.
        indices, values = _sum_repeated_entries(indices, values, num_columns)
    indices, permutation = sort_indices(indices, num_rows, num_columns)
    values = tf.gather(values, permutation)
    transposed_indices, permutation = sort_indices(tf.reverse(indices, [1]), num_columns, num_rows)
    transposed = SparseTranspose(transposed_indices, tf.gather(values, permutation), permutation)
    return SparseMatrix(indices, values, num_rows, num_columns, transposed)


def convert_for_xla(structure: object) -> object:
    """Return a nested tuple of eager tensors in the form that XLA can compile.

    Each `SparseMatrix` gets `FusedIndices`. Each integer scalar becomes a Python `int`, because it is the
    size of a dimension, and XLA needs static shapes.
    """
    if isinstance(structure, SparseMatrix):
        indices = structure.indices
        vectors = indices if isinstance(indices, SplitIndices) else unstack_columns(indices)
        structure = structure._replace(indices=FusedIndices(*vectors), transposed_entries=None)
    if isinstance(structure, tuple):
        return getattr(structure, "_make", tuple)(map(convert_for_xla, structure))
    if isinstance(structure, tf.Tensor) and structure.dtype.is_integer and not structure.shape.rank:
        return int(structure)
    return structure


def matmul(matrix: SparseMatrix | tf.Tensor, dense: tf.Tensor, *, inference_only: bool = False) -> tf.Tensor:
    """Multiply a sparse or dense matrix by a dense matrix.

    Args:
        matrix: The left operand, of shape `(M, N)`.
        dense: The right operand, of shape `(N, width)`. `width` must be known statically.
        inference_only: Whether to omit the custom gradient.

    Returns:
        The product, of shape `(M, width)`.
    """
    if not isinstance(matrix, SparseMatrix):
        return tf.matmul(matrix, dense)
    width = dense.shape[-1]
    if isinstance(matrix.indices, FusedIndices):
        product = sum_messages(*matrix.indices, matrix.values, matrix.num_rows, dense)
    elif isinstance(matrix.indices, SplitIndices):
        multiply = multiply_by_segment_sum if inference_only else multiply_by_segment_sum_with_gradient
        product = multiply(matrix.indices.rows, matrix.indices.columns, matrix.values, matrix.num_rows, dense)
    elif width < SIMD_WIDTH:
        padded = tf.pad(dense, [[0, 0], [0, SIMD_WIDTH - width]])
        product = _multiply_coo_or_csr(matrix, padded, inference_only)[:, :width]
    else:
        product = _multiply_coo_or_csr(matrix, dense, inference_only)
    product.set_shape([None, width])
    return product


def _multiply_coo_or_csr(matrix: SparseMatrix, dense: tf.Tensor, inference_only: bool) -> tf.Tensor:
    shape = tf.stack([matrix.num_rows, matrix.num_columns])
    transposed = matrix.transposed_entries
    if transposed is None:
        return tf.raw_ops.SparseTensorDenseMatMul(
            a_indices=matrix.indices, a_values=matrix.values, a_shape=shape, b=dense
        )
    if inference_only:
        return multiply_csr(matrix.indices, matrix.values, shape, dense)
    return multiply_csr_with_gradient(
        matrix.indices, matrix.values, shape, transposed.indices, transposed.values, dense
    )


def _sum_repeated_entries(
    indices: tf.Tensor, values: tf.Tensor, num_columns: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    keys, key_of_entry = tf.unique(indices[:, 0] * num_columns + indices[:, 1], tf.int64)
    values = tf.math.unsorted_segment_sum(values, key_of_entry, count_rows(keys))
    return stack_columns(keys // num_columns, keys % num_columns), values
