"""Each tumour's spectrum, shrunk towards a mixture of a few signatures learned from the cohort."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

# Exomes seldom hold enough mutations to tell more apart.
MAX_SIGNATURES = 8
# Enough EM iterations for the held-out likelihood to converge.
_ITERATION_COUNT = 120
# The pseudocount that shrinks a tumour's signature fractions towards the cohort's.
_MIXING_PRIOR = 2.0
_CONCENTRATIONS = np.geomspace(3, 30_000, 13)
# Held-out log likelihood that one more signature must gain.
_MIN_LOG_LIKELIHOOD_GAIN = 10.0


class Signatures(NamedTuple):
    """Every row sums to 1."""

    profiles: np.ndarray
    """Signatures × channels."""
    fractions: np.ndarray
    """Tumours × signatures."""
    spectra: np.ndarray
    """Tumours × channels."""


def normalise_rows(rows: np.ndarray) -> np.ndarray:
    """Return `rows` scaled to sum to 1 along the last axis."""
    return rows / rows.sum(axis=-1, keepdims=True)


def _factorise_counts(
    counts: np.ndarray, profiles: np.ndarray, fractions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Expectation-maximisation for a mixture of multinomials within each tumour."""
    pooled = normalise_rows(counts.sum(axis=0) + 0.5)
    for _ in range(_ITERATION_COUNT):
        ratio = counts / (fractions @ profiles)
        assigned = fractions * (ratio @ profiles.T)
        profiles = normalise_rows(profiles * (fractions.T @ ratio) + 10 * pooled)
        mean_fractions = normalise_rows(normalise_rows(assigned + 1e-9).mean(axis=0) + 1e-3)
        fractions = normalise_rows(assigned + _MIXING_PRIOR * mean_fractions)
    return profiles, fractions


def _add_signature(
    counts: np.ndarray, profiles: np.ndarray, fractions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Start a new signature along the main direction of what the others leave unexplained."""
    expected = counts.sum(axis=1, keepdims=True) * (fractions @ profiles)
    residual = (counts - expected) / np.sqrt(expected + 1)
    loading = residual @ np.linalg.eigh(residual.T @ residual)[1][:, -1]
    loading = np.maximum(loading * np.sign((loading**3).sum()), 0)
    profile = normalise_rows(np.maximum(loading @ (counts - expected), 0) + 1e-9)
    profile = 0.9 * profile + 0.1 * profiles.mean(axis=0)
    fractions = np.column_stack([0.8 * fractions, np.full(len(fractions), 0.2)])
    return _factorise_counts(counts, np.vstack([profiles, profile]), fractions)


def _shrink_to_prior(counts: np.ndarray, prior: np.ndarray, concentration: float) -> np.ndarray:
    return normalise_rows(counts + concentration * prior)


def fit_signatures(counts: np.ndarray, *, seed: int) -> Signatures:
    """Learn signatures from SNV `counts`, tumours × channels; the most frequent comes first.

    `seed` holds out half of the mutations, to choose the number of signatures and how far a
    tumour's counts may pull it from them.
    """
    training = np.random.default_rng(seed).binomial(counts, 0.5)
    held_out = counts - training
    fit = normalise_rows(training.sum(axis=0, keepdims=True) + 0.5), np.ones((len(counts), 1))
    best_score, best_fit, concentration = -np.inf, fit, 0.0
    while True:
        prior = fit[1] @ fit[0]
        scores = [
            (held_out * np.log(_shrink_to_prior(training, prior, c))).sum() for c in _CONCENTRATIONS
        ]
        if max(scores) < best_score + _MIN_LOG_LIKELIHOOD_GAIN:
            break
        best_score, best_fit, concentration = max(scores), fit, _CONCENTRATIONS[np.argmax(scores)]
        if len(fit[0]) == MAX_SIGNATURES:
            break
        fit = _add_signature(training, *fit)
    profiles, fractions = _factorise_counts(counts, *best_fit)
    order = np.argsort(-(counts.sum(axis=1) @ fractions), kind="stable")
    spectra = _shrink_to_prior(counts, fractions @ profiles, concentration)
    return Signatures(profiles[order], fractions[:, order], spectra)


def shrink_proportions(counts: np.ndarray) -> np.ndarray:
    """Return the proportions in each row of `counts`, under an empirical Bayes Dirichlet prior."""
    mean_fractions = normalise_rows(counts.sum(axis=0) + 0.5)
    totals = counts.sum(axis=1)

    def compute_log_evidence(concentration: float) -> float:
        prior = concentration * mean_fractions
        by_category = gammaln(counts + prior) - gammaln(prior)
        return by_category.sum() - (gammaln(totals + concentration) - gammaln(concentration)).sum()

    return _shrink_to_prior(counts, mean_fractions, max(_CONCENTRATIONS, key=compute_log_evidence))
