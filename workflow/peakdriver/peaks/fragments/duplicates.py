"""The number of molecules behind each duplicate set: reads with one 5′ end, or pairs with both.

The local rate of molecules comes from how many positions are occupied, which PCR cannot change.
Each set keeps the posterior mean of its molecules, given that rate and the library's copy count.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

from peakdriver.genomics.intervals import expand_ranges
from peakdriver.io.alignments.reads import (
    FLAGGED,
    MAX_FRAGMENT_LENGTH,
    MIN_FRAGMENT_LENGTH,
    MINUS,
    PLUS,
    READ1_REVERSE,
    encode_layout,
    get_layout,
)
from peakdriver.io.store.scratch import allocate_array
from peakdriver.peaks.assays.evidence import END_FLANK, count_shared_ends
from peakdriver.peaks.fragments.chunks import iterate_chunks

# In bp: the half-width of the window that gives the local rate. Even a peak is nearly flat in it.
FLANK = 25
# Above this occupancy, too few positions are empty to give the rate.
SATURATED_OCCUPANCY = 0.8
# Edges of the strata of molecules per position. Each has a separate copy count, because PCR can
# amplify the fragments of peaks more than those of the background.
RATE_STRATA = (0.1, 0.5)
# A stratum's copy count is shrunk towards that of the stratum below, by this many duplicate sets.
PRIOR_SET_COUNT = 30
# Copy counts are estimated from about this many reads.
SAMPLED_READ_COUNT = 100_000
# A set's molecule count is capped where its Poisson tail probability falls below this.
OUTLIER_P_VALUE = 0.002
# The shape of the Gamma prior on an enzyme's preference for a base. Real data give 1/3 to 1/2.
END_PREFERENCE_SHAPE = 0.4


class Complexity(NamedTuple):
    """ENCODE's measures of a library's complexity, before any duplicate is removed.

    NRF is distinct positions over reads. PBC1 is positions with one read over distinct positions,
    and PBC2 those with one read over those with two.
    """

    nrf: float
    pbc1: float
    pbc2: float


@numba.njit(cache=True, nogil=True)
def _measure_rates(
    loci: np.ndarray, codes: np.ndarray, rows: np.ndarray, length_count: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the molecules per position near the reads in `rows`, and whether it is saturated.

    A saturated flank's rate counts reads, and has yet to be divided by the copy count.
    """
    rates, is_saturated = np.empty(len(rows)), np.zeros(len(rows), np.bool_)
    for query_index, row in enumerate(rows):
        layout_class = min(get_layout(codes[row]), MIN_FRAGMENT_LENGTH)
        cell_count = FLANK * (length_count if layout_class == MIN_FRAGMENT_LENGTH else 1.0)
        occupied_count, read_rate = 0, 0.0
        for step in (-1, 1):
            distinct_count, read_count, i = 0, 0, row + step
            while 0 <= i < len(loci) and abs(loci[i] - loci[row]) <= FLANK:
                layout = get_layout(codes[i])
                if loci[i] != loci[row] and min(layout, MIN_FRAGMENT_LENGTH) == layout_class:
                    read_count += 1
                    is_new = loci[i] != loci[i - step] or layout != get_layout(codes[i - step])
                    distinct_count += is_new
                i += step
            occupied_count += distinct_count
            if distinct_count >= SATURATED_OCCUPANCY * cell_count:
                read_rate = max(read_rate, read_count / cell_count)
        is_saturated[query_index] = read_rate > 0
        rates[query_index] = (
            read_rate if read_rate else -math.log1p(-occupied_count / (2 * cell_count))
        )
    return rates, is_saturated


@numba.njit(cache=True, nogil=True)
def _compute_max_molecules(rate: float) -> int:
    """Return the minimum c with P(X > c | X ≥ 1) below `OUTLIER_P_VALUE`; X ~ Poisson(`rate`)."""
    if rate > 100:
        return int(rate + 4 * math.sqrt(rate))
    count = 1
    probability = rate / math.expm1(rate) if rate else 1.0
    tail = 1 - probability
    while tail > OUTLIER_P_VALUE:
        count += 1
        probability *= rate / count
        tail -= probability
    return count


