"""The part of a study's section that describes one contrast."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from peakdriver.report.contrast_section import add_normalisation_checks, format_global_shift
from peakdriver.report.dashboard import ControlSummary, make_bar_chart
from peakdriver.report.formatting import format_count, format_list
from peakdriver.report.section import Section
from peakdriver.report.study.figures import plot_changes
from peakdriver.studies.consensus import Consensus
from peakdriver.studies.outputs.changes import compute_mean_counts

# Each enrichment table's title, the column that names its rows, its caption and its methods.
_ENRICHMENT_TABLES = {
    "motif_enrichment": (
        "Known motifs",
        "name",
        "Changed peaks with a match within 100 bp of the summit, against unchanged peaks of "
        "equal GC content and strength. Expected is the count if both had the motif equally often.",
        "Known motifs within 100 bp of the summits of changed peaks were compared with unchanged "
        "peaks by an exact test, stratified by GC content and mean count.",
    ),
    "gene_set_enrichment": (
        "Gene sets",
        "gene_set",
        "Genes with a changed peak, and the number expected from genes with as many peaks and "
        "as long a regulatory domain.",
        "Peaks were assigned to the nearest TSS within 1 Mb, and gene sets were tested by an exact "
        "test, stratified by each gene's peak count, peak strength and domain length.",
    ),
}
# Further enriched motifs or gene sets are only in the table, which keeps the findings short.
_MAX_NAMED_COUNT = 3
# In fragments: a lower mean count is drawn at this, since the axis is logarithmic.
_MIN_PLOTTED_COUNT = 0.5


def add_contrast(
    section: Section,
    name: str,
    consensus: Consensus,
    annotation: pd.DataFrame | None,
    optional_tables: Collection[str],
) -> pd.DataFrame:
    """Add a contrast's findings, figures and tables.

    Args:
        section: The study's section.
        name: The contrast's name.
        consensus: The study's peaks and counts.
        annotation: annotation.tsv, if the study has it.
        optional_tables: The stems of the enrichment tables that the contrast has.

    Returns:
        The contrast's sites.tsv.
    """
    directory, analysis = f"contrasts/{name}", f"Contrast {name}"
    summary, sites = (
        section.read_json(f"{directory}/contrast"),
        section.read_table(f"{directory}/sites"),
    )
    if sites.empty:
        return sites
    comparison = format_list((item["comparison"] for item in summary["comparisons"]), max_count=3)
    section.add_heading(f"{analysis}: {comparison}")
    _add_result(section, summary, comparison, analysis)
    _add_checks(section, summary, analysis)
    _add_figures(section, name, sites, consensus, is_tested=not summary["not_tested"])
    table = sites[["name", "chrom", "start", "end"]]
    if annotation is not None:
        table = table.join(annotation.drop(columns="peak"))
    columns = ["comparison"] * (len(summary["comparisons"]) > 1) + ["log2_fold", "p", "q", "change"]
    table = table.join(sites[columns]).sort_values("p", kind="stable").dropna(axis=1, how="all")
    table["change"] = table["change"].replace("none", "")
    fdr = None if summary["not_tested"] else summary["fdr"]
    section.add_table(table, f"Peaks of {name}", file=f"{directory}/sites.tsv", fdr=fdr)
    for stem in _ENRICHMENT_TABLES:
        if stem in optional_tables:
            _add_enrichment(section, name, stem, summary["fdr"])
    return sites


def _add_result(section: Section, summary: dict[str, Any], comparison: str, analysis: str) -> None:
    if summary["not_tested"]:
        section.add_finding(f"{analysis} has fold changes only:", f"{summary['not_tested']}.")
        section.add_dashboard_entry(f"Fold changes only, in {comparison}", analysis=analysis)
        return
    gained, lost, control = summary["gained"], summary["lost"], summary["negative_control"]
    lead = (
        f"{format_count(gained, 'peak')} gained and {lost:,} lost"
        if gained + lost
        else "No peak changes"
    )
    section.add_finding(lead, f"in {comparison} (q ≤ {summary['fdr']}).")
    sentence = (
        "Changes were tested by negative binomial quasi-likelihood, with dispersions shared across "
        f"peaks (Lund and others 2012), at a false discovery rate of {summary['fdr']} (Benjamini "
        "and Hochberg 1995)."
    )
    section.add_methods("Contrasts", [sentence])
    text = "too little background"
    if control["passed"] is not None:
        text = f"variance inflation {control['statistic']:.2f}; expected 1"
    section.add_dashboard_entry(
        f"{lead} in {comparison}",
        make_bar_chart(
            f"Peaks at q ≤ {summary['fdr']}", {"gained": gained, "lost": -lost}, signed=True
        ),
        ControlSummary(control["passed"], text),
        analysis=analysis,
    )


def _add_checks(section: Section, summary: dict[str, Any], analysis: str) -> None:
    """Add the checks that a two-condition contrast has, for this contrast's dashboard row."""
    first_index, shift = len(section.checks), summary["global_shift"]
    add_normalisation_checks(section, summary)
    for check in section.checks[first_index:]:
        check.update(text=f"{analysis}. {check['text']}", analysis=analysis)
    if shift["evident"] or shift["ambiguous"]:
        section.add_finding(*format_global_shift(summary, summary["comparison"]))


def _add_figures(
    section: Section, name: str, sites: pd.DataFrame, consensus: Consensus, *, is_tested: bool
) -> None:
    is_pairwise = sites["comparison"].nunique() == 1
    caption = f"Each point is a peak{'' if is_pairwise else ', at its most significant pair'}."
    counts = pd.Series(compute_mean_counts(consensus)).clip(lower=_MIN_PLOTTED_COUNT)
    folds, changes, label = sites["log2_fold"], sites["change"], "log₂ fold change"
    section.add_figure(
        f"{name}_ma",
        plot_changes(
            counts, folds, changes, is_volcano=False, xlabel="Mean normalised count", ylabel=label
        ),
        f"MA plot of {name}",
        caption,
    )
    if is_tested:
        significance = -np.log10(sites["p"])
        section.add_figure(
            f"{name}_volcano",
            plot_changes(
                folds, significance, changes, is_volcano=True, xlabel=label, ylabel="−log₁₀ p"
            ),
            f"Volcano plot of {name}",
            caption,
        )


def _add_enrichment(section: Section, name: str, stem: str, fdr: float) -> None:
    title, name_column, caption, methods = _ENRICHMENT_TABLES[stem]
    table = section.read_table(f"contrasts/{name}/{stem}", text=["changed_genes"])
    if table.empty:
        return
    for change, rows in table[table["q"] <= fdr].groupby("change"):
        names = format_list(rows[name_column].unique(), max_count=_MAX_NAMED_COUNT)
        section.add_finding(f"{title} enriched in the {change} peaks of {name}:", f"{names}.")
    table = table.drop(columns="changed_genes", errors="ignore")
    section.add_table(
        table, f"{title} in {name}", caption, file=f"contrasts/{name}/{stem}.tsv", fdr=fdr
    )
    section.add_methods("Enrichment", [methods])
