"""Split a library into chunks, so that temporary arrays do not grow with its size."""

from collections.abc import Iterator

import numpy as np

# In reads. A chunk's arrays then fit in the processor's cache.
CHUNK_SIZE = 1 << 17
# Gaps are searched for in this many reads at a time. Most libraries have one in the first few.
_SEARCH_SIZE = 1 << 12


def _find_next_gap(loci: np.ndarray, first_row: int, max_gap: int) -> int:
    for row in range(first_row, len(loci), _SEARCH_SIZE):
        is_gap = np.diff(loci[row - 1 : row + _SEARCH_SIZE]) > max_gap
        if is_gap.any():
            return row + int(is_gap.argmax())
    return len(loci)


def iterate_chunks(loci: np.ndarray, max_gap: int) -> Iterator[slice]:
    """Yield consecutive row ranges of the sorted `loci`, which are over `max_gap` bp apart."""
    first_row = 0
    while first_row < len(loci):
        end_row = _find_next_gap(loci, first_row + CHUNK_SIZE, max_gap)
        yield slice(first_row, end_row)
        first_row = end_row
