"""The top-scoring new links as a table."""

import numpy as np
import pandas as pd
import tensorflow as tf

from tfmarkov.constraints import POSITIVE_INTEGER
from tfmarkov.data import Graph
from tfmarkov.data.names import get_node_index, get_relation_index
from tfmarkov.data.node_groups import NodeGroups
from tfmarkov.errors import InputError
from tfmarkov.tasks.base import PredictionRequest
from tfmarkov.tasks.heads.link_serving import DEFAULT_LINK_COUNT, LinkServingModule

MAX_SCORES_PER_CHUNK = 2**24
MAX_SCORES = 10**11


def predict_top_links(
    module: LinkServingModule, graph: Graph, request: PredictionRequest, type_constraints: bool
) -> pd.DataFrame:
    """Return the columns `id`, `label`, `probability`, `relation` if edges have types, and `score`.

    With `type_constraints`, a node is not queried for a relation that its type lacks, unless `request`
    names both.

    Raises:
        InputError: If `request` names an unknown node or relation, or needs more than `MAX_SCORES` scores.
    """
    count = POSITIVE_INTEGER.validate_value("top", DEFAULT_LINK_COUNT if request.top is None else request.top)
    queries = _list_queries(graph, request)
    is_explicit = len(request.nodes) and (len(request.relations) or graph.num_relations == 1)
    if type_constraints and not is_explicit:
        groups = NodeGroups(graph)
        inverse_offset = graph.num_relations if request.inverse and graph.directed else 0
        is_valid = groups.compute_source_mask()[queries[:, 1] + inverse_offset, groups.groups[queries[:, 0]]]
        queries = queries[is_valid]
    num_scores = len(queries) * graph.num_nodes
    if num_scores > MAX_SCORES:
        raise InputError(
            f"{len(queries):,} queries on {graph.num_nodes:,} nodes exceed the limit of {MAX_SCORES:,} "
            "scores. Select nodes with --node."
        )
    relation_names = np.array(graph.relations, object)
    tables = []
    for chunk in np.array_split(queries, 1 + num_scores // MAX_SCORES_PER_CHUNK):
        nodes, relations = chunk.T
        outputs = module.find_top_links(
            tf.constant(graph.ids[nodes], tf.string),
            tf.constant(relation_names[relations], tf.string) if graph.relations else None,
            np.full(len(nodes), request.inverse),
            count,
        )
        rows, ranks = np.nonzero(outputs["label"].numpy() != b"")
        columns = {
            "id": graph.ids[nodes[rows]],
            "label": [label.decode() for label in outputs["label"].numpy()[rows, ranks]],
            "probability": outputs["probability"].numpy()[rows, ranks],
        }
        if graph.relations:
            columns["relation"] = relation_names[relations[rows]]
        columns["score"] = outputs["score"].numpy()[rows, ranks]
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def _list_queries(graph: Graph, request: PredictionRequest) -> np.ndarray:
    """Return `(node, relation)` rows. By default, each node is queried for the relations that it has."""
    if len(request.nodes) or len(request.relations) or graph.num_relations == 1:
        nodes = [get_node_index(graph, node_id) for node_id in request.nodes] or range(graph.num_nodes)
        relations = [get_relation_index(graph, name) for name in request.relations] or range(
            graph.num_relations
        )
        return np.stack(np.meshgrid(nodes, relations, indexing="ij"), axis=-1).reshape(-1, 2)
    links = graph.get_triples()
    sources, targets = links[:, [0, 1]], links[:, [2, 1]]
    if graph.directed:
        return np.unique(targets if request.inverse else sources, axis=0)
    return np.unique(np.concatenate([sources, targets]), axis=0)
