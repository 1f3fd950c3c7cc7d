"""A catalogue of SNV signatures, as COSMIC and SigProfiler write it: a row for each channel."""

import pandas as pd

from peakdriver.errors import InputError
from peakdriver.io.tables import parse_numbers, read_table, to_numbers
from peakdriver.io.tables.spreadsheets import TableLike, load_table

_CHANNEL = r"[ACGT]\[(C>[AGT]|T>[ACG])\][ACGT]"
_CHANNEL_COUNT = 96


def read_catalogue(source: TableLike) -> pd.DataFrame:
    """Read the table `source` as channels (such as A[C>T]G) × signatures that each sum to 1."""
    path = load_table(source)
    table = read_table(path)
    channels = _find_channel_names(table)
    if channels is None or len(channels) != _CHANNEL_COUNT or not channels.is_unique:
        raise InputError(
            path,
            f"it does not have one row for each of {_CHANNEL_COUNT} channels such as A[C>T]G",
            "Give COSMIC's table of single base substitutions, with a column for each signature",
        )
    names = [name for name in table if parse_numbers(table[name]).notna().any()]
    values = pd.DataFrame({name: to_numbers(table, name) for name in names}, table.index)
    if not names or (values < 0).any(axis=None) or (values.sum() == 0).any():
        raise InputError(
            path,
            "it has no signatures, or one that is negative or all zero",
            "Give their proportions",
        )
    return (values / values.sum()).set_axis(channels)


def _find_channel_names(table: pd.DataFrame) -> pd.Series | None:
    """From one column, or as in COSMIC's releases up to 3.1 from two: C>T and ACG."""

    def find_matching_column(pattern: str) -> pd.Series | None:
        columns = (table[name].str.upper() for name in table)
        return next((cells for cells in columns if cells.str.fullmatch(pattern).all()), None)

    change, context = find_matching_column("[CT]>[ACGT]"), find_matching_column("[ACGT][CT][ACGT]")
    if change is None or context is None:
        return find_matching_column(_CHANNEL)
    channels = context.str[0] + "[" + change + "]" + context.str[2]
    return channels if channels.str.fullmatch(_CHANNEL).all() else None
