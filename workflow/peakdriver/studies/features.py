"""The sites or regions to compare, found in all reads pooled and so blind to condition."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from peakdriver.config.peaks import PeakSettings
from peakdriver.genomics.intervals import find_nearest, merge_intervals
from peakdriver.io.contigs import contig_of
from peakdriver.io.genome import Genome
from peakdriver.peaks.fragments.counting import WindowCounter
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.fragments.outlier_contigs import find_contig_offsets
from peakdriver.peaks.peak_set import PeakSet
from peakdriver.peaks.pipeline import fit_sample
from peakdriver.peaks.regions.significance import count_in_intervals
from peakdriver.peaks.sites.placement import Sites
from peakdriver.peaks.sites.positions import SitePositions
from peakdriver.peaks.sites.profiles import ReadProfile

# An uncalled site is still deconvolved, if it has this fraction of a called neighbour's signal.
_MIN_NEIGHBOUR_FRACTION = 0.1
# In bp: the flank on each side of an interval from which its local background is measured.
_FLANK_WIDTH = 30_000
# In a flank, the genome's background counts for this many fragments.
_PRIOR_FRAGMENTS = 30
# A domain that is less enriched over its flank is the upper part of an amplified background.
_MIN_FLANK_FOLD = 1.5
# In bp: a user's intervals are domains if their median width exceeds this.
_MAX_REGION_WIDTH = 5000
# So many spacings between fragments measure the sequenced part of the genome well enough.
_MAX_SPACING_COUNT = 1_000_000


class Sources(NamedTuple):
    """The `loci` of sites, and their `signal` in pooled fragments."""

    loci: np.ndarray
    signal: np.ndarray


_NO_SOURCES = Sources(np.zeros(0, np.int64), np.zeros(0))


@dataclass(frozen=True)
class Features:
    """Sites, regions or domains, in order of their loci.

    Attributes:
        shape: The peak type.
        positions: A site's position and 95% interval, or a region's summit and limits.
        starts: Loci. A site's interval spans one fragment length.
        ends: Loci, exclusive.
        signal: Pooled fragments above the background.
        rates: The pool's background, in fragments per bp.
        profile: The read profile of sites; None for other peak types.
        neighbours: Sites that were fitted, but are not compared.
        genome_size: The effective genome size in bp.
        names: The names in a user's BED file, if they identify its intervals.
    """

    shape: str
    positions: SitePositions
    starts: np.ndarray
    ends: np.ndarray
    signal: np.ndarray
    rates: np.ndarray
    genome_size: float
    profile: ReadProfile | None = None
    neighbours: Sources = _NO_SOURCES
    names: list[str] | None = None

    def __len__(self) -> int:
        return len(self.starts)

    def join(self, features: "Features") -> "Features":
        """Return these features and `features`, which lie on other contigs, under this profile."""
        order = np.argsort(np.append(self.starts, features.starts), kind="stable")
        columns: dict[str, Any] = {
            name: np.append(getattr(self, name), getattr(features, name))[order]
            for name in ("starts", "ends", "signal", "rates")
        }
        positions = SitePositions(*np.hstack([self.positions, features.positions])[:, order])
        neighbours = Sources(*map(np.append, self.neighbours, features.neighbours))
        return replace(self, positions=positions, neighbours=neighbours, **columns)


def _find_uncalled_neighbours(sites: Sites, called: np.ndarray) -> Sources:
    loci, rows = sites.positions.position, np.setdiff1d(np.arange(len(sites.reads)), called)
    if not len(called):
        return _NO_SOURCES
    nearest = called[find_nearest(loci[called], loci[rows])]
    is_close = np.abs(loci[rows] - loci[nearest]) <= sites.profile.half_width
    rows = rows[is_close & (sites.reads[rows] >= _MIN_NEIGHBOUR_FRACTION * sites.reads[nearest])]
    return Sources(loci[rows], sites.reads[rows])


def _estimate_flank_rates(
    chip: Fragments, starts: np.ndarray, ends: np.ndarray, genome_rates: np.ndarray | float
) -> list[np.ndarray]:
    """Return the fragments per bp left and right of each interval, shrunk to `genome_rates`."""
    counter, rates = WindowCounter(chip.centres, merge_intervals(starts, ends)), []
    for loci, offsets in (starts, [-_FLANK_WIDTH, 0]), (ends, [0, _FLANK_WIDTH]):
        (counts,), (bases,) = counter.count_between(loci, offsets)
        rates.append((counts + _PRIOR_FRAGMENTS) / (bases + _PRIOR_FRAGMENTS / genome_rates))
    return rates


def _localise_background(chip: Fragments, domains: PeakSet) -> PeakSet:
    """Raise each domain's background to that of its deeper flank, and drop those it explains.

    Without a control, domains are called against one genome-wide rate, which ignores copy number.
    """
    widths = domains.ends - domains.starts
    genome_rates = domains.background / widths
    flank_rates = _estimate_flank_rates(chip, domains.starts, domains.ends, genome_rates)
    rates = np.max([genome_rates, *flank_rates], axis=0)
    is_enriched = domains.reads >= _MIN_FLANK_FOLD * rates * widths
    if is_enriched.all():
        return replace(domains, background=rates * widths)
    # The dropped domains now count in their neighbours' flanks.
    return _localise_background(chip, domains[is_enriched])


def find_features(
    chip: Fragments,
    control: Fragments,
    settings: PeakSettings,
    *,
    genome: Genome | None,
    threads: int,
) -> Features:
    """Call pooled fragments as one sample.

    Args:
        chip: The pooled ChIP fragments.
        control: The pooled control fragments, which may be empty.
        settings: Of these, `shape`, `profile` and `fdr` are used.
        genome: The sequence, for the background's GC trend.
        threads: The number of threads.

    Returns:
        The significant peaks.
    """
    without_motifs = settings.model_copy(update={"find_motifs": False})
    sample = fit_sample(chip, control, without_motifs, genome=genome, threads=threads)
    peaks, sites = sample.select_peaks(settings.fdr), sample.sites
    if peaks.peak_type == "domains" and not len(control):
        peaks = _localise_background(chip, peaks)
    features = Features(
        shape=peaks.peak_type,
        positions=SitePositions(peaks.summits, peaks.summit_starts, peaks.summit_ends),
        starts=peaks.starts,
        ends=peaks.ends,
        signal=peaks.reads - peaks.background,
        rates=peaks.background / (peaks.ends - peaks.starts),
        genome_size=sample.genome_size,
    )
    if peaks.peak_type != "sites":
        return features
    rows = sites.get_called_indices(settings.fdr)
    return replace(
        features,
        signal=sites.reads[rows],
        rates=peaks.background / chip.length,
        profile=sites.profile,
        neighbours=_find_uncalled_neighbours(sites, rows),
    )


def convert_to_features(peaks: pd.DataFrame, pools: Sequence[Fragments]) -> Features:
    """Use a user's intervals as features, with the mean of their two flanks as the background.

    Args:
        peaks: From `convert_to_loci`, in any order. Intervals may overlap.
        pools: The pooled fragments of the regular contigs, and those of the outlier contigs.

    Returns:
        Regions or domains, sorted by locus.
    """
    peaks = peaks.sort_values(["start", "end"], kind="stable")
    starts, ends, summits = (peaks[name].to_numpy(np.int64) for name in ("start", "end", "centre"))
    ends = np.maximum(ends, starts + 1)
    # Gaps between contigs, and parts of the genome without reads, do not count.
    stride = 1 + len(pools[0]) // _MAX_SPACING_COUNT
    spacings = np.minimum(np.diff(pools[0].centres[::stride]), stride * _FLANK_WIDTH)
    genome_size = float(max(spacings.sum(), _FLANK_WIDTH))
    genome_rate = max(len(pools[0]), 1) / genome_size
    counts, flank_rates = np.zeros(len(starts)), np.full(len(starts), genome_rate)
    for pool in pools:
        has_reads = np.diff(find_contig_offsets(pool.centres, len(pool.contigs))) > 0
        if (rows := has_reads[contig_of(starts)]).any():
            intervals = starts[rows], ends[rows]
            counts[rows] = count_in_intervals(pool.centres, intervals)
            flank_rates[rows] = np.mean(
                _estimate_flank_rates(pool, *intervals, genome_rate), axis=0
            )
    names = peaks["name"].fillna("")
    has_names = names.is_unique and not names.isin(["", "."]).any()
    return Features(
        shape="domains" if np.median(ends - starts) > _MAX_REGION_WIDTH else "regions",
        positions=SitePositions(summits, starts, ends - 1),
        starts=starts,
        ends=ends,
        signal=np.maximum(counts - flank_rates * (ends - starts), 0),
        rates=flank_rates,
        genome_size=genome_size,
        names=names.tolist() if has_names else None,
    )
