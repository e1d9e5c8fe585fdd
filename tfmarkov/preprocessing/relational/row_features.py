"""The features of single rows, which the nodes of a sampled subgraph carry. Each table has its own range."""

from collections.abc import Iterator

import numpy as np

from tfmarkov.data.database import Categories, Database, Table, get_column_kind
from tfmarkov.files import JSONObject
from tfmarkov.preprocessing.relational.standardization import fit_standardization, standardize_values

MAX_COLUMNS = 32  # per table
MAX_CATEGORIES = 16  # per column
MAX_FITTED_ROWS = 100_000
# The age of a row is encoded by its exponential decay over each of these multiples of the table's scale.
AGE_SCALES = np.array([1 / 64, 1 / 8, 1.0])

type Entries = tuple[np.ndarray, np.ndarray, np.ndarray]  # positions in `rows`, features and values


def fit_row_features(database: Database, cutoff: np.datetime64) -> JSONObject:
    """Return each table's encoders, fitted to its rows up to `cutoff`, and the range of its features."""
    microseconds = cutoff.astype("datetime64[us]").view(np.int64)
    plans = {}
    start = 0
    for table in database.tables.values():
        rows = np.flatnonzero(table.get_microseconds() <= microseconds)
        rows = rows[:: len(rows) // MAX_FITTED_ROWS + 1]
        numbers, categories = {}, {}
        for name, column in list(table.columns.items())[:MAX_COLUMNS]:
            if isinstance(column, Categories) and not column.is_text:
                codes, counts = np.unique(column.codes[rows], return_counts=True)
                ranked = sorted(
                    (-count, column.names[code])
                    for code, count in zip(codes, counts, strict=True)
                    if code >= 0
                )
                categories[name] = [value for _, value in ranked[:MAX_CATEGORIES]]
            elif get_column_kind(column) == "number":
                numbers[name] = fit_standardization(name, np.asarray(column)[rows])
        has_ages = table.times is not None and len(rows)
        scale = float(np.median(microseconds - table.get_microseconds(rows))) if has_ages else 0.0
        stop = start + 1 + len(AGE_SCALES) + len(numbers) + sum(map(len, categories.values()))
        plans[table.name] = {
            "start": start,
            "stop": stop,
            "age_scale": max(scale, 1.0),
            "numbers": numbers,
            "categories": categories,
        }
        start = stop
    return plans


class RowEncoder:
    """Encodes the rows of `table` as `plan`, its entry in the result of `fit_row_features`, says."""

    def __init__(self, table: Table, plan: JSONObject) -> None:
        self.table = table
        self.plan = plan
        self.index_by_code = {}
        for name, values in plan["categories"].items():
            indices = {value: index for index, value in enumerate(values)}
            column = table.columns[name]
            assert isinstance(column, Categories)
            self.index_by_code[name] = np.array([*(indices.get(value, -1) for value in column.names), -1])

    def iterate_entries(self, rows: np.ndarray, microseconds: np.ndarray) -> Iterator[Entries]:
        """Yield the features of `rows`, each as the example at its entry of `microseconds` sees it."""
        table, plan = self.table, self.plan
        positions = np.arange(len(rows))
        decays = np.zeros((len(AGE_SCALES), len(rows)))
        if table.times is not None:
            ages = (microseconds - table.get_microseconds(rows)) / plan["age_scale"]
            decays = np.exp(-ages / AGE_SCALES[:, None])
        numbers = [
            standardize_values(config, np.asarray(table.columns[name])[rows])
            for name, config in plan["numbers"].items()
        ]
        feature = plan["start"]
        for values in (np.ones(len(rows)), *decays, *numbers):
            is_entry = values != 0
            yield positions[is_entry], np.full(is_entry.sum(), feature), values[is_entry]
            feature += 1
        for name, values in plan["categories"].items():
            indices = self.index_by_code[name][table.columns[name][0][rows]]
            is_entry = indices >= 0
            yield positions[is_entry], feature + indices[is_entry], np.ones(is_entry.sum())
            feature += len(values)
