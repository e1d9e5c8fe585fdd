"""The rules that tell numbers, free text and identifiers from categories."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tfmarkov.readers.tabular.numbers import AmbiguousValueError
from tfmarkov.readers.tabular.spelling import TYPE_SUFFIX

MAX_UNIT_CATEGORIES = 12
MAX_INVALID_CELL_SHARE = 0.1
MIN_WORDS_PER_VALUE = 1.5
MAX_CATEGORIES = 200  # a column of phrases with more distinct values is text even if they repeat

# The name patterns match the result of `normalize_name`.
ENTITY = (
    "account|card|case|client|customer|employee|id|invoice|item|member|node|order|patient|product|record"
    "|row|serial|session|store|ticket|transaction|user"
)
IDENTIFIER_NAME = re.compile(
    r"^id |\b(ids?|u?uid|guid|key|code|zip|(zip|post|postal|bar)code|plz|fips|ssn|isbn|sku|ean|upc"
    rf"|((tele)?phone|tel|fax)( ?(number|no))?|({ENTITY})(id| ?number| no| nr))( ?\d)?$"
)
AGGREGATE_NAME = re.compile(r"\b(n|num|number of|count|total|sum|avg|mean|per|lines|(days|years) (at|in))\b ")
MEASUREMENT_NAME = re.compile(
    r"\b(age|altitude|amount|area|balance|cost|count|date|day|depth|distance|duration|elevation|fee|height"
    r"|hour|income|length|level|mileage|month|percentile|population|position|pressure|price|quantity|rank"
    r"|ranking|rating|rent|revenue|salary|sale|score|size|step|time|timestamp|total|volume|wage|week"
    r"|weight|width|year)s?\b"
)
CODE_PATTERN = r"\S*\d\S*|[\d\s()+./-]+"  # a UUID or a phone number, which has several words

MAX_EXACT_INTEGER = 2**53
MIN_VALUE_COUNT = 50  # with fewer, only the name is evidence
MIN_COUNTER_DENSITY = 0.9  # the share of the integers in its range that a row counter has
YEAR_RANGE = (1000, 2200)
POSTAL_CODE_RANGE = (10_000, 99_999)
MAX_POSTAL_CODE_SPAN = 2000
MAX_POSTAL_CODE_DENSITY = 0.5
MIN_NODES_PER_POSTAL_CODE = 5


def can_parse_sample(
    sample: pd.Series,
    parse_text: Callable[[pd.Series], np.ndarray],
    max_invalid_share: float = MAX_INVALID_CELL_SHARE,
) -> bool:
    """Return whether `parse_text`, which returns NaN or NaT for an invalid cell, fits a column's `sample`."""
    if sample.empty or sample.str.contains(r"\p{Nd}").mean() < 0.5 or sample.str.fullmatch(r"0\d+").any():
        return False
    # A few integers with a word, such as "2 beds" or "3a", are categories.
    if sample.str.fullmatch(r"\d\d? ?[a-zA-Z]+").all() and sample.nunique() <= MAX_UNIT_CATEGORIES:
        return False
    try:
        invalid_count = np.isnan(parse_text(sample)).sum()
    except AmbiguousValueError:
        return True
    # A few invalid cells are errors in a column of this kind, which the caller reports.
    return bool(invalid_count < len(sample) / 2 and invalid_count <= max(1, max_invalid_share * len(sample)))


def is_free_text(sample: pd.Series, values: pd.Series) -> bool:
    """Return whether `values`, of which `sample` is a sample, are phrases that seldom repeat."""
    if len(split_words(sample)[1]) <= MIN_WORDS_PER_VALUE * len(sample):
        return False
    return values.nunique() > min(len(values) / 2, MAX_CATEGORIES)


def split_words(text: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Return the index in `text` of each word, and the words. Each Han or kana character is a word."""
    spaced = pc.replace_substring_regex(pa.array(text), r"([\p{Han}\p{Hiragana}\p{Katakana}])", r" \1 ")
    word_lists = pc.utf8_split_whitespace(pc.replace_substring_regex(spaced, r"[^\pL\pN\pM ]+", " "))
    words = pd.Series(pc.list_flatten(word_lists), dtype=str)
    is_word = (words != "").to_numpy()
    return np.asarray(pc.list_parent_indices(word_lists))[is_word], words[is_word]


def has_identifier_name(column_name: str) -> bool:
    """Return whether a column's name is that of an identifier, such as `order_no` or `zip`."""
    name = normalize_name(column_name)
    return bool(IDENTIFIER_NAME.search(name) and not AGGREGATE_NAME.search(name))


def has_measurement_name(column_name: str) -> bool:
    """Return whether a column's name is that of a quantity, such as `price` or `num_orders`."""
    name = normalize_name(column_name)
    return bool(MEASUREMENT_NAME.search(name) or AGGREGATE_NAME.search(name))


def are_identifier_numbers(column_name: str, values: np.ndarray) -> bool:
    """Return whether finite `values` are identifiers, by the column's name or by their distribution."""
    is_named = has_identifier_name(column_name)
    if not is_named and (len(values) < MIN_VALUE_COUNT or has_measurement_name(column_name)):
        return False
    if (values != np.floor(values)).any():
        return False
    distinct = np.unique(values)
    if len(distinct) <= 2 and (np.abs(distinct) < MAX_EXACT_INTEGER).all():
        return False
    return is_named or _is_row_counter(distinct, len(values)) or _is_postal_code(distinct, len(values))


def are_identifier_strings(column_name: str, sample: pd.Series) -> bool:
    """Return whether a column has the name of an identifier, and codes as values."""
    return has_identifier_name(column_name) and bool(sample.str.fullmatch(CODE_PATTERN).mean() > 0.5)


def normalize_name(name: str) -> str:
    """Return the lowercase words of a column name, without its node type or IRI namespace."""
    local_name = re.split(r"[:/#]", TYPE_SUFFIX.sub("", name))[-1]
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", local_name).lower()))


def _is_row_counter(distinct: np.ndarray, value_count: int) -> bool:
    """Return whether sorted integers are unique and almost consecutive, and cannot be years."""
    return bool(
        len(distinct) == value_count
        and distinct[0] >= 0
        and value_count >= MIN_COUNTER_DENSITY * (distinct[-1] - distinct[0] + 1)
        and not (YEAR_RANGE[0] < distinct[0] and distinct[-1] < YEAR_RANGE[1])
    )


def _is_postal_code(distinct: np.ndarray, value_count: int) -> bool:
    """Return whether sorted integers have five digits, repeat, and are scattered in a narrow range.

    A measurement that repeats so often fills its range, or is rounded to multiples of a unit.
    """
    if distinct[0] < POSTAL_CODE_RANGE[0] or distinct[-1] > POSTAL_CODE_RANGE[1]:
        return False
    span = distinct[-1] - distinct[0]
    return bool(
        span <= MAX_POSTAL_CODE_SPAN
        and len(distinct) <= min(value_count / MIN_NODES_PER_POSTAL_CODE, MAX_POSTAL_CODE_DENSITY * span)
        and np.gcd.reduce(np.diff(distinct).astype(np.int64)) == 1
        and np.isin(distinct % 10, (0, 5, 9)).mean() < 0.75
    )
