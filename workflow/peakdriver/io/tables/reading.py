"""Read the delimited tables that users save."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import pandas as pd
import pyarrow as pa
import pyarrow.compute as compute

from peakdriver.errors import InputError
from peakdriver.io.column_names import normalise_column_name
from peakdriver.io.delimited import is_comment_line, iterate_rows, split_cells
from peakdriver.io.tables.formulas import unescape_formulas
from peakdriver.io.text import MemoryFile, Source, iterate_lines

MAX_LINES_BEFORE_HEADER = 1000
MAX_COLUMNS = 20_000
# The name given to a first column that has none, as R and pandas write their row labels.
ROW_LABELS = "row_name"
_LABEL_SAMPLE_ROW_COUNT = 20


def find_column(table: pd.DataFrame | Sequence[str], *aliases: str) -> str | None:
    """Return the name in `table` of the first of `aliases` that it has, in any case, or None."""
    names = list(table)
    by_key = {normalise_column_name(name): name for name in names}
    for alias in aliases:
        if alias in names:
            return alias
        if normalise_column_name(alias) in by_key:
            return by_key[normalise_column_name(alias)]
    return None


@dataclass(frozen=True)
class Header:
    """A table's header row: its line number from 1, its separator, and a name for each column."""

    line: int
    separator: str
    names: list[str]


def read_header(path: Source, *, header: Iterable[str] = ()) -> Header:
    """Return the first row at `path` that holds one of the names in `header`.

    Without any names, it is the first row of two or more filled cells, which skips titles.
    """
    expected_names = list(header)
    keys = {normalise_column_name(name) for name in expected_names}
    lines = list(islice(iterate_lines(path), MAX_LINES_BEFORE_HEADER))
    # Titles have spaces too, so spaces separate columns only where nothing else does.
    for is_space_separated in (False, True):
        commented = None
        for number, line in lines:
            separator = " " if is_space_separated else find_separator(line)
            cells = split_cells(line, separator) if line else []
            if keys:
                is_header = any(normalise_column_name(cell) in keys for cell in cells)
            else:
                is_header = sum(map(bool, cells)) > 1 or list(map(bool, cells)) == [False, True]
            if is_header and not is_comment_line(line):
                if _has_row_labels(line, [text for _, text in lines[number:]], separator):
                    cells = ["", *cells]
                return Header(number, separator, [cells[0] or ROW_LABELS, *cells[1:]])
            if is_header and keys and not is_space_separated:
                commented = Header(number, separator, [cells[0].lstrip("# "), *cells[1:]])
        if commented:
            return commented
    raise InputError(
        path,
        "no header row was found"
        + (f" with a column named {expected_names[0]}" if expected_names else ""),
        "Give the table a row of column names, separated by tabs, commas or semicolons",
    )


def find_separator(line: str) -> str:
    """Return the delimiter of `line`: tab, space between R's quoted names, comma or semicolon."""
    if "\t" in line:
        return "\t"
    if re.fullmatch(r'"[^"]*"( "[^"]*")+', line):
        return " "
    return max("\t,;", key=line.count)


def _has_row_labels(header: str, data_lines: list[str], separator: str) -> bool:
    """Whether each row starts with a label that has no column name, as R's write.table does."""
    if separator == "," and not header.startswith('"'):
        return False  # The extra cell could as well come from a decimal comma.
    width = len(split_cells(header, separator))
    filled = islice(
        (line for line in data_lines if not is_comment_line(line)), _LABEL_SAMPLE_ROW_COUNT
    )
    rows = [split_cells(line, separator) for line in filled]
    return (
        all(len(row) == width + 1 for row in rows)
        and any(row[-1] for row in rows)
        and len({row[0] for row in rows}) == len(rows)
    )


def _join_multiline_cells(file: MemoryFile, header: Header) -> MemoryFile:
    """Put spaces for the line breaks inside quoted cells, which spreadsheets allow."""
    separator = header.separator.encode()

    def join(cell: re.Match[bytes]) -> bytes:
        # Between two stray marks on different rows lies a whole row's worth of separators.
        if separator != b" " and cell[0].count(separator) >= len(header.names) - 1:
            return cell[0]
        return re.sub(rb"\r?\n", b" ", cell[0])

    quoted = rb'(?<=[%b\n])"(?:[^"]|"")*+"(?=[%b\r\n]|$)' % (separator, separator)
    *above, rows = file.data.split(b"\n", header.line)
    return MemoryFile(file.name, b"\n".join([*above, re.sub(quoted, join, b"\n" + rows)[1:]]))


def read_table(
    path: Source, *, header: Iterable[str] = (), columns: Iterable[str] | None = None
) -> pd.DataFrame:
    """Read a user's table as stripped text.

    Args:
        path: A delimited text file.
        header: Column names of which one identifies the header row, as in `read_header`.
        columns: The columns to keep, where present. By default all are kept.

    Returns:
        The rows, indexed by line number, with the file's `path` and `separator` in `attrs`.
    """
    header_row = read_header(path, header=header)
    header_line, separator, names = header_row.line, header_row.separator, header_row.names
    if isinstance(path, MemoryFile):
        path = _join_multiline_cells(path, header_row)
    if len(names) > MAX_COLUMNS:
        raise InputError(
            path, f"the table has over {MAX_COLUMNS:,} columns", "Keep those you need", header_line
        )
    keys = None if columns is None else {normalise_column_name(name) for name in columns}
    keep = [
        i
        for i, name in enumerate(names)
        if name and (not keys or normalise_column_name(name) in keys)
    ]
    repeated = pd.Index([names[i] for i in keep]).duplicated()
    if repeated.any():
        name = names[keep[int(repeated.argmax())]]
        raise InputError(path, f"two columns are named {name!r}", "Rename one", header_line)
    # The first column shows which rows are comments.
    read_indexes, unused = sorted({0, *keep}), [] if 0 in keep else [0]
    parts = [pd.DataFrame({names[i]: pd.Series(dtype="str") for i in read_indexes})]
    for lines, cells in iterate_rows(
        path,
        skip=header_line,
        separator=separator,
        width=len(names),
        keep=read_indexes,
        unused=unused,
    ):
        trimmed = [compute.utf8_trim_whitespace(column) for column in cells]
        text = pa.table(trimmed, names=[names[i] for i in read_indexes]).to_pandas()
        text.index = pd.Index(lines)
        first_column = text.iloc[:, 0]
        # Files joined with `cat` repeat their header.
        is_comment = first_column.str.match(r"#(?!N/A$)") | text.eq(list(text)).all(axis=1)
        parts.append(text[~is_comment & text.ne("").any(axis=1)])
    table = pd.concat(parts).sort_index()[[names[i] for i in keep]]
    # A result table may be given back as input.
    for name in table:
        table[name] = unescape_formulas(table[name])
    table.index.name = "line"
    table.attrs = {"path": str(path), "separator": separator}
    return table
