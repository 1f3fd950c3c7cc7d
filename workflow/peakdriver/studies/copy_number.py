"""A sample's local depth relative to the pool's, outside peaks: the evidence of copy number.

A hidden Markov model runs along bins that each hold equally many of the pool's fragments. The
sample's count in such a bin is binomial, with log odds that follow the state and the bin's GC.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
from scipy import special

from peakdriver.genomics.intervals import Intervals
from peakdriver.io.contigs import contig_of
from peakdriver.io.genome import GC_BIN_WIDTH
from peakdriver.peaks.sequence import SampleGenome

# Each sample has at least this many fragments in an average bin.
_MIN_BIN_FRAGMENTS = 16
# In bp. A segment needs several bins, so the flanks of a changed peak are not taken for one.
_MIN_BIN_WIDTH = 3000
# Counts are scaled to at most this total, which bounds the table of likelihoods.
_MAX_BIN_SIZE = 2000
# States are natural log odds of the sample against the others, to about twentyfold each way.
_STATE_STEP = 0.06
_STATES = np.arange(-50, 51) * _STATE_STEP
_NEW_SEGMENT_PROBABILITY = 1e-3
# The probability that a new segment has the median ratio.
_NEUTRAL_PROBABILITY = 0.5
# The probability that a bin is a pileup or a gap, whatever its copy number.
_OUTLIER_PROBABILITY = 1e-3
# The median ratio is taken over runs of this many bins.
_RUN_LENGTH = 32
# Beside a breakpoint the posterior is bimodal, which a standard deviation would understate.
# So the error is taken from the distance to this quantile.
_TAIL_PROBABILITY = 0.002
# Bins are stratified by GC, with enough in each stratum to give its depth to a few percent.
_MAX_GC_STRATA = 24
_MIN_STRATUM_SIZE = 200
# In units of GC_BIN. The GC of a wider bin is measured on its middle part.
_MAX_GC_WIDTH = 64


class DepthBins(NamedTuple):
    """Bins of about equally many pooled fragments outside `mask`.

    Attributes:
        size: The total to which each bin's counts are scaled.
        edges: Sorted loci, one more than there are bins.
        pooled_counts: The pool's fragments in each bin.
        gc_strata: Each bin's quantile of GC content, from 0.
        is_typical: False for bins that span contigs or lie on outlier contigs.
    """

    size: int
    mask: Intervals
    edges: np.ndarray
    pooled_counts: np.ndarray
    gc_strata: np.ndarray
    is_regular: np.ndarray


class DepthRatio(NamedTuple):
    """A sample's fraction of the pool at each locus, over its median fraction.

    Attributes:
        log_ratio: The natural log of that ratio.
        error: Its standard error.
        genome_ratio: The ratio over the whole genome, not as a log.
    """

    log_ratio: np.ndarray
    error: np.ndarray
    genome_ratio: float

    def average_runs(self, run_length: int) -> "DepthRatio":
        """Average each `run_length` consecutive loci. Differences among them add to the error."""
        logs, errors = self.log_ratio.reshape(-1, run_length), self.error.reshape(-1, run_length)
        error = np.hypot(errors.mean(axis=1), logs.std(axis=1) / 2)
        return DepthRatio(np.log(np.exp(logs).mean(axis=1)), error, self.genome_ratio)


def _accumulate_masked(centres: np.ndarray, mask: Intervals) -> tuple[np.ndarray, np.ndarray]:
    """Return each mask interval's first index in `centres`, and the masked count before each."""
    first_indexes, end_indexes = (np.searchsorted(centres, edges) for edges in mask)
    return first_indexes, np.append(0, np.cumsum(end_indexes - first_indexes))


def _count_unmasked(centres: np.ndarray, mask: Intervals, edges: np.ndarray) -> np.ndarray:
    """Count the unmasked `centres` between consecutive `edges`, which must be unmasked too."""
    masked_counts = _accumulate_masked(centres, mask)[1][np.searchsorted(mask[1], edges, "right")]
    return np.diff(np.searchsorted(centres, edges) - masked_counts)


