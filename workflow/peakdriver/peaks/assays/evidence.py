"""Summary statistics that identify an assay. PCR duplicates change none of their expectations."""

from dataclasses import dataclass

import numpy as np

from peakdriver.io.alignments.reads import MIN_FRAGMENT_LENGTH, MINUS, PLUS, Reads, get_layout
from peakdriver.io.store.saved import Saved
from peakdriver.peaks.fragments.counting import count_below

# Evenly spaced runs of consecutive reads summarise a file as well as all of its reads would.
RUN_LENGTH = 10_000
RUN_COUNT = 20
# In bp. Reads are assigned to the random halves in blocks, because those of a peak are dependent.
BLOCK_WIDTH = 2000
# A block's weight is capped at this many reads, so that no single pileup decides.
MAX_BLOCK_WEIGHT = 30
# For fragment lengths the cap is higher, because ATAC's short fragments lie mostly in peaks.
MAX_BLOCK_PAIR_COUNT = 1000
# In bp: distances between 5′ ends within an exonuclease's stop, within its footprint, and within
# the part of a sonicated site's profile that is nearly flat.
STOP_LAGS = (1, 4)
FOOTPRINT_LAGS = (10, 25)
PROFILE_LAGS = (25, 60)
# In bp from a plus to a minus 5′ end: shorter than any sonicated fragment, and typical of one.
OVERLAP_SPANS = (-20, 30)
FRAGMENT_SPANS = (120, 200)
# A position is in a peak if this many others within the longest lag are occupied.
MIN_NEIGHBOUR_COUNT = 6
# In bp: the half-width of the window that gives the expected count of fragment ends at a base.
END_FLANK = 25
# Sequence preference makes fragment ends coincide up to about 5 times as often as expected.
MAX_END_PREFERENCE = 10
# A larger count of shared ends is capped, so that a collapsed repeat does not move the mean.
MAX_SHARED_COUNT = 10
# In bp: fragments without a nucleosome, the gap above them, and those with one nucleosome.
NUCLEOSOME_FREE_LENGTHS = (0, 100)
INTERMEDIATE_LENGTHS = (110, 170)
MONONUCLEOSOME_LENGTHS = (170, 230)


@dataclass(frozen=True)
class AssayEvidence(Saved):
    """One file's statistics. Each array is 2 random halves × (numerator, denominator).

    Attributes:
        path: The file of reads.
        stop_sharpness: In peaks of single reads, the density of 5′ ends at `STOP_LAGS` from one
            on the same strand, over that at `FOOTPRINT_LAGS`.
        profile_sharpness: The same, over the density at `PROFILE_LAGS`.
        strand_overlap: In peaks of single reads, the density of minus 5′ ends at `OVERLAP_SPANS`
            from a plus end, over that at `FRAGMENT_SPANS`.
        end_preference: In peaks of pairs, distinct fragments that share an end, over the expected.
        linear_copies: Outside peaks, the mean count of distinct fragments that share an end,
            beyond any sequence preference.
        nucleosome_free: Pairs of `NUCLEOSOME_FREE_LENGTHS` over those of `INTERMEDIATE_LENGTHS`.
        mononucleosome: Pairs of `MONONUCLEOSOME_LENGTHS` over those of `INTERMEDIATE_LENGTHS`.
    """

    path: str
    stop_sharpness: np.ndarray
    profile_sharpness: np.ndarray
    strand_overlap: np.ndarray
    end_preference: np.ndarray
    linear_copies: np.ndarray
    nucleosome_free: np.ndarray
    mononucleosome: np.ndarray


