"""Reading the tables of a source, as selected by the options and by an earlier database."""

import dataclasses
from collections.abc import Mapping

from tfmarkov.data.database import PAST_LABELS, Database
from tfmarkov.data.names import find_name
from tfmarkov.errors import InputError, suggest_name
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.limits import check_limit
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.relational.manifest import derive_spec
from tfmarkov.readers.relational.schema import RawTable, Reference, TableSource, TableSpec

type ColumnName = tuple[str, str]  # the table and the column


def load_tables(
    sources: Mapping[str, TableSource], options: ReadOptions, context: ReadContext
) -> dict[str, RawTable]:
    """Return the tables by name, each with its spec, and without what `options.drop` names.

    Raises:
        InputError: If a name in `drop` is unknown, or a table of the earlier database is missing.
    """
    dropped_tables = {name: match for name in options.drop if (match := _find_table(name, sources))}
    if (earlier := get_earlier_database(context)) is not None:
        specs = _derive_earlier_specs(earlier, sources, set(dropped_tables.values()), context)
    else:
        specs = {name: source.spec for name, source in sources.items() if name not in dropped_tables.values()}
    check_limit(len(specs), "tables", "The database")
    tables = {}
    for name, spec in specs.items():
        table = sources[name].read_table(name)
        table.spec = spec
        if len(table.frame) or spec != TableSpec():
            tables[name] = table
        else:
            context.notes.append(f"Left out the table {name}, which has no rows.")
        check_limit(sum(len(table.frame) for table in tables.values()), "rows", "The database")
    if not any(len(table.frame) for table in tables.values()):
        raise InputError("The database has no table with rows.")
    context.dropped_columns += dropped_tables
    if earlier is None:
        for name in options.drop:
            if name not in dropped_tables:
                _drop_columns(name, tables, context)
    _rename_declared_parents(tables, sources)
    for table in tables.values():
        _remove_references(table, set(dropped_tables.values()))
    return tables


def get_earlier_database(context: ReadContext) -> Database | None:
    """Return the database of `context.like`, if there is one."""
    return context.like.relational.database if context.like and context.like.relational else None


def find_columns(name: str, tables: Mapping[str, RawTable]) -> list[ColumnName]:
    """Return the columns that `name`, as "table.column" or as "column", refers to."""
    return [
        (table.name, column)
        for table in tables.values()
        for column in table.column_names
        if name.casefold() in (column.casefold(), f"{table.name}.{column}".casefold())
    ]


def resolve_columns(name: str, tables: Mapping[str, RawTable], option: str) -> list[ColumnName]:
    """Return `find_columns(name, tables)`, or raise an `InputError` that names `option` if it is empty."""
    if columns := find_columns(name, tables):
        return columns
    known_names = list(tables) if option == "drop" else []
    for table in tables.values():
        known_names += [f"{table.name}.{column}" if "." in name else column for column in table.column_names]
    raise InputError(
        f"`{option}` names {name!r}, which is not in the database. "
        f"{suggest_name(name, dict.fromkeys(known_names))}"
    )


def _find_table(name: str, sources: Mapping[str, TableSource]) -> str | None:
    return next((table for table in sources if table.casefold() == name.casefold()), None)


def _derive_earlier_specs(
    earlier: Database, sources: Mapping[str, TableSource], dropped_tables: set[str], context: ReadContext
) -> dict[str, TableSpec]:
    specs = {name: derive_spec(table) for name, table in earlier.tables.items() if name != PAST_LABELS}
    if missing := [name for name in specs if name not in sources]:
        raise InputError(
            f"The table {missing[0]!r} of the earlier database is missing. "
            f"Add it under that name. This database has: {', '.join(sources)}."
        )
    if new_names := [name for name in sources if name not in specs and name not in dropped_tables]:
        context.notes.append(f"Ignored the tables that the earlier database lacks: {', '.join(new_names)}.")
    return specs


def _drop_columns(name: str, tables: Mapping[str, RawTable], context: ReadContext) -> None:
    if name not in context.dropped_columns:
        for table_name, column in resolve_columns(name, tables, "drop"):
            table = tables[table_name]
            table.frame = table.frame.drop(columns=column)
            table.spec = dataclasses.replace(
                table.spec,
                foreign_keys=_remove_entry(table.spec.foreign_keys, column),
                columns=_remove_entry(table.spec.columns, column),
            )
        context.dropped_columns.append(name)


def _remove_entry(entries: dict[str, str] | None, column: str) -> dict[str, str] | None:
    return entries and {
        name: value for name, value in entries.items() if name.casefold() != column.casefold()
    }


def _rename_declared_parents(tables: Mapping[str, RawTable], sources: Mapping[str, TableSource]) -> None:
    """Make declared foreign keys name their parents as `tables` does, and remove those of other parents."""
    name_by_origin = {str(sources[name].origin): name for name in tables}
    for table in tables.values():
        table.declared_references = {
            column: Reference(name_by_origin[origin], reference.column)
            for column, reference in table.declared_references.items()
            if (origin := find_name(reference.table, list(name_by_origin)))
        }


def _remove_references(table: RawTable, parents: set[str]) -> None:
    if table.spec.foreign_keys:
        keys = {
            column: target
            for column, target in table.spec.foreign_keys.items()
            if parents.isdisjoint((target, target.rpartition(".")[0]))
        }
        table.spec = dataclasses.replace(table.spec, foreign_keys=keys)
