"""The head of `LinkPrediction`."""

import weakref
from collections.abc import Callable
from typing import NamedTuple, cast, override

import keras
import numpy as np
import tensorflow as tf

from tfmarkov.architectures.encoders.batch import EVALUATION, INFERENCE, GraphBatch, Mode
from tfmarkov.architectures.encoders.bound_encoder import BoundEncoder, Converged
from tfmarkov.architectures.encoders.components import VariableRateDropout
from tfmarkov.architectures.encoders.network import NetworkEncoder
from tfmarkov.data import Graph
from tfmarkov.data.links import has_disjoint_pairs, merge_held_out_links
from tfmarkov.data.names import match_relations
from tfmarkov.data.schema import GraphSchema
from tfmarkov.layers.base import add_hyperparameter
from tfmarkov.ops.indexing import count_rows, gather_rows, is_member, unstack_columns
from tfmarkov.sampling.graph_tensors import GraphTensors, convert_arrays, convert_graph
from tfmarkov.sampling.pipeline import ExampleArrays
from tfmarkov.tasks.heads.base import Head
from tfmarkov.tasks.heads.decoders import Decoder, DecoderScorer, compute_n3_penalty, compute_queries
from tfmarkov.tasks.heads.link_serving import LinkServingModule
from tfmarkov.tasks.link_evaluation import EVALUATORS
from tfmarkov.tasks.link_prediction import LinkPrediction

MAX_EVALUATION_LOSS_LINKS = 2048  # the loss of `evaluate` is estimated on this many links
MASKED_SCORE = -1e30

_MERGED_GRAPHS: weakref.WeakKeyDictionary[Graph, Graph] = weakref.WeakKeyDictionary()


class LinkMiniBatch(NamedTuple):
    """The input of a training step.

    Attributes:
        links: This replica's links, of shape `(n, 3)`.
        removed_links: The links that carry no messages: those of all replicas, and any validation links.
        negative_nodes: The nodes that each true endpoint is scored against.
        subgraph: The sampled subgraph, or `None` for the full graph.
    """

    links: tf.Tensor
    removed_links: tf.Tensor
    negative_nodes: tf.Tensor
    subgraph: GraphTensors | None


