"""Each site's position and interval: from its reads alone, and on a known site or a motif."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from peakdriver.peaks.annotations import KnownSites
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.motifs.assignment import MIN_POSTERIOR, Assignment, find_group_maxima
from peakdriver.peaks.motifs.candidates import STRONG_MATCH_RATIO
from peakdriver.peaks.motifs.model import Motif
from peakdriver.peaks.sites.known_sites import assign_candidates
from peakdriver.peaks.sites.scan import Scan
from peakdriver.peaks.sites.significance import SiteTest

# A 95% interval includes any other match, or the reads' interval, more probable than this.
_TAIL_PROBABILITY = 0.04
# In bp. A motif has no sharp edges, so its centre is uncertain by this much.
_CENTRE_ERROR = 2
# In fragment lengths from a site: where its fragments are centred.
_CORE_RADIUS = 0.75
# In fragment lengths from a site: where its peak's fragments are centred.
_PEAK_RADIUS = 2.0
# Long fragments explain up to this fraction of a peak's fragments outside its core.
_EXPECTED_SHOULDER_FRACTION = 0.1
# Posteriors are summed for this many sites at a time, to bound the memory.
_BATCH_SIZE = 2000


class SitePositions(NamedTuple):
    """Each site's locus, and the ends of its 95% interval, inclusive."""

    position: np.ndarray
    ci_low: np.ndarray
    ci_high: np.ndarray


@dataclass(frozen=True)
class KnownSiteMatches:
    """The assignment of sites to known sites.

    Attributes:
        candidates: The known sites.
        enrichment: Fold enrichment at each known site.
        best: Each site's most probable candidate, or -1.
        best_probability: That candidate's posterior probability.
        site: Site index of each pair of a site and a nearby candidate.
        candidate: Candidate index of each pair.
        probability: Posterior probability of each pair.
        bound_fraction: Fitted fraction of sites at a candidate; None in a sample of regions.
    """

    candidates: KnownSites
    enrichment: np.ndarray
    best: np.ndarray
    best_probability: np.ndarray
    site: np.ndarray
    candidate: np.ndarray
    probability: np.ndarray
    bound_fraction: float | None


