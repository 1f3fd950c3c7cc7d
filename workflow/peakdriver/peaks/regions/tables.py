"""The files of every peak type: regions.tsv, ENCODE's formats, and qc.json."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from peakdriver.genomics.intervals import merge_intervals
from peakdriver.io.contigs import Contigs, position_of
from peakdriver.io.json_files import write_json
from peakdriver.io.text import PathLike
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.outputs import (
    MAX_BED_SCORE,
    Outputs,
    build_replicate_columns,
    convert_log_probability,
    format_peak_names,
    tabulate_intervals,
)
from peakdriver.peaks.peak_set import PeakSet
from peakdriver.peaks.quality import multiqc
from peakdriver.peaks.quality.replicates import IDR_THRESHOLD
from peakdriver.peaks.regions.peak_type import DOMAINS, SITES
from peakdriver.peaks.regions.significance import count_in_intervals

if TYPE_CHECKING:
    from peakdriver.io.gene_models.tss import TranscriptionStartSites


@dataclass(frozen=True, eq=False)
class PeakTables(Outputs):
    """docs/reference/peak-outputs.md describes each file."""

    regions: pd.DataFrame = field(metadata={"file": "regions.tsv"})
    narrow_peaks: pd.DataFrame = field(metadata={"file": "peaks.narrowPeak"})
    broad_peaks: pd.DataFrame = field(metadata={"file": "peaks.broadPeak"})
    reproducible: pd.DataFrame = field(metadata={"file": "reproducible.narrowPeak"})
    summits: pd.DataFrame = field(metadata={"file": "summits.bed"})
    qc: dict[str, Any] = field(metadata={"file": "qc.json"})

    def write(self, directory: PathLike) -> None:
        """Write each file into `directory`, whose name is the sample's name in MultiQC."""
        super().write(directory)
        sample = Path(directory).absolute().name
        write_json(multiqc.build_multiqc_table(self.qc, sample), Path(directory, multiqc.FILE_NAME))


def _merge_overlapping(peaks: PeakSet, chip: Fragments) -> PeakSet:
    """Merge overlapping sites into regions, each with the summit, p and q of its best site."""
    starts, ends = merge_intervals(peaks.starts, peaks.ends)
    region_indices = np.searchsorted(starts, peaks.summits, "right") - 1
    order = np.lexsort((-peaks.reads, peaks.log_p, region_indices))
    best = peaks[order[np.searchsorted(region_indices[order], np.arange(len(starts)))]]
    reads = count_in_intervals(chip.centres, (starts, ends))
    background = best.background * (ends - starts) / chip.length
    return replace(
        best, starts=starts, ends=ends, reads=reads, background=background, replicates=None
    )


def build_region_table(regions: PeakSet, contigs: Contigs) -> pd.DataFrame:
    """Return regions.tsv for `regions` on `contigs`, without the gene columns."""
    return tabulate_intervals(contigs, regions.starts, regions.ends).assign(
        summit=position_of(regions.summits),
        reads=regions.reads,
        enrichment=(regions.reads / regions.background).round(2),
        p=convert_log_probability(regions.log_p),
        q=convert_log_probability(regions.log_q),
        background=regions.background.round(3),
        **build_replicate_columns(regions.replicates),
    )


def _build_narrow_peaks(peaks: PeakSet, contigs: Contigs) -> pd.DataFrame:
    """Return ENCODE's narrowPeak table, which without its last column is broadPeak."""
    table = tabulate_intervals(contigs, peaks.starts, peaks.ends)
    p, q = -peaks.log_p / np.log(10), -peaks.log_q / np.log(10)
    return table.assign(
        name=format_peak_names(peaks.peak_type.removesuffix("s"), np.arange(len(peaks))),
        score=np.minimum(10 * q, MAX_BED_SCORE).astype(int),
        strand=".",
        signal=(peaks.reads / peaks.background).round(2),
        p=p.round(3),
        q=q.round(3),
        summit=position_of(peaks.summits) - table["start"],
    )


def tabulate_peaks(
    chip: Fragments,
    peaks: PeakSet,
    qc: dict[str, Any],
    *,
    tss: "TranscriptionStartSites | None" = None,
) -> PeakTables:
    """Build the tables of a sample's peaks.

    Args:
        chip: The ChIP's fragments.
        peaks: The significant peaks.
        qc: The content of qc.json.
        tss: Transcription start sites, to name each peak's nearest gene.

    Returns:
        The tables. The ENCODE format that does not suit the peak type has no rows.
    """
    contigs = chip.contigs
    regions = _merge_overlapping(peaks, chip) if peaks.peak_type == SITES else peaks
    table = build_region_table(regions, contigs)
    if tss:
        table = table.assign(**tss.find_nearest_genes(regions.summits, contigs))

    encode = _build_narrow_peaks(peaks, contigs)
    is_reproducible = np.zeros(len(peaks), bool)
    if peaks.replicates:
        is_reproducible = peaks.replicates.idr <= IDR_THRESHOLD
    summits = tabulate_intervals(contigs, peaks.summits, peaks.summits + 1)
    is_broad, no_rows = peaks.peak_type == DOMAINS, encode.iloc[:0]
    return PeakTables(
        regions=table,
        narrow_peaks=no_rows if is_broad else encode,
        broad_peaks=(encode if is_broad else no_rows).drop(columns="summit"),
        reproducible=encode[is_reproducible].reset_index(drop=True),
        summits=summits.assign(name=encode["name"], score=encode["score"]),
        qc=qc,
    )
