"""Each feature's log fold change, with its interval and p."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from peakdriver.stats.multiple_testing import MIN_P_VALUE, compute_q_values
from peakdriver.studies.design import Design
from peakdriver.studies.dispersion import fit_dispersions
from peakdriver.studies.model import CountModel, Fit

# It weighs strong features against weak ones until the dispersion is known, or if it cannot be.
_INITIAL_DISPERSION = 0.25**2
# Errors that a condition's replicates share are taken to be at least 1%.
_MIN_SHARED_VARIANCE = 1e-4
_INTERVAL_ITERATIONS = 4
# A count is an outlier this many standard deviations above what the other libraries predict.
_OUTLIER_Z_SCORE = 4.0
# Added to a count's variance, it leaves the count no weight in the fit.
_EXCLUDED_VARIANCE = 1e12
# In squared log₂: the components of the fold changes' prior, from no change to a very large one.
_PRIOR_VARIANCES = np.append(0, 4.0 ** np.arange(-4, 4))
_SHRINKAGE_ITERATIONS = 200


class Estimates(NamedTuple):
    """A fitted model.

    Attributes:
        model: The model with its dispersions, and with outlying counts given no weight.
        degrees: Each feature's degrees of freedom; None if the design leaves none.
        fit: The maximum of the penalised quasi-likelihood.
    """

    model: CountModel
    degrees: np.ndarray | None
    fit: Fit

    @property
    def outliers(self) -> np.ndarray:
        """Features × libraries, true for a count that was left out of the fit."""
        return self.model.added_variance >= _EXCLUDED_VARIANCE


def _exclude_outliers(model: CountModel) -> CountModel:
    """Give no weight to a feature's highest count if the other libraries cannot explain it.

    An outlier raises the fitted mean, and with it its own expected variance, so the count is
    judged against a fit without it. The feature keeps the variance that was estimated with it.
    """
    columns = (model.signal / model.exposure).argmax(axis=1)
    # A library that alone determines a coefficient has no residual, and is never an outlier.
    residual_fractions = np.maximum(1 - model.design.leverages, 1e-12)
    cells = np.arange(len(columns)), columns
    added_variance = model.added_variance.astype(float)
    added_variance[cells] = _EXCLUDED_VARIANCE
    predicted = np.maximum(replace(model, added_variance=added_variance).fit().mean, 1)
    observed = np.maximum(model.signal, 1)
    middle = np.sqrt(predicted * observed)
    # The feature's own inflation is raised by the outlier, so the median one is used.
    log_variance = model.compute_variance(middle) / middle**2 / model.inflation
    log_variance = log_variance[cells] * np.median(model.inflation) / residual_fractions[columns]
    z_scores = np.log(observed / predicted)[cells] / np.sqrt(log_variance)
    is_outlier = z_scores > _OUTLIER_Z_SCORE
    added_variance[~is_outlier] = model.added_variance[~is_outlier]
    return replace(model, added_variance=added_variance)


def estimate_changes(
    signal: np.ndarray, added_variance: np.ndarray, exposure: np.ndarray, design: Design
) -> Estimates:
    """Fit dispersions and log fold changes.

    Args:
        signal: Features × libraries of fragments above the background.
        added_variance: Their variance beyond a Poisson count's; zero for plain counts.
        exposure: Features × libraries of size factors times offsets.
        design: The libraries' design.

    Returns:
        The fitted model.
    """
    ones = np.ones((len(signal), 1))
    model = CountModel(signal, added_variance, exposure, design, _INITIAL_DISPERSION * ones, ones)
    degrees = None
    if model.residual_degrees and len(signal):
        model, degrees = fit_dispersions(model)
        model = _exclude_outliers(model)
    return Estimates(model, degrees, model.fit())


def _find_limit(estimates: Estimates, shared_variance: np.ndarray, root: np.ndarray) -> np.ndarray:
    """Find the change that the best fit lies `root` standard errors above."""
    model, _, best = estimates
    distance = root * np.sqrt(best.variance + shared_variance)
    for _ in range(_INTERVAL_ITERATIONS):
        actual = model.compute_signed_root(best, best.change - distance, shared_variance)
        # The root is nearly proportional to the distance; damping keeps it safe where it is not.
        distance *= np.clip(np.abs(root) / np.maximum(np.abs(actual), 1e-6), 0.3, 3) ** 0.8
    return best.change - distance


def tabulate_changes(
    estimates: Estimates,
    *,
    zero: float = 0.0,
    shared_variance: np.ndarray | float = 0.0,
    min_log2_fold: float = 0.0,
    with_intervals: bool = True,
) -> pd.DataFrame:
    """Test each feature's change against `zero`.

    Args:
        estimates: From `estimate_changes`.
        zero: The natural log fold change that means no change.
        shared_variance: The variance of errors that replicates cannot reveal, such as those of
            the normalisation and the copy number, in squared natural logs.
        min_log2_fold: The null hypothesis is a change of at most this, either way, as in TREAT
            (McCarthy and Smyth 2009).
        with_intervals: Whether to compute the 95% profile intervals, which take most of the time.

    Returns:
        `log2_fold`, `ci_low`, `ci_high`, `p` and `q`. All but the first are NaN if untestable.
    """
    model, degrees, best = estimates
    shared = np.full(len(best.change), _MIN_SHARED_VARIANCE) + shared_variance
    low = high = p = np.full(len(shared), np.nan)
    if degrees is not None:
        threshold, directions = min_log2_fold * np.log(2), np.where(best.change < zero, -1, 1)
        roots = [
            model.compute_signed_root(best, np.full(len(shared), limit), shared)
            for limit in sorted({zero - threshold, zero + threshold})
        ]
        tails = special.stdtr(degrees, -directions * np.array(roots))
        p = np.clip(2 * tails.mean(axis=0), MIN_P_VALUE, 1)
        if with_intervals:
            critical = special.stdtrit(degrees, 0.975)
            low, high = (_find_limit(estimates, shared, sign * critical) for sign in (1, -1))
    logs = {"log2_fold": best.change, "ci_low": low, "ci_high": high}
    table = pd.DataFrame({name: (values - zero) / np.log(2) for name, values in logs.items()})
    return table.assign(p=p, q=compute_q_values(p))


def shrink_log2_folds(table: pd.DataFrame) -> np.ndarray:
    """Shrink fold changes under an empirical Bayes mixture of normals, as ashr (Stephens 2017).

    Args:
        table: From `tabulate_changes`, with intervals.

    Returns:
        Each feature's posterior mean of `log2_fold`; NaN without intervals.
    """
    estimates = table["log2_fold"].to_numpy()
    # A profile interval is asymmetric, and the side towards zero decides the shrinkage.
    limits = np.where(estimates > 0, table["ci_low"], table["ci_high"])
    variances = ((estimates - limits) / special.ndtri(0.975))[:, None] ** 2
    if not len(table) or np.isnan(variances).all():
        return np.full(len(table), np.nan)
    total_variances = variances + _PRIOR_VARIANCES
    log_likelihoods = -(estimates[:, None] ** 2 / total_variances + np.log(total_variances)) / 2
    likelihoods = special.softmax(log_likelihoods, axis=1)
    weights = np.full(len(_PRIOR_VARIANCES), 1 / len(_PRIOR_VARIANCES))
    for _ in range(_SHRINKAGE_ITERATIONS):
        # One pseudo-count, spread over the components, keeps a lone large change possible.
        totals = weights * ((1 / (likelihoods @ weights)) @ likelihoods) + 1 / len(weights)
        weights = totals / totals.sum()
    shrinkage = (likelihoods * _PRIOR_VARIANCES / total_variances) @ weights
    return estimates * shrinkage / (likelihoods @ weights)
