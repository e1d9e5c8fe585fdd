"""`read_database`, the entry point for reading related tables."""

from tfmarkov.data.database import Database, ForeignKey, Table
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.relational.attributes import read_attributes, resolve_overrides
from tfmarkov.readers.relational.cells import convert_to_strings, is_string_column
from tfmarkov.readers.relational.keys import resolve_keys
from tfmarkov.readers.relational.loading import load_tables
from tfmarkov.readers.relational.row_times import TimeResolver
from tfmarkov.readers.relational.schema import sample_values
from tfmarkov.readers.relational.sources import open_source
from tfmarkov.readers.tabular.formats import decide_formats

FORMAT_SAMPLE_SIZE = 20_000


def read_database(source: object, options: ReadOptions, context: ReadContext) -> Database:
    """Read related tables, and infer the keys, row times and column kinds that are not stated.

    Args:
        source: A source for which `is_database` is true.
        options: Of these, `encoding`, `decimal`, `day_first`, `categorical`, `keep` and `drop` apply.
            A directory's files in `labels` are not tables, and `id_column` can select a primary key.
        context: Receives the files and the notes. The schema of its `like` graph's database carries over.

    Raises:
        InputError: If the source is invalid or ambiguous, or lacks a table or column of the earlier database.
    """
    with open_source(source, options, context) as (sources, options, target):
        raw_tables = load_tables(sources, options, context)
    overrides = resolve_overrides(raw_tables, options, is_strict=context.like is None)
    context.used_options |= {"decimal", "day_first"}
    for name, table in raw_tables.items():
        samples = (
            sample_values(values, FORMAT_SAMPLE_SIZE)
            for _, values in table.frame.items()
            if is_string_column(values)
        )
        table.formats = decide_formats(samples, f"table {name}", options, context)
    resolve_keys(raw_tables, options, context)
    row_times = TimeResolver(raw_tables, context.notes).resolve_times()
    referenced = {reference for table in raw_tables.values() for reference in table.references.values()}

    tables = {}
    for name in list(raw_tables):
        table = raw_tables.pop(name)  # which frees its cells after this iteration
        excluded = {table.primary_key or "", *table.references}
        excluded.update(str(column) for parent, column in referenced if parent == name)
        excluded.update(path[0] for path in row_times[name].paths)
        columns = read_attributes(table, excluded, overrides, context)
        tables[name] = Table(
            name,
            len(table.frame),
            columns,
            table.primary_key,
            convert_to_strings(table.frame[table.primary_key]).to_numpy(object)
            if table.primary_key
            else None,
            {
                column: ForeignKey(name, column, reference.table, table.parent_rows[column])
                for column, reference in table.references.items()
            },
            row_times[name].source,
            row_times[name].times,
        )
    return Database(tables, target)
