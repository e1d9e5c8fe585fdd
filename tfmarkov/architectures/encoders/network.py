"""The base class of neural networks: the input layer, the L2 penalty, and graph preparation with pruning."""

from typing import override

import keras
import tensorflow as tf

from tfmarkov.architectures.base import Architecture, EncoderSpec
from tfmarkov.architectures.encoders.base import Encoder
from tfmarkov.architectures.encoders.batch import EncoderOutput, FullAdjacency, GraphBatch, InputRows, Mode
from tfmarkov.architectures.encoders.components import Linear, VariableRateDropout, list_layers
from tfmarkov.architectures.encoders.input_layer import InputLayer
from tfmarkov.data.schema import GraphSchema
from tfmarkov.layers import GCNConv, MarkovLoss, RGCNConv
from tfmarkov.layers.base import add_hyperparameter
from tfmarkov.layers.graph_layer import GraphLayer
from tfmarkov.ops import edges as edge_ops
from tfmarkov.ops.adjacency import PreparedAdjacency, build_adjacency
from tfmarkov.ops.edges import EdgeList
from tfmarkov.ops.normalization import normalize_for_convolution
from tfmarkov.sampling.graph_tensors import GraphTensors


class NetworkEncoder[Config: Architecture](Encoder[Config]):
    """An `InputLayer`, then layers that need the full graph, then single convolutions that can be pruned.

    A subclass implements `add_layers` and `propagate_states`, and `prepare_full_adjacency` if it sets
    `uses_full_adjacency`.

    Attributes:
        output_layer: The last layer, or `None` if the input layer computes the outputs.
        pruned_widths: The width of the sparse product in each of the last convolutions.
        uses_full_adjacency: Whether a layer needs `GraphBatch.full_adjacency`.
        initial_bias: The initial value of `bias`, which is added to the input layer's states.
    """

    format_1_variable_names = ("bias",)
    output_layer: Linear | GCNConv | RGCNConv | None

    def __init__(self, config: Config, schema: GraphSchema, spec: EncoderSpec) -> None:
        super().__init__(config)
        self.num_relations = schema.num_relations if config.is_relational else None
        self.pruned_widths: tuple[int, ...] = ()
        self.uses_full_adjacency = True
        self.initial_bias = 0.0
        self.dropout = VariableRateDropout(config.dropout, "dropout")
        input_units = self.add_layers(spec.output_dim)
        if spec.output_gain != 1 and self.output_layer is not None:
            self.output_layer.kernel.assign(spec.output_gain * self.output_layer.kernel)
        self.input_layer = InputLayer(config, schema, spec, input_units)
        initializer = keras.initializers.Constant(self.initial_bias)
        self.bias = self.add_weight(name="bias", shape=(input_units,), initializer=initializer)
        self.l2 = add_hyperparameter(self, "l2", config.l2)
        self.built = True

    def add_layers(self, output_dim: int) -> int:
        """Create the layers after the input layer, set the attributes, and return the input layer's width."""
        raise NotImplementedError

    def prepare_full_adjacency(
        self, edges: EdgeList, normalized_edges: EdgeList, chunked: bool, constant_degrees: bool
    ) -> FullAdjacency:
        """Return `GraphBatch.full_adjacency`. `normalized_edges` are those of a GCN or R-GCN layer."""
        raise NotImplementedError

    def propagate_states(self, states: tf.Tensor, batch: GraphBatch, mode: Mode) -> EncoderOutput:
        """Apply all layers after the input layer to its `states`."""
        raise NotImplementedError

    @override
    def adapt_to_graph(self, graph: GraphTensors, embedding_keys: tf.Tensor) -> None:
        self.input_layer.adapt_to_graph(graph, embedding_keys)

    @override
    def encode_batch(self, batch: GraphBatch, mode: Mode) -> EncoderOutput:
        encoded = self.propagate_states(self.input_layer.compute_output(batch, mode), batch, mode)
        if batch.inputs.row_features is None:
            return encoded
        count = tf.shape(batch.inputs.features)[0]  # the examples precede the rows of a database
        return encoded._replace(states=encoded.states[:count], outputs=encoded.outputs[:count])

    @override
    def add_l2_loss(self, batch: GraphBatch) -> None:
        """Add the L2 penalty to `losses`. A subgraph is penalized for the embeddings that it uses only."""
        if not self.config.l2:
            return
        pair_indices = None if batch.inputs.pairs is None else batch.inputs.pairs.pair_indices
        weights = []
        for layer in list_layers(self):
            if layer is self.input_layer.embeddings and pair_indices is not None:
                weights.append(layer.compute_embeddings(pair_indices))  # keeps the gradient sparse
            else:
                weights += layer.get_l2_weights()
        self.add_loss(self.l2 * tf.add_n([tf.nn.l2_loss(weight) for weight in weights] or [0.0]))

    @override
    def prepare_batch(
        self,
        graph: GraphTensors,
        nodes: tf.Tensor | None = None,
        *,
        full_adjacency: FullAdjacency | None = None,
        inputs: InputRows | None = None,
        chunked: bool = False,
        constant_degrees: bool = False,
    ) -> GraphBatch:
        edges = normalize_for_convolution(graph.edges, self.num_relations, constant_degrees=constant_degrees)
        if self.uses_full_adjacency and full_adjacency is None:
            full_adjacency = self.prepare_full_adjacency(graph.edges, edges, chunked, constant_degrees)

        if nodes is None or (self.uses_full_adjacency and not self.pruned_widths):
            nodes = tf.range(edges.num_targets) if nodes is None else nodes
            by_width = {
                width: self.build_adjacency(edges, width, chunked) for width in set(self.pruned_widths)
            }
            adjacencies = tuple(by_width[width] for width in self.pruned_widths)
            inputs = inputs or self.input_layer.prepare_rows(graph, edges, None)
            return GraphBatch(nodes, nodes, inputs, full_adjacency, adjacencies)

        # Walk backward from the output: each layer computes only the sources of the next layer's edges.
        required_nodes, output_rows = tf.unique(nodes, tf.int64)
        adjacencies = ()
        for index, width in reversed(list(enumerate(self.pruned_widths))):
            layer_edges = edge_ops.filter_by_target(edges, required_nodes)
            if index == 0 and self.uses_full_adjacency:
                required_nodes = None  # the preceding layers compute all nodes
            else:
                layer_edges, required_nodes = edge_ops.drop_unused_sources(layer_edges)
            adjacencies = (self.build_adjacency(layer_edges, width, chunked), *adjacencies)
        inputs = self.input_layer.prepare_rows(graph, edges, required_nodes)
        return GraphBatch(nodes, output_rows, inputs, full_adjacency, adjacencies)

    def build_adjacency(self, normalized_edges: EdgeList, width: int, chunked: bool) -> PreparedAdjacency:
        """Prepare the edges of a GCN or R-GCN layer for products with `width` columns."""
        num_kernels = self.num_relations and edge_ops.count_relations(self.num_relations)
        return build_adjacency(normalized_edges, width, num_kernels, chunked=chunked)

    def build_graph_layer(self, layer: GraphLayer[FullAdjacency], channels: int) -> None:
        """Build `layer` for `channels` input channels and this encoder's relations."""
        adjacency_shape = (self.num_relations, None, None) if self.num_relations else (None, None)
        layer.build([(None, channels), adjacency_shape])

    def make_convolution(
        self, units: int, name: str, markov_loss: MarkovLoss | None = None
    ) -> GCNConv | RGCNConv:
        """Return a built GCN or R-GCN layer from `config.width` to `units` channels."""
        width = self.config.width
        layer: GCNConv | RGCNConv
        if self.num_relations:
            # Keras's Glorot initializer would count the relations in the fan-in, giving too small kernels.
            limit = (6 / (width + units)) ** 0.5
            layer = RGCNConv(
                units,
                num_bases=self.config.bases or None,
                kernel_initializer=keras.initializers.RandomUniform(-limit, limit),
                markov_loss=markov_loss,
                dtype="float32",
                name=name,
            )
        else:
            layer = GCNConv(units, markov_loss=markov_loss, dtype="float32", name=name)
        self.build_graph_layer(layer, width)
        return layer

    def get_product_width(self, units: int) -> int:
        """Return the width of the sparse product in a convolution from `config.width` to `units` channels."""
        return self.config.width if self.num_relations else min(units, self.config.width)

    def apply_convolution(
        self, layer: GCNConv | RGCNConv, states: tf.Tensor, adjacency: PreparedAdjacency | None, mode: Mode
    ) -> tf.Tensor:
        """Apply dropout and then `layer` to `states`."""
        assert adjacency is not None
        states = self.dropout.drop_entries(states, mode.training)
        return layer.compute_output(states, adjacency, inference_only=mode.inference_only)
