"""A cohort's `exclude` file: alleles or intervals whose calls are left out."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from peakdriver.errors import InputError
from peakdriver.genomics.intervals import Intervals
from peakdriver.io.bed import find_layout
from peakdriver.io.bed.records import parse_interval_columns
from peakdriver.io.bed.regions import read_merged_intervals
from peakdriver.io.contigs import Contigs
from peakdriver.io.mutations.calls import Calls
from peakdriver.io.mutations.filter_status import FilterStatus
from peakdriver.io.mutations.maf import COLUMNS, find_mutation_columns, select_alternate_alleles
from peakdriver.io.mutations.vcf import is_vcf, read_vcf
from peakdriver.io.tables import read_header, read_table
from peakdriver.io.tables.spreadsheets import open_large_table
from peakdriver.io.text import PathLike, Source


class Exclusions(NamedTuple):
    """`alleles` as calls, each of a tumour of its own, or else `intervals` as merged loci."""

    alleles: Calls | None = None
    intervals: Intervals | None = None


def read_exclusions(path: PathLike, contigs: Contigs) -> Exclusions:
    """Read the alleles or intervals to leave out.

    Args:
        path: A VCF, a table with the columns of a mutation table but no sample, or a BED file.
        contigs: Those of the genome.

    Returns:
        The file's alleles, whatever their FILTER, or its intervals.
    """
    rows = _read_alleles(open_large_table(path))
    if rows is None:
        return Exclusions(intervals=read_merged_intervals(path, contigs))
    # Adjacent alleles of one tumour would be joined into an MNV.
    rows = rows.assign(
        file=str(path), tumour=np.arange(len(rows)), fate=np.uint8(FilterStatus.USED)
    )
    rows = rows.astype(dict.fromkeys(["tumour", "chrom", "ref", "alt"], "category"))
    return Exclusions(alleles=Calls(str(path), rows))


def check_exclusion_file(path: str) -> None:
    """Raise InputError if `path` is neither a valid list of alleles nor a BED file."""
    if _read_alleles(open_large_table(path)) is None:
        find_layout(path)


def _read_alleles(source: Source) -> pd.DataFrame | None:
    """Return the alleles of a VCF or a table, or None if `source` is neither."""
    if is_vcf(source):
        return read_vcf(source).rows.to_pandas()
    return _read_allele_table(source) if _has_allele_column(source) else None


def _has_allele_column(source: Source) -> bool:
    try:
        read_header(source, header=COLUMNS["alt"])
    except InputError:
        return False
    return True


def _read_allele_table(source: Source) -> pd.DataFrame:
    names = find_mutation_columns(source, roles=["chrom", "position", "ref", "alt"])
    table = read_table(source, header=COLUMNS["chrom"])
    lines = table.index.to_numpy(np.int32)
    cells = pa.chunked_array(table[names["position"]]).combine_chunks()
    position, _ = parse_interval_columns(str(source), lines, cells, cells)
    columns = {name: table[names[name]] for name in ("chrom", "ref")}
    alt = select_alternate_alleles(table, names)
    return pd.DataFrame(columns).assign(alt=alt, position=position, line=lines)
