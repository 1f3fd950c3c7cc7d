"""Select the islands to scan: those that exceed their local background."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from peakdriver.genomics.intervals import Intervals, merge_intervals
from peakdriver.peaks.fragments.counting import count_below
from peakdriver.peaks.fragments.coverage import iterate_spans
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.islands.background import GammaRate, LocalBackground
from peakdriver.peaks.islands.depths import DEPTH, END, START, SUMMIT, slice_islands

# The fraction of fragment-long windows in which the background may rise to the slicing level.
NULL_ISLAND_RATE = 0.003
# In fragment lengths. A longer island is sliced again at a higher level.
MAX_SLICE_LENGTH = 10
# In fragment lengths. Closer slices can share fragments, and are scanned together.
MAX_JOINED_GAP = 2
# In fragment lengths. It bounds the cost of scanning one island.
MAX_CHAIN_LENGTH = 30
# Lower than that of any site that can be significant.
CANDIDATE_Z_SCORE = 3
# Higher, or masking would remove the upper tail of the background.
MASKING_Z_SCORE = 4
# Batches of this many slices fit in the processor's cache.
BATCH_SIZE = 10_000


@dataclass(frozen=True)
class CandidateIslands:
    """Islands to scan: sorted loci `starts` and `ends`, `depths`, and background `rates` (/bp)."""

    starts: np.ndarray
    ends: np.ndarray
    depths: np.ndarray
    rates: np.ndarray

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: np.ndarray | slice) -> "CandidateIslands":
        return CandidateIslands(
            self.starts[rows], self.ends[rows], self.depths[rows], self.rates[rows]
        )


def compute_crossing_rate(depth: int, coverage: float) -> float:
    """Return how often per fragment length a Poisson `coverage` rises to `depth`."""
    return coverage * math.exp((depth - 1) * math.log(coverage) - coverage - math.lgamma(depth))


def find_null_depth(coverage: float, max_rate: float) -> int:
    """Return the minimum depth to which a Poisson `coverage` rises at a rate up to `max_rate`."""
    depth = int(coverage) + 2
    while compute_crossing_rate(depth, coverage) > max_rate:
        depth += 1
    return depth


def _estimate_background_rate(centres: np.ndarray, probes: np.ndarray, length: int) -> float:
    """Return the fragments per bp outside peaks, by excluding windows with outlying counts."""
    counts = count_below(centres, probes + length) - count_below(centres, probes - length)
    mean = (counts.sum() + 1) / len(counts)
    for _ in range(5):
        background_counts = counts[counts < find_null_depth(mean, 1e-3)]
        mean = (background_counts.sum() + 1) / (len(background_counts) + 1)
    return mean / (2 * length)


def _map_batches(
    function: Callable[[np.ndarray], np.ndarray], slices: np.ndarray, pool: Executor
) -> np.ndarray:
    batches = np.array_split(slices, 1 + len(slices) // BATCH_SIZE)
    return np.concatenate(list(pool.map(function, batches)))


def _select_evident_slices(
    centres: np.ndarray, slices: np.ndarray, length: int, background_rate: float
) -> np.ndarray:
    """Return the slices far above the median of the flanking bins, which is robust to peaks."""
    middles = (slices[:, START] + slices[:, END]) // 2
    steps = (2 + 2 * np.arange(6)) * length
    edges = middles[:, None] + [*-steps[::-1], *steps]
    bins = np.diff(count_below(centres, edges.ravel()).reshape(-1, 2, len(steps)))
    flank_rates = np.sort(bins)[:, :, len(steps) // 2 - 1].max(axis=1) / (2 * length)
    rate = GammaRate.from_mean(np.maximum(flank_rates, background_rate))
    return slices[rate.compute_z_score(slices[:, DEPTH], length) > MASKING_Z_SCORE]


def slice_sample(
    chip: Fragments, probes: np.ndarray, pool: Executor
) -> tuple[np.ndarray, Intervals]:
    """Find the islands at a depth that a uniform background rarely has.

    Args:
        chip: The ChIP's fragments.
        probes: Sorted loci at which the background rate is measured.
        pool: Runs the batches.

    Returns:
        The islands as from `slice_islands`, and the intervals of the evident peaks among them.
    """
    length = chip.length
    background_rate = _estimate_background_rate(chip.centres, probes, length)
    level = max(3, find_null_depth(background_rate * length, NULL_ISLAND_RATE))
    max_length = max(MAX_SLICE_LENGTH * length, 2500)
    slices = np.concatenate(
        [slice_islands(*spans, level, max_length) for spans in iterate_spans(chip)]
    )
    evident_slices = _map_batches(
        lambda batch: _select_evident_slices(chip.centres, batch, length, background_rate),
        slices,
        pool,
    )
    return slices, merge_intervals(
        evident_slices[:, START] - length, evident_slices[:, END] + length
    )


def select_candidates(
    slices: np.ndarray, background: LocalBackground, length: int, pool: Executor
) -> CandidateIslands:
    """Select the slices that exceed the local background, and join neighbours.

    Args:
        slices: From `slice_sample`.
        background: The local background.
        length: The fragment length in bp.
        pool: Runs the batches.

    Returns:
        The islands to scan.
    """
    model = background.model

    def compute_rates(batch: np.ndarray) -> np.ndarray:
        rates = background.get_rate_without_gc(batch[:, SUMMIT]).mean
        # Reading the sequence is slow, so it is skipped where the genome's GC range cannot matter.
        z_scores = GammaRate.from_mean(rates * model.min_gc_effect).compute_z_score(
            batch[:, DEPTH], length
        )
        rows = z_scores > CANDIDATE_Z_SCORE
        rates[rows] *= model.compute_gc_effect(background.genome, batch[rows, SUMMIT])
        return rates

    rates = _map_batches(compute_rates, slices, pool)
    is_enriched = (
        GammaRate.from_mean(rates).compute_z_score(slices[:, DEPTH], length) > CANDIDATE_Z_SCORE
    )
    return _join_slices(slices[is_enriched], rates[is_enriched], length)


def _join_slices(slices: np.ndarray, rates: np.ndarray, length: int) -> CandidateIslands:
    """Join slices that could share fragments, and add margins for a site at either edge."""
    starts, ends, depths = slices[:, [START, END, DEPTH]].T
    if not len(slices):
        return CandidateIslands(starts, ends, depths, rates)
    is_chain_start = np.append(True, starts[1:] - ends[:-1] > MAX_JOINED_GAP * length)
    chain_parts = (starts - starts[is_chain_start][np.cumsum(is_chain_start) - 1]) // (
        MAX_CHAIN_LENGTH * length
    )
    first_rows = np.flatnonzero(is_chain_start | (np.diff(chain_parts, prepend=0) != 0))
    starts, ends = starts[first_rows], np.maximum.reduceat(ends, first_rows)
    margins = np.minimum((starts[1:] - ends[:-1]) // 2, length // 2)
    return CandidateIslands(
        starts - np.append(length // 2, margins),
        ends + np.append(margins, length // 2),
        np.maximum.reduceat(depths, first_rows),
        np.maximum.reduceat(rates, first_rows),
    )
