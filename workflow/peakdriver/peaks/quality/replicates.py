"""The evidence of each replicate for the peaks of the pooled fragments."""

from dataclasses import dataclass

import numpy as np

#: ENCODE's limit for a reproducible site.
IDR_THRESHOLD = 0.05
#: A replicate supports a site if its p-value there is below this.
SUPPORT_P = 0.01
# At least this fraction of a replicate counts as background, however much lies in peaks.
MIN_BACKGROUND_FRACTION = 0.05


@dataclass(frozen=True)
class ReplicateSupport:
    """Peaks × replicates of `reads` and of `log_p` at the pooled position, and each `idr`."""

    reads: np.ndarray
    log_p: np.ndarray
    idr: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "ReplicateSupport":
        return ReplicateSupport(self.reads[rows], self.log_p[rows], self.idr[rows])


def compute_background_fractions(sizes: np.ndarray, in_peaks: np.ndarray) -> np.ndarray:
    """Return each replicate's fraction of the background, from counts `sizes` and `in_peaks`."""
    background_counts = np.maximum(sizes - in_peaks, MIN_BACKGROUND_FRACTION * sizes)
    return background_counts / background_counts.sum()
