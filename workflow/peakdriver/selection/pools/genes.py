"""Tests for selection over a pool of cohorts, and in each of them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from peakdriver.errors import InputError
from peakdriver.selection.classes import INDELS, SYNONYMOUS
from peakdriver.selection.gene_test.counts import GeneCounts, remove_shared_artefacts
from peakdriver.selection.gene_test.excess import compute_excess_p_values, tabulate_genes
from peakdriver.selection.pools.empirical_bayes import compute_informed_tests
from peakdriver.selection.pools.rates import (
    apply_pooled_rates,
    compute_posterior_rate,
    scale_indel_means,
)
from peakdriver.selection.reference import CodingReference
from peakdriver.stats.count_tests import Count
from peakdriver.stats.multiple_testing import compute_q_values, compute_simes_p
from peakdriver.stats.regression import fit_size

# Two tumours with exactly the same missense codons, and this many, are one.
_MIN_FINGERPRINT_CODONS = 5


class PoolGenes(NamedTuple):
    """genes.tsv and genes_by_cohort.tsv."""

    genes: pd.DataFrame
    genes_by_cohort: pd.DataFrame


def find_pool_genes(cohorts: Mapping[str, GeneCounts], reference: CodingReference) -> PoolGenes:
    """Test each gene over all `cohorts`, and in each with the others as its prior.

    A gene's p over all is the smaller of two, doubled: that of the summed counts, which finds weak
    selection in many cohorts, and Simes's over the cohorts, which finds strong selection in one.

    Args:
        cohorts: Each cohort's counts, by name.
        reference: The coding genes.

    Returns:
        genes.tsv and genes_by_cohort.tsv.
    """
    _validate_distinct_tumours(cohorts)
    counts = remove_shared_artefacts(list(cohorts.values()))
    rescaled = apply_pooled_rates(counts)
    sequenced = np.array([cohort.expected.any(axis=1) for cohort in counts])
    cohort_p = np.where(
        sequenced, [compute_excess_p_values(cohort)["p"] for cohort in rescaled], np.nan
    )

    table = tabulate_genes(_sum_counts(counts)).drop(columns="q").rename(columns={"p": "p_summed"})
    table["p_best_cohort"] = compute_simes_p(cohort_p)[table.index]
    table["p"] = np.minimum(2 * np.minimum(table["p_summed"], table["p_best_cohort"]), 1)
    table["q"] = compute_q_values(table["p"].to_numpy())

    parts = {
        name: compute_informed_tests(rescaled, index, cohort_p, reference)[sequenced[index]]
        for index, name in enumerate(cohorts)
    }
    by_cohort = pd.concat(parts, names=["cohort"]).reset_index(level=0)
    by_cohort.insert(0, "gene", by_cohort.pop("gene"))
    return PoolGenes(
        table.sort_values(["p", "gene"], ignore_index=True),
        by_cohort.sort_values(["q", "p", "gene", "cohort"], ignore_index=True),
    )


def _validate_distinct_tumours(cohorts: Mapping[str, GeneCounts]) -> None:
    """Raise `InputError` for a tumour in two cohorts. Distinct tumours may have one name."""
    owners: dict[int, str] = {}
    for name, counts in cohorts.items():
        codons = pd.util.hash_pandas_object(counts.missense[["gene", "codon"]], index=False)
        by_tumour = codons.groupby(counts.missense["tumour"])
        for fingerprint in by_tumour.sum()[by_tumour.size() >= _MIN_FINGERPRINT_CODONS].tolist():
            if (owner := owners.setdefault(fingerprint, name)) != name:
                raise InputError(
                    "pool",
                    f"its cohorts {owner} and {name} hold the same tumours",
                    "Pool only cohorts that share no tumour",
                )


def _sum_counts(cohorts: Sequence[GeneCounts]) -> GeneCounts:
    """Return the counts of all tumours together, with one gene effect for all cohorts."""
    observed, independent, expected = (
        np.sum([getattr(counts, name) for counts in cohorts], axis=0)
        for name in ("observed", "independent", "expected")
    )
    passenger = np.all([counts.genes["passenger"] for counts in cohorts], axis=0)
    size = fit_size(observed[:, SYNONYMOUS], expected[:, SYNONYMOUS])
    synonymous = Count(
        observed[:, SYNONYMOUS], expected[:, SYNONYMOUS] + 1e-12, np.full(len(observed), size)
    )
    scale_indel_means(expected, compute_posterior_rate(synonymous)[0])
    indels = (part[passenger][:, INDELS].sum(axis=1) for part in (independent, expected))
    weights = [counts.rates.sum() for counts in cohorts]
    return GeneCounts(
        genes=cohorts[0].genes[["gene"]].assign(passenger=passenger),
        observed=observed,
        independent=independent,
        expected=expected,
        size=np.full(len(observed), 1 / (1 / size + 1 / (observed[:, SYNONYMOUS].sum() + 0.5))),
        indel_size=fit_size(*indels),
        missense=pd.concat([counts.missense for counts in cohorts], ignore_index=True),
        same_codon_probability=np.average(
            [counts.same_codon_probability for counts in cohorts], 0, weights
        ),
        rates=np.sum([counts.rates for counts in cohorts], axis=0),
    )
