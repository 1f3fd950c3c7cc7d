"""Read BED intervals, and convert them to loci."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from peakdriver.errors import InputError
from peakdriver.genomics.intervals import Intervals, merge_intervals
from peakdriver.io.bed.records import (
    Layout,
    find_layout,
    iterate_records,
    parse_interval_columns,
    parse_position,
    to_labels,
)
from peakdriver.io.column_names import normalise_column_name
from peakdriver.io.contigs import Contigs, to_locus
from peakdriver.io.text import PathLike

# Column indexes of BED and narrowPeak.
_NAME = 3
_STRAND = 5
_SUMMIT = 9
# IDR's output for broadPeak has no summit.
_IDR_BROAD_COLUMNS = 17
_MACS_COLUMNS = ["chr", "start", "end", "length"]
# A sample's regions.tsv.
_REGIONS_COLUMNS = ["chrom", "start", "end", "summit"]


class _Dialect(NamedTuple):
    """A format's coordinate of a contig's first base, and the indexes of its optional columns."""

    origin: int = 0
    name_column: int | None = _NAME
    strand_column: int | None = _STRAND
    summit_column: int | None = None
    has_absolute_summit: bool = False


def read_bed(path: PathLike) -> pd.DataFrame:
    """Read BED, narrowPeak, MACS's `_peaks.xls` or Picard's interval list from `path`.

    Returns:
        The columns chrom, start, end, name, strand and centre, indexed by line number. Positions
        count from 0, and `end` is excluded. `centre` is the summit, or else the middle base.
    """
    layout = find_layout(path)
    if layout is None:
        raise InputError(path, "the file holds no intervals", "Add some, or leave the file out")
    dialect = _choose_dialect(layout)
    columns = [0, 1, 2, dialect.name_column, dialect.strand_column, dialect.summit_column]
    present_columns = [i for i in columns if i is not None and i < len(layout.cells)]
    parts = []
    for lines, cells in iterate_records(path, layout, present_columns):
        start, end = parse_interval_columns(path, lines, cells[1], cells[2])
        start = start - dialect.origin
        part = pd.DataFrame({"start": start, "end": end, "centre": (start + end) // 2}, lines)
        text_columns = {"chrom": 0, "name": dialect.name_column, "strand": dialect.strand_column}
        for name, column in text_columns.items():
            labels, index = to_labels(cells[column]) if column in cells else (["."], 0)
            part[name] = np.array(labels, object)[index]
        if dialect.summit_column in cells:
            summit = np.array(
                list(map(parse_position, cells[dialect.summit_column].to_pylist())), float
            )
            summit = summit - dialect.origin + (0 if dialect.has_absolute_summit else start)
            is_valid = (summit >= start) & (summit < end)
            part["centre"] = np.where(is_valid, summit, part["centre"]).astype(np.int64)
        parts.append(part)
    table = pd.concat(parts).sort_index()[["chrom", "start", "end", "name", "strand", "centre"]]
    table.attrs = {"path": str(path)}
    return table


def _choose_dialect(layout: Layout) -> _Dialect:
    if layout.is_interval_list:
        return _Dialect(origin=1, name_column=4, strand_column=3)
    header = {normalise_column_name(name): index for index, name in enumerate(layout.header)}
    if list(header)[:4] == _MACS_COLUMNS:
        # MACS 1.4 gives `summit` from the peak's start, and a broad peak has none.
        summit_column = header.get("abs_summit", header.get("summit"))
        return _Dialect(1, header.get("name"), None, summit_column, "abs_summit" in header)
    if list(header)[:4] == _REGIONS_COLUMNS:
        return _Dialect(0, None, None, header["summit"], has_absolute_summit=True)
    return _Dialect(summit_column=_SUMMIT if _has_summits(layout) else None)


def _has_summits(layout: Layout) -> bool:
    """Whether a file is narrowPeak, perhaps with more columns after it, as IDR writes."""
    cells = layout.cells
    if len(cells) <= _SUMMIT + 1:
        return len(cells) == _SUMMIT + 1
    # BED12 and gappedPeak have a count of blocks there, and then that many sizes and starts.
    starts = cells[11].rstrip(",").split(",") if len(cells) > 11 else []
    has_blocks = starts[:1] == ["0"] and cells[_SUMMIT] == str(len(starts))
    has_scores = pd.notna(pd.to_numeric(cells[_STRAND + 1 : _SUMMIT], errors="coerce")).all()
    return has_scores and not has_blocks and len(cells) != _IDR_BROAD_COLUMNS


def convert_to_loci(table: pd.DataFrame, contigs: Contigs, *, against: object) -> pd.DataFrame:
    """Return a `table` from `read_bed` with loci for positions, less its rows outside `contigs`.

    Raises:
        InputError: It has none of the contigs, or overruns one. The message calls them `against`.
    """
    source = table.attrs.get("path", "intervals")
    contig = contigs.get_index(table["chrom"])
    if len(table) and (contig < 0).all():
        raise InputError(
            source,
            f"none of its contigs (such as {table['chrom'].iloc[0]}) is in {against}",
            "Use files from one genome",
        )
    table, contig = table[contig >= 0].copy(), contig[contig >= 0]
    length = contigs.lengths[contig]
    is_beyond_end = (length > 0) & (table["start"].to_numpy() > length)
    if is_beyond_end.any():
        row = table[is_beyond_end].iloc[0]
        raise InputError(
            source,
            f"{row['chrom']}:{row['start']} lies beyond that contig's end in {against}, "
            "so the two are from different genome builds",
            "Use files from one build",
            int(table.index[is_beyond_end][0]),
        )
    for column in ("start", "end", "centre"):
        table[column] = contigs.clip(to_locus(contig, table[column].to_numpy()))
    return table


def read_merged_intervals(path: PathLike, contigs: Contigs) -> Intervals:
    """Return the intervals of the BED file `path` as merged loci on the genome's `contigs`."""
    regions = convert_to_loci(read_bed(path), contigs, against="reference.fasta")
    return merge_intervals(regions["start"].to_numpy(), regions["end"].to_numpy())
