"""One p-value for a phenotype of three or more levels, however few tumours some of them hold."""

import numpy as np
from scipy.special import chdtrc, ndtr

from peakdriver.stats.count_tests import convolve_tail

# A level is rare for a gene if it is less likely than this to hold any mutated tumour.
_MAX_RARE_PROBABILITY = 0.5
# Steps from zero to the observed statistic, on which its distribution is computed.
_GRID_STEP_COUNT = 48
# Prevents division by zero.
_EPSILON = 1e-12


def combine_level_scores(
    scores: np.ndarray, covariance: np.ndarray, sizes: np.ndarray, mutated_probability: np.ndarray
) -> np.ndarray:
    """Compute p for Pearson's sum of each level against the rest, which needs no reference.

    The common levels' sum is χ² with two moments matched, and without covariates exactly on
    levels − 1 degrees of freedom. A rare level's term is nonzero only if the level is mutated, so
    its distribution is convolved with that one.

    Args:
        scores: Each level's z, genes × levels.
        covariance: Of the scores, genes × levels × levels.
        sizes: Each level's information before adjusting for the covariates, genes × levels.
        mutated_probability: That a level has any mutated tumour, genes × levels.

    Returns:
        One p-value for each gene.
    """
    is_rare = mutated_probability < _MAX_RARE_PROBABILITY
    weights = np.where(is_rare, 0, 1 - sizes / (sizes.sum(axis=1, keepdims=True) + _EPSILON))
    scale = np.sqrt(weights / np.maximum(np.einsum("gkk->gk", covariance), _EPSILON))
    mean = weights.sum(axis=1, keepdims=True) + _EPSILON
    correlation = covariance * scale[:, :, None] * scale[:, None, :]
    half_variance = (correlation**2).sum(axis=(1, 2))[:, None] + _EPSILON

    is_extreme = is_rare & (ndtr(-scores) < mutated_probability)
    total = np.vecdot(np.where(is_extreme, 1, weights), scores**2)
    grid = total[:, None] * np.linspace(0, 1, _GRID_STEP_COUNT + 1)
    upper_tail = chdtrc(mean**2 / half_variance, grid * mean / half_variance)
    # A term is rounded to the nearest step, so these are the probabilities that it reaches each.
    term_tail = ndtr(-np.sqrt(grid[:, 1:] - grid[:, 1:2] / 2))
    for level in range(scores.shape[1]):
        genes = np.flatnonzero(is_rare[:, level])
        tail = np.minimum(term_tail[genes], mutated_probability[genes, level, None])
        mass = -np.diff(tail, axis=1, prepend=1, append=0)
        upper_tail[genes] = convolve_tail(upper_tail[genes], mass)
    return np.minimum(upper_tail[:, -1], 1)
