"""The negative control: the tested term must explain nothing in the background.

Background windows are matched to the features in position, GC content and depth, and get the
same corrections. If they still differ between conditions by more than between replicates, that
excess variance is technical, and the features' tests must allow for it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from peakdriver.studies.counting import Counts
from peakdriver.studies.design import Design
from peakdriver.studies.gc_bias import UNKNOWN_GC

# Windows hold tiles from one band of this many percent of GC.
_GC_BAND = 4
_MAX_WINDOW_COUNT = 2000
# Fewer windows give no usable standard error.
_MIN_WINDOW_COUNT = 10
# The control fails if the inflation's lower confidence limit, at this level, exceeds the maximum.
# At that inflation, 7% of unchanged features have p < 0.05.
_CONFIDENCE = 0.99
_MAX_INFLATION = 1.2
# After a failure, the added variance also covers this quantile of the windows' effects, since a
# fault such as copy number may be large in a few windows and absent from the rest.
_COVERED_QUANTILE = 0.99
# In squared natural logs. It keeps the deepest windows from deciding alone.
_WEIGHT_FLOOR_VARIANCE = 0.02
_MAX_INTERVAL_COUNT = 40_000


@dataclass(frozen=True)
class NegativeControl:
    """The result of the control.

    Attributes:
        passed: None if it could not be run.
        inflation: The variance of an unchanged feature's log fold change over the variance that
            its test assumes, as the windows predict it. It is 1 under the null.
        inflation_error: The standard error of `inflation`.
        window_count: The number of windows.
        added_variance: What must be added to each log fold change's variance; 0 unless failed.
    """

    passed: bool | None
    inflation: float | None
    inflation_error: float | None
    window_count: int
    added_variance: float = 0.0


class _Effects(NamedTuple):
    """The tested term's effects on background intervals, in natural logs to first order.

    `variances` come from the replicates' residuals, and `counting_variances` from Poisson noise.
    """

    estimates: np.ndarray
    variances: np.ndarray
    counting_variances: np.ndarray

    def estimate_excess_variance(self) -> tuple[float, float]:
        """Estimate the true effects' mean square by moments, with its standard error."""
        excess = self.estimates**2 - self.variances
        weights = (self.counting_variances + _WEIGHT_FLOOR_VARIANCE) ** -2
        mean = np.average(excess, weights=weights)
        return mean, np.linalg.norm(weights * (excess - mean)) / weights.sum()


