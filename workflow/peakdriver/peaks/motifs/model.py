"""The result types of motif discovery, and the window sizes that its modules share."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from peakdriver.io.motifs import MotifMatrix

# In bp: the maximum distance from a site to its motif.
SEARCH_RADIUS = 100
# In bp from a site: the extent of the flanks that matches are compared with.
FLANK_RADIUS = 250
# The edges, in bp from a site, of the bins in which matches are counted.
DENSITY_BIN_EDGES = np.arange(-FLANK_RADIUS + 5, FLANK_RADIUS, 10)
# A motif's two strands, as the sign of a step along it. Arrays by strand are in this order.
STRAND_SIGNS = np.array([1, -1])


class Spacing(NamedTuple):
    """The mean `offset` and standard deviation `scatter`, in bp, of sites along their motif."""

    offset: int
    scatter: float


@dataclass(frozen=True)
class Motif:
    """A motif and the distribution of sites about it.

    Attributes:
        matrix: The position probability matrix.
        is_user_supplied: Whether it came from `known_sites` rather than from discovery.
        spacing: The sites' offset from its centre.
        density: Matches per kb in each bin of `DENSITY_BIN_EDGES`.
        enrichment: Match density at the sites over that in their flanks.
        unbound_rate: Unbound copies near sites, per bp and strand.
        evidence: Log-likelihood gained, per training site.
        determines_position: Whether sites lie closely enough on it to be moved to it.
    """

    matrix: MotifMatrix
    is_user_supplied: bool
    spacing: Spacing
    density: np.ndarray
    enrichment: float
    unbound_rate: float
    evidence: float
    determines_position: bool


@dataclass(frozen=True)
class MotifSites:
    """A sample's motifs, and the assignment of its sites to them.

    Attributes:
        motifs: The motifs, most enriched first.
        background: Frequencies of A, C, G and T.
        motif: Each site's motif index, or -1.
        strand: That motif's strand, 1 or -1.
        probability: Posterior probability of each site's best match.
        profiles: Motifs × 2 × offsets: 5′ ends per site and bp, of reads along and against a motif.
    """

    motifs: list[Motif]
    background: np.ndarray
    motif: np.ndarray
    strand: np.ndarray
    probability: np.ndarray
    profiles: np.ndarray
