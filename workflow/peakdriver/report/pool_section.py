"""The report section of a pool of cohorts."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from peakdriver.config.cohorts import PoolEntry
from peakdriver.report.cohort.differential import add_test, format_test_methods, summarise_test
from peakdriver.report.cohort.differential_results import DifferentialResults
from peakdriver.report.cohort.findings import add_selection_finding
from peakdriver.report.cohort_figures import add_qq_plot
from peakdriver.report.dashboard import make_bar_chart
from peakdriver.report.formatting import format_count, format_list
from peakdriver.report.section import Section
from peakdriver.report.style import BLUE, HALF_WIDTH, INK, create_figure, label_grid

# Rows and columns that stay legible in the heat map.
MAX_GENES = 40
MAX_COHORTS = 40
# The colour scale ends at p = 1e-10, since a few genes go far beyond.
_MAX_LOG_P = 10


def describe_pool(results: Path, name: str, *, entry: PoolEntry) -> Section:
    """Build a pool's section, and write its figures as PDFs.

    Args:
        results: The results directory.
        name: The pool's name.
        entry: Its settings.

    Returns:
        The section.
    """
    section, fdr, cohorts = Section("pools", name, results), entry.fdr, entry.cohorts
    genes = section.read_table("genes")
    by_cohort = section.read_table("genes_by_cohort")
    significant, cohort_hits = genes[genes["q"] <= fdr], by_cohort[by_cohort["q"] <= fdr]
    section.facts = {
        "genes under selection": f"{len(significant):,}",
        "findings in single cohorts": f"{len(cohort_hits):,}",
        "cohorts": f"{len(cohorts):,}",
    }
    scope = f"over {format_count(len(cohorts), 'cohort')}"
    headline = add_selection_finding(section, significant["gene"], scope, fdr)
    hit_counts = cohort_hits["cohort"].value_counts()
    chart = make_bar_chart(
        "Genes found with the pool's prior", {"all": len(significant), **hit_counts}
    )
    section.add_dashboard_entry(headline, chart)
    for cohort in cohorts:
        section.add_input(f"selection/{cohort}")
    if len(cohort_only_hits := cohort_hits[~cohort_hits["gene"].isin(significant["gene"])]):
        labels = cohort_only_hits["gene"] + " in " + cohort_only_hits["cohort"]
        gene_count_text = format_count(cohort_only_hits["gene"].nunique(), "more gene")
        section.add_finding(
            f"{gene_count_text} under selection in single cohorts,",
            f"with the other cohorts as the prior: {format_list(labels)}.",
        )
    section.methods = [
        f"Genes were tested on the summed counts of {format_list(cohorts, max_count=20)}, and in "
        "each cohort with the others as the prior for the passenger rate, for which genes are "
        f"drivers, and for where their drivers fall, at a false discovery rate of {fdr} (Benjamini "
        "and Hochberg 1995)."
    ]

    section.add_heading(
        "Genes under selection in the pool", f"Over {format_list(cohorts, max_count=20)}."
    )
    columns = ["gene", "dnds_missense", "dnds_truncating", "p_summed", "p_best_cohort", "p", "q"]
    section.add_table(
        genes[columns].rename(columns=lambda column: column.replace("dnds_", "dN/dS ")),
        "Genes",
        "p joins the test of all cohorts' summed counts with that of the best single cohort. "
        "Truncating substitutions are counted as in each cohort, apart from indels.",
        file="genes.tsv",
        fdr=fdr,
    )
    add_qq_plot(section, "qq", genes, fdr)
    section.add_heading("Genes in each cohort, with the others as the prior")
    section.add_table(
        by_cohort[by_cohort["observed"] > 0],
        "Genes by cohort",
        "Nonsynonymous mutations, observed and expected. A known gene is one that the other cohorts"
        " find; it needs less evidence here.",
        file="genes_by_cohort.tsv",
        fdr=fdr,
    )
    if len(cohort_hits):
        section.add_figure(
            "genes_by_cohort",
            plot_genes_by_cohort(by_cohort, cohorts[:MAX_COHORTS], fdr=fdr),
            "Gene by cohort",
            f"Up to {MAX_GENES} genes, those found in most cohorts first. A dot marks q ≤ {fdr}.",
        )
    for test_name in entry.tests:
        test = DifferentialResults.read(section, "differential", test_name)
        if excluded := test.summary.get("cohorts_left_out"):
            cohort, reason = next(iter(excluded.items()))
            text = (
                f"Test {test_name} leaves out {format_list(excluded, max_count=6)}; in {cohort},"
                f" {reason}."
            )
            section.add_check(
                "warn", text, severity=len(excluded) / len(cohorts), analysis=test.analysis
            )
        summarise_test(section, test)
        add_test(section, test)
        section.add_methods("Dependence on phenotypes", format_test_methods(test))
    return section


def plot_genes_by_cohort(by_cohort: pd.DataFrame, cohorts: list[str], *, fdr: float) -> Figure:
    """Draw a heat map of −log₁₀ p for the genes that are significant in most cohorts.

    Args:
        by_cohort: genes_by_cohort.tsv.
        cohorts: The columns to draw.
        fdr: Cells with q at most this get a dot.

    Returns:
        The figure.
    """
    hit_counts = by_cohort["gene"][by_cohort["q"] <= fdr].value_counts(sort=False)
    genes = hit_counts.sort_values(ascending=False, kind="stable").index[:MAX_GENES]
    matrices = by_cohort.pivot(index="gene", columns="cohort", values=["p", "q"])
    p, q = (matrices[name].reindex(index=genes, columns=cohorts) for name in "pq")
    width, height = max(HALF_WIDTH, 1.6 + 0.17 * len(cohorts)), max(2.5, 1.2 + 0.14 * len(genes))
    figure, axes = create_figure(width=width, height=height)
    colours = LinearSegmentedColormap.from_list("evidence", ["white", BLUE])
    cells = axes.pcolormesh(
        -np.log10(p), cmap=colours, vmin=0, vmax=_MAX_LOG_P, edgecolors="0.92", linewidth=0.3
    )
    rows, columns = np.nonzero((q <= fdr).to_numpy())
    axes.plot(columns + 0.5, rows + 0.5, "o", ms=4.5, color="white", mec=INK, mew=0.8)
    label_grid(axes, cohorts, genes)
    figure.colorbar(cells, label="−log₁₀ p", extend="max", shrink=min(1, 2 / height))
    return figure
