"""Choosing the column of a table that says when each row came to exist."""

import enum
import re

import numpy as np

from tfmarkov.readers.relational.cells import is_string_column
from tfmarkov.readers.relational.date_columns import is_date_column, is_year_column, read_dates
from tfmarkov.readers.relational.naming import get_table_words, split_name, to_singular
from tfmarkov.readers.relational.schema import RawTable

# The patterns match a column's words other than `DATE_WORD`, joined by spaces.
DATE_WORD = re.compile(
    r"(date|datum|time|timestamp|datetime|stamp|day|dt|ts|at|on|of|utc|gmt|key|sk|id|ms|t)$"
)
JOINED_DATE_WORD = re.compile(r"(?<=...)(datetime|timestamp|date|time)$")
CREATION = re.compile(r"|(row |record )?(creat|insert|record|logg|event|occur|happen|observ)\w*|added")
ORIGIN = re.compile(
    r"\b(creat|sign ?(ed )?up|regist|join|open|issu|plac|hire|post|purchas|order|transact|trans\b|txn|submit"
    r"|publish|enrol|book|start|begin|since|from|effective|sent|first|launch|releas|found|admi|pickup|debut)"
)
# Dates that precede the row, lie in its future, or are overwritten later.
ATTRIBUTE = re.compile(
    r"\b(birth|born|dob\b|bday|due|deadline|end(s|ed|ing)?\b|until|till|to$|thru|expir|exp\b|matur|updat|upd\b"
    r"|modif|chang|edit|last|latest|next|estimat|expect|planned|schedul|requir|promis|commit\b|target|renew"
    r"|clos|cancel|churn|delet|terminat|death|died|dod\b|retire|resign|final|deactivat|unsubscr|discontinu"
    r"|limit|refund|return|resolv|export|extract|load|sync|etl|ingest)"
    r"|birth|geburt|naissance|nacimiento|nascimento"
)
YEAR_NAME = re.compile(r"(fiscal |calendar |season )?(year|yr|season)( id)?")
MIN_UNNAMED_FILL_SHARE = 0.9
MIN_READABLE_SHARE = 0.2
MIN_SHARED_PREFIX_LENGTH = 3


class TimeRank(enum.IntEnum):
    """How clearly a column's name says that it is the row time."""

    ATTRIBUTE = 0
    OTHER = 1
    ORIGIN = 2
    CREATION = 3


def choose_time_column(table: RawTable) -> str | None:
    """Return the date column with the best name. Of several, the latest, which cannot reveal a row early."""
    ranks = {}
    for column in _list_free_columns(table):
        rank = _rank_name(table, column)
        if rank == TimeRank.OTHER and table.frame[column].count() < MIN_UNNAMED_FILL_SHARE * len(table.frame):
            continue
        if rank and (
            is_date_column(table, column) or (rank > TimeRank.OTHER and _has_some_dates(table, column))
        ):
            ranks[column] = rank
    if len(ranks) < 2:
        return next(iter(ranks), None)

    def rank_column(column: str) -> tuple[bool, bool, TimeRank, float]:
        times = read_dates(table, column, [])[0]
        times = times[~np.isnat(times)].view(np.int64)
        if not len(times):
            return False, False, ranks[column], 0
        is_filled = len(times) >= len(table.frame) / 2
        return is_filled, times.min() < times.max(), ranks[column], times.mean()  # a constant is a load time

    return max(ranks, key=rank_column)


def find_year_column(table: RawTable) -> str | None:
    """Return the column that gives the year of each row, if there is one."""
    for column in _list_free_columns(table):
        if YEAR_NAME.fullmatch(" ".join(split_name(column))) and is_year_column(table, column):
            return column
    return None


def _list_free_columns(table: RawTable) -> list[str]:
    """Return the columns that the spec does not list as attributes of a kind other than date."""
    kinds = table.spec.columns or {}
    return [name for name in table.column_names if kinds.get(name, "date") == "date"]


def _rank_name(table: RawTable, column: str) -> TimeRank:
    name = table.parsed_names[column]
    words = [JOINED_DATE_WORD.sub("", word) for word in name.stem if not DATE_WORD.match(word)]
    table_words = get_table_words(table.name)
    if len(words) == 1 and table_words and _share_root(words[0], table_words[-1]):
        return TimeRank.CREATION  # such as `returns.returned_at`
    if to_singular("".join(words)) == "".join(table_words):
        return TimeRank.CREATION
    text = " ".join(word for word in words if to_singular(word) not in table_words[-1:])
    if ATTRIBUTE.search(text):
        return TimeRank.ATTRIBUTE
    if CREATION.fullmatch(text):
        return TimeRank.CREATION
    return TimeRank.ORIGIN if ORIGIN.search(text) else TimeRank.OTHER


def _share_root(word: str, table_word: str) -> bool:
    """Return whether `word`, such as "shipped" or "order", is a form of the noun that names its table."""
    root = re.sub(r"(?:(?<=(\w))\1)?ed$", "", word.replace("paid", "pay"))
    return (
        len(root) >= MIN_SHARED_PREFIX_LENGTH
        and re.fullmatch(
            r"l?(ment|ation|ion|al|ing|i|ur)?", table_word.removeprefix(to_singular(root)).removeprefix(root)
        )
        is not None
    )


def _has_some_dates(table: RawTable, column: str) -> bool:
    """Return whether a column has enough dates for its other values to be reported as errors."""
    sample = table.get_sample(column)
    if not is_string_column(sample) or sample.empty:
        return False
    return bool(sample.str.match(r"\d{4}-\d\d-\d\d|\d\d?[-/.]\d\d?[-/.]\d{4}\b").mean() >= MIN_READABLE_SHARE)
