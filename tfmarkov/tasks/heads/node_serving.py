"""The SavedModel of a node task: predictions by id, by index, for a request's graph and for new nodes."""

from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf

from tfmarkov.architectures.encoders.bound_encoder import Converged
from tfmarkov.data import Graph
from tfmarkov.data.links import merge_held_out_links
from tfmarkov.ops.edges import EdgeList
from tfmarkov.ops.indexing import count_rows
from tfmarkov.sampling.graph_tensors import GraphTensors
from tfmarkov.tasks.heads.input_schema import InputSchema
from tfmarkov.tasks.heads.node_lookup import NodeLookupModule
from tfmarkov.tasks.heads.serving_ops import assert_all, make_constant_variable, make_index_table
from tfmarkov.tasks.heads.stored_graph import StoredGraph

type Request = dict[str, tf.Tensor]


class NodeServingModule(NodeLookupModule):
    """Holds the precomputed predictions for `graph`, and the weights that predict for other graphs.

    The other arguments are those of `NodeLookupModule`.

    Args:
        predict_tensors: Maps a graph to its predictions and its solver status. It is traced once, with
            features in the form that `convert_graph(graph)` has.
    """

    def __init__(
        self,
        graph: Graph,
        predictions: np.ndarray,
        missing_prediction: float,
        model_variables: Sequence[keras.Variable],
        format_outputs: Callable[[tf.Tensor, tf.Tensor], dict[str, tf.Tensor]],
        predict_tensors: Callable[[GraphTensors], tuple[tf.Tensor, Converged]],
    ) -> None:
        super().__init__(graph, predictions, missing_prediction, model_variables, format_outputs)
        self.relation_table = make_index_table(graph.relations)
        self.stored_graph = StoredGraph(merge_held_out_links(graph))
        self.input_schema = make_constant_variable(InputSchema.from_graph(graph).to_json())
        self.predict_tensors = _trace_once(predict_tensors, self.stored_graph)

    def get_signatures(self) -> dict[str, Callable[..., object]]:
        """Return the signatures by name."""
        graph_specs = self._make_request_specs(edges=([None, 2], tf.int64))
        node_specs = self._make_request_specs(source=([None], tf.string), target=([None], tf.string))
        return super().get_signatures() | {
            "predict_graph": self.predict_graph.get_concrete_function(**graph_specs),
            "predict_nodes": self.predict_nodes.get_concrete_function(**node_specs),
        }

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "node_id")], autograph=False)
    def contains_ids(self, node_id: tf.Tensor) -> tf.Tensor:
        """Return whether the training graph has each of `node_id`, with any node type."""
        return self.node_table.lookup(node_id) >= 0

    @tf.function(autograph=False)
    def predict_graph(self, **request: tf.Tensor) -> dict[str, tf.Tensor]:
        """Return the predictions for all nodes of the graph in `request`."""
        num_nodes = count_rows(request["node_id"])
        is_in_range = (request["edges"] >= 0) & (request["edges"] < num_nodes)
        request = _validate_request(request, {"edges holds an index outside node_id.": is_in_range})
        indices = self.node_table.lookup(request["node_id"])
        features = self.stored_graph.convert_features(request.get("features"))
        tensors = GraphTensors(self._build_edges(request, count_rows(indices)), features, indices)
        return self._compute_outputs(tensors, first_node=0) | {"known": indices >= 0}

    @tf.function(autograph=False)
    def predict_nodes(self, **request: tf.Tensor) -> dict[str, tf.Tensor]:
        """Return the predictions for the nodes in `request`, after appending them to the training graph."""
        first_node = self.graph.num_nodes
        node_id = request["node_id"]
        source = self._find_endpoints(request["source"], node_id)
        target = self._find_endpoints(request["target"], node_id)
        has_equal_lengths = count_rows(source) == count_rows(target)
        with tf.control_dependencies([assert_all(has_equal_lengths, "Each source needs one target.")]):
            edges = tf.stack([source, target], axis=1)
        conditions = {
            "node_id holds an id twice.": count_rows(tf.unique(node_id).y) == count_rows(node_id),
            "node_id holds an id of the training graph.": self.node_table.lookup(node_id) < 0,
            "source or target holds an unknown id.": edges >= 0,
            # Otherwise it could repeat a stored edge, with which it would have to be merged.
            "Each edge needs an endpoint in node_id.": (tf.reduce_max(edges, axis=1) >= first_node)
            | (tf.reduce_min(edges, axis=1) < 0),
        }
        if "relation" in request:
            conditions["relation holds an unknown name."] = (
                self.relation_table.lookup(request["relation"]) >= 0
            )
        request = _validate_request(request | {"edges": edges}, conditions)
        new_edges = self._build_edges(request, first_node + count_rows(node_id))
        tensors = self.stored_graph.append_nodes(new_edges, request.get("features"))
        return self._compute_outputs(tensors, first_node)

    def _make_request_specs(
        self, **edge_inputs: tuple[list[int | None], tf.DType]
    ) -> dict[str, tf.TensorSpec]:
        graph = self.graph
        inputs = {"node_id": ([None], tf.string), **edge_inputs}
        if graph.relations:
            inputs["relation"] = ([None], tf.string)
        if graph.weights is not None:
            inputs["weight"] = ([None], tf.float32)
        if graph.num_features:
            inputs["features"] = ([None, graph.num_features], tf.float32)
        return {name: tf.TensorSpec(shape, dtype, name) for name, (shape, dtype) in inputs.items()}

    def _compute_outputs(self, tensors: GraphTensors, first_node: int) -> dict[str, tf.Tensor]:
        """Return the named outputs of the nodes of `tensors` from the index `first_node` on."""
        predictions, converged = self.predict_tensors(tensors)
        predictions = predictions[first_node:]
        return self.format_outputs(predictions, self.classes) | {
            "converged": tf.fill(tf.shape(predictions)[:1], True if converged is None else converged)
        }

    def _find_endpoints(self, endpoint_ids: tf.Tensor, new_ids: tf.Tensor) -> tf.Tensor:
        """Return the index of each of `endpoint_ids` among the training nodes and then `new_ids`, or -1."""
        new_count = count_rows(new_ids)
        # `tf.unique` numbers values in order of first occurrence, so distinct `new_ids` get their indices.
        new_indices = tf.unique(tf.concat([new_ids, endpoint_ids], 0), tf.int64).idx[new_count:]
        stored_indices = tf.ensure_shape(self.node_table.lookup(endpoint_ids), [None])
        return tf.where(new_indices < new_count, self.graph.num_nodes + new_indices, stored_indices)

    def _build_edges(self, request: Request, num_nodes: tf.Tensor) -> EdgeList:
        """Return the request's edges, with repeated ones merged as `Graph` merges them."""
        source, target = tf.unstack(request["edges"], axis=1)
        relation = (
            tf.ensure_shape(self.relation_table.lookup(request["relation"]), [None])
            if "relation" in request
            else tf.zeros_like(source)
        )
        weight = request.get("weight", tf.ones_like(source, tf.float32))
        edges = EdgeList(target, source, relation, weight, num_nodes, num_nodes).filter_by_mask(relation >= 0)
        if "weight" in request:
            edges = _merge_repeated_edges(edges, tf.math.unsorted_segment_sum)
        if not self.graph.directed:
            edges = edges.add_edges(edges.reverse_edges())
        return _merge_repeated_edges(edges, tf.math.unsorted_segment_max)