def _select_unmasked(centres: np.ndarray, mask: Intervals, stride: int) -> np.ndarray:
    """Select one in `stride` of the unmasked `centres`, without copying the others."""
    first_indexes, masked_counts = _accumulate_masked(centres, mask)
    ranks = np.arange(0, len(centres) - masked_counts[-1], stride)
    interval_counts = np.searchsorted(first_indexes - masked_counts[:-1], ranks, "right")
    return centres[ranks + masked_counts[interval_counts]]


def _stratify_by_gc(edges: np.ndarray, genome: SampleGenome | None) -> np.ndarray:
    widths = np.diff(edges)
    stratum_count = min(len(widths) // _MIN_STRATUM_SIZE, _MAX_GC_STRATA)
    if genome is None or stratum_count < 2:
        return np.zeros(len(widths), np.int64)
    width = int(np.clip(np.median(widths) // GC_BIN_WIDTH, 1, _MAX_GC_WIDTH))
    middles = edges[:-1] + np.minimum(widths, 2 * _MAX_GC_WIDTH * GC_BIN_WIDTH) // 2
    gc_fractions = np.nan_to_num(genome.get_gc_fraction(middles, bins=width))
    limits = np.quantile(gc_fractions, np.arange(1, stratum_count) / stratum_count)
    return np.searchsorted(limits, gc_fractions)


def build_depth_bins(
    pools: Sequence[np.ndarray],
    mask: Intervals,
    *,
    sample_count: int,
    outlier_contigs: Sequence[int] = (),
    genome: SampleGenome | None = None,
) -> DepthBins:
    """Cut the genome into bins of equal pooled depth.

    Args:
        pools: The pool's sorted fragment centres, in parts that share no contig.
        mask: Merged intervals whose fragments are not counted.
        sample_count: The number of samples in the pool, which sets the bin size.
        outlier_contigs: Indexes of contigs that have no part in the median ratio.
        genome: The sequence, so that GC bias is not taken for copy number.
    """
    stride = _MIN_BIN_FRAGMENTS * sample_count
    widths = np.diff(_select_unmasked(max(pools, key=len), mask, stride))
    if len(widths):
        stride = round(stride * max(1, _MIN_BIN_WIDTH / max(np.median(widths), 1)))
    edges = np.unique(np.concatenate([_select_unmasked(pool, mask, stride) for pool in pools]))
    pooled_counts = np.sum([_count_unmasked(pool, mask, edges) for pool in pools], axis=0)
    contigs = contig_of(edges)
    is_regular = (contigs[1:] == contigs[:-1]) & ~np.isin(contigs[1:], outlier_contigs)
    size, gc_strata = min(stride, _MAX_BIN_SIZE), _stratify_by_gc(edges, genome)
    return DepthBins(size, mask, edges, pooled_counts, gc_strata, is_regular)


@numba.njit(cache=True, nogil=True)
def _filter_states(
    counts: np.ndarray,
    shifts: np.ndarray,
    likelihoods: np.ndarray,
    prior: np.ndarray,
    bin_indexes: np.ndarray,
) -> np.ndarray:
    """Compute the state probabilities at the sorted `bin_indexes`, given the bins before each."""
    belief, beliefs = prior.copy(), np.empty((len(bin_indexes), len(prior)), np.float32)
    next_index = 0
    for row in range(len(bin_indexes)):
        for index in range(next_index, bin_indexes[row]):
            total, likelihood = 0.0, likelihoods[counts[index], shifts[index] :]
            for state in range(len(prior)):
                belief[state] *= likelihood[state]
                total += belief[state]
            scale = (1 - _NEW_SEGMENT_PROBABILITY) / total
            for state in range(len(prior)):
                belief[state] = scale * belief[state] + _NEW_SEGMENT_PROBABILITY * prior[state]
        next_index = bin_indexes[row]
        for state in range(len(prior)):
            beliefs[row, state] = belief[state]
    return beliefs


def _compute_log_odds(counts: np.ndarray, totals: np.ndarray | float) -> np.ndarray:
    return special.logit((counts + 0.5) / (totals + 1))


def _tabulate_likelihoods(
    counts: np.ndarray, expected: np.ndarray, size: int, log_odds: np.ndarray
) -> np.ndarray:
    """Tabulate counts × `log_odds` of binomial likelihoods, tempered by the overdispersion."""
    # Neighbouring bins nearly always share a state, so their differences are noise.
    fractions = (counts[1:] + counts[:-1] + 0.5) / (2 * size + 1)
    squares = np.diff(counts - expected) ** 2 / (2 * size * fractions * (1 - fractions))
    overdispersion = max(1, np.minimum(squares, 15).mean())
    logs = np.arange(size + 1)[:, None] * log_odds - size * np.logaddexp(0, log_odds)
    logs -= logs.max(axis=1, keepdims=True)
    return np.exp(logs / overdispersion) + _OUTLIER_PROBABILITY


def estimate_depth_ratio(centres: np.ndarray, bins: DepthBins, loci: np.ndarray) -> DepthRatio:
    """Estimate a sample's local depth relative to the pool's.

    Args:
        centres: The sample's sorted fragment centres, which are part of the pool.
        bins: From `build_depth_bins`.
        loci: Where the ratio is evaluated, in any order.
    """
    regular_indexes, size = np.flatnonzero(bins.is_regular), bins.size
    if len(regular_indexes) < _RUN_LENGTH:
        return DepthRatio(np.zeros(len(loci)), np.zeros(len(loci)), 1.0)
    counts = _count_unmasked(centres, bins.mask, bins.edges) * size / bins.pooled_counts
    counts = np.minimum(counts.round(), size).astype(np.int64)
    stratum_counts = np.bincount(bins.gc_strata, counts * bins.is_regular)
    stratum_sizes = np.bincount(bins.gc_strata, size * bins.is_regular)
    mean_fraction = (stratum_counts.sum() + 0.5) / (stratum_sizes.sum() + 1)
    gc_log_odds = _compute_log_odds(stratum_counts, stratum_sizes)[bins.gc_strata]
    expected = size * special.expit(gc_log_odds)
    runs = regular_indexes[: len(regular_indexes) // _RUN_LENGTH * _RUN_LENGTH]
    run_counts, run_expected = (
        _compute_log_odds(values[runs].reshape(-1, _RUN_LENGTH).sum(axis=1), size * _RUN_LENGTH)
        for values in (counts, expected)
    )
    median_offset = np.median(run_counts - run_expected)

    # A bin's GC shifts its log odds by whole states, so that one table serves every bin.
    shifts = np.round((gc_log_odds - special.logit(mean_fraction)) / _STATE_STEP).astype(np.int64)
    median_log_odds = special.logit(mean_fraction) + median_offset
    steps = np.arange(shifts.min(), shifts.max() + len(_STATES)) * _STATE_STEP
    likelihoods = _tabulate_likelihoods(
        counts, expected, size, median_log_odds + _STATES[0] + steps
    )
    shifts -= shifts.min()
    prior = (1 - _NEUTRAL_PROBABILITY) * special.softmax(-np.abs(_STATES))
    prior += _NEUTRAL_PROBABILITY * (_STATES == 0)
    bin_indexes = np.clip(np.searchsorted(bins.edges, loci, "right") - 1, 0, len(counts) - 1)
    bin_indexes, rows = np.unique(bin_indexes, return_inverse=True)
    # A locus's own bin is left out, since a breakpoint may lie within it, on either side.
    posterior = _filter_states(counts, shifts, likelihoods, prior, bin_indexes)
    reversed_indexes = len(counts) - 1 - bin_indexes[::-1]
    reversed_bins = counts[::-1].copy(), shifts[::-1].copy()
    posterior *= _filter_states(*reversed_bins, likelihoods, prior, reversed_indexes)[::-1]
    posterior /= prior
    cumulative = np.cumsum(posterior, axis=1, out=posterior)
    median_fraction = special.expit(median_log_odds)
    log_ratios = np.log(special.expit(median_log_odds + _STATES) / median_fraction)
    low, middle, high = (
        log_ratios[(cumulative >= probability * cumulative[:, -1:]).argmax(axis=1)]
        for probability in (_TAIL_PROBABILITY, 0.5, 1 - _TAIL_PROBABILITY)
    )
    error = np.maximum(high - middle, middle - low) / -special.ndtri(_TAIL_PROBABILITY)
    return DepthRatio(middle[rows], error[rows], mean_fraction / median_fraction)
