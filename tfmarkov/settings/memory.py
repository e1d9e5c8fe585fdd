"""The memory that a job needs, and the memory that it may use."""

import math
import sys
from pathlib import Path

import psutil

from tfmarkov.data import Graph
from tfmarkov.data.schema import GraphSchema
from tfmarkov.data.statistics import GraphStatistics
from tfmarkov.errors import InputError
from tfmarkov.settings.settings import Settings

CGROUP_LIMIT_PATHS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def estimate_peak_bytes(graph: Graph, settings: Settings) -> float:
    """Return the peak memory of a run on `graph`."""
    spec = settings.task.get_encoder_spec(GraphSchema.from_graph(graph), settings.architecture)
    return settings.architecture.estimate_peak_bytes(
        GraphStatistics(graph), spec, bool(settings.training.fanout)
    )


def get_memory_limit(settings: Settings) -> float:
    """Return the bytes that a job may use: `memory`, or else what the host, cgroup and GPU allow."""
    if settings.training.memory:
        return settings.training.memory * 1e9
    cgroup_limits = [path.read_text().strip() for path in CGROUP_LIMIT_PATHS if path.exists()]
    available = psutil.virtual_memory().available + psutil.Process().memory_info().rss
    return min([available, _get_gpu_limit(), *(int(limit) for limit in cgroup_limits if limit.isdigit())])


def fits_in_memory(graph: Graph, settings: Settings, num_models: int = 1) -> bool:
    """Return whether the estimated peak of `num_models` runs is within the limit."""
    return num_models * estimate_peak_bytes(graph, settings) <= get_memory_limit(settings)


def check_memory(graph: Graph, settings: Settings) -> None:
    """Raise `InputError` unless `fits_in_memory`."""
    if not fits_in_memory(graph, settings):
        limit = get_memory_limit(settings)
        location = " on the GPU" if limit == _get_gpu_limit() else ""
        raise InputError(
            f"This job needs about {estimate_peak_bytes(graph, settings) / 1e9:.1f} GB of memory, "
            f"and may use {limit / 1e9:.1f} GB{location}. Free some, or train a smaller model "
            "(`width`, `fanout`). `memory` sets the limit in gigabytes."
        )


def _get_gpu_limit() -> float:
    # The CLI validates its input before it imports TensorFlow, and resolves the settings again afterward.
    if "tensorflow" not in sys.modules:
        return math.inf
    from tfmarkov.ops import devices

    return devices.get_gpu_memory_limit()
