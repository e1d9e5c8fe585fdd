"""Graphs whose nodes are examples: rows of a database's entity table, each at one time."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from tfmarkov.data import Graph
from tfmarkov.data.database import NO_ROW, UNDATED_EXAMPLE_TIME, Database, DatabaseExamples
from tfmarkov.data.times import format_time, format_times
from tfmarkov.errors import InputError
from tfmarkov.files import JSONObject
from tfmarkov.preprocessing.relational.aggregates import compute_aggregates
from tfmarkov.preprocessing.relational.example_table import parse_times, read_example_table
from tfmarkov.preprocessing.relational.standardization import standardize_values
from tfmarkov.preprocessing.relational.target import find_first_times
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.indexing import make_id_index
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.raw_dataset import NodeTableSpec


def get_examples(graph: Graph) -> DatabaseExamples:
    """Return `graph.relational`, or raise `InputError` if `graph` was not read from a database."""
    if graph.relational is None:
        raise InputError("`at` and `examples` apply to a model of a database or of dated labels and edges.")
    return graph.relational


def get_latest_time(database: Database) -> np.datetime64:
    """Return the earliest time at which all rows are visible."""
    latest_time = database.find_latest_time()
    return UNDATED_EXAMPLE_TIME if latest_time is None else latest_time


def name_examples(entity_ids: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the node ids of examples, such as "17 at 2024-01-31"."""
    return np.asarray(entity_ids, object) + " at " + format_times(times).astype(object)


def standardize_aggregates(aggregates: np.ndarray, encoders: Sequence[JSONObject]) -> np.ndarray:
    """Replace each column of `aggregates` with its feature, in place, and return the array."""
    for index, config in enumerate(encoders):
        aggregates[:, index] = standardize_values(config, aggregates[:, index])
    return aggregates


def make_example_graph(like: Graph, examples: DatabaseExamples, times: np.ndarray) -> Graph:
    """Return the unlabeled graph of `examples` at `times`, with the inputs that a model of `like` needs."""
    aggregates = compute_aggregates(examples.database, examples.plan["aggregates"], examples.rows, times)
    return Graph(
        (),
        edge_types=np.empty(0, np.int64) if like.relations else None,
        relations=like.relations,
        directed=True,
        num_nodes=len(times),
        node_times=times,
        features=standardize_aggregates(aggregates, like.encoders),
        encoders=like.encoders,
        source=like.source,
        relational=examples,
    )


def select_examples(
    like: Graph,
    database: Database | None = None,
    *,
    at: object = None,
    table: object = None,
    entity_ids: Sequence[object] = (),
) -> Graph:
    """Return the examples to predict for.

    Args:
        like: The graph that a model was trained on.
        database: A later copy of its database. By default, its own.
        at: The time of the examples. By default, that of the latest row or, if each training example was
            taken at the time of its own row, that time.
        table: A path or DataFrame with an id and, unless `at` is given, a time in each row.
        entity_ids: Without `table`, the entities. By default, all that are known at the time.

    Raises:
        InputError: If an id is unknown, a time is invalid, or the arguments conflict.
    """
    trained = get_examples(like)
    database = database or trained.database
    time = get_latest_time(database) if at is None else parse_times([at], "`at`")[0]
    times = None
    if table is not None:
        if len(entity_ids):
            raise InputError("`examples` lists the ids, so it cannot be combined with `nodes`.")
        options = {
            name: like.source["options"].get(name) for name in ("time_column", "day_first", "encoding")
        }
        read = read_example_table(
            NodeTableSpec(table),
            0,
            database,
            trained.entity,
            ReadOptions.from_mapping(options),
            ReadContext(like),
        )
        if read.times is not None and at is not None:
            raise InputError("`examples` has a column of times, so it cannot be combined with `at`.")
        names, rows, times = read.table.ids.to_numpy(object), read.rows, read.times
    elif len(entity_ids):
        names = np.array(list(dict.fromkeys(map(str, entity_ids))), object)
        rows = make_id_index(database.tables[trained.entity].get_ids()).get_indexer(names)
    else:
        rows = names = np.flatnonzero(_find_known_entities(database, trained.entity, time))
        if not len(rows):
            raise InputError(
                f"No row of {trained.entity!r} exists at {format_time(time)}. Give a later `at`."
            )
    if (rows == NO_ROW).any():
        raise InputError(f"The table {trained.entity!r} has no row {names[rows == NO_ROW][0]!r}.")
    if times is None:
        times = np.full(len(rows), time)
        row_times = database.tables[trained.entity].times
        if at is None and row_times is not None and _has_row_times(like):
            times = np.where(np.isnat(row_times[rows]), times, row_times[rows])
    return make_example_graph(like, dataclasses.replace(trained, database=database, rows=rows), times)


def select_all_entities(like: Graph) -> Graph:
    """Return all entities at the default time of `select_examples`, under their own ids."""
    graph = select_examples(like)
    examples = get_examples(graph)
    return graph.replace(ids=examples.get_entity_ids(), classes=like.classes)


def _has_row_times(graph: Graph) -> bool:
    """Return whether each example is at the time of its row. A model of these has seen no older row."""
    examples = get_examples(graph)
    times = examples.database.tables[examples.entity].times
    return times is not None and bool((times[examples.rows] == graph.node_times).all())


def _find_known_entities(database: Database, entity: str, time: np.datetime64) -> np.ndarray:
    """Return which rows of `entity` exist at `time`. From the latest row on, all of a static table do."""
    if database.tables[entity].times is None and time >= get_latest_time(database):
        return np.ones(database.tables[entity].row_count, bool)
    return find_first_times(database, entity) <= time.view(np.int64)
