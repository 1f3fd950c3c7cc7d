"""The local rate of background fragments, with its uncertainty.

The rate at a locus is a Gamma variable. It is updated by concentric rings of flanking sequence,
from tens of kilobases inwards, and each step adds the library's variance at that scale. A ring that
is an outlier, as at a copy-number breakpoint or a pileup, replaces the estimate.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from peakdriver.genomics.intervals import Intervals
from peakdriver.peaks.fragments.counting import WindowCounter
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.sequence import SampleGenome

# In fragment lengths. The innermost edge excludes the site's fragments.
RING_EDGES = (125, 25, 6, 1.25)
RING_COUNT = len(RING_EDGES) - 1
# Under the null, one side of about 1 ring in 400 exceeds this.
STEP_Z_SCORE = 2.8
# For a two-sided test, or one that alone replaces the rate: about 1 in 1,000 under the null.
OUTLIER_Z_SCORE = 3.3
# The floor of a squared coefficient of variation, which is 4.5% squared.
MIN_VARIANCE = 0.002
# Inputs vary over a kilobase by a coefficient of up to about 50%. In a ChIP, more is enrichment.
MAX_VARIANCE = 0.25
# A pileup's height in the control predicts its height in the ChIP only to about a third.
PILEUP_SHAPE = 8.0
# In bins of 128 bp: the windows whose GC content affects a region, and a single fragment.
GC_BIN_COUNTS = (19, 3)
# The GC trend is not extrapolated beyond these fractions.
GC_RANGE = (0.2, 0.8)


@dataclass(frozen=True)
class GammaRate:
    """Fragments per bp as Gamma variables, by their `mean` and `shape` (1 / squared CV)."""

    mean: np.ndarray
    shape: np.ndarray

    @classmethod
    def from_mean(cls, mean: np.ndarray) -> "GammaRate":
        """Return rates of `mean` with so little variance that their counts are nearly Poisson."""
        return cls(mean, np.full(len(mean), 1e3))

    def widen(self, variance: np.ndarray | float) -> "GammaRate":
        """Return the rates with `variance` added to their squared coefficient of variation."""
        return GammaRate(self.mean, 1 / (1 / self.shape + variance))

    def compute_z_score(self, count: np.ndarray, width: np.ndarray | float) -> np.ndarray:
        """Return the negative binomial deviance residual of `count` fragments in `width` bp."""
        expected = np.maximum(self.mean * width, 1e-12)
        deviance = count * np.log(np.maximum(count, 1e-12) / expected)
        deviance -= (count + self.shape) * np.log1p((count - expected) / (expected + self.shape))
        return np.sign(count - expected) * np.sqrt(2 * np.maximum(deviance, 0))

    def update(self, count: np.ndarray, width: np.ndarray | float) -> "GammaRate":
        """Return the posterior rates after observing `count` fragments in `width` bp."""
        return GammaRate(
            (self.shape + count) / (self.shape / self.mean + width), self.shape + count
        )

    def replace(self, where: np.ndarray, replacement: "GammaRate") -> "GammaRate":
        """Return the rates, with those of `replacement` where the mask `where` is true."""
        return GammaRate(
            np.where(where, replacement.mean, self.mean),
            np.where(where, replacement.shape, self.shape),
        )


def estimate_peak_rate(count: np.ndarray, width: np.ndarray | float) -> GammaRate:
    """Return the rate from `count` fragments in `width` bp alone, ignoring the flanks."""
    return GammaRate((count + 0.5) / width, np.minimum(count + 0.5, PILEUP_SHAPE))


def count_shared_peaks(log_ratios: np.ndarray) -> float:
    """Return the estimated number of peaks that the control shares, from their `log_ratios`.

    Each is the natural log of a peak's likelihood if shared over that if not.
    """
    if not len(log_ratios):
        return 0.0
    ratios, fraction = np.exp(np.clip(log_ratios, -500, 500)), 0.5
    for _ in range(100):
        fraction = np.mean(fraction * ratios / (fraction * ratios + (1 - fraction)))
    return fraction * len(log_ratios)


def _estimate_excess_variance(
    rate: GammaRate, counts: np.ndarray, widths: np.ndarray, *, from_lower_tail: bool = False
) -> float:
    """Return the relative covariance of two nearby windows, beyond what `rate` explains.

    A covariance is unaffected by counting noise, duplicates and isolated weak sites. Where a site
    could span both windows, `from_lower_tail` uses only counts below the mean, and doubles that.
    """
    expected = rate.mean * widths
    excess = np.minimum(counts - expected, 3 + expected + 4 * np.sqrt(expected))
    weight = 1 / (1 + expected.sum(axis=0) / rate.shape) ** 2
    product = expected.prod(axis=0)
    covariance = excess.prod(axis=0)
    if from_lower_tail:
        # Truncation gives even Poisson counts a covariance, which is subtracted.
        total = np.clip(expected.sum(axis=0), 1e-9, 1e5)
        floor_counts = total.astype(int)
        log_factorials = np.append(0, np.cumsum(np.log(np.arange(1, floor_counts.max() + 1))))
        poisson_term = np.exp(
            floor_counts * np.log(total) - total - log_factorials[floor_counts]
        ) * (1 - floor_counts / total)
        covariance = 2 * (
            covariance * (counts.sum(axis=0) <= floor_counts) - product * poisson_term
        )
    unexplained = (weight * (covariance - product / rate.shape)).sum()
    return max(unexplained / ((weight * product).sum() + 10), MIN_VARIANCE)


@dataclass(frozen=True)
class FlankRates:
    """One library's background at large scales.

    Attributes:
        length: The fragment length in bp, the unit of `RING_EDGES`.
        mean_rate: The genome-wide fragments per bp.
        variances: The squared coefficient of variation that each ring adds.
    """

    length: int
    mean_rate: float
    variances: tuple[float, ...]

    @classmethod
    def fit(cls, counter: WindowCounter, length: int, probes: np.ndarray) -> tuple[Self, GammaRate]:
        """Return the fit to `counter` for fragments of `length` bp, and its rate at `probes`."""
        counts, widths = counter.count_between(probes, [-length * 5, length * 5])
        flanks = cls(length, (counts.sum() + 1) / (widths.sum() + 10 * length), ())
        variances: list[float] = []
        rate = flanks._update_by_rings(counter, probes, variances, RING_COUNT)
        return cls(length, flanks.mean_rate, tuple(variances)), rate

    def get_rate(
        self, counter: WindowCounter, loci: np.ndarray, *, ring_count: int = RING_COUNT
    ) -> GammaRate:
        """Return the rate at sorted `loci`, from `counter` in their outer `ring_count` rings."""
        return self._update_by_rings(counter, loci, list(self.variances), ring_count)

    def _update_by_rings(
        self, counter: WindowCounter, loci: np.ndarray, variances: list[float], ring_count: int
    ) -> GammaRate:
        """Update the mean rate ring by ring, appending to `variances` any that it lacks."""
        edges = [round(edge * self.length) for edge in RING_EDGES[: ring_count + 1]]
        counts, widths = counter.count_between(loci, [-edge for edge in edges] + edges[::-1])
        rate = GammaRate(np.full(len(loci), self.mean_rate), np.full(len(loci), 1e4))
        for ring in range(ring_count):
            count, width = counts[[ring, -1 - ring]], widths[[ring, -1 - ring]]
            if ring == len(variances):
                variances.append(_estimate_excess_variance(rate, count, width))
            rate = rate.widen(variances[ring])
            pooled = rate.update(count.sum(axis=0), width.sum(axis=0))
            # At a step in the rate, only the higher side is conservative.
            z_scores = pooled.compute_z_score(count, width)
            higher_side = z_scores.argmax(axis=0), np.arange(len(loci))
            one_sided = GammaRate(rate.mean, np.ones(len(loci))).update(
                count[higher_side], width[higher_side]
            )
            is_step = (z_scores[higher_side] > STEP_Z_SCORE) | (
                np.abs(rate.compute_z_score(count.sum(axis=0), width.sum(axis=0))) > OUTLIER_Z_SCORE
            )
            rate = pooled.replace(is_step, one_sided)
        return rate


def _build_gc_terms(genome: SampleGenome, loci: np.ndarray) -> np.ndarray:
    """Return regression terms for the GC content near `loci`; zeros where it is unknown."""
    wide_gc, narrow_gc = (genome.get_gc_fraction(loci, bins=bins) for bins in GC_BIN_COUNTS)
    narrow_gc, wide_gc = (np.clip(gc, *GC_RANGE) - 0.45 for gc in (narrow_gc, wide_gc))
    terms = np.stack([np.ones(len(wide_gc)), narrow_gc, narrow_gc**2, wide_gc, wide_gc**2], axis=1)
    return np.where(np.isnan(terms).any(axis=1, keepdims=True), 0, terms)


def _fit_gc_trend(terms: np.ndarray, counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Fit a Poisson regression, with a weak ridge penalty for shallow libraries.

    Unlike `stats.regression.fit_counts`, it fits no dispersion: that is estimated afterwards.
    """
    ridge, coefficients = np.diag([1, 0.3, 0.01, 0.3, 0.01]), np.zeros(terms.shape[1])
    for _ in range(8):
        fitted = expected * _apply_gc_trend(terms, coefficients)
        gradient = np.einsum("ij,i", terms, counts - fitted) - ridge @ coefficients
        curvature = np.einsum("ij,i,ik", terms, fitted, terms) + ridge
        coefficients += np.linalg.solve(curvature, gradient)
    return coefficients


