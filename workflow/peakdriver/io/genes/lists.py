"""Lists of gene and sample names."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from peakdriver.errors import InputError
from peakdriver.io.column_names import normalise_column_name
from peakdriver.io.delimited import is_comment_line, split_cells
from peakdriver.io.tables import find_separator
from peakdriver.io.tables.formulas import unescape_formulas
from peakdriver.io.tables.spreadsheets import load_table
from peakdriver.io.text import PathLike, iterate_lines

GENE_COLUMNS = ("gene", "genes", "gene_name", "gene_symbol", "Hugo_Symbol", "symbol", "gene_id")


def read_names(path: PathLike, *, header: Sequence[str]) -> list[str]:
    """Return the distinct names at `path`, from the column named in `header` or else the first.

    A file of a single line is a list of the names on that line.
    """
    keys = {normalise_column_name(name) for name in header}
    rows = [
        split_cells(line, find_separator(line))
        for _, line in iterate_lines(load_table(path))
        if not is_comment_line(line)
    ]
    column = 0
    for number, cells in enumerate(rows[:20]):
        if matching_columns := [
            index for index, cell in enumerate(cells) if normalise_column_name(cell) in keys
        ]:
            column, rows = matching_columns[0], rows[number + 1 :]
            # R's write.table puts a label before each row, and no name above the labels.
            if rows and all(len(row) == len(cells) + 1 and row[-1] for row in rows):
                column += 1
            break
    else:
        rows = [[cell] for cell in rows[0]] if len(rows) == 1 else rows
    names = [cells[column] for cells in rows if len(cells) > column and cells[column]]
    if not names:
        raise InputError(path, "it lists no names", "Write one name on each line")
    return list(dict.fromkeys(unescape_formulas(pd.Series(names))))


def read_case_list(path: PathLike) -> list[str]:
    """Return the samples of the cBioPortal case list at `path`."""
    lines = [line for _, line in iterate_lines(path) if line.startswith("case_list_ids:")]
    return [name for line in lines for name in line.partition(":")[2].split()]


def read_gene_list(genes: PathLike | Sequence[str]) -> list[str]:
    """Return the distinct symbols of `genes`: a list, a file, or one symbol."""
    if not isinstance(genes, str | Path):
        return list(dict.fromkeys(genes))
    if not Path(genes).exists() and re.fullmatch(r"[\w-]+", str(genes)):
        return [str(genes)]
    return read_names(genes, header=GENE_COLUMNS)
