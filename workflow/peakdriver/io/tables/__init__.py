"""Delimited tables: users' inputs, and results."""

from peakdriver.io.tables.cells import MISSING, is_missing, parse_numbers, to_numbers
from peakdriver.io.tables.reading import (
    ROW_LABELS,
    find_column,
    find_separator,
    read_header,
    read_table,
)
from peakdriver.io.tables.results import read_result, write_table

__all__ = [
    "MISSING",
    "ROW_LABELS",
    "find_column",
    "find_separator",
    "is_missing",
    "parse_numbers",
    "read_header",
    "read_result",
    "read_table",
    "to_numbers",
    "write_table",
]
