"""The report as one HTML page that needs no other file and no network."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from peakdriver.io.json_files import read_json
from peakdriver.io.text import PathLike, write_atomically
from peakdriver.report.dashboard import inherit_warnings, list_dashboard_rows
from peakdriver.report.formatting import format_list
from peakdriver.report.packing import (
    ROWS_PER_PAGE,
    Block,
    SavedSection,
    pack_sections,
    shrink_section,
)
from peakdriver.report.references import REFERENCES, split_at_citations

TEMPLATES = Path(__file__).with_name("templates")
_LIBRARY = "datatables-3.1.6.min.js"
_LICENCE = "datatables-LICENSE.txt"
# Mail servers pass 15 MB. The margin covers links and notes that packing itself adds.
MAX_PAGE_BYTES = 14_300_000
# Findings and checks are abridged where they would leave the blocks less than the rest.
_MAX_SUMMARY_FRACTION = 0.25
# Beyond this many variants of one kind's methods, which differ in fitted values, one is shown.
_MAX_METHODS_VARIANTS = 50
# With more tables, the page opens before they are interactive, as each takes tens of ms.
_MAX_EAGER_TABLE_COUNT = 40


class Methods(NamedTuple):
    """A part of the methods. Each paragraph is its topic, and its text split at citations."""

    title: str
    paragraphs: list[tuple[str, list[str]]]


def read_sections(paths: Sequence[PathLike]) -> list[SavedSection]:
    """Return the sections that `Section.save` wrote to `paths`, cut to what the page could hold."""
    sections, kind_counts = [], Counter(Path(path).parent for path in paths)
    for path in paths:
        sections.append(read_json(path))
        # Small sections leave bytes to the others, so one may get several times the mean.
        shrink_section(sections[-1], 4 * MAX_PAGE_BYTES // kind_counts[Path(path).parent])
    return sections


def write_page(
    sections: Sequence[SavedSection], provenance: Sequence[dict[str, Any]], path: PathLike
) -> None:
    """Write the report.

    Args:
        sections: Saved `Section`s, in the page's order.
        provenance: The provenance of each pipeline that was run.
        path: The HTML file.
    """
    sections = [
        section | {"blocks": list(map(dict, section["blocks"])), "omitted_count": 0}
        for section in sections
    ]
    for number, section in enumerate(sections, 1):
        section["id"] = f"s{number}"
        _label_blocks(section)
    inherit_warnings(sections)
    table_count = sum(
        block["kind"] == "table" for section in sections for block in section["blocks"]
    )
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    inputs = {file["path"]: file for record in provenance for file in record["inputs"]}
    methods = _compose_methods(sections, provenance[0])
    fragments = {fragment for part in methods for _, text in part.paragraphs for fragment in text}
    render_template = partial(
        environment.get_template("page.html").render,
        is_large=table_count > _MAX_EAGER_TABLE_COUNT,
        methods=methods,
        references={key: REFERENCES[key] for key in sorted(REFERENCES) if key in fragments},
        versions=provenance[0]["versions"],
        inputs=list(inputs.values()),
        rows_per_page=ROWS_PER_PAGE,
        library=(TEMPLATES / _LIBRARY).read_text(encoding="utf-8"),
        licence=(TEMPLATES / _LICENCE).read_text(encoding="utf-8"),
    )
    macros: Any = environment.get_template("blocks.html").module

    def render(sections: list[SavedSection], *, is_abridged: bool) -> str:
        rows = list_dashboard_rows(sections)
        return render_template(sections=sections, rows=rows, is_abridged=is_abridged)

    def measure_block(block: Block) -> int:
        if block["kind"] == "heading":
            # It has a link in the contents too.
            return 2 * len(macros.heading(block).encode())
        is_figure = block["kind"] == "figure"
        html = macros.figure(block) if is_figure else macros.table(block, ROWS_PER_PAGE)
        return len(html.encode())

    empty_sections = [
        section | {"blocks": [], "omitted_count": len(section["blocks"])} for section in sections
    ]
    summary_bytes = len(render(sections=empty_sections, is_abridged=False).encode())
    if is_abridged := summary_bytes > _MAX_SUMMARY_FRACTION * MAX_PAGE_BYTES:
        summary_bytes = len(render(sections=empty_sections, is_abridged=True).encode())
    pack_sections(sections, MAX_PAGE_BYTES - summary_bytes, measure_block)
    with write_atomically(path) as partial_path:
        page = render(sections=sections, is_abridged=is_abridged)
        partial_path.write_text(page, encoding="utf-8")


def _label_blocks(section: SavedSection) -> None:
    """Give each heading its `id`, and each table and figure the `stem` of its download's name."""
    headings = [block for block in section["blocks"] if block["kind"] == "heading"]
    for number, heading in enumerate(headings, 1):
        heading["id"] = f"{section['id']}-{number}"
    for block in section["blocks"]:
        if block["kind"] != "heading":
            suffix = block["title"].lower()
            if block["file"] and block["file"].endswith((".tsv", ".pdf")):
                suffix = block["file"].partition(f"{section['key']}/")[2][:-4]
            block["stem"] = re.sub(r"[^\w-]+", "_", f"{section['name']}_{suffix}")


def _compose_methods(sections: Sequence[SavedSection], provenance: dict[str, Any]) -> list[Methods]:
    """The software, then a part for each group of sections that were treated alike."""
    versions = provenance["versions"]
    software = (
        f"Analyses used peakdriver {versions['peakdriver']}, on Python {versions['python']} and "
        f"Snakemake {versions['snakemake']} (Mölder and others 2021), with random seed "
        f"{provenance['settings']['seed']}."
    )
    reference = provenance["settings"].get("reference", {})
    for key, noun in (("fasta", "genome sequence was"), ("genes", "gene models were")):
        if reference.get(key):
            software += f" The {noun} {Path(reference[key]).name}."
    names_by_text: dict[tuple[str, tuple[tuple[str, str], ...]], list[str]] = {}
    for section in sections:
        topics = {"": section["methods"], **section["method_topics"]}
        texts = tuple(
            (topic, " ".join(sentences)) for topic, sentences in topics.items() if sentences
        )
        names_by_text.setdefault((section["kind"], texts), []).append(section["name"])
    methods = [Methods("Software", [("", split_at_citations(software))])]
    variant_counts, shown_kinds = Counter(kind for kind, _ in names_by_text), set()
    for (kind, texts), names in names_by_text.items():
        if variant_counts[kind] > _MAX_METHODS_VARIANTS:
            if kind in shown_kinds:
                continue
            texts += (("The others", "Their settings and fitted values are in their results."),)
        shown_kinds.add(kind)
        title = f"{kind}: {format_list(names)}"
        paragraphs = [(topic, split_at_citations(text)) for topic, text in texts]
        methods.append(Methods(title, paragraphs))
    return methods
