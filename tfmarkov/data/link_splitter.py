"""Selection of the validation and test links of a graph that has none."""

import numpy as np

from tfmarkov.data.database import EARLIEST_TIME, LATEST_TIME
from tfmarkov.data.edge_history import EdgeHistory
from tfmarkov.data.graph import Graph
from tfmarkov.data.links import compute_pair_keys, set_held_out_links
from tfmarkov.data.validation import EdgeColumns
from tfmarkov.errors import InputError

TRAIN, VALIDATION, TEST, LATER = range(4)  # a `LATER` row is neither trained on nor scored
VALIDATION_SHARE = 0.05
TEST_SHARE = 0.10
MAX_HELD_OUT_PAIRS = 10_000  # per part; each held-out link is ranked against all nodes
MIN_DATED_PAIRS = 11  # the validation share of fewer pairs rounds to zero
MIN_PART_RATIO = 0.25  # moving a cutoff out of a tie must leave each side this fraction of its size


class NodePairs:
    """The distinct unordered node pairs of `(n, 3)` links.

    Attributes:
        keys: The sorted result of `compute_pair_keys`.
        indices: The pair of each link.
        endpoints: The two nodes of each pair.
        is_eligible: Which pairs can be held out. Self-loops cannot.
    """

    def __init__(self, links: np.ndarray, num_nodes: int) -> None:
        self.keys, self.indices = np.unique(compute_pair_keys(links, num_nodes), return_inverse=True)
        self.endpoints = np.stack(np.divmod(self.keys, num_nodes), axis=1)
        self.is_eligible = self.endpoints[:, 0] != self.endpoints[:, 1]


class DatedPairs(NodePairs):
    """The node pairs of links whose `times` are those of `EdgeHistory.get_microseconds`.

    Attributes:
        first_times: The time at which each pair was first linked.
        candidates: The eligible pairs whose first link has a date.
        has_distinct_times: Whether any two links differ in time.
    """

    def __init__(self, links: np.ndarray, times: np.ndarray, num_nodes: int) -> None:
        super().__init__(links, num_nodes)
        self.times = times
        self.first_times = np.full(len(self.keys), LATEST_TIME)
        np.minimum.at(self.first_times, self.indices, times)
        self.is_eligible &= self.first_times < LATEST_TIME
        self.candidates = np.flatnonzero(self.is_eligible & (self.first_times > EARLIEST_TIME))
        self.has_distinct_times = bool((times != times[:1]).any())

    def select_latest(self, seed: int, test_share: float = TEST_SHARE) -> np.ndarray:
        """Return the part of each pair, such that the `candidates` that were linked last are held out."""
        candidates = np.random.default_rng(seed).permutation(self.candidates)
        candidates = candidates[np.argsort(self.first_times[candidates], kind="stable")]
        times = self.first_times[candidates]
        validation_count = max(_count_held_out(VALIDATION_SHARE, len(candidates)), 1)
        held_out_count = validation_count + _count_held_out(test_share, len(candidates))
        start = _find_cutoff(times, len(times) - held_out_count, min_later_count=2 if test_share else 1)
        held_out = candidates[start:]
        test_start = len(held_out)
        if test_share:
            validation_count = max(round(len(held_out) * validation_count / held_out_count), 1)
            test_start = _find_cutoff(times[start:], validation_count, min_later_count=1)
        parts = np.full(len(self.keys), TRAIN, np.int8)
        parts[held_out] = LATER
        parts[held_out[:test_start][:MAX_HELD_OUT_PAIRS]] = VALIDATION
        parts[held_out[test_start:][:MAX_HELD_OUT_PAIRS]] = TEST
        return parts

    def assign_rows(self, pair_parts: np.ndarray) -> np.ndarray:
        """Return the part of each link: that of its pair, or `LATER` if it could inform a later part.

        That is the case without a date, and from the time of the later part's first link on. Links at
        exactly that time keep their part only if the pairs that were first linked then are divided.
        """
        parts = np.where(self.times < LATEST_TIME, pair_parts[self.indices], LATER)
        for part in (TEST, VALIDATION):
            cutoff = self.times[(parts == part) & (self.times > EARLIEST_TIME)].min(initial=LATEST_TIME)
            divides_tie = (self.first_times[self.is_eligible & (pair_parts < part)] == cutoff).any()
            parts[(parts < part) & (self.times > cutoff if divides_tie else self.times >= cutoff)] = LATER
        return parts


