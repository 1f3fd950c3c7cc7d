"""Interpret a text column's cells as numbers or missing values."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as compute

from peakdriver.errors import InputError

MISSING = frozenset({"", ".", "-", "--", "'--", "na", "n/a", "#n/a", "nan", "null", "<na>"})
# TCGA's ways of giving no value. Other text in brackets, such as R's [20,50], is a value.
_BRACKETED_MISSING = r"\[(not [a-z ]+|unknown|discrepancy|pending|completed|missing|n/?a)\]"
_SPREADSHEET_ERROR = r"#(div/0|value|num|ref|null)!|#name\?"


def is_missing(cells: pd.Series) -> pd.Series:
    """Return a mask of the `cells` without a value: blanks, NA, [Not Available], #DIV/0!."""
    lower = cells.str.lower()
    return lower.isin(MISSING) | lower.str.fullmatch(f"{_BRACKETED_MISSING}|{_SPREADSHEET_ERROR}")


def parse_numbers(cells: pd.Series, *, separator: str = "\t") -> pd.Series:
    """Return the finite number in each of the text `cells`, or NaN.

    Commas are decimal marks where the column shows that they cannot group thousands, or the file's
    `separator` is a semicolon; in `1,234` alone they could be either, which gives NaN.
    """
    text = cells.str.replace("−", "-")
    with_comma = text[text.str.contains(",", regex=False)]
    if len(with_comma):
        could_group = with_comma.str.fullmatch(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?").all()
        has_point = text.str.contains(r"\d\.\d").any()
        if with_comma.str.fullmatch(r"[+-]?\d{1,3}(\.\d{3})+,\d+").any():
            # 1.234,5 shows that points group thousands, but 1.5 in the same column stays no number.
            is_grouped = text.str.fullmatch(r"[+-]?\d+(\.\d{3})*(,\d+)?")
            text = text.where(is_grouped, "").str.replace(".", "").str.replace(",", ".")
        elif could_group and (has_point or (with_comma.str.count(",") > 1).any()):
            text = text.str.replace(",", "")
        elif not has_point and (separator == ";" or not could_group):
            text = text.str.replace(",", ".")
    try:
        numbers = compute.cast(pa.array(text), pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        numbers = pd.to_numeric(text, errors="coerce").to_numpy(float)
    return pd.Series(np.where(np.isfinite(numbers), numbers, np.nan), index=cells.index)


def to_numbers(table: pd.DataFrame, column: str, *, allow_missing: bool = False) -> pd.Series:
    """Return a `column` of a `table` from `read_table` as floats.

    Raises:
        InputError: A cell is no number. With `allow_missing`, a missing value becomes NaN.
    """
    cells = table[column]
    numbers = parse_numbers(cells, separator=table.attrs.get("separator", "\t"))
    invalid_cells = cells[numbers.isna()]
    if allow_missing:
        invalid_cells = invalid_cells[~is_missing(invalid_cells)]
    if len(invalid_cells):
        raise InputError(
            table.attrs.get("path", "table"),
            f"{invalid_cells.iloc[0]!r} in column {column} is not a plain number",
            "Write numbers like 1234.5, without units or grouping",
            int(invalid_cells.index[0]),
        )
    return numbers
