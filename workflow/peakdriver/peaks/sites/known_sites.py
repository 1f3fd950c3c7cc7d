"""Candidate sites, such as E-boxes, as a prior on position that allows for sites elsewhere."""

from dataclasses import dataclass

import numpy as np

from peakdriver.genomics.intervals import expand_ranges
from peakdriver.io.genome import UNKNOWN_BASE
from peakdriver.peaks.annotations import KnownSites
from peakdriver.peaks.sequence import SampleGenome

_IUPAC = {"A": "A", "C": "C", "G": "G", "T": "T", "U": "T", "R": "AG", "Y": "CT", "K": "GT"}
_IUPAC |= {"M": "AC", "S": "CG", "W": "AT", "B": "CGT", "D": "AGT", "H": "ACT", "V": "ACG"}
# Standard deviations, in bp, of a site about its candidate's centre; the ML value is used.
_SCATTERS = (1.0, 2.0, 4.0, 8.0, 16.0)
# Below 1, so that the reads can override a candidate.
_MAX_BOUND_FRACTION = 0.99
# Enough sites to fit two parameters; more only cost time.
_TRAINING_COUNT = 5000


def match_motif(bases: np.ndarray, motif: str) -> tuple[np.ndarray, np.ndarray]:
    """Match an IUPAC `motif` along the last axis of the base codes `bases`.

    Returns:
        Two boolean arrays by start offset: matches on the plus and on the minus strand.
    """
    allowed = np.zeros((len(motif), UNKNOWN_BASE + 1), bool)
    for index, letter in enumerate(motif.upper()):
        allowed[index, ["ACGT".index(base) for base in _IUPAC.get(letter, "ACGT")]] = True
    start_count = bases.shape[-1] - len(motif) + 1
    forward, reverse = np.ones((2, *bases.shape[:-1], start_count), bool)
    for index in range(len(motif)):
        window = bases[..., index : index + start_count]
        forward &= allowed[index][window]
        reverse &= allowed[-1 - index, [3, 2, 1, 0, UNKNOWN_BASE]][window]
    return forward, reverse


def find_motif(motif: str, genome: SampleGenome, loci: np.ndarray, *, within: int) -> KnownSites:
    """Return the matches of an IUPAC `motif` in `genome` centred `within` bp of any of `loci`."""
    offsets, parts = np.arange(-within, within + len(motif)) - len(motif) // 2, []
    for first_row in range(0, len(loci) + 1, 5000):
        windows = loci[first_row : first_row + 5000, None] + offsets
        forward, reverse = match_motif(genome.get_bases(windows), motif)
        is_match = forward | reverse
        starts = windows[:, : 2 * within + 1][is_match]
        parts.append([starts, forward[is_match].astype(int) - reverse[is_match]])
    starts, strands = np.concatenate(parts, axis=1)
    starts, first_indices = np.unique(starts, return_index=True)
    strand = np.array([".", "+", "-"])[strands[first_indices]]
    return KnownSites(starts, starts + len(motif), starts + len(motif) // 2, strand)


@dataclass(frozen=True)
class CandidatePosteriors:
    """Posterior assignment of sites to candidates.

    Attributes:
        site: Site index of each pair of a site and a nearby candidate.
        candidate: Candidate index of each pair.
        probability: Posterior probability that the pair's site is at its candidate.
        posterior: Sites × positions, the updated posterior of each site's position.
        bound_fraction: Fitted fraction of sites that are at a candidate.
        scatter: Fitted standard deviation of a site about its candidate, in bp.
    """

    site: np.ndarray
    candidate: np.ndarray
    probability: np.ndarray
    posterior: np.ndarray
    bound_fraction: float
    scatter: float


def assign_candidates(
    modes: np.ndarray, posterior: np.ndarray, centres: np.ndarray
) -> CandidatePosteriors:
    """Update sites' posteriors with a prior that favours candidates, fitted across the sites.

    Args:
        modes: Locus of each site's posterior mode.
        posterior: Sites × positions, each row centred on its mode.
        centres: Sorted loci of the candidates.

    Returns:
        The updated posteriors and the probability of each assignment.
    """
    width = posterior.shape[1]
    first_candidate = np.searchsorted(centres, modes - width // 2)
    counts = np.searchsorted(centres, modes + width // 2 + 1) - first_candidate
    site, candidate = expand_ranges(first_candidate, counts)
    column = centres[candidate] - modes[site] + width // 2

    def compute_prior_ratios(scatter: float) -> np.ndarray:
        """The prior for a candidate in each column, over the flat prior."""
        kernel = np.exp(
            -0.5 * (np.subtract.outer(np.arange(width), np.arange(width)) / scatter) ** 2
        )
        return (kernel * width / (scatter * np.sqrt(2 * np.pi))).astype(np.float32)

    def compute_evidence(rows: slice, scatter: float) -> np.ndarray:
        prior, sites, columns = compute_prior_ratios(scatter), site[rows], column[rows]
        parts = [slice(start, start + 10_000) for start in range(0, len(sites) + 1, 10_000)]
        overlaps = [np.einsum("ij,ij->i", posterior[sites[p]], prior[columns[p]]) for p in parts]
        return np.concatenate(overlaps) / counts[sites]

    fits, training = [], slice(int(np.searchsorted(site, _TRAINING_COUNT)))
    fractions = np.linspace(0.01, _MAX_BOUND_FRACTION, 99)
    for scatter in _SCATTERS:
        ratios = np.bincount(site[training], compute_evidence(training, scatter))
        ratios = ratios[np.unique(site[training])]
        # A weak Beta prior decides where there are few sites.
        log_likelihoods = np.log(1 - fractions + np.outer(ratios, fractions)).sum(axis=0)
        log_likelihoods += 0.5 * np.log(fractions * (1 - fractions))
        fits.append((log_likelihoods.max(), fractions[log_likelihoods.argmax()], scatter))
    _, fraction, scatter = max(fits)

    weights = fraction * compute_evidence(slice(None), scatter)
    totals = np.bincount(site, weights, len(modes)) + 1 - fraction
    prior, kernels = (
        np.full(posterior.shape, 1 - fraction, np.float32),
        compute_prior_ratios(scatter),
    )
    for rank in range(counts.max(initial=0)):
        rows = np.flatnonzero(candidate - first_candidate[site] == rank)
        prior[site[rows]] += fraction * kernels[column[rows]] / counts[site[rows], None]
    prior *= posterior
    prior /= prior.sum(axis=1, keepdims=True)
    return CandidatePosteriors(site, candidate, weights / totals[site], prior, fraction, scatter)
