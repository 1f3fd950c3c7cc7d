"""The report on selection in a cohort's gene sets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from peakdriver.report.cohort.differential import add_burden_dependent, format_directions
from peakdriver.report.cohort.differential_results import DifferentialResults
from peakdriver.report.formatting import format_count, format_list
from peakdriver.report.section import Section
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.findings.gene_sets import REST_SUFFIX
from peakdriver.selection.gene_lookup import match_genes

GeneSets = Mapping[str, Sequence[str]]

_RESIDUAL_P = f"p{REST_SUFFIX}"
_RESIDUAL_Q = f"q{REST_SUFFIX}"


def add_gene_sets(
    section: Section,
    cohort: Cohort,
    members: GeneSets,
    tests: list[DifferentialResults],
    fdr: float,
) -> None:
    """Add the selection on gene sets, overall and by phenotype.

    Args:
        section: The cohort's section.
        cohort: Its tumours and mutations.
        members: Each set's genes.
        tests: The cohort's differential tests that were not skipped.
        fdr: Sets with q at most this are reported.
    """
    sets = section.read_table("gene_sets")
    hits, residual_hits = (sets["gene_set"][sets[column] <= fdr] for column in ("q", _RESIDUAL_Q))
    lead = format_count(len(hits), "gene set") if len(hits) else "No gene set"
    detail = f"of {len(sets):,} tested (q ≤ {fdr})"
    detail += f": {format_list(hits, max_count=6)}." if len(hits) else "."
    if len(hits) or len(residual_hits):
        names = format_list(residual_hits, max_count=6) or "none"
        detail += f" Without their selected genes: {names}."
    section.add_finding(f"{lead} under selection,", detail)
    section.add_heading(
        "Gene sets",
        "One strong gene can carry a whole set, so each is tested again without the genes that are "
        "significant individually.",
    )
    columns = ["gene_set", "genes", "observed", "expected", "p", "q", "selected_genes"]
    table = sets[[*columns, _RESIDUAL_P, _RESIDUAL_Q]]
    table = table.assign(selected_genes=table["selected_genes"].str.replace(",", ", "))
    caption = "Nonsynonymous mutations in the sets' sequenced genes."
    section.add_table(table, "Any selection", caption, file="gene_sets.tsv", fdr=fdr)
    for test in (test for test in tests if not test.is_paired):
        _add_gene_set_test(section, _read_gene_set_test(section, cohort, members, test))
    methods = (
        f"For each of {format_count(len(sets), 'gene set')}, mutations were summed over its genes "
        "and compared with the background scaled to the unselected genes outside it, with and "
        "without the set's selected genes."
    )
    section.add_methods("Pairs and sets of genes", [methods])


def _read_gene_set_test(
    section: Section, cohort: Cohort, members: GeneSets, test: DifferentialResults
) -> DifferentialResults:
    """Return `test` with gene sets in place of genes, and the frequencies of those reported."""
    directory = "gene_set_differential"
    sets = section.read_table(f"{directory}/{test.name}", text=["reference"])
    test = replace(test, directory=directory, genes=sets.assign(gene=sets["gene_set"]))
    symbols = cohort.genes["gene"]
    gene_indexes = {
        name: np.flatnonzero(symbols.isin(match_genes(list(members[name]), symbols.tolist())))
        for name in [*test.significant["gene"], *test.burden_dependent["gene"]]
    }
    assert test.grouping
    return replace(test, levels=test.grouping.count_mutated(cohort, gene_indexes))


def _add_gene_set_test(section: Section, test: DifferentialResults) -> None:
    sets, fdr = test.genes, test.summary["fdr"]
    if sets.empty:
        return
    columns = ["gene_set", "level"] if test.summary["kind"] == "levels" else ["gene_set"]
    columns += ["effect", "ci_low", "ci_high", "p", "q", f"effect{REST_SUFFIX}"]
    section.add_table(
        sets[[*columns, _RESIDUAL_P, _RESIDUAL_Q]],
        f"Test {test.name}",
        f"Above zero, selection is stronger {test.comparison}. Selected sets get a q.",
        file=f"{test.directory}/{test.name}.tsv",
        fdr=fdr,
    )
    add_burden_dependent(section, test, "gene_set")
    if len(test.significant):
        residual_hits = format_list(sets["gene_set"][sets[_RESIDUAL_Q] <= fdr], max_count=6)
        section.add_finding(
            f"Test {test.name}: selection depends on {test.phenotype} in "
            f"{format_count(len(test.significant), 'gene set')}.",
            f"{format_directions(test)} Without their selected genes: {residual_hits or 'none'}.",
        )
