"""The `tf.data.Dataset` that passes a whole graph to a Keras model."""

import numpy as np
import scipy.sparse as sp
import tensorflow as tf
from numpy.typing import ArrayLike

from tfmarkov.data import Graph
from tfmarkov.errors import InputError
from tfmarkov.layers.adjacency_input import convert_scipy_matrix

type SciPyMatrix = sp.sparray | sp.spmatrix


def make_dataset(
    graph: Graph | SciPyMatrix,
    features: ArrayLike | SciPyMatrix | None = None,
    labels: ArrayLike | None = None,
    *,
    nodes: ArrayLike | None = None,
    use_relations: bool = True,
) -> tf.data.Dataset:
    """Make a dataset whose only batch is a whole graph, for `fit`, `evaluate` and `predict`.

    Args:
        graph: A `Graph`, or a SciPy sparse adjacency matrix of shape `(N, N)` or `(R, N, N)` whose entry
            `[..., i, j]` is the weight of the edge from j to i.
        features: Node features of shape `(N, channels)`, dense or SciPy sparse. Defaults to those of a
            `Graph`.
        labels: Targets with N rows. Defaults to those of a `Graph` if `nodes` is given.
        nodes: The nodes that the loss averages over, as indices or as a boolean mask of shape `(N,)`.
            Defaults to all nodes if `labels` is given.
        use_relations: Whether a `Graph` with relations gives an adjacency of shape `(R, N, N)`. If false,
            its relations are summed.

    Returns:
        A dataset of one element: `(inputs, labels, sample_weight)`, or `(inputs,)` if neither `labels` nor
        `nodes` is given. `inputs` is `(x, a)`, or `a` alone without features. Outside `nodes`, the labels
        and the sample weights are 0, so metrics must be compiled as `weighted_metrics`.

    Raises:
        InputError: If an argument has the wrong type or shape, or one of `nodes` has no label.
    """
    adjacency = _get_adjacency(graph, use_relations)
    num_nodes = adjacency.shape[-1]
    labeled_nodes = None
    if isinstance(graph, Graph):
        features = graph.features if features is None else features
        if labels is None and nodes is not None:
            labels = graph.labels
            labeled_nodes = graph.labeled_nodes
    a = convert_scipy_matrix(adjacency.astype(np.float32))
    inputs = a if features is None else (_convert_features(features, num_nodes), a)
    if labels is None and nodes is None:
        return tf.data.Dataset.from_tensors((inputs,))

    if labels is None or np.shape(labels)[:1] != (num_nodes,):
        received = "labels=None" if labels is None else f"labels.shape={np.shape(labels)}"
        raise InputError(f"`labels` must have one row for each of {num_nodes} nodes. Received: {received}.")
    mask = _build_node_mask(nodes, num_nodes)
    if labeled_nodes is not None and (unlabeled := np.setdiff1d(np.flatnonzero(mask), labeled_nodes)).size:
        raise InputError(
            f"`nodes` must all have a label. Received: unlabeled nodes={unlabeled[:10].tolist()}."
        )
    targets = np.array(labels)
    targets[~mask] = 0  # a weight of 0 does not cancel a NaN or an invalid class index
    # Keras divides the weighted loss by N, so the weights sum to N.
    sample_weight = (mask * (num_nodes / mask.sum())).astype(np.float32)
    return tf.data.Dataset.from_tensors((inputs, targets, sample_weight))


def _get_adjacency(graph: Graph | SciPyMatrix, use_relations: bool) -> SciPyMatrix:
    if isinstance(graph, Graph):
        if not (graph.relations and use_relations):
            return graph.adjacency()
        edges = graph.get_directed_edges()
        shape = (len(graph.relations), graph.num_nodes, graph.num_nodes)
        return sp.coo_array((edges.weight, (edges.relation, edges.target, edges.source)), shape)
    if not sp.issparse(graph):
        raise InputError(
            f"`graph` must be a Graph or a SciPy sparse matrix. Received: type(graph)={type(graph).__name__}."
        )
    if graph.ndim not in (2, 3) or graph.shape[-2] != graph.shape[-1]:
        raise InputError(f"`graph` must have shape (N, N) or (R, N, N). Received: graph.shape={graph.shape}.")
    return graph


def _convert_features(features: ArrayLike | SciPyMatrix, num_nodes: int) -> tf.Tensor | tf.SparseTensor:
    x = convert_scipy_matrix(features) if sp.issparse(features) else tf.constant(np.asarray(features))
    if x.shape.rank != 2 or x.shape[0] != num_nodes:
        raise InputError(
            f"`features` must have shape ({num_nodes}, channels). Received: features.shape={x.shape}."
        )
    return tf.cast(x, tf.float32)


def _build_node_mask(nodes: ArrayLike | None, num_nodes: int) -> np.ndarray:
    if nodes is None:
        return np.ones(num_nodes, bool)
    indices = np.asarray(nodes)
    if indices.dtype == bool and indices.shape == (num_nodes,):
        indices = np.flatnonzero(indices)
    is_index_vector = indices.ndim == 1 and indices.size > 0 and np.issubdtype(indices.dtype, np.integer)
    if not (is_index_vector and indices.min() >= 0 and indices.max() < num_nodes):
        raise InputError(
            f"`nodes` must select at least one node, by indices below {num_nodes} or by a boolean mask of "
            f"that length. Received: nodes={nodes!r}."
        )
    return np.isin(np.arange(num_nodes), indices)
