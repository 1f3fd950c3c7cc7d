"""The report section of one sample of reads."""

from pathlib import Path
from typing import Any

import pandas as pd

from peakdriver.config.peaks import PeakSettings
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.quality.replicates import IDR_THRESHOLD
from peakdriver.peaks.regions.peak_type import SITES
from peakdriver.report.dashboard import ControlSummary, make_line_chart
from peakdriver.report.formatting import format_count, format_number, format_percent
from peakdriver.report.methods import ASSAY_NAMES, read_genome
from peakdriver.report.sample.figures import (
    plot_cutoffs,
    plot_depths,
    plot_likelihood_surface,
    plot_power,
    plot_precision,
    plot_read_profile,
    plot_rootogram,
    plot_scans,
)
from peakdriver.report.sample.motifs import add_motifs
from peakdriver.report.sample.quality import add_library_quality, add_quality_checks
from peakdriver.report.sample.read_figures import Libraries, compute_mean_profiles, scale_libraries
from peakdriver.report.sample.regions import (
    add_peak_context,
    add_regions,
    format_peak_type_reason,
    format_region_methods,
    list_optional_columns,
    summarise_genes,
    summarise_regions,
)
from peakdriver.report.section import Section

_SITE_COLUMNS = ["chrom", "position", "ci_low", "ci_high", "reads", "enrichment", "p", "q"]
_DUPLICATES = {
    "auto": "reduced to the estimated number of molecules",
    "keep": "kept",
    "remove": "removed",
}


def describe_sample(
    results: Path,
    name: str,
    *,
    settings: PeakSettings,
    chip: Fragments | None = None,
    control: Fragments | None = None,
) -> Section:
    """Build a sample's section, and write its figures as PDFs.

    Args:
        results: The results directory.
        name: The sample's name.
        settings: Its settings.
        chip: Its fragments, without which no figure of coverage is drawn.
        control: The control's fragments.

    Returns:
        The section.
    """
    section = Section("peaks", name, results)
    qc, fit = (section.read_json(stem) for stem in ("qc", "enrichment"))
    section.kind = f"{ASSAY_NAMES[qc['assay']]} sample"
    tables = {
        stem: section.read_table(stem)
        for stem in ("sites", "regions", "depths", "power", "forecast", "profile", "scan_profiles")
    }
    tables["forecast"] = tables["forecast"].dropna()
    libraries = scale_libraries(chip, control, tables["regions"])
    shape = qc["shape"]
    peaks = tables["sites" if shape == SITES else "regions"]
    _add_findings(section, qc, tables, peaks, settings.fdr)
    _add_dashboard_entry(section, qc, peaks, libraries)
    add_quality_checks(section, qc)
    if shape == SITES:
        _add_sites(section, qc, tables)
    else:
        add_regions(section, qc, tables, libraries)
    add_peak_context(section, peaks, shape, libraries)
    motif_methods = add_motifs(section, shape)
    add_library_quality(section, qc, peaks)
    if shape == SITES:
        _add_enrichment_fit(section, fit, tables)
    section.methods = _format_methods(qc, fit, settings, read_genome(section))
    section.add_methods("Motifs", motif_methods)
    return section


def _add_findings(
    section: Section,
    qc: dict[str, Any],
    tables: dict[str, pd.DataFrame],
    peaks: pd.DataFrame,
    fdr: float,
) -> None:
    section.facts = {
        qc["shape"]: f"{len(peaks):,}",
        "usable fragments": f"{sum(item['usable_fragments'] for item in qc['replicates']):,}",
        f"assay, {qc['assay_from']}": ASSAY_NAMES[qc["assay"]],
        "fragment length": f"{qc['fragment_length']} bp",
        "fragments in peaks": f"{qc['frip']:.1%}",
    }
    if peaks.empty:
        noun = "binding site" if qc["shape"] == SITES else qc["shape"].removesuffix("s")
        section.add_finding(f"No {noun}", f"is significant at a false discovery rate of {fdr}.")
    elif qc["shape"] == SITES:
        _add_site_finding(section, peaks, fdr)
    else:
        summarise_regions(section, qc, peaks, fdr)
    if "idr" in peaks and len(peaks):
        fraction = (peaks["idr"] <= IDR_THRESHOLD).mean()
        detail = f"across {len(qc['replicates'])} replicates (IDR ≤ {IDR_THRESHOLD})."
        section.add_finding(f"{fraction:.0%} are reproducible", detail)
    if "known_probability" in peaks and len(peaks):
        fraction = (peaks["known_probability"] > 0.5).mean()
        section.add_finding(
            f"{fraction:.0%} are at a known site,", "with a probability over a half."
        )
    summarise_genes(section, peaks, qc["shape"])
    for row in tables["forecast"].query("depth_multiple == 2").itertuples():
        section.add_finding(
            "Sequencing twice as deep",
            f"should give about {format_count(row.sites, 'site')} ({row.low:,.0f} to "
            f"{row.high:,.0f}).",
        )


