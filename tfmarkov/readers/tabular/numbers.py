"""Parsing numbers with thousands separators, decimal commas, currencies and units."""

import contextlib
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tfmarkov.errors import InputError

SAMPLE_SIZE = 1000
MIN_UNIT_SHARE = 0.9  # a rarer suffix, such as the "k" of "5k", is not the unit of its column
PLAIN_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# The pattern of a number, by its decimal separator.
NUMBER_PATTERNS = {
    ".": rf"{PLAIN_NUMBER}|[-+]?(?:[1-9]\d{{0,2}}(?:[, ']\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:\.\d+)?",
    ",": r"[-+]?(?:\d+|[1-9]\d{0,2}(?:[. ']\d{3})+)(?:,\d+)?(?:[eE][-+]?\d+)?",
}
GROUPED_INTEGER = r"[1-9]\d{0,2}(?:[, \xa0]\d{3})+"
AMBIGUOUS_NUMBER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
AFFIXED_NUMBER = (
    r"^(?P<sign>[-+]?)(?P<prefix>[A-Z]{0,2}\p{Sc}|[A-Z]{3}|) ?(?P<number>[-+]?[\d.](?:[\d.,' eE+-]*\d)?\.?)"
    r"(?P<minus>-?) ?(?P<suffix>[^\d\s.,:@_+-][^\d\s,:@_-]*|)$"
)


class AmbiguousValueError(InputError):
    """A value has two interpretations, and nothing else in its file decides between them."""


def parse_numbers(text: pd.Series, decimal: str | None, location: str) -> np.ndarray:
    """Return each cell as a finite float64, or NaN.

    Args:
        text: Strings, indexed by row number.
        decimal: The file's decimal separator, which applies unless the column itself shows another.
        location: The table and column, for error messages.

    Raises:
        AmbiguousValueError: If the decimal separator is undetermined, or the column mixes currencies.
    """
    with contextlib.suppress(pa.ArrowInvalid):
        values = _cast_to_float(text)
        if decimal == ".":
            return values
        has_fractions = (values % 1 > 0).any()
        may_be_grouped = (
            has_fractions and 100 <= np.nanmax(np.abs(values)) < 1000 and _has_grouped_integers(text)
        )
        if not (decimal == "," or may_be_grouped):
            return values
    digits, units = split_units(text)
    currencies = sorted(filter(is_currency, units.dropna().unique()))
    if len(set(map(len, currencies))) < len(currencies):  # a symbol beside a code can be one currency
        raise AmbiguousValueError(f"{location} mixes {' and '.join(currencies)}. Convert to one currency.")
    decimal = _find_decimal_evidence(digits) or decimal or _guess_decimal(digits, currencies)
    if decimal is None:
        ambiguous = text[digits.str.fullmatch(AMBIGUOUS_NUMBER)]
        raise AmbiguousValueError(
            f"{location}, row {ambiguous.index[0]}: {ambiguous.iloc[0]!r} can be read in two ways. "
            "Give the decimal separator with --decimal."
        )
    valid = digits.where(digits.str.fullmatch(NUMBER_PATTERNS[decimal]))
    return _cast_to_float(valid.str.replace(f"[^0-9eE+\\-{decimal}]", "", regex=True).str.replace(",", "."))


def infer_decimal(text: pd.Series) -> str | None:
    """Return the decimal separator that a column of numbers shows, or `None` for any other column."""
    if not text.str.contains(r"\d[.,]\d").any():
        return None
    sample = text.iloc[:: max(len(text) // SAMPLE_SIZE, 1)]
    has_units = not sample.str.fullmatch(r"[-\d.,]+").all()
    digits = split_units(sample)[0] if has_units else sample
    if digits.str.fullmatch("|".join(NUMBER_PATTERNS.values())).mean() < 0.9:
        return None
    return _find_decimal_evidence(digits) or _find_decimal_evidence(
        split_units(text)[0] if has_units else text
    )


def split_units(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return each cell's signed digits and its unit, or NaN if it has no number or an uncommon unit."""
    text = text.str.normalize("NFKC").str.replace("\u2212", "-").str.replace("\u2019", "'")
    text = text.str.replace(r"^(\D{0,4})\((.*)\)(\D{0,4})$", r"-\1\2\3", regex=True)  # accounting negatives
    parts = pc.extract_regex(pa.array(text), AFFIXED_NUMBER).flatten()
    sign, prefix, number, minus, suffix = (pd.Series(part, dtype=str).set_axis(text.index) for part in parts)
    units = prefix + suffix
    suffix_shares = suffix.value_counts(normalize=True)
    common_suffixes = suffix_shares.index[suffix_shares >= MIN_UNIT_SHARE]
    valid_units = ["", "%", *filter(is_currency, units.dropna().unique()), *common_suffixes]
    return (minus + sign + number).where(units.isin(valid_units)), units.where(units.isin(valid_units))


def is_currency(unit: str) -> bool:
    """Return whether `unit` is a currency symbol or an ISO 4217 code."""
    if len(unit) == 3 and unit.isalpha() and unit.isupper():
        import babel.numbers

        return babel.numbers.is_currency(unit)
    return unit != "" and unicodedata.category(unit[-1]) == "Sc"


def _find_decimal_evidence(digits: pd.Series) -> str | None:
    """Return the separator with which more cells are valid numbers, or `None` in a tie."""
    point_count, comma_count = (digits.str.fullmatch(pattern).sum() for pattern in NUMBER_PATTERNS.values())
    if point_count == comma_count:
        return None
    return "." if point_count > comma_count else ","


def _guess_decimal(digits: pd.Series, currencies: list[str]) -> str | None:
    """Return the separator of a column in which each separator precedes exactly three digits."""
    if digits.str.contains(",").any():
        return "." if currencies or _has_grouped_integers(digits) else None
    if {"€", "EUR"} & set(currencies):
        return ","
    return None if _has_grouped_integers(digits) else "."


def _has_grouped_integers(digits: pd.Series) -> bool:
    """Return whether the cells look like 671 and 2,763: integers with a separator from 1000 on."""
    is_grouped = digits.str.fullmatch(AMBIGUOUS_NUMBER)
    has_counterexample = digits[~is_grouped].str.contains(r"\d{4}|[.,]\d").any()
    return bool(is_grouped.sum() >= 3 and digits.str.fullmatch(r"-?\d{3}").any() and not has_counterexample)


def _cast_to_float(text: pd.Series) -> np.ndarray:
    values = pa.array(text, pa.large_string()).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, np.nan)
