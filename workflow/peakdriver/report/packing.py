"""Fit tables and figures into a page that is small enough to send by email."""

import base64
import json
from collections.abc import Callable
from typing import Any

import deflate

Block = dict[str, Any]
SavedSection = dict[str, Any]

ROWS_PER_PAGE = 12
# Above this, figures are compressed, which hides them from a preview that runs no scripts.
MAX_PLAIN_IMAGE_BYTES = 6_000_000
# The rest of the capacity is reserved for table rows beyond the first page.
_MAX_BLOCK_FRACTION = 0.85
# A table's text seldom compresses by more than this.
_MAX_COMPRESSION_RATIO = 8


def shrink_section(section: SavedSection, capacity: int) -> None:
    """Discard, in place, what of `section` cannot fit into `capacity` bytes, to bound memory."""
    figures = [block for block in section["blocks"] if block["kind"] == "figure"]
    if sum(len(figure["pdf"]) for figure in figures) > capacity:
        for figure in figures:
            figure.update(packed=_compress_text(figure["svg"]), svg=None, pdf=None)
    for table in (block for block in section["blocks"] if block["kind"] == "table"):
        text = table["text"]
        first_page_length = sum(len(line) + 1 for line in text.split("\n", ROWS_PER_PAGE + 1)[:-1])
        length = max(first_page_length, _MAX_COMPRESSION_RATIO * capacity)
        table["text"] = text[: text.rfind("\n", 0, length) + 1]


def pack_sections(
    sections: list[SavedSection], capacity: int, measure: Callable[[Block], int]
) -> None:
    """Choose each section's blocks and encode them, in place.

    Every block is first given its smallest form. Spare capacity then goes to uncompressed figures,
    to further table rows, and to the figures' PDFs, in this order.

    Args:
        sections: Each keeps the `blocks` that fit, and gets the `omitted_count` of the others.
        capacity: The bytes available to all blocks.
        measure: Returns the bytes of a block's HTML.
    """
    for block in (block for section in sections for block in section["blocks"]):
        if block["kind"] == "figure":
            packed = block.get("packed") or _compress_text(block["svg"])
            block.update(image=None, packed=packed, pdf_link=None)
        elif block["kind"] == "table":
            _pack_table(block, 0)
        block["size"] = measure(block)
    capacity -= _select_blocks(sections, int(_MAX_BLOCK_FRACTION * capacity))

    blocks = [block for section in sections for block in section["blocks"]]
    figures = [block for block in blocks if block["kind"] == "figure"]
    capacity -= _unpack_figures(figures, capacity // 2)
    tables = [block for block in blocks if block["kind"] == "table"]
    capacity += sum(len(table["packed"]) for table in tables)
    capacity -= _distribute_budget(tables, capacity, lambda table: len(table["text"]), _pack_table)
    pdfs = [figure["pdf"] for figure in figures]
    if all(pdfs) and sum(map(len, pdfs)) <= capacity:
        for figure in figures:
            figure["pdf_link"] = figure["pdf"]


def _distribute_budget(
    items: list[Any], capacity: int, demand: Callable[[Any], int], fit: Callable[[Any, int], int]
) -> int:
    """Offer each item an equal part of the remaining bytes, smallest first; return those used."""
    used_bytes = 0
    for index, item in enumerate(sorted(items, key=demand)):
        used_bytes += fit(item, max(0, capacity - used_bytes) // (len(items) - index))
    return used_bytes


def _select_blocks(sections: list[SavedSection], capacity: int) -> int:
    """Divide `capacity` among the categories first, so that samples never displace a cohort."""

    def sum_sizes(*group: SavedSection) -> int:
        return sum(block["size"] for section in group for block in section["blocks"])

    groups: dict[str, list[SavedSection]] = {}
    for section in sections:
        groups.setdefault(section["category"], []).append(section)
    return _distribute_budget(
        list(groups.values()),
        capacity,
        lambda group: sum_sizes(*group),
        lambda group, budget: _distribute_budget(group, budget, sum_sizes, _fit_section),
    )


def _fit_section(section: SavedSection, budget: int) -> int:
    """Keep the first figure that fits, then other blocks in order; return the bytes used."""
    blocks = section["blocks"]
    heading_indexes: dict[int, set[int]] = {}
    heading: set[int] = set()
    for index, block in enumerate(blocks):
        if block["kind"] == "heading":
            heading = {index}
        else:
            heading_indexes[index] = heading

    def sum_sizes(indexes: set[int]) -> int:
        return sum(blocks[index]["size"] for index in indexes)

    kept_indexes = set(range(len(blocks)))
    if sum_sizes(kept_indexes) > budget:
        candidates = [{index} | heading for index, heading in heading_indexes.items()]
        figures = (pair for pair in candidates if blocks[max(pair)]["kind"] == "figure")
        kept_indexes = next((pair for pair in figures if sum_sizes(pair) <= budget), set())
        for candidate in candidates:
            if sum_sizes(kept_indexes | candidate) <= budget:
                kept_indexes = kept_indexes | candidate
    section["blocks"] = [blocks[index] for index in sorted(kept_indexes)]
    section["omitted_count"] = len(heading_indexes.keys() - kept_indexes)
    return sum_sizes(kept_indexes)


def _compress_text(text: str) -> str:
    """Encode text as base64 of zlib, which browsers decode natively and which has no timestamp."""
    return base64.b64encode(deflate.zlib_compress(text.encode(), 6)).decode()


def _unpack_figures(figures: list[Block], capacity: int) -> int:
    """Embed all figures uncompressed if they fit; return the additional bytes."""
    if not all(figure["svg"] for figure in figures):
        return 0
    images = [base64.b64encode(figure["svg"].encode()).decode() for figure in figures]
    image_bytes = sum(map(len, images))
    added_bytes = image_bytes - sum(len(figure["packed"]) for figure in figures)
    if image_bytes > MAX_PLAIN_IMAGE_BYTES or added_bytes > capacity:
        return 0
    for figure, image in zip(figures, images, strict=True):
        figure.update(image=image, packed=None)
    return added_bytes


def _pack_table(table: Block, budget: int) -> int:
    """Set `packed`, for tables.js, and its number of `rows`; return its bytes."""
    lines = table["text"].split("\n", -1 if budget else ROWS_PER_PAGE + 1)[:-1]
    names_fit = budget > 0 and len(_compress_text(table["genes"])) < budget / 2
    genes = table["genes"].split("\t") if names_fit else []
    gene_rows = list(map(int, table["gene_rows"].split() if names_fit else []))
    row_count = len(lines) - 1
    while True:
        cut_genes = [gene for gene, row in zip(genes, gene_rows, strict=False) if row >= row_count]
        is_complete = row_count == table["total"] or not table["genes"]
        content = {
            "text": "\n".join(lines[: row_count + 1]),
            "cutGenes": cut_genes if names_fit or is_complete else None,
            **{key: table[key] for key in ("total", "types", "fdr")},
        }
        packed = _compress_text(json.dumps(content, ensure_ascii=False))
        if len(packed) <= budget or row_count <= ROWS_PER_PAGE:
            table["packed"], table["rows"] = packed, row_count
            return len(packed)
        # Slightly below proportional, since fewer rows leave more names in `cutGenes`.
        row_count = max(ROWS_PER_PAGE, int(0.95 * row_count * budget / len(packed)))
