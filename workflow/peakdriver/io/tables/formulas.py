"""Escape text that a spreadsheet would evaluate, reversibly, with a leading apostrophe."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as compute

# Text that already has apostrophes before the operator gets one more, so that it reads back intact.
# tables.js removes the apostrophe by the same pattern.
_OPERATOR_PREFIX = r"['\s]*[=@+-]"
# A lone sign, as for a strand or an allele, and a signed number are displayed as they are.
_LITERAL = r"^[+-]((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)?$"


def escape_formulas(text: pa.Array) -> pa.Array:
    """Return `text` with an apostrophe before each string that a spreadsheet would evaluate."""
    has_operator = compute.match_substring_regex(text, f"^{_OPERATOR_PREFIX}")
    if not compute.any(has_operator).as_py():
        return text
    is_formula = compute.and_not(has_operator, compute.match_substring_regex(text, _LITERAL))
    return compute.if_else(is_formula, compute.utf8_replace_slice(text, 0, 0, "'"), text)


def unescape_formulas(text: pd.Series) -> pd.Series:
    """Return the strings `text` without the apostrophes of `escape_formulas`."""
    if not text.str.startswith("'").any():
        return text
    return text.str.replace(f"^'({_OPERATOR_PREFIX})", r"\1", regex=True)
