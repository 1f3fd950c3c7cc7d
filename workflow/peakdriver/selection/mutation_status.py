"""Whether each tumour has a mutation in given genes, as a phenotype."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from peakdriver.config.selection import split_allele
from peakdriver.selection.classes import SYNONYMOUS, select_coding_mutations
from peakdriver.selection.codes import format_protein_changes
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.gene_lookup import (
    find_gene_indices,
    require_genes,
)

#: The reference level of a `mutated` test.
UNMUTATED = "unmutated"
#: Its other level.
MUTATED = "mutated"


def get_carrier_status(cohort: Cohort, entries: Sequence[str]) -> pd.Series:
    """Return `get_mutation_status` for the `entries` of `mutated`: genes or protein changes."""
    symbols, changes = zip(*map(split_allele, entries), strict=True)
    symbols = tuple(require_genes(symbols, cohort.genes["gene"].tolist()))
    genes = find_gene_indices(cohort, symbols)
    events = cohort.events[np.isin(cohort.events["gene"], genes)]
    if any(changes):
        keys = ["gene", "tumour", "locus"]
        long_changes = events[keys].merge(cohort.long_changes.drop_duplicates(keys), how="left")
        labels = long_changes["protein_change"].set_axis(events.index)
        labels = labels.fillna(format_protein_changes(events)).astype("str")
        names, is_listed = cohort.genes["gene"].to_numpy()[events["gene"]], False
        for symbol, change in zip(symbols, changes, strict=True):
            is_match = names == symbol
            if change:
                is_match &= (labels == change) | (labels.str.extract(r"(.\d+)")[0] == change)
            if change and not is_match.any():
                logging.getLogger(__name__).warning("no tumour has %s %s", symbol, change)
            is_listed |= is_match
        events = events[is_listed]
    status = get_mutation_status(replace(cohort, events=events), genes)
    return status.rename(" or ".join(entries)) if any(changes) else status


def get_mutation_status(cohort: Cohort, genes: np.ndarray) -> pd.Series:
    """Return whether each tumour of `cohort` has a nonsynonymous mutation in any of `genes`.

    `genes` are row indices. The value is NA where any of them is outside the tumour's panel.
    """
    events = cohort.events[np.isin(cohort.events["gene"], genes)]
    mutations = select_coding_mutations(events, cohort.opportunities)
    mutations = mutations[mutations["class"] != SYNONYMOUS]
    is_callable = np.ones(len(cohort.tumours), bool)
    if coverage := cohort.coverage:
        positions = (mutations[name].to_numpy() for name in ("gene", "tumour", "locus"))
        mutations = mutations[coverage.is_comparable(*positions)]
        is_callable = coverage.compared[genes].all(axis=0)[coverage.panel]
    is_mutated = np.bincount(mutations["tumour"], minlength=len(is_callable)) > 0
    name = " or ".join(cohort.genes["gene"].iloc[genes])
    return pd.Series(np.where(is_mutated, MUTATED, UNMUTATED), dtype="str", name=name).where(
        is_callable
    )
