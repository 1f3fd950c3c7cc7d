"""The rate of every possible coding mutation in every tumour, without selection.

A gene's expected count is made here, as a product of three fits: each tumour's level and spectrum
(`fit_levels`), a rate for each type of mutation (`_fit_types`), and a factor for the gene's
covariates (`_fit_genes`). `Background.get_counts` sums that over the gene's possible mutations
and the tumours. The gene's synonymous mutations then give its effect λ.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from peakdriver.errors import InputError
from peakdriver.io.store.saved import Saved
from peakdriver.selection.background.neutrality import (
    PassengerRatio,
    estimate_passenger_ratio,
    validate_passenger_ratio,
)
from peakdriver.selection.background.track_effects import (
    MutationSample,
    ValueTrack,
    assign_folds,
    compute_held_out_gains,
    describe_effects,
    fit_effects,
    sample_bases,
    weight_opportunities,
)
from peakdriver.selection.classes import (
    CLASSES,
    FRAMESHIFT,
    INDEL_TYPE,
    INDELS,
    MISSENSE,
    N_TYPES,
    SYNONYMOUS,
    compute_class_exposure,
    select_coding_mutations,
)
from peakdriver.selection.codes import CHANNEL, N_SNV_CONSEQUENCES, N_SNV_TYPES
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.coverage import Coverage
from peakdriver.selection.dosage import ChromosomeCounts, count_by_chromosome
from peakdriver.selection.reference import CodingReference
from peakdriver.selection.spectra import Spectra
from peakdriver.stats.regression import (
    Regression,
    count_index_pairs,
    fit_counts,
    standardise_columns,
)

# The prior's weight, in mutations, that a type is as common in genes as the tumours' spectra say.
_TYPE_PRIOR_COUNT = 10.0
# A gene's covariate counts as at most this far from the mean, since its effect is exponential.
_MAX_COVARIATE_Z_SCORE = 5


@dataclass(frozen=True)
class Background(Saved):
    """The fitted rates. Expected counts are `exposure` times `rates`, summed over types.

    Attributes:
        genes: `gene`, whether it is a `passenger`, and `scale`: the exposure of one possible SNV.
        mutations: The observed ones, from `select_coding_mutations`.
        exposure: Possible mutations times the gene's factor, as genes × types × classes.
        rates: Mutations per unit of exposure, as tumours × types.
        level: Each tumour's expected number of passengers.
        size: α of the Gamma(α, α) gene effect λ, which is not in `exposure`.
        indel_size: The same for indels.
        chromosomes: Passengers by chromosome, from which differential tests read dosage.
        coverage: The cohort's. `exposure` already leaves out what some tumours could not show.
        passenger_ratio: Passengers' dN/dS as fitted. If it is too high, `exposure` and `scale`
            have been multiplied by it, for all but synonymous mutations. None without those.
        suspect_calls: The cohort's.
        hypermutator_mutations: As `mutations`, of the hypermutators. They are in no fit.
    """

    genes: pd.DataFrame
    mutations: pd.DataFrame
    exposure: np.ndarray
    rates: np.ndarray
    level: np.ndarray
    size: float
    indel_size: float
    chromosomes: ChromosomeCounts | None = None
    coverage: Coverage | None = None
    passenger_ratio: PassengerRatio | None = None
    suspect_calls: pd.DataFrame | None = None
    hypermutator_mutations: pd.DataFrame | None = None

    def get_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """Return observed and expected mutations, genes × classes, before the gene effect."""
        return self._totals

    @cached_property
    def _totals(self) -> tuple[np.ndarray, np.ndarray]:
        return _count_mutations(self.mutations, self.exposure, self.rates)

    def compute_gene_effects(self) -> np.ndarray:
        """Return genes × classes: λ's posterior mean given synonymous counts; 1 for indels."""
        observed, expected = self.get_counts()
        effect = (self.size + observed[:, [SYNONYMOUS]]) / (self.size + expected[:, [SYNONYMOUS]])
        return np.where(np.arange(len(CLASSES)) < FRAMESHIFT, effect, 1)

    def build_summary(self) -> dict[str, Any]:
        """Return the sizes of the gene effects, and the passenger genes' totals by class."""
        observed, expected = (n[self.genes["passenger"]].sum(axis=0) for n in self.get_counts())
        return {
            "tumours": len(self.level),
            "size": self.size,
            "indel_size": self.indel_size,
            "genes_left_out_of_fit": self.genes["gene"][~self.genes["passenger"]].tolist(),
            "observed": dict(zip(CLASSES, observed, strict=True)),
            "expected": dict(zip(CLASSES, expected, strict=True)),
        }


