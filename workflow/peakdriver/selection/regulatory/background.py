"""The null of regulatory elements: local rate × tumour's spectrum × the profile of the sites."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from peakdriver.genomics.intervals import (
    Intervals,
    find_contained,
    find_nearest,
    intersect_intervals,
    sum_interval_lengths,
)
from peakdriver.io.genome import Genome
from peakdriver.io.store.saved import Saved
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.dosage import ChromosomeCounts, count_by_chromosome
from peakdriver.selection.reference import CodingReference
from peakdriver.selection.regulatory.description import describe_samples, describe_sites
from peakdriver.selection.regulatory.elements import (
    MAX_SITE_DISTANCE,
    Elements,
    build_site_windows,
    compute_proximity_weight,
    find_sequenced,
    is_outer,
    iterate_bases,
)
from peakdriver.selection.regulatory.flanks import (
    CHANNEL_OPPORTUNITIES,
    FURTHER_IN_CLUSTER,
    N_CHANNELS,
    Flanks,
    fit_flanks,
    select_noncoding_mutations,
)
from peakdriver.selection.regulatory.site_profile import (
    BIN_ENDS,
    BIN_OF_DISTANCE,
    RateProfile,
    fit_bound_rates,
    fit_profile,
)
from peakdriver.selection.spectra import Spectra
from peakdriver.stats.count_tests import Count
from peakdriver.stats.multiple_testing import compute_q_values
from peakdriver.stats.regression import compute_log_pmf, compute_posterior_mean, fit_size

CORE, OUTER, WEIGHTED = range(3)
# Genes with an excess at this q are kept out of the profile.
_CANDIDATE_Q = 0.1
# Many selected elements inflate the first estimate of the dispersion, which would then mask them
# all. So the first screen assumes a negative binomial size of at least this.
_MIN_INITIAL_SIZE = 4.0
# Candidate fractions of the variance between sites that a gene's sites have in common.
_CORRELATION_GRID = np.linspace(0, 1, 11)


@dataclass(frozen=True)
class ElementBackground(Saved):
    """Expected counts are `exposure` (3 × genes × types) times `rates` (tumours × types).

    `exposure` holds the windows' cores, their outer parts, and both weighted by `proximity_weight`.
    Types are the 98 channels in unbound DNA, and then in each sample's bound DNA. `genes` has
    `gene`, `sites`, `bases`, `passenger`, and `size`, the α of its Gamma effect. `mutations` has
    `gene`, `tumour`, `locus`, `alt`, `type`, `cluster`, `outer`, `proximity_weight` and `exposure`.
    `flank_mutations` has `gene`, `tumour` and `locus` of those near a site but outside its window.
    """

    genes: pd.DataFrame
    mutations: pd.DataFrame
    exposure: np.ndarray
    rates: np.ndarray
    level: np.ndarray
    chromosomes: ChromosomeCounts
    flank_mutations: pd.DataFrame


class ElementFit(NamedTuple):
    """The null, with regulatory_sites.tsv, site_profile.tsv and its part of regulatory.json."""

    background: ElementBackground
    sites: pd.DataFrame
    profile: pd.DataFrame
    summary: dict[str, Any]


def _find_nearest_sites(sites: pd.DataFrame, loci: np.ndarray) -> pd.DataFrame:
    """Each locus's nearest site, its distance, and whether it is in that site's element."""
    centres = sites["centre"].to_numpy()
    site = find_nearest(centres, loci)
    distance = np.abs(loci - centres[site])
    half_width = np.where(sites["gene"] >= 0, sites["half_width"], -1)
    return pd.DataFrame(
        {"site": site, "distance": distance, "inside": distance <= half_width[site]}
    )


def _iterate_site_bases(
    sites: pd.DataFrame, genome: Genome, intervals: Intervals
) -> Iterator[pd.DataFrame]:
    for loci, context, _ in iterate_bases(genome, intervals):
        yield _find_nearest_sites(sites, loci).assign(context=context)


def _sum_by_site_and_bin(
    positions: pd.DataFrame, values: np.ndarray, site_count: int
) -> np.ndarray:
    """Sums of `values` as (outside, inside the window) × sites × distance bins."""
    row = positions["inside"].to_numpy() * site_count + positions["site"].to_numpy()
    cells = row * len(BIN_ENDS) + BIN_OF_DISTANCE[positions["distance"]]
    shape = 2, site_count, len(BIN_ENDS)
    return np.bincount(cells, values, np.prod(shape)).reshape(shape)


def fit_element_sizes(
    gene: np.ndarray,
    observed: np.ndarray,
    expected: np.ndarray,
    uncertainty: np.ndarray,
    passenger: np.ndarray,
) -> Count:
    """Return each element's count with its negative binomial size, from the counts of its sites.

    Of the variation between sites, a fitted fraction is common to a gene's sites, and the rest
    averages out over them. Sites with poorer flanks than most vary more.

    Args:
        gene: Each site's element.
        observed: Each site's mutations.
        expected: Their expected number.
        uncertainty: The squared coefficient of variation of each site's local rate.
        passenger: A mask of the elements to fit on.
    """

    def sum_by_gene(values: np.ndarray) -> np.ndarray:
        return np.bincount(gene, values, len(passenger))

    is_passenger = passenger[gene]
    between_sites = 1 / fit_size(observed[is_passenger], expected[is_passenger])
    gene_counts, mean = sum_by_gene(observed), sum_by_gene(expected) + 1e-12
    concentration = np.maximum(sum_by_gene(expected**2) / mean**2, 1e-3)
    mean_uncertainty = expected @ uncertainty / (expected.sum() + 1e-12)
    extra = np.maximum(sum_by_gene(expected * uncertainty) / mean - mean_uncertainty, 0)

    def compute_size(correlation: float) -> np.ndarray:
        return 1 / (between_sites * (correlation + (1 - correlation) * concentration) + extra)

    likelihood = [
        compute_log_pmf(gene_counts, mean, compute_size(correlation))[passenger].sum()
        for correlation in _CORRELATION_GRID
    ]
    return Count(
        gene_counts, mean, compute_size(compute_posterior_mean(_CORRELATION_GRID, likelihood))
    )


def find_passenger_elements(count: Count, *, is_first: bool) -> np.ndarray:
    """Return a mask of the elements without an excess in `count`; `is_first` in a first screen."""
    if is_first:
        count = count._replace(size=np.maximum(count.size, _MIN_INITIAL_SIZE))
    p = np.where(count.mean > 1e-11, count.compute_upper_tail(), np.nan)
    return ~(compute_q_values(p) < _CANDIDATE_Q)


def _fit_profiles(
    sites: pd.DataFrame,
    observed: np.ndarray,
    expected: np.ndarray,
    flanks: Flanks,
    *,
    gene_count: int,
    sample_count: int,
    flat: bool,
) -> tuple[list[RateProfile], np.ndarray, np.ndarray]:
    """Profiles, and each gene's size and whether it is a passenger: each is needed for the next."""
    gene, sample = np.maximum(sites["gene"].to_numpy(), 0), sites["sample"].to_numpy()
    passenger = np.ones(gene_count, bool)
    for step in range(5):
        sample_masks = [passenger[gene] & (sample == k) for k in range(sample_count)]
        profiles = [
            RateProfile(np.ones(len(BIN_ENDS)), 0)
            if flat
            else fit_profile(observed[:, rows].sum((0, 1)), expected[:, rows].sum((0, 1)))
            for rows in sample_masks
        ]
        mean = np.vecdot(expected[1], np.array([profile.ratios for profile in profiles])[sample])
        count = fit_element_sizes(
            gene, observed[1].sum(axis=1), mean, flanks.uncertainty, passenger
        )
        passenger = find_passenger_elements(count, is_first=step == 0)
    return profiles, count.size, passenger


