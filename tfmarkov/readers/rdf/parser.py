"""Parsing RDF files with Oxigraph."""

import codecs
import contextlib
import io
import re
from collections.abc import Iterable, Iterator
from operator import attrgetter
from pathlib import Path
from typing import BinaryIO
from xml.parsers import expat

import numpy as np
import pyoxigraph as ox

from tfmarkov.errors import InputError
from tfmarkov.readers.inputs import get_format_suffix, open_input
from tfmarkov.readers.limits import check_limit

SYNTAX_BY_SUFFIX = {
    ".nt": ox.RdfFormat.N_TRIPLES,
    ".nq": ox.RdfFormat.N_QUADS,
    ".trig": ox.RdfFormat.TRIG,
    **dict.fromkeys((".ttl", ".n3"), ox.RdfFormat.TURTLE),
    **dict.fromkeys((".rdf", ".owl", ".xml"), ox.RdfFormat.RDF_XML),
    **dict.fromkeys((".jsonld", ".json"), ox.RdfFormat.JSON_LD),
}
LINE_BASED_SUFFIXES = (".nt", ".nq")
# Relative IRIs are resolved against this base, which is then removed, so ids do not depend on the path.
BASE_IRI = "http://tfmarkov.invalid/"
BLOCK_BYTES = 2**20
# A language tag such as @en_US, which even the lenient parser refuses.
UNDERSCORE_TAG = re.compile(rb'("@(?<=[^\s\\,]"@)[A-Za-z]{2,3})_([A-Za-z0-9]{2,8}\s*[.,;\]<])')
# Strings, followed by the opening and closing tokens on which Oxigraph recurses.
JSON_TOKENS = re.compile(rb'"(?:[^"\\]++|\\.)*+"|([\[{])|([\]}])')
TRIPLE_TERM_TOKENS = re.compile(rb'"(?:[^"\\\n]++|\\.)*+"|(<<\()|(\)>>)')


class BlockStream:
    """A stream that reads blocks of whole lines, repairs their language tags, and limits their nesting."""

    def __init__(self, stream: BinaryIO, path: Path, block_bytes: int) -> None:
        self.stream = stream
        self.path = path
        self.block_bytes = block_bytes
        self.is_json = SYNTAX_BY_SUFFIX[get_format_suffix(path)] == ox.RdfFormat.JSON_LD
        self.buffer = io.BytesIO()
        self.block_count = 0
        self.repaired_tag_count = 0
        self.depth = 0

    def read(self, size: int = -1) -> bytes:
        if data := self.buffer.read(size):
            return data
        self.buffer = io.BytesIO(self.read_block())
        return self.buffer.read(size)

    def read_block(self) -> bytes:
        """Return about `block_bytes` bytes, up to the end of a line."""
        block = (self.stream.read(self.block_bytes) + self.stream.readline()).removeprefix(codecs.BOM_UTF8)
        if self.is_json or self.depth or b"<<(" in block:
            tokens = (JSON_TOKENS if self.is_json else TRIPLE_TERM_TOKENS).findall(block)
            depths = np.cumsum([self.depth, *(bool(opening) - bool(closing) for opening, closing in tokens)])
            check_limit(depths.max(), "levels of nesting", self.path)
            self.depth = max(depths[-1], 0)
        block, repaired_count = UNDERSCORE_TAG.subn(rb"\1-\2", block)
        self.repaired_tag_count += repaired_count
        self.block_count += bool(block)
        return block


def iterate_triples(path: Path, skip_bad_lines: bool, notes: list[str]) -> Iterator[str]:
    """Yield the triples of an RDF file in N-Triples syntax. Named graphs are merged.

    Raises:
        InputError: If the file has a syntax error or a remote context, or exceeds a limit.
    """
    is_line_based = get_format_suffix(path) in LINE_BASED_SUFFIXES
    if skip_bad_lines and not is_line_based:
        raise InputError(
            f"`skip_bad_lines` applies to N-Triples and N-Quads, in which lines are independent, not {path}."
        )
    try:
        if SYNTAX_BY_SUFFIX[get_format_suffix(path)] == ox.RdfFormat.RDF_XML:
            _check_xml(path)
        with open_input(path) as stream:
            blocks = BlockStream(stream, path, BLOCK_BYTES)
            quads = _parse_valid_lines(blocks, notes) if skip_bad_lines else _parse_quads(blocks, path)
            # A quad of the default graph is formatted as a triple, which saves an object per statement.
            has_named_graphs = SYNTAX_BY_SUFFIX[get_format_suffix(path)].supports_datasets
            yield from map(str, map(attrgetter("triple"), quads) if has_named_graphs else quads)
    except expat.ExpatError as error:
        raise InputError(f"{path}, line {error.lineno}: {expat.ErrorString(error.code)}.") from error
    except SyntaxError as error:
        if "LoadDocumentCallback" in error.msg:
            raise InputError(f"{path} has a remote @context, which is never fetched. Inline it.") from error
        cause = re.sub(r"^Parser error [^:]*: ", "", error.msg)
        remedy = "Correct the line, or pass --skip-bad-lines." if is_line_based else "Correct the line."
        raise InputError(
            f"{path}, line {error.lineno or _find_failing_line(path)}: {cause}. {remedy}"
        ) from error
    except MemoryError as error:
        raise InputError(
            f"{path} exceeds the limit of 16 MiB in a literal, or the memory: {error}."
        ) from error
    if blocks.repaired_tag_count:
        notes.append(f"Read {blocks.repaired_tag_count} invalid language tags such as en_US as en-US.")


def _parse_quads(content: BlockStream | bytes, path: Path) -> Iterable[ox.Quad]:
    syntax = SYNTAX_BY_SUFFIX[get_format_suffix(path)]
    return ox.parse(content, syntax, base_iri=BASE_IRI, lenient=True)  # type: ignore[arg-type]


def _parse_valid_lines(blocks: BlockStream, notes: list[str]) -> Iterator[ox.Quad]:
    """Parse each block, and a block with a syntax error again line by line."""
    skipped_lines = []
    line_count = 0
    while block := blocks.read_block():
        try:
            yield from list(_parse_quads(block, blocks.path))
        except SyntaxError:
            for line_number, line in enumerate(block.split(b"\n"), start=line_count + 1):
                try:
                    yield from list(_parse_quads(line, blocks.path))
                except SyntaxError:
                    skipped_lines.append(line_number)
        line_count += block.count(b"\n")
    if skipped_lines:
        notes.append(
            f"Skipped {len(skipped_lines):,} malformed lines of {blocks.path.name}, "
            f"first line {skipped_lines[0]}."
        )


def _check_xml(path: Path) -> None:
    """Refuse a truncated or deeply nested file. Oxigraph accepts the first and can crash on the second."""
    depth = 0

    def change_depth(step: int) -> None:
        nonlocal depth
        depth += step
        check_limit(depth, "levels of nesting", path)

    parser = expat.ParserCreate()
    parser.StartElementHandler = lambda name, attributes: change_depth(1)
    parser.EndElementHandler = lambda name: change_depth(-1)
    with open_input(path) as stream:
        parser.ParseFile(stream)


def _find_failing_line(path: Path) -> int:
    """Parse one line at a time, to locate a syntax error that has no line number."""
    with open_input(path) as stream:
        lines = BlockStream(stream, path, 0)
        with contextlib.suppress(SyntaxError):
            for _ in _parse_quads(lines, path):
                pass
    return lines.block_count
