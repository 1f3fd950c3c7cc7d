"""The report on a sample's quality checks and libraries."""

from pathlib import Path
from typing import Any

import pandas as pd

from peakdriver.peaks.quality.replicates import IDR_THRESHOLD
from peakdriver.peaks.regions.peak_type import DOMAINS, REGIONS, SITES
from peakdriver.report.atac import add_atac_quality
from peakdriver.report.dashboard import VERDICTS
from peakdriver.report.formatting import capitalise, format_list, format_number
from peakdriver.report.methods import ASSAY_NAMES
from peakdriver.report.sample.figures import plot_cross_correlation, plot_replicates
from peakdriver.report.section import Section

_LOW_COMPLEXITY = "Library complexity is low, as after too many PCR cycles"
_WEAK_ENRICHMENT = "The enrichment is weak"
_DISCORDANT_REPLICATES = "The replicates disagree"
_CHECK_INTERPRETATIONS = {
    "usable_fragments": "The library is shallow by ENCODE's standard, for a genome of this size",
    **dict.fromkeys(["nrf", "pbc1", "pbc2"], _LOW_COMPLEXITY),
    **dict.fromkeys(
        ["nsc", "rsc", "frip", "tss_enrichment", "sites", "regions", "domains"], _WEAK_ENRICHMENT
    ),
    **dict.fromkeys(["reproducible", "least_support"], _DISCORDANT_REPLICATES),
}
_WITHOUT_CONTROL = {
    SITES: "pile-ups in repeats can pass for sites. Add an input.",
    REGIONS: "pile-ups in repeats can pass for regions. Add an input or, for ATAC, a blacklist.",
    DOMAINS: "gains in copy number can pass for domains. Add an input.",
}


def add_quality_checks(section: Section, qc: dict[str, Any]) -> None:
    """Add the checks of `qc` (qc.json) to `section`, with one warning for each likely cause."""
    failed_checks: dict[str, list[dict[str, Any]]] = {}
    for check in qc["checks"]:
        if check.get("cause"):
            replicate_text = f"Replicate {check['replicate']}: " if check["replicate"] else ""
            section.add_check(
                check["verdict"], capitalise(f"{replicate_text}{check['cause']}."), severity=1
            )
        elif check["verdict"] != "pass":
            interpretation = _CHECK_INTERPRETATIONS.get(check["name"], "Below standard")
            failed_checks.setdefault(interpretation, []).append(check)
    for interpretation, checks in failed_checks.items():
        worst = max(
            checks, key=lambda item: (VERDICTS.index(item["verdict"]), _compute_shortfall(item))
        )
        replicate_text = ""
        if worst["replicate"] and len(qc["replicates"]) > 1:
            replicate_text = f" in replicate {worst['replicate']}"
        section.add_check(
            worst["verdict"],
            f"{interpretation}. {capitalise(worst['label'])}: {format_number(worst['value'])}"
            f"{replicate_text}; the standard is {format_number(worst['wanted'])} or more.",
            severity=_compute_shortfall(worst),
        )
    if any(replicate["stacks_kept"] for replicate in qc["replicates"]):
        section.add_note(
            f"In {ASSAY_NAMES[qc['assay']]} an enzyme makes the reads' ends, so identical reads in "
            "peaks were kept as far as independent molecules explain them."
        )
    if not qc["controls"]:
        section.add_check("warn", f"There is no control, so {_WITHOUT_CONTROL[qc['shape']]}")
    if outlier_contigs := qc.get("atypical_contigs"):
        excluded_read_count = sum(item["atypical_reads"] for item in qc["replicates"])
        read_count = excluded_read_count + sum(item["reads"] for item in qc["replicates"])
        fraction = excluded_read_count / read_count
        section.add_note(
            f"{fraction:.1%} of the reads lie on {format_list(outlier_contigs)}, unlike the genome "
            "in depth. They are left out of the scaling, the fragment length and these checks."
        )
    passed_count = sum(check["verdict"] == "pass" for check in qc["checks"])
    if passed_count == 1:
        section.add_check("pass", "The other quality check passes.")
    elif passed_count:
        determiner = "All" if passed_count == len(qc["checks"]) else "The other"
        section.add_check("pass", f"{determiner} {passed_count} quality checks pass.")


def _compute_shortfall(check: dict[str, Any]) -> float:
    """Return the fraction by which a check's value is below its minimum, from 0 to 1."""
    return min(1, 1 - check["value"] / check["wanted"])


def add_library_quality(section: Section, qc: dict[str, Any], peaks: pd.DataFrame) -> None:
    """Add to `section` the tables and figures of `qc` (qc.json), and the IDR of `peaks`."""
    section.add_heading("Library quality")
    checks = pd.DataFrame(qc["checks"]).rename(columns={"label": "check", "wanted": "minimum"})
    checks["replicate"] = checks["replicate"].astype("Int64").astype("str").fillna("all")
    checks = checks.sort_values("verdict", key=lambda v: -v.map(VERDICTS.index), kind="stable")
    section.add_table(
        checks[["check", "replicate", "value", "minimum", "verdict"]],
        "Checks",
        "A check passes if its value is at least the minimum.",
        file="qc.json",
    )
    libraries = {f"replicate {n}": item for n, item in enumerate(qc["replicates"], 1)}
    for number, control in enumerate(qc["controls"], 1):
        libraries[f"control {number}" if len(qc["controls"]) > 1 else "control"] = control
    rows = []
    for role, library in libraries.items():
        removed = pd.DataFrame([file["removed"] for file in library["files"]]).sum().to_dict()
        removed |= {key: library[key] for key in ("duplicates", "blacklisted")}
        rows.append(
            {
                "library": role,
                "files": format_list(Path(file["path"]).name for file in library["files"]),
                "usable_fragments": library["usable_fragments"],
                "removed": (
                    "; ".join(f"{n:,.0f} {reason}" for reason, n in removed.items() if n) or "none"
                ),
            }
        )
    section.add_table(pd.DataFrame(rows), "Reads")
    add_atac_quality(
        section, {role: item for role, item in libraries.items() if "tn5_shifted" in item}
    )
    is_correlation_used = qc["shape"] == SITES or qc["fragment_length_from"] == "cross-correlation"
    if is_correlation_used and any(replicate.get("correlation") for replicate in qc["replicates"]):
        section.add_figure(
            "cross_correlation",
            plot_cross_correlation(qc),
            "Strand cross-correlation",
            "A good library peaks at the fragment length; a spike at the read length is an "
            "artefact of mapping.",
        )
    if "idr" in peaks and len(peaks) > 1:
        section.add_figure(
            "replicates",
            plot_replicates(peaks, threshold=IDR_THRESHOLD),
            "Replicate agreement",
            "One point for each peak. Replicates that agree lie along a line.",
        )
