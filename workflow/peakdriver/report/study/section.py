"""The report section of one study: its libraries, its signal and its annotation."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from peakdriver.peaks.assays.model import ATAC, CHIP
from peakdriver.peaks.quality.atac import MIN_TSS_ENRICHMENT
from peakdriver.report.atac import add_atac_quality
from peakdriver.report.dashboard import make_bar_chart
from peakdriver.report.formatting import format_count, format_list
from peakdriver.report.methods import ASSAY_NAMES, format_genome
from peakdriver.report.section import Section
from peakdriver.report.study.contrasts import add_contrast
from peakdriver.report.study.figures import (
    plot_clustered_changes,
    plot_correlation,
    plot_feature_classes,
    plot_pca,
    plot_signal,
)
from peakdriver.studies.consensus import Consensus
from peakdriver.studies.outputs.annotation import PROMOTER_RADIUS
from peakdriver.studies.outputs.groups import list_factors
from peakdriver.studies.outputs.signal import MAX_ANCHOR_COUNT, StudySignal

# More rows than this are thinner than a pixel, and clustering is quadratic in them.
_MAX_HEAT_MAP_ROW_COUNT = 1000
# ENCODE rejects a library with a lower non-redundant fraction.
_MIN_NRF = 0.5


def describe_study(
    results: Path,
    name: str,
    consensus: Consensus,
    signal: StudySignal,
    atac_quality: dict[str, dict[str, Any]],
    *,
    contrasts: Sequence[str],
    optional_tables: Collection[str],
) -> Section:
    """Build a study's section, and write its PDFs.

    Args:
        results: The directory of all results.
        name: The study's name.
        consensus: Its peaks, counts and libraries.
        signal: Its coverage around peaks and other anchors.
        atac_quality: The ATAC-seq metrics by library; empty for another assay.
        contrasts: The names of its contrasts.
        optional_tables: Which of "annotation", "motif_enrichment" and "gene_set_enrichment" it has.

    Returns:
        The section.
    """
    section = Section("studies", name, results, kind=f"{ASSAY_NAMES[consensus.assay]} study")
    summary = section.read_json("study")
    _add_overview(section, summary, consensus, signal.groups)
    _add_libraries(section, summary, consensus, signal.groups)
    _add_complexity_check(section, consensus)
    _add_atac_checks(section, atac_quality)
    add_atac_quality(section, atac_quality)
    _add_signal(section, signal)
    annotation = section.read_table("annotation") if "annotation" in optional_tables else None
    tables = {
        contrast: add_contrast(section, contrast, consensus, annotation, optional_tables)
        for contrast in contrasts
    }
    if consensus.names:
        _add_all_changes(section, consensus, signal.groups, tables, annotation)
    return section


def _add_overview(
    section: Section, summary: dict[str, Any], consensus: Consensus, groups: list[str]
) -> None:
    libraries = f"{len(groups):,} libraries" if len(groups) > 1 else "1 library"
    peaks = format_count(len(consensus.names), f"consensus {consensus.shape.removesuffix('s')}")
    section.facts = {
        "libraries": f"{len(groups):,}",
        f"consensus {consensus.shape}": f"{len(consensus.names):,}",
    }
    fractions = {f"PC{n}": value for n, value in enumerate(summary["variance_explained"], 1)}
    section.add_dashboard_entry(
        f"{peaks} in {libraries}",
        make_bar_chart("Variance explained", fractions, value_format="{:.0%}"),
    )
    section.add_finding(peaks, f"in {libraries}, with the design {summary['design']}.")
    for library, flag in summary["flags"].items():
        section.add_check("warn", f"Library {library}: {flag}.", severity=0.95)
    if not consensus.names:
        section.add_check("fail", "No peak was found in the pooled reads.")
    elif not summary["flags"]:
        section.add_check("pass", "No library is flagged.")
    genome = format_genome(consensus.contigs)
    section.methods = [
        f"The assay was {ASSAY_NAMES[consensus.assay]}, aligned to {genome}.",
        f"Fragments of {libraries} were counted in {peaks}, and modelled by the "
        f"design {summary['design']}.",
    ]


def _add_libraries(
    section: Section, summary: dict[str, Any], consensus: Consensus, groups: list[str]
) -> None:
    libraries, pca = consensus.libraries, section.read_table("pca", text=["library"])
    section.add_heading("Libraries")
    if "PC2" in pca and len(consensus.names) > 2:
        factors = list_factors(libraries, summary["design_columns"])
        second_factor = libraries[factors[1]] if len(factors) > 1 else None
        section.add_figure(
            "pca",
            plot_pca(
                pca, summary["variance_explained"], groups, second_factor, list(summary["flags"])
            ),
            "Principal components",
            "Of the normalised log counts. Replicates should be near each other.",
        )
        correlations = (
            section.read_table("correlation", text=["library"]).iloc[:, 1:].to_numpy(float)
        )
        section.add_figure(
            "correlation",
            plot_correlation(correlations, libraries["library"].tolist(), groups),
            "Correlation between libraries",
            "Of the normalised log counts, with libraries in the order of hierarchical clustering.",
        )
    table = section.read_table("libraries", text=["library"]).dropna(axis=1, how="all")
    section.add_table(table, "Libraries", file="libraries.tsv")


def _add_complexity_check(section: Section, consensus: Consensus) -> None:
    # In other assays an enzyme makes the ends, so independent molecules share them.
    if consensus.assay not in (CHIP, ATAC):
        return
    values = consensus.libraries.set_index("library")["nrf"]
    if len(low := values[values < _MIN_NRF]):
        names = format_list(f"{name} ({value:.2f})" for name, value in low.items())
        section.add_check("fail", f"Library complexity (NRF) is below {_MIN_NRF} in {names}.")


def _add_atac_checks(section: Section, atac_quality: dict[str, dict[str, Any]]) -> None:
    values = pd.Series(
        {name: item["tss_enrichment"] for name, item in atac_quality.items()}, dtype=float
    ).dropna()
    if len(low := values[values < MIN_TSS_ENRICHMENT]):
        names = format_list(f"{name} ({value:.1f})" for name, value in low.items())
        section.add_check(
            "warn", f"TSS enrichment is below ENCODE's {MIN_TSS_ENRICHMENT} in {names}."
        )
    elif len(values):
        section.add_check("pass", f"TSS enrichment is {values.min():.1f} to {values.max():.1f}.")


def _add_signal(section: Section, signal: StudySignal) -> None:
    if signal.matrices:
        section.add_heading(
            "Signal",
            "Coverage divided by the size factor, averaged within each group. A thin line is one "
            "library. Rows are sorted by their mean over all groups.",
        )
    for index, matrix in enumerate(signal.matrices, 1):
        is_sampled = matrix.anchor_count > MAX_ANCHOR_COUNT
        section.add_figure(
            f"signal_{index}",
            plot_signal(matrix, signal.groups),
            f"Signal around {matrix.name}",
            f"From a sample of up to {MAX_ANCHOR_COUNT:,}." if is_sampled else "",
        )


def _add_all_changes(
    section: Section,
    consensus: Consensus,
    groups: list[str],
    tables: dict[str, pd.DataFrame],
    annotation: pd.DataFrame | None,
) -> None:
    """Add the figures that span the contrasts, whose sites.tsv are `tables`."""
    min_q = np.full(len(consensus.names), np.inf)
    for table in tables.values():
        min_q = np.minimum(
            min_q, table["q"].where(table["change"] != "none", np.inf).to_numpy(float)
        )
    rows = np.argsort(min_q, kind="stable")[
        : min(np.isfinite(min_q).sum(), _MAX_HEAT_MAP_ROW_COUNT)
    ]
    if len(rows) or annotation is not None:
        section.add_heading("Peaks across contrasts")
    if len(rows):
        section.add_figure(
            "changes",
            plot_clustered_changes(
                consensus.log2_signal[rows], consensus.libraries["library"].tolist(), groups
            ),
            "Clustered changes",
            f"The peaks that change in any contrast, up to the {_MAX_HEAT_MAP_ROW_COUNT:,} most "
            "significant, clustered by their pattern across libraries.",
        )
    if annotation is not None:
        peak_sets = {"all": annotation["feature"]} | {
            f"{name} {change}": annotation["feature"][table["change"] == change]
            for name, table in tables.items()
            for change in sorted(set(table["change"]) - {"none"})
        }
        section.add_figure(
            "feature_classes",
            plot_feature_classes(peak_sets),
            "Genomic features",
            f"The class at each summit. A promoter is within {PROMOTER_RADIUS:,} bp of a TSS.",
        )
