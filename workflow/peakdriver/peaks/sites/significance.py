"""Each site's p and q against the background, and its replicates' support.

`SiteTest.compute_significance` tests them, with tail probabilities from `score.MatchedFilter`.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from peakdriver.genomics.intervals import find_contained
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.islands.background import (
    GammaRate,
    LocalBackground,
    count_shared_peaks,
    estimate_peak_rate,
)
from peakdriver.peaks.quality.idr import compute_idr
from peakdriver.peaks.quality.replicates import ReplicateSupport, compute_background_fractions
from peakdriver.peaks.sites.profiles import ReadProfile
from peakdriver.peaks.sites.scan import Scan
from peakdriver.peaks.sites.score import MatchedFilter
from peakdriver.peaks.sites.shoulders import add_shoulders
from peakdriver.stats.multiple_testing import compute_log_q_values
from peakdriver.stats.regression import compute_log_pmf

# The log-likelihood ratio by which random strands must fit better for a site to be an artefact.
_STRAND_THRESHOLD = 2.0
# Real sites depart from the profile by this log-likelihood per read.
_STRAND_MISFIT = 0.01
# Enzyme-generated ends depend on each site's sequence, so those sites depart much further.
_PILEUP_STRAND_MISFIT = 0.4
# A control already removes most pileups, so with one a plateau must win by this log-likelihood.
_PLATEAU_THRESHOLD = 4.0
# Peaks that pass this false discovery rate against their flanks are checked for being shared.
_SHARED_PEAK_FDR = 0.05
# A site is one-stranded if the binomial p-value of its minor strand is below this,
_STRAND_BIAS_P = 1e-4
# and that strand has less than this fraction of its reads.
_MAX_MINOR_STRAND_FRACTION = 0.1


@dataclass(frozen=True)
class Significance:
    """Each site's `background` fragments per fragment length, and its p and q as natural logs."""

    background: np.ndarray
    log_p: np.ndarray
    log_q: np.ndarray
    replicates: ReplicateSupport | None


def is_pileup(scan: Scan, *, has_pileups: bool, has_control: bool) -> np.ndarray:
    """Identify artefacts: flat pileups of pairs, or reads with random strands or only one.

    Args:
        scan: The fitted sites.
        has_pileups: Whether an enzyme made the fragment ends, as in ChIP-exo.
        has_control: Whether the sample has a control.

    Returns:
        One boolean per site.
    """
    minor_count, single_count = np.minimum(scan.plus, scan.minus), scan.plus + scan.minus
    is_strand_biased = (
        special.betainc(single_count - minor_count + 1e-9, minor_count + 1, 0.5) < _STRAND_BIAS_P
    )
    # A pile-up is often fitted as several sites, and shows best in their total.
    score = (
        scan.strand_score
        + (_PILEUP_STRAND_MISFIT if has_pileups else _STRAND_MISFIT) * single_count
    )
    island_score = np.bincount(scan.island, score)[scan.island]
    # A true site can score badly beside a stronger one, but then their total is high.
    is_artefact = (np.minimum(score, island_score) < -_STRAND_THRESHOLD) & (
        np.maximum(score, island_score) < _STRAND_THRESHOLD
    )
    is_artefact |= scan.flat_score < (-_PLATEAU_THRESHOLD if has_control else 0)
    if has_pileups:
        # An enzyme often stops at only one border of a site.
        return is_artefact
    return is_artefact | (
        is_strand_biased & (minor_count < _MAX_MINOR_STRAND_FRACTION * single_count)
    )


