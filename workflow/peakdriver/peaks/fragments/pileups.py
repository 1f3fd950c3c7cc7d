"""The duplicate model for single reads whose 5′ ends an enzyme made, as in ChIP-exo.

The enzyme stops at the same base of many molecules, so a duplicate set in a peak holds several
molecules. Outside peaks it holds one, which gives the number of PCR copies of each.
"""

import numpy as np
from scipy import special

from peakdriver.io.alignments.reads import get_layout
from peakdriver.peaks.fragments.counting import count_below
from peakdriver.peaks.fragments.duplicates import FLANK
from peakdriver.peaks.fragments.effective_genome import estimate_genome_size

# A duplicate set is in a peak if the background gives it so many neighbours this rarely.
PEAK_P_VALUE = 0.01
# A set counts as at most this many times the mean size, so that outliers do not move the mean.
MAX_RELATIVE_SIZE = 8


def _find_duplicate_sets(loci: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each duplicate set's first row, its size, and whether it is in a peak."""
    layouts = get_layout(codes)
    is_first = np.append(True, (loci[1:] != loci[:-1]) | (layouts[1:] != layouts[:-1]))
    first_rows = np.flatnonzero(is_first)
    positions = loci[first_rows]
    neighbour_counts = count_below(positions, positions + FLANK + 1) - 1
    neighbour_counts -= count_below(positions, positions - FLANK)
    expected = 2 * FLANK * len(positions) / estimate_genome_size(loci)
    min_count = max(2, int(special.pdtrik(1 - PEAK_P_VALUE, expected)) + 2)
    return first_rows, np.diff(first_rows, append=len(loci)), neighbour_counts >= min_count


def mark_reads_in_peaks(loci: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return whether each read of the sorted `loci` and `codes` has excess neighbours."""
    _, sizes, in_peak = _find_duplicate_sets(loci, codes)
    return np.repeat(in_peak, sizes)


def select_pileup_molecules(loci: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return a mask of the sorted `loci` and `codes` with one read for each molecule in a peak."""
    first_rows, sizes, in_peak = _find_duplicate_sets(loci, codes)
    background_sizes = np.append(sizes[~in_peak], 1)
    trimmed_mean = np.minimum(background_sizes, np.quantile(background_sizes, 0.95)).mean()
    copies = np.minimum(background_sizes, MAX_RELATIVE_SIZE * trimmed_mean).mean()
    molecule_counts = np.maximum(1, np.round(sizes / copies)).astype(int) * in_peak
    return np.arange(len(loci)) < np.repeat(first_rows + molecule_counts, sizes)
