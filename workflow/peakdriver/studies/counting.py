"""Count each library in the features and in the background, independently of the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from peakdriver.errors import InputError
from peakdriver.genomics.intervals import find_nearest, merge_intervals
from peakdriver.io.contigs import Contigs
from peakdriver.io.store.saved import Saved
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.fragments.outlier_contigs import find_contig_offsets
from peakdriver.peaks.outputs import format_peak_names
from peakdriver.peaks.regions.significance import count_in_intervals
from peakdriver.studies.copy_number import estimate_depth_ratio
from peakdriver.studies.deconvolution import deconvolve_sites
from peakdriver.studies.features import Features
from peakdriver.studies.gc_bias import FeatureGc, fit_gc_bias
from peakdriver.studies.plan import CountingPlan, Tiles
from peakdriver.studies.pooling import Sample, list_library_paths

# A domain may span a breakpoint, so its copy number is averaged over this many points.
_DOMAIN_POINT_COUNT = 8
#: With fewer fragments, a spike-in's count has a sampling error above 10%.
MIN_SPIKE_IN_FRAGMENTS = 100


@dataclass(frozen=True)
class LibraryCounts(Saved):
    """All that the tests need of one ChIP library. Arrays have a value for each feature or tile.

    Attributes:
        fragments: The library's usable fragments.
        background_depth: Its fragments outside the features, at the median copy number.
        spike_in: Its fragments on the spike-in's contigs.
        control_spike_in: The same for its sample's control.
        control_depth: The control's other fragments, at the median copy number.
        signal: Each feature's own fragments.
        background: The other fragments expected between its start and end.
        added_variance: The variance of `signal` beyond a Poisson count's.
        log_gc_bias: The natural log of the library's GC bias at each feature.
        log_depth_ratio: The natural log of the sample's relative depth around each feature,
            in its control if the plan has `control_bins`, and else in its ChIP's background.
        depth_ratio_error: The standard error of `log_depth_ratio`.
        tile_counts: Its fragments in each background tile.
        tile_exposure: The factor by which GC bias and local depth scale `tile_counts`.
        quality: Its QC figures, by their column in libraries.tsv.
        user_size_factor: The `size_factor` in a study's table of libraries.
    """

    name: str
    sample: str
    fragments: int
    background_depth: float
    spike_in: int
    control_spike_in: int
    control_depth: float
    signal: np.ndarray
    background: np.ndarray
    added_variance: np.ndarray
    log_gc_bias: np.ndarray
    log_depth_ratio: np.ndarray
    depth_ratio_error: np.ndarray
    tile_counts: np.ndarray
    tile_exposure: np.ndarray
    quality: dict[str, float]
    user_size_factor: float | None = None


@dataclass(frozen=True)
class Counts(Saved):
    """The counts of all `libraries`. `depth_ratio_source` is "controls" or "background"."""

    contigs: Contigs
    features: Features
    feature_gc: FeatureGc
    tiles: Tiles
    libraries: list[LibraryCounts]
    depth_ratio_source: str
    assay: str

    @property
    def feature_names(self) -> pd.Series:
        """Each feature's name in every table."""
        if self.features.names:
            return pd.Series(self.features.names, dtype="str")
        prefix = self.features.shape.removesuffix("s")
        return format_peak_names(prefix, np.arange(len(self.features)))

    def get_matrix(self, field_name: str) -> np.ndarray:
        """Return `field_name` of each `LibraryCounts`, with the libraries along the last axis."""
        return np.stack([getattr(library, field_name) for library in self.libraries], axis=-1)


def _count_on_contigs(fragments: Fragments, contig_indexes: list[int]) -> int:
    edges = find_contig_offsets(fragments.centres, len(fragments.contigs))
    return int(np.diff(edges)[contig_indexes].sum())


def _count_signal(
    library: Fragments, features: Features, rates: np.ndarray, pool_fraction: float
) -> tuple[np.ndarray, np.ndarray]:
    """Count a library's signal and its added variance, given its background `rates` per bp."""
    if features.profile and len(features):
        positions, neighbours = features.positions.position, features.neighbours
        loci = np.append(positions, neighbours.loci)
        order = np.argsort(loci, kind="stable")
        signal, variance = deconvolve_sites(
            library,
            features.profile,
            loci[order],
            expected=pool_fraction * np.append(features.signal, neighbours.signal)[order],
            rates=np.append(rates, rates[find_nearest(positions, neighbours.loci)])[order],
        )
        is_feature = order < len(positions)
        return signal[is_feature], variance[is_feature]
    background = rates * (features.ends - features.starts)
    counts = count_in_intervals(library.centres, (features.starts, features.ends))
    return counts - background, background


