"""The base class of configs. Flags, keywords and TOML keys are generated from their fields."""

import dataclasses
import enum
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from tfmarkov.constraints import (
    NON_NEGATIVE_INTEGER,
    NON_NEGATIVE_NUMBER,
    POSITIVE_INTEGER,
    Constraint,
    Interval,
    Scalar,
)

# Settings by name. The values are untyped because their types depend on the name.
type SettingValues = dict[str, Any]


class Tracing(enum.Enum):
    """How a setting enters the traced TensorFlow graph."""

    CONSTANT = enum.auto()  # each value needs its own trace
    VARIABLE = enum.auto()  # all values share one trace
    SWITCH = enum.auto()  # zero removes the ops; all other values share one trace


class SettingSpec(NamedTuple):
    """The declaration of one setting."""

    constraint: Constraint
    help: str
    tracing: Tracing = Tracing.CONSTANT
    is_inherited: bool = True  # whether retraining keeps the earlier model's derived value


def define_setting(
    default: Scalar | None,
    constraint: Constraint,
    help: str,
    tracing: Tracing = Tracing.CONSTANT,
    is_inherited: bool = True,
) -> Any:
    """Return a dataclass field that declares a setting. The return type is that of `dataclasses.field`."""
    return dataclasses.field(
        default=default, metadata={"spec": SettingSpec(constraint, help, tracing, is_inherited)}
    )


@dataclass(frozen=True, kw_only=True)
class Config:
    """An immutable group of settings, each declared with `define_setting` and validated on construction."""

    def __post_init__(self) -> None:
        specs = self.get_specs()
        for name, value in self.to_dict().items():
            object.__setattr__(self, name, specs[name].constraint.validate_value(name, value))

    @classmethod
    def get_specs(cls) -> dict[str, SettingSpec]:
        """Return the declaration of each setting."""
        return {field.name: field.metadata["spec"] for field in dataclasses.fields(cls)}

    @classmethod
    def from_dict(cls, values: Mapping[str, object]) -> Self:
        """Return the config with those entries of `values` that it declares."""
        return cls(**{name: values[name] for name in cls.get_specs() if name in values})

    def to_dict(self) -> SettingValues:
        """Return the settings that are not `None`."""
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return {name: value for name, value in values.items() if value is not None}

    def get_inactive_settings(self) -> set[str]:
        """Return the names of the settings that have no effect, given the values of the others."""
        return set()

    def get_trace_key(self) -> tuple[object, ...]:
        """Return a key that is equal for configs that can share one traced model."""
        key: list[object] = [type(self)]
        for name, spec in self.get_specs().items():
            if spec.tracing is Tracing.CONSTANT:
                key.append(getattr(self, name))
            elif spec.tracing is Tracing.SWITCH:
                key.append(bool(getattr(self, name)))
        return tuple(key)


@dataclass(frozen=True, kw_only=True)
class TrainingConfig(Config):
    """The settings of optimization and of a job, which apply to every task and architecture."""

    learning_rate: float = define_setting(
        0.01, Interval(float, 1e-12), "Adam's learning rate", Tracing.VARIABLE
    )
    batch_size: int = define_setting(
        0, NON_NEGATIVE_INTEGER, "training examples per step; 0 for all", Tracing.VARIABLE
    )
    fanout: int = define_setting(
        0,
        NON_NEGATIVE_INTEGER,
        "maximum neighbors sampled per node and relation; 0 trains on the full graph",
        Tracing.SWITCH,
    )
    epochs: int = define_setting(200, POSITIVE_INTEGER, "maximum number of epochs", Tracing.VARIABLE)
    patience: int = define_setting(
        100,
        NON_NEGATIVE_INTEGER,
        "epochs without validation improvement before early stopping; 0 keeps the last epoch",
        Tracing.VARIABLE,
    )
    seed: int = define_setting(
        0, Interval(int, 0, 2**31 - 10_000), "random seed of the first run", Tracing.VARIABLE
    )
    runs: int = define_setting(
        1, Interval(int, 1, 10_000), "number of runs, each with the next seed and split", Tracing.VARIABLE
    )
    time_limit: float = define_setting(
        0.0,
        NON_NEGATIVE_NUMBER,
        "seconds for the whole job, apart from start-up and export; 0 for no limit",
        Tracing.VARIABLE,
    )
    memory: float = define_setting(
        0.0,
        NON_NEGATIVE_NUMBER,
        "memory limit in gigabytes; 0 for all available memory",
        Tracing.VARIABLE,
        is_inherited=False,
    )
    checkpoint_seconds: float = define_setting(
        60.0, NON_NEGATIVE_NUMBER, "minimum interval between checkpoints", Tracing.VARIABLE
    )


# These do not affect the weights after a given epoch of a single fit.
JOB_SETTINGS = ("runs", "time_limit", "memory", "checkpoint_seconds")


@dataclass(frozen=True)
class Dimension:
    """The range over which a search varies the setting `name`: `values`, or else `low` to `high`."""

    name: str
    values: tuple[Scalar, ...] = ()
    low: float = 0
    high: float = 0
    log: bool = False
    condition: tuple[str, str] | None = None  # another setting and the value that activates this dimension
