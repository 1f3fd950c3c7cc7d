"""The negative binomial, truncated below a cut-off, fitted to the depths of islands.

`size` is the Gamma shape κ of the sites' enrichment and `scale` its θ; the mean is κθ.
The fit describes real peaks. It is not a null distribution.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

# At this size the distribution is the logarithmic series, to rounding.
MIN_SIZE = 1e-7
# At this size it is the Poisson.
MAX_SIZE = 1e7
# Half the 95% point of χ² with one degree of freedom.
LOG_LIKELIHOOD_DROP = 1.920729410347062
# The search range of log(scale × (1 + size)), which is near the log of the mean.
LOG_MEAN_RANGE = (-8.0, 18.0)
# Linear interpolation after this many bisections locates a log scale to about 1e-7.
BISECTION_COUNT = 14
# Below this, the incomplete beta function loses precision.
UNDERFLOW_LIMIT = 1e-280


def _compute_log_coefficient(depth: np.ndarray, size: np.ndarray | float) -> np.ndarray:
    return -special.betaln(size, depth + 1) - np.log(depth + size)


def compute_depth_log_pmf(
    depth: np.ndarray, size: np.ndarray | float, scale: np.ndarray | float
) -> np.ndarray:
    """Return log P(C = `depth`) for `size` and `scale`, accurately at both limits of `size`."""
    return (
        _compute_log_coefficient(depth, size) - size * np.log1p(scale) - depth * np.log1p(1 / scale)
    )


def compute_log_tail(
    cutoff: np.ndarray | float, size: np.ndarray | float, scale: np.ndarray | float
) -> np.ndarray:
    """Return log P(C ≥ `cutoff`) for `size` and `scale`. `cutoff` need not be an integer."""
    odds = scale / (1 + scale)
    tail = special.betainc(cutoff, size, odds)
    if np.all(tail > UNDERFLOW_LIMIT):
        return np.log(tail)
    # Where the tail underflows, it is nearly a geometric series.
    ratio = np.minimum(odds * (cutoff + size) / (cutoff + 1), 1 - 1e-9)
    series = compute_depth_log_pmf(np.asarray(cutoff), size, scale) - np.log1p(-ratio)
    return np.where(tail > UNDERFLOW_LIMIT, np.log(np.maximum(tail, 1e-300)), series)


def _find_root(
    compute_margin: Callable[[np.ndarray], np.ndarray], start: np.ndarray, end: np.ndarray | float
) -> np.ndarray:
    """Return the last point from `start` towards `end` at which `compute_margin` is positive."""
    for _ in range(BISECTION_COUNT):
        middle = (start + end) / 2
        is_within = compute_margin(middle) > 0
        start, end = np.where(is_within, middle, start), np.where(is_within, end, middle)
    inner, outer = compute_margin(np.array([start, end]))
    return start + (end - start) * np.clip(inner / np.maximum(inner - outer, 1e-100), 0, 1)


@dataclass(frozen=True)
class DepthLikelihood:
    """The likelihood of the `counts` of islands at each of `depths`, all at or above `cutoff`."""

    depths: np.ndarray
    counts: np.ndarray
    cutoff: int

    def fix_sizes(self, sizes: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Return the log-likelihood at `sizes`, as a function of scale."""
        islands, total = self.counts.sum(), (self.counts * self.depths).sum()
        constant = (_compute_log_coefficient(self.depths, sizes[..., None]) * self.counts).sum(
            axis=-1
        )

        def compute_log_likelihood(scale: np.ndarray) -> np.ndarray:
            truncation = sizes * np.log1p(scale) + compute_log_tail(self.cutoff, sizes, scale)
            return constant - total * np.log1p(1 / scale) - islands * truncation

        return compute_log_likelihood

    def fit_scales(self, sizes: np.ndarray) -> np.ndarray:
        """Return the scale for each of `sizes` at which the truncated mean is the observed one."""
        observed = np.average(self.depths, weights=self.counts)

        def compute_shortfall(position: np.ndarray) -> np.ndarray:
            scale = np.exp(position) / (1 + sizes)
            edge = compute_depth_log_pmf(np.asarray(self.cutoff), sizes, scale) - compute_log_tail(
                self.cutoff, sizes, scale
            )
            return observed - sizes * scale - self.cutoff * (1 + scale) * np.exp(edge)

        return np.exp(
            _find_root(
                compute_shortfall, np.full(sizes.shape, LOG_MEAN_RANGE[0]), LOG_MEAN_RANGE[1]
            )
        ) / (1 + sizes)

    def compute_profile(self, sizes: np.ndarray) -> np.ndarray:
        """Return the profile log-likelihood at `sizes`: the maximum over all scales."""
        return self.fix_sizes(sizes)(self.fit_scales(sizes))


@dataclass(frozen=True)
class TruncatedFit:
    """The maximum-likelihood `size` and `scale`, and the boundary of their 95% region."""

    size: float
    scale: float
    log_likelihood: float
    region_sizes: np.ndarray
    region_scales: np.ndarray

    @property
    def limit(self) -> str | None:
        """The limiting distribution, "logarithmic" or "poisson", if `size` is at a limit."""
        return {MIN_SIZE: "logarithmic", MAX_SIZE: "poisson"}.get(self.size)


def fit_truncated(likelihood: DepthLikelihood) -> TruncatedFit:
    """Return the maximum of `likelihood`, by a grid search that includes both limits of size."""
    size_limits = np.array([MIN_SIZE, MAX_SIZE])
    sizes = grid = np.geomspace(MIN_SIZE, MAX_SIZE, 57)
    likelihoods = grid_likelihoods = likelihood.compute_profile(grid)
    for _ in range(4):
        best = int(likelihoods.argmax())
        sizes = np.geomspace(sizes[max(best - 1, 0)], sizes[min(best + 1, len(sizes) - 1)], 33)
        likelihoods = likelihood.compute_profile(sizes)
    size, max_likelihood = sizes[likelihoods.argmax()], likelihoods.max()
    if grid_likelihoods[[0, -1]].max() > max_likelihood - 1e-4:
        size, max_likelihood = (
            size_limits[grid_likelihoods[[0, -1]].argmax()],
            grid_likelihoods[[0, -1]].max(),
        )

    bounds = np.array([size, size])
    for side, end in enumerate(size_limits):
        for _ in range(4):
            sizes = np.geomspace(bounds[side], end, 25)
            inside_count = int(
                np.append(
                    likelihood.compute_profile(sizes) >= max_likelihood - LOG_LIKELIHOOD_DROP, False
                ).argmin()
            )
            bounds[side], end = (
                sizes[max(inside_count - 1, 0)],
                sizes[min(inside_count, len(sizes) - 1)],
            )
    sizes = np.tile(np.geomspace(bounds[0], bounds[1], 80), (2, 1))
    compute_log_likelihood, spans = (
        likelihood.fix_sizes(sizes),
        np.array(LOG_MEAN_RANGE)[:, None] - np.log1p(sizes),
    )
    ridge = np.log(likelihood.fit_scales(sizes))
    edges = np.exp(
        _find_root(
            lambda log_scale: (
                compute_log_likelihood(np.exp(log_scale)) - max_likelihood + LOG_LIKELIHOOD_DROP
            ),
            ridge,
            spans,
        )
    )
    scale = likelihood.fit_scales(np.array([size]))[0]
    return TruncatedFit(
        float(size), float(scale), float(max_likelihood), sizes.ravel(), edges.ravel()
    )
