"""What the gene test needs of a cohort: small enough to keep, and to add up over a pool."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import gammainc

from peakdriver.io.mutations.filter_status import FilterStatus
from peakdriver.io.store.saved import Saved
from peakdriver.selection.background.model import Background
from peakdriver.selection.background.neutrality import PassengerRatio
from peakdriver.selection.classes import INDEL_TYPE, MISSENSE, SYNONYMOUS
from peakdriver.selection.codes import N_SNV_TYPES, Consequence
from peakdriver.selection.gene_test.flags import describe_discounts
from peakdriver.stats.count_tests import Count, compute_expected_repeats, count_repeats
from peakdriver.stats.regression import count_index_pairs

# Of a codon's nine possible SNVs, on average.
_ALLELES_PER_CODON = {MISSENSE: 6.6, SYNONYMOUS: 2.2}
# A tumour's further mutation in a gene counts if it is at least this likely, given the first.
_MIN_SECOND_HIT_PROBABILITY = 0.01
# By class; truncating first.
_DAMAGE_RANK = np.array([3, 2, 0, 0, 1, 0, 2])


@dataclass(frozen=True)
class GeneCounts(Saved):
    """Observed and expected mutations, with a row for each of the reference's genes.

    Attributes:
        genes: `gene`, whether it is a `passenger`, and `scale`: the exposure of one possible SNV.
        observed: Mutations, as genes × classes.
        independent: The nonsynonymous ones, less those that may not be separate events.
        expected: Without selection, and before the gene effect.
        size: Each gene's α, of its Gamma(α, α) effect.
        indel_size: The same for indels, in all genes.
        missense: `gene`, `codon` and `tumour`, once for each tumour with a missense mutation there.
        same_codon_probability: Per gene, that of two missense passengers sharing a codon.
        rates: All tumours' mutations per unit of exposure, by type of SNV.
        damaging: Missense alleles with a high score, given their number; None without scores.
        flags: Per gene, why evidence was discounted; None in a pool's sum, as are those below.
        suspect_calls: The cohort's.
        passenger_ratio: The background's.
        synonymous_repeats: As `count_repeats`, for synonymous mutations.
    """

    genes: pd.DataFrame
    observed: np.ndarray
    independent: np.ndarray
    expected: np.ndarray
    size: np.ndarray
    indel_size: float
    missense: pd.DataFrame
    same_codon_probability: np.ndarray
    rates: np.ndarray
    damaging: Count | None = None
    flags: np.ndarray | None = None
    suspect_calls: pd.DataFrame | None = None
    passenger_ratio: PassengerRatio | None = None
    synonymous_repeats: Count | None = None

    def count_repeats(self) -> Count:
        """Return the missense mutations at a codon that is mutated in another tumour."""
        return _count_repeats(
            self.missense, self.same_codon_probability, self.genes["passenger"].to_numpy()
        )


def count_genes(background: Background, *, damaging: Count | None = None) -> GeneCounts:
    """Return the gene test's counts for `background`, with those of `damaging` alleles, if any."""
    observed, expected = background.get_counts()
    return GeneCounts(
        genes=background.genes,
        observed=observed,
        independent=count_independent_mutations(
            background, expected * background.compute_gene_effects()
        ),
        expected=expected,
        size=np.full(len(observed), background.size),
        indel_size=background.indel_size,
        missense=_list_missense_codons(background),
        same_codon_probability=_compute_same_codon_probability(background),
        rates=background.rates[:, :N_SNV_TYPES].sum(axis=0),
        damaging=damaging,
        flags=describe_discounts(background),
        suspect_calls=background.suspect_calls,
        passenger_ratio=background.passenger_ratio,
        synonymous_repeats=_count_synonymous_repeats(background),
    )


def remove_shared_artefacts(cohorts: Sequence[GeneCounts]) -> list[GeneCounts]:
    """Return `cohorts` without low-fraction missense calls of alleles that are artefacts in any.

    One such call is no evidence in its cohort, but a few would be a hotspot of the pool.
    """
    tables = [counts.suspect_calls for counts in cohorts if counts.suspect_calls is not None]
    if not tables:
        return list(cohorts)
    calls = pd.concat(tables)
    artefacts = calls.loc[
        calls["fate"] == FilterStatus.ARTEFACT, ["locus", "alt"]
    ].drop_duplicates()
    return [_remove_missense_calls(counts, artefacts) for counts in cohorts]


def _remove_missense_calls(counts: GeneCounts, alleles: pd.DataFrame) -> GeneCounts:
    if (calls := counts.suspect_calls) is None:
        return counts
    is_counted = (calls["fate"] == FilterStatus.USED) & (
        calls["consequence"] == Consequence.MISSENSE
    )
    calls = calls[is_counted].merge(alleles)[list(counts.missense)]
    is_removed = pd.MultiIndex.from_frame(counts.missense).isin(pd.MultiIndex.from_frame(calls))
    removed = np.zeros_like(counts.observed)
    removed[:, MISSENSE] = np.bincount(counts.missense["gene"][is_removed], minlength=len(removed))
    return replace(
        counts,
        observed=counts.observed - removed,
        independent=np.maximum(counts.independent - removed, 0),
        missense=counts.missense[~is_removed].reset_index(drop=True),
    )


