"""Detect libraries of different genome builds where no header gives contig lengths.

Read depth follows mappability, gaps and peaks, so two libraries of one build correlate best at
lag 0. Between builds, the same features lie at an offset that is constant over megabases. The best
lag is therefore estimated in each segment, and counts only if the next segment confirms it.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from peakdriver.errors import InputError
from peakdriver.io.contigs import Contigs, position_of, to_locus

_BIN_WIDTH = 5000
_SEGMENT_BIN_COUNT = 400
# 5 Mb, more than nearly all offsets between two builds of one species.
_MAX_LAG = 1000
# An offset that is no multiple of the bin width falls between two lags.
_LAG_TOLERANCE = 1
# Depth is taken relative to its mean over 100 kb, which removes copy number and compartments.
_TREND_BIN_COUNT = 21
# Bound the time for a large genome.
_MAX_CONTIG_COUNT = 8
_MAX_SEGMENT_COUNT = 24
# The probability that two unrelated lags agree.
_NULL_AGREEMENT = (2 * _LAG_TOLERANCE + 1) / (2 * _MAX_LAG + 1)
# The probability of rejecting two libraries that have no structure in common.
_MAX_P = 1e-5


class Library(NamedTuple):
    """A library's sorted `loci` on its `contigs`. Error messages name its `source`."""

    loci: np.ndarray
    contigs: Contigs
    source: str


def validate_no_coordinate_shift(libraries: Sequence[Library]) -> None:
    """Check the depth profile of each of `libraries` against the first one's.

    Raises:
        InputError: More segments match at an offset than at lag 0.
    """
    for library in libraries[1:]:
        if library.contigs.lengths.any() and libraries[0].contigs.lengths.any():
            continue
        lags, pair_count = _estimate_confirmed_lags(libraries[0], library)
        shifted = lags[np.abs(lags) > _LAG_TOLERANCE]
        # An upper bound of the binomial tail.
        p = math.comb(pair_count, len(shifted)) * _NULL_AGREEMENT ** len(shifted)
        if p < _MAX_P and len(shifted) > len(lags) / 2:
            offset_kb = np.median(np.abs(shifted)) * _BIN_WIDTH / 1000
            raise InputError(
                library.source,
                f"its read depth matches that of {libraries[0].source} only at an offset of about "
                f"{offset_kb:,.0f} kb, so the two are from different genome builds",
                "Use files aligned to one build",
            )


def _estimate_confirmed_lags(reference: Library, library: Library) -> tuple[np.ndarray, int]:
    """Return the lags, in bins, on which adjacent segments agree, and the number of pairs."""
    edges = np.searchsorted(reference.loci, to_locus(np.arange(len(reference.contigs) + 1), 0))
    read_counts = np.diff(edges)
    other_indexes = library.contigs.get_index(reference.contigs.names)
    shared = np.flatnonzero((read_counts > 0) & (other_indexes >= 0))
    confirmed, pair_count = [], 0
    for contig in shared[np.argsort(-read_counts[shared], kind="stable")][:_MAX_CONTIG_COUNT]:
        start, end = position_of(reference.loci[[edges[contig], edges[contig + 1] - 1]])
        segment_count = min((end - start) // (_BIN_WIDTH * _SEGMENT_BIN_COUNT), _MAX_SEGMENT_COUNT)
        if segment_count < 2:
            continue
        bin_indexes = np.arange(-_MAX_LAG, segment_count * _SEGMENT_BIN_COUNT + _MAX_LAG + 1)
        bin_edges = start + _BIN_WIDTH * bin_indexes
        profile = _compute_depth_profile(reference.loci, to_locus(contig, bin_edges))
        other_profile = _compute_depth_profile(
            library.loci, to_locus(other_indexes[contig], bin_edges)
        )
        lags = [
            _estimate_lag(
                profile[offset + _MAX_LAG :][:_SEGMENT_BIN_COUNT],
                other_profile[offset:][: _SEGMENT_BIN_COUNT + 2 * _MAX_LAG],
            )
            for offset in _SEGMENT_BIN_COUNT * np.arange(segment_count)
        ]
        confirmed += [
            lag for lag, next_lag in pairwise(lags) if abs(lag - next_lag) <= _LAG_TOLERANCE
        ]
        pair_count += len(lags) - 1
    return np.array(confirmed), pair_count


def _compute_depth_profile(loci: np.ndarray, bin_edges: np.ndarray) -> np.ndarray:
    """Compute the log read count of each bin, less its local mean."""
    depth = np.log1p(np.diff(np.searchsorted(loci, bin_edges)))
    trend = np.convolve(depth, np.full(_TREND_BIN_COUNT, 1 / _TREND_BIN_COUNT), "same")
    return depth - trend


def _estimate_lag(segment: np.ndarray, window: np.ndarray) -> float:
    """Estimate the lag at which `segment` best matches `window`; NaN if either has no reads."""
    covariance = np.correlate(window, segment)
    if covariance.max() <= 0:
        return np.nan
    # Periodic depth matches at many lags, lag 0 among them.
    if covariance[_MAX_LAG] > covariance.max() / 2:
        return 0
    return int(covariance.argmax()) - _MAX_LAG
