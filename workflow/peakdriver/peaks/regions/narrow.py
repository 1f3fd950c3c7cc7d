"""Narrow regions: intervals of a few hundred to a few thousand bp that exceed their flanks."""

import numpy as np

from peakdriver.genomics.intervals import Intervals, expand_ranges, merge_intervals
from peakdriver.io.indexed_fasta import ReferenceSequence
from peakdriver.peaks.fragments.chunks import iterate_chunks
from peakdriver.peaks.fragments.effective_genome import sample_probe_loci
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.islands.background import (
    GammaRate,
    RegionBackground,
    count_shared_peaks,
    estimate_peak_rate,
    fit_background_model,
)
from peakdriver.peaks.islands.candidate_regions import CandidateRegions
from peakdriver.peaks.peak_set import PeakSet
from peakdriver.peaks.regions.peak_type import REGIONS
from peakdriver.peaks.regions.segments import DepthSteps, find_segments
from peakdriver.peaks.regions.significance import (
    assess_segments,
    compute_log_p,
    count_in_intervals,
)
from peakdriver.peaks.sequence import match_genome
from peakdriver.stats.regression import compute_log_pmf

# The log-likelihood that a region must gain, and that a dip must lose to split one.
SEGMENT_PENALTY = 7.0
# The folds that the enriched state may have. An edge then lies at 1.6 to 3.4 times the background.
FOLD_GRID = np.linspace(2.5, 8, 23)
# The fold is that at which this many fragment lengths give `DETECTION_LOG_RATIO`.
MIN_DETECTED_WIDTH = 3
DETECTION_LOG_RATIO = 15
# The background changes slowly, so it is measured once for this many fragments.
FRAGMENTS_PER_RATE = 96
# The background is refitted at this many loci.
PROBE_COUNT = 20_000
# In fragment lengths. No region spans a longer gap between fragments.
MAX_GAP = 10
# Where a region's GC content is sampled, as fractions of its width.
GC_SAMPLE_POINTS = (0.1, 0.3, 0.5, 0.7, 0.9)


def _choose_fold(coverage: float) -> float:
    gains = MIN_DETECTED_WIDTH * coverage * (FOLD_GRID * np.log(FOLD_GRID) - FOLD_GRID + 1)
    return float(np.interp(DETECTION_LOG_RATIO, gains, FOLD_GRID))


def _compute_scores(expected: np.ndarray, fold: np.ndarray | float) -> np.ndarray:
    """Return the Poisson log-likelihood ratio of `fold`, for one fragment against `expected`."""
    return np.log(fold) - (fold - 1) * expected


def _refine_segments(
    expected: np.ndarray, first_rows: np.ndarray, ends: np.ndarray, fold: float
) -> tuple[np.ndarray, np.ndarray]:
    """Segment each segment again at a higher fold, so that a strong one excludes its flanks."""
    # The step after each segment is taken too, to keep it apart from the next.
    segment_indices, rows = expand_ranges(first_rows, ends - first_rows + 1)
    is_inside = rows < ends[segment_indices]
    expected = expected[np.where(is_inside, rows, 0)] * is_inside
    segment_folds = (ends - first_rows) / (
        np.bincount(segment_indices, expected, len(first_rows)) + 1
    )
    scores = _compute_scores(
        expected, np.sqrt(fold * np.maximum(segment_folds, fold))[segment_indices]
    )
    first_rows, ends = find_segments(
        np.where(is_inside, scores, -2 * SEGMENT_PENALTY), SEGMENT_PENALTY
    )
    return rows[first_rows], rows[ends]


def _segment_chunk(
    chip: Fragments, background: RegionBackground, rows: slice
) -> tuple[np.ndarray, np.ndarray]:
    """Return the loci of the first and the last fragment of each dense run among `rows`."""
    steps = DepthSteps.from_centres(chip.centres[rows], size=1, max_length=MAX_GAP * chip.length)
    # The rates are measured at the same fragments however the library is chunked.
    offset = rows.start % FRAGMENTS_PER_RATE
    middles = (
        np.arange(rows.start - offset, rows.stop, FRAGMENTS_PER_RATE) + FRAGMENTS_PER_RATE // 2
    )
    rates = background.get_rate(chip.centres[np.minimum(middles, len(chip) - 1)]).mean
    expected = np.repeat(rates.astype(np.float32), FRAGMENTS_PER_RATE)[offset:][: len(steps)]
    expected *= np.diff(steps.edges)
    fold = _choose_fold(background.model.median_rate * chip.length)
    first_rows, last_rows = _refine_segments(
        expected, *steps.segment(_compute_scores(expected, fold), SEGMENT_PENALTY), fold
    )
    return steps.edges[first_rows], steps.edges[last_rows]


