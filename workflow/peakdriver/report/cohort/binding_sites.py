"""The report on selection at a cohort's binding sites."""

import numpy as np
import pandas as pd

from peakdriver.config.cohorts import CohortEntry
from peakdriver.report.cohort.calibration import add_calibration_check
from peakdriver.report.cohort.differential import add_test, summarise_test
from peakdriver.report.cohort.differential_results import DifferentialResults
from peakdriver.report.cohort_figures import add_qq_plot, plot_site_profile
from peakdriver.report.dashboard import ControlSummary, make_bar_chart
from peakdriver.report.formatting import format_count, format_length, format_list, format_number
from peakdriver.report.section import Section

_ANALYSIS = "Binding sites"
# By the slashes in a source of `peaks`: sample, contrast/gained, study/contrast/gained.
_SOURCE_CATEGORIES = ["peaks", "contrasts", "studies"]


def add_binding_sites(section: Section, entry: CohortEntry) -> None:
    """Add the tests of binding sites to the `section` of the cohort with the settings `entry`."""
    _add_inputs(section, entry, _ANALYSIS)
    summary, fdr = section.read_json("regulatory"), entry.fdr
    tested, profile = section.read_table("regulatory"), section.read_table("site_profile")
    sites = section.read_table("regulatory_sites").sort_values("distance", key=abs, kind="stable")
    distances = sites.groupby("gene")["distance"].first()
    tested["TSS_distance"] = tested["gene"].map(distances)
    significant = tested[tested["q"] <= fdr]
    fraction = summary["bases_tested"] / max(summary["window_bases"], 1)
    coverage_text = (
        f"{summary['sites_tested']:,} of {format_count(summary['sites'], 'site')} could be tested,"
        f" on {fraction:.0%} of their bases; the rest is coding or was not sequenced."
    )
    if not summary["sites_tested"]:
        coverage_text = "No binding site could be tested: they are coding, or were not sequenced."
    if entry.max_gene_distance is not None:
        coverage_text += f" Sites over {entry.max_gene_distance:,} bp from a TSS are not tested."
    section.add_check(
        "pass" if fraction > 0.5 else "warn",
        coverage_text,
        severity=(1 - fraction) / 2,
        analysis=_ANALYSIS,
    )
    if len(significant):
        lead = f"Binding sites of {format_count(len(significant), 'gene')} under selection,"
        section.add_finding(lead, f"of {len(tested):,} tested: {_format_genes(significant, 12)}.")
    elif len(tested):
        lead = "No gene's binding sites under selection,"
        detail = f"of {format_count(len(tested), 'gene')} that could be tested."
        if np.isfinite(detectable := tested["detectable_enrichment"].fillna(np.inf).median()):
            detail += (
                f" The median gene's would need {format_number(detectable)} times the expected "
                "mutations."
            )
        section.add_finding(lead, detail)
    control = add_calibration_check(section, _ANALYSIS, summary)
    _add_dashboard_entry(section, tested, significant, control)
    effects = [
        f" Sites of {name} mutate {format_number(sample['site_effect'])} times as fast as their "
        f"flanks (95% interval {format_number(sample['ci_low'])} to "
        f"{format_number(sample['ci_high'])}), which the test allows for."
        for name, sample in summary["samples"].items()
        if sample["site_effect"] and sample["ci_high"]
    ]
    section.add_heading(f"{_ANALYSIS}: selection", coverage_text + "".join(effects))
    methods = (
        f"Windows of ±{entry.site_window} bp around binding sites, less coding bases, were "
        "assigned to the gene with the nearest TSS and tested likewise, against the local rate "
        "times a profile of rate by distance learned across all sites, since bound DNA is repaired "
        "less (Sabarinathan and others 2016). Elements without a significant excess served as a "
        "negative control."
    )
    section.add_methods("Binding sites", [methods])
    if tested.empty:
        return
    columns = [
        "gene",
        "TSS_distance",
        "sites",
        "bases",
        "observed",
        "expected",
        "enrichment",
        "p",
        "q",
    ]
    columns.append("detectable_enrichment")
    caption = "The TSS distance is that of the gene's nearest site, in bp. "
    caption += "Observed and expected count tumours with a mutation in the gene's sites. The "
    caption += "detectable enrichment is the smallest that would be found four times in five."
    section.add_table(tested[columns], "Genes", caption, file="regulatory.tsv", fdr=fdr)
    if profile["ratio"].notna().any():
        section.add_figure(
            "site_profile",
            plot_site_profile(profile),
            "Mutation rate around the sites",
            "All sites together, with 95% intervals. Bound DNA can mutate faster unselected.",
        )
    add_qq_plot(section, "regulatory_qq", tested, fdr)
    for name in entry.tests:
        test = DifferentialResults.read(section, "regulatory_differential", name)
        test.genes["TSS_distance"] = test.genes["gene"].map(distances)
        _add_inputs(section, entry, test.analysis)
        summarise_test(section, test)
        if test.summary["family"]:
            add_test(section, test)


def _add_inputs(section: Section, entry: CohortEntry, analysis: str) -> None:
    """Make `analysis` inherit the warnings of the samples, contrasts and studies in `peaks`."""
    for source in entry.peaks:
        name, *suffixes = source.split("/")
        if len(suffixes) < len(_SOURCE_CATEGORIES):
            section.add_input(f"{_SOURCE_CATEGORIES[len(suffixes)]}/{name}", analysis=analysis)


def _format_genes(genes: pd.DataFrame, max_count: int) -> str:
    distances = genes["TSS_distance"].abs().map(format_length)
    return format_list(genes["gene"] + " (" + distances + " from TSS)", max_count=max_count)


def _add_dashboard_entry(
    section: Section, tested: pd.DataFrame, significant: pd.DataFrame, control: ControlSummary
) -> None:
    genes, title = significant, "Mutations, observed ÷ expected"
    if len(significant):
        headline = f"Sites under selection near {_format_genes(significant, 2)}"
    else:
        headline = f"No gene's sites under selection, of {len(tested):,} tested"
        genes, title = tested, "Observed ÷ expected, none significant"
    enrichment = dict(zip(genes["gene"], genes["enrichment"], strict=True))
    chart = make_bar_chart(title, enrichment, value_format="{:.1f}", muted=significant.empty)
    section.add_dashboard_entry(headline, chart, control, analysis=_ANALYSIS)
