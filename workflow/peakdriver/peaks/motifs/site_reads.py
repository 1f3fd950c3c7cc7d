"""The fragments around selected sites, as flat arrays, to be weighed against their motifs."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from peakdriver.genomics.intervals import expand_ranges
from peakdriver.io.alignments.reads import get_layout
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.sites.learning import update_profile
from peakdriver.peaks.sites.profiles import ReadProfile
from peakdriver.peaks.sites.scan import Scan

# Real sites differ in shape, so more fragments add no information. They are subsampled.
_MAX_FRAGMENT_COUNT = 200
# Row offsets of the sites that may overlap a site.
_NEIGHBOURS = (-2, -1, 1, 2)
# With positions known, the profile converges within this many iterations.
_REFINEMENT_ITERATION_COUNT = 4


class SiteFragments(NamedTuple):
    """The fragments of the requested sites.

    Attributes:
        site_index: Each fragment's index among those sites.
        centre: Its centre, as a locus.
        layout: Its layout.
        other_intensity: Its intensity from the background and other sites, over its site's reads.
    """

    site_index: np.ndarray
    centre: np.ndarray
    layout: np.ndarray
    other_intensity: np.ndarray


@dataclass(frozen=True)
class SiteReads:
    """The `chip`, its `scan` under a `profile`'s `table`, and the sites' background per bp."""

    chip: Fragments
    scan: Scan
    profile: ReadProfile
    table: np.ndarray
    rates: np.ndarray

    def get_density(self, layouts: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """Return the density of fragments with `layouts` at `distances` bp from their site."""
        half_width = self.table.shape[1] // 2
        inside = np.abs(distances) <= half_width
        return inside * self.table[layouts, np.where(inside, distances + half_width, 0)]

    def gather_fragments(self, sites: np.ndarray) -> SiteFragments:
        """Return the fragments around `sites`, which are rows of the scan and may repeat."""
        scan, half_width = self.scan, self.table.shape[1] // 2
        modes = scan.mode[sites]
        first_row, end_row = np.searchsorted(
            self.chip.centres, [modes - half_width, modes + half_width + 1]
        )
        counts = np.minimum(end_row - first_row, _MAX_FRAGMENT_COUNT)
        site_index, rank = expand_ranges(0, counts)
        rows = (
            first_row[site_index] + rank * (end_row - first_row)[site_index] // counts[site_index]
        )
        centre, layout = self.chip.centres[rows], get_layout(self.chip.codes[rows])
        other_intensity = self.rates[sites][site_index]
        for step in _NEIGHBOURS:
            neighbour = np.clip(sites + step, 0, len(scan) - 1)
            is_close = (neighbour == sites + step) & (
                np.abs(scan.mode[neighbour] - modes) <= 2 * half_width
            )
            shared = np.flatnonzero(is_close[site_index])
            neighbour = neighbour[site_index[shared]]
            distances = scan.mode[neighbour] - centre[shared]
            other_intensity[shared] += scan.reads[neighbour] * self.get_density(
                layout[shared], distances
            )
        return SiteFragments(
            site_index,
            centre,
            layout,
            other_intensity / np.maximum(scan.reads[sites], 1)[site_index],
        )

    def compute_responsibilities(self, sites: np.ndarray, fragments: SiteFragments) -> np.ndarray:
        """Return the probability that each of `fragments` comes from its site in `sites`."""
        distances = self.scan.mode[sites][fragments.site_index] - fragments.centre
        site_density = self.get_density(fragments.layout, distances)
        return site_density / (site_density + fragments.other_intensity)

    def refine_profile(self, sites: np.ndarray, anchors: np.ndarray) -> "SiteReads":
        """Return a copy with the profile relearned from `sites` at their motifs' `anchors`.

        From reads alone it is blurred by each site's error, and by close pairs fitted as one site.
        """
        fragments, half_width, reads = self.gather_fragments(sites), self.table.shape[1] // 2, self
        distances = anchors[fragments.site_index] - fragments.centre
        cells = fragments.layout.astype(int) * self.table.shape[1]
        cells += np.clip(distances, -half_width, half_width) + half_width
        for _ in range(_REFINEMENT_ITERATION_COUNT):
            site_density = reads.get_density(fragments.layout, distances)
            pooled = np.bincount(
                cells, site_density / (site_density + fragments.other_intensity), self.table.size
            )
            profile = update_profile(reads.profile, reads.table, pooled.reshape(self.table.shape))
            reads = replace(reads, profile=profile, table=profile.tabulate(len(self.table) - 1))
        return reads