@dataclass(frozen=True)
class SiteTest:
    """Tests loci of one sample against its background."""

    chip: Fragments
    control: Fragments
    background: LocalBackground
    filter: MatchedFilter

    @classmethod
    def from_profile(
        cls, chip: Fragments, control: Fragments, background: LocalBackground, profile: ReadProfile
    ) -> "SiteTest":
        """Return the test of `chip` against `control` and `background`, matched to `profile`."""
        # Smoothing keeps a sharp edge from dominating a score.
        max_layout = max(chip.max_layout, control.max_layout)
        table = profile.get_smoothed(profile.length / 20).tabulate(max_layout)
        layouts, rate = chip.count_regular_layouts(), background.model.median_rate
        weights = MatchedFilter(table, layouts, rate, profile.length)
        return cls(chip, control, background, weights)

    def get_background_rate(self, loci: np.ndarray) -> GammaRate:
        """Return the background per bp at sorted `loci`, including the control's count there."""
        centre = self.filter.count_control(self.control, loci) if len(self.control) else None
        return self.background.get_rate(loci, centre)

    def compute_enrichment(self, loci: np.ndarray) -> np.ndarray:
        """Return the fold enrichment at sorted `loci`, counting the fragments of all sites."""
        rate = self.get_background_rate(loci).mean
        return self.filter.compute_pooled_scores(self.chip, loci) / (rate * self.filter.total)

    def _compute_shared_peak_log_p(
        self, loci: np.ndarray, scores: np.ndarray, is_usable: np.ndarray, window_count: float
    ) -> np.ndarray:
        """The log probability of a peak in both libraries that is this much higher in the ChIP.

        A knock-out or an IgG has peaks too, and by sampling few reads in some of them. The number
        of shared peaks among the usable ones is fitted, so a flat control costs no power.
        """
        flanks, scale = self.background.get_rate(loci), self.background.model.scale
        count, width = self.filter.count_control(self.control, loci)
        log_q = compute_log_q_values(
            self.filter.compute_log_p(scores, flanks)[is_usable], window_count
        )
        enriched = np.flatnonzero(is_usable)[log_q < np.log(_SHARED_PEAK_FDR)]
        as_chip = estimate_peak_rate(scores[enriched] / self.filter.total * width, width)
        shared = count_shared_peaks(
            compute_log_pmf(count[enriched], as_chip.mean * width / scale, as_chip.shape)
            - compute_log_pmf(
                count[enriched], flanks.mean[enriched] * width / scale, flanks.shape[enriched]
            )
        )
        if shared < 1:
            return np.full(len(loci), -np.inf)
        peak = estimate_peak_rate(count, width)
        log_p = self.filter.compute_log_p(scores, GammaRate(peak.mean * scale, peak.shape))
        return log_p + np.log(min(shared / window_count, 1))

    def compute_significance(
        self, scan: Scan, positions: np.ndarray, *, window_count: float
    ) -> Significance:
        """Test each site. Pileup artefacts and blacklisted sites get p = 1.

        Args:
            scan: The fitted sites.
            positions: Their loci, to compare with the blacklist.
            window_count: The number of tests for q: the genome's size in fragment lengths.

        Returns:
            Each site's background, p, q and replicate support.
        """
        chip = self.chip
        rate = add_shoulders(
            self.get_background_rate(scan.mode), chip, scan, self.background.model.median_rate
        )
        scores, reads = self.filter.compute_scores(
            chip, scan.mode, scan.reads, rate.mean, len(chip.libraries)
        )
        is_excluded = is_pileup(
            scan, has_pileups=chip.has_pileups, has_control=len(self.control) > 0
        )
        is_excluded |= find_contained(chip.blacklist, positions)
        is_regular, score = chip.is_on_regular_contig(scan.mode), scores.sum(axis=1)
        log_p = self.filter.compute_log_p(score, rate)
        if len(self.control):
            shared = self._compute_shared_peak_log_p(
                scan.mode, score, is_regular & ~is_excluded, window_count
            )
            log_p = np.maximum(log_p, shared)
        log_p[is_excluded] = 0
        # Sites on outlier contigs must not change which others pass.
        log_q = compute_log_q_values(log_p, window_count)
        log_q[is_regular] = compute_log_q_values(log_p[is_regular], window_count)
        support = None
        if len(chip.libraries) > 1:
            reads *= (scan.reads / np.maximum(reads.sum(axis=1), 1e-9))[:, None]
            support = self._test_replicates(scores, reads, rate, is_regular)
        return Significance(rate.mean * chip.length, log_p, log_q, support)

    def _test_replicates(
        self, scores: np.ndarray, reads: np.ndarray, rate: GammaRate, is_regular: np.ndarray
    ) -> ReplicateSupport:
        """Test each replicate against its fraction of the background, from reads off sites."""
        sizes = np.array([library.usable_fragments for library in self.chip.libraries])
        means = np.outer(
            rate.mean, compute_background_fractions(sizes, reads[is_regular].sum(axis=0))
        )
        log_ps = [
            self.filter.compute_log_p(score, GammaRate(mean, rate.shape), is_scanned=False)
            for score, mean in zip(scores.T, means.T, strict=True)
        ]
        log_p = np.transpose(log_ps)
        return ReplicateSupport(reads, log_p, compute_idr(log_p))
