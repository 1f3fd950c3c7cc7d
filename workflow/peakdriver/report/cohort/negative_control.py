"""The report's text on the negative control of a differential test."""

from typing import Any

from peakdriver.report.dashboard import ControlSummary
from peakdriver.report.formatting import format_count, format_list
from peakdriver.report.section import Section

NEGATIVE_CONTROL_METHODS = (
    "Synonymous mutations and passenger genes served as a negative control, after whose failure "
    "p-values were recalibrated and genes without coverage withheld."
)
_CAUSES = {
    "coverage": "one group has no calls in at least {:.0%} of the genes",
    "coding_coverage": "one group has no calls in at least {:.0%} of the coding genes",
    "synonymous": "genes' synonymous rates differ with the phenotype (log-scale variance {:.2g})",
    "passenger_genes": "passenger rates differ by gene and phenotype (log-scale variance {:.2g})",
    "spectrum": "the signatures miss a difference in spectrum (log-scale variance {:.2g})",
    "common_shift": "most selected genes shift with the passenger rate (log ratio {:.2f})",
}


def _format_failure(control: dict[str, Any]) -> str:
    causes = []
    for name, check in control["checks"].items():
        if not check["passed"]:
            cohort, _, check_name = name.rpartition(": ")
            prefix = f"in {cohort}, " if cohort else ""
            causes.append(prefix + _CAUSES[check_name].format(check["statistic"]))
    text = f"{'; '.join(causes)}."
    if control["recalibrated"]:
        text += " The p-values were recalibrated."
    if control["withheld_gene_count"]:
        text += (
            f" Withheld for lack of calls: {format_count(control['withheld_gene_count'], 'gene')}"
        )
        genes = control["withheld_genes"]
        text += f", including {format_list(genes, max_count=8)}." if genes else "."
    return text


def format_negative_control(summary: dict[str, Any]) -> str:
    """Return a sentence, with a leading space, on the control in `summary` (test.json)."""
    control = summary.get("negative_control")
    if not control or not control["checks"]:
        return ""
    if control["passed"]:
        return " The negative control passed: neutral mutations follow the background model."
    return f" The negative control failed: {_format_failure(control)}"


def add_negative_control_check(section: Section, analysis: str, summary: dict[str, Any]) -> None:
    """Add a warning on `analysis` to `section` if the control in `summary` (test.json) failed."""
    control = summary.get("negative_control")
    if control and not control["passed"]:
        text = f"{analysis} failed its negative control: {_format_failure(control)}"
        section.add_check("warn", text, severity=0.8, analysis=analysis)


def summarise_negative_control(summary: dict[str, Any]) -> ControlSummary:
    """Return the dashboard's summary of the control in `summary` (test.json)."""
    control = summary.get("negative_control")
    if not control or not control["checks"]:
        return ControlSummary(None, "no check applies")
    passed_count = sum(check["passed"] for check in control["checks"].values())
    text = f"{passed_count} of {format_count(len(control['checks']), 'check')} on neutral mutations"
    return ControlSummary(control["passed"], text + "; recalibrated" * control["recalibrated"])
