import os
from pathlib import Path

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


@pytest.fixture
def shared_data(monkeypatch):
    """Return the directory of the public data sets, and make `tfmarkov.load` read from it."""
    default = Path(__file__).parents[2] / "shared" / "data"
    directory = Path(os.environ.get("TFMARKOV_DATA") or default).resolve()
    if not (directory / "cora").is_dir():
        pytest.skip("needs the public data sets in TFMARKOV_DATA")
    monkeypatch.setenv("TFMARKOV_DATA", str(directory))
    return directory


@pytest.fixture
def without_networks(monkeypatch):
    """Leave only the linear models and the trees as candidates of an ensemble, which need no tracing."""
    monkeypatch.setattr("tfmarkov.architectures.Ensemble.list_networks", lambda *_: {})
