"""The irreproducible discovery rate (Li, Brown, Huang and Bickel 2011), for two or more replicates.

Scores are ranks of latent Normals. Irreproducible sites are independent standard Normals;
reproducible ones have a higher mean and one correlation between every two replicates.
"""

from dataclasses import astuple, dataclass

import numpy as np
from scipy import special

# More peaks do not improve the fit of four parameters.
MAX_FITTED_PEAKS = 20_000
# The added null peaks pass this pooled p-value, as relaxed calls do.
RELAXED_P_VALUE = 0.25
# Fewer null peaks cannot define the irreproducible component.
MIN_NOISE_COUNT = 200
# A replicate with no more than its background has the lowest score, whatever its p.
_LOG_HALF = np.log(0.5)


@dataclass(frozen=True)
class Copula:
    """The `fraction` of reproducible peaks, and the distribution of their latent scores."""

    fraction: float = 0.5
    mean: float = 2.5
    standard_deviation: float = 1.0
    correlation: float = 0.8

    def compute_latent_scores(self, quantiles: np.ndarray) -> np.ndarray:
        """Return the latent scores at `quantiles` of the mixture."""
        grid = np.linspace(-6, self.mean + 6 * self.standard_deviation, 1000)
        reproducible = special.ndtr((grid - self.mean) / self.standard_deviation)
        return np.interp(
            quantiles, (1 - self.fraction) * special.ndtr(grid) + self.fraction * reproducible, grid
        )

    def compute_posterior(self, latent: np.ndarray) -> np.ndarray:
        """Return each peak's probability of being reproducible, from its row of `latent`."""
        count, standard = latent.shape[1], (latent - self.mean) / self.standard_deviation
        shared, residual = 1 + (count - 1) * self.correlation, 1 - self.correlation
        distance = count * (standard.mean(axis=1) ** 2 / shared + standard.var(axis=1) / residual)
        determinant = (
            2 * count * np.log(self.standard_deviation)
            + np.log(shared)
            + (count - 1) * np.log(residual)
        )
        log_ratio = ((latent**2).sum(axis=1) - distance - determinant) / 2
        return special.expit(log_ratio + special.logit(self.fraction))


def _run_em_step(copula: Copula, quantiles: np.ndarray) -> Copula:
    """Run one step of expectation-maximisation."""
    latent = copula.compute_latent_scores(quantiles)
    weight, count = copula.compute_posterior(latent) + 1e-12, latent.shape[1]
    mean = np.average(latent.mean(axis=1), weights=weight)
    variance = np.average(((latent - mean) ** 2).mean(axis=1), weights=weight) + 1e-9
    within = np.average(latent.var(axis=1), weights=weight) * count / (count - 1)
    # The bounds keep "reproducible" meaning both higher and correlated.
    values = [weight.mean(), mean, np.sqrt(variance), 1 - within / variance]
    return Copula(*np.clip(values, [0.001, 1.0, 0.3, 0.3], [0.999, 10, 2.0, 0.99]))


def fit_idr(scores: np.ndarray) -> np.ndarray:
    """Return each peak's global IDR, from the peaks × replicates `scores`; higher is stronger."""
    if not len(scores):
        return np.zeros(0)
    ranks = [
        np.searchsorted(ordered, column, "left") + np.searchsorted(ordered, column, "right") + 1
        for column, ordered in zip(scores.T, np.sort(scores.T), strict=True)
    ]
    quantiles = np.transpose(ranks) / (2 * (len(scores) + 1))
    copula, sample = Copula(), quantiles[:: 1 + len(scores) // MAX_FITTED_PEAKS]
    for _ in range(100):
        previous, copula = copula, _run_em_step(copula, sample)
        if np.allclose(astuple(previous), astuple(copula), atol=1e-3):
            break
    local = 1 - copula.compute_posterior(copula.compute_latent_scores(quantiles))
    ordered = np.sort(local)
    return (np.cumsum(ordered) / np.arange(1, len(local) + 1))[
        np.searchsorted(ordered, local, "right") - 1
    ]


def compute_idr(log_p: np.ndarray) -> np.ndarray:
    """Return each peak's IDR, from the peaks × replicates of natural-log p-values `log_p`.

    The model learns what is irreproducible from the noise in its list, which is why ENCODE feeds it
    relaxed calls. In a list of real peaks it would take the weakest third for noise. p's
    distribution in the background is known, so as much noise as there are peaks is added.
    """
    scores = -special.ndtri_exp(np.minimum(log_p, _LOG_HALF))
    count, replicates = max(len(scores), MIN_NOISE_COUNT), scores.shape[1]
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((count, replicates))
    # Like a peak caller's false calls, the added ones have high pooled scores.
    pooled = -special.ndtri(RELAXED_P_VALUE * (1 - rng.random((count, 1))))
    noise += pooled / np.sqrt(replicates) - noise.mean(axis=1, keepdims=True)
    return fit_idr(np.vstack([scores, np.maximum(noise, 0)]))[: len(scores)]
