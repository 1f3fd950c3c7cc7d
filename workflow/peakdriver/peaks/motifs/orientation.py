"""A motif's oriented profile, and the evidence in a site's reads for its motif's strand.

A protein seldom shields both sides of its motif alike. So the reads that run along the motif end
differently from those that run against it, and a match on the wrong strand fits a site worse.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from peakdriver.io.alignments.reads import MIN_FRAGMENT_LENGTH, MINUS, PLUS
from peakdriver.peaks.motifs.model import FLANK_RADIUS
from peakdriver.peaks.motifs.site_reads import SiteReads
from peakdriver.peaks.smoothing import smooth_gaussian

# In fragment lengths: the bandwidth with which the two sides' curves are smoothed.
_SMOOTHING = 0.025
# A pseudocount, as a fraction of the highest count, so that sparse offsets give no evidence.
_FLOOR = 0.03
# The log-odds are shrunk by one of these, chosen by cross-validation.
_SHRINKAGE_FACTORS = np.array([0, 0.1, 0.2, 0.35, 0.5, 0.7, 1.0])
# However asymmetric the reads, they indicate the wrong strand with this probability.
_STRAND_ERROR_RATE = 0.05
# The held-out log-likelihood that orientation must gain to be used.
_MIN_GAIN = 5.0


class OrientedSites(NamedTuple):
    """Rows of the scan, each with a locus and a `strand` of 1 or -1 that orient its reads."""

    site: np.ndarray
    locus: np.ndarray
    strand: np.ndarray


class _Ends(NamedTuple):
    """5′ ends: `side` is 0 along the motif and 1 against it."""

    site_index: np.ndarray
    side: np.ndarray
    column: np.ndarray
    weight: np.ndarray


def _get_read_ends(reads: SiteReads, sites: OrientedSites) -> _Ends:
    fragments = reads.gather_fragments(sites.site)
    paired = fragments.layout >= MIN_FRAGMENT_LENGTH
    weight = reads.compute_responsibilities(sites.site, fragments) * np.where(paired, 0.5, 1)
    lengths = np.where(paired, fragments.layout, reads.chip.length).astype(np.int64)
    left = sites.locus[fragments.site_index] - fragments.centre + lengths // 2
    reverse, parts = sites.strand[fragments.site_index] < 0, []
    for skipped_layout, offsets, side in (
        (MINUS, left, reverse),
        (PLUS, lengths - 1 - left, ~reverse),
    ):
        rows = np.flatnonzero(
            (fragments.layout != skipped_layout) & (np.abs(offsets) <= FLANK_RADIUS)
        )
        parts.append(
            (
                fragments.site_index[rows],
                side[rows].astype(int),
                offsets[rows] + FLANK_RADIUS,
                weight[rows],
            )
        )
    return _Ends(*map(np.concatenate, zip(*parts, strict=True)))


def _pool_ends(ends: _Ends, used: np.ndarray | float = 1.0) -> np.ndarray:
    size = 2 * FLANK_RADIUS + 1
    return np.bincount(ends.side * size + ends.column, ends.weight * used, 2 * size).reshape(2, -1)


def compute_oriented_profile(reads: SiteReads, sites: OrientedSites) -> np.ndarray:
    """Return the 5′ ends of `reads` per site of `sites`: along and against × offsets."""
    return _pool_ends(_get_read_ends(reads, sites)) / max(1, len(sites.site))


def _compute_log_odds(pooled: np.ndarray, length: int) -> np.ndarray:
    """Sides × offsets: the log-odds that one end gives for its motif's strand over the other."""
    along, against = (smooth_gaussian(side, max(1, _SMOOTHING * length)) for side in pooled)
    floor = _FLOOR * max(along.max(), against.max()) + 1e-9
    odds = np.log((along + floor) / (against + floor))
    return np.array([odds, -odds])


def _convert_to_factors(log_odds: np.ndarray) -> np.ndarray:
    return 2 * (_STRAND_ERROR_RATE + (1 - 2 * _STRAND_ERROR_RATE) * special.expit(log_odds))


@dataclass(frozen=True)
class StrandAsymmetry:
    """The log-odds for a motif's strand that a 5′ end gives, by side and offset."""

    contrast: np.ndarray

    @classmethod
    def learn(cls, reads: SiteReads, sites: OrientedSites) -> "StrandAsymmetry | None":
        """Return the asymmetry of `reads` at confidently assigned `sites`, or None if none."""
        ends, count = _get_read_ends(reads, sites), len(sites.site)
        held_out = np.zeros(count)
        for half in (0, 1):
            used = ends.site_index % 2 == half
            log_odds = _compute_log_odds(_pool_ends(ends, used), reads.chip.length)
            odds = log_odds[ends.side, ends.column]
            held_out += np.bincount(ends.site_index, odds * ends.weight * ~used, count)
        held_out /= reads.scan.temperature[sites.site]
        gains = np.log(_convert_to_factors(np.outer(_SHRINKAGE_FACTORS, held_out))).sum(axis=1)
        if gains.max() < _MIN_GAIN:
            return None
        return cls(
            _SHRINKAGE_FACTORS[gains.argmax()]
            * _compute_log_odds(_pool_ends(ends), reads.chip.length)
        )

    def compute_strand_factors(self, reads: SiteReads, sites: OrientedSites) -> np.ndarray:
        """Return the likelihood of `reads` on each of `sites`' strand over both strands' mean."""
        ends = _get_read_ends(reads, sites)
        odds = self.contrast[ends.side, ends.column] * ends.weight
        total = np.bincount(ends.site_index, odds, len(sites.site))
        return _convert_to_factors(total / reads.scan.temperature[sites.site])
