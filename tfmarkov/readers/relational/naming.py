"""The naming conventions that connect a column to a table."""

import enum
import functools
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

KEY_WORDS = frozenset({"id", "key", "uuid", "guid", "uid", "pk", "fk", "sk", "ref"})
CODE_WORDS = frozenset({"code", "cd", "no", "nr", "num", "nbr", "number"})
TABLE_AFFIXES = frozenset(
    "all app csv data dataset db dbo df dim dimension export fact fct info list lookup main master public "  # noqa: SIM905
    "raw src stg t table tb tbl".split()
)
IRREGULAR_PLURALS = {"people": "person", "children": "child", "men": "man", "women": "woman"}
JOINED_KEY_SUFFIX = re.compile(r"(.{3,}?)(uuid|id|key|code|no)")
NOT_A_KEY = re.compile(r"\w*(paid|valid|grid|bid|fluid|liquid|solid|rapid|acid|void|hybrid|lipid|oid|mid)")
MIN_ABBREVIATION_LENGTH = 3
MIN_COMMON_PREFIX_LENGTH = 6


class NameMatch(enum.IntEnum):
    """How closely a column is named after a table."""

    NONE = 0
    PARTIAL = 1  # `billing_address_id` and `addresses`, or `cust_id` and `customers`
    EXACT = 2


class ParsedName(NamedTuple):
    """The lowercase words of a column name.

    Attributes:
        stem: The words other than a prefix that all columns of the table share, and the key word.
        key_word: The word, such as "id" or "code", that marks the column as a key, or "".
    """

    stem: tuple[str, ...]
    key_word: str

    @property
    def is_key(self) -> bool:
        """Whether the name is that of a key, rather than that of a code or a number."""
        return self.key_word in KEY_WORDS


@functools.lru_cache(maxsize=2**16)
def split_name(name: str) -> tuple[str, ...]:
    """Return the lowercase words and numbers of a name in snake case, in camel case, or with spaces."""
    name = unicodedata.normalize("NFKC", name)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return tuple(re.findall(r"[^\W\d_]+|\d+", spaced.casefold()))


def parse_column_names(names: Sequence[str]) -> dict[str, ParsedName]:
    """Parse the names of a table's columns. A short prefix of all of them, as in TPC-H, is ignored."""
    words = [split_name(name) for name in names]
    has_prefix = (
        len(names) > 1
        and all(len(item) > 1 and not item[1].isdigit() for item in words)
        and len({item[0] for item in words}) == 1
        and len(words[0][0]) <= MIN_ABBREVIATION_LENGTH
        and words[0][0] not in KEY_WORDS
    )
    return {name: _parse_words(item[has_prefix:]) for name, item in zip(names, words, strict=True)}


@functools.lru_cache(maxsize=2**16)
def to_singular(word: str) -> str:
    """Return a form that the singular and the English plural of `word` share."""
    word = IRREGULAR_PLURALS.get(word, word)
    word = re.sub(r"(?<=..)(?:(?<!s)s|e|es)$", "", word)
    return re.sub(r"(?<=..)(?:y|(?<!s)s)$", lambda match: "i" if match[0] == "y" else "", word)


def is_plural(word: str) -> bool:
    """Return whether `word` ends like an English plural."""
    return word.endswith("s") and not word.endswith(("ss", "us", "is"))


@functools.lru_cache(maxsize=2**12)
def get_table_words(table_name: str) -> tuple[str, ...]:
    """Return the singular words of a table's name, without its schema, numbers and affixes such as `dim`."""
    words = split_name(table_name.rpartition(".")[2])
    nouns = [word for word in words if word not in TABLE_AFFIXES and not word.isdigit()]
    return tuple(map(to_singular, nouns or words))


def match_table_name(stem: Sequence[str], table_name: str) -> NameMatch:
    """Return how closely the `stem` of a column name refers to the table `table_name`."""
    words = tuple(to_singular(word) for word in stem if not word.isdigit())
    table_words = get_table_words(table_name)
    if not words or not table_words:
        return NameMatch.NONE
    joined = "".join(words)
    joined_table = "".join(table_words)
    if joined == joined_table or to_singular("".join(stem)) == joined_table:
        return NameMatch.EXACT if len(words) == len(stem) else NameMatch.PARTIAL
    is_partial = (
        words[-len(table_words) :] == table_words
        or (words[: len(table_words)] == table_words and stem[-1] in ("from", "to", "a", "b", "in", "out"))
        or table_words[-len(words) :] == words
        or (len(table_words) == 1 and is_abbreviation(words[-1], joined_table))
    )
    return NameMatch.PARTIAL if is_partial else NameMatch.NONE


def is_abbreviation(word: str, full_word: str) -> bool:
    """Return whether `word` starts `full_word`, as "cust" does "customer", or omits its vowels."""
    if len(word) < MIN_ABBREVIATION_LENGTH or len(word) >= len(full_word):
        return False
    if full_word.startswith(word) or word[:MIN_COMMON_PREFIX_LENGTH] == full_word[:MIN_COMMON_PREFIX_LENGTH]:
        return True
    letters = iter(full_word)
    is_subsequence = word[0] == full_word[0] and all(letter in letters for letter in word)
    return is_subsequence and not re.search("[aiou]", word[1:])


def _parse_words(words: tuple[str, ...]) -> ParsedName:
    key_words = KEY_WORDS | CODE_WORDS
    if len(words) > 1 and words[-1].isdigit() and words[-2] in key_words:
        return ParsedName((*words[:-2], words[-1]), words[-2])
    if words and words[-1] in key_words:
        return ParsedName(tuple(word for word in words[:-1] if word not in ("fk", "pk")), words[-1])
    if words and (words[0] in KEY_WORDS or words[0] == "code"):
        return ParsedName(tuple(word for word in words[1:] if word != "id"), words[0])
    if words and (match := JOINED_KEY_SUFFIX.fullmatch(words[-1])) and not NOT_A_KEY.fullmatch(words[-1]):
        return ParsedName((*words[:-1], match[1]), match[2])
    return ParsedName(words, "")