def _add_dashboard_entry(
    section: Section, qc: dict[str, Any], peaks: pd.DataFrame, libraries: Libraries
) -> None:
    headline, chart, control = section.findings[0]["lead"], None, qc["negative_control"]
    if len(peaks):
        headline += f", with {format_percent(qc['frip'])} of the fragments in peaks"
    if len(peaks) and libraries:
        if qc["shape"] == SITES:
            position, length = peaks["position"], qc["fragment_length"]
            peaks = peaks.assign(start=(position - length).clip(lower=0), end=position + length)
        profiles = compute_mean_profiles(libraries, peaks)
        chart = make_line_chart(f"Mean coverage around the {qc['shape']}", profiles)
    text = f"{format_count(control['statistic'], 'call')}; FDR allows {control['expected']:,.1f}"
    section.add_dashboard_entry(headline, chart, ControlSummary(control["passed"], text))


def _add_site_finding(section: Section, sites: pd.DataFrame, fdr: float) -> None:
    width = (sites["ci_high"] - sites["ci_low"] + 1).median()
    section.facts["median 95% interval"] = f"{width:.0f} bp"
    clustered_count = int(sites["island"].duplicated(keep=False).sum())
    detail = f"at a false discovery rate of {fdr}, typically placed to within ±{width / 2:.0f} bp."
    if clustered_count:
        detail += f" {clustered_count:,} of them are in one island of reads with another."
    section.add_finding(format_count(len(sites), "binding site"), detail)


def _add_sites(section: Section, qc: dict[str, Any], tables: dict[str, pd.DataFrame]) -> None:
    sites, scans = tables["sites"], tables["scan_profiles"]
    section.add_heading("Binding sites", format_peak_type_reason(qc))
    optional_columns = list_optional_columns(sites)
    section.add_table(
        sites.sort_values(["p", "reads"], ascending=[True, False])[
            _SITE_COLUMNS + optional_columns
        ],
        "Sites",
        "Positions count from 0; ci low and ci high bound each one's 95% interval. Enrichment is "
        "reads over the local background.",
        file="sites.tsv",
    )
    regions = scans["region"].unique().tolist()
    # The user's regions come first; the top islands fill up their last row.
    requested_count = sum(not name.startswith("island_") for name in regions)
    for row, offset in enumerate(range(0, min(len(regions), max(1, requested_count)), 3), 1):
        section.add_figure(
            f"scan_profiles_{row}" if row > 1 else "scan_profiles",
            plot_scans(scans[scans["region"].isin(regions[offset : offset + 3])], sites),
            "Scan profiles",
            "Plus-strand reads pile up to the left of a site and minus-strand reads to its right. "
            "Below is the likelihood of one site at each position: lower is better.",
        )
    section.add_figure(
        "read_profile",
        plot_read_profile(tables["profile"]),
        "Read profile",
        f"Where reads begin around a site, in the {qc['profile']} profile that placed the sites.",
    )
    if len(sites) >= 20:
        caption = "More reads locate a site more precisely."
        if "motif_probability" in optional_columns:
            caption += " So does a motif, whatever the reads."
        section.add_figure("precision", plot_precision(sites), "Precision", caption)


