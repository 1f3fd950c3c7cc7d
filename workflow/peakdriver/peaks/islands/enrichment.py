"""The sites' enrichment, from the table of island depths: cut-off, fit and goodness of fit."""

from typing import Any

import numpy as np
from scipy import special

from peakdriver.peaks.islands.candidate_regions import CandidateRegions
from peakdriver.peaks.islands.truncated import (
    MAX_SIZE,
    MIN_SIZE,
    DepthLikelihood,
    TruncatedFit,
    compute_depth_log_pmf,
    compute_log_tail,
    fit_truncated,
)
from peakdriver.stats.regression import compute_log_pmf

# Fewer islands cannot identify two parameters.
MIN_ISLAND_COUNT = 20
# At the automatic cutoff, the background explains at most this fraction of the islands.
MAX_NULL_FRACTION = 0.05
# Islands this many times deeper than the 99th percentile, such as the mitochondrion, are excluded.
OUTLIER_FOLD = 10


def count_null_islands(depths: np.ndarray, candidates: CandidateRegions) -> np.ndarray:
    """Return the expected background islands of at least each of `depths`, for `candidates`.

    Coverage rises to k when a fragment starts on k − 1, which is k · P(k) times per window.
    """
    probabilities = np.exp(
        compute_log_pmf(depths[:, None], candidates.coverage.mean, candidates.coverage.shape)
    )
    return candidates.window_count * depths * probabilities.mean(axis=1)


def choose_cutoff(depths: np.ndarray, counts: np.ndarray, candidates: CandidateRegions) -> int:
    """Return the minimum depth from which the background explains under 5% of the islands.

    Args:
        depths: The sorted, distinct island depths.
        counts: The number of islands with each.
        candidates: Gives the background.
    """
    cutoffs = np.arange(4000) + int(np.median(candidates.coverage.mean)) + 3
    cutoffs = cutoffs[cutoffs <= max(depths[-1] + 1, cutoffs[0])]
    tail_counts = np.append(np.cumsum(counts[::-1])[::-1], 0)[np.searchsorted(depths, cutoffs)]
    is_specific = count_null_islands(cutoffs, candidates) <= MAX_NULL_FRACTION * tail_counts
    return int(cutoffs[is_specific.argmax() if is_specific.any() else -1])


def build_truncated_likelihood(
    depths: np.ndarray, counts: np.ndarray, cutoff: int
) -> DepthLikelihood | None:
    """Return the likelihood of the `counts` at `depths` ≥ `cutoff`; None if they are too few."""
    depths, counts = depths[depths >= cutoff], counts[depths >= cutoff]
    if counts.sum() < MIN_ISLAND_COUNT or depths[-1] == cutoff:
        return None
    is_inlier = (
        depths <= OUTLIER_FOLD * depths[np.searchsorted(np.cumsum(counts), 0.99 * counts.sum())]
    )
    return DepthLikelihood(depths[is_inlier], counts[is_inlier], cutoff)


def _describe_fit(fit: TruncatedFit) -> dict[str, Any]:
    def apply_limits(
        values: np.ndarray, sizes: np.ndarray, upper_limit: np.ndarray | float
    ) -> np.ndarray:
        values = np.where(sizes < 1.001 * MIN_SIZE, 0, values)
        return np.where(sizes > 0.999 * MAX_SIZE, upper_limit, values)

    sizes = np.append(fit.size, fit.region_sizes)
    means = sizes * np.append(fit.scale, fit.region_scales)
    sizes, means = apply_limits(sizes, sizes, np.inf), apply_limits(means, sizes, means)
    return {
        "size": sizes[0],
        "size_interval": [sizes.min(), sizes.max()],
        "mean": means[0],
        "mean_interval": [means.min(), means.max()],
        "scale": fit.scale,
        "limit": fit.limit,
    }


