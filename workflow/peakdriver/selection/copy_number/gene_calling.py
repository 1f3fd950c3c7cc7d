"""Join copy-number data to a cohort, and call each gene's events from segments."""

import numpy as np
import pandas as pd

from peakdriver.config.cohorts import CopyNumberThresholds
from peakdriver.errors import InputError
from peakdriver.genomics.intervals import find_overlaps, merge_intervals, sum_interval_lengths
from peakdriver.io.barcodes import match_names
from peakdriver.io.contigs import Contigs, normalise_contig_name, to_locus
from peakdriver.io.copy_number import (
    AMPLIFICATION,
    DEEP_DELETION,
    MAX_CALL_COUNT,
    NO_CALL,
    GeneCalls,
    read_copy_number,
)
from peakdriver.io.genome_builds import SAME_BUILD_HINT
from peakdriver.io.tables.spreadsheets import TableLike
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.copy_number.calls import CopyNumber

# cBioPortal's definition of an altered segment, as an absolute log2 ratio.
_MIN_ALTERED_LOG2_RATIO = 0.2
# In bp. No cell survives a homozygous deletion this long, so such a segment retains a copy.
_MIN_BROAD_LENGTH = 10_000_000
# A deep deletion lies this far below the tumour's broad losses, which is beyond their noise.
_DEEP_DELETION_MARGIN = 0.1
# The loss of one of two copies gives a log2 ratio of -1 in a pure tumour, and never this low.
_HOMOZYGOUS_LOG2_RATIO = -1.2
# In bp. A caller's last bin may extend this far beyond its contig.
_MAX_OVERHANG = 1_000_000


def load_copy_number(
    table: TableLike, cohort: Cohort, contigs: Contigs, thresholds: CopyNumberThresholds
) -> CopyNumber:
    """Read the copy number of a cohort's tumours.

    Args:
        table: A SEG file or a matrix of calls.
        cohort: The tumours, and the genes that segments are mapped to.
        contigs: The reference genome's.
        thresholds: The log2 ratios at which a segment is an event.

    Raises:
        InputError: The file is malformed, is of another genome build, or has none of the tumours.
    """
    data = read_copy_number(table)
    source = "copy_number" if isinstance(table, pd.DataFrame) else table
    samples = data.samples if isinstance(data, GeneCalls) else data["sample"].unique().tolist()
    sample_index = _match_samples(cohort, samples)
    tumours, has_data = cohort.tumours["tumour"].to_numpy(str), sample_index >= 0
    if not has_data.any():
        raise InputError(
            source,
            f"none of its samples ({', '.join(samples[:2])}, ...) is among the tumours "
            f"({', '.join(tumours[:2])}, ...)",
            "Spell them as the mutation file does, or for a cBioPortal study set study_data",
        )
    genes = cohort.genes.assign(chrom=contigs.get_names(cohort.genes["start"].to_numpy()))
    if isinstance(data, GeneCalls):
        genes, calls = _select_gene_calls(data, genes, cohort, sample_index)
        fraction_altered = ((calls != 0) & (calls != NO_CALL)).mean(axis=0)
    else:
        matched_samples, column = np.unique(sample_index[has_data], return_inverse=True)
        segments = _locate_segments(data, pd.Index(samples)[matched_samples], contigs, source)
        if cohort.declared_covered:
            genes = genes[cohort.opportunities.any(axis=(1, 2))]
        genes, calls = _call_genes(segments, genes, thresholds, source)
        calls, fraction_altered = calls[:, column], _compute_fraction_altered(segments)[column]
    summary = {
        "format": "genes" if isinstance(data, GeneCalls) else "segments",
        "genes": len(genes),
        "tumours": int(has_data.sum()),
        "tumours_without_data": int((~has_data).sum()),
        "samples_without_tumour": len(samples) - len(np.unique(sample_index[has_data])),
        "median_fraction_altered": float(np.median(fraction_altered)),
    }
    genes = genes[["gene", "chrom"]].astype("str").reset_index(drop=True)
    return CopyNumber(genes, tumours[has_data], calls, fraction_altered, summary)


def _match_samples(cohort: Cohort, samples: list[str]) -> np.ndarray:
    """Return each tumour's index in `samples`, or -1. A patient has its first sample with data."""
    tumours = cohort.tumours
    rows, names = np.arange(len(tumours)), tumours["tumour"].tolist()
    if cohort.samples is not None:
        rows = np.append(cohort.samples.table["tumour"], rows)
        names = cohort.samples.table["sample"].tolist() + names
    matches = pd.Series([next(iter(indexes), np.nan) for indexes in match_names(names, samples)])
    # A patient's name must match exactly, since another of its samples is another tumour.
    by_patient = tumours["patient"].map({name: index for index, name in enumerate(samples)})
    return matches.groupby(rows).first().fillna(by_patient).fillna(-1).to_numpy(int)


