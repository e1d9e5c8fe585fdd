"""The SavedModel of a link predictor: top-scoring new links, scores and embeddings, all by id."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tfmarkov.data import Graph
from tfmarkov.data.links import add_inverse_links, get_known_links
from tfmarkov.data.node_groups import NodeGroups
from tfmarkov.ops.indexing import count_rows
from tfmarkov.tasks.heads.decoders import Decoder
from tfmarkov.tasks.heads.serving_ops import assert_all, make_constant_variable, make_index_table

DEFAULT_LINK_COUNT = 10


class LinkServingModule(tf.Module):
    """Holds the embeddings and the known links of `graph`.

    Args:
        graph: The graph whose nodes and relations requests name.
        decoder: The decoder for `graph`.
        type_constraints: Whether `top_links` is restricted to the `NodeGroups` that a relation takes.
    """

    def __init__(self, graph: Graph, decoder: Decoder, type_constraints: bool) -> None:
        super().__init__()
        self.has_relations = bool(graph.relations)
        self.num_nodes = graph.num_nodes
        self.decoder = Decoder(
            decoder.decoder,
            make_constant_variable(decoder.node_embeddings),
            make_constant_variable(decoder.relation_embeddings),
            decoder.inverse_offset,
        )
        self.ids = make_constant_variable(graph.ids.tolist())
        self.node_table = make_index_table(graph.ids)
        self.relation_table = make_index_table(graph.relations)

        source, relation, target = add_inverse_links(graph, get_known_links(graph)).T
        query_keys = relation * graph.num_nodes + source
        order = np.argsort(query_keys)
        self.known_query_keys = make_constant_variable(query_keys[order])
        self.known_targets = make_constant_variable(target[order])

        self.target_mask = None
        if type_constraints:
            groups = NodeGroups(graph)
            if not (mask := groups.compute_target_mask()).all():
                self.target_mask = make_constant_variable(mask)
                self.node_groups = make_constant_variable(groups.groups)

    def get_signatures(self) -> dict[str, Callable[..., object]]:
        """Return the signatures by name."""
        names = tf.TensorSpec([None], tf.string)
        relation = {"relation": names} if self.has_relations else {}

        def trace_function(function: Callable[..., object], **specs: tf.TensorSpec) -> Callable[..., object]:
            return tf.function(function, autograph=False).get_concrete_function(**specs)

        inverse = tf.TensorSpec([None], tf.bool)
        count = tf.TensorSpec([], tf.int64)
        return {
            "serving_default": trace_function(self.find_top_links, node_id=names, **relation),
            "top_links": trace_function(
                self.find_top_links, node_id=names, **relation, inverse=inverse, count=count
            ),
            "score": trace_function(self.score_links, source=names, target=names, **relation),
            "embed": trace_function(self.look_up_embeddings, node_id=names),
        }

    def find_top_links(
        self,
        node_id: tf.Tensor,
        relation: tf.Tensor | None = None,
        inverse: tf.Tensor | None = None,
        count: tf.Tensor | int = DEFAULT_LINK_COUNT,
    ) -> dict[str, tf.Tensor]:
        """Return each query's `count` best targets, without known links and the node itself.

        A row with fewer candidates is padded with empty labels and zeros.
        """
        (nodes,), relations, is_known = self._look_up_indices([node_id], relation, inverse)
        query_keys = relations * self.num_nodes + nodes
        known_ranges = tf.ragged.range(
            tf.searchsorted(self.known_query_keys, query_keys, "left", tf.int64),
            tf.searchsorted(self.known_query_keys, query_keys, "right", tf.int64),
        )
        excluded_rows = tf.concat([known_ranges.value_rowids(), tf.range(count_rows(nodes))], 0)
        excluded_targets = tf.concat([tf.gather(self.known_targets, known_ranges.values), nodes], 0)
        scores = tf.tensor_scatter_nd_update(
            self.decoder.score_queries(nodes, relations),
            tf.stack([excluded_rows, excluded_targets], axis=1),
            tf.fill(tf.shape(excluded_rows), -np.inf),
        )
        if self.target_mask is not None:
            source_groups = tf.gather(self.node_groups, nodes) % self.target_mask.shape[1]  # 0 if directed
            is_group_allowed = tf.gather_nd(self.target_mask, tf.stack([relations, source_groups], axis=1))
            scores = tf.where(tf.gather(is_group_allowed, self.node_groups, axis=1), scores, -np.inf)

        with tf.control_dependencies([assert_all(count > 0, "count must be at least 1.")]):
            top_scores, targets = tf.math.top_k(scores, tf.cast(tf.minimum(count, self.num_nodes), tf.int32))
        is_filled = is_known[:, None] & tf.math.is_finite(top_scores)
        probabilities = tf.exp(top_scores - tf.reduce_logsumexp(scores, axis=1, keepdims=True))
        return {
            "label": tf.where(is_filled, tf.gather(self.ids, targets), ""),
            "probability": tf.where(is_filled, probabilities, 0.0),
            "score": tf.where(is_filled, top_scores, 0.0),
            "known": is_known,
        }

    def score_links(
        self, source: tf.Tensor, target: tf.Tensor, relation: tf.Tensor | None = None
    ) -> dict[str, tf.Tensor]:
        """Return the score of each link, or 0 if one of its names is unknown."""
        (sources, targets), relations, is_known = self._look_up_indices([source, target], relation)
        scores = self.decoder.score_links(tf.stack([sources, relations, targets], axis=1))
        return {"score": tf.where(is_known, scores, 0.0), "known": is_known}

    def look_up_embeddings(self, node_id: tf.Tensor) -> dict[str, tf.Tensor]:
        """Return the embedding of each node, or zeros for an unknown id."""
        indices = self.node_table.lookup(node_id)
        embeddings = tf.gather(self.decoder.node_embeddings, tf.maximum(indices, 0))
        return {"vector": tf.where(indices[:, None] >= 0, embeddings, 0.0), "known": indices >= 0}

    def _look_up_indices(
        self, id_columns: list[tf.Tensor], relation: tf.Tensor | None, inverse: tf.Tensor | None = None
    ) -> tuple[list[tf.Tensor], tf.Tensor, tf.Tensor]:
        """Return node indices, directed relations, and which rows are known. Unknown names give 0."""
        lengths = tf.stack(
            [count_rows(column) for column in (*id_columns, relation, inverse) if column is not None]
        )
        with tf.control_dependencies([assert_all(lengths == lengths[0], "The inputs differ in length.")]):
            nodes = [self.node_table.lookup(column) for column in id_columns]
            relations = tf.zeros_like(nodes[0]) if relation is None else self.relation_table.lookup(relation)
        indices = tf.stack([*nodes, relations])
        *nodes, relations = tf.unstack(tf.maximum(indices, 0), len(id_columns) + 1)
        if inverse is not None:
            relations += tf.cast(inverse, tf.int64) * self.decoder.inverse_offset
        return nodes, relations, tf.reduce_all(indices >= 0, axis=0)
