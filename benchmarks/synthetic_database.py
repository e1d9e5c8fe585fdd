"""Writes a seeded shop database as Parquet files, with a manifest whose target is churn.

    python benchmarks/synthetic_database.py shop --rows 10000000
    tfmarkov train shop/manifest.toml

Each customer orders at an individual rate until an unobserved day. Dissatisfied customers stop sooner, which
their ratings and damaged items reveal, and so do those of the free plan.
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

START_TIME = np.datetime64("2023-01-01", "us")
DAY_COUNT = 730
MEAN_LIFETIME_DAYS = 300
MIN_ROW_COUNT = 1000
ROW_SHARES = {"customers": 0.02, "products": 0.002, "orders": 0.3}  # the other rows are order items
PLANS = np.array(["free", "standard", "premium"])
CHANNELS = np.array(["web", "app", "store", "phone"])
CATEGORIES = np.array(["books", "clothing", "food", "garden", "music", "sports", "tools", "toys"])
MANIFEST = """\
[[tables]]
file = "customers.parquet"
primary_key = "customer_id"
time_column = "signed_up_at"

[[tables]]
file = "products.parquet"
primary_key = "product_id"

[[tables]]
file = "orders.parquet"
primary_key = "order_id"
time_column = "ordered_at"
foreign_keys = { customer_id = "customers" }

[[tables]]
file = "order_items.parquet"
primary_key = "item_id"
time_column = "order_id.ordered_at"
foreign_keys = { order_id = "orders", product_id = "products" }

[target]
entity = "customers"
table = "orders"
aggregate = "exists"
window = "30d"
"""


def convert_days(days: np.ndarray) -> np.ndarray:
    """Return the times that are `days` days after `START_TIME`, rounded down to seconds."""
    return START_TIME + (days * 86_400).astype("timedelta64[s]")


def make_tables(row_count: int, seed: int) -> dict[str, pa.Table]:
    """Return the four tables by name. They have `row_count` rows in all."""
    if row_count < MIN_ROW_COUNT:
        raise ValueError(f"row_count must be at least {MIN_ROW_COUNT}. Received: row_count={row_count}.")
    rng = np.random.default_rng(seed)
    customer_count, product_count, order_count = (int(share * row_count) for share in ROW_SHARES.values())
    item_count = row_count - customer_count - product_count - order_count

    plans = rng.choice(len(PLANS), customer_count, p=[0.6, 0.3, 0.1])
    satisfaction = rng.normal(size=customer_count)
    signup_days = rng.uniform(0, 0.8 * DAY_COUNT, customer_count)
    lifetimes = rng.exponential(MEAN_LIFETIME_DAYS * np.exp(0.8 * satisfaction + 0.4 * plans))
    active_days = np.minimum(lifetimes, DAY_COUNT - signup_days)
    activity = active_days * rng.gamma(3, size=customer_count)

    buyers = rng.choice(customer_count, order_count, p=activity / activity.sum())
    order_days = signup_days[buyers] + rng.random(order_count) * active_days[buyers]
    time_order = np.argsort(order_days)
    buyers, order_days = buyers[time_order], order_days[time_order]
    ratings = np.clip(np.round(3.5 + 0.7 * satisfaction[buyers] + rng.normal(size=order_count)), 1, 5)

    prices = rng.lognormal(3, 0.8, product_count).round(2)
    popularity = 1 / np.arange(1, product_count + 1)
    products = rng.choice(product_count, item_count, p=popularity / popularity.sum())
    additional_items = rng.integers(order_count, size=item_count - order_count)
    orders = np.sort(np.concatenate([np.arange(order_count), additional_items]))
    quantities = rng.geometric(0.6, item_count)
    damage_probabilities = 1 / (1 + np.exp(2.5 + satisfaction[buyers[orders]]))

    columns_by_table = {
        "customers": {
            "customer_id": np.arange(customer_count),
            "signed_up_at": convert_days(signup_days),
            "plan": pa.array(PLANS).take(plans),
            "age": rng.integers(18, 80, customer_count),
        },
        "products": {
            "product_id": np.arange(product_count),
            "category": rng.choice(CATEGORIES, product_count),
            "price": prices,
        },
        "orders": {
            "order_id": np.arange(order_count),
            "customer_id": buyers,
            "ordered_at": convert_days(order_days),
            "channel": pa.array(CHANNELS).take(rng.integers(len(CHANNELS), size=order_count)),
            "amount": np.bincount(orders, quantities * prices[products]).round(2),
            "rating": pa.array(ratings, mask=rng.random(order_count) < 0.4),
        },
        "order_items": {
            "item_id": np.arange(item_count),
            "order_id": orders,
            "product_id": products,
            "quantity": quantities,
            "is_damaged": (rng.random(item_count) < damage_probabilities).astype(np.int8),
        },
    }
    return {name: pa.table(columns) for name, columns in columns_by_table.items()}


def write_database(output_directory: Path, row_count: int, seed: int = 0) -> Path:
    """Write a database of `row_count` rows to `output_directory`, and return the path of its manifest."""
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, table in make_tables(row_count, seed).items():
        pq.write_table(table, output_directory / f"{name}.parquet")
    manifest_path = output_directory / "manifest.toml"
    manifest_path.write_text(MANIFEST, encoding="utf-8")
    return manifest_path


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000, help="the number of rows in all tables")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print(write_database(arguments.output_directory, arguments.rows, arguments.seed))


if __name__ == "__main__":
    main()
