"""Gene sets in GMT format: on each line a name, a description and the genes."""

import re
from typing import NamedTuple

from peakdriver.errors import InputError
from peakdriver.io.delimited import is_comment_line, split_cells
from peakdriver.io.tables import MISSING, find_separator
from peakdriver.io.tables.spreadsheets import load_table
from peakdriver.io.text import PathLike, iterate_lines

#: Over all of MSigDB's collections together.
MAX_SETS = 50_000
_GENE_SEPARATOR = re.compile(r"///|[\s,;|]+")
# Enrichr writes a weight after each gene, as TP53,1.0.
_WEIGHTED_GENE = re.compile(r"([^,]+),\s*-?(?:\d|\d*\.\d+)(?:[eE][+-]?\d+)?")
_SYMBOL = re.compile(r"[^\W_][\w.@-]*")
_FORMAT_HINT = "Give a GMT file, with a name, a description and genes on each line, between tabs"


class _Row(NamedTuple):
    line_number: int
    name: str
    description: str
    genes: list[str]


def read_gene_sets(path: PathLike) -> dict[str, list[str]]:
    """Read a GMT file, with or without its description column.

    Args:
        path: Text or a workbook. A cell may hold several genes, as in `TP53, KRAS`.

    Returns:
        Each set's distinct genes, by the set's name.

    Raises:
        InputError: A line is malformed, or only some lines have a description.
    """
    rows = _read_rows(path)
    members = {gene for row in rows for gene in row.genes}
    if _lacks_descriptions(rows, members):
        rows = [row._replace(genes=_split_genes(row.description) + row.genes) for row in rows]
    sets: dict[str, list[str]] = {}
    for line_number, name, description, genes in rows:
        if not genes and len(_split_genes(description)) > 1 and "," in description:
            genes = _split_genes(description)
        if not genes and description.lower() not in MISSING and "://" not in description:
            raise InputError(path, f"set {name} lacks genes", _FORMAT_HINT, line_number)
        if description in members and description not in genes and description not in name:
            cause = f"the description is the gene {description}, though other lines have their own"
            raise InputError(path, cause, "Give every line a description, or none", line_number)
        if set(sets.setdefault(name, list(dict.fromkeys(genes)))) != set(genes):
            cause = f"two different sets are named {name}"
            raise InputError(path, cause, "Rename one", line_number)
    if not any(sets.values()):
        raise InputError(path, "it lacks a set with genes", _FORMAT_HINT)
    return sets


def _read_rows(path: PathLike) -> list[_Row]:
    rows = []
    for line_number, line in iterate_lines(load_table(path)):
        if is_comment_line(line) or not line.strip():
            continue
        name, *cells = split_cells(line, find_separator(line))
        if not cells or not name:
            raise InputError(path, "the line lacks a name or genes", _FORMAT_HINT, line_number)
        if not any(cells):
            continue  # A spreadsheet's title row, or an empty set.
        genes = [gene for cell in cells[1:] for gene in _split_genes(cell)]
        rows.append(_Row(line_number, name, cells[0], genes))
        if len(rows) > MAX_SETS:
            raise InputError(path, f"it has over {MAX_SETS:,} sets", "Keep those you need")
    return rows


def _split_genes(cell: str) -> list[str]:
    if weighted := _WEIGHTED_GENE.fullmatch(cell):
        cell = weighted[1]
    return [gene for gene in _GENE_SEPARATOR.split(cell) if gene]


def _lacks_descriptions(rows: list[_Row], members: set[str]) -> bool:
    """Test whether every second cell is spelled as the file's gene symbols are."""
    letter_cases = set(map(_classify_letter_case, members))
    for row in rows:
        symbols = _split_genes(row.description) if "," in row.description else [row.description]
        if row.description.lower() in MISSING or row.description == row.name:
            return False
        for symbol in set(symbols) - members:
            if not _SYMBOL.fullmatch(symbol) or _classify_letter_case(symbol) not in letter_cases:
                return False
    # One label on every line, such as KEGG, names the sets' source.
    descriptions = {row.description for row in rows}
    return len(rows) == 1 or len(descriptions) > 1 or descriptions <= members


def _classify_letter_case(symbol: str) -> tuple[bool, bool]:
    """Return whether a symbol starts with a capital, and whether it has lower case, as Trp53."""
    return symbol[:1].isupper(), bool(re.search("[a-z]", symbol.replace("orf", "")))