@numba.njit(cache=True, nogil=True)
def _estimate_molecules(
    loci: np.ndarray, rows: np.ndarray, sizes: np.ndarray, rates: np.ndarray, copies: np.ndarray
) -> np.ndarray:
    """Return each set's posterior mean of Poisson molecules with geometric copy counts.

    Each set starts at one of `rows`. `copies` has the mean copy count of each of `RATE_STRATA`.
    A rounding error is carried to the next set nearby, so that a peak's total is unbiased.
    """
    molecule_counts, remainder = np.empty(len(sizes), np.int32), 0.0
    for i in range(len(sizes)):
        stratum = (rates[i] >= RATE_STRATA[0]) + (rates[i] >= RATE_STRATA[1])
        odds = rates[i] / max(copies[stratum] - 1, 1e-6)
        weight = total = moment = 1.0
        for count in range(1, min(sizes[i], _compute_max_molecules(rates[i]))):
            weight *= odds * (sizes[i] - count) / (count * (count + 1))
            total, moment = total + weight, moment + (count + 1) * weight
            weight, moment, total = weight / total, moment / total, 1.0
        if i and loci[rows[i]] - loci[rows[i - 1]] > FLANK:
            remainder = 0.0
        molecule_counts[i] = min(max(int(moment + remainder + 0.5), 1), sizes[i])
        remainder += moment - molecule_counts[i]
    return molecule_counts


@numba.njit(cache=True, nogil=True)
def _mark_first_reads(
    loci: np.ndarray, codes: np.ndarray, is_first: np.ndarray, is_kept: np.ndarray
) -> None:
    """Mark the first read of each set, and in `is_kept` of each set with an unflagged read."""
    has_unflagged = False
    # In reverse, and without branches, since duplicates come at random.
    for i in range(len(loci) - 1, -1, -1):
        previous = max(i - 1, 0)
        is_start = (loci[i] != loci[previous]) | (get_layout(codes[i] ^ codes[previous]) != 0)
        is_start |= i == 0
        has_unflagged |= codes[i] & FLAGGED == 0
        is_first[i], is_kept[i] = is_start, is_start & has_unflagged
        has_unflagged &= not is_start


def _list_duplicate_sets(is_first: np.ndarray, chunk: slice) -> tuple[np.ndarray, np.ndarray]:
    """Return the first row and the size of each set of several reads in the rows `chunk`."""
    is_copy = np.append(~is_first[chunk], False)
    edges = np.flatnonzero(is_copy[:-1] != is_copy[1:])
    return chunk.start + edges[::2], edges[1::2] - edges[::2] + 1


