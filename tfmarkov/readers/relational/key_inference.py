"""Inferring foreign keys from column names and from the containment of values."""

import enum
import functools
import math
import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from tfmarkov.readers.relational.catalog import COMPOSITE_SEPARATOR
from tfmarkov.readers.relational.cells import INTEGER, is_string_column
from tfmarkov.readers.relational.key_values import can_be_key, canonicalize_keys
from tfmarkov.readers.relational.naming import (
    NameMatch,
    ParsedName,
    get_table_words,
    is_plural,
    match_table_name,
    to_singular,
)
from tfmarkov.readers.relational.primary_keys import NAMED_KEY_RANK, has_stated_key, rank_key_name
from tfmarkov.readers.relational.schema import RawTable, Reference
from tfmarkov.readers.tabular.column_kinds import has_identifier_name, has_measurement_name
from tfmarkov.readers.tabular.missing_values import is_missing_marker

# The share of a column's values that the parent must have, by the strength of the column's name.
MIN_NAMED_CONTAINMENT = 0.2
MIN_PARTIAL_CONTAINMENT = 0.7
MIN_UNNAMED_CONTAINMENT = 0.9
MAX_CHANCE_PROBABILITY = 1e-6  # that unrelated integers are all keys of the parent
MAX_SPARSE_DENSITY = 0.3
MIN_BARE_COVERAGE = 0.25
MIN_ROLE_COVERAGE = 0.8
MAX_SET_SIZE = 100_000  # more keys are searched as an Arrow array, which takes less memory
NULL_INTEGERS = (0, -1)  # these stand for "no parent" unless the parent has them

# Patterns of the words of a stem, joined by spaces.
STAFF_ROLE = re.compile(
    r"\b(manager|mgr|supervisor|boss|rep|representative|salesperson|salesman|agent|clerk|cashier|mentor"
    r"|reports ?to|(managed|handled|approved|sold|served) by)$"
)
PERSON_ROLE = re.compile(
    r"\b(buyer|seller|author|owner|creator|editor|sender|receiver|recipient|follower|followee|followed"
    r"|following|friend|assignee|reporter|reviewer|approver|referrer|payer|payee|host|guest|borrower|lender"
    r"|member|user|customer|client|person|winner|loser|assigned to|\w+ed by|\w+n by)( \d)?$"
)
SELF_ROLE = re.compile(r"\b(parent|reply to|previous|prev|predecessor|successor|duplicate of)$")
ENDPOINT_ROLE = re.compile(
    r"^(from|to|source|src|target|dst|dest|destination|origin|home|away|pickup|dropoff|departure|arrival)$"
)
STAFF_TABLES = frozenset(map(to_singular, ("employee", "emp", "staff", "agent", "worker")))
PERSON_TABLES = frozenset(map(to_singular, ("user", "customer", "member", "person", "client", "player")))
ACCOUNT_TABLES = frozenset(("account", "contact", "profil"))
NATURAL_KEY = re.compile(r"(?i)(e-?mail|user_?name|login|slug|iata|icao|iso_?\d?)$")


class Evidence(enum.IntEnum):
    """The reasons to link a column to a table, from the weakest to the strongest."""

    NONE = 0
    SHARED_COLUMN = 1  # the name or the values of a unique column other than the primary key
    ROLE = 2
    VALUES = 3
    PARTIAL_NAME = 4
    KEY_NAME = 5
    TABLE_NAME = 6


class Overlap(NamedTuple):
    """How a sample of a column lies among a parent's keys.

    Attributes:
        containment: The share of the sample that are keys.
        coverage: For integers, the share of the keys up to the largest matched one, and otherwise 1.
        is_distinctive: Whether unrelated values would be unlikely to match as well.
    """

    containment: float
    coverage: float
    is_distinctive: bool


