"""Times and durations as users write them."""

import re

import numpy as np

from tfmarkov.errors import InputError

SECONDS_BY_UNIT = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 7 * 86400}
UNIT_BY_ALIAS = {"s": "second", "sec": "second", "min": "minute", "h": "hour", "d": "day", "w": "week"}
MAX_DURATION_SECONDS = 100 * 365 * 86400


def parse_duration(text: object, name: str) -> np.timedelta64:
    """Return a positive duration such as "30d" or "12 hours". `name` is its name in the error message."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([a-z]+?)s?", str(text).strip().lower())
    unit_seconds = match and SECONDS_BY_UNIT.get(UNIT_BY_ALIAS.get(match[2], match[2]))
    if not (match and unit_seconds and 1 <= float(match[1]) * unit_seconds <= MAX_DURATION_SECONDS):
        raise InputError(
            f"`{name}` must be a duration from a second to 100 years, with one of the units s, min, h, d "
            f"and w, such as '30d'. Received: {name}={text!r}."
        )
    return np.timedelta64(round(float(match[1]) * unit_seconds), "s")


def format_duration(duration: np.timedelta64) -> str:
    """Return `duration` in the largest unit up to days that it reaches, such as "30 days"."""
    seconds = duration / np.timedelta64(1, "s")
    unit = next((unit for unit in ("day", "hour", "minute") if seconds >= SECONDS_BY_UNIT[unit]), "second")
    count = seconds / SECONDS_BY_UNIT[unit]
    return f"{count:.6g} {unit}{'' if count == 1 else 's'}"


def format_times(times: np.ndarray) -> np.ndarray:
    """Return each time in ISO 8601, without the trailing fields that are zero: midnight gives a date."""
    return np.datetime_as_string(times, unit="auto")


def format_time(time: np.datetime64) -> str:
    """Return `format_times` of one time."""
    return str(format_times(np.asarray(time)))
