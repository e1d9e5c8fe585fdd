"""RDF terms as node ids: an IRI without brackets, and a literal or blank node as N-Triples writes it."""

import json
import re

import pandas as pd

from tfmarkov.readers.tabular.numbers import PLAIN_NUMBER

XSD = "http://www.w3.org/2001/XMLSchema#"
RDF_TYPE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"
RDFS_SUBCLASS_OF = "http://www.w3.org/2000/01/rdf-schema#subClassOf"
IRI = r"[A-Za-z][A-Za-z0-9+.-]*:([^\x00-\x20<>\"{}|^`\\%]|%[0-9A-Fa-f]{2})*"
LANGUAGE_TAG = r"([A-Za-z]{2,8}|[xXiI])(-[A-Za-z0-9]{1,8})*"
DATE = r"-?\d{4,}-((0[13578]|1[02])-31|(0[13-9]|1[0-2])-30|(0[1-9]|1[0-2])-(0[1-9]|[12]\d))"
TIME_ZONE = r"(Z|[-+]\d\d:\d\d)?"
# The pattern of valid lexical forms, by a pattern of XSD datatype names.
LEXICAL_PATTERNS = {
    "integer|int|long|short|byte": r"[-+]?\d+",
    "nonNegativeInteger|positiveInteger|unsigned[A-Za-z]+": r"\+?\d+",
    "decimal": r"[-+]?(\d+\.?\d*|\.\d+)",
    "double|float": f"{PLAIN_NUMBER}|[-+]?INF|NaN",
    "boolean": "true|false|0|1",
    "date": DATE + TIME_ZONE,
    "dateTime": rf"{DATE}T([01]\d|2[0-4]):[0-5]\d:[0-5]\d(\.\d+)?{TIME_ZONE}",
    "gYear": rf"-?\d{{4,}}{TIME_ZONE}",
}


def get_lexical_forms(ids: pd.Series) -> pd.Series:
    """Return each literal's text, without quotation marks, language or datatype. Other ids are unchanged."""
    ids = ids.str.replace(f'^"1"\\^\\^<{XSD}boolean>$', "true", regex=True)
    ids = ids.str.replace(f'^"0"\\^\\^<{XSD}boolean>$', "false", regex=True)
    is_literal = ids.str.startswith('"')
    text = ids.mask(is_literal, ids.str.replace(r'"[^"]*$', "", regex=True).str.slice(1))
    has_escapes = is_literal & text.str.contains("\\", regex=False)
    text[has_escapes] = [
        re.sub(r"\\(u[0-9A-F]{4}|[tbnrf\"\\])", _decode_escape, item) for item in text[has_escapes]
    ]
    return text


def get_datatypes(ids: pd.Series) -> pd.Series:
    """Return the datatype IRI of each literal, and NaN for other terms. Tagged literals are strings."""
    literals = ids[ids.str.startswith('"')]
    datatypes = literals.str.replace(r'(?s)^.*"\^\^<(.*)>$', r"\1", regex=True)
    return datatypes.where(literals.str.endswith(">"), XSD + "string").reindex(ids.index)


def count_invalid_terms(ids: pd.Series) -> dict[str, int]:
    """Return how many of the distinct terms `ids` violate their specification, by kind."""
    is_literal = ids.str.startswith('"')
    iris = ids[~is_literal & ~ids.str.startswith(("_:", "<<("))]
    literals = ids[is_literal]
    tagged = literals[literals.str.contains('"@[^"]*$')]
    typed = literals[literals.str.endswith(">")]
    has_known_datatype = typed.str.match(f'.*"\\^\\^<{XSD}({"|".join(LEXICAL_PATTERNS)})>$')
    valid_literal = "|".join(f'"({form})"\\^\\^<{XSD}({names})>' for names, form in LEXICAL_PATTERNS.items())
    return {
        "IRIs": int((~iris.str.fullmatch(IRI)).sum()),
        "language tags": int((~tagged.str.fullmatch(f'.*"@{LANGUAGE_TAG}')).sum()),
        "typed literals": int((has_known_datatype & ~typed.str.fullmatch(valid_literal)).sum()),
    }


def format_resource(node_id: str) -> str:
    """Return the id of an IRI or blank node in N-Triples syntax."""
    if node_id.startswith("_:"):
        return node_id
    return "<" + re.sub(r'[\x00-\x20<>"{}|^`\\]', lambda match: f"\\u{ord(match[0]):04X}", node_id) + ">"


def _decode_escape(escape: re.Match[str]) -> str:
    return json.loads(f'"{escape[0]}"')