def summarise_posterior(modes: np.ndarray, posterior: np.ndarray) -> SitePositions:
    """Return the median and 95% interval of each row of `posterior`, centred on loci `modes`."""
    columns = []
    for batch in np.array_split(posterior, 1 + len(posterior) // _BATCH_SIZE):
        cumulative = np.cumsum(batch, axis=1)
        columns.append([(cumulative > level).argmax(axis=1) for level in (0.5, 0.025, 0.975)])
    return SitePositions(*(modes - posterior.shape[1] // 2 + np.concatenate(columns, axis=1)))


def estimate_positions(scan: Scan, *, has_pileups: bool) -> SitePositions:
    """Estimate positions from the reads. Tempering affects only the interval.

    Args:
        scan: The fitted sites.
        has_pileups: Whether an enzyme made the fragment ends, as in ChIP-exo.

    Returns:
        Each site's locus and 95% interval.
    """
    position, low, high = summarise_posterior(scan.mode, scan.posterior)
    rows = np.flatnonzero(scan.temperature > 1)
    position[rows] = summarise_posterior(
        scan.mode[rows], scan[rows].compute_untempered_posterior()
    ).position
    # At any depth, the sequence can shift an enzyme's stop position by 1 bp.
    margin = 1 if has_pileups else 0
    low, high = np.minimum(low, position - margin), np.maximum(high, position + margin)
    return SitePositions(position, low, high)


def widen_for_shoulders(
    positions: SitePositions, chip: Fragments, is_significant: np.ndarray, background: np.ndarray
) -> SitePositions:
    """Widen the intervals of a sample whose peaks are broader than their sites.

    Such shoulders are binding that the reads cannot resolve, as along a cluster of motifs, and
    another library would divide it among sites differently.

    Args:
        positions: The sites' loci and intervals.
        chip: The ChIP fragments.
        is_significant: The sites at which to measure the shoulders.
        background: Each site's background, in fragments per fragment length.

    Returns:
        The same loci, with intervals widened by one common margin.
    """
    if not is_significant.any():
        return positions
    loci, background = positions.position[is_significant], background[is_significant]

    def count_excess_fragments(lengths: float) -> np.ndarray:
        half_width = round(lengths * chip.length)
        first_index, end = np.searchsorted(chip.centres, [loci - half_width, loci + half_width])
        return end - first_index - 2 * lengths * background

    shoulders = 1 - count_excess_fragments(_CORE_RADIUS) / np.maximum(
        count_excess_fragments(_PEAK_RADIUS), 1
    )
    margin = round(np.clip(np.median(shoulders) - _EXPECTED_SHOULDER_FRACTION, 0, 1) * chip.length)
    if not margin:
        return positions
    low = np.minimum(chip.contigs.clip(positions.ci_low - margin, inside=True), positions.ci_low)
    high = np.maximum(chip.contigs.clip(positions.ci_high + margin, inside=True), positions.ci_high)
    return SitePositions(positions.position, low, high)


def assign_known_sites(
    positions: SitePositions, scan: Scan, rows: np.ndarray, known: KnownSites, test: SiteTest
) -> tuple[SitePositions, KnownSiteMatches]:
    """Move each site to its known site, if that has a posterior probability over 0.5.

    Args:
        positions: The sites' loci and intervals from the reads.
        scan: The fitted sites.
        rows: The rows of `scan` that may move.
        known: The known sites.
        test: Computes the enrichment at the known sites.

    Returns:
        The updated positions, and the assignment.
    """
    match = assign_candidates(scan.mode[rows], scan.posterior[rows], known.centre)
    position, low, high = updated = np.array(positions)
    updated[:, rows] = summarise_posterior(scan.mode[rows], match.posterior)
    best_pairs = find_group_maxima(match.site, match.probability)
    site = rows[match.site[best_pairs]]
    best, probability = np.full(len(scan), -1), np.zeros(len(scan))
    best[site], probability[site] = match.candidate[best_pairs], match.probability[best_pairs]
    is_assigned = probability > 0.5
    position[is_assigned] = known.centre[best[is_assigned]]
    matches = KnownSiteMatches(
        candidates=known,
        enrichment=test.compute_enrichment(known.centre),
        best=best,
        best_probability=probability,
        site=rows[match.site],
        candidate=match.candidate,
        probability=match.probability,
        bound_fraction=match.bound_fraction,
    )
    return SitePositions(position, np.minimum(low, position), np.maximum(high, position)), matches


def describe_candidates(known: KnownSites, test: SiteTest) -> KnownSiteMatches:
    """Return `test`'s enrichment at the `known` sites, for a sample with no sites to assign."""
    indexes, values = np.zeros(0, int), np.zeros(0)
    enrichment = test.compute_enrichment(known.centre)
    return KnownSiteMatches(known, enrichment, indexes, values, indexes, indexes, values, None)


def move_to_motifs(positions: SitePositions, assignment: Assignment) -> SitePositions:
    """Return `positions` for the sites of `assignment`, at the motif's centre where assigned."""
    candidates, is_unsplit = assignment.candidates, assignment.fraction == 1
    position, low, high = (loci[assignment.parent] for loci in positions)
    bound = np.flatnonzero(assignment.probability > MIN_POSTERIOR)
    position[bound] = candidates.centre[assignment.best[bound]]
    total_probability = np.bincount(
        candidates.site, assignment.candidate_probability, len(positions.position)
    )[assignment.parent]
    confident = bound[(total_probability[bound] > 1 - _TAIL_PROBABILITY) & is_unsplit[bound]]
    confident = np.append(confident, bound[assignment.probability[bound] > 1 - _TAIL_PROBABILITY])
    low[confident] = high[confident] = position[confident]
    low[bound] = np.minimum(low[bound], position[bound] - _CENTRE_ERROR)
    high[bound] = np.maximum(high[bound], position[bound] + _CENTRE_ERROR)
    # A match that is assigned to a neighbour is no alternative position for this site.
    is_free = ~np.isin(candidates.centre, position[bound])
    alternatives = candidates[
        (assignment.candidate_probability > _TAIL_PROBABILITY)
        & is_unsplit[candidates.site]
        & is_free
    ]
    np.minimum.at(low, alternatives.site, alternatives.centre)
    np.maximum.at(high, alternatives.site, alternatives.centre)
    return SitePositions(position, low, high)


def list_user_motif_matches(
    assignment: Assignment, motifs: list[Motif], test: SiteTest
) -> KnownSiteMatches:
    """Return `assignment`'s matches of the user's `motifs` as known sites, scored by `test`."""
    candidates, is_user_motif = (
        assignment.candidates,
        np.array([motif.is_user_supplied for motif in motifs]),
    )
    is_listed = is_user_motif[candidates.motif] & (
        (candidates.ratio > STRONG_MATCH_RATIO)
        | (assignment.candidate_probability > _TAIL_PROBABILITY)
    )
    rows = np.flatnonzero(is_listed)
    rows = rows[np.argsort(-candidates.ratio[rows], kind="stable")]
    centres, first_index, indices = np.unique(
        candidates.centre[rows], return_index=True, return_inverse=True
    )
    distinct = candidates[rows[first_index]]
    widths = np.array([motif.matrix.width for motif in motifs])[distinct.motif]
    starts, strands = centres - widths // 2, np.where(distinct.strand > 0, "+", "-")
    # The last entry is for sites whose best candidate is -1.
    index_by_candidate = np.full(len(candidates) + 1, -1)
    index_by_candidate[rows] = indices
    best = index_by_candidate[assignment.best]
    return KnownSiteMatches(
        candidates=KnownSites(starts, starts + widths, centres, strands),
        enrichment=test.compute_enrichment(centres),
        best=best,
        best_probability=np.where(best >= 0, assignment.probability, 0),
        site=candidates.site[rows],
        candidate=indices,
        probability=assignment.candidate_probability[rows],
        bound_fraction=float(assignment.bound_fractions[is_user_motif].sum()),
    )
