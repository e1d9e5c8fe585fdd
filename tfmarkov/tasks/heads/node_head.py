"""The head of every `NodeTask`."""

from typing import NamedTuple, cast, override

import keras
import numpy as np
import tensorflow as tf

from tfmarkov.architectures.encoders.batch import EVALUATION, INFERENCE, GraphBatch, Mode
from tfmarkov.architectures.encoders.bound_encoder import BoundEncoder, Converged
from tfmarkov.architectures.encoders.components import VariableRateDropout
from tfmarkov.architectures.encoders.network import NetworkEncoder
from tfmarkov.data import Graph
from tfmarkov.data.links import merge_held_out_links
from tfmarkov.data.schema import GraphSchema
from tfmarkov.layers.base import add_hyperparameter
from tfmarkov.sampling.graph_tensors import GraphTensors, convert_arrays
from tfmarkov.sampling.pipeline import ExampleArrays
from tfmarkov.tasks.heads.base import Head, StepData
from tfmarkov.tasks.heads.node_lookup import NodeLookupModule
from tfmarkov.tasks.heads.node_serving import NodeServingModule
from tfmarkov.tasks.node_task import MAX_SAMPLED_VALIDATION_NODES, HeadVariables, NodeTask

SHARPENING_TEMPERATURE = 0.5  # of the target of the consistency loss
MASKED_LOGIT = -1e30


class NodeMiniBatch(NamedTuple):
    """The nodes of a step, and the subgraph around them or `None` for the full graph."""

    nodes: tf.Tensor
    subgraph: GraphTensors | None


