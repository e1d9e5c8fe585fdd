"""Explanations: the nodes, edges and relations that contribute most to one prediction."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfmarkov.architectures.encoders.bound_encoder import Converged
from tfmarkov.constraints import POSITIVE_INTEGER
from tfmarkov.data import Graph
from tfmarkov.data.names import get_node_index
from tfmarkov.files import JSONObject
from tfmarkov.function_cache import FunctionCache
from tfmarkov.models import GraphModel
from tfmarkov.sampling.graph_tensors import GraphTensors, convert_graph
from tfmarkov.settings.memory import check_memory


class Influences(NamedTuple):
    """The first-order decrease of `logit` without each node's inputs, and without each edge's messages."""

    logit: float
    target: int  # the explained class, or the link's target
    nodes: np.ndarray
    edges: np.ndarray


def explain_prediction(
    model: GraphModel, node_id: str, label: str | None, relation: str | None, top: int
) -> JSONObject:
    """Return the explanation that `tfmarkov.explain` documents."""
    POSITIVE_INTEGER.validate_value("top", top)
    task = model.settings.task
    graph = model.head.get_inference_graph(model.graph)
    if model.settings.training.fanout:  # the gradient is taken on the full graph, unlike in training
        check_memory(graph, model.settings.replace(fanout=0, memory=0.0))
    node = get_node_index(graph, node_id)
    query = task.make_explanation_query(model, node, label, relation)
    influences = compute_influences(model, graph, query)

    def describe_edge(edge: int) -> JSONObject:
        source, target = graph.ids[graph.edges[edge]]
        name = None if graph.edge_types is None else graph.relations[graph.edge_types[edge]]
        return {"source": source, "relation": name, "target": target}

    relation_influences = np.zeros(0)
    if graph.edge_types is not None:
        relation_influences = np.bincount(graph.edge_types, influences.edges, graph.num_relations)

    def select_listed(values: np.ndarray) -> list[tuple[int, float]]:
        return select_top(values, top, task.explains_both_signs)

    return {
        "id": graph.ids[node],
        **task.describe_prediction(graph, query, influences.target, influences.logit),
        "directed": graph.directed,
        "nodes": [
            {"id": graph.ids[index], "influence": value} for index, value in select_listed(influences.nodes)
        ],
        "edges": [
            describe_edge(index) | {"influence": value} for index, value in select_listed(influences.edges)
        ],
        "relations": [
            {"relation": graph.relations[index], "influence": value}
            for index, value in select_listed(relation_influences)
        ],
    }


def compute_influences(model: GraphModel, graph: Graph, query: list[int]) -> Influences:
    """Return all influences from one forward and one backward pass. `graph` has the model's nodes."""

    def compute_gradients(data: tuple[GraphTensors, tf.Tensor]) -> tuple[list[tf.Tensor], Converged]:
        tensors, query_tensor = data
        node_mask = tf.ones_like(tensors.training_graph_index, tf.float32)
        weights = tensors.edges.weight
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch([node_mask, weights])
            batch = model.encoder.prepare_batch(tensors._replace(node_mask=node_mask), constant_degrees=True)
            logit, target, converged = model.head.compute_target_logit(batch, query_tensor)
        gradients = tape.gradient(logit, [node_mask, weights], unconnected_gradients="zero")
        node_gradients, weight_gradients = map(tf.convert_to_tensor, gradients)
        return [logit, target, node_gradients, weight_gradients * weights], converged

    # Tracing the gradient of an ensemble's many small products takes longer than many eager passes.
    functions = (
        FunctionCache(run_eagerly=True) if model.settings.architecture.is_ensemble else model.functions
    )
    run_step = functions.bind_data(
        "influence", compute_gradients, (convert_graph(graph), tf.constant(query, tf.int64))
    )
    logit, target, nodes, directed_edges = (
        tensor.numpy() for tensor in model.head.encoder.run_until_converged(run_step)
    )
    edges, reverse_edges = np.split(directed_edges.copy(), [len(graph.edges)])
    if not graph.directed:
        edges[graph.edges[:, 0] != graph.edges[:, 1]] += reverse_edges
    return Influences(float(logit), int(target), nodes, edges)


def select_top(influences: np.ndarray, count: int, both_signs: bool) -> list[tuple[int, float]]:
    """Return the indices and values of the `count` largest positive, or largest absolute, influences."""
    magnitudes = np.abs(influences) if both_signs else influences
    candidates = np.flatnonzero(magnitudes > 0)
    selected = candidates[np.argsort(-magnitudes[candidates], kind="stable")[:count]]
    return [(int(index), float(influences[index])) for index in selected]
