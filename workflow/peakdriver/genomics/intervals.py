"""Operations on many intervals at once. On the locus axis, one call serves every contig."""

import numpy as np

#: Starts and ends, half-open.
Intervals = tuple[np.ndarray, np.ndarray]
# pyranges subtracts wrongly below zero, where a window at the first contig's start reaches.
_SHIFT = np.int64(2**32)


def merge_intervals(starts: np.ndarray, ends: np.ndarray) -> Intervals:
    """Return the union of the half-open intervals `starts`, `ends`, sorted and not adjacent."""
    starts, ends = (np.sort(edges[ends > starts]).astype(np.int64) for edges in (starts, ends))
    is_separate = starts[1:] > ends[:-1]
    is_first, is_last = np.append(True, is_separate), np.append(is_separate, True)
    return starts[is_first[: len(starts)]], ends[is_last[: len(ends)]]


def find_contained(intervals: Intervals, loci: np.ndarray) -> np.ndarray:
    """Return a mask of the `loci` inside `intervals`, whose starts and ends must each be sorted."""
    starts, ends = intervals
    return np.searchsorted(starts, loci, "right") > np.searchsorted(ends, loci, "right")


def expand_ranges(starts: np.ndarray | int, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Enumerate the integer ranges that begin at `starts` and have `counts` members.

    Returns:
        For each member, the index of its range and its value.
    """
    range_index = np.repeat(np.arange(len(counts)), counts)
    return range_index, (starts - (np.cumsum(counts) - counts))[range_index] + np.arange(
        len(range_index)
    )


def find_overlaps(
    starts: np.ndarray, ends: np.ndarray, other_starts: np.ndarray, other_ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Find the overlapping pairs of two sets of half-open intervals, in any order.

    Args:
        starts: The first set's starts.
        ends: Its ends.
        other_starts: The second set's starts. The search is fastest if its intervals are short.
        other_ends: Its ends.

    Returns:
        For each pair, its index in the first set (ascending) and in the second.
    """
    order = np.argsort(other_starts, kind="stable")
    lower_index = np.searchsorted(np.maximum.accumulate(other_ends[order]), starts, "right")
    upper_index = np.searchsorted(other_starts[order], ends, "left")
    indexes, other_indexes = expand_ranges(lower_index, np.maximum(upper_index - lower_index, 0))
    other_indexes = order[other_indexes]
    is_overlapping = other_ends[other_indexes] > starts[indexes]
    return indexes[is_overlapping], other_indexes[is_overlapping]


def subtract_intervals(intervals: Intervals, removed: Intervals) -> Intervals:
    """Return the bases of `intervals` that are not in `removed`, merged."""
    # Imported here because most jobs only read intervals.
    import pandas as pd
    import pyranges

    def to_pyranges(starts: np.ndarray, ends: np.ndarray) -> pyranges.PyRanges:
        columns = {"Chromosome": "loci", "Start": starts + _SHIFT, "End": ends + _SHIFT}
        return pyranges.PyRanges(pd.DataFrame(columns))

    intervals, removed = merge_intervals(*intervals), merge_intervals(*removed)
    if not len(intervals[0]) or not len(removed[0]):
        return intervals
    difference = (
        to_pyranges(*intervals).subtract(to_pyranges(*removed)).df.reindex(columns=["Start", "End"])
    )
    return merge_intervals(*(difference.to_numpy(np.int64).T - _SHIFT))


def intersect_intervals(intervals: Intervals, other_intervals: Intervals) -> Intervals:
    """Return the bases that are in both `intervals` and `other_intervals`, merged."""
    return subtract_intervals(intervals, subtract_intervals(intervals, other_intervals))


def sum_interval_lengths(intervals: Intervals) -> int:
    """Return the total length in bp of the merged `intervals`."""
    return int(np.sum(intervals[1] - intervals[0]))


def find_nearest(sorted_loci: np.ndarray, loci: np.ndarray) -> np.ndarray:
    """Return, for each of `loci`, the index of the nearest of `sorted_loci`."""
    return np.searchsorted((sorted_loci[:-1] + sorted_loci[1:]) // 2, loci)


def tile_intervals(
    starts: np.ndarray, ends: np.ndarray, *, max_length: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split each of the intervals `starts`, `ends` into equal tiles of up to `max_length` bp.

    Returns:
        Each tile's interval index, start and end.
    """
    counts = -(-(ends - starts) // max_length)
    interval_index, tile_index = expand_ranges(0, counts)
    starts, lengths, counts = (values[interval_index] for values in (starts, ends - starts, counts))
    edges = [starts + lengths * number // counts for number in (tile_index, tile_index + 1)]
    return interval_index, edges[0], edges[1]
