"""BED and related interval formats."""

from peakdriver.io.bed.records import (
    Layout,
    find_layout,
    iterate_records,
    parse_interval_columns,
    parse_position,
    to_labels,
)

__all__ = [
    "Layout",
    "find_layout",
    "iterate_records",
    "parse_interval_columns",
    "parse_position",
    "to_labels",
]
