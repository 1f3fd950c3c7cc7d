"""What a finished run found, in a screenful: findings, warnings, skipped tests and the report."""

import csv
import json
import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from peakdriver.snakemake_support.job_logs import read_warnings

if TYPE_CHECKING:
    from peakdriver.config.project import Project

# With these limits, a run of any size prints at most 40 lines.
MAX_FINDING_LINES = 17
MAX_WARNING_LINES = 7
MAX_SKIPPED_LINES = 4
# About one line of gene symbols.
MAX_LISTED_GENES = 8
_GENE_TABLE_PATTERNS = [
    *["genes.tsv", "regulatory.tsv", "survival.tsv", "selection/*/elements/*.tsv"],
    *["*differential/*.tsv", "selection/*/element_differential/*/*.tsv"],
]


def summarise_run(
    project: "Project", directory: Path, files: Sequence[str], warnings: Sequence[str]
) -> list[str]:
    """Return the lines that end a run.

    Args:
        project: The validated config.
        directory: The project's directory.
        files: The outputs and logs of the run's jobs, relative to `directory`.
        warnings: Snakemake's warnings.
    """
    paths = [directory / path for path in sorted(map(Path, files), key=_get_sort_key)]
    report = directory / "results" / "report.html"
    findings, all_warnings = [], list(warnings)
    if report in paths:
        checks = []
        for path in paths:
            if path.is_relative_to(directory / "work" / "report") and path.suffix == ".json":
                section = _read_json(path)
                name = section["name"]
                findings.append([f"{name}: {f['lead']} {f['detail']}" for f in section["findings"]])
                checks += [check | {"section": name} for check in section["checks"]]
        checks.sort(key=lambda check: (check["verdict"] != "fail", -check["severity"]))
        all_warnings += [f"{c['section']}: {c['text']}" for c in checks if c["verdict"] != "pass"]
    else:
        for path in paths:
            if path.name == "qc.json":
                findings.append([describe_sample(path)])
                all_warnings += describe_failed_checks(path)
            elif path.name == "study.json":
                name, study = path.parent.name, _read_json(path)
                peaks = f"{study['peaks']:,} {study['shape']}"
                findings.append([f"{name}: {peaks} in {study['libraries']} libraries"])
                all_warnings += [f"{name}: {one}: {flag}" for one, flag in study["flags"].items()]
            elif path.name == "contrast.json":
                findings.append(list(_describe_contrast(path)))
            elif any(map(path.match, _GENE_TABLE_PATTERNS)):
                findings.append(list(_describe_genes(project, directory / "results", path)))
    all_warnings += read_warnings([path for path in paths if path.suffix == ".log"])
    skipped = [
        line for path in paths if path.name == "test.json" for line in _describe_skipped_test(path)
    ]
    lines = [
        *_format_block(
            "Findings",
            _drop_skipped_tests(_interleave_findings(findings)),
            MAX_FINDING_LINES,
            truncate=True,
        ),
        *_format_block("Warnings", _drop_skipped_tests(all_warnings), MAX_WARNING_LINES),
        *_format_block("Skipped tests", skipped, MAX_SKIPPED_LINES),
    ]
    if report in paths:
        return [*lines, f"The report is {report}"]
    if report.exists() and any(path.stat().st_mtime > report.stat().st_mtime for path in paths):
        lines.append("The report is older than these results; `peakdriver run` updates it.")
    return [*lines, f"The results are in {report.parent}"]


def _get_sort_key(path: Path) -> tuple[tuple[str, ...], int, str]:
    return path.parts[:3], len(path.parts), str(path)


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _drop_skipped_tests(lines: Sequence[str]) -> list[str]:
    return [line for line in lines if "was skipped" not in line and ": skipped: " not in line]


def _interleave_findings(findings: Sequence[list[str]]) -> list[str]:
    """Order findings by section, with each section's leading ones among the lines that fit."""
    ranked = sorted(
        (rank, section_index)
        for section_index, section_findings in enumerate(findings)
        for rank in range(len(section_findings))
    )
    shown_count = len(ranked) if len(ranked) <= MAX_FINDING_LINES else MAX_FINDING_LINES - 1
    ordered = (
        sorted(ranked[:shown_count], key=lambda position: position[::-1]) + ranked[shown_count:]
    )
    return [findings[section_index][rank] for rank, section_index in ordered]