class ParentKey:
    """A column that foreign keys can refer to."""

    def __init__(self, table: RawTable, column: str) -> None:
        self.table = table
        self.column = column
        self.name = table.parsed_names[column]
        self.is_primary = column == table.primary_key

    @functools.cached_property
    def is_doubtful(self) -> bool:
        """Whether the column has duplicates, and only its position suggests that it is a key."""
        is_named = has_stated_key(self.table) or rank_key_name(self.name, self.table.name) >= NAMED_KEY_RANK
        return not (is_named or self.table.is_unique(self.column))

    @functools.cached_property
    def _strings(self) -> pd.Series:
        return canonicalize_keys(self.table.frame[self.column].dropna())

    @functools.cached_property
    def _integers(self) -> np.ndarray:
        return np.sort(_extract_integers(self.table.frame[self.column].dropna()))

    @functools.cached_property
    def _has_integers(self) -> bool:
        sample = self.table.get_sample(self.column)
        return len(_extract_integers(sample)) > MIN_UNNAMED_CONTAINMENT * len(sample)

    def measure_overlap(self, sample: Sample) -> Overlap:
        """Return the overlap of `sample` with the keys."""
        if self._has_integers:
            return self._measure_integer_overlap(sample)
        if len(self.table.frame) <= MAX_SET_SIZE:
            matched = self._string_set.intersection(sample.counts)
        elif self._string_lengths.isdisjoint(map(len, sample.counts)):
            matched = frozenset()
        else:
            matched = frozenset(self._strings[self._strings.isin(list(sample.counts))])
        is_distinctive = len(matched) > 2 or sum(len(value) > 2 for value in matched) > 1
        return Overlap(sum(sample.counts[value] for value in matched) / sample.size, 1, is_distinctive)

    @functools.cached_property
    def _string_set(self) -> frozenset[str]:
        return frozenset(self._strings.tolist())

    @functools.cached_property
    def _string_lengths(self) -> set[int]:
        return set(self._strings.str.len().unique().tolist())

    def _measure_integer_overlap(self, sample: Sample) -> Overlap:
        keys = self._integers
        indices = np.minimum(np.searchsorted(keys, sample.integers), len(keys) - 1)
        is_matched = keys[indices] == sample.integers
        if not is_matched.any():
            return Overlap(0, 0, False)
        null_count = sum(np.count_nonzero(sample.integers[~is_matched] == value) for value in NULL_INTEGERS)
        matched = np.unique(indices[is_matched])
        # The share of keys among the integers around each match. Keys can be dense in part of their range.
        lower = np.maximum(matched - 2, 0)
        upper = np.minimum(matched + 2, len(keys) - 1)
        density = np.mean((upper - lower + 1) / (keys[upper].astype(float) - keys[lower] + 1))
        is_sparse = density <= MAX_SPARSE_DENSITY and len(matched) * math.log(density) < math.log(
            MAX_CHANCE_PROBABILITY
        )
        containment = is_matched.sum() / (sample.size - null_count)
        return Overlap(containment, (matched[-1] + 1) / len(keys), bool(is_sparse))


class Sample(NamedTuple):
    """A sample of a column: its size, the count of each canonical string, and its integers."""

    size: int
    counts: Counter[str]
    integers: np.ndarray


class Candidate(NamedTuple):
    """A possible parent of a column. Of several, the one with the greatest `rank` is chosen."""

    rank: tuple[Evidence, int, float, float]
    parent: ParentKey


def infer_foreign_keys(tables: Mapping[str, RawTable], notes: list[str]) -> None:
    """Add to the `references` of each table whose spec does not list its foreign keys."""
    parents = [
        ParentKey(table, column) for table in tables.values() for column in _list_referable_columns(table)
    ]
    inferred = []
    for table in tables.values():
        if table.spec.foreign_keys is not None:
            continue
        declared_columns = {
            part for column in table.references for part in (column, *column.split(COMPOSITE_SEPARATOR))
        }
        found = {}
        for column, name in table.parsed_names.items():
            is_free = column not in declared_columns and column not in (table.spec.columns or ())
            if (
                is_free
                and can_be_key(table.frame[column])
                and (best := _find_parent(table, column, name, parents, notes))
            ):
                found[column] = best
        _add_references(table, found)
        inferred += [
            (table, column) for column, candidate in found.items() if candidate.rank[0] < Evidence.TABLE_NAME
        ]
    for table, column in inferred:
        if column in table.references:
            table.references[column] = _find_owner(table.references[column], tables)


def _find_owner(reference: Reference, tables: Mapping[str, RawTable]) -> Reference:
    """Return the column at the end of the chain of foreign keys that starts at `reference`."""
    for _ in tables:  # a bound, since declared keys can form a cycle
        reference = tables[reference.table].references.get(reference.column or "", reference)
    return reference


def _list_referable_columns(table: RawTable) -> list[str]:
    """Return the primary key, and the other unique columns that are named as identifiers."""
    return [
        column
        for column in table.column_names
        if len(table.frame)
        and can_be_key(table.frame[column])
        and (
            column == table.primary_key
            or (
                (
                    table.parsed_names[column].key_word
                    or has_identifier_name(column)
                    or NATURAL_KEY.search(column)
                )
                and table.is_unique(column)
            )
        )
    ]


