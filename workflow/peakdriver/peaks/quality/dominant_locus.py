"""One locus that holds much of a library, as a nuclear copy of chrM does in ATAC-seq."""

import numpy as np

from peakdriver.peaks.fragments.model import Fragments

# No binding site holds this fraction of a library within `LOCUS_WIDTH`.
MAX_LOCUS_FRACTION = 0.2
# In bp: the length of a mitochondrial genome.
LOCUS_WIDTH = 17_000
# The densest locus is found among about this many fragments.
SAMPLED_FRAGMENT_COUNT = 100_000
# A locus with fewer sampled fragments is no evidence of an artefact.
MIN_FRAGMENT_COUNT = 100


def find_dominant_locus(
    fragments: Fragments, genome_size: float
) -> tuple[np.ndarray, float] | None:
    """Find the window of `LOCUS_WIDTH` bp that holds over `MAX_LOCUS_FRACTION` of a library.

    Args:
        fragments: The library; its outlier contigs are ignored.
        genome_size: In bp. On a very small genome, a uniform library fills one window as much.

    Returns:
        The sorted loci of the sampled fragments in it, and their fraction; or None.
    """
    centres = fragments.regular_centres
    sample = centres[:: max(1, len(centres) // SAMPLED_FRAGMENT_COUNT)]
    counts = np.searchsorted(sample, sample + LOCUS_WIDTH) - np.searchsorted(sample, sample)
    min_fraction = MAX_LOCUS_FRACTION + 5 * LOCUS_WIDTH / genome_size
    if counts.max(initial=0) < max(MIN_FRAGMENT_COUNT, min_fraction * len(sample)):
        return None
    row = counts.argmax()
    return sample[row : row + counts[row]], counts[row] / len(sample)
