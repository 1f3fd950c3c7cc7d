"""Detection power, and the site count at other sequencing depths, from the enrichment fit."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from peakdriver.peaks.islands.enrichment import MIN_ISLAND_COUNT, build_truncated_likelihood
from peakdriver.peaks.islands.truncated import (
    MAX_SIZE,
    MIN_SIZE,
    compute_depth_log_pmf,
    compute_log_tail,
    fit_truncated,
)

# The rows of forecast.tsv, as multiples of the present depth.
DEPTH_MULTIPLES = np.array([0.25, 0.5, 1, 1.5, 2, 3, 4])
# If site strengths extend down to the threshold, the weakest log p is within this factor of it.
NEAR_THRESHOLD_RATIO = 1.3
# Sites with this many times the required reads are nearly all detected, so only they are fitted.
FULL_POWER_RATIO = 1.4


def compute_detection_power(
    enrichment: np.ndarray, size: float, scale: float, cutoff: int
) -> pd.DataFrame:
    """Compute the probability that a site's island has a depth C of at least `cutoff`.

    Args:
        enrichment: Expected depths λ₀.
        size: The Gamma shape of the sites' enrichment λ.
        scale: Its Gamma scale.
        cutoff: The depth k.

    Returns:
        For each λ₀: P(C ≥ k | λ₀), P(λ ≥ λ₀), and P(C ≥ k | λ ≥ λ₀).
    """
    depths = np.arange(cutoff)[:, None]
    tail = special.gammaincc(size, enrichment / scale)
    missed = np.exp(compute_depth_log_pmf(depths, size, scale)) * special.gammaincc(
        size + depths, enrichment * (1 + 1 / scale)
    )
    power = special.gammainc(cutoff, enrichment)
    # Where no site is that strong, the ratio is 0 / 0, and its limit is the power at λ₀.
    tail_power = np.where(tail > 1e-250, 1 - missed.sum(axis=0) / np.maximum(tail, 1e-250), power)
    columns = {
        "power": power,
        "share_at_least": tail,
        "power_at_least": np.clip(tail_power, power, 1),
    }
    return pd.DataFrame({"enrichment": enrichment, **columns})


def tabulate_power(fit: dict[str, Any]) -> pd.DataFrame:
    """Return power.tsv for a `fit` from `describe_enrichment`; no rows if there was no fit."""
    if fit["log_likelihood"] is None:
        return compute_detection_power(np.zeros(0), 1, 1, 1)
    size = {"logarithmic": MIN_SIZE, "poisson": MAX_SIZE}.get(fit["limit"], fit["size"])
    return compute_detection_power(
        np.arange(1, 61) * fit["cutoff"] / 20, size, fit["scale"], fit["cutoff"]
    )


def _compute_required_excess(coverage: np.ndarray, log_ratio: float) -> np.ndarray:
    """Return the fragments above a Poisson `coverage` that give the log-likelihood `log_ratio`."""
    excess = log_ratio + np.sqrt(2 * log_ratio * coverage)
    for _ in range(20):
        slope = np.log1p(excess / coverage)
        excess -= ((coverage + excess) * slope - excess - log_ratio) / slope
    return excess


def forecast_sites(
    reads: np.ndarray, log_p: np.ndarray, background: np.ndarray, *, log_threshold: float
) -> pd.DataFrame:
    """Forecast the number of sites at multiples of the present depth.

    A site requires as many reads as the weakest calls have, or fewer if those far exceed the
    threshold, and more as the background rises. Below the present depth, reads are downsampled.
    Above it, each doubling gains as much as the last. The range runs from the truncated negative
    binomial's forecast, which underestimates weak sites, to twice that gain.

    Args:
        reads: The fragments of each called site.
        log_p: The natural log of each one's p-value.
        background: Each one's background fragments per fragment length.
        log_threshold: The largest log p that is significant.

    Returns:
        The table of forecast.tsv; no rows if there are too few sites.
    """
    table = pd.DataFrame({"depth_multiple": DEPTH_MULTIPLES, "sites": 0, "low": 0, "high": 0})
    if len(reads) < MIN_ISLAND_COUNT:
        return table.iloc[:0]
    weakest_rows = np.argsort(log_p, kind="stable")[-max(5, len(reads) // 30) :]
    coverage, log_ratio = np.median(background), -np.median(log_p[weakest_rows])
    excess = _compute_required_excess(
        coverage * DEPTH_MULTIPLES, min(log_ratio, -NEAR_THRESHOLD_RATIO * log_threshold)
    )
    required_reads = (
        np.median(reads[weakest_rows])
        * excess
        / _compute_required_excess(np.array([coverage]), log_ratio)
    )
    depths, counts = np.unique(np.round(reads).astype(int), return_counts=True)
    likelihood = build_truncated_likelihood(
        depths, counts, int(np.ceil(FULL_POWER_RATIO * required_reads[DEPTH_MULTIPLES == 1][0]))
    )
    if likelihood is None:
        return table.iloc[:0]
    fit = fit_truncated(likelihood)
    sizes, scales = np.append(fit.size, fit.region_sizes), np.append(fit.scale, fit.region_scales)
    log_detected = compute_log_tail(
        required_reads, sizes[:, None], scales[:, None] * DEPTH_MULTIPLES
    )
    # Sites neither fall with depth nor grow faster than the reads, whatever the fit.
    gain = np.minimum(
        log_detected - log_detected[:, DEPTH_MULTIPLES == 1], np.log(np.maximum(DEPTH_MULTIPLES, 1))
    )
    fitted = len(reads) * np.exp(np.where(DEPTH_MULTIPLES > 1, np.maximum(gain, 0), gain))

    # The probability that a binomial sample of a site's reads still has the required count.
    surplus = np.maximum(reads[:, None] - required_reads + 0.5, 1e-9)
    thinned = special.betainc(required_reads + 0.5, surplus, np.minimum(DEPTH_MULTIPLES, 1)).sum(
        axis=0
    )
    trend = len(reads) + (len(reads) - thinned[DEPTH_MULTIPLES == 0.5]) * np.log2(DEPTH_MULTIPLES)
    sites = np.where(DEPTH_MULTIPLES < 1, thinned, trend)
    bounds = np.vstack(
        [fitted, sites, np.where(DEPTH_MULTIPLES > 1, 2 * trend - len(reads), sites)]
    )
    noise = 2 * np.sqrt(np.abs(sites - len(reads)))
    columns = {
        "sites": sites,
        "low": np.maximum(bounds.min(axis=0) - noise, 0),
        "high": bounds.max(axis=0) + noise,
    }
    return table.assign(**{name: np.round(values).astype(int) for name, values in columns.items()})
