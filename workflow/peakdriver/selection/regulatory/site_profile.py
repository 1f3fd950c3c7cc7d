"""How much faster bound DNA mutates without selection: by distance, channel and tumour."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammaincinv, xlogy

from peakdriver.selection.regulatory.elements import MAX_SITE_DISTANCE
from peakdriver.selection.regulatory.flanks import N_CHANNELS
from peakdriver.stats.regression import fit_counts, standardise_columns

#: The last distance in each bin, in base pairs.
BIN_ENDS = np.array(
    [5, 10, 15, 20, 25, 30, 40, 50, 60, 75, 100, 125, 150, 200, 250, 350, MAX_SITE_DISTANCE]
)
BIN_OF_DISTANCE = np.searchsorted(BIN_ENDS, np.arange(MAX_SITE_DISTANCE + 1))
# The pseudocount that shrinks the profile towards one step.
_STEP_PRIOR = 30.0
# The pseudocount that shrinks the step towards a ratio of 1.
_FLAT_PRIOR = 0.5
# The best of many radii always has some gain in log likelihood, so a step with less than this...
_MIN_LOG_LIKELIHOOD_GAIN = 6.0
# ...is measured at a fixed radius, in bp.
_DEFAULT_RADIUS = 50


class RateProfile(NamedTuple):
    """Rate ratios by distance bin. The first `bound` bins are the step that fits them best."""

    ratios: np.ndarray
    bound: int


def fit_profile(observed: np.ndarray, expected: np.ndarray) -> RateProfile:
    """Fit a profile to the `observed` counts by distance bin, and those `expected` from flanks."""
    total, mean = (np.cumsum(counts) + _FLAT_PRIOR for counts in (observed, expected))
    gain = xlogy(total, total / mean) - total + mean
    bound = 1 + int(
        np.argmax(gain)
        if gain.max() > _MIN_LOG_LIKELIHOOD_GAIN
        else BIN_OF_DISTANCE[_DEFAULT_RADIUS]
    )
    outside = (observed[bound:].sum() + _STEP_PRIOR) / (expected[bound:].sum() + _STEP_PRIOR)
    step = np.where(np.arange(len(total)) < bound, total[bound - 1] / mean[bound - 1], outside)
    return RateProfile((observed + _STEP_PRIOR) / (expected + _STEP_PRIOR / step), bound)


def _estimate_ratio(observed: np.ndarray, expected: np.ndarray) -> dict[str, np.ndarray]:
    """With Jeffreys' 95% interval."""
    expected = np.where(expected > 0, expected, np.nan)
    low, high = (gammaincinv(observed + 0.5, tail) / expected for tail in (0.025, 0.975))
    return {"ratio": observed / expected, "ci_low": low * (observed > 0), "ci_high": high}


def describe_profile(
    profile: RateProfile, observed: np.ndarray, expected: np.ndarray
) -> pd.DataFrame:
    """Return a row for each distance bin of `profile`, with `observed` and `expected` counts."""
    bins = {"distance_from": np.append(0, BIN_ENDS[:-1] + 1), "distance_to": BIN_ENDS}
    counts = {"observed": observed, "expected": expected}
    return pd.DataFrame(
        bins | counts | _estimate_ratio(observed, expected) | {"fitted": profile.ratios}
    )


def describe_step(
    profile: RateProfile, observed: np.ndarray, expected: np.ndarray, *, folds: np.ndarray
) -> dict[str, float]:
    """Return the site effect of `profile`, and its cross-validated gain in log likelihood.

    `observed` and `expected` are sites × distance bins, and `folds` has each site's fold.
    """
    gain = 0.0
    for fold in np.unique(folds):
        is_held_out = folds == fold
        ratios = fit_profile(
            observed[~is_held_out].sum(axis=0), expected[~is_held_out].sum(axis=0)
        ).ratios
        gain += observed[is_held_out].sum(axis=0) @ np.log(ratios) - expected[is_held_out].sum(
            axis=0
        ) @ (ratios - 1)
    step = _estimate_ratio(*(counts[:, : profile.bound].sum() for counts in (observed, expected)))
    return {
        "site_effect": float(step["ratio"]),
        "ci_low": float(step["ci_low"]),
        "ci_high": float(step["ci_high"]),
        "radius": BIN_ENDS[profile.bound - 1],
        "held_out_gain": gain,
    }


def _estimate_shrunk_ratios(
    observed: np.ndarray, expected: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    fit = fit_counts(observed, expected, standardise_columns(columns))
    prior = np.divide(fit.mean, expected, out=np.ones(len(expected)), where=expected > 0)
    return prior * (fit.size + observed) / (fit.size + fit.mean)


def fit_bound_rates(
    mutations: pd.DataFrame,
    exposure: np.ndarray,
    rates: np.ndarray,
    signature_fractions: np.ndarray,
) -> np.ndarray:
    """Rescale mutation rates to those in bound DNA, by channel and by tumour.

    Args:
        mutations: The `tumour` and `channel` of the passenger mutations in bound DNA.
        exposure: That DNA's opportunities in each channel.
        rates: The rates in the flanks, tumours × channels.
        signature_fractions: Tumours × signatures. With burden, they predict a tumour's factor.

    Returns:
        Rates in the shape of `rates`.
    """
    if len(mutations) < _STEP_PRIOR:
        return rates
    # The six substitutions, then MNVs and indels.
    change = np.append(np.arange(N_CHANNELS - 2) // 16, [6, 7])
    by_channel = np.bincount(mutations["channel"], minlength=N_CHANNELS)
    rates = rates * _estimate_shrunk_ratios(
        by_channel, rates.sum(axis=0) * exposure, np.eye(8)[change]
    )
    by_tumour, expected = np.bincount(mutations["tumour"], minlength=len(rates)), rates @ exposure
    columns = np.column_stack([signature_fractions, np.log(expected)])
    return rates * _estimate_shrunk_ratios(by_tumour, expected, columns)[:, None]
