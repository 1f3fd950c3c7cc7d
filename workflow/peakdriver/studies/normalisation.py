"""Decide what "no change" is, for changes that were measured against a baseline.

A sound spike-in settles it, up to the scatter of replicates. The background does not: a lower IP
efficiency in one whole condition looks like a global loss. So the modes of the distribution of
changes are compared as hypotheses of which features are unchanged, under a prior that lets IP
efficiency follow the condition.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from peakdriver.peaks.assays.model import ATAC, CHIP
from peakdriver.peaks.smoothing import smooth_gaussian
from peakdriver.studies.changes import Estimates
from peakdriver.studies.size_factors import USER_BASELINE, Scales

# The prior probability that IP efficiency follows the condition, and the standard deviation of
# the natural log of its ratio if so.
_CONFOUNDED_PROBABILITY = 0.2
_CONFOUNDED_SD = 0.8
# The prior density, per natural log of the shift, that no feature is unchanged. It outweighs IP
# efficiency beyond about tenfold, as in a knock-out.
_ALL_CHANGED_DENSITY = 0.002
# The same for an experiment with a spike-in: even odds of a global shift, whose prior SD is 1.
_SPIKE_IN_CHANGED_DENSITY = 0.3
# A global change is one-sided. So a minority is the unchanged one only if the features on the far
# side of the majority are fewer than this fraction of those on its own side.
_MAX_OPPOSITE_FRACTION = 1 / 3
# A shift against the baseline is reported if its 95% interval excludes zero.
_SHIFT_P = 0.05
# A mode is a candidate only if it has this many features, and this fraction of all.
_MIN_FEATURE_COUNT = 10
_MIN_MODE_FRACTION = 0.05
# In natural logs: the grid of changes, and how far apart modes must be to count as two.
_GRID_STEP = 0.02
_RESOLUTION = 0.08
_MAX_FITTED_FEATURES = 5000
_EM_ITERATIONS = 100
# The weakest features' changes are skewed, and mostly the prior's.
_WEAK_QUANTILE = 0.2
# The standard error of a normal sample's median over that of its mean.
_MEDIAN_INEFFICIENCY = 1.25


class Mode(NamedTuple):
    """A `fraction` of the features that share a natural log `change`, with its standard `error`."""

    change: float
    error: float
    fraction: float


@dataclass(frozen=True)
class Normalisation:
    """The choice of what is unchanged.

    Attributes:
        method: "sites", "unchanged_sites" (a minority of them), or the baseline.
        zero: The natural log change against the baseline that is taken as none.
        error: The standard error of `zero`.
        median: The median feature's change against the baseline.
        is_global: Whether the median feature is taken to have changed.
        is_ambiguous: Whether its change is significant, but is put down to IP efficiency.
    """

    method: str
    zero: float
    error: float
    median: Mode
    is_global: bool
    is_ambiguous: bool


def find_modes(changes: np.ndarray, errors: np.ndarray) -> list[Mode]:
    """Find the modes of the true changes, from estimates with these standard errors."""
    grid = np.arange(changes.min() - 0.5, changes.max() + 0.5, _GRID_STEP)
    likelihoods = np.exp(-0.5 * ((changes[:, None] - grid) / np.hypot(errors, 0.05)[:, None]) ** 2)
    # Kiefer and Wolfowitz's mixing distribution, by EM.
    masses = np.full(len(grid), 1 / len(grid))
    for _ in range(_EM_ITERATIONS):
        masses *= (1 / (likelihoods @ masses)) @ likelihoods / len(changes)
    heights = smooth_gaussian(masses, _RESOLUTION / _GRID_STEP)
    modes, is_visited = [], np.zeros(len(grid), bool)
    for top in np.argsort(-heights, kind="stable"):
        # A mode's core reaches down to half its height; a shoulder's would reach a higher mode.
        low = np.flatnonzero(heights < heights[top] / 2)
        core = slice(low[low < top].max(initial=-1) + 1, low[low > top].min(initial=len(grid)))
        is_mode, fraction = not is_visited[core].any(), masses[core].sum()
        is_visited[top] = True
        if is_mode and fraction >= max(_MIN_MODE_FRACTION, _MIN_FEATURE_COUNT / len(changes)):
            change = np.average(grid[core], weights=masses[core])
            sd = np.hypot(np.median(errors), (core.stop - core.start) * _GRID_STEP / 2)
            modes.append(Mode(change, sd / np.sqrt(fraction * len(changes)), fraction))
    return modes


def _weigh_as_unchanged(mode: Mode, scales: Scales, *, may_be_confounded: bool) -> float:
    """Compute the density of the mode's shift, times a prior that favours a large mode."""
    sd, degrees = np.hypot(scales.error, mode.error), scales.degrees
    density = (1 + (mode.change / sd) ** 2 / degrees) ** (-(degrees + 1) / 2)
    density /= sd * np.sqrt(degrees) * special.beta(0.5, degrees / 2)
    density *= 1 - _CONFOUNDED_PROBABILITY
    if may_be_confounded:
        wide_sd = np.hypot(sd, _CONFOUNDED_SD)
        wide_density = np.exp(-0.5 * (mode.change / wide_sd) ** 2) / wide_sd / np.sqrt(2 * np.pi)
        density += _CONFOUNDED_PROBABILITY * wide_density
    return mode.fraction**2 * density


