"""The record of how a graph was read."""

from typing import TypedDict

from tfmarkov.files import JSONObject


class Provenance(TypedDict, total=False):
    """The keys of `Graph.source`. A graph that was constructed from arrays has none of them."""

    data: str | None  # the data set's name or the absolute path of the source
    format: str  # the name of the reader
    options: JSONObject  # the read options that differ from their defaults
    checksums: dict[str, str]  # the SHA-256 digest of each input file, by file name
    paths: list[str]  # the absolute path of each input file
    formats: dict[str, JSONObject]  # the number and date formats of each table
    rdf: bool  # whether node ids are RDF terms
    notes: list[str]  # messages for the user
    removed: list[str]  # relations and columns that were left out
    missing: list[str]  # labeled ids that the graph lacks
    duplicates: dict[str, str]  # for each labeled id that copies a record, the id of the first copy
    unseen: dict[str, int]  # with `like`: the number of new nodes, columns and relations
    absent: dict[str, list[str]]  # with `like`: earlier ids that have no label now, by part of the split
