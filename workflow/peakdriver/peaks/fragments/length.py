"""Fragment length from the cross-correlation of the two strands."""

from itertools import pairwise

import numba
import numpy as np

from peakdriver.io.alignments.reads import MIN_FRAGMENT_LENGTH, MINUS, PLUS, get_layout
from peakdriver.io.contigs import contig_of
from peakdriver.peaks.fragments.effective_genome import estimate_genome_size
from peakdriver.peaks.fragments.model import CrossCorrelation
from peakdriver.peaks.fragments.outlier_contigs import find_contig_offsets
from peakdriver.peaks.quality.strand_correlation import PHANTOM_HALF_WIDTH, compute_nsc_and_rsc
from peakdriver.peaks.smoothing import smooth_gaussian

# In bp: the longest shift, whose correlation is the baseline.
MAX_SHIFT = 1500
# In bp: a common fragment length after sonication.
FALLBACK_LENGTH = 200
# In bp: the range of shifts that is searched for the fragment length.
MIN_PEAK_SHIFT = 30
MAX_PEAK_SHIFT = 800
# In bp: the typical and the maximum footprint of a factor in ChIP-exo.
FALLBACK_FOOTPRINT = 50
MAX_FOOTPRINT = 100
# Evenly spaced runs of consecutive reads give the curve as well as all reads would.
RUN_LENGTH = 20_000
RUN_COUNT = 150
# Reads with more partners than this are downweighted, so that no single locus sets the length.
MAX_PARTNER_COUNT = 60
# The columns of the counts by shift.
_UNWEIGHTED, _WEIGHTED, _VARIANCE = range(3)
# In bp: the standard deviation of the kernel that smooths the curve.
SMOOTHING_WIDTH = 15
# High enough to allow for a search over all shifts.
MIN_PEAK_Z_SCORE = 5
# The correlation at negative shifts over that at the peak. A site's minus ends never precede its
# plus ends, so only neighbouring sites give such shifts.
MAX_BACKWARD_RATIO = 0.2
# Narrow pileups also give few, so the limit is lower if no control will remove them.
MAX_BACKWARD_RATIO_WITHOUT_CONTROL = 0.07


