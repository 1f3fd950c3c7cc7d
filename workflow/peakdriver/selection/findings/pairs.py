"""Tests of mutual exclusivity and co-occurrence between selected genes."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from peakdriver.config.cohorts import CohortOptions
from peakdriver.config.selection import DifferentialTest, SelectionSettings
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.differential.burden import add_q_values
from peakdriver.selection.differential.genes import BURDEN_COLUMNS, run_differential_test
from peakdriver.selection.gene_lookup import find_overlapping_genes
from peakdriver.selection.mutation_status import MUTATED
from peakdriver.selection.phenotype_design import build_test_design, get_phenotype_column
from peakdriver.selection.phenotype_test import drop_genes, get_test_options
from peakdriver.selection.results import GeneSelection
from peakdriver.selection.weights.model import list_selected_genes

COLUMNS = (
    *("gene", "other", "effect", "ci_low", "ci_high", "p", "q"),
    *("tumours", "mutated", "other_mutated", "both", "p_fisher"),
    *BURDEN_COLUMNS,
    "negative_control_passed",
)
#: Pairs grow with the square of the genes. This many give as many tests as two exomes have genes.
MAX_GENES = 300


def find_gene_pairs(cohort: Cohort, coding: GeneSelection, options: CohortOptions) -> pd.DataFrame:
    """Test each two selected genes that do not overlap.

    A row is that of `gene` in the test `mutated: other`. `other` comes first in genes.tsv, so
    its mutations are the likelier to be drivers. A negative effect means mutual exclusivity.

    Args:
        cohort: The annotated mutations and the phenotypes.
        coding: genes.tsv and the weights.
        options: Supplies the `selection` settings, `pairs` and `sample_covariates`.

    Returns:
        pairs.tsv, by rising p.
    """
    weights, selection, adjust_for = coding.weights, coding.genes, options.pair_covariates
    settings = options.extract(SelectionSettings)
    for name in adjust_for:
        get_phenotype_column(cohort, name)
    names = list_selected_genes(selection, fdr=settings.fdr)
    if len(names) > MAX_GENES:
        text = "pairs.tsv has only the %d most significant of the %d selected genes"
        logging.getLogger(__name__).warning(text, MAX_GENES, len(names))
    names = names[:MAX_GENES]
    genes = pd.Index(weights.names).get_indexer(names)
    # Each test then searches a few genes' mutations, not the whole cohort's.
    cohort = replace(cohort, events=cohort.events[np.isin(cohort.events["gene"], genes)])
    selection = selection[selection["gene"].isin([*names, *list_selected_genes(selection)])]
    weights = drop_genes(weights, ~np.isin(weights.names, selection["gene"]))
    parts = []
    for rank, other in enumerate(names[:-1]):
        is_overlapping = find_overlapping_genes(cohort, genes[[rank]])
        test = DifferentialTest(mutated=[other], adjust_for=adjust_for, **dict(settings))
        tables, control = run_differential_test(
            drop_genes(weights, is_overlapping),
            build_test_design(cohort, test),
            family=names[rank + 1 :],
            selection=selection,
            only_family=True,
            **get_test_options(settings),
        )
        if control and len(tables.genes):
            carriers = tables.levels[tables.levels["level"] == MUTATED].set_index("gene")
            counts = carriers[["tumours", "mutated"]].set_axis(["other_mutated", "both"], axis=1)
            table = tables.genes.join(counts, on="gene")
            parts.append(table.assign(other=other, negative_control_passed=control.passed))
    if not parts:
        return pd.DataFrame(columns=COLUMNS)
    pairs = pd.concat(parts)
    # A given odds ratio has a z-score in proportion to the root of the expected overlap.
    power = np.sqrt((pairs["mutated"] * pairs["other_mutated"] / pairs["tumours"]).to_numpy(float))
    pairs = add_q_values(
        pairs, np.ones(len(pairs), bool), fdr=settings.fdr, weights=power / power.mean()
    )
    return pairs.sort_values(["p", "gene", "other"], ignore_index=True)[list(COLUMNS)]
