"""The report on one test of differential selection."""

from typing import Any

import pandas as pd

from peakdriver.io.phenotypes.conditions import describe_condition
from peakdriver.report.cohort.differential_results import DifferentialResults, format_phenotype
from peakdriver.report.cohort.directions import find_concordant, format_factor, label_directions
from peakdriver.report.cohort.heat_maps import MAX_GENES, MAX_LEVELS, plot_levels
from peakdriver.report.cohort.negative_control import (
    NEGATIVE_CONTROL_METHODS,
    add_negative_control_check,
    format_negative_control,
    summarise_negative_control,
)
from peakdriver.report.cohort_figures import MAX_EFFECTS, add_qq_plot, plot_effects
from peakdriver.report.dashboard import make_bar_chart
from peakdriver.report.formatting import (
    format_count,
    format_list,
    format_percent,
)
from peakdriver.report.section import Section

_MODELS = {
    "driver": "a mixture over tumours in which a tumour under selection carries one extra mutation",
    "mixture": "a mixture over tumours in which selection multiplies the mutation rates",
    "groups": "a comparison of the strength of selection between groups",
    "paired": "a conditional logistic regression of which of a patient's samples have a mutation",
}
_MAX_NAMED_GENES = 8
# Below this p_heterogeneity, a pool's finding says that its cohorts disagree.
_HETEROGENEITY_P = 0.01
BURDEN_TEST_COLUMNS = ["effect", "p_adjusted", "effect_unadjusted", "p_unadjusted"]
BURDEN_DEPENDENT_CAPTION = (
    "Significant in only one of the tests with and without the burden and signature covariates. "
    "If the phenotype raises the mutation rate, as smoking or MSI does, trust the unadjusted test. "
    "If it only correlates with burden, trust the adjusted one."
)


def _format_phenotype_coding(summary: dict[str, Any]) -> str:
    """How the phenotype's column was read, as a sentence; nothing for mutated genes."""
    name = summary["phenotype"]
    if format_phenotype(summary) != name:
        return ""
    if summary["order"] and summary["kind"] == "continuous":
        return f" Read as a trend over {' < '.join(summary['order'])}."
    if summary["read_as"] == "trend over codes":
        return f" The few whole numbers of {name} were read as amounts, not as categories."
    if summary["kind"] == "continuous":
        return f" Read {name} as a number."
    return f" Read {name} as {len(summary['levels'])} categories."


def _format_effects(test: DifferentialResults, genes: pd.DataFrame, *, is_raw: bool = False) -> str:
    """List `genes` with their frequencies or, where those oppose it, with the adjusted effect.

    With `is_raw`, for a sentence that states no direction, the frequencies are always given.
    """
    notes = test.measure + " " + genes["effect"].map(format_factor)
    if test.summary["kind"] == "continuous":
        notes += f" {test.step}"
    else:
        fractions, reference = (
            test.get_frequencies(genes, name) for name in ("level", "reference")
        )
        raw = fractions.map(format_percent) + " against " + reference.map(format_percent)
        is_concordant = find_concordant(genes["effect"], fractions, reference)
        notes = (raw + " mutated").where(is_concordant | is_raw, notes + " after adjustment")
    if test.summary["kind"] == "levels":
        notes = genes["level"] + ": " + notes
    if "p_heterogeneity" in genes:
        notes = notes.mask(
            genes["p_heterogeneity"] < _HETEROGENEITY_P, notes + "; cohorts disagree"
        )
    return format_list(genes["gene"] + " (" + notes + ")", max_count=_MAX_NAMED_GENES)


def format_directions(test: DifferentialResults) -> str:
    """Return a sentence on where selection is significantly stronger and weaker in `test`."""
    genes = test.significant
    directions = {"stronger": genes[genes["effect"] > 0], "weaker": genes[genes["effect"] <= 0]}
    clauses = [
        f"{direction} in {_format_effects(test, rows)}"
        for direction, rows in directions.items()
        if len(rows)
    ]
    return f"{test.comparison_prefix}, selection is {'; and '.join(clauses)}."


