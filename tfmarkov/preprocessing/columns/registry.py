"""The available column encoders."""

from tfmarkov.files import JSONObject
from tfmarkov.preprocessing.columns.base import ColumnEncoder
from tfmarkov.preprocessing.columns.category import CategoryEncoder
from tfmarkov.preprocessing.columns.date import DateEncoder
from tfmarkov.preprocessing.columns.duration import DurationEncoder
from tfmarkov.preprocessing.columns.identifier import IdentifierEncoder
from tfmarkov.preprocessing.columns.number import NumberEncoder
from tfmarkov.preprocessing.columns.sentence import SentenceEncoder
from tfmarkov.preprocessing.columns.text import TextEncoder
from tfmarkov.readers.raw_dataset import RawColumn

# By kind, in the order in which `select_encoder` tries them.
ENCODERS: dict[str, type[ColumnEncoder]] = {
    encoder.kind: encoder
    for encoder in (
        NumberEncoder,
        DateEncoder,
        DurationEncoder,
        TextEncoder,
        CategoryEncoder,
        IdentifierEncoder,
        SentenceEncoder,
    )
}


def select_encoder(name: str, column: RawColumn, is_categorical: bool = False) -> ColumnEncoder:
    """Return an unfitted instance of the encoder that has parsed `column`, or else the first that can."""
    kind = CategoryEncoder.kind if is_categorical else next(iter(column.parsed_by_kind), None)
    if kind is None:
        kind = next(kind for kind, encoder in ENCODERS.items() if encoder.can_encode(column))
    return ENCODERS[kind](name, table=column.table_name is not None)


def deserialize_encoder(config: JSONObject) -> ColumnEncoder:
    """Return the fitted encoder whose `get_config()` is `config`."""
    return ENCODERS[config["kind"]](**{key: value for key, value in config.items() if key != "kind"})
