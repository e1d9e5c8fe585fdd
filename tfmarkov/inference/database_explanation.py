"""Explanations for a database: the tables, columns, windows and aggregates behind one prediction."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
import scipy

from tfmarkov.constraints import POSITIVE_INTEGER
from tfmarkov.data.database import NO_ROW
from tfmarkov.data.names import get_key_columns
from tfmarkov.data.times import format_time
from tfmarkov.files import JSONObject
from tfmarkov.inference.explanation import select_top
from tfmarkov.learners.activations import MIN_PROBABILITY
from tfmarkov.models import GraphModel
from tfmarkov.preprocessing.relational.aggregates import Feature, compute_aggregates, list_features
from tfmarkov.preprocessing.relational.example_graph import get_examples, select_examples
from tfmarkov.tasks.heads.node_head import NodeHead

SUBGRAPH_NAME = "(the rows that networks read)"
# The name of a feature's group in each list of an explanation, or `None` if it is in no group.
GROUPINGS: dict[str, Callable[[Feature], str | None]] = {
    "tables": lambda feature: feature.table,
    "columns": lambda feature: feature.column and f"{feature.table}.{feature.column}",
    "windows": lambda feature: feature.window and f"{feature.table}, {feature.window}",
    "aggregates": lambda feature: feature.name,
}


def explain_example(
    model: GraphModel, entity_id: str, at: object, label: str | None, relation: str | None, top: int
) -> JSONObject:
    """Return the explanation that `tfmarkov.explain` documents.

    The influence of a group of inputs is the fall of the log-odds, or of the predicted number, when each of
    them is replaced by its mean in training.
    """
    POSITIVE_INTEGER.validate_value("top", top)
    head = cast(NodeHead, model.head)
    task = head.task
    query = task.make_explanation_query(model, 0, label, relation)
    graph = select_examples(model.graph, at=at, entity_ids=[entity_id])
    examples, times = get_examples(graph), np.asarray(graph.node_times)
    features = list_features(examples.plan["aggregates"])
    groups = {kind: _group_features(features, get_name) for kind, get_name in GROUPINGS.items()}

    # The first copy of the example is unchanged, the second has no subgraph, and each other lacks one group.
    masks = [columns for named_groups in groups.values() for columns in named_groups.values()]
    count = len(masks) + 2
    inputs = np.repeat(np.asarray(graph.features), count, axis=0)
    for row, columns in enumerate(masks, 2):
        inputs[row, columns] = 0
    rows = np.where(np.arange(count) == 1, NO_ROW, examples.rows[0])
    copies = graph.replace(
        num_nodes=count,
        ids=None,
        node_times=np.repeat(times, count),
        features=inputs,
        relational=dataclasses.replace(examples, rows=rows),
    )
    predictions = head.predict_graph(copies).astype(np.float64)
    target = 0
    if predictions.ndim == 2:
        scores = task.to_decision_scores(predictions[:1], head.get_values())
        target = int(scores.argmax()) if query[1] < 0 else query[1]
        predictions = scipy.special.logit(predictions[:, target].clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY))
    subgraph_influence, *influences = predictions[0] - predictions[1:]

    explanation: JSONObject = {"id": str(entity_id)}
    if "time" in get_key_columns(graph, np.arange(1)):
        explanation["time"] = format_time(times[0])
    explanation |= task.describe_prediction(model.graph, query, target, float(predictions[0]))
    remaining = iter(influences)
    for kind, named_groups in groups.items():
        named_influences = {name: next(remaining) for name in named_groups}
        if kind == "tables" and model.encoder.get_database_fanout(model.settings.training.fanout):
            named_influences[SUBGRAPH_NAME] = subgraph_influence
        names = list(named_influences)
        selected = select_top(np.array([*named_influences.values()]), top, both_signs=True)
        explanation[kind] = [{"name": names[index], "influence": value} for index, value in selected]
    values = compute_aggregates(examples.database, examples.plan["aggregates"], examples.rows, times)[0]
    for item in explanation["aggregates"]:
        value = float(values[groups["aggregates"][item["name"]][0]])
        item["value"] = None if math.isnan(value) else value
    return explanation


def _group_features(
    features: Sequence[Feature], get_name: Callable[[Feature], str | None]
) -> dict[str, list[int]]:
    groups: dict[str, list[int]] = {}
    for index, feature in enumerate(features):
        if name := get_name(feature):
            groups.setdefault(name, []).append(index)
    return groups
