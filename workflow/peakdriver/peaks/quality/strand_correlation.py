"""NSC and RSC as SPP and phantompeakqualtools define them, since ENCODE's limits assume that.

SPP centres each strand on its mean count times the bin size, not on the mean itself. That raises
the baseline, so a textbook correlation gives NSC values up to ten times as high.
"""

import math
from collections.abc import Iterable

import numba
import numpy as np

from peakdriver.io.contigs import CONTIG_BITS

# In bp, as in phantompeakqualtools: the bin size, and the shift that gives the baseline.
BIN_SIZE = 5
BASELINE_SHIFT = 1500
# In bp: the half-width of the phantom peak at the read length.
PHANTOM_HALF_WIDTH = 10
# SPP drops a position whose count is an outlier on both strands, or a threefold one on either. The
# mean and variance leave out the highest counts, and the variance has a floor.
OUTLIER_Z_SCORE = 5
TRIMMED_FRACTION = 0.001
BASE_VARIANCE = 0.1
# SPP also drops bins with this many times the mean count of the occupied bins.
MAX_RELATIVE_BIN_COUNT = 10


# The columns of a contig's table of occupied positions.
_POSITION, _PLUS_COUNT, _MINUS_COUNT = range(3)


# These kernels use plain loops, since array expressions take numba seconds to compile.
@numba.njit(cache=True, nogil=True)
def _count_positions(plus_ends: np.ndarray, minus_ends: np.ndarray, table: np.ndarray) -> int:
    """Merge both strands' sorted ends into the zeroed `table`, and return its rows in use."""
    plus_row = minus_row = row_count = 0
    for _ in range(len(table)):
        is_plus = minus_row == len(minus_ends) or (
            plus_row < len(plus_ends) and plus_ends[plus_row] <= minus_ends[minus_row]
        )
        position = plus_ends[plus_row] if is_plus else minus_ends[minus_row]
        plus_row, minus_row = plus_row + is_plus, minus_row + 1 - is_plus
        row_count += not row_count or position != table[row_count - 1, _POSITION]
        table[row_count - 1, _POSITION] = position
        table[row_count - 1, _MINUS_COUNT - is_plus] += 1
    return row_count


@numba.njit(cache=True, nogil=True)
def _bin_inliers(table: np.ndarray, histogram: np.ndarray) -> int:
    """Drop SPP's anomalous positions, bin the rest in place, and return the rows in use."""
    for row in range(len(table)):
        histogram[table[row, _PLUS_COUNT]] += 1
        histogram[table[row, _MINUS_COUNT]] += 1
    size = max(2, int((2 * len(table) - histogram[0]) * (1 - TRIMMED_FRACTION)))
    remaining, total, squares, count = size, 0.0, 0.0, 1
    while remaining:
        frequency = min(histogram[count], remaining)
        total += frequency * count
        squares += frequency * count * count
        remaining, count = remaining - frequency, count + 1
    deviation = math.sqrt((squares - total * total / size) / (size - 1) + BASE_VARIANCE)
    limit = math.ceil(total / size + OUTLIER_Z_SCORE * deviation)
    one_strand_limit = math.ceil(total / size + 3 * OUTLIER_Z_SCORE * deviation)

    offset = (table[0, _POSITION] >> CONTIG_BITS << CONTIG_BITS) - BIN_SIZE // 2
    row_count = 0
    for row in range(len(table)):
        plus, minus = table[row, _PLUS_COUNT], table[row, _MINUS_COUNT]
        if min(plus, minus) > limit or max(plus, minus) > one_strand_limit:
            continue
        bin_index = (table[row, _POSITION] - offset) // BIN_SIZE
        if row_count and table[row_count - 1, _POSITION] == bin_index:
            row_count -= 1
            plus += table[row_count, _PLUS_COUNT]
            minus += table[row_count, _MINUS_COUNT]
        table[row_count, _POSITION] = bin_index
        table[row_count, _PLUS_COUNT], table[row_count, _MINUS_COUNT] = plus, minus
        row_count += 1
    return row_count