def _weight_positions(
    positions: pd.DataFrame, sites: pd.DataFrame, profiles: list[RateProfile], local: np.ndarray
) -> pd.DataFrame:
    """Return the bases in windows, with weights and `zone` (0, or 1 + the bound sample)."""
    positions = positions[positions["inside"]]
    site, distance = positions["site"].to_numpy(), positions["distance"].to_numpy()
    sample, position_sd = sites["sample"].to_numpy()[site], sites["position_sd"].to_numpy()[site]
    ratios, bound = (np.array(part) for part in zip(*profiles, strict=True))
    return positions.assign(
        gene=sites["gene"].to_numpy()[site],
        zone=np.where(BIN_OF_DISTANCE[distance] < bound[sample], 1 + sample, 0),
        exposure=local[site] * ratios[sample, BIN_OF_DISTANCE[distance]],
        outer=is_outer(distance, position_sd),
        proximity_weight=compute_proximity_weight(distance, position_sd),
    )


def _sum_exposure(batches: Iterator[pd.DataFrame], gene_count: int, zone_count: int) -> np.ndarray:
    """3 × genes × zones × channels."""
    totals = np.zeros((3, gene_count * zone_count * 64), np.float32)
    for bases in batches:
        cells = ((bases["gene"] * zone_count + bases["zone"]) * 64 + bases["context"]).to_numpy()
        for part, factor in enumerate([~bases["outer"], bases["outer"], bases["proximity_weight"]]):
            totals[part] += np.bincount(cells, bases["exposure"] * factor, totals.shape[1])
    return totals.reshape(3, gene_count, zone_count, 64) @ CHANNEL_OPPORTUNITIES.astype(np.float32)


