"""The steps from a database to a `Graph` of examples: label, split, remove leaks, aggregate, standardize."""

import dataclasses
import operator
from collections.abc import Sequence

import numpy as np

from tfmarkov.data import Graph
from tfmarkov.data.database import LATEST_TIME, PAST_LABELS, Database, DatabaseExamples
from tfmarkov.data.times import format_time
from tfmarkov.errors import InputError
from tfmarkov.files import JSONObject
from tfmarkov.preprocessing import alignment
from tfmarkov.preprocessing.relational import leakage
from tfmarkov.preprocessing.relational.aggregates import compute_aggregates, list_features, plan_aggregates
from tfmarkov.preprocessing.relational.example_graph import get_examples, standardize_aggregates
from tfmarkov.preprocessing.relational.labeling import (
    LabeledExamples,
    carry_past_labels,
    make_past_labels,
)
from tfmarkov.preprocessing.relational.row_features import fit_row_features
from tfmarkov.preprocessing.relational.sources import DatabaseSource
from tfmarkov.preprocessing.relational.splitting import split_examples
from tfmarkov.preprocessing.relational.standardization import fit_standardization
from tfmarkov.preprocessing.relational.target import Target
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.options import ReadOptions


def build_example_graph(source: DatabaseSource) -> Graph:
    """Return the labeled examples of `source`. With a `like` graph, their inputs are computed as its were.

    Raises:
        InputError: If there are no labels, or too few to split.
    """
    context = source.context
    like = context.like
    examples = source.read_examples()
    if examples is None or not len(examples.dataset.find_labeled_nodes()):
        raise InputError(
            "A database needs labeled examples. Give --labels FILE with an id, a time and a label in each "
            "row, or --label-column TABLE.COLUMN, or a manifest with a [target] block."
        )
    dataset, rows, times = examples.dataset, examples.rows, examples.times
    first_times = [
        table.get_microseconds().min(initial=LATEST_TIME)
        for table in source.database.tables.values()
        if table.times is not None
    ]
    if first_times and times.max().view(np.int64) < min(first_times):
        raise InputError(
            f"The examples, dated up to {format_time(times.max())}, precede every row that has a time. "
            "Check --time-column, and the times that `tfmarkov inspect` shows."
        )
    if like is not None:
        _check_same_task(source, examples, like)
        alignment.align_labels(dataset, like)
    gap = split_examples(examples, source.options.split_seed, context)
    database = add_past_labels(source, examples)
    if like is None or like.relational is None:
        inputs, plan, aggregates = _fit_plan(database, examples, source.options, context)
        relations: Sequence[str] = [key.name for key in inputs.iterate_foreign_keys()]
        encoders: Sequence[JSONObject] = [
            fit_standardization(feature.name, values)
            for feature, values in zip(
                list_features(plan["aggregates"]), aggregates[dataset.splits[0].train].T, strict=True
            )
        ]
    else:
        plan, relations, encoders = like.relational.plan, like.relations, like.encoders
        aggregates = compute_aggregates(database, plan["aggregates"], rows, times)
        context.removed += like.source.get("removed", ())
    plan = plan | {"gap": None if gap is None else int(gap / np.timedelta64(1, "s"))}
    tables = {
        name: table if name == examples.entity else dataclasses.replace(table, ids=None)
        for name, table in database.tables.items()
    }
    return Graph(
        (),
        edge_types=np.empty(0, np.int64) if relations else None,
        relations=relations,
        directed=True,
        ids=dataset.ids.to_numpy(),
        node_times=times,
        features=standardize_aggregates(aggregates, encoders),
        labels=dataset.labels,
        classes=dataset.classes,
        numeric_labels=dataset.numeric_labels,
        splits=dataset.splits,
        encoders=encoders,
        source=source.provenance | context.to_provenance(),
        relational=DatabaseExamples(
            dataclasses.replace(database, tables=tables), examples.entity, rows, plan
        ),
    )


def add_past_labels(source: DatabaseSource, examples: LabeledExamples | None) -> Database:
    """Return the database, with the table of past labels if label tables have a known window.

    Without `examples`, the labels are those of the `like` graph. A `[target]` block needs no such table: its
    past values are among the aggregates.
    """
    database, like = source.database, source.context.like
    earlier = None if like is None else like.relational
    if earlier is not None and PAST_LABELS not in earlier.database.tables:
        return database
    if examples is not None and examples.window is not None and examples.target is None:
        is_single_label = examples.dataset.get_labels().ndim == 1
        return database.replace_table(make_past_labels(examples)) if is_single_label else database
    if earlier is None:
        return database
    return database.replace_table(carry_past_labels(earlier.database, database, earlier.entity))


def _check_same_task(source: DatabaseSource, examples: LabeledExamples, like: Graph) -> None:
    """Raise `InputError` unless the inputs of `like` suit `examples`, and cannot hold their labels."""
    earlier = get_examples(like)
    has_new_label_column = not set(source.context.removed) <= set(like.source.get("removed", ()))
    has_new_target = False
    if examples.target is not None and earlier.database.target is not None:
        get_definition = operator.attrgetter("table", "column", "aggregate", "window")
        new, old = map(Target.from_database, (source.database, earlier.database))
        has_new_target = get_definition(new) != get_definition(old)
    if examples.entity != earlier.entity or has_new_label_column or has_new_target:
        raise InputError("The labels are defined differently than the earlier run's. Train without --from.")


def _fit_plan(
    database: Database, examples: LabeledExamples, options: ReadOptions, context: ReadContext
) -> tuple[Database, JSONObject, np.ndarray]:
    """Return the database without its leaks, the plan that is fitted to it, and all examples' aggregates."""
    dataset, entity = examples.dataset, examples.entity
    train = dataset.splits[0].train
    rows, times = examples.rows[train], examples.times[train]

    def remove_names(reasons: dict[str, str]) -> bool:
        kept = {name.casefold() for name in options.keep}
        names = [
            name
            for name in reasons
            if kept.isdisjoint({name.casefold(), name.partition(".")[2].casefold()})
            and name not in context.removed
        ]
        context.notes += [f"Removed {name!r}, which {reasons[name]}. --keep keeps it." for name in names]
        context.removed += names
        return bool(names)

    summaries = leakage.find_summary_columns(database)
    remove_names({name: f"equals {summary}, later ones included" for name, summary in summaries.items()})
    while True:
        inputs = leakage.remove_inputs(database, context.removed, entity)
        target = examples.target if examples.target and examples.target[0] in inputs.tables else None
        plan = plan_aggregates(inputs, entity, rows, times, examples.window, target)
        if not (features := list_features(plan)):
            raise InputError(
                f"Nothing describes the rows of {entity!r} at the training examples' times. Check the keys "
                "and times that `tfmarkov inspect` shows."
            )
        aggregates = compute_aggregates(inputs, plan, examples.rows, examples.times)
        leaks = leakage.find_leaking_inputs(
            inputs,
            entity,
            rows,
            features,
            aggregates[train],
            dataset.get_labels()[train],
            dataset.numeric_labels,
        )
        if not remove_names(dict.fromkeys(leaks, "predicts the training labels almost perfectly")):
            return inputs, {"aggregates": plan, "rows": fit_row_features(inputs, times.max())}, aggregates
