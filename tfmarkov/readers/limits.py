"""Limits on the size of the input."""

from tfmarkov.errors import InputError

LIMITS = {
    "bytes": 2**34,
    "rows": 100_000_000,
    "columns": 20_000,
    "tables": 500,
    "classes": 10_000,
    "characters in a cell": 2**24,
    "levels of nesting": 200,
}


def check_limit(count: int, unit: str, source_name: object) -> None:
    """Raise `InputError` if `count` exceeds `LIMITS[unit]`."""
    if count > LIMITS[unit]:
        raise InputError(f"{source_name} exceeds the limit of {LIMITS[unit]:,} {unit}.")
