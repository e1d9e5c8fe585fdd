"""`tfmarkov.sweep_depths`."""

import json

import pytest

import tfmarkov
from tests.helpers import make_community_graph
from tfmarkov.errors import TfmarkovWarning

pytestmark = pytest.mark.slow

GRAPH = make_community_graph()


def test_plain_model_degrades_with_depth_and_the_equilibrium_converges(tmp_path):
    result = tfmarkov.sweep_depths(GRAPH, [2, 40], out=tmp_path, epochs=30, layout="scores")
    assert list(result["models"]) == ["none", "chain", "equilibrium"]
    assert result["depths"]["40"]["mean"] == pytest.approx(result["solved"]["mean"], abs=0.04)
    assert result["models"]["none"]["40"]["mean"] < 0.6
    assert result["models"]["none"]["2"]["mean"] > 0.6
    assert (tmp_path / "depth.png").read_bytes().startswith(b"\x89PNG")


def test_edited_plot_is_kept_and_a_diverged_depth_has_no_runs(tmp_path):
    settings = {"markov": "none", "epochs": 3, "learning_rate": 1e30}
    tfmarkov.sweep_depths(GRAPH, [2], out=tmp_path, **settings)
    (tmp_path / "depth.png").write_text("user")
    with pytest.warns(TfmarkovWarning, match="depth.edited-1.png"):
        tfmarkov.sweep_depths(GRAPH, [2], out=tmp_path, **settings)
    assert (tmp_path / "depth.edited-1.png").read_text() == "user"
    record = json.loads((tmp_path / "depth.json").read_text())
    assert record["depths"] == {"2": {"mean": None, "std": None, "runs": []}}
