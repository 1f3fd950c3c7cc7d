"""A negative binomial regression with a known background, fitted to all features at once.

A replicate's signal z is its fragments less the background's, with mean m and variance
s (m + b + φ m²). Here b is the variance that the background and the neighbours add, φ the
dispersion, and s the feature's own departure from it. The fit is by quasi-likelihood (Wedderburn
1974). DESeq2 and PyDESeq2 are not used because their background can only be a factor, which turns a
difference in IP efficiency into changes at weak sites.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from peakdriver.studies.design import Design

# Normal priors, as standard deviations of natural logs, keep the fit finite where a condition has
# no signal. That of the change makes 100-fold unremarkable; that of other terms is wider still.
_CHANGE_PRIOR_SD = 2.5
_NUISANCE_PRIOR_SD = 5.0
_MAX_ITERATIONS = 30
# In natural logs, far below any standard error.
_TOLERANCE = 1e-3
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(5)


class Fit(NamedTuple):
    """Features × terms of `coefficients`, the change's `variance`, and each replicate's `mean`."""

    coefficients: np.ndarray
    variance: np.ndarray
    mean: np.ndarray

    @property
    def change(self) -> np.ndarray:
        """The natural log of treated over reference."""
        return self.coefficients[:, -1]


def _solve_step(
    design: Design, weights: np.ndarray, precision: np.ndarray, score: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Solve for each feature's Newton step, and the variance of its tested coefficient.

    The blocks' part of the information matrix is diagonal, so only its Schur complement, of the
    covariates' size, is inverted.
    """
    covariates, indicators = design.covariates, design.block_indicators
    term_count, block_count = covariates.shape[1], indicators.shape[1]
    diagonal = weights @ indicators + precision[:, :block_count]
    cross = np.stack([(weights * term) @ indicators for term in covariates.T], axis=1)
    products = np.einsum("ji,jk->jik", covariates, covariates).reshape(-1, term_count**2)
    information = (weights @ products).reshape(-1, term_count, term_count)
    information[:, range(term_count), range(term_count)] += precision[:, block_count:]
    scaled_cross = cross / diagonal[:, None]
    covariance = np.linalg.inv(information - np.einsum("nib,njb->nij", scaled_cross, cross))
    block_score = score[:, :block_count]
    reduced_score = score[:, block_count:] - np.einsum("nib,nb->ni", scaled_cross, block_score)
    term_step = np.einsum("nij,nj->ni", covariance, reduced_score)
    block_step = block_score / diagonal - np.einsum("nib,ni->nb", scaled_cross, term_step)
    return np.hstack([block_step, term_step]), covariance[:, -1, -1]


@dataclass(frozen=True)
class CountModel:
    """Features × replicates of `signal`, `added_variance` and `exposure`, a factor of the mean.

    `dispersion` and `inflation` are φ and s, as columns with a row for each feature.
    """

    signal: np.ndarray
    added_variance: np.ndarray
    exposure: np.ndarray
    design: Design
    dispersion: np.ndarray
    inflation: np.ndarray

    @property
    def residual_degrees(self) -> int:
        return self.design.residual_degrees

    @property
    def level(self) -> np.ndarray:
        """Each feature's signal per unit of exposure, blind to condition, and never zero."""
        return np.maximum(self.signal.sum(axis=1), 0.5) / self.exposure.sum(axis=1)

    def __getitem__(self, rows: np.ndarray) -> "CountModel":
        parts = {name: values[rows] for name, values in vars(self).items() if name != "design"}
        return replace(self, **parts)

    def compute_variance(self, mean: np.ndarray) -> np.ndarray:
        """Return the variance of the signal at `mean`, both as features × libraries."""
        return self.inflation * (mean + self.added_variance + self.dispersion * mean**2)

    def _build_prior(self) -> tuple[np.ndarray, np.ndarray]:
        """Features × terms of means and precisions."""
        centre = np.zeros((len(self.signal), self.design.matrix.shape[1]))
        centre[:, : -self.design.covariates.shape[1]] = np.log(self.level)[:, None]
        precision = np.full(centre.shape, _NUISANCE_PRIOR_SD**-2)
        precision[:, -1] = _CHANGE_PRIOR_SD**-2
        return centre, precision

    def fit(
        self, *, start: Fit | None = None, constraint: tuple[np.ndarray, np.ndarray] | None = None
    ) -> Fit:
        """Maximise the penalised quasi-likelihood by Fisher scoring.

        Args:
            start: A fit to start from.
            constraint: Each feature's mean and variance of a normal prior on its change.

        Returns:
            The coefficients in natural logs, with the fitted means.
        """
        centre, precision = self._build_prior()
        coefficients = centre.copy() if start is None else start.coefficients.copy()
        if constraint is not None:
            precision[:, -1] += 1 / constraint[1]
            centre[:, -1] = constraint[0] / constraint[1] / precision[:, -1]
        variance, rows = np.zeros(len(centre)), np.arange(len(centre))
        for iteration in range(_MAX_ITERATIONS):
            active = self[rows]
            mean = active.exposure * np.exp(self.design.predict(coefficients[rows]))
            weight = mean / active.compute_variance(mean)
            score = (weight * (active.signal - mean)) @ self.design.matrix
            score -= precision[rows] * (coefficients[rows] - centre[rows])
            step, variance[rows] = _solve_step(self.design, weight * mean, precision[rows], score)
            size = np.abs(step).max(axis=1)
            # Where the signal is below zero, full steps can oscillate, so later ones are damped.
            coefficients[rows] += step / np.maximum(size, 1)[:, None] / max(1, iteration / 5)
            rows = rows[size > _TOLERANCE]
            if not len(rows):
                break
        mean = self.exposure * np.exp(self.design.predict(coefficients))
        return Fit(coefficients, variance, mean)

    def compute_signed_root(
        self, optimum: Fit, change: np.ndarray, shared_variance: np.ndarray
    ) -> np.ndarray:
        """Compute the signed root of the likelihood ratio statistic.

        Args:
            optimum: The unconstrained fit.
            change: Each feature's natural log fold change under the null.
            shared_variance: The variance of errors that a condition's replicates share.

        Returns:
            For each feature, how many standard errors `optimum` lies above `change`.
        """
        constrained = self.fit(start=optimum, constraint=(change, shared_variance))
        # The quasi-likelihood is an integral over the mean, taken here along its log.
        span, gain = np.log(optimum.mean / constrained.mean), np.zeros(optimum.mean.shape)
        for node, weight in zip(_NODES, _WEIGHTS, strict=True):
            mean = constrained.mean * np.exp(span * (node + 1) / 2)
            gain += weight * span * mean * (self.signal - mean) / self.compute_variance(mean)
        centre, precision = self._build_prior()
        penalty = precision * (
            (constrained.coefficients - centre) ** 2 - (optimum.coefficients - centre) ** 2
        )
        deviance = gain.sum(axis=1) + penalty.sum(axis=1)
        deviance += (constrained.change - change) ** 2 / shared_variance
        return np.sign(optimum.change - change) * np.sqrt(np.maximum(deviance, 0))
