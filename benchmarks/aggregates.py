"""Times the point-in-time aggregates on the synthetic shop database, alone or against Featuretools.

    python benchmarks/aggregates.py --rows 1000000 10000000
    python3.11 -m venv .venv-featuretools
    .venv-featuretools/bin/pip install featuretools "pandas<3" "setuptools<80" pyarrow
    python benchmarks/aggregates.py --rows 1000000 --featuretools .venv-featuretools/bin/python

Alone, it plans and computes all features. Against Featuretools, both compute those of the planned features
that Featuretools has primitives for, and their values must agree. Neither time includes reading the tables.
The cost of Featuretools grows with the number of distinct cutoff times, which --cutoffs sets.
"""

import argparse
import json
import resource
import subprocess
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from synthetic_database import DAY_COUNT, convert_days, write_database

from tfmarkov.data.database import Database
from tfmarkov.files import JSONObject
from tfmarkov.preprocessing.relational.aggregates import compute_aggregates, list_features, plan_aggregates
from tfmarkov.preprocessing.relational.aggregates.plan import Aggregate, parse_plan, serialize_plan
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.relational.reader import read_database

FEATURETOOLS_SCRIPT = Path(__file__).with_name("implementations") / "run_featuretools.py"
ENTITY = "customers"
HORIZON = np.timedelta64(30, "D")
EXAMPLES_PER_ROW = 0.03


def draw_examples(database: Database, cutoff_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return distinct pairs of a customer's row and one of `cutoff_count` times after the customer's own."""
    count = int(EXAMPLES_PER_ROW * sum(table.row_count for table in database.tables.values()))
    cutoffs = convert_days(np.linspace(DAY_COUNT / 2, DAY_COUNT, cutoff_count))
    rows, indices = np.nonzero(database.tables[ENTITY].times[:, None] <= cutoffs)
    selected = np.random.default_rng(0).choice(len(rows), min(count, len(rows)), replace=False)
    return rows[selected], cutoffs[indices[selected]]


def has_primitive(aggregate: Aggregate) -> bool:
    """Return whether a built-in primitive of Featuretools computes `aggregate` from one column."""
    return not aggregate.half_life and aggregate.value.encoding in ("number", "row", "age")


def select_common_features(plan: JSONObject) -> JSONObject:
    """Return the part of `plan` that aggregates descendants with the primitives of Featuretools."""
    sources = {
        source: list(filter(has_primitive, aggregates))
        for source, aggregates in parse_plan(plan).items()
        if source and all(hop.direction == "children" for hop in source)
    }
    return serialize_plan(ENTITY, sources)


def measure_all_features(manifest_path: Path, cutoff_count: int) -> list[str]:
    """Return the cells that describe planning and computing all features. Call it in a new process."""
    database = read_database(manifest_path, ReadOptions(), ReadContext())
    rows, times = draw_examples(database, cutoff_count)
    start_time = time.perf_counter()
    plan = plan_aggregates(database, ENTITY, rows, times, HORIZON, ("orders", None))
    plan_time = time.perf_counter()
    features = compute_aggregates(database, plan, rows, times)
    peak_gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    measurements = plan_time - start_time, time.perf_counter() - plan_time, peak_gigabytes
    return [*map(str, features.shape), *(f"{measurement:.1f}" for measurement in measurements)]


def compare_with_featuretools(manifest_path: Path, cutoff_count: int, interpreter: str) -> list[str]:
    """Return the cells that compare the durations, or raise an `AssertionError` if any value differs."""
    database = read_database(manifest_path, ReadOptions(), ReadContext())
    rows, times = draw_examples(database, cutoff_count)
    plan = select_common_features(plan_aggregates(database, ENTITY, rows, times, HORIZON, ("orders", None)))
    start_time = time.perf_counter()
    features = compute_aggregates(database, plan, rows, times)
    seconds = time.perf_counter() - start_time

    with tempfile.TemporaryDirectory() as directory:
        job = {
            "database_directory": str(manifest_path.parent),
            "examples_path": str(Path(directory, "examples.parquet")),
            "output_path": str(Path(directory, "features.npy")),
            "plan": plan,
        }
        ids = database.tables[ENTITY].ids[rows].astype(np.int64)
        pd.DataFrame({"customer_id": ids, "time": times}).to_parquet(job["examples_path"])
        output = subprocess.check_output([interpreter, FEATURETOOLS_SCRIPT, json.dumps(job)], text=True)
        expected = np.load(job["output_path"])
    for index, feature in enumerate(list_features(plan)):
        np.testing.assert_allclose(features[:, index], expected[:, index], rtol=1e-6, err_msg=feature.name)
    peer_seconds = json.loads(output.splitlines()[-1])["seconds"]
    return [
        *map(str, features.shape),
        f"{seconds:.2f}",
        f"{peer_seconds:.1f}",
        f"{peer_seconds / seconds:.1f}",
    ]


def print_row(cells: Sequence[object]) -> None:
    """Print one row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000], help="the sizes of the databases")
    parser.add_argument("--cutoffs", type=int, nargs="+", default=[52], help="the numbers of distinct times")
    parser.add_argument("--featuretools", help="the Python interpreter of a venv with Featuretools")
    arguments = parser.parse_args()

    titles = ["rows", "cutoff times", "examples", "features"]
    if arguments.featuretools:
        titles += ["tfmarkov, s", "Featuretools, s", "ratio"]
    else:
        titles += ["plan, s", "compute, s", "peak GB"]
    print_row(titles)
    print_row(["---"] * len(titles))
    for row_count in arguments.rows:
        with (
            tempfile.TemporaryDirectory() as directory,
            ProcessPoolExecutor(1, max_tasks_per_child=1) as executor,
        ):
            manifest_path = executor.submit(write_database, Path(directory), row_count).result()
            for cutoff_count in arguments.cutoffs:
                if arguments.featuretools:
                    cells = compare_with_featuretools(manifest_path, cutoff_count, arguments.featuretools)
                else:
                    cells = executor.submit(measure_all_features, manifest_path, cutoff_count).result()
                print_row([row_count, cutoff_count, *cells])


if __name__ == "__main__":
    main()
