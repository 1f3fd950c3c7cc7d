"""Which match each site sits on, if any: from its reads, the sequence and the other sites."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from peakdriver.genomics.intervals import find_overlaps
from peakdriver.peaks.motifs.candidates import STRONG_MATCH_RATIO, Candidates
from peakdriver.peaks.motifs.model import Motif
from peakdriver.peaks.motifs.orientation import OrientedSites, StrandAsymmetry
from peakdriver.peaks.motifs.pairs import Pairs, find_pairs
from peakdriver.peaks.motifs.scoring import CHUNK_SIZE
from peakdriver.peaks.motifs.site_reads import SiteReads
from peakdriver.peaks.motifs.spacing import MAX_BOUND_FRACTION
from peakdriver.peaks.sites.learning import MIN_TRAINING_FRAGMENT_COUNT

# A site is assigned to a motif, or split in two, above this posterior probability.
MIN_POSTERIOR = 0.5
# Matches at least this probable train the oriented profile.
_TRAINING_POSTERIOR = 0.8
# Orientation cannot make a less probable match the best one, so it is not computed.
_NEGLIGIBLE_POSTERIOR = 0.01
# More training sites only cost time.
_MAX_TRAINING_COUNT = 2000
# Fewer give too noisy a profile.
_MIN_TRAINING_COUNT = 30
# The mixture proportions converge within this many EM iterations.
_ITERATION_COUNT = 15


@dataclass(frozen=True)
class Assignment:
    """The assignment of sites to motif matches. Sites split off follow those of the scan.

    Attributes:
        candidates: The matches.
        candidate_probability: Posterior probability that each match is bound by its site.
        parent: Each site's row in the scan.
        fraction: Each site's fraction of its parent's fragments.
        best: Each site's best candidate, or -1.
        probability: Probability of that candidate, or of a match that overlaps it.
        bound_fractions: Fraction of the sites on each motif.
    """

    candidates: Candidates
    candidate_probability: np.ndarray
    parent: np.ndarray
    fraction: np.ndarray
    best: np.ndarray
    probability: np.ndarray
    bound_fractions: np.ndarray


def find_group_maxima(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the index of the highest of `values` in each of `groups`, the first if tied."""
    order = np.lexsort((-values, groups))
    return order[np.diff(groups[order], prepend=-1) != 0]