def _add_references(table: RawTable, found: Mapping[str, Candidate]) -> None:
    """Add the `found` keys, except copies of a parent's attributes beside a key to that parent."""
    linked = {reference.table for reference in table.references.values()}
    linked |= {parent.table.name for rank, parent in found.values() if parent.is_primary}
    for column, (_, parent) in found.items():
        if parent.is_primary or parent.table.name not in linked:
            table.references[column] = Reference(parent.table.name, parent.column)


def _find_parent(
    table: RawTable, column: str, name: ParsedName, parents: list[ParentKey], notes: list[str]
) -> Candidate | None:
    sample = _sample_column(table, column)
    if not sample.size:
        return None
    candidates = []
    rejection = None
    for parent in parents:
        if parent.table is table and (column in (parent.column, table.primary_key) or not parent.is_primary):
            continue
        name_evidence = _compare_names(name, parent)
        if name_evidence < Evidence.TABLE_NAME and parent.is_doubtful:
            continue
        overlap = parent.measure_overlap(sample)
        evidence, preference = _weigh_evidence(table, column, name, parent, name_evidence, overlap)
        if not parent.is_primary and evidence < Evidence.TABLE_NAME:
            evidence = min(evidence, Evidence.SHARED_COLUMN)
        if evidence and _can_be_child(table, column, name, parent, evidence):
            rank = (
                evidence,
                2 * preference + parent.is_primary,
                round(overlap.containment, 1),
                overlap.coverage,
            )
            candidates.append(Candidate(rank, parent))
        elif name_evidence == Evidence.TABLE_NAME and name.is_key and parent.table is not table:
            key_name = f"{parent.table.name}.{parent.column}"
            rejection = f"only {overlap.containment:.0%} of its values are in {key_name}"
    candidates.sort(key=lambda candidate: candidate.rank, reverse=True)
    if len(candidates) > 1 and candidates[0].rank == candidates[1].rank:
        tied = [candidate.parent for candidate in candidates if candidate.rank == candidates[0].rank]
        if candidates[0].rank[0] != Evidence.ROLE:  # the tables share a key, which one of them owns
            return Candidate(candidates[0].rank, max(tied, key=_rank_owner))
        notes.append(
            f"{table.name}.{column} could refer to {' or '.join(parent.table.name for parent in tied)}, "
            "so it is not a foreign key. Name its table in a manifest."
        )
        return None
    if rejection and not candidates and column != table.primary_key:
        notes.append(
            f"{table.name}.{column} is not a foreign key, because {rejection}. A manifest can add it."
        )
    return candidates[0] if candidates else None


def _sample_column(table: RawTable, column: str) -> Sample:
    values = table.get_sample(column)
    if is_string_column(values):
        values = values[~is_missing_marker(values)]
    return Sample(len(values), Counter(canonicalize_keys(values).tolist()), _extract_integers(values))


def _extract_integers(values: pd.Series) -> np.ndarray:
    if not is_string_column(values):
        return values.to_numpy(np.int64)
    strings = canonicalize_keys(values)
    return strings[strings.str.fullmatch(INTEGER)].astype("int64[pyarrow]").to_numpy(np.int64)


def _compare_names(name: ParsedName, parent: ParentKey) -> Evidence:
    """Return the evidence that a column's `name` gives on its own."""
    is_same_word = name.key_word == parent.name.key_word
    if not parent.is_primary:
        is_qualified = (
            name.stem[len(name.stem) - len(parent.name.stem) :] == parent.name.stem and is_same_word
        )
        prefix = name.stem[: len(name.stem) - len(parent.name.stem)]
        if is_qualified and match_table_name(prefix, parent.table.name) == NameMatch.EXACT:
            return Evidence.TABLE_NAME
        if name == parent.name and match_table_name(name.stem, parent.table.name) == NameMatch.EXACT:
            return Evidence.TABLE_NAME
        return Evidence.KEY_NAME if name == parent.name and name.stem else Evidence.NONE
    if not name.stem or (not name.key_word and is_plural(name.stem[-1]) and name != parent.name):
        return Evidence.NONE
    match = match_table_name(name.stem, parent.table.name)
    if match == NameMatch.EXACT:
        return Evidence.TABLE_NAME
    if name == parent.name:
        return Evidence.KEY_NAME
    ends_with_key = (
        parent.name.stem and is_same_word and name.stem[-len(parent.name.stem) :] == parent.name.stem
    )
    return Evidence.PARTIAL_NAME if match or ends_with_key else Evidence.NONE


