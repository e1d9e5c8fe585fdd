"""Default settings and graph fingerprints equal those of the release that wrote format 1.

`CHANGED_DEFAULTS` lists the intended differences.

A changed fingerprint prevents stored searches and checkpoints from resuming.
"""

import json
import tomllib
from pathlib import Path

import pytest

import tfmarkov
from tfmarkov.data import compute_fingerprint
from tfmarkov.settings import resolve_settings

FORMAT_1 = Path(__file__).parents[1] / "stored" / "format-1"
SNAPSHOT = json.loads((FORMAT_1 / "settings.json").read_text(encoding="utf-8"))
NEW_SETTINGS = ("use_all_links", "type_constraints", "time_limit")
SMALL_RGCN_LOSS_DEFAULTS = {
    "degree_inputs": True,
    "l2": 0.01,
    "dropout": 0.2,
    "input_dropout": 0.0,
    "epochs": 80,
    "patience": 0,
}
CHANGED_DEFAULTS = {  # by data set, task and architecture
    ("aifb", "classify", "loss"): SMALL_RGCN_LOSS_DEFAULTS,
    ("mutag", "classify", "loss"): SMALL_RGCN_LOSS_DEFAULTS,
}
RUN_NAMES = sorted(path.parent.name for path in FORMAT_1.glob("*/run.json"))
DATA_SETS = [
    pytest.param(name, marks=() if name in ("karate", "cora", "umls") else pytest.mark.slow)
    for name in SNAPSHOT
]


def load_data_set(name, request):
    if name == "karate":
        return tfmarkov.load(name)
    data_directory = request.getfixturevalue("shared_data")
    if name != "facebook":
        return tfmarkov.load(name)
    edges, labels = (data_directory / name / f"facebook_{part}.csv" for part in ("edges", "target"))
    return tfmarkov.load(edges, labels=labels, label_column="page_type")


def assert_settings_match(settings, recorded_settings, context):
    """Compare each key of `settings`. `recorded_settings` also holds the keys that do not apply."""
    assert {"task", "model", "markov", "width"} <= settings.keys(), context
    settings = {key: value for key, value in settings.items() if key not in NEW_SETTINGS}
    assert settings == {key: recorded_settings.get(key) for key in settings}, context


@pytest.mark.parametrize("name", DATA_SETS)
def test_fingerprint_equals_snapshot(name, request):
    assert compute_fingerprint(load_data_set(name, request)) == SNAPSHOT[name]["fingerprint"]


@pytest.mark.parametrize("name", DATA_SETS)
def test_resolved_settings_equal_snapshot(name, request):
    graph = load_data_set(name, request)
    for case in SNAPSHOT[name]["cases"]:
        settings = resolve_settings(graph, case["overrides"]).to_dict()
        recorded = case["settings"]
        expected = recorded | CHANGED_DEFAULTS.get((name, recorded["task"], recorded["markov"]), {})
        assert_settings_match(settings, expected, f"overrides={case['overrides']}")


@pytest.mark.slow
@pytest.mark.parametrize("name", RUN_NAMES)
def test_loaded_settings_equal_stored_config(name):
    config = tomllib.loads((FORMAT_1 / name / "config.toml").read_text(encoding="utf-8"))
    assert_settings_match(tfmarkov.load_run(FORMAT_1 / name).settings.to_dict(), config, name)