def _segment_regions(chip: Fragments, background: RegionBackground) -> Intervals:
    """Return the runs of fragments that are denser than the background explains."""
    chunks = iterate_chunks(chip.centres, MAX_GAP * chip.length)
    starts, ends = np.hstack([_segment_chunk(chip, background, rows) for rows in chunks])
    ends += 1
    # Fragments are tested by their centres, but no region is narrower than one of them.
    padding = np.maximum(chip.length - (ends - starts), 0) // 2
    # One nucleosome's gap, as at a promoter, does not split a region, however deep the library.
    starts, ends = merge_intervals(starts - padding, ends + padding + chip.length)
    return chip.contigs.clip(starts, inside=True), chip.contigs.clip(ends - chip.length)


def _estimate_log_artefacts(
    chip: Fragments, intervals: Intervals, control_counts: np.ndarray, background: RegionBackground
) -> np.ndarray | float:
    """Return the log number of shared peaks expected to be as enriched in the ChIP.

    An input has peaks too, and some of them get few reads. The number of shared regions is fitted
    to `control_counts`, so a uniform control costs no power.
    """
    scale, widths = background.model.scale, intervals[1] - intervals[0]
    reads, flanks = count_in_intervals(chip.centres, intervals), background.get_rate(intervals[0])
    shared_rate = estimate_peak_rate(reads, scale)
    log_ratios = compute_log_pmf(control_counts, shared_rate.mean, shared_rate.shape)
    log_ratios -= compute_log_pmf(control_counts, flanks.mean * widths / scale, flanks.shape)
    shared_peaks = count_shared_peaks(log_ratios[chip.is_on_regular_contig(intervals[0])])
    if shared_peaks < 1:
        return -np.inf
    return compute_log_p(
        reads, GammaRate((control_counts + 1) * scale, control_counts + 1.0)
    ) + np.log(shared_peaks)


def call_regions(
    chip: Fragments,
    control: Fragments,
    candidates: CandidateRegions,
    genome: ReferenceSequence | None = None,
) -> PeakSet:
    """Find and test narrow regions.

    The candidates' background excludes only point-source peaks, so it is refitted without the
    regions of a first pass.

    Args:
        chip: The ChIP's fragments.
        control: The control's fragments, which may be empty.
        candidates: Gives the initial background.
        genome: Gives the background a GC trend.

    Returns:
        Every candidate region, significant or not.
    """
    starts, ends = _segment_regions(chip, RegionBackground(candidates.background, chip, control))
    peaks, margin = candidates.background.peaks, chip.length
    masked = merge_intervals(
        np.append(peaks[0], starts - margin), np.append(peaks[1], ends + margin)
    )
    probes = sample_probe_loci(chip.regular_centres, PROBE_COUNT)
    sequence = match_genome(genome, chip.contigs)
    model = fit_background_model(chip, control, probes=probes, peaks=masked, genome=sequence)
    background = RegionBackground(model, chip, control)

    intervals = _segment_regions(chip, background)
    control_counts = count_in_intervals(control.centres, intervals)
    shared_peaks = (
        _estimate_log_artefacts(chip, intervals, control_counts, background)
        if len(control)
        else -np.inf
    )
    expected, widths = (
        background.get_expected_counts(intervals, control_counts),
        intervals[1] - intervals[0],
    )
    gc_effects = [
        model.compute_gc_effect(sequence, intervals[0] + (fraction * widths).astype(np.int64))
        for fraction in GC_SAMPLE_POINTS
    ]
    expected = GammaRate(expected.mean * np.mean(gc_effects, axis=0), expected.shape)
    return assess_segments(chip, intervals, expected, peak_type=REGIONS, log_artefacts=shared_peaks)
