"""Finding the source, target, type, weight and time columns of an edge table."""

import re
from collections.abc import Collection

import pandas as pd

from tfmarkov.errors import InputError
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.tabular.edge_times import is_time_column
from tfmarkov.readers.tabular.numbers import PLAIN_NUMBER
from tfmarkov.readers.tabular.spelling import ID_SUFFIX, to_column_key
from tfmarkov.readers.tabular.table import Table, is_index_column


def _combine_keys(words: str, *suffixes: str) -> list[str]:
    return [word + suffix for suffix in ("", *suffixes) for word in words.split()]


ENDPOINT_SUFFIXES = ("id", "node", "nodeid")
# The default column keys of each role, in order of preference.
ROLE_KEYS = {
    "source": _combine_keys("source src from subject head", *ENDPOINT_SUFFIXES)
    + _combine_keys("startid id1 node1 u s"),
    "target": _combine_keys("target dst dest destination to object tail", *ENDPOINT_SUFFIXES)
    + _combine_keys("endid id2 node2 v o"),
    "type": _combine_keys("relation predicate edgetype relationship type rel kind", "type", "id"),
    "weight": _combine_keys("weight edgeweight weights"),
    "time": _combine_keys("timestamp ts time date datetime createdat created unixtime timestep year"),
}
# Neo4j's and Gremlin's reserved column names.
RESERVED_NAMES = {"source": r"\w*:START_ID\b.*", "target": r"\w*:END_ID\b.*", "type": "~label"}
MIN_OVERLAP_RATIO = 1.5


def find_edge_columns(table: Table, options: ReadOptions, excluded: Collection[str]) -> dict[str, str]:
    """Return the column of each role in `ROLE_KEYS` that `table` has, other than the `excluded` columns.

    Raises:
        InputError: If a column that `options` names is absent, or the endpoint columns are ambiguous.
    """
    given = {role: getattr(options, f"{role}_column") for role in ROLE_KEYS}
    columns = {role: table.resolve_column(name) for role, name in given.items() if name is not None}

    def get_unassigned() -> list[str]:
        taken = {*columns.values(), *excluded}
        return [name for name in table.column_names if name not in taken and not is_index_column(name)]

    for role in ("source", "target", "type", "weight"):
        candidates = [name for name in table.column_names if re.fullmatch(RESERVED_NAMES.get(role, ""), name)]
        candidates += filter(None, (table.find_column(None, [key]) for key in ROLE_KEYS[role]))
        if role not in columns and (available := [name for name in candidates if name in get_unassigned()]):
            columns[role] = available[0]
    endpoints = [role for role in ("source", "target") if role not in columns]
    if "time" not in columns and len(get_unassigned()) > len(endpoints):
        named = filter(None, (table.find_column(None, [key]) for key in ROLE_KEYS["time"]))
        candidates = [name for name in (*named, *get_unassigned()) if name in get_unassigned()]
        if name := next((name for name in candidates if is_time_column(table, name)), None):
            columns["time"] = name

    names = get_unassigned()
    if len(names) > len(endpoints):
        names = [name for name in names if to_column_key(name) not in ("id", "edgeid")]
    if len(endpoints) == 2 and len(names) > 2:
        return _find_columns_by_content(table, names) | columns
    if endpoints and len(names) != len(endpoints):
        raise _make_ambiguity_error(table)
    return columns | dict(zip(endpoints, names, strict=False))


def _find_columns_by_content(table: Table, names: list[str]) -> dict[str, str]:
    """Tell `subject, relation, object` from `source, target, other` by the columns that share ids."""
    id_names = [name for name in names if ID_SUFFIX.search(name)]
    first, second, third = (pd.Series(table.get_text(name).unique()) for name in names[:3])
    overlap_second, overlap_third = (
        first.isin(other).sum() / pd.concat([first, other]).nunique() for other in (second, third)
    )
    is_second_numeric, is_third_numeric = (
        column.str.fullmatch(rf"{PLAIN_NUMBER}|\d+,\d+").all() for column in (second, third)
    )
    as_triples = dict(zip(("source", "type", "target"), names, strict=False))
    if len(names) == 3 and overlap_third and not overlap_second and not is_second_numeric:
        return as_triples
    if table.has_header:
        if id_names == names[:2] or (overlap_second and overlap_second >= overlap_third):
            return {"source": names[0], "target": names[1]}
    elif len(names) == 3 and not all(column.str.isdigit().all() for column in (first, second, third)):
        if overlap_second or (is_third_numeric and not is_second_numeric and not overlap_third):
            return {
                "source": names[0],
                "target": names[1],
                "weight" if is_third_numeric else "type": names[2],
            }
    elif len(names) == 3:
        # Three columns of integers. Relation indices count from 0, and weights do not.
        has_unique_pairs = not table.frame.duplicated(names[:2]).any()
        if overlap_third > MIN_OVERLAP_RATIO * overlap_second and not has_unique_pairs:
            return as_triples
        is_overlap_decisive = overlap_second > MIN_OVERLAP_RATIO * overlap_third
        is_uniqueness_decisive = has_unique_pairs and table.frame.duplicated(names[::2]).any()
        if (is_overlap_decisive or is_uniqueness_decisive) and not (third == "0").any():
            return dict(zip(("source", "target", "weight"), names, strict=True))
    raise _make_ambiguity_error(table)


def _make_ambiguity_error(table: Table) -> InputError:
    return InputError(
        f"The endpoint columns of {table.name} are ambiguous. Its columns are: "
        f"{', '.join(table.column_names[:20])}. Set --source-column and --target-column, and any "
        "--type-column or --weight-column."
    )
