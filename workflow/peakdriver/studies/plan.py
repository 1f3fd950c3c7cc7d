"""What every library is counted in. It is built once, from the pooled reads."""

import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from peakdriver.config.peaks import PeakSettings
from peakdriver.genomics.intervals import Intervals, expand_ranges, find_contained, merge_intervals
from peakdriver.io.bed.regions import convert_to_loci, read_bed
from peakdriver.io.contigs import to_locus
from peakdriver.io.genome import Genome
from peakdriver.io.store.saved import Saved
from peakdriver.io.text import PathLike
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.regions.significance import count_in_intervals
from peakdriver.peaks.sequence import SampleGenome
from peakdriver.studies.copy_number import DepthBins, build_depth_bins
from peakdriver.studies.features import Features, convert_to_features, find_features
from peakdriver.studies.gc_bias import FeatureGc, measure_feature_gc, measure_gc
from peakdriver.studies.pooling import Sample, SharedGenome, list_library_paths, merge_genomes

log = logging.getLogger(__name__)

# In fragment lengths: how far beyond a feature its fragments may still lie.
_MARGIN = 1.5
# Outlier contigs with fewer fragments than this give no background to find anything against.
_MIN_OUTLIER_FRAGMENTS = 200
# Enough tiles to fit a GC bias to about 1%.
_MAX_TILE_COUNT = 200_000
# So few runs of tiles are each long enough to show a local difference.
_MAX_RUN_COUNT = 400
# A tile is left out as a weak peak at this multiple of the background, plus counting noise.
_MAX_TILE_FOLD = 3


class Tiles(NamedTuple):
    """Background intervals of one fragment length, near the features but outside them.

    Attributes:
        starts: Sorted loci, each a multiple of `width`.
        width: In bp.
        gc_percentages: As from `measure_gc`.
        pooled_counts: The pool's fragments in each tile.
    """

    starts: np.ndarray
    width: int
    gc_percentages: np.ndarray
    pooled_counts: np.ndarray


@dataclass(frozen=True)
class CountingPlan(Saved):
    """The features, and the pool's background, against which each library is measured alone.

    Attributes:
        shared: The samples' common contigs.
        chip_stride: One in this many ChIP fragments is in the pool.
        control_stride: The same for the controls.
        mask: The features with their margins, and the spike-in's contigs.
        pooled_fragments: The number of fragments in the pool.
        pooled_background: Those of them outside `mask`, on regular contigs.
        chip_bins: Bins of the pooled ChIP's background.
        control_bins: Bins of the pooled controls; None unless every sample has a control and
            these are not all the same.
    """

    shared: SharedGenome
    chip_stride: int
    control_stride: int
    features: Features
    feature_gc: FeatureGc
    mask: Intervals
    tiles: Tiles
    pooled_fragments: int
    pooled_background: int
    chip_bins: DepthBins
    control_bins: DepthBins | None


def _build_tiles(
    pool: Fragments, features: Features, mask: Intervals, genome: SampleGenome | None
) -> Tiles:
    width, stride = pool.length, 1 + len(features) // _MAX_RUN_COUNT
    first_tiles, last_tiles = features.starts[::stride] // width, features.ends[::stride] // width
    flank = _MAX_TILE_COUNT // (2 * max(len(first_tiles), 1))
    run_starts, run_ends = merge_intervals(
        np.append(first_tiles - flank, last_tiles), np.append(first_tiles, last_tiles + flank)
    )
    starts = width * expand_ranges(run_starts, run_ends - run_starts)[1]
    starts = starts[~find_contained((mask[0] - width, mask[1]), starts)]
    counts = count_in_intervals(pool.centres, (starts, starts + width))
    max_count = _MAX_TILE_FOLD * width * np.median(features.rates) if len(features) else 0
    is_background = (counts > 0) & (counts <= max_count + 3 * np.sqrt(max_count) + 1)
    starts, counts = starts[is_background], counts[is_background]
    return Tiles(starts, width, measure_gc(genome, starts + width // 2, width), counts)


def _choose_stride(fragments: Iterable[Fragments], max_fragments: float) -> int:
    """Return the smallest stride at which the distinct libraries fit in `max_fragments`."""
    sizes = {tuple(list_library_paths(sample)): len(sample) for sample in fragments}
    return max(1, math.ceil(sum(sizes.values()) / max_fragments))


def build_counting_plan(
    samples: Sequence[Sample],
    settings: PeakSettings,
    *,
    spike_in: str | None = None,
    peaks: PathLike | None = None,
    max_fragments: float = math.inf,
    genome: Genome | None = None,
    threads: int = 1,
) -> CountingPlan:
    """Pool the samples, blind to the design, and find the features and the background.

    Args:
        samples: The samples to pool.
        settings: Those under which the pool is called.
        spike_in: A pattern of the spike-in's contig names.
        peaks: A BED file of features, which replaces the call.
        max_fragments: A larger pool is subsampled.
        genome: The sequence, for GC content.
        threads: The number of threads.

    Returns:
        The input of `count_sample`.
    """
    shared = merge_genomes(samples, spike_in)
    contigs, fragment_length = shared.template.contigs, shared.template.length
    loaders = [s.load_chip for s in samples], [s.load_control for s in samples]
    strides = [_choose_stride((load() for load in role), max_fragments) for role in loaders]
    chips, controls = (
        [shared.pool_fragments(role, stride=stride, outliers=flag) for flag in (False, True)]
        for role, stride in zip(loaders, strides, strict=True)
    )
    pool = chips[0]
    if peaks:
        intervals_table = convert_to_loci(read_bed(peaks), contigs, against="the reads")
        features = convert_to_features(intervals_table, chips)
    else:
        features = find_features(pool, controls[0], settings, genome=genome, threads=threads)
        if len(chips[1]) >= _MIN_OUTLIER_FRAGMENTS:
            same_shape = settings.model_copy(update={"shape": features.shape})
            features = features.join(
                find_features(chips[1], controls[1], same_shape, genome=None, threads=threads)
            )
    log.info("%d %s in the pooled reads", len(features), features.shape)

    margin, spike_in_contigs = round(_MARGIN * fragment_length), np.array(shared.spike_in, np.int64)
    spike_in_mask = to_locus(spike_in_contigs, -margin), to_locus(spike_in_contigs + 1, -margin - 1)
    mask = merge_intervals(
        np.append(features.starts - margin, spike_in_mask[0]),
        np.append(features.ends + margin, spike_in_mask[1]),
    )
    sequence = SampleGenome(genome, contigs) if genome else None
    build_bins = partial(build_depth_bins, outlier_contigs=shared.outlier_contigs, genome=sequence)
    control_files = {tuple(list_library_paths(sample.load_control())) for sample in samples}
    control_bins = None
    if all(control_files) and len(control_files) > 1:
        # A control may share a site's pileup. Under wider features it is the best evidence.
        control_bins = build_bins(
            [control.centres for control in controls],
            mask if features.shape == "sites" else spike_in_mask,
            sample_count=len(control_files),
        )
    intervals = features.starts, features.ends
    return CountingPlan(
        shared=shared,
        chip_stride=strides[0],
        control_stride=strides[1],
        features=features,
        feature_gc=measure_feature_gc(sequence, intervals, pool.centres, fragment_length),
        mask=mask,
        tiles=_build_tiles(pool, features, mask, sequence),
        pooled_fragments=len(pool),
        pooled_background=len(pool) - int(count_in_intervals(pool.centres, mask).sum()),
        chip_bins=build_bins([chip.centres for chip in chips], mask, sample_count=len(samples)),
        control_bins=control_bins,
    )
