"""The search space: which settings a search varies, over which ranges, and for which architectures."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from tfmarkov.architectures import NETWORKS
from tfmarkov.config import JOB_SETTINGS, Dimension, SettingValues, TrainingConfig
from tfmarkov.constraints import Interval
from tfmarkov.data import Graph
from tfmarkov.data.statistics import GraphStatistics
from tfmarkov.errors import InputError, TfmarkovWarning
from tfmarkov.files import read_toml
from tfmarkov.settings import resolve_settings, select_task
from tfmarkov.settings.registry import get_setting_spec, validate_setting

type Ranges = Mapping[str, object] | str | Path | None

TRIAL_COUNT = Interval(int, 1, 10_000)
UNSEARCHABLE_SETTINGS = ("task", "metric", "seed", "candidates", *JOB_SETTINGS)


@dataclass(frozen=True)
class SearchSpace:
    """The dimensions of a search. A dimension follows those that it depends on.

    Attributes:
        dimensions: The dimensions. `markov`, if it is searched, is the first.
        architectures: For each dimension's name, the architectures for which it is searched.
        variant_names: The dimensions on which the defaults of other settings depend.
        ignored_names: The user's ranges that are not searched.
    """

    dimensions: tuple[Dimension, ...]
    architectures: dict[str, list[str]]
    variant_names: tuple[str, ...]
    ignored_names: tuple[str, ...]


def parse_ranges(ranges: Ranges) -> dict[str, Dimension]:
    """Return the user's ranges: lists of values, or tables with `min`, `max` and optionally `log`."""
    table = read_toml(ranges) if isinstance(ranges, str | Path) else ranges or {}
    return {name: _parse_range(name, value) for name, value in table.items()}


def build_search_space(graph: Graph, ranges: Ranges, fixed: SettingValues) -> SearchSpace:
    """Return the default space of each architecture, with `ranges` replacing it and without `fixed`.

    Raises:
        InputError: If a range is invalid, or no setting is left to search.
    """
    given = parse_ranges(ranges)
    task = select_task(graph, fixed)
    selector = given.get("markov") or Dimension("markov", _list_usable_architectures(graph, fixed))
    architecture_names = [fixed["markov"]] if "markov" in fixed else [str(name) for name in selector.values]
    if unsupported := [name for name in architecture_names if name not in NETWORKS]:
        raise InputError(
            f"A search varies networks, so `markov` cannot be {unsupported[0]!r}. Without `markov`, "
            "`tfmarkov.tune` combines its best trials in an ensemble."
        )
    dimensions = {"markov": selector}
    architectures = {"markov": architecture_names}
    variant_names = ["markov"]
    for architecture_name in architecture_names:
        architecture = NETWORKS[architecture_name]
        variants = task.get_variants(GraphStatistics(graph), architecture, fixed)
        variant_names += variants
        defaults = task.get_search_space(architecture)
        defaults += [Dimension(name, values) for name, values in variants.items() if len(values) > 1]
        declared = architecture.get_specs() | task.get_specs() | TrainingConfig.get_specs()
        for dimension in [*defaults, *(dimension for name, dimension in given.items() if name in declared)]:
            if dimension.name in dimensions and dimension.name in given:  # keep the default's condition
                dimensions[dimension.name] = replace(
                    dimension, condition=dimensions[dimension.name].condition
                )
            dimensions.setdefault(dimension.name, dimension)
            if architecture_name not in architectures.setdefault(dimension.name, []):
                architectures[dimension.name].append(architecture_name)

    searched = tuple(dimension for dimension in dimensions.values() if _is_searched(dimension, fixed))
    if ignored := sorted(given.keys() - {dimension.name for dimension in searched}):
        message = f"The ranges of fixed or ineffective settings are ignored: {', '.join(ignored)}."
        warnings.warn(message, TfmarkovWarning, stacklevel=3)
    if not searched:
        raise InputError("Every setting of the search is fixed. Leave one free, or use train.")
    return SearchSpace(searched, architectures, tuple(variant_names), tuple(ignored))


def _list_usable_architectures(graph: Graph, fixed: SettingValues) -> tuple[str, ...]:
    """Return the architectures that accept `fixed` and fit in memory, and warn about the others."""
    names = []
    for name in [fixed["markov"]] if "markov" in fixed else NETWORKS:
        try:
            resolve_settings(graph, fixed | {"markov": name})
        except InputError as error:
            warnings.warn(f"The search omits `markov={name!r}`. {error}", TfmarkovWarning, stacklevel=4)
        else:
            names.append(name)
    return tuple(names)


def _is_searched(dimension: Dimension, fixed: SettingValues) -> bool:
    if dimension.condition is not None:
        parent, value = dimension.condition
        if fixed.get(parent, value) != value:
            return False
    return dimension.name not in fixed


def _parse_range(name: str, value: object) -> Dimension:
    if name in UNSEARCHABLE_SETTINGS:
        raise InputError(f"`{name}` cannot be searched. Give it a fixed value.")
    constraint = get_setting_spec(name).constraint
    if not isinstance(value, Mapping):
        values = value if isinstance(value, list | tuple) else [value]
        if not values:
            raise InputError(f"The range of `{name}` is empty. List one or more values.")
        return Dimension(name, tuple(dict.fromkeys(validate_setting(name, item) for item in values)))
    if not {"min", "max"} <= value.keys() <= {"min", "max", "log"}:
        raise InputError(
            f"The range of `{name}` must be a list, or a table with min, max and optionally log."
        )
    if isinstance(constraint, Interval):
        low = constraint.validate_value(name, value["min"])
        high = constraint.validate_value(name, value["max"])
        log = value.get("log", False)
        if low < high and isinstance(log, bool) and not (log and low <= 0):
            return Dimension(name, low=low, high=high, log=log)
    raise InputError(
        f"The range of `{name}` needs numbers with min below max, and above 0 if log is true. "
        f"Received: {dict(value)}."
    )
