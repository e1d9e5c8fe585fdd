"""The settings that a job compares. This module does not import TensorFlow."""

import dataclasses
import itertools
from collections.abc import Collection, Sequence

from tfmarkov.architectures import NETWORKS
from tfmarkov.config import SettingValues
from tfmarkov.data import Graph
from tfmarkov.data.statistics import GraphStatistics
from tfmarkov.errors import InputError
from tfmarkov.settings import Settings, resolve_settings


def list_candidates(
    graph: Graph, overrides: SettingValues, explicit_names: Collection[str]
) -> list[Settings]:
    """Return the settings of each variant that validation data selects among, the default one first."""
    default = resolve_settings(graph, overrides, explicit_names)
    options = default.task.get_variants(GraphStatistics(graph), type(default.architecture), overrides)
    options = {name: values for name, values in options.items() if name not in overrides and len(values) > 1}
    if not options:
        return [default]
    return [
        resolve_settings(graph, overrides | dict(zip(options, values, strict=True)), explicit_names)
        for values in itertools.product(*options.values())
    ]


def list_depth_candidates(
    graph: Graph, depths: Sequence[int], overrides: SettingValues
) -> dict[str, list[Settings]]:
    """Return `list_candidates` for each architecture of a depth sweep, those that need no depth last.

    Raises:
        InputError: If `depths` is empty or has an invalid depth, or `overrides` has `depth`.
    """
    if "depth" in overrides:
        raise InputError("The sweep varies `depth`. Leave it out, and list its values in `depths`.")
    if overrides.get("markov", next(iter(NETWORKS))) not in NETWORKS or overrides.get("time_limit"):
        raise InputError(
            "The sweep compares fully trained networks. Leave out `markov='ensemble'` and `time_limit`."
        )
    if not len(depths):
        raise InputError("`depths` must list one or more depths.")
    names = [name for name, architecture in NETWORKS.items() if architecture.depth_affects_predictions]
    names.sort(key=lambda name: NETWORKS[name].depth is None)
    candidates = {}
    for name in [overrides["markov"]] if "markov" in overrides else names:
        for depth in depths:
            resolve_settings(graph, overrides | {"markov": name, "depth": depth})
        candidates[name] = list_candidates(graph, overrides | {"markov": name}, overrides)
    return candidates


def warn_about_ignored(candidates: Sequence[Settings], excluded_names: Collection[str] = ()) -> set[str]:
    """Warn about the given settings that all `candidates` ignore, except `excluded_names`. Return them."""
    names = set.intersection(*(set(candidate.get_ignored_names()) for candidate in candidates))
    names.difference_update(excluded_names)
    dataclasses.replace(candidates[-1], explicit_names=frozenset(names)).warn_about_ignored()
    return names
