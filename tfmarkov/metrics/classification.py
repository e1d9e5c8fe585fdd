"""Classification metrics.

`targets` are `(n,)` class indices, or `(n, C)` indicators if a node can have several classes.
`probabilities` have shape `(n, C)`.
"""

import numpy as np

from tfmarkov.data.labels import to_multi_hot
from tfmarkov.metrics.base import Metric, import_sklearn_metrics

DECISION_THRESHOLD = 0.5  # for each class, if a node can have several
MIN_LIKELIHOOD = 1e-7  # about the precision of a float32 probability near 1


def decide_classes(probabilities: np.ndarray, multi_label: bool) -> np.ndarray:
    """Return the predicted classes as `(n, C)` booleans."""
    if multi_label:
        return probabilities >= DECISION_THRESHOLD
    return to_multi_hot(probabilities.argmax(axis=1), probabilities.shape[1])


def check_predictions(targets: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return whether each prediction is correct. With several labels, all classes must be correct."""
    if targets.ndim == 1:
        return probabilities.argmax(axis=1) == targets
    return (decide_classes(probabilities, multi_label=True) == (targets > 0)).all(axis=1)


def compute_accuracy(targets: np.ndarray, probabilities: np.ndarray) -> float:
    """Return the share of correct predictions."""
    # `sklearn.metrics.accuracy_score` validates its input for longer than a training step on a small graph.
    return float(check_predictions(targets, probabilities).mean())


def compute_class_scores(targets: np.ndarray, probabilities: np.ndarray) -> dict[str, np.ndarray]:
    """Return each class's precision, recall and F1, and its numbers of true and predicted nodes."""
    num_classes = probabilities.shape[1]
    decisions = decide_classes(probabilities, multi_label=targets.ndim == 2)
    predictions = decisions if targets.ndim == 2 else decisions.argmax(axis=1)
    precision, recall, f1, support = import_sklearn_metrics().precision_recall_fscore_support(
        targets.astype(np.int64),
        predictions,
        labels=np.arange(num_classes) if num_classes > 1 or targets.ndim == 1 else [1],
        average=None,
        zero_division=0,
    )
    return {
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "nodes": support.astype(np.int64),
        "predicted": decisions.sum(axis=0),
    }


def compute_macro_f1(targets: np.ndarray, probabilities: np.ndarray) -> float:
    """Return the mean F1 of the classes that occur among the targets or the predictions."""
    scores = compute_class_scores(targets, probabilities)
    is_present = scores["nodes"] + scores["predicted"] > 0
    return float(scores["f1"][is_present].mean()) if is_present.any() else 1.0


def compute_roc_auc(targets: np.ndarray, probabilities: np.ndarray) -> float:
    """Return the mean one-vs-rest ROC AUC of the classes that have positive and negative examples."""
    indicators = to_multi_hot(targets, probabilities.shape[1])
    columns = np.flatnonzero(indicators.any(axis=0) & ~indicators.all(axis=0))
    if not len(columns):
        return 0.5
    if targets.ndim == 1 and probabilities.shape[1] == 2:
        # Both columns have the same AUC. That of the less probable class has more floating-point precision.
        columns = probabilities.mean(axis=0).argmin(keepdims=True)
    roc_auc_score = import_sklearn_metrics().roc_auc_score
    return float(np.mean([roc_auc_score(indicators[:, i], probabilities[:, i]) for i in columns]))


def find_positive_class(targets: np.ndarray) -> int:
    """Return the rarer of the classes 0 and 1 in the `(n,)` indices `targets`, or 1 if they tie."""
    return int(targets.mean() <= 0.5)


def compute_average_precision(targets: np.ndarray, probabilities: np.ndarray) -> float:
    """Return the average precision of the rarer of two classes, or else the mean over present classes."""
    indicators = to_multi_hot(targets, probabilities.shape[1])
    columns = np.flatnonzero(indicators.any(axis=0))
    if targets.ndim == 1 and len(columns) == probabilities.shape[1] == 2:
        columns = np.array([find_positive_class(targets)])
    score = import_sklearn_metrics().average_precision_score
    return float(np.mean([score(indicators[:, i], probabilities[:, i]) for i in columns] or [0.0]))


def compute_precision_at_k(is_positive: np.ndarray, scores: np.ndarray, k: int) -> float:
    """Return the share of positives among the `k` highest `scores`. Ties count by their expectation."""
    cutoff = np.sort(scores)[-k]
    is_above = scores > cutoff
    return (
        float(is_positive[is_above].sum() + (k - is_above.sum()) * is_positive[scores == cutoff].mean()) / k
    )


def compute_log_loss(targets: np.ndarray, probabilities: np.ndarray) -> float:
    """Return the mean cross-entropy in nats. With several labels, it is the mean over nodes and classes."""
    if targets.ndim == 1:
        likelihoods = probabilities[np.arange(len(targets)), targets.astype(np.int64)]
    else:
        likelihoods = np.where(targets > 0, probabilities, 1 - probabilities)
    return float(-np.log(np.maximum(likelihoods, MIN_LIKELIHOOD), dtype=np.float64).mean())


def compute_confusion_matrix(targets: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return the matrix whose entry `[i, j]` counts the nodes of class i that were predicted as class j."""
    indicators = to_multi_hot(targets, probabilities.shape[1]).astype(np.float32)
    return (indicators.T @ decide_classes(probabilities, targets.ndim == 2)).astype(np.int64)


METRICS = (
    Metric("accuracy", "accuracy", compute_accuracy, scores_decisions=True),
    Metric("roc_auc", "ROC AUC", compute_roc_auc, surrogate_loss="log"),
    Metric("macro_f1", "macro F1", compute_macro_f1, scores_decisions=True),
    Metric("average_precision", "average precision", compute_average_precision, surrogate_loss="log"),
    Metric(
        "log_loss",
        "log loss",
        compute_log_loss,
        greater_is_better=False,
        is_percentage=False,
        surrogate_loss="log",
    ),
)
