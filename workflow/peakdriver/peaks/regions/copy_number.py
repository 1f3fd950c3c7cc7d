"""Copy-number gains in a library without a control, so that they are not called as domains.

A gain raises the density evenly over megabases, which a histone mark rarely does. The lower
envelope of the density, a morphological opening, follows gains and ignores shorter domains.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from peakdriver.peaks.regions.segments import DepthSteps

# In bp. At 20 million reads on a human genome, a bin's count has an error of 5%.
BIN_WIDTH = 50_000
# About 3 Mb, the shortest gain that is recognised. Real H3K9me3 has flat domains of 1.4 Mb.
WINDOW_BIN_COUNT = 61
# A window's level is that of its bin of this rank, from 0, since the lowest may be unmappable.
LEVEL_RANK = 5
# A gain is flat, so its median bin is within this factor of that level. A real mark is uneven.
MAX_MEDIAN_RATIO = 1.2
# A lower ratio is the background's variation; a trisomy has 1.5.
MIN_COPY_RATIO = 1.3
# A higher ratio is a strong mark over an almost empty background.
MAX_COPY_RATIO = 10


@dataclass(frozen=True)
class CopyRatios:
    """The background over the genome's baseline: `ratios[i]` from the locus `starts[i]` onwards."""

    starts: np.ndarray
    ratios: np.ndarray

    def get_ratios(self, loci: np.ndarray) -> np.ndarray:
        """Return the ratio at each of `loci`."""
        return self.ratios[np.searchsorted(self.starts[1:], loci, "right")]


DIPLOID = CopyRatios(np.zeros(1, np.int64), np.ones(1))


def estimate_copy_ratios(
    steps: DepthSteps, is_used: np.ndarray, *, step_size: int, baseline: float
) -> CopyRatios:
    """Estimate the copy ratios of a ChIP.

    Args:
        steps: The ChIP's fragments.
        is_used: A mask of the steps to estimate from.
        step_size: The fragments in each step.
        baseline: The genome's background in fragments per bp.

    Returns:
        The ratios, which are 1 outside gains.
    """
    loci, widths = steps.edges[:-1][is_used], np.diff(steps.edges)[is_used]
    first_rows = np.flatnonzero(np.diff(loci // BIN_WIDTH, prepend=-2))
    if len(first_rows) < WINDOW_BIN_COUNT:
        return DIPLOID
    counts = step_size * np.diff(first_rows, append=len(loci))
    densities = counts / (np.add.reduceat(widths, first_rows) + 1) / baseline
    levels = scipy.ndimage.rank_filter(densities, LEVEL_RANK, WINDOW_BIN_COUNT)
    is_flat = scipy.ndimage.median_filter(densities, WINDOW_BIN_COUNT) <= MAX_MEDIAN_RATIO * levels
    # This restores the gain's extent, with the bin that each breakpoint divides.
    levels = scipy.ndimage.maximum_filter(levels * is_flat, WINDOW_BIN_COUNT - 2 * LEVEL_RANK + 2)
    is_gain = (levels >= MIN_COPY_RATIO) & (levels <= MAX_COPY_RATIO)
    return CopyRatios(loci[first_rows], np.where(is_gain, levels, 1))
