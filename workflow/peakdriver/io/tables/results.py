"""Write result tables, and read them back."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as compute

from peakdriver.io.tables.formulas import escape_formulas, unescape_formulas
from peakdriver.io.text import PathLike, create_binary

_ROWS_PER_WRITE = 20_000


def _format_column(values: pd.Series) -> pa.Array:
    if isinstance(values.dtype, pd.CategoricalDtype) and len(values.cat.categories) < len(values):
        labels = _format_column(values.cat.categories.to_series())
        return labels.take(pa.array(values.cat.codes, mask=values.isna().to_numpy())).fill_null(
            "NA"
        )
    if values.dtype.kind == "f":
        distinct, inverse = np.unique(values.to_numpy(float, na_value=np.nan), return_inverse=True)
        numbers = ["NA" if value != value else f"{value + 0.0:.6g}" for value in distinct.tolist()]
        return pa.array(numbers, pa.string()).take(inverse)
    text = pa.array(values if values.dtype.kind in "iub" else values.astype("str"))
    text = compute.cast(text, pa.string())
    if isinstance(text, pa.ChunkedArray):
        text = text.combine_chunks()
    if values.dtype.kind not in "iub":
        text = _escape_text(text)
    return text.fill_null("NA")


def _escape_text(text: pa.Array) -> pa.Array:
    """Escape formulas and quotation marks, and replace tabs and line breaks by spaces."""
    text = escape_formulas(text)
    if not compute.any(compute.match_substring_regex(text, '["\t\r\n]')).as_py():
        return text
    text = compute.replace_substring_regex(text, "[\t\r\n]", " ")
    return compute.replace_substring_regex(
        compute.replace_substring(text, '"', '""'), '^(.*".*)$', r'"\1"'
    )


def write_table(table: pd.DataFrame, path: PathLike, *, header: bool = True) -> None:
    """Write a tab-separated table: six significant digits, NA for no value, true and false.

    Args:
        table: Its index is not written. Text that a spreadsheet would evaluate is escaped.
        path: The file, which is compressed if its name ends in .gz.
        header: Whether to write the column names.
    """
    with create_binary(path) as handle:
        if header:
            names = _escape_text(pa.array([str(name) for name in table.columns], pa.string()))
            handle.write(("\t".join(names.to_pylist()) + "\n").encode())
        for start in range(0, len(table), _ROWS_PER_WRITE):
            rows = table.iloc[start : start + _ROWS_PER_WRITE]
            cells = [_format_column(rows[name]) for name in rows.columns]
            lines = compute.binary_join_element_wise(*cells, "\t")
            block = compute.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
            handle.write(block[0].as_buffer())
            handle.write(b"\n")


def read_result(
    path: PathLike, *, text: Iterable[str] = ("chrom", "gene", "sample", "tumour", "patient")
) -> pd.DataFrame:
    """Read a table that `write_table` wrote.

    Args:
        path: The file.
        text: Columns that stay text, even where a cell is `001` or `NA`.

    Returns:
        The table, with escaped text restored.
    """
    names = list(pd.read_csv(path, sep="\t", nrows=0))
    text_columns = [name for name in names if name in set(text)]
    table = pd.read_csv(
        path,
        sep="\t",
        dtype=dict.fromkeys(text_columns, "str"),
        keep_default_na=False,
        na_values={name: ["NA"] for name in names if name not in text_columns},
        low_memory=False,
    )
    for name in table.select_dtypes("str"):
        table[name] = unescape_formulas(table[name])
    return table.set_axis(unescape_formulas(pd.Series(names, dtype="str")).tolist(), axis=1)
