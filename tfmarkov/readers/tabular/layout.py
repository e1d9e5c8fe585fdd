"""Separating the data rows of a text file or sheet from its title, header, counts and footer."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tfmarkov.errors import InputError
from tfmarkov.readers.limits import check_limit
from tfmarkov.readers.tabular.spelling import to_column_key

SAMPLE_ROWS = 200
MAX_TITLE_ROWS = 20
MAX_FOOTER_ROWS = 8
CELLS_PER_CHUNK = 20_000
LETTER = re.compile(r"[^\W\d]")
PHRASE = re.compile(r"[^\W\d]{2} +[^\W\d]{2}")
TOTAL_CELL = re.compile(r"(?i)((grand |sub)?totals?|sum|average|mean|count)\b:?$")
FOOTER_CELL = re.compile(
    r"(?i)#\s|```|[-=*]{3}|©|\(?\d+ (rows?|records?|lines?|edges|nodes)\b|(source|notes?):"
    r"|(grand )?total\b|(generated|exported|printed|copyright|end of|page \d|rows|records)\b|eof$"
)

type Row = list[str]


@dataclass(frozen=True)
class LayoutHints:
    """What the caller knows about a table.

    Attributes:
        column_keys: The keys of the column names that a header is expected to have.
        node_ids: The ids of the graph, which occur only in data rows.
        header: Whether the table has a header, if the user said so.
        is_edge_table: Whether the table needs two columns, and may start with a line of counts.
        is_database_table: Whether the table may have no rows, and may keep Arrow types.
    """

    column_keys: Collection[str] = ()
    node_ids: Container[str] = ()
    header: bool | None = None
    is_edge_table: bool = False
    is_database_table: bool = False


def build_frame(
    rows: Iterable[Row],
    path: Path,
    hints: LayoutHints,
    notes: list[str],
    read_cells: Callable[[int], pd.DataFrame | None] | None = None,
) -> tuple[pd.DataFrame, bool]:
    """Return the cells as strings indexed by row number, and whether there is a header.

    Without a header, the columns are named "1", "2", and so on. `read_cells` is a faster source of
    all `rows`. It takes their width, and returns `None` if some have another.

    Raises:
        InputError: If a row has the wrong number of cells, or the layout is ambiguous.
    """
    rows = iter(rows)
    sample = [[cell.strip() for cell in row] for row in itertools.islice(rows, SAMPLE_ROWS)]
    if max(map(_count_filled, sample), default=0) < (2 if hints.is_edge_table else 1):
        raise InputError(f"{path} has no table of two or more columns. Separate them with commas or tabs.")
    _split_leading_rows(sample)
    start, has_known_names = _find_first_row(sample, hints)
    if any(map(any, sample[:start])):
        notes.append(f"Skipped the title in the first {start} rows of {path.name}.")
    first_row = sample[start]
    body = [row for row in sample[start + 1 :] if any(row) and row != first_row]
    has_header = hints.header
    if has_header is None:
        has_header = has_known_names or _is_header(first_row, body[:-MAX_FOOTER_ROWS] or body, hints.node_ids)
    may_be_counts = hints.is_edge_table and hints.header is None and "".join(first_row).isdigit()
    width = _get_width(first_row)
    if not has_header:
        width = max(map(_get_width, body if may_be_counts and body else [first_row, *body]))
    check_limit(width, "columns", path)

    ragged_rows: dict[int, Row] = {}
    if read_cells is None or start > 0 or (frame := read_cells(width)) is None:
        frame, ragged_rows = _collect_cells(itertools.chain(sample[start:], rows), start + 1, width, path)
    else:
        check_limit(len(frame), "rows", path)
        is_used = np.logical_or.reduce([(frame[column] != "").to_numpy() for column in frame])
        frame = frame if is_used.all() else frame[is_used]
    is_first_row_copy = _find_copies(frame, first_row)
    if has_header and hints.header is None and not has_known_names:
        _check_single_header(sample, start, hints.node_ids, path)
        has_header = not any(
            frame[column][~is_first_row_copy].isin(first_row).any() for column in frame.columns[:3]
        )
    if has_header:
        frame = frame[~is_first_row_copy]
    frame = _drop_footer(frame, ragged_rows, hints.node_ids, path, notes)
    if may_be_counts and _is_count_row(first_row, frame.iloc[1:], start + 1 in ragged_rows, path):
        notes.append(f"Skipped the counts of nodes and edges in row {start + 1} of {path.name}.")
        frame = frame.iloc[1:]
    if len(invalid_rows := frame.index.intersection(list(ragged_rows))):
        row = ragged_rows[invalid_rows[0]]
        raise InputError(
            f"{path}, row {invalid_rows[0]} has {len(row)} cells, not {width}: {str(row)[:80]}. "
            "Complete or remove it, and quote cells that contain a separator."
        )
    names = first_row[:width] if has_header else [str(index + 1) for index in range(width)]
    return frame.set_axis(names, axis=1), has_header


def _count_filled(row: Row) -> int:
    return sum(map(bool, row))


def _get_width(row: Row) -> int:
    return max((index + 1 for index, cell in enumerate(row) if cell), default=0)


def _get_shape(cell: str) -> str:
    """Return `cell` with each number replaced by 0."""
    return re.sub(r"-?\d[\d.,]*", "0", cell)


def _split_leading_rows(rows: list[Row]) -> None:
    """Split, in place, the rows at the top that are data with another separator rather than a title."""
    body = [row for row in rows if _count_filled(row) > 1]
    if len(body) < sum(map(any, rows)) / 2 or len(rows[0]) > 1:
        return
    width = Counter(map(_get_width, body)).most_common()[0][0]
    cells = {cell for row in body for cell in row}
    shapes = {shape for shape in map(_get_shape, cells) if "0" in shape}
    for index, row in enumerate(rows[: rows.index(body[0])]):
        parts = re.split(r"[\s,;|]+", "".join(row))
        if len(parts) == width and (cells.intersection(parts) or shapes.issuperset(map(_get_shape, parts))):
            rows[index] = parts


def _find_first_row(rows: list[Row], hints: LayoutHints) -> tuple[int, bool]:
    """Return the index of the first row below any title, and whether it has expected column names."""
    filled = list(map(_count_filled, rows))
    min_filled = min(max(filled), 2)
    row_counts = Counter(cell for row in set(map(tuple, rows)) for cell in set(row))
    best_index = best_name_count = 0
    for index, row in enumerate(rows[:MAX_TITLE_ROWS]):
        name_count = sum(to_column_key(cell) in hints.column_keys and row_counts[cell] == 1 for cell in row)
        if name_count == 1 and any(row_counts[cell] > 1 and LETTER.search(cell) for cell in row):
            continue  # an edge in which a node or relation has a name such as "type"
        is_below_title = index == 0 or (
            filled[index - 1] < filled[index] and (index < 3 or not filled[index - 1])
        )
        is_below_title |= index == 1 and not hints.is_edge_table and to_column_key("".join(row[:1])) == "id"
        if (
            name_count > best_name_count
            and filled[index] >= min_filled
            and (name_count > 1 or is_below_title)
        ):
            best_index = index
            best_name_count = name_count
    if best_name_count:
        return best_index, True
    candidates = [index for index, count in enumerate(filled) if count >= min_filled]
    common_width = Counter(len(rows[index]) for index in candidates).most_common()[0][0]
    start = next(index for index in candidates if len(rows[index]) >= common_width)
    return next(index for index in candidates if all(filled[index:start])), False


def _is_header(row: Row, body: list[Row], node_ids: Container[str]) -> bool:
    """Return whether `row` is a header: its words do not recur, and it is not written like the body."""
    cells = {cell for body_row in body for cell in body_row}
    if any(LETTER.search(cell) and (cell in cells or cell in node_ids or "://" in cell) for cell in row):
        return False
    is_like_body = False
    for cell, *column in zip(row, *body, strict=False):
        shape = _get_shape(cell)
        body_shapes = set(map(_get_shape, filter(None, column)))
        if body_shapes and "0" not in shape and all("0" in body_shape for body_shape in body_shapes):
            return True
        is_like_body |= "0" in shape and (shape in body_shapes or shape == "0")
    return not is_like_body


def _check_single_header(rows: list[Row], start: int, node_ids: Container[str], path: Path) -> None:
    """Refuse a second candidate header below an empty row, because the rows above it may be a title."""
    for index in range(start + 2, min(len(rows) - 1, start + 6)):
        if any(rows[index]) and not any(rows[index - 1]):
            cells_above = {cell for row in rows[start:index] for cell in row if cell}
            is_disjoint = cells_above.isdisjoint(cell for row in rows[index:] for cell in row)
            if is_disjoint and _is_header(rows[index], list(filter(any, rows[index + 1 :])), node_ids):
                raise InputError(
                    f"The header of {path} could be row {start + 1} or row {index + 1}. "
                    "Remove any title above it, and the empty row."
                )
            return


def _collect_cells(
    rows: Iterable[Row], row_number: int, width: int, path: Path
) -> tuple[pd.DataFrame, dict[int, Row]]:
    """Return the non-empty rows, padded or cut to `width`, and the ragged ones as they were, by number."""
    chunks = []
    row_numbers = []
    ragged_rows = {}
    for batch in itertools.batched(rows, max(CELLS_PER_CHUNK // width, 100), strict=False):
        check_limit(row_number, "rows", path)
        chunk = list(batch)
        for index in np.flatnonzero(np.fromiter(map(len, chunk), int) != width).tolist():
            row = chunk[index]
            if "".join(row[width:] if len(row) > width else row).strip():
                ragged_rows[row_number + index] = row
            chunk[index] = (row + [""] * width)[:width]
        cells = pc.utf8_trim_whitespace(pa.array(chunk, pa.list_(pa.large_string())).values)
        is_used = pc.binary_length(cells).to_numpy().reshape(-1, width).any(axis=1)
        is_used[[number - row_number for number in ragged_rows if number >= row_number]] = True
        chunks.append(cells.filter(np.repeat(is_used, width)))
        row_numbers.append(row_number + np.flatnonzero(is_used))
        row_number += len(chunk)
        if len(ragged_rows) > SAMPLE_ROWS:
            break  # too many for a footer, so `build_frame` reports the first
    cells = pa.concat_arrays(chunks)
    columns = {index: pd.array(cells[index::width], dtype="str") for index in range(width)}
    return pd.DataFrame(columns, index=np.concatenate(row_numbers)), ragged_rows


def _find_copies(frame: pd.DataFrame, row: Row) -> np.ndarray:
    """Return which rows of `frame` start with the same cells as `row`, in any usual letter case."""
    matches = [
        frame[column].isin({cell, cell.lower(), cell.upper(), cell.title()}).to_numpy()
        for column, cell in zip(frame.columns[:5], row, strict=False)
    ]
    return np.logical_and.reduce(matches)


def _drop_footer(
    frame: pd.DataFrame, ragged_rows: Container[int], node_ids: Container[str], path: Path, notes: list[str]
) -> pd.DataFrame:
    """Remove the last rows if they are totals or remarks, which are not written like the rows above."""
    end = len(frame)
    rows = frame.iloc[-SAMPLE_ROWS:].to_numpy(object).tolist()
    data_rows = [row for row in rows[:-MAX_FOOTER_ROWS] or rows[:-1] if not FOOTER_CELL.match(row[0])]
    id_shapes = {_get_shape(row[0]) for row in data_rows}
    has_numbered_ids = len(id_shapes) == 1 and "0" in min(id_shapes)
    has_phrase_ids = any(map(PHRASE.search, id_shapes))
    row_numbers = frame.index[-MAX_FOOTER_ROWS:]
    rows_after_gap = row_numbers[1:][np.diff(row_numbers) > 1]
    for row_number, row in zip(row_numbers[:0:-1], reversed(rows), strict=False):
        cell = next(filter(None, row), "")
        is_ragged = row_number in ragged_rows
        is_detached = (rows_after_gap <= row_number).any()
        is_unlike_ids = has_numbered_ids and _get_shape(row[0]) not in id_shapes
        if TOTAL_CELL.match(cell) or FOOTER_CELL.match(cell):
            is_footer = is_unlike_ids or is_detached or is_ragged or not all(row[:2])
        elif PHRASE.search(cell) and not has_phrase_ids:
            mentions_node = any(_get_shape(other) in id_shapes for other in row[1:2] if LETTER.search(other))
            is_footer = (is_ragged and _count_filled(row) == 1) or (is_unlike_ids and not mentions_node)
        else:
            break
        if cell in node_ids or (frame.iloc[:, :3] == cell).to_numpy().sum() > 1:
            break  # a node with such a name
        if not is_footer and TOTAL_CELL.match(cell):
            raise InputError(
                f"{path}, row {row_number} could be a row of totals or a node named {cell!r}. "
                "Remove it, or move it up if it is data."
            )
        if not is_footer:
            break
        end -= 1
    if end < len(frame):
        notes.append(f"Skipped the footer of {path.name}, from row {frame.index[end]} on.")
    return frame.iloc[:end]


def _is_count_row(row: Row, body: pd.DataFrame, is_ragged: bool, path: Path) -> bool:
    """Return whether `row` is "N M" or "N N M", the numbers of nodes and edges in `body`."""
    *node_counts, edge_count = map(int, filter(None, row))
    if len(set(node_counts)) != 1 or len(body) not in (edge_count, 2 * edge_count) or len(body) < 3:
        return False
    ids = pd.to_numeric(pd.Series(body.iloc[:, :2].to_numpy().ravel()).drop_duplicates(), errors="coerce")
    if node_counts[0] < len(ids) or (node_counts[0] > len(ids) and node_counts[0] < ids.max()):
        return False
    if not is_ragged and ids.isin([edge_count]).any() and ids.isin(node_counts).any():
        raise InputError(
            f"The first row of {path}, {' '.join(row)!r}, could be an edge or the numbers of nodes and "
            "edges. Remove it, or pass --no-header if it is an edge."
        )
    return True
