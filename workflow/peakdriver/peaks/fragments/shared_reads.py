"""Reads that two libraries share, as when a file is copied, merged or sequenced twice.

A shared read would count as two independent fragments, and make sites of the background.
Independent libraries match at a position about as often as a few bases from it.
"""

import numba
import numpy as np

from peakdriver.io.alignments.reads import LociAndCodes, get_layout

# In bp: the shifts at which the rate of random matches is measured.
NULL_SHIFTS = (-5, -4, -3, -2, -1, 1, 2, 3, 4, 5)
# This many reads give the shared fraction to about 1%.
SAMPLED_READ_COUNT = 4000
# Fewer reads give no estimate.
MIN_READ_COUNT = 100
# Nucleases and transposases favour some bases, which raises matches, but by less than this factor.
MIN_MATCH_FOLD = 5
# In a library so deep that most positions are occupied, only near identity is evidence.
MIN_IDENTICAL_FRACTION = 0.9
# Where a random match has this probability, a shared read is kept.
MAX_NULL_PROBABILITY = 0.25


@numba.njit(cache=True, nogil=True)
def _mark_matches(library: LociAndCodes, loci: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return whether `library` has a read with the same ends as each of `loci` and `codes`."""
    is_matched = np.zeros(len(loci), np.bool_)
    for read, row in enumerate(np.searchsorted(library[0], loci)):
        while row < len(library[0]) and library[0][row] == loci[read] and not is_matched[read]:
            is_matched[read] = get_layout(library[1][row]) == get_layout(codes[read])
            row += 1
    return is_matched


def estimate_shared_fraction(library: LociAndCodes, other_library: LociAndCodes) -> float:
    """Return the excess fraction of `library`'s reads in `other_library`; 0 if insignificant."""
    loci, codes = library
    rows = np.arange(1, len(loci), max(1, len(loci) // SAMPLED_READ_COUNT))
    # One read represents each duplicate set, since both libraries share ChIP-exo's pileups.
    rows = rows[loci[rows] != loci[rows - 1]]
    if len(rows) < MIN_READ_COUNT:
        return 0.0
    match_rate = _mark_matches(other_library, loci[rows], codes[rows]).mean()
    null_rate = np.mean(
        [_mark_matches(other_library, loci[rows] + step, codes[rows]) for step in NULL_SHIFTS]
    )
    fraction = float((match_rate - null_rate) / max(1 - null_rate, 0.01))
    return (
        fraction
        if match_rate > MIN_MATCH_FOLD * null_rate or fraction > MIN_IDENTICAL_FRACTION
        else 0.0
    )


def is_subset(library: LociAndCodes, other_library: LociAndCodes) -> bool:
    """Return whether `other_library` has as many reads as `library` at nearly all of its loci."""
    loci = library[0][:: max(1, len(library[0]) // SAMPLED_READ_COUNT)]
    counts, other_counts = (
        np.searchsorted(reads, loci, "right") - np.searchsorted(reads, loci)
        for reads in (library[0], other_library[0])
    )
    # Each locus counts once, whatever its read count.
    return bool(np.average(other_counts >= counts, weights=1 / counts) > MIN_IDENTICAL_FRACTION)


def find_shared_reads(library: LociAndCodes, other_library: LociAndCodes) -> np.ndarray:
    """Return the rows of `library` that match `other_library` where a random match is unlikely."""
    loci, codes = library
    rows = np.flatnonzero(_mark_matches(other_library, loci, codes))
    null_rates = np.mean(
        [_mark_matches(other_library, loci[rows] + step, codes[rows]) for step in NULL_SHIFTS],
        axis=0,
    )
    return rows[null_rates < MAX_NULL_PROBABILITY]
