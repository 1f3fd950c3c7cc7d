"""Test each codon for more mutated tumours than its sequence context and its gene explain."""

import numpy as np
import pandas as pd
from scipy.special import gammainc, gammaln, logsumexp

from peakdriver.selection.background.model import Background
from peakdriver.selection.classes import MISSENSE, SYNONYMOUS
from peakdriver.selection.codes import N_SNV_TYPES
from peakdriver.selection.reference import CodingReference
from peakdriver.stats.count_tests import condition_on_neutral
from peakdriver.stats.multiple_testing import MIN_P_VALUE, compute_log_q_values
from peakdriver.stats.regression import compute_posterior_mean

# SDs of a codon's log rate round what its context gives, over which the posterior is taken.
_SD_GRID = np.linspace(0.2, 2.0, 19)
# With few mutations to go by, the SD is near that of large cohorts.
_PRIOR_MEAN_SD = 1.0
# The SD of that prior, which covers the range of large cohorts.
_PRIOR_WIDTH = 0.3
# Standard normal values at which the rate is integrated; far up, since the tail is what counts.
_QUADRATURE_NODES = np.linspace(-5, 12, 86)
_LOG_WEIGHTS = -(_QUADRATURE_NODES**2) / 2 - logsumexp(-(_QUADRATURE_NODES**2) / 2)
# A codon lies in a driver gene if the gene's other mutations are in excess at this p.
_MAX_DRIVER_P = 1e-3


def find_hotspots(
    background: Background, reference: CodingReference, *, synonymous: bool = False
) -> pd.DataFrame:
    """Test each codon with a missense SNV in two or more tumours.

    A codon's count is Poisson, with its expected count times a log-normal factor whose SD is
    learned from passengers. Codons of genes with an excess elsewhere are a separate
    multiple-testing set, so q holds in each set. Hypermutators count, at rates of their own.

    Args:
        background: From `fit_background`.
        reference: The same genes.
        synonymous: Test synonymous mutations instead, as a negative control.

    Returns:
        hotspots.tsv, by rising p. Its `codon` counts from 1.
    """
    missense_codons = _count_codons(background, reference, [MISSENSE])
    synonymous_codons = _count_codons(background, reference, [SYNONYMOUS])
    passenger = background.genes["passenger"].to_numpy()
    codon_sd = _fit_codon_sd(
        pd.concat([synonymous_codons, missense_codons[passenger[missense_codons["gene"]]]])
    )

    table = synonymous_codons if synonymous else missense_codons
    table = table[table["tumours"] > 1]
    gene, tumours, expected = (table[name].to_numpy() for name in ("gene", "tumours", "expected"))
    tail = gammainc(tumours[:, None], expected[:, None] * _compute_rate_factors(codon_sd)) @ np.exp(
        _LOG_WEIGHTS
    )
    p = np.clip(tail, MIN_P_VALUE, 1)

    all_genes = np.arange(len(passenger))
    is_driver = (
        _compute_excess_p(background, all_genes, np.zeros(len(passenger), int)) < _MAX_DRIVER_P
    )
    excluded_counts = np.where(synonymous, 0, table.pop("background_tumours"))
    in_driver = _compute_excess_p(background, gene, excluded_counts) < _MAX_DRIVER_P
    codons = _count_sequenced_codons(background)
    q = np.ones(len(p))
    for rows, test_count in ((in_driver, codons[is_driver].sum()), (~in_driver, codons.sum())):
        q[rows] = np.exp(compute_log_q_values(np.log(p[rows]), test_count))
    names = background.genes["gene"].to_numpy()[gene]
    table = table.assign(gene=names, codon=table["codon"] + 1, p=p, q=q)
    return table.sort_values(["p", "gene", "codon"], ignore_index=True)


