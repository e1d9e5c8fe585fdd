"""The choice of aggregates, from a sample of the training examples."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tfmarkov.data.database import NO_ROW, Database
from tfmarkov.files import JSONObject
from tfmarkov.preprocessing.relational.aggregates.candidates import (
    list_history_candidates,
    list_row_candidates,
    list_target_aggregates,
)
from tfmarkov.preprocessing.relational.aggregates.computation import convert_examples
from tfmarkov.preprocessing.relational.aggregates.evaluators import (
    EvaluatorFactory,
    HistoryEvaluator,
    RowEvaluator,
)
from tfmarkov.preprocessing.relational.aggregates.joins import open_connection
from tfmarkov.preprocessing.relational.aggregates.plan import (
    Aggregate,
    Source,
    get_destination,
    serialize_plan,
)
from tfmarkov.preprocessing.relational.aggregates.sources import (
    list_lookups,
    list_sources,
    list_target_sources,
)

MAX_FEATURES = 320
RESERVED_OWN_FEATURES = 128  # the entity's own columns precede all others up to this number
MAX_FEATURES_PER_WEIGHT = 24
MAX_CANDIDATES_PER_FEATURE = 4
SAMPLE_SIZE = 4096


def plan_aggregates(
    database: Database,
    entity: str,
    rows: np.ndarray,
    times: np.ndarray,
    window: np.timedelta64 | None = None,
    target: tuple[str, str | None] | None = None,
) -> JSONObject:
    """Choose at most `MAX_FEATURES` aggregates. The choice depends on no row later than `times.max()`.

    An aggregate is omitted if it is constant, or equal to a nearer one, on a sample of the examples.

    Args:
        database: The database.
        entity: The table whose rows are predicted for.
        rows: The row of each training example in that table, or `NO_ROW`.
        times: The `datetime64` time of each training example.
        window: The horizon of the label, or `None` if it is unknown.
        target: The table and the column that a `[target]` block aggregates. With `window`, their aggregates
            over the last 1, 2 and 4 horizons are always included.

    Returns:
        The plan, which names tables, columns and categories, and so applies to a later copy of `database`.
    """
    horizon = None if window is None else int(window.astype("timedelta64[us]").astype(np.int64))
    required: dict[Source, list[Aggregate]] = {}
    if target and horizon:
        aggregates = list_target_aggregates(database, *target, horizon)
        required = dict.fromkeys(list_target_sources(database, entity, target[0]), aggregates)

    rows, times = convert_examples(database, entity, rows, times)
    visible = np.flatnonzero(rows != NO_ROW)
    sample = np.random.default_rng(0).permutation(visible)[:SAMPLE_SIZE]
    # Terms of single rows are counted once per entity, so that they do not identify a frequent entity.
    distinct = sample[np.unique(rows[sample], return_index=True)[1]]
    selected: dict[Source, list[Aggregate]] = {}
    seen_columns: set[bytes] = set()
    with open_connection() as connection:
        factory = EvaluatorFactory(connection, database, rows[sample], times[sample])
        entity_factory = EvaluatorFactory(connection, database, rows[distinct], times[distinct])
        weights = dict.fromkeys([(), *required], 1) | list_sources(database, entity, factory)
        for source, weight in weights.items():
            table = get_destination(entity, source)
            evaluator = factory.create_evaluator(source)
            if isinstance(evaluator, HistoryEvaluator):
                lookups = list_lookups(database, entity, source)
                candidates = list_history_candidates(database, table, lookups, evaluator, horizon)
            else:
                entities = entity_factory.create_evaluator(source)
                assert isinstance(entities, RowEvaluator)
                candidates = list_row_candidates(database, table, entities, is_own=not source)
            limit = weight * MAX_FEATURES_PER_WEIGHT
            candidates = candidates[: limit * MAX_CANDIDATES_PER_FEATURE]
            informative = _iterate_informative(evaluator, required.get(source, []), candidates, seen_columns)
            selected[source] = list(itertools.islice(informative, limit))
    return serialize_plan(entity, _share_features(required, selected, weights))


def _iterate_informative(
    evaluator: RowEvaluator | HistoryEvaluator,
    required: Sequence[Aggregate],
    candidates: Sequence[Aggregate],
    seen_columns: set[bytes],
) -> Iterator[Aggregate]:
    """Yield the candidates whose columns vary and are not among `seen_columns`, to which they are added."""
    aggregates = [*required, *candidates]
    for aggregate, column in zip(aggregates, evaluator.compute_columns(aggregates), strict=True):
        content = np.where(np.isnan(column), np.inf, column + 0.0)
        is_informative = (content != content[:1]).any() and content.tobytes() not in seen_columns
        seen_columns.add(content.tobytes())
        if is_informative and aggregate not in required:
            yield aggregate


def _share_features(
    required: Mapping[Source, Sequence[Aggregate]],
    selected: Mapping[Source, Sequence[Aggregate]],
    weights: Mapping[Source, int],
) -> dict[Source, list[Aggregate]]:
    """Return `required`, and the first of each source's `selected` in proportion to `weights`."""
    queue = []
    for source, aggregates in selected.items():
        for index, aggregate in enumerate(aggregates):
            is_reserved = not source and index < RESERVED_OWN_FEATURES
            queue.append((0 if is_reserved else (index + 0.5) / weights[source], source, aggregate))
    queue.sort(key=lambda entry: entry[0])
    shares = {source: list(required.get(source, [])) for source in selected}
    for _, source, aggregate in queue[: MAX_FEATURES - sum(map(len, required.values()))]:
        shares[source].append(aggregate)
    for aggregates in shares.values():  # consecutive aggregates of one value share its encoding
        values = [aggregate.value for aggregate in aggregates]
        aggregates.sort(key=lambda aggregate: values.index(aggregate.value))
    return shares