class LinkHead(Head[LinkPrediction]):
    """Scores links with a decoder. A node's embedding is its input state plus the encoder's output."""

    def __init__(self, task: LinkPrediction, encoder: BoundEncoder, schema: GraphSchema) -> None:
        super().__init__(task, encoder)
        self.schema = schema
        config = encoder.layer.config
        self.relation_embeddings = self.add_weight(
            name="relation_embeddings",
            shape=(2 * schema.num_relations, config.width),
            initializer=keras.initializers.RandomNormal(stddev=0.5) if task.decoder == "complex" else "ones",
            trainable=task.decoder != "dot",
        )
        self.n3_weight = add_hyperparameter(self, "n3", task.n3)
        self.query_dropout = VariableRateDropout(config.dropout, "query_dropout")
        self.validation_edges = np.empty((0, 3), np.int64)
        self.built = True

    @override
    def begin_training(self, examples: ExampleArrays, validation: ExampleArrays | None) -> None:
        """Find the validation links that are edges too, as with `validation_split`, to remove them."""
        graph = self.encoder.graph
        links = np.empty((0, 3), np.int64) if validation is None else validation.x
        is_edge = np.zeros(0, bool)
        if len(links):
            is_edge = np.isin(graph.compute_link_keys(links), graph.compute_link_keys(graph.split.train))
        self.validation_edges = links[is_edge]

    @override
    def get_min_steps_per_pass(self, count: int) -> int:
        return min(count, 2)  # a step removes its links, so a single step would leave no edges

    @override
    def make_mini_batch(self, x: np.ndarray, global_x: np.ndarray, rng: np.random.Generator) -> LinkMiniBatch:
        negative_nodes = self._sample_negative_nodes(rng)
        subgraph = self.encoder.sample_subgraph(np.append(x[:, ::2], negative_nodes), rng)
        return LinkMiniBatch(x, np.concatenate([global_x, self.validation_edges]), negative_nodes, subgraph)

    @override
    def compute_outputs(self, inputs: object, mode: Mode) -> tuple[tf.Tensor, Converged]:
        """Return the loss of each link of a `LinkMiniBatch`, or the score of each link of a tensor."""
        if not isinstance(inputs, LinkMiniBatch):
            embeddings, converged = self._encode_nodes(self.encoder.get_full_batch(), mode)
            return self._make_decoder(embeddings).score_links(tf.cast(inputs, tf.int64)), converged

        encoder = self.encoder.layer
        graph = inputs.subgraph or convert_graph(self.encoder.graph)
        inputs_depend_on_edges = encoder.config.degree_inputs or encoder.config.identity == "pairs"
        input_rows = (
            None if graph.is_subgraph or inputs_depend_on_edges else self.encoder.get_full_batch().inputs
        )
        batch = encoder.prepare_batch(self._remove_links(graph, inputs.removed_links), inputs=input_rows)
        encoder.add_l2_loss(batch)
        source, relation, target = unstack_columns(inputs.links)
        rows = [source, target, inputs.negative_nodes]
        if graph.is_subgraph:
            rows = [tf.searchsorted(graph.training_graph_index, nodes, out_type=tf.int64) for nodes in rows]
        embeddings, converged = self._encode_nodes(batch, mode)
        return self._compute_link_losses(embeddings, rows, relation, mode.training), converged

    def make_evaluation_function(
        self, links: np.ndarray, is_repeated: bool
    ) -> Callable[[], dict[str, float]]:
        """Return a function that computes the loss and the metrics of `links` with the current weights."""
        graph = self.encoder.graph
        rng = np.random.default_rng(0)
        evaluator = EVALUATORS[self.task.metric](graph, links)
        source, relation, target = links[rng.permutation(len(links))[:MAX_EVALUATION_LOSS_LINKS]].T
        loss_inputs = convert_arrays(([source, target, self._sample_negative_nodes(rng)], relation))
        if is_repeated and len(self.validation_edges):
            tensors = self._remove_links(convert_graph(graph), tf.constant(self.validation_edges))
            batch = self.encoder.layer.prepare_batch(tensors, chunked=bool(self.encoder.fanout))
        else:
            batch = self.encoder.get_full_batch()

        def compute_embeddings_and_loss(
            data: tuple[GraphBatch, list[tf.Tensor], tf.Tensor],
        ) -> tuple[tf.Tensor, tf.Tensor, Converged]:
            embeddings, converged = self._encode_nodes(data[0], INFERENCE)
            losses = self._compute_link_losses(embeddings, data[1], data[2], training=False)
            return embeddings, tf.reduce_mean(losses), converged

        run_step = self.encoder.functions.bind_data(
            "test", compute_embeddings_and_loss, (batch, *loss_inputs)
        )

        def evaluate_links() -> dict[str, float]:
            embeddings, loss, converged = run_step()
            metrics = evaluator.compute_metrics(DecoderScorer(self._make_decoder(embeddings)))
            logs = {"loss": float(loss), **metrics, "task_loss": float(loss)}
            return logs if converged is None else logs | {"unconverged_solves": float(not converged)}

        return evaluate_links

    def make_decoder(self, graph: Graph) -> Decoder:
        """Return the decoder for `graph`, whose nodes and relations are matched by name."""
        embeddings = self.encoder.run_inference(
            "embeddings", lambda batch: self._encode_nodes(batch, INFERENCE), graph
        )
        if graph is self.encoder.graph:
            return self._make_decoder(embeddings)
        rows = match_relations(graph, self.encoder.graph)
        is_known = np.tile(rows >= 0, 2)[:, None]
        relation_embeddings = (
            self.relation_embeddings.numpy()[np.append(rows, rows + self._inverse_offset)] * is_known
        )
        return Decoder(
            self.task.decoder, embeddings, tf.constant(relation_embeddings), len(rows) * graph.directed
        )

    def make_scorer(self, graph: Graph) -> DecoderScorer:
        """Return `make_decoder(graph)` as a `LinkScorer`."""
        return DecoderScorer(self.make_decoder(graph))

    @override
    def predict_examples(self, x: np.ndarray) -> np.ndarray:
        return self.make_decoder(self.encoder.graph).score_links(x).numpy()

    @override
    def get_inference_graph(self, graph: Graph) -> Graph:
        if not self.task.use_all_links or graph.links is None:
            return graph
        if graph not in _MERGED_GRAPHS:
            _MERGED_GRAPHS[graph] = merge_held_out_links(graph)
        return _MERGED_GRAPHS[graph]

    @override
    def compute_embeddings(self, graph: Graph) -> np.ndarray:
        return self.make_decoder(self.get_inference_graph(graph)).node_embeddings.numpy()

    @override
    def compute_target_logit(
        self, batch: GraphBatch, query: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, Converged]:
        embeddings, converged = self._encode_nodes(batch, EVALUATION)
        return self._make_decoder(embeddings).score_links(tf.reshape(query, [1, 3]))[0], query[2], converged

    @override
    def build_serving_module(self, graph: Graph) -> LinkServingModule:
        graph = self.get_inference_graph(graph)
        return LinkServingModule(graph, self.make_decoder(graph), self.task.type_constraints)

    @property
    def _inverse_offset(self) -> int:
        return self.schema.num_relations if self.encoder.graph.directed else 0

    def _make_decoder(self, embeddings: tf.Tensor) -> Decoder:
        return Decoder(
            self.task.decoder,
            embeddings,
            tf.convert_to_tensor(self.relation_embeddings),
            self._inverse_offset,
        )

    def _encode_nodes(self, batch: GraphBatch, mode: Mode) -> tuple[tf.Tensor, Converged]:
        encoder = cast(NetworkEncoder, self.encoder.layer)
        input_states = encoder.input_layer.compute_output(batch, mode)
        encoded = encoder.propagate_states(input_states, batch, mode)
        embeddings = encoded.outputs if encoder.config.depth == 0 else input_states + encoded.outputs
        return embeddings, encoded.converged

    def _sample_negative_nodes(self, rng: np.random.Generator) -> np.ndarray:
        num_nodes = self.schema.num_nodes
        return rng.choice(num_nodes, min(self.task.negatives, num_nodes), replace=False)

    def _remove_links(self, graph: GraphTensors, links: tf.Tensor) -> GraphTensors:
        """Return `graph` without `links`.

        If held-out links have no other link between their endpoints, all edges between the endpoints of
        `links` are removed, so that training matches evaluation.
        """
        num_nodes = self.schema.num_nodes
        removes_pairs = has_disjoint_pairs(self.encoder.graph)

        def compute_keys(source: tf.Tensor, relation: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
            if removes_pairs or not self.encoder.graph.directed:
                source, target = tf.minimum(source, target), tf.maximum(source, target)
            pair_keys = source * num_nodes + target
            return pair_keys if removes_pairs else relation * num_nodes**2 + pair_keys

        edges = graph.edges
        source = tf.gather(graph.training_graph_index, edges.source)
        target = tf.gather(graph.training_graph_index, edges.target)
        is_removed = is_member(
            compute_keys(source, edges.relation, target), compute_keys(*unstack_columns(links))
        )
        return graph._replace(edges=edges.filter_by_mask(~is_removed))

    def _compute_link_losses(
        self, embeddings: tf.Tensor, rows: list[tf.Tensor], relation: tf.Tensor, training: bool
    ) -> tf.Tensor:
        """Return each link's sampled softmax loss, averaged over predicting its target and its source.

        Args:
            embeddings: The node embeddings.
            rows: The rows of `embeddings` of the sources, the targets and the negative nodes.
            relation: The relation of each link.
            training: Whether dropout and the N3 penalty apply.
        """
        decoder = self.task.decoder
        # One gather, so that the dense gradient of `embeddings` is built once.
        gathered = gather_rows(embeddings, tf.concat(rows, 0))
        sources, targets, negatives = tf.split(gathered, tf.stack([count_rows(part) for part in rows]), num=3)
        query_nodes = tf.concat([sources, targets], 0)
        positives = tf.concat([targets, sources], 0)
        directed_relations = tf.concat([relation, relation + self._inverse_offset], 0)
        relations = gather_rows(tf.convert_to_tensor(self.relation_embeddings), directed_relations)
        queries = self.query_dropout.drop_entries(compute_queries(decoder, query_nodes, relations), training)

        log_importance_weight = tf.math.log(
            self.schema.num_nodes / tf.cast(count_rows(negatives), tf.float32)
        )
        negative_scores = (
            tf.reduce_logsumexp(tf.matmul(queries, negatives, transpose_b=True), 1) + log_importance_weight
        )
        if decoder != "dot":
            # For a symmetric relation, the hardest negative is the query node, which sampling would miss.
            is_self_loop = tf.tile(rows[0] == rows[1], [2])
            self_scores = tf.where(is_self_loop, MASKED_SCORE, tf.reduce_sum(queries * query_nodes, 1))
            negative_scores = tf.reduce_logsumexp(tf.stack([negative_scores, self_scores]), 0)
        losses = tf.nn.softplus(negative_scores - tf.reduce_sum(queries * positives, 1))
        if training and self.task.n3:
            penalties = 2 * compute_n3_penalty(decoder, query_nodes)
            if decoder != "dot":
                penalties += compute_n3_penalty(decoder, relations)
            losses += self.n3_weight * penalties
        return tf.add_n(tf.split(losses, 2)) / 2
