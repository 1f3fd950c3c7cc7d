"""Each gene's passenger rate in one cohort, predicted from the other cohorts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from peakdriver.selection.classes import FRAMESHIFT, SYNONYMOUS
from peakdriver.selection.gene_test.counts import GeneCounts
from peakdriver.selection.gene_test.excess import compute_rate_components
from peakdriver.stats.count_tests import Count
from peakdriver.stats.regression import compute_log_pmf, compute_posterior_mean, fit_size

# Coefficients of variation of a gene's rate between cohorts, over which the posterior is taken.
_VARIATION = np.linspace(0.1, 1.0, 10)


def apply_pooled_rates(cohorts: Sequence[GeneCounts]) -> list[GeneCounts]:
    """Return each of `cohorts`, with its expected mutations scaled by the others' gene rates.

    A gene that mutates fast everywhere then starts from that rate, and gains no evidence by it.
    """
    observed = sum(counts.observed[:, SYNONYMOUS] for counts in cohorts)
    mean = sum(counts.expected[:, SYNONYMOUS] for counts in cohorts)
    common_size = fit_size(np.asarray(observed), np.asarray(mean))
    rescaled = []
    for counts in cohorts:
        cohort_observed, cohort_mean = (
            counts.observed[:, SYNONYMOUS],
            counts.expected[:, SYNONYMOUS],
        )
        others = Count(
            observed - cohort_observed,
            np.maximum(mean - cohort_mean, 0) + 1e-12,
            np.full(len(cohort_observed), common_size),
        )
        rate, uncertainty = compute_posterior_rate(others)
        expected = counts.expected.copy()
        expected[:, :FRAMESHIFT] *= rate[:, None]
        scale_indel_means(expected, rate)
        size = _fit_sizes(cohort_observed, cohort_mean * rate, uncertainty)
        genes = counts.genes.assign(scale=counts.genes["scale"] * rate)
        rescaled.append(replace(counts, genes=genes, expected=expected, size=size))
    return rescaled


def scale_indel_means(expected: np.ndarray, rate: np.ndarray) -> None:
    """Multiply the indels in `expected` (genes × classes) by any gene `rate` over 1, in place.

    Over most genes indels follow synonymous mutations only loosely, but what makes a gene's
    background wrong, such as misaligned reads, raises every class.
    """
    expected[:, FRAMESHIFT:] *= np.maximum(rate, 1)[:, None]


def compute_posterior_rate(synonymous: Count) -> tuple[np.ndarray, np.ndarray]:
    """Return each gene's mean effect given `synonymous`, and its squared CV if not an outlier."""
    rate = sum(
        probability * (count.size + count.observed) / (count.size + count.mean)
        for count, probability in compute_rate_components(synonymous)
    )
    return np.asarray(rate), 1 / (synonymous.size + synonymous.observed)


def _fit_sizes(observed: np.ndarray, mean: np.ndarray, uncertainty: np.ndarray) -> np.ndarray:
    """Return each gene's α, from the shared rate's uncertainty and the cohort's variation."""
    rows = mean > 0
    likelihood = [
        compute_log_pmf(observed[rows], mean[rows], 1 / (uncertainty[rows] + variation**2)).sum()
        for variation in _VARIATION
    ]
    cohort_variance = compute_posterior_mean(_VARIATION**2, likelihood - 2 * _VARIATION)
    return 1 / (uncertainty + cohort_variance + 1 / (observed.sum() + 0.5))
