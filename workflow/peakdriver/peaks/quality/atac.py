"""ATAC-seq QC of one library: the Tn5 shift, TSS enrichment and fragment lengths."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from peakdriver.genomics.intervals import expand_ranges
from peakdriver.io.alignments.reads import MIN_FRAGMENT_LENGTH, MINUS, PLUS
from peakdriver.peaks.fragments.chunks import CHUNK_SIZE
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.quality.dominant_locus import find_dominant_locus

if TYPE_CHECKING:
    from peakdriver.io.gene_models.tss import TranscriptionStartSites

# Tn5 duplicates 9 bp, so an insertion's centre is this many bp inside each end of a fragment.
TN5_OFFSET = 4
# In bp: the overlap of two fragments from one insertion, as aligned.
_UNSHIFTED_OVERLAP = 9
# The same after the usual shifts, by +4/−5 or by +4/−4.
_SHIFTED_OVERLAPS = [0, 1]
# In bp: overlaps up to this size either way give the baseline count.
_MAX_OVERLAP = 30
# An overlap must exceed the baseline by this many standard deviations to decide the shift.
_MIN_Z_SCORE = 5
# The overlaps are counted among this many consecutive fragments, which bounds the time.
_MAX_OVERLAP_FRAGMENT_COUNT = 500_000
# In bp: ENCODE's window on either side of a TSS.
TSS_RADIUS = 2000
# In bp: ENCODE's flank at either end of that window, and the width of the centre.
TSS_BIN_WIDTH = 100
# ENCODE's lowest acceptable TSS enrichment among its annotations (GRCh38 and mm9).
MIN_TSS_ENRICHMENT = 5
# With fewer insertions in the flanks, the enrichment's relative error exceeds a quarter.
_MIN_FLANK_COUNT = 16
# TSSs per chunk, which bounds the memory.
_TSS_CHUNK_SIZE = 2000
# In bp: shorter fragments are nucleosome-free (Buenrostro and others 2013).
_MAX_NUCLEOSOME_FREE_LENGTH = 100
# In bp, inclusive: fragments that span one nucleosome, from the same source.
_MONONUCLEOSOME_RANGE = (180, 247)
# In bp: the bins of the TSS profile in the output, fine enough to show the +1 nucleosome.
TSS_PROFILE_STEP = 25
# In bp: the bins of the lengths in the output, fine enough to show the nucleosome modes.
LENGTH_STEP = 5


@dataclass(frozen=True)
class AtacQuality:
    """The ATAC-seq metrics of one library.

    Attributes:
        tn5_shifted: Whether the file's ends were already shifted; None if the reads do not show it.
        tss_enrichment: Insertion density within 50 bp of a TSS over that at 1,900 to 2,000 bp;
            None without TSSs, or with too few insertions there.
        tss_profile: That ratio at each bp from −2,000 to 1,999 along the gene; empty if it is None.
        length_counts: The number of pairs with each length in bp.
    """

    tn5_shifted: bool | None
    tss_enrichment: float | None
    tss_profile: np.ndarray
    length_counts: np.ndarray

    def to_dict(self) -> dict[str, Any]:
        """Return the scalar metrics. Those of fragment length are None for single reads."""
        counts, (low, high) = self.length_counts, _MONONUCLEOSOME_RANGE
        total = max(int(counts.sum()), 1)
        lengths = {
            "median_fragment_length": int(np.searchsorted(np.cumsum(counts), total / 2)),
            "nucleosome_free_fraction": int(counts[:_MAX_NUCLEOSOME_FREE_LENGTH].sum()) / total,
            "mononucleosome_fraction": int(counts[low : high + 1].sum()) / total,
        }
        return {
            "tn5_shifted": self.tn5_shifted,
            "tss_enrichment": self.tss_enrichment,
            **{name: round(value, 4) if counts.any() else None for name, value in lengths.items()},
        }

    def get_curves(self) -> dict[str, list[float]]:
        """Return `tss_profile` and the counts `fragment_lengths`, in bins of their steps."""
        profile = self.tss_profile.reshape(-1, TSS_PROFILE_STEP).mean(axis=1)
        counts = np.bincount(np.arange(len(self.length_counts)) // LENGTH_STEP, self.length_counts)
        return {
            "tss_profile": profile.round(2).tolist(),
            "fragment_lengths": np.trim_zeros(counts, "b").astype(int).tolist(),
        }


def _get_read_ends(fragments: Fragments) -> tuple[np.ndarray, np.ndarray]:
    """The sorted loci of the plus-strand and of the minus-strand 5′ ends, both inclusive."""
    layouts = fragments.layouts.astype(np.int32)
    lengths = np.where(layouts >= MIN_FRAGMENT_LENGTH, layouts, fragments.length)
    starts = fragments.centres - lengths // 2
    return np.sort(starts[layouts != MINUS]), np.sort((starts + lengths - 1)[layouts != PLUS])


def detect_tn5_shift(fragments: Fragments) -> bool | None:
    """Return whether the ends of `fragments` were shifted for Tn5, or None without evidence.

    One insertion, or one preferred sequence, ends a fragment and starts another. As aligned, the
    two overlap by 9 bp; after a shift they abut.
    """
    plus, minus = map(np.unique, _get_read_ends(fragments[:_MAX_OVERLAP_FRAGMENT_COUNT]))
    low, high = np.searchsorted(minus, [plus - 1 - _MAX_OVERLAP, plus + _MAX_OVERLAP])
    plus_rows, minus_rows = expand_ranges(low, high - low)
    overlaps = minus[minus_rows] + 1 - plus[plus_rows]
    counts = np.bincount(overlaps + _MAX_OVERLAP, minlength=2 * _MAX_OVERLAP + 1)
    baseline, modal_overlap = np.median(counts), int(counts.argmax()) - _MAX_OVERLAP
    is_significant = counts.max() > baseline + _MIN_Z_SCORE * np.sqrt(baseline + 1)
    if is_significant and modal_overlap in (_UNSHIFTED_OVERLAP, *_SHIFTED_OVERLAPS):
        return modal_overlap != _UNSHIFTED_OVERLAP
    return None


def _count_tss_insertions(
    insertions: np.ndarray, loci: np.ndarray, strands: np.ndarray
) -> np.ndarray:
    """The number of sorted `insertions` at each distance along the genes from TSSs at `loci`."""
    counts = np.zeros(2 * TSS_RADIUS + 1, np.int64)
    if len(insertions):
        is_near = (loci >= insertions[0] - TSS_RADIUS) & (loci <= insertions[-1] + TSS_RADIUS)
        loci, strands = loci[is_near], strands[is_near]
    for start in range(0, len(loci), _TSS_CHUNK_SIZE):
        chunk = slice(start, start + _TSS_CHUNK_SIZE)
        low, high = np.searchsorted(insertions, loci[chunk] + [[-TSS_RADIUS], [TSS_RADIUS + 1]])
        tss_rows, rows = expand_ranges(low, high - low)
        distances = (insertions[rows] - loci[chunk][tss_rows]) * strands[chunk][tss_rows]
        counts += np.bincount(distances + TSS_RADIUS, minlength=len(counts))
    return counts[:-1]


def measure_atac_quality(
    fragments: Fragments, tss: "TranscriptionStartSites | None" = None
) -> AtacQuality:
    """Measure one ATAC-seq library.

    Outlier contigs such as chrM are excluded. So is a locus that holds a fifth of the fragments,
    such as a nuclear copy of chrM, whose pseudogenes would otherwise decide the TSS enrichment.

    Args:
        fragments: The library's fragments.
        tss: The transcription start sites; without them there is no TSS enrichment.

    Returns:
        The metrics, with the TSS profile and the histogram of lengths.
    """
    fragments = fragments.drop_outlier_contigs()
    if locus := find_dominant_locus(fragments, fragments.contigs.lengths.sum() or np.inf):
        start, end = locus[0][[0, -1]]
        fragments = fragments[(fragments.centres < start) | (fragments.centres > end)]
    is_shifted = detect_tn5_shift(fragments)
    length_counts = fragments.count_regular_layouts()
    length_counts[:MIN_FRAGMENT_LENGTH] = 0
    if tss is not None:
        offset, (loci, strands) = 0 if is_shifted else TN5_OFFSET, tss.get_loci(fragments.contigs)
        counts = np.zeros(2 * TSS_RADIUS, np.int64)
        for first_row in range(0, len(fragments), CHUNK_SIZE):
            plus, minus = _get_read_ends(fragments[first_row : first_row + CHUNK_SIZE])
            counts += _count_tss_insertions(plus + offset, loci, strands)
            counts += _count_tss_insertions(minus - offset, loci, strands)
        flanks = np.append(counts[:TSS_BIN_WIDTH], counts[-TSS_BIN_WIDTH:])
        if flanks.sum() >= _MIN_FLANK_COUNT:
            profile = counts / flanks.mean()
            centre = profile[TSS_RADIUS - TSS_BIN_WIDTH // 2 : TSS_RADIUS + TSS_BIN_WIDTH // 2]
            return AtacQuality(is_shifted, round(float(centre.mean()), 2), profile, length_counts)
    return AtacQuality(is_shifted, None, np.zeros(0), length_counts)
