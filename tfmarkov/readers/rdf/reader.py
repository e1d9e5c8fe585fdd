"""The reader of RDF. Every term is a node, and the literals of a predicate are also a column."""

import bisect
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyoxigraph as ox

from tfmarkov.errors import InputError
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.indexing import iterate_groups, make_id_index
from tfmarkov.readers.inputs import get_format_suffix, is_from_package
from tfmarkov.readers.limits import check_limit
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.raw_dataset import RawColumn, RawDataset
from tfmarkov.readers.rdf.parser import BASE_IRI, SYNTAX_BY_SUFFIX, iterate_triples
from tfmarkov.readers.rdf.terms import XSD, count_invalid_terms, get_lexical_forms
from tfmarkov.readers.tabular.formats import ValueFormats

if TYPE_CHECKING:
    import rdflib

TRIPLES_PER_CHUNK = 50_000


class RdfReader:
    """Reads an RDF file, or an rdflib graph or dataset."""

    format_name = "rdf"
    suffixes = tuple(SYNTAX_BY_SUFFIX)
    option_names = ("literal_features", "skip_bad_lines")

    def can_read(self, source: object) -> bool:
        is_graph = is_from_package(source, "rdflib") and hasattr(source, "triples")
        return is_graph or get_format_suffix(source) in self.suffixes

    def read_dataset(
        self, source: Path | rdflib.Graph, options: ReadOptions, context: ReadContext
    ) -> RawDataset:
        if isinstance(source, Path):
            triples = iterate_triples(source, options.skip_bad_lines, context.notes)
            dataset = _index_triples(triples, str(source), context.notes)
            context.record_file(source)
        else:
            dataset = _index_triples(_iterate_rdflib_triples(source), "The rdflib graph", context.notes)
        dataset.columns = _collect_literal_columns(dataset, ValueFormats(options.decimal, options.day_first))
        context.used_options |= {"decimal", "day_first"}
        return dataset


def _iterate_rdflib_triples(graph: rdflib.Graph) -> Iterator[str]:
    import rdflib

    def format_term(term: rdflib.term.Node) -> str:
        if not isinstance(term, rdflib.Literal):
            return f"_:{term}" if isinstance(term, rdflib.BNode) else f"<{term}>"
        text = str(ox.Literal(str(term)))
        if term.language:
            return f"{text}@{term.language.lower()}"
        return (
            text if str(term.datatype or XSD + "string") == XSD + "string" else f"{text}^^<{term.datatype}>"
        )

    statements = graph.quads() if graph.context_aware and hasattr(graph, "quads") else graph
    return (" ".join(map(format_term, statement[:3])) for statement in statements)


def _index_triples(triples: Iterator[str], source_name: str, notes: list[str]) -> RawDataset:
    """Number the terms and predicates of triples in N-Triples syntax, in sorted order."""
    endpoint_chunks: list[pa.DictionaryArray] = []
    predicate_chunks: list[pa.DictionaryArray] = []
    for chunk in itertools.batched(triples, TRIPLES_PER_CHUNK, strict=False):
        check_limit(len(endpoint_chunks) * TRIPLES_PER_CHUNK + len(chunk), "rows", source_name)
        subject_and_rest = pc.split_pattern(pa.array(chunk, pa.large_string()), " <", max_splits=1)
        predicate_and_object = pc.split_pattern(pc.list_element(subject_and_rest, 1), "> ", max_splits=1)
        predicate_chunks.append(pc.list_element(predicate_and_object, 0).dictionary_encode())
        terms = pa.concat_arrays(
            [pc.list_element(subject_and_rest, 0), pc.list_element(predicate_and_object, 1)]
        )
        endpoint_chunks.append(terms.take(np.arange(len(terms)).reshape(2, -1).T.ravel()).dictionary_encode())
    if not endpoint_chunks:
        raise InputError(f"{source_name} has no triples, so the graph is empty.")
    edge_types, predicates = _factorize_chunks(predicate_chunks)
    endpoints, terms = _factorize_chunks(endpoint_chunks)

    # Sorting in the order of `Graph.edges` removes repeated triples, and makes the sort in `Graph` cheap.
    sizes = (len(predicates), len(terms), len(terms))
    keys = np.ravel_multi_index((edge_types, endpoints[::2], endpoints[1::2]), sizes)
    keys.sort()
    edge_types, subjects, objects = np.unravel_index(keys[np.diff(keys, prepend=-1) > 0], sizes)

    # Without its brackets an IRI still differs from a literal with the same text, which has quotation marks.
    is_iri = pc.and_(pc.starts_with(terms, "<"), pc.invert(pc.starts_with(terms, "<<(")))
    ids = pd.Series(pc.if_else(is_iri, pc.utf8_slice_codeunits(terms, 1, -1), terms), dtype=str)
    relations = pd.Series(predicates, dtype=str)
    invalid_counts = count_invalid_terms(pd.concat([ids, relations], ignore_index=True))
    if descriptions := [f"{count} {kind}" for kind, count in invalid_counts.items() if count]:
        notes.append(f"Loaded terms that are readable but invalid: {', '.join(descriptions)}.")
    return RawDataset(
        make_id_index(ids.str.removeprefix(BASE_IRI)),
        np.column_stack([subjects, objects]),
        edge_types.astype(np.int32),
        relations.str.removeprefix(BASE_IRI).tolist(),
        is_rdf=True,
    )


def _factorize_chunks(chunks: list[pa.DictionaryArray]) -> tuple[np.ndarray, pa.Array]:
    """Return codes into the sorted distinct terms, and those terms. Clears `chunks` to free their memory."""
    unified = pa.chunked_array(chunks).unify_dictionaries()
    chunks.clear()
    terms = unified.chunk(0).dictionary
    order = pc.sort_indices(terms).to_numpy()
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order))
    return np.concatenate([rank[chunk.indices.to_numpy()] for chunk in unified.chunks]), terms.take(order)


def _collect_literal_columns(dataset: RawDataset, formats: ValueFormats) -> dict[str, RawColumn]:
    # A quotation mark sorts before "<" and "_", so the literals are the first nodes.
    literal_count = bisect.bisect(dataset.ids, False, key=lambda node_id: not node_id.startswith('"'))
    text = get_lexical_forms(pd.Series(dataset.ids[:literal_count], dtype=str)).str.strip()
    literal_edges = np.flatnonzero(dataset.edges[:, 1] < literal_count)
    columns = {}
    for relation, rows in iterate_groups(dataset.get_edge_types()[literal_edges]):
        subjects, objects = dataset.edges[literal_edges[rows]].T
        values = text.iloc[objects]
        is_filled = (values != "").to_numpy()
        columns[dataset.relations[relation]] = RawColumn(
            subjects[is_filled], values[is_filled], None, formats
        )
    return columns
