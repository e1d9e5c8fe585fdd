"""The available readers."""

from pathlib import Path

from tfmarkov.errors import InputError
from tfmarkov.readers.base import Reader
from tfmarkov.readers.graph_object import GraphReader
from tfmarkov.readers.matrix_market import MatrixMarketReader
from tfmarkov.readers.networkx_graph import NetworkXReader
from tfmarkov.readers.npz import NpzReader
from tfmarkov.readers.rdf.reader import RdfReader
from tfmarkov.readers.scipy_matrix import SciPyReader
from tfmarkov.readers.spektral_graph import SpektralReader
from tfmarkov.readers.tabular.edge_table import EdgeTableReader
from tfmarkov.readers.tabular.link_directory import LinkDirectoryReader
from tfmarkov.readers.tabular.manifest import ManifestReader

READERS: tuple[Reader, ...] = (
    GraphReader(),
    LinkDirectoryReader(),
    EdgeTableReader(),
    ManifestReader(),
    RdfReader(),
    NpzReader(),
    MatrixMarketReader(),
    NetworkXReader(),
    SpektralReader(),
    SciPyReader(),
)


def find_reader(source: object) -> Reader:
    """Return the first of `READERS` that can read `source`, an absolute `Path` or an object in memory.

    Raises:
        InputError: If no reader supports the file extension or the type of `source`.
    """
    for reader in READERS:
        if reader.can_read(source):
            return reader
    if isinstance(source, Path):
        suffixes = ", ".join(suffix for reader in READERS for suffix in reader.suffixes)
        raise InputError(f"{source} has an unknown file extension. Supported extensions: {suffixes}.")
    raise InputError(
        "`source` must be a name, a path, a DataFrame, or a Spektral, rdflib, NetworkX or SciPy graph. "
        f"For an array of edges, use `tfmarkov.Graph(edges)`. Received: type={type(source).__name__}."
    )
