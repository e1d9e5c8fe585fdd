"""The tables and charts that describe a classifier's errors."""

import numpy as np

from tfmarkov.data import Examples, Graph
from tfmarkov.files import JSONObject
from tfmarkov.metrics import calibration, classification
from tfmarkov.tasks.report import Chart, ConfusionMatrix, Section, Series, Table

MAX_TERMINAL_CLASSES = 30
MAX_LISTED_ERRORS = 15
PRECISION_RANKS = (10, 100, 1000)


def format_classes(graph: Graph, labels: np.ndarray) -> np.ndarray:
    """Return the class names of `labels`. Several names are joined with ";", and -1 gives no name."""
    names = np.array([*graph.classes, ""], object)
    if labels.ndim == 1:
        return names[labels]
    return np.array([";".join(names[:-1][row > 0]) for row in labels], object)


def format_predicted_classes(graph: Graph, probabilities: np.ndarray) -> np.ndarray:
    """Return the names of the predicted classes."""
    if graph.multi_label:
        return format_classes(graph, classification.decide_classes(probabilities, multi_label=True))
    return format_classes(graph, probabilities.argmax(axis=1))


def compute_confidences(
    probabilities: np.ndarray, decision_scores: np.ndarray, multi_label: bool
) -> np.ndarray:
    """Return the probability of each decision, with a row per node: one column, or one per label."""
    if multi_label:
        return np.where(
            classification.decide_classes(decision_scores, True), probabilities, 1 - probabilities
        )
    return np.take_along_axis(probabilities, decision_scores.argmax(axis=1, keepdims=True), axis=1)


def compute_details(
    graph: Graph, examples: Examples, probabilities: np.ndarray, decision_scores: np.ndarray
) -> JSONObject:
    """Return the calibration error, the scores of each class and, for two classes, the precision at k."""
    scores = classification.compute_class_scores(examples.targets, decision_scores)
    details: JSONObject = {
        "calibration_error": calibration.compute_calibration_error(examples.targets, probabilities),
        "classes": {
            name: {column: values[index].item() for column, values in scores.items()}
            for index, name in enumerate(graph.classes)
        },
    }
    if len(graph.classes) == 2 and not graph.multi_label:
        positive = classification.find_positive_class(examples.targets)
        is_positive = examples.targets == positive
        ranks = sorted(k for k in {*PRECISION_RANKS, int(is_positive.sum())} if 0 < k <= len(is_positive))
        details["positive_class"] = graph.classes[positive]
        details["precision_at_k"] = {
            str(k): classification.compute_precision_at_k(is_positive, probabilities[:, positive], k)
            for k in ranks
        }
    return details


def make_precision_table(details: JSONObject) -> Table:
    """Return the share of the positive class among the nodes with its highest probabilities."""
    rows = [[f"top {k}", f"{100 * precision:.1f}"] for k, precision in details["precision_at_k"].items()]
    return Table([f"most probably {details['positive_class']}", "precision"], rows)


def make_class_table(details: JSONObject, max_rows: int | None = None) -> Table:
    """Return the scores by class in `details`, as percentages."""
    rows = [
        [
            name,
            *(f"{100 * scores[column]:.1f}" for column in ("precision", "recall", "f1")),
            str(scores["nodes"]),
        ]
        for name, scores in details["classes"].items()
    ]
    header = ["class (first run)", "precision", "recall", "F1", "nodes"]
    thresholds = details["thresholds"].values()
    if any(threshold != classification.DECISION_THRESHOLD for threshold in thresholds):
        header.append("threshold")
        rows = [[*row, f"{100 * threshold:.1f}"] for row, threshold in zip(rows, thresholds, strict=True)]
    return Table(header, rows[:max_rows])


def make_sections(
    graph: Graph,
    examples: Examples,
    probabilities: np.ndarray,
    decision_scores: np.ndarray,
    details: JSONObject,
) -> list[Section]:
    """Return the report's sections on classes, errors and calibration."""
    counts = classification.compute_confusion_matrix(examples.targets, decision_scores)
    confidences = compute_confidences(probabilities, decision_scores, graph.multi_label)
    is_correct = _check_decisions(examples.targets, decision_scores)
    errors = _list_confident_errors(graph, examples, decision_scores, np.where(is_correct, 0, confidences))
    precision = (
        [Section("Precision at k", table=make_precision_table(details))]
        if "precision_at_k" in details
        else []
    )
    return [
        Section("Scores by class", table=make_class_table(details)),
        *precision,
        Section("Confusion matrix", figure=ConfusionMatrix(counts, graph.classes)),
        Section("Most confident errors", table=errors) if errors.rows else Section("Errors", "None."),
        Section(
            "Calibration",
            f"Temperature {details['temperature']:.2f}. "
            f"Expected calibration error {details['calibration_error']:.3f}.",
            figure=_make_calibration_charts(examples.targets, probabilities, confidences, is_correct),
        ),
    ]


def _check_decisions(targets: np.ndarray, decision_scores: np.ndarray) -> np.ndarray:
    """Return whether each decision of `compute_confidences` is correct."""
    if targets.ndim == 1:
        return classification.check_predictions(targets, decision_scores)[:, None]
    return classification.decide_classes(decision_scores, multi_label=True) == (targets > 0)


def _list_confident_errors(
    graph: Graph, examples: Examples, decision_scores: np.ndarray, wrong_confidences: np.ndarray
) -> Table:
    error_confidences = wrong_confidences.max(axis=1)
    count = min(MAX_LISTED_ERRORS, np.count_nonzero(error_confidences))
    rows = np.argsort(-error_confidences, kind="stable")[:count]
    columns = (
        graph.ids[examples.inputs[rows]],
        format_classes(graph, examples.targets[rows]),
        format_predicted_classes(graph, decision_scores[rows]),
        [f"{100 * confidence:.1f}" for confidence in error_confidences[rows]],
    )
    return Table(
        ["id", "true", "predicted", "probability"], list(zip(*columns, strict=True)), num_text_columns=3
    )


def _make_calibration_charts(
    targets: np.ndarray, probabilities: np.ndarray, confidences: np.ndarray, is_correct: np.ndarray
) -> list[Chart]:
    curve = calibration.compute_reliability_curve(targets, probabilities)
    reliability = [
        Series([0, 1], [0, 1], "reference"),
        Series(curve.probability, curve.frequency),
        Series(curve.probability, curve.frequency, "scatter", 10 + 300 * curve.share),
    ]
    counts = np.arange(is_correct.size) + 1
    precision = np.cumsum(is_correct.ravel()[np.argsort(-confidences.ravel())]) / counts
    return [
        Chart("reliability", "predicted probability", "observed frequency", reliability),
        Chart(
            "precision against coverage",
            "share of predictions, most confident first",
            "precision",
            [Series(counts / len(counts), precision)],
        ),
    ]
