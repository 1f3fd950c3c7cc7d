"""Stream the records of BED and its relatives as arrays."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as compute

from peakdriver.errors import InputError
from peakdriver.io.contigs import MAX_CONTIGS, MAX_POSITION
from peakdriver.io.delimited import is_comment_line, iterate_rows, split_cells
from peakdriver.io.text import MAX_LINE_BYTES, PathLike, iterate_lines

_MAX_LINES_BEFORE_RECORDS = 1000
_SAM_HEADER = re.compile(r"@[A-Z]{2}\t")
_COMMENT = r"^\s*(#|track\b|browser\b|$)"
# R writes 100000 as 1e+05. A spreadsheet's 1.23E+08 has lost digits, and its 1.000 may be 1000.
_POSITION = re.compile(r"-?(\d{1,12}(\.00?)?|\d{1,3}(,\d{3}){1,3}|\d(\.\d+)?e\+0\d)")


@dataclass(frozen=True)
class Layout:
    """Where a BED file's records begin, and the cells of the first.

    Picard's interval list counts from 1, and has its strand before its name. `header` has the
    cells of the last line above the records that is neither blank nor a comment.
    """

    skip: int
    separator: str
    cells: list[str]
    is_interval_list: bool = False
    header: tuple[str, ...] = ()


def find_layout(path: PathLike) -> Layout | None:
    """Return the layout of the first record at `path`, or None if there are only comments."""
    preamble = None
    # An interval list starts with a SAM header, which has a line for each contig.
    lines = dropwhile(lambda line: _SAM_HEADER.match(line[1]), iterate_lines(path))
    content_lines = (line for line in islice(lines, MAX_CONTIGS) if not is_comment_line(line[1]))
    for number, line in islice(content_lines, _MAX_LINES_BEFORE_RECORDS):
        for separator in "\t;, ":
            cells = split_cells(line, separator)
            if len(cells) > 2 and all(re.fullmatch(r"-?\d[\d.,eE+]*", c) for c in cells[1:3]):
                if preamble and len(split_cells(preamble[1], separator)) > 2 and preamble[2]:
                    break
                header = tuple(split_cells(preamble[1], separator)) if preamble else ()
                return Layout(number - 1, separator, cells, _is_interval_list(path, cells), header)
        else:
            # A title or header may come first; a broken record, with a number in it, may not.
            preamble = number, line, bool(re.search(r"[\t;,]\s*\d+\s*([\t;,]|$)", line))
            continue
        break
    if preamble is None:
        return None
    raise InputError(
        path,
        "this is not a BED record",
        "Give each line a contig, a start and an end, separated by tabs",
        preamble[0],
    )


def _is_interval_list(path: PathLike, cells: list[str]) -> bool:
    has_suffix = ".interval_list" in Path(path).suffixes
    has_header = _SAM_HEADER.match(next(iterate_lines(path))[1]) is not None
    return (has_suffix or has_header) and len(cells) == 5 and cells[3] in ("+", "-")


def iterate_records(
    path: PathLike, layout: Layout, columns: Sequence[int], block_size: int = MAX_LINE_BYTES
) -> Iterator[tuple[np.ndarray, dict[int, pa.Array]]]:
    """Yield batches of line numbers and of the text of `columns`, from `path` with its `layout`.

    A batch has up to `block_size` bytes, which no line may exceed.
    """
    if layout.separator == " ":
        yield from _iterate_spaced(path, layout, columns)
        return
    keep = sorted({0, 1, *columns})
    for lines, cells in iterate_rows(
        path,
        skip=layout.skip,
        separator=layout.separator,
        width=len(layout.cells),
        keep=keep,
        block_size=block_size,
    ):
        names = cells[0].dictionary_encode()
        is_comment = compute.match_substring_regex(names.dictionary, _COMMENT)
        if compute.any(is_comment).as_py():
            is_record = compute.invert(is_comment).take(names.indices)
            lines = lines[is_record.to_numpy(zero_copy_only=False)]
            cells = [column.filter(is_record) for column in cells]
        yield lines, dict(zip(keep, cells, strict=True))


def _iterate_spaced(
    path: PathLike, layout: Layout, columns: Sequence[int]
) -> Iterator[tuple[np.ndarray, dict[int, pa.Array]]]:
    """BED allows any run of spaces between cells, which no CSV parser does."""
    source = islice(iterate_lines(path), layout.skip, None)
    while batch := list(islice(source, 200_000)):
        rows = [(n, line.split() + [""] * 12) for n, line in batch if not is_comment_line(line)]
        cells = {i: pa.array([row[i] for _, row in rows], pa.string()) for i in columns}
        yield np.array([number for number, _ in rows], np.int64), cells


def to_labels(cells: pa.Array) -> tuple[list[str], np.ndarray]:
    """Return the distinct values of `cells`, without padding, and each row's index among them."""
    encoded = cells.dictionary_encode()
    labels = compute.utf8_trim_whitespace(encoded.dictionary).to_pylist()
    return labels, np.from_dlpack(encoded.indices)


def parse_position(cell: str) -> int | None:
    """Return the integer in `cell`, as R, pandas or a spreadsheet writes it; None if ambiguous."""
    return int(float(cell.replace(",", ""))) if _POSITION.fullmatch(cell.strip()) else None


def _to_integers(path: PathLike, lines: np.ndarray, cells: pa.Array) -> np.ndarray:
    try:
        return np.from_dlpack(compute.cast(cells, pa.int64()))
    except pa.ArrowInvalid:
        values = np.empty(len(cells), np.int64)
    for row, cell in enumerate(cells.to_pylist()):
        if (value := parse_position(cell)) is None:
            raise InputError(
                path,
                f"{cell!r} is not a whole position",
                "Write positions as plain whole numbers; if the file stops here, copy it again",
                int(lines[row]),
            )
        values[row] = value
    return values


def parse_interval_columns(
    path: PathLike,
    lines: np.ndarray,
    starts: pa.Array,
    ends: pa.Array,
    *,
    unplaced: np.ndarray | bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Parse and validate columns of starts and ends.

    Args:
        path: The file, for messages.
        lines: Each row's line number.
        starts: Text cells.
        ends: Text cells.
        unplaced: Rows that are exempt from validation, such as BEDPE's unmapped mates.

    Returns:
        The starts and the ends as int64, in the file's own coordinates.
    """
    start, end = _to_integers(path, lines, starts), _to_integers(path, lines, ends)
    is_invalid = ((start < 0) | (end < start) | (end > MAX_POSITION)) & ~np.asarray(unplaced)
    if is_invalid.any():
        row = int(is_invalid.argmax())
        raise InputError(
            path,
            f"{start[row]}-{end[row]} is not an interval",
            f"Give 0 ≤ start ≤ end ≤ {MAX_POSITION:,}",
            int(lines[row]),
        )
    return start, end
