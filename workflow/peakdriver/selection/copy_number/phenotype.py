"""An amplification or a deep deletion as the phenotype of a test."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from peakdriver.errors import InputError, suggest_name
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.copy_number.calls import CopyNumber


def get_copy_number(cohort: Cohort) -> CopyNumber:
    """Return the copy number of `cohort`, or raise `InputError` if it has none."""
    if cohort.copy_number is None:
        raise InputError("copy_number", "the cohort has none", "Give it a SEG file or data_cna.txt")
    return cohort.copy_number


def find_event_genes(cohort: Cohort, event: str, genes: Sequence[str]) -> pd.DataFrame:
    """Return the rows of the copy number of `cohort` for the `genes` of the test key `event`."""
    table = get_copy_number(cohort).genes
    keys = table["gene"].str.casefold()
    for gene in genes:
        if not keys.eq(gene.casefold()).any():
            hint = suggest_name(gene, table["gene"].tolist())
            raise InputError(event, f"there is no gene {gene} in the copy-number calls", hint)
    return table[keys.isin([gene.casefold() for gene in genes])]


def get_event_status(cohort: Cohort, event: str, genes: Sequence[str]) -> pd.Series:
    """Return `event`, or "not `event`", for each tumour of `cohort`, by any of `genes`.

    The value is NA where any of the genes has no call.
    """
    copy_number, rows = get_copy_number(cohort), find_event_genes(cohort, event, genes)
    columns = copy_number.find_columns(cohort.tumours["tumour"])
    status = copy_number.get_status(event, rows.index.to_numpy(), columns)
    labels = np.where((status == 1).any(axis=0), event, f"not {event}")
    name = " or ".join(rows["gene"])
    return pd.Series(labels, dtype="str", name=name).where((status >= 0).all(axis=0))


def build_event_covariates(
    cohort: Cohort, event: str, genes: Sequence[str], tumours: np.ndarray
) -> np.ndarray:
    """Return the instability terms of the named `tumours` of `cohort`, for `event` of `genes`."""
    copy_number, chroms = get_copy_number(cohort), find_event_genes(cohort, event, genes)["chrom"]
    return copy_number.build_instability_terms(copy_number.find_columns(tumours), set(chroms))