def _count_synonymous_repeats(background: Background) -> Count:
    """Count synonymous mutations at a codon that another tumour has hit."""
    mutations, gene_count = background.mutations, len(background.genes)
    rows = mutations.loc[
        mutations["class"] == SYNONYMOUS, ["gene", "codon", "tumour"]
    ].drop_duplicates()
    repeats = np.bincount(rows["gene"][rows.duplicated(["gene", "codon"])], minlength=gene_count)
    expected_repeats = compute_expected_repeats(
        np.bincount(rows["gene"], minlength=gene_count),
        _compute_same_codon_probability(background, SYNONYMOUS),
    )
    # The level and the dispersion are those that the missense test uses.
    missense = count_missense_repeats(background)
    missense_counts = np.bincount(_list_missense_codons(background)["gene"], minlength=gene_count)
    expected_missense_repeats = compute_expected_repeats(
        missense_counts, _compute_same_codon_probability(background)
    )
    mean = (
        expected_repeats * max(1, missense.mean.sum() / (expected_missense_repeats.sum() + 1e-3))
        + 1e-9
    )
    return Count(repeats, mean, mean * missense.size / missense.mean)


def count_missense_repeats(background: Background) -> Count:
    """Return `GeneCounts.count_repeats` for `background`, without the other counts."""
    passenger = background.genes["passenger"].to_numpy()
    return _count_repeats(
        _list_missense_codons(background), _compute_same_codon_probability(background), passenger
    )


def _list_missense_codons(background: Background) -> pd.DataFrame:
    mutations = background.mutations
    rows = mutations.loc[mutations["class"] == MISSENSE, ["gene", "codon", "tumour"]]
    return rows.drop_duplicates(ignore_index=True)


def _compute_same_codon_probability(
    background: Background, class_index: int = MISSENSE
) -> np.ndarray:
    rates = background.rates[:, :N_SNV_TYPES].sum(axis=0)
    alleles = background.exposure[:, :N_SNV_TYPES, class_index] / np.maximum(
        background.genes[["scale"]].to_numpy(), 1e-300
    )
    same_allele = (alleles @ rates**2) / ((alleles @ rates) ** 2 + 1e-300)
    return same_allele + (_ALLELES_PER_CODON[class_index] - 1) / (alleles.sum(axis=1) + 1)


def _count_repeats(missense: pd.DataFrame, same_codon: np.ndarray, passenger: np.ndarray) -> Count:
    gene_count, is_repeat = len(passenger), missense.duplicated(["gene", "codon"])
    expected_repeats = compute_expected_repeats(
        np.bincount(missense["gene"], minlength=gene_count), same_codon
    )
    repeats = np.bincount(missense["gene"][is_repeat], minlength=gene_count)
    return count_repeats(repeats, expected_repeats, passengers=passenger)


def count_independent_mutations(background: Background, expected: np.ndarray) -> np.ndarray:
    """Count nonsynonymous mutations, less those that may not be separate events.

    An indel counts once per position, since slippage recurs in repeats. A tumour's further
    mutations in a gene count only as far as they are expected under the null, so that kataegis
    makes no driver; the most damaging count first. In a polyclonal tumour, that
    applies within each `clone`, and the gene's rate in other tumours replaces a lower null rate.

    Args:
        background: The fitted rates and observed mutations.
        expected: Mutations without selection, as genes × classes.

    Returns:
        Counts, as genes × classes.
    """
    mutations = background.mutations[background.mutations["class"] != SYNONYMOUS]
    is_repeated_indel = mutations.duplicated(["gene", "locus", "type"]) & (
        mutations["type"] == INDEL_TYPE
    )
    mutations = mutations[~is_repeated_indel]
    mutations = mutations.iloc[np.argsort(_DAMAGE_RANK[mutations["class"]], kind="stable")]
    gene, tumour, classes = (mutations[name].to_numpy() for name in ("gene", "tumour", "class"))
    hit_rank = mutations.groupby(list(mutations.filter(["gene", "tumour", "clone"]))).cumcount() + 1
    level, total_level = background.level[tumour], background.level.sum()
    expected_hits = expected[:, MISSENSE:].sum(axis=1)[gene] * level / total_level
    if "clone" in mutations:
        tumour_counts = mutations.groupby(["gene", "tumour"])["class"].transform("size").to_numpy()
        other_rate = (np.bincount(gene)[gene] - tumour_counts) / (total_level - level + 1e-9)
        expected_hits = np.maximum(
            expected_hits, other_rate * level * (mutations["clone"].to_numpy() > 0)
        )
    min_probability = _MIN_SECOND_HIT_PROBABILITY * gammainc(1, expected_hits)
    is_independent = gammainc(hit_rank.to_numpy(), expected_hits) >= min_probability
    return count_index_pairs(gene[is_independent], classes[is_independent], expected.shape)
