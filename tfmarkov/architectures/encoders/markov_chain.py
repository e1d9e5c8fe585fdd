"""The encoder of `MarkovChainNetwork`."""

from typing import cast, override

import tensorflow as tf

from tfmarkov.architectures.encoders.batch import EncoderOutput, GraphBatch, Mode
from tfmarkov.architectures.encoders.network import NetworkEncoder
from tfmarkov.architectures.markov_chain import MarkovChainNetwork
from tfmarkov.layers import GCNConv, MarkovChain, RGCNConv
from tfmarkov.ops.adjacency import Adjacency, PreparedAdjacency
from tfmarkov.ops.edges import EdgeList


class ChainEncoder(NetworkEncoder[MarkovChainNetwork]):
    """An input layer, a `MarkovChain`, and an output convolution."""

    output_layer: GCNConv | RGCNConv

    @override
    def add_layers(self, output_dim: int) -> int:
        config = self.config
        self.chain = MarkovChain(
            depth=config.depth,
            beta=config.beta,
            activation=config.activation,
            floor=config.floor,
            published=config.published,
            dtype="float32",
            name="chain",
        )
        self.build_graph_layer(self.chain, config.width)
        self.output_layer = self.make_convolution(output_dim, "output")
        self.pruned_widths = (self.get_product_width(output_dim),)
        return config.width

    @override
    def prepare_full_adjacency(
        self, edges: EdgeList, normalized_edges: EdgeList, chunked: bool, constant_degrees: bool
    ) -> PreparedAdjacency:
        return self.chain.prepare_adjacency(edges, chunked=chunked, constant_degrees=constant_degrees)

    @override
    def propagate_states(self, states: tf.Tensor, batch: GraphBatch, mode: Mode) -> EncoderOutput:
        states = self.dropout.drop_entries(states + self.bias, mode.training)
        adjacency = cast(Adjacency, batch.full_adjacency)
        states = self.chain.compute_output(states, adjacency, inference_only=mode.inference_only)
        if not self.config.published:
            # Mass accumulates at hubs. The signal is how each node's mass is divided among the channels.
            states = tf.math.divide_no_nan(states, tf.reduce_mean(states, axis=1, keepdims=True))
        return EncoderOutput(
            states, self.apply_convolution(self.output_layer, states, batch.pruned_adjacencies[0], mode)
        )

    @override
    def compute_transition_matrices(self) -> list[tf.Tensor]:
        return [self.chain.compute_transition_matrices()]
