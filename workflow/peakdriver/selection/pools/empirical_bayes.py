"""One cohort's genes, tested with the other cohorts of its pool as an empirical Bayes prior.

The others say which genes are drivers, and where in those the drivers fall. The cohort's own
mutations play no part in either, so its p-values stay valid if a gene is neutral in this tissue.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from peakdriver.selection.classes import FRAMESHIFT, INFRAME, MISSENSE, SYNONYMOUS, TRUNCATING
from peakdriver.selection.gene_test.counts import GeneCounts
from peakdriver.selection.gene_test.excess import estimate_passenger_excess
from peakdriver.selection.reference import CodingReference
from peakdriver.stats.count_tests import Count, compute_weighted_sum_tail
from peakdriver.stats.multiple_testing import compute_q_values, compute_simes_p

# Missense mutations by how many tumours of other cohorts have one at their codon: 0, 1 or more.
# Then come truncating SNVs, frameshifts and in-frame indels.
_RECURRENCE_BIN_COUNT = 3
_OTHER_CLASSES = (TRUNCATING, [FRAMESHIFT], [INFRAME])
# The Dirichlet prior, in drivers, over those six categories.
_PRIOR_DRIVERS = np.array([1.0, 0.1, 0.1, 0.4, 0.3, 0.1])
# A gene is known if the other cohorts find it at this q.
_KNOWN_GENE_FDR = 0.1
# A cohort supports a gene below this p.
_MAX_SUPPORTING_P = 0.01
# The fraction of a known gene's error rate that is kept for a pattern specific to the cohort.
_SINGLE_COHORT_FRACTION = 0.1
# The weights are optimal for this many drivers, the smallest excess that is detectable.
_MIN_DRIVER_COUNT = 2.0
# Or for this many SDs of the passenger count, if that is more.
_DRIVER_SD_COUNT = 2.0


def compute_informed_tests(
    cohorts: Sequence[GeneCounts],
    cohort_index: int,
    cohort_p: np.ndarray,
    reference: CodingReference,
) -> pd.DataFrame:
    """Test one cohort's genes with the others as the prior.

    Args:
        cohorts: From `apply_pooled_rates`.
        cohort_index: The cohort to test.
        cohort_p: The single-cohort p-values, cohorts × genes.
        reference: The coding genes.

    Returns:
        The cohort's rows of genes_by_cohort.tsv, in the order of `reference`.
    """
    cohort = cohorts[cohort_index]
    other_cohorts = [counts for index, counts in enumerate(cohorts) if index != cohort_index]
    evidence = _test_other_cohorts(other_cohorts, np.delete(cohort_p, cohort_index, axis=0))
    is_known = (compute_q_values(evidence) < _KNOWN_GENE_FDR) & np.isfinite(cohort_p[cohort_index])

    codon_hits = pd.concat([counts.missense for counts in other_cohorts]).value_counts(
        ["gene", "codon"]
    )
    observed, mean = _count_by_category(cohort, codon_hits, is_known, reference)
    pattern = _estimate_driver_pattern(other_cohorts, codon_hits, is_known)
    drivers = np.maximum(
        _MIN_DRIVER_COUNT, _DRIVER_SD_COUNT * np.sqrt(mean.sum(axis=1, keepdims=True))
    )
    weights = np.where(mean > 0, np.log1p(drivers * pattern / np.maximum(mean, 1e-12)), 0)
    size = np.minimum(cohort.size + cohort.observed[:, SYNONYMOUS], cohort.indel_size)[is_known]
    p = cohort_p[cohort_index].copy()
    informed_p = compute_weighted_sum_tail(observed, mean, weights, size)
    p[is_known] = np.minimum(
        np.minimum(
            informed_p / (1 - _SINGLE_COHORT_FRACTION), p[is_known] / _SINGLE_COHORT_FRACTION
        ),
        1,
    )

    q = np.full(len(p), np.nan)
    q[~is_known] = compute_q_values(p[~is_known])
    # A gene that more of the others show is likelier to be selected here too.
    priority = np.sqrt(
        1
        + np.sum(np.delete(cohort_p, cohort_index, axis=0)[:, is_known] < _MAX_SUPPORTING_P, axis=0)
    )
    q[is_known] = (
        compute_q_values(p[is_known] / (priority / priority.mean())) if is_known.any() else []
    )
    at_hotspots = np.zeros(len(p), int)
    at_hotspots[is_known] = observed[:, _RECURRENCE_BIN_COUNT - 1]
    return cohort.genes[["gene"]].assign(
        observed=cohort.observed[:, MISSENSE:].sum(axis=1),
        expected=_compute_local_means(cohort)[:, MISSENSE:].sum(axis=1),
        known=is_known,
        at_known_hotspots=at_hotspots,
        p=p,
        q=q,
    )


def _compute_local_means(counts: GeneCounts) -> np.ndarray:
    """Return the expected mutations given the synonymous ones, as genes × classes."""
    mean = counts.expected.copy()
    rate = (counts.size + counts.observed[:, SYNONYMOUS]) / (counts.size + mean[:, SYNONYMOUS])
    mean[:, MISSENSE:FRAMESHIFT] *= rate[:, None]
    for classes in ([MISSENSE], TRUNCATING):
        mean[:, classes] *= estimate_passenger_excess(counts, classes)
    return mean


def _test_other_cohorts(other_cohorts: Sequence[GeneCounts], cohort_p: np.ndarray) -> np.ndarray:
    """Return each gene's p for selection in any of `other_cohorts`, or in all together."""
    observed = np.sum([counts.independent for counts in other_cohorts], axis=0)
    means = np.array([_compute_local_means(counts) for counts in other_cohorts])
    # The precision of the gene's rate is that of the other cohorts' synonymous mutations.
    synonymous = np.sum([counts.observed[:, SYNONYMOUS] for counts in other_cohorts], axis=0)
    size = np.max([counts.size for counts in other_cohorts], axis=0) + synonymous
    tails = [compute_simes_p(cohort_p)]
    for classes in ([MISSENSE], [*TRUNCATING, FRAMESHIFT]):
        mean = means[:, :, classes].sum(axis=(0, 2))
        tails.append(Count(observed[:, classes].sum(axis=1), mean, size).compute_upper_tail())
    return compute_simes_p(np.array(tails))


