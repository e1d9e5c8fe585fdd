"""Regression from the command line, from tables to the HTTP server."""

import json
import re
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tfmarkov
from tests.helpers import make_regression_graph

pytestmark = pytest.mark.slow

GRAPH = make_regression_graph(540, scale=50_000.0, offset=300_000.0)
PRICES = GRAPH.labels.round()
QUICK_FLAGS = "--markov none --epochs 40"


def write_tables(directory, labels):
    """Write the graph with `labels` for its first nodes, and return the arguments that read it."""
    edges = pd.DataFrame(GRAPH.ids[GRAPH.edges], columns=["source", "target"])
    edges.to_csv(f"{directory}/edges.csv", index=False)
    pd.DataFrame(GRAPH.features, GRAPH.ids).add_prefix("x").to_csv(f"{directory}/x.csv", index_label="id")
    pd.DataFrame({"id": GRAPH.ids[: len(labels)], "label": labels}).to_csv(f"{directory}/y.csv", index=False)
    return f"{directory}/edges.csv --features {directory}/x.csv --labels {directory}/y.csv"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_tables(tmp_path_factory.mktemp("data"), PRICES.astype(int))


@pytest.fixture(scope="module")
def run_directory(data, tmp_path_factory, run_command):
    out = tmp_path_factory.mktemp("run")
    run_command(f"train {data} --layout scores --epochs 60 --out {out}")
    return out


@pytest.fixture(scope="module")
def metrics(run_directory):
    return json.loads((run_directory / "metrics.json").read_text(), parse_constant=pytest.fail)


@pytest.fixture(scope="module")
def predictions(run_directory, run_command):
    return run_command(f"predict {run_directory}").parse_csv(index_col="id")


def test_prices_select_regression(metrics):
    assert metrics["task"] == "regress"
    assert metrics["metric"] == "r2"
    assert metrics["test"]["mean"] > 0.6
    assert metrics["baselines"]["training_mean"]["mean"] == pytest.approx(0, abs=0.05)


def test_predictions_give_the_reported_error_and_coverage(run_directory, metrics, predictions):
    assert list(predictions) == ["prediction", "lower", "upper"]
    graph = tfmarkov.load_run(run_directory).graph
    rows = predictions.loc[graph.ids[graph.split.test]]
    prices = pd.Series(PRICES, GRAPH.ids)[rows.index]
    expected_error = metrics["other_test_scores"]["mae"]["mean"]
    assert (rows["prediction"] - prices).abs().mean() == pytest.approx(expected_error, rel=1e-4)
    coverage = prices.between(rows["lower"], rows["upper"]).mean()
    assert coverage == pytest.approx(metrics["interval"]["coverage"])
    assert coverage == pytest.approx(0.9, abs=0.1)


def test_explanation_states_the_prediction_as_text_json_and_image(run_directory, predictions, run_command):
    expected = predictions.loc["n2", "prediction"]
    explanation = run_command(f"explain {run_directory} n2 --json").parse_json()
    assert explanation["prediction"] == pytest.approx(expected, rel=1e-4)
    magnitudes = [abs(node["influence"]) for node in explanation["nodes"]]
    assert magnitudes == sorted(magnitudes, reverse=True)
    headline = run_command(f"explain {run_directory} n2 -o why.png").stdout.splitlines()[0]
    number = re.fullmatch(r"The prediction for n2 is ([\d,]+)\.", headline)[1]
    assert float(number.replace(",", "")) == pytest.approx(expected, rel=1e-4)
    assert Path("why.png").read_bytes().startswith(b"\x89PNG")


def test_report_has_the_regression_sections(run_directory):
    titles = re.findall("<h2>(.*)</h2>", (run_directory / "report.html").read_text())
    assert titles == [
        "Notes on the data",
        "Training",
        "Residuals",
        "Largest errors",
        "Settings",
    ]  # the embeddings have one dimension


