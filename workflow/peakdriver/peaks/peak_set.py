"""The one representation of peaks, whatever their type."""

from dataclasses import dataclass, replace

import numpy as np

from peakdriver.peaks.quality.replicates import ReplicateSupport


@dataclass(frozen=True)
class PeakSet:
    """Sites, regions or domains, sorted by position. Each array has one element for each peak.

    Attributes:
        peak_type: "sites", "regions" or "domains".
        starts: First loci. A site spans one fragment length, so only sites may overlap.
        ends: End loci, exclusive.
        summits: The locus of a site, or of a region's highest coverage.
        summit_starts: The first locus of a site's 95% interval, or of a region.
        summit_ends: Its last locus, inclusive.
        reads: The count of fragments, signal and background together.
        background: The count expected from the background alone.
        log_p: Natural logs of the p-values.
        log_q: Natural logs of the q-values.
        replicates: Each replicate's evidence; None for a single library.
    """

    peak_type: str
    starts: np.ndarray
    ends: np.ndarray
    summits: np.ndarray
    summit_starts: np.ndarray
    summit_ends: np.ndarray
    reads: np.ndarray
    background: np.ndarray
    log_p: np.ndarray
    log_q: np.ndarray
    replicates: ReplicateSupport | None

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: np.ndarray) -> "PeakSet":
        columns = {
            name: column[rows]
            for name, column in vars(self).items()
            if isinstance(column, np.ndarray | ReplicateSupport)
        }
        return replace(self, **columns)  # type: ignore[arg-type]

    def select_significant(self, fdr: float) -> "PeakSet":
        """Return the peaks that pass the false discovery rate `fdr`."""
        return self[np.flatnonzero((self.log_q <= np.log(fdr)) & (self.log_p < 0))]
