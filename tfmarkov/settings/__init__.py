"""The settings of a job: those that the user gives, and the defaults that are derived from the graph."""

from tfmarkov.settings.registry import SETTING_SPECS, read_config, validate_overrides
from tfmarkov.settings.resolution import (
    add_job_architecture,
    inherit_settings,
    resolve_settings,
    select_task,
    uses_ensemble,
)
from tfmarkov.settings.settings import Settings

__all__ = [
    "SETTING_SPECS",
    "Settings",
    "add_job_architecture",
    "inherit_settings",
    "read_config",
    "resolve_settings",
    "select_task",
    "uses_ensemble",
    "validate_overrides",
]