def _weigh_evidence(
    table: RawTable, column: str, name: ParsedName, parent: ParentKey, evidence: Evidence, overlap: Overlap
) -> tuple[Evidence, int]:
    """Return the evidence of the name and the values together, and a preference that breaks ties."""
    is_contained = overlap.containment >= MIN_UNNAMED_CONTAINMENT
    is_measurement = not name.is_key and has_measurement_name(column) and name != parent.name
    if evidence and name.is_key and parent.is_primary:
        is_exact = evidence > Evidence.PARTIAL_NAME
        if overlap.containment >= (MIN_NAMED_CONTAINMENT if is_exact else MIN_PARTIAL_CONTAINMENT):
            return evidence, len(get_table_words(parent.table.name)) * bool(
                match_table_name(name.stem, parent.table.name)
            )
    elif evidence and not is_measurement and overlap.containment >= MIN_PARTIAL_CONTAINMENT:
        # Small counts and codes are among the keys of any table that numbers its rows.
        is_spread = is_contained and overlap.coverage >= MIN_BARE_COVERAGE
        if overlap.is_distinctive or is_spread or (name == parent.name and evidence == Evidence.TABLE_NAME):
            return evidence, 0
    if not is_contained or is_measurement:
        return Evidence.NONE, 0
    if overlap.is_distinctive and (parent.is_primary or column != table.primary_key):
        return Evidence.VALUES, 0
    preference = _rank_role(table, name, parent, overlap) if parent.is_primary else 0
    return (Evidence.ROLE if preference else Evidence.NONE), preference


def _rank_role(table: RawTable, name: ParsedName, parent: ParentKey, overlap: Overlap) -> int:
    """Return how well a role, such as `buyer_id` or `ReportsTo`, fits the parent, from 0 to 4."""
    role = " ".join(name.stem)
    is_preposition = role.endswith((" to", " by", "reportsto"))
    is_self = parent.table is table
    parent_noun = "".join(get_table_words(parent.table.name)[-1:])
    if not (name.is_key or is_preposition or (is_self and role in ("parent", "manager", "mgr", "boss"))):
        is_endpoint = ENDPOINT_ROLE.match(role) and table.primary_key is None
        is_role = is_endpoint or STAFF_ROLE.search(role) or PERSON_ROLE.search(role)
        if not is_role or overlap.coverage < MIN_ROLE_COVERAGE or len(parent.table.frame) < 10:
            return 0
    if SELF_ROLE.search(role):
        return 4 * is_self
    if STAFF_ROLE.search(role):
        if parent_noun in STAFF_TABLES:
            return 4
        return 2 if parent_noun in ("user", "person") else int(is_self and "report" in role)
    if PERSON_ROLE.search(role):
        if parent_noun in PERSON_TABLES:
            return 3
        is_action = is_preposition or role.endswith(("owner", "assignee", "approver", "reviewer", "reporter"))
        return 2 if parent_noun in STAFF_TABLES and is_action else int(parent_noun in ACCOUNT_TABLES)
    return int(bool(ENDPOINT_ROLE.match(role)) and not is_self and overlap.coverage >= MIN_ROLE_COVERAGE)


def _can_be_child(
    table: RawTable, column: str, name: ParsedName, parent: ParentKey, evidence: Evidence
) -> bool:
    """Return whether `column` can refer to `parent`. Of two unique columns, only one refers to the other."""
    if parent.table is table:
        return evidence != Evidence.KEY_NAME
    if parent.table.references.get(parent.column) == Reference(table.name, column):
        return False
    if column != table.primary_key and (parent.is_primary or not table.is_unique(column)):
        return True
    if evidence == Evidence.ROLE:
        return rank_key_name(name, table.name) == 0
    if evidence == Evidence.PARTIAL_NAME and rank_key_name(name, table.name) > 1:
        return False
    return _rank_owner(parent) > _rank_owner(ParentKey(table, column))


def _rank_owner(key: ParentKey) -> tuple[int, bool, bool, int, int, str]:
    """Return a value that is greatest for the table that a key shared by several tables belongs to."""
    table = key.table
    return (
        match_table_name(key.name.stem, table.name),
        not key.is_doubtful,
        key.is_primary,
        len(table.frame),
        -len(table.name),
        table.name,
    )


def infer_parent_column(table: RawTable, column: str, parent: RawTable) -> str | None:
    """Return the column of `parent` that has the most values of `column`. In a tie, its primary key."""
    keys = [ParentKey(parent, name) for name in _list_referable_columns(parent)]
    sample = _sample_column(table, column)
    if len(keys) < 2 or not sample.size:
        return parent.primary_key or next((key.column for key in keys), None)
    name = table.parsed_names[column]

    def rank_key(key: ParentKey) -> tuple[bool, Evidence, bool, float]:
        containment = key.measure_overlap(sample).containment
        evidence = _compare_names(name, key)
        return containment >= MIN_NAMED_CONTAINMENT, evidence, key.is_primary, containment

    return max(keys, key=rank_key).column