def summarise_test(section: Section, test: DifferentialResults) -> None:
    """Add the findings, checks and dashboard entry of `test` to `section`."""
    summary, analysis = test.summary, test.analysis
    if test.directory != "differential" and (summary["skipped"] or not summary["family"]):
        return
    if summary["skipped"]:
        text = f"{analysis} was skipped: {summary['skipped']}."
        section.add_check("fail", text, analysis=analysis)
        section.add_dashboard_entry(f"Skipped: {summary['skipped']}", analysis=analysis)
        return
    if summary["unknown_genes"] and test.directory == "differential":
        text = f"{analysis} cannot test {format_list(summary['unknown_genes'], max_count=5)}"
        section.add_check("warn", f"{text}: not among the gene models.", analysis=analysis)
    if confounded := summary.get("depth_confounded_genes"):
        text = f"{analysis} leaves out {format_list(confounded, max_count=5)}"
        section.add_check("warn", f"{text}: depth follows the phenotype.", analysis=analysis)
    add_negative_control_check(section, analysis, summary)
    _add_finding(section, test)
    _add_dashboard_entry(section, test)
    if len(genes := test.burden_dependent):
        section.add_finding(
            f"{analysis}: {format_count(len(genes), 'gene')} significant only with, or only "
            "without, adjustment for burden.",
            f"{test.comparison_prefix}: {_format_effects(test, genes, is_raw=True)}.",
        )


def _add_dashboard_entry(section: Section, test: DifferentialResults) -> None:
    genes, title = test.significant, f"Log ratio of the {test.measure}"
    if genes.empty:
        headline = f"Selection shows no significant dependence on {test.phenotype}"
        genes, title = test.genes.dropna(subset="q"), "Log ratios, none significant"
    elif test.summary["kind"] == "levels":
        names = format_list(genes["gene"], max_count=3)
        headline = f"Selection depends on {test.phenotype} in {names}"
    else:
        directions = {"stronger": genes["effect"] > 0, "weaker": genes["effect"] <= 0}
        clauses = [
            f"{direction} in {format_list(genes['gene'][rows], max_count=1)}"
            for direction, rows in directions.items()
            if rows.any()
        ]
        headline = f"{test.comparison_prefix}, selection is {'; '.join(clauses)}"
    effects = dict(zip(genes["gene"], genes["effect"], strict=True))
    chart = make_bar_chart(
        title, effects, value_format="{:+.2g}", signed=True, muted=test.significant.empty
    )
    control = summarise_negative_control(test.summary)
    section.add_dashboard_entry(headline, chart, control, analysis=test.analysis)


def _add_finding(section: Section, test: DifferentialResults) -> None:
    summary, significant = test.summary, test.significant
    scope = f"{test.sample_size}, {test.adjustment}, q ≤ {summary['fdr']}."
    scope += _format_phenotype_coding(summary)
    if significant.empty:
        section.add_finding(
            f"Test {test.name}: {test.subject} shows no significant dependence on {test.phenotype}",
            f"in the {format_count(summary['family'], 'gene')} tested. {scope}",
        )
        return
    section.add_finding(
        f"Test {test.name}: {test.subject} depends on {test.phenotype} in "
        f"{format_count(len(significant), 'gene')}.",
        f"{format_directions(test)} {scope}",
    )


def _format_introduction(test: DifferentialResults) -> str:
    summary, text = test.summary, test.sample_size
    if test.is_paired:
        text += ", each compared between its samples by the mutations that they do not share"
    elif summary["levels"]:
        sizes = [f"{size:,} where it is {level}" for level, size in summary["levels"].items()]
        text += f" ({format_list(sizes)})"
    measure = "ratio of selection" if summary["model"] == "groups" else "odds ratio of a driver"
    if summary["kind"] == "continuous":
        measure += f" {test.step}"
    text += f". The effect is the log {measure}. Above zero, selection is stronger "
    text += f"{test.comparison}.{_format_phenotype_coding(summary)}"
    if summary["read_as"] == "trend over codes":
        text += " If they are categories, give the test a reference or levels."
    if summary["regrouped"]:
        groups = [f"{name} is {describe_condition(c)}" for name, c in summary["regrouped"].items()]
        text += f" Here {'; '.join(groups)}. Other tumours are left out."
    if summary["mutated"]:
        text += f" {summary['phenotype']}, and any gene that overlaps it, is not tested."
    if unused_settings := summary.get("unused_cohort_settings"):
        text += (
            " All tumours share one background, without any cohort's "
            f"{format_list(unused_settings)}."
        )
    return text + format_negative_control(summary)


