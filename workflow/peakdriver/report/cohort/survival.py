"""The report on survival by driver gene."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from peakdriver.report.cohort.calibration import add_calibration_check
from peakdriver.report.cohort.differential_results import format_adjustment, select_burden_dependent
from peakdriver.report.dashboard import make_bar_chart
from peakdriver.report.formatting import format_count, format_list, format_number
from peakdriver.report.section import Section
from peakdriver.report.style import BLUE, FULL_WIDTH, VERMILION, create_figure
from peakdriver.selection.mutation_status import MUTATED, UNMUTATED

_ANALYSIS = "Survival"
_PANELS_PER_ROW = 3
# Significant genes beyond the first row get panels up to this number.
_MAX_PANEL_COUNT = 12
_COLUMNS = ["gene", "mutated", "events_mutated", "hazard_ratio", "ci_low", "ci_high", "p", "q"]


def add_survival(section: Section) -> None:
    """Add the hazard ratios and Kaplan-Meier plots of a cohort's drivers to `section`."""
    summary = section.read_json("survival")
    if summary["skipped"]:
        text = f"Survival was not tested: {summary['skipped']}."
        section.add_check("warn", text, severity=0.3, analysis=_ANALYSIS)
        section.add_dashboard_entry(f"Skipped: {summary['skipped']}", analysis=_ANALYSIS)
        return
    genes, fdr = section.read_table("survival"), summary["fdr"]
    adjustment = format_adjustment(summary["adjust_for"], summary["adjust_for_burden"])
    scope = (
        f"{format_count(summary['patients'], 'patient')} with "
        f"{format_count(summary['events'], 'event')}, {adjustment}"
    )
    _add_findings(section, genes, summary, scope)
    text = f"{scope}. A hazard ratio above 1 is shorter survival with a nonsynonymous mutation."
    if untested := summary["untested_genes"]:
        text += f" Too seldom mutated, or beyond max_genes: {format_list(untested, max_count=8)}."
    section.add_heading(f"{_ANALYSIS}: by driver gene", text)
    caption = "The 95% intervals are Wald's. With few events they are too narrow, and p is not."
    section.add_table(genes[_COLUMNS], "Genes", caption, file="survival.tsv", fdr=fdr)
    panel_count = np.clip((genes["q"] <= fdr).sum(), _PANELS_PER_ROW, _MAX_PANEL_COUNT)
    curves = section.read_table("survival_curves")
    section.add_figure(
        "survival",
        plot_kaplan_meier(curves, genes[:panel_count], time_label=summary["time"]),
        "Kaplan-Meier curves",
        "Of the genes with the smallest p. The curves are raw, unlike the hazard ratios (HR).",
    )
    methods = (
        f"Hazard ratios came from Cox models with Efron's handling of ties, {adjustment}, and "
        "p-values from a saddlepoint score test on martingale residuals."
    )
    section.add_methods("Survival", [methods])


def _add_findings(
    section: Section, genes: pd.DataFrame, summary: dict[str, Any], scope: str
) -> None:
    significant = genes[genes["q"] <= summary["fdr"]]
    headline = f"Survival has no significant dependence on {format_count(len(genes), 'driver')}"
    if len(significant):
        ratios = significant["hazard_ratio"].map(format_number)
        labels = significant["gene"] + " (hazard ratio " + ratios + ")"
        headline = f"Survival depends on {format_list(labels, max_count=3)}"
    detail = f"{scope}, q ≤ {summary['fdr']}."
    if len(dependent := select_burden_dependent(genes)):
        detail += " Significant only with, or only without, adjustment for burden: "
        detail += f"{format_list(dependent['gene'], max_count=5)}."
    section.add_finding(f"{headline}.", detail)
    shown = significant if len(significant) else genes
    values = dict(zip(shown["gene"], shown["hazard_ratio"], strict=True))
    chart = make_bar_chart("Hazard ratio", values, value_format="{:.2f}", muted=significant.empty)
    control = add_calibration_check(section, _ANALYSIS, summary)
    section.add_dashboard_entry(headline, chart, control, analysis=_ANALYSIS)


def plot_kaplan_meier(curves: pd.DataFrame, genes: pd.DataFrame, *, time_label: str) -> Figure:
    """Draw a panel of survival curves for each gene.

    Args:
        curves: survival_curves.tsv.
        genes: The rows of survival.tsv to draw.
        time_label: Names the unit of time.
    """
    row_count = -(-len(genes) // _PANELS_PER_ROW)
    figure, grid = create_figure(
        width=FULL_WIDTH, height=2.6 * row_count, nrows=row_count, ncols=_PANELS_PER_ROW
    )
    for axes in grid.flat[len(genes) :]:
        axes.set_axis_off()
    for axes, gene in zip(grid.flat, genes.itertuples(), strict=False):
        for level, colour, style in ((UNMUTATED, BLUE, "--"), (MUTATED, VERMILION, "-")):
            curve = curves[(curves["gene"] == gene.gene) & (curves["level"] == level)]
            label = f"{level} (n = {curve['at_risk'].iloc[0]:,})"
            axes.step(
                curve["time"], curve["survival"], style, where="post", color=colour, label=label
            )
        title = f"{gene.gene}: HR {format_number(gene.hazard_ratio)}, q = {gene.q:.2g}"
        axes.set(title=title, xlabel=time_label, ylabel="Survival", xlim=0, ylim=(0, 1.02))
        axes.legend(loc="best")
    return figure