def _count_effective_lengths(codes: np.ndarray) -> float:
    """Return the number of equally likely lengths that would coincide as often as the pairs' do."""
    layouts = get_layout(codes[:: max(1, len(codes) // SAMPLED_READ_COUNT)])
    counts = np.bincount(layouts)[MIN_FRAGMENT_LENGTH:]
    return float(counts.sum() ** 2 / (counts**2).sum()) if counts.any() else 1.0


def _estimate_end_preference(
    loci: np.ndarray, codes: np.ndarray, is_first: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Return the factor by which an enzyme favours both ends of the pairs in `rows`.

    It is estimated from the other distinct fragments that share either end.
    """
    if not len(rows):
        return np.ones(0)
    margin = MAX_FRAGMENT_LENGTH + END_FLANK + 1
    context = slice(*np.searchsorted(loci, [loci[rows[0]] - margin, loci[rows[-1]] + margin]))
    starts, lengths, rows = loci[context], get_layout(codes[context]), rows - context.start
    is_pair = lengths[rows] >= MIN_FRAGMENT_LENGTH
    factors = np.ones(len(rows))
    for ends in (starts, starts + lengths):
        distinct_ends = np.sort(ends[is_first[context]])
        shared, expected = count_shared_ends(distinct_ends, ends[rows[is_pair]])
        factors[is_pair] *= (shared + END_PREFERENCE_SHAPE) / (expected + END_PREFERENCE_SHAPE)
    return factors


def _estimate_copies(sizes: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Return the mean reads per molecule in each of `RATE_STRATA`, from sampled duplicate sets."""
    rates = np.maximum(rates, 1e-9)
    molecule_counts = rates / -np.expm1(-rates)
    strata = np.digitize(rates, RATE_STRATA)
    copies, estimate = [], 1.0
    for stratum in range(len(RATE_STRATA) + 1):
        stratum_sizes = sizes[strata == stratum]
        if len(stratum_sizes):
            # A few collapsed repeats must not set the mean.
            reads = np.minimum(stratum_sizes, 2 * np.quantile(stratum_sizes, 0.99) + 2).sum()
            molecules = molecule_counts[strata == stratum].sum()
            estimate = max(
                1.0, (reads + PRIOR_SET_COUNT * estimate) / (molecules + PRIOR_SET_COUNT)
            )
        copies.append(estimate)
    return np.array(copies)


def select_molecules(
    loci: np.ndarray, codes: np.ndarray, mode: str, *, has_end_preference: bool = False
) -> tuple[np.ndarray, Complexity]:
    """Choose one read for each molecule of a library that PCR amplified.

    Args:
        loci: The library's sorted loci.
        codes: Their codes.
        mode: The `duplicates` setting: "auto", "keep" or "remove".
        has_end_preference: Whether an enzyme cut both ends of pairs, at bases that it favours.

    Returns:
        A mask of the reads to keep, and the library's complexity.
    """
    is_first, is_kept = allocate_array(len(loci), bool), allocate_array(len(loci), bool)
    _mark_first_reads(loci, codes, is_first, is_kept)
    set_count = int(np.count_nonzero(is_first))
    stride, length_count = max(1, set_count // SAMPLED_READ_COUNT), _count_effective_lengths(codes)

    def measure_rates(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rates, is_saturated = _measure_rates(loci, codes, rows, length_count)
        if has_end_preference:
            rates *= _estimate_end_preference(loci, codes, is_first, rows)
        return rates, is_saturated

    chunks, samples = list(iterate_chunks(loci, FLANK)), []
    singleton_count, doubleton_count = set_count, 0
    for chunk in chunks:
        first_rows, sizes = _list_duplicate_sets(is_first, chunk)
        singleton_count -= len(sizes)
        doubleton_count += int(np.count_nonzero(sizes == 2))
        read_counts = np.ones(chunk.stop - chunk.start, np.int32)
        read_counts[first_rows - chunk.start] = sizes
        rows = np.arange(chunk.start + -chunk.start % stride, chunk.stop, stride)
        rows = rows[is_first[rows]]
        rates, is_saturated = measure_rates(rows)
        samples.append((read_counts[rows - chunk.start][~is_saturated], rates[~is_saturated]))
    complexity = Complexity(
        set_count / len(loci),
        singleton_count / set_count,
        singleton_count / max(doubleton_count, 1),
    )
    if mode == "keep":
        is_kept[:] = True
    if mode != "auto":
        return is_kept, complexity

    stratum_copies = _estimate_copies(*map(np.concatenate, zip(*samples, strict=True)))
    if has_end_preference:
        # Pileups in peaks are real, so only the background shows the copy count.
        stratum_copies[:] = stratum_copies[0]
    for chunk in chunks:
        first_rows, sizes = _list_duplicate_sets(is_first, chunk)
        rates, is_saturated = measure_rates(first_rows)
        rates[is_saturated] /= stratum_copies[-1]
        counts = _estimate_molecules(loci, first_rows, sizes, rates, stratum_copies)
        # Duplicate flags are ignored in a set with an unflagged read, so marking changes no count.
        is_multiple = is_kept[first_rows] & (counts > 1)
        is_kept[expand_ranges(first_rows[is_multiple], counts[is_multiple])[1]] = True
    return is_kept, complexity


def reduce_to_read1(
    loci: np.ndarray, codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Replace each pair by the 5′ end of its read 1, as a single-end run would give.

    If the file does not say which mate is read 1, it is the end that more pairs share.

    Args:
        loci: The library's sorted loci.
        codes: Their codes.

    Returns:
        The sorted loci and codes of the single reads, and each one's row in the arguments. Reads
        at one position are in random order, so that the first has no bias in length.
    """
    layouts, rng = get_layout(codes), np.random.default_rng(0)
    is_pair = layouts >= MIN_FRAGMENT_LENGTH
    right_ends = loci + layouts - 1
    is_reverse = codes & READ1_REVERSE > 0
    if not is_reverse.any():
        left_counts, right_counts = (
            count_shared_ends(np.sort(ends), ends)[0] for ends in (loci, right_ends)
        )
        is_tied = left_counts == right_counts
        # Ties are broken by the pair's coordinates, so that identical pairs stay together.
        is_reverse = np.where(is_tied, right_ends % 2 == 1, right_counts > left_counts)
    is_reverse &= is_pair
    loci = np.where(is_reverse, right_ends, loci)
    strands = np.where(is_pair, np.where(is_reverse, MINUS, PLUS), layouts)
    rows = np.lexsort((rng.random(len(loci)), strands, loci))
    return loci[rows], encode_layout(strands, codes & FLAGGED)[rows].astype(codes.dtype), rows
