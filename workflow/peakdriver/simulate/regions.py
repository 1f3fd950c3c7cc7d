"""Reads of a histone mark or of open chromatin: planted regions or domains, over copy number."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from peakdriver.genomics.intervals import (
    Intervals,
    find_overlaps,
    merge_intervals,
    sum_interval_lengths,
)
from peakdriver.io.contigs import Contigs, to_locus
from peakdriver.simulate.reads import Landscape, Library, simulate_library


@dataclass(frozen=True)
class Marks:
    """Sorted, disjoint loci in which fragments are centred `folds` times as often as elsewhere."""

    starts: np.ndarray
    ends: np.ndarray
    folds: np.ndarray


def plant_marks(
    contigs: Contigs,
    *,
    widths: tuple[int, int],
    folds: tuple[float, float],
    genome_fraction: float,
    seed: int = 1,
) -> Marks:
    """Draw enriched intervals.

    Args:
        contigs: The genome.
        widths: Range of log-uniform widths, in bp.
        folds: Range of log-uniform fold enrichments.
        genome_fraction: Approximate fraction of the genome to cover.
        seed: Random seed.

    Returns:
        The intervals.
    """
    rng = np.random.default_rng(seed)
    mean_width = (widths[1] - widths[0]) / np.log(widths[1] / widths[0])
    mean_gap = mean_width * (1 - genome_fraction) / genome_fraction
    starts, ends = [], []
    for contig, length in enumerate(contigs.lengths.tolist()):
        count = 10 + int(3 * length / (mean_width + mean_gap))
        width = np.exp(rng.uniform(np.log(widths[0]), np.log(widths[1]), count)).astype(np.int64)
        gap = (mean_gap * (0.1 + rng.exponential(0.9, count))).astype(np.int64)
        end = np.cumsum(gap + width)
        starts.append(to_locus(contig, (end - width)[end < length]))
        ends.append(to_locus(contig, end[end < length]))
    fold = np.exp(rng.uniform(np.log(folds[0]), np.log(folds[1]), sum(map(len, starts))))
    return Marks(np.concatenate(starts), np.concatenate(ends), fold)


def simulate_marked_library(
    landscape: Landscape, marks: Marks, *, fragments: int, seed: int = 1
) -> Library:
    """Return about `fragments` from `landscape`, enriched in `marks` by their copy number."""
    blocks = landscape.block_starts, landscape.block_starts + landscape.block_lengths
    mark, block = find_overlaps(marks.starts, marks.ends, *blocks)
    starts = np.maximum(marks.starts[mark], blocks[0][block])
    ends = np.minimum(marks.ends[mark], blocks[1][block])
    marked = replace(
        landscape,
        block_starts=np.append(landscape.block_starts, starts),
        block_lengths=np.append(landscape.block_lengths, ends - starts),
        copies=np.append(landscape.copies, landscape.copies[block] * (marks.folds[mark] - 1)),
    )
    return simulate_library(marked, background=fragments, seed=seed)


class Agreement(NamedTuple):
    """The agreement of calls with the true intervals.

    Attributes:
        f1: F1 score, by bases.
        recall: Fraction of true intervals that a call overlaps.
        calls_per_interval: Mean number of calls on each of those.
        false_fraction: Fraction of calls that overlap no true interval.
    """

    f1: float
    recall: float
    calls_per_interval: float
    false_fraction: float


def count_shared_bases(first: Intervals, second: Intervals) -> int:
    """Return the number of bases in both `first` and `second`."""
    union = merge_intervals(np.append(first[0], second[0]), np.append(first[1], second[1]))
    total = sum(sum_interval_lengths(merge_intervals(*intervals)) for intervals in (first, second))
    return total - sum_interval_lengths(union)


def score_intervals(calls: Intervals, truth: Intervals) -> Agreement:
    """Return the agreement of `calls` with the intervals of `truth`."""
    truth_indices, call_indices = find_overlaps(*truth, *calls)
    detected_count = len(np.unique(truth_indices))
    bases = sum_interval_lengths(merge_intervals(*calls)) + sum_interval_lengths(truth)
    return Agreement(
        f1=2 * count_shared_bases(calls, truth) / bases,
        recall=detected_count / len(truth[0]),
        calls_per_interval=len(truth_indices) / max(detected_count, 1),
        false_fraction=(len(calls[0]) - len(np.unique(call_indices))) / max(len(calls[0]), 1),
    )
