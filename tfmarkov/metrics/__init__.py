"""Evaluation metrics on NumPy arrays. The same objects select the epoch and produce the reported scores."""

from tfmarkov.metrics import classification, ranking, regression
from tfmarkov.metrics.base import Metric, ScoreSummary, summarize_scores

METRICS: dict[str, Metric] = {
    metric.name: metric for module in (classification, regression, ranking) for metric in module.METRICS
}

__all__ = ["METRICS", "Metric", "ScoreSummary", "summarize_scores"]
