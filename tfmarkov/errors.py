"""Exceptions and warnings whose messages are written for users."""

import difflib
from collections.abc import Iterable

MAX_LISTED_NAMES = 40


class InputError(ValueError):
    """Invalid data or arguments. The message names the cause and the remedy; the CLI exits with status 2."""


class DivergedError(ArithmeticError):
    """A numerical failure, such as a training loss that is not finite."""


class NotConvergedError(DivergedError):
    """The equilibrium solver did not reach its tolerance in a solve whose result would be reported."""


class TfmarkovWarning(UserWarning):
    """A condition that does not stop the job, such as a setting that has no effect."""


def suggest_name(name: str, known_names: Iterable[str]) -> str:
    """Return a sentence that gives the entry of `known_names` closest to `name`, or else lists them."""
    names = list(known_names)
    if matches := difflib.get_close_matches(name, names, n=1):
        return f"Did you mean {matches[0]!r}?"
    return f"Choose from: {', '.join(names[:MAX_LISTED_NAMES])}."
