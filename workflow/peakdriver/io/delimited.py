"""Stream the rows of a delimited text file as Arrow strings, with their line numbers.

A row is always one line. A CSV parser lets a quotation mark open a cell that runs on over later
lines, so one stray mark would consume the rest of the file. Arrow therefore splits lines with
quoting off, and the few rows whose quoted cells hold a separator are split again by `csv`.
"""

import atexit
import csv
import time
from collections.abc import Iterator, Sequence
from weakref import WeakSet

import numpy as np
import pyarrow as pa
import pyarrow.compute as compute
import pyarrow.csv as arrow_csv

from peakdriver.errors import InputError
from peakdriver.io.text import (
    MAX_LINE_BYTES,
    Source,
    build_encoding_error,
    build_line_length_error,
    build_truncation_error,
    is_newline_terminated,
    open_binary,
)

_ARROW_HANDLES: WeakSet[object] = WeakSet()


@atexit.register
def _wait_for_arrow() -> None:
    """Arrow's reading thread aborts the process if it releases a file while Python shuts down."""
    deadline = time.monotonic() + 1
    while _ARROW_HANDLES and time.monotonic() < deadline:
        time.sleep(0.001)


def split_cells(line: str, separator: str) -> list[str]:
    """Return the cells of `line` between `separator`s, without quotes or padding."""
    csv.field_size_limit(MAX_LINE_BYTES)
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def is_comment_line(line: str) -> bool:
    """Test whether `line` is blank, a comment, or a genome browser's track or browser line."""
    text = line.strip(' \t,;"\r')
    return not text or text.startswith(("#", "track ", "track\t", "browser "))


def iterate_rows(
    path: Source,
    *,
    skip: int,
    separator: str,
    width: int,
    keep: Sequence[int],
    unused: Sequence[int] = (),
    block_size: int = MAX_LINE_BYTES,
) -> Iterator[tuple[np.ndarray, list[pa.Array]]]:
    """Yield batches of line numbers and of the text of the requested columns.

    Rows of another width come last: short ones padded, long ones only if the extra cells are
    blank. Comments of another width are dropped; the caller drops those of the regular width.

    Args:
        path: A delimited text file.
        skip: The number of lines before the first row.
        separator: The delimiter.
        width: The number of cells in a regular row.
        keep: The indexes of the columns to yield, which must be UTF-8.
        unused: Those of `keep` that serve only to recognise comments, and may be in any encoding.
        block_size: The bytes in a batch, which no line may exceed. Memory is many times this.
    """
    ragged_rows: list[tuple[int, str]] = []

    def defer_row(row: arrow_csv.InvalidRow) -> str:
        ragged_rows.append((row.number, row.text))
        return "skip"

    names = [str(column) for column in range(width)]
    kept_names = [names[column] for column in keep]
    last_line, skipped_count = skip, 0
    with open_binary(path) as handle:
        _ARROW_HANDLES.add(handle)
        try:
            for batch in arrow_csv.open_csv(
                handle,
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=block_size, skip_rows=skip, column_names=names
                ),
                arrow_csv.ParseOptions(
                    delimiter=separator,
                    ignore_empty_lines=False,
                    quote_char=False,
                    invalid_row_handler=defer_row,
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(kept_names, pa.binary()), include_columns=kept_names
                ),
            ):
                if not batch.num_rows:
                    continue
                skipped_lines = [number for number, _ in ragged_rows[skipped_count:]]
                lines = np.arange(
                    last_line + 1, last_line + 1 + batch.num_rows + len(skipped_lines)
                )
                lines = lines[~np.isin(lines, skipped_lines)][: batch.num_rows]
                last_line = int(lines[-1])
                skipped_count += int(np.searchsorted(skipped_lines, last_line))
                yield (
                    lines,
                    [
                        _unquote_cells(_decode_cells(path, cells, strict=column not in unused))
                        for column, cells in zip(keep, batch.columns, strict=True)
                    ],
                )
        except pa.ArrowInvalid as error:
            if "straddl" in str(error):
                raise build_line_length_error(path, block_size) from None
            # Arrow says "Empty CSV file" or "Could not skip" where no row follows the header.
            if "Empty" not in str(error) and "skip" not in str(error):
                raise build_truncation_error(path) from None
        has_final_newline = is_newline_terminated(handle)
    ragged_rows = [(number, text) for number, text in ragged_rows if not is_comment_line(text)]
    if not ragged_rows:
        return
    rows = [_fit_row(path, number, text, separator, width) for number, text in ragged_rows]
    if (
        not has_final_newline
        and ragged_rows[-1][0] > last_line
        and len(rows) == 1
        and rows[0][1] < width
    ):
        raise build_truncation_error(path, ragged_rows[-1][0])
    columns = [pa.array([cells[column] for cells, _ in rows], pa.string()) for column in keep]
    yield np.array([number for number, _ in ragged_rows]), columns


def _decode_cells(path: Source, cells: pa.Array, *, strict: bool) -> pa.Array:
    try:
        return cells.cast(pa.string())
    except pa.ArrowInvalid:
        if strict:
            raise build_encoding_error(path) from None
    return pa.array([cell.decode(errors="replace") for cell in cells.to_pylist()])


def _unquote_cells(cells: pa.Array) -> pa.Array:
    """Cells without their enclosing quotation marks, or without a stray one that opens them."""
    quoted = compute.starts_with(cells, '"')
    if not compute.any(quoted).as_py():
        return cells
    inner = compute.replace_substring_regex(cells, r'^"(.*?)(?:"\s*)?$', r"\1")
    return compute.if_else(quoted, compute.replace_substring(inner, '""', '"'), cells)


def _fit_row(
    path: Source, number: int, text: str, separator: str, width: int
) -> tuple[list[str], int]:
    cells = split_cells(text, separator)
    if len(cells) != width and text.count('"') % 2:
        hint = "Close or remove it, and take line breaks out of cells"
        raise InputError(path, "a quotation mark is not closed on its line", hint, number)
    if any(cells[width:]):
        raise InputError(
            path,
            f"this row has {len(cells)} cells where the others have {width}",
            "Remove the extra cells, or quote any cell that holds the separator",
            number,
        )
    return (cells + [""] * width)[:width], len(cells)
