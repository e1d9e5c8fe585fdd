"""Prepared adjacencies, and the product `sum_r A_r X W_r` that every graph layer computes."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import tensorflow as tf

from tfmarkov.ops.edges import EdgeList
from tfmarkov.ops.indexing import (
    count_rows,
    gather_rows,
    get_row_indices,
    sort_indices,
    stack_columns,
    sum_by_index,
)
from tfmarkov.ops.sparse import SparseMatrix, matmul

MAX_CHUNK_ELEMENTS = 2**25  # edges times channels in one chunk of a `ChunkedAdjacency`
_MIN_BLOCK_SIZE = 8
_MAX_BLOCK_SIZE = 256


class RelationBlocks(NamedTuple):
    """The `(relation, target)` pairs that occur in a graph, grouped for one batched matrix product.

    Each pair occupies one slot. Slots are grouped into blocks of equal size and of one relation each.

    Attributes:
        relation: The relation of each block, of shape `(num_blocks,)`.
        target: The target of each slot, of shape `(num_blocks * size,)`. A padding slot has target 0
            and no edges.
    """

    relation: tf.Tensor
    target: tf.Tensor

    @property
    def size(self) -> tf.Tensor:
        """Number of slots in a block. It is derived from shapes, which XLA knows at compile time."""
        return count_rows(self.target) // tf.maximum(count_rows(self.relation), 1)

    def split_slots(self, slots: tf.Tensor) -> tf.Tensor:
        """Reshape `slots` from `(num_blocks * size, channels)` to `(num_blocks, size, channels)`."""
        return tf.reshape(slots, tf.stack([count_rows(self.relation), self.size, slots.shape[-1]]))


class Adjacency(NamedTuple):
    """A graph prepared for repeated products. Create it with `build_adjacency`.

    Attributes:
        matrix: Maps sources to targets or, with `blocks`, to the slots of `(relation, target)` pairs.
        num_targets: Number of target nodes, a scalar.
        blocks: The slots, or `None` if all edges share one kernel.
    """

    matrix: SparseMatrix
    num_targets: tf.Tensor
    blocks: RelationBlocks | None = None

    def gather_kernels(self, kernels: tf.Tensor | None) -> tf.Tensor | None:
        """Return the `block_kernels` argument of the other methods. Call it once, outside any loop.

        Args:
            kernels: Of shape `(R, channels, units)` with `blocks`; else `(channels, units)` or `None`.

        Returns:
            The kernel of each block or, without `blocks`, `kernels` unchanged.
        """
        return kernels if self.blocks is None else gather_rows(kernels, self.blocks.relation)

    def propagate(
        self,
        x: tf.Tensor | SparseMatrix,
        block_kernels: tf.Tensor | None = None,
        *,
        inference_only: bool = False,
    ) -> tf.Tensor:
        """Compute `sum_r A_r X W_r`.

        Args:
            x: Source states, of shape `(num_sources, channels)`. Sparse states need a single kernel.
            block_kernels: The result of `gather_kernels`. `None` is the identity.
            inference_only: Whether to omit custom gradients.

        Returns:
            Target states, of shape `(num_targets, units)`.
        """
        if block_kernels is None:
            return matmul(self.matrix, x, inference_only=inference_only)
        if self.blocks is None and (isinstance(x, SparseMatrix) or block_kernels.shape[-1] < x.shape[-1]):
            transformed = matmul(x, block_kernels, inference_only=inference_only)
            return matmul(self.matrix, transformed, inference_only=inference_only)
        return self.apply_kernels(matmul(self.matrix, x, inference_only=inference_only), block_kernels)

    def apply_kernels(self, aggregated: tf.Tensor, block_kernels: tf.Tensor) -> tf.Tensor:
        """Compute `sum_r S_r W_r`, of shape `(num_targets, units)`, from `aggregated = matmul(matrix, X)`."""
        if self.blocks is None:
            return _multiply_by_kernels(aggregated, block_kernels)
        transformed = _multiply_by_kernels(self.blocks.split_slots(aggregated), block_kernels)
        slots = tf.reshape(transformed, [-1, block_kernels.shape[-1]])
        return tf.math.unsorted_segment_sum(slots, self.blocks.target, self.num_targets)

    def propagate_adjoint(
        self,
        y: tf.Tensor,
        block_kernels: tf.Tensor | None,
        transposed_matrix: SparseMatrix,
        *,
        inference_only: bool = False,
    ) -> tf.Tensor:
        """Compute `sum_r A_r^T Y W_r^T`, the adjoint of `propagate`, for square kernels.

        Args:
            y: Target states, of shape `(num_targets, channels)`.
            block_kernels: The result of `gather_kernels`. `None` is the identity.
            transposed_matrix: `matrix.transpose()`, computed once outside any loop.
            inference_only: Whether to omit custom gradients.

        Returns:
            Source states, of shape `(num_sources, channels)`.
        """
        if self.blocks is not None:
            y = self.blocks.split_slots(tf.gather(y, self.blocks.target))
        if block_kernels is not None:
            y = tf.reshape(_multiply_by_kernels(y, block_kernels, transpose=True), [-1, y.shape[-1]])
        return matmul(transposed_matrix, y, inference_only=inference_only)


class ChunkedAdjacency(NamedTuple):
    """A large graph whose product holds the messages of one range of targets at a time. It has no adjoint.

    Attributes:
        chunks: One `Adjacency` for each consecutive range of targets.
    """

    chunks: tuple[Adjacency, ...]

    def gather_kernels(self, kernels: tf.Tensor | None) -> tf.Tensor | None:
        """Return `kernels` unchanged: `propagate` gathers them for one chunk at a time."""
        return kernels

    def propagate(
        self,
        x: tf.Tensor | SparseMatrix,
        block_kernels: tf.Tensor | None = None,
        *,
        inference_only: bool = False,
    ) -> tf.Tensor:
        """Compute `sum_r A_r X W_r`, with the arguments and the result of `Adjacency.propagate`."""
        outputs: list[tf.Tensor] = []
        for chunk in self.chunks:
            # The control dependency keeps the executor from running the chunks concurrently.
            with tf.control_dependencies(outputs[-1:]):
                chunk_kernels = chunk.gather_kernels(block_kernels)
                outputs.append(chunk.propagate(x, chunk_kernels, inference_only=inference_only))
        return tf.concat(outputs, 0)


type PreparedAdjacency = Adjacency | ChunkedAdjacency


def require_unchunked(adjacency: PreparedAdjacency) -> Adjacency:
    """Return `adjacency`, or raise a `TypeError` if it is a `ChunkedAdjacency`."""
    if isinstance(adjacency, ChunkedAdjacency):
        raise TypeError(
            "`adjacency` must be built with `chunked=False` for an operation on its whole matrix. "
            f"Received: {len(adjacency.chunks)} chunks."
        )
    return adjacency


def build_adjacency(
    edges: EdgeList, width: int, num_relations: int | None = None, *, chunked: bool = False
) -> PreparedAdjacency:
    """Prepare normalized edges for repeated products.

    Args:
        edges: The normalized edges.
        width: Number of channels of the states in the sparse product.
        num_relations: Number of relations, each with its own kernel. `None` ignores the relations.
        chunked: Whether to split a graph that exceeds `MAX_CHUNK_ELEMENTS`. Requires eager execution.

    Returns:
        A `ChunkedAdjacency` if the graph was split, else an `Adjacency`.
    """
    chunk_count = math.ceil(len(edges.weight) * width / MAX_CHUNK_ELEMENTS) if chunked else 1
    if chunk_count <= 1:
        return _build_unchunked(edges, width, num_relations)
    chunks = _split_by_target(edges, chunk_count)
    return ChunkedAdjacency(tuple(_build_unchunked(chunk, width, num_relations) for chunk in chunks))


def _multiply_by_kernels(x: tf.Tensor, kernels: tf.Tensor, transpose: bool = False) -> tf.Tensor:
    """Multiply in the dtype of `kernels`, which `promote_solver_kernels` may have widened."""
    return tf.cast(tf.matmul(tf.cast(x, kernels.dtype), kernels, transpose_b=transpose), x.dtype)


def _split_by_target(edges: EdgeList, chunk_count: int) -> Iterator[EdgeList]:
    """Yield up to `chunk_count` consecutive ranges of targets with about equal numbers of edges."""
    edge_counts = edges._replace(weight=tf.ones_like(edges.target)).compute_in_degrees()
    edge_offsets = tf.cumsum(edge_counts, exclusive=True)
    chunk_offsets = tf.range(chunk_count, dtype=tf.int64) * count_rows(edges.target) // chunk_count
    starts = tf.searchsorted(edge_offsets, chunk_offsets).numpy().tolist()
    for start, end in itertools.pairwise(sorted({*starts, int(edges.num_targets)})):
        chunk = edges.filter_by_mask((edges.target >= start) & (edges.target < end))
        yield chunk._replace(target=chunk.target - start, num_targets=tf.constant(end - start, tf.int64))


def _build_unchunked(edges: EdgeList, width: int, num_relations: int | None) -> Adjacency:
    if num_relations is None:
        return Adjacency(edges.to_sparse_matrix(width), edges.num_targets)
    blocks, slot_of_edge = _build_relation_blocks(edges, num_relations)
    slot_edges = edges._replace(target=slot_of_edge, num_targets=count_rows(blocks.target))
    return Adjacency(slot_edges.to_sparse_matrix(width), edges.num_targets, blocks)


def _build_relation_blocks(edges: EdgeList, num_relations: int) -> tuple[RelationBlocks, tf.Tensor]:
    """Return the blocks, and the slot of each edge."""
    pair_keys, pair_of_edge = tf.unique(edges.relation * edges.num_targets + edges.target, tf.int64)
    pairs = stack_columns(pair_keys // edges.num_targets, pair_keys % edges.num_targets)
    pairs, permutation = sort_indices(pairs, num_relations, edges.num_targets)
    pair_relation = pairs[:, 0]
    pair_target = pairs[:, 1]

    pair_counts = sum_by_index(tf.ones_like(pair_relation), pair_relation, num_relations)
    # Padding averages half a block per relation, so about an eighth of the slots are padding.
    block_size = tf.clip_by_value(count_rows(pairs) // (4 * num_relations), _MIN_BLOCK_SIZE, _MAX_BLOCK_SIZE)
    block_counts = (pair_counts + block_size - 1) // block_size
    block_relation = tf.repeat(get_row_indices(pair_counts), block_counts)

    padding_offsets = tf.cumsum(block_counts * block_size - pair_counts, exclusive=True)
    slot_of_sorted_pair = get_row_indices(pairs) + tf.gather(padding_offsets, pair_relation)
    slot_count = tf.reduce_sum(block_counts) * block_size
    slot_target = sum_by_index(pair_target, slot_of_sorted_pair, slot_count)
    slot_of_pair = sum_by_index(slot_of_sorted_pair, permutation, count_rows(pairs))
    return RelationBlocks(block_relation, slot_target), tf.gather(slot_of_pair, pair_of_edge)