class NodeHead(Head[NodeTask]):
    """Applies `task.scale_outputs` and the task's activation to the encoder's outputs."""

    def __init__(self, task: NodeTask, encoder: BoundEncoder, schema: GraphSchema) -> None:
        super().__init__(task, encoder)
        self.schema = schema
        self.activation_name = task.get_activation(schema)
        for name, value in task.get_initial_head_values(schema).items():
            initializer = keras.initializers.Constant(value)
            self.add_weight(
                name=name,
                shape=np.shape(value),
                dtype=task.prediction_dtype,
                initializer=initializer,
                trainable=False,
            )
        self.consistency_weight = add_hyperparameter(self, "consistency", task.consistency_weight)
        self.label_dropout = VariableRateDropout(1 - task.label_inputs, "label_dropout")
        self.built = True

    def read_variables(self) -> HeadVariables:
        """Return the head's own variables as tensors."""
        return {name: tf.convert_to_tensor(variable) for name, variable in self.own_variables.items()}

    @override
    def begin_training(self, examples: ExampleArrays, validation: ExampleArrays | None) -> None:
        known_labels = cast(NetworkEncoder, self.encoder.layer).input_layer.known_labels
        if known_labels is not None:  # only the labels that this fit receives can become inputs
            known_labels.assign(tf.zeros(known_labels.shape))
        self.record_examples(examples)

    @override
    def record_examples(self, examples: ExampleArrays) -> None:
        self.assign_values(self.task.adapt_head(self.schema, examples.y, self.get_values()))
        known_labels = cast(NetworkEncoder, self.encoder.layer).input_layer.known_labels
        if known_labels is not None:
            values = np.array(known_labels)
            values[examples.x] = self.task.encode_labels(self.schema, examples.y, self.get_values())
            known_labels.assign(values)

    @override
    def prepare_inputs(self, x: np.ndarray, is_repeated: bool) -> GraphBatch:
        is_sampled = bool(self.encoder.fanout)
        is_small_sample = is_repeated and is_sampled and len(x) <= MAX_SAMPLED_VALIDATION_NODES
        if is_small_sample or self.encoder.graph.relational is not None:
            return self._to_batch(convert_arrays(self.make_mini_batch(x, x, np.random.default_rng(0))))
        if is_repeated and not is_sampled and not self.task.consistency_weight:
            return self.encoder.get_pruned_batch(x)
        return self._to_batch(tf.constant(x))

    @override
    def make_mini_batch(self, x: np.ndarray, global_x: np.ndarray, rng: np.random.Generator) -> NodeMiniBatch:
        return NodeMiniBatch(x, self.encoder.sample_subgraph(x, rng))

    @override
    def mask_training_data(self, data: StepData) -> StepData:
        """Choose the labels that are inputs in this step, and compute the loss on the other nodes only."""
        if not self.task.label_inputs:
            return data
        inputs, targets, sample_weight = data
        batch = self._to_batch(inputs)
        label_input_mask = self.label_dropout.sample_mask([self.schema.num_nodes])
        loss_indices = tf.where(tf.gather(label_input_mask, batch.nodes) == 0)[:, 0]
        batch = batch._replace(
            output_rows=tf.gather(batch.output_rows, loss_indices), label_input_mask=label_input_mask
        )
        if sample_weight is not None:
            sample_weight = tf.gather(sample_weight, loss_indices)
        return batch, tf.gather(targets, loss_indices), sample_weight

    @override
    def compute_outputs(self, inputs: object, mode: Mode) -> tuple[tf.Tensor, Converged]:
        batch = self._to_batch(inputs)
        encoder = self.encoder.layer
        encoded = encoder.encode_batch(batch, mode)
        if mode.training and self.task.consistency_weight:
            second_outputs = encoder.encode_batch(batch, mode).outputs
            self.add_loss(
                self.consistency_weight * self._compute_consistency_loss(encoded.outputs, second_outputs)
            )
        encoder.add_l2_loss(batch)
        return self._to_predictions(tf.gather(encoded.outputs, batch.output_rows)), encoded.converged

    def predict_batch(self, batch: GraphBatch) -> tuple[tf.Tensor, Converged]:
        """Return the predictions for all nodes of an unpruned batch, without adding losses or metrics."""
        encoded = self.encoder.layer.encode_batch(batch, INFERENCE)
        return self._to_predictions(encoded.outputs), encoded.converged

    def predict_graph(self, graph: Graph) -> np.ndarray:
        """Return the predictions for all nodes of `graph`, which is the training graph or a later one."""
        if self._is_relational(graph):
            return self.encoder.map_examples(self.predict_batch, graph, np.arange(graph.num_nodes))
        return self.encoder.run_inference(
            "predictions", self.predict_batch, self.get_inference_graph(graph)
        ).numpy()

    @override
    def get_inference_graph(self, graph: Graph) -> Graph:
        return graph if graph is self.encoder.graph else merge_held_out_links(graph)

    @override
    def predict_examples(self, x: np.ndarray) -> np.ndarray:
        if self._is_relational(self.encoder.graph):
            return self.encoder.map_examples(self.predict_batch, self.encoder.graph, x)
        return np.asarray(self.encoder.run_inference("predictions", self.predict_batch)).take(x, axis=0)

    @override
    def compute_embeddings(self, graph: Graph) -> np.ndarray:
        def compute_states(batch: GraphBatch) -> tuple[tf.Tensor, Converged]:
            encoded = self.encoder.layer.encode_batch(batch, INFERENCE)
            return encoded.states, encoded.converged

        if self._is_relational(graph):
            return self.encoder.map_examples(compute_states, graph, np.arange(graph.num_nodes))
        batch = self.encoder.get_full_batch(self.get_inference_graph(graph))
        return self.encoder.run_until_converged(lambda: compute_states(batch)).numpy()

    @override
    def compute_target_logit(
        self, batch: GraphBatch, query: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, Converged]:
        """Return the log-odds, or the linear value, of output `query[1]` at node `query[0]`."""
        encoded = self.encoder.layer.encode_batch(batch, EVALUATION)
        logits = tf.reshape(self._scale_outputs(encoded.outputs[query[0]][None]), [-1])
        scores = self.task.to_decision_scores(self._activate(logits[None]), self.read_variables())[0]
        target = tf.where(query[1] < 0, tf.argmax(scores), query[1])
        logit = logits[target]
        if self.activation_name == "softmax":
            logit -= tf.reduce_logsumexp(logits + MASKED_LOGIT * tf.one_hot(target, self.schema.num_classes))
        return logit, target, encoded.converged

    @override
    def build_serving_module(self, graph: Graph) -> NodeLookupModule:
        def compute_request_predictions(tensors: GraphTensors) -> tuple[tf.Tensor, Converged]:
            return self.predict_batch(self.encoder.layer.prepare_batch(tensors))

        def format_outputs(predictions: tf.Tensor, class_names: tf.Tensor) -> dict[str, tf.Tensor]:
            return self.task.compute_serving_outputs(
                self.schema, predictions, self.read_variables(), class_names
            )

        missing = self.task.missing_prediction
        if graph.relational is not None:
            # This module imports pandas.
            from tfmarkov.preprocessing.relational.example_graph import select_all_entities

            entities = select_all_entities(graph)
            return NodeLookupModule(
                entities, self.predict_graph(entities), missing, self.variables, format_outputs
            )
        variables = [*self.encoder.layer.variables, *self.variables]
        return NodeServingModule(
            graph, self.predict_graph(graph), missing, variables, format_outputs, compute_request_predictions
        )

    def _is_relational(self, graph: Graph) -> bool:
        return graph.relational is not None or self.encoder.graph.relational is not None

    def _to_predictions(self, outputs: tf.Tensor) -> tf.Tensor:
        return self._activate(self._scale_outputs(outputs))

    def _scale_outputs(self, outputs: tf.Tensor) -> tf.Tensor:
        return self.task.scale_outputs(tf.cast(outputs, self.task.prediction_dtype), self.read_variables())

    def _activate(self, logits: tf.Tensor) -> tf.Tensor:
        return keras.activations.get(self.activation_name)(logits)

    def _to_batch(self, inputs: object) -> GraphBatch:
        if isinstance(inputs, GraphBatch):
            return inputs
        nodes, subgraph = inputs if isinstance(inputs, NodeMiniBatch) else (inputs, None)
        nodes = tf.reshape(tf.cast(nodes, tf.int64), [-1])
        if subgraph is None:
            return self.encoder.get_full_batch()._replace(nodes=nodes, output_rows=nodes)
        rows = tf.searchsorted(subgraph.training_graph_index, nodes, out_type=tf.int64)
        if self.task.consistency_weight:  # that loss reads the outputs of all nodes
            return self.encoder.layer.prepare_batch(subgraph)._replace(nodes=nodes, output_rows=rows)
        return self.encoder.layer.prepare_batch(subgraph, rows)._replace(nodes=nodes)

    def _compute_consistency_loss(self, first_logits: tf.Tensor, second_logits: tf.Tensor) -> tf.Tensor:
        """Return the consistency loss of GRAND (Feng et al. 2020), averaged over all nodes."""
        target = tf.stop_gradient(
            self._activate((first_logits + second_logits) / (2 * SHARPENING_TEMPERATURE))
        )
        distances = [
            tf.nn.l2_loss(self._activate(logits) - target) for logits in (first_logits, second_logits)
        ]
        return tf.add_n(distances) / tf.cast(tf.shape(first_logits)[0], tf.float32)
