"""A graph as unnormalized tensors: the input of `Encoder.prepare_batch`."""

import weakref
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from tfmarkov.data import Graph
from tfmarkov.data.arrays import Matrix, has_low_density
from tfmarkov.data.graph import DirectedEdges
from tfmarkov.data.names import match_relations
from tfmarkov.errors import InputError
from tfmarkov.ops.edges import EdgeList
from tfmarkov.ops.indexing import count_rows


class GraphTensors(NamedTuple):
    """A full graph or a sampled subgraph. A sampler fills it with NumPy arrays.

    Attributes:
        edges: The edges. An undirected edge occurs once in each direction.
        features: A dense `(N, F)` tensor, the entries of a sparse matrix, or `None`.
        training_graph_index: Each node's index in the graph that the model was trained on, or -1.
        log_degrees: In a subgraph, its nodes' log degrees in the full graph. `None` otherwise.
        node_mask: A factor on each node's inputs. Explanations differentiate with respect to it.
        row_features: If the nodes are examples followed by rows of a database, the features of those rows.
            `features` and `training_graph_index` then cover the examples only.
    """

    edges: EdgeList
    features: tf.Tensor | EdgeList | None
    training_graph_index: tf.Tensor
    log_degrees: EdgeList | None = None
    node_mask: tf.Tensor | None = None
    row_features: EdgeList | None = None

    def remove_database_rows(self) -> GraphTensors:
        """Return the graph without the rows of a database, and so without edges, if it has any such rows."""
        if self.row_features is None:
            return self
        count = count_rows(self.training_graph_index)
        edges = EdgeList._make([*(values[:0] for values in self.edges[:4]), count, count])
        # No example is a node of the training graph whose label could be read.
        return GraphTensors(edges, self.features, -tf.ones_like(self.training_graph_index))

    @property
    def is_subgraph(self) -> bool:
        """Whether a sampler made these tensors."""
        return self.log_degrees is not None


_TENSOR_CACHE: weakref.WeakKeyDictionary[Graph, GraphTensors] = weakref.WeakKeyDictionary()


def convert_graph(graph: Graph) -> GraphTensors:
    """Return `graph` as eager tensors. The result is cached, so that the models of one graph share it."""
    if graph not in _TENSOR_CACHE:
        features = graph.features
        arrays = GraphTensors(
            make_edge_list(graph.get_directed_edges(), graph.num_nodes, graph.num_nodes),
            None if features is None else convert_matrix(features, has_low_density(features)),
            np.arange(graph.num_nodes),
        )
        with tf.init_scope():
            _TENSOR_CACHE[graph] = convert_arrays(arrays)
    return _TENSOR_CACHE[graph]


def convert_later_graph(graph: Graph, training_graph: Graph) -> GraphTensors:
    """Return `graph` as tensors, with its nodes and relations matched by name to `training_graph`.

    Edges of a relation that `training_graph` lacks are dropped.

    Raises:
        InputError: If the two graphs have different numbers of features, or only one has edge types.
    """
    if graph.num_features != training_graph.num_features:
        raise InputError(
            f"The model was trained on {training_graph.num_features} features, but this graph has "
            f"{graph.num_features}. Read it with tfmarkov.load(data, like=model.graph)."
        )
    tensors = convert_graph(graph)
    relation = tf.gather(match_relations(graph, training_graph), tensors.edges.relation)
    edges = tensors.edges._replace(relation=relation).filter_by_mask(relation >= 0)
    return GraphTensors(edges, tensors.features, tf.constant(training_graph.get_node_indices(graph.ids)))


def convert_arrays[Structure](structure: Structure) -> Structure:
    """Return the nested `structure` with its NumPy arrays converted to tensors."""
    return tf.nest.map_structure(lambda leaf: None if leaf is None else tf.constant(leaf), structure)


def convert_matrix(matrix: Matrix, as_sparse: bool) -> np.ndarray | EdgeList:
    """Return `matrix` as a dense array or, if `as_sparse`, as its entries."""
    if as_sparse:
        return extract_entries(matrix)
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def extract_entries(matrix: Matrix) -> EdgeList:
    """Return the non-zero entries of `matrix` as edges from its columns to its rows."""
    entries = sp.coo_array(matrix)
    edges = DirectedEdges(entries.col, entries.row, np.zeros_like(entries.row), entries.data)
    return make_edge_list(edges, *entries.shape)


def make_edge_list(edges: DirectedEdges, num_targets: int, num_sources: int) -> EdgeList:
    """Return an `EdgeList` of NumPy arrays, in the dtypes that its tensors have."""
    return EdgeList(
        target=np.asarray(edges.target, np.int64),
        source=np.asarray(edges.source, np.int64),
        relation=np.asarray(edges.relation, np.int64),
        weight=np.asarray(edges.weight, np.float32),
        num_targets=np.asarray(num_targets, np.int64),
        num_sources=np.asarray(num_sources, np.int64),
    )
