"""Names that are written in several ways."""

import re
import unicodedata
from collections.abc import Sequence

import pandas as pd

# The type that Neo4j and Gremlin append to a column name, as in `weight:float`.
TYPE_SUFFIX = re.compile(r"(?i)(?<=.):(int|long|short|float|double|string|bool(ean)?|date(time)?)$")


ID_SUFFIX = re.compile(r"(?:[a-z]I|[_ ][iI])[dD]$")


def to_column_key(name: str) -> str:
    """Return a column name without letter case, spaces, punctuation or type suffix."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", TYPE_SUFFIX.sub("", name)).casefold())


def merge_spellings(names: pd.Series, preferred_names: Sequence[str], notes: list[str]) -> pd.Series:
    """Unify class or relation names that differ only in letter case, character width or a final period.

    Each group takes its spelling in `preferred_names`, or else its most frequent one. IRIs are unchanged.
    """
    counts = names.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    spellings = pd.Series([*preferred_names, *counts.index], dtype=str).drop_duplicates()
    spellings = spellings[~spellings.str.contains("://", regex=False)]
    keys = spellings.str.normalize("NFKC").str.casefold().str.rstrip(".")
    merged = spellings.groupby(keys).transform("first")
    is_changed = (merged != spellings) & ~spellings.isin(preferred_names)
    if not is_changed.any():
        return names
    replacements = dict(zip(spellings[is_changed], merged[is_changed], strict=True))
    examples = ", ".join(f"{old!r} as {new!r}" for old, new in list(replacements.items())[:5])
    notes.append(f"Read {examples}.")
    return names.map(replacements).fillna(names)
