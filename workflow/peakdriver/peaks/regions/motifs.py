"""Motifs and known sites in a sample of regions."""

from collections.abc import Sequence

import numpy as np

from peakdriver.genomics.intervals import find_contained, merge_intervals
from peakdriver.io.alignments.reads import MIN_FRAGMENT_LENGTH
from peakdriver.io.motifs import MotifMatrix
from peakdriver.peaks.annotations import KnownSites
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.motifs.fitting import find_motifs_at_summits
from peakdriver.peaks.motifs.model import FLANK_RADIUS, MotifSites
from peakdriver.peaks.motifs.scoring import Windows, compute_match_threshold, fetch_windows
from peakdriver.peaks.peak_set import PeakSet
from peakdriver.peaks.sequence import SampleGenome
from peakdriver.peaks.sites.known_sites import find_motif
from peakdriver.peaks.smoothing import smooth_gaussian

# Windows are scanned this many at a time, to bound the memory.
WINDOW_BATCH_SIZE = 2000
# In bp: the standard deviation of the kernel that smooths fragment ends.
END_SMOOTHING = 60
# Motif discovery uses no more regions than this.
MAX_REGION_COUNT = 2000


def _find_end_summits(chip: Fragments, regions: PeakSet) -> np.ndarray:
    """Return the locus in each region where the ends of pairs are densest."""
    summits = regions.summits.copy()
    for row, (start, end) in enumerate(zip(regions.starts, regions.ends, strict=True)):
        nearby = chip[
            slice(*np.searchsorted(chip.centres, [start - FLANK_RADIUS, end + FLANK_RADIUS]))
        ]
        lengths = nearby.layouts.astype(int)
        offsets = nearby.centres - lengths // 2 - start
        counts = np.histogram([offsets, offsets + lengths], end - start, (0, end - start))[0]
        summits[row] = start + smooth_gaussian(counts.astype(float), END_SMOOTHING).argmax()
    return summits


def fit_region_motifs(
    chip: Fragments,
    genome: SampleGenome,
    regions: PeakSet,
    known_matrices: Sequence[MotifMatrix],
    *,
    learn: bool,
) -> MotifSites:
    """Fit motifs at the summits of regions.

    Args:
        chip: The ChIP's fragments.
        genome: The sequence.
        regions: The significant regions, strongest first.
        known_matrices: The user's matrices.
        learn: Whether to discover other motifs too.

    Returns:
        The motifs, with no site assigned to any.
    """
    motif_sites = find_motifs_at_summits(genome, regions.summits, known_matrices, learn=learn)
    if chip.max_layout < MIN_FRAGMENT_LENGTH or any(
        motif.evidence > 0 for motif in motif_sites.motifs
    ):
        return motif_sites
    # A tethered enzyme cuts beside the factor, so ends can locate it where centres do not.
    summits = _find_end_summits(chip, regions[np.arange(len(regions))[:MAX_REGION_COUNT]])
    return find_motifs_at_summits(genome, summits, known_matrices, learn=learn)


def _tile_regions(regions: PeakSet) -> np.ndarray:
    """Return the centres of windows of half-width `FLANK_RADIUS` that cover the `regions`."""
    spans = zip(regions.starts, regions.ends, strict=True)
    centres = [
        np.arange(start + FLANK_RADIUS, end + FLANK_RADIUS, 2 * FLANK_RADIUS)
        for start, end in spans
    ]
    return np.concatenate([regions.starts[:0], *centres])


def _match_matrices(
    matrices: Sequence[MotifMatrix], genome: SampleGenome, loci: np.ndarray
) -> KnownSites:
    parts = []
    for batch in np.array_split(loci, 1 + len(loci) // WINDOW_BATCH_SIZE):
        windows = Windows(fetch_windows(genome, batch, FLANK_RADIUS))
        for matrix in matrices:
            probabilities = matrix.get_smoothed()
            is_match = windows.compute_log_ratios(probabilities) >= compute_match_threshold(
                probabilities
            )
            strands, rows, columns = np.nonzero(is_match)
            parts.append(
                [batch[rows] + columns - FLANK_RADIUS, np.full(len(rows), matrix.width), strands]
            )
    centres, widths, strands = np.concatenate(parts, axis=1)
    centres, rows = np.unique(centres, return_index=True)
    starts = centres - widths[rows] // 2
    return KnownSites(starts, starts + widths[rows], centres, np.array(["+", "-"])[strands[rows]])


def list_known_sites(
    known_sites: str | KnownSites | list[MotifMatrix], genome: SampleGenome | None, regions: PeakSet
) -> KnownSites:
    """Return `known_sites` if they are intervals, else their `genome` matches in `regions`."""
    if isinstance(known_sites, KnownSites):
        return known_sites
    assert genome, "a motif needs the genome"
    if isinstance(known_sites, str):
        matches = find_motif(known_sites, genome, _tile_regions(regions), within=FLANK_RADIUS)
    else:
        matches = _match_matrices(known_sites, genome, _tile_regions(regions))
    is_inside = find_contained(merge_intervals(regions.starts, regions.ends), matches.centre)
    return KnownSites(*(column[is_inside] for column in matches))
