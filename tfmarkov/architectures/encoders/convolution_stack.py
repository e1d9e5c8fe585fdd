"""The encoder of `ConvolutionStack`."""

import itertools
from typing import cast, override

import tensorflow as tf

from tfmarkov.architectures.base import Architecture
from tfmarkov.architectures.convolution_stack import ConvolutionStack
from tfmarkov.architectures.encoders.batch import EncoderOutput, GraphBatch, Mode
from tfmarkov.architectures.encoders.network import NetworkEncoder
from tfmarkov.layers import GCNConv, RGCNConv
from tfmarkov.ops.adjacency import PreparedAdjacency
from tfmarkov.ops.edges import EdgeList

MAX_PRUNED_LAYERS = 5  # more hops reach nearly every node, so pruning would only copy the graph


class ConvolutionEncoder[Config: Architecture](NetworkEncoder[Config]):
    """A sequence of graph convolutions with ReLU activations.

    The input layer holds the kernel of the first GCN layer, whose aggregation follows it. With pair
    embeddings, the input layer is the entire first R-GCN layer.
    """

    def add_convolutions(
        self, hidden_layers: list[GCNConv | RGCNConv], num_hidden: int, output_dim: int | None
    ) -> None:
        """Set `num_hidden` steps that cycle through `hidden_layers`, and an output layer if `output_dim`."""
        self.hidden_layers = hidden_layers
        self.num_hidden = num_hidden
        self.output_layer = None if output_dim is None else self.make_convolution(output_dim, "output")
        self.aggregates_inputs = not self.num_relations and bool(self.config.depth)

    @override
    def prepare_full_adjacency(
        self, edges: EdgeList, normalized_edges: EdgeList, chunked: bool, constant_degrees: bool
    ) -> PreparedAdjacency:
        return self.build_adjacency(normalized_edges, self.config.width, chunked)

    @override
    def propagate_states(self, states: tf.Tensor, batch: GraphBatch, mode: Mode) -> EncoderOutput:
        num_products = self.aggregates_inputs + self.num_hidden + (self.output_layer is not None)
        full_adjacency = cast(PreparedAdjacency | None, batch.full_adjacency)
        unpruned = itertools.repeat(full_adjacency, num_products - len(batch.pruned_adjacencies))
        adjacencies = itertools.chain(unpruned, batch.pruned_adjacencies)
        if self.aggregates_inputs and (adjacency := next(adjacencies)) is not None:
            states = adjacency.propagate(states, inference_only=mode.inference_only)
        states = states + self.bias
        if self.output_layer is None:
            return EncoderOutput(states, states)
        for layer in itertools.islice(itertools.cycle(self.hidden_layers), self.num_hidden):
            states = self.apply_convolution(layer, tf.nn.relu(states), next(adjacencies), mode)
        states = tf.nn.relu(states)
        return EncoderOutput(
            states, self.apply_convolution(self.output_layer, states, next(adjacencies), mode)
        )


class StackEncoder(ConvolutionEncoder[ConvolutionStack]):
    """`depth` convolutions, each pruned to the nodes that reach the requested ones."""

    @override
    def add_layers(self, output_dim: int) -> int:
        config = self.config
        input_layer_is_first = not self.num_relations or config.identity == "pairs"
        num_convolutions = max(config.depth - input_layer_is_first, 0)
        num_hidden = max(num_convolutions - 1, 0)
        num_distinct = min(num_hidden, 1) if config.share_weights else num_hidden
        hidden_layers = [
            self.make_convolution(config.width, f"hidden_{index}") for index in range(num_distinct)
        ]
        self.add_convolutions(hidden_layers, num_hidden, output_dim if num_convolutions else None)

        input_units = config.width if num_convolutions else output_dim
        widths = [input_units] if self.aggregates_inputs else []
        widths += [config.width] * num_hidden
        if num_convolutions:
            widths.append(self.get_product_width(output_dim))
        self.uses_full_adjacency = len(widths) > MAX_PRUNED_LAYERS
        self.pruned_widths = tuple(widths[-1:] if self.uses_full_adjacency else widths)
        return input_units

    @override
    def precompute_aggregation(self, batch: GraphBatch) -> GraphBatch:
        """Precompute `A X` in `A (X W) = (A X) W` if dense features without dropout are the only input."""
        features, *other_inputs = batch.inputs
        is_constant = tf.is_tensor(features) and not self.input_layer.dropout.is_active
        is_only_input = all(rows is None for rows in other_inputs)
        if not (is_constant and is_only_input and self.aggregates_inputs) or self.uses_full_adjacency:
            return batch
        first, *others = batch.pruned_adjacencies
        assert first is not None
        inputs = batch.inputs._replace(features=first.propagate(features))
        return batch._replace(inputs=inputs, pruned_adjacencies=(None, *others))
