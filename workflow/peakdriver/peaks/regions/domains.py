"""Broad domains: long intervals where the ChIP is a few times its background.

Fragments are compared with an *exposure*: the control's fragments in the same interval, or without
a control its base pairs. Copy number, mappability and GC bias act on both libraries, and so cancel.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from peakdriver.genomics.intervals import Intervals
from peakdriver.io.contigs import contig_of
from peakdriver.peaks.fragments.chunks import CHUNK_SIZE
from peakdriver.peaks.fragments.counting import WindowCounter, count_below
from peakdriver.peaks.fragments.effective_genome import estimate_genome_size
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.fragments.outlier_contigs import find_contig_offsets
from peakdriver.peaks.islands.background import BackgroundModel, GammaRate
from peakdriver.peaks.peak_set import PeakSet
from peakdriver.peaks.regions.copy_number import DIPLOID, CopyRatios, estimate_copy_ratios
from peakdriver.peaks.regions.peak_type import DOMAINS
from peakdriver.peaks.regions.segments import DepthSteps, find_segments, mark_segments, sum_blocks
from peakdriver.peaks.regions.significance import assess_segments, count_in_intervals

# Fragments in a step. A domain's edge is no more precise than this.
STEP_SIZE = 4
# The model is fitted to at most this many steps, in evenly spaced runs of `RUN_LENGTH`.
MAX_FITTED_STEPS = 400_000
RUN_LENGTH = 2000
# The log-likelihood that a domain must gain, and that a gap must lose to split one.
SEGMENT_PENALTY = 8.0
# The domain state has this fold, or half the mean domain's if that is more: near a strong mark,
# twofold is only the background's variation.
MIN_FOLD = 2.0
# Levels are estimated in blocks of these numbers of steps.
BLOCK_SIZE = 16
SMALL_BLOCK_SIZE = 3
# Fewer blocks cannot show two levels.
MIN_BLOCK_COUNT = 10
# The sparsest fraction of the genome is clipped to the density of the rest.
CLIPPED_FRACTION = 0.15
# The baseline and fold converge within this many iterations.
ITERATION_COUNT = 4
# In bp. The middle half of a domain's fragments spans at least this, unlike a single peak's.
MIN_INTERQUARTILE_RANGE = 500
# A step is unsequenced if it is this many times the mean length, and over `MIN_STEP_LIMIT` bp.
MAX_RELATIVE_STEP = 30
MIN_STEP_LIMIT = 20_000
# The floor of the background's squared coefficient of variation, which is 5% squared.
MIN_VARIANCE = 0.0025


@dataclass(frozen=True)
class DomainModel:
    """The two states of the segmentation.

    Attributes:
        baseline: Background fragments per unit of exposure.
        fold: The enrichment of the domain state.
        dispersion: The variance between neighbouring blocks over that of counting.
        has_control: Whether the exposure is control fragments, and not bp.
    """

    baseline: float
    fold: float
    dispersion: float
    has_control: bool

    def compute_scores(self, exposure: np.ndarray) -> np.ndarray:
        """Return the log-likelihood ratio of a domain for each step, from its `exposure`."""
        if self.has_control:
            # Each fragment of the two libraries is the ChIP's with odds of baseline, times fold.
            cost = np.log((1 + self.fold * self.baseline) / (1 + self.baseline))
            gain = np.log(self.fold) - cost
        else:
            gain, cost = np.log(self.fold), (self.fold - 1) * self.baseline
        return (STEP_SIZE * gain - cost * exposure) / self.dispersion


@dataclass(frozen=True)
class Segmentation:
    """Candidate domains as `intervals`, their `expected` background, and what gave it."""

    intervals: Intervals
    expected: GammaRate
    model: DomainModel
    copy_ratios: CopyRatios


def _compute_counting_variance(reads: float, baseline: float, has_control: bool) -> float:
    """Return the sampling variance of the log exposure that `reads` background fragments span."""
    return (1 + baseline * has_control) / reads


def _estimate_dispersion(exposure: np.ndarray, has_control: bool) -> float:
    """Estimate it from the median difference of neighbouring blocks, which is robust to edges."""
    blocks = sum_blocks(exposure, SMALL_BLOCK_SIZE)
    left_blocks, right_blocks = blocks[:-1], blocks[1:]
    if len(blocks) < MIN_BLOCK_COUNT:
        return 1.0
    mean, reads = np.maximum((left_blocks + right_blocks) / 2, 0.5), STEP_SIZE * SMALL_BLOCK_SIZE
    variance = 2 * (mean**2 / reads + mean * has_control)
    # The median of χ² with one degree of freedom is 0.455.
    return max(1.0, float(np.median((left_blocks - right_blocks) ** 2 / variance)) / 0.455)


def _estimate_lower_level(exposure: np.ndarray, block_size: int) -> float:
    """Return the fragments per unit of exposure in the lower of the genome's two levels.

    Otsu's method splits the blocks of `block_size` steps, so domains may cover most of the genome.
    """
    blocks = np.sort(sum_blocks(exposure, block_size))[::-1] + 0.5
    if len(blocks) < MIN_BLOCK_COUNT:
        return STEP_SIZE * (len(exposure) + 1) / (exposure.sum() + 1)
    # The sparsest blocks are more often unmappable than truly low, so they are clipped.
    weights = np.minimum(
        blocks, blocks[np.searchsorted(np.cumsum(blocks), CLIPPED_FRACTION * blocks.sum())]
    )
    cumulative, levels = np.cumsum(weights), -np.log(weights)
    excess = np.cumsum(weights * (levels - np.average(levels, weights=weights)))
    split = np.argmax(excess[:-1] ** 2 / (cumulative[:-1] * (cumulative[-1] - cumulative[:-1])))
    return STEP_SIZE * block_size / blocks[np.searchsorted(cumulative, cumulative[split] / 2)]


def _fit_model(exposure: np.ndarray, has_control: bool, min_baseline: float = 0.0) -> DomainModel:
    """Find the background and the domains in turn, starting from the genome's lower level."""
    if len(exposure) > MAX_FITTED_STEPS:
        runs = exposure[: len(exposure) // RUN_LENGTH * RUN_LENGTH].reshape(-1, RUN_LENGTH)
        exposure = runs[:: -(-len(exposure) // MAX_FITTED_STEPS)].ravel()
    exposure = exposure.astype(float)
    initial_baseline, fine_baseline = (
        _estimate_lower_level(exposure, block_size) for block_size in (BLOCK_SIZE, SMALL_BLOCK_SIZE)
    )
    # Small blocks are noisy, but where the background is nearly empty large ones span it.
    if fine_baseline < initial_baseline / MIN_FOLD:
        initial_baseline = fine_baseline
    initial_baseline = max(initial_baseline, min_baseline)
    model = DomainModel(
        initial_baseline, MIN_FOLD, _estimate_dispersion(exposure, has_control), has_control
    )
    for _ in range(ITERATION_COUNT):
        is_inside = mark_segments(
            len(exposure), *find_segments(model.compute_scores(exposure), SEGMENT_PENALTY)
        )
        if not exposure[~is_inside].any():
            break
        # Without a floor, an uneven background would lose its upper part in every iteration.
        baseline = max(
            initial_baseline, STEP_SIZE * np.count_nonzero(~is_inside) / exposure[~is_inside].sum()
        )
        mean_fold = (
            STEP_SIZE * np.count_nonzero(is_inside) / (exposure[is_inside].sum() + 1) / baseline
        )
        fold = max(MIN_FOLD, mean_fold / 2)
        model = DomainModel(baseline, fold, model.dispersion, has_control)
    return model


def _estimate_unevenness(exposure: np.ndarray, model: DomainModel, reads: np.ndarray) -> np.ndarray:
    """Return the background's squared coefficient of variation over intervals that expect `reads`.

    It excludes counting noise, and is measured outside domains, in blocks of growing size.
    """
    sizes = [size for size in (4, 16, 64, 256, 1024) if size == 4 or 10 * size <= len(exposure)]
    mean, variances = (exposure.sum(dtype=float) + 1) / (len(exposure) + 1), []
    for size in sizes:
        relative = sum_blocks(exposure, size) / (mean * size)
        # A pileup that only the control has, as on a repeat, must not inflate the variance.
        squares = (np.minimum(relative, 3) - 1) ** 2
        noise = _compute_counting_variance(STEP_SIZE * size, model.baseline, model.has_control)
        variances.append(max(squares.sum() / max(len(squares), 1) - noise, MIN_VARIANCE))
    return np.interp(np.log(reads + 1), np.log(STEP_SIZE * np.array(sizes)), variances)


def segment_domains(chip: Fragments, control: Fragments, min_baseline: float = 0.0) -> Segmentation:
    """Return the candidate domains of `chip` against `control`; `min_baseline` is the floor."""
    spacing = estimate_genome_size(chip.centres) / max(len(chip), 1)
    max_length = max(MAX_RELATIVE_STEP * STEP_SIZE * spacing, MIN_STEP_LIMIT)
    has_control = len(control) > 0
    steps = DepthSteps.from_centres(chip.centres, size=STEP_SIZE, max_length=max_length)
    exposure = np.empty(len(steps), np.float32)
    for first_row in range(0, len(steps), CHUNK_SIZE):
        edges = steps.edges[first_row : first_row + CHUNK_SIZE + 1]
        cumulative = count_below(control.centres, edges) if has_control else edges
        exposure[first_row : first_row + CHUNK_SIZE] = np.diff(cumulative)
    offsets, is_regular = find_contig_offsets(steps.edges[:-1], len(chip.contigs)), ~steps.is_broken
    outlier_rows = {index: slice(*offsets[index : index + 2]) for index in chip.outlier_contigs}
    for rows in outlier_rows.values():
        is_regular[rows] = False
    model = _fit_model(exposure[is_regular], has_control, min_baseline)
    copy_ratios = DIPLOID
    if not has_control:
        copy_ratios = estimate_copy_ratios(
            steps, is_regular, step_size=STEP_SIZE, baseline=model.baseline
        )
    if copy_ratios.ratios.max() > 1:
        exposure[is_regular] *= copy_ratios.get_ratios(steps.edges[:-1][is_regular])
        model = _fit_model(exposure[is_regular], has_control, min_baseline)
    scores = model.compute_scores(exposure)

    # A mitochondrion or a spike-in is not one long domain: it has a separate background.
    baselines = np.full(len(chip.contigs), model.baseline)
    for contig_index, rows in outlier_rows.items():
        contig_exposure = exposure[rows][~steps.is_broken[rows]].astype(float)
        contig_model = _fit_model(contig_exposure, has_control)
        if contig_exposure.sum() < len(contig_exposure) / BLOCK_SIZE:
            # The control has almost no reads on the contig, so there is nothing to compare with.
            scores[rows] = -SEGMENT_PENALTY
        elif contig_model.baseline > model.baseline:
            baselines[contig_index], scores[rows] = (
                contig_model.baseline,
                contig_model.compute_scores(exposure[rows]),
            )

    starts, ends = steps.segment(scores, SEGMENT_PENALTY)
    # An isolated peak or pileup can raise its flanks' mean, but holds most of the fragments itself.
    quarter = (ends - starts) // 4
    interquartile_range = steps.edges[ends - quarter] - steps.edges[starts + quarter]
    is_background = is_regular & ~mark_segments(len(steps), starts, ends)
    starts, ends = (
        edges[interquartile_range >= MIN_INTERQUARTILE_RANGE] for edges in (starts, ends)
    )
    intervals = (
        chip.contigs.clip(steps.edges[starts], inside=True),
        chip.contigs.clip(steps.edges[ends] + 1),
    )
    baselines = baselines[contig_of(steps.edges[starts])]
    if has_control:
        # With one added, the test is the exact binomial one, given both libraries' total.
        control_counts = count_in_intervals(control.centres, intervals) + 1.0
        expected = GammaRate(control_counts * baselines, control_counts)
    else:
        cumulative_exposure = np.append(0, np.cumsum(exposure * ~steps.is_broken, dtype=float))
        widths = cumulative_exposure[ends] - cumulative_exposure[starts] + 1
        expected = GammaRate.from_mean(widths * baselines)
    variance = _estimate_unevenness(exposure[is_background], model, expected.mean)
    return Segmentation(intervals, expected.widen(variance), model, copy_ratios)


def call_domains(chip: Fragments, control: Fragments, *, min_baseline: float = 0.0) -> PeakSet:
    """Find and test broad domains.

    Args:
        chip: The ChIP's fragments.
        control: The control's fragments, which may be empty.
        min_baseline: The minimum of background fragments for each of the control's.

    Returns:
        Every candidate domain, significant or not.
    """
    segmentation = segment_domains(chip, control, min_baseline)
    return assess_segments(chip, segmentation.intervals, segmentation.expected, peak_type=DOMAINS)


def build_domain_background(
    chip: Fragments, control: Fragments, background: BackgroundModel
) -> Callable[[np.ndarray], np.ndarray]:
    """Return the domains' background per bp as a function of sorted loci.

    Args:
        chip: The ChIP's fragments.
        control: The control's fragments, which may be empty.
        background: The sample's background model.
    """
    segmentation = segment_domains(chip, control)
    baseline, flanks = segmentation.model.baseline, background.control
    if flanks is None:
        return lambda loci: baseline * segmentation.copy_ratios.get_ratios(loci)
    counter = WindowCounter(control.centres, background.peaks)
    return lambda loci: baseline * flanks.get_rate(counter, loci, ring_count=2).mean