def _trace_once[Result](
    function: Callable[[GraphTensors], Result], graph: StoredGraph
) -> Callable[[GraphTensors], Result]:
    """Return a function that calls one trace of `function`, for graphs of any size in the form of `graph`."""

    def call_with_static_width(tensors: GraphTensors) -> Result:
        if isinstance(tensors.features, EdgeList):
            num_features = tf.constant(graph.num_features, tf.int64)
            tensors = tensors._replace(features=tensors.features._replace(num_sources=num_features))
        return function(tensors)

    # `tf.saved_model.save` traces a `tf.function` again, but not a concrete function.
    traced = tf.function(call_with_static_width, autograph=False).get_concrete_function(
        graph.get_tensor_specs()
    )
    return lambda tensors: traced(tensors)  # as an attribute, `traced` itself would be exported


def _merge_repeated_edges(edges: EdgeList, reduce_segments: Callable[..., tf.Tensor]) -> EdgeList:
    size = edges.num_targets
    keys, key_indices = tf.unique((edges.relation * size + edges.target) * size + edges.source, tf.int64)
    weight = reduce_segments(edges.weight, key_indices, count_rows(keys))
    return EdgeList(keys // size % size, keys % size, keys // size // size, weight, size, size)


def _validate_request(request: Request, conditions: dict[str, tf.Tensor]) -> Request:
    """Return copies of the request's tensors that depend on the assertions of their validity.

    Args:
        request: The inputs of a signature, with `edges` as node indices.
        conditions: The signature's own conditions, by error message.
    """
    num_nodes = count_rows(request["node_id"])
    edges = request["edges"]
    conditions = {"node_id is empty.": num_nodes > 0} | conditions
    for name in sorted({"relation", "weight"} & request.keys()):
        conditions[f"Each edge needs one {name}."] = count_rows(request[name]) == count_rows(edges)
    if "weight" in request:
        weight = request["weight"]
        conditions["Edge weights must be finite and not negative."] = tf.math.is_finite(weight) & (
            weight >= 0
        )
    if "features" in request:
        conditions["features needs one row for each node_id."] = count_rows(request["features"]) == num_nodes
        conditions["features holds NaN or infinity."] = tf.math.is_finite(request["features"])
    with tf.control_dependencies(
        [assert_all(condition, message) for message, condition in conditions.items()]
    ):
        return tf.nest.map_structure(tf.identity, request)