def split_links(graph: Graph, previous_graph: Graph | None = None, uniform: bool = False) -> Graph:
    """Return `graph` with held-out links and without node splits.

    All links between two nodes go to the same part, so that no held-out link has its inverse in the graph.
    If edges differ in time, the node pairs that were linked last are held out, and the edges of the result
    are those that were known before. Otherwise the pairs are random, except that every node keeps a
    training link.

    Args:
        graph: Any graph. Its own held-out links, if any, are kept.
        previous_graph: An earlier graph with held-out links. In a random split, its pairs keep their parts.
        uniform: Sample pairs uniformly and ignore times, as the searches stored in format 1 did.

    Raises:
        InputError: If too few links can be held out to fill the validation and test parts.
    """
    if graph.links is not None:
        return graph.replace(splits=()) if graph.splits else graph
    history = graph.edge_history
    if history is None and graph.edge_times is not None:
        history = EdgeHistory(graph.edges, graph.edge_types, graph.weights, graph.edge_times)
    if history is not None and not uniform:
        pairs = DatedPairs(history.get_columns().get_triples(), history.get_microseconds(), graph.num_nodes)
        if pairs.has_distinct_times:
            return _split_history(graph, history, pairs, previous_graph)
    links = graph.get_triples()
    undated_pairs = NodePairs(links, graph.num_nodes)
    parts = _select_random(graph, undated_pairs, previous_graph, uniform)[undated_pairs.indices]
    _check_parts(parts, undated_pairs, "in which both nodes have another link")
    columns = graph.get_edge_columns()
    return _hold_out_links(graph, *(columns.take_rows(parts == part) for part in (TRAIN, VALIDATION, TEST)))


def attach_history(graph: Graph, history: EdgeHistory) -> Graph:
    """Return a graph with held-out links with its `history`, and with notes on the rows that are late."""
    assert history.edge_parts is not None
    parts = history.edge_parts
    times = history.get_microseconds()
    is_dated = (times > EARLIEST_TIME) & (times < LATEST_TIME)
    cutoff = times[is_dated & ((parts == VALIDATION) | (parts == TEST))].min(initial=LATEST_TIME)
    masks = {
        "training edges are later than the first held-out link, so its score can depend on the future. "
        "A split by time avoids that": (parts == TRAIN) & is_dated & (times > cutoff),
        "edges are too late to be trained on, and are not scored. Predictions use them": (
            (parts == LATER) & (times < LATEST_TIME)
        ),
        "edges have no date, so they are neither trained on nor scored. Predictions use them": (
            (parts == LATER) & (times == LATEST_TIME)
        ),
        "edges are in tables or relations without dates, and are assumed to be static": (
            (times == EARLIEST_TIME) & is_dated.any()
        ),
    }
    notes = [f"{np.count_nonzero(mask):,} {text}." for text, mask in masks.items() if mask.any()]
    new_notes = [note for note in notes if note not in graph.source.get("notes", ())]
    return graph.add_notes(new_notes, edge_history=history)


def find_unseen_links(links: np.ndarray, graph: Graph, previous_graph: Graph) -> np.ndarray:
    """Return those `links` of `graph` whose pair `previous_graph` was neither trained nor validated on."""
    if previous_graph.links is None:
        return links
    seen_links = np.concatenate([previous_graph.links.train, previous_graph.links.validation])
    seen_keys = _translate_pair_keys(seen_links, previous_graph, graph)
    return links[~np.isin(compute_pair_keys(links, graph.num_nodes), seen_keys)]


def _split_history(
    graph: Graph, history: EdgeHistory, pairs: DatedPairs, previous_graph: Graph | None
) -> Graph:
    if len(pairs.candidates) >= MIN_DATED_PAIRS:
        parts = pairs.assign_rows(pairs.select_latest(_get_seed(graph)))
    else:
        parts = pairs.assign_rows(_select_random(graph, pairs, previous_graph, uniform=False))
    _check_parts(parts, pairs, "with dates, or list the time column in --drop")
    train, validation, test = (
        history.merge_rows(graph.num_nodes, graph.directed, parts == part)
        for part in (TRAIN, VALIDATION, TEST)
    )
    return attach_history(_hold_out_links(graph, train, validation, test), history._replace(edge_parts=parts))


