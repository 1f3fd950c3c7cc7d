"""Tests of gene sets: for selection, and for its dependence on a phenotype.

Each set is tested twice: whole, and as its *rest*, without the genes that are selected on their
own. The rest shows whether there is more to a set than its known drivers.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from peakdriver.config.selection import DifferentialTest
from peakdriver.errors import InputError
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.differential.burden import add_q_values
from peakdriver.selection.differential.genes import (
    COLUMNS,
    find_differential_genes,
    run_differential_test,
)
from peakdriver.selection.gene_lookup import match_genes
from peakdriver.selection.gene_test.counts import GeneCounts
from peakdriver.selection.gene_test.excess import (
    SUBSTITUTIONS,
    condition_on_gene_rate,
    estimate_rate_ratio,
    get_indel_count,
    get_synonymous_count,
)
from peakdriver.selection.phenotype_test import drop_genes, get_test_options, prepare_test
from peakdriver.selection.results import GeneSelection
from peakdriver.selection.weights.model import Weights, list_selected_genes
from peakdriver.stats.count_tests import Count, combine_count_tests
from peakdriver.stats.multiple_testing import compute_q_values

GeneSets = Mapping[str, Sequence[str]]
REST_SUFFIX = "_without_selected"
_REST_COLUMNS = ["effect", "ci_low", "ci_high", "p", "q", "level", "mutated", "burden_dependent"]
# The prior pseudocount, in mutations, for the genes outside a set following the background.
_LEVEL_PRIOR = 20.0
# Merging sets copies their genes' mutations, so only this many are held at a time.
_MAX_BATCH_MUTATIONS = 2_000_000


def find_selected_sets(
    gene_counts: GeneCounts, selection: pd.DataFrame, sets: GeneSets, *, fdr: float
) -> pd.DataFrame:
    """Test each set for an excess of missense, truncating and indel mutations over its genes.

    The background is scaled to the unselected genes outside the set.

    Args:
        gene_counts: Each gene's observed and expected mutations.
        selection: genes.tsv.
        sets: Gene symbols by set name.
        fdr: The false discovery rate at which a single gene counts as selected.

    Returns:
        gene_sets.tsv: a row for each set with a sequenced gene, by rising p.
    """
    names = gene_counts.genes["gene"].to_numpy(str)
    selected = list_selected_genes(selection, fdr=fdr)
    is_sequenced, is_selected = np.isin(names, selection["gene"]), np.isin(names, selected)
    members = _restrict_genes(_build_membership(sets, names), is_sequenced)
    counts, is_other = _count_by_gene(gene_counts), is_sequenced & ~is_selected
    selected_members = _restrict_genes(members, is_selected)
    table = pd.DataFrame({"gene_set": list(sets), "listed": list(map(len, sets.values()))})
    table = table.join(_test_sets(members, counts, is_other))
    table["selected_genes"] = [",".join(names[row]) for row in selected_members.tolil().rows]
    rest = _test_sets(_restrict_genes(members, ~is_selected), counts, is_other)
    table = table.join(rest[["genes", "observed", "expected", "p", "q"]].add_suffix(REST_SUFFIX))
    return table[table["genes"] > 0].sort_values(["p", "gene_set"], ignore_index=True)


def _build_membership(sets: GeneSets, names: np.ndarray) -> csr_array:
    """Return sets × genes, 1 for a member. Genes that are not among `names` are ignored."""
    listed = [gene for genes in sets.values() for gene in genes]
    gene = pd.Index(names).get_indexer(pd.Index(match_genes(listed, names.tolist()), object))
    if (gene < 0).all():
        raise InputError(
            "gene_sets",
            f"none of its genes (such as {', '.join(listed[:3])}) is in the gene models",
            f"Use their symbols, such as {names[0]}",
        )
    row = np.repeat(np.arange(len(sets)), list(map(len, sets.values())))
    cells = row[gene >= 0], gene[gene >= 0]
    return csr_array((np.ones(len(cells[0])), cells), shape=(len(sets), len(names))).minimum(1)


def _restrict_genes(members: csr_array, is_included: np.ndarray) -> csr_array:
    restricted = csr_array(members * is_included)
    restricted.eliminate_zeros()
    return restricted


def _count_by_gene(genes: GeneCounts) -> dict[str, Count]:
    """Return each gene's three counts, each given those before it, so that they are independent."""
    substitutions = {
        name: Count(
            genes.independent[:, classes].sum(axis=1),
            genes.expected[:, classes].sum(axis=1),
            genes.size,
        )
        for name, classes in SUBSTITUTIONS.items()
    }
    passenger = genes.genes["passenger"].to_numpy()
    return condition_on_gene_rate(
        get_synonymous_count(genes), substitutions, get_indel_count(genes), passenger
    )


