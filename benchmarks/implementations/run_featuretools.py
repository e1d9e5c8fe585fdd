"""Computes a plan's aggregates of the shop database with Featuretools, for aggregates.py.

The syntax must be valid in Python 3.11.
"""

import time
import warnings
from collections import defaultdict
from pathlib import Path

import featuretools as ft
import numpy as np
import pandas as pd
from timing import print_results, read_job

PRIMARY_KEYS = {
    "customers": "customer_id",
    "products": "product_id",
    "orders": "order_id",
    "order_items": "item_id",
}
TIME_COLUMNS = {"orders": "ordered_at", "order_items": "ordered_at"}
FOREIGN_KEYS = [("customers", "orders"), ("orders", "order_items"), ("products", "order_items")]


def read_entity_set(directory: Path) -> ft.EntitySet:
    """Return the tables in `directory`. An order item takes the time of its order."""
    frames = {name: pd.read_parquet(directory / f"{name}.parquet") for name in PRIMARY_KEYS}
    frames["order_items"] = frames["order_items"].merge(frames["orders"][["order_id", "ordered_at"]])
    frames["order_items"]["product"] = frames["order_items"]["product_id"].astype("category")  # for NumUnique
    entity_set = ft.EntitySet()
    for name, frame in frames.items():
        numbers = {column: "Double" for column in frame.select_dtypes("number") if not column.endswith("_id")}
        entity_set.add_dataframe(frame, name, PRIMARY_KEYS[name], numbers, time_index=TIME_COLUMNS.get(name))
    for parent, child in FOREIGN_KEYS:
        entity_set.add_relationship(parent, PRIMARY_KEYS[parent], child, PRIMARY_KEYS[parent])
    entity_set.add_last_time_indexes(list(TIME_COLUMNS))
    return entity_set


def define_feature(entity_set: ft.EntitySet, table: str, aggregate: dict) -> ft.FeatureBase:
    """Return the feature of a customer for one of a plan's aggregates of the rows of `table`."""
    columns = entity_set[table].ww
    if aggregate["statistic"] == "count":
        base, primitive = columns[PRIMARY_KEYS[table]], ft.primitives.Count()
    elif aggregate["statistic"] == "distinct":
        base, primitive = columns["product"], ft.primitives.NumUnique()
    elif aggregate["encoding"] == "age":
        classes = {"first": ft.primitives.TimeSinceFirst, "last": ft.primitives.TimeSinceLast}
        base, primitive = columns[TIME_COLUMNS[table]], classes[aggregate["statistic"]](unit="days")
    else:
        base = ft.Feature(entity_set[aggregate["table"]].ww[aggregate["column"]])
        if "lookup" in aggregate:
            base = ft.Feature(base, table)
        primitive = ft.primitives.get_aggregation_primitives()[aggregate["statistic"]]()
    return ft.Feature(base, parent_dataframe_name="customers", primitive=primitive)


def main() -> None:
    warnings.simplefilter("ignore")
    job = read_job()
    entity_set = read_entity_set(Path(job["database_directory"]))
    examples = pd.read_parquet(job["examples_path"]).astype({"time": "datetime64[ns]"})
    aggregates = [
        (source["hops"][-1]["child"], aggregate)
        for source in job["plan"]["sources"]
        for aggregate in source["aggregates"]
    ]
    features_by_window = defaultdict(dict)  # Featuretools takes one window per call
    for index, (table, aggregate) in enumerate(aggregates):
        features_by_window[aggregate.get("window")][index] = define_feature(entity_set, table, aggregate)

    values = np.empty((len(examples), len(aggregates)))
    start_time = time.perf_counter()
    for window, features in features_by_window.items():
        matrix = ft.calculate_feature_matrix(
            list(features.values()),
            entity_set,
            cutoff_time=examples,
            training_window=window and f"{window // 10**6} seconds",
        )
        values[:, list(features)] = matrix.to_numpy(float, na_value=np.nan)
    seconds = time.perf_counter() - start_time

    is_distinct = [aggregate["statistic"] == "distinct" for _, aggregate in aggregates]
    values[:, is_distinct] = np.nan_to_num(values[:, is_distinct])  # NumUnique of no rows is missing
    np.save(job["output_path"], values)
    print_results(seconds=seconds)


if __name__ == "__main__":
    main()