def _select_random(graph: Graph, pairs: NodePairs, previous_graph: Graph | None, uniform: bool) -> np.ndarray:
    """Return the part of each of `pairs`."""
    parts = np.full(len(pairs.keys), TRAIN, np.int8)
    is_unassigned = pairs.is_eligible.copy()
    if previous_graph is not None and previous_graph.links is not None:
        for part in (TEST, VALIDATION, TRAIN):  # a pair that was trained on is never held out
            previous_links = previous_graph.links.get_parts()[part]
            is_in_part = np.isin(pairs.keys, _translate_pair_keys(previous_links, previous_graph, graph))
            parts[is_in_part] = part
            is_unassigned[is_in_part] = False

    candidates = np.random.default_rng(_get_seed(graph)).permutation(np.flatnonzero(is_unassigned))
    validation_count = _count_held_out(VALIDATION_SHARE, len(candidates))
    held_out_count = validation_count + _count_held_out(TEST_SHARE, len(candidates))
    if uniform:
        held_out = candidates[:held_out_count]
    else:
        training_endpoints = pairs.endpoints[(parts == TRAIN) & pairs.is_eligible]
        degrees = np.bincount(training_endpoints.ravel(), minlength=graph.num_nodes)
        held_out = _select_redundant_pairs(candidates, pairs.endpoints, degrees, held_out_count)
        validation_count = round(validation_count * len(held_out) / max(held_out_count, 1))
    parts[held_out[:validation_count]] = VALIDATION
    parts[held_out[validation_count:]] = TEST
    return parts


def _hold_out_links(graph: Graph, train: EdgeColumns, validation: EdgeColumns, test: EdgeColumns) -> Graph:
    """Return `graph` with the edges `train`, and with `validation` and `test` as its held-out links."""
    training_graph = graph.replace(**train._asdict(), splits=())
    weights = None
    if validation.weights is not None and test.weights is not None:
        weights = np.append(validation.weights, test.weights)
    has_link = np.bincount(training_graph.edges.ravel(), minlength=graph.num_nodes) > 0
    has_linked_endpoints = has_link[np.concatenate([validation.edges, test.edges])].all(axis=1)
    if not has_linked_endpoints.all():
        note = (
            f"{np.count_nonzero(~has_linked_endpoints)} of the {len(has_linked_endpoints)} held-out links "
            "have a node without a training link, for which no embedding is learned."
        )
        training_graph = training_graph.add_notes([note])
    return set_held_out_links(training_graph, validation.get_triples(), test.get_triples(), weights)


def _check_parts(parts: np.ndarray, pairs: NodePairs, condition: str) -> None:
    if not np.isin([TRAIN, VALIDATION, TEST], parts).all():
        raise InputError(
            f"{len(pairs.keys)} linked node pairs are too few to hold some out. Give 20 or more pairs "
            f"{condition}."
        )


def _get_seed(graph: Graph) -> int:
    return graph.source.get("options", {}).get("split_seed", 0)


def _count_held_out(share: float, pair_count: int) -> int:
    return min(round(share * pair_count), MAX_HELD_OUT_PAIRS)


def _find_cutoff(sorted_times: np.ndarray, index: int, min_later_count: int) -> int:
    """Return the index nearest to `index` at which the time changes, or `index` if each is too far."""
    size = len(sorted_times)
    cutoffs = np.flatnonzero(sorted_times[1:] != sorted_times[:-1]) + 1
    min_later_count = max(min_later_count, int(MIN_PART_RATIO * (size - index)))
    cutoffs = cutoffs[(cutoffs >= MIN_PART_RATIO * index) & (size - cutoffs >= min_later_count)]
    return int(cutoffs[np.abs(cutoffs - index).argmin()]) if len(cutoffs) else index


def _translate_pair_keys(links: np.ndarray, previous_graph: Graph, graph: Graph) -> np.ndarray:
    """Return the pair keys in `graph` of those `links` of `previous_graph` whose nodes it has."""
    links = links.copy()
    links[:, ::2] = graph.get_node_indices(previous_graph.ids)[links[:, ::2]]
    return compute_pair_keys(links[(links >= 0).all(axis=1)], graph.num_nodes)


def _select_redundant_pairs(
    candidates: np.ndarray, endpoints: np.ndarray, degrees: np.ndarray, count: int
) -> np.ndarray:
    """Return the first `count` of `candidates` whose removal leaves each node a positive degree."""
    selected: list[int] = []
    for pair in candidates[(degrees[endpoints[candidates]] > 1).all(axis=1)]:
        if len(selected) == count:
            break
        source, target = endpoints[pair]
        if degrees[source] > 1 and degrees[target] > 1:
            degrees[source] -= 1
            degrees[target] -= 1
            selected.append(pair)
    return np.array(selected, np.int64)