def _tabulate_genes(test: DifferentialResults) -> pd.DataFrame:
    genes, kind = test.genes.sort_values("q", kind="stable"), test.summary["kind"]
    table = genes.filter(["gene", "TSS_distance", *["level"] * (kind == "levels")])
    fractions, reference = (test.get_frequencies(genes, name) for name in ("level", "reference"))
    is_concordant = kind == "continuous" or find_concordant(genes["effect"], fractions, reference)
    fdr = test.summary["fdr"]
    table["selection"] = label_directions(genes, fdr, is_concordant, ("stronger", "weaker"))
    if kind != "continuous":
        table["percent_mutated"], table["percent_in_reference"] = 100 * fractions, 100 * reference
    columns = ["effect", "ci_low", "ci_high", "p", "q", "p_heterogeneity", "mutated"]
    columns += ["detectable_effect", "p_fisher", "converged"]
    return table.join(genes.filter(columns).dropna(axis=1, how="all")).assign(q=genes["q"])


def add_burden_dependent(section: Section, test: DifferentialResults, unit: str = "gene") -> None:
    """Add any burden-dependent rows of `test` to `section`, with their names in a column `unit`."""
    if len(genes := test.burden_dependent):
        columns = ["gene", "level", "percent_mutated", "percent_in_reference"]
        table = _tabulate_genes(test).filter(columns).loc[genes.index]
        section.add_table(
            table.rename(columns={"gene": unit}).join(genes[BURDEN_TEST_COLUMNS]),
            f"Burden-dependent {unit.replace('_', ' ')}s",
            BURDEN_DEPENDENT_CAPTION,
            file=f"{test.directory}/{test.name}.tsv",
        )


def add_test(section: Section, test: DifferentialResults) -> None:
    """Add the heading, tables and figures of `test` to `section`."""
    summary, genes, stem = test.summary, test.genes, f"{test.directory}/{test.name}"
    title = f"{test.analysis}: selection by {test.phenotype}"
    if summary["skipped"] or genes.empty:
        section.add_heading(title, f"Skipped: {summary['skipped'] or 'no gene is mutated'}.")
        return
    section.add_heading(title, _format_introduction(test))
    table = _tabulate_genes(test)
    caption = (
        f"q is given for the {format_count(summary['family'], 'gene')} chosen without looking at "
        "the phenotype. The detectable effect is the smallest that could be expected to be found."
    )
    if "percent_mutated" in table:
        caption += (
            f" Percentages are raw, and the reference is {summary['reference']}. They can oppose "
            "the effect, which is adjusted for the groups' mutation rates."
        )
    if "level" in table:
        caption += " The level is the one with the smallest p against the reference."
    if "p_fisher" in table:
        caption += " Fisher's p is for comparison only: it ignores burden and signatures."
    section.add_table(table, "Genes", caption, file=f"{stem}.tsv", fdr=summary["fdr"])
    add_burden_dependent(section, test)
    tested = genes.dropna(subset=["q", "effect"])
    if len(tested):
        label = f"Above zero: stronger selection {test.comparison}"
        section.add_figure(
            f"{stem}/effects",
            plot_effects(tested, fdr=summary["fdr"], label=label),
            "Effects",
            f"With 95% intervals, for up to {MAX_EFFECTS} genes; filled where q ≤ "
            f"{summary['fdr']}.",
        )
    if len(tested) and len(test.levels):
        section.add_figure(
            f"{stem}/levels",
            plot_levels(test.levels, tested, name=test.phenotype, fdr=summary["fdr"]),
            "Gene by level",
            f"Raw frequencies of the test's tumours, for up to {MAX_GENES} genes and the "
            f"{MAX_LEVELS} largest groups. A star marks q ≤ {summary['fdr']}.",
        )
    if genes["p"].notna().any():
        add_qq_plot(section, f"{stem}/qq", genes, summary["fdr"])


def format_test_methods(test: DifferentialResults) -> list[str]:
    """Return the methods' sentences on `test`; none if it was skipped."""
    summary = test.summary
    if summary["skipped"]:
        return []
    text = (
        f"In test {test.name}, dependence of selection on {test.phenotype} was tested in "
        f"{test.sample_size} with the {summary['model']} model "
        f"({_MODELS[summary['model']]})"
    )
    sentences = [
        f"{text}, {test.adjustment}, by a score test with a saddlepoint approximation "
        f"(Barndorff-Nielsen 1986), at a false discovery rate of {summary['fdr']} over "
        f"{format_count(summary['family'], 'gene')}."
    ]
    if summary["adjust_for_burden"] == "both":
        sentences.append(
            "The p-value was the larger of those with and without the burden and signature "
            "covariates, and 1 where their effects had opposite signs."
        )
    return [*sentences, NEGATIVE_CONTROL_METHODS]