def _apply_gc_trend(terms: np.ndarray, trend: np.ndarray) -> np.ndarray:
    return np.exp(np.clip(terms @ trend, -3, 3))


def _compute_gc_effect(genome: SampleGenome, trend: np.ndarray, loci: np.ndarray) -> np.ndarray:
    return _apply_gc_trend(_build_gc_terms(genome, loci), trend)


@dataclass(frozen=True)
class BackgroundModel:
    """The fitted background of a sample.

    Attributes:
        peaks: The ChIP's high-confidence peaks as loci, which every count excludes.
        chip: The ChIP's large-scale background.
        control: The control's; None without one.
        gc_trend: The coefficients of the log rate on GC content; None without a genome.
        variance: The residual squared coefficient of variation within a fragment length.
        scale: The ChIP's background over the control's; NaN without a control.
        median_rate: In fragments per bp. It is the floor of every rate, because a sparse flank is
            more often unmappable than truly low.
        min_gc_effect: The lowest GC effect at the loci of the fit, and at most 1.
    """

    peaks: Intervals
    chip: FlankRates
    control: FlankRates | None
    gc_trend: np.ndarray | None
    variance: float
    scale: float
    median_rate: float
    min_gc_effect: float = 1.0

    def compute_gc_effect(self, genome: SampleGenome | None, loci: np.ndarray) -> np.ndarray:
        """Return the factor by which `genome`'s GC content scales the rate at `loci`."""
        if self.gc_trend is None:
            return np.ones(len(loci))
        assert genome, "a model with a GC trend needs its genome"
        return _compute_gc_effect(genome, self.gc_trend, loci)


