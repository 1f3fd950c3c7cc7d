"""The effective genome: the sequenced part, estimated from the gaps between reads."""

import numpy as np

from peakdriver.io.contigs import contig_of
from peakdriver.peaks.fragments.outlier_contigs import RegularView

# The effective genome is estimated from about this many gaps.
SAMPLED_GAP_COUNT = 400_000
# Between random reads, one gap in 5 × 10⁸ is this many times the mean. Longer ones are unsequenced
# or unmappable.
MAX_RELATIVE_GAP = 20
# In bp. Shorter gaps always count as sequenced, since even a deep library has them at repeats.
MIN_GAP_LIMIT = 5_000


def _sample_gaps(loci: np.ndarray | RegularView) -> tuple[np.ndarray, np.ndarray]:
    """Return the start loci and lengths of sampled gaps between reads, except unsequenced ones."""
    stride = max(1, len(loci) // SAMPLED_GAP_COUNT)
    starts, ends = loci[:-1:stride], loci[1::stride]
    is_same_contig = contig_of(starts) == contig_of(ends)
    starts, gaps = starts[is_same_contig], (ends - starts)[is_same_contig]
    while len(gaps):
        # Reads in peaks are close together, so the mean weighted by length follows the background.
        clipped_gaps = np.minimum(gaps, np.quantile(gaps, 0.99)).astype(float)
        background_gap = max(gaps.mean(), (clipped_gaps**2).sum() / max(1, 2 * clipped_gaps.sum()))
        is_sequenced = gaps <= max(MIN_GAP_LIMIT, MAX_RELATIVE_GAP * background_gap)
        if is_sequenced.all():
            break
        starts, gaps = starts[is_sequenced], gaps[is_sequenced]
    return starts, gaps


def estimate_genome_size(loci: np.ndarray | RegularView) -> float:
    """Return the effective genome size in bp of the reads at the sorted `loci`."""
    _, gaps = _sample_gaps(loci)
    return max(float(gaps.mean()) * len(loci) if len(gaps) else 0.0, MIN_GAP_LIMIT)


def sample_probe_loci(loci: np.ndarray | RegularView, count: int) -> np.ndarray:
    """Return up to `count` sorted loci, uniform over the effective genome of `loci`."""
    starts, gaps = _sample_gaps(loci)
    ends = np.cumsum(gaps)
    if not gaps.any():
        return loci[:1]
    offsets = np.unique(((np.arange(count) + 0.5) * ends[-1] / count).astype(np.int64))
    gap_indices = np.searchsorted(ends, offsets, "right")
    return starts[gap_indices] + offsets - (ends - gaps)[gap_indices]
