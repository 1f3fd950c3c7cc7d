"""The report's first screen: a row for each analysis, with a small chart and its QC verdict."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from peakdriver.report.formatting import format_list
from peakdriver.report.packing import SavedSection

Chart = dict[str, Any]
Check = dict[str, Any]

VERDICTS = ["pass", "warn", "fail"]
# More bars do not fit the height of a row.
MAX_BAR_COUNT = 4
# With more sections of one category, their rows come last, so that they hide no other analysis.
_MAX_LEADING_SECTION_COUNT = 8
# Further warnings of a section's inputs are counted, not repeated.
_MAX_INHERITED_CHECK_COUNT = 6


class ControlSummary(NamedTuple):
    """The outcome of an analysis's negative control.

    Attributes:
        passed: None if the control was not run.
        text: A few words with the statistic and its expected value, or why it was not run.
    """

    passed: bool | None
    text: str


def make_bar_chart(
    title: str,
    values: Mapping[str, float],
    *,
    value_format: str = "{:,.0f}",
    signed: bool = False,
    muted: bool = False,
) -> Chart | None:
    """Make a dashboard chart of horizontal bars.

    Args:
        title: What the values measure, in about 35 characters.
        values: Each bar's label and value. The first `MAX_BAR_COUNT` finite ones are drawn.
        value_format: The `str.format` template of the number beside a bar.
        signed: Whether the sign is a direction. Bars then start from a central axis, and have
            the figures' colours for gains and losses.
        muted: Whether to draw the bars grey, as for values that are not significant.

    Returns:
        The chart for `Section.add_dashboard_entry`, or None if no value is finite.
    """
    items = [item for item in values.items() if np.isfinite(item[1])][:MAX_BAR_COUNT]
    if not items:
        return None
    scale = (50 if signed else 100) / (max(abs(value) for _, value in items) or 1)
    bars = [
        {
            "label": label,
            "text": value_format.format(value).replace("-", "−"),
            "left": round(signed * (50 + scale * min(value, 0))),
            "width": round(scale * abs(value)),
            "is_gain": bool(signed and value > 0),
        }
        for label, value in items
    ]
    return {"title": title, "bars": bars, "signed": signed, "muted": muted}


def make_line_chart(title: str, curves: Mapping[str, np.ndarray]) -> Chart:
    """Make a dashboard chart of curves on one scale that starts at zero.

    Args:
        title: What the curves measure, in about 35 characters.
        curves: One or two labelled series of non-negative values at equal steps. The first is
            emphasised.

    Returns:
        The chart for `Section.add_dashboard_entry`.
    """
    scale = 99 / (max(values.max() for values in curves.values()) or 1)
    heights = {
        label: np.rint(scale * values).astype(int).tolist() for label, values in curves.items()
    }
    return {"title": title, "curves": heights, "signed": False, "muted": False}


def get_worst_verdict(checks: Iterable[Check]) -> str:
    """Return the most severe `verdict` of `checks`; "pass" if there are none."""
    return max((check["verdict"] for check in checks), key=VERDICTS.index, default="pass")


def sort_checks(checks: Iterable[Check]) -> list[Check]:
    """Return `checks` from the most severe to the least."""
    return sorted(checks, key=lambda check: (-VERDICTS.index(check["verdict"]), -check["severity"]))


def inherit_warnings(sections: list[SavedSection]) -> None:
    """Add the warnings of each section's `inputs` to its `checks`, in place.

    Args:
        sections: In the page's order, in which an input precedes the sections that use it.
    """
    by_key = {section["key"]: section for section in sections}
    for section in sections:
        input_names: dict[tuple[str, str, str], list[str]] = {}
        for key, analysis in section["inputs"]:
            for check in by_key[key]["checks"] if key in by_key else []:
                if check["verdict"] != "pass" and not check["analysis"]:
                    warning = (check["verdict"], check["text"], analysis)
                    input_names.setdefault(warning, []).append(by_key[key]["name"])
        inherited = sort_checks(
            {
                "verdict": verdict,
                "text": f"Input {format_list(names, max_count=4)}: {text}",
                "severity": len(names) / len(section["inputs"]),
                "analysis": analysis,
            }
            for (verdict, text, analysis), names in input_names.items()
        )
        if len(omitted := inherited[_MAX_INHERITED_CHECK_COUNT:]) > 1:
            text = f"The inputs have {len(omitted):,} more warnings; see their sections."
            inherited[_MAX_INHERITED_CHECK_COUNT:] = [omitted[0] | {"text": text, "severity": 0}]
        section["checks"] = sort_checks([*section["checks"], *inherited])


def _combine_input_controls(inputs: list[SavedSection]) -> dict[str, Any] | None:
    """Summarise the negative controls of `inputs`, for an analysis that has none itself."""
    controls = [entry["control"] for section in inputs for entry in section["dashboard"][:1]]
    if not (outcomes := [control["passed"] is True for control in controls if control]):
        return None
    return {"passed": all(outcomes), "text": f"passed in {sum(outcomes)} of {len(outcomes)} inputs"}


def list_dashboard_rows(sections: list[SavedSection]) -> list[dict[str, Any]]:
    """List every section's dashboard entries, each with its `section`, `verdict` and `warnings`.

    A section without an entry is represented by its first finding.
    """
    category_counts = Counter(section["category"] for section in sections)
    by_key = {section["key"]: section for section in sections}
    leading_rows, trailing_rows = [], []
    for section in sections:
        inputs = [
            by_key[key] for key, analysis in section["inputs"] if key in by_key and not analysis
        ]
        headline = " ".join(section["findings"][0].values()) if section["findings"] else ""
        default = {"analysis": "", "headline": headline, "chart": None, "control": None}
        for entry in section["dashboard"] or [default]:
            warnings = [
                check
                for check in section["checks"]
                if check["verdict"] != "pass" and check["analysis"] in ("", entry["analysis"])
            ]
            row = {
                "section": section,
                "target": _find_link_target(section, entry["analysis"]),
                "verdict": get_worst_verdict(warnings),
                "warnings": warnings,
                "control": entry["control"] or _combine_input_controls(inputs),
            }
            if category_counts[section["category"]] <= _MAX_LEADING_SECTION_COUNT:
                leading_rows.append(entry | row)
            else:
                trailing_rows.append(entry | row)
    return leading_rows + sorted(trailing_rows, key=lambda row: -VERDICTS.index(row["verdict"]))


def _find_link_target(section: SavedSection, analysis: str) -> str:
    """Return the id of the heading of `analysis`, or else the section's."""
    for block in section["blocks"] if analysis else []:
        if block["kind"] == "heading" and block["title"].partition(": ")[0] == analysis:
            return block["id"]
    return section["id"]