def _sum_counts(members: csr_array, count: Count, is_other: np.ndarray) -> Count:
    """Return each set's total, as a negative binomial with the mean and variance of the sum.

    Any excess that the `is_other` genes outside the set share is taken as the background's, and
    the uncertainty of that level adds to the variance. So does their scatter, where it is wider
    than the background says.
    """

    def sum_outside(values: np.ndarray) -> np.ndarray:
        return values @ is_other - members @ (values * is_other)

    observed_outside, expected_outside = (
        sum_outside(count.observed) + _LEVEL_PRIOR,
        sum_outside(count.mean) + _LEVEL_PRIOR,
    )
    gene_effects = count.mean**2 / count.size
    level_variance = 1 / observed_outside + sum_outside(gene_effects) / expected_outside**2
    mean = members @ count.mean + 1e-12
    relative_variance = members @ gene_effects / mean**2 + level_variance
    mean *= observed_outside / expected_outside

    common_excess = (count.observed @ is_other + _LEVEL_PRIOR) / (
        count.mean @ is_other + _LEVEL_PRIOR
    )
    scatter = sum_outside((count.observed - common_excess * count.mean) ** 2) + _LEVEL_PRIOR
    scatter /= (
        sum_outside(common_excess * count.mean + common_excess**2 * gene_effects) + _LEVEL_PRIOR
    )
    # The variance over mean² has a Poisson part too, 1 / mean, which is of no use below one count.
    relative_variance += np.maximum(scatter - 1, 0) * (relative_variance + 1 / np.maximum(mean, 1))
    return Count(np.rint(members @ count.observed).astype(int), mean, 1 / relative_variance)


def _test_sets(members: csr_array, counts: dict[str, Count], is_other: np.ndarray) -> pd.DataFrame:
    """Return a row for each set; one without genes has counts of 0 and no test."""
    genes = np.diff(members.indptr)
    rows = np.flatnonzero(genes)
    totals = {name: _sum_counts(members[rows], count, is_other) for name, count in counts.items()}
    columns = {
        "observed": sum(count.observed for count in totals.values()),
        "expected": sum(count.mean for count in totals.values()),
    }
    for name, count in totals.items():
        columns |= estimate_rate_ratio(f"excess_{name}", count)
    p = combine_count_tests(list(totals.values())) if len(rows) else np.zeros(0)
    tested = pd.DataFrame(columns | {"p": p, "q": compute_q_values(p)}, rows)
    table = pd.DataFrame({"genes": genes}).join(tested).fillna({"observed": 0, "expected": 0})
    return table.astype({"observed": int})


