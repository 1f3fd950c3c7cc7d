"""Encode a table for the page: its text as a result file has it, and metadata for the search."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from peakdriver.io.tables import write_table
from peakdriver.report.packing import ROWS_PER_PAGE

# More than a factor's sites in a mammal, and few enough for a browser to search at each key.
MAX_ROWS = 100_000
# A site's locus extends this many bp to each side, to include its motif.
SITE_FLANK = 50


def describe_table(table: pd.DataFrame, *, fdr: float | None) -> dict[str, Any]:
    """Encode a table as the content of a block.

    Args:
        table: Only its first `MAX_ROWS` rows are kept.
        fdr: Rows whose `q` is at most this are shaded; None shades none.

    Returns:
        The `text` as a TSV at the results' full precision, the rounded `preview_rows`, the
        `columns` with their `types`, the `total` row count, and each gene's first row.
    """
    table = table.rename(columns=str).reset_index(drop=True)
    page_table = _add_locus(table[:MAX_ROWS])
    for name, values in page_table.items():
        if values.dtype.kind not in "biuf":
            page_table[name] = values.astype("str").fillna("")
        elif values.dtype.kind == "f" and _is_whole(values):
            # Blanks make floats of coordinates, which six digits would not hold.
            page_table[name] = values.astype("Int64")
    with TemporaryDirectory() as directory:
        path = Path(directory, "table.tsv")
        write_table(page_table, path)
        text = path.read_text(encoding="utf-8")
    formatted_columns = [_format_column(values) for _, values in page_table[:ROWS_PER_PAGE].items()]
    genes = table["gene"].dropna().drop_duplicates() if "gene" in table else pd.Series([])
    return {
        "total": len(table),
        "columns": [name.replace("_", " ") for name in page_table],
        "types": [_classify_column(values) for _, values in page_table.items()],
        "text": text,
        "preview_rows": list(zip(*formatted_columns, strict=True)),
        "fdr": fdr,
        # With each gene's first row, the page can tell one that was cut from one never there.
        "genes": "\t".join(genes.astype("str").str.replace("\t", " ")),
        "gene_rows": " ".join(map(str, genes.index)),
    }


def _add_locus(table: pd.DataFrame) -> pd.DataFrame:
    """Add `chr:start-end` to a table of positions, from 1 and inclusive as browsers count."""
    if "locus" in table or "chrom" not in table:
        return table
    if "start" in table and "end" in table:
        start, end = table["start"] + 1, table["end"]
    elif "position" in table:
        start, end = table["position"] + 1 - SITE_FLANK, table["position"] + 1 + SITE_FLANK
    else:
        return table
    # An insertion has no width, and a site may lie at a contig's start.
    edges = (start.clip(upper=end), end)
    start_text, end_text = (edge.clip(lower=1).astype("Int64").astype("str") for edge in edges)
    table = table.copy()
    locus = table["chrom"].astype("str") + ":" + start_text + "-" + end_text
    table.insert(list(table).index("chrom"), "locus", locus)
    return table


def _is_whole(values: pd.Series) -> bool:
    present = values.dropna()
    return bool(((present % 1 == 0) & (present.abs() < 2**53)).all())


def _classify_column(values: pd.Series) -> str:
    if values.dtype.kind == "b":
        return "flag"
    return "number" if values.dtype.kind in "iuf" else "text"


def _format_column(values: pd.Series) -> list[str]:
    """Cells for a reader without JavaScript; tables.js rounds in the same way."""
    return ["" if pd.isna(value) else _format_cell(value) for value in values.tolist()]


def _format_cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return str(value)
    value = float(f"{value:.6g}")
    if abs(value) >= 100:
        return f"{value:.{0 if abs(value) >= 1000 else 1}f}".removesuffix(".0")
    return f"{value:.1e}" if 0 < abs(value) < 0.001 else f"{value:.3g}"