@numba.njit(cache=True, nogil=True)
def _add_correlation(table: np.ndarray, products: np.ndarray, total: np.ndarray) -> None:
    """Add the correlation of a binned `table`, times its read count, to `total`."""
    read_count = occupied_count = 0
    for row in range(len(table)):
        read_count += table[row, _PLUS_COUNT] + table[row, _MINUS_COUNT]
        occupied_count += min(table[row, _PLUS_COUNT], 1) + min(table[row, _MINUS_COUNT], 1)
    limit = MAX_RELATIVE_BIN_COUNT * read_count / occupied_count
    plus_sum = minus_sum = plus_squares = minus_squares = 0.0
    # In reverse, so that every later row's outliers are already zero.
    for row in range(len(table) - 1, -1, -1):
        plus = table[row, _PLUS_COUNT] * (table[row, _PLUS_COUNT] < limit)
        minus = table[row, _MINUS_COUNT] * (table[row, _MINUS_COUNT] < limit)
        table[row, _MINUS_COUNT] = minus
        plus_sum, plus_squares = plus_sum + plus, plus_squares + plus * plus
        minus_sum, minus_squares = minus_sum + minus, minus_squares + minus * minus
        for partner in range(row, len(table) if plus else row):
            shift = table[partner, _POSITION] - table[row, _POSITION]
            if shift >= len(total):
                break
            products[shift] += plus * table[partner, _MINUS_COUNT]
    # What centring on `BIN_SIZE` times the mean adds to a sum of products, per product of sums.
    centring = BIN_SIZE * (BIN_SIZE - 2) / (table[-1, _POSITION] - table[0, _POSITION] + 1)
    plus_squares += centring * (plus_sum * plus_sum)
    minus_squares += centring * (minus_sum * minus_sum)
    for shift in range(len(total) if plus_squares * minus_squares else 0):
        covariance = products[shift] + centring * plus_sum * minus_sum
        total[shift] += read_count * covariance / math.sqrt(plus_squares * minus_squares)


def compute_nsc_and_rsc(
    contig_ends: Iterable[tuple[np.ndarray, np.ndarray]], read_length: int
) -> tuple[float, float | None]:
    """Compute the normalised and relative strand cross-correlation coefficients.

    Args:
        contig_ends: For each contig, the sorted loci of the 5′ bases on the plus and on the minus
            strand, duplicates included.
        read_length: In bp, or 0 if it is unknown.

    Returns:
        NSC, and RSC or None without a `read_length`.
    """
    correlation = np.zeros(BASELINE_SHIFT // BIN_SIZE + 1)
    for plus_ends, minus_ends in contig_ends:
        if len(plus_ends) and len(minus_ends):
            table = np.zeros((len(plus_ends) + len(minus_ends), 3), np.int64)
            histogram = np.zeros(len(table), np.int64)
            table = table[: _count_positions(plus_ends, minus_ends + 1, table)]
            table = table[: _bin_inliers(table, histogram)]
            _add_correlation(table, np.zeros(len(correlation)), correlation)
    shifts, baseline = np.arange(len(correlation)) * BIN_SIZE, correlation[-1]
    is_maximum = (correlation >= np.roll(correlation, 1)) & (correlation > np.roll(correlation, -1))
    is_maximum &= (shifts > read_length + PHANTOM_HALF_WIDTH) & (shifts < BASELINE_SHIFT)
    if not baseline or not is_maximum.any():
        return 1.0, 0.0 if read_length else None
    height = correlation[is_maximum].max() - baseline
    nsc = float(1 + height / baseline)
    is_phantom = np.abs(shifts - read_length) <= PHANTOM_HALF_WIDTH
    phantom_height = correlation[is_phantom].max(initial=0) - baseline
    # Without a phantom peak the ratio would be negative or infinite, and has no meaning.
    return nsc, float(height / phantom_height) if read_length and phantom_height > 0 else None
