"""A library's GC bias relative to the pool, fitted outside peaks.

Bound and unbound DNA differ in GC content, and so may gained and lost sites, so a trend fitted to
the peaks would remove real changes (Benjamini and Speed 2012; Teng and Irizarry 2017).
"""

from typing import NamedTuple

import numpy as np

from peakdriver.genomics.intervals import Intervals, expand_ranges
from peakdriver.peaks.sequence import SampleGenome

#: GC content is a whole percentage, or this value where the sequence is unknown.
UNKNOWN_GC = 101
# In fragment lengths. Sampling here weighs bases as the fragments that cover a locus do.
_KERNEL_OFFSETS = (-0.45, -0.12, 0.12, 0.45)
# A wider feature's GC bias averages out, so more points add nothing.
_MAX_POINTS = 256
# Prior standard deviations of the log bias's first and second differences, per percent of GC.
# They allow a twofold bend over 30%, and extrapolate linearly where there is no background.
_SLOPE_PRIOR_SD = 0.2
_CURVATURE_PRIOR_SD = 0.003
_NEWTON_ITERATIONS = 8


class FeatureGc(NamedTuple):
    """The GC `percentages` at points along the features, each with its feature's index."""

    feature_indexes: np.ndarray
    percentages: np.ndarray

    def average(self, values: np.ndarray) -> np.ndarray:
        """Average `values`, which are indexed by GC percentage, over each feature's points."""
        sums = np.bincount(self.feature_indexes, values[self.percentages])
        return sums / np.bincount(self.feature_indexes)


def measure_gc(genome: SampleGenome | None, loci: np.ndarray, fragment_length: int) -> np.ndarray:
    """Measure the GC percentage of the fragments that cover each locus, or `UNKNOWN_GC`."""
    percentages = np.full(len(loci), UNKNOWN_GC, np.uint8)
    if genome is not None:
        offsets = np.round(np.multiply(_KERNEL_OFFSETS, fragment_length)).astype(np.int64)
        fractions = np.array([genome.get_gc_fraction(loci + offset, bins=1) for offset in offsets])
        is_known = np.isfinite(fractions).any(axis=0)
        percentages[is_known] = np.round(100 * np.nanmean(fractions[:, is_known], axis=0))
    return percentages


def measure_feature_gc(
    genome: SampleGenome | None, intervals: Intervals, centres: np.ndarray, fragment_length: int
) -> FeatureGc:
    """Measure GC at one point per fragment length of each interval.

    Args:
        genome: The sequence. Without it, all GC is unknown.
        intervals: The features' loci.
        centres: The pool's sorted fragment centres. The points are their quantiles.
        fragment_length: In bp.
    """
    starts, ends = intervals
    point_counts = np.clip((ends - starts) // fragment_length, 1, _MAX_POINTS if genome else 1)
    features, ranks = expand_ranges(0, point_counts)
    first_indexes, end_indexes = np.searchsorted(centres, [starts, ends])[:, features]
    quantiles = (ranks + 0.5) / point_counts[features]
    indexes = first_indexes + (quantiles * (end_indexes - first_indexes)).astype(np.int64)
    loci = np.clip(centres.take(indexes, mode="clip"), starts[features], ends[features])
    return FeatureGc(features, measure_gc(genome, loci, fragment_length))


def fit_gc_bias(percentages: np.ndarray, counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Fit a penalised Poisson spline of a library's background counts on GC.

    Args:
        percentages: The GC percentage of each background tile.
        counts: The library's fragments in each tile.
        expected: Those expected without a bias, up to a common factor.

    Returns:
        The bias as a factor, indexed by GC percentage. Its mean over the tiles is 1, and so is
        its value at `UNKNOWN_GC`.
    """
    observed, expected = (
        np.bincount(percentages, values, UNKNOWN_GC)[:UNKNOWN_GC] for values in (counts, expected)
    )
    if not observed.any():
        return np.ones(UNKNOWN_GC + 1)
    expected *= observed.sum() / expected.sum()
    slopes = np.diff(np.eye(UNKNOWN_GC), axis=0) / _SLOPE_PRIOR_SD
    curvatures = np.diff(np.eye(UNKNOWN_GC), 2, axis=0) / _CURVATURE_PRIOR_SD
    penalty = slopes.T @ slopes + curvatures.T @ curvatures
    log_bias = np.zeros(UNKNOWN_GC)
    for _ in range(_NEWTON_ITERATIONS):
        fitted = expected * np.exp(log_bias)
        step = np.linalg.solve(np.diag(fitted) + penalty, observed - fitted - penalty @ log_bias)
        log_bias += step / max(1, np.abs(step[expected > 0]).max())
    return np.append(np.exp(log_bias), 1)
