"""Writers of prediction and embedding tables."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from tfmarkov.data import Graph
from tfmarkov.data.names import find_resource_nodes, get_key_columns
from tfmarkov.errors import InputError
from tfmarkov.files import write_atomically
from tfmarkov.inference.destinations import DELIMITERS, RDF_SUFFIXES
from tfmarkov.readers.rdf.terms import IRI, XSD, format_resource
from tfmarkov.readers.tabular.numbers import PLAIN_NUMBER

TEXT_COLUMNS = ("id", "label", "relation")
ABSOLUTE_ID_PATTERN = r"_:|[A-Za-z][A-Za-z0-9+.-]*:"  # a blank node, or an IRI with a scheme
FORMULA_PATTERN = r"\s*[-=+@]"


def make_embedding_table(graph: Graph, embeddings: np.ndarray) -> pd.DataFrame:
    """Return the columns `id`, any `time`, `v0`, `v1` and so on. RDF literals get no row."""
    nodes = find_resource_nodes(graph)
    keys = pd.DataFrame(get_key_columns(graph, nodes)).astype({"id": "str"})
    return pd.concat([keys, pd.DataFrame(embeddings[nodes]).add_prefix("v")], axis=1)


def get_projector_id_path(path: Path) -> Path | None:
    """Return the file that receives the ids if embeddings are written to `path`, or `None`."""
    return path.with_suffix(".ids.tsv") if path.suffix.lower() == ".tsv" else None


def write_embeddings(table: pd.DataFrame, path: Path | None) -> None:
    """Write as `write_table` does. A `.tsv` file gets TensorBoard's projector format, with the ids apart."""
    if path is None or (id_path := get_projector_id_path(path)) is None:
        write_table(table, path)
        return
    with write_atomically(path) as vector_file, write_atomically(id_path) as id_file:
        np.savetxt(vector_file, table.filter(regex=r"^v\d+$"), "%.7g", "\t")
        id_file.write_text(
            "".join(" ".join(node_id.split()) + "\n" for node_id in table["id"]), encoding="utf-8"
        )


def write_table(table: pd.DataFrame, path: Path | None, multi_label: bool = False) -> None:
    """Write `table` atomically in the format that the suffix of `path` names, or print it as CSV."""
    if path is None:
        escape_formulas(table).to_csv(sys.stdout, index=False, lineterminator="\n")
        return
    suffix = path.suffix.lower()
    with write_atomically(path) as temporary_path:
        if suffix in DELIMITERS:
            escape_formulas(table).to_csv(temporary_path, sep=DELIMITERS[suffix], index=False)
        elif suffix in RDF_SUFFIXES:
            if suffix == ".nt" and not table["id"].str.match(ABSOLUTE_ID_PATTERN).all():
                raise InputError(f"N-Triples cannot hold relative IRIs. Write a .ttl file instead of {path}.")
            with temporary_path.open("w", encoding="utf-8") as file:
                file.writelines(_format_triples(table, multi_label))
        else:
            table.to_parquet(temporary_path, index=False)


def escape_formulas(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with an apostrophe before each name that a spreadsheet would evaluate as a formula."""

    def escape_text(text: pd.Series) -> pd.Series:
        return text.mask(text.str.match(FORMULA_PATTERN) & ~text.str.fullmatch(PLAIN_NUMBER), "'" + text)

    text_columns = [name for name in TEXT_COLUMNS if name in table and table[name].dtype.kind != "f"]
    escaped = table.assign(**{name: escape_text(table[name].astype(str)) for name in text_columns})
    return escaped.set_axis(escape_text(pd.Series(table.columns, dtype=str)), axis=1)


def _format_triples(table: pd.DataFrame, multi_label: bool) -> Iterator[str]:
    """Yield N-Triples, which are also Turtle. The `urn:tfmarkov:` predicates mark them as predictions."""
    for node_id, label, probability in zip(table["id"], table["label"], table["probability"], strict=True):
        subject = format_resource(node_id)
        for name in filter(None, label.split(";") if multi_label else [label]):
            is_iri = re.fullmatch(IRI, name) and re.match(r"\w+://|urn:", name)
            term = format_resource(name) if is_iri else json.dumps(name, ensure_ascii=False)
            yield f"{subject} <urn:tfmarkov:label> {term} .\n"
        yield f'{subject} <urn:tfmarkov:probability> "{probability:.7g}"^^<{XSD}double> .\n'
