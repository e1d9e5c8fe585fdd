"""Numbers in text, and the content of plots."""

import math

import numpy as np
import pytest

from tests.helpers import make_regression_graph
from tfmarkov.metrics import METRICS, summarize_scores
from tfmarkov.metrics.base import format_number
from tfmarkov.reports import plots
from tfmarkov.reports.explanation import NEGATIVE_COLOR, draw_explanation
from tfmarkov.reports.text import format_graph_verdict, format_headline, format_summary
from tfmarkov.tasks import Regression


@pytest.mark.parametrize(
    ("value", "reference", "expected"),
    [
        (644_512.3, None, "644,512"),
        (0.75904, None, "0.7590"),
        (-1e-6, 0.759, "0.0000"),
        (0.0, None, "0.000"),
        (1.5e-20, None, "1.5e-20"),
        (math.nan, None, "nan"),
    ],
)
def test_number_has_the_decimals_of_its_reference(value, reference, expected):
    assert format_number(value, reference) == expected


@pytest.mark.parametrize(
    ("metric_name", "scores", "expected"),
    [("accuracy", [0.8, 0.9], "85.0 ± 5.0"), ("mae", [1000, 1001], "1,000 ± 0"), ("r2", [], "-")],
)
def test_summary_has_the_mean_and_the_standard_deviation(metric_name, scores, expected):
    assert format_summary(METRICS[metric_name], summarize_scores(scores)) == expected


def test_validation_curve_has_one_color_in_all_panels():
    history = {"val_mrr": [0.1, 0.2], "task_loss": [2, 1], "val_task_loss": [3, 2], "iterations": [2, 2]}
    figure = plots.plot_curves(history, 2)
    assert figure.axes[0].lines[0].get_color() == figure.axes[1].lines[1].get_color()
    labels = {text.get_text() for text in figure.legends[0].get_texts()}
    assert labels == {"training", "validation", "selected epoch"}


def test_depth_plot_shows_depth_0():
    scores = {"0": summarize_scores([0.4]), "8": summarize_scores([0.8])}
    figure = plots.plot_depth_sweep({"metric": "r2", "depths": scores, "models": {"none": scores}})
    assert figure.axes[0].get_xlim()[0] < 0


def test_embeddings_are_colored_by_numeric_labels():
    graph = make_regression_graph()
    figure = plots.plot_embeddings(graph, np.arange(graph.num_nodes), graph.features)
    np.testing.assert_array_equal(figure.axes[0].collections[1].get_array(), graph.labels)


@pytest.mark.parametrize("influence", [1.0, -1.0])
def test_only_a_negative_influence_is_drawn_in_red(influence):
    edge = {"source": "a", "relation": None, "target": "b", "influence": influence}
    explanation = {"id": "a", "prediction": 2.0, "directed": False, "nodes": [], "edges": [edge]}
    assert (NEGATIVE_COLOR.encode() in draw_explanation(explanation, "svg")) == (influence < 0)


@pytest.mark.parametrize(
    ("interval", "outcome", "graph_outcome"),
    [
        ((0.1, 0.2, 0.3), "better", "helped"),
        ((-0.1, 0.05, 0.2), "no significant difference", "did not help significantly"),
        ((-0.3, -0.2, -0.1), "worse", "did not help"),
    ],
)
def test_verdict_names_the_strongest_baseline_and_follows_the_interval(interval, outcome, graph_outcome):
    task = Regression(metric="mae")
    gain = dict(zip(("lower", "gain", "upper"), interval, strict=True))
    scores = {"training_mean": 9.0, "boosted_trees": 2.0, "label_propagation": 5.0}
    metrics = {
        "interrupted": False,
        "test": summarize_scores([2 - gain["gain"]]),
        "baselines": {name: summarize_scores([score]) for name, score in scores.items()},
        "verdict": {
            "level": 0.95,
            "strongest_baseline": gain,
            "without_graph": gain | {"test": summarize_scores([2])},
        },
    }
    assert f"2.000 for the strongest baseline, boosted trees: {outcome} (" in format_headline(task, metrics)
    assert format_graph_verdict(task, metrics).startswith(
        f"The graph {graph_outcome}: a model without it scores 2.000"
    )
