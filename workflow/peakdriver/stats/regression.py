"""Negative binomial regression, which every layer of the background rate uses."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

# Coefficients of variation of the Gamma effect over which its posterior is taken.
_CV_GRID = np.linspace(0.01, 2.5, 84)
# The mean of its exponential prior.
_PRIOR_MEAN_CV = 0.5
_MAX_ITERATION_COUNT = 50


class Regression(NamedTuple):
    """Coefficients start with the intercept. `size` is α of the Gamma(α, α) effect."""

    coefficients: np.ndarray
    errors: np.ndarray
    size: float
    mean: np.ndarray


def count_index_pairs(
    row_indexes: np.ndarray, column_indexes: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    """Return the contingency table, of `shape`, of `row_indexes` and `column_indexes`."""
    cells = np.asarray(row_indexes, np.int64) * shape[1] + np.asarray(column_indexes)
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def multiply_column_pairs(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Prepare Σ weight × x xᵀ over the rows x of `columns`, as one matrix product for all fits.

    Returns:
        The `products`, rows × distinct pairs of columns, and each pair's `index` among them. For
        weights of fits × rows, the sums are `(weights @ products)[:, index]`.
    """
    left, right = np.triu_indices(columns.shape[1])
    index = np.empty((columns.shape[1], columns.shape[1]), int)
    index[left, right] = index[right, left] = np.arange(len(left))
    return columns[:, left] * columns[:, right], index


def standardise_columns(columns: np.ndarray) -> np.ndarray:
    """Return `columns` scaled to mean 0 and variance 1. NaN and constant columns become 0."""
    is_finite = np.isfinite(columns)
    count = np.maximum(is_finite.sum(axis=0), 1)
    centred = np.where(is_finite, columns - np.where(is_finite, columns, 0).sum(axis=0) / count, 0)
    standard_deviation = np.sqrt((centred**2).sum(axis=0) / count)
    magnitude = np.where(is_finite, np.abs(columns), 0).max(axis=0, initial=0)
    return centred / np.where(standard_deviation > 1e-12 * magnitude, standard_deviation, np.inf)


def compute_log_pmf(counts: np.ndarray, mean: np.ndarray, size: np.ndarray | float) -> np.ndarray:
    """Return the negative binomial log probability of `counts`, at a positive `mean` and `size`."""
    return (
        gammaln(counts + size)
        - gammaln(size)
        - gammaln(counts + 1)
        - size * np.log1p(mean / size)
        + counts * np.log(mean / (mean + size))
    )


def compute_posterior_mean(grid: np.ndarray, log_likelihood: list[float] | np.ndarray) -> float:
    """Return a parameter's posterior mean, from its `log_likelihood` and a flat prior on `grid`."""
    weights = np.exp(np.subtract(log_likelihood, np.max(log_likelihood)))
    return float(weights @ grid / weights.sum())


def compute_log_likelihoods(counts: np.ndarray, mean: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the log likelihood of `counts` with `mean` at each of `sizes`, up to a constant."""
    values, frequencies = np.unique(counts, return_counts=True)
    gamma_terms = (gammaln(values + sizes[:, None]) - gammaln(sizes[:, None])) @ frequencies
    mean_terms = [(counts + size) @ np.log1p(mean / size) for size in sizes]
    return gamma_terms - mean_terms - counts.sum() * np.log(sizes)


def fit_size(counts: np.ndarray, mean: np.ndarray) -> float:
    """Return α for `counts` with `mean`, from the posterior mean of the dispersion 1 / α.

    With few counts the maximum likelihood estimate is often no overdispersion at all, which makes
    tests anticonservative.
    """
    counts, mean = counts[mean > 0], mean[mean > 0]
    likelihood = compute_log_likelihoods(counts, mean, _CV_GRID**-2)
    return 1 / compute_posterior_mean(_CV_GRID**2, likelihood - _CV_GRID / _PRIOR_MEAN_CV)


def fit_counts(
    counts: np.ndarray, exposure: np.ndarray, columns: np.ndarray, *, use: np.ndarray | bool = True
) -> Regression:
    """Fit counts ~ NB(exposure × exp(intercept + columns · β), α).

    β has a normal prior whose variance is estimated, so columns without signal are shrunk to 0.

    Args:
        counts: One count for each row.
        exposure: The offset of each row, on the linear scale.
        columns: Standardised covariates, rows × columns.
        use: A mask of the rows to fit on.

    Returns:
        The fit, whose `mean` covers every row, including those outside `use`.
    """
    design = np.column_stack([np.ones(len(counts)), columns])
    rows = (exposure > 0) & use
    x, y, offset = design[rows], counts[rows], exposure[rows]
    coefficients = np.zeros(design.shape[1])
    coefficients[0] = np.log((y.sum() + 0.5) / (offset.sum() or 1))
    is_penalised = np.arange(len(coefficients)) > 0
    size, variance = 5.0, 0.1
    for _ in range(3):
        for _ in range(_MAX_ITERATION_COUNT):
            mean = offset * np.exp(x @ coefficients)
            shrinkage = size / (size + mean)
            information = np.einsum("ni,nj->ij", x * (mean * shrinkage)[:, None], x)
            covariance = np.linalg.inv(information + np.diag(is_penalised / variance + 1e-9))
            gradient = np.einsum("n,ni->i", (y - mean) * shrinkage, x)
            gradient[1:] -= coefficients[1:] / variance
            # Half a count keeps the intercept finite when nothing is observed.
            if len(y) and not y.any():
                gradient[0] += 0.5
            step = covariance @ gradient
            coefficients += step / max(1, np.abs(step).max())
            if is_penalised.any():
                variance = np.mean(coefficients[1:] ** 2 + np.diag(covariance)[1:])
            if np.abs(step).max() < 1e-5:
                break
        size = fit_size(y, offset * np.exp(x @ coefficients))
    mean = exposure * np.exp(design @ coefficients)
    return Regression(coefficients, np.sqrt(np.diag(covariance)), size, mean)


def orthonormalise_columns(columns: np.ndarray) -> np.ndarray:
    """Return uncorrelated columns of mean 0 and variance 1 with the span of `columns`."""
    left, values, _ = np.linalg.svd(standardise_columns(columns), full_matrices=False)
    return left[:, values > 1e-6 * np.sqrt(len(columns))] * np.sqrt(len(columns))
