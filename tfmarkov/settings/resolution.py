"""Completion of the user's settings with defaults. No default reads a data set's name or a test label."""

from collections.abc import Collection, Mapping

from tfmarkov.architectures import ARCHITECTURES, NETWORKS, Architecture, Ensemble
from tfmarkov.architectures.ensemble import MIN_LABELS, MIN_LABELS_PER_CLASS, NETWORK_ONLY_SETTINGS
from tfmarkov.config import SettingValues
from tfmarkov.data import Graph
from tfmarkov.data.schema import GraphSchema
from tfmarkov.data.statistics import GraphStatistics
from tfmarkov.errors import InputError
from tfmarkov.settings.database import check_database_settings, get_database_defaults
from tfmarkov.settings.memory import check_memory, fits_in_memory
from tfmarkov.settings.registry import SETTING_SPECS, validate_overrides
from tfmarkov.settings.settings import Settings
from tfmarkov.tasks import TASKS, Task

DEFAULT_FANOUT = 10
MAX_FULL_BATCH_EDGES = 2_000_000  # on larger graphs, sampling reaches a given score sooner
SELECTOR_SETTINGS = ("markov", "model")  # a change in these invalidates an earlier model's derived settings
NETWORK_SETTINGS = NETWORK_ONLY_SETTINGS.union(*(network.get_specs() for network in NETWORKS.values()))


def select_task(graph: Graph, overrides: Mapping[str, object]) -> type[Task]:
    """Return the task that `overrides` names, or else the default task of `graph`."""
    if not isinstance(graph, Graph):
        raise InputError(
            f"`graph` must be a tfmarkov.Graph. Use tfmarkov.load. Received: {type(graph).__name__}."
        )
    if "task" in overrides:
        return TASKS[str(overrides["task"])]
    return next(task for task in TASKS.values() if task.is_default_for(graph))


def select_architecture(overrides: Mapping[str, object]) -> type[Architecture]:
    """Return the architecture that `overrides` names, or else the default one."""
    return ARCHITECTURES[str(overrides.get("markov", next(iter(ARCHITECTURES))))]


def uses_ensemble(graph: Graph, overrides: Mapping[str, object]) -> bool:
    """Return whether a job trains the ensemble. It does unless `overrides` describe one network."""
    if "markov" in overrides:
        return select_architecture(overrides).is_ensemble
    task = select_task(graph, overrides)
    if not task.supports_ensembles or NETWORK_SETTINGS & overrides.keys():
        return False
    return Ensemble.has_enough_labels(GraphStatistics(task.convert_labels(graph)))


def add_job_architecture(graph: Graph, overrides: SettingValues) -> SettingValues:
    """Return `overrides`, with the ensemble as `markov` if the job `uses_ensemble`."""
    return overrides | {"markov": Ensemble.name} if uses_ensemble(graph, overrides) else overrides


def resolve_settings(
    graph: Graph, overrides: Mapping[str, object], explicit_names: Collection[str] | None = None
) -> Settings:
    """Return `overrides` completed with the defaults for `graph`.

    Args:
        graph: The graph to train on.
        overrides: The settings that replace defaults.
        explicit_names: The entries of `overrides` that the user gave. By default, all of them.

    Raises:
        InputError: If a setting is invalid, does not suit the graph, or needs too much memory.
    """
    overrides = validate_overrides(overrides)
    task = select_task(graph, overrides)
    architecture = select_architecture(overrides)
    if graph.relational is not None and not task.supports_ensembles:
        raise InputError(f"A database's examples have classes or numbers. Received: task={task.name!r}.")
    graph = task.convert_labels(graph)
    statistics = GraphStatistics(graph)
    defaults = {
        "task": task.name,
        "markov": architecture.name,
        **architecture.base_defaults,
        **task.get_defaults(statistics, architecture, overrides),
    }
    explicit_names = overrides.keys() if explicit_names is None else explicit_names
    if graph.relational is not None:
        defaults |= get_database_defaults(architecture)
        check_database_settings(Settings.from_dict(defaults | overrides))
    candidates = _list_memory_candidates(
        statistics, Settings.from_dict(defaults | overrides, explicit_names), overrides
    )
    settings = next((candidate for candidate in candidates if fits_in_memory(graph, candidate)), None)
    if settings is None:
        settings = candidates[-1]
        check_memory(graph, settings)
    if architecture.is_ensemble:
        _check_has_enough_labels(statistics)
    else:
        _check_has_inputs(graph, settings)
    return settings


