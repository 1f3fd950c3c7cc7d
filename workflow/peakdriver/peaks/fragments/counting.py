"""Count a library's fragments in many windows, which are mostly sorted."""

from collections.abc import Sequence

import numba
import numpy as np

from peakdriver.genomics.intervals import Intervals
from peakdriver.io.contigs import CONTIG_BITS, LOCUS_MARGIN, contig_of


@numba.njit(cache=True, nogil=True, inline="always")
def _search_from(values: np.ndarray, limit: int, low: int) -> int:
    """Return how many sorted `values` are below `limit`, by exponential search from index `low`."""
    step, high = 4, low
    while low > 0 and values[low - 1] >= limit:
        high, low, step = low - 1, max(0, low - step), 4 * step
    while high < len(values) and values[high] < limit:
        low, high, step = high + 1, min(len(values), high + step), 4 * step
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if values[middle] < limit else (low, middle)
    return low


@numba.njit(cache=True, nogil=True)
def count_below(values: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Return `np.searchsorted(values, limits)`, faster if each limit is near the previous one."""
    counts, count = np.empty(len(limits), np.int64), 0
    for i in range(len(limits)):
        counts[i] = count = _search_from(values, limits[i], count)
    return counts


@numba.njit(cache=True, nogil=True)
def _count_between(
    centres: np.ndarray,
    extents: Intervals,
    starts: np.ndarray,
    mask_table: np.ndarray,
    loci: np.ndarray,
    offsets: np.ndarray,
    fragments: np.ndarray,
    bases: np.ndarray,
) -> None:
    row = mask_row = last_reads = last_bases = 0
    for column in range(len(loci)):
        contig = min((loci[column] + LOCUS_MARGIN) >> CONTIG_BITS, len(extents[0]) - 1)
        for edge in range(len(offsets)):
            locus = min(max(loci[column] + offsets[edge], extents[0][contig]), extents[1][contig])
            row, mask_row = _search_from(centres, locus, row), _search_from(starts, locus, mask_row)
            first_row, masked_count, reads_before, width, bases_before = mask_table[mask_row - 1]
            unmasked_reads = row - reads_before - min(row - first_row, masked_count)
            unmasked_bases = locus - bases_before - min(locus - starts[mask_row - 1], width)
            if edge:
                fragments[edge - 1, column] = unmasked_reads - last_reads
                bases[edge - 1, column] = unmasked_bases - last_bases
            last_reads, last_bases = unmasked_reads, unmasked_bases


class WindowCounter:
    """Counts the sorted loci `centres`, and the bases they can lie on, outside a `mask`."""

    def __init__(self, centres: np.ndarray, mask: Intervals) -> None:
        # An empty sentinel interval before all loci avoids a special case.
        starts, ends = (np.append(-(1 << 62), edges) for edges in mask)
        first_row = count_below(centres, starts)
        masked_count, widths = count_below(centres, ends) - first_row, ends - starts
        mask_table = [
            first_row,
            masked_count,
            np.cumsum(masked_count) - masked_count,
            widths,
            np.cumsum(widths) - widths,
        ]
        # A contig's length is not always known, so it ends where its reads do.
        contigs = np.arange(contig_of(centres[-1]) + 3)
        edges = count_below(centres, (contigs << CONTIG_BITS) - LOCUS_MARGIN)
        min_loci = centres[np.minimum(edges[:-1], len(centres) - 1)]
        max_loci = np.where(np.diff(edges) > 0, centres[edges[1:] - 1] + 1, min_loci)
        self._library = centres, (min_loci, max_loci), starts, np.column_stack(mask_table)

    def count_between(
        self, loci: np.ndarray, offsets: Sequence[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Count unmasked fragments and bases in windows around loci.

        Args:
            loci: The reference points, preferably sorted.
            offsets: The sorted edges of the windows, in bp from each locus.

        Returns:
            Fragment counts and base counts, each of shape (len(offsets) - 1, len(loci)).
        """
        fragments, bases = np.empty((2, len(offsets) - 1, len(loci)))
        _count_between(
            *self._library, np.ascontiguousarray(loci), np.array(offsets), fragments, bases
        )
        return fragments, bases
