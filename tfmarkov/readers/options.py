"""The options of `load`, from which the CLI generates its flags. This module does not import NumPy."""

import codecs
import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from tfmarkov.errors import InputError, suggest_name
from tfmarkov.files import JSONObject
from tfmarkov.readers.inputs import get_source_path

EDGE_TABLE_OPTIONS = (
    "source_column",
    "target_column",
    "type_column",
    "weight_column",
    "time_column",
    "source_type",
    "target_type",
    "header",
)
NODE_TABLE_OPTIONS = ("id_column", "label_column", "split_column")
ENCODER_VERSION = 2


def _define_option[T](default: T, help_text: str) -> T:
    return field(default=default, metadata={"help": help_text})


@dataclass(frozen=True, eq=False)
class ReadOptions:
    """The keyword arguments of `load`. Each field's `metadata["help"]` describes it.

    `labels` and `features` are each a path, a DataFrame, a dict or Series by id, or an array.
    """

    labels: object = _define_option(None, "table of node ids and their labels")
    features: object = _define_option(None, "table of node ids and their features")
    id_column: str | None = _define_option(None, "column of node ids in the label and feature tables")
    label_column: str | None = _define_option(None, "column of labels")
    label_predicate: str | None = _define_option(None, "predicate or edge type whose objects are the labels")
    numeric_labels: bool | None = _define_option(
        None, "whether labels are regression targets rather than classes (default: infer from the values)"
    )
    split_column: str | None = _define_option(None, "column whose values are train, validation or test")
    split_seed: int = _define_option(0, "seed of the 60/20/20 split")
    multi_label: bool = _define_option(False, "allow several classes on a node")
    directed: bool | None = _define_option(None, "whether edges have a direction (default: typed edges do)")
    header: bool | None = _define_option(None, "whether the edge table has a header row (default: detect)")
    source_column: str | None = _define_option(None, "column of source nodes in the edge table")
    target_column: str | None = _define_option(None, "column of target nodes in the edge table")
    type_column: str | None = _define_option(None, "column of relations in the edge table")
    weight_column: str | None = _define_option(None, "column of weights in the edge table")
    time_column: str | None = _define_option(None, "column of dates in the label table or the edge table")
    label_window: str | None = _define_option(
        None, "time after an example's date that its label covers, such as 30d; earlier labels become inputs"
    )
    source_type: str | None = _define_option(None, "node type of the edge table's source column")
    target_type: str | None = _define_option(None, "node type of the edge table's target column")
    encoding: str | None = _define_option(
        None, "encoding of text tables that are not Unicode (default: cp1252)"
    )
    decimal: str | None = _define_option(None, "decimal separator, '.' or ',' (default: infer for each file)")
    day_first: bool | None = _define_option(
        None, "whether 01/02/2024 is in February (default: infer for each file)"
    )
    literal_features: bool = _define_option(True, "encode RDF literals as features")
    skip_bad_lines: bool = _define_option(False, "skip malformed lines of an N-Triples or N-Quads file")
    categorical: tuple[str, ...] = _define_option(
        (), "columns or predicates whose numbers are category codes"
    )
    keep: tuple[str, ...] = _define_option(
        (), "leaking relations or columns, identifier columns, or missing-value markers, to keep"
    )
    drop: tuple[str, ...] = _define_option((), "relations or columns to remove")
    text_model: str | None = _define_option(
        None, "sentence embedding model for text columns: a name on the Hugging Face Hub, or a directory"
    )
    encoder_version: int = _define_option(
        ENCODER_VERSION, "version of the column encodings; 1 gives the features of earlier releases"
    )

    @classmethod
    def from_mapping(cls, values: Mapping[str, object]) -> Self:
        """Return the options with the given `values`, in which `None` selects the default.

        Raises:
            InputError: If an option is unknown or has a value of the wrong type.
        """
        types = {item.name: item.type for item in dataclasses.fields(cls)}
        arguments: JSONObject = {}
        for name, value in values.items():
            if name not in types:
                raise InputError(f"Unknown option {name!r}. {suggest_name(name, types)}")
            if value is not None:
                arguments[name] = _validate_type(name, value, types[name])
        options = cls(**arguments)
        if options.split_seed < 0:
            raise InputError(f"`split_seed` must not be negative. Received: split_seed={options.split_seed}.")
        if options.text_model == "":
            raise InputError("`text_model` must be a model name or a directory. Received: text_model=''.")
        if not 1 <= options.encoder_version <= ENCODER_VERSION:
            raise InputError(
                f"`encoder_version` must be from 1 to {ENCODER_VERSION}. "
                f"Received: encoder_version={options.encoder_version}."
            )
        if options.decimal not in (None, ".", ","):
            raise InputError(f"`decimal` must be '.' or ','. Received: decimal={options.decimal!r}.")
        try:
            codecs.lookup(options.encoding or "utf-8")
        except LookupError as error:
            raise InputError(
                f"`encoding` must name a codec. Received: encoding={options.encoding!r}."
            ) from error
        if options.multi_label and options.numeric_labels:
            raise InputError("`multi_label=True` cannot be combined with `numeric_labels=True`.")
        return options

    def to_json(self) -> JSONObject:
        """Return the options that differ from their defaults. An object in memory becomes its type name."""
        record: JSONObject = {}
        for item in dataclasses.fields(self):
            value = getattr(self, item.name)
            if item.type is object and value is not None:
                record[item.name] = str(get_source_path(value) or f"<{type(value).__name__}>")
            elif value != item.default:
                record[item.name] = list(value) if isinstance(value, tuple) else value
        return record


def _validate_type(name: str, value: object, expected_type: object) -> object:
    if expected_type == tuple[str, ...]:
        items = value if isinstance(value, list | tuple | set) else (value,)
        return tuple(_validate_type(name, item, str) for item in items)
    if isinstance(value, expected_type):  # type: ignore[arg-type]
        return value
    if expected_type is int:
        description = "an integer"
    elif expected_type in (str, str | None):
        description = "a string"
    else:
        description = "true or false"
    raise InputError(f"`{name}` must be {description}. Received: {name}={value!r}.")