def _count_codons(
    background: Background, reference: CodingReference, classes: list[int]
) -> pd.DataFrame:
    """Return `gene`, `codon`, `tumours` and `expected` for the codons with an SNV of `classes`.

    `background_tumours` is `tumours` without the hypermutators.
    """
    mutations = background.mutations.assign(in_background=True)
    rates = background.rates[:, :N_SNV_TYPES].sum(axis=0)
    if (extra := background.hypermutator_mutations) is not None:
        mutations = pd.concat([mutations, extra.assign(in_background=False)])
        # Their spectra are unlike the cohort's, and their calls are many enough to give each rate.
        type_counts = np.bincount(extra["type"], minlength=N_SNV_TYPES)[:N_SNV_TYPES]
        exposure = background.exposure[:, :N_SNV_TYPES].sum(axis=(0, 2), dtype=float)
        rates = rates + (type_counts + 0.5) / (exposure + 1e-300)
    snvs = mutations[mutations["class"].isin(classes) & (mutations["type"] < N_SNV_TYPES)]
    table = (
        snvs.drop_duplicates(["gene", "codon", "tumour"])
        .groupby(["gene", "codon"], as_index=False)
        .agg(tumours=("tumour", "size"), background_tumours=("in_background", "sum"))
    )
    gene = table["gene"].to_numpy()
    # These two classes have the numbers of their consequences.
    by_context = reference.sum_codon_rates(gene, table["codon"].to_numpy(), rates, classes)
    by_gene = background.genes["scale"].to_numpy() * background.compute_gene_effects()[:, MISSENSE]
    return table.assign(expected=by_context * by_gene[gene])


def _compute_rate_factors(codon_sd: float) -> np.ndarray:
    return np.exp(codon_sd * _QUADRATURE_NODES - codon_sd**2 / 2)


def _fit_codon_sd(codons: pd.DataFrame) -> float:
    """Return the log-normal's SD, from how often mutated `codons` are mutated again."""
    # Codons of equal count and similar expectation are computed together.
    rounded = np.round(np.log(codons["expected"].to_numpy() + 1e-300), 1)
    codon_groups = pd.DataFrame({"tumours": codons["tumours"].to_numpy(), "log_mean": rounded})
    groups = codon_groups.value_counts().reset_index()
    tumours, mean = groups[["tumours"]].to_numpy(), np.exp(groups[["log_mean"]].to_numpy())
    likelihood = -(((_SD_GRID - _PRIOR_MEAN_SD) / _PRIOR_WIDTH) ** 2) / 2
    for index, codon_sd in enumerate(_SD_GRID):
        rate = mean * _compute_rate_factors(codon_sd)
        mass = logsumexp(
            tumours * np.log(rate) - rate - gammaln(tumours + 1) + _LOG_WEIGHTS, axis=1
        )
        any_hit = -np.expm1(-rate) @ np.exp(_LOG_WEIGHTS)
        likelihood[index] += groups["count"] @ (mass - np.log(any_hit))
    return compute_posterior_mean(_SD_GRID, likelihood)


def _compute_excess_p(
    background: Background, gene: np.ndarray, excluded_counts: np.ndarray
) -> np.ndarray:
    """Return each `gene`'s p for a nonsynonymous excess, without `excluded_counts` mutations."""
    observed, expected = (counts[gene] for counts in background.get_counts())
    return condition_on_neutral(
        observed[:, MISSENSE:].sum(axis=1) - excluded_counts,
        expected[:, MISSENSE:].sum(axis=1),
        neutral=observed[:, SYNONYMOUS],
        expected_neutral=expected[:, SYNONYMOUS],
        size=background.size,
    ).compute_upper_tail()


def _count_sequenced_codons(background: Background) -> np.ndarray:
    """Return each gene's number of callable codons, at nine possible SNVs each."""
    possible = background.exposure[:, :N_SNV_TYPES].sum(axis=(1, 2))
    return possible / np.maximum(background.genes["scale"].to_numpy(), 1e-300) / 9
