"""Selection on named non-coding elements, such as promoters, enhancers and UTRs.

An element is all the intervals of one name, less their coding bases. Its neutral rate is the local
rate of its flanks, times a factor that the elements of one file share.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from peakdriver.config.cohorts import CohortOptions
from peakdriver.genomics.intervals import (
    Intervals,
    expand_ranges,
    find_contained,
    find_nearest,
    find_overlaps,
    merge_intervals,
    subtract_intervals,
    sum_interval_lengths,
    tile_intervals,
)
from peakdriver.io.bed.named_intervals import read_named_intervals
from peakdriver.io.contigs import contig_of
from peakdriver.io.genome import Genome
from peakdriver.selection.codes import get_trinucleotide_contexts
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.dosage import count_by_chromosome
from peakdriver.selection.reference import CodingReference
from peakdriver.selection.regulatory.background import (
    ElementBackground,
    find_passenger_elements,
    fit_element_sizes,
)
from peakdriver.selection.regulatory.element_test import (
    compute_element_weights,
    find_selected_elements,
)
from peakdriver.selection.regulatory.elements import (
    MAX_SITE_DISTANCE,
    build_site_windows,
    find_sequenced,
)
from peakdriver.selection.regulatory.flanks import (
    CHANNEL_OPPORTUNITIES,
    FURTHER_IN_CLUSTER,
    Flanks,
    fit_flanks,
    select_noncoding_mutations,
)
from peakdriver.selection.regulatory.site_profile import fit_bound_rates
from peakdriver.selection.results import ElementTest, GeneSelection
from peakdriver.selection.spectra import Spectra
from peakdriver.stats.calibration import check_calibration
from peakdriver.stats.multiple_testing import compute_q_values

# In bp. `fit_flanks` excludes half of this around each tile's centre, and so the whole tile.
_TILE_LENGTH = 2 * MAX_SITE_DISTANCE
# Bounds the memory of the bases that are read at once.
_BATCH_TILE_COUNT = 2000
# The pseudocount that shrinks the elements' rate towards that of their flanks.
_RATE_RATIO_PRIOR = 2.0
# The set of passengers is stable after this many refits.
_ITERATION_COUNT = 5
# Bounds the time of the negative control.
_MAX_CONTROL_COUNT = 20_000


@dataclass(frozen=True)
class _NoncodingData:
    """A cohort's callable non-coding intervals (`sequenced`), and its `mutations` in them."""

    cohort: Cohort
    genome: Genome
    spectra: Spectra
    sequenced: Intervals
    mutations: pd.DataFrame


def run_named_element_test(
    cohort: Cohort,
    reference: CodingReference,
    genome: Genome,
    spectra: Spectra,
    path: str,
    options: CohortOptions,
) -> ElementTest:
    """Test each element for an excess and a recurrence of mutations.

    The negative control is the same test of the intervals next to the elements.

    Args:
        cohort: The annotated mutations.
        reference: The genes, whose coding bases are excluded.
        genome: The reference sequence.
        spectra: From `fit_spectra`.
        path: A BED file, whose names define the elements.
        options: Supplies `fdr` and `weights.hotspots`.

    Returns:
        A row for each element with a callable base, sorted by p. `gene` is the element's name.
    """
    intervals = read_named_intervals(path, genome.contigs)
    sequenced, design = find_sequenced(cohort, reference, genome)
    mutations = select_noncoding_mutations(cohort, sequenced)
    data = _NoncodingData(cohort, genome, spectra, sequenced, mutations)
    background, rate_ratio = _fit_background(intervals, data)
    table = find_selected_elements(background, fdr=options.fdr).reset_index(drop=True)
    table = table.drop(columns=["sites", "p_outer"]).rename(columns={"p_core": "p_count"})
    calibration = check_calibration(_test_adjacent_intervals(intervals, data))
    table["p"] = calibration.recalibrate(table["p"].to_numpy())
    table["q"] = compute_q_values(table["p"].to_numpy())
    summary = {
        "sequenced": design,
        "elements": len(background.genes),
        "elements_tested": len(table),
        "bases": sum_interval_lengths(_get_edges(intervals)),
        "bases_tested": table["bases"].sum(),
        "rate_ratio": rate_ratio,
        "negative_control": calibration.build_summary("adjacent_intervals"),
    }
    weights = compute_element_weights(background, hotspots=options.weights.hotspots)
    return ElementTest(GeneSelection(table, weights), summary)


def _get_edges(intervals: pd.DataFrame) -> Intervals:
    return intervals["start"].to_numpy(), intervals["end"].to_numpy()


