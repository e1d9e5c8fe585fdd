"""The prepared input of an encoder, and its output."""

from typing import NamedTuple

import tensorflow as tf

from tfmarkov.layers.featureless_conv import PairMatrix
from tfmarkov.layers.markov_equilibrium import EquilibriumAdjacency
from tfmarkov.ops.adjacency import PreparedAdjacency
from tfmarkov.ops.sparse import SparseMatrix

type FullAdjacency = PreparedAdjacency | EquilibriumAdjacency


class InputRows(NamedTuple):
    """The prepared inputs of the nodes that the first layer computes. Unused inputs are `None`."""

    features: tf.Tensor | SparseMatrix | None = None
    pairs: PairMatrix | None = None  # selects and weights the learned embeddings
    log_degrees: SparseMatrix | None = None
    training_graph_index: tf.Tensor | None = None  # indexes the known labels
    node_mask: tf.Tensor | None = None
    row_features: SparseMatrix | None = None  # of the rows of a database
    example_rows: tf.Tensor | None = None  # with them, each node's row of `features` from 1, or 0 for none


class GraphBatch(NamedTuple):
    """The requested nodes, and the prepared part of the graph that their outputs depend on.

    Attributes:
        nodes: The requested nodes, of shape `(n,)`.
        output_rows: The row of each requested node in the encoder's output.
        inputs: The input of the first layer.
        full_adjacency: The whole graph, for the layers that need all of it, or `None`.
        pruned_adjacencies: One adjacency for each of the last layers, restricted to the edges that reach
            `nodes`. An entry is `None` if its aggregation is already applied to `inputs`.
        label_input_mask: In training, a factor on the known label of each node of the training graph.
        member_inputs: In an ensemble, the prepared input of each member.
    """

    nodes: tf.Tensor
    output_rows: tf.Tensor
    inputs: InputRows
    full_adjacency: FullAdjacency | None
    pruned_adjacencies: tuple[PreparedAdjacency | None, ...]
    label_input_mask: tf.Tensor | None = None
    member_inputs: tuple[object, ...] = ()


class EncoderOutput(NamedTuple):
    """The result of a forward pass.

    Attributes:
        states: The last hidden states.
        outputs: The outputs, with `output_dim` columns. Without pruning, there is a row for each node.
        converged: Whether all equilibrium solves reached their tolerance, or `None` if there are none.
    """

    states: tf.Tensor
    outputs: tf.Tensor
    converged: tf.Tensor | None = None


class Mode(NamedTuple):
    """The options of a forward pass.

    Attributes:
        training: Whether dropout and the training tolerance apply.
        inference_only: Whether to omit custom gradients, auxiliary losses and metric updates.
    """

    training: bool = False
    inference_only: bool = False


EVALUATION = Mode()
INFERENCE = Mode(inference_only=True)
