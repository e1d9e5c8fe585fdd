"""The HTML report and the TensorBoard logs of a classification run."""

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tfmarkov
from tests.helpers import make_community_graph

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    graph = make_community_graph(classes=("<script>alert(1)</script>", "$b$", "c\td"))
    return tfmarkov.train(graph, out=tmp_path_factory.mktemp("run"), layout="scores", epochs=30, runs=2).out


@pytest.mark.parametrize("part", ["train", "validation"])
def test_tensorboard_has_the_curves_of_the_first_run(run_directory, part):
    events = EventAccumulator(str(run_directory / "logs/1" / part)).Reload()
    expected = {"epoch_task_loss", "epoch_accuracy", "epoch_iterations", "epoch_residual"}
    assert set(events.Tags()["scalars"]) >= expected
    assert len(events.Scalars("epoch_accuracy")) == 30


def test_tensorboard_has_the_confusion_and_transition_matrices(run_directory):
    events = EventAccumulator(str(run_directory / "logs/1/model")).Reload()
    assert set(events.Tags()["tensors"]) == {"confusion_matrix/test", "transition_matrix/1"}


def test_projector_has_a_vector_and_a_metadata_row_for_each_node(run_directory):
    _, *lines = (run_directory / "logs/1/model/metadata.tsv").read_text().splitlines()
    assert lines[2].split("\t")[:2] == ["n2", "c d"]
    assert len(lines) == 90
    assert len(np.loadtxt(run_directory / "logs/1/model/vectors.tsv")) == 90


def test_report_escapes_class_names(run_directory):
    report = (run_directory / "report.html").read_text()
    assert "<script" not in report
    assert "&lt;script&gt;alert(1)" in report


def test_report_references_no_url(run_directory):
    report = (run_directory / "report.html").read_text()
    assert "http://" not in report
    assert "https://" not in report


def test_report_states_the_baseline_before_any_figure(run_directory):
    report = (run_directory / "report.html").read_text()
    assert report.index("majority class") < report.index("<img")
