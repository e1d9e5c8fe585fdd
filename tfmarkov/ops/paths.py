"""Means of node values along short paths of relations, and at the equilibrium of a random walk.

A path is a sequence of steps from a node to the nodes whose values it averages. A step is the index of a
directed relation, `ANY_RELATION`, or `EQUILIBRIUM`.
"""

from collections.abc import Iterable, Mapping, Sequence

import tensorflow as tf

from tfmarkov.ops.adjacency import Adjacency
from tfmarkov.ops.chain import ChainStep
from tfmarkov.ops.edges import EdgeList
from tfmarkov.ops.equilibrium import solve_equilibrium
from tfmarkov.ops.fixed_point import StoppingCriterion
from tfmarkov.ops.normalization import normalize_per_relation
from tfmarkov.ops.sparse import SparseMatrix, matmul

ANY_RELATION = -1
EQUILIBRIUM = -2

# Stored ensembles depend on these.
DAMPING_FACTOR = 0.85
TOLERANCE = 1e-3
MAX_ITERATIONS = 200  # DAMPING_FACTOR ** 200 is below the precision of float32

_KERNEL_WIDTH = 32  # selects the sparse kernel for wide products

type Path = Sequence[int]


def build_step_matrices(
    edges: EdgeList, paths: Iterable[Path], constant_degrees: bool = False
) -> dict[int, SparseMatrix]:
    """Return the matrix that averages over the neighbors in each step of `paths`, by its relation."""
    matrices = {}
    for step in sorted({max(step, ANY_RELATION) for path in paths for step in path}):
        step_edges = edges if step == ANY_RELATION else edges.filter_by_mask(edges.relation == step)
        step_edges = step_edges._replace(relation=tf.zeros_like(step_edges.relation))
        normalized = normalize_per_relation(step_edges, constant_degrees=constant_degrees)
        matrices[step] = normalized.to_sparse_matrix(_KERNEL_WIDTH)
    return matrices


def propagate_along(
    matrices: Mapping[int, SparseMatrix],
    path: Path,
    x: tf.Tensor,
    *,
    accelerate: bool = True,
    inference_only: bool = True,
) -> tf.Tensor:
    """Return each node's mean of the rows of `x` at the end of `path`, or 0 if the path does not exist.

    Args:
        matrices: The result of `build_step_matrices`.
        path: The steps.
        x: Node values of shape `(N, width)`.
        accelerate: Whether to use Chebyshev acceleration. Without it, a non-negative `x` gives a
            non-negative equilibrium even at nodes whose value is below the tolerance.
        inference_only: Whether to omit custom gradients.
    """
    for step in reversed(path):
        if step != EQUILIBRIUM:
            x = matmul(matrices[step], x, inference_only=inference_only)
            continue
        matrix = matrices[ANY_RELATION]
        beta = tf.constant(DAMPING_FACTOR)
        teleport = (1 - beta) * x
        chain_step = ChainStep(Adjacency(matrix, matrix.num_rows), None, beta, teleport, 0 * beta, "none")
        criterion = StoppingCriterion(beta, tf.constant(TOLERANCE), tf.constant(float(MAX_ITERATIONS)))
        x, _ = solve_equilibrium(chain_step, teleport, criterion, accelerate, inference_only=inference_only)
    return x
