"""Deciding whether the two endpoint columns of an edge table number different types of node."""

import re

import pandas as pd

from tfmarkov.errors import InputError
from tfmarkov.readers.tabular.edge_columns import ROLE_KEYS
from tfmarkov.readers.tabular.spelling import ID_SUFFIX, to_column_key

NEO4J_ID_SPACE = re.compile(r".*:(?:START_|END_)?ID\((.+)\)")
# Words that name a node's role in a relation, or say nothing about its type.
ROLE_WORD = re.compile(
    r"(\w|node|vertex|source|src|target|dst|dest|destination|origin|from|to|start|end|left|right|first|second"
    r"|other|parent|child|manager|boss|supervisor|mentor|friend|follow\w*|neighbou?r|peer|partner|spouse"
    r"|contact|sender|receiver|recipient|caller|callee|payer|payee|citing|cited|reference|winner|loser|home"
    r"|away|next|prev|previous|related|similar|linked|link|referr\w+|reply|trust\w+)s?"
)
MAX_RANGE_RATIO = 1.25
MIN_EXPECTED_SELF_LOOPS = 5


def infer_endpoint_types(source: pd.Series, target: pd.Series, table_name: str) -> tuple[str, str] | None:
    """Return the node types of two columns of ids if they must be kept apart, and otherwise `None`.

    They must if their names declare different Neo4j id spaces, or if the names denote different entities
    and the integer ids overlap, as for `cookId` and `dishId`. Each series is named after its column.

    Raises:
        InputError: If the ids could be of one type or of two.
    """
    source_space, target_space = get_id_space(source.name), get_id_space(target.name)
    if source_space and target_space:
        return (source_space, target_space) if source_space != target_space else None
    source_words, target_words = split_entity_words(source.name), split_entity_words(target.name)
    if not source_words or not target_words or set(source_words) & set(target_words):
        return None
    if any(map(ROLE_WORD.fullmatch, source_words + target_words)):
        return None
    if to_column_key(source.name) in ROLE_KEYS["source"] or to_column_key(target.name) in ROLE_KEYS["target"]:
        return None
    source_counts, target_counts = source.value_counts(), target.value_counts()
    if not all(counts.index.str.fullmatch(r"\d{1,18}").all() for counts in (source_counts, target_counts)):
        return None
    # Independently numbered ids are equal in some rows by chance. One type of node rarely has self-loops.
    expected_self_loops = (source_counts * target_counts).sum() / len(source)
    has_self_loops = (source == target).any()
    smaller_max, larger_max = sorted(
        counts.index.astype(int).max() for counts in (source_counts, target_counts)
    )
    has_different_ranges = larger_max > MAX_RANGE_RATIO * smaller_max
    has_id_names = bool(ID_SUFFIX.search(source.name) and ID_SUFFIX.search(target.name))
    lacks_self_loops = not has_self_loops and expected_self_loops >= MIN_EXPECTED_SELF_LOOPS
    if not expected_self_loops or (lacks_self_loops and not has_id_names):
        return None
    if has_different_ranges or (has_id_names and has_self_loops):
        return "_".join(source_words), "_".join(target_words)
    if not has_id_names and not has_self_loops:
        return None
    raise InputError(
        f"The columns {source.name!r} and {target.name!r} of {table_name} share ids, which could denote "
        "one type of node or two. Set --source-type and --target-type, to equal names if there is one."
    )


def get_id_space(column_name: str) -> str | None:
    """Return the id space in a Neo4j column name: "Cook" for ":START_ID(Cook)"."""
    match = NEO4J_ID_SPACE.fullmatch(column_name)
    return match[1] if match else None


def split_entity_words(column_name: str) -> list[str]:
    """Return the lowercase words of a column name other than "id": ["cook"] for "cookId"."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column_name).lower())
    words = [word for word in words if word not in ("id", "idx", "index", "key", "no", "number")]
    return [word.removesuffix("id") if len(word) > 5 else word for word in words]
