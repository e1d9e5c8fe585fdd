"""Neighbor sampling."""

import numpy as np
import scipy.sparse as sp

from tfmarkov.data import Graph
from tfmarkov.data.arrays import has_low_density
from tfmarkov.data.graph import DirectedEdges
from tfmarkov.ops.edges import compute_log_degrees
from tfmarkov.sampling.config import NeighborSamplingConfig
from tfmarkov.sampling.graph_tensors import (
    GraphTensors,
    convert_graph,
    convert_matrix,
    extract_entries,
    make_edge_list,
)

MIN_PAGERANK_MASS = 0.02  # a node with less personalized PageRank mass is not expanded
MIN_HOPS = 2  # the convolutions around an equilibrium reach this far for any damping factor
MAX_FULL_SEGMENTS = 12  # a node with more relations divides this many fanouts among them


class NeighborSampler:
    """Expands a subgraph hop by hop, with at most `config.fanout` incoming edges per node and relation.

    The incoming edges are stored in segments, one for each `(target, relation)` pair.
    """

    def __init__(self, graph: Graph, config: NeighborSamplingConfig) -> None:
        self.config = config
        self.edges = graph.get_directed_edges()
        self.in_degrees = np.bincount(self.edges.target, self.edges.weight, graph.num_nodes).astype(
            np.float32
        )
        self.features = graph.features
        self.has_sparse_features = graph.features is not None and has_low_density(graph.features)

        num_directed_relations = 2 * graph.num_relations
        source, target, relation, _ = self.edges
        if config.is_relational:  # R-GCN also passes messages along the inverse relations
            source, target = np.concatenate([source, target]), np.concatenate([target, source])
            relation = np.concatenate([relation, relation + graph.num_relations])
        keys = target * num_directed_relations + (relation if config.is_relational else 0)
        self.edge_order = np.argsort(keys, kind="stable")
        self.sorted_sources = source[self.edge_order]
        keys = keys[self.edge_order]
        self.segment_starts = np.append(np.flatnonzero(np.diff(keys, prepend=-1)), len(keys))
        segment_targets = keys[self.segment_starts[:-1]] // num_directed_relations
        self.first_segments = np.searchsorted(segment_targets, np.arange(graph.num_nodes + 1))

        self.log_degrees = sp.csr_array((graph.num_nodes, num_directed_relations), dtype=np.float32)
        if config.with_degrees:
            entries = compute_log_degrees(convert_graph(graph).edges, graph.num_relations)
            self.log_degrees = sp.csr_array(
                (entries.weight, (entries.target, entries.source)), self.log_degrees.shape
            )

    def sample_subgraph(self, nodes: np.ndarray, rng: np.random.Generator) -> GraphTensors:
        """Return a subgraph around `nodes`. See `Sampler.sample_subgraph`."""
        config = self.config
        frontier = visited = np.unique(nodes)
        mass = np.ones(len(frontier))
        sampled_positions = [np.empty(0, np.int64)]
        importance_weights = [np.empty(0)]
        for hop in range(1, config.max_hops + 1):
            # For each segment of the frontier: its target, its size, and the number of edges to sample.
            targets, segments = concatenate_ranges(
                self.first_segments[frontier], self.first_segments[frontier + 1]
            )
            sizes = self.segment_starts[segments + 1] - self.segment_starts[segments]
            segments_per_target = np.bincount(targets)[targets]
            fanouts = np.clip(config.fanout * MAX_FULL_SEGMENTS // segments_per_target, 1, config.fanout)
            counts = np.minimum(sizes, fanouts)

            # Systematic sampling: even strides from a random offset select each edge with equal probability.
            owners, strides = concatenate_ranges(np.zeros_like(counts), counts)
            offsets = (strides * sizes[owners] + rng.integers(sizes)[owners]) // counts[owners]
            positions = self.segment_starts[segments[owners]] + offsets
            sampled_positions.append(positions)
            importance_weights.append((sizes / counts)[owners])

            frontier, frontier_indices = np.unique(self.sorted_sources[positions], return_inverse=True)
            is_expanded = ~np.isin(frontier, visited, assume_unique=True)
            if config.damping_factor is not None:
                mass_per_edge = config.damping_factor * mass[targets] / segments_per_target / counts
                mass = np.bincount(frontier_indices, mass_per_edge[owners]).astype(float)
                if hop >= MIN_HOPS:
                    is_expanded &= mass >= MIN_PAGERANK_MASS
                mass = mass[is_expanded]
            frontier = frontier[is_expanded]
            if not len(frontier):
                break
            visited = np.concatenate([visited, frontier])
        edge_indices = self.edge_order[np.concatenate(sampled_positions)]
        return self._build_subgraph(nodes, edge_indices, np.concatenate(importance_weights))

    def _build_subgraph(
        self, seeds: np.ndarray, edge_indices: np.ndarray, importance_weights: np.ndarray
    ) -> GraphTensors:
        if self.config.is_relational:
            # R-GCN adds the inverse edges itself, and its mean aggregation needs no importance weights.
            edge_indices = np.unique(edge_indices % max(len(self.edges.source), 1))
            importance_weights = np.ones(len(edge_indices))
        source, target, relation, weight = (column[edge_indices] for column in self.edges)
        # A replica without examples gets node 0, so that its subgraph is not empty.
        endpoints = np.concatenate([source, target, seeds if len(seeds) else [0]])
        nodes, local_indices = np.unique(endpoints, return_inverse=True)
        source, target = local_indices[: 2 * len(edge_indices)].reshape(2, -1)
        edges = DirectedEdges(source, target, relation, weight * importance_weights)
        if not self.config.is_relational:
            # Add a self-loop weighted by the full-graph degree to each boundary node, so that GCN
            # normalization is unchanged.
            boundary = np.flatnonzero(np.bincount(target, minlength=len(nodes)) == 0)
            loops = DirectedEdges(
                boundary, boundary, np.zeros_like(boundary), self.in_degrees[nodes[boundary]]
            )
            edges = DirectedEdges._make(np.concatenate(pair) for pair in zip(edges, loops, strict=True))
        return GraphTensors(
            edges=make_edge_list(edges, len(nodes), len(nodes)),
            features=None
            if self.features is None
            else convert_matrix(self.features[nodes], self.has_sparse_features),
            training_graph_index=nodes,
            log_degrees=extract_entries(self.log_degrees[nodes]),
        )


def concatenate_ranges(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the index i and the value of each element of all `range(starts[i], ends[i])`."""
    sizes = ends - starts
    range_indices = np.repeat(np.arange(len(sizes)), sizes)
    offsets = starts - (np.cumsum(sizes) - sizes)
    return range_indices, np.arange(len(range_indices)) + offsets[range_indices]
