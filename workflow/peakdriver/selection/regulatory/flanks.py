"""The local mutation rate at binding sites, estimated from their flanks."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from peakdriver.genomics.intervals import (
    Intervals,
    find_contained,
    intersect_intervals,
    subtract_intervals,
)
from peakdriver.io.contigs import contig_of
from peakdriver.io.genome import Genome
from peakdriver.selection.background.model import fit_levels
from peakdriver.selection.classes import N_TYPES, get_mutation_types
from peakdriver.selection.codes import CHANNEL, CHANNEL_NAMES, Consequence
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.regulatory.elements import (
    MAX_SITE_DISTANCE,
    build_site_windows,
    iterate_bases,
)
from peakdriver.stats.regression import fit_size

#: Non-coding DNA has no strand, so its channels are COSMIC's 96, MNVs and indels.
N_CHANNELS = len(CHANNEL_NAMES) + 2
CHANNEL_OF_TYPE = np.append(CHANNEL, [N_CHANNELS - 2, N_CHANNELS - 1])
#: Contexts × channels: the possible mutations at a base.
CHANNEL_OPPORTUNITIES = np.zeros((64, N_CHANNELS))
CHANNEL_OPPORTUNITIES[np.arange(len(CHANNEL)) // 3, CHANNEL] = CHANNEL_OPPORTUNITIES[:, -2:] = 1

UNCLUSTERED, FIRST_IN_CLUSTER, FURTHER_IN_CLUSTER = range(3)

# In bp: the scale of chromatin states.
_NEAR_HALF_WIDTH = 10_000
# In bp: the scale of replication timing.
_WIDE_HALF_WIDTH = 100_000
# In bp: the resolution of both.
_TILE_WIDTH = 1000
# A flank's expected count needs only a sample of its bases, once there are this many.
_SAMPLED_BASE_COUNT = 2e6
# One base in so many is then read. A fraction keeps the sample out of step with any repeat.
_NEAR_STRIDE = 12.7
_WIDE_STRIDE = 126.7
# Mutations are clustered within this fraction of their tumour's mean gap...
_CLUSTER_GAP_FRACTION = 0.02
# ...clipped to the range of kataegis, in bp.
_CLUSTER_GAP_RANGE = (100, 1000)


class Flanks(NamedTuple):
    """Rates per possible mutation (tumours × channels), and each site's multiple of them.

    `uncertainty` is that multiple's squared coefficient of variation.
    """

    rates: np.ndarray
    local: np.ndarray
    uncertainty: np.ndarray
    mutation_count: int


def _find_clusters(tumour: np.ndarray, locus: np.ndarray) -> np.ndarray:
    """For events in order, whether each is outside kataegis, its first mutation, or another.

    Kataegis is three or more mutations of one tumour, far closer together than its mean gap.
    """
    gap = np.diff(locus)
    is_same_contig = (np.diff(tumour) == 0) & (np.diff(contig_of(locus)) == 0)
    mean_gap = np.bincount(tumour[1:], np.where(is_same_contig, gap, 0)) / (
        np.bincount(tumour[1:], is_same_contig) + 1e-9
    )
    is_close = is_same_contig & (
        gap < np.clip(_CLUSTER_GAP_FRACTION * mean_gap, *_CLUSTER_GAP_RANGE)[tumour[1:]]
    )
    follows = np.append(False, is_close)[: len(locus)]
    run = np.cumsum(~follows)
    role = np.where(follows, FURTHER_IN_CLUSTER, FIRST_IN_CLUSTER)
    return np.where(np.bincount(run)[run] >= 3, role, UNCLUSTERED)


def select_noncoding_mutations(cohort: Cohort, sequenced: Intervals) -> pd.DataFrame:
    """Return the non-coding mutations of `cohort` in the merged intervals `sequenced`.

    The columns are `tumour`, `locus`, `alt`, `channel` and `cluster`, the role in kataegis.
    """
    events = cohort.events[["tumour", "locus", "alt", "kind", "type"]]
    events = events[cohort.events["consequence"] == Consequence.NONCODING]
    types = get_mutation_types(events)
    table = events[["tumour", "locus", "alt"]].assign(
        channel=CHANNEL_OF_TYPE[types].astype(np.int8)
    )
    table = table[(types >= 0) & find_contained(sequenced, table["locus"].to_numpy())]
    cluster = _find_clusters(table["tumour"].to_numpy(), table["locus"].to_numpy())
    return table.assign(cluster=cluster.astype(np.int8))


def _fit_rates(
    mutations: pd.DataFrame, opportunities: np.ndarray, burden: np.ndarray, composition: np.ndarray
) -> np.ndarray:
    counts = np.bincount(mutations["tumour"], minlength=len(burden))
    fit = fit_levels(counts, burden, np.zeros((len(burden), 0)))
    level = fit.mean * (fit.size + counts) / (fit.size + fit.mean)
    expected = np.zeros((len(burden), N_CHANNELS))
    expected[:, CHANNEL_OF_TYPE] = level[:, None] * composition[:, :N_TYPES]
    correction = (np.bincount(mutations["channel"], minlength=N_CHANNELS) + 10) / (
        expected.sum(0) + 10
    )
    return expected * correction / (opportunities + 1)


def _sum_tiles_around(
    centres: np.ndarray, half_width: int, tiles: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """The sum of `values` in the sorted `tiles` within `reach` of each centre."""
    total = np.append(0, np.cumsum(values))
    start_index = np.searchsorted(tiles, (centres - half_width) // _TILE_WIDTH + 1)
    return total[np.searchsorted(tiles, (centres + half_width) // _TILE_WIDTH)] - total[start_index]


def _compute_expected_by_tile(
    genome: Genome, intervals: Intervals, by_context: np.ndarray, *, step: float
) -> tuple[np.ndarray, np.ndarray]:
    max_base_count = max(_SAMPLED_BASE_COUNT, np.sum(intervals[1] - intervals[0]) / step)
    tiles, sums = [np.zeros(0, np.int64)], [np.zeros(0)]
    for loci, context, stride in iterate_bases(genome, intervals, max_base_count=max_base_count):
        start_index = np.flatnonzero(np.diff(loci // _TILE_WIDTH, prepend=-1))
        tiles.append(loci[start_index] // _TILE_WIDTH)
        sums.append(stride * np.add.reduceat(by_context[context], start_index))
    return np.concatenate(tiles), np.concatenate(sums)


def fit_flanks(
    sites: pd.DataFrame,
    mutations: pd.DataFrame,
    genome: Genome,
    sequenced: Intervals,
    *,
    burden: np.ndarray,
    composition: np.ndarray,
) -> Flanks:
    """Estimate the rate within 10 kb of each site, shrunk to that within 100 kb and then the mean.

    Args:
        sites: The loci `centre`. Bases within `MAX_SITE_DISTANCE` of any site are excluded.
        mutations: From `select_noncoding_mutations`.
        genome: The reference sequence.
        sequenced: The callable non-coding intervals.
        burden: Each tumour's mutation count.
        composition: `Spectra.composition`.
    """
    unbound = subtract_intervals(sequenced, build_site_windows(sites, MAX_SITE_DISTANCE))
    near, wide = (
        intersect_intervals(build_site_windows(sites, half_width), unbound)
        for half_width in (_NEAR_HALF_WIDTH, _WIDE_HALF_WIDTH)
    )
    mutations = mutations[
        find_contained(wide, mutations["locus"].to_numpy())
        & (mutations["cluster"] != FURTHER_IN_CLUSTER)
    ]
    contexts = np.zeros(64)
    for _, context, stride in iterate_bases(genome, wide, max_base_count=_SAMPLED_BASE_COUNT):
        contexts += stride * np.bincount(context, minlength=64)
    rates = _fit_rates(mutations, contexts @ CHANNEL_OPPORTUNITIES, burden, composition)
    by_context, centres = CHANNEL_OPPORTUNITIES @ rates.sum(axis=0), sites["centre"].to_numpy()

    tile_counts = np.unique(mutations["locus"].to_numpy() // _TILE_WIDTH, return_counts=True)
    coarse = _compute_expected_by_tile(genome, wide, by_context, step=_WIDE_STRIDE)
    fine = _compute_expected_by_tile(genome, near, by_context, step=_NEAR_STRIDE)
    observed, expected = (
        _sum_tiles_around(centres, _NEAR_HALF_WIDTH, *tile_counts),
        _sum_tiles_around(centres, _NEAR_HALF_WIDTH, *fine),
    )
    observed_distal = _sum_tiles_around(centres, _WIDE_HALF_WIDTH, *tile_counts) - observed
    expected_distal = np.maximum(
        _sum_tiles_around(centres, _WIDE_HALF_WIDTH, *coarse)
        - _sum_tiles_around(centres, _NEAR_HALF_WIDTH, *coarse),
        0,
    )
    size = fit_size(observed_distal, expected_distal)
    regional = (size + observed_distal) / (size + expected_distal)
    size = fit_size(observed, regional * expected)
    local = regional * (size + observed) / (size + regional * expected)
    return Flanks(rates, local, 1 / (size + observed), len(mutations))
