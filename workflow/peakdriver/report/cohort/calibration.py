"""The report's text on negative controls that count false positives among null tests."""

from typing import Any

from peakdriver.report.dashboard import ControlSummary
from peakdriver.report.formatting import format_percent
from peakdriver.report.section import Section

_CONTROLS = {
    "adjacent_intervals": "adjacent intervals",
    "passenger_elements": "passenger elements",
    "passenger_genes": "passenger genes",
    "permutations": "permutations",
}


def add_calibration_check(
    section: Section, analysis: str, summary: dict[str, Any]
) -> ControlSummary:
    """Warn in `section` if the control in the `summary` of `analysis` failed; summarise it."""
    control = summary["negative_control"]
    if not control:
        return ControlSummary(None, "no control could be tested")
    text = (
        f"{format_percent(control['statistic'])} of {control['tests']:,} "
        f"{_CONTROLS[control['control']]} at p < {control['expected']}"
    )
    if not control["passed"]:
        warning = f"{analysis} failed its negative control, with {text}. p was recalibrated."
        section.add_check("warn", warning, severity=0.8, analysis=analysis)
    return ControlSummary(control["passed"], text)
