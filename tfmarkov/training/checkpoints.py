"""Checkpoints from which an interrupted fit continues exactly."""

import contextlib
import functools
import hashlib
import json
import os
import sys
import threading
import time
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np

from tfmarkov.config import JOB_SETTINGS
from tfmarkov.data import Graph, compute_fingerprint
from tfmarkov.errors import InputError
from tfmarkov.files import translate_write_errors
from tfmarkov.models import GraphModel
from tfmarkov.models.step_results import Logs
from tfmarkov.settings import Settings
from tfmarkov.training import format_1_checkpoints
from tfmarkov.training.callbacks import BestEpochStopping, WeightSnapshot, restore_weights, snapshot_weights
from tfmarkov.training.distribution import is_equal_across_workers

MIN_INTERVAL_PER_WRITE_TIME = 10  # so that checkpoints take at most a tenth of the training time
BEST_PREFIX = "best:"


class FinishedFit(NamedTuple):
    """The logs of each epoch of a fit, and its final weights."""

    history: list[Logs]
    weights: WeightSnapshot


class CheckpointStore:
    """The checkpoints of one job. Each file is named by a hash of everything that determines its fit.

    Args:
        graph: The job's graph.
        directory: The directory of the files, or `None` for no files.
        is_writer: Whether this process writes. Other workers only read.
    """

    def __init__(self, graph: Graph, directory: Path | None = None, is_writer: bool = True) -> None:
        self.graph = graph
        self.directory = directory
        self.is_writer = is_writer and directory is not None
        self.used_keys: set[str] = set()
        self.finished_fits: dict[str, FinishedFit] = {}
        self.caches_fits = False
        self._owns_directory = False  # whether this job, or the job that it resumes, created the directory
        self._last_write_time = time.monotonic()
        self._write_seconds = 0.0

    @contextlib.contextmanager
    def cache_fits(self) -> Iterator[None]:
        """Keep the fits that finish in this context in memory, so that repeating one takes no training."""
        self.caches_fits = True
        try:
            yield
        finally:
            self.caches_fits = False

    def compute_key(self, settings: Settings, arguments: Sequence[np.ndarray | int]) -> str:
        """Return the key of a fit with `settings` and the given examples and number of epochs."""
        values = {name: value for name, value in settings.to_dict().items() if name not in JOB_SETTINGS}
        fingerprint = None if self.directory is None else self._graph_fingerprint
        digest = hashlib.sha256(json.dumps([values, fingerprint], sort_keys=True).encode())
        for argument in arguments:
            digest.update(np.asarray(argument).tobytes() + b"|")
        key = digest.hexdigest()[:16]
        if fingerprint is not None and not self._get_path(key).exists():
            # A fit that format 1 began keeps its file.
            earlier_keys = format_1_checkpoints.compute_keys(values, fingerprint, arguments)
            return next((earlier for earlier in earlier_keys if self._get_path(earlier).exists()), key)
        return key

    def is_write_due(self, min_seconds: float) -> bool:
        """Return whether the last write is at least `min_seconds` old, and old enough for its cost."""
        interval = max(min_seconds, MIN_INTERVAL_PER_WRITE_TIME * self._write_seconds)
        return not min_seconds or time.monotonic() - self._last_write_time >= interval

    def read_checkpoint(self, key: str) -> tuple[list[Logs], dict[str, np.ndarray]]:
        """Return the history and the arrays stored under `key`. Both are empty if there is no such file."""
        if self.directory is None or not (path := self._get_path(key)).exists():
            return [], {}
        try:
            with np.load(path, allow_pickle=False) as stored:
                arrays = dict(stored)
            history = json.loads(arrays.pop("history").item())
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"The checkpoint {path} is damaged. Delete it to start again.") from error
        self.used_keys.add(key)
        self._owns_directory = True
        print(f"Resuming after epoch {len(history)}, from {path}", file=sys.stderr)
        return history, arrays

    def write_checkpoint(self, key: str, history: list[Logs], arrays: dict[str, object]) -> None:
        """Replace the checkpoint `key` atomically."""
        start_time = time.monotonic()
        path = self._get_path(key)
        partial_path = path.with_suffix(".partial")
        self.used_keys.add(key)
        with translate_write_errors(path):
            with contextlib.suppress(FileExistsError):
                path.parent.mkdir()
                self._owns_directory = True
            try:
                with partial_path.open("wb") as file:
                    np.savez(file, history=json.dumps(history), **arrays)  # type: ignore[arg-type]
                    file.flush()
                    os.fsync(file.fileno())
                partial_path.replace(path)
            finally:
                partial_path.unlink(missing_ok=True)
        self._last_write_time = time.monotonic()
        self._write_seconds = self._last_write_time - start_time

    def remove_checkpoints(self) -> None:
        """Remove the files that this job wrote or resumed from, and their directory if it is then empty."""
        if not (self.is_writer and self.used_keys and self.directory):
            return
        for key in self.used_keys:
            self._get_path(key).unlink(missing_ok=True)
            self._get_path(key).with_suffix(".partial").unlink(missing_ok=True)
        if self._owns_directory:
            with contextlib.suppress(OSError):
                self.directory.rmdir()

    @functools.cached_property
    def _graph_fingerprint(self) -> str:
        return compute_fingerprint(self.graph)

    def _get_path(self, key: str) -> Path:
        assert self.directory is not None
        return self.directory / f"{key}.npz"


