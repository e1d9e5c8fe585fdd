"""The parameters of neighbor sampling. Architectures create them without importing TensorFlow."""

from typing import NamedTuple


class NeighborSamplingConfig(NamedTuple):
    """How a `NeighborSampler` expands a subgraph."""

    fanout: int  # the maximum number of neighbors per node and relation
    max_hops: int
    is_relational: bool  # whether to sample each relation and direction separately
    with_degrees: bool = False  # whether the subgraph carries its nodes' degrees in the full graph
    damping_factor: float | None = None  # if set, expansion stops where personalized PageRank is small
