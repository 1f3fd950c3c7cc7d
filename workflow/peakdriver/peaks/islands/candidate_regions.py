"""A sample's island depths, background model, and candidate islands for the site scan."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from peakdriver.genomics.intervals import Intervals, merge_intervals
from peakdriver.io.indexed_fasta import ReferenceSequence
from peakdriver.io.store.saved import Saved
from peakdriver.peaks.fragments.effective_genome import estimate_genome_size, sample_probe_loci
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.islands.background import (
    BackgroundModel,
    GammaRate,
    LocalBackground,
    fit_background_model,
)
from peakdriver.peaks.islands.candidates import CandidateIslands, select_candidates, slice_sample
from peakdriver.peaks.islands.depths import DepthCounts, tabulate_depths
from peakdriver.peaks.sequence import match_genome

# The background is fitted at this many loci.
PROBE_COUNT = 40_000
# About this many of them are kept to describe its distribution.
KEPT_PROBE_COUNT = 1000
# Above this mean coverage islands merge, so the enrichment is fitted to islands at a higher level.
MERGING_COVERAGE = 3


@dataclass(frozen=True)
class CandidateRegions(Saved):
    """A sample's islands and background.

    Attributes:
        candidates: The islands to scan for sites.
        background: The background model.
        depths: The counts of the islands of coverage 1 or more.
        level: The coverage that defines the islands of the enrichment fit.
        fit_depths: The distinct depths of those islands, outside outlier contigs.
        fit_counts: The number of islands with each.
        coverage: Background fragments per fragment length, at loci spread over the genome.
        window_count: The effective genome size in fragment lengths.
    """

    candidates: CandidateIslands
    background: BackgroundModel
    depths: DepthCounts
    level: int
    fit_depths: np.ndarray
    fit_counts: np.ndarray
    coverage: GammaRate
    window_count: float


def find_candidate_regions(
    chip: Fragments,
    control: Fragments,
    *,
    genome: ReferenceSequence | None = None,
    masked: Intervals | None = None,
    threads: int = 1,
) -> CandidateRegions:
    """Fit the background, and find the islands that exceed it.

    Args:
        chip: The ChIP's fragments.
        control: The control's fragments, which may be empty.
        genome: Gives the background a GC trend: the ChIP's, less the control's.
        masked: Intervals to exclude from the background, besides the ChIP's evident peaks.
        threads: The number of threads.

    Returns:
        The islands and the background model.
    """
    sequence = match_genome(genome, chip.contigs, is_required=not len(control))
    with ThreadPoolExecutor(threads) as pool:
        depths_future = pool.submit(tabulate_depths, chip)
        probes = sample_probe_loci(chip.regular_centres, PROBE_COUNT)
        window_count = estimate_genome_size(chip.regular_centres) / chip.length
        slices, peaks = slice_sample(chip, probes, pool)
        if masked is not None:
            peaks = merge_intervals(np.append(peaks[0], masked[0]), np.append(peaks[1], masked[1]))
        model = fit_background_model(chip, control, probes=probes, peaks=peaks, genome=sequence)
        background = LocalBackground(model, chip, control, sequence)
        candidates = select_candidates(slices, background, chip.length, pool)
        depths = depths_future.result()
    coverage = model.median_rate * chip.length
    level = 1 if coverage < MERGING_COVERAGE else round(coverage)
    fitted_depths = depths if level == 1 else tabulate_depths(chip, level=level)
    is_regular = ~np.isin(fitted_depths.contig, chip.outlier_contigs)
    fit_depths, index = np.unique(fitted_depths.depth[is_regular], return_inverse=True)
    probe_rates = background.get_rate(probes[:: 1 + len(probes) // KEPT_PROBE_COUNT])
    return CandidateRegions(
        candidates=candidates,
        background=model,
        depths=depths,
        level=level,
        fit_depths=fit_depths,
        fit_counts=np.bincount(index, fitted_depths.islands[is_regular]).astype(np.int64),
        coverage=GammaRate(probe_rates.mean * chip.length, probe_rates.shape),
        window_count=window_count,
    )
