"""Recognise the two mates of each pair among reads that BED or tagAlign lists singly."""

import numpy as np

from peakdriver.errors import InputError
from peakdriver.io.alignments.reads import (
    LOW_MAPQ,
    MAX_FRAGMENT_LENGTH,
    MIN_FRAGMENT_LENGTH,
    PLUS,
    encode_layout,
    get_layout,
)
from peakdriver.io.alignments.sorting import ReadBuffer
from peakdriver.io.text import PathLike

# With fewer reads, the null can give a perfect pairing.
_MIN_READ_COUNT = 200
# In a file of pairs, nearly every read points towards its mate.
_MIN_INWARD_FRACTION = 0.98
# In bp; far longer than a fragment.
_BIN_WIDTH = 10_000
# Fewer bins give too noisy a variance.
_MIN_BIN_COUNT = 30
# About this many reads are sampled, in whole megabases, to bound the time.
_SAMPLE_SIZE = 500_000
# The squared change in the balance from bin to bin, per read, is 0.7 or more for single reads.
_MAX_PAIRED_VARIANCE = 0.2


def _join_rows(buffer: ReadBuffer, plus_rows: np.ndarray, minus_rows: np.ndarray) -> bool:
    """Replace the reads by the pairs of these rows, if nearly all reads then face a mate."""
    starts = buffer.loci[plus_rows]
    lengths = buffer.loci[minus_rows] - starts + 1
    is_inward = (lengths >= MIN_FRAGMENT_LENGTH) & (lengths <= MAX_FRAGMENT_LENGTH)
    if 2 * is_inward.sum() < _MIN_INWARD_FRACTION * buffer.count:
        return False
    tags = (buffer.codes[plus_rows] | buffer.codes[minus_rows]) & LOW_MAPQ
    buffer.count = 0
    buffer.append(starts[is_inward], encode_layout(lengths, tags)[is_inward])
    return True


def _has_balanced_strands(loci: np.ndarray, is_plus: np.ndarray) -> bool:
    """Whether the running count of plus less minus reads keeps returning to one level.

    For single reads it is a random walk. For mates it is the coverage, which dips in every bin.
    """
    stride = 1 + len(loci) // _SAMPLE_SIZE
    # In chunks, since temporary arrays of all reads would double the memory.
    chunks = np.array_split(loci, stride)
    rows = np.flatnonzero(np.concatenate([chunk // 1_000_000 % stride == 0 for chunk in chunks]))
    rows = rows[np.argsort(loci[rows], kind="stable")]
    _, bin_starts, read_counts = np.unique(
        loci[rows] // _BIN_WIDTH, return_index=True, return_counts=True
    )
    if len(read_counts) < _MIN_BIN_COUNT:
        return False
    minima = np.minimum.reduceat(np.cumsum(np.where(is_plus[rows], 1, -1)), bin_starts)
    return bool(
        np.mean(2 * np.diff(minima) ** 2 / (read_counts[1:] + read_counts[:-1]))
        < _MAX_PAIRED_VARIANCE
    )


def pair_mates(buffer: ReadBuffer, path: PathLike, *, numbered: bool) -> bool:
    """Join mates into fragments, in place.

    Mates may follow one another, as in ENCODE's paired tagAlign. In any other order the n-th plus
    read is joined to the n-th minus read, which preserves every end and the coverage.

    Args:
        buffer: The reads, in file order.
        path: The file, for messages.
        numbered: Whether read names end in /1 and /2.

    Returns:
        False if the reads are single-end, or are numbered mates out of order.
    """
    if buffer.count < _MIN_READ_COUNT:
        return False
    loci, is_plus = buffer.loci[: buffer.count], get_layout(buffer.codes[: buffer.count]) == PLUS
    if buffer.count % 2 == 0 and np.mean(is_plus[::2] != is_plus[1::2]) >= _MIN_INWARD_FRACTION:
        rows = 2 * np.flatnonzero(is_plus[::2] != is_plus[1::2])
        if _join_rows(buffer, rows + ~is_plus[rows], rows + is_plus[rows]):
            return True
    if numbered or not _has_balanced_strands(loci, is_plus):
        return False
    order = np.argsort(loci, kind="stable")
    if 2 * is_plus.sum() == len(is_plus) and _join_rows(
        buffer, order[is_plus[order]], order[~is_plus[order]]
    ):
        return True
    raise InputError(
        path,
        "it lists both mates of paired reads, which would count twice, and they cannot be matched",
        "Give the BAM or BEDPE file, or end the mates' names in /1 and /2",
    )
