"""The report on a cohort's amplifications and deep deletions."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from peakdriver.config.cohorts import CohortEntry
from peakdriver.report.cohort.calibration import add_calibration_check
from peakdriver.report.cohort.differential_results import format_phenotype, select_burden_dependent
from peakdriver.report.cohort_figures import plot_effects
from peakdriver.report.dashboard import make_bar_chart
from peakdriver.report.formatting import format_count, format_list, format_percent
from peakdriver.report.section import Section
from peakdriver.report.style import BLUE, FULL_WIDTH, GREY, INK, VERMILION, create_figure
from peakdriver.selection.cohort import Cohort

_ANALYSIS = "Copy number"
# How many genes are named in a finding or a figure, or added to the oncoplot.
_TOP_GENE_COUNT = 6
_TEST_COLUMNS = [
    *["gene", "event", "chrom", "level", "fraction_in_level", "fraction_in_reference"],
    *["effect", "ci_low", "ci_high", "p", "q", "burden_dependent"],
]
_TEST_METHODS = (
    "Amplifications and deep deletions were tested against phenotypes by a saddlepoint score test "
    "in logistic regression, in which the fraction of the genome altered took the role of burden."
)


def select_top_events(genes: pd.DataFrame) -> pd.DataFrame:
    """Return the most frequent events of `genes` (copy_number.tsv), one for each chromosome.

    The columns are `gene`, `event` (amplified or deleted) and `fraction`.
    """
    names = {"fraction_amplified": "amplified", "fraction_deleted": "deleted"}
    events = genes.melt(["gene", "chrom"], list(names), "event", "fraction").replace(
        {"event": names}
    )
    events = events[events["fraction"] > 0].sort_values("fraction", ascending=False, kind="stable")
    return events.drop_duplicates(["chrom", "event"])[:_TOP_GENE_COUNT]


def get_oncoplot_events(
    section: Section, cohort: Cohort, names: list[str]
) -> tuple[list[str], np.ndarray | None]:
    """Add the most often altered genes of `section` to the oncoplot's gene `names`.

    Returns:
        The names, and their calls as genes × tumours of `cohort`; None without copy number.
    """
    if (copy_number := cohort.copy_number) is None:
        return names, None
    top_genes = select_top_events(section.read_table("copy_number"))["gene"]
    names = list(dict.fromkeys([*names, *top_genes[top_genes.isin(cohort.genes["gene"])]]))
    rows = pd.Index(copy_number.genes["gene"]).get_indexer(names)
    columns = copy_number.find_columns(cohort.tumours["tumour"])
    return names, copy_number.calls[rows][:, columns] * np.outer(rows >= 0, columns >= 0)


def add_copy_number(section: Section, cohort: Cohort, entry: CohortEntry) -> None:
    """Add the events of `cohort`, and the tests in its `entry`, to `section`."""
    summary, genes = section.read_json("copy_number"), section.read_table("copy_number")
    top = select_top_events(genes)
    labels = top["gene"] + " " + top["event"]
    frequencies = labels + " in " + top["fraction"].map(format_percent).astype("str")
    headline = format_list(frequencies[:2]) if len(top) else "No amplification or deep deletion"
    scope = (
        f"{summary['tumours']:,} of {format_count(len(cohort.tumours), 'tumour')} have copy number,"
        f" with a median {format_percent(summary['median_fraction_altered'])} of the "
        f"{'genome' if summary['format'] == 'segments' else 'genes'} altered."
    )
    section.add_finding(f"{_ANALYSIS}: {headline}.", scope)
    is_incomplete = summary["tumours_without_data"] > summary["tumours"]
    section.add_check("warn" if is_incomplete else "pass", scope, analysis=_ANALYSIS)
    values = dict(zip(labels, top["fraction"], strict=True))
    chart = make_bar_chart("Tumours altered", values, value_format="{:.0%}")
    section.add_dashboard_entry(headline, chart, analysis=_ANALYSIS)
    text = f"{scope} Frequencies are no test of selection, and neighbouring genes share events."
    section.add_heading(f"{_ANALYSIS}: amplifications and deep deletions", text)
    located = genes.merge(cohort.genes[["gene", "start"]]).sort_values("start", ignore_index=True)
    if len(located):
        caption = "Genes in genomic order. The most frequent event of a chromosome may be named."
        section.add_figure("copy_number", plot_frequencies(located, top), "Frequencies", caption)
    section.add_table(genes, "Genes", "Counts of tumours.", file="copy_number.tsv")
    for name in entry.tests:
        _add_test(section, name)


def _add_test(section: Section, name: str) -> None:
    stem, analysis = f"copy_number_differential/{name}", f"Test {name}, copy number"
    summary = section.read_json(f"{stem}/test")
    if not summary["family"]:
        reason = summary["skipped"] or "no event is in enough tumours"
        section.add_note(f"{analysis} was not run: {reason}.")
        return
    events, fdr = section.read_table(stem, text=["reference"]), summary["fdr"]
    # The genes of one segment are one finding.
    leading = events.drop_duplicates(["chrom", "event"])
    leading = leading.assign(gene=leading["gene"] + " " + leading["event"])
    significant, phenotype = leading[leading["q"] <= fdr], format_phenotype(summary)
    headline = f"No copy-number event depends significantly on {phenotype}"
    detail = f"{summary['family']:,} tested in {summary['tumours']:,} tumours, q ≤ {fdr}."
    if len(significant):
        event_count = format_count((events["q"] <= fdr).sum(), "event")
        verb = "depends" if len(significant) == 1 else "depend"
        headline = f"{format_list(significant['gene'], max_count=2)} {verb} on {phenotype}"
        detail = f"{_format_frequencies(significant)}{event_count} of {detail}"
    if dependent_count := len(select_burden_dependent(events)):
        detail += (
            f" {dependent_count:,} depend on adjustment for the fraction of the genome altered."
        )
    section.add_finding(f"{analysis}: {headline}.", detail)
    shown = significant if len(significant) else leading
    values = dict(zip(shown["gene"], shown["effect"], strict=True))
    chart = make_bar_chart(
        "Log odds ratio", values, value_format="{:+.2g}", signed=True, muted=significant.empty
    )
    control = add_calibration_check(section, analysis, summary)
    section.add_dashboard_entry(headline, chart, control, analysis=analysis)
    direction = f"as {phenotype} rises"
    if summary["levels"]:
        direction = f"than where {summary['phenotype']} is {summary['reference']}"
    text = f"The effect is a log odds ratio. Above zero, the event is more frequent {direction}."
    section.add_heading(f"{analysis}: events by {phenotype}", text)
    table = events[_TEST_COLUMNS].dropna(axis=1, how="all")
    section.add_table(table, "Events", "Fractions are raw.", file=f"{stem}.tsv", fdr=fdr)
    section.add_figure(
        f"{stem}/effects",
        plot_effects(leading, fdr=fdr, label=f"Above zero: more frequent {direction}"),
        "Effects",
        f"The most significant gene of each chromosome, with 95% intervals; filled if q ≤ {fdr}.",
    )
    section.add_methods("Copy number", [_TEST_METHODS])


def _format_frequencies(events: pd.DataFrame) -> str:
    """Return a sentence on the raw frequencies of the first of `events`; none for a number."""
    event = events.iloc[0]
    if pd.isna(event["fraction_in_level"]):
        return ""
    return (
        f"{event['gene']} is in {format_percent(event['fraction_in_level'])} of tumours at the "
        f"level {event['level']}, against {format_percent(event['fraction_in_reference'])} at "
        f"{event['reference']}. "
    )


def plot_frequencies(genes: pd.DataFrame, top: pd.DataFrame) -> Figure:
    """Draw the sorted `genes` of copy_number.tsv, and label the `top` of `select_top_events`."""
    figure, axes = create_figure(width=FULL_WIDTH, height=2.8)
    for event, sign, colour in (("amplified", 1, VERMILION), ("deleted", -1, BLUE)):
        percent = sign * 100 * genes[f"fraction_{event}"]
        axes.vlines(genes.index, 0, percent, color=colour, lw=1, label=event, rasterized=True)
        for index in genes.index[genes["gene"].isin(top["gene"][top["event"] == event])]:
            alignment = "bottom" if sign > 0 else "top"
            axes.text(index, percent[index], genes["gene"][index], ha="center", va=alignment)
    spans = genes.reset_index().groupby("chrom", sort=False)["index"].agg(["min", "max"])
    axes.vlines(spans["min"][1:] - 0.5, 0, 1, GREY, lw=0.3, transform=axes.get_xaxis_transform())
    # A narrower chromosome has no room for its name.
    spans = spans[spans["max"] - spans["min"] >= len(genes) / 70]
    axes.set_xticks(spans.mean(axis=1), spans.index.str.removeprefix("chr"))
    axes.axhline(0, color=INK, linewidth=0.7)
    axes.margins(x=0.005, y=0.12)
    axes.yaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
    axes.set(xlabel="Chromosome", ylabel="Tumours (%)")
    figure.legend(loc="outside upper center", ncols=2)
    return figure
