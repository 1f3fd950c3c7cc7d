"""The sensitivity of mutation calls, as a nuisance parameter of every differential test.

If one group's calls are less sensitive, as with low purity or depth, it has fewer passengers and
fewer drivers alike. So any part of the phenotype's effect on the log passenger rate may be a log
ratio of sensitivities, the *shift*. The selected genes estimate it, as an empirical null (Efron
2004), and every p-value allows for its posterior mean and variance.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp, softmax

from peakdriver.selection.differential.fitting import GeneEstimates

# A gene with fewer mutated tumours has an effect of nearly random sign.
_MIN_MUTATED_COUNT = 10
# The prior fraction of selected genes with no effect of their own.
_NULL_GENE_FRACTION = 0.7
# The prior SD of the other genes' log frequency ratios.
_EFFECT_SD = 1.4
# A loss of sensitivity differs between genes; this is its assumed coefficient of variation.
_SHIFT_VARIATION = 0.5
# The data hardly show that variation, so p allows for one this large.
_MAX_SHIFT_VARIATION = 0.8
# The prior SD of a shift: sensitivity seldom differs by more than a third, which is 2 SDs.
_SHIFT_SD = 0.2
# The prior odds that sensitivity explains a part of a small difference in passenger rate, and
# again that it explains all of it.
_PRIOR_ODDS = 0.05
# The number of candidate shifts on each side of zero.
_GRID_STEP_COUNT = 20
# The part of the other burden differences that confounds: from all mediator to all confounder.
_CONFOUNDED_FRACTIONS = np.linspace(0, 1, 5)


class Sensitivity(NamedTuple):
    """The posterior of the shift, a natural log, with a column for each of the phenotype's.

    Attributes:
        mean: Its mean. Each tested gene has a row from the other genes, since a gene must not
            determine its own null. The last row is from all genes.
        variance: The variance of one gene's shift, likewise: that of the mean, and between genes.
        adjusted_fraction: The part of a shift that remains after adjusting for burden.
        log_likelihood_ratio: Of the best shift, penalised by its prior, against none.
    """

    mean: np.ndarray
    variance: np.ndarray
    adjusted_fraction: np.ndarray
    log_likelihood_ratio: np.ndarray

    def drop_gene_rows(self) -> Self:
        """Return only the estimate from all genes, for a test of other rows such as gene sets."""
        return self._replace(mean=self.mean[-1:], variance=self.variance[-1:])


def estimate_sensitivity(
    passenger_effect: np.ndarray, fits: Mapping[str, GeneEstimates], mutated_count: np.ndarray
) -> Sensitivity:
    """Estimate the shift from the effects that most selected genes have in common.

    Args:
        passenger_effect: Each phenotype column's effect on the log passenger rate.
        fits: The estimates of the "adjusted" test, the "unadjusted" one, or both.
        mutated_count: Per row of the estimates, the mutated tumours; 0 unless it is selected.

    Returns:
        The posterior. Without any well-mutated selected gene it is the prior.
    """
    rows = mutated_count >= _MIN_MUTATED_COUNT
    # Log frequency ratios and their variances, as tests × genes × columns.
    scales = np.array([1 - fit.frequency[rows, None] for fit in fits.values()])
    ratios = scales * [fit.effect[rows] for fit in fits.values()]
    variances = scales**2 / [fit.information[rows] for fit in fits.values()]
    weight = 1 / variances[0]
    gap = np.sum(weight * (ratios[-1] - ratios[0]), axis=0) / (weight.sum(axis=0) + 1e-300)
    adjusted_fraction = np.clip(1 - gap / (passenger_effect + 1e-300), 0, 1)

    # A single test may be the invalid one for burden, which shifts it in either direction.
    steps = np.arange(-_GRID_STEP_COUNT * (len(fits) == 1), _GRID_STEP_COUNT + 1)
    shifts = np.outer(steps / _GRID_STEP_COUNT, passenger_effect)
    terms = np.array(
        [
            _compute_log_likelihoods(
                fraction * ratios[0] + (1 - fraction) * ratios[-1],
                fraction * variances[0] + (1 - fraction) * variances[-1],
                shifts * (fraction * adjusted_fraction + 1 - fraction),
                shifts,
            )
            for fraction in _CONFOUNDED_FRACTIONS
        ]
    )
    # Candidates × (each gene left out, then none) × columns.
    others = terms.sum(axis=2, keepdims=True) - np.pad(terms, ((0, 0), (0, 0), (0, 1), (0, 0)))
    shifts = shifts[:, None]
    penalised = logsumexp(others, axis=0) - (shifts / _SHIFT_SD) ** 2 / 2
    prior = np.where(steps == 0, 1, _PRIOR_ODDS / _GRID_STEP_COUNT)
    prior[-1] += _PRIOR_ODDS
    posterior = softmax(penalised + np.log(prior)[:, None, None], axis=0)
    mean, mean_square = (np.sum(posterior * shifts**power, axis=0) for power in (1, 2))
    variance = mean_square - mean**2 + (_MAX_SHIFT_VARIATION * mean) ** 2
    gain = penalised[:, -1].max(axis=0) - penalised[steps == 0, -1][0]
    index = np.append(np.where(rows, np.cumsum(rows) - 1, -1), -1)
    return Sensitivity(mean[index], variance[index], adjusted_fraction, gain)


def _compute_log_likelihoods(
    ratio: np.ndarray, variance: np.ndarray, null_means: np.ndarray, shifts: np.ndarray
) -> np.ndarray:
    """Return candidates × genes × columns, for a mixture of null genes and genes with an effect."""
    null_variance = variance + (_SHIFT_VARIATION * shifts[:, None]) ** 2
    deviation = ratio - null_means[:, None]
    null_density = _compute_normal_density(deviation, null_variance)
    effect_density = _compute_normal_density(deviation, null_variance + _EFFECT_SD**2)
    density = _NULL_GENE_FRACTION * null_density + (1 - _NULL_GENE_FRACTION) * effect_density
    return np.log(density)


def _compute_normal_density(deviation: np.ndarray, variance: np.ndarray) -> np.ndarray:
    return np.exp(-(deviation**2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)