def fit_background_model(
    chip: Fragments,
    control: Fragments,
    *,
    probes: np.ndarray,
    peaks: Intervals,
    genome: SampleGenome | None,
) -> BackgroundModel:
    """Fit the background to the control, or else to the ChIP, and to GC content.

    Args:
        chip: The ChIP's fragments.
        control: The control's fragments, which may be empty.
        probes: The sorted loci at which the model is fitted.
        peaks: Sorted, disjoint intervals to exclude.
        genome: The sequence, or None for no GC trend.

    Returns:
        The fitted model.
    """
    length, chip_counter = chip.length, WindowCounter(chip.centres, peaks)
    chip_flanks, rate = FlankRates.fit(chip_counter, length, probes)
    if len(control):
        control_counter = WindowCounter(control.centres, peaks)
        control_flanks, rate = FlankRates.fit(control_counter, length, probes)
        variance = _estimate_excess_variance(
            rate, *control_counter.count_between(probes, [-length // 2, 0, length // 2])
        )
        scale = chip_flanks.mean_rate / control_flanks.mean_rate
        median_rate = float(np.median(rate.mean * scale))
        trend, min_effect = None, 1.0
        if genome:
            # The control accounts for the GC bias that it shares, so only the difference is kept.
            terms, trends = _build_gc_terms(genome, probes), []
            for library, relative_depth in ((chip_counter, scale), (control_counter, 1.0)):
                (counts,), (widths,) = library.count_between(probes, [-length, length])
                trends.append(_fit_gc_trend(terms, counts, rate.mean * widths * relative_depth))
            trend = trends[0] - trends[1]
            min_effect = _apply_gc_trend(terms, trend).min(initial=1)
        return BackgroundModel(
            peaks, chip_flanks, control_flanks, trend, variance, scale, median_rate, min_effect
        )

    edges = [-3 * length // 2, -length // 2, 0, length // 2, 3 * length // 2]
    inner, outer = slice(1, 3), slice(None, None, 3)
    counts, widths = chip_counter.count_between(probes, edges)
    trend, min_effect = None, 1.0
    if genome:
        terms, expected = _build_gc_terms(genome, probes), rate.mean * widths[inner].sum(axis=0)
        trend = _fit_gc_trend(terms, counts[inner].sum(axis=0), expected)
        min_effect = _apply_gc_trend(terms, trend).min(initial=1)
        widths *= [
            _compute_gc_effect(genome, trend, probes + side * length) for side in (-1, 0, 0, 1)
        ]
    variance = max(
        # Windows a fragment apart share about half of what varies within one.
        2 * _estimate_excess_variance(rate, counts[outer], widths[outer]),
        _estimate_excess_variance(rate, counts[inner], widths[inner], from_lower_tail=True),
    )
    median_rate = float(np.median(rate.mean))
    return BackgroundModel(
        peaks, chip_flanks, None, trend, variance, np.nan, median_rate, min_effect
    )


class LocalBackground:
    """The background rate of `chip` at any locus, from `model`, `control` and `genome`."""

    def __init__(
        self,
        model: BackgroundModel,
        chip: Fragments,
        control: Fragments,
        genome: SampleGenome | None,
    ) -> None:
        self.model, self.genome = model, genome
        self._chip = WindowCounter(chip.centres, model.peaks)
        if model.control:
            self._control = WindowCounter(control.centres, model.peaks)

    def get_rate(
        self, loci: np.ndarray, centre: tuple[np.ndarray, float] | None = None
    ) -> GammaRate:
        """Return the rate at sorted `loci`. `centre` is the control's count there, and its bp."""
        rate = self.get_rate_without_gc(loci, centre)
        return GammaRate(rate.mean * self.model.compute_gc_effect(self.genome, loci), rate.shape)

    def get_rate_without_gc(
        self, loci: np.ndarray, centre: tuple[np.ndarray, float] | None = None
    ) -> GammaRate:
        """Return `get_rate(loci, centre)` before the GC effect, which needs no sequence."""
        model = self.model
        if model.control is None:
            rate = model.chip.get_rate(self._chip, loci).widen(model.variance)
            return GammaRate(np.maximum(rate.mean, model.median_rate), rate.shape)
        rate = model.control.get_rate(self._control, loci).widen(model.variance)
        if centre:
            is_outlier = rate.compute_z_score(*centre) > OUTLIER_Z_SCORE
            rate = rate.update(*centre).replace(is_outlier, estimate_peak_rate(*centre))
        # The ChIP's large-scale rate covers what the control lacks, such as a whole contig.
        floor = np.maximum(
            model.chip.get_rate(self._chip, loci, ring_count=1).mean, model.median_rate
        )
        return GammaRate(np.maximum(rate.mean * model.scale, floor), rate.shape)


class RegionBackground:
    """The background of `chip` in intervals of up to a few kilobases, from `model` and `control`.

    It uses only the ChIP's outermost ring, since the inner ones lie in the region.
    """

    def __init__(self, model: BackgroundModel, chip: Fragments, control: Fragments) -> None:
        self.model = model
        self._chip = WindowCounter(chip.centres, model.peaks)
        if model.control:
            self._control = WindowCounter(control.centres, model.peaks)

    def get_rate(self, loci: np.ndarray) -> GammaRate:
        """Return the rate per bp around sorted `loci`."""
        model = self.model
        chip_rate = model.chip.get_rate(self._chip, loci, ring_count=1)
        floor = np.maximum(chip_rate.mean, model.median_rate)
        if model.control is None:
            return GammaRate(floor, chip_rate.shape)
        rate = model.control.get_rate(self._control, loci, ring_count=2)
        return GammaRate(np.maximum(rate.mean * model.scale, floor), rate.shape)

    def get_expected_counts(self, intervals: Intervals, control_reads: np.ndarray) -> GammaRate:
        """Return the background count in sorted `intervals` that hold `control_reads`."""
        model, widths = self.model, intervals[1] - intervals[0]
        rate = self.get_rate(intervals[0] + widths // 2)
        # Variation within a few fragment lengths averages out over a wider region.
        flanks = model.control or model.chip
        inner = flanks.variances[-1] * np.minimum(1, 2 * RING_EDGES[-2] * flanks.length / widths)
        variance = inner + model.variance * np.minimum(1, flanks.length / widths)
        if model.control is None:
            shape = rate.widen(flanks.variances[1] + variance).shape
            return GammaRate(rate.mean * widths, np.maximum(shape, 1 / MAX_VARIANCE))
        rate, exposure = rate.widen(variance), widths / model.scale
        is_outlier = rate.compute_z_score(control_reads, exposure) > OUTLIER_Z_SCORE
        local = rate.update(control_reads, exposure)
        local = local.replace(is_outlier, estimate_peak_rate(control_reads, exposure))
        return GammaRate(np.maximum(local.mean, rate.mean) * widths, local.shape)