def test_tensorboard_has_the_metric_the_residuals_and_the_targets(run_directory, metrics):
    logs = run_directory / "logs/1"
    curve = EventAccumulator(str(logs / "validation")).Reload().Scalars("epoch_r2")
    # The curve is solved to `training_tolerance`, and the reported score to `tolerance`.
    assert max(event.value for event in curve) == pytest.approx(metrics["validation"]["mean"], abs=0.01)
    assert "residuals/test" in EventAccumulator(str(logs / "model")).Reload().Tags()["tensors"]
    assert (logs / "model/metadata.tsv").read_text().startswith("id\ttarget\tpredicted\n")


def test_server_returns_the_predictions_and_exits_0_on_interrupt(run_directory, predictions):
    command = [sys.executable, "-m", "tfmarkov", "serve", run_directory, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(line.split()[-1] for line in server.stderr if "Listening on" in line)
            assert url.startswith("http://127.0.0.1:")
            body = json.dumps({"instances": ["n2", "n3"]}).encode()
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with opener.open(f"{url}/v1/models/tfmarkov:predict", body, timeout=60) as response:
                served = pd.DataFrame(json.load(response)["predictions"])
            np.testing.assert_allclose(served[list(predictions)], predictions.loc[["n2", "n3"]], rtol=1e-4)
            server.send_signal(signal.SIGINT)
            assert server.wait(timeout=60) == 0
        finally:
            server.kill()


def test_retraining_compares_with_the_previous_model(data, run_directory, metrics, run_command):
    result = run_command(f"train {data} --from {run_directory} --epochs 2 --json")
    assert result.parse_json()["previous"]["old"] == pytest.approx(metrics["test"]["mean"], abs=1e-4)
    assert "warning" not in result.stderr


def test_search_selects_the_smallest_mean_absolute_error(data, run_command):
    command_line = f"tune {data} --markov none --depth 2 --epochs 10 --metric mae --trials 3 --json"
    metrics = run_command(command_line).parse_json()
    scores = [trial["score"] for trial in metrics["trials"]]
    assert len(set(scores)) == 3
    assert metrics["winner"] == np.argmin(scores) + 1
    assert metrics["validation"]["mean"] == min(scores)


def test_depth_sweep_reports_r2(data, run_command):
    result = run_command(f"depth {data} {QUICK_FLAGS} --depths 0,2 --out sweep --json").parse_json()
    assert result["metric"] == "r2"
    assert result["depths"]["2"]["mean"] > result["depths"]["0"]["mean"]
    assert Path("sweep/depth.png").read_bytes().startswith(b"\x89PNG")


def test_ratings_are_classes_unless_the_task_is_given(run_command):
    data = write_tables(".", np.clip((PRICES - 300_000) / 30_000 + 3, 1, 5).round().astype(int))
    assert run_command(f"inspect {data} --json").parse_json()["classes"] == 5
    metrics = run_command(f"train {data} {QUICK_FLAGS} --task regress --metric rmse --json").parse_json()
    assert metrics["test"]["mean"] < 0.7 * metrics["baselines"]["training_mean"]["mean"]


def test_many_integers_are_classes_if_the_task_is_given(run_command):
    data = write_tables(".", np.arange(540) % 60 * 7)
    assert run_command(f"inspect {data} --json").parse_json()["numeric_labels"]
    run_command(f"train {data} --markov none --epochs 2 --task classify --out run")
    assert set(list(run_command("predict run").parse_csv())[3:]) == {str(7 * index) for index in range(60)}


def test_too_few_labels_give_no_interval_and_valid_json(run_command):
    data = write_tables(".", PRICES[:8] + 0.5)
    assert "interval" not in run_command(f"train {data} {QUICK_FLAGS} --out run --json").parse_json()
    table = run_command("predict run").parse_csv()
    assert table["prediction"].notna().all()
    assert table[["lower", "upper"]].isna().all(axis=None)
