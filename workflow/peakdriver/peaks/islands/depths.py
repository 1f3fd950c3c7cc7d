"""Islands: runs of coverage at or above a level. An island's depth is its highest coverage."""

from typing import NamedTuple

import numba
import numpy as np

from peakdriver.genomics.intervals import expand_ranges
from peakdriver.io.contigs import contig_of, position_of, to_locus
from peakdriver.peaks.fragments.coverage import iterate_spans
from peakdriver.peaks.fragments.model import Fragments

#: The columns of an array of islands. All but the depth are loci.
START, END, DEPTH, SUMMIT = range(4)


class DepthCounts(NamedTuple):
    """The number of `islands` for each combination of `contig` index and `depth`."""

    contig: np.ndarray
    depth: np.ndarray
    islands: np.ndarray


@numba.njit(cache=True, nogil=True)
def find_islands(starts: np.ndarray, ends: np.ndarray, level: int) -> np.ndarray:
    """Find the maximal runs of coverage ≥ `level`. Abutting fragments join but add no depth.

    Args:
        starts: The fragments' sorted start loci.
        ends: Their end loci, sorted separately.
        level: The minimum coverage.

    Returns:
        An array of islands × (`START`, `END`, `DEPTH`, `SUMMIT`).
    """
    islands = np.empty((len(starts) + 1, 4), np.int64)
    count = depth = 0
    for i in range(len(starts) + 1):
        # Coverage falls below the level at this end, unless another fragment starts first.
        if depth and (i == len(starts) or ends[i - level] < starts[i]):
            islands[count, END], islands[count, DEPTH] = ends[i - level], depth
            count, depth = count + 1, 0
        # Each start adds at most one, so a single comparison shows whether it is a new maximum.
        next_depth = max(depth + 1, level)
        if i < len(starts) and i + 1 >= next_depth and ends[i + 1 - next_depth] > starts[i]:
            if not depth:
                islands[count, START] = starts[i]
            depth, islands[count, SUMMIT] = next_depth, starts[i]
    return islands[:count]


def slice_islands(starts: np.ndarray, ends: np.ndarray, level: int, max_length: int) -> np.ndarray:
    """Return `find_islands(starts, ends, level)`, raising `level` in those over `max_length` bp."""
    parts = []
    while True:
        islands = find_islands(starts, ends, level)
        is_long = islands[:, END] - islands[:, START] > max_length
        parts.append(islands[~is_long])
        if not is_long.any():
            result = np.concatenate(parts)
            return result[np.argsort(result[:, START])]
        long_starts, long_ends = islands[is_long, START], islands[is_long, END]
        # Clipped to the long islands, the fragments give the same coverage there and none outside.
        first_rows = np.searchsorted(ends, long_starts, "right")
        island, rows = expand_ranges(first_rows, np.searchsorted(starts, long_ends) - first_rows)
        starts, ends = (
            np.maximum(starts[rows], long_starts[island]),
            np.minimum(ends[rows], long_ends[island]),
        )
        level += 1 + level // 8


def tabulate_depths(fragments: Fragments, *, level: int = 1) -> DepthCounts:
    """Return the counts of the islands of `fragments` at coverage `level`, by contig and depth."""
    keys, counts = [], []
    for starts, ends in iterate_spans(fragments):
        islands = find_islands(starts, ends, level)
        key, count = np.unique(
            to_locus(contig_of(islands[:, SUMMIT]), islands[:, DEPTH]), return_counts=True
        )
        keys.append(key)
        counts.append(count)
    distinct, index = np.unique(np.concatenate(keys), return_inverse=True)
    totals = np.bincount(index, np.concatenate(counts)).astype(np.int64)
    return DepthCounts(contig_of(distinct), position_of(distinct), totals)
