"""The report on a cohort's named non-coding elements."""

from peakdriver.config.cohorts import CohortEntry
from peakdriver.report.cohort.calibration import add_calibration_check
from peakdriver.report.cohort.differential import add_test, summarise_test
from peakdriver.report.cohort.differential_results import DifferentialResults
from peakdriver.report.cohort_figures import add_qq_plot
from peakdriver.report.dashboard import make_bar_chart
from peakdriver.report.formatting import format_count, format_list, format_number
from peakdriver.report.section import Section

# With fewer mutated tumours, even a large difference between groups is usually missed.
_MIN_MUTATED_COUNT = 10
_COLUMNS = ["gene", "bases", "observed", "expected", "enrichment", "p_hotspot", "p", "q"]
_METHODS = (
    "Named non-coding elements, less coding bases, were tested for an excess and a recurrence of "
    "mutations, against the rate in their flanks times a factor that all elements of a set share. "
    "The intervals next to the elements served as a negative control."
)


def add_named_elements(section: Section, entry: CohortEntry) -> None:
    """Add the tests of each file of `elements` in `entry` to the cohort's `section`."""
    for name in entry.elements:
        _add_selection(section, name, entry.fdr)
        section.add_methods("Named elements", [_METHODS])
        for test_name in entry.tests:
            test = DifferentialResults.read(section, f"element_differential/{name}", test_name)
            summarise_test(section, test)
            if test.summary["family"]:
                _add_power_check(section, test)
                add_test(section, test)


def _add_selection(section: Section, name: str, fdr: float) -> None:
    analysis, stem = f"Elements {name}", f"elements/{name}"
    summary, tested = section.read_json(stem), section.read_table(stem)
    significant = tested[tested["q"] <= fdr]
    fraction = summary["bases_tested"] / summary["bases"]
    coverage_text = (
        f"{len(tested):,} of {format_count(summary['elements'], 'element')} in {name} could be "
        f"tested, on {fraction:.0%} of their bases; the rest is coding or was not sequenced."
    )
    verdict = "pass" if fraction > 0.5 else "warn"
    section.add_check(verdict, coverage_text, severity=(1 - fraction) / 2, analysis=analysis)
    headline = f"No element under selection, of {len(tested):,} tested"
    if len(significant):
        headline = f"{format_list(significant['gene'], max_count=5)} under selection"
    section.add_finding(f"{analysis}: {headline}.", f"q ≤ {fdr}.")
    shown = significant if len(significant) else tested
    enrichment = dict(zip(shown["gene"], shown["enrichment"], strict=True))
    title = "Mutated tumours, observed ÷ expected"
    chart = make_bar_chart(title, enrichment, value_format="{:,.1f}", muted=significant.empty)
    control = add_calibration_check(section, analysis, summary)
    section.add_dashboard_entry(headline, chart, control, analysis=analysis)
    if tested.empty:
        return
    rate_text = (
        f" They mutate {format_number(summary['rate_ratio'])} times as fast as their flanks, which "
        "the test allows for."
    )
    section.add_heading(f"{analysis}: selection", coverage_text + rate_text)
    caption = "Observed and expected count tumours with a mutation in the element."
    section.add_table(tested[_COLUMNS], "Elements", caption, file=f"{stem}.tsv", fdr=fdr)
    add_qq_plot(section, f"{stem}/qq", tested, fdr)


def _add_power_check(section: Section, test: DifferentialResults) -> None:
    genes = test.genes
    genes = genes[(genes["q"] > test.summary["fdr"]) & (genes["mutated"] < _MIN_MUTATED_COUNT)]
    if len(genes):
        labels = genes["gene"] + " (" + genes["mutated"].astype("str") + " mutated)"
        text = f"{test.analysis} is underpowered for {format_list(labels, max_count=5)}, "
        text += f"so it is no evidence against a dependence on {test.phenotype}."
        section.add_check("warn", text, severity=0.3, analysis=test.analysis)