def _test_adjacent_intervals(intervals: pd.DataFrame, data: _NoncodingData) -> np.ndarray:
    """Return p for the elements shifted by their intervals' lengths, outside all real elements."""
    names = intervals["name"].unique()
    controls = intervals[intervals["name"].isin(names[:: 1 + len(names) // _MAX_CONTROL_COUNT])]
    controls = controls.assign(start=controls["end"], end=2 * controls["end"] - controls["start"])
    sequenced = subtract_intervals(data.sequenced, _get_edges(intervals))
    mutations = data.mutations[find_contained(sequenced, data.mutations["locus"].to_numpy())]
    data = replace(data, sequenced=sequenced, mutations=mutations)
    return find_selected_elements(_fit_background(controls, data)[0])["p"].to_numpy()


def _count_contexts(
    tiles: pd.DataFrame, data: _NoncodingData, flanks: Flanks, element_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return elements × contexts, weighted by local rate; each tile's expected count and bases."""
    starts, ends = _get_edges(tiles)
    tile, region = find_overlaps(starts, ends, *data.sequenced)
    starts = np.maximum(starts[tile], data.sequenced[0][region])
    lengths = np.minimum(ends[tile], data.sequenced[1][region]) - starts
    context_rates = CHANNEL_OPPORTUNITIES @ flanks.rates.sum(axis=0)
    contexts = np.zeros((element_count, len(context_rates)), np.float32)
    expected, base_counts = np.zeros(len(tiles)), np.zeros(len(tiles))
    for offset in range(0, len(tile), _BATCH_TILE_COUNT):
        batch = slice(offset, offset + _BATCH_TILE_COUNT)
        index, loci = expand_ranges(starts[batch], lengths[batch])
        context = get_trinucleotide_contexts(data.genome, loci)
        base_tile, context = tile[batch][index[context >= 0]], context[context >= 0]
        local_rate = flanks.local[base_tile]
        cells = tiles["gene"].to_numpy()[base_tile] * contexts.shape[1] + context
        np.add.at(contexts.reshape(-1), cells, local_rate.astype(np.float32))
        expected += np.bincount(base_tile, local_rate * context_rates[context], len(tiles))
        base_counts += np.bincount(base_tile, minlength=len(tiles))
    return contexts, expected, base_counts


def _fit_rate_ratio(
    element: np.ndarray, observed: np.ndarray, expected: np.ndarray, flanks: Flanks
) -> tuple[float, np.ndarray, np.ndarray]:
    """From counts by tile, return the elements' rate over their flanks', sizes and passengers."""
    totals = np.array([np.bincount(element, counts) for counts in (observed, expected)])
    is_passenger = np.ones(totals.shape[1], bool)
    for iteration in range(_ITERATION_COUNT):
        pooled = totals @ is_passenger + _RATE_RATIO_PRIOR
        # Each element is screened at the rate of the others, or a lone driver would mask itself.
        other_observed, other_expected = pooled[:, None] - totals * is_passenger
        mean = expected * (other_observed / other_expected)[element]
        count = fit_element_sizes(element, observed, mean, flanks.uncertainty, is_passenger)
        size = 1 / (1 / count.size + 1 / other_observed)
        is_passenger = find_passenger_elements(count._replace(size=size), is_first=iteration == 0)
    return pooled[0] / pooled[1], size, is_passenger


def _fit_background(
    intervals: pd.DataFrame, data: _NoncodingData
) -> tuple[ElementBackground, float]:
    """Return the null of the elements, and their rate relative to their flanks."""
    element, names = pd.factorize(intervals["name"])
    interval_index, starts, ends = tile_intervals(*_get_edges(intervals), max_length=_TILE_LENGTH)
    tiles = pd.DataFrame({"gene": element[interval_index], "start": starts, "end": ends})
    tiles = tiles.assign(centre=(starts + ends) // 2).sort_values("centre", ignore_index=True)
    element, loci = tiles["gene"].to_numpy(), data.mutations["locus"].to_numpy()
    flanks = fit_flanks(
        tiles,
        data.mutations,
        data.genome,
        data.sequenced,
        burden=data.cohort.tumours["burden"].to_numpy(),
        composition=data.spectra.composition,
    )
    contexts, expected, base_counts = _count_contexts(tiles, data, flanks, len(names))

    # Where elements overlap, a mutation counts in each of them.
    row, tile = find_overlaps(loci, loci + 1, *_get_edges(tiles))
    mutations = data.mutations.iloc[row].reset_index(drop=True)
    mutations = mutations.assign(gene=element[tile], exposure=flanks.local[tile])
    is_independent = (mutations["cluster"] != FURTHER_IN_CLUSTER).to_numpy()
    observed = np.bincount(tile[is_independent], minlength=len(tiles))
    rate_ratio, size, is_passenger = _fit_rate_ratio(element, observed, expected, flanks)
    exposure = contexts @ (rate_ratio * CHANNEL_OPPORTUNITIES).astype(np.float32)
    rates = fit_bound_rates(
        mutations[is_independent & is_passenger[mutations["gene"]]],
        exposure[is_passenger].sum(axis=0, dtype=float),
        flanks.rates,
        data.spectra.signature_fractions,
    )

    is_flanking = find_contained(build_site_windows(tiles, _TILE_LENGTH), loci)
    is_flanking &= ~find_contained(merge_intervals(starts, ends), loci)
    flank_mutations = data.mutations.loc[is_flanking, ["tumour", "locus"]]
    nearest_tile = find_nearest(tiles["centre"].to_numpy(), loci[is_flanking])
    contig = contig_of(tiles.groupby("gene")["centre"].first().to_numpy())
    bases = np.bincount(element, base_counts).astype(int)
    columns = {"sites": bases > 0, "bases": bases, "passenger": is_passenger, "size": size}
    background = ElementBackground(
        pd.DataFrame({"gene": names, **columns}),
        # Every base of an element is in its core, and has the same weight.
        mutations.rename(columns={"channel": "type"}).assign(
            exposure=rate_ratio * mutations["exposure"], outer=False, proximity_weight=1.0
        ),
        np.stack([exposure, np.zeros_like(exposure), exposure]),
        rates,
        flanks.rates @ CHANNEL_OPPORTUNITIES.sum(axis=0),
        count_by_chromosome(data.cohort, contig, data.spectra.passenger),
        flank_mutations.assign(gene=element[nearest_tile]),
    )
    return background, float(rate_ratio)