def inherit_settings(previous: Settings, overrides: SettingValues) -> tuple[SettingValues, set[str]]:
    """Combine an earlier model's settings with `overrides`, for retraining.

    If `markov` changes, or a network is to replace an ensemble, only the task is inherited. If `model`
    changes, only `markov` and the earlier explicit settings are.

    Returns:
        The combined settings, and the names of those that the user gave, now or earlier.

    Raises:
        InputError: If `overrides` names another task.
    """
    values = previous.to_dict()
    if overrides.get("task", values["task"]) != values["task"]:
        raise InputError(f"The earlier run's task is {values['task']!r}. Keep it, or train without --from.")
    changed = [name for name in SELECTOR_SETTINGS if overrides.get(name, values[name]) != values[name]]
    leaves_ensemble = previous.architecture.is_ensemble and NETWORK_SETTINGS & overrides.keys()
    if "markov" in changed or leaves_ensemble:
        names = {"task"}
    elif changed:
        names = {"task", "markov", *previous.explicit_names}
    else:
        names = {
            name for name in values if SETTING_SPECS[name].is_inherited or name in previous.explicit_names
        }
    # Whether the full graph fits in memory depends on the new graph and the machine.
    names -= {"memory", *(name for name in ("batch_size", "fanout") if not values[name])}
    inherited = {name: value for name, value in values.items() if name in names}
    explicit_names = previous.explicit_names.intersection(inherited, previous.get_active_settings())
    return inherited | overrides, {*explicit_names, *overrides}


def _list_memory_candidates(
    statistics: GraphStatistics, full_batch: Settings, overrides: SettingValues
) -> list[Settings]:
    """Return settings in order of preference: the full graph, sampling, and sampling with node embeddings."""
    task, architecture, training = full_batch.task, full_batch.architecture, full_batch.training
    graph = statistics.graph
    refuses_sampling = 0 in (overrides.get("batch_size"), overrides.get("fanout"))
    if not architecture.supports_sampling or refuses_sampling or graph.relational is not None:
        return [full_batch]
    spec = task.get_encoder_spec(GraphSchema.from_graph(graph), architecture)
    is_cheap = (architecture.prunes_graph and spec.labeled_nodes_only) or len(
        graph.edges
    ) <= MAX_FULL_BATCH_EDGES
    prefers_full_batch = is_cheap and not task.requires_sampling(training)
    if prefers_full_batch and fits_in_memory(graph, full_batch):
        return [full_batch]
    sampling = {"fanout": DEFAULT_FANOUT, **task.get_sampling_defaults(statistics, training)}
    changes = [sampling]
    if architecture.identity == "pairs":
        changes.append(sampling | {"identity": "nodes"})
    return [full_batch.replace(**(change | overrides)) for change in changes]


def _check_has_enough_labels(statistics: GraphStatistics) -> None:
    if not Ensemble.has_enough_labels(statistics):
        raise InputError(
            f"An ensemble needs {MIN_LABELS} training and validation labels, and on average "
            f"{MIN_LABELS_PER_CLASS} per class. Received: {len(statistics.visible_nodes)}. "
            "Use `markov='equilibrium'`."
        )


def _check_has_inputs(graph: Graph, settings: Settings) -> None:
    architecture = settings.architecture
    spec = settings.task.get_encoder_spec(GraphSchema.from_graph(graph), architecture)
    if (
        graph.features is None
        and architecture.identity == "none"
        and not (spec.label_dim or architecture.degree_inputs)
    ):
        raise InputError("The graph has no features, so the model has no input. Use `identity='nodes'`.")