def _fit_probabilities(
    candidates: Candidates,
    pairs: Pairs,
    weak_weights: np.ndarray,
    rows: np.ndarray,
    resolved: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The probability of each candidate and pair, and the fraction of `rows` on each motif.

    The fractions of sites on each motif, and on two, are fitted by expectation-maximisation.
    `resolved` are the separations of the pairs that the reads alone resolved.
    """
    site_count, motif_count = weak_weights.shape
    cells = candidates.site * motif_count + candidates.motif
    evidence = weak_weights + np.bincount(cells, candidates.weight, weak_weights.size).reshape(
        site_count, -1
    )
    pair_sites, fractions = candidates.site[pairs.first], np.full(motif_count, 0.5 / motif_count)
    for _ in range(_ITERATION_COUNT):
        no_motif_fraction = max(1 - fractions.sum() - pairs.rates.sum(), 1 - MAX_BOUND_FRACTION)
        totals = (
            no_motif_fraction
            + evidence @ fractions
            + np.bincount(pair_sites, pairs.compute_joint_weights(), site_count)
        )
        unpaired = fractions[candidates.motif] * candidates.weight / totals[candidates.site]
        paired = pairs.compute_joint_weights() / totals[pair_sites]
        fractions = fractions * (evidence[rows] / totals[rows, None]).sum(axis=0) / (len(rows) + 1)
        pairs = pairs.refit_rates(paired, resolved, len(rows))
    return unpaired, paired, fractions


def _reweight_by_orientation(
    candidates: Candidates, posterior: np.ndarray, reads: SiteReads
) -> Candidates:
    """The candidates, reweighed by how well their strand suits their site's reads."""

    def get_oriented_sites(rows: np.ndarray) -> OrientedSites:
        return OrientedSites(
            candidates.site[rows], candidates.anchor[rows], candidates.strand[rows]
        )

    weight = candidates.weight.copy()
    for motif in np.unique(candidates.motif):
        is_motif = candidates.motif == motif
        confident = np.flatnonzero(is_motif & (posterior > _TRAINING_POSTERIOR))
        if len(confident) < _MIN_TRAINING_COUNT:
            continue
        if asymmetry := StrandAsymmetry.learn(
            reads, get_oriented_sites(confident[:: 1 + len(confident) // _MAX_TRAINING_COUNT])
        ):
            ambiguous = np.flatnonzero(
                is_motif & (posterior > _NEGLIGIBLE_POSTERIOR) & (posterior < 0.99)
            )
            for offset in range(0, len(ambiguous), CHUNK_SIZE):
                rows = ambiguous[offset : offset + CHUNK_SIZE]
                weight[rows] *= asymmetry.compute_strand_factors(reads, get_oriented_sites(rows))
    return replace(candidates, weight=weight)


def _refine_profile(candidates: Candidates, posterior: np.ndarray, reads: SiteReads) -> SiteReads:
    """The reads with a profile from the sites that are confidently at their only strong match."""
    alternative_counts = np.bincount(
        candidates.site, (candidates.ratio > STRONG_MATCH_RATIO) & (posterior < MIN_POSTERIOR)
    )
    confident = np.flatnonzero(
        (posterior > _TRAINING_POSTERIOR) & (alternative_counts[candidates.site] == 0)
    )
    training = candidates[confident[:: 1 + len(confident) // _MAX_TRAINING_COUNT]]
    if (
        len(training) < _MIN_TRAINING_COUNT
        or reads.scan.reads[training.site].sum() < MIN_TRAINING_FRAGMENT_COUNT
    ):
        return reads
    return reads.refine_profile(training.site, training.anchor)


def _find_best_candidates(
    candidates: Candidates, posterior: np.ndarray, widths: np.ndarray, site_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each site's best candidate or -1, and the probability of those that overlap it by half."""
    best, rows = np.full(site_count, -1), find_group_maxima(candidates.site, posterior)
    best[candidates.site[rows]] = rows
    site_best = best[candidates.site]
    distance = np.abs(candidates.centre - candidates.centre[site_best])
    overlapping = distance <= widths[candidates.motif[site_best]] // 2
    return best, np.minimum(np.bincount(candidates.site, posterior * overlapping, site_count), 1)


def _is_claimed_by_stronger(
    candidates: Candidates, claimed: np.ndarray, strength: np.ndarray, widths: np.ndarray
) -> np.ndarray:
    """Which candidates overlap, by half, one `claimed` by a site of greater `strength`."""
    centres, half = candidates.centre, widths[candidates.motif[claimed]] // 2
    claim, competitor = find_overlaps(
        centres[claimed] - half, centres[claimed] + half + 1, centres, centres + 1
    )
    holder, site = candidates.site[claimed[claim]], candidates.site[competitor]
    loses = (strength[holder] > strength[site]) | (
        (strength[holder] == strength[site]) & (holder < site)
    )
    return np.bincount(competitor[loses], minlength=len(candidates)) > 0


def _choose_pairs(candidates: Candidates, pairs: Pairs, probabilities: np.ndarray) -> np.ndarray:
    """The most probable pair of each site that is probably two."""
    sites = candidates.site[pairs.first]
    rows = find_group_maxima(sites, probabilities)
    return rows[np.bincount(sites, probabilities)[sites[rows]] > MIN_POSTERIOR]


def assign_motifs(
    motifs: Sequence[Motif],
    candidates: Candidates,
    weak_weights: np.ndarray,
    reads: SiteReads,
    rows: np.ndarray,
    *,
    allow_split: bool,
) -> Assignment:
    """Assign sites to motif matches.

    Args:
        motifs: The motifs.
        candidates: Their matches near the sites.
        weak_weights: Sites × motifs, the total weight of matches too weak to be listed.
        reads: The sites' fragments.
        rows: The rows of the scan to assign.
        allow_split: Whether a site with two matches may become two sites.

    Returns:
        The assignment.
    """
    widths, site_count = np.array([motif.matrix.width for motif in motifs]), len(reads.scan)
    resolved = np.zeros(0, int)
    pairs = find_pairs(candidates[resolved], reads, widths)
    posterior, _, _ = _fit_probabilities(candidates, pairs, weak_weights, rows, resolved)
    candidates = _reweight_by_orientation(candidates, posterior, reads)
    posterior, _, _ = _fit_probabilities(candidates, pairs, weak_weights, rows, resolved)
    # One match holds one site: the one whose reads fit it best. The other is reassigned.
    best, probability = _find_best_candidates(candidates, posterior, widths, site_count)
    strength = np.where(probability > MIN_POSTERIOR, np.append(candidates.weight, 0)[best], 0)
    is_claimed = _is_claimed_by_stronger(
        candidates, best[probability > MIN_POSTERIOR], strength, widths
    )
    claimed = np.unique(candidates.centre[best[probability > MIN_POSTERIOR]])
    candidates = candidates[~is_claimed]
    if allow_split:
        resolved = np.diff(claimed)
        pairs = find_pairs(
            candidates, _refine_profile(candidates, posterior[~is_claimed], reads), widths
        )
    posterior, pair_probabilities, fractions = _fit_probabilities(
        candidates, pairs, weak_weights, rows, resolved
    )
    chosen = _choose_pairs(candidates, pairs, pair_probabilities)
    for members in (pairs.first, pairs.second):
        posterior += np.bincount(members, pair_probabilities, len(candidates))
    best, probability = _find_best_candidates(candidates, posterior, widths, site_count)

    first_rows, second_rows = pairs.first[chosen], pairs.second[chosen]
    split = candidates.site[first_rows]
    best[split], probability[split] = (
        first_rows,
        np.maximum(posterior[first_rows], MIN_POSTERIOR + 1e-3),
    )
    best, parent = np.append(best, second_rows), np.append(np.arange(site_count), split)
    probability = np.minimum(
        np.append(probability, np.maximum(posterior[second_rows], MIN_POSTERIOR + 1e-3)), 1
    )
    fraction = np.append(np.ones(site_count), 1 - pairs.split[chosen])
    fraction[split] = pairs.split[chosen]
    # Two sites may again have one match. The later keeps its read position, or is not split.
    bound = np.flatnonzero(probability > MIN_POSTERIOR)
    duplicates = np.delete(bound, np.unique(candidates.centre[best[bound]], return_index=True)[1])
    best[duplicates], probability[duplicates] = -1, 0
    unsplit = duplicates[duplicates >= site_count]
    fraction[parent[unsplit]] = 1
    retained_rows = np.delete(np.arange(len(best)), unsplit)
    return Assignment(
        candidates,
        posterior,
        parent[retained_rows],
        fraction[retained_rows],
        best[retained_rows],
        probability[retained_rows],
        fractions,
    )