def _is_one_sided(changes: np.ndarray, minority: Mode, majority: Mode) -> bool:
    positions = (changes - majority.change) / (minority.change - majority.change)
    return bool((positions < -0.5).sum() < _MAX_OPPOSITE_FRACTION * (positions > 0.5).sum())


def _average_over_global_shift(
    majority: Mode, by_spike_in: Normalisation, scales: Scales
) -> Normalisation:
    """Return the posterior zero, over the hypotheses that `majority` is unchanged and is not.

    The scatter of replicates shifts all features alike. With the spike-in alone, a large scatter
    would therefore hide real changes, and now and then make every feature significant.
    """
    unchanged_weight = _weigh_as_unchanged(majority, scales, may_be_confounded=False)
    changed_weight = _SPIKE_IN_CHANGED_DENSITY * majority.fraction**2
    probability = unchanged_weight / (unchanged_weight + changed_weight)
    zero = probability * majority.change
    variance = probability * majority.error**2 + (1 - probability) * scales.error**2
    error = np.sqrt(variance + probability * (1 - probability) * majority.change**2)
    p = 2 * special.ndtr(-abs(by_spike_in.median.change - zero) / error)
    is_global = by_spike_in.is_global and p < _SHIFT_P
    return replace(by_spike_in, zero=zero, error=error, is_global=is_global)


def choose_normalisation(
    estimates: Estimates, scales: Scales, *, method: str = "auto", assay: str = CHIP
) -> Normalisation:
    """Choose the zero of changes that were estimated under `scales`.

    Args:
        estimates: The fitted changes.
        scales: The size factors behind them.
        method: The `normalise` setting.
        assay: In ATAC a shift against the background is library quality, whatever its size.
    """
    changes, errors = estimates.fit.change, np.sqrt(estimates.fit.variance)
    if not len(changes):
        return Normalisation(scales.baseline, 0.0, scales.error, Mode(np.nan, 0, 1), False, False)
    shift = float(np.median(changes))
    sd = max(np.median(errors), np.median(np.abs(changes - shift)) / special.ndtri(0.75))
    median = Mode(shift, _MEDIAN_INEFFICIENCY * sd / np.sqrt(len(changes)), 1.0)
    is_shifted = scales.compute_p(shift) < _SHIFT_P and len(changes) >= _MIN_FEATURE_COUNT
    by_baseline = Normalisation(scales.baseline, 0.0, scales.error, median, is_shifted, False)
    is_calibrated = scales.baseline != "background"
    if method == scales.baseline or (method == "auto" and scales.baseline == USER_BASELINE):
        return by_baseline

    level = estimates.model.level
    rows = np.flatnonzero(level >= np.quantile(level, _WEAK_QUANTILE, method="lower"))
    rows = rows[:: 1 + len(rows) // _MAX_FITTED_FEATURES]
    modes = find_modes(changes[rows], errors[rows])
    majority = max(modes, key=lambda mode: mode.fraction, default=median)
    if method == "auto" and is_calibrated:
        return _average_over_global_shift(majority, by_baseline, scales)
    is_global = is_shifted and is_calibrated
    is_ambiguous = is_shifted and not is_calibrated and assay != ATAC
    by_sites = Normalisation(
        "sites", majority.change, majority.error, median, is_global, is_ambiguous
    )
    if method == "sites" or assay == ATAC:
        return by_sites

    hypotheses = [
        (_weigh_as_unchanged(majority, scales, may_be_confounded=True), by_sites),
        (_ALL_CHANGED_DENSITY * majority.fraction**2, by_baseline),
    ]
    for mode in modes:
        if mode is not majority and _is_one_sided(changes[rows], mode, majority):
            # A small mode is little surer than the baseline, so each counts by its precision.
            weight = scales.error**2 / (scales.error**2 + mode.error**2)
            zero, error = weight * mode.change, np.sqrt(weight) * mode.error
            by_minority = Normalisation("unchanged_sites", zero, error, median, True, False)
            hypotheses.append(
                (_weigh_as_unchanged(mode, scales, may_be_confounded=False), by_minority)
            )
    return max(hypotheses, key=lambda hypothesis: hypothesis[0])[1]
