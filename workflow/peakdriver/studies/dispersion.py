"""Dispersion estimates: a trend over all features, and empirical Bayes shrinkage towards it.

This follows edgeR's quasi-likelihood method (Lund et al. 2012), with Pearson residuals.
"""

from dataclasses import replace

import numpy as np
from scipy import optimize, special

from peakdriver.stats.regression import compute_posterior_mean
from peakdriver.studies.model import CountModel

# No replicates are taken to agree better than a coefficient of variation of 5%.
_MIN_DISPERSION = 0.05**2
# The upper bracket of the root search.
_MAX_DISPERSION = 10.0
# Features are grouped by signal, with enough in a group to estimate the dispersions' variance.
_GROUP_SIZE = 300
# The trend is smooth, so more groups add nothing.
_MAX_GROUP_COUNT = 8
# A larger group is subsampled, for speed.
_MAX_FITTED_FEATURES = 2000
# No feature counts towards the trend for more than this many times its expected residual.
_MAX_RESIDUAL_VARIANCE = 12
# One over the prior's degrees of freedom: from nearly equal to unrelated dispersions.
_INVERSE_DEGREES_GRID = np.linspace(0.005, 0.5, 34)
# The mean of its exponential prior, which matters only where features are few.
_MEAN_INVERSE_DEGREES = 0.15
# In standard deviations. Too low a value gives false calls, and too high a one costs little power.
_POSTERIOR_Z_SCORE = 1.0


def _compute_residual_variances(model: CountModel, mean: np.ndarray) -> np.ndarray:
    return ((model.signal - mean) ** 2 / model.compute_variance(mean)).sum(
        axis=1
    ) / model.residual_degrees


def _fit_common_dispersion(model: CountModel, mean: np.ndarray) -> float:
    """Solve for the φ at which the mean squared Pearson residual is 1."""

    def compute_excess_variance(dispersion: float) -> float:
        trial = replace(model, dispersion=np.array(dispersion))
        return (
            np.minimum(_compute_residual_variances(trial, mean), _MAX_RESIDUAL_VARIANCE).mean() - 1
        )

    if compute_excess_variance(_MIN_DISPERSION) <= 0:
        return _MIN_DISPERSION
    if compute_excess_variance(_MAX_DISPERSION) >= 0:
        return _MAX_DISPERSION
    return optimize.brentq(compute_excess_variance, _MIN_DISPERSION, _MAX_DISPERSION, rtol=1e-3)


def _fit_prior(variances: np.ndarray, degrees: int) -> tuple[float, float]:
    """The scale and one over the degrees of freedom of the F distribution that `variances` follow.

    The second is taken from the upper part of its posterior, so that few data give a wide prior.
    """
    variances = np.maximum(variances, 1e-4)
    prior, scale = 1 / _INVERSE_DEGREES_GRID[:, None], np.ones((len(_INVERSE_DEGREES_GRID), 1))
    for _ in range(30):
        weights = (prior + degrees) / (prior * scale + degrees * variances)
        scale = scale * (weights * variances).mean(axis=1, keepdims=True)
    ratio = degrees / (prior * scale)
    log_likelihoods = degrees / 2 * np.log(ratio) - (degrees + prior) / 2 * np.log1p(
        ratio * variances
    )
    log_likelihoods -= special.betaln(degrees / 2, prior / 2)
    posterior = log_likelihoods.sum(axis=1) - _INVERSE_DEGREES_GRID / _MEAN_INVERSE_DEGREES
    mean, mean_square = (
        compute_posterior_mean(_INVERSE_DEGREES_GRID**power, posterior) for power in (1, 2)
    )
    inverse_degrees = mean + _POSTERIOR_Z_SCORE * np.sqrt(max(mean_square - mean**2, 0))
    return float(np.interp(inverse_degrees, _INVERSE_DEGREES_GRID, scale[:, 0])), inverse_degrees


def fit_dispersions(model: CountModel) -> tuple[CountModel, np.ndarray]:
    """Fit the dispersion φ and each feature's inflation s.

    Args:
        model: A model with at least one feature and one residual degree of freedom.

    Returns:
        The model with φ and s, and the degrees of freedom of each feature's variance.
    """
    log_levels, degrees = np.log(model.level), model.residual_degrees
    group_count = np.clip(len(log_levels) // _GROUP_SIZE, 1, _MAX_GROUP_COUNT)
    groups = np.array_split(np.argsort(log_levels, kind="stable"), group_count)
    groups = [rows[:: 1 + len(rows) // _MAX_FITTED_FEATURES] for rows in groups]
    group_medians = [np.median(log_levels[rows]) for rows in groups]

    mean = model.fit().mean
    trend = [_fit_common_dispersion(model[rows], mean[rows]) for rows in groups]
    model = replace(model, dispersion=np.interp(log_levels, group_medians, trend)[:, None])
    mean = model.fit().mean
    variances = _compute_residual_variances(model, mean)
    priors = np.transpose([_fit_prior(variances[rows], degrees) for rows in groups])
    scale, inverse_degrees = (np.interp(log_levels, group_medians, values) for values in priors)
    # A prior cannot have more degrees of freedom than the features that it was fitted to.
    prior_degrees = np.minimum(1 / inverse_degrees, degrees * (len(log_levels) - 1))
    inflation = (prior_degrees * scale + degrees * variances) / (prior_degrees + degrees)
    counting_fraction = ((mean + model.added_variance) / model.compute_variance(mean)).mean(axis=1)
    inflation = np.maximum(inflation, counting_fraction)
    return replace(model, inflation=inflation[:, None]), prior_degrees + degrees
