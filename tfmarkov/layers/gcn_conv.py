"""The graph convolution of Kipf and Welling (2017)."""

from tfmarkov.layers.base import register_serializable
from tfmarkov.layers.convolution import Convolution
from tfmarkov.ops.adjacency import PreparedAdjacency
from tfmarkov.ops.edges import EdgeList
from tfmarkov.ops.normalization import normalize_symmetric


@register_serializable
class GCNConv(Convolution):
    """The graph convolution of Kipf and Welling (2017).

    Computes `activation(D^-1/2 (A + I) D^-1/2 X W + b)`, where `D` holds the row sums of `A + I`.

    Args:
        units: Number of output channels.
        activation: A Keras activation, or `None`.
        use_bias: Whether to add the bias `b`.
        normalize: Whether to normalize `a`. Pass `False` if Spektral's `GCNFilter` has normalized it.
        markov_loss: A `MarkovLoss`. It requires `units` to equal the number of input channels.
        kernel_initializer: Initializer of `W`.
        bias_initializer: Initializer of `b`.
        kernel_regularizer: Regularizer of `W`.
        bias_regularizer: Regularizer of `b`.

    Input shape:
        `[x, a]` or `[x, a, i]`. `x` is dense or sparse, of shape `(N, channels)`. `a` is sparse, of shape
        `(N, N)`, and `a[i, j]` is the weight of the edge from j to i. `i` is each node's graph index.

    Output shape:
        `(N, units)`.

    Raises:
        InputError: If an argument or an input shape is invalid.
    """

    adjacency_ranks = (2,)

    def prepare_adjacency(
        self, edges: EdgeList, *, chunked: bool = False, constant_degrees: bool = False
    ) -> PreparedAdjacency:
        """Normalize and prepare a graph. See `GraphLayer.prepare_adjacency`."""
        if self.normalize:
            edges, _ = normalize_symmetric(edges, constant_degrees=constant_degrees)
        return self._build_adjacency(edges, chunked)

    def _create_kernels(self) -> None:
        self._add_kernel((self.channels, self.units))
