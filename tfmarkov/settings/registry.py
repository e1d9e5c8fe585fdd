"""The flat table of all settings, generated from the registered tasks and architectures."""

from collections.abc import Mapping
from pathlib import Path

from tfmarkov.architectures import ARCHITECTURES
from tfmarkov.config import Config, SettingSpec, SettingValues, TrainingConfig
from tfmarkov.constraints import Choice, Scalar
from tfmarkov.errors import InputError, suggest_name
from tfmarkov.files import read_toml
from tfmarkov.tasks import TASKS


def _collect_specs() -> dict[str, SettingSpec]:
    """Return each setting's first declaration. The choices of several declarations are united."""
    specs = {
        "task": SettingSpec(Choice(tuple(TASKS)), "what to predict: classes, numbers, or missing links"),
        "markov": SettingSpec(Choice(tuple(ARCHITECTURES)), "the architecture"),
    }
    configs: list[type[Config]] = [*ARCHITECTURES.values(), *TASKS.values(), TrainingConfig]
    for config in configs:
        for name, spec in config.get_specs().items():
            first = specs.setdefault(name, spec)
            if isinstance(first.constraint, Choice) and isinstance(spec.constraint, Choice):
                values = tuple(dict.fromkeys(first.constraint.values + spec.constraint.values))
                specs[name] = first._replace(constraint=Choice(values))
    return specs


SETTING_SPECS = _collect_specs()


def get_setting_spec(name: str) -> SettingSpec:
    """Return the declaration of the setting `name`, or raise `InputError` if there is none."""
    if name not in SETTING_SPECS:
        raise InputError(f"Unknown setting {name!r}. {suggest_name(name, SETTING_SPECS)}")
    return SETTING_SPECS[name]


def validate_setting(name: str, value: object) -> Scalar:
    """Return `value` in the type of the setting `name`, or raise `InputError`."""
    return get_setting_spec(name).constraint.validate_value(name, value)


def validate_overrides(overrides: Mapping[str, object]) -> SettingValues:
    """Return the user's settings, validated. An entry whose value is `None` is dropped."""
    return {
        name: validate_setting(name, value)
        for name, value in overrides.items()
        if value is not None or name not in SETTING_SPECS
    }


def read_config(path: str | Path) -> SettingValues:
    """Return the validated settings in the TOML file at `path`."""
    table = read_toml(path)
    try:
        return validate_overrides(table)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