def _format_block(
    title: str, lines: Sequence[str], max_lines: int, *, truncate: bool = False
) -> list[str]:
    """Return a title and at most `max_lines` lines. `truncate` fits them to the terminal."""
    # Users' text must not reach the terminal as control characters.
    lines = ["".join(c if c.isprintable() else " " for c in line) for line in dict.fromkeys(lines)]
    if len(lines) > max_lines:
        lines = [
            *lines[: max_lines - 1],
            f"and {len(lines) - max_lines + 1} more, which the report has",
        ]
    if truncate and sys.stdout.isatty():
        width = max(40, shutil.get_terminal_size().columns - 3)
        lines = [textwrap.shorten(line, width, placeholder=" …") for line in lines]
    return [title, *(f"  {line.strip()}" for line in lines)] if lines else []


def describe_sample(path: Path) -> str:
    """Return the sample's name and its number of peaks, given the `path` of its qc.json."""
    quality = _read_json(path)
    shape = quality.get("shape", "sites")
    with path.with_name("sites.tsv" if shape == "sites" else "regions.tsv").open("rb") as table:
        return f"{path.parent.name}: {sum(1 for _ in table) - 1:,} {shape}"


def describe_failed_checks(path: Path) -> list[str]:
    """Return a line on the checks that did not pass in the qc.json at `path`, if there are any."""
    failed = [check["label"] for check in _read_json(path)["checks"] if check["verdict"] != "pass"]
    if not failed:
        return []
    return [f"{path.parent.name}: see qc.json about {'; '.join(dict.fromkeys(failed))}"]


def _describe_contrast(path: Path) -> Iterator[str]:
    summary, name = _read_json(path), path.parent.name
    features, shift = f"{summary['features']:,} {summary['shape']}", summary["global_shift"]
    if summary["not_tested"]:
        yield f"{name}: fold changes of {features}, but no p: {summary['not_tested']}"
    else:
        counts = f"{summary['gained']:,} gained and {summary['lost']:,} lost"
        yield f"{name}: {counts} of {features} (q ≤ {summary['fdr']})"
    if shift["evident"] or shift.get("ambiguous"):
        kind = "gain" if shift["log2_fold"] > 0 else "loss"
        change = f"a global {kind}, to {2 ** shift['log2_fold']:.0%} of the reference's level"
        alternative = "" if shift["evident"] else ", or a difference in IP efficiency (assumed)"
        yield f"{name}: {'' if shift['evident'] else 'either '}{change}{alternative}"
    if (spike_in := summary.get("spike_in")) and spike_in["problem"]:
        status = "is doubtful" if spike_in["used"] else "was not used"
        yield f"{name}: the spike-in {status}: {spike_in['problem']}"
    if summary.get("negative_control", {}).get("passed") is False:
        yield f"{name}: the negative control failed, so the tests allow for more technical error"


def _describe_genes(project: "Project", results: Path, path: Path) -> Iterator[str]:
    """The genes that pass in a cohort's or a pool's table, or in one of its tests."""
    kind, name, *subpath = path.with_suffix("").relative_to(results).parts
    entry = project.pools.get(name) if kind == "pools" else project.cohorts.get(name)
    if entry is None or kind not in ("selection", "pools"):
        return
    description, fdr = "under selection", entry.fdr
    if subpath[0].endswith("differential"):
        quantity = "copy number" if subpath[0].startswith("copy_number") else "selection"
        description = f"whose {quantity} differs in test {subpath[-1]}"
        fdr = entry.tests[subpath[-1]].fdr
    elif subpath == ["survival"]:
        description = "associated with survival"
    with path.open(encoding="utf-8", newline="") as table:
        rows = csv.reader(table, delimiter="\t")
        if "gene" not in (header := next(rows, [])):
            return
        cells = list(map(itemgetter(header.index("gene"), header.index("q")), rows))
    if not cells:
        return
    genes = [gene for gene, q in cells if q not in ("", "NA") and float(q) <= fdr]
    subject = "binding sites of " if subpath[0].startswith("regulatory") else ""
    if subpath[0].startswith("element"):
        subject = f"{subpath[1]} of "
    gene_list = ", ".join(genes[:MAX_LISTED_GENES]) + (
        " and others" if len(genes) > MAX_LISTED_GENES else ""
    )
    count = "1 gene" if len(genes) == 1 else f"{len(genes)} genes"
    yield f"{name}: {subject}{count} {description} (q ≤ {fdr}): {gene_list}".removesuffix(": ")


def _describe_skipped_test(path: Path) -> Iterator[str]:
    if reason := _read_json(path).get("skipped"):
        yield f"{path.parents[2].name}, test {path.parent.name}: {reason}"
