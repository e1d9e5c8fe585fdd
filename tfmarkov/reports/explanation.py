"""An explanation as text and as an image."""

import re

from tfmarkov.files import JSONObject
from tfmarkov.metrics.base import format_number

MAX_UNLINKED_NODES = 3  # influential nodes that are drawn even if no drawn edge touches them
DATABASE_LISTS = ("tables", "columns", "windows", "aggregates")
QUERY_COLOR = "#f5a65b"
NODE_COLOR = "#a9cce8"
EDGE_COLOR = "0.6"
NEGATIVE_COLOR = "#e08a8a"  # of nodes and edges whose influence is negative


def format_headline(explanation: JSONObject) -> str:
    """Return a sentence that states the explained prediction."""
    subject = f"{explanation['id']} at {explanation['time']}" if "time" in explanation else explanation["id"]
    if "prediction" in explanation:
        return f"The prediction for {subject} is {format_number(explanation['prediction'])}."
    if "probability" in explanation:
        probability = explanation["probability"]
        return f"{subject} is {explanation['label']}, with probability {probability:.1%}."
    link = {"source": explanation["id"], "relation": explanation["relation"], "target": explanation["label"]}
    return f"{_format_edge(link, explanation['directed'])} scores {explanation['score']:.2f}."


def format_explanation(explanation: JSONObject) -> str:
    """Return the headline, and a table of the influences in each list of `explanation`."""
    if "aggregates" in explanation:
        names = {kind: [*map(_format_input, explanation[kind])] for kind in DATABASE_LISTS}
    else:
        names = {
            "nodes": [node["id"] for node in explanation["nodes"]],
            "edges": [_format_edge(edge, explanation["directed"]) for edge in explanation["edges"]],
            "relations": [relation["relation"] for relation in explanation["relations"]],
        }
    paragraphs = [format_headline(explanation)]
    for kind, kind_names in names.items():
        rows = [
            f"{format_number(item['influence'], explanation[kind][0]['influence']):>9}  {name}"
            for item, name in zip(explanation[kind], kind_names, strict=True)
        ]
        if rows:
            paragraphs.append("\n".join([f"influence  {kind}", *rows]))
    return "\n\n".join(paragraphs)


def draw_explanation(explanation: JSONObject, image_format: str) -> bytes:
    """Return a `"png"` or `"svg"` image in which node sizes and edge widths show the influences.

    Those with a negative influence are red. The aggregates of a database are drawn as bars.
    """
    if "aggregates" in explanation:
        return _draw_aggregates(explanation, image_format)
    import networkx as nx  # these imports take a second, which text output does not need

    from tfmarkov.reports.figures import encode_figure, escape_label, make_figure

    def shorten_name(name: str, max_length: int) -> str:
        return escape_label(re.sub(r"\w+://\S*[/#](?=\w)", "", name), max_length)  # an IRI's local name

    node_influences = {node["id"]: abs(node["influence"]) for node in explanation["nodes"]}
    query_nodes = [explanation["id"], *([explanation["label"]] if "score" in explanation else [])]
    subgraph = nx.DiGraph() if explanation["directed"] else nx.Graph()
    for edge in reversed(explanation["edges"]):  # of parallel edges, the most influential one remains
        subgraph.remove_edges_from([(edge["target"], edge["source"])])
        subgraph.add_edge(edge["source"], edge["target"], **edge)
    subgraph.add_nodes_from([*query_nodes, *list(node_influences)[:MAX_UNLINKED_NODES]])

    # Invisible edges from the query node keep the other components close to it.
    layout_graph = nx.Graph(subgraph)
    components = [
        component for component in nx.connected_components(layout_graph) if query_nodes[0] not in component
    ]
    layout_graph.add_edges_from((query_nodes[0], min(component)) for component in components)
    positions = nx.kamada_kawai_layout(layout_graph)

    figure, (axes,) = make_figure(1, 8.5, 5.5)
    edge_influences = [influence for *_, influence in subgraph.edges(data="influence")]
    node_colors = {node["id"]: NEGATIVE_COLOR for node in explanation["nodes"] if node["influence"] < 0}
    node_colors |= dict.fromkeys(query_nodes, QUERY_COLOR)
    max_node_influence = max(node_influences.values(), default=1)
    nx.draw_networkx(
        subgraph,
        positions,
        ax=axes,
        labels={node: shorten_name(node, 22) for node in subgraph},
        node_size=[150 + 1200 * node_influences.get(node, 0) / max_node_influence for node in subgraph],
        node_color=[node_colors.get(node, NODE_COLOR) for node in subgraph],
        width=[0.5 + 4 * abs(influence) / max(map(abs, edge_influences)) for influence in edge_influences],
        edge_color=[NEGATIVE_COLOR if influence < 0 else EDGE_COLOR for influence in edge_influences],
        font_size=8,
    )
    edge_labels = {
        pair: shorten_name(edge["relation"], 18) for pair, edge in subgraph.edges.items() if edge["relation"]
    }
    nx.draw_networkx_edge_labels(subgraph, positions, edge_labels, ax=axes, font_size=7, font_color="0.3")
    axes.set_title(shorten_name(format_headline(explanation), 110), fontsize=9)
    axes.margins(0.12)
    axes.set_axis_off()
    return encode_figure(figure, image_format)


def _draw_aggregates(explanation: JSONObject, image_format: str) -> bytes:
    from tfmarkov.reports.figures import encode_figure, escape_label, make_figure

    items = explanation["aggregates"][::-1]
    figure, (axes,) = make_figure(1, 10, 1.2 + 0.3 * len(items))
    axes.barh(
        range(len(items)),
        [item["influence"] for item in items],
        color=[NEGATIVE_COLOR if item["influence"] < 0 else NODE_COLOR for item in items],
    )
    axes.set_yticks(range(len(items)), [escape_label(_format_input(item), 100) for item in items], fontsize=8)
    axes.set_xlabel("influence")
    figure.suptitle(escape_label(format_headline(explanation), 110), fontsize=9)
    return encode_figure(figure, image_format)


def _format_input(item: JSONObject) -> str:
    if "value" not in item:
        return item["name"]
    return f"{item['name']}: " + ("missing" if item["value"] is None else f"{item['value']:.4g}")


def _format_edge(edge: JSONObject, directed: bool) -> str:
    return f"{edge['source']} -{edge['relation'] or ''}-{'>' if directed else ''} {edge['target']}"
