"""Ranking metrics. Their predictions are the 1-based ranks of the true targets."""

import functools

import numpy as np

from tfmarkov.metrics.base import Metric


def compute_mrr(_targets: np.ndarray, ranks: np.ndarray) -> float:
    """Return the mean reciprocal rank."""
    return float(np.mean(1 / ranks))


def compute_hits(_targets: np.ndarray, ranks: np.ndarray, k: int) -> float:
    """Return the share of ranks that are at most `k`."""
    return float(np.mean(ranks <= k))


METRICS = (
    Metric("mrr", "MRR", compute_mrr),
    *(Metric(f"hits_at_{k}", f"Hits@{k}", functools.partial(compute_hits, k=k)) for k in (1, 3, 10)),
)
