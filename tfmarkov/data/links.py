"""Held-out links. A held-out link is removed from the edges, so that no message passes along it."""

import numpy as np

from tfmarkov.data.database import LATEST_TIME
from tfmarkov.data.graph import Graph
from tfmarkov.data.split import Split


def get_known_links(graph: Graph) -> np.ndarray:
    """Return the edges, followed by any validation, test and later links, as `(n, 3)` rows."""
    if graph.links is None:
        return graph.get_triples()
    return np.concatenate([*graph.links.get_parts(), find_later_links(graph)])


def find_later_links(graph: Graph, before_test: bool = False) -> np.ndarray:
    """Return the distinct links of `graph.edge_history` that are in no part of `graph.links`.

    With `before_test`, only those that are dated before every test link are returned.
    """
    history = graph.edge_history
    if history is None or graph.links is None:
        return np.empty((0, 3), np.int64)
    links = history.get_columns().get_triples()
    keys = graph.compute_link_keys(links)
    is_later = ~np.isin(keys, graph.compute_link_keys(np.concatenate(graph.links.get_parts())))
    if before_test:
        times = history.get_microseconds()
        is_test = np.isin(keys, graph.compute_link_keys(graph.links.test))
        is_later &= times < times[is_test].min(initial=LATEST_TIME)
    return links[is_later][np.unique(keys[is_later], return_index=True)[1]]


def compute_pair_keys(links: np.ndarray, num_nodes: int) -> np.ndarray:
    """Return an integer that all links between the same two nodes share, in any relation and direction."""
    return np.minimum(links[:, 0], links[:, 2]) * num_nodes + np.maximum(links[:, 0], links[:, 2])


def add_inverse_links(graph: Graph, links: np.ndarray) -> np.ndarray:
    """Return `links` followed by their inverses. If directed, the inverse of relation r is r + R."""
    inverses = links[:, ::-1].copy()
    if graph.directed:
        inverses[:, 1] += graph.num_relations
    return np.concatenate([links, inverses])


def has_disjoint_pairs(graph: Graph) -> bool:
    """Return whether no training link joins the endpoints of a validation link."""
    training_keys = compute_pair_keys(graph.split.train, graph.num_nodes)
    validation_keys = compute_pair_keys(graph.split.validation, graph.num_nodes)
    return not np.isin(validation_keys, training_keys).any()


def set_held_out_links(
    graph: Graph, validation: np.ndarray, test: np.ndarray, weights: np.ndarray | None = None
) -> Graph:
    """Return `graph` with the given held-out links. A link in several parts stays in the first.

    Args:
        graph: The graph of the training links.
        validation: `(V, 3)` links.
        test: `(T, 3)` links.
        weights: `(V + T,)` weights of `validation` and then `test`. Repeated links add theirs.
    """
    links = np.concatenate([validation, test])
    keys, first_rows, key_indices = np.unique(
        graph.compute_link_keys(links), return_index=True, return_inverse=True
    )
    is_new = ~np.isin(keys, graph.compute_link_keys(graph.get_triples()))
    is_validation = first_rows < len(validation)
    parts = [np.flatnonzero(is_new & is_validation), np.flatnonzero(is_new & ~is_validation)]
    if weights is not None:
        weights = np.bincount(key_indices, weights)[np.concatenate(parts)]
    notes = []
    if repeat_count := len(links) - np.count_nonzero(is_new):
        notes.append(f"{repeat_count} validation or test links repeat another link, and are not scored.")
    held_out = Split((), links[first_rows[parts[0]]], links[first_rows[parts[1]]])
    return graph.add_notes(notes, links=held_out, held_out_weights=weights)


def merge_held_out_links(graph: Graph) -> Graph:
    """Return `graph` with all known links among the edges. Only an `edge_history` restores their times.

    In a weighted graph without that or `held_out_weights`, held-out links get the median weight.
    """
    if graph.links is None:
        return graph
    if history := graph.edge_history:
        columns = history.merge_rows(graph.num_nodes, graph.directed)
        return graph.replace(**columns._asdict(), links=None, edge_history=history._replace(edge_parts=None))
    links = get_known_links(graph)
    weights = graph.weights
    if weights is not None:
        held_out_weights = graph.held_out_weights
        if held_out_weights is None:
            held_out_weights = np.full(len(links) - len(weights), np.median(weights))
        weights = np.concatenate([weights, held_out_weights])
    edge_types = None if graph.edge_types is None else links[:, 1]
    return graph.replace(
        edges=links[:, ::2], edge_types=edge_types, weights=weights, edge_times=None, links=None
    )