class BackgroundFit(NamedTuple):
    """`covariates` has one row per fitted effect: per unit of a track, and else per SD."""

    background: Background
    covariates: pd.DataFrame


def _count_mutations(
    mutations: pd.DataFrame, exposure: np.ndarray, rates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    expected = np.einsum("gtc,t->gc", exposure, rates.sum(axis=0))
    return count_index_pairs(mutations["gene"], mutations["class"], expected.shape), expected


def fit_levels(
    counts: np.ndarray,
    burden: np.ndarray,
    covariates: np.ndarray,
    *,
    callable_fraction: np.ndarray | float = 1,
) -> Regression:
    """Fit each tumour's expected count of passengers.

    Args:
        counts: Each tumour's observed passengers.
        burden: Each tumour's number of mutations.
        covariates: Standardised columns, as tumours × covariates.
        callable_fraction: The fraction of the callable regions that `counts` come from.

    Returns:
        The regression, with means for the whole of the callable regions.
    """
    columns = np.column_stack([standardise_columns(np.log(burden[:, None] + 0.5)), covariates])
    fit = fit_counts(counts, callable_fraction * (burden + 0.5), columns)
    return fit._replace(mean=fit.mean / callable_fraction)


def _fit_coding_levels(
    cohort: Cohort, neutral: pd.DataFrame, passenger: np.ndarray, covariates: np.ndarray
) -> Regression:
    burden = cohort.tumours["burden"].to_numpy()
    counts = np.bincount(neutral["tumour"], minlength=len(burden))
    if cohort.coverage is None:
        return fit_levels(counts, burden, standardise_columns(covariates))
    possible = cohort.opportunities.sum(axis=1)
    size = np.where(passenger, possible.sum(axis=1), possible[:, SYNONYMOUS])
    panel, panel_fraction = cohort.coverage.panel, cohort.coverage.fraction
    # Drivers make up more of a panel's burden than of an exome's, so each panel has its own level.
    columns = standardise_columns(
        np.column_stack([covariates, np.eye(panel_fraction.shape[1])[panel]])
    )
    return fit_levels(
        counts, burden, columns, callable_fraction=((size @ panel_fraction + 1) / size.sum())[panel]
    )


def _fit_types(
    neutral: pd.DataFrame, opportunities: np.ndarray, type_totals: np.ndarray
) -> np.ndarray:
    """Return, per type, the factor that converts a count into a rate per opportunity.

    Nonsynonymous passengers count, since many types are never synonymous; their level is free.
    """
    counts = count_index_pairs(neutral["type"], neutral["class"], opportunities.shape)
    channel = np.append(CHANNEL, [96, 97])
    prior = 1 / (np.bincount(channel, opportunities.sum(axis=1))[channel] + 1)
    expected = (type_totals * prior)[:, None] * opportunities
    by_type = np.ones(N_TYPES)
    for _ in range(20):
        by_effect = (counts.sum(axis=0) + 1) / (by_type @ expected + 1)
        by_type = (counts.sum(axis=1) + _TYPE_PRIOR_COUNT) / (
            expected @ by_effect + _TYPE_PRIOR_COUNT
        )
    return prior * by_type


def _fit_tracks(
    cohort: Cohort,
    reference: CodingReference,
    tracks: Mapping[str, ValueTrack],
    background: Background,
    neutral: pd.DataFrame,
) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the opportunities weighted by the tracks, and the tracks' effects."""
    passenger, scale = (background.genes[name].to_numpy() for name in ("passenger", "scale"))
    rates, has_synonymous = background.rates.sum(axis=0), cohort.has_synonymous

    def compute_mass(gene: np.ndarray, types: np.ndarray, consequence: np.ndarray) -> np.ndarray:
        is_counted = (consequence == SYNONYMOUS) | (
            passenger[gene] & (consequence < N_SNV_CONSEQUENCES)
        )
        is_counted &= (consequence != SYNONYMOUS) | has_synonymous
        return is_counted * scale[gene] * rates[types]

    bases = cohort.opportunities.sum() / 3
    possible, features = sample_bases(
        reference.iterate_batches(cohort.covered), tracks, compute_mass, bases=bases
    )
    snvs = neutral[neutral["type"] < N_SNV_TYPES]
    observed = MutationSample(
        snvs["gene"].to_numpy(), np.ones(len(snvs)), features.get_snv_features(snvs)
    )
    coefficients, errors = fit_effects(possible, observed, size=background.size)
    table = describe_effects("track", tracks, coefficients[:-1], errors[:-1])
    folds = assign_folds(reference.genes["contig"].to_numpy())
    table["held_out_gain"] = compute_held_out_gains(
        possible, observed, size=background.size, folds=folds
    )
    table.loc[np.ptp(possible.features, axis=0) == 0, "effect":] = np.nan
    [weighted] = weight_opportunities(
        reference.iterate_batches(cohort.covered), features, coefficients[:-1], genes=len(scale)
    )
    weighted[:, :, SYNONYMOUS] *= has_synonymous
    return weighted, table


def _fit_genes(
    genes: pd.DataFrame,
    mutations: pd.DataFrame,
    exposure: np.ndarray,
    rates: np.ndarray,
    level: np.ndarray,
    covariates: np.ndarray,
) -> tuple[Background, Regression]:
    """Scale `exposure`, in place, by regressions of synonymous mutations and of indels.

    Where synonymous calls are absent, the missense ones of passenger genes take their place.
    `genes["scale"]` is the callable fraction of each gene's mutations.
    """
    callable_fraction = genes["scale"].to_numpy()
    exposure *= callable_fraction[:, None, None]
    observed, expected = _count_mutations(mutations, exposure, rates)
    passenger, has_synonymous = genes["passenger"].to_numpy(), expected[:, SYNONYMOUS].any()
    neutral_class, is_neutral = (SYNONYMOUS, True) if has_synonymous else (MISSENSE, passenger)
    neutral_counts = observed[:, neutral_class]
    fit = fit_counts(neutral_counts, expected[:, neutral_class], covariates, use=is_neutral)
    scale = np.exp(fit.coefficients[0] + covariates @ fit.coefficients[1:])
    exposure[:, :INDEL_TYPE] *= scale[:, None, None]

    is_indel = mutations["type"] == INDEL_TYPE
    # Polymerase slippage recurs in repeats, so an indel counts once per position.
    distinct = mutations[is_indel].drop_duplicates(["gene", "locus"])
    length = expected[:, FRAMESHIFT]
    local_rate = (
        scale * (fit.size + observed[:, SYNONYMOUS]) / (fit.size + has_synonymous * fit.mean)
    )
    indels = fit_counts(
        np.bincount(distinct["gene"], minlength=len(genes)),
        length,
        np.column_stack([standardise_columns(np.log(local_rate)[:, None]), covariates]),
        use=passenger,
    )
    # Before any are seen, four indels in five are taken to shift the frame.
    indel_counts = observed[passenger][:, INDELS].sum(axis=0) + np.array([4, 1])
    factor = np.divide(indels.mean, length, out=np.zeros(len(genes)), where=length > 0)
    exposure[:, INDEL_TYPE, FRAMESHIFT:] *= factor[:, None] * indel_counts / indel_counts.sum()
    genes = genes.assign(scale=scale * callable_fraction)
    # Add the sampling variance of the overall rate, which follows the neutral count.
    size = 1 / (1 / fit.size + 1 / (neutral_counts.sum(where=is_neutral) + 0.5))
    return Background(genes, mutations, exposure, rates, level, size, indels.size), fit


def _calibrate_background(background: Background) -> Background:
    """Run the control of passengers' dN/dS, and allow for synonymous calls that were lost."""
    observed, expected = (counts[:, [SYNONYMOUS, MISSENSE]] for counts in background.get_counts())
    if not expected[:, 0].any():
        return background
    ratio = estimate_passenger_ratio(observed, expected)
    validate_passenger_ratio(ratio)
    genes = background.genes
    if ratio.is_too_high:
        background.exposure[:, :INDEL_TYPE, MISSENSE:] *= ratio.estimate
        genes = genes.assign(scale=genes["scale"] * ratio.estimate)
    return replace(background, genes=genes, passenger_ratio=ratio)


def _align_covariates(covariates: pd.DataFrame | None, genes: pd.Series) -> pd.DataFrame:
    if covariates is None:
        return pd.DataFrame(index=genes)
    if not genes.isin(covariates.index).any():
        raise InputError(
            covariates.attrs.get("path", "gene covariates"),
            f"none of its genes is in the gene models, which have names such as {genes.iloc[0]}",
            "Name the genes by those symbols",
        )
    return covariates.reindex(genes)


def fit_background(
    cohort: Cohort,
    reference: CodingReference,
    spectra: Spectra,
    *,
    gene_covariates: pd.DataFrame | None = None,
    sample_covariates: pd.DataFrame | None = None,
    tracks: Mapping[str, ValueTrack] | None = None,
    peaks: Mapping[str, ValueTrack] | None = None,
) -> BackgroundFit:
    """Fit the tumours' rates, then the genes', then the tracks'.

    Args:
        cohort: From `build_cohort`.
        reference: The same genes as the cohort was built on.
        spectra: From `fit_spectra`.
        gene_covariates: Numbers indexed by gene name. A missing value counts as the mean.
        sample_covariates: Numbers with a row for each tumour.
        tracks: Values along the genome that may change the rate at single bases.
        peaks: The same, for the windows round each sample's binding sites.

    Returns:
        The fitted rates, and the rows of covariates.tsv.

    Raises:
        InputError: Passenger genes have a dN/dS far below 1.
    """
    mutations = select_coding_mutations(cohort.events, cohort.opportunities)
    passenger = spectra.passenger
    neutral = mutations[passenger[mutations["gene"]] | (mutations["class"] == SYNONYMOUS)]
    by_sample = cohort.tumours[[]] if sample_covariates is None else sample_covariates
    levels = _fit_coding_levels(cohort, neutral, passenger, by_sample.to_numpy(float))
    callable_fraction = cohort.compute_callable_fraction(levels.mean)
    exposure = compute_class_exposure(cohort.opportunities)
    opportunities = np.einsum("gtc,g->tc", exposure, passenger * callable_fraction, dtype=float)
    opportunities[:, SYNONYMOUS] = callable_fraction @ exposure[:, :, SYNONYMOUS]
    tumour_type_counts = levels.mean[:, None] * spectra.composition
    rates = tumour_type_counts * _fit_types(neutral, opportunities, tumour_type_counts.sum(axis=0))

    genes = reference.genes[["gene"]].assign(passenger=passenger, scale=callable_fraction)
    by_gene = _align_covariates(gene_covariates, genes["gene"])
    columns = np.clip(
        standardise_columns(by_gene.to_numpy(float)),
        -_MAX_COVARIATE_Z_SCORE,
        _MAX_COVARIATE_Z_SCORE,
    )
    background, gene_fit = _fit_genes(genes, mutations, exposure, rates, levels.mean, columns)
    tables = []
    by_base = {("track", name): track for name, track in (tracks or {}).items()}
    by_base |= {("peaks", name): track for name, track in (peaks or {}).items()}
    if by_base:
        labelled_tracks = {f"{kind} {name}": track for (kind, name), track in by_base.items()}
        weighted, table = _fit_tracks(cohort, reference, labelled_tracks, background, neutral)
        table[["kind", "covariate"]] = list(by_base)
        tables.append(table)
        exposure = compute_class_exposure(weighted)
        background, gene_fit = _fit_genes(genes, mutations, exposure, rates, levels.mean, columns)
    sample_columns = slice(2, 2 + by_sample.shape[1])
    tables += [
        describe_effects("gene", by_gene.columns, gene_fit.coefficients[1:], gene_fit.errors[1:]),
        describe_effects(
            "sample",
            by_sample.columns,
            levels.coefficients[sample_columns],
            levels.errors[sample_columns],
        ),
    ]
    chromosomes = count_by_chromosome(cohort, reference.genes["contig"].to_numpy(), passenger)
    background = replace(
        _calibrate_background(background),
        chromosomes=chromosomes,
        coverage=cohort.coverage,
        suspect_calls=cohort.suspect_calls,
        hypermutator_mutations=None
        if cohort.hypermutator_events is None
        else select_coding_mutations(cohort.hypermutator_events, cohort.opportunities),
    )
    return BackgroundFit(background, pd.concat(tables, ignore_index=True))
