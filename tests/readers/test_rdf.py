import gzip
import random

import numpy as np
import pyoxigraph as ox
import pytest
import rdflib
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.readers.helpers import get_contents, get_edge_set, get_node_types
from tfmarkov import InputError, load
from tfmarkov.io import feature_names
from tfmarkov.readers.rdf.terms import XSD

PREFIXES = "@prefix : <http://e/> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .\n"
PEOPLE = f"""{PREFIXES}
:ann :knows :bob ; :age 20 ; :born "2000-01-01"^^xsd:date ; :member true ; :home [ :city "Köln"@de ] .
:bob :knows :cy ; :age 40 ; :born "2000-01-03Z"^^xsd:date ; :member "0"^^xsd:boolean .
:bob :says "a \\"red\\"\\nfox" .
:cy :page "http://e/ann" ; :says "red hen, old hen" ; :likes ( :ann :ann :bob ) .
"""


@pytest.mark.parametrize("suffix", ["nt", "nq", "trig", "rdf", "jsonld", "nt.gz", "TTL.GZ"])
def test_each_format_gives_the_same_graph(write_file, suffix):
    syntax = ox.RdfFormat.from_extension(suffix.lower().removesuffix(".gz"))
    quads = ox.parse(PEOPLE, ox.RdfFormat.TURTLE)
    name = ox.NamedNode("http://e/graph") if syntax.supports_datasets else None
    content = ox.serialize([ox.Quad(*quad.triple, name) for quad in quads], format=syntax)
    path = write_file(f"kg.{suffix}", gzip.compress(content) if "." in suffix else content)
    assert get_contents(load(path)) == get_contents(load(write_file("kg.ttl", "\ufeff" + PEOPLE)))


def test_an_rdflib_graph_equals_its_file(write_file):
    text = PEOPLE.replace('"0"^^xsd:boolean', "false").replace("03Z", "03")
    assert get_contents(load(rdflib.Graph().parse(data=text))) == get_contents(
        load(write_file("kg.ttl", text))
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_rdflib_dataset_merges_its_graphs():
    dataset = rdflib.Dataset().parse(data=PREFIXES + ":g { :a :p :b } :a :q 1 .", format="trig")
    assert load(dataset).relations == ("http://e/p", "http://e/q")


def test_literals_are_nodes_and_features(write_file):
    graph = load(write_file("kg.ttl", PEOPLE))
    assert graph.directed
    assert {"http://e/ann", '"http://e/ann"', '"Köln"@de'} <= set(graph.ids)
    features = graph.features.toarray() if hasattr(graph.features, "toarray") else graph.features
    rows = features[graph.get_node_indices(["http://e/ann", "http://e/bob", "http://e/cy"])]
    column = dict(zip(feature_names(graph), rows.T.tolist(), strict=True))
    assert column["http://e/age"] == column["http://e/born"] == [-1, 1, 0]
    assert column["http://e/age is given"] == [1, 1, 0]
    assert column["http://e/member=false"] == [0, 1, 0]
    assert column["http://e/says has red"] == pytest.approx([0, 0.449436, 0.340244], abs=1e-6)
    assert load(write_file("kg.ttl", PEOPLE), literal_features=False).features is None


def test_invalid_terms_load_with_a_count(write_file):
    text = ':a :p <http://e/a b>, "x"@en-waytoolongtag, "y"@en_US ;'
    text += ' :n 1, 2, "many"^^xsd:integer ; :q "@to_me." .'
    graph = load(write_file("kg.ttl", PREFIXES + text))
    assert len(graph.edges) == 7
    assert {"http://e/a b", '"@to_me."'} <= set(graph.ids)
    assert "1 IRIs, 1 language tags, 1 typed literals" in graph.source["notes"][1]
    assert "1 invalid language tags such as en_US" in graph.source["notes"][0]


def format_shuffled_triples(triples, seed):
    rng = random.Random(seed)
    names = rng.sample(range(1000), 100)
    lines = [
        f"_:n{names[s]} <http://e/{p}> {o if isinstance(o, str) else f'_:n{names[o]}'} .\n"
        for s, p, o in triples
    ]
    return "".join(rng.sample(lines, len(lines)))


@pytest.mark.slow
@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.integers(0, 4), st.booleans()), min_size=1, max_size=25), st.integers(0, 6))
def test_order_and_blank_names_change_nothing(tmp_path_factory, tree, ring):
    triples = [(max(child - back, 0), "pq"[other], child + 1) for child, (back, other) in enumerate(tree)]
    triples += [(s + 30, p, o + 30) for s, p, o in triples]
    triples += [(70 + i, "p", 70 + (i + 1) % ring) for i in range(ring)]
    path, seen = tmp_path_factory.mktemp("blank") / "kg.nt", []
    for seed in range(2):
        path.write_text(format_shuffled_triples(triples, seed))
        graph = load(path)
        seen.append((graph.ids.tolist(), graph.edges.tolist()))
    assert seen[0] == seen[1]
    assert graph.num_nodes == 2 * len(tree) + 2 + ring


def test_blank_nodes_with_labels_get_the_same_split_under_any_names(write_file):
    triples = [(i, "kind", f'"{"ab"[i % 2]}"') for i in range(20)] + [
        (i, "n", f'"{i // 4}"') for i in range(20)
    ]
    first, second = (
        load(write_file("kg.nt", format_shuffled_triples(triples, seed)), label_predicate="kind")
        for seed in (0, 1)
    )
    assert get_contents(first) == get_contents(second)


