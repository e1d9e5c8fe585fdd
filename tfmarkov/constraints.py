"""Constraints on parameter values. Settings and layer arguments are validated with the same objects."""

import json
import math
import numbers
from dataclasses import dataclass
from typing import ClassVar

from tfmarkov.errors import InputError

type Scalar = bool | int | float | str


@dataclass(frozen=True)
class Interval[Number: (int, float)]:
    """Finite numbers of type `dtype` from `low` to `high`. `high` is excluded if `exclusive_high`."""

    dtype: type[Number]
    low: float
    high: float = math.inf
    exclusive_high: bool = False

    def validate_value(self, name: str, value: object) -> Number:
        """Return `value` as `dtype`, or raise an `InputError` that names the parameter `name`."""
        is_integer = self.dtype is int
        if isinstance(value, bool) or not isinstance(value, numbers.Integral if is_integer else numbers.Real):
            expected = "an integer" if is_integer else "a number"
            raise InputError(f"`{name}` must be {expected}. Received: {name}={value!r}.")
        number = float(value)  # type: ignore[arg-type]
        is_below_high = number < self.high if self.exclusive_high else number <= self.high
        if not (math.isfinite(number) and self.low <= number and is_below_high):
            expected = f"at least {self.low}"
            if self.high != math.inf:
                expected += f" and {'below' if self.exclusive_high else 'at most'} {self.high}"
            raise InputError(f"`{name}` must be {expected}. Received: {name}={value!r}.")
        return self.dtype(value)  # type: ignore[arg-type, call-overload]


@dataclass(frozen=True)
class Choice:
    """One of the strings in `values`, in any letter case."""

    values: tuple[str, ...]
    dtype: ClassVar[type[str]] = str

    def validate_value(self, name: str, value: object) -> str:
        """Return `value` in lower case, or raise an `InputError` that names the parameter `name`."""
        normalized = value.strip().lower() if isinstance(value, str) else None
        if normalized is None or normalized not in self.values:
            expected = ", ".join(self.values)
            raise InputError(f"`{name}` must be one of {expected}. Received: {name}={value!r}.")
        return normalized


@dataclass(frozen=True)
class Boolean:
    """`True` or `False`."""

    dtype: ClassVar[type[bool]] = bool

    def validate_value(self, name: str, value: object) -> bool:
        """Return `value`, or raise an `InputError` that names the parameter `name`."""
        if not isinstance(value, bool):
            raise InputError(f"`{name}` must be true or false. Received: {name}={value!r}.")
        return value


@dataclass(frozen=True)
class TableList:
    """A list of tables, or its JSON text."""

    dtype: ClassVar[type[str]] = str

    def validate_value(self, name: str, value: object) -> str:
        """Return `value` as JSON text, or raise an `InputError` that names the parameter `name`."""
        try:
            tables = json.loads(value if isinstance(value, str) else json.dumps(value))
        except ValueError, TypeError:
            tables = None
        if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
            raise InputError(f"`{name}` must be a list of tables of settings. Received: {name}={value!r}.")
        return json.dumps(tables)


type Constraint = Interval[int] | Interval[float] | Choice | Boolean | TableList

BOOLEAN = Boolean()
TABLE_LIST = TableList()
POSITIVE_INTEGER = Interval(int, 1)
NON_NEGATIVE_INTEGER = Interval(int, 0)
NON_NEGATIVE_NUMBER = Interval(float, 0)
UNIT_INTERVAL = Interval(float, 0, 1)
RATE = Interval(float, 0, 1, exclusive_high=True)
DEPTH = Interval(int, 0, 10_000)
TOLERANCE = Interval(float, 1e-15, 1)
MAX_ITERATIONS = Interval(int, 1, 10_000_000)
ACTIVATION = Choice(("none", "relu", "positive_relu", "tanh"))
TRANSITION = Choice(("stochastic", "signed", "identity"))