def _split_strands(loci: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted 5′ ends on each strand. A pair gives one end, as in a single-end run."""
    layouts = get_layout(codes)
    if layouts.max() < MIN_FRAGMENT_LENGTH:
        # With a random mask, `compress` is several times faster than indexing.
        return loci.compress(layouts == PLUS), loci.compress(layouts == MINUS)
    is_far_end = (layouts >= MIN_FRAGMENT_LENGTH) & ((loci + layouts) % 2 == 1)
    far_ends = loci[is_far_end] + layouts[is_far_end] - 1
    minus_ends = np.sort(np.append(loci[layouts == MINUS], far_ends), kind="stable")
    return loci[(layouts != MINUS) & ~is_far_end], minus_ends


@numba.njit(cache=True, nogil=True)
def _count_shifts(plus: np.ndarray, minus: np.ndarray, counts: np.ndarray) -> None:
    """Add each plus-to-minus distance to `counts`: unweighted, weighted, and its variance."""
    first_row = end_row = 0
    for locus in plus:
        while first_row < len(minus) and minus[first_row] - locus + 1 < -MAX_SHIFT:
            first_row += 1
        while end_row < len(minus) and minus[end_row] - locus + 1 <= MAX_SHIFT:
            end_row += 1
        weight = min(1.0, MAX_PARTNER_COUNT / max(1, end_row - first_row))
        for i in range(first_row, end_row):
            shift = minus[i] - locus + 1 + MAX_SHIFT
            counts[shift, _UNWEIGHTED] += 1
            counts[shift, _WEIGHTED] += weight
            counts[shift, _VARIANCE] += weight * weight


def _compute_asymmetry(
    counts: np.ndarray, variances: np.ndarray, centre: int
) -> tuple[np.ndarray, ...]:
    """Return the excess of `counts` over its reflection in `centre`, and its SE, at shifts ≥ 0."""
    difference = smooth_gaussian(counts - np.roll(counts[::-1], 2 * centre), SMOOTHING_WIDTH)
    variance = smooth_gaussian(variances + np.roll(variances[::-1], 2 * centre), SMOOTHING_WIDTH)
    # Copy-number changes raise all long shifts alike.
    difference -= max(0, difference[MAX_SHIFT + MAX_PEAK_SHIFT :].mean())
    return difference[MAX_SHIFT:], np.sqrt(
        variance[MAX_SHIFT:] / (2 * np.pi**0.5 * SMOOTHING_WIDTH)
    ) + 0.005


def _is_one_sided(counts: np.ndarray, peak: int, has_control: bool) -> bool:
    """Return whether the correlation vanishes just below shift 0, as for sites but not pileups."""
    curve = smooth_gaussian(counts, SMOOTHING_WIDTH) - counts[: MAX_SHIFT - MAX_PEAK_SHIFT].mean()
    limit = MAX_BACKWARD_RATIO if has_control else MAX_BACKWARD_RATIO_WITHOUT_CONTROL
    return bool(curve[MAX_SHIFT - 2 * SMOOTHING_WIDTH] < limit * curve[MAX_SHIFT + peak])


def cross_correlate(
    loci: np.ndarray, codes: np.ndarray, read_length: int, *, has_control: bool, is_exo: bool
) -> CrossCorrelation:
    """Compute one library's strand cross-correlation, and estimate its fragment length.

    Args:
        loci: The library's sorted loci, duplicates included.
        codes: Their codes.
        read_length: In bp, or 0 if unknown.
        has_control: Whether a control will remove pileups.
        is_exo: Whether an exonuclease trimmed the fragments.

    Returns:
        The curve, the fragment length, NSC and RSC.
    """
    counts = np.zeros((2 * MAX_SHIFT + 1, 3))
    ends, read_count = np.zeros(2), 0
    # In a deep library each read has hundreds of partners, and fewer reads are needed.
    density = len(loci) / estimate_genome_size(loci)
    run_count = max(10, int(RUN_COUNT / max(1, 20 * density)))
    for first_row in range(0, len(loci), max(RUN_LENGTH, len(loci) // run_count)):
        strands = _split_strands(
            loci[first_row : first_row + RUN_LENGTH], codes[first_row : first_row + RUN_LENGTH]
        )
        plus, minus = (ends[np.diff(ends, prepend=-1) != 0] for ends in strands)
        _count_shifts(plus, minus, counts)
        ends += len(plus), len(minus)
        read_count += len(loci[first_row : first_row + RUN_LENGTH])
    genome_size = read_count / density
    occupancy = np.clip(ends / genome_size, 1e-12, 1 - 1e-6)
    scale = genome_size * np.sqrt(np.prod(occupancy * (1 - occupancy)))
    pairs = counts[MAX_SHIFT:, _UNWEIGHTED]
    correlation = (pairs - genome_size * np.prod(occupancy)) / scale

    # Pileups and copy number raise both signs of shift alike, and sites only the positive.
    weighted = counts[:, _WEIGHTED].copy()
    if read_length:
        is_phantom = (
            np.abs(np.arange(-MAX_SHIFT, MAX_SHIFT + 1) - read_length) <= PHANTOM_HALF_WIDTH
        )
        interpolated = smooth_gaussian(weighted * ~is_phantom, 4) / np.maximum(
            smooth_gaussian(1.0 * ~is_phantom, 4), 1e-9
        )
        weighted[is_phantom] = np.interp(
            np.flatnonzero(is_phantom), np.flatnonzero(~is_phantom), interpolated[~is_phantom]
        )
    excess, noise = _compute_asymmetry(weighted, counts[:, _VARIANCE], 0)
    # Pileups on repeats are symmetric about the read length. Subtracting that reflection also
    # lowers the fragment-length peak, unless fragments are over twice as long as reads.
    phantom_excess, phantom_noise = _compute_asymmetry(weighted, counts[:, _VARIANCE], read_length)
    peak, far_peak = (
        MIN_PEAK_SHIFT + int(c[MIN_PEAK_SHIFT:MAX_PEAK_SHIFT].argmax())
        for c in (excess, phantom_excess)
    )
    is_significant = excess[peak] > MIN_PEAK_Z_SCORE * noise[peak]
    if is_exo:
        # Footprints are as short as reads, and both strands overlap, so no reflection applies.
        peak = MIN_PEAK_SHIFT + int(excess[MIN_PEAK_SHIFT:MAX_FOOTPRINT].argmax())
        is_significant = excess[peak] > MIN_PEAK_Z_SCORE * noise[peak]
    elif phantom_excess[far_peak] > MIN_PEAK_Z_SCORE * phantom_noise[far_peak] + 0.1 * excess[peak]:
        peak = far_peak if far_peak > 2.2 * read_length else peak
    else:
        # Fragments as short as the reads are symmetric about the read length too.
        is_significant &= _is_one_sided(weighted, peak, has_control)

    curve = smooth_gaussian(correlation, 3)
    edges = np.unique(find_contig_offsets(loci, contig_of(loci[-1]) + 1)).tolist()
    contig_ends = (_split_strands(loci[i:j], codes[i:j]) for i, j in pairwise(edges))
    nsc, rsc = compute_nsc_and_rsc(contig_ends, read_length)
    return CrossCorrelation(
        fragment_length=peak if is_significant else None,
        nsc=nsc,
        rsc=rsc,
        correlation=curve[:1000:5].tolist(),
    )