def _test_goodness_of_fit(observed: np.ndarray, expected: np.ndarray) -> dict[str, Any]:
    """Run Pearson's test, with neighbouring depths pooled until five islands are expected."""
    pooled, tail_counts = [[0.0, 0.0]], np.cumsum(expected[::-1])[::-1]
    for count, fitted, remaining in zip(observed, expected, tail_counts, strict=True):
        if pooled[-1][1] >= 5 and remaining >= 5:
            pooled.append([0.0, 0.0])
        pooled[-1][0] += count
        pooled[-1][1] += fitted
    statistic = sum((count - fitted) ** 2 / fitted for count, fitted in pooled)
    degrees_of_freedom = len(pooled) - 3
    p = special.chdtrc(degrees_of_freedom, statistic) if degrees_of_freedom > 0 else None
    return {"chi_square": statistic, "degrees_of_freedom": max(degrees_of_freedom, 0), "p": p}


def describe_enrichment(depths: np.ndarray, counts: np.ndarray, cutoff: int) -> dict[str, Any]:
    """Fit the truncated negative binomial, with 95% profile intervals and data for figures.

    Args:
        depths: The sorted, distinct island depths.
        counts: The number of islands with each.
        cutoff: The minimum depth that is fitted.

    Returns:
        The fit's part of enrichment.json. An infinite size, at the Poisson limit, is null there.
    """
    likelihood = build_truncated_likelihood(depths, counts, cutoff)
    summary = {"cutoff": cutoff, "islands": counts[depths >= cutoff].sum()}
    if likelihood is None:
        note = (
            f"Fewer than {MIN_ISLAND_COUNT} islands, or none of differing depth, reach the cut-off."
        )
        return summary | dict.fromkeys(["size", "mean", "log_likelihood"]) | {"note": note}
    fit, islands = fit_truncated(likelihood), likelihood.counts.sum()
    span = np.arange(cutoff, likelihood.depths[-1] + 1)
    observed = np.bincount(likelihood.depths - cutoff, likelihood.counts)
    expected = islands * np.exp(
        compute_depth_log_pmf(span, fit.size, fit.scale)
        - compute_log_tail(cutoff, fit.size, fit.scale)
    )
    with_tail = np.append(expected[:-1], islands - expected[:-1].sum())

    other_cutoffs = np.unique(np.maximum(1, np.round(cutoff * np.array([0.6, 0.8, 1.25, 1.5, 2]))))
    refits = {
        int(k): build_truncated_likelihood(depths, counts, int(k))
        for k in other_cutoffs
        if k != cutoff
    }
    fits = {cutoff: fit} | {k: fit_truncated(refit) for k, refit in refits.items() if refit}

    low, high = np.clip([fit.region_sizes.min() / 2, fit.region_sizes.max() * 2], 0.01, 1000)
    sizes = np.geomspace(min(low, high / 10), max(high, low * 10), 41)
    ridge = sizes * likelihood.fit_scales(sizes)
    means = np.geomspace(ridge.min() / 1.3, ridge.max() * 1.3, 61)
    surface = likelihood.fix_sizes(sizes)(means[:, None] / sizes)
    return summary | {
        "outliers": summary["islands"] - islands,
        **_describe_fit(fit),
        "log_likelihood": fit.log_likelihood,
        "goodness_of_fit": _test_goodness_of_fit(observed, with_tail),
        "by_cutoff": [{"cutoff": k, **_describe_fit(fits[k])} for k in sorted(fits)],
        "rootogram": {"depth": span, "observed": observed, "expected": expected},
        "surface": {
            "size": sizes,
            "mean": means,
            "deviance": np.round(2 * (fit.log_likelihood - surface), 2),
        },
    }


def fit_enrichment(candidates: CandidateRegions, *, cutoff: int | str = "auto") -> dict[str, Any]:
    """Return enrichment.json's content: the fit to `candidates`' islands of depth ≥ `cutoff`."""
    depths, counts = candidates.fit_depths, candidates.fit_counts
    automatic_cutoff = choose_cutoff(depths, counts, candidates)
    fit = describe_enrichment(depths, counts, automatic_cutoff if cutoff == "auto" else int(cutoff))
    return {"automatic_cutoff": automatic_cutoff, "island_level": candidates.level} | fit
