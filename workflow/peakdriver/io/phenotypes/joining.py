"""Join phenotype tables to tumours by sample or patient identifier."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from peakdriver.errors import InputError
from peakdriver.io.barcodes import get_tcga_patient, match_names
from peakdriver.io.mutations.maf import TUMOUR_COLUMNS
from peakdriver.io.phenotypes.reading import PATIENT_COLUMNS, SAMPLE_COLUMNS
from peakdriver.io.tables import ROW_LABELS, find_column

# What R, pandas and readr call a column of row labels, once it has been read and saved again.
_LABEL_COLUMNS = (ROW_LABELS, "X", "...1", "Unnamed: 0", "index")


def join_phenotypes(
    tumours: Sequence[str], tables: Sequence[pd.DataFrame]
) -> tuple[pd.DataFrame, pd.Series, list[dict[str, Any]]]:
    """Join phenotype tables to tumours.

    A table joins on whichever of its sample, patient or first column matches most tumours, or most
    of their patients as another table gives them. Where several rows match one tumour, only the
    values that they agree on are kept. A column in two tables comes from the first.

    Args:
        tumours: Sample names, as in the mutation file.
        tables: Tables from `read_phenotypes`.

    Returns:
        A row of phenotypes for each tumour, each tumour's patient, and a summary of each join.
    """
    names = pd.Series(tumours, dtype="str")
    patients = pd.Series([get_tcga_patient(name) for name in tumours], dtype="str")
    for table in tables:
        if column := find_column(table, *PATIENT_COLUMNS):
            _, matches = _match_best_column(table, [names])
            patients = patients.fillna(_merge_matched_rows(table[[column]], matches)[column])
    patients = patients.fillna(names)

    phenotypes, summaries = pd.DataFrame(index=names.index), []
    for table in tables:
        column, matches = _match_best_column(table, [names, patients])
        if not any(matches):
            raise InputError(
                table.attrs["path"],
                f"none of its samples ({', '.join(table[column].dropna()[:2])}, ...) is among "
                f"the tumours with mutations ({', '.join(tumours[:2])}, ...)",
                "Give it a column named sample that spells them as the mutation file does",
            )
        joined = _merge_matched_rows(table, matches)
        phenotypes = phenotypes.join(
            joined[[name for name in joined if not find_column(phenotypes, name)]]
        )
        match_counts = np.array(list(map(len, matches)))
        summaries.append(
            {
                "file": Path(table.attrs["path"]).name,
                "column": column,
                "matched": int((match_counts > 0).sum()),
                "tumours_without_row": names[match_counts == 0].tolist(),
                "tumours_with_several_rows": names[match_counts > 1].tolist(),
                "rows_without_tumour": len(table) - len({row for rows in matches for row in rows}),
            }
        )
    return phenotypes, patients, summaries


def _match_best_column(table: pd.DataFrame, keys: list[pd.Series]) -> tuple[str, list[list[int]]]:
    """The column that names most of one of `keys`, and each tumour's rows by that column."""
    options = [
        (column, match_names(key, table[column].fillna("").tolist()))
        for key in keys
        for column in _find_identifier_columns(table, keys)
    ]
    # A sample column beats the patient column beside it, which would mix a patient's tumours.
    by_sample = [
        option for option in options if any(option[1]) and find_column([option[0]], *TUMOUR_COLUMNS)
    ]
    return max(by_sample or options, key=lambda option: sum(map(bool, option[1])))


def _find_identifier_columns(table: pd.DataFrame, keys: list[pd.Series]) -> list[str]:
    """Return the columns that may identify tumours. Row numbers would match spuriously."""
    known_columns = [column for name in SAMPLE_COLUMNS if (column := find_column(table, name))]
    first_column = table.columns[0]
    numbers = pd.to_numeric(table[first_column], errors="coerce")
    is_consecutive = numbers.iloc[0] in (0, 1) and (numbers.diff().iloc[1:] == 1).all()
    is_label = find_column([first_column], *_LABEL_COLUMNS) is not None
    is_row_number = is_consecutive or (is_label and numbers.notna().all())
    if first_column in known_columns or table.shape[1] == 1 or not is_row_number:
        return list(dict.fromkeys([*known_columns, first_column]))

    names = pd.concat(keys)
    # An identifier has a distinct value in each row, and most of them are tumours.
    identifiers = [
        column
        for column in table.columns[1:]
        if table[column].dropna().is_unique
        and table[column].isin(names).sum() > min(len(table), len(keys[0])) / 2
    ]
    if known_columns or (is_label and identifiers):
        return list(dict.fromkeys(known_columns or identifiers))
    if identifiers:
        raise InputError(
            table.attrs["path"],
            f"both {first_column} and {identifiers[0]} hold the tumours' numbers",
            "Give the name sample to the column that identifies them",
        )
    return [table.columns[1] if is_label and is_consecutive else first_column]


def _merge_matched_rows(table: pd.DataFrame, matches: list[list[int]]) -> pd.DataFrame:
    tumour = np.repeat(np.arange(len(matches)), list(map(len, matches)))
    groups = table.iloc[[row for rows in matches for row in rows]].groupby(tumour)
    return groups.first().where(groups.nunique() == 1).reindex(range(len(matches)))
