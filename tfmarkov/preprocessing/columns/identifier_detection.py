"""Detection of the columns whose values identify something, and have no magnitude."""

from tfmarkov.preprocessing.columns.base import ColumnEncoder
from tfmarkov.preprocessing.columns.category import CategoryEncoder
from tfmarkov.preprocessing.columns.identifier import IdentifierEncoder
from tfmarkov.preprocessing.columns.number import NumberEncoder
from tfmarkov.preprocessing.columns.text import TextEncoder
from tfmarkov.readers.raw_dataset import RawColumn
from tfmarkov.readers.tabular.column_kinds import are_identifier_numbers, are_identifier_strings
from tfmarkov.readers.tabular.missing_values import is_missing_marker


def find_identifier_encoder(encoder: ColumnEncoder, column: RawColumn) -> ColumnEncoder | None:
    """Return the encoder that replaces the unfitted `encoder` if `column` has identifiers, or else `None`."""
    if encoder.kind == NumberEncoder.kind:
        if not are_identifier_numbers(encoder.name, encoder.parse_column(column).values.to_numpy()):
            return None
    elif not (encoder.kind == TextEncoder.kind and are_identifier_strings(encoder.name, column.sample)):
        return None
    category_encoder = CategoryEncoder(encoder.name, encoder.table, integer_codes=True)
    # Strings are compared, because float64 rounds long identifiers.
    codes = category_encoder.parse_column(column).values
    is_unique = codes[~is_missing_marker(codes)].is_unique
    return IdentifierEncoder(encoder.name, encoder.table) if is_unique else category_encoder
