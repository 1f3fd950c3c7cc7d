"""The report on regions and domains, and on any sample's nearest genes and coverage."""

from typing import Any

import pandas as pd

from peakdriver.peaks.regions.peak_type import DOMAINS, SITES
from peakdriver.report.formatting import format_count, format_length, format_number
from peakdriver.report.sample.read_figures import (
    CONTROL,
    PROMOTER_DISTANCE,
    SAMPLE,
    Interval,
    Libraries,
    plot_heat_map,
    plot_intervals,
    plot_tss_distances,
    plot_widths,
)
from peakdriver.report.section import Section

_COLUMNS = ["chrom", "start", "end", "reads", "enrichment", "p", "q"]
_INTERVALS_PER_FIGURE = 2
# Fewer points than this show no distribution.
_MIN_PLOTTED_PEAK_COUNT = 5


def list_optional_columns(peaks: pd.DataFrame) -> list[str]:
    """Return the informative columns of `peaks` that only some samples have."""
    candidates = ("gene", "gene_distance", "support", "idr", "known_probability")
    names = [name for name in candidates if name in peaks]
    if "motif_probability" in peaks and (peaks["motif_probability"] > 0).any():
        names.append("motif_probability")
    return names


def format_peak_type_reason(qc: dict[str, Any]) -> str:
    """Return the sentence on why the sample has its peak type, from `qc` (qc.json)."""
    return f"The sample was called as {qc['shape']}, because {qc['shape_evidence']['reason']}."


def summarise_regions(
    section: Section, qc: dict[str, Any], regions: pd.DataFrame, fdr: float
) -> None:
    """Add the finding on regions or domains.

    Args:
        section: The sample's section.
        qc: qc.json.
        regions: regions.tsv, with at least one row.
        fdr: The false discovery rate at which they were called.
    """
    noun = qc["shape"].removesuffix("s")
    width = format_length((regions["end"] - regions["start"]).median())
    section.facts["median width"] = width
    fraction = min(qc["bases_in_peaks"] / qc["searched_bases"], 1)
    section.add_finding(
        format_count(
            len(regions), f"broad {noun}" if qc["shape"] == DOMAINS else f"enriched {noun}"
        ),
        f"at a false discovery rate of {fdr}, typically {width} wide and "
        f"{format_number(regions['enrichment'].median())} times the background. They cover "
        f"{format_length(qc['bases_in_peaks'])}, or {fraction:.1%} of the sequenced genome.",
    )


def summarise_genes(section: Section, peaks: pd.DataFrame, shape: str) -> None:
    """Add to `section` the fraction of `peaks` at a TSS, unless their type `shape` is domains."""
    if "gene" not in peaks or peaks.empty:
        return
    if peaks["gene_distance"].isna().all():
        text = "No peak lies on a contig that has a gene in reference.genes. Check their names."
        section.add_check("warn", text)
    elif shape != DOMAINS:
        fraction = (peaks["gene_distance"].abs() <= PROMOTER_DISTANCE).mean()
        section.add_finding(f"{fraction:.0%} lie at a promoter,", "within 1 kb of a TSS.")


def _format_scaling(libraries: Libraries) -> str:
    return " The control is scaled to the sample's background." if CONTROL in libraries else ""