def find_differential_sets(
    cohort: Cohort,
    coding: GeneSelection,
    set_selection: pd.DataFrame,
    sets: GeneSets,
    test: DifferentialTest,
) -> pd.DataFrame:
    """Run a differential test on each mutated set, taken as one gene.

    The negative control is that of the single genes. Only genes that every panel covers count,
    and after a failed check of coverage only those that every group is seen to cover.

    Args:
        cohort: The tumours and their phenotypes.
        coding: genes.tsv and the weights.
        set_selection: gene_sets.tsv, whose selected sets get a q.
        sets: Gene symbols by set name.
        test: An entry of `tests`, with the `selection` settings that it inherits.

    Returns:
        gene_set_differential/{test}.tsv.
    """
    prepared, weights, options = prepare_test(cohort, test), coding.weights, get_test_options(test)
    control = run_differential_test(
        drop_genes(weights, prepared.is_excluded),
        prepared.design,
        family=np.array([], str),
        selection=coding.genes,
        only_family=True,
        **options,
    ).control
    if reason := prepared.design.skipped:
        logging.getLogger(__name__).warning("gene sets are not tested: %s", reason)
    if set_selection.empty or control is None:
        rest_columns = [name + REST_SUFFIX for name in _REST_COLUMNS]
        columns = ["gene_set", *COLUMNS[1:], *rest_columns, "negative_control_passed"]
        return pd.DataFrame(columns=columns)
    if control.sensitivity:
        control = replace(control, sensitivity=control.sensitivity.drop_gene_rows())
    sets = {name: sets[name] for name in set_selection["gene_set"]}
    is_usable = ~prepared.is_excluded & ~control.is_unconfirmed
    if weights.coverage:
        is_usable &= weights.coverage.compared[:, np.unique(weights.coverage.panel)].all(axis=1)
    members = _restrict_genes(_build_membership(sets, weights.names), is_usable)
    selected = ",".join(set_selection["selected_genes"]).split(",")

    def test_sets(members: csr_array, suffix: str) -> pd.DataFrame:
        columns = {"gene_set": "gene", f"p{suffix}": "p", f"q{suffix}": "q"}
        selection = set_selection[list(columns)].rename(columns=columns)
        names = selection["gene"].to_numpy(str)
        family = list_selected_genes(selection, fdr=test.fdr)
        sizes = members @ np.bincount(weights.mutations["gene"], minlength=len(weights.names))
        batch = np.cumsum(sizes) // _MAX_BATCH_MUTATIONS
        parts = [
            find_differential_genes(
                _merge_genes(weights, members[batch == number], names[batch == number]),
                prepared.design,
                family=family,
                selection=selection,
                control=control,
                **options,
            ).genes
            for number in np.unique(batch)
        ]
        table = pd.concat([part for part in parts if len(part)] or parts).set_index("gene")
        return add_q_values(table, table.index.isin(family), fdr=test.fdr)

    rest = test_sets(_restrict_genes(members, ~np.isin(weights.names, selected)), REST_SUFFIX)
    table = test_sets(members, "").join(rest[_REST_COLUMNS].add_suffix(REST_SUFFIX))
    table = table.astype(
        {f"mutated{REST_SUFFIX}": "Int64", f"burden_dependent{REST_SUFFIX}": "boolean"}
    )
    table = (
        table.assign(negative_control_passed=control.passed).rename_axis("gene_set").reset_index()
    )
    return table.sort_values(["p", "gene_set"], ignore_index=True)


def _merge_genes(weights: Weights, members: csr_array, names: np.ndarray) -> Weights:
    """Return weights with a row for each set, which has all the mutations of its genes."""
    gene = weights.mutations["gene"].to_numpy()
    cells = gene, np.arange(len(gene))
    by_gene = csr_array((np.ones(len(gene)), cells), shape=(len(weights.names), len(gene)))
    in_set = (members @ by_gene).tocoo()
    mutations = weights.mutations.iloc[in_set.col].assign(gene=in_set.row.astype(np.int64))
    chromosomes = weights.chromosomes
    if chromosomes:
        # A set follows the dosage of a chromosome that gives it most of its mutations.
        mutation_counts = members * np.bincount(gene, minlength=len(weights.names))
        by_chromosome = hstack(
            [
                mutation_counts @ csr_array((chromosomes.chromosome == row)[:, None].astype(float))
                for row in range(-1, len(chromosomes.observed))
            ]
        ).toarray()
        has_main = by_chromosome.max(axis=1) > by_chromosome.sum(axis=1) / 2
        main = np.where(has_main, by_chromosome.argmax(axis=1) - 1, -1)
        chromosomes = replace(chromosomes, chromosome=main)
    excess = members @ weights.excess
    return Weights(
        names,
        excess,
        weights.rates,
        weights.level,
        mutations,
        chromosomes,
        snv_level=weights.snv_level,
    )
