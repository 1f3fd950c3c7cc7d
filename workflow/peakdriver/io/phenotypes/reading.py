"""Read phenotype tables, and look up their columns."""

from collections.abc import Sequence
from contextlib import suppress

import pandas as pd

from peakdriver.errors import InputError, suggest_name
from peakdriver.io.mutations.maf import DONOR_COLUMNS, TUMOUR_COLUMNS
from peakdriver.io.tables import find_column, is_missing, parse_numbers, read_table
from peakdriver.io.tables.spreadsheets import TableLike, load_table

PATIENT_COLUMNS = (
    *("patient_id", "patient", "bcr_patient_barcode", "case_submitter_id", "cases.submitter_id"),
    *("case_id", *DONOR_COLUMNS),
)
SAMPLE_COLUMNS = (
    *TUMOUR_COLUMNS,
    *("sample_name", "barcode", "sample_submitter_id", "samples.submitter_id", "submitter_id"),
    *PATIENT_COLUMNS,
)
_UNKNOWN = ["unknown", "not reported", "not available", "not applicable", "missing", "?"]


def read_phenotypes(path: TableLike) -> pd.DataFrame:
    """Read a phenotype table.

    Args:
        path: A text file, a workbook or a DataFrame.

    Returns:
        Text columns indexed by line number, with NA for every spelling of a missing value.
    """
    source = load_table(path)
    table = read_table(source)
    if not find_column(table, *SAMPLE_COLUMNS):
        # What was taken for the header may have been a title of several cells.
        with suppress(InputError):
            table = read_table(source, header=SAMPLE_COLUMNS)
    if table.empty:
        raise InputError(source, "the table has a header but no rows", "Add a row for each tumour")
    for name in table:
        cells = table[name].mask(_find_missing_cells(table[name]))
        if cells.str.contains(",", regex=False).any():
            numbers = parse_numbers(cells.dropna(), separator=table.attrs["separator"])
            if numbers.notna().all():
                cells = numbers.astype("str").reindex(cells.index)
        table[name] = cells
    return table


def _find_missing_cells(cells: pd.Series) -> pd.Series:
    missing = is_missing(cells) | cells.str.lower().isin(_UNKNOWN)
    # Beside + or 2+, a minus sign is the negative result of a stain or a test.
    if cells.str.fullmatch(r"[-/\d ]*\+[-+/]*").any():
        missing &= ~cells.isin(["-", "--"])
    return missing


def concat_columns(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return the columns of all `tables`, not joined to tumours. Of equal names, the first."""
    columns: dict[str, pd.Series] = {}
    for table in tables:
        columns |= {name: table[name] for name in table if not find_column(list(columns), name)}
    return pd.DataFrame(columns)


def find_phenotype(
    phenotypes: pd.DataFrame, name: str, *, source: object = "phenotypes"
) -> pd.Series:
    """Return the column `name` of `phenotypes`, in any case, or raise `InputError` for `source`."""
    column = find_column(phenotypes, name)
    if column is None:
        names = list(phenotypes)
        hint = suggest_name(name, names) if names else "Give the cohort a phenotypes table"
        raise InputError(source, f"there is no column named {name}", hint)
    return phenotypes[column]
