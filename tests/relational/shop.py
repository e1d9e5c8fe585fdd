"""A small shop whose customers order at their own rates until they leave."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2022-01-01")
DAY_COUNT = 360
TARGET = {"entity": "customers", "table": "orders", "aggregate": "exists", "window": "30d"}


def make_shop(customer_count=80, seed=0):
    """Return the DataFrames `customers`, `products` and `orders`."""
    rng = np.random.default_rng(seed)
    first_days = rng.integers(0, DAY_COUNT // 2, customer_count)
    last_days = np.minimum(first_days + rng.integers(60, 2 * DAY_COUNT, customer_count), DAY_COUNT)
    counts = 1 + rng.poisson(rng.choice([0.01, 0.1], customer_count) * (last_days - first_days))
    owners = np.repeat(np.arange(customer_count), counts)
    days = rng.integers(first_days[owners], last_days[owners] + 1)
    order = np.argsort(days, kind="stable")
    customer_ids = np.array([f"c{index}" for index in range(customer_count)])
    return {
        "customers": pd.DataFrame(
            {
                "customer_id": customer_ids,
                "region": rng.choice(["north", "south"], customer_count),
                "age": rng.integers(18, 80, customer_count),
            }
        ),
        "products": pd.DataFrame(
            {"product_id": [f"p{index}" for index in range(6)], "kind": ["tea", "coffee", "cups"] * 2}
        ),
        "orders": pd.DataFrame(
            {
                "order_id": np.arange(len(days)),
                "customer_id": customer_ids[owners[order]],
                "product_id": [f"p{index}" for index in rng.integers(6, size=len(days))],
                "order_date": START + pd.to_timedelta(days[order], "D"),
                "amount": rng.gamma(4, 5, len(days)).round(2),
            }
        ),
    }


def make_labels(shop, days=range(90, 331, 30)):
    """Return whether each customer who has ordered before does so in the 30 days after each of `days`."""
    orders = shop["orders"]
    frames = []
    for time in START + pd.to_timedelta(list(days), "D"):
        known = orders["customer_id"][orders["order_date"] <= time].drop_duplicates()
        in_window = orders["order_date"].between(time, time + pd.Timedelta(days=30), inclusive="right")
        labels = np.where(known.isin(orders["customer_id"][in_window]), "stays", "leaves")
        frames.append(pd.DataFrame({"customer_id": known, "date": time, "outcome": labels}))
    return pd.concat(frames, ignore_index=True)


def write_shop(directory, shop, **target):
    """Write the tables as CSV, and a manifest whose `[target]` is `TARGET | target`. Return its path."""
    import tomli_w

    directory.mkdir(exist_ok=True)
    for name, frame in shop.items():
        frame.to_csv(directory / f"{name}.csv", index=False)
    manifest = {"tables": [{"file": f"{name}.csv"} for name in shop], "target": TARGET | target}
    (directory / "shop.toml").write_text(tomli_w.dumps(manifest))
    return directory / "shop.toml"
