"""Binding sites for the selection pipeline, from a chip sample's table, BED or narrowPeak."""

import numpy as np
import pandas as pd

from peakdriver.genomics.intervals import tile_intervals
from peakdriver.io.bed.regions import convert_to_loci, read_bed
from peakdriver.io.contigs import Contigs
from peakdriver.io.tables import read_result
from peakdriver.io.text import PathLike

# Other callers' summits are usually within this many base pairs of the site.
_SUMMIT_ERROR = 40
# In bp: the widest window that the test of binding sites places around a site.
_MAX_TILE_WIDTH = 1000
_REFERENCE = "reference.fasta"


def read_peaks(path: PathLike, contigs: Contigs) -> pd.DataFrame:
    """Read the peaks at `path` as loci on `contigs`.

    Returns:
        Each site's `centre`, and the `start` and `end` of the interval that holds it.
    """
    table = read_bed(path)
    has_summits = (table["centre"] != (table["start"] + table["end"]) // 2).any()
    table = convert_to_loci(table, contigs, against=_REFERENCE)
    if has_summits:
        table["start"] = table["centre"] - _SUMMIT_ERROR
        table["end"] = table["centre"] + _SUMMIT_ERROR
    return table[["centre", "start", "end"]]


def read_called_sites(
    path: PathLike, contigs_path: PathLike, contigs: Contigs, *, regions: PathLike | None = None
) -> pd.DataFrame:
    """Read a chip sample's sites, with the columns of `read_peaks`.

    Args:
        path: Its sites.tsv.
        contigs_path: Its contigs.tsv, which must be of the build of `contigs`.
        contigs: The cohort's genome.
        regions: Its regions.tsv, which is used if it has no sites.
    """
    table = read_result(path)
    if table.empty and regions:
        table, path = read_result(regions), regions
    return convert_called_sites(table, read_result(contigs_path), contigs, source=path)


def _tile_regions(regions: pd.DataFrame) -> pd.DataFrame:
    """Split each region into equal tiles, each with its midpoint as `centre`."""
    starts, ends = (regions[edge].to_numpy(np.int64) for edge in ("start", "end"))
    region_index, start, end = tile_intervals(starts, ends, max_length=_MAX_TILE_WIDTH)
    chrom = regions["chrom"].to_numpy()[region_index]
    return pd.DataFrame({"chrom": chrom, "centre": (start + end) // 2, "start": start, "end": end})


def convert_called_sites(
    sites: pd.DataFrame, sample_contigs: pd.DataFrame, contigs: Contigs, *, source: object
) -> pd.DataFrame:
    """Convert a chip sample's sites or regions to the columns of `read_peaks`.

    Args:
        sites: A table like sites.tsv or regions.tsv.
        sample_contigs: A table like contigs.tsv, which must be of the build of `contigs`.
        contigs: The cohort's genome.
        source: The sample's name in messages.
    """
    contigs.validate_same_build(
        Contigs(sample_contigs["chrom"].tolist(), sample_contigs["length"].to_numpy(np.int64)),
        source=_REFERENCE,
        other_source=f"the reads behind {source}",
    )
    if "position" in sites:
        names = {"position": "centre", "ci_low": "start", "ci_high": "end"}
        table = sites.rename(columns=names).astype(dict.fromkeys(names.values(), np.int64))
    else:
        table = _tile_regions(sites)
    table.attrs = {"path": str(source)}
    return convert_to_loci(table, contigs, against=_REFERENCE)[["centre", "start", "end"]]
