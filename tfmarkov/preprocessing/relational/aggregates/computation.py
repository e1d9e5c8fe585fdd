"""The application of a plan to examples."""

import numpy as np

from tfmarkov.data.database import LATEST_TIME, Database
from tfmarkov.files import JSONObject
from tfmarkov.preprocessing.relational.aggregates.evaluators import EvaluatorFactory
from tfmarkov.preprocessing.relational.aggregates.joins import open_connection
from tfmarkov.preprocessing.relational.aggregates.navigation import get_table
from tfmarkov.preprocessing.relational.aggregates.plan import parse_plan


def compute_aggregates(
    database: Database, plan: JSONObject, rows: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """Return the features of examples, each from the rows that are dated up to its own time.

    Args:
        database: The database of `plan_aggregates`, or another one with the same tables and columns.
        plan: The result of `plan_aggregates`.
        rows: The row of each example in the entity table. Rows may repeat. All features are NaN for `NO_ROW`,
            and for a row that is dated later than its example.
        times: The `datetime64` time of each example.

    Returns:
        A float32 matrix with one column for each entry of `list_features`, and NaN for undefined values.

    Raises:
        InputError: If `database` lacks a table, key or column of `plan`, or a column's kind has changed.
    """
    sources = parse_plan(plan)
    features = np.empty((len(rows), sum(map(len, sources.values()))), np.float32)
    with open_connection() as connection:
        factory = EvaluatorFactory(
            connection, database, *convert_examples(database, plan["entity"], rows, times)
        )
        columns = (
            column
            for source, aggregates in sources.items()
            for column in factory.create_evaluator(source).compute_columns(aggregates)
        )
        for index, column in enumerate(columns):
            features[:, index] = column
    return features


def convert_examples(
    database: Database, entity: str, rows: np.ndarray, times: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `rows` with `NO_ROW` for those that are not yet visible, and `times` in microseconds."""
    # A row without a time is dated `LATEST_TIME`, which no example may reach.
    microseconds = np.minimum(np.asarray(times, "datetime64[us]").view(np.int64), LATEST_TIME - 1)
    return get_table(database, entity).hide_later_rows(np.asarray(rows, np.int64), microseconds), microseconds
