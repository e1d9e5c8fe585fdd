"""The names of the features of a plan."""

from collections import Counter
from typing import NamedTuple

from tfmarkov.files import JSONObject
from tfmarkov.preprocessing.relational.aggregates.plan import DAY, Aggregate, Hop, Source, Value, parse_plan

TIME_UNITS = {"day": DAY, "hour": DAY // 24, "minute": DAY // 1440, "second": 10**6, "microsecond": 1}
VALUE_TEMPLATES = {
    "number": "{column}",
    "row": "{column}",
    "age": "days since {column}",
    "missing": "{column} is missing",
    "length": "length of {column}",
    "category": "{column} = {term}",
    "word": "{column} has {term}",
}
INDICATOR_ENCODINGS = ("missing", "category", "word")
INDICATOR_STATISTICS = {"mean": "share", "sum": "count"}
STATISTIC_PREFIXES = {"value": "", "last": "last ", "first": "first ", "distinct": "count of distinct "}


class Feature(NamedTuple):
    """The description of one column of `compute_aggregates`.

    Attributes:
        name: A description for users that is unique within the plan.
        table: The table whose rows or column the feature reads.
        column: That column, or `None` for a count or an age of rows.
        statistic: The statistic of the `Aggregate`.
        window: The rows that are aggregated, such as "last 30 days" or "half-life 4 rows", or `None` for all.
        is_own: Whether the feature depends only on the entity's own row.
    """

    name: str
    table: str
    column: str | None
    statistic: str
    window: str | None
    is_own: bool


def list_features(plan: JSONObject) -> list[Feature]:
    """Return the description of each column that `compute_aggregates` returns for `plan`."""
    pairs = [(source, aggregate) for source, items in parse_plan(plan).items() for aggregate in items]
    short_names = [_name_aggregate(source, aggregate) for source, aggregate in pairs]
    name_counts = Counter(short_names)
    features: dict[str, Feature] = {}
    for name, (source, aggregate) in zip(short_names, pairs, strict=True):
        value = aggregate.value
        if name_counts[name] > 1 and source:
            keys = ", ".join(f"{hop.child}.{hop.column}" for hop in (*source, *value.lookup))
            name = f"{name} (via {keys})"
        while name in features:  # the names of tables and columns may themselves contain any phrase
            name = f"{name} ({len(features) + 1})"
        window = _describe_window(aggregate)
        features[name] = Feature(name, value.table, value.column, aggregate.statistic, window, not source)
    return list(features.values())


def _name_aggregate(source: Source, aggregate: Aggregate) -> str:
    statistic, value = aggregate.statistic, aggregate.value
    if statistic in ("first", "last") and value.column is None:
        phrase = f"days since the {statistic} of {value.table}"
    else:
        if value.encoding in INDICATOR_ENCODINGS:
            statistic = INDICATOR_STATISTICS.get(statistic, statistic)
        phrase = STATISTIC_PREFIXES.get(statistic, f"{statistic} of ") + _name_value(value)
    if value.lookup:
        phrase += f" in {source[-1].child}"
    phrase += _name_origin(source[:-1])
    window = _describe_window(aggregate)
    return f"{phrase}, {window}" if window else phrase


def _name_value(value: Value) -> str:
    column = value.table if value.column is None else f"{value.table}.{value.column}"
    return VALUE_TEMPLATES[value.encoding].format(column=column, term=value.term)


def _name_origin(hops: tuple[Hop, ...]) -> str:
    """Return the phrase for the intermediate `hops` of a source, such as " of the latest constructors"."""
    if hops and hops[0].direction == "latest":
        return f" of the latest {hops[-1].destination}"
    return "".join(f" of the {hop.destination}" for hop in reversed(hops))


def _describe_window(aggregate: Aggregate) -> str | None:
    if aggregate.half_life:
        return f"half-life {_format_count(aggregate.half_life, 'row')}"
    if not aggregate.window:
        return None
    unit = next(unit for unit, length in TIME_UNITS.items() if aggregate.window % length == 0)
    return f"last {_format_count(aggregate.window // TIME_UNITS[unit], unit)}"


def _format_count(count: int, unit: str) -> str:
    return f"{count} {unit}" if count == 1 else f"{count} {unit}s"
