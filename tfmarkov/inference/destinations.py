"""Checks that an output file has a supported format and does not replace an input."""

from collections.abc import Collection, Iterable
from pathlib import Path

from tfmarkov.data import Graph
from tfmarkov.errors import InputError
from tfmarkov.files import compute_checksum

DELIMITERS = {".csv": ",", ".tsv": "\t"}
TABLE_SUFFIXES = (*DELIMITERS, ".parquet")
RDF_SUFFIXES = (".nt", ".ttl")


def check_suffix(path: Path, suffixes: Collection[str]) -> None:
    """Raise `InputError` unless the suffix of `path` is one of `suffixes`, in any letter case."""
    if path.suffix.lower() not in suffixes:
        raise InputError(
            f"Cannot write this output to {path}. End its name in one of: {', '.join(suffixes)}."
        )


def check_is_not_input(path: Path, graphs: Iterable[Graph], protected_paths: Iterable[Path]) -> None:
    """Raise `InputError` if `path` is one of `protected_paths`, or a file that one of `graphs` was read from.

    An input is recognized through any link to it, and by its content if it was moved.
    """
    destination = path.resolve()  # as in `write_atomically`: `missing/../name` does not exist, and `name` may
    if not destination.is_file():
        return
    input_paths = list(protected_paths)
    checksums: set[str] = set()
    for graph in graphs:
        input_paths += _list_input_paths(graph)
        checksums.update(graph.source.get("checksums", {}).values())
    is_same_file = any(input_path.exists() and destination.samefile(input_path) for input_path in input_paths)
    if is_same_file or compute_checksum(destination) in checksums:
        raise InputError(
            f"{path} is an input or a file of the run, and would be overwritten. Choose another -o."
        )


def _list_input_paths(graph: Graph) -> list[Path]:
    source = graph.source
    options = source.get("options", {})
    names = [source.get("data"), options.get("labels"), options.get("features"), *source.get("paths", ())]
    if "paths" not in source and (data := source.get("data")):
        # Format 1 recorded only the names of the files that a manifest or a directory refers to.
        directory = Path(data) if Path(data).is_dir() else Path(data).parent
        names += [directory / name for name in source.get("checksums", {})]
    return [Path(name) for name in names if name and Path(name).is_absolute()]