def _count_by_distance(
    sites: pd.DataFrame, mutations: pd.DataFrame, flanks: Flanks, batches: Iterator[pd.DataFrame]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return observed and expected counts by site and distance bin, and each site's bases."""
    independent = (mutations["cluster"] != FURTHER_IN_CLUSTER).to_numpy()
    observed = _sum_by_site_and_bin(mutations, independent, len(sites))
    expected, bases = np.zeros(observed.shape), np.zeros(len(sites), int)
    by_context = CHANNEL_OPPORTUNITIES @ flanks.rates.sum(axis=0)
    for batch in batches:
        expected += _sum_by_site_and_bin(batch, by_context[batch["context"]], len(sites))
        bases += np.bincount(batch["site"][batch["inside"]], minlength=len(sites))
    return observed, expected * flanks.local[:, None], bases


def _fit_zone_rates(
    mutations: pd.DataFrame,
    exposure: np.ndarray,
    passenger: np.ndarray,
    flanks: Flanks,
    spectra: Spectra,
) -> list[np.ndarray]:
    """Rates as tumours × channels, for unbound DNA and then for each sample's bound DNA."""
    neutral = mutations[passenger[mutations["gene"]] & (mutations["cluster"] != FURTHER_IN_CLUSTER)]
    by_zone = exposure[:WEIGHTED, passenger].sum(axis=(0, 1), dtype=float)
    return [
        fit_bound_rates(
            neutral[neutral["zone"] == zone], total, flanks.rates, spectra.signature_fractions
        )
        for zone, total in enumerate(by_zone)
    ]


def fit_element_background(
    cohort: Cohort,
    reference: CodingReference,
    genome: Genome,
    spectra: Spectra,
    elements: Elements,
    *,
    flanks_only: bool = False,
) -> ElementFit:
    """Fit the neutral mutation rate in the windows around all binding sites.

    The flanks give each site's local rate, all sites together the profile by distance, and the
    windows of passenger genes each tumour's rates in bound DNA.

    Args:
        cohort: The annotated mutations.
        reference: The genes that the sites are assigned to.
        genome: The reference sequence.
        spectra: From `fit_spectra`.
        elements: From `assign_sites`.
        flanks_only: Whether to omit the profile and the rates in bound DNA, as a benchmark does to
            show the false positives that they prevent.
    """
    sites, sample_count, gene_count = elements.sites, len(elements.samples), len(reference.genes)
    sequenced, design = find_sequenced(cohort, reference, genome)
    mutations, burden = (
        select_noncoding_mutations(cohort, sequenced),
        cohort.tumours["burden"].to_numpy(),
    )
    flanks = fit_flanks(
        sites, mutations, genome, sequenced, burden=burden, composition=spectra.composition
    )

    near_sites = intersect_intervals(build_site_windows(sites, MAX_SITE_DISTANCE), sequenced)
    mutations = mutations[find_contained(near_sites, mutations["locus"].to_numpy())].reset_index(
        drop=True
    )
    mutations = mutations.join(_find_nearest_sites(sites, mutations["locus"].to_numpy()))
    observed, expected, bases = _count_by_distance(
        sites, mutations, flanks, _iterate_site_bases(sites, genome, near_sites)
    )
    profiles, size, passenger = _fit_profiles(
        sites,
        observed,
        expected,
        flanks,
        gene_count=gene_count,
        sample_count=sample_count,
        flat=flanks_only,
    )

    windows = build_site_windows(sites, sites["half_width"].to_numpy())
    weight_positions = partial(
        _weight_positions, sites=sites, profiles=profiles, local=flanks.local
    )
    flank_mutations = mutations.assign(gene=sites["gene"].to_numpy()[mutations["site"]])
    flank_mutations = flank_mutations[~mutations["inside"] & (flank_mutations["gene"] >= 0)]
    mutations = weight_positions(mutations)
    batches = map(
        weight_positions,
        _iterate_site_bases(sites, genome, intersect_intervals(windows, sequenced)),
    )
    exposure = _sum_exposure(batches, gene_count, sample_count + 1)
    if flanks_only:
        rates = [flanks.rates] * (sample_count + 1)
    else:
        rates = _fit_zone_rates(mutations, exposure, passenger, flanks, spectra)

    tested = bases > 0
    mutations["type"] = mutations["zone"] * N_CHANNELS + mutations["channel"]
    background = ElementBackground(
        reference.genes[["gene"]].assign(
            sites=np.bincount(sites["gene"][tested], minlength=gene_count),
            bases=np.bincount(sites["gene"][tested], bases[tested], gene_count).astype(int),
            passenger=passenger,
            size=size,
        ),
        mutations.drop(columns=["channel", "site", "distance", "inside", "zone"]),
        exposure.reshape(3, gene_count, -1),
        np.column_stack(rates),
        flanks.rates @ CHANNEL_OPPORTUNITIES.sum(axis=0),
        count_by_chromosome(cohort, reference.genes["contig"].to_numpy(), spectra.passenger),
        flank_mutations[["gene", "tumour", "locus"]],
    )
    by_site = describe_sites(elements, reference.genes, genome).assign(
        sequenced_bases=bases,
        local_rate=flanks.local,
        mutations=np.bincount(mutations["site"], minlength=len(sites)),
    )
    neutral = passenger[np.maximum(sites["gene"], 0)]
    profile, by_sample = describe_samples(
        elements,
        profiles,
        observed.sum(axis=0),
        expected.sum(axis=0),
        neutral=neutral,
        tested=tested,
    )
    with_gene = sites[sites["gene"] >= 0]
    summary = {
        "sequenced": design,
        "sites": len(sites),
        "sites_tested": tested.sum(),
        "window_bases": sum_interval_lengths(
            build_site_windows(with_gene, with_gene["half_width"].to_numpy())
        ),
        "bases_tested": bases.sum(),
        "flank_mutations": flanks.mutation_count,
        "samples": by_sample,
    }
    return ElementFit(background, by_site, profile, summary)