class CheckpointCallback(keras.callbacks.Callback):
    """Restores and writes the checkpoint `key`. It must be the last callback of a fit.

    Args:
        store: The job's checkpoints.
        key: The result of `store.compute_key`.
        model: The model to train.
        stopping: The fit's early stopping, whose best weights are part of the checkpoint.
        callbacks: The other callbacks, to which the finished epochs are replayed.
        interrupted: If set, training stops after the current epoch.

    Attributes:
        history: The logs of each finished epoch, including those before the checkpoint.
    """

    def __init__(
        self,
        store: CheckpointStore,
        key: str,
        model: GraphModel,
        stopping: BestEpochStopping,
        callbacks: Sequence[keras.callbacks.Callback],
        interrupted: threading.Event,
    ) -> None:
        super().__init__()
        self.store = store
        self.key = key
        self.stopping = stopping
        self.callbacks = callbacks
        self.interrupted = interrupted
        self._arrays: dict[str, np.ndarray] = {}
        if key in store.finished_fits:
            self.history = store.finished_fits[key].history
        else:
            self.history, self._arrays = store.read_checkpoint(key)
        if "now_0" in self._arrays:
            self._arrays = format_1_checkpoints.migrate_arrays(model, self._arrays, BEST_PREFIX)
        if not is_equal_across_workers(model.distribute_strategy, len(self.history)):
            raise InputError("The workers see different checkpoints. Give them one --out that all can read.")

    def on_train_begin(self, logs: Logs | None = None) -> None:
        """Replay the finished epochs, and restore the variables."""
        for epoch, epoch_logs in enumerate(self.history):
            for callback in (self.stopping, *self.callbacks):
                callback.on_epoch_end(epoch, epoch_logs)
        if self.key in self.store.finished_fits:
            restore_weights(self.model, self.store.finished_fits[self.key].weights)
            self.stopping.best_weights = {}
            self.model.stop_training = True
        elif self._arrays:
            for name, variable in self._get_variables().items():
                variable.assign(self._arrays.pop(name))
            self.stopping.best_weights = {
                name.removeprefix(BEST_PREFIX): array
                for name, array in self._arrays.items()
                if name.startswith(BEST_PREFIX)
            }
            self._arrays = {}

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        """Write a checkpoint if one is due, if training is interrupted, or if a checkpointed fit ends."""
        self.history.append(dict(logs))
        is_last = self.model.stop_training or epoch + 1 == self.params["epochs"]
        is_due = self.store.is_write_due(self.model.settings.training.checkpoint_seconds)
        is_interrupted = self.interrupted.is_set()
        if self.store.is_writer and (
            is_due or is_interrupted or (is_last and self.key in self.store.used_keys)
        ):
            arrays = {name: variable.value for name, variable in self._get_variables().items()}
            arrays |= {BEST_PREFIX + name: value for name, value in self.stopping.best_weights.items()}
            self.store.write_checkpoint(self.key, self.history, arrays)
        self.model.stop_training |= is_interrupted

    def on_train_end(self, logs: Logs | None = None) -> None:
        """Cache the finished fit, if the store does that."""
        if self.store.caches_fits:
            self.store.finished_fits[self.key] = FinishedFit(self.history, snapshot_weights(self.model))

    def _get_variables(self) -> dict[str, keras.Variable]:
        slots = {
            f"optimizer.{index}": variable for index, variable in enumerate(self.model.optimizer.variables)
        }
        return self.model.weight_index.get_state_variables() | slots
