"""Two sites that are too close for the reads alone to tell apart, but that each have a motif."""

from typing import NamedTuple

import numpy as np
from scipy import special

from peakdriver.genomics.intervals import expand_ranges
from peakdriver.peaks.motifs.candidates import Candidates
from peakdriver.peaks.motifs.scoring import CHUNK_SIZE
from peakdriver.peaks.motifs.site_reads import SiteReads
from peakdriver.peaks.smoothing import smooth_gaussian

# With fewer fragments, the reads cannot show whether both of two motifs are bound.
_MIN_READ_COUNT = 12
# Matches per site that are paired; the cost is quadratic in this.
_MAX_CANDIDATE_COUNT = 4
# The first site's fractions of the fragments that are tried.
_SPLITS = np.array([0.25, 0.375, 0.5, 0.625, 0.75])
# In bp from its mode: the positions tried for a single site.
_SHIFTS = (-5, 0, 5)
# Real sites depart from the profile, so a spurious pair gains up to this per fragment.
_MISFIT = 0.02
# The same where an enzyme made the ends, which depend on each site's sequence.
_PILEUP_MISFIT = 0.1
# In fragment lengths: the reads alone resolve sites further apart than this.
_MAX_SEPARATION = 0.5
# The fraction of sites that are pairs, at the start of EM.
_INITIAL_PAIR_FRACTION = 0.02
# In bp: the smoothing of the learned separations.
_SEPARATION_BLUR = 2.0
# The weight of a uniform component among the separations, so that none has probability 0.
_UNIFORM_WEIGHT = 0.25


class Pairs(NamedTuple):
    """Pairs of candidates that may both be bound within one fitted site.

    Attributes:
        first: Index of one candidate.
        second: Index of the other.
        split: The first's fraction of the site's fragments.
        separation: Distance between their centres, in bp.
        weight: Likelihood of both being bound, over that of one site with no motif.
        rates: The prior: the fraction of sites that are pairs, by separation.
    """

    first: np.ndarray
    second: np.ndarray
    split: np.ndarray
    separation: np.ndarray
    weight: np.ndarray
    rates: np.ndarray

    def compute_joint_weights(self) -> np.ndarray:
        """Return each pair's prior times its likelihood."""
        return self.rates[self.separation] * self.weight

    def refit_rates(
        self, probabilities: np.ndarray, resolved: np.ndarray, site_count: int
    ) -> "Pairs":
        """Run one M-step of the prior.

        Args:
            probabilities: Each pair's posterior probability.
            resolved: Separations, in bp, of the pairs that the reads alone resolved.
            site_count: The number of sites.

        Returns:
            The pairs with updated `rates`.
        """
        size = len(self.rates)
        counts = np.bincount(self.separation, probabilities, size)
        counts = counts + np.bincount(resolved[resolved < size], minlength=size)
        counts = (
            smooth_gaussian(counts, _SEPARATION_BLUR) + (_UNIFORM_WEIGHT * counts.sum() + 1) / size
        )
        return self._replace(rates=counts / (1 + _UNIFORM_WEIGHT) / (site_count + 1))


def _propose_pairs(
    candidates: Candidates, reads: SiteReads, widths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Every two of a strong site's best matches that do not overlap, and lie around it."""
    max_separation, modes = _MAX_SEPARATION * reads.chip.length, reads.scan.mode[candidates.site]
    is_strong = reads.scan.reads[candidates.site] >= _MIN_READ_COUNT
    is_close = np.abs(candidates.anchor - modes) <= max_separation
    rows = np.flatnonzero(is_strong & is_close)
    rows = rows[np.lexsort((-candidates.ratio[rows], candidates.site[rows]))]
    rank = np.arange(len(rows)) - np.searchsorted(candidates.site[rows], candidates.site[rows])
    rows, rank = rows[rank < _MAX_CANDIDATE_COUNT], rank[rank < _MAX_CANDIDATE_COUNT]
    later, earlier = expand_ranges(np.arange(len(rows)) - rank, rank)
    first_rows, second_rows = rows[earlier], rows[later]
    min_separation = (
        widths[candidates.motif[first_rows]] + widths[candidates.motif[second_rows]]
    ) / 2
    is_disjoint = (
        np.abs(candidates.centre[first_rows] - candidates.centre[second_rows]) >= min_separation
    )
    low, high = np.sort([candidates.anchor[first_rows], candidates.anchor[second_rows]], axis=0)
    flanks_site = (
        (low - min_separation < modes[first_rows])
        & (modes[first_rows] < high + min_separation)
        & (high - low <= max_separation)
    )
    return first_rows[is_disjoint & flanks_site], second_rows[is_disjoint & flanks_site]


def _compute_gains(reads: SiteReads, sites: np.ndarray, anchors: list[np.ndarray]) -> np.ndarray:
    """Splits × pairs: the log-likelihood of sites at both anchors, less that of the best one."""
    fragments, modes = reads.gather_fragments(sites), reads.scan.mode[sites]
    site_index = fragments.site_index

    def compute_density(loci: np.ndarray) -> np.ndarray:
        return reads.get_density(fragments.layout, loci[site_index] - fragments.centre)

    def compute_log_likelihood(density: np.ndarray) -> np.ndarray:
        return np.bincount(site_index, np.log(density + fragments.other_intensity), len(sites))

    first_density, second_density = map(compute_density, anchors)
    both = np.array(
        [
            compute_log_likelihood(split * first_density + (1 - split) * second_density)
            for split in _SPLITS
        ]
    )
    # The profile may have changed since the scan, and the single site's best position with it.
    single_densities = [
        first_density,
        second_density,
        *(compute_density(modes + shift) for shift in _SHIFTS),
    ]
    fragment_counts = np.bincount(
        site_index, reads.compute_responsibilities(sites, fragments), len(sites)
    )
    misfit = (_PILEUP_MISFIT if reads.chip.has_pileups else _MISFIT) * fragment_counts
    gains = (
        both
        - np.max([compute_log_likelihood(density) for density in single_densities], axis=0)
        - misfit
    )
    return gains / reads.scan.temperature[sites]


def find_pairs(candidates: Candidates, reads: SiteReads, widths: np.ndarray) -> Pairs:
    """Return the pairs of `candidates`, weighted by `reads`; `widths` are the motifs', in bp."""
    first_rows, second_rows = _propose_pairs(candidates, reads, widths)
    sites, gains = candidates.site[first_rows], np.zeros((len(_SPLITS), len(first_rows)))
    for start in range(0, len(first_rows), CHUNK_SIZE):
        part = slice(start, start + CHUNK_SIZE)
        anchors = [candidates.anchor[first_rows[part]], candidates.anchor[second_rows[part]]]
        gains[:, part] = _compute_gains(reads, sites[part], anchors)
    # The posterior at the mode turns the one site's best likelihood into its mean over positions.
    at_mode = reads.scan.posterior[sites, reads.scan.posterior.shape[1] // 2]
    from_reads = np.exp(np.minimum(gains, 100)).mean(axis=0) * at_mode
    # Each of the two motifs could have been on either strand.
    weight = from_reads / 4 * candidates.ratio[first_rows] * candidates.ratio[second_rows]
    splits = _SPLITS @ np.exp(gains - special.logsumexp(gains, axis=0))
    separation = np.abs(candidates.centre[first_rows] - candidates.centre[second_rows])
    size = max(int(_MAX_SEPARATION * reads.chip.length), separation.max(initial=0)) + 1
    return Pairs(
        first_rows,
        second_rows,
        splits,
        separation,
        weight,
        np.full(size, _INITIAL_PAIR_FRACTION / size),
    )
