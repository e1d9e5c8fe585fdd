"""Resolving the primary and foreign keys of all tables."""

import graphlib
from collections.abc import Mapping

import numpy as np

from tfmarkov.data.database import NO_ROW
from tfmarkov.data.names import find_name, resolve_name
from tfmarkov.errors import InputError
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.relational.catalog import COMPOSITE_SEPARATOR
from tfmarkov.readers.relational.cells import convert_to_strings, is_string_column
from tfmarkov.readers.relational.key_inference import infer_foreign_keys, infer_parent_column
from tfmarkov.readers.relational.key_values import find_parent_rows
from tfmarkov.readers.relational.primary_keys import (
    check_unique_values,
    has_stated_key,
    propose_primary_key,
    validate_primary_key,
)
from tfmarkov.readers.relational.schema import RawTable, Reference
from tfmarkov.readers.tabular.missing_values import is_missing_marker


def resolve_keys(tables: Mapping[str, RawTable], options: ReadOptions, context: ReadContext) -> None:
    """Set the `primary_key`, `references` and `parent_rows` of each table.

    Raises:
        InputError: If a stated key does not exist, or a column that a key refers to is not unique.
    """
    for table in tables.values():
        table.primary_key = propose_primary_key(table, options.id_column)
    for table in tables.values():
        table.references = _resolve_stated_references(table, tables, context)
    infer_foreign_keys(tables, context.notes)
    referenced = {reference for table in tables.values() for reference in table.references.values()}
    for table in tables.values():
        is_referenced = Reference(table.name, table.primary_key) in referenced
        if table.primary_key in table.references and not (is_referenced or has_stated_key(table)):
            table.primary_key = None  # a foreign key, which can be unique by chance
        validate_primary_key(table, is_referenced, context.notes)
    for table in tables.values():
        order = {name: index for index, name in enumerate(table.column_names)}
        table.references = dict(sorted(table.references.items(), key=lambda item: order[item[0]]))
        for column, reference in table.references.items():
            parent = tables[reference.table]
            parent.is_referenced = True
            table.parent_rows[column] = _link_rows(
                table, column, parent, str(reference.column), context.notes
            )
        context.formats[f"keys of {table.name}"] = {
            column: reference.column for column, reference in table.references.items()
        }
    _note_structure(tables, context.notes)


def _resolve_stated_references(
    table: RawTable, tables: Mapping[str, RawTable], context: ReadContext
) -> dict[str, Reference]:
    """Return the foreign keys that the spec lists, or else those that the database declares."""
    if table.spec.foreign_keys is None:
        stated = {
            column: reference
            for column, reference in table.declared_references.items()
            if _has_column(table, column) and _has_column(tables[reference.table], reference.column)
        }
    else:
        stated = {
            column: _parse_reference(text, table, tables) for column, text in table.spec.foreign_keys.items()
        }
    references = {}
    for name, (parent_name, parent_column) in stated.items():
        column = _resolve_key_column(table, name)
        parent = tables[parent_name]
        declared = table.declared_references.get(column)
        parent_column = (
            parent_column
            or context.get_earlier_formats(f"keys of {table.name}").get(column)
            or (declared.column if declared and declared.table == parent_name else None)
            or infer_parent_column(table, column, parent)
        )
        if parent_column is None:
            raise InputError(
                f"{table.format_location(column)} refers to {parent_name!r}, which has no primary key. "
                f'Give that table a `primary_key` in a manifest, or write "{parent_name}.COLUMN".'
            )
        references[column] = Reference(parent_name, _resolve_key_column(parent, parent_column))
    return references


def _parse_reference(text: str, table: RawTable, tables: Mapping[str, RawTable]) -> Reference:
    for name in tables:
        if text.startswith(f"{name}.") and text not in tables:
            return Reference(name, text.removeprefix(f"{name}."))
    return Reference(resolve_name(text, list(tables), f"table for a foreign key of {table.name!r} named"))


def _has_column(table: RawTable, name: str | None) -> bool:
    return (
        name is None
        or name in table.column_names
        or all(find_name(part, table.column_names) for part in name.split(COMPOSITE_SEPARATOR))
    )


def _resolve_key_column(table: RawTable, name: str) -> str:
    """Return the column `name`. For a composite key, such as "order_id+line", add its joined parts."""
    if name in table.column_names or COMPOSITE_SEPARATOR not in name:
        return table.resolve_column(name)
    parts = [table.resolve_column(part.strip()) for part in name.split(COMPOSITE_SEPARATOR)]
    values = convert_to_strings(table.frame[parts[0]])
    for part in parts[1:]:
        values = values + "\x1f" + convert_to_strings(table.frame[part])
    name = COMPOSITE_SEPARATOR.join(parts)
    table.frame = table.frame.assign(**{name: values})
    return name


def _link_rows(
    table: RawTable, column: str, parent: RawTable, parent_column: str, notes: list[str]
) -> np.ndarray:
    """Return the parent's row of each row, and note the number of dangling keys."""
    if not parent.is_unique(parent_column):
        check_unique_values(parent, parent_column)
    values = table.frame[column]
    rows = find_parent_rows(values, parent.frame[parent_column])
    dangling = convert_to_strings(values[rows == NO_ROW].dropna())
    if is_string_column(values):
        dangling = dangling[~is_missing_marker(dangling)]
    if len(dangling):
        notes.append(
            f"{table.name}.{column} has no match in {parent.name}.{parent_column} in {len(dangling):,} of "
            f"{len(values):,} rows (first: {dangling.iloc[0]!r} in row {dangling.index[0]}). "
            "Those rows are kept without that link."
        )
    return rows


def _note_structure(tables: Mapping[str, RawTable], notes: list[str]) -> None:
    """Note the tables that no key connects, and the cycles of keys."""
    parents = {
        name: {reference.table for reference in table.references.values()} for name, table in tables.items()
    }
    connected = {name for child, names in parents.items() for name in (child, *names) if names - {child}}
    if len(tables) > 1 and (isolated := [name for name in tables if name not in connected]):
        notes.append(
            f"No foreign key connects these tables to another: {', '.join(isolated)}. A manifest can add one."
        )
    while True:
        try:
            graphlib.TopologicalSorter({name: sorted(names) for name, names in parents.items()}).prepare()
            return
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
        notes.append(
            f"Foreign keys form the cycle {' -> '.join(cycle)}. "
            "They are kept, and no row inherits its time from its own table."
        )
        parents[cycle[0]].remove(cycle[1])
