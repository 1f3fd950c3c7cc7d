"""Tests for an excess of mutations, and the combination of several counts into one p-value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import betainc

from peakdriver.stats.multiple_testing import MIN_P_VALUE
from peakdriver.stats.regression import compute_log_pmf, compute_posterior_mean

# The number of grid steps on which a gene's sum of log p-values is discretised.
_GRID_STEP_COUNT = 96
# Bounds the memory of one batch of null distributions.
_BATCH_CELL_COUNT = 500_000
# The largest weight of a weighted sum, in integer steps.
_WEIGHT_STEPS = 16
# The largest sum that is evaluated, which bounds the recursion's time.
_MAX_SUM_STEPS = 1600
# The floating-point error of 1 − Σ mass.
_ROUNDING_ERROR = 1e-12
# Candidate values of variance / mean − 1. The prior favours small ones.
_OVERDISPERSION_GRID = np.geomspace(0.01, 3, 40)


class Count(NamedTuple):
    """Per gene, an observed count and its negative binomial distribution without selection."""

    observed: np.ndarray
    mean: np.ndarray
    size: np.ndarray

    def compute_upper_tail(self) -> np.ndarray:
        """Return the probability of at least the observed count."""
        mean = np.maximum(self.mean, 1e-9)
        tail = betainc(np.maximum(self.observed, 1), self.size, mean / (mean + self.size))
        return np.where(self.observed > 0, np.maximum(tail, MIN_P_VALUE), 1.0)


def condition_on_neutral(
    observed: np.ndarray,
    expected: np.ndarray,
    *,
    neutral: np.ndarray,
    expected_neutral: np.ndarray,
    size: float | np.ndarray,
) -> Count:
    """Condition a count on a neutral count that has the same Gamma(size, size) rate factor.

    Args:
        observed: The count to test, for each gene.
        expected: Its prior mean.
        neutral: The neutral count, such as of synonymous mutations.
        expected_neutral: Its prior mean.
        size: The Gamma shape.

    Returns:
        `observed` with its posterior predictive distribution.
    """
    return Count(observed, expected * (size + neutral) / (size + expected_neutral), size + neutral)


def count_repeats(
    repeats: np.ndarray, null_mean: np.ndarray, *, passengers: np.ndarray | bool
) -> Count:
    """Build the null distribution of recurrent mutations, calibrated on passenger genes.

    Some positions mutate faster than their context predicts, in genes of any size. So the mean is
    rescaled, and the variance is a fitted multiple of the mean.

    Args:
        repeats: For each gene, the mutations at an already mutated position.
        null_mean: Their expected number from the contexts alone.
        passengers: A mask of the genes to calibrate on.
    """
    rows = (null_mean > 0) & passengers
    mean = null_mean * max(1, (repeats[rows].sum() + 1) / (null_mean[rows].sum() + 1)) + 1e-9
    likelihood = [
        compute_log_pmf(repeats[rows], mean[rows], mean[rows] / c).sum()
        for c in _OVERDISPERSION_GRID
    ]
    return Count(
        repeats,
        mean,
        mean / compute_posterior_mean(_OVERDISPERSION_GRID, likelihood - 5 * _OVERDISPERSION_GRID),
    )


def _compute_score_distribution(count: Count, step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The null distribution of −log mid-p in units of `step`, and the observed value."""
    mean = np.maximum(count.mean, 1e-9)
    # Past this count, a score has left the grid or has negligible mass.
    max_score = step * _GRID_STEP_COUNT + 12
    max_count = mean + np.sqrt(2 * max_score * (mean + mean**2 / count.size))
    max_count = np.maximum(max_count + max_score / np.log1p(count.size / mean), count.observed) + 2
    masses, observed = np.zeros((len(mean), _GRID_STEP_COUNT + 1)), np.zeros(len(mean), int)
    widths = 2 ** np.ceil(np.log2(max_count)).astype(int)
    for width in np.unique(widths):
        indexes, k = np.flatnonzero(widths == width), np.arange(width - 1)
        for rows in np.array_split(indexes, len(indexes) * width // _BATCH_CELL_COUNT + 1):
            centre, size = mean[rows, None], count.size[rows, None]
            ratios = np.log((k + size) / (k + 1) * centre / (centre + size))
            logs = np.cumsum(np.column_stack([-size * np.log1p(centre / size), ratios]), axis=1)
            mass = np.exp(logs)
            mid_p = np.cumsum(mass[:, ::-1], axis=1)[:, ::-1] - mass / 2
            score = -np.log(np.clip(mid_p, MIN_P_VALUE, 1)) / step[rows, None]
            bins = np.minimum(np.rint(score), _GRID_STEP_COUNT).astype(int)
            index = np.arange(len(rows))
            observed[rows] = bins[index, count.observed[rows]]
            cells = (bins + index[:, None] * (_GRID_STEP_COUNT + 1)).ravel()
            masses[rows] = np.bincount(cells, mass.ravel(), masses[rows].size).reshape(
                -1, _GRID_STEP_COUNT + 1
            )
    return masses, observed


def convolve_tail(upper_tail: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Return P(X + Y ≥ k) for k = 0, 1, …, in each row, for independent X and Y.

    Unlike an FFT, direct sums keep tiny tails.

    Args:
        upper_tail: P(X ≥ k), rows × k.
        mass: P(Y = k), whose last column includes all larger values.
    """
    steps = upper_tail.shape[1]
    padded = np.pad(upper_tail, ((0, 0), (steps - 1, 0)), constant_values=1)
    return np.vecdot(sliding_window_view(padded, steps, axis=1), mass[:, None, ::-1].copy())


def combine_count_tests(counts: Sequence[Count]) -> np.ndarray:
    """Return Fisher's combined p-value of two or more independent `counts`, from its exact null.

    Most counts are nearly always 0, so the χ² approximation would waste two degrees of freedom on
    each.
    """
    p = np.ones(len(counts[0].observed))
    rows = np.flatnonzero(np.any([count.observed for count in counts], axis=0))
    if not len(rows):
        return p
    counts = [Count(*(values[rows] for values in count)) for count in counts]
    bound = sum(np.log(2 / count.compute_upper_tail()) for count in counts)
    step = np.asarray(bound) / (_GRID_STEP_COUNT - 16)
    masses, observed = zip(
        *(_compute_score_distribution(count, step) for count in counts), strict=True
    )
    # upper_tail[g, k] is the probability that the scores so far sum to k or more.
    upper_tail = np.cumsum(masses[0][:, ::-1], axis=1)[:, ::-1]
    for mass in masses[1:-1]:
        upper_tail = convolve_tail(upper_tail, mass)
    # Of the last sum, only the observed value's tail is needed.
    deficit = np.minimum(np.sum(observed, axis=0), _GRID_STEP_COUNT)[:, None] - np.arange(
        _GRID_STEP_COUNT + 1
    )
    partial_tail = np.where(
        deficit < 0, 1, np.take_along_axis(upper_tail, np.maximum(deficit, 0), axis=1)
    )
    p[rows] = np.clip(np.vecdot(partial_tail, masses[-1]), MIN_P_VALUE, 1)
    return p


def compute_weighted_sum_tail(
    observed: np.ndarray, mean: np.ndarray, weights: np.ndarray, size: np.ndarray
) -> np.ndarray:
    """Compute the probability that Σ weight × count reaches its observed value.

    The weights are rounded to integer steps, for which Panjer's recursion is exact.

    Args:
        observed: Counts, rows × classes.
        mean: Their Poisson means, which one Gamma(size, size) factor multiplies in each row.
        weights: Non-negative weights of the same shape.
        size: Each row's Gamma shape.

    Returns:
        A p-value for each row, floored at 1e-12.
    """
    steps = np.rint(_WEIGHT_STEPS * weights / weights.max(axis=1, keepdims=True)).astype(int)
    mean = np.where(steps > 0, mean, 0)
    observed_sum = np.minimum(np.vecdot(steps, observed), _MAX_SUM_STEPS)
    total, rows = mean.sum(axis=1), np.arange(len(size))[:, None]
    probability = mean / (total + size)[:, None]
    # Negative sums have no mass, and fill the first columns.
    mass = np.zeros((len(size), _WEIGHT_STEPS + observed_sum.max(initial=0) + 1))
    mass[:, _WEIGHT_STEPS] = np.exp(-size * np.log1p(total / size))
    for value in range(1, observed_sum.max(initial=0)):
        earlier = mass[rows, _WEIGHT_STEPS + value - steps]
        factor = probability * (1 + (size[:, None] - 1) * steps / value)
        mass[:, _WEIGHT_STEPS + value] = np.vecdot(factor, earlier)
    below = np.cumsum(mass, axis=1)[rows[:, 0], _WEIGHT_STEPS + observed_sum - 1]
    return np.maximum(1 - below, _ROUNDING_ERROR)


def compute_expected_repeats(
    mutations: np.ndarray, collision_probability: np.ndarray
) -> np.ndarray:
    """Return the expected recurrences among `mutations`, given a pair's `collision_probability`."""
    collision_count = np.maximum(mutations - 1, 0) * collision_probability + 1e-6
    return np.where(
        mutations > 1, mutations * (1 + np.expm1(-collision_count) / collision_count), 0
    )