def _match_windows(counts: Counts) -> tuple[np.ndarray, np.ndarray]:
    """Give features disjoint windows of the nearest tiles with their GC, up to their depth.

    Returns:
        An order of the tiles, and the 2 × windows first and end indexes in that order.
    """
    tiles, features = counts.tiles, counts.features
    rows = slice(None, None, 1 + len(features) // _MAX_WINDOW_COUNT)
    feature_gc = counts.feature_gc.average(np.arange(UNKNOWN_GC + 1.0))[rows].round()
    depths = (features.signal + features.rates * (features.ends - features.starts))[rows]
    tile_bands = tiles.gc_percentages.astype(np.int64) // _GC_BAND
    order = np.argsort(tile_bands, kind="stable")
    cumulative = np.append(0, np.cumsum(tiles.pooled_counts[order]))
    # A key sorts by band, and then by the tile's index.
    key_base = len(order) + 1
    keys = (tile_bands * key_base + np.arange(len(order)))[order]
    band_keys = feature_gc.astype(np.int64) // _GC_BAND * key_base
    feature_keys = band_keys + np.searchsorted(tiles.starts, features.starts[rows])
    ranks = np.argsort(feature_keys, kind="stable")
    band_starts, middles, band_ends = cumulative[
        np.searchsorted(keys, [band_keys, feature_keys, band_keys + key_base])[:, ranks]
    ]
    limits = np.concatenate([[0], (middles[1:] + middles[:-1]) / 2, cumulative[-1:]])
    starts = np.max([middles - depths[ranks] / 2, limits[:-1], band_starts], axis=0)
    ends = np.min([middles + depths[ranks] / 2, limits[1:], band_ends], axis=0)
    ranges = np.searchsorted(cumulative, [starts, ends])
    return order, ranges[:, ranges[1] > ranges[0]]


def _group_adjacent_tiles(counts: Counts) -> np.ndarray:
    """Return 2 × intervals of tile indexes, each interval as wide as the median feature."""
    tiles, features = counts.tiles, counts.features
    tile_count = max(1, round(np.median(features.ends - features.starts) / tiles.width))
    first_indexes = np.unique(tiles.starts // (tile_count * tiles.width), return_index=True)[1]
    ranges = np.array([first_indexes, np.append(first_indexes[1:], len(tiles.starts))])
    return ranges[:, :: 1 + len(first_indexes) // _MAX_INTERVAL_COUNT]


def _estimate_effects(
    counts: Counts, order: np.ndarray | slice, ranges: np.ndarray, design: Design
) -> _Effects:
    """Regress each interval's relative counts on the design. An interval is a range of tiles."""

    def sum_tiles(values: np.ndarray) -> np.ndarray:
        return np.diff(np.append(0, np.cumsum(values[order], dtype=float))[ranges], axis=0)[0]

    libraries, pooled_counts = counts.libraries, counts.tiles.pooled_counts
    observed = np.transpose([sum_tiles(library.tile_counts) for library in libraries])
    expected = np.transpose([sum_tiles(lib.tile_exposure * pooled_counts) for lib in libraries])
    depths, totals = observed.sum(axis=0) + 1, np.maximum(observed.sum(axis=1), 1)
    expected *= depths / expected.sum(axis=0)
    expected *= (totals / expected.sum(axis=1))[:, None]
    relative, weights, matrix = observed / expected - 1, depths / depths.sum(), design.matrix
    covariance = np.linalg.inv(matrix.T * weights @ matrix)
    coefficients = relative @ (covariance @ matrix.T * weights).T
    squares = (relative - design.predict(coefficients)) ** 2 @ weights
    variances = covariance[-1, -1] * squares / design.residual_degrees
    return _Effects(coefficients[:, -1], variances, covariance[-1, -1] / totals)


def run_negative_control(
    counts: Counts, design: Design, assumed_variances: np.ndarray
) -> NegativeControl:
    """Test the design's last term in background windows that are matched to the features.

    Args:
        counts: The libraries' counts.
        design: The libraries' design.
        assumed_variances: The variance that each feature's test gives its log fold change.
    """
    if not (design.residual_degrees and len(counts.features) and len(counts.tiles.starts)):
        return NegativeControl(None, None, None, 0)
    order, ranges = _match_windows(counts)
    window_count = ranges.shape[1]
    if window_count < _MIN_WINDOW_COUNT:
        return NegativeControl(None, None, None, window_count)
    windows = _estimate_effects(counts, order, ranges, design)
    excess_variance, error = windows.estimate_excess_variance()
    assumed_variance = np.median(assumed_variances)
    inflation, inflation_error = 1 + excess_variance / assumed_variance, error / assumed_variance
    if (
        inflation - special.stdtrit(window_count - 1, _CONFIDENCE) * inflation_error
        <= _MAX_INFLATION
    ):
        return NegativeControl(True, inflation, inflation_error, window_count)

    # A window is wider than its feature, and averages out what varies within it.
    narrow = _estimate_effects(counts, slice(None), _group_adjacent_tiles(counts), design)
    z_score = special.ndtri((1 + _COVERED_QUANTILE) / 2)
    noise_variances = np.maximum(windows.variances, windows.counting_variances)
    missing_variances = (windows.estimates / z_score) ** 2 - noise_variances
    added_variance = max(
        excess_variance,
        narrow.estimate_excess_variance()[0],
        np.quantile(missing_variances, _COVERED_QUANTILE),
    )
    return NegativeControl(False, inflation, inflation_error, window_count, added_variance)
