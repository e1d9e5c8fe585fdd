"""Groups of nodes that are interchangeable as the endpoints of a link."""

import numpy as np
import scipy
import scipy.sparse as sp

from tfmarkov.data.graph import Graph
from tfmarkov.data.links import add_inverse_links, compute_pair_keys

MIN_BIPARTITE_CYCLES = 20  # a graph with k independent cycles is bipartite by chance once in 2^k times


class NodeGroups:
    """A partition of the nodes by declared type and by their roles in `graph.edges`.

    A role is one side of a relation, such as "target of birthDate". Two roles are joined if a node has
    both. In an undirected graph without declared types, the roles are the two sides of a bipartition.

    Attributes:
        groups: `(N,)` group index of each node.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        types = np.zeros(graph.num_nodes, np.int64) if graph.node_types is None else graph.node_types
        if graph.directed:
            roles = _find_role_components(graph)
        elif graph.node_types is None:
            roles = _find_bipartition(graph)
        else:
            roles = np.zeros(graph.num_nodes, np.int64)
        num_types = types.max() + 1
        keys, self.groups = np.unique(roles * num_types + types, return_inverse=True)
        self._group_roles, self._group_types = np.divmod(keys, num_types)
        self._members = np.argsort(self.groups, kind="stable")
        self._sizes = np.bincount(self.groups)

    def sample_peers(self, nodes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return a uniformly random member of the group of each of `nodes`."""
        groups = self.groups[nodes]
        starts = np.cumsum(self._sizes) - self._sizes
        return self._members[starts[groups] + rng.integers(self._sizes[groups])]

    def compute_target_mask(self) -> np.ndarray:
        """Return which groups can be the target of a query.

        Returns:
            Booleans of shape `(2 R, 1, G)` for a directed graph, indexed by directed relation, and of
            shape `(R, G, G)` for an undirected one, indexed by relation and by the group of the source.
        """
        graph = self.graph
        num_groups = len(self._sizes)
        source, relation, target = add_inverse_links(graph, graph.get_triples()).T
        if graph.directed:
            mask = np.zeros((2 * graph.num_relations, 1, num_groups), bool)
            mask[relation, 0, self.groups[target]] = True
        else:
            mask = np.zeros((graph.num_relations, num_groups, num_groups), bool)
            mask[relation, self.groups[source], self.groups[target]] = True
            mask[:, self._group_roles < 0] = True
        return self._complete_mask(mask)

    def compute_source_mask(self) -> np.ndarray:
        """Return which groups can be the source of each directed relation, as `(2 R, G)` booleans."""
        source, relation, _ = add_inverse_links(self.graph, self.graph.get_triples()).T
        mask = np.zeros((2 * self.graph.num_relations, len(self._sizes)), bool)
        mask[relation, self.groups[source]] = True
        return self._complete_mask(mask)

    def _complete_mask(self, mask: np.ndarray) -> np.ndarray:
        """Admit each group without a role wherever its declared type occurs, and all groups in empty rows."""
        for group in np.flatnonzero(self._group_roles < 0):
            mask[..., group] = mask[..., self._group_types == self._group_types[group]].any(axis=-1)
        return mask | ~mask.any(axis=-1, keepdims=True)


def _find_role_components(graph: Graph) -> np.ndarray:
    """Return each node's component in the graph that joins nodes to their roles, or -1 if it has no edge."""
    _, roles, nodes = add_inverse_links(graph, graph.get_triples()).T
    size = graph.num_nodes + 2 * graph.num_relations
    components = _find_components(nodes, graph.num_nodes + roles, size)[: graph.num_nodes]
    return np.where(np.bincount(nodes, minlength=graph.num_nodes) > 0, components, -1)


def _find_bipartition(graph: Graph) -> np.ndarray:
    """Return each node's side, 0 or 1, if the largest component is bipartite, and -1 outside it.

    If it is not bipartite, all nodes get 0.
    """
    num_nodes = graph.num_nodes
    edges = graph.get_directed_edges()
    # In the bipartite double cover, a component splits in two exactly if it is bipartite.
    components = _find_components(edges.source, num_nodes + edges.target, 2 * num_nodes).reshape(2, num_nodes)
    is_on_side = components == np.bincount(components.ravel()).argmax()
    is_in_component = is_on_side.any(axis=0)
    pair_keys = compute_pair_keys(graph.get_triples()[is_in_component[graph.edges[:, 0]]], num_nodes)
    num_cycles = len(np.unique(pair_keys)) - np.count_nonzero(is_in_component) + 1
    if num_cycles < MIN_BIPARTITE_CYCLES or is_on_side.all(axis=0).any():
        return np.zeros(num_nodes, np.int64)
    return np.where(is_in_component, is_on_side[1], -1)


def _find_components(first: np.ndarray, second: np.ndarray, size: int) -> np.ndarray:
    adjacency = sp.coo_array((np.ones(len(first), bool), (first, second)), (size, size))
    return scipy.sparse.csgraph.connected_components(adjacency, directed=False)[1].astype(np.int64)