def count_sample(sample: Sample, plan: CountingPlan) -> list[LibraryCounts]:
    """Count each library of one sample. The libraries share one estimate of copy number.

    Args:
        sample: One of the samples that `plan` pooled.
        plan: The features and the background.

    Returns:
        The counts of each library.

    Raises:
        InputError: A library has too few spike-in fragments.
    """
    shared = plan.shared
    chip, control = shared.align(sample.load_chip()), shared.align(sample.load_control())
    features, tiles = plan.features, plan.tiles
    point_count = _DOMAIN_POINT_COUNT if features.shape == "domains" else 1
    widths = features.ends - features.starts
    offsets = np.outer(widths, (np.arange(point_count) + 0.5) / point_count).astype(np.int64)
    points = (features.starts[:, None] + offsets).ravel()
    ratio = estimate_depth_ratio(
        chip.centres[:: plan.chip_stride], plan.chip_bins, np.append(points, tiles.starts)
    )
    tile_ratios = np.exp(ratio.log_ratio[len(points) :])
    chip_ratio = copy_ratio = ratio._replace(
        log_ratio=ratio.log_ratio[: len(points)], error=ratio.error[: len(points)]
    ).average_runs(point_count)
    if plan.control_bins:
        copy_ratio = estimate_depth_ratio(
            control.centres[:: plan.control_stride], plan.control_bins, points
        )
        copy_ratio = copy_ratio.average_runs(point_count)
    peak_intervals = merge_intervals(features.starts, features.ends)

    def count_library(index: int) -> LibraryCounts:
        library = chip[chip.library_numbers == index] if len(chip.libraries) > 1 else chip
        summary, spike_in = chip.libraries[index], _count_on_contigs(library, shared.spike_in)
        if shared.spike_in and spike_in < MIN_SPIKE_IN_FRAGMENTS:
            raise InputError(
                list_library_paths(chip)[index],
                f"only {spike_in} of its fragments are on the spike-in's contigs",
                f"At least {MIN_SPIKE_IN_FRAGMENTS} are needed; check spike_in, or leave it out",
            )
        centres = library.drop_outlier_contigs().centres
        depth = (
            len(centres) - count_in_intervals(centres, plan.mask).sum() + 1
        ) / ratio.genome_ratio
        tile_counts = count_in_intervals(centres, (tiles.starts, tiles.starts + tiles.width))
        gc_bias = fit_gc_bias(tiles.gc_percentages, tile_counts, tiles.pooled_counts * tile_ratios)
        feature_gc_bias = plan.feature_gc.average(gc_bias)
        rates = features.rates * depth / (plan.pooled_background + 1)
        rates *= feature_gc_bias * np.exp(chip_ratio.log_ratio)
        pool_fraction = max(len(centres), 1) / plan.pooled_fragments
        signal, added_variance = _count_signal(library, features, rates, pool_fraction)
        control_depth = len(control) - _count_on_contigs(control, shared.outlier_contigs)
        return LibraryCounts(
            name=f"{sample.name}_{index + 1}",
            sample=sample.name,
            fragments=summary.usable_fragments,
            background_depth=depth,
            spike_in=spike_in,
            control_spike_in=_count_on_contigs(control, shared.spike_in),
            control_depth=control_depth / copy_ratio.genome_ratio,
            signal=signal,
            background=rates * widths,
            added_variance=added_variance,
            log_gc_bias=np.log(feature_gc_bias),
            log_depth_ratio=copy_ratio.log_ratio,
            depth_ratio_error=copy_ratio.error,
            quality={
                "reads": summary.reads,
                "fragments": summary.usable_fragments,
                "fragment_length": library.length,
                "frip": count_in_intervals(centres, peak_intervals).sum() / max(len(centres), 1),
                "nrf": summary.nrf,
                "pbc1": summary.pbc1,
            },
            tile_counts=tile_counts.astype(np.int32),
            tile_exposure=(tile_ratios * gc_bias[tiles.gc_percentages]).astype(np.float32),
        )

    return [count_library(index) for index in range(len(chip.libraries))]


def gather_counts(plan: CountingPlan, libraries: Sequence[LibraryCounts]) -> Counts:
    """Return the counts of `libraries`, which were all counted under `plan`."""
    return Counts(
        contigs=plan.shared.template.contigs,
        features=plan.features,
        feature_gc=plan.feature_gc,
        tiles=plan.tiles,
        libraries=list(libraries),
        depth_ratio_source="controls" if plan.control_bins else "background",
        assay=plan.shared.template.assay.name,
    )