def test_a_blank_node_keeps_its_id_until_it_changes(write_file):
    def get_blank_ids(text):
        return {name for name in load(write_file("kg.ttl", PREFIXES + text)).ids if name.startswith("_:")}

    old = get_blank_ids(":a :home [ :zip 1 ] . :b :home [ :in [ :zip 2 ] ] .")
    new = get_blank_ids(":A :home [ :zip 0 ] . :a :home [ :zip 1 ] . :b :home [ :in [ :zip 3 ] ] .")
    assert (len(old), len(new), len(old & new)) == (3, 4, 1)


XML = '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">\n<rdf:Description rdf:about="http://e/a">\n'


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("kg.ttl", PREFIXES + ":a :p :b .\n:a :p ; .\n", r"kg\.ttl, line 3"),
        ("kg.jsonld", '{\n"@id" "a"}', r"kg\.jsonld, line 2"),
        ("kg.rdf", XML + "<rdf:value>1</rdf:value>", r"kg\.rdf, line 3"),
        ("kg.rdf", XML + "<value>1</value>\n</rdf:Description>\n</rdf:RDF>\n", r"kg\.rdf, line 3"),
        ("kg.jsonld", '{"@context": "file:///context.jsonld", "@id": "a"}', "never fetched"),
        ("kg.ttl", PREFIXES, "graph is empty"),
        ("kg.ttl", "", "is empty"),
        ("kg.doc", "x", "unknown file extension"),
    ],
)
def test_syntax_errors_name_the_line(write_file, name, text, message):
    with pytest.raises(InputError, match=message):
        load(write_file(name, text))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["aifb", "mutag"])
def test_plain_files_give_the_named_data_sets(shared_data, name):
    directory, expected = shared_data / name, load(name)
    graph = load(directory / f"{name}_stripped.nt.gz", labels=directory / "completeDataset.tsv")
    assert (graph.relations, graph.classes) == (expected.relations, expected.classes)
    for part in ("ids", "edges", "edge_types", "labels"):
        np.testing.assert_array_equal(getattr(graph, part), getattr(expected, part))


def test_relative_iris_are_ids_as_written(write_file):
    path = write_file("kg.ttl", "@prefix : <#> . :ann :knows :bob, <cy> .")
    graph = load(path, features={"ann": 1})
    assert get_edge_set(graph) == {("#ann", "#bob", "#knows"), ("#ann", "cy", "#knows")}
    assert graph.num_nodes == 3


def test_malformed_lines_are_skipped_on_request(write_file):
    lines = [f"<urn:k{index}> <urn:next> <urn:k{index + 1}> .\n" for index in range(6)]
    path = write_file("kg.nt", "".join([*lines[:2], '<urn:k1> <urn:name> "Orla .\n', *lines[2:]]))
    with pytest.raises(InputError, match=r"line 3.*--skip-bad-lines"):
        load(path)
    graph = load(path, skip_bad_lines=True)
    assert get_contents(graph) == get_contents(load(write_file("valid.nt", "".join(lines))))
    assert graph.source["notes"] == ["Skipped 1 malformed lines of kg.nt, first line 3."]


def nest_triples(suffix, depth):
    if suffix == "jsonld":
        return '{"urn:p": ' * depth + "1" + "}" * depth
    if suffix == "rdf":
        opening, closing = '<rdf:value rdf:parseType="Resource">', "</rdf:value>"
        return XML + opening * depth + closing * depth + "</rdf:Description></rdf:RDF>"
    return "<urn:s> <urn:p> " + "<<( <urn:s> <urn:p> " * depth + "<urn:o>" + " )>>" * depth + " .\n"


@pytest.mark.parametrize("suffix", ["jsonld", "nt", "ttl", "rdf"])
def test_nesting_is_limited(write_file, suffix):
    assert len(load(write_file(f"kg.{suffix}", nest_triples(suffix, 190))).edges) in (1, 190)
    with pytest.raises(InputError, match="limit of 200 levels of nesting"):
        load(write_file(f"kg.{suffix}", nest_triples(suffix, 100_000)))


def test_oversized_literal_raises_input_error(write_file):
    with pytest.raises(InputError, match="limit of 16 MiB"):
        load(write_file("kg.nt", f'<urn:s> <urn:p> "{"x" * 20_000_000}" .\n'))


def test_node_types_follow_classes_and_datatypes(write_file):
    text = ":ann a :Person, :Driver ; :age 20 ; :wins :spa . :bob a :Person . :cy :age 30 . :spa a :Circuit ."
    node_types = get_node_types(load(write_file("kg.ttl", PREFIXES + text)))
    assert [node_types[f"http://e/{name}"] for name in ("ann", "bob", "cy")] == ["http://e/Person"] * 3
    assert node_types["http://e/spa"] == "http://e/Circuit"
    assert node_types[f'"20"^^<{XSD}integer>'] == f"{XSD}integer"


def test_class_that_is_the_label_is_no_node_type(write_file):
    text = "".join(f":p{index} a :Kind{index % 2} ; :knows :p0 .\n" for index in range(20))
    assert load(write_file("kg.ttl", PREFIXES + text), label_predicate="type").node_types is None