def _sample_runs(read_count: int) -> np.ndarray | slice:
    """Return the rows of `RUN_COUNT` evenly spaced runs among `read_count` sorted reads."""
    if read_count <= RUN_LENGTH * RUN_COUNT:
        return slice(None)
    run_starts = np.arange(RUN_COUNT) * (read_count // RUN_COUNT)
    return np.add.outer(run_starts, np.arange(RUN_LENGTH)).ravel()


def _sum_halves(
    loci: np.ndarray, numerators: np.ndarray, denominators: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Sum a ratio's terms in two random halves of the blocks, with each block's weight capped."""
    _, block_indexes = np.unique(loci // BLOCK_WIDTH, return_inverse=True)
    block_weights = np.bincount(block_indexes, weights)
    scales = MAX_BLOCK_WEIGHT / np.maximum(block_weights, MAX_BLOCK_WEIGHT)
    halves = np.random.default_rng(0).integers(2, size=len(scales))[block_indexes]
    terms = (numerators, denominators)
    return np.column_stack([np.bincount(halves, term * scales[block_indexes], 2) for term in terms])


def _compute_density(loci: np.ndarray, counts: np.ndarray, lags: tuple[int, int]) -> np.ndarray:
    """Return the mean of `counts` per bp at `lags`, inclusive, on both sides of sorted `loci`."""
    cumulative, (min_lag, max_lag) = np.append(0, np.cumsum(counts)), lags
    edges = [-max_lag, 1 - min_lag, min_lag, max_lag + 1]
    sums = [cumulative[count_below(loci, loci + edge)] for edge in edges]
    return (sums[1] - sums[0] + sums[3] - sums[2]) / (2 * (max_lag - min_lag + 1))


def _measure_sharpness(five_prime_ends: np.ndarray) -> np.ndarray:
    """`stop_sharpness` and `profile_sharpness` of one strand."""
    loci, counts = np.unique(five_prime_ends, return_counts=True)
    window = (1, PROFILE_LAGS[1])
    neighbour_counts = 2 * window[1] * _compute_density(loci, np.ones(len(loci)), window)
    in_peak = neighbour_counts >= MIN_NEIGHBOUR_COUNT
    # The square root reduces the long tail of PCR copy counts.
    heights = np.sqrt(counts)
    near = _compute_density(loci, heights, STOP_LAGS)
    # Short mappable islands also make 5′ ends cluster, but without the duplicates of a stop.
    ratios, at_stop = [], in_peak & (counts > 1)
    for lags, rows in ((FOOTPRINT_LAGS, at_stop), (PROFILE_LAGS, in_peak)):
        far = _compute_density(loci, heights, lags)
        # Each position contributes about one to the sum of numerator and denominator.
        scales = heights / np.maximum(_compute_density(loci, heights, (1, lags[1])), 1e-9)
        scales = (scales / heights.mean() if len(loci) else scales)[rows]
        terms = near[rows] * scales, far[rows] * scales
        ratios.append(_sum_halves(loci[rows], *terms, (terms[0] + terms[1]) / 2))
    return np.array(ratios)


def _measure_strand_overlap(plus_ends: np.ndarray, minus_ends: np.ndarray) -> np.ndarray:
    plus_ends, counts = np.unique(plus_ends, return_counts=True)
    plus_ends, minus_ends = plus_ends[counts > 1], np.unique(minus_ends)

    def count_spans(spans: tuple[int, int]) -> np.ndarray:
        first_rows, end_rows = (count_below(minus_ends, plus_ends + span) for span in spans)
        return end_rows - first_rows

    total_counts = count_spans((OVERLAP_SPANS[0], FRAGMENT_SPANS[1]))
    in_peak = total_counts >= 2 * MIN_NEIGHBOUR_COUNT
    scales = (FRAGMENT_SPANS[1] - OVERLAP_SPANS[0]) / total_counts[in_peak]
    near, far = (
        count_spans(spans)[in_peak] * scales / (spans[1] - spans[0])
        for spans in (OVERLAP_SPANS, FRAGMENT_SPANS)
    )
    return _sum_halves(plus_ends[in_peak], near, far, np.ones(len(near)))


def count_shared_ends(ends: np.ndarray, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the other sorted `ends` at each of the loci `queries`, and the ends per bp nearby."""
    edges = [count_below(ends, queries + edge) for edge in (-END_FLANK, 0, 1, END_FLANK + 1)]
    flank_counts = edges[1] - edges[0] + edges[3] - edges[2]
    return edges[2] - edges[1] - 1, flank_counts / (2 * END_FLANK)


def _measure_shared_ends(ends: np.ndarray) -> np.ndarray:
    """`end_preference` and `linear_copies` for the left or right ends of distinct fragments."""
    shared, expected = count_shared_ends(ends, ends)
    is_sparse = expected <= (np.median(expected) if len(ends) else 0)
    in_peak = ~is_sparse & (2 * END_FLANK * expected >= MIN_NEIGHBOUR_COUNT)
    scales = 1 / (1 + expected + shared / (2 * END_FLANK))
    terms = (shared * scales)[in_peak], (expected * scales)[in_peak]
    excess = (np.minimum(shared, MAX_SHARED_COUNT) - MAX_END_PREFERENCE * expected)[is_sparse]
    ones = np.ones(len(excess))
    return np.array(
        [
            _sum_halves(ends[in_peak], *terms, terms[0] + terms[1]),
            _sum_halves(ends[is_sparse], excess, ones, ones),
        ]
    )


def summarise_reads(reads: Reads) -> AssayEvidence:
    """Return the assay statistics of one file's `reads`, from at most 200,000 of them."""
    rows = _sample_runs(len(reads))
    loci, layouts = reads.loci[rows], get_layout(reads.codes[rows]).astype(np.int64)
    strands = [loci[layouts == strand] for strand in (PLUS, MINUS)]
    stop, profile = np.add(*map(_measure_sharpness, strands))

    is_distinct = (np.diff(loci, prepend=-1) != 0) | (np.diff(layouts, prepend=-1) != 0)
    is_pair = is_distinct & (layouts >= MIN_FRAGMENT_LENGTH)
    starts, lengths = loci[is_pair], layouts[is_pair]
    preference, linear = np.add(*map(_measure_shared_ends, (starts, np.sort(starts + lengths))))
    free, intermediate, nucleosomal = (
        (lengths >= min_length) & (lengths < max_length)
        for min_length, max_length in (
            NUCLEOSOME_FREE_LENGTHS,
            INTERMEDIATE_LENGTHS,
            MONONUCLEOSOME_LENGTHS,
        )
    )
    weights = np.full(len(starts), MAX_BLOCK_WEIGHT / MAX_BLOCK_PAIR_COUNT)
    return AssayEvidence(
        path=reads.path,
        stop_sharpness=stop,
        profile_sharpness=profile,
        strand_overlap=_measure_strand_overlap(*strands),
        end_preference=preference,
        linear_copies=linear,
        nucleosome_free=_sum_halves(starts, free, intermediate, weights),
        mononucleosome=_sum_halves(starts, nucleosomal, intermediate, weights),
    )
