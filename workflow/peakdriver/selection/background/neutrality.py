"""The first negative control of the gene test: passenger genes must have a dN/dS of 1."""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, betaincinv, ndtri

from peakdriver.errors import InputError

# Weak selection and the errors of the trinucleotide model keep clean data within this factor of 1.
TOLERANCE = 1.25
# Each tail of the interval; wide, so that a clean cohort hardly ever fails.
_TAIL_PROBABILITY = 0.001
# A gene with more missense mutations than this p allows is no passenger.
_MIN_PASSENGER_P = 0.01
# The passengers' dN/dS is profiled from 1/8 to 8, and a selected gene has 2 to 32 times it.
_STEPS_PER_DOUBLING = 12
_PROFILE_STEPS = np.arange(-3 * _STEPS_PER_DOUBLING, 3 * _STEPS_PER_DOUBLING + 1)
_SELECTION_STEPS = _STEPS_PER_DOUBLING * np.arange(6)
# This holds for a panel of cancer genes too, and makes the passengers' ratio identifiable.
_MIN_PASSENGER_FRACTION = 0.5
# The set of passengers and the mixture weights converge in fewer iterations.
_MAX_ITERATIONS = 15


class PassengerRatio(NamedTuple):
    """Missense dN/dS of the passenger genes, with its 99.8% interval."""

    estimate: float
    low: float
    high: float

    @property
    def is_too_high(self) -> bool:
        """Whether the ratio is significantly above 1, and beyond `TOLERANCE`."""
        return self.low > 1 and self.estimate > TOLERANCE

    @property
    def is_too_low(self) -> bool:
        """Whether the ratio is significantly below 1, and beyond `TOLERANCE`."""
        return self.high < 1 and self.estimate < 1 / TOLERANCE


def estimate_passenger_ratio(observed: np.ndarray, expected: np.ndarray) -> PassengerRatio:
    """Estimate dN/dS over the genes that have no significant excess over the others.

    Genes are compared with the estimate itself, not with 1, so a fault that raises every gene's
    dN/dS is not mistaken for selection.

    Args:
        observed: Mutations, as genes × (synonymous, missense).
        expected: The same without selection.

    Returns:
        The estimate, with its interval.
    """
    is_informative = (expected > 0).all(axis=1)
    observed, expected = observed[is_informative], expected[is_informative]
    totals, odds = observed.sum(axis=1), expected[:, 1] / expected[:, 0]
    is_passenger = np.ones(len(totals), bool)
    for _ in range(_MAX_ITERATIONS):
        synonymous_count, missense_count = observed[is_passenger].sum(axis=0) + 0.5
        synonymous_mean, missense_mean = expected[is_passenger].sum(axis=0) + 1e-9
        neutral_odds = missense_mean / synonymous_mean
        ratio = missense_count / synonymous_count / neutral_odds
        p = bdtrc(observed[:, 1] - 1, totals, ratio * odds / (1 + ratio * odds))
        is_passenger &= p >= _MIN_PASSENGER_P
    tails = [_TAIL_PROBABILITY, 1 - _TAIL_PROBABILITY]
    fractions = betaincinv(missense_count, synonymous_count, tails)
    low, high = (fractions / (1 - fractions) / neutral_odds).tolist()
    if low > 1:
        low = min(low, _compute_lower_limit(observed[totals > 0], odds[totals > 0]))
    return PassengerRatio(float(ratio), low, high)


def _compute_lower_limit(observed: np.ndarray, odds: np.ndarray) -> float:
    """Return the lowest passenger dN/dS that fits, if other genes may be weakly selected.

    On a panel many are, each too weakly to be left out. `odds` is each gene's neutral ratio of
    missense to synonymous mutations.
    """
    steps = np.arange(_PROFILE_STEPS[0], _PROFILE_STEPS[-1] + _SELECTION_STEPS[-1] + 1)
    ratios = 2 ** (steps / _STEPS_PER_DOUBLING)
    odds = np.outer(ratios, odds)
    log_likelihood = observed[:, 1] * np.log(odds) - observed.sum(axis=1) * np.log1p(odds)
    likelihood = np.exp(log_likelihood - log_likelihood.max(axis=0)) + 1e-300
    profile = np.array(
        [_fit_mixture(likelihood[index + _SELECTION_STEPS]) for index in range(len(_PROFILE_STEPS))]
    )
    return float(ratios[np.argmax(profile >= profile.max() - ndtri(_TAIL_PROBABILITY) ** 2 / 2)])


def _fit_mixture(likelihood: np.ndarray) -> float:
    """Return the maximum log likelihood, from that of components × genes; passengers first."""
    weights = np.array([0.9, *[0.1 / (len(likelihood) - 1)] * (len(likelihood) - 1)])
    for _ in range(_MAX_ITERATIONS):
        weights *= likelihood @ (1 / (weights @ likelihood)) / likelihood.shape[1]
        if weights[0] < _MIN_PASSENGER_FRACTION:
            weights[1:] *= (1 - _MIN_PASSENGER_FRACTION) / weights[1:].sum()
            weights[0] = _MIN_PASSENGER_FRACTION
    return np.log(weights @ likelihood).sum()


def validate_passenger_ratio(ratio: PassengerRatio) -> None:
    """Raise `InputError` if `ratio` is too low, which no recalibration can correct."""
    if ratio.is_too_low:
        raise InputError(
            "mutations",
            f"the negative control failed: passenger genes have a dN/dS of {ratio.estimate:.2f} "
            f"({ratio.low:.2f} to {ratio.high:.2f}), where somatic mutations have 1, so germline "
            "variants seem to have leaked into the calls, and would hide the drivers",
            "Filter the calls against the matched normals, a panel of normals or gnomAD",
        )
