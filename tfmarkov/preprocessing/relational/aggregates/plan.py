"""The records of a plan and their JSON form. The names of their fields are part of the stored format."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tfmarkov.files import JSONObject

DAY = 86_400_000_000  # in microseconds, the unit of all times and windows in this package


class Hop(NamedTuple):
    """One step along the foreign key `child.column`, which refers to the table `parent`.

    Attributes:
        direction: "parent" leads from a row of `child` to its parent. From a row of `parent`, "children"
            leads to all its visible children, and "latest" to the last of them.
    """

    direction: str
    child: str
    column: str
    parent: str

    @property
    def destination(self) -> str:
        """The table at which the hop arrives."""
        return self.parent if self.direction == "parent" else self.child


# The hops from the entity's row to the rows that are aggregated. Hops to "children" come last.
type Source = tuple[Hop, ...]


class Value(NamedTuple):
    """One number for each row of a source.

    Attributes:
        table: The table that has `column`.
        column: An attribute, or `None` for the row itself.
        encoding: "number"; "age", the days since a date or since the row's time; "missing", 1 for a missing
            value or a future date; "length", in characters; "category" or "word", 1 for a value that is or
            contains `term`; or "row", the identity of the row, which can only be counted.
        term: The category or the word.
        lookup: The hops from a row of the source to its parent in `table`.
    """

    table: str
    column: str | None
    encoding: str
    term: str | None = None
    lookup: tuple[Hop, ...] = ()


class Aggregate(NamedTuple):
    """One feature: a statistic of `value` over the rows of a source.

    Attributes:
        statistic: "value" for a source of one row. Otherwise "count", "distinct", "first", "last", "sum",
            "mean", "min" or "max".
        value: The input of the statistic.
        window: If set, an example at time t aggregates only the rows with a time in `(t - window, t]`.
        half_life: If set, the number of later rows that halves the weight of a row in a mean.
    """

    statistic: str
    value: Value
    window: int | None = None
    half_life: int | None = None


def get_destination(entity: str, source: Source) -> str:
    """Return the table of the rows of `source`."""
    return source[-1].destination if source else entity


def serialize_plan(entity: str, sources: Mapping[Source, Sequence[Aggregate]]) -> JSONObject:
    """Return the JSON form of the aggregates of `sources`, omitting the fields that are not set."""
    return {
        "entity": entity,
        "sources": [
            {"hops": [hop._asdict() for hop in source], "aggregates": list(map(_serialize_aggregate, items))}
            for source, items in sources.items()
            if items
        ],
    }


def parse_plan(plan: JSONObject) -> dict[Source, list[Aggregate]]:
    """Return the aggregates of each source in the result of `serialize_plan`, in the order of the columns."""
    return {
        _parse_hops(source["hops"]): list(map(_parse_aggregate, source["aggregates"]))
        for source in plan["sources"]
    }


def _serialize_aggregate(aggregate: Aggregate) -> JSONObject:
    fields = aggregate._asdict() | aggregate.value._asdict()
    fields["lookup"] = [hop._asdict() for hop in aggregate.value.lookup] or None
    return {key: item for key, item in fields.items() if key != "value" and item is not None}


def _parse_aggregate(fields: JSONObject) -> Aggregate:
    lookup = _parse_hops(fields.get("lookup", []))
    value = Value(fields["table"], fields.get("column"), fields["encoding"], fields.get("term"), lookup)
    return Aggregate(fields["statistic"], value, fields.get("window"), fields.get("half_life"))


def _parse_hops(hops: Sequence[JSONObject]) -> tuple[Hop, ...]:
    return tuple(Hop(**hop) for hop in hops)
