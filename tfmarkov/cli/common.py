"""Helpers that the commands share."""

import dataclasses
import importlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from tfmarkov.files import JSONObject
from tfmarkov.readers.options import ReadOptions

if TYPE_CHECKING:
    from tfmarkov.models import GraphModel

STDERR_DESCRIPTOR = 2


def log_messages(*messages: str) -> None:
    """Print each message to standard error."""
    for message in messages:
        print(message, file=sys.stderr)


def select_options(options: JSONObject, names: Iterable[str]) -> JSONObject:
    """Return those of the options `names` that were given."""
    return {name: options[name] for name in names if name in options}


def select_read_options(options: JSONObject) -> JSONObject:
    """Return the given options of `tfmarkov.load`."""
    return select_options(options, (field.name for field in dataclasses.fields(ReadOptions)))


def import_tensorflow() -> None:
    """Import TensorFlow, discarding the notices that its libraries print before any log level applies."""
    original_descriptor = os.dup(STDERR_DESCRIPTOR)
    with open(os.devnull, "w") as null_file:
        os.dup2(null_file.fileno(), STDERR_DESCRIPTOR)
    try:
        importlib.import_module("tensorflow")
    finally:
        os.dup2(original_descriptor, STDERR_DESCRIPTOR)
        os.close(original_descriptor)


def load_run_model(run_directory: str, joins_cluster: bool = False) -> GraphModel:
    """Return the model of a run. An invalid directory is refused before TensorFlow is imported."""
    from tfmarkov.runs.loading import load_model, verify_run

    verify_run(Path(run_directory))
    import_tensorflow()
    if joins_cluster:
        from tfmarkov.training.distribution import get_cluster_strategy

        get_cluster_strategy()  # must precede any other TensorFlow op
    return load_model(Path(run_directory))
