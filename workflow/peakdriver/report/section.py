"""One section of the report, as plain data for the page."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from peakdriver.io.json_files import read_json, write_json
from peakdriver.io.tables import read_result
from peakdriver.report.dashboard import Chart, ControlSummary, sort_checks
from peakdriver.report.style import HALF_WIDTH, save_figure
from peakdriver.report.table import describe_table

_DEFAULT_KINDS = {
    "peaks": "Sample",
    "contrasts": "Contrast",
    "studies": "Study",
    "selection": "Tumour cohort",
    "pools": "Pool",
}
# Columns of result files that hold names, which may look like numbers or like NA.
_TEXT_COLUMNS = [
    *["chrom", "region", "name", "motif", "consensus", "best_match", "cohort", "test"],
    *["gene", "other", "gene_set", "selected_genes", "level", "tumour", "sample", "patient"],
]
_MISSING_GLYPHS_NOTE = (
    "No font was installed for some characters in this section's figures, so its PDFs show boxes "
    "for them. The figures on this page use your browser's fonts."
)


@dataclass
class Section:
    """The content of one section of the report, to which the `add_` methods append.

    Attributes:
        category: The directory under `results` that holds this section's, such as "peaks".
        name: The sample's, contrast's, study's, cohort's or pool's name.
        results: The directory that holds the page.
        kind: Shown beside the name, such as "ATAC-seq sample"; by default, from `category`.
        facts: Labels and formatted values of the tiles below the title.
        methods: The sentences of the first paragraph of the methods.
    """

    category: str
    name: str
    results: Path
    kind: str = ""
    dashboard: list[dict[str, Any]] = field(default_factory=list)
    inputs: list[tuple[str, str]] = field(default_factory=list)
    findings: list[dict[str, str]] = field(default_factory=list)
    checks: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)
    blocks: list[dict[str, Any]] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    method_topics: dict[str, list[str]] = field(default_factory=dict)

    @property
    def directory(self) -> Path:
        """The directory of the section's result files."""
        return self.results / self.category / self.name

    @property
    def figure_directory(self) -> Path:
        """The directory of the section's PDFs."""
        return self.results / "figures" / self.category / self.name

    def read_table(self, stem: str, *, text: Sequence[str] = ()) -> pd.DataFrame:
        """Read `stem`.tsv in the section's directory. Names and the columns `text` stay text."""
        return read_result(self.directory / f"{stem}.tsv", text=[*_TEXT_COLUMNS, *text])

    def read_json(self, stem: str) -> dict[str, Any]:
        """Read `stem`.json in the section's directory."""
        return read_json(self.directory / f"{stem}.json")

    def add_dashboard_entry(
        self,
        headline: str,
        chart: Chart | None = None,
        control: ControlSummary | None = None,
        *,
        analysis: str = "",
    ) -> None:
        """Add a row to the page's first screen. Its QC verdict is the worst of its checks.

        Args:
            headline: The result in one line of about 80 characters.
            chart: From `make_bar_chart` or `make_line_chart`.
            control: The outcome of the negative control; None if the analysis has none.
            analysis: Names a further analysis of the section, such as "Test smoking". The row
                links to the heading that has this title, or has it before a colon.
        """
        self.dashboard.append(
            {
                "analysis": analysis,
                "headline": _prevent_line_breaks(headline),
                "chart": chart,
                "control": control and control._asdict(),
            }
        )

    def add_input(self, key: str, *, analysis: str = "") -> None:
        """Inherit the warnings of another section, if the page has it.

        Args:
            key: Its directory under results/, such as "peaks/ctcf".
            analysis: The one analysis that uses the input; by default, all of the section's.
        """
        self.inputs.append((key, analysis))

    def add_finding(self, lead: str, detail: str = "") -> None:
        """Add a sentence of results: `lead` in bold, and then `detail`."""
        self.findings.append({"lead": lead, "detail": _prevent_line_breaks(detail)})

    def add_check(
        self, verdict: str, text: str, *, severity: float = 0.5, analysis: str = ""
    ) -> None:
        """Add the outcome of a quality check.

        Args:
            verdict: "pass", "warn" or "fail".
            text: What was found and, for a warning, what to do.
            severity: From 0 to 1, how much of the result is affected. It orders equal verdicts.
            analysis: The one dashboard entry that the check concerns. By default it concerns all,
                and sections that use this one as an input inherit it.
        """
        check = {"verdict": verdict, "text": text, "severity": severity, "analysis": analysis}
        self.checks.append(check)

    def add_note(self, text: str) -> None:
        """Add `text` that is no warning, such as that a check does not apply."""
        self.notes.append(text)

    def add_methods(self, topic: str, sentences: list[str]) -> None:
        """Add `sentences`, once each, to the methods' paragraph `topic`. See `references`."""
        existing = self.method_topics.get(topic, [])
        if sentences:
            self.method_topics[topic] = list(dict.fromkeys([*existing, *sentences]))

    def add_heading(self, title: str, text: str = "") -> None:
        """Start a subsection, listed in the contents, with a `title` and introductory `text`."""
        self.blocks.append({"kind": "heading", "title": title, "text": text})

    def add_figure(self, stem: str, figure: Figure, title: str, caption: str) -> None:
        """Add a figure, and write it as a PDF.

        Args:
            stem: The PDF's path under `figure_directory`, without the suffix.
            figure: From `create_figure`.
            title: Starts the caption, and is the alternative text.
            caption: How to read the figure.
        """
        path = self.figure_directory / f"{stem}.pdf"
        self.blocks.append(
            {
                "kind": "figure",
                "title": title,
                "caption": _prevent_line_breaks(caption),
                "wide": bool(figure.get_figwidth() > HALF_WIDTH),
                "file": path.relative_to(self.results).as_posix(),
                **save_figure(figure, path)._asdict(),
            }
        )

    def add_table(
        self,
        table: pd.DataFrame,
        title: str,
        caption: str = "",
        *,
        file: str | None = None,
        fdr: float | None = None,
    ) -> None:
        """Add a table that can be searched, sorted and downloaded.

        Args:
            table: The most important rows first.
            title: Shown above the table.
            caption: Shown below it.
            file: The full result's path under `directory`.
            fdr: Rows whose `q` is at most this are shaded.
        """
        if fdr is not None:
            caption += f" Shaded rows have q ≤ {fdr}."
        self.blocks.append(
            {
                "kind": "table",
                "title": title,
                "caption": _prevent_line_breaks(caption),
                "wide": table.shape[1] > 2,
                "file": file and f"{self.category}/{self.name}/{file}",
                **describe_table(table, fdr=fdr),
            }
        )

    def save(self, path: Path) -> None:
        """Write the section to `path` as JSON, for `read_sections`."""
        self.figure_directory.mkdir(parents=True, exist_ok=True)
        if any(block.get("pdf_lacks_glyphs") for block in self.blocks):
            self.notes = list(dict.fromkeys([*self.notes, _MISSING_GLYPHS_NOTE]))
        self.checks = sort_checks(self.checks)
        content = {key: value for key, value in vars(self).items() if key != "results"}
        content |= {
            "kind": self.kind or _DEFAULT_KINDS[self.category],
            "key": f"{self.category}/{self.name}",
        }
        write_json(content, path)


def _prevent_line_breaks(text: str) -> str:
    """Keep `q ≤ 0.1` on one line."""
    return text.replace(" ≤ ", "\u00a0≤\u00a0")
