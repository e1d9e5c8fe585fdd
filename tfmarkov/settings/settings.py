"""The complete settings of one model."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

from tfmarkov.architectures import ARCHITECTURES, Architecture
from tfmarkov.config import SettingValues, TrainingConfig
from tfmarkov.errors import InputError, TfmarkovWarning
from tfmarkov.tasks import TASKS, Task


@dataclass(frozen=True)
class Settings:
    """The configs of a task, an architecture and training.

    Args:
        task: The task's config.
        architecture: The architecture's config.
        training: The training config.
        explicit_names: The names of the settings that the user gave. All others are derived.

    Raises:
        InputError: If the configs cannot be combined.
    """

    task: Task
    architecture: Architecture
    training: TrainingConfig
    explicit_names: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if self.training.fanout and not self.architecture.supports_sampling:
            raise InputError(
                f"`markov={self.architecture.name!r}` averages over the full graph, so `fanout` must be 0. "
                f"Received: fanout={self.training.fanout}."
            )
        if self.architecture.is_ensemble and not self.task.supports_ensembles:
            raise InputError(
                f"`markov={self.architecture.name!r}` predicts the labels of nodes. "
                f"Received: task={self.task.name!r}."
            )
        self.task.validate_combination(self.architecture, self.training)

    @classmethod
    def from_dict(cls, values: Mapping[str, object], explicit_names: Collection[str] = ()) -> Self:
        """Return the settings in the flat mapping `values`, which includes `task` and `markov`."""
        return cls(
            TASKS[str(values["task"])].from_dict(values),
            ARCHITECTURES[str(values["markov"])].from_dict(values),
            TrainingConfig.from_dict(values),
            frozenset(explicit_names),
        )

    def to_dict(self) -> SettingValues:
        """Return the settings as a flat mapping that TOML and JSON can hold."""
        return {
            "task": self.task.name,
            "markov": self.architecture.name,
            **self.architecture.to_dict(),
            **self.task.to_dict(),
            **self.training.to_dict(),
        }

    def get_active_settings(self) -> SettingValues:
        """Return the entries of `to_dict` that have an effect."""
        inactive = self.task.get_inactive_settings() | self.architecture.get_inactive_settings()
        inactive |= self.architecture.delegated_settings - self.explicit_names
        return {name: value for name, value in self.to_dict().items() if name not in inactive}

    def get_ignored_names(self) -> list[str]:
        """Return the names of the settings that the user gave and that have no effect."""
        return sorted(self.explicit_names - self.get_active_settings().keys())

    def warn_about_ignored(self) -> None:
        """Issue a `TfmarkovWarning` that lists `get_ignored_names`, if there are any."""
        if names := self.get_ignored_names():
            warnings.warn(
                f"With task={self.task.name!r}, markov={self.architecture.name!r} and the other settings, "
                f"these have no effect and are ignored: {', '.join(names)}.",
                TfmarkovWarning,
                stacklevel=3,
            )

    def replace(self, **changes: object) -> Self:
        """Return a copy with `changes` applied to the flat settings."""
        return self.from_dict(self.to_dict() | changes, self.explicit_names)

    def get_trace_key(self) -> tuple[object, ...]:
        """Return a key that is equal for settings that can share one traced model."""
        return self.task.get_trace_key(), self.architecture.get_trace_key(), self.training.get_trace_key()
