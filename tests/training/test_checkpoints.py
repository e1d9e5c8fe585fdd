"""Jobs that are killed, interrupted or out of disk space."""

import errno
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import tfmarkov
from tests.helpers import make_community_graph
from tests.runs.directories import list_names, write_files
from tfmarkov import InputError
from tfmarkov.errors import TfmarkovWarning
from tfmarkov.training.callbacks import ProgressBar
from tfmarkov.training.checkpoints import CheckpointStore

GRAPH = make_community_graph(360)
FULL_BATCH_SETTINGS = {"markov": "none", "epochs": 12, "patience": 20, "checkpoint_seconds": 0}
SAMPLED_SETTINGS = FULL_BATCH_SETTINGS | {"batch_size": 50, "fanout": 3}


def call_at_epoch(monkeypatch, target_epoch, action):
    monkeypatch.setattr(
        ProgressBar, "on_epoch_end", lambda _, epoch, logs: epoch == target_epoch and action()
    )


def send_interrupt():
    signal.raise_signal(signal.SIGINT)


def assert_results_equal(actual, expected):
    for name in ("test", "validation", "epochs"):
        assert actual.metrics[name] == expected.metrics[name]
    np.testing.assert_equal(actual.model.get_weights(), expected.model.get_weights())


@pytest.mark.slow
def test_job_that_is_killed_while_writing_a_checkpoint_resumes_exactly(tmp_path, capsys):
    script = f"""
import os, signal, numpy, tfmarkov, tests.helpers
original_savez = numpy.savez
def save_or_kill(file, history, **arrays):
    if history.count("val_loss") == 7:
        file.write(b"truncated")
        file.flush()
        os.kill(os.getpid(), signal.SIGKILL)
    original_savez(file, history=history, **arrays)
numpy.savez = save_or_kill
tfmarkov.train(tests.helpers.make_community_graph(360), out={str(tmp_path)!r}, **{SAMPLED_SETTINGS})
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == -signal.SIGKILL
    resumed = tfmarkov.train(GRAPH, out=tmp_path, **SAMPLED_SETTINGS)
    assert "Resuming after epoch 6" in capsys.readouterr().err
    assert_results_equal(resumed, tfmarkov.train(GRAPH, **SAMPLED_SETTINGS))
    assert list(tmp_path.glob(".*")) == []
    assert not (tmp_path / "checkpoints").exists()


@pytest.mark.slow
def test_interrupt_keeps_the_best_model_apart_and_the_same_call_resumes(tmp_path, monkeypatch):
    write_files(tmp_path, {"interrupted/notes.txt": "user"})
    with monkeypatch.context() as patch:
        call_at_epoch(patch, 4, send_interrupt)
        stopped = tfmarkov.train(GRAPH, out=tmp_path, **FULL_BATCH_SETTINGS)
    assert stopped.metrics["interrupted"]
    assert_results_equal(stopped, tfmarkov.train(GRAPH, **FULL_BATCH_SETTINGS | {"epochs": 5}))
    with pytest.raises(InputError, match="unfinished"):
        tfmarkov.predict(tmp_path)
    with pytest.warns(TfmarkovWarning, match="unfinished"):
        model = tfmarkov.load_run(tmp_path / "interrupted")
    np.testing.assert_allclose(model.predict([0, 1]), stopped.model.predict([0, 1]), atol=1e-6)

    resumed = tfmarkov.train(GRAPH, out=tmp_path, **FULL_BATCH_SETTINGS)
    assert_results_equal(resumed, tfmarkov.train(GRAPH, **FULL_BATCH_SETTINGS))
    assert (tmp_path / "interrupted/notes.txt").read_text() == "user"


@pytest.mark.slow
def test_full_disk_or_interrupt_keeps_the_earlier_run_and_the_last_checkpoint(tmp_path, monkeypatch, capsys):
    tfmarkov.train(GRAPH, out=tmp_path, **FULL_BATCH_SETTINGS)
    expected = tfmarkov.predict(tmp_path)
    settings = FULL_BATCH_SETTINGS | {"seed": 1}

    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space left"):
        call_at_epoch(patch, 3, lambda: patch.setattr(os, "fsync", raise_disk_full))
        tfmarkov.train(GRAPH, out=tmp_path, **settings)
    assert tfmarkov.predict(tmp_path).equals(expected)

    call_at_epoch(monkeypatch, 6, send_interrupt)
    assert tfmarkov.train(GRAPH, out=tmp_path, **settings).out == tmp_path / "interrupted"
    assert "Resuming after epoch 3" in capsys.readouterr().err
    assert tfmarkov.predict(tmp_path).equals(expected)


@pytest.mark.parametrize("existed", [False, True])
def test_checkpoint_directory_is_removed_only_if_the_job_created_it(tmp_path, existed):
    if existed:
        (tmp_path / "checkpoints").mkdir()
    store = CheckpointStore(GRAPH, tmp_path / "checkpoints")
    store.write_checkpoint("key", [], {})
    store.remove_checkpoints()
    assert list_names(tmp_path) == (["checkpoints"] if existed else [])


def test_damaged_checkpoint_raises_input_error(tmp_path):
    (tmp_path / "key.npz").write_bytes(b"PK\x03\x04")
    with pytest.raises(InputError, match=r"key\.npz is damaged"):
        CheckpointStore(GRAPH, tmp_path).read_checkpoint("key")
