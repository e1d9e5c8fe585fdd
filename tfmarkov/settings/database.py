"""The defaults and limits of networks whose examples come from a database."""

from tfmarkov.architectures import Architecture
from tfmarkov.config import SettingValues
from tfmarkov.errors import InputError
from tfmarkov.settings.settings import Settings

NETWORK_DEFAULTS: SettingValues = {
    "model": "rgcn",
    "identity": "none",
    "degree_inputs": False,
    "label_inputs": 0.0,
    "consistency": 0.0,
    "node_dropout": 0.0,
    "width": 32,
    "dropout": 0.2,
    "input_dropout": 0.2,
    "l2": 1e-3,
    "learning_rate": 0.003,
    "fanout": 4,
    "batch_size": 128,
    "epochs": 30,
    "patience": 4,
}
# A solve stops when its whole batch has converged, so an example depends on the others up to `tolerance`.
EQUILIBRIUM_DEFAULTS: SettingValues = {"transition": "signed", "beta": 0.5, "tolerance": 1e-5}


def get_database_defaults(architecture: type[Architecture]) -> SettingValues:
    """Return the defaults that replace those for a graph.

    Raises:
        InputError: If `architecture` cannot keep the examples' subgraphs apart.
    """
    if architecture.is_ensemble:
        return {}
    if not architecture.supports_sampling:
        raise InputError(
            f"`markov={architecture.name!r}` averages over all nodes, so it would mix examples of different "
            "times. With a database, use 'equilibrium' or 'none'."
        )
    return NETWORK_DEFAULTS | {
        name: value for name, value in EQUILIBRIUM_DEFAULTS.items() if name in architecture.get_specs()
    }


def check_database_settings(settings: Settings) -> None:
    """Raise `InputError` if a setting could carry information from one example to an earlier one."""
    if settings.architecture.is_ensemble:
        return
    values = settings.to_dict()
    for name in ("identity", "label_inputs"):
        if values[name] != NETWORK_DEFAULTS[name]:
            raise InputError(
                f"With a database, `{name}` must be {NETWORK_DEFAULTS[name]!r}: it would carry later "
                f"examples' labels to earlier ones. Received: {name}={values[name]!r}."
            )
    if values["feature_scaling"] == "columns":
        raise InputError(
            "With a database, `feature_scaling='columns'` would be fitted to later examples too."
        )
    if not values["fanout"]:
        raise InputError("With a database, `fanout` must be positive: it limits each example's subgraph.")
