"""Count and test segments, in the pool and in each replicate."""

import numpy as np

from peakdriver.genomics.intervals import Intervals, expand_ranges, find_contained
from peakdriver.peaks.fragments.counting import count_below
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.islands.background import GammaRate
from peakdriver.peaks.islands.truncated import compute_log_tail
from peakdriver.peaks.peak_set import PeakSet
from peakdriver.peaks.quality.idr import compute_idr
from peakdriver.peaks.quality.replicates import ReplicateSupport, compute_background_fractions
from peakdriver.stats.multiple_testing import compute_log_q_values

# Summits are located for about this many fragments at a time, to bound the memory.
CHUNK_SIZE = 1 << 17
# A search over every start and width equals about this many tests in each window of one width.
TESTS_PER_WINDOW = 30


def count_in_intervals(centres: np.ndarray, intervals: Intervals) -> np.ndarray:
    """Return how many of the sorted loci `centres` lie in each of the half-open `intervals`."""
    return count_below(centres, intervals[1]) - count_below(centres, intervals[0])


def compute_log_p(reads: np.ndarray, expected: GammaRate) -> np.ndarray:
    """Return log P(X ≥ `reads`), for negative binomial X with the Gamma mean `expected`."""
    scale = np.maximum(expected.mean, 1e-9) / expected.shape
    return np.where(reads > 0, compute_log_tail(np.maximum(reads, 1), expected.shape, scale), 0.0)


def _find_summits(centres: np.ndarray, intervals: Intervals, length: int) -> np.ndarray:
    """Return the mean centre of the fragments in each interval's densest `length` bp."""
    first_rows, ends = (count_below(centres, edges) for edges in intervals)
    summits = (intervals[0] + intervals[1]) // 2
    occupied_rows = np.flatnonzero(ends > first_rows)
    chunks = np.cumsum((ends - first_rows)[occupied_rows]) // CHUNK_SIZE
    for chunk in np.unique(chunks):
        rows = occupied_rows[chunks == chunk]
        counts = (ends - first_rows)[rows]
        interval_indices, members = expand_ranges(first_rows[rows], counts)
        depths = np.minimum(
            count_below(centres, centres[members] + length), ends[rows][interval_indices]
        )
        depths -= members
        max_depths = np.maximum.reduceat(depths, np.cumsum(counts) - counts)
        maxima = np.flatnonzero(depths == max_depths[interval_indices])
        window_starts = members[
            maxima[np.searchsorted(interval_indices[maxima], np.arange(len(rows)))]
        ]
        window, window_rows = expand_ranges(window_starts, max_depths)
        offsets = (
            np.bincount(window, centres[window_rows] - centres[window_starts][window]) / max_depths
        )
        summits[rows] = centres[window_starts] + offsets.round().astype(np.int64)
    return summits


def _compute_overdispersion(chip: Fragments, intervals: Intervals) -> np.ndarray:
    """Return the variance of each interval's count over that of independent fragments.

    It is the mean size of a fragment's duplicate set if pileups were kept, and otherwise 1.
    """
    if not chip.has_pileups:
        return np.ones(len(intervals[0]))
    first_rows = count_below(chip.centres, intervals[0])
    counts = count_in_intervals(chip.centres, intervals)
    interval_indices, rows = expand_ranges(first_rows, counts)
    is_set_start = np.diff(chip.centres[rows], prepend=-1) != 0
    is_set_start |= np.diff(chip.layouts[rows].astype(int), prepend=-1) != 0
    set_sizes = np.diff(np.flatnonzero(is_set_start), append=len(rows))
    squares = np.bincount(interval_indices[is_set_start], set_sizes**2, len(counts))
    return np.maximum(squares / np.maximum(counts, 1), 1)


def _test_replicates(
    chip: Fragments, intervals: Intervals, expected: GammaRate, overdispersion: np.ndarray
) -> ReplicateSupport:
    reads = np.column_stack(
        [
            count_in_intervals(chip.select_library(index).centres, intervals)
            for index in range(len(chip.libraries))
        ]
    )
    sizes = np.array([library.usable_fragments for library in chip.libraries])
    is_regular = chip.is_on_regular_contig(intervals[0])
    means = np.outer(
        expected.mean, compute_background_fractions(sizes, reads[is_regular].sum(axis=0))
    )
    log_p = compute_log_p(
        reads / overdispersion[:, None],
        GammaRate(means / overdispersion[:, None], expected.shape[:, None]),
    )
    return ReplicateSupport(reads, log_p, compute_idr(log_p))


def assess_segments(
    chip: Fragments,
    intervals: Intervals,
    expected: GammaRate,
    *,
    peak_type: str,
    log_artefacts: np.ndarray | float = -np.inf,
) -> PeakSet:
    """Test intervals for enrichment.

    Their edges were fitted to the fragments, so q corrects for a test at every fragment. There are
    fewer distinct long intervals than short ones, so p-values are weighted by length.

    Args:
        chip: The ChIP's fragments.
        intervals: Sorted, disjoint start and end loci.
        expected: The background count in each.
        peak_type: "regions" or "domains".
        log_artefacts: The log number of artefacts expected to be as strong, which bounds p.

    Returns:
        Every interval, significant or not.
    """
    starts, ends = intervals
    reads = count_in_intervals(chip.centres, intervals)
    summits = np.clip(_find_summits(chip.centres, intervals, chip.length), starts, ends - 1)
    overdispersion = _compute_overdispersion(chip, intervals)
    test_count = max(1, len(chip.regular_centres))
    log_weight = np.log(np.maximum(expected.mean / TESTS_PER_WINDOW, 1))
    artefact_log_p = np.minimum(log_artefacts + log_weight - np.log(test_count), 0)
    # A segment begins at a fragment, which is therefore no evidence for it.
    log_p = compute_log_p(
        reads / overdispersion - 1, GammaRate(expected.mean / overdispersion, expected.shape)
    )
    log_p = np.maximum(log_p, artefact_log_p)
    log_p[find_contained(chip.blacklist, summits)] = 0
    # Regions on outlier contigs must not change which others pass.
    weighted_log_p, is_regular = log_p - log_weight, chip.is_on_regular_contig(starts)
    log_q = compute_log_q_values(weighted_log_p, test_count)
    log_q[is_regular] = compute_log_q_values(weighted_log_p[is_regular], test_count)
    log_q = np.maximum(log_q, log_p)
    support = None
    if len(chip.libraries) > 1:
        support = _test_replicates(chip, intervals, expected, overdispersion)
    return PeakSet(
        peak_type,
        starts,
        ends,
        summits,
        starts,
        ends - 1,
        reads,
        expected.mean,
        log_p,
        log_q,
        support,
    )