def _choose_intervals(regions: pd.DataFrame, scans: pd.DataFrame) -> list[Interval]:
    """The user's regions, or else the most significant peak and one of median rank, with flanks."""
    if len(scans):
        return [
            Interval(scan["chrom"].iloc[0], scan["position"].min(), scan["position"].max() + 1)
            for _, scan in scans.groupby("region", sort=False)
        ]
    examples = regions.iloc[sorted({0, len(regions) // 2})] if len(regions) else regions
    return [
        Interval(chrom, max(0, start - 2 * (end - start)), end + 2 * (end - start))
        for chrom, start, end in examples[["chrom", "start", "end"]].to_numpy()
    ]


def add_regions(
    section: Section, qc: dict[str, Any], tables: dict[str, pd.DataFrame], libraries: Libraries
) -> None:
    """Add the table and figures of regions or domains.

    Args:
        section: The sample's section.
        qc: qc.json.
        tables: The sample's result tables, by file stem.
        libraries: From `scale_libraries`.
    """
    shape, scans = qc["shape"], tables["scan_profiles"]
    regions = tables["regions"].sort_values(["p", "reads"], ascending=[True, False])
    title = "Broad domains" if shape == DOMAINS else "Enriched regions"
    section.add_heading(title, format_peak_type_reason(qc))
    section.add_table(
        regions[_COLUMNS + list_optional_columns(regions)],
        shape.capitalize(),
        "Starts count from 0, and ends are not included. Enrichment is reads over the background.",
        file="regions.tsv",
    )
    intervals = _choose_intervals(regions, scans) if libraries else []
    caption = f"The most significant of the {shape}, and below it one of median rank."
    if len(scans):
        caption = "The regions that the sample sheet names."
    for number, offset in enumerate(range(0, len(intervals), _INTERVALS_PER_FIGURE), 1):
        section.add_figure(
            f"examples_{number}" if number > 1 else "examples",
            plot_intervals(libraries, regions, intervals[offset : offset + _INTERVALS_PER_FIGURE]),
            "Reads and calls",
            caption + _format_scaling(libraries),
        )
    if len(regions) >= _MIN_PLOTTED_PEAK_COUNT:
        caption = f"One point for each of the {shape}. A weak one is found only if it is wide."
        section.add_figure("widths", plot_widths(regions), "Width and strength", caption)


def add_peak_context(
    section: Section, peaks: pd.DataFrame, shape: str, libraries: Libraries
) -> None:
    """Add the heat map of coverage at the peaks, and their distances to the nearest TSS.

    Args:
        section: The sample's section.
        peaks: sites.tsv or regions.tsv.
        shape: The peak type.
        libraries: From `scale_libraries`.
    """
    if len(peaks) < _MIN_PLOTTED_PEAK_COUNT:
        return
    if libraries:
        if shape == SITES:
            ordered = peaks.rename(columns={"position": "summit"}).sort_values("reads")
            order = "strongest"
            half_width = max(200, round(4 * libraries[SAMPLE].fragments.length, -2))
        else:
            widths = peaks["end"] - peaks["start"]
            ordered, order = peaks.loc[widths.sort_values(kind="stable").index], "widest"
            half_width = 1000 * (1 + int(widths.quantile(0.9)) // 1000)
        noun, scaled = f"{shape.capitalize()}, {order} first", shape == DOMAINS
        section.add_figure(
            "heat_map",
            plot_heat_map(
                libraries, ordered[::-1], noun, half_width=None if scaled else half_width
            ),
            "Heat map of reads",
            f"Coverage around the {shape}, with its mean above. "
            + ("Each domain is scaled to one width. " if scaled else "")
            + "Where there are many, a row is the mean of several."
            + _format_scaling(libraries),
        )
    if "gene" in peaks and peaks["gene_distance"].notna().any():
        section.add_figure(
            "gene_distances",
            plot_tss_distances(peaks["gene_distance"].dropna(), shape),
            "Distance to the nearest TSS",
            "From the nearest TSS to each peak's summit.",
        )


def format_region_methods(qc: dict[str, Any], fdr: float) -> str:
    """Return the methods' sentence on how the regions or domains of `qc` were called at `fdr`."""
    if qc["shape"] == DOMAINS:
        against = "their ratio to the control" if qc["controls"] else "their density"
        method = f"Broad domains were found by segmenting the fragments by {against}"
    else:
        source = "the control" if qc["controls"] else "the sample's flanking windows"
        method = (
            f"Regions were found by segmenting the fragments against a background from {source}"
        )
    return (
        f"{method} (Viterbi 1967), tested by a negative binomial, and reported at a false discovery"
        f" rate of {fdr} (Benjamini and Hochberg 1995)."
    )
