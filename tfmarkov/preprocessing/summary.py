"""The description of a graph that `tfmarkov inspect` prints. This module does not import pandas."""

from collections.abc import Mapping

import numpy as np

from tfmarkov.data import Graph
from tfmarkov.data.labels import count_class_sizes
from tfmarkov.data.links import get_known_links
from tfmarkov.data.split import PART_NAMES
from tfmarkov.files import JSONObject

MAX_SECTION_ROWS = 15
COUNT_KEYS = ("nodes", "edges", "relations", "features", "classes", "labelled", "isolated")


def describe_graph(graph: Graph) -> JSONObject:
    """Return the counts and statistics of a graph. Edge counts include held-out links.

    Args:
        graph: A `Graph`.

    Returns:
        A JSON-serializable dict. For numeric labels, `label_statistics` has their `mean`, `std`, `min`,
        `median` and `max`, and `neighbour_correlation` is their Pearson correlation along edges.
    """
    links = get_known_links(graph)
    edges = links[links[:, 0] != links[:, 2]][:, ::2]
    is_linked = np.zeros(graph.num_nodes, bool)
    is_linked[edges] = True
    split_sizes = {}
    if graph.splits or graph.links:
        split_sizes = dict(zip(PART_NAMES, map(len, graph.split.get_parts()), strict=True))
    return {
        "nodes": graph.num_nodes,
        "edges": len(links),
        "relations": graph.num_relations,
        "features": graph.num_features,
        "classes": len(graph.classes),
        "labelled": len(graph.labeled_nodes),
        "isolated": int((~is_linked).sum()),
        "directed": graph.directed,
        "weighted": graph.weights is not None,
        "multi_label": graph.multi_label,
        "numeric_labels": graph.numeric_labels,
        **_describe_labels(graph, edges),
        "relation_counts": _count_by_name(links[:, 1], graph.relations),
        "node_type_counts": _count_by_name(graph.node_types, graph.node_type_names),
        "splits": len(graph.splits),
        "split": split_sizes,
        "encoders": {config["name"]: config["kind"] for config in graph.encoders},
        "missing": list(graph.source.get("missing", ())),
        "removed": list(graph.source.get("removed", ())),
        "notes": list(graph.source.get("notes", ())),
    } | ({} if graph.relational is None else {"entity": graph.relational.entity})


def format_description(description: JSONObject) -> str:
    """Return the result of `describe_graph` as text."""
    fields = {key: f"{description[key]:,}" for key in COUNT_KEYS}
    fields["edges"] += " directed" if description["directed"] else " undirected"
    if description["weighted"]:
        fields["edges"] += ", weighted"
    if "entity" in description:  # the nodes are examples from a database, and have no edges between them
        examples = f"{description['labelled']:,} of {description['entity']}"
        fields = {"examples": examples, "aggregates": fields["features"], "classes": fields["classes"]}
        description = description | {"relation_counts": {}}
    if description["split"]:
        fields["split"] = ", ".join(f"{size:,} {part}" for part, size in description["split"].items())
        if description["splits"] > 1:
            fields["split"] += f" (first of {description['splits']})"
    if statistics := description["label_statistics"]:
        del fields["classes"]
        fields["labels"] = ", ".join(f"{name} {value:,.6g}" for name, value in statistics.items())
    if (agreement := description["neighbour_agreement"]) is not None:
        fields["agreement"] = f"{agreement:.1%} of edges between labeled nodes share a class"
    if (correlation := description["neighbour_correlation"]) is not None:
        fields["agreement"] = f"{correlation:.2f} correlation between the labels of neighbors"
    lines = [f"{key:<10} {value}" for key, value in fields.items()]
    sections = {
        "Classes": _format_shares(description["class_counts"], description["labelled"]),
        "Node types": _format_shares(description["node_type_counts"], description["nodes"]),
        "Relations": _format_shares(description["relation_counts"], description["edges"]),
        "Features": [f"{kind:<9} {name}" for name, kind in description["encoders"].items()],
        "Removed": description["removed"],
        "Labeled ids that are not in the graph": description["missing"],
        "Notes": description["notes"],
    }
    for title, rows in sections.items():
        if rows:
            lines += ["", title, *(f"  {row}" for row in rows[:MAX_SECTION_ROWS])]
        if len(rows) > MAX_SECTION_ROWS:
            lines.append(f"  and {len(rows) - MAX_SECTION_ROWS:,} more")
    return "\n".join(lines)


def _describe_labels(graph: Graph, edges: np.ndarray) -> JSONObject:
    description: JSONObject = {
        "class_counts": dict.fromkeys(graph.classes, 0),
        "label_statistics": {},
        "neighbour_agreement": None,
        "neighbour_correlation": None,
    }
    if not len(graph.labeled_nodes):
        return description
    labels = graph.get_labels()[graph.labeled_nodes]
    source, target = graph.get_labels()[edges[np.isin(edges, graph.labeled_nodes).all(axis=1)].T]
    if graph.numeric_labels:
        for name in ("mean", "std", "min", "median", "max"):
            description["label_statistics"][name] = float(getattr(np, name)(labels))
        endpoints = np.concatenate([source, target])
        if len(source) > 1 and np.ptp(endpoints) > 0:
            correlation = np.corrcoef(endpoints, np.concatenate([target, source]))[0, 1]
            description["neighbour_correlation"] = float(correlation)
        return description
    sizes = count_class_sizes(labels, len(graph.classes))
    description["class_counts"] = dict(zip(graph.classes, sizes.tolist(), strict=True))
    if len(source):
        shares_class = (source & target).any(axis=1) if graph.multi_label else source == target
        description["neighbour_agreement"] = float(shares_class.mean())
    return description


def _count_by_name(indices: np.ndarray | None, names: tuple[str, ...]) -> dict[str, int]:
    if indices is None or not names:
        return {}
    return dict(zip(names, np.bincount(indices, minlength=len(names)).tolist(), strict=True))


def _format_shares(counts: Mapping[str, int], total: int) -> list[str]:
    ranked = sorted(counts.items(), key=lambda item: -item[1])
    return [f"{count:>10,} {count / max(total, 1):>6.1%}  {name}" for name, count in ranked]