def _select_gene_calls(
    data: GeneCalls, genes: pd.DataFrame, cohort: Cohort, sample_index: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the matrix's genes, and their calls in the tumours that have a sample."""
    rows = pd.Index(genes["gene"]).get_indexer(data.genes)
    calls = data.calls[:, sample_index[sample_index >= 0]]
    if coverage := cohort.coverage:
        # A study writes 0 for a gene that is not on a sample's panel.
        is_on_panel = (coverage.fraction[rows] > 0) & (rows >= 0)[:, None]
        calls[~is_on_panel[:, coverage.panel[sample_index >= 0]]] = NO_CALL
    chroms = np.append(genes["chrom"].to_numpy(object), "")[rows]
    is_called = (calls != NO_CALL).any(axis=1)
    return pd.DataFrame({"gene": data.genes, "chrom": chroms})[is_called], calls[is_called]


def _locate_segments(
    segments: pd.DataFrame, samples: pd.Index, contigs: Contigs, source: object
) -> pd.DataFrame:
    """Return the segments of `samples` as loci, with their `column` and `is_autosomal`."""
    contig = contigs.get_index(segments["chrom"])
    segments = segments.assign(contig=contig, column=samples.get_indexer(segments["sample"]))
    keys = np.array([*map(normalise_contig_name, contigs.names), ""])
    # Without Y, as in women, a log2 ratio there is noise. Mitochondria have no ploidy.
    segments = segments[~np.isin(keys, ["Y", "MT", ""])[contig] & (segments["column"] >= 0)]
    if segments.empty:
        raise InputError(source, "none of its contigs is in reference.fasta", SAME_BUILD_HINT)
    contig = segments["contig"].to_numpy()
    overhanging = segments[segments["end"] > contigs.lengths[contig] + _MAX_OVERHANG]
    for line, segment in overhanging[:1].iterrows():
        cause = (
            f"{segment['chrom']}:{segment['end']} lies beyond that contig's end in "
            "reference.fasta, so the two are from different genome builds"
        )
        raise InputError(source, cause, SAME_BUILD_HINT, int(str(line)))
    loci = {edge: to_locus(contig, segments[edge].to_numpy()) for edge in ("start", "end")}
    segments = segments.assign(**loci, is_autosomal=keys[contig] != "X")
    segments.attrs = {"sample_count": len(samples)}
    return segments


def _find_deep_deletions(segments: pd.DataFrame, threshold: float) -> np.ndarray:
    """Mark the segments below `threshold` and, as in GISTIC2, below the tumour's broad losses."""
    is_broad = segments["end"] - segments["start"] >= _MIN_BROAD_LENGTH
    # A man's single X says nothing about losses on his autosomes.
    groups = [segments["column"], segments["is_autosomal"]]
    broad_loss = segments["log2_ratio"].where(is_broad).groupby(groups).transform("min")
    autosomal_loss = broad_loss.where(segments["is_autosomal"]).groupby(groups[0]).transform("min")
    limit = np.fmin(broad_loss, autosomal_loss) - _DEEP_DELETION_MARGIN
    limit = np.fmin(threshold, np.maximum(limit, _HOMOZYGOUS_LOG2_RATIO))
    return (segments["log2_ratio"] < limit).to_numpy()


def _call_genes(
    segments: pd.DataFrame, genes: pd.DataFrame, thresholds: CopyNumberThresholds, source: object
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the genes that any segment overlaps, and their calls in each sample."""
    starts, ends, column = (segments[name].to_numpy() for name in ("start", "end", "column"))
    spans = genes["start"].to_numpy(), genes["end"].to_numpy()
    genes = genes.iloc[np.unique(find_overlaps(*spans, *merge_intervals(starts, ends))[0])]
    shape = len(genes), segments.attrs["sample_count"]
    if np.prod(shape) > MAX_CALL_COUNT:
        cause = f"its samples times the genes exceed {MAX_CALL_COUNT:,}"
        raise InputError(source, cause, "Analyse parts of the cohort, with `where`")
    calls = np.zeros(shape, np.int8)
    for code, is_event in (
        (DEEP_DELETION, _find_deep_deletions(segments, thresholds.deletion)),
        (AMPLIFICATION, segments["log2_ratio"].to_numpy() > thresholds.amplification),
    ):
        segment, gene = find_overlaps(
            starts[is_event], ends[is_event], genes["start"].to_numpy(), genes["end"].to_numpy()
        )
        calls[gene, column[is_event][segment]] = code
    return genes, calls


def _compute_fraction_altered(segments: pd.DataFrame) -> np.ndarray:
    """Return each sample's altered fraction of the autosomal bases that any sample covers."""
    autosomal = segments[segments["is_autosomal"]]
    starts, ends = autosomal["start"].to_numpy(), autosomal["end"].to_numpy()
    lengths = (ends - starts) * (autosomal["log2_ratio"].abs() > _MIN_ALTERED_LOG2_RATIO)
    totals = np.bincount(autosomal["column"], lengths, segments.attrs["sample_count"])
    return totals / max(sum_interval_lengths(merge_intervals(starts, ends)), 1)