def _count_by_category(
    cohort: GeneCounts, codon_hits: pd.Series, is_known: np.ndarray, reference: CodingReference
) -> tuple[np.ndarray, np.ndarray]:
    """Return the known genes' observed and expected mutations, in the six categories."""
    genes, means = len(is_known), _compute_local_means(cohort)
    codons = codon_hits.reset_index(name="tumours")
    gene, recurrence = codons["gene"].to_numpy(), np.minimum(codons["tumours"].to_numpy(), 2)
    per_allele = cohort.genes["scale"].to_numpy() * _compute_gene_factor(cohort, means)
    rate = per_allele[gene] * reference.sum_codon_rates(
        gene, codons["codon"].to_numpy(), cohort.rates, [MISSENSE]
    )
    hits = (
        cohort.missense.value_counts(["gene", "codon"])
        .reindex(codon_hits.index, fill_value=0)
        .to_numpy()
    )
    neutral = (cohort.genes["passenger"].to_numpy() & ~is_known)[gene]

    observed, mean = np.zeros((2, genes, len(_PRIOR_DRIVERS)))
    for hit_count in range(1, _RECURRENCE_BIN_COUNT):
        rows = recurrence == hit_count
        # A codon that is hit elsewhere may just mutate fast, as far as passengers' do.
        rate_factor = max(1, (hits[rows & neutral].sum() + 2) / (rate[rows & neutral].sum() + 1))
        observed[:, hit_count] = np.bincount(gene[rows], hits[rows], genes)
        mean[:, hit_count] = rate_factor * np.bincount(gene[rows], rate[rows], genes)
    observed[:, 0] = np.maximum(cohort.independent[:, MISSENSE] - observed.sum(axis=1), 0)
    mean[:, 0] = np.maximum(means[:, MISSENSE] - mean.sum(axis=1), means[:, MISSENSE] / 2)
    for category, classes in enumerate(_OTHER_CLASSES, _RECURRENCE_BIN_COUNT):
        observed[:, category] = cohort.independent[:, classes].sum(axis=1)
        mean[:, category] = means[:, classes].sum(axis=1)
    return observed[is_known].astype(int), mean[is_known]


def _compute_gene_factor(cohort: GeneCounts, means: np.ndarray) -> np.ndarray:
    return means[:, MISSENSE] / (cohort.expected[:, MISSENSE] + 1e-300)


def _estimate_driver_pattern(
    other_cohorts: Sequence[GeneCounts], codon_hits: pd.Series, is_known: np.ndarray
) -> np.ndarray:
    """Return the fractions of each known gene's drivers in the six categories."""
    observed = np.sum([counts.independent for counts in other_cohorts], axis=0)
    mean = np.sum([_compute_local_means(counts) for counts in other_cohorts], axis=0)
    gene, tumours = codon_hits.index.get_level_values("gene"), codon_hits.to_numpy()
    # Each mutation is categorised by the other tumours at its codon, as a new one would be.
    recurrence = np.minimum(tumours - 1, 2)
    by_category = [
        np.bincount(gene, np.where(recurrence == hit_count, tumours, 0), len(is_known))
        for hit_count in range(_RECURRENCE_BIN_COUNT)
    ]
    by_category[0] = by_category[0] - mean[:, MISSENSE]
    by_category += [(observed - mean)[:, classes].sum(axis=1) for classes in _OTHER_CLASSES]
    drivers = np.maximum(np.column_stack(by_category)[is_known], 0) + _PRIOR_DRIVERS
    return drivers / drivers.sum(axis=1, keepdims=True)
