"""Delimited text files."""

import codecs
import csv
import functools
import io
import itertools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tfmarkov.errors import InputError
from tfmarkov.readers.inputs import open_input
from tfmarkov.readers.limits import LIMITS
from tfmarkov.readers.tabular.layout import SAMPLE_ROWS, LayoutHints, build_frame

SEPARATORS = "\t;,| "
MIN_ARROW_BYTES = 2**20
ARROW_BLOCK_BYTES = 2**23  # a longer row fails in Arrow, so the limit on a cell still applies
COMMENT_LINE = re.compile(r"[#%]+(\s|$)|%%|```|\"?sep=.\"?\s*$")
# A line of `networkx.write_edgelist`, such as "0 1 {'weight': 4}".
ATTRIBUTE_LINE = re.compile(r"[^\s,;]+([\s,;])[^\s,;]+\1\{('.*)?\}\s*$")


def read_delimited(
    path: Path, encoding: str | None, hints: LayoutHints, notes: list[str]
) -> tuple[pd.DataFrame, bool]:
    """Return the result of `build_frame` for a file in UTF-8, UTF-16, or `encoding` (default: cp1252)."""
    with open_input(path) as stream:
        content = stream.read()
    encoding = _detect_encoding(content, encoding, path, notes)
    lines = _decode_lines(content, encoding)
    head = list(itertools.islice(lines, SAMPLE_ROWS))
    for index, line in enumerate(head):
        if not COMMENT_LINE.match(line):
            break
        head[index] = "\n"
    lines = itertools.chain(head, lines)
    if match := ATTRIBUTE_LINE.match(next(filter(str.strip, head), "")):
        return _parse_attribute_lines(lines, match[1], path), True

    csv.field_size_limit(LIMITS["characters in a cell"])
    reader = None
    try:
        separator = max(SEPARATORS, key=lambda candidate: _score_separator(head, candidate))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        read_cells = None
        if hints.is_database_table and len(content) >= MIN_ARROW_BYTES:
            read_cells = functools.partial(_read_regular_cells, content, encoding, separator)
        return build_frame(reader, path, hints, notes, read_cells)
    except csv.Error as error:
        location = f"{path}, line {reader.line_num}" if reader else path
        if "field limit" in str(error):
            raise InputError(
                f"{location} exceeds the limit of {csv.field_size_limit():,} characters in a cell."
            ) from error
        raise InputError(f"{location}: {error}. Check its quotation marks.") from error


def _detect_encoding(content: bytes, encoding: str | None, path: Path, notes: list[str]) -> str:
    if content.isascii() and b"\0" not in content and encoding is None:
        return "utf_8"
    encodings = ["utf_8", "utf_16", encoding or "cp1252"]
    matches = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=math.inf)
    # The library ranks by plausibility, and would sometimes read valid UTF-8 as cp1252.
    match = min(matches, key=lambda candidate: not candidate.encoding.startswith("utf"), default=None)
    if match is None:
        raise InputError(f"{path} is not text in any of {', '.join(encodings)}. Set --encoding.")
    if not match.encoding.startswith("utf"):
        notes.append(f"Read {path.name} as {match.encoding}. --encoding selects another encoding.")
    return match.encoding


def _decode_lines(content: bytes, encoding: str) -> Iterator[str]:
    text = io.TextIOWrapper(io.BytesIO(content), encoding)
    if content.isascii() and b"\0" not in content:
        return text
    # macOS stores an accent as a separate character, which would make two ids of one.
    return (unicodedata.normalize("NFC", line.removeprefix("\ufeff").replace("\0", "")) for line in text)


def _read_regular_cells(content: bytes, encoding: str, separator: str, width: int) -> pd.DataFrame | None:
    """Return all rows as Arrow parses them, or `None` if the `csv` module could give another result."""
    if encoding != "utf_8":
        content = content.decode(encoding).encode()
    content = content.removeprefix(codecs.BOM_UTF8)
    if separator == " " or b"\0" in content:
        return None
    # Arrow accepts unbalanced quotation marks, and does not skip spaces before them.
    cell = rf'(?:"(?:[^"\r]|"")*"| *(?:[^" \r\n{separator}][^\r\n{separator}]*)?)'
    pattern = rf"^(?:{cell}[\r\n{separator}])*{cell}$"
    if (
        b'"' in content
        and not pc.match_substring_regex(pa.scalar(content, pa.large_binary()), pattern).as_py()
    ):
        return None
    names = [str(index) for index in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, block_size=ARROW_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    is_ascii = content.isascii()
    columns = {}
    for index in range(width):
        cells = table.column(0) if is_ascii else pc.utf8_normalize(table.column(0), "NFC")
        columns[index] = pd.array(pc.utf8_trim_whitespace(cells), dtype="str")
        table = table.remove_column(0)
    return pd.DataFrame(columns, index=pd.RangeIndex(1, len(columns[0]) + 1), copy=False)


def _score_separator(lines: list[str], separator: str) -> float:
    """Return the share of rows that `separator` splits into the most common number of cells."""
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    widths = [len(row) for row in rows if "".join(row).strip()]
    share = max(Counter(width for width in widths if width > 1).values(), default=0) / max(len(widths), 1)
    # Spaces are common inside cells, so any other separator that splits most rows takes precedence.
    return 0.3 * share if separator == " " else share


def _parse_attribute_lines(lines: Iterable[str], separator: str, path: Path) -> pd.DataFrame:
    import networkx as nx

    try:
        graph = nx.parse_edgelist(filter(str.strip, lines), None, separator, nx.MultiDiGraph)
    except (TypeError, IndexError) as error:
        raise InputError(f"{path} is not a valid NetworkX edge list: {error}") from error
    frame = nx.to_pandas_edgelist(graph).fillna({"weight": 1})
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