def _add_enrichment_fit(
    section: Section, fit: dict[str, Any], tables: dict[str, pd.DataFrame]
) -> None:
    section.add_heading("Strength of binding, and what was missed", _format_fit(fit))
    if len(tables["depths"]):
        section.add_figure(
            "island_depths",
            plot_depths(tables["depths"], fit),
            "Island depths",
            "The highest coverage of each island. Background makes the shallow ones.",
        )
    if fit["log_likelihood"] is None:
        return
    section.add_figure(
        "rootogram",
        plot_rootogram(fit),
        "Hanging rootogram",
        "Observed counts hang from the fitted curve; where the fit is good they end near zero.",
    )
    section.add_figure(
        "likelihood_surface",
        plot_likelihood_surface(fit),
        "Likelihood surface",
        "Darker is more likely. A long ridge means that size and mean are hard to tell apart.",
    )
    if fit["by_cutoff"]:
        section.add_figure(
            "cutoff",
            plot_cutoffs(fit),
            "Dependence on the cut-off",
            "The size fitted at other cut-offs, with 95% intervals. The more it moves, the "
            "rougher the negative binomial is as a description.",
        )
    section.add_figure(
        "detection_power",
        plot_power(tables["power"], tables["forecast"]),
        "Detection power",
        "Left: the probability of reaching the cut-off, by a site's strength. Right: how many sites"
        " other depths of sequencing should find, with the forecast's range.",
    )


def _format_fit(fit: dict[str, Any]) -> str:
    if fit["log_likelihood"] is None:
        return f"No negative binomial was fitted. {fit['note']}"
    text = f"{format_count(fit['islands'], 'island')} reach depth {fit['cutoff']}. "
    if fit["limit"]:
        return text + f"Their depths fit the negative binomial best at its {fit['limit']} limit."

    def format_estimate(key: str) -> str:
        low, high = ("∞" if end is None else format_number(end) for end in fit[f"{key}_interval"])
        return f"{key} {format_number(fit[key])} (95% interval {low} to {high})"

    return text + (
        f"A negative binomial of {format_estimate('size')} and {format_estimate('mean')} fits them "
        "best."
    )


def _format_methods(
    qc: dict[str, Any], fit: dict[str, Any], settings: PeakSettings, genome: str
) -> list[str]:
    replicates = len(qc["replicates"])
    background = "the control" if qc["controls"] else "the sample's flanking windows"
    duplicates = _DUPLICATES[settings.duplicates]
    if qc["linear_amplification"]:
        duplicates += ", as identified by the 5′ end of read 1"
    target = f" of {qc['target']}" if qc["target"] else ""
    sentences = [
        f"The assay was {ASSAY_NAMES[qc['assay']]}{target} ({qc['assay_from']}), aligned to "
        f"{genome}.",
        f"Reads of {format_count(replicates, 'replicate')} were filtered at mapping quality "
        f"{settings.min_mapq} where they had one, and duplicates were "
        f"{duplicates}.",
        f"The fragment length was {qc['fragment_length']} bp (from {qc['fragment_length_from']}).",
    ]
    if qc["shape"] == SITES:
        sentences.append(
            "Sites were placed within islands of coverage by a mixture likelihood with the "
            f"{qc['profile']} read profile (after Guo and others 2010), tested against a local "
            f"background from {background}, and reported at a false discovery rate of "
            f"{settings.fdr} (Benjamini and Hochberg 1995)."
        )
        if qc["share_on_known_sites"] is not None:
            sentences.append("Known sites served as a prior on position.")
        if fit["log_likelihood"] is not None:
            sentences.append(
                f"Island depths of at least {fit['cutoff']} were fitted by a negative binomial."
            )
    else:
        sentences.append(format_region_methods(qc, settings.fdr))
    if replicates > 1:
        sentences.append(
            f"{qc['shape'].capitalize()} were called on the pool, and given an irreproducible "
            "discovery rate (Li and others 2011)."
        )
    null_test = "The control was called against the sample"
    if not qc["controls"]:
        null_test = "One half of the reads was called against the other"
    outcome = "passed" if qc["negative_control"]["passed"] else "failed, so q was recalibrated"
    sentences.append(f"{null_test} as a negative control, which {outcome}.")
    sentences.append("Library quality was judged by ENCODE's measures (Landt and others 2012).")
    return sentences
